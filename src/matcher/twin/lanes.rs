//! The caches that matchers on one vocabulary share.
//!
//! A cache is used by one matcher at a time. There is one *lane* with a cache for each thread that
//! has been seen to need its own, so threads don't wait for each other. A cache that outgrows its
//! share of the limit drops idle grammars. When that isn't enough it is retired whole, and its
//! matchers move on to a new one.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use super::charts::Charts;
use super::closure::Workspace;
use super::lexicon::Lexicon;
use super::scan::Scans;
use super::trie::Trie;
use crate::vocab::Vocabulary;

thread_local! {
    /// The lane that was last free for this thread.
    static FAVOURITE: Cell<usize> = const { Cell::new(0) };
}

#[derive(Default)]
pub(super) struct Cache {
    pub(super) lexicon: Lexicon,
    pub(super) scans: Scans,
    pub(super) charts: Charts,
    pub(super) workspace: Workspace,
    /// It is in no lane any more, and keeps only what its matchers need to move on.
    pub(super) is_retired: bool,
    trimmed_bytes: usize,
}

impl Cache {
    /// The size of what all grammars share, which can only be dropped whole.
    pub(super) fn shared_bytes(&self) -> usize {
        self.lexicon.bytes() + self.scans.bytes()
    }

    pub(super) fn bytes(&self) -> usize {
        self.shared_bytes() + self.charts.bytes
    }

    /// The bytes that have come since the last [`Cache::trim`].
    pub(super) fn growth(&self) -> usize {
        self.bytes().saturating_sub(self.trimmed_bytes)
    }

    /// Gets below `limit`: by dropping idle charts if that is enough, and else by retiring.
    pub(super) fn trim(&mut self, limit: usize) {
        self.charts.shrink_to(limit.saturating_sub(self.shared_bytes()));
        self.trimmed_bytes = self.bytes();
        // The last eighth is the charts', or they would be dropped as fast as they are made.
        if self.trimmed_bytes > limit || self.shared_bytes() > limit / 8 * 7 {
            self.retire();
        }
    }

    pub(super) fn retire(&mut self) {
        self.is_retired = true;
        self.scans = Scans::default();
        self.lexicon.regexes.forget_derivatives();
        self.charts.strip();
    }
}

/// Aligned so that two threads' locks never share a cache line.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct Lane(Mutex<Cache>);

impl Lane {
    /// Waits for the cache. One that a panic may have left half changed is retired.
    pub(super) fn lock(&self) -> MutexGuard<'_, Cache> {
        self.0.lock().unwrap_or_else(|poisoned| {
            let mut cache = poisoned.into_inner();
            cache.retire();
            cache
        })
    }

    /// The cache, unless it is in use.
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Cache>> {
        match self.0.try_lock() {
            Ok(cache) => Some(cache),
            Err(TryLockError::WouldBlock) => None,
            Err(poisoned) => {
                drop(poisoned);
                Some(self.lock())
            }
        }
    }
}

pub(super) struct Lanes {
    pub(super) trie: Trie,
    lanes: Mutex<Vec<Arc<Lane>>>,
    most_lanes: usize,
    limit: usize,
    /// The limit, divided among the lanes.
    share: AtomicUsize,
}

impl Lanes {
    pub(super) fn of(vocabulary: &Vocabulary) -> Arc<Self> {
        vocabulary.shared(|| Self {
            trie: Trie::new(vocabulary),
            lanes: Mutex::default(),
            most_lanes: std::thread::available_parallelism().map_or(1, usize::from).clamp(2, 16),
            limit: vocabulary.cache_limit(),
            share: vocabulary.cache_limit().into(),
        })
    }

    pub(super) fn share(&self) -> usize {
        self.share.load(Ordering::Relaxed)
    }

    /// A lane that is free just now, if there is or may be one; not `busy` if there is a choice.
    pub(super) fn pick(&self, busy: Option<&Arc<Lane>>) -> Arc<Lane> {
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        let (favourite, count) = (FAVOURITE.get(), lanes.len());
        let mut is_free = |index: &usize| {
            let lane = &mut lanes[*index];
            match lane.try_lock().map(|cache| cache.is_retired) {
                Some(true) => *lane = Arc::default(),
                Some(false) if !busy.is_some_and(|busy| Arc::ptr_eq(busy, lane)) => {}
                _ => return false,
            }
            true
        };
        let index = (0..count)
            .map(|offset| (favourite + offset) % count)
            .find(&mut is_free)
            .unwrap_or_else(|| {
                if count == self.most_lanes {
                    return favourite % count;
                }
                lanes.push(Arc::default());
                self.share.store(self.limit / lanes.len(), Ordering::Relaxed);
                count
            });
        FAVOURITE.set(index);
        Arc::clone(&lanes[index])
    }
}
