//! The charts of one cache. Those that no matcher is in the middle of can go, oldest first.

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::chart::{Chart, Memo};
use crate::grammar::program::Program;

/// The index of a chart, which stays in its cache for as long as this or a clone is alive.
pub(super) type Ticket = Arc<usize>;

struct Entry {
    chart: Box<Chart>,
    ticket: Ticket,
    /// Its size when it was last measured.
    bytes: usize,
    /// Its key in [`Charts::by_age`].
    stamp: u64,
}

#[derive(Default)]
pub(super) struct Charts {
    entries: Vec<Option<Entry>>,
    vacant: Vec<usize>,
    by_program: FxHashMap<u64, usize>,
    /// In the order in which a text last began on them.
    by_age: BTreeMap<u64, usize>,
    clock: u64,
    pub(super) bytes: usize,
}

impl Charts {
    /// A ticket for the program's chart, which is made if need be.
    pub(super) fn enter(&mut self, program: &Arc<Program>) -> Ticket {
        let index = *self.by_program.entry(program.id).or_insert_with(|| {
            self.vacant.pop().unwrap_or_else(|| {
                self.entries.push(None);
                self.entries.len() - 1
            })
        });
        let entry = self.entries[index].get_or_insert_with(|| Entry {
            chart: Chart::new(Arc::clone(program)).into(),
            ticket: index.into(),
            bytes: 0,
            stamp: 0,
        });
        self.clock += 1;
        self.by_age.remove(&std::mem::replace(&mut entry.stamp, self.clock));
        self.by_age.insert(self.clock, index);
        Arc::clone(&entry.ticket)
    }

    pub(super) fn get(&self, ticket: &Ticket) -> &Chart {
        &self.entries[**ticket].as_ref().expect("a ticket keeps its chart").chart
    }

    pub(super) fn get_mut(&mut self, ticket: &Ticket) -> &mut Chart {
        &mut self.entry(ticket).chart
    }

    fn entry(&mut self, ticket: &Ticket) -> &mut Entry {
        self.entries[**ticket].as_mut().expect("a ticket keeps its chart")
    }

    /// Brings [`Charts::bytes`] up to date after this chart has been used.
    pub(super) fn measure(&mut self, ticket: &Ticket) {
        let entry = self.entry(ticket);
        let now = entry.chart.bytes();
        let before = std::mem::replace(&mut entry.bytes, now);
        self.bytes = self.bytes - before + now;
    }

    /// Drops idle charts until the rest take at most `bytes`, or none is left.
    pub(super) fn shrink_to(&mut self, bytes: usize) {
        let mut from = 0;
        while self.bytes > bytes
            && let Some((&stamp, &index)) = self.by_age.range(from..).next()
        {
            from = stamp + 1;
            if let Some(entry) =
                self.entries[index].take_if(|entry| Arc::strong_count(&entry.ticket) == 1)
            {
                self.bytes -= entry.bytes;
                self.by_age.remove(&stamp);
                self.by_program.remove(&entry.chart.program.id);
                self.vacant.push(index);
            }
        }
    }

    /// Keeps only the states that matchers are in, and what those refer to.
    pub(super) fn strip(&mut self) {
        self.shrink_to(0);
        self.entries.iter_mut().flatten().for_each(|entry| entry.chart.memo = Memo::default());
    }
}
