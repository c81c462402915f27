//! The languages that a grammar can be written in.

use std::str::FromStr;

use crate::error::{Error, ErrorKind, Result};

/// The language of a grammar's source, for [`Grammar::compile`](crate::Grammar::compile).
///
/// It parses from `json_schema`, `gbnf`, `lark`, `regex` or `structural_tag`, the names that case
/// files use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum GrammarKind {
    /// A JSON Schema, as JSON text.
    JsonSchema,
    /// llama.cpp's GBNF.
    Gbnf,
    /// Lark, in either [`Dialect`](crate::Dialect).
    Lark,
    /// A pattern, in either [`Dialect`](crate::Dialect).
    Regex,
    /// One of XGrammar's structural tags, as JSON text.
    StructuralTag,
}

impl FromStr for GrammarKind {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "json_schema" => Ok(Self::JsonSchema),
            "gbnf" => Ok(Self::Gbnf),
            "lark" => Ok(Self::Lark),
            "regex" => Ok(Self::Regex),
            "structural_tag" => Ok(Self::StructuralTag),
            _ => {
                let message = format!("there is no kind of grammar named {name:?}");
                Err(Error::new(ErrorKind::InvalidArgument, message).with_hint(
                    "there are `json_schema`, `gbnf`, `lark`, `regex` and `structural_tag`",
                ))
            }
        }
    }
}
