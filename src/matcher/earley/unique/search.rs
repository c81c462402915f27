//! Finds a way on that the guards and the Lark lexer allow.
//!
//! The search is depth first, and always tries first the move that would be best by the rules alone, so it
//! seldom backtracks.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Move, Position, UniqueFilter};
use crate::error::Result;
use crate::grammar::ir::program::NEVER;
use crate::matcher::earley::parser::{Parser, StateId};

/// A search gives up after this many moves, and as many again for each 100 bytes that it needs.
const SEARCH_MOVES: usize = 20_000;

/// A search for a joint is only a shortcut, so it gives up much sooner.
const JOIN_MOVES: usize = 300;

/// Where a search may stop.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'j> {
    /// The text is complete.
    End,
    /// The same, or no item that is open now can turn out to be a repeat any more.
    NoRepeat,
    /// The same as the last, in a state from which a known ending goes on.
    Join(&'j Joints),
}

/// The states that a known ending passes, and what it writes. A search that joins it writes something else.
pub(crate) struct Joints {
    /// Each with its place in the ending.
    pub(crate) states: FxHashMap<StateId, usize>,
    pub(crate) values: FxHashSet<u64>,
    pub(crate) entries: FxHashSet<u64>,
}

/// A position on the path.
struct Frame {
    position: Position,
    tried: usize,
    /// Each move that has been tried could only lead to a repeat of the open item.
    only_repeats: bool,
}

impl Frame {
    fn new(position: Position) -> Self {
        Self { position, tried: 0, only_repeats: true }
    }
}

pub(super) struct Search<'s, 'f, 'p> {
    filter: &'s mut UniqueFilter<'f>,
    parser: &'s mut Parser<'p>,
    goal: Goal<'s>,
}

impl<'s, 'f, 'p> Search<'s, 'f, 'p> {
    pub(super) fn new(
        filter: &'s mut UniqueFilter<'f>,
        parser: &'s mut Parser<'p>,
        goal: Goal<'s>,
    ) -> Self {
        Self { filter, parser, goal }
    }

    pub(super) fn run(mut self, from: Position) -> Result<Option<Vec<Move>>> {
        let mut moves_left = match self.filter.distance(self.parser, from.state)? {
            NEVER => 0,
            _ if self.is_used_up(from) => 0,
            _ if matches!(self.goal, Goal::Join(_)) => JOIN_MOVES,
            distance => SEARCH_MOVES * (1 + distance as usize / 100),
        };
        let (mut visited, mut path) = (FxHashSet::default(), Vec::new());
        let mut stack = vec![Frame::new(from)];
        while let Some(frame) = stack.last_mut() {
            if self.is_goal(frame.position, path.last()) {
                return Ok(Some(path));
            } else if moves_left == 0 {
                break;
            }
            // Always the first of equal moves would write "a", "aa", "aaa" and so on. With one at random,
            // the length of N distinct values grows as N log N.
            let Position { state, cursor } = frame.position;
            let noise = cursor.may_repeat().then(|| cursor.noise());
            let Some(step) = self.filter.memo.moves.nth(self.parser, state, frame.tried, noise)?
            else {
                let used_up = &mut self.filter.memo.used_up;
                let is_used_up = frame.only_repeats && used_up.note(self.parser, frame.position);
                stack.pop();
                path.pop();
                if let Some(parent) = stack.last_mut() {
                    parent.only_repeats &= is_used_up;
                }
                continue;
            };
            frame.tried += 1;
            moves_left -= 1;
            match self.try_move(frame, step)? {
                Some(next) if self.is_used_up(next) => {}
                Some(next) if self.takes_from_joined(frame.position, next) => {
                    frame.only_repeats = false
                }
                Some(next) if visited.insert((next.state, next.cursor.meaning())) => {
                    stack.push(Frame::new(next));
                    path.push(step);
                }
                Some(_) => frame.only_repeats = false,
                None => {}
            }
        }
        Ok(None)
    }

    fn is_goal(&self, Position { state, cursor }: Position, last_move: Option<&Move>) -> bool {
        // A number is known to be new only at the comma after it, where the next item may repeat again.
        let has_settled = last_move == Some(&Move::Byte(b',')) && cursor.follows_new_entry();
        let is_new = !cursor.may_repeat() || has_settled;
        self.parser.is_accepting(state)
            || match self.goal {
                Goal::End => false,
                Goal::NoRepeat => is_new,
                Goal::Join(joints) => {
                    is_new
                        && joints.states.contains_key(&state)
                        && !cursor.open_text().is_some_and(|text| joints.values.contains(&text))
                }
            }
    }

    /// Whether a move has finished an entry that the ending to join has too.
    fn takes_from_joined(&self, from: Position, to: Position) -> bool {
        let Goal::Join(joints) = self.goal else { return false };
        let finished = self.filter.tracker.entries_between(from.cursor, to.cursor);
        finished.iter().any(|entry| joints.entries.contains(entry))
    }

    fn is_used_up(&self, position: Position) -> bool {
        self.filter.memo.used_up.contains(self.parser, self.filter.tracker, position)
    }

    fn try_move(&mut self, frame: &Frame, step: Move) -> Result<Option<Position>> {
        self.parser.spend(1)?;
        let cursor = frame.position.cursor;
        match step {
            // Whitespace between JSON's tokens changes no value, so it can't avoid a repeat. It is tried
            // only where it is the shortest way.
            Move::Byte(b' ' | b'\t' | b'\r' | b'\n')
                if frame.tried > 1 && cursor.is_on() && !cursor.in_string() =>
            {
                Ok(None)
            }
            Move::Byte(byte) => self.filter.push(self.parser, frame.position, byte),
            Move::Token(token) => self.filter.advance(self.parser, frame.position, token),
        }
    }
}
