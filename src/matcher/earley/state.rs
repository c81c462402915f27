//! Where one matcher is in its text, and its calls into the cache.

use std::sync::Arc;

use super::bound::BoundGrammar;
use super::budget::{Budget, BudgetMemo};
use super::cache::{CacheHandle, Locked};
use super::forced::forced_bytes;
use super::parser::{Frontier, Parser, StateId};
use super::unique::{Cursor, Position, Tracker, UniqueFilter, remove_repeats};
use crate::error::Result;
use crate::limits::Fuel;
use crate::matcher::lead::Lead;
use crate::vocab::TokenId;

/// The two halves of a matcher's [`Position`]: parser states, which are in a cache, and the tracker with
/// its cursors, which are the matcher's own.
#[derive(Clone)]
pub(super) struct MatcherState {
    grammar: Arc<BoundGrammar>,
    lead: Lead,
    handle: CacheHandle,
    tracker: Tracker,
    /// The cursor after each token. Without guards it stays empty.
    cursors: Vec<Cursor>,
}

impl MatcherState {
    pub(super) fn new(grammar: BoundGrammar) -> Self {
        Self {
            handle: CacheHandle::new(grammar.vocabulary()),
            grammar: Arc::new(grammar),
            lead: Lead::default(),
            tracker: Tracker::default(),
            cursors: Vec::new(),
        }
    }

    pub(super) fn lead(&self) -> &Lead {
        &self.lead
    }

    pub(super) fn cache_id(&self) -> Option<usize> {
        self.handle.cache_id()
    }

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: Lead) {
        self.lead = lead;
        self.handle.release();
        self.cursors.clear();
    }

    /// Takes back some tokens, unless the states before them were left behind in another cache.
    pub(super) fn try_rewind(&mut self, tokens: usize) -> bool {
        let is_done = self.handle.try_rewind(tokens);
        if is_done {
            self.cursors.truncate(self.cursors.len().saturating_sub(tokens));
        }
        is_done
    }

    /// Works out likely masks from here on, until the fuel runs out.
    pub(super) fn prepare(&mut self, fuel: Fuel) -> Result<()> {
        let room = self.handle.make_room();
        self.call(|call| {
            call.parser.set_fuel(fuel);
            call.frontier.run(&mut call.parser, call.position.state, room)
        })
    }

    /// Locks a cache, and runs `work` at the current position.
    pub(super) fn call<T>(&mut self, work: impl FnOnce(&mut Call) -> Result<T>) -> Result<T> {
        self.handle.run(&self.grammar, |locked| {
            let Locked { mut parser, moves, budget, frontier, states } = locked;
            if states.is_empty() {
                states.push(parser.start_after(&self.lead)?);
            }
            let cursor = self.cursors.last().copied().unwrap_or_default();
            let position = Position { state: states[states.len() - 1], cursor };
            let filter = UniqueFilter::new(&mut self.tracker, moves);
            let cursors = &mut self.cursors;
            work(&mut Call { position, parser, filter, budget, frontier, states, cursors })
        })
    }
}

/// One call into a cache, with the parts of the engine put together.
pub(super) struct Call<'a> {
    position: Position,
    parser: Parser<'a>,
    filter: UniqueFilter<'a>,
    budget: &'a mut BudgetMemo,
    frontier: &'a mut Frontier,
    states: &'a mut Vec<StateId>,
    cursors: &'a mut Vec<Cursor>,
}

impl<'a> Call<'a> {
    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) fn budget(&mut self) -> Budget<'_, 'a> {
        Budget::new(&mut self.parser, &mut self.filter, self.budget)
    }

    pub(super) fn is_accepting(&self) -> bool {
        self.parser.is_accepting(self.position.state)
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        self.parser.may_end_with(self.position.state, token)
    }

    /// Overwrites `mask` with the tokens that the grammar and its guards allow.
    pub(super) fn write_mask(&mut self, mask: &mut [u32]) -> Result<()> {
        let tokens = self.parser.mask(self.position.state)?;
        self.parser.sets().write(tokens, mask);
        if self.parser.program().has_guards {
            remove_repeats(&mut self.parser, &mut self.filter, self.position, mask)?;
        }
        Ok(())
    }

    /// Moves past a token, or stays and gives `false`.
    pub(super) fn advance(&mut self, token: TokenId) -> Result<bool> {
        let Some(next) = self.filter.advance(&mut self.parser, self.position, token)? else {
            return Ok(false);
        };
        self.position = next;
        self.states.push(next.state);
        if self.parser.program().has_guards {
            self.cursors.push(next.cursor);
        }
        Ok(true)
    }

    pub(super) fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        forced_bytes(&mut self.parser, &mut self.filter, self.position)
    }
}
