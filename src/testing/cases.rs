//! One line of a case file: a grammar, with texts that must and must not match.

use std::str::FromStr;

use serde_json::Value;

use super::text::matches;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::{Dialect, Grammar, GrammarBuilder, GrammarKind};
use crate::json::Json;
use crate::limits::{Limit, Limits};
use crate::matcher::{Engine, Matcher};
use crate::vocab::Vocabulary;

/// A grammar, with texts that must and must not match it.
///
/// ```
/// use tokenmask::{Engine, Grammar, testing::Case};
///
/// let line = r#"{"name": "digits", "kind": "regex", "grammar": "[0-9]+", "reject": ["", "7"]}"#;
/// let case: Case = line.parse()?;
/// let report = case.run(&Grammar::builder(), Engine::Auto);
/// assert_eq!((report.ok, report.wrongly_accepted), (false, vec![1]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Case {
    /// The name in reports.
    pub name: String,
    /// Texts that must match in full.
    pub accept: Vec<String>,
    /// Texts that must not.
    pub reject: Vec<String>,
    /// Whether the grammar itself must be refused.
    pub error: bool,
    source: Source,
    /// `None` leaves the choice to the builder.
    dialect: Option<Dialect>,
}

#[derive(Clone, Debug)]
enum Source {
    Json(GrammarKind, Json),
    Text(GrammarKind, String),
}

/// What running a [`Case`] showed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct CaseReport {
    /// Whether all went as the case demands.
    pub ok: bool,
    /// Why the grammar was refused, or a text could not be run. The case may have asked for it.
    pub error: Option<Error>,
    /// Indexes into [`Case::accept`].
    pub wrongly_rejected: Vec<usize>,
    /// Indexes into [`Case::reject`].
    pub wrongly_accepted: Vec<usize>,
}

impl FromStr for Case {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        // The builder's limits apply when the grammar is compiled.
        Json::parse(line, &Limits::default().with(Limit::Nesting, u64::MAX))?.try_into()
    }
}

impl TryFrom<Json> for Case {
    type Error = Error;

    /// [`Case::from_json`] with exact numbers.
    fn try_from(mut line: Json) -> Result<Self> {
        let Json::Object(fields) = &mut line else {
            return Err(Error::new(ErrorKind::InvalidArgument, "a case must be a JSON object"));
        };
        let mut take = |field: &str| fields.swap_remove(field).filter(|value| !value.is_null());
        let name = string(take("name"), "name")?;
        let source = match (string(take("kind"), "kind")?.parse(), take("grammar")) {
            (Ok(GrammarKind::JsonSchema), schema) => Source::Json(
                GrammarKind::JsonSchema,
                schema.ok_or_else(|| must_be("grammar", "a schema"))?,
            ),
            (Ok(kind @ GrammarKind::StructuralTag), Some(tag)) if !tag.is_string() => {
                Source::Json(kind, tag)
            }
            (Ok(kind), text) => Source::Text(kind, string(text, "grammar")?),
            _ => {
                return Err(must_be(
                    "kind",
                    "`json_schema`, `gbnf`, `lark`, `regex` or `structural_tag`",
                ));
            }
        };
        let error = take("error").map_or(Some(false), |flag| flag.as_bool());
        let dialect = take("dialect").map(|name| {
            let dialect = name.as_str().and_then(|name| name.parse().ok());
            dialect.ok_or_else(|| must_be("dialect", "`auto`, `llguidance` or `python`"))
        });
        Ok(Self {
            name,
            dialect: dialect.transpose()?,
            accept: strings(take("accept"), "accept")?,
            reject: strings(take("reject"), "reject")?,
            error: error.ok_or_else(|| must_be("error", "`true` or `false`"))?,
            source,
        })
    }
}

impl Case {
    /// Reads one parsed line of a case file. Fields that it doesn't know are ignored.
    /// Parsing the line's text as a `Case` does the same, and keeps a schema's numbers exact.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`], naming the field that is missing or of the wrong type.
    pub fn from_json(line: Value) -> Result<Self> {
        Json::from(line).try_into()
    }

    /// Compiles the case's grammar. The case's `dialect`, if it has one, overrides the builder's.
    ///
    /// # Errors
    ///
    /// Those of the grammar's kind.
    pub fn grammar(&self, builder: &GrammarBuilder) -> Result<Grammar> {
        match &self.source {
            Source::Json(GrammarKind::JsonSchema, schema) => builder.parsed_schema(schema),
            Source::Json(_, tag) => builder.parsed_structural_tag(tag),
            Source::Text(kind, text) => match self.dialect {
                Some(dialect) => builder.clone().dialect(dialect).compile(*kind, text),
                None => builder.compile(*kind, text),
            },
        }
    }

    /// Runs each text through a matcher on single bytes.
    pub fn run(&self, builder: &GrammarBuilder, engine: Engine) -> CaseReport {
        let matcher = self.grammar(builder).and_then(|grammar| {
            Matcher::builder(&Vocabulary::bytes(), &grammar).engine(engine).build()
        });
        let mut matcher = match matcher {
            Ok(matcher) => matcher,
            Err(error) => return self.refused(error),
        };
        let mut first_error = None;
        let mut wrong = |texts: &[String], expected: bool| -> Vec<usize> {
            let mut is_wrong = |text: &String| match matches(&mut matcher, text.as_bytes()) {
                Ok(verdict) => verdict != expected,
                Err(error) => {
                    first_error.get_or_insert(error);
                    expected
                }
            };
            (0..texts.len()).filter(|&index| is_wrong(&texts[index])).collect()
        };
        let wrongly_rejected = wrong(&self.accept, true);
        let wrongly_accepted = wrong(&self.reject, false);
        let texts_agree = wrongly_rejected.is_empty() && wrongly_accepted.is_empty();
        let ok = !self.error && first_error.is_none() && texts_agree;
        CaseReport { ok, error: first_error, wrongly_rejected, wrongly_accepted }
    }

    fn refused(&self, error: Error) -> CaseReport {
        // That no text matches is a verdict on each text to reject, not a failure to give one.
        let rejects_all = error.kind() == ErrorKind::Unsatisfiable
            && self.accept.is_empty()
            && !self.reject.is_empty();
        let ok = match error.kind() {
            ErrorKind::Internal => false,
            _ => self.error || rejects_all,
        };
        CaseReport { ok, error: Some(error), ..CaseReport::default() }
    }
}

fn must_be(field: &str, what: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, format!("`{field}` must be {what}"))
        .at(Place::in_json(format!("/{field}")))
}

fn string(value: Option<Json>, field: &str) -> Result<String> {
    value
        .as_ref()
        .and_then(Json::as_str)
        .map(str::to_owned)
        .ok_or_else(|| must_be(field, "a string"))
}

fn strings(value: Option<Json>, field: &str) -> Result<Vec<String>> {
    let texts = value.map_or(Ok(Vec::new()), |list| list.deserialize_as());
    texts.map_err(|_| must_be(field, "a list of strings; write a JSON text as a string too"))
}
