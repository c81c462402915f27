//! Arrays as JSON text: an automaton whose state is the position, and a count for each `contains`.

use rustc_hash::FxHashMap;

use super::layout::Layout;
use super::{Depth, Emitter};
use crate::grammar::front::schema::algebra::{Array, Contains, Id, Step, Uniqueness};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::limits::{Limit, deeper};

/// The position in the array, and the matches so far for each `contains`. Each number is capped
/// where larger values would behave alike, which keeps the states finite.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct State {
    pub position: u32,
    pub counts: Vec<u32>,
}

struct Automaton<'s> {
    array: &'s Array,
    layout: Layout,
    after_item: ExprId,
    last_position: u32,
    items: FxHashMap<State, ExprId>,
}

impl Automaton<'_> {
    fn may_end(&self, state: &State) -> bool {
        let counted = |(one, &count): (&Contains, &u32)| count >= one.min;
        state.position >= self.array.min
            && self.array.contains.iter().zip(&state.counts).all(counted)
    }
}

impl Emitter<'_> {
    pub(super) fn array(&mut self, array: &Array, depth: Depth) -> Step<ExprId> {
        self.algebra.check(Limit::Repetition, array.min as usize)?;
        let layout = self.layout(depth);
        let guard = match array.uniqueness {
            Uniqueness::Required(keyword_ref) if array.max.is_none_or(|max| max > 1) => {
                Some(keyword_ref)
            }
            _ => None,
        };
        if array.max.is_some_and(|max| max < array.min) {
            return Ok(Rules::NOTHING);
        }
        let mut after_item = layout.gap;
        if let Some(keyword_ref) = guard {
            if !self.has_enough_values(array, keyword_ref, layout.inner)? {
                return Ok(Rules::NOTHING);
            }
            let fresh = self.rules().add(Expr::Fresh);
            after_item = self.rules().seq([fresh, layout.gap]);
        }
        let distinct =
            array.contains.iter().map(|one| one.from).fold(array.prefix.len(), usize::max);
        let last_position = array.max.unwrap_or(array.min.max(distinct as u32));
        let mut automaton =
            Automaton { array, layout, after_item, last_position, items: FxHashMap::default() };
        let start = State { position: 0, counts: vec![0; array.contains.len()] };
        let items = self.items(&mut automaton, &start)?;
        let container = self.enclose(["[", "]"], items, automaton.may_end(&start), layout);
        Ok(match guard {
            Some(keyword_ref) if container != Rules::NOTHING => {
                let place = self.algebra.place(keyword_ref);
                self.rules().add(Expr::Guarded { container, place })
            }
            _ => container,
        })
    }

    /// One item or more, from `state` to the end of the array.
    fn items(&mut self, automaton: &mut Automaton<'_>, state: &State) -> Step<ExprId> {
        let Automaton { array, layout, after_item, .. } = *automaton;
        if array.max == Some(state.position) {
            return Ok(Rules::NOTHING);
        }
        if let Some(&known) = automaton.items.get(state) {
            return Ok(known);
        }
        // A state takes a stack frame, which is memory too.
        self.algebra.spend(64)?;
        let is_settled = |(one, &count): (&Contains, &u32)| count >= one.min && one.max.is_none();
        if state.position as usize >= array.prefix.len()
            && array.contains.iter().zip(&state.counts).all(is_settled)
        {
            let value = self.value(array.rest, layout.inner)?;
            let item = self.rules().seq([value, after_item]);
            let max = array.max.map(|max| max - state.position);
            return Ok(self.run(item, array.min.saturating_sub(state.position), max, layout));
        }
        let (mut stay, mut ways) = (Rules::NOTHING, Vec::new());
        for (id, counts) in self.moves(array, state)? {
            let value = self.value(id, layout.inner)?;
            let item = self.rules().seq([value, after_item]);
            let next = State { position: automaton.last_position.min(state.position + 1), counts };
            if next == *state {
                stay = item;
                if automaton.may_end(state) {
                    ways.push(item);
                }
            } else if item != Rules::NOTHING {
                let more = deeper(|| self.items(automaton, &next))?;
                let more = self.then(more, automaton.may_end(&next), layout);
                ways.push(self.rules().seq([item, more]));
            }
        }
        let rules = self.rules();
        let stay = rules.seq([stay, layout.comma]);
        let parts = [rules.repeat(stay, 0, None), rules.alt(ways)];
        let items = rules.seq(parts);
        automaton.items.insert(state.clone(), items);
        Ok(items)
    }

    /// What the next item may be, for each choice of the `contains` that count it. The last is
    /// the one that none counts.
    pub(super) fn moves(&mut self, array: &Array, state: &State) -> Step<Vec<(Id, Vec<u32>)>> {
        let mut moves = vec![(array.item(state.position as usize), state.counts.clone())];
        for (index, one) in array.contains.iter().enumerate() {
            let count = state.counts[index];
            if (state.position as usize) < one.from || count >= one.min && one.max.is_none() {
                continue;
            }
            // With no `maxContains`, it does no harm if an item that matches goes uncounted.
            let uncounted = if one.max.is_some() { self.algebra.not(one.item) } else { Id::ANY };
            for (id, counts) in std::mem::take(&mut moves) {
                self.algebra.spend(8 + counts.len())?;
                let counted = self.algebra.and(id, one.item);
                if one.max != Some(count) && !self.algebra.is_empty(counted)? {
                    let mut counts = counts.clone();
                    counts[index] += 1;
                    moves.push((counted, counts));
                }
                moves.push((self.algebra.and(id, uncounted), counts));
            }
        }
        Ok(moves)
    }
}
