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

impl GrammarKind {
    /// Tells GBNF from Lark, by the first line that is not blank or a comment. It is Lark if that is a
    /// directive, such as `%llguidance`, or starts with `name:`, and GBNF if it starts with `name ::=`.
    ///
    /// ```
    /// use tokenmask::GrammarKind;
    ///
    /// let sources = ["# digits\nroot ::= [0-9]+", "?start: \"::=\"", "%llguidance {}", "{\"a\": 1}"];
    /// let (gbnf, lark) = (Some(GrammarKind::Gbnf), Some(GrammarKind::Lark));
    /// assert_eq!(sources.map(GrammarKind::of_rules), [gbnf, lark, lark, None]);
    /// ```
    pub fn of_rules(source: &str) -> Option<Self> {
        let mut lines = source.trim_start_matches('\u{FEFF}').split(['\n', '\r']).map(str::trim);
        let first =
            lines.find(|it| !(it.is_empty() || it.starts_with('#') || it.starts_with("//")))?;
        match first.split_once(':') {
            _ if first.starts_with('%') => Some(Self::Lark),
            _ if first.starts_with(['{', '[']) => None,
            Some((_, rest)) if rest.starts_with([':', '=']) => Some(Self::Gbnf),
            definition => definition.map(|_| Self::Lark),
        }
    }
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
