//! How far a set, whose entries come in any order, has been matched.

use crate::grammar::ir::program::{Cost, Count, Set, SymbolCosts};

pub(super) struct SetProgress<'a> {
    set: &'a Set,
    /// The number of entries so far, and then a bit for each entry that has come and may not repeat.
    words: Vec<u32>,
}

impl<'a> SetProgress<'a> {
    /// `words` is what [`Self::words`] gave, or empty at the start of the set.
    pub(super) fn new(set: &'a Set, words: &[u32]) -> Self {
        let mut words = words.to_vec();
        words.resize(1 + set.entries.len().div_ceil(32), 0);
        Self { set, words }
    }

    pub(super) fn words(&self) -> &[u32] {
        &self.words
    }

    /// Counts one more match of this entry.
    pub(super) fn take(&mut self, entry: usize) {
        // With no upper bound, counts past the lower bound make no difference. Storing them as one
        // keeps the number of states finite.
        let most = self.set.max.unwrap_or(self.set.min.max(1));
        self.words[0] = self.words[0].saturating_add(1).min(most);
        if self.set.entries[entry].count != Count::Any {
            self.words[1 + entry / 32] |= 1 << (entry % 32);
        }
    }

    fn has(&self, entry: usize) -> bool {
        self.words[1 + entry / 32] >> (entry % 32) & 1 == 1
    }

    fn is_missing(&self, entry: usize) -> bool {
        self.set.entries[entry].count == Count::Once && !self.has(entry)
    }

    fn missing(&self) -> u32 {
        (0..self.set.entries.len()).filter(|&entry| self.is_missing(entry)).count() as u32
    }

    pub(super) fn may_end(&self) -> bool {
        self.words[0] >= self.set.min && self.missing() == 0
    }

    /// The entries that may come next: the required ones that are due, and others that leave room for those.
    pub(super) fn choices(&self) -> impl Iterator<Item = usize> + '_ {
        let has_room = self.set.max.is_none_or(|max| self.words[0] + self.missing() < max);
        let due = (0..self.set.ordered).find(|&entry| self.is_missing(entry));
        (0..self.set.entries.len()).filter(move |&entry| match self.is_missing(entry) {
            true => entry >= self.set.ordered || due == Some(entry),
            false => has_room && !self.has(entry),
        })
    }

    /// See [`Set::cost`].
    pub(super) fn cost(&self, costs: &SymbolCosts, separated: bool) -> Cost {
        self.set.cost(costs, self.words[0], |entry| self.has(entry), separated)
    }
}
