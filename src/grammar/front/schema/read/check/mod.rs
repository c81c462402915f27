//! Checks a value against a schema keyword by keyword, to say which of them it breaks.
//!
//! The grammar alone decides what is valid. It no longer knows its keywords, though: `minimum`, `maximum` and `not`
//! may have become one automaton. So this is an ordinary validator, which only finds words for the grammar's verdict.
//!
//! It also takes a value that was cut short, such as `{"tags": ["a", "b`. It then leaves out the faults that the
//! rest could mend, such as a missing key.

mod applicators;
mod containers;
mod members;
mod phrases;
mod scalars;

use rustc_hash::FxHashSet;

pub(crate) use self::phrases::{either, phrase};
use super::Schema;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::front::schema::algebra::{Algebra, KeywordRef, Scope, Source, Step, Stop};
use crate::grammar::front::schema::document::NodeId;
use crate::grammar::front::schema::keywords::Keyword;
use crate::grammar::front::schema::{Input, read};
use crate::grammar::ir::rules::Rules;
use crate::json::{Json, push_key};
use crate::limits::{Limit, Limits};

/// How much of a value is still to come.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Open {
    /// How many containers are not closed. Each is the last entry of the one before.
    pub(crate) depth: usize,
    /// The state of the last entry of the innermost one or, with none, of the value itself.
    pub(crate) tail: Tail,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tail {
    Whole,
    /// A string without its closing quote.
    Unfinished,
    /// A placeholder, after a key or a comma.
    Absent,
}

impl Open {
    pub(crate) const NONE: Self = Self { depth: 0, tail: Tail::Whole };
}

/// One keyword that refuses a part of the value.
#[derive(Clone)]
pub(crate) struct Fault {
    /// The part's pointer in the value.
    pub(crate) pointer: String,
    pub(crate) keyword: &'static str,
    /// The keyword's place in the schema.
    pub(crate) place: Place,
    pub(crate) message: String,
    /// Sorts faults by how much of the value's text it takes to see them.
    pub(crate) order: Vec<usize>,
    /// For `type`, `enum` and `const`, what they allow.
    allowed: Vec<String>,
}

/// A subschema that applies to a part of the value.
pub(crate) struct Visit<'a> {
    pub(crate) pointer: String,
    pub(crate) schema: &'a Json,
    source: Source,
}

#[derive(Default)]
pub(crate) struct Checked<'a> {
    pub(crate) faults: Vec<Fault>,
    pub(crate) visits: Vec<Visit<'a>>,
    /// The indexes of the value's own entries that some keyword has evaluated.
    evaluated: FxHashSet<usize>,
}

impl Checked<'_> {
    /// Takes over the result of another subschema for the same value.
    fn extend(&mut self, other: Self) {
        self.faults.extend(other.faults);
        self.visits.extend(other.visits);
        self.evaluated.extend(other.evaluated);
    }
}

pub(crate) struct Checker<'a> {
    algebra: Algebra<'a>,
    /// The way to the part that is being checked, as a pointer and as the indexes of entries.
    pointer: String,
    path: Vec<usize>,
}

/// One subschema with one part of the value, and what has been found so far.
struct Check<'a, 'v> {
    schema: Schema<'a>,
    value: &'v Json,
    open: Open,
    found: Checked<'a>,
}

pub(crate) fn with_checker<T>(
    input: Input<'_>,
    limits: Limits,
    work: impl FnOnce(&mut Checker<'_>) -> Result<T>,
) -> Result<T> {
    let (mut rules, mut warnings) = (Rules::with_recipe(limits), Vec::new());
    let algebra = read(&mut rules, input, &mut warnings)?;
    work(&mut Checker { algebra, pointer: String::new(), path: Vec::new() })
}

impl<'a> Checker<'a> {
    /// The faults are sorted by their [order](Fault::order).
    pub(crate) fn check(&mut self, value: &Json, open: Open) -> Result<Checked<'a>> {
        let root = Source { node: NodeId::ROOT, scope: Scope::default() };
        let mut found = self.afresh(|this| this.apply(root, value, open))?;
        found.faults.sort_by(|a, b| a.order.cmp(&b.order));
        Ok(found)
    }

    /// Whether the options close the objects that have `properties`.
    pub(crate) fn is_strict(&self) -> bool {
        self.algebra.strict
    }

    /// Runs some work with a limit of its own.
    fn afresh<T>(&mut self, work: impl FnOnce(&mut Self) -> Step<T>) -> Result<T> {
        self.algebra.rules.fuel = self.algebra.rules.limits.fuel(Limit::CompileWork);
        (self.pointer, self.path) = Default::default();
        work(self).map_err(|stop| match stop {
            Stop::Failed(error) => error,
            Stop::Waiting(_) => Error::new(ErrorKind::Internal, "a schema was left half read"),
        })
    }

    fn apply(&mut self, source: Source, value: &Json, open: Open) -> Step<Checked<'a>> {
        self.algebra.descend()?;
        let found = crate::limits::deeper(|| self.apply_keywords(source, value, open));
        self.algebra.ascend(found)
    }

    fn apply_keywords(&mut self, source: Source, value: &Json, open: Open) -> Step<Checked<'a>> {
        self.algebra.spend(self.pointer.len() / 4)?;
        let written = self.algebra.documents.value(source.node);
        let mut check =
            Check { schema: self.algebra.open(source)?, value, open, found: Checked::default() };
        if *written == false {
            let place = self.algebra.place(KeywordRef { node: source.node, keyword: None });
            check.found.faults.push(self.fault_at(
                place,
                "false",
                "no value is allowed here".into(),
            ));
        } else if open != (Open { depth: 0, tail: Tail::Absent }) {
            check.found.visits.push(Visit {
                pointer: self.pointer.clone(),
                schema: written,
                source,
            });
            // The other keywords have nothing to add about a value of the wrong type.
            if self.has_right_type(&mut check)? {
                self.scalars(&mut check)?;
                self.containers(&mut check)?;
                self.applicators(&mut check)?;
                self.unevaluated(&mut check)?;
            }
        }
        Ok(check.found)
    }

    /// Applies a subschema to the entry at `index` of the value that is being checked.
    fn apply_to_entry(
        &mut self,
        check: &Check<'a, '_>,
        source: Source,
        index: usize,
    ) -> Step<Checked<'a>> {
        let outer = self.pointer.len();
        let (entry, len) = match check.value {
            Json::Object(fields) => {
                push_key(&mut self.pointer, &fields.keys()[index]);
                (&fields[index], fields.len())
            }
            other => {
                push_key(&mut self.pointer, &index.to_string());
                (&other[index], other.as_array().map_or(0, Vec::len))
            }
        };
        let depth = check.open.depth.checked_sub(1).filter(|_| index + 1 == len);
        self.path.push(index);
        let found = self.apply(
            source,
            entry,
            depth.map_or(Open::NONE, |depth| Open { depth, ..check.open }),
        );
        self.path.pop();
        self.pointer.truncate(outer);
        Ok(Checked { evaluated: FxHashSet::default(), ..found? })
    }

    fn fault_at(&self, place: Place, keyword: &'static str, message: String) -> Fault {
        Fault {
            pointer: self.pointer.clone(),
            keyword,
            place,
            message,
            order: self.path.clone(),
            allowed: Vec::new(),
        }
    }

    /// Notes that a keyword refuses the value, which shows at its entry `at`, or with `None` at its start.
    fn refuse(
        &mut self,
        check: &mut Check<'a, '_>,
        keyword: Keyword,
        at: Option<usize>,
        message: String,
    ) {
        self.algebra.rules.fuel.charge(16 + self.pointer.len());
        let place = self
            .algebra
            .place(KeywordRef { node: check.schema.source.node, keyword: Some(keyword) });
        let mut fault = self.fault_at(place, keyword.name(), message);
        fault.order.extend(at);
        fault.allowed.extend(
            check
                .schema
                .keywords
                .get(keyword)
                .into_iter()
                .flat_map(|it| phrases::allowed(keyword, it)),
        );
        check.found.faults.push(fault);
    }

    /// [`Self::refuse`] with the keyword's usual words.
    fn refuse_plainly(&mut self, check: &mut Check<'a, '_>, keyword: Keyword, at: Option<usize>) {
        let message =
            phrase(keyword.name(), check.schema.keywords.get(keyword).unwrap_or(&Json::Null));
        self.refuse(check, keyword, at, message);
    }
}

/// For a fault that shows only when the value has ended.
const AT_THE_END: Option<usize> = Some(usize::MAX);

impl Check<'_, '_> {
    fn is_whole(&self) -> bool {
        self.open == Open::NONE
    }
}
