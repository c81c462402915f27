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
mod tracker;

use rustc_hash::FxHashSet;

pub(crate) use self::mask::{remove_repeats, tokens_that_may_repeat};
pub(crate) use self::moves::{Move, Moves};
pub(crate) use self::tracker::{Cursor, Tracker};
use super::parser::{Parser, StateId};
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER};
use crate::vocab::TokenId;

/// A search gives up after this many moves, and as many again for each 100 bytes that it needs.
const SEARCH_MOVES: usize = 20_000;

/// All that a text so far means for what may follow. Without guards, the cursor is always off.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Position {
    pub(crate) state: StateId,
    pub(crate) cursor: Cursor,
}

/// Where a search may stop.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Goal {
    /// The text is complete.
    End,
    /// The same, or no open item can turn out to be a repeat any more.
    NoRepeat,
}

/// Moves the parser and the tracker together, for the length of one call into a cache.
///
/// Each method that takes a [`Position`] invalidates the positions after it; see [`Tracker`].
pub(crate) struct UniqueFilter<'a> {
    tracker: &'a mut Tracker,
    moves: &'a mut Moves,
}

impl<'a> UniqueFilter<'a> {
    pub(crate) fn new(tracker: &'a mut Tracker, moves: &'a mut Moves) -> Self {
        Self { tracker, moves }
    }

    /// The position after a byte, unless the grammar or a guard refuses that byte itself. The position
    /// may still be a dead end; see [`Self::can_continue`].
    pub(crate) fn push(
        &mut self,
        parser: &mut Parser,
        from: Position,
        byte: u8,
    ) -> Result<Option<Position>> {
        let mut cursor = from.cursor;
        if cursor.is_on() || opens_guard(parser, from.state, byte)? {
            parser.spend(2)?;
            let Some(next) = self.tracker.push(cursor, byte) else { return Ok(None) };
            cursor = next;
        }
        let state = parser.step(from.state, byte, cursor.is_repeat())?;
        if cursor.is_on() && !parser.is_inside_guard(state) {
            cursor = cursor.off();
        }
        Ok((state != StateId::DEAD).then_some(Position { state, cursor }))
    }

    /// The position after a token that isn't an end token, if the text can be finished from there.
    pub(crate) fn advance(
        &mut self,
        parser: &mut Parser,
        from: Position,
        token: TokenId,
    ) -> Result<Option<Position>> {
        let next = if parser.program().has_guards {
            let refused = Position { state: StateId::DEAD, cursor: from.cursor.off() };
            let as_text = self.advance_as_text(parser, from, token)?.unwrap_or(refused);
            Position {
                state: parser.with_token_terminals(from.state, token, as_text.state)?,
                ..as_text
            }
        } else {
            Position { state: parser.step_token(from.state, token)?, ..from }
        };
        Ok((next.state != StateId::DEAD).then_some(next))
    }

    fn advance_as_text(
        &mut self,
        parser: &mut Parser,
        mut position: Position,
        token: TokenId,
    ) -> Result<Option<Position>> {
        let text = parser.grammar().vocabulary().text_bytes(token);
        for &byte in text {
            let Some(next) = self.push(parser, position, byte)? else { return Ok(None) };
            position = next;
        }
        Ok((!text.is_empty() && self.can_continue(parser, position)?).then_some(position))
    }

    /// Whether the open items can be finished without repeating earlier ones.
    pub(crate) fn can_continue(&mut self, parser: &mut Parser, position: Position) -> Result<bool> {
        Ok(!position.cursor.may_repeat()
            || self.search(parser, position, Goal::NoRepeat)?.is_some())
    }

    /// The bytes in the shortest way to finish from `state`, if guards are left aside.
    pub(crate) fn distance(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.moves.distance(parser, state)
    }

    /// Moves that lead from a position to the goal. The search is depth first, and always tries first
    /// the move that would be best without guards, so it seldom backtracks.
    pub(crate) fn search(
        &mut self,
        parser: &mut Parser,
        from: Position,
        goal: Goal,
    ) -> Result<Option<Vec<Move>>> {
        let mut moves_left = match self.distance(parser, from.state)? {
            NEVER => 0,
            distance => SEARCH_MOVES * (1 + distance as usize / 100),
        };
        let mut visited = FxHashSet::default();
        let mut path = Vec::new();
        // Each position on the path, with the number of moves that have been tried from it.
        let mut stack = vec![(from, 0)];
        while let Some((position, tried)) = stack.last_mut() {
            let Position { state, cursor } = *position;
            if parser.is_accepting(state) || goal == Goal::NoRepeat && !cursor.may_repeat() {
                return Ok(Some(path));
            }
            if moves_left == 0 {
                break;
            }
            let Some(&step) = self.moves.from(parser, state)?.get(*tried) else {
                stack.pop();
                path.pop();
                continue;
            };
            *tried += 1;
            moves_left -= 1;
            parser.spend(1)?;
            let next = match step {
                // Whitespace between JSON's tokens changes no value, so it can't avoid a repeat. It is
                // tried only where it is the shortest way.
                Move::Byte(b' ' | b'\t' | b'\r' | b'\n')
                    if *tried > 1 && cursor.is_on() && !cursor.in_string() =>
                {
                    None
                }
                Move::Byte(byte) => self.push(parser, *position, byte)?,
                Move::Token(token) => self.advance(parser, *position, token)?,
            };
            if let Some(next) = next
                && visited.insert((next.state, next.cursor.meaning()))
            {
                stack.push((next, 0));
                path.push(step);
            }
        }
        Ok(None)
    }
}

/// Whether this byte can be the opening bracket of a guarded container.
fn opens_guard(parser: &mut Parser, state: StateId, byte: u8) -> Result<bool> {
    Ok(parser.program().has_guards
        && matches!(byte, b'[' | b'{')
        && parser.guarded_terminal_takes(state, byte)?)
}
