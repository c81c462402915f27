//! Grammars, from source text to the program that a matcher runs.
//!
//! [`front`] reads each kind of source into the forms in [`ir`], and [`back`] translates those for
//! other engines. [`GrammarBuilder`] joins the steps, and [`intern`] skips them for a known source.

pub(crate) mod back;
mod builder;
mod builtin;
pub(crate) mod cache_key;
mod dialect;
pub(crate) mod front;
pub(crate) mod intern;
pub(crate) mod ir;
mod kind;
mod lexerless;
mod literals;
mod recipe;
mod schemas_in_lark;
mod structural_tag;
pub(crate) mod written;

use std::fmt;
use std::sync::Arc;

use serde_json::Value;

pub use self::builder::GrammarBuilder;
pub use self::dialect::Dialect;
pub use self::front::compose::Reasoning;
use self::front::lark::Lark;
pub use self::front::schema::{KeyOrder, NumberStyle, SchemaOptions, Whitespace};
use self::ir::program::Program;
use self::ir::rules::Rules;
pub use self::kind::GrammarKind;
use self::recipe::Recipe;
use self::written::SourceText;
use crate::error::{Result, Warning};
use crate::json::Json;
use crate::limits::Limits;
use crate::text_index::TextIndex;

/// A compiled set of texts, for any vocabulary.
///
/// A clone is cheap. Matchers on one grammar share what they work out. Compiling the same
/// source again finds the first result, for as long as that is in use or in a cache.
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
    /// The JSON Schema whose values it matches, if that is all it matches.
    pub(crate) schema: Option<Arc<Json>>,
    /// The strings that it matches, if it was made as a list of them.
    #[cfg_attr(not(feature = "chat"), expect(dead_code, reason = "only requests rank them"))]
    pub(crate) choices: Option<Arc<TextIndex>>,
    /// How to compile it again, if it has a JSON Schema in it.
    recipe: Option<Arc<Recipe>>,
    source: Option<Arc<SourceText>>,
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
    /// A request or a `response_format` is searched for its schema or its structural tag.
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

    /// A grammar in Lark, with the meaning that llguidance gives it, or else Python's `lark`; see
    /// [`Dialect`].
    pub fn lark(source: &str) -> Result<Self> {
        Self::builder().lark(source)
    }

    /// The texts that a pattern matches in full. Its syntax is the `regex` crate's, or else
    /// Python's; see [`Dialect`].
    pub fn regex(pattern: &str) -> Result<Self> {
        Self::builder().regex(pattern)
    }

    /// A grammar in GBNF or Lark, [whichever it is](GrammarKind::of_rules).
    pub fn parse(source: &str) -> Result<Self> {
        Self::builder().parse(source)
    }

    /// What was noticed while compiling, such as a `format` that is not enforced.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    pub(crate) fn from_rules(rules: Rules, warnings: Vec<Warning>) -> Result<Self> {
        Ok(Self::from_form(Form::Program(Program::new(rules)?.into()), warnings.into()))
    }

    fn from_form(form: Form, warnings: Arc<[Warning]>) -> Self {
        Self { form, warnings, schema: None, choices: None, recipe: None, source: None }
    }

    pub(crate) fn limits(&self) -> Limits {
        match &self.form {
            Form::Program(program) => program.rules.limits,
            Form::Lark(lark) => lark.limits,
        }
    }

    /// `None` for llguidance's Lark.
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
