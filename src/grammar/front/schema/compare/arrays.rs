//! An array for a conjunction of atoms.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use super::solve::{Doubt, MAX_SIZE, Outcome, Solver};
use super::terms::{Kind, Literal, Term, Texts};
use super::values::{Value, ValueId};
use crate::grammar::front::schema::algebra::Step;

/// Each item may count or not for each counter, so the work doubles with each.
const MAX_COUNTERS: usize = 12;

/// A goal for each item of an array.
type Goals = Vec<Vec<Literal>>;

#[derive(Clone, Default)]
struct Demands {
    min: usize,
    max: usize,
    /// The item at a position, if there is one, is in the set.
    at: Vec<(usize, Literal)>,
    /// So is each item from a position on.
    from: Vec<(usize, Literal)>,
    counters: Vec<Counter>,
    /// Whether there must be two equal items, or must not.
    has_repeat: Option<bool>,
}

/// A bound on how many of the items from some position on are in a set.
#[derive(Clone, Copy)]
struct Counter {
    from: usize,
    item: Literal,
    bound: u32,
    is_minimum: bool,
}

/// A start of an array, as far as it matters for the rest.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Progress {
    /// Past the last position that a demand names, all lengths count as one.
    length: usize,
    counts: Vec<u32>,
    /// Whether each item so far has a known value.
    is_sure: bool,
}

impl Demands {
    fn goal(&self, position: usize) -> Vec<Literal> {
        let own = self.at.iter().filter(|(at, _)| *at == position);
        own.chain(self.from.iter().filter(|(from, _)| *from <= position)).map(|it| it.1).collect()
    }

    /// The position from which on all items have the same demands.
    fn prefix(&self) -> usize {
        let starts = self.from.iter().map(|it| it.0).chain(self.counters.iter().map(|it| it.from));
        self.at.iter().map(|(at, _)| at + 1).chain(starts).max().unwrap_or(0)
    }
}

impl Solver<'_> {
    pub(super) fn array(&mut self, atoms: &[Literal]) -> Step<Outcome> {
        let Some(demands) = self.array_demands(atoms) else { return Ok(Outcome::Empty) };
        if demands.has_repeat == Some(true) {
            return self.array_with_repeat(&demands);
        }
        match self.item_goals(&demands)? {
            Ok(goals) => self.array_for(&demands, goals),
            Err(outcome) => Ok(outcome),
        }
    }

    /// `None` if the bounds on the length contradict each other.
    fn array_demands(&self, atoms: &[Literal]) -> Option<Demands> {
        let mut demands = Demands { max: usize::MAX, ..Demands::default() };
        for &atom in atoms {
            match (self.terms.get(atom), !atom.is_negated()) {
                (&Term::Item(at, item), true) => {
                    demands.min = demands.min.max(at + 1);
                    demands.at.push((at, item));
                }
                (&Term::Item(at, item), false) => demands.at.push((at, !item)),
                (&Term::Items { min: 0, .. }, true) => {}
                (&Term::Items { min: 0, .. }, false) => return None,
                (&Term::Items { from, item, min }, true) => {
                    demands.min = demands.min.max(from + min as usize);
                    let counter = Counter { from, item, bound: min, is_minimum: true };
                    demands.counters.extend((item != Literal::TRUE).then_some(counter));
                }
                (&Term::Items { from, item: Literal::TRUE, min }, false) => {
                    demands.max = demands.max.min(from + min as usize - 1);
                }
                (&Term::Items { from, item, min: 1 }, false) => demands.from.push((from, !item)),
                (&Term::Items { from, item, min }, false) => {
                    demands.counters.push(Counter {
                        from,
                        item,
                        bound: min - 1,
                        is_minimum: false,
                    });
                }
                (Term::HasRepeat, holds) => demands.has_repeat = Some(holds),
                _ => {}
            }
        }
        (demands.min <= demands.max).then_some(demands)
    }

    /// The goals of a shortest array, by breadth-first search. Whether items repeat is left open.
    fn item_goals(&mut self, demands: &Demands) -> Step<Result<Goals, Outcome>> {
        let Demands { min, max, ref counters, .. } = *demands;
        if counters.len() > MAX_COUNTERS {
            let doubt = Doubt::Other("an array would have to meet too many conditions at once");
            return Ok(Err(Outcome::Unknown(doubt)));
        } else if min > MAX_SIZE / 2 {
            return Ok(Err(Outcome::Unknown(Doubt::TOO_LONG)));
        }
        let horizon = demands.prefix().max(min);
        let start = Progress { length: 0, counts: vec![0; counters.len()], is_sure: true };
        // Each state has its true length, the index of the state before it, and the goal of its last item.
        let mut trail = IndexMap::<_, _, FxBuildHasher>::from_iter([(start, (0, 0, Vec::new()))]);
        let (mut doubt, mut outcome) = (None, Outcome::Empty);
        for index in 0.. {
            let Some((state, &(length, ..))) = trail.get_index(index) else { break };
            let state = state.clone();
            let is_short =
                |at: usize| counters[at].is_minimum && state.counts[at] < counters[at].bound;
            if length >= min && !(0..counters.len()).any(is_short) {
                if state.is_sure {
                    let steps = std::iter::successors(Some(index), |&at| Some(trail[at].1));
                    let mut goals =
                        Vec::from_iter(steps.take(length).map(|at| trail[at].2.clone()));
                    goals.reverse();
                    return Ok(Ok(goals));
                }
                outcome = doubt.map_or(outcome, Outcome::Unknown);
                continue;
            } else if length == max {
                continue;
            }
            // Each bit says whether the next item counts for one counter.
            for counted in 0..1_usize << counters.len() {
                self.algebra.spend(8 + demands.at.len() / 4)?;
                let counts = |at: usize| counted >> at & 1 == 1;
                let can_count = |at: usize| {
                    counters[at].from <= length && state.counts[at] < counters[at].bound
                };
                let is_useful =
                    length < horizon || (0..counters.len()).any(|at| counts(at) && is_short(at));
                if !is_useful || (0..counters.len()).any(|at| counts(at) && !can_count(at)) {
                    continue;
                }
                let mut next = Progress { length: horizon.min(length + 1), ..state.clone() };
                let mut goal = demands.goal(length);
                for (at, counter) in counters.iter().enumerate() {
                    next.counts[at] += u32::from(counts(at));
                    if counter.from <= length && counts(at) == counter.is_minimum {
                        goal.push(counter.item.negated_if(!counter.is_minimum));
                    }
                }
                match self.solve(&goal)? {
                    Outcome::Empty => continue,
                    Outcome::Found(_) => {}
                    Outcome::Unknown(why) => (doubt, next.is_sure) = (Some(why), false),
                }
                trail.entry(next).or_insert((length + 1, index, goal));
            }
        }
        Ok(Err(outcome))
    }

    /// Finds a value for each goal, and a different one for each if the items must not repeat.
    fn array_for(&mut self, demands: &Demands, goals: Goals) -> Step<Outcome> {
        let mut order = Vec::from_iter(goals.into_iter().enumerate());
        order.sort_by_key(|(_, goal)| std::cmp::Reverse(goal.len()));
        let (mut items, mut unused) = (Vec::new(), Vec::new());
        for (position, goal) in order {
            let item = match self.solve(&[&goal[..], &unused].concat())? {
                Outcome::Found(item) => item,
                // Only if all items have one goal does it follow that there are too few values.
                Outcome::Empty if demands.prefix() > 0 || !demands.counters.is_empty() => {
                    let doubt = "no array with distinct items could be built for `uniqueItems`";
                    return Ok(Outcome::Unknown(Doubt::Other(doubt)));
                }
                failure => return Ok(failure),
            };
            if demands.has_repeat == Some(false) {
                unused.push(!self.equal_to(item)?);
            }
            items.push((position, item));
        }
        items.sort_unstable();
        Ok(self.found(Value::Array(items.into_iter().map(|(_, item)| item).collect())))
    }

    /// Tries each pair of positions for the equal items. Past the prefix, two positions stand for all.
    fn array_with_repeat(&mut self, demands: &Demands) -> Step<Outcome> {
        if let Err(Outcome::Empty) = self.item_goals(demands)? {
            return Ok(Outcome::Empty);
        }
        let mut outcome = Outcome::Empty;
        for second in 1..demands.max.min(demands.prefix() + 2) {
            for first in 0..second {
                let both = [demands.goal(first), demands.goal(second)].concat();
                // The repeated value may have to count for a minimum, or not count for a maximum.
                let helpful = demands.counters.iter().map(|it| it.item.negated_if(!it.is_minimum));
                for extra in [Literal::TRUE].into_iter().chain(helpful) {
                    let item = match self.solve(&[&both[..], &[extra]].concat())? {
                        Outcome::Found(item) => self.equal_to(item)?,
                        Outcome::Empty => continue,
                        unknown => {
                            outcome = unknown;
                            continue;
                        }
                    };
                    let mut pinned =
                        Demands { min: demands.min.max(second + 1), ..demands.clone() };
                    pinned.at.extend([(first, item), (second, item)]);
                    match self.item_goals(&pinned)? {
                        Ok(goals) => return self.array_for(&pinned, goals),
                        Err(Outcome::Empty) if demands.counters.is_empty() => {}
                        Err(_) => {
                            let doubt = "no array with a repeat could be built for `uniqueItems`";
                            outcome = Outcome::Unknown(Doubt::Other(doubt));
                        }
                    }
                }
            }
        }
        Ok(outcome)
    }

    /// The term that only this value satisfies.
    fn equal_to(&mut self, value: ValueId) -> Step<Literal> {
        let inner = |this: &mut Self, part| this.nested(|this| this.equal_to(part));
        Ok(match self.values.get(value).clone() {
            Value::Null => self.terms.add(Term::Is(Kind::Null)),
            word @ Value::Bool(_) => self.terms.add(Term::Is(word.kind())),
            Value::Number(number) => self.terms.add(Term::Numbers([*number].into())),
            Value::String(text) => {
                let language = self.algebra.rules.literals([&*text].into_iter())?.into();
                self.terms.add(Term::Matches(Texts { language, inexact: None }))
            }
            Value::Array(items) => {
                let items = items.iter().map(|&item| inner(self, item)).collect::<Step<_>>()?;
                self.terms.array_of(items)
            }
            Value::Object(entries) => {
                let entries = entries.iter().map(|(key, it)| Ok((key.clone(), inner(self, *it)?)));
                let entries = entries.collect::<Step<_>>()?;
                self.terms.object_of(entries)
            }
        })
    }
}
