//! Finds a value that one schema allows and another doesn't, or proves that there is none.
//!
//! The algebra's sets are made for writing grammars. They multiply `oneOf` and `not` out, and drop values where
//! that takes too many shapes. They also can't tell that the `format: email` of one schema, which is known only
//! roughly, is the very same as the other's. So a comparison keeps both schemas as Boolean formulas, and uses the
//! algebra for reading keywords and for the sets of numbers and strings.
//!
//! 1. Each schema is read into [`terms`], with its own draft and references.
//! 2. [`merge`] gives equal parts one id, through recursion too. Such parts then cancel out.
//! 3. [`solve`] looks for a value that satisfies "the first and not the second". It settles the formula's
//!    disjunctions, and leaves the remaining atoms to [`scalars`], [`arrays`] and [`objects`]. The last two
//!    call it again for each item or key.
//! 4. [`evaluate`] checks the value against the whole formula, and [`blame`] finds the keyword that refuses it.
//!
//! For example, let `maxLength` go from 9 to 5 beside `format: email`. "Old and not new" is
//! `email ∧ ¬longer(9) ∧ ¬(email ∧ ¬longer(5))`. Since `email` is assumed, the last part can hold only by
//! `longer(5)`, so the example is an address of six to nine characters.

mod arrays;
mod blame;
mod evaluate;
mod merge;
mod objects;
mod scalars;
mod solve;
pub(super) mod terms;
mod values;

use rustc_hash::FxHashMap;

use self::blame::Blame;
use self::solve::{Outcome, Solver};
use self::terms::{Literal, Terms};
use super::Input;
use super::algebra::{Algebra, Step, Stop};
use super::document::Documents;
use super::read::terms::TermReader;
use super::wrappers;
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::ir::rules::Rules;
use crate::limits::{Fuel, Limit, Limits};
use crate::quotes::SOURCE;

/// The share of the work limit that goes into shortening an example.
const SHORTENING_SHARE: u64 = 16;

/// What one grammar accepts beyond another.
pub(crate) enum Excess {
    /// It is proven that there is nothing.
    Nothing,
    /// This text, and why the other grammar refuses it.
    Example(String, Option<Warning>),
    /// Why there is neither a proof nor an example.
    Unknown(String),
}

impl Excess {
    /// For an error that ended a comparison.
    pub(crate) fn too_hard(error: &Error) -> Self {
        Self::Unknown(match error.limit() {
            Some(limit) => format!("the comparison is past the `{limit}` limit"),
            None => error.to_string(),
        })
    }
}

/// What each of two schemas allows beyond the other. Their options count only for documents and sources.
pub(crate) fn compare([old, new]: [Input<'_>; 2], limits: Limits) -> Result<[Excess; 2]> {
    let (mut rules, mut warnings) = (Rules::with_recipe(limits), Vec::new());
    let (mut written, mut quotes) = (Terms::default(), FxHashMap::default());
    let algebra = open(&mut rules, old, &mut warnings)?;
    let old_root = settled(TermReader::new(algebra, &mut written, &mut quotes, "old").root())?.0;
    if !have_same_sources(old, new)? {
        quotes.clear();
    }
    rules.fuel = limits.fuel(Limit::CompileWork);
    let algebra = open(&mut rules, new, &mut warnings)?;
    let (new_root, algebra) =
        settled(TermReader::new(algebra, &mut written, &mut quotes, "new").root())?;

    let (terms, merged) = merge::merge(&written, &mut limits.fuel(Limit::CompileWork))?;
    let mut solver = Solver::new(algebra, terms);
    let mut excess = |wide: Literal, narrow: Literal| -> Result<Excess> {
        let goal = [merged.of(wide), !merged.of(narrow)];
        let work = limits.get(Limit::CompileWork);
        solver.restart(Fuel::new(Limit::CompileWork, work), false);
        let mut value = match within_limits(solver.solve(&goal))? {
            Ok(Outcome::Found(value)) => value,
            Ok(Outcome::Empty) => return Ok(Excess::Nothing),
            Ok(Outcome::Unknown(doubt)) => return Ok(Excess::Unknown(solver.describe(doubt))),
            Err(error) => return Ok(Excess::too_hard(&error)),
        };
        solver.restart(Fuel::new(Limit::CompileWork, work / SHORTENING_SHARE), true);
        if let Ok(Outcome::Found(other)) = within_limits(solver.solve(&goal))?
            && solver.values.size(other) < solver.values.size(value)
        {
            value = other;
        }
        solver.restart(Fuel::new(Limit::CompileWork, work), false);
        let blame = Blame::new(&mut solver, &written, &merged, wide).explain(narrow, value);
        let reason = within_limits(blame)?.ok();
        Ok(Excess::Example(solver.values.text(value), reason))
    };
    Ok([excess(old_root, new_root)?, excess(new_root, old_root)?])
}

fn open<'a>(
    rules: &'a mut Rules,
    input: Input<'a>,
    warnings: &'a mut Vec<Warning>,
) -> Result<Algebra<'a>> {
    let found = wrappers::unwrap(input.schema, warnings)?;
    let documents = Documents::new(found.schema, found.pointer, input.documents)?;
    let mut algebra = Algebra::new(rules, documents, Algebra::read, warnings);
    algebra.given_sources = input.options.sources().clone();
    Ok(algebra)
}

/// Whether an `x-quote` means the same in both schemas.
fn have_same_sources(old: Input<'_>, new: Input<'_>) -> Result<bool> {
    let own = |schema| wrappers::schema_inside(schema).map(|schema| schema.get(SOURCE));
    Ok(own(old.schema)? == own(new.schema)?
        && old.options.sources().iter().eq(new.options.sources().iter()))
}

fn settled<T>(step: Step<T>) -> Result<T> {
    step.map_err(|stop| match stop {
        Stop::Failed(error) => error,
        Stop::Waiting(_) => Error::new(ErrorKind::Internal, "a schema was left half read"),
    })
}

/// Sets apart the errors that only mean that a question is too hard.
fn within_limits<T>(step: Step<T>) -> Result<Result<T>> {
    match settled(step) {
        Err(error) if !matches!(error.kind(), ErrorKind::Limit | ErrorKind::Unsupported) => {
            Err(error)
        }
        outcome => Ok(outcome),
    }
}
