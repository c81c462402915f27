//! One vocabulary's caches.
//!
//! A cache serves one call at a time. So that threads don't wait for each other, the pool adds a cache
//! whenever all are busy, and drops those that are no longer used. The vocabulary's limit is divided among
//! them.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread;
use std::time::{Duration, Instant};

use super::store::Cache;
use crate::vocab::Vocabulary;

/// How long a call waits for a busy cache, which is long enough for all but slow calls to finish.
const BRIEF_WAIT: Duration = Duration::from_micros(200);
/// The usual number of caches is that of the cores, within these bounds. More are added only while slow calls
/// hold all of those.
const FEWEST_CACHES: usize = 2;
const MOST_CACHES: usize = 16;
/// A cache is dropped if no call has used it while this many texts began or moved.
pub(super) const MOST_IDLE_PICKS: u32 = 512;

thread_local! {
    /// The address of the cache that this thread last found free. It tries that one first.
    static LAST_USED: Cell<usize> = const { Cell::new(0) };
}

/// A cache behind its lock. It is aligned so that two locks never share a line of the CPU's cache.
#[derive(Default)]
#[repr(align(128))]
pub(super) struct SharedCache {
    cache: Mutex<Cache>,
    /// The calls of [`CachePool::pick`] since the cache was last used.
    idle_picks: AtomicU32,
}

impl SharedCache {
    /// The cache, unless it is in use. One that a panic may have left half changed is retired.
    pub(super) fn try_lock(&self) -> Option<MutexGuard<'_, Cache>> {
        match self.cache.try_lock() {
            Ok(cache) => Some(cache),
            Err(TryLockError::WouldBlock) => None,
            Err(TryLockError::Poisoned(poisoned)) => {
                let mut cache = poisoned.into_inner();
                cache.retire();
                Some(cache)
            }
        }
    }

    /// The cache, if it is free now or after a brief wait.
    pub(super) fn lock_soon(&self) -> Option<MutexGuard<'_, Cache>> {
        retry_briefly(|| self.try_lock())
    }

    pub(super) fn note_use(&self) {
        self.idle_picks.store(0, Ordering::Relaxed);
    }

    #[cfg(test)]
    pub(super) fn lock(&self) -> MutexGuard<'_, Cache> {
        self.try_lock().expect("no other call has the cache")
    }
}

fn retry_briefly<T>(mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let mut start = None;
    loop {
        let result = attempt();
        if result.is_some() || start.get_or_insert_with(Instant::now).elapsed() > BRIEF_WAIT {
            return result;
        }
        thread::yield_now();
    }
}

pub(super) struct CachePool {
    caches: Mutex<Vec<Arc<SharedCache>>>,
    usual_count: usize,
    limit: usize,
    share: AtomicUsize,
}

impl CachePool {
    pub(super) fn of(vocabulary: &Vocabulary) -> Arc<Self> {
        vocabulary.shared(|| {
            let cores = thread::available_parallelism().map_or(1, usize::from);
            Self {
                caches: Mutex::default(),
                usual_count: cores.clamp(FEWEST_CACHES, MOST_CACHES),
                limit: vocabulary.cache_limit(),
                share: vocabulary.cache_limit().into(),
            }
        })
    }

    /// The bytes that each cache may take.
    pub(super) fn share(&self) -> usize {
        self.share.load(Ordering::Relaxed)
    }

    /// A cache that was free just now, and that is not `avoided` unless the pool is at its usual size.
    pub(super) fn pick(&self, avoided: Option<&Arc<SharedCache>>) -> Arc<SharedCache> {
        drop(self.remove_unused());
        retry_briefly(|| {
            let mut caches = self.caches();
            Self::find_free(&caches, avoided).or_else(|| {
                if caches.len() < self.usual_count {
                    return Some(self.add(&mut caches));
                }
                Self::find_free(&caches, None)
            })
        })
        .unwrap_or_else(|| self.add(&mut self.caches()))
    }

    fn caches(&self) -> MutexGuard<'_, Vec<Arc<SharedCache>>> {
        self.caches.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn find_free(
        caches: &[Arc<SharedCache>],
        avoided: Option<&Arc<SharedCache>>,
    ) -> Option<Arc<SharedCache>> {
        let is_free = |&index: &usize| {
            !avoided.is_some_and(|avoided| Arc::ptr_eq(avoided, &caches[index]))
                && caches[index].try_lock().is_some_and(|cache| !cache.is_retired())
        };
        let first =
            caches.iter().position(|it| Arc::as_ptr(it).addr() == LAST_USED.get()).unwrap_or(0);
        let index =
            (0..caches.len()).map(|offset| (first + offset) % caches.len()).find(is_free)?;
        LAST_USED.set(Arc::as_ptr(&caches[index]).addr());
        Some(Arc::clone(&caches[index]))
    }

    fn add(&self, caches: &mut Vec<Arc<SharedCache>>) -> Arc<SharedCache> {
        let cache = Arc::<SharedCache>::default();
        LAST_USED.set(Arc::as_ptr(&cache).addr());
        caches.push(Arc::clone(&cache));
        self.divide_limit(caches.len());
        cache
    }

    fn divide_limit(&self, count: usize) {
        self.share.store(self.limit / count.max(1), Ordering::Relaxed);
    }

    /// Takes out the caches that are retired or have long been idle. The caller frees them, so that the pool
    /// isn't locked for that.
    fn remove_unused(&self) -> Vec<Arc<SharedCache>> {
        let mut caches = self.caches();
        let is_unused = |shared: &mut Arc<SharedCache>| {
            let is_idle = shared.idle_picks.fetch_add(1, Ordering::Relaxed) >= MOST_IDLE_PICKS;
            shared.try_lock().is_some_and(|mut cache| {
                if is_idle {
                    cache.retire();
                }
                cache.is_retired()
            })
        };
        let removed: Vec<_> = caches.extract_if(.., is_unused).collect();
        if !removed.is_empty() {
            self.divide_limit(caches.len());
        }
        removed
    }
}
