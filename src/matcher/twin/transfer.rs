//! Copies a state from one cache to another, with all that it refers to and nothing else.

use rustc_hash::FxHashMap;

use super::chart::{Chart, ContextId, Contexts, Item, State, StateId};
use super::charts::Ticket;
use super::lanes::Cache;
use crate::error::Result;
use crate::grammar::program::Slot;
use crate::grammar::regex::Regexes;
use crate::limits::{Limit, deeper};

/// A state in some cache.
#[derive(Clone, Debug)]
pub(super) struct Seat {
    pub(super) chart: Ticket,
    pub(super) state: StateId,
}

pub(super) fn transfer(from: &Cache, seat: &Seat, to: &mut Cache) -> Result<Seat> {
    let source = from.charts.get(&seat.chart);
    let chart = to.charts.enter(&source.program);
    to.lexicon.regexes.fuel = source.program.rules.limits.fuel(Limit::MaskWork);
    let mut copier =
        Copier { source, target: to.charts.get_mut(&chart), copies: FxHashMap::default() };
    let mut imported = FxHashMap::default();
    let mut copy = |list, are_texts| -> Result<u32> {
        let mut threads = source.threads.get(list).to_vec();
        for thread in &mut threads {
            if are_texts {
                let rx = from.lexicon.rx(thread.terminal);
                let rx = to.lexicon.regexes.import(
                    &from.lexicon.regexes,
                    rx,
                    &mut imported,
                    &Regexes::same_set,
                );
                thread.terminal = to.lexicon.state(rx)?;
            }
            thread.context = copier.context(thread.context);
        }
        Ok(copier.target.intern_threads(&mut threads))
    };
    let State { texts, tokens, begun, accepting } = source.state(seat.state);
    let state = State {
        texts: copy(texts, true)?,
        tokens: copy(tokens, false)?,
        begun: copy(begun, true)?,
        accepting,
    };
    let state = copier.target.intern_state(state);
    to.charts.measure(&chart);
    Ok(Seat { chart, state })
}

struct Copier<'a> {
    source: &'a Chart,
    target: &'a mut Chart,
    /// `None` while a context is being copied, until it turns out to be part of itself.
    copies: FxHashMap<ContextId, Option<ContextId>>,
}

impl Copier<'_> {
    fn context(&mut self, context: ContextId) -> ContextId {
        if context <= Contexts::SPACE_OR_START {
            return context;
        }
        if let Some(copy) = self.copies.get_mut(&context) {
            return *copy.get_or_insert_with(|| self.target.contexts.reserve());
        }
        self.copies.insert(context, None);
        let items = self.source.contexts.items(context).iter();
        let mut items: Vec<_> = items.map(|&item| deeper(|| self.item(item))).collect();
        items.sort_unstable();
        let guarded = self.source.contexts.get(context).guarded;
        let copy = self.target.contexts.finish(&items, guarded, self.copies[&context]);
        self.copies.insert(context, Some(copy));
        copy
    }

    fn item(&mut self, item: Item) -> Item {
        let progress = match self.source.program.slots.get(item.slot as usize) {
            Some(Slot::Choose(_) | Slot::Took(..)) => {
                self.target.taken.intern(self.source.taken.get(item.progress))
            }
            _ => item.progress,
        };
        Item { slot: item.slot, progress, context: self.context(item.context) }
    }
}
