//! Which checkpoints there are, and which are planned, within a bound on their memory.
//!
//! A *checkpoint* is a copy of what a slot's cache can't go back in: its recurrent state, and the entries of its
//! sliding window. It leaves out the layers that attend to every token. So it serves only the slots that still hold
//! the tokens before it, which are its *holders*, and it ends with the last of them. That also keeps it from the
//! requests with another salt, since those empty a slot before they use it.
//!
//! A state can be copied only between two decodes. So a checkpoint is *planned* first, and a decode then stops there.

use std::collections::BTreeMap;

/// Why a checkpoint is wanted. The first kind is dropped first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Purpose {
    /// The slot's own request may go back to it.
    GoingBack,
    /// A later prompt may start with the tokens before it.
    Sharing,
}

impl Purpose {
    fn most_in_a_slot(self) -> usize {
        match self {
            Self::GoingBack => 4,
            Self::Sharing => 8,
        }
    }
}

pub(super) struct Checkpoints<S> {
    /// The one that was saved or restored last is last.
    saved: Vec<Checkpoint<S>>,
    /// For each slot, by their number of tokens.
    planned: Vec<BTreeMap<usize, Purpose>>,
    most_bytes: usize,
}

struct Checkpoint<S> {
    state: S,
    bytes: usize,
    /// How many tokens come before it.
    len: usize,
    holders: Vec<usize>,
    purpose: Purpose,
}

impl<S> Checkpoints<S> {
    pub(super) fn new(slots: usize, most_bytes: usize) -> Self {
        Self { saved: Vec::new(), planned: vec![BTreeMap::new(); slots], most_bytes }
    }

    pub(super) fn are_enabled(&self) -> bool {
        self.most_bytes > 0
    }

    /// A slot's checkpoints, each with its index in `saved`.
    fn of(&self, slot: usize) -> impl Iterator<Item = (usize, &Checkpoint<S>)> {
        self.saved.iter().enumerate().filter(move |(_, it)| it.holders.contains(&slot))
    }

    /// The length of the slot's last checkpoint within its first `len` tokens, or 0.
    pub(super) fn last_within(&self, slot: usize, len: usize) -> usize {
        self.of(slot).map(|(_, it)| it.len).filter(|&it| it <= len).max().unwrap_or(0)
    }

    /// The state after `len` tokens, which then counts as just used.
    pub(super) fn state(&mut self, slot: usize, len: usize) -> Option<&S> {
        let (index, _) = self.of(slot).find(|(_, it)| it.len == len)?;
        self.saved[index..].rotate_left(1);
        self.saved.last().map(|it| &it.state)
    }

    /// Plans a checkpoint after `len` tokens, unless one that is under `slack` tokens earlier can serve.
    pub(super) fn plan(&mut self, slot: usize, len: usize, slack: usize, purpose: Purpose) {
        if len < slack || !self.are_enabled() {
            return;
        }
        let near = len + 1 - slack..=len;
        let saved = self.saved.iter_mut().filter(|it| it.holders.contains(&slot));
        let saved = saved.filter(|it| near.contains(&it.len)).map(|it| &mut it.purpose);
        let planned = self.planned[slot].range_mut(near.clone()).map(|(_, purpose)| purpose);
        match saved.chain(planned).next() {
            Some(other) => *other = purpose.max(*other),
            None => drop(self.planned[slot].insert(len, purpose)),
        }
    }

    pub(super) fn next_planned(&self, slot: usize) -> Option<usize> {
        self.planned[slot].keys().next().copied()
    }

    pub(super) fn forget_plans(&mut self, slot: usize) {
        self.planned[slot].clear();
    }

    /// Ends the plans that a slot with `len` tokens has reached or passed. Gives the one for `len` itself.
    pub(super) fn take_due(&mut self, slot: usize, len: usize) -> Option<Purpose> {
        let due = self.planned[slot].remove(&len);
        self.planned[slot].retain(|&planned, _| planned > len);
        due
    }

    /// Makes room for `bytes`, and only then calls `copy`, so that the bound holds at all times.
    pub(super) fn save(
        &mut self,
        (slot, len): (usize, usize),
        purpose: Purpose,
        bytes: usize,
        copy: impl FnOnce() -> Option<S>,
    ) {
        let Some(room) = self.most_bytes.checked_sub(bytes) else { return };
        let alike = Vec::from_iter(self.of(slot).filter(|(_, it)| it.purpose == purpose));
        if alike.len() >= purpose.most_in_a_slot()
            && let Some(index) = self.least_useful(alike.into_iter())
        {
            self.saved[index].holders.retain(|&holder| holder != slot);
            self.saved.retain(|it| !it.holders.is_empty());
        }
        while self.bytes() > room
            && let Some(index) = self.least_useful(self.saved.iter().enumerate())
        {
            self.saved.remove(index);
        }
        let holders = vec![slot];
        self.saved.extend(copy().map(|state| Checkpoint { state, bytes, len, holders, purpose }));
    }

    fn bytes(&self) -> usize {
        self.saved.iter().map(|it| it.bytes).sum()
    }

    /// A slot's first checkpoint for sharing is usually the system prompt's. It is the oldest too, so by age alone
    /// each long conversation would drop it.
    fn least_useful<'a>(
        &'a self,
        among: impl Iterator<Item = (usize, &'a Checkpoint<S>)>,
    ) -> Option<usize> {
        let is_first = |it: &Checkpoint<S>| {
            let mut others = self.of(it.holders[0]).map(|(_, other)| other);
            it.purpose == Purpose::Sharing
                && others.all(|other| other.purpose != it.purpose || other.len >= it.len)
        };
        among.min_by_key(|(_, it)| (it.purpose, is_first(it))).map(|(index, _)| index)
    }

    /// Call it when `slot` has taken over the first `len` tokens of `source`.
    pub(super) fn share(&mut self, source: usize, slot: usize, len: usize) {
        let shared =
            self.saved.iter_mut().filter(|it| it.len <= len && it.holders.contains(&source));
        shared.for_each(|it| it.holders.push(slot));
    }

    /// Call it when `slot` has only `len` tokens left.
    pub(super) fn truncate(&mut self, slot: usize, len: usize) {
        self.saved.retain_mut(|it| {
            it.holders.retain(|&holder| holder != slot || it.len <= len);
            !it.holders.is_empty()
        });
    }
}

#[cfg(test)]
mod tests {
    use super::Purpose::{GoingBack, Sharing};
    use super::*;

    fn lengths(checkpoints: &Checkpoints<()>, slot: usize) -> Vec<usize> {
        checkpoints.of(slot).map(|(_, it)| it.len).collect()
    }

    #[test]
    fn the_bound_holds_and_the_system_prompt_goes_last() {
        let mut checkpoints = Checkpoints::new(1, 35);
        for (len, purpose) in
            [(1, Sharing), (2, Sharing), (3, GoingBack), (4, Sharing), (5, Sharing)]
        {
            checkpoints.save((0, len), purpose, 10, || Some(()));
            assert!(checkpoints.bytes() <= 35);
        }
        assert_eq!(lengths(&checkpoints, 0), [1, 4, 5]);
        checkpoints.save((0, 6), Sharing, 36, || unreachable!("it can't fit"));
        assert_eq!(lengths(&checkpoints, 0), [1, 4, 5]);
    }

    #[test]
    fn a_slot_keeps_the_few_that_it_used_last() {
        let mut checkpoints = Checkpoints::new(1, usize::MAX);
        for len in 1..=9 {
            checkpoints.save((0, len), GoingBack, 10, || Some(()));
            checkpoints.state(0, 1).unwrap();
        }
        assert_eq!(lengths(&checkpoints, 0), [7, 8, 9, 1]);
    }

    #[test]
    fn a_checkpoint_ends_with_its_last_holder() {
        let mut checkpoints = Checkpoints::new(2, usize::MAX);
        [10, 20].into_iter().for_each(|len| checkpoints.save((0, len), Sharing, 1, || Some(())));
        checkpoints.share(0, 1, 15);
        checkpoints.truncate(0, 0);
        assert_eq!((checkpoints.last_within(0, 99), checkpoints.last_within(1, 99)), (0, 10));
        checkpoints.truncate(1, 9);
        assert_eq!(checkpoints.bytes(), 0);
    }
}
