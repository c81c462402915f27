//! The two dialects of Lark and regex, and the choice between them.

use std::str::FromStr;

use super::front::lark::{self, Lark, StandIn};
use super::front::{pattern, python_lark};
use super::intern::{self, Source};
use super::ir::rules::Rules;
use super::{Form, Grammar, GrammarBuilder};
use crate::error::{Error, ErrorKind, Place, Result, Warning};

/// Whose meaning a Lark grammar or a regex has; see [`GrammarBuilder::dialect`].
///
/// It parses from `auto`, `llguidance` or `python`, the names that case files use.
///
/// ```
/// use tokenmask::{Dialect, Grammar};
///
/// let python = Grammar::builder().dialect(Dialect::Python);
/// let range = python.lark("start: NUMBER \"..\" NUMBER\n%import common.NUMBER")?;
/// let name = python.regex(r"(?!admin\b)[a-z]{,8}")?;
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// llguidance's. But a source that llguidance refuses, and a Lark grammar with a lazy
    /// quantifier, are read as Python's, with a warning that says so.
    #[default]
    Auto,
    /// llguidance's Lark, with its greedy lexer, and the `regex` crate's patterns.
    Llguidance,
    /// Lark as Python's `lark` package parses by default, and patterns as `re.fullmatch` does.
    Python,
}

impl FromStr for Dialect {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        match name {
            "auto" => Ok(Self::Auto),
            "llguidance" => Ok(Self::Llguidance),
            "python" => Ok(Self::Python),
            _ => {
                let message = format!("there is no dialect named {name:?}");
                Err(Error::new(ErrorKind::InvalidArgument, message)
                    .with_hint("there are `auto`, `llguidance` and `python`"))
            }
        }
    }
}

/// Whether `source` starts with the line by which llama.cpp tells Lark from GBNF.
fn names_llguidance(source: &str) -> bool {
    source.trim_start_matches('\u{FEFF}').trim_start().starts_with("%llguidance")
}

impl GrammarBuilder {
    pub(super) fn lark_in_dialect(&self, source: &str) -> Result<Grammar> {
        let is_settled = self.dialect == Dialect::Llguidance || names_llguidance(source);
        if self.dialect == Dialect::Python && !is_settled {
            return self.python_lark(source);
        }
        let mut grammar = match self.llguidance_lark(source) {
            // Python's dialect has no `%json`.
            Err(error) if !is_settled && lark::schemas_in(source).is_empty() => {
                return or_python(error, || self.python_lark(source));
            }
            grammar => grammar?,
        };
        if self.dialect == Dialect::Python {
            let message =
                "this is read in llguidance's dialect, since it starts with `%llguidance`";
            grammar = grammar.with_note(message, Some(Place::in_text(source, 0)));
        }
        let Some(place) = lark::lazy_quantifier(source) else { return Ok(grammar) };
        let ignored = "llguidance's dialect ignores the `?` that makes this quantifier lazy";
        let (grammar, message) = match (!is_settled).then(|| self.python_lark(source)) {
            Some(Ok(python)) => (python, format!("read in Python's dialect, since {ignored}")),
            Some(Err(error)) => {
                (grammar, format!("{ignored}, and Python's refuses the grammar: {error}"))
            }
            None => (grammar, ignored.to_owned()),
        };
        Ok(grammar.with_note(message, Some(place)))
    }

    fn llguidance_lark(&self, source: &str) -> Result<Grammar> {
        if !lark::schemas_in(source).is_empty() {
            return self.lark_with_schemas(source);
        }
        let start_rule = self.start_rule.clone();
        let key = Source::Lark { text: source.into(), start_rule, schemas: None };
        intern::find_or(key, self.limits, || self.read_lark(source, Vec::new()))
    }

    pub(super) fn read_lark(&self, source: &str, stand_ins: Vec<StandIn>) -> Result<Grammar> {
        let (lark, warnings) =
            Lark::new(source, stand_ins, self.start_rule.as_deref(), self.limits)?;
        Ok(Grammar::from_form(Form::Lark(lark.into()), warnings.into()))
    }

    fn python_lark(&self, source: &str) -> Result<Grammar> {
        let (start_rule, folder) = (self.start_rule.as_deref(), self.import_folder.as_deref());
        let compile = || {
            let (rules, warnings) = python_lark::parse(source, start_rule, folder, self.limits)?;
            Grammar::from_rules(rules, warnings)
        };
        // The files that it imports may change between two calls.
        if folder.is_some() {
            return compile();
        }
        let key = Source::PythonLark { text: source.into(), start_rule: self.start_rule.clone() };
        intern::find_or(key, self.limits, compile)
    }

    pub(super) fn regex_in_dialect(&self, pattern: &str) -> Result<Grammar> {
        match self.dialect {
            Dialect::Auto => self
                .one_pattern(pattern, false)
                .or_else(|error| or_python(error, || self.one_pattern(pattern, true))),
            dialect => self.one_pattern(pattern, dialect == Dialect::Python),
        }
    }

    fn one_pattern(&self, pattern: &str, is_python: bool) -> Result<Grammar> {
        let key = if is_python { Source::PythonRegex } else { Source::Regex };
        intern::find_or(key(pattern.into()), self.limits, || {
            let mut rules = Rules::new(self.limits);
            let rx = match is_python {
                true => pattern::full_match(&mut rules, pattern, pattern::Syntax::Python)?,
                false => rules.regexes.parse(pattern, &mut rules.fuel)?,
            };
            rules.start = rules.text(rx);
            rules.greedy_safe = true;
            Grammar::from_rules(rules, Vec::new())
        })
    }
}

/// Tries Python's dialect on a source that llguidance's has refused. If both refuse it, the error
/// is that of the one which read further, since that is the likelier to be meant.
fn or_python(refusal: Error, python: impl FnOnce() -> Result<Grammar>) -> Result<Grammar> {
    if matches!(refusal.kind(), ErrorKind::Limit | ErrorKind::Internal) {
        return Err(refusal);
    }
    match python() {
        Ok(grammar) => {
            let cause = refusal.message();
            let message =
                format!("read in Python's dialect, since llguidance's refuses it: {cause}");
            Ok(grammar.with_note(message, refusal.place().cloned()))
        }
        Err(error) => {
            let line = |error: &Error| match error.place() {
                Some(&Place::Text { line, column, .. }) => (line, column),
                _ => (usize::MAX, 0),
            };
            let is_further =
                error.kind() != ErrorKind::InvalidGrammar || line(&error) > line(&refusal);
            Err(if is_further { error } else { refusal })
        }
    }
}

impl Grammar {
    /// The same grammar, with a warning put before its others.
    fn with_note(self, message: impl Into<String>, place: Option<Place>) -> Self {
        let warnings =
            [Warning::new(message, place)].into_iter().chain(self.warnings.iter().cloned());
        Self { warnings: warnings.collect(), ..self }
    }
}
