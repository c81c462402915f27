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
    tokens: Vec<TokenId>,
    /// The cursor after each token. Without guards it stays empty.
    cursors: Vec<Cursor>,
}

impl MatcherState {
    pub(super) fn new(grammar: BoundGrammar) -> Self {
        Self {
            handle: CacheHandle::new(&grammar.vocabulary),
            grammar: Arc::new(grammar),
            lead: Lead::default(),
            tracker: Tracker::default(),
            tokens: Vec::new(),
            cursors: Vec::new(),
        }
    }

    /// The number of tokens consumed.
    pub(super) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(super) fn cache_id(&self) -> Option<usize> {
        self.handle.cache_id()
    }

    /// Goes back to the start of an output, which will begin with `lead`.
    pub(super) fn restart(&mut self, lead: Lead) {
        self.lead = lead;
        self.handle.release();
        self.tokens.clear();
        self.cursors.clear();
    }

    /// Goes back to just after the first `len` tokens. If the state there was left behind in another cache,
    /// the next call works it out again.
    pub(super) fn rewind(&mut self, len: usize) {
        if !self.handle.try_rewind(self.tokens.len() - len) {
            self.handle.release();
        }
        self.tokens.truncate(len);
        self.cursors.truncate(len);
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
            let Locked { parser, search, budget, frontier, states } = locked;
            let (tracker, tokens, cursors) =
                (&mut self.tracker, &mut self.tokens, &mut self.cursors);
            let state = states.last().copied().unwrap_or(StateId::DEAD);
            let position = Position { state, cursor: cursors.last().copied().unwrap_or_default() };
            let filter = UniqueFilter::new(tracker, search);
            let mut call =
                Call { position, parser, filter, budget, frontier, states, tokens, cursors };
            if call.states.is_empty() {
                call.replay(&self.lead).inspect_err(|_| call.states.clear())?;
            }
            work(&mut call)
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
    tokens: &'a mut Vec<TokenId>,
    cursors: &'a mut Vec<Cursor>,
}

impl<'a> Call<'a> {
    /// Works out the start state, and the state after each token that has been consumed.
    fn replay(&mut self, lead: &Lead) -> Result<()> {
        self.position =
            Position { state: self.parser.start_after(lead)?, cursor: Cursor::default() };
        self.states.push(self.position.state);
        self.cursors.clear();
        for index in 0..self.tokens.len() {
            let next = self.filter.advance(&mut self.parser, self.position, self.tokens[index])?;
            self.push(next.expect("a token that was consumed once is consumed again"));
            // The limit on work is for one token.
            self.parser.set_fuel(self.parser.grammar().fuel());
        }
        Ok(())
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    pub(super) fn budget(&mut self) -> Result<Budget<'_, 'a>> {
        Budget::new(&mut self.parser, &mut self.filter, self.budget)
    }

    pub(super) fn is_accepting(&self) -> bool {
        self.parser.is_accepting(self.position.state)
    }

    pub(super) fn may_end_with(&mut self, token: TokenId) -> Result<bool> {
        self.parser.may_end_with(self.position.state, token)
    }

    /// Overwrites `mask` with the tokens that the grammar and its guards allow. Gives what [`remove_repeats`] does.
    pub(super) fn write_mask(&mut self, mask: &mut [u32]) -> Result<Vec<TokenId>> {
        let tokens = self.parser.mask(self.position.state)?;
        self.parser.sets().write(tokens, mask);
        if !self.parser.program().has_guards {
            return Ok(Vec::new());
        }
        remove_repeats(&mut self.parser, &mut self.filter, self.position, mask)
    }

    /// The position after a token, if the grammar allows it.
    pub(super) fn after(&mut self, token: TokenId) -> Result<Option<Position>> {
        self.filter.advance(&mut self.parser, self.position, token)
    }

    /// Moves past a token, or stays and gives `false`.
    pub(super) fn advance(&mut self, token: TokenId) -> Result<bool> {
        Ok(self.after(token)?.map(|next| self.go_to(token, next)).is_some())
    }

    /// Moves past a token, to the position that the last call of [`Self::after`] gave for it.
    pub(super) fn go_to(&mut self, token: TokenId, next: Position) {
        self.tokens.push(token);
        self.push(next);
    }

    fn push(&mut self, next: Position) {
        self.position = next;
        self.states.push(next.state);
        if self.parser.program().has_guards {
            self.cursors.push(next.cursor);
        }
    }

    pub(super) fn forced_bytes(&mut self) -> Result<Vec<u8>> {
        forced_bytes(&mut self.parser, &mut self.filter, self.position)
    }
}
