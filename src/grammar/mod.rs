//! Grammars, from source text to the program that a matcher runs.

mod builder;
mod builtin;
mod compose;
mod export;
mod gbnf;
pub(crate) mod json;
mod kind;
pub(crate) mod lark;
pub(crate) mod lexemes;
pub(crate) mod lower;
mod markers;
mod productive;
pub(crate) mod program;
mod recent;
pub(crate) mod regex;
pub(crate) mod rules;
pub(crate) mod schema;
mod tools;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::builder::GrammarBuilder;
pub use self::compose::Reasoning;
pub use self::kind::GrammarKind;
use self::lark::Lark;
use self::program::Program;
use self::rules::Rules;
pub use self::schema::{KeyOrder, NumberStyle, SchemaOptions, Whitespace};
pub use self::tools::{ToolCall, ToolChoice, ToolFormat, Tools};
use crate::error::{Result, Warning};

/// A compiled set of texts, for any vocabulary.
///
/// A clone is cheap. Matchers on one grammar share what they work out. Compiling the same schema,
/// GBNF or regex again finds the first result, for as long as that is in use or in a cache.
///
/// ```
/// use tokenmask::{ErrorKind, Grammar};
///
/// let answer = Grammar::gbnf(r#"root ::= "yes" | "no""#)?;
/// let error = Grammar::gbnf("root ::= answer").unwrap_err();
/// assert_eq!(error.kind(), ErrorKind::InvalidGrammar);
/// assert_eq!(error.place().unwrap().to_string(), "line 1, column 10");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// Each constructor refuses a grammar that is malformed, that can't be enforced, that no text
/// matches, or that is past the [`Limits`](crate::Limits), and says where.
#[derive(Clone)]
pub struct Grammar {
    pub(crate) form: Form,
    warnings: Arc<[Warning]>,
}

#[derive(Clone)]
pub(crate) enum Form {
    Program(Arc<Program>),
    Lark(Arc<Lark>),
}

impl Grammar {
    /// Starts a grammar with options.
    pub fn builder() -> GrammarBuilder {
        GrammarBuilder::default()
    }

    /// A grammar of any kind, from its source text. A schema's numbers are read exactly.
    ///
    /// ```
    /// use tokenmask::{Grammar, GrammarKind};
    ///
    /// let id = Grammar::compile(GrammarKind::JsonSchema, r#"{"const": 100000000000000000001}"#)?;
    /// let digits = Grammar::compile("regex".parse()?, "[0-9]{4}")?;
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    pub fn compile(kind: GrammarKind, source: &str) -> Result<Self> {
        Self::builder().compile(kind, source)
    }

    /// The JSON texts that a schema finds valid.
    ///
    /// A `Value` rounds a number past 64 bits. The grammar then leaves out the numbers close to it,
    /// with a warning, or with an error if nothing is left. [`Grammar::compile`] needs neither.
    pub fn json_schema(schema: &Value) -> Result<Self> {
        Self::builder().json_schema(schema)
    }

    /// A grammar in llama.cpp's GBNF, with the meaning that llama.cpp gives it.
    pub fn gbnf(source: &str) -> Result<Self> {
        Self::builder().gbnf(source)
    }

    /// A grammar in llguidance's Lark, with the meaning that llguidance gives it.
    pub fn lark(source: &str) -> Result<Self> {
        Self::builder().lark(source)
    }

    /// The texts that a pattern, in the `regex` crate's syntax, matches in full.
    pub fn regex(pattern: &str) -> Result<Self> {
        Self::builder().regex(pattern)
    }

    /// A grammar string as llama.cpp takes it: Lark if it starts with `%llguidance`, else GBNF.
    pub fn parse(source: &str) -> Result<Self> {
        Self::builder().parse(source)
    }

    /// What was noticed while compiling, such as a `format` that is not enforced.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub(crate) fn from_rules(rules: Rules, warnings: Vec<Warning>) -> Result<Self> {
        Ok(Self { form: Form::Program(Program::new(rules)?.into()), warnings: warnings.into() })
    }

    /// `None` for Lark.
    pub(crate) fn rules(&self) -> Option<&Rules> {
        match &self.form {
            Form::Program(program) => Some(&program.rules),
            Form::Lark(_) => None,
        }
    }
}

impl fmt::Debug for Grammar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Grammar").field("warnings", &self.warnings).finish_non_exhaustive()
    }
}
