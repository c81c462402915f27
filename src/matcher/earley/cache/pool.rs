//! One vocabulary's caches.
//!
//! A cache serves one call at a time. So that threads don't wait for each other, the pool adds a cache
//! whenever all are busy, up to one for each core. The vocabulary's limit is divided among them.

use std::cell::Cell;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};

use super::store::Cache;
use crate::vocab::Vocabulary;

/// The bounds on the number of caches, whatever the number of cores.
const FEWEST_CACHES: usize = 2;
const MOST_CACHES: usize = 16;

thread_local! {
    /// The index of the cache that this thread last found free. It tries that one first.
    static LAST_USED: Cell<usize> = const { Cell::new(0) };
}

/// A cache behind its lock. It is aligned so that two locks never share a line of the CPU's cache.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct SharedCache(Mutex<Cache>);

impl SharedCache {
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

pub(super) struct CachePool {
    caches: Mutex<Vec<Arc<SharedCache>>>,
    most_caches: usize,
    limit: usize,
    share: AtomicUsize,
}

impl CachePool {
    pub(super) fn of(vocabulary: &Vocabulary) -> Arc<Self> {
        vocabulary.shared(|| {
            let cores = std::thread::available_parallelism().map_or(1, usize::from);
            Self {
                caches: Mutex::default(),
                most_caches: cores.clamp(FEWEST_CACHES, MOST_CACHES),
                limit: vocabulary.cache_limit(),
                share: vocabulary.cache_limit().into(),
            }
        })
    }

    /// The bytes that each cache may take.
    pub(super) fn share(&self) -> usize {
        self.share.load(Ordering::Relaxed)
    }

    /// A cache that is free just now and is not `avoided`. If the pool has none and is full, it gives a
    /// busy one. A retired cache that it meets is replaced by a new one.
    pub(super) fn pick(&self, avoided: Option<&Arc<SharedCache>>) -> Arc<SharedCache> {
        let mut caches = self.caches.lock().unwrap_or_else(PoisonError::into_inner);
        let (first, count) = (LAST_USED.get(), caches.len());
        let mut free = None;
        for index in (0..count).map(|offset| (first + offset) % count) {
            let cache = &mut caches[index];
            let Some(is_retired) = cache.try_lock().map(|cache| cache.is_retired()) else {
                continue;
            };
            if is_retired {
                *cache = Arc::default();
            }
            if !avoided.is_some_and(|avoided| Arc::ptr_eq(avoided, cache)) {
                free = Some(index);
                break;
            }
        }
        let index = match free {
            Some(index) => index,
            None if count == self.most_caches => first % count,
            None => {
                caches.push(Arc::default());
                self.share.store(self.limit / caches.len(), Ordering::Relaxed);
                count
            }
        };
        LAST_USED.set(index);
        Arc::clone(&caches[index])
    }
}
