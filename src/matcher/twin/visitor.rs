//! A matcher's place in a cache, and its moves from one cache to another.

use std::sync::{Arc, MutexGuard};

use super::chart::StateId;
use super::lanes::{Cache, Lane, Lanes};
use super::runner::{Position, Runner};
use super::tracker::{Cursor, Tracker};
use super::transfer::{Seat, transfer};
use crate::error::Result;
use crate::grammar::program::Program;
use crate::limits::Limit;
use crate::matcher::lead::Lead;
use crate::matcher::terminals::TokenTerminal;
use crate::vocab::Vocabulary;

/// This many bytes of cache take a few milliseconds to fill.
const QUICK_TO_REDO: usize = 1 << 20;

#[derive(Clone)]
pub(super) struct Visitor {
    guest: Guest,
    /// `None` at the start of a text, so that an idle matcher keeps no retired cache alive.
    lane: Option<Arc<Lane>>,
}

#[derive(Clone)]
struct Guest {
    vocabulary: Vocabulary,
    lanes: Arc<Lanes>,
    program: Arc<Program>,
    token_terminals: Arc<[TokenTerminal]>,
    lead: Lead,
    /// `None` at the start of a text.
    seat: Option<Seat>,
    cursor: Cursor,
    tracker: Tracker,
    /// The most that one of its calls has added to a cache.
    most_growth: usize,
}

impl Visitor {
    pub(super) fn new(
        vocabulary: &Vocabulary,
        program: Arc<Program>,
        token_terminals: Arc<[TokenTerminal]>,
    ) -> Self {
        let guest = Guest {
            vocabulary: vocabulary.clone(),
            lanes: Lanes::of(vocabulary),
            program,
            token_terminals,
            lead: Lead::default(),
            seat: None,
            cursor: Cursor::default(),
            tracker: Tracker::default(),
            most_growth: 0,
        };
        Self { guest, lane: None }
    }

    /// How large a cache may grow by `prepare`. One that is nearly due to be retired is retired
    /// now, before it takes the prepared masks with it.
    pub(super) fn make_room(&mut self) -> usize {
        let share = self.guest.lanes.share();
        let lane = self.lane.clone().unwrap_or_else(|| self.guest.lanes.pick(None));
        if let Some(mut cache) = lane.try_lock() {
            if cache.shared_bytes() > share / 8 * 6 {
                cache.retire();
            }
            let spare = (share / 8 * 7).saturating_sub(cache.shared_bytes());
            cache.charts.shrink_to(spare);
        }
        share / 16 * 13
    }

    pub(super) fn cache_id(&self) -> Option<usize> {
        self.lane.as_ref().map(|lane| Arc::as_ptr(lane).addr())
    }

    pub(super) fn lead(&self) -> &Lead {
        &self.guest.lead
    }

    pub(super) fn restart(&mut self, lead: Lead) {
        self.guest.lead = lead;
        (self.lane, self.guest.seat) = (None, None);
        self.guest.cursor = Cursor::default();
    }

    /// `position` must be one that it has had in its present cache.
    pub(super) fn go_back(&mut self, position: Position) {
        self.guest.seat.iter_mut().for_each(|seat| seat.state = position.state);
        self.guest.cursor = position.cursor;
    }

    /// Runs `work` in the matcher's cache, after a move if that is retired or in use. `history`
    /// holds states, so a move clears it.
    pub(super) fn run<T>(
        &mut self,
        history: &mut Vec<StateId>,
        work: impl FnOnce(&mut Runner, &mut Position, &mut Vec<StateId>) -> Result<T>,
    ) -> Result<T> {
        let guest = &mut self.guest;
        if let Some(cache) =
            self.lane.as_ref().and_then(|lane| lane.try_lock()).filter(|cache| !cache.is_retired)
        {
            return guest.visit(cache, history, work);
        }
        // By way of a private cache, so as never to hold two locks.
        let mut luggage = None;
        if let Some((lane, seat)) = self.lane.as_ref().zip(guest.seat.as_ref()) {
            let mut cache = Cache::default();
            let seat = transfer(&lane.lock(), seat, &mut cache)?;
            luggage = Some((cache, seat));
        }
        loop {
            let lane = guest.lanes.pick(self.lane.as_ref());
            let mut cache = lane.lock();
            if cache.is_retired {
                continue;
            }
            guest.seat = luggage
                .as_ref()
                .map(|(from, seat)| transfer(from, seat, &mut cache))
                .transpose()?;
            self.lane = Some(Arc::clone(&lane));
            history.clear();
            return guest.visit(cache, history, work);
        }
    }
}

impl Guest {
    fn visit<T>(
        &mut self,
        mut cache: MutexGuard<Cache>,
        history: &mut Vec<StateId>,
        work: impl FnOnce(&mut Runner, &mut Position, &mut Vec<StateId>) -> Result<T>,
    ) -> Result<T> {
        let cache = &mut *cache;
        let (chart, state) = match self.seat.take() {
            Some(seat) => (seat.chart, Some(seat.state)),
            None => (cache.charts.enter(&self.program), None),
        };
        cache.lexicon.regexes.fuel = self.program.rules.limits.fuel(Limit::MaskWork);
        let mut runner = Runner {
            program: &self.program,
            token_terminals: &self.token_terminals,
            vocabulary: &self.vocabulary,
            trie: &self.lanes.trie,
            lexicon: &mut cache.lexicon,
            scans: &mut cache.scans,
            chart: cache.charts.get_mut(&chart),
            workspace: &mut cache.workspace,
            tracker: &mut self.tracker,
        };
        let mut position = Position {
            state: state.map_or_else(|| runner.start_after(&self.lead), Ok)?,
            cursor: self.cursor,
        };
        let result = work(&mut runner, &mut position, history);
        self.cursor = position.cursor;
        let seat = self.seat.insert(Seat { chart, state: position.state });
        if cache.lexicon.regexes.fuel.spent() > 0 {
            cache.charts.measure(&seat.chart);
            // A large call that alone is past the limit must not be made anew for each token.
            self.most_growth = self.most_growth.max(cache.growth());
            let needed = if self.most_growth > QUICK_TO_REDO { 2 * self.most_growth } else { 0 };
            cache.trim(self.lanes.share().max(needed));
        }
        result
    }
}
