//! Sets of JSON values, with intersection, union and difference.
//!
//! A [`Set`] spells out only the outermost level of a value. What lies inside an array or object
//! is an [`Id`]: a formula over subschemas, turned into a set when someone asks. That is what lets
//! recursive schemas be intersected and negated.
//!
//! A few sets can't be represented exactly. So a set has *sure* members, and *possible* members
//! that carry an [`Approximation`]. Only sure members are ever generated, and subtracting a set
//! removes its possible members too. Both choices keep the grammar sound.

mod arrays;
mod bdd;
mod numbers;
mod numeral;
mod objects;
mod set;
mod source;
mod strings;
mod subtract_objects;

use std::rc::Rc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub(super) use self::arrays::{Array, Contains, Uniqueness};
use self::bdd::Meanings;
pub(super) use self::numbers::{Numbers, Range, Spelling};
pub(super) use self::numeral::Number;
pub(super) use self::objects::{Choice, KeyRule, Object, Origin, Property, Witness};
pub(super) use self::set::{Approximation, Set};
pub(super) use self::source::{Memory, Reader, Scope, Source};
pub(super) use self::strings::{Language, Strings};
use super::document::{Documents, NodeId};
use super::keywords::Keyword;
use crate::error::{Error, ErrorKind, Place, Warning};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::Rules;
use crate::json::{Json, push_key};
use crate::limits::{Limit, deeper};
use crate::quotes::Sources;

/// A formula that stands for a set of values. Equal formulas have equal ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) struct Id(u32);

impl Id {
    pub(super) const ANY: Self = Self(0);
    pub(super) const NONE: Self = Self(1);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Formula<'a> {
    Source(Source),
    /// In the order of mention, which decides the order of keys.
    All(Rc<[Id]>),
    Not(Id),
    Equal(ByAddress<'a>),
}

/// Hashing a value by its content would recurse without limit.
#[derive(Clone, Copy)]
pub(super) struct ByAddress<'a>(pub(super) &'a Json);

impl PartialEq for ByAddress<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for ByAddress<'_> {}

impl std::hash::Hash for ByAddress<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        std::ptr::hash(self.0, state);
    }
}

#[derive(Clone)]
enum State<'a> {
    Untouched,
    /// It is being worked out. The number says how many calls of `is_empty` were in progress when
    /// that began, which tells a true cycle from recursion through an inner value.
    Busy(usize),
    /// It can't be worked out until the given formula is.
    Waiting(Id),
    Done(Rc<Set<'a>>),
}

/// Why a set could not be worked out.
pub(super) enum Stop {
    Failed(Error),
    /// A question about an inner value led back to a set that is still being worked out.
    /// [`Algebra::is_empty`], which asked, catches this.
    Waiting(Id),
}

pub(super) type Step<T> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// A subschema, and optionally one of its keywords. Errors and warnings point here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct KeywordRef {
    pub(super) node: NodeId,
    pub(super) keyword: Option<Keyword>,
}

pub(super) struct Algebra<'a> {
    pub(super) rules: &'a mut Rules,
    pub(super) documents: Documents<'a>,
    pub(super) memory: Memory<'a>,
    pub(super) strict: bool,
    pub(super) plain_numbers: bool,
    /// Whether a listed number may have zeros after its fraction, as a quoted one has in its source.
    pub(super) pads_numbers: bool,
    /// The sources of the options, and whether the caller gave them, in place of a request's messages.
    pub(super) given_sources: Sources,
    pub(super) has_own_sources: bool,
    /// Every string.
    pub(super) anything: Rx,
    pub(super) keyword_ref: KeywordRef,
    /// For formulas that came out empty, the keyword that made them so.
    pub(super) emptied_by: FxHashMap<Source, KeywordRef>,
    warnings: &'a mut Vec<Warning>,
    warned: FxHashSet<String>,
    reader: Reader<'a>,
    formulas: IndexSet<Formula<'a>, FxBuildHasher>,
    states: Vec<State<'a>>,
    bdd: Meanings,
    depth: usize,
    questions: usize,
}

impl<'a> Algebra<'a> {
    pub(super) fn new(
        rules: &'a mut Rules,
        documents: Documents<'a>,
        reader: Reader<'a>,
        warnings: &'a mut Vec<Warning>,
    ) -> Self {
        let mut algebra = Self {
            anything: rules.regexes.anything(),
            rules,
            documents,
            memory: Memory::default(),
            strict: false,
            plain_numbers: false,
            pads_numbers: false,
            given_sources: Sources::default(),
            has_own_sources: false,
            keyword_ref: KeywordRef { node: NodeId::ROOT, keyword: None },
            emptied_by: FxHashMap::default(),
            warnings,
            reader,
            warned: FxHashSet::default(),
            formulas: IndexSet::default(),
            states: Vec::new(),
            bdd: Meanings::default(),
            depth: 0,
            questions: 0,
        };
        algebra.intern(Formula::All(Rc::new([])));
        algebra.intern(Formula::Not(Id::ANY));
        algebra
    }

    fn intern(&mut self, formula: Formula<'a>) -> Id {
        let (index, new) = self.formulas.insert_full(formula);
        self.rules.fuel.charge(if new { 8 } else { 1 });
        if new {
            self.states.push(State::Untouched);
        }
        Id(index as u32)
    }

    pub(super) fn formula(&self, id: Id) -> &Formula<'a> {
        &self.formulas[id.0 as usize]
    }

    pub(super) fn source(&mut self, source: Source) -> Id {
        self.intern(Formula::Source(source))
    }

    pub(super) fn equal_to(&mut self, value: &'a Json) -> Id {
        self.intern(Formula::Equal(ByAddress(value)))
    }

    pub(super) fn not(&mut self, id: Id) -> Id {
        match *self.formula(id) {
            Formula::Not(inner) => inner,
            _ => self.intern(Formula::Not(id)),
        }
    }

    pub(super) fn or(&mut self, a: Id, b: Id) -> Id {
        let (a, b) = (self.not(a), self.not(b));
        let neither = self.and(a, b);
        self.not(neither)
    }

    pub(super) fn and(&mut self, a: Id, b: Id) -> Id {
        match (a, b) {
            (Id::NONE, _) | (_, Id::NONE) => return Id::NONE,
            (Id::ANY, only) | (only, Id::ANY) => return only,
            _ if self.implies(a, b) => return a,
            _ => {}
        }
        let mut parts = self.conjuncts(&a).to_vec();
        let more = self.conjuncts(&b).iter().filter(|part| !self.conjuncts(&a).contains(part));
        parts.extend(more);
        self.rules.fuel.charge(parts.len() * (8 + self.conjuncts(&b).len()) / 16);
        let mut sorted = parts.clone();
        sorted.sort();
        let is_part = |one: &Id| sorted.binary_search(one).is_ok();
        let contradicts = |&part: &Id| match self.formula(part) {
            Formula::Not(inner) => self.conjuncts(inner).iter().all(is_part),
            _ => false,
        };
        if parts.iter().any(contradicts) {
            return Id::NONE;
        }
        let is_nested = |&part: &Id| match self.formula(part) {
            Formula::Not(inner) => self.conjuncts(inner).len() > 1,
            _ => false,
        };
        // Without this, the same long conjunction would keep reappearing in new orders.
        let nests = parts.len() > 3 || parts.iter().any(is_nested);
        let id = self.intern(Formula::All(parts.into()));
        if nests { self.first_alike(id) } else { id }
    }

    fn conjuncts<'s>(&'s self, id: &'s Id) -> &'s [Id] {
        match self.formula(*id) {
            Formula::All(parts) => parts,
            _ => std::slice::from_ref(id),
        }
    }

    /// Whether the formulas' forms alone show that `a` is a subset of `b`.
    fn implies(&self, a: Id, b: Id) -> bool {
        a == b || a == Id::NONE || self.conjuncts(&b).iter().all(|b| self.conjuncts(&a).contains(b))
    }

    /// The first subschema that the formula mentions.
    pub(super) fn source_of(&self, mut id: Id) -> Option<Source> {
        loop {
            id = match self.formula(id) {
                Formula::Source(source) => return Some(*source),
                Formula::All(parts) => *parts.first()?,
                Formula::Not(inner) => *inner,
                Formula::Equal(_) => return None,
            };
        }
    }

    /// A subschema that every member of the set satisfies.
    pub(super) fn positive_source(&self, id: Id) -> Option<Source> {
        match *self.formula(*self.conjuncts(&id).first()?) {
            Formula::Source(source) => Some(source),
            _ => None,
        }
    }

    /// All such subschemas that the formula names.
    fn positive_sources(&self, id: Id) -> impl DoubleEndedIterator<Item = Source> {
        let parts = match self.formula(id) {
            Formula::All(parts) => &parts[..],
            _ => &[],
        };
        parts.iter().copied().chain([id]).filter_map(|part| match *self.formula(part) {
            Formula::Source(source) => Some(source),
            _ => None,
        })
    }

    /// Whether no value can possibly be in the set. `false` where that is not known.
    pub(super) fn is_empty(&mut self, id: Id) -> Step<bool> {
        if id == Id::ANY || id == Id::NONE {
            return Ok(id == Id::NONE);
        }
        self.questions += 1;
        let set = self.set(id);
        self.questions -= 1;
        match set {
            Ok(set) => Ok(set.is_empty()),
            Err(Stop::Waiting(_)) => Ok(false),
            Err(failure) => Err(failure),
        }
    }

    /// The set that the formula stands for.
    pub(super) fn set(&mut self, id: Id) -> Step<Rc<Set<'a>>> {
        match self.states[id.0 as usize] {
            State::Done(ref set) => return Ok(Rc::clone(set)),
            State::Busy(questions) if questions == self.questions => {
                return Err(self.cycle().into());
            }
            State::Busy(_) => return Err(Stop::Waiting(id)),
            State::Waiting(on) if matches!(self.states[on.0 as usize], State::Busy(_)) => {
                return self.set(on);
            }
            State::Waiting(_) | State::Untouched => {}
        }
        self.states[id.0 as usize] = State::Busy(self.questions);
        let outer = self.keyword_ref;
        let set = self.nested(|this| this.work_out(id)).map(Rc::new);
        self.keyword_ref = outer;
        self.states[id.0 as usize] = match &set {
            Ok(set) => State::Done(Rc::clone(set)),
            Err(Stop::Waiting(on)) => State::Waiting(*on),
            Err(Stop::Failed(_)) => State::Untouched,
        };
        set
    }

    /// Runs one level of a recursion over the schema.
    pub(super) fn nested<T>(&mut self, level: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.descend()?;
        let result = deeper(|| level(self));
        self.ascend(result)
    }

    pub(super) fn descend(&mut self) -> Step<()> {
        self.check(Limit::Nesting, self.depth)?;
        self.spend(16)?;
        self.depth += 1;
        Ok(())
    }

    pub(super) fn ascend<T>(&mut self, result: Step<T>) -> Step<T> {
        self.depth -= 1;
        result.map_err(|stop| self.placed(stop))
    }

    /// Makes later errors point at the subschema that `id` comes from.
    pub(super) fn focus(&mut self, id: Id) {
        if let Some(source) = self.source_of(id) {
            self.keyword_ref = KeywordRef { node: source.node, keyword: None };
        }
    }

    fn work_out(&mut self, id: Id) -> Step<Set<'a>> {
        match self.formula(id).clone() {
            Formula::Source(source) => (self.reader)(self, source),
            Formula::Equal(value) => self.set_of_values(std::slice::from_ref(value.0)),
            Formula::Not(inner) => {
                self.focus(inner);
                self.restrict(Set::everything(self.anything), id)
            }
            Formula::All(parts) => {
                if let Some(set) = self.all_but_last(&parts) {
                    return self.restrict(set, parts[parts.len() - 1]);
                }
                // Subtracting comes last, when there is least to split.
                let mut parts = parts.to_vec();
                parts.sort_by_key(|&part| matches!(self.formula(part), Formula::Not(_)));
                let everything = Set::everything(self.anything);
                parts.into_iter().try_fold(everything, |set, part| self.restrict(set, part))
            }
        }
    }

    /// The set of a long conjunction without its last part, if that is known. Each `if` on a key adds
    /// one part, and working out all of them each time would take quadratic time. For shapes of
    /// arrays and objects the order of the parts matters, so those always start over.
    fn all_but_last(&self, parts: &[Id]) -> Option<Set<'a>> {
        let (_, earlier) = parts.split_last().filter(|_| parts.len() > 8)?;
        let index = self.formulas.get_index_of(&Formula::All(earlier.into()))?;
        let State::Done(set) = &self.states[index] else { return None };
        let is_simple = set.arrays.iter().all(|array| array.is_free())
            && set.objects.iter().all(|object| object.is_free());
        is_simple.then(|| Set::clone(set))
    }

    /// The members of `set` that are in `id`.
    pub(super) fn restrict(&mut self, set: Set<'a>, id: Id) -> Step<Set<'a>> {
        match *self.formula(id) {
            _ if id == Id::ANY || set.is_empty() => Ok(set),
            _ if id == Id::NONE => Ok(Set::default()),
            Formula::Not(inner) => {
                let inner = self.set(inner)?;
                self.subtract(&set, &inner)
            }
            _ => {
                let other = self.set(id)?;
                self.intersect(&set, &other)
            }
        }
    }

    pub(super) fn cycle(&self) -> Error {
        self.error(ErrorKind::InvalidGrammar, "leads back to itself without going into the value")
            .with_hint("a recursive `$ref` must lie under `properties`, `items` or the like")
    }

    pub(super) fn spend(&mut self, steps: usize) -> Step<()> {
        self.rules.spend(steps).map_err(|error| self.placed(error.into()))
    }

    pub(super) fn check(&self, limit: Limit, amount: usize) -> Step<()> {
        self.rules.limits.check(limit, amount).map_err(|error| self.placed(error.into()))
    }

    fn placed(&self, stop: Stop) -> Stop {
        match stop {
            Stop::Failed(error) if error.place().is_none() => {
                error.at(self.place(self.keyword_ref)).into()
            }
            other => other,
        }
    }

    pub(super) fn place(&self, keyword_ref: KeywordRef) -> Place {
        let mut pointer = self.documents.pointer(keyword_ref.node);
        if let Some(keyword) = keyword_ref.keyword {
            push_key(&mut pointer, keyword.name());
        }
        Place::in_json(pointer)
    }

    /// An error about the current keyword, which is the subject of `predicate`.
    pub(super) fn error(&self, kind: ErrorKind, predicate: &str) -> Error {
        Error::new(kind, format!("{} {predicate}", self.keyword_ref.subject()))
            .at(self.place(self.keyword_ref))
    }

    /// An error that says what the current keyword's value must be.
    pub(super) fn malformed(&self, expected: &str) -> Stop {
        self.error(ErrorKind::InvalidGrammar, &format!("must be {expected}")).into()
    }

    /// Gives each message once, at the first place that earns it.
    pub(super) fn warn(&mut self, message: String, place: impl FnOnce(&Self) -> Place) {
        if self.warned.insert(message.clone()) {
            let place = place(self);
            self.warnings.push(Warning::new(message, Some(place)));
        }
    }
}

impl KeywordRef {
    pub(super) fn subject(self) -> String {
        self.keyword.map_or("the schema".to_owned(), |keyword| format!("`{}`", keyword.name()))
    }
}
