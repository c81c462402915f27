//! A depth-first search for moves that the guards and the Lark lexer allow, trying the cheapest move first.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Move, Position, UniqueFilter};
use crate::error::Result;
use crate::grammar::ir::program::NEVER;
use crate::matcher::earley::parser::{Parser, StateId};

/// Under the Lark lexer a text may have no ending, and yet go on for ever. So a search for one gives up
/// after this many moves, plus as many again for each 100 bytes of distance. That changes no grammar's mask.
const LEXER_MOVES: usize = 20_000;

/// A search under guards decides which tokens are allowed, so it never gives up. It stops only with the
/// error for `mask-work`. In a long search, each position counts as this much, which bounds its memory.
const WORK_PER_POSITION: usize = 32;
const LONG_SEARCH: usize = 100_000;

/// A search for one of the [`Joints`] is only a shortcut, so it gives up much sooner.
const JOIN_MOVES: usize = 300;

/// Where a search may stop. A complete text meets every goal.
#[derive(Clone, Copy)]
pub(crate) enum Goal<'j> {
    End,
    /// None of the open items can still become a repeat.
    NoRepeat,
    /// One of these states, once the open items can't become repeats or the outermost of them is finished.
    Join(&'j Joints),
}

/// The states at which a search can join a known ending, and the hashes of the values and entries that the
/// ending writes. The search must avoid those, or the joined text would have a repeat.
pub(crate) struct Joints {
    /// Each state, with the number of the ending's tokens that come before it.
    pub(crate) states: FxHashMap<StateId, usize>,
    pub(crate) values: FxHashSet<u64>,
    pub(crate) entries: FxHashSet<u64>,
}

struct Frame {
    position: Position,
    tried: usize,
    /// True while every move tried from here has led only to repeats of the open item.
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
            _ if self.parser.program().lexer.is_none() => usize::MAX,
            distance => LEXER_MOVES * (1 + distance as usize / 100),
        };
        let (mut visited, mut path) = (FxHashSet::default(), Vec::new());
        let mut stack = vec![Frame::new(from)];
        while let Some(frame) = stack.last_mut() {
            if self.is_goal(from, frame.position, path.last()) {
                return Ok(Some(path));
            } else if moves_left == 0 {
                break;
            }
            // Always taking the first of tied moves would write "a", "aa", "aaa" and so on. With a
            // pseudo-random choice, the total length of N distinct values grows only as N log N.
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
                    let is_long = visited.len() > LONG_SEARCH && self.parser.program().has_guards;
                    self.parser.spend(if is_long { WORK_PER_POSITION } else { 0 })?;
                    stack.push(Frame::new(next));
                    path.push(step);
                }
                Some(_) => frame.only_repeats = false,
                None => {}
            }
        }
        Ok(None)
    }

    fn is_goal(
        &self,
        from: Position,
        Position { state, cursor }: Position,
        last_move: Option<&Move>,
    ) -> bool {
        // A number is known to be new only at the comma after it, where the next item may repeat again.
        let has_settled = last_move == Some(&Move::Byte(b',')) && cursor.follows_new_entry();
        let is_new = !cursor.may_repeat() || has_settled;
        self.parser.is_accepting(state)
            || match self.goal {
                Goal::End => false,
                Goal::NoRepeat => is_new,
                Goal::Join(joints) => {
                    let finished = self.filter.tracker.entries_between(from.cursor, cursor);
                    (is_new || !finished.is_empty())
                        && joints.states.contains_key(&state)
                        && !cursor.open_text().is_some_and(|text| joints.values.contains(&text))
                }
            }
    }

    /// Whether a move has finished an entry that the known ending also writes.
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
