//! Compares two grammars: does the new one accept all that the old one does, and the other way round?
//!
//! Each of the two questions is answered by itself, with a proof, with an example, or not at all.
//!
//! | Grammars | Proofs | Examples |
//! |---|---|---|
//! | Two schemas | [`schemas`] | [`schemas`] |
//! | Regular ones | [`regular`] turns each into one expression | The difference of the expressions |
//! | All others | [`simulation`] of one's rules by the other's | [`search`] tries [`probes`], a [`walk`] of both matchers, and samples |
//!
//! [`rules`] applies the last two rows to a [`graph`] of both grammars, and [`lexemes`] to llguidance's Lark.

mod graph;
mod lexemes;
mod probes;
mod regular;
mod rules;
mod schemas;
mod search;
mod simulation;
mod walk;

use std::fmt;
use std::sync::Arc;

use self::rules::Comparison;
pub use self::schemas::diff_schemas;
use self::search::Search;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::front::schema::Excess;
use crate::grammar::{Form, Grammar};
use crate::limits::{Limit, Limits};

/// How a new grammar relates to an old one. `Display` gives its name in lower case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Verdict {
    /// They accept the same.
    Same,
    /// The new one accepts all that the old one does, and more.
    Wider,
    /// The old one accepts all that the new one does, and more.
    Narrower,
    /// Each accepts something that the other doesn't.
    Different,
    /// In at least one direction there is neither a proof nor an example.
    Unknown,
}

/// The result of [`diff`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diff {
    /// What the other fields add up to.
    pub verdict: Verdict,
    /// A short text that only the old grammar accepts, if one was found.
    pub only_old: Option<String>,
    /// A short text that only the new grammar accepts, if one was found.
    pub only_new: Option<String>,
    /// Why the new grammar refuses `only_old`. The place is in the new grammar.
    pub why_only_old: Option<Warning>,
    /// Why the old grammar refuses `only_new`. The place is in the old grammar.
    pub why_only_new: Option<Warning>,
    /// Whether it is proven that the new grammar accepts all that the old one does.
    pub loses_nothing: bool,
    /// Whether it is proven that the old grammar accepts all that the new one does.
    pub gains_nothing: bool,
    /// For [`Verdict::Unknown`]: why there is no proof, and how far the search went.
    pub why_unknown: Option<String>,
}

/// Compares what two grammars accept. They may be of different kinds.
///
/// Two schemas are compared by the JSON values that they allow, whatever the options say about key order,
/// whitespace, numbers and closed objects. Other grammars are compared by their texts. Every verdict but
/// [`Verdict::Unknown`] is proven, and two calls give the same result.
///
/// Each step may do as much work as the higher `compile-work` [limit](Limits) of the two grammars allows.
/// A step that needs more leaves the verdict unknown.
///
/// ```
/// use serde_json::json;
/// use tokenmask::Grammar;
/// use tokenmask::testing::{Verdict, diff};
///
/// let old = Grammar::json_schema(&json!({"properties": {"age": {"maximum": 150}}}))?;
/// let new = Grammar::json_schema(&json!({"properties": {"age": {"maximum": 130}}}))?;
/// let found = diff(&old, &new)?;
/// assert_eq!(found.verdict, Verdict::Narrower);
/// assert_eq!(found.only_old.as_deref(), Some(r#"{"age":131}"#));
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::Cancelled`], and [`ErrorKind::InvalidArgument`] if the texts of a grammar are needed that
/// [lacks a source](Grammar::needs_source).
pub fn diff(old: &Grammar, new: &Grammar) -> Result<Diff> {
    let is_one_grammar = match (&old.form, &new.form) {
        (Form::Program(old), Form::Program(new)) => Arc::ptr_eq(old, new),
        (Form::Lark(old), Form::Lark(new)) => Arc::ptr_eq(old, new),
        _ => false,
    };
    if is_one_grammar {
        return Ok(Diff::of([Excess::Nothing, Excess::Nothing]));
    } else if let Some((old, new)) = old.schema_and_builder().zip(new.schema_and_builder()) {
        return match diff_schemas((old.0, &old.1), (new.0, &new.1)) {
            // Compiling skips the parts that no value can reach, so those may be malformed.
            Err(error) if error.kind() != ErrorKind::Cancelled => Ok(Diff::unknown(&error)),
            outcome => outcome,
        };
    }
    old.check_has_sources()?;
    new.check_has_sources()?;
    compare_texts([old, new]).map(Diff::of)
}

/// What only the old grammar accepts, and what only the new one does. The cheapest means come first.
fn compare_texts(grammars: [&Grammar; 2]) -> Result<[Excess; 2]> {
    let limits = higher(grammars[0].limits(), grammars[1].limits());
    let mut rules = Comparison::new(grammars, limits)?;
    let mut search = Search::new(grammars, limits)?;
    for side in [0, 1] {
        if rules.proves(side)? {
            search.rule_out(side);
        } else {
            search.try_texts(side, rules.shortest_example(side))?;
        }
        if search.is_open(side) {
            search.try_texts(side, rules.probes(side)?)?;
        }
        if search.is_open(side) && rules.proves_by_unfolding(side)? {
            search.rule_out(side);
        }
    }
    search.explore()?;
    Ok([search.excess(0, rules.obstacle(0))?, search.excess(1, rules.obstacle(1))?])
}

/// The higher value of each limit.
fn higher(one: Limits, other: Limits) -> Limits {
    Limit::ALL.iter().fold(one, |all, &limit| all.with(limit, one.get(limit).max(other.get(limit))))
}

/// `None` if the work was past a limit.
fn within_limits<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::Limit => Ok(None),
        other => other.map(Some),
    }
}

impl Diff {
    /// From what only the old grammar accepts, and what only the new one does.
    fn of(excesses: [Excess; 2]) -> Self {
        let verdict = match &excesses {
            [Excess::Nothing, Excess::Nothing] => Verdict::Same,
            [Excess::Nothing, Excess::Example(..)] => Verdict::Wider,
            [Excess::Example(..), Excess::Nothing] => Verdict::Narrower,
            [Excess::Example(..), Excess::Example(..)] => Verdict::Different,
            _ => Verdict::Unknown,
        };
        let [loses_nothing, gains_nothing] =
            excesses.each_ref().map(|it| matches!(it, Excess::Nothing));
        let mut why_unknown = None;
        let [(only_old, why_only_old), (only_new, why_only_new)] =
            excesses.map(|excess| match excess {
                Excess::Nothing => (None, None),
                Excess::Example(text, reason) => (Some(text), reason),
                Excess::Unknown(reason) => {
                    why_unknown.get_or_insert(reason);
                    (None, None)
                }
            });
        Self {
            verdict,
            only_old,
            only_new,
            why_only_old,
            why_only_new,
            loses_nothing,
            gains_nothing,
            why_unknown,
        }
    }

    fn unknown(cause: &Error) -> Self {
        Self::of([Excess::too_hard(cause), Excess::too_hard(cause)])
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Same => "same",
            Self::Wider => "wider",
            Self::Narrower => "narrower",
            Self::Different => "different",
            Self::Unknown => "unknown",
        })
    }
}
