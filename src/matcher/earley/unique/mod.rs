//! Keeps array items and object keys distinct, without leading into a dead end.
//!
//! No context-free grammar can say that items differ. So the rules mark such a container as *guarded*,
//! and put a zero-width check after each item or key. Inside a guarded container, a [`Tracker`] reads
//! the JSON alongside the parser, and tells the parser when a value repeats. Only the alternatives that
//! pass through the check then die, so a union with an unguarded array stays exact.
//!
//! It isn't enough to refuse the quote that would close a repeat. Under `enum: ["red", "blue"]`, after
//! `["red", "`, the letter `r` already leads nowhere. So while an item [may
//! repeat](Cursor::may_repeat), a token is allowed only if a search finds a way on after it.

mod mask;
mod moves;
mod search;
mod tracker;
mod used_up;

pub(crate) use self::mask::{add_repeats_after_commas, remove_repeats};
pub(crate) use self::moves::Move;
use self::moves::Moves;
use self::search::Search;
pub(crate) use self::search::{Goal, Joints};
pub(crate) use self::tracker::{Cursor, Shape, Tracker, is_word_byte};
use self::used_up::UsedUp;
use super::parser::{Parser, StateId};
use crate::error::Result;
use crate::grammar::ir::program::Cost;
use crate::vocab::TokenId;

/// All that decides what may follow a text. Without guards, the cursor is always off.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) state: StateId,
    pub(crate) cursor: Cursor,
}

/// The cached results of searches in one chart. All can be recomputed.
#[derive(Default)]
pub(crate) struct SearchMemo {
    moves: Moves,
    used_up: UsedUp,
}

impl SearchMemo {
    pub(crate) fn bytes(&self) -> usize {
        self.moves.bytes() + self.used_up.bytes()
    }
}

/// Advances the parser and the tracker together, during one call into a cache. Each method that takes a
/// [`Position`] invalidates all later positions; see [`Tracker`].
pub(crate) struct UniqueFilter<'a> {
    tracker: &'a mut Tracker,
    memo: &'a mut SearchMemo,
}

impl<'a> UniqueFilter<'a> {
    pub(crate) fn new(tracker: &'a mut Tracker, memo: &'a mut SearchMemo) -> Self {
        Self { tracker, memo }
    }

    pub(crate) fn tracker(&self) -> &Tracker {
        self.tracker
    }

    pub(crate) fn with_tracker<'t>(&'t mut self, tracker: &'t mut Tracker) -> UniqueFilter<'t> {
        UniqueFilter::new(tracker, self.memo)
    }

    /// The position after a byte, unless the grammar or a guard refuses that byte itself. The position
    /// may still be a dead end; see [`Self::can_continue`].
    #[inline]
    pub(crate) fn push(
        &mut self,
        parser: &mut Parser,
        mut position: Position,
        byte: u8,
    ) -> Result<Option<Position>> {
        Ok(self.push_in_place(parser, &mut position, byte)?.then_some(position))
    }

    /// A position is large, so a run of bytes changes one in place. After `false` it is of no use.
    fn push_in_place(
        &mut self,
        parser: &mut Parser,
        position: &mut Position,
        byte: u8,
    ) -> Result<bool> {
        let Position { state, cursor } = position;
        if cursor.is_on() || opens_guard(parser, *state, byte)? {
            parser.spend(2)?;
            if self.tracker.push(cursor, byte).is_none() {
                return Ok(false);
            }
        }
        *state = parser.step(*state, byte, cursor.is_repeat())?;
        if cursor.is_on() && !parser.is_inside_guard(*state) {
            *cursor = cursor.off();
        }
        Ok(*state != StateId::DEAD)
    }

    /// The position after a token that isn't an end token, if the text can be finished from there.
    pub(crate) fn advance(
        &mut self,
        parser: &mut Parser,
        from: Position,
        token: TokenId,
    ) -> Result<Option<Position>> {
        self.take_token(parser, from, token, true)
    }

    /// [`Self::advance`] without looking ahead, so the position may be a dead end.
    pub(crate) fn follow(
        &mut self,
        parser: &mut Parser,
        from: Position,
        token: TokenId,
    ) -> Result<Option<Position>> {
        self.take_token(parser, from, token, false)
    }

    fn take_token(
        &mut self,
        parser: &mut Parser,
        from: Position,
        token: TokenId,
        looks_ahead: bool,
    ) -> Result<Option<Position>> {
        let next = if parser.program().has_guards {
            let as_text = match self.push_token(parser, from, token)? {
                Some(next) if !looks_ahead || self.can_continue(parser, next)? => next,
                _ => Position { state: StateId::DEAD, cursor: from.cursor.off() },
            };
            Position {
                state: parser.with_token_terminals(from.state, token, as_text.state)?,
                ..as_text
            }
        } else {
            Position { state: parser.step_token(from.state, token)?, ..from }
        };
        Ok((next.state != StateId::DEAD).then_some(next))
    }

    fn push_token(
        &mut self,
        parser: &mut Parser,
        mut position: Position,
        token: TokenId,
    ) -> Result<Option<Position>> {
        let text = parser.grammar().vocabulary.text_bytes(token);
        for &byte in text {
            if !self.push_in_place(parser, &mut position, byte)? {
                return Ok(None);
            }
        }
        Ok((!text.is_empty()).then_some(position))
    }

    /// Whether the open items can be finished without repeating earlier ones.
    pub(crate) fn can_continue(&mut self, parser: &mut Parser, position: Position) -> Result<bool> {
        Ok(!position.cursor.may_repeat()
            || is_clearly_free(parser, self.tracker, position)?
            || self.search(parser, position, Goal::NoRepeat)?.is_some())
    }

    pub(crate) fn distance(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.memo.moves.distance(parser, state)
    }

    pub(crate) fn search(
        &mut self,
        parser: &mut Parser,
        from: Position,
        goal: Goal,
    ) -> Result<Option<Vec<Move>>> {
        Search::new(self, parser, goal).run(from)
    }
}

/// A quick test that the open items can be finished without a repeat. `false` means unknown.
fn is_clearly_free(
    parser: &mut Parser,
    tracker: &Tracker,
    Position { state, cursor }: Position,
) -> Result<bool> {
    if cursor.in_text() {
        // If the state loops on `a`, the string has infinitely many values, and only finitely many are used.
        return Ok(parser.step(state, b'a', false)? == state);
    } else if !tracker.ends_new_item(cursor) {
        return Ok(false);
    }
    Ok(parser.step(state, b']', false)? != StateId::DEAD
        || parser.step(state, b',', false)? != StateId::DEAD
        || parser.step(state, b'}', false)? != StateId::DEAD)
}

/// Whether this byte can be the opening bracket of a guarded container.
fn opens_guard(parser: &mut Parser, state: StateId, byte: u8) -> Result<bool> {
    Ok(parser.program().has_guards
        && matches!(byte, b'[' | b'{')
        && parser.guarded_terminal_takes(state, byte)?)
}
