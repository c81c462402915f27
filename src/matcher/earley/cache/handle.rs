//! A matcher's hold on a cache.

use std::sync::Arc;

use super::eviction;
use super::grammars::ChartLease;
use super::migrate::migrate;
use super::pool::{CachePool, SharedCache};
use super::store::Cache;
use crate::error::Result;
use crate::matcher::earley::bound::BoundGrammar;
use crate::matcher::earley::budget::BudgetMemo;
use crate::matcher::earley::parser::{Frontier, Parser, StateId};
use crate::matcher::earley::unique::SearchMemo;
use crate::vocab::Vocabulary;

/// What a matcher gets from a cache, for the length of one call.
pub(crate) struct Locked<'a> {
    pub(crate) parser: Parser<'a>,
    pub(crate) search: &'a mut SearchMemo,
    pub(crate) budget: &'a mut BudgetMemo,
    pub(crate) frontier: &'a mut Frontier,
    /// The matcher's states after its latest tokens, the current one last. It is empty in the first call
    /// of a text, and after the states were left behind in a busy cache. The call must then work them out.
    pub(crate) states: &'a mut Vec<StateId>,
}

/// The cache that a matcher is in, and its states there.
#[derive(Clone)]
pub(crate) struct CacheHandle {
    pool: Arc<CachePool>,
    /// `None` before the first call of a text, so that an unused matcher keeps no retired cache alive.
    cache: Option<Arc<SharedCache>>,
    states: CachedStates,
    /// See [`eviction::after_call`].
    largest_growth: usize,
}

/// State ids, with the lease that keeps them valid.
#[derive(Clone, Default)]
struct CachedStates {
    lease: Option<ChartLease>,
    /// As in [`Locked::states`]. A move to another cache keeps only the last.
    ids: Vec<StateId>,
}

impl CachedStates {
    /// The current state alone, in another cache.
    fn copy_to(&self, grammar: &BoundGrammar, from: &Cache, to: &mut Cache) -> Result<Self> {
        let Some(current) = self.lease.as_ref().zip(self.ids.last().copied()) else {
            return Ok(Self::default());
        };
        let (lease, state) = migrate(grammar, from, current, to)?;
        Ok(Self { lease: Some(lease), ids: vec![state] })
    }
}

impl CacheHandle {
    pub(crate) fn new(vocabulary: &Vocabulary) -> Self {
        let pool = CachePool::of(vocabulary);
        Self { pool, cache: None, states: CachedStates::default(), largest_growth: 0 }
    }

    /// A number that is the same for matchers in the same cache.
    pub(crate) fn cache_id(&self) -> Option<usize> {
        self.cache.as_ref().map(|cache| Arc::as_ptr(cache).addr())
    }

    /// Leaves the cache, to begin a new text.
    pub(crate) fn release(&mut self) {
        (self.cache, self.states.lease) = (None, None);
        self.states.ids.clear();
    }

    /// Goes back by `tokens` states. It can't if the matcher has moved to another cache since then.
    pub(crate) fn try_rewind(&mut self, tokens: usize) -> bool {
        let ids = &mut self.states.ids;
        let is_known = tokens < ids.len();
        if is_known {
            ids.truncate(ids.len() - tokens);
        }
        is_known
    }

    /// Makes room for `prepare`, and gives the size at which it must stop.
    pub(crate) fn make_room(&mut self) -> usize {
        let share = self.pool.share();
        let cache = self.cache.clone().unwrap_or_else(|| self.pool.pick(None));
        if let Some(mut cache) = cache.try_lock() {
            eviction::before_prepare(&mut cache, share);
        }
        eviction::room_for_prepare(share)
    }

    /// Runs `work` in the matcher's cache. If that is busy or retired, the matcher first moves to another.
    ///
    /// It never waits for a slow call. If one holds the old cache, the matcher's states stay behind there.
    pub(crate) fn run<T>(
        &mut self,
        grammar: &BoundGrammar,
        work: impl FnOnce(Locked) -> Result<T>,
    ) -> Result<T> {
        let Self { pool, cache: current, states, largest_growth } = self;
        let finish = |cache: &mut Cache, states: &mut CachedStates| {
            let result = run_in(cache, grammar, states, work);
            eviction::after_call(cache, pool.share(), largest_growth);
            result
        };
        if let Some(shared) = current
            && let Some(mut cache) = shared.try_lock()
            && !cache.is_retired()
        {
            shared.note_use();
            return finish(&mut cache, states);
        }

        // The state travels through a private cache, so that no thread ever holds two locks.
        let mut in_transit = None;
        if let Some(old) = current.as_ref().and_then(|old| old.lock_soon()) {
            let mut private = Cache::default();
            in_transit = Some((states.copy_to(grammar, &old, &mut private)?, private));
        }
        loop {
            let new = pool.pick(current.as_ref());
            // Another thread may have taken or retired it since it was picked.
            let Some(mut cache) = new.try_lock().filter(|cache| !cache.is_retired()) else {
                continue;
            };
            *states = match &in_transit {
                Some((copy, private)) => copy.copy_to(grammar, private, &mut cache)?,
                None => CachedStates::default(),
            };
            new.note_use();
            *current = Some(Arc::clone(&new));
            return finish(&mut cache, states);
        }
    }

    #[cfg(test)]
    pub(super) fn cache(&self) -> Arc<SharedCache> {
        self.cache.clone().expect("the matcher is in a cache")
    }
}

fn run_in<T>(
    cache: &mut Cache,
    grammar: &BoundGrammar,
    states: &mut CachedStates,
    work: impl FnOnce(Locked) -> Result<T>,
) -> Result<T> {
    let (shared, grammars) = cache.parts_mut();
    let lease = states.lease.get_or_insert_with(|| grammars.lease(&grammar.program));
    let (chart, memos) = grammars.chart_and_memos(lease);
    debug_assert!(states.ids.last().is_none_or(|&state| chart.contains(state)));
    let result = work(Locked {
        parser: Parser::new(grammar, shared, chart, &mut memos.parser),
        search: &mut memos.search,
        budget: &mut memos.budget,
        frontier: &mut memos.frontier,
        states: &mut states.ids,
    });
    grammars.measure(lease);
    result
}
