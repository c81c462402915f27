//! Looks for a value that satisfies a *goal*, which is a conjunction of literals.
//!
//! For each kind of value in turn, this is a backtracking search with unit propagation, as in a SAT solver.
//! A *clause* is a disjunction that must hold. The atoms that have been assumed so far give a small *candidate*
//! value, and the search branches only on a clause that the candidate fails. Most clauses never need that: an
//! object for one branch of a `oneOf` usually fails the other branches by itself.
//!
//! In a recursive schema, a goal may come up again inside itself. It is then taken to have no value. That is
//! right because a smallest value can't contain another value for the same goal.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::evaluate::Truth;
use super::terms::{Entries, Kind, Literal, Term, Terms, Texts};
use super::values::{Value, ValueId, Values};
use crate::grammar::front::schema::algebra::{Algebra, Step};
use crate::grammar::ir::regex::{Rx, Shortest};
use crate::limits::{Fuel, Limit, deeper};

/// The largest example, in about bytes.
pub(super) const MAX_SIZE: usize = 1 << 20;

/// The search for one goal gives up once so many of its branches have ended in doubt.
const MAX_DOUBTS: usize = 64;

#[derive(Clone, Copy)]
pub(super) enum Outcome {
    Found(ValueId),
    /// It is proven that there is no value.
    Empty,
    Unknown(Doubt),
}

#[derive(Clone, Copy)]
pub(super) enum Doubt {
    /// The answer depends on an atom that is not known exactly.
    Atom(Literal),
    Other(&'static str),
}

impl Doubt {
    pub(super) const TOO_LONG: Self = Self::Other("an example would be over a megabyte long");
}

enum State {
    /// It is being solved. The flag says whether an inner goal has taken it to be empty.
    Busy(bool),
    Done(Outcome),
}

pub(super) struct Solver<'a> {
    pub(super) algebra: Algebra<'a>,
    pub(super) terms: Terms,
    pub(super) values: Values,
    pub(super) truths: FxHashMap<(Literal, ValueId), Truth>,
    pub(super) strings: FxHashMap<Rx, Shortest>,
    goals: FxHashMap<Vec<Literal>, State>,
    /// The goals for which no value was found, in order. That may rest on a busy goal's being empty.
    failures: Vec<Vec<Literal>>,
    /// Whether to go on after the first value, in search of a smaller one.
    is_thorough: bool,
    depth: usize,
}

/// The search for one goal.
struct Search<'g> {
    goal: &'g [Literal],
    kind: Kind,
    assumed: IndexSet<Literal, FxBuildHasher>,
    /// How often each clause had no way left. Branching on such a clause first ends a hopeless branch early.
    conflicts: FxHashMap<Literal, usize>,
    best: Option<ValueId>,
    doubts: Vec<Doubt>,
}

/// A disjunction, and the ways in which it can still hold.
struct Clause {
    literal: Literal,
    ways: Vec<Literal>,
}

impl<'a> Solver<'a> {
    pub(super) fn new(algebra: Algebra<'a>, terms: Terms) -> Self {
        Self {
            algebra,
            terms,
            values: Values::default(),
            truths: FxHashMap::default(),
            strings: FxHashMap::default(),
            goals: FxHashMap::default(),
            failures: Vec::new(),
            is_thorough: false,
            depth: 0,
        }
    }

    /// Forgets all goals, since an error may have left some half solved.
    pub(super) fn restart(&mut self, fuel: Fuel, is_thorough: bool) {
        self.goals.clear();
        self.failures.clear();
        (self.algebra.rules.fuel, self.is_thorough) = (fuel, is_thorough);
    }

    /// Runs one level of a recursion over terms. A subschema is a few terms deep.
    pub(super) fn nested<T>(&mut self, level: impl FnOnce(&mut Self) -> Step<T>) -> Step<T> {
        self.algebra.check(Limit::Nesting, self.depth / 8)?;
        self.algebra.spend(4)?;
        self.depth += 1;
        let result = deeper(|| level(self));
        self.depth -= 1;
        result
    }

    pub(super) fn solve(&mut self, goal: &[Literal]) -> Step<Outcome> {
        self.algebra.spend(2 + goal.len())?;
        let mut key = Vec::from_iter(goal.iter().copied().filter(|&part| part != Literal::TRUE));
        key.sort_unstable();
        key.dedup();
        match self.goals.get_mut(&key) {
            Some(State::Done(outcome)) => return Ok(*outcome),
            Some(State::Busy(is_assumed)) => {
                *is_assumed = true;
                return Ok(Outcome::Empty);
            }
            None => _ = self.goals.insert(key.clone(), State::Busy(false)),
        }
        let failures_before = self.failures.len();
        let outcome = self.nested(|this| this.search(goal))?;
        let state = self.goals.insert(key.clone(), State::Done(outcome));
        if matches!(state, Some(State::Busy(true))) && !matches!(outcome, Outcome::Empty) {
            for failure in self.failures.drain(failures_before..) {
                self.goals.remove(&failure);
            }
        }
        if !matches!(outcome, Outcome::Found(_)) {
            self.failures.push(key);
        }
        Ok(outcome)
    }

    fn search(&mut self, goal: &[Literal]) -> Step<Outcome> {
        let mut search = Search {
            goal,
            kind: Kind::Null,
            assumed: IndexSet::default(),
            conflicts: FxHashMap::default(),
            best: None,
            doubts: Vec::new(),
        };
        for kind in Kind::ALL {
            search.kind = kind;
            self.branch(&mut search, goal, &[])?;
        }
        let otherwise = search.doubts.first().map_or(Outcome::Empty, |&it| Outcome::Unknown(it));
        Ok(search.best.map_or(otherwise, Outcome::Found))
    }

    /// Searches with `more` assumed, and then takes that back.
    fn branch(&mut self, search: &mut Search<'_>, more: &[Literal], open: &[Clause]) -> Step<()> {
        if search.best.is_some() && !self.is_thorough || search.doubts.len() >= MAX_DOUBTS {
            return Ok(());
        }
        let before = search.assumed.len();
        if let Some(clauses) = self.propagate(search, more, open)? {
            self.nested(|this| this.try_candidate(search, &clauses))?;
        }
        search.assumed.truncate(before);
        Ok(())
    }

    fn try_candidate(&mut self, search: &mut Search<'_>, clauses: &[Clause]) -> Step<()> {
        self.algebra.spend(search.assumed.len())?;
        let is_relevant = |atom: &&Literal| self.terms.get(**atom).kind() == Some(search.kind);
        let atoms = Vec::from_iter(search.assumed.iter().filter(is_relevant).copied());
        let mut unmet = Vec::new();
        let doubt = match self.candidate(search.kind, &atoms)? {
            Outcome::Empty => return Ok(()),
            Outcome::Unknown(doubt) => {
                unmet.extend(clauses);
                doubt
            }
            Outcome::Found(value) => {
                let size = self.values.size(value);
                if search.best.is_some_and(|best| self.values.size(best) <= size) {
                    return Ok(());
                }
                let doubt = match self.all_hold(search.goal, value)? {
                    Truth::Yes => {
                        search.best = Some(value);
                        return Ok(());
                    }
                    Truth::Maybe(atom) => Doubt::Atom(atom),
                    Truth::No => Doubt::Other("no example could be built"),
                };
                for clause in clauses {
                    if self.holds(clause.literal, value)? != Truth::Yes {
                        unmet.push(clause);
                    }
                }
                doubt
            }
        };
        let urgency = |clause: &&Clause| {
            (std::cmp::Reverse(search.conflicts.get(&clause.literal).copied()), clause.ways.len())
        };
        let Some(clause) = unmet.into_iter().min_by_key(urgency) else {
            search.doubts.push(doubt);
            return Ok(());
        };
        for &way in &clause.ways {
            self.branch(search, &[way], clauses)?;
        }
        *search.conflicts.entry(clause.literal).or_default() += 1;
        Ok(())
    }

    /// A small value of this kind for the atoms. Where one of those is not exact, the value may fail it.
    fn candidate(&mut self, kind: Kind, atoms: &[Literal]) -> Step<Outcome> {
        match kind {
            Kind::Null => Ok(self.found(Value::Null)),
            Kind::True | Kind::False => Ok(self.found(Value::Bool(kind == Kind::True))),
            Kind::Number => self.number(atoms),
            Kind::String => self.string(atoms),
            Kind::Array => self.array(atoms),
            Kind::Object => self.object(atoms),
        }
    }

    pub(super) fn found(&mut self, value: Value) -> Outcome {
        let value = self.values.add(value);
        match self.values.size(value) {
            ..=MAX_SIZE => Outcome::Found(value),
            _ => Outcome::Unknown(Doubt::TOO_LONG),
        }
    }

    /// Assumes `more` and all that follows from it. Gives the clauses that are left, or `None` for a contradiction.
    fn propagate(
        &mut self,
        search: &mut Search<'_>,
        more: &[Literal],
        open: &[Clause],
    ) -> Step<Option<Vec<Clause>>> {
        let mut clauses = Vec::from_iter(open.iter().map(|clause| clause.literal));
        let mut pending = Vec::from_iter(more.iter().rev().copied());
        loop {
            while let Some(literal) = pending.pop() {
                self.algebra.spend(2)?;
                match (self.plain_truth(search, literal), self.terms.parts(literal)) {
                    (Some(true), _) => continue,
                    (Some(false), _) => return Ok(None),
                    (None, Some(_)) if literal.is_negated() => clauses.push(literal),
                    (None, Some(parts)) => pending.extend(parts.iter().rev()),
                    (None, None) => {}
                }
                search.assumed.insert(literal);
            }
            let (mut left, mut known) = (Vec::new(), FxHashMap::default());
            for literal in std::mem::take(&mut clauses) {
                let Some(ways) = self.ways(search, literal, &mut known)? else { continue };
                match ways[..] {
                    [] => return Ok(None),
                    [only] => pending.push(only),
                    _ => left.push(Clause { literal, ways }),
                }
            }
            if pending.is_empty() {
                return Ok(Some(left));
            }
            pending.reverse();
            clauses.extend(left.iter().map(|clause| clause.literal));
        }
    }

    /// The ways in which a clause can still hold, or `None` if it does already.
    fn ways(
        &mut self,
        search: &Search<'_>,
        clause: Literal,
        known: &mut FxHashMap<Literal, Option<bool>>,
    ) -> Step<Option<Vec<Literal>>> {
        let mut ways = Vec::new();
        for &part in self.terms.parts(clause).unwrap_or_default().iter() {
            match self.implied_truth(search, part, known)? {
                Some(true) => {}
                Some(false) => return Ok(None),
                None => ways.push(!part),
            }
        }
        Ok(Some(ways))
    }

    /// Whether the literal holds, if that follows from the assumptions with no look at its parts.
    fn plain_truth(&self, search: &Search<'_>, literal: Literal) -> Option<bool> {
        match self.terms.get(literal) {
            term if term.kind().is_some_and(|kind| kind != search.kind) => {
                Some(literal.is_negated())
            }
            Term::Is(_) => Some(!literal.is_negated()),
            _ if search.assumed.contains(&literal) => Some(true),
            _ => search.assumed.contains(&!literal).then_some(false),
        }
    }

    /// The same, with a look at its parts.
    fn implied_truth(
        &mut self,
        search: &Search<'_>,
        literal: Literal,
        known: &mut FxHashMap<Literal, Option<bool>>,
    ) -> Step<Option<bool>> {
        self.algebra.spend(1)?;
        let plain = self.plain_truth(search, literal);
        if plain.is_some() || self.terms.parts(literal).is_none() {
            return Ok(plain);
        } else if let Some(&truth) = known.get(&literal) {
            return Ok(truth);
        }
        let ways = self.nested(|this| this.ways(search, literal, known))?;
        let conjunction = ways.map_or(Some(false), |ways| ways.is_empty().then_some(true));
        let truth = conjunction.map(|holds| holds != literal.is_negated());
        known.insert(literal, truth);
        Ok(truth)
    }

    pub(super) fn describe(&self, doubt: Doubt) -> String {
        let atom = match doubt {
            Doubt::Other(words) => return words.to_owned(),
            Doubt::Atom(atom) => self.terms.get(atom),
        };
        let subject = match atom {
            Term::Opaque(words)
            | Term::Matches(Texts { inexact: Some(words), .. })
            | Term::SomeKey(Entries { keys: Texts { inexact: Some(words), .. }, .. }) => words,
            _ => "a keyword",
        };
        format!("the answer depends on what is not known exactly: {subject}")
    }
}
