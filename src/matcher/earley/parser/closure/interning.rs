//! A closure's second phase, which turns the items that wait for each prediction into a context.
//!
//! A context can be interned once the contexts of its items are. Under left recursion some of them
//! wait for each other. Tarjan's algorithm finds each such cycle, which is then interned as a whole.

use index_vec::IndexVec;

use super::{OpenItem, Origin, Prediction, PredictionId, Target, WaiterId, Waiters};
use crate::grammar::ir::program::{Program, Slot};
use crate::limits::{Fuel, deeper};
use crate::matcher::earley::parser::chart::Chart;
use crate::matcher::earley::parser::contexts::{ContextId, Contexts, Cycle, Item};
use crate::matcher::earley::parser::subsumption::Subsumption;

/// A context of this closure with more items than this is not copied into those that return to it. With
/// an expression's twenty levels of precedence, each of a hundred terminals would get a copy of them all.
const MOST_COPIED: usize = 8;

#[derive(Clone, Copy)]
enum Stage {
    NotBegun,
    /// At this position in [`Buffers::open`].
    Open(usize),
    /// The member with this number of the cycle that is being interned.
    InCycle(usize),
    Done(ContextId),
}

/// These are kept from one closure to the next, only to save allocations.
#[derive(Default)]
pub(super) struct Buffers {
    stages: IndexVec<PredictionId, Stage>,
    /// Tarjan's stack.
    open: Vec<PredictionId>,
    items: Vec<Item>,
    cycle: Cycle,
}

pub(super) struct Interner<'a> {
    program: &'a Program,
    predictions: &'a IndexVec<PredictionId, Prediction>,
    waiters: &'a Waiters,
    contexts: &'a mut Contexts,
    subsumption: &'a mut Subsumption,
    buffers: &'a mut Buffers,
    fuel: &'a mut Fuel,
}

impl<'a> Interner<'a> {
    pub(super) fn new(
        program: &'a Program,
        predictions: &'a IndexVec<PredictionId, Prediction>,
        waiters: &'a Waiters,
        Chart { contexts, subsumption, .. }: &'a mut Chart,
        buffers: &'a mut Buffers,
        fuel: &'a mut Fuel,
    ) -> Self {
        buffers.open.clear();
        buffers.stages.clear();
        buffers.stages.resize(predictions.len(), Stage::NotBegun);
        Self { program, predictions, waiters, contexts, subsumption, buffers, fuel }
    }

    /// The interned context of the items that wait for a prediction.
    pub(super) fn context_of(&mut self, id: PredictionId) -> ContextId {
        if let Stage::NotBegun = self.buffers.stages[id] {
            self.visit(id);
        }
        let Stage::Done(context) = self.buffers.stages[id] else {
            unreachable!("a visit from outside finishes all that it opens")
        };
        context
    }

    fn waiters_of(&self, id: PredictionId) -> impl Iterator<Item = OpenItem> + use<'a> {
        let waiters = self.waiters;
        let earlier = |&waiter: &WaiterId| waiters[waiter].1;
        std::iter::successors(self.predictions[id].last_waiter, earlier).map(|id| waiters[id].0)
    }

    /// Gives the lowest position of an open prediction that this one leads to, if it stays open itself.
    fn visit(&mut self, id: PredictionId) -> Option<usize> {
        let position = self.buffers.open.len();
        self.buffers.open.push(id);
        self.buffers.stages[id] = Stage::Open(position);
        let mut lowest = usize::MAX;
        for item in self.waiters_of(id) {
            let Origin::Here(outer) = item.context else { continue };
            let reached = match self.buffers.stages[outer] {
                Stage::NotBegun => deeper(|| self.visit(outer)),
                Stage::Open(position) => Some(position),
                Stage::InCycle(_) | Stage::Done(_) => None,
            };
            lowest = lowest.min(reached.unwrap_or(usize::MAX));
        }
        if lowest < position {
            return Some(lowest);
        } else if lowest == position {
            self.intern_cycle(position);
        } else {
            self.buffers.stages[id] = Stage::Done(self.intern_one(id));
        }
        self.buffers.open.truncate(position);
        None
    }

    fn intern_one(&mut self, id: PredictionId) -> ContextId {
        let (mut waiters, is_guarded) = (self.waiters_of(id), self.is_guarded(id));
        if let (Some(only), None) = (waiters.next(), waiters.next())
            && !is_guarded
            && let Some(outer) = self.tail_call(only)
            && !outer.is_constant()
        {
            return outer;
        }
        self.collect_items(id);
        self.contexts.intern(&self.buffers.items, is_guarded, None)
    }

    /// Interns the open predictions from `position` on.
    fn intern_cycle(&mut self, position: usize) {
        // The order must not depend on where the search came in, or equal cycles would differ.
        self.buffers.open[position..].sort_unstable_by_key(|&id| self.predictions[id].target);
        let members = position..self.buffers.open.len();
        for (number, &id) in self.buffers.open[position..].iter().enumerate() {
            self.buffers.stages[id] = Stage::InCycle(number);
        }
        self.buffers.cycle.clear();
        for member in members {
            let id = self.buffers.open[member];
            self.collect_items(id);
            let is_guarded = self.is_guarded(id);
            self.buffers.cycle.push(&self.buffers.items, is_guarded);
        }
        let first = self.contexts.intern_cycle(&self.buffers.cycle);
        for (number, &id) in self.buffers.open[position..].iter().enumerate() {
            self.buffers.stages[id] = Stage::Done(first + number);
        }
    }

    fn is_guarded(&self, id: PredictionId) -> bool {
        let target = self.predictions[id].target;
        matches!(target, Target::Symbol(symbol) if self.program.symbols[symbol].guarded)
    }

    /// An item at the end of its alternative would only resume its own context. This gives a context whose
    /// items can take its place. Like a tail call, that keeps a right recursion from growing the stack: each
    /// of its turns is the same state.
    fn tail_call(&mut self, item: OpenItem) -> Option<ContextId> {
        if self.program.slots.get(item.slot) != Some(&Slot::End) {
            return None;
        }
        let context = match item.context {
            // Each turn of a right recursion comes through here, so no chain of finished items outlasts it.
            Origin::Earlier(context) => self.contexts.flattened(context, self.program, self.fuel),
            Origin::Here(outer) => match self.buffers.stages[outer] {
                Stage::Done(context) => context,
                _ => return None,
            },
        };
        (!self.contexts.is_guarded(context)).then_some(context)
    }

    /// Puts a prediction's waiting items into [`Buffers::items`], sorted and with interned contexts. It leaves
    /// out the items that others subsume.
    fn collect_items(&mut self, id: PredictionId) {
        self.buffers.items.clear();
        for item in self.waiters_of(id) {
            let context = match item.context {
                Origin::Earlier(context) => context,
                Origin::Here(outer) => match self.buffers.stages[outer] {
                    Stage::Done(context) => context,
                    Stage::InCycle(number) => Cycle::member(number),
                    Stage::NotBegun | Stage::Open(_) => unreachable!("the visit has come first"),
                },
            };
            let is_earlier = matches!(item.context, Origin::Earlier(_));
            match self.tail_call(item).map(|outer| self.contexts.items(outer)) {
                Some(outer) if is_earlier || outer.len() <= MOST_COPIED => {
                    self.fuel.charge(outer.len());
                    self.buffers.items.extend_from_slice(outer);
                }
                _ => self.buffers.items.push(item.with_context(context)),
            }
        }
        self.buffers.items.sort_unstable();
        let split = |item: Item| ((item.slot, item.progress), item.context);
        self.subsumption.prune(&mut self.buffers.items, split, self.contexts, self.fuel);
    }
}
