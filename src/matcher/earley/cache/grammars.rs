//! The grammars in one cache.

use std::collections::BTreeMap;
use std::sync::Arc;

use index_vec::{IndexVec, define_index_type};
use rustc_hash::FxHashMap;

use crate::grammar::ir::program::{Program, ProgramId};
use crate::matcher::earley::budget::BudgetMemo;
use crate::matcher::earley::parser::{Chart, Frontier, ParserMemo};
use crate::matcher::earley::unique::SearchMemo;

define_index_type! {
    struct EntryId = u32;
}

/// Names a grammar's chart, and keeps it in its cache for as long as this or a clone is alive. The
/// chart's state ids are valid for just that long.
#[derive(Clone, Debug)]
pub(super) struct ChartLease(Arc<EntryId>);

/// What each part of the engine has worked out for one chart.
#[derive(Default)]
pub(super) struct Memos {
    pub(super) parser: ParserMemo,
    pub(super) search: SearchMemo,
    pub(super) budget: BudgetMemo,
    pub(super) frontier: Frontier,
}

struct Entry {
    /// Keeping the program alive lets the same source, compiled again, find this entry.
    program: Arc<Program>,
    chart: Chart,
    memos: Memos,
    lease: ChartLease,
    /// Its size when it was last measured.
    bytes: usize,
    /// Its key in [`Grammars::by_age`].
    last_started: u64,
}

impl Entry {
    fn measure(&self) -> usize {
        let Memos { parser, search, budget, frontier } = &self.memos;
        let memos = parser.bytes() + search.bytes() + budget.bytes() + frontier.bytes();
        size_of::<Self>() + self.program.bytes() + self.chart.bytes() + memos
    }

    fn is_idle(&self) -> bool {
        Arc::strong_count(&self.lease.0) == 1
    }
}

#[derive(Default)]
pub(super) struct Grammars {
    entries: IndexVec<EntryId, Option<Box<Entry>>>,
    vacant: Vec<EntryId>,
    by_program: FxHashMap<ProgramId, EntryId>,
    /// In the order in which a text last began on them.
    by_age: BTreeMap<u64, EntryId>,
    clock: u64,
    /// The sum of the entries' sizes.
    bytes: usize,
}

impl Grammars {
    /// A lease on the program's chart, which is made if need be.
    pub(super) fn lease(&mut self, program: &Arc<Program>) -> ChartLease {
        let id = *self
            .by_program
            .entry(program.id)
            .or_insert_with(|| self.vacant.pop().unwrap_or_else(|| self.entries.push(None)));
        let entry = self.entries[id].get_or_insert_with(|| {
            Box::new(Entry {
                program: Arc::clone(program),
                chart: Chart::new(program),
                memos: Memos::default(),
                lease: ChartLease(id.into()),
                bytes: 0,
                last_started: 0,
            })
        });
        self.clock += 1;
        self.by_age.remove(&std::mem::replace(&mut entry.last_started, self.clock));
        self.by_age.insert(self.clock, id);
        entry.lease.clone()
    }

    pub(super) fn chart(&self, lease: &ChartLease) -> &Chart {
        let entry = self.entries[*lease.0].as_ref().expect("a lease keeps its chart");
        debug_assert!(Arc::ptr_eq(&entry.lease.0, &lease.0), "the lease is from another cache");
        &entry.chart
    }

    /// Call [`Grammars::measure`] after changing them.
    pub(super) fn chart_and_memos(&mut self, lease: &ChartLease) -> (&mut Chart, &mut Memos) {
        let entry = self.entry(lease);
        (&mut entry.chart, &mut entry.memos)
    }

    fn entry(&mut self, lease: &ChartLease) -> &mut Entry {
        let entry = self.entries[*lease.0].as_mut().expect("a lease keeps its chart");
        debug_assert!(Arc::ptr_eq(&entry.lease.0, &lease.0), "the lease is from another cache");
        entry
    }

    /// Brings [`Grammars::bytes`] up to date after this chart has been used.
    pub(super) fn measure(&mut self, lease: &ChartLease) {
        let entry = self.entry(lease);
        let now = entry.measure();
        let before = std::mem::replace(&mut entry.bytes, now);
        self.bytes = self.bytes - before + now;
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    /// Drops idle grammars, oldest first, until the rest take at most `bytes` or none is idle.
    pub(super) fn shrink_to(&mut self, bytes: usize) {
        let mut from = 0;
        while self.bytes > bytes
            && let Some((&age, &id)) = self.by_age.range(from..).next()
        {
            from = age + 1;
            if let Some(entry) = self.entries[id].take_if(|entry| entry.is_idle()) {
                self.bytes -= entry.bytes;
                self.by_age.remove(&age);
                self.by_program.remove(&entry.program.id);
                self.vacant.push(id);
            }
        }
    }

    /// Drops all but the charts that matchers are in.
    pub(super) fn keep_only_states(&mut self) {
        self.shrink_to(0);
        self.entries.iter_mut().flatten().for_each(|entry| entry.memos = Memos::default());
    }

    #[cfg(test)]
    pub(super) fn holds(&self, program: &Program) -> bool {
        self.by_program.contains_key(&program.id)
    }
}
