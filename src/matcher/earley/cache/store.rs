//! One cache.

use super::grammars::Grammars;
use crate::matcher::earley::parser::Shared;

/// All that has been worked out by the matchers that have used this cache.
#[derive(Default)]
pub(super) struct Cache {
    /// The DFA, scans and token sets. Any grammar may refer to any of them, so they are only dropped
    /// all together.
    shared: Shared,
    grammars: Grammars,
    is_retired: bool,
    /// What [`Cache::bytes`] was after the last call into the cache.
    settled_bytes: usize,
}

impl Cache {
    pub(super) fn parts(&self) -> (&Shared, &Grammars) {
        (&self.shared, &self.grammars)
    }

    pub(super) fn parts_mut(&mut self) -> (&mut Shared, &mut Grammars) {
        debug_assert!(!self.is_retired, "a retired cache is only read, by matchers that leave it");
        (&mut self.shared, &mut self.grammars)
    }

    pub(super) fn shared_bytes(&self) -> usize {
        self.shared.bytes()
    }

    pub(super) fn bytes(&self) -> usize {
        self.shared_bytes() + self.grammars.bytes()
    }

    /// The bytes that have been added since the last [`Cache::settle`].
    pub(super) fn growth(&self) -> usize {
        self.bytes().saturating_sub(self.settled_bytes)
    }

    /// Drops idle grammars until the cache takes at most `bytes`, or none is left. Gives its size then.
    pub(super) fn settle(&mut self, bytes: usize) -> usize {
        self.grammars.shrink_to(bytes.saturating_sub(self.shared_bytes()));
        self.settled_bytes = self.bytes();
        self.settled_bytes
    }

    pub(super) fn is_retired(&self) -> bool {
        self.is_retired
    }

    /// Takes the cache out of use. It keeps only what its matchers need to copy their states to another
    /// cache, and is freed when the last of them has left.
    pub(super) fn retire(&mut self) {
        self.is_retired = true;
        self.shared.keep_only_states();
        self.grammars.keep_only_states();
    }
}
