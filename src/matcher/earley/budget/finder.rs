//! Finds short endings. In a context-free program, the cheapest ending by the rules is always valid and depends
//! only on the state, so it is built from [`Costs`] and cached. Guards and the Lark lexer may forbid that
//! ending, so with either, finding an ending takes a search.

use rustc_hash::FxHashMap;

use super::ending::Ending;
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER};
use crate::limits::Limit;
use crate::matcher::earley::parser::{ActiveTerminal, ContextId, Costs, Next, Parser, StateId};
use crate::matcher::earley::unique::{Goal, Move, Position, UniqueFilter};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

/// The least work that it takes to find and spell one byte or token of an ending.
const WORK_PER_MOVE: usize = 16;
/// The rough number of tokens in a segment of an ending. No token spans two segments, so longer segments would
/// save a few tokens, but each new state pays for spelling its first segment.
const SEGMENT_COST: Cost = 128;

#[derive(Default)]
pub(super) struct Finder {
    /// Only for positions outside all guarded containers, where an ending depends on the state alone.
    endings: FxHashMap<StateId, Ending>,
    /// The memory of the segments in `endings`.
    segment_bytes: usize,
}

impl Finder {
    /// Searches for an ending in a program that is not context-free.
    pub(super) fn search(
        &mut self,
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        from: Position,
    ) -> Result<Option<Ending>> {
        if !from.cursor.is_on()
            && let Some(known) = self.endings.get(&from.state)
        {
            return Ok(Some(known.clone()));
        }
        let length = filter.distance(parser, from.state)?;
        if !can_be_written(parser, length)? {
            return Ok(None);
        }
        let Some(moves) = filter.search(parser, from, Goal::End)? else { return Ok(None) };
        let Some(tokens) = spell(parser, &moves)? else { return Ok(None) };
        if from.cursor.is_on() {
            return Ok(Some(tokens[..].into()));
        }
        Ok(Some(self.remember(from.state, &tokens, Ending::default())))
    }

    /// The ending of a state in a context-free program, in at most as many tokens as `costs` predict. Spells
    /// one segment after another, until it reaches a state whose ending is cached.
    pub(super) fn read_off(
        &mut self,
        parser: &mut Parser,
        costs: &mut Costs,
        mut state: StateId,
    ) -> Result<Option<Ending>> {
        let length = costs.of_state(parser, state)?;
        if !can_be_written(parser, length)? {
            return Ok(None);
        }
        let mut segments = Vec::new();
        while !parser.is_accepting(state) && !self.endings.contains_key(&state) {
            let Some((tokens, next)) = segment(parser, costs, state)? else { return Ok(None) };
            segments.push((state, tokens));
            state = next;
        }
        let last = self.endings.get(&state).cloned().unwrap_or_default();
        let prepend = |then, (state, tokens): (_, Vec<_>)| self.remember(state, &tokens, then);
        Ok(Some(segments.into_iter().rev().fold(last, prepend)))
    }

    fn remember(&mut self, state: StateId, tokens: &[TokenId], then: Ending) -> Ending {
        let ending = then.preceded_by(tokens);
        self.segment_bytes += Ending::SEGMENT_BYTES + size_of_val(tokens);
        self.endings.insert(state, ending.clone());
        ending
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.endings) + self.segment_bytes
    }
}

/// Whether `length` is finite. Fails early if spelling that much would exceed the work limit.
fn can_be_written(parser: &Parser, length: Cost) -> Result<bool> {
    if length != NEVER {
        let work = (length as usize).saturating_mul(WORK_PER_MOVE);
        parser.program().rules.limits.check(Limit::MaskWork, work)?;
    }
    Ok(length != NEVER)
}

/// Spells the first segment of the cheapest ending, and gives the state after it. A segment ends where the
/// remaining cost falls below a multiple of [`SEGMENT_COST`], or after a piece of a long terminal. So two
/// endings that merge are cut at the same state, and share all later segments.
fn segment(
    parser: &mut Parser,
    costs: &mut Costs,
    mut state: StateId,
) -> Result<Option<(Vec<TokenId>, StateId)>> {
    let mut moves = Vec::new();
    let floor = costs.of_state(parser, state)? / SEGMENT_COST * SEGMENT_COST;
    while !parser.is_accepting(state) {
        let (cost, ways) = costs.cheapest(parser, state)?;
        if cost < floor {
            break;
        }
        let Some(FirstWays { first, ended, going_on }) = FirstWays::among(parser, &ways)? else {
            return Ok(None);
        };
        moves.extend(first);
        parser.spend(8 * ways.len())?;
        state = parser.after_ending(ended, going_on.clone())?;
        if !going_on.is_empty() {
            break;
        }
    }
    Ok(spell(parser, &moves)?.map(|tokens| (tokens, state)))
}

/// Of some equally cheap ways, those whose moves come first in alphabetical order. All of them are followed,
/// so that later text decides among them.
struct FirstWays {
    first: Vec<Move>,
    /// The contexts of the terminals that those moves end, and what is left of longer terminals.
    ended: Vec<ContextId>,
    going_on: Vec<ActiveTerminal>,
}

impl FirstWays {
    fn among(parser: &mut Parser, ways: &[Next]) -> Result<Option<Self>> {
        let mut all: Vec<(Vec<Move>, _, _)> = Vec::new();
        for &way in ways {
            all.push(match way {
                Next::Token(active) => {
                    let token = parser.grammar().token_terminal(active.terminal).iter().next();
                    (Vec::from_iter(token.map(Move::Token)), active.context, None)
                }
                Next::Terminal(active) => {
                    let (text, rest) = parser.shortest_piece(active.rest)?;
                    (text.into_iter().map(Move::Byte).collect(), active.context, rest)
                }
            });
        }
        let Some(first) = all.iter().map(|(moves, ..)| moves).min().cloned() else {
            return Ok(None);
        };
        let (mut ended, mut going_on) = (Vec::new(), Vec::new());
        for (_, context, rest) in all.into_iter().filter(|(moves, ..)| *moves == first) {
            match rest {
                Some(rest) => going_on.push(ActiveTerminal { rest, context }),
                None => ended.push(context),
            }
        }
        Ok(Some(Self { first, ended, going_on }))
    }
}

/// The moves as tokens, with each run of bytes in as few as possible.
pub(super) fn spell(parser: &mut Parser, moves: &[Move]) -> Result<Option<Vec<TokenId>>> {
    parser.spend(moves.len() * 2)?;
    let grammar = parser.grammar();
    let mut tokens = Vec::new();
    for run in moves.chunk_by(|a, b| matches!((a, b), (Move::Byte(_), Move::Byte(_)))) {
        let mut text = Vec::new();
        for &step in run {
            match step {
                Move::Byte(byte) => text.push(byte),
                // An end token follows every ending anyway, so it is left out here.
                Move::Token(token) if grammar.is_end_token(token) => {}
                Move::Token(token) => tokens.push(token),
            }
        }
        let Some(spelled) = grammar.trie.spell(&text) else { return Ok(None) };
        tokens.extend(spelled);
    }
    Ok(Some(tokens))
}
