//! Objects that must fit one case of each of many choices, as independent `dependencies` demand.
//!
//! Multiplying the choices out would take exponentially many shapes. But keys come in a fixed order,
//! so the rules can act as an automaton over the keys. Its state is what the choices that have been
//! begun still demand of the later keys. With `"a": ["b"]`, the state after `a` demands `b`, and the
//! state after `b` demands nothing again. So there are few states if related keys are close.

use std::rc::Rc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::plan::{Entry, Plan};
use super::{Emitter, Layout};
use crate::grammar::front::schema::algebra::{Approximation, Choice, Id, Object, Step};
use crate::grammar::ir::rules::{ExprId, Rules};

/// The most states before any one key.
const MAX_STATES: usize = 512;

/// The most shapes that choices are multiplied out to, where keys have no fixed order.
const MAX_SHAPES: usize = 512;

/// What one case asks of a key: its position, its value, and whether it is required.
type Demand = (usize, Id, bool);

/// What is left of a choice: for each case that can still hold, its demands in order.
type Cases = Vec<Vec<Demand>>;

/// The choices that are begun but not yet met, sorted.
type State = Vec<Cases>;

/// A value for the key, or `None` for leaving it out, with the index of the next state.
type Move = (Option<Id>, usize);

impl<'a> Emitter<'a> {
    /// Shapes without choices, which together hold the objects of `object`, or as many as is
    /// practical. The ones kept are those in which nearly all dependencies are in use, or few.
    pub(super) fn multiply_out(&mut self, object: &Object<'a>) -> Step<Vec<Rc<Object<'a>>>> {
        let mut shapes = vec![Rc::new(Object { choices: Vec::new(), ..object.clone() })];
        for choice in &object.choices {
            for shape in std::mem::take(&mut shapes) {
                for case in &choice.0 {
                    shapes.extend(self.algebra.intersect_objects(&shape, case)?);
                }
            }
            if shapes.len() > MAX_SHAPES {
                shapes.sort_by_cached_key(|shape| shape.required());
                shapes.drain(MAX_SHAPES / 2..shapes.len() - MAX_SHAPES / 2);
                self.note_narrowing(
                    choice,
                    "some objects that use many dependencies, but not most",
                );
            }
        }
        Ok(shapes)
    }

    fn note_narrowing(&mut self, choice: &Choice<'a>, lost: &'static str) {
        self.is_sure(Some(Approximation { keyword_ref: choice.1, lost }));
    }

    /// The entries of an object with choices, with the declared ones first and in order, and whether
    /// it may have none. `others` matches one or more undeclared entries.
    pub(super) fn choosing_entries(
        &mut self,
        plan: &Plan<'a>,
        choices: &[Choice<'a>],
        others: ExprId,
        layout: Layout,
    ) -> Step<(ExprId, bool)> {
        let (layers, last) = self.automaton(plan, choices)?;
        // For each state: one entry or more from here on, and whether there may be none.
        let mut rests = vec![(others, true); last];
        for (entry, layer) in plan.declared.iter().zip(layers).rev() {
            let key = self.quoted(&entry.name)?;
            let mut earlier = Vec::with_capacity(layer.len());
            for moves in layer {
                let (mut ways, mut may_end) = (Vec::new(), false);
                for (value, target) in moves {
                    let (rest, is_optional) = rests[target];
                    let Some(value) = value else {
                        ways.push(rest);
                        may_end = is_optional;
                        continue;
                    };
                    let written =
                        self.declared_entry(key, &Entry { value, ..entry.clone() }, layout)?;
                    let after = self.then(rest, is_optional, layout);
                    ways.push(self.rules().seq([written, after]));
                }
                earlier.push((self.rules().alt(ways), may_end));
            }
            rests = earlier;
        }
        Ok(rests.first().copied().unwrap_or((Rules::NOTHING, false)))
    }

    /// For each declared key, the moves of each state before it; and the number of final states.
    fn automaton(
        &mut self,
        plan: &Plan<'a>,
        choices: &[Choice<'a>],
    ) -> Step<(Vec<Vec<Vec<Move>>>, usize)> {
        let mut begun_at = begun_at(plan, choices);
        let (mut layers, mut states) = (Vec::new(), vec![State::new()]);
        for (position, entry) in plan.declared.iter().enumerate() {
            let begun = begun_at.remove(&position).unwrap_or_default();
            // For each next state, the states and values that lead to it.
            let mut next = IndexMap::<State, Vec<_>, FxBuildHasher>::default();
            for (index, state) in states.iter().enumerate() {
                let state = [&state[..], &begun].concat();
                for (value, target) in self.moves_at_key(&state, position, entry)? {
                    next.entry(target).or_default().push((index, value));
                }
            }
            if next.len() > MAX_STATES {
                next.sort_by_cached_key(|state, _| required_keys(state));
                next.drain(MAX_STATES / 2..next.len() - MAX_STATES / 2);
                self.note_narrowing(
                    &choices[0],
                    "some objects that use many dependencies, but not most",
                );
            }
            let mut layer = vec![Vec::new(); states.len()];
            for (target, sources) in next.values().enumerate() {
                sources.iter().for_each(|&(source, value)| layer[source].push((value, target)));
            }
            layers.push(layer);
            states = next.into_keys().collect();
        }
        Ok((layers, states.len()))
    }

    /// The ways to write `entry` or leave it out, each with the state that it leads to.
    fn moves_at_key(
        &mut self,
        state: &[Cases],
        position: usize,
        entry: &Entry<'a>,
    ) -> Step<Vec<(Option<Id>, State)>> {
        let size: usize = state.iter().flatten().map(Vec::len).sum();
        let mut moves = vec![(Some(entry.value), State::new())];
        moves.extend((!entry.required).then(|| (None, State::new())));
        for cases in state {
            if cases.iter().all(|case| case[0].0 != position) {
                moves.iter_mut().for_each(|(_, target)| target.push(cases.clone()));
                continue;
            }
            for (value, target) in std::mem::take(&mut moves) {
                for (asked, left) in after_key(cases, position, value.is_some()) {
                    self.algebra.spend(8 + size)?;
                    let value = value.map(|value| self.algebra.and(value, asked));
                    if value != Some(Id::NONE) {
                        let is_met = left.iter().any(Vec::is_empty);
                        moves.push((
                            value,
                            target.iter().cloned().chain((!is_met).then_some(left)).collect(),
                        ));
                    }
                }
            }
        }
        self.algebra.spend(moves.len() * (16 + size))?;
        for (_, target) in &mut moves {
            target.sort_unstable();
            target.dedup();
        }
        Ok(moves)
    }
}

/// The choices, by the position of their first key.
fn begun_at(plan: &Plan<'_>, choices: &[Choice<'_>]) -> FxHashMap<usize, Vec<Cases>> {
    let positions: FxHashMap<_, _> =
        plan.declared.iter().map(|entry| &*entry.name).zip(0..).collect();
    let demands = |case: &Rc<Object<'_>>| {
        let all =
            case.properties.iter().map(|(name, one)| (positions[&**name], one.value, one.required));
        let mut demands: Vec<Demand> = all.collect();
        demands.sort_unstable();
        demands
    };
    let mut begun_at: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for choice in choices {
        let cases: Cases = choice.0.iter().map(demands).collect();
        // A case that demands nothing sorts first, and meets its choice.
        if let Some(Some(&(first, ..))) = cases.iter().map(|case| case.first()).min() {
            begun_at.entry(first).or_default().push(cases);
        }
    }
    begun_at
}

/// What is left of a choice after the key at `position`, for each value that its cases ask of it.
fn after_key(
    cases: &Cases,
    position: usize,
    is_present: bool,
) -> IndexMap<Id, Cases, FxBuildHasher> {
    let mut left = IndexMap::<_, Cases, _>::default();
    for case in cases {
        let (asked, rest) = match case[..] {
            [(at, _, true), ..] if at == position && !is_present => continue,
            [(at, value, _), ref rest @ ..] if at == position => (value, rest),
            _ => (Id::ANY, &case[..]),
        };
        left.entry(if is_present { asked } else { Id::ANY }).or_default().push(rest.to_vec());
    }
    left
}

/// Ranks a state by how many dependencies are in use, or can still be.
fn required_keys(state: &State) -> usize {
    state.iter().flatten().flatten().filter(|&&(_, _, required)| required).count()
}
