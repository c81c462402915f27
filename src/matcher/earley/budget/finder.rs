//! Finds short endings.
//!
//! In a context-free program, the cheapest way by the rules is always allowed, and depends on the
//! state alone. So it is read off the costs, and remembered. With guards or the Lark lexer that way may
//! be forbidden, and each ending takes a search.

use rustc_hash::FxHashMap;

use super::ending::Ending;
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER};
use crate::limits::Limit;
use crate::matcher::earley::parser::{ActiveTerminal, Costs, Next, Parser, StateId, Unit};
use crate::matcher::earley::unique::{Goal, Move, Position, UniqueFilter};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

/// The least work that it takes to find and spell one byte or token of an ending.
const WORK_PER_MOVE: usize = 16;
/// An ending is spelled in segments of about this many tokens. No token spans two segments, so longer
/// ones would save a few tokens. But the first segment is spelled again for each state.
const SEGMENT_COST: Cost = 128;

/// The endings of one chart's states.
pub(super) struct Finder {
    costs: Costs,
    /// Only in a context-free program.
    endings: FxHashMap<StateId, Ending>,
    /// The memory of the segments in `endings`.
    segment_bytes: usize,
}

impl Default for Finder {
    fn default() -> Self {
        Self { costs: Costs::new(Unit::Tokens), endings: FxHashMap::default(), segment_bytes: 0 }
    }
}

impl Finder {
    /// In a context-free program, the ending that [`Self::find`] gives has at most this many tokens.
    pub(super) fn cost(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.costs.of_state(parser, state)
    }

    /// The same for an ending that finishes this terminal first.
    pub(super) fn cost_through(
        &mut self,
        parser: &mut Parser,
        terminal: ActiveTerminal,
    ) -> Result<Cost> {
        self.costs.through(parser, terminal)
    }

    /// A short ending, though not always the shortest.
    pub(super) fn find(
        &mut self,
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        from: Position,
    ) -> Result<Option<Ending>> {
        let program = parser.program();
        let length = if program.is_context_free() {
            self.cost(parser, from.state)?
        } else {
            filter.distance(parser, from.state)?
        };
        if length == NEVER {
            return Ok(None);
        }
        // An ending that is too long to write out is refused before any of that work is done.
        program
            .rules
            .limits
            .check(Limit::MaskWork, (length as usize).saturating_mul(WORK_PER_MOVE))?;
        if program.is_context_free() {
            return self.cheapest_ending(parser, from.state);
        }
        let Some(moves) = filter.search(parser, from, Goal::End)? else { return Ok(None) };
        Ok(spell(parser, &moves)?.as_deref().map(Ending::from))
    }

    /// Spells segment after segment, until it reaches a state whose ending is known.
    fn cheapest_ending(
        &mut self,
        parser: &mut Parser,
        mut state: StateId,
    ) -> Result<Option<Ending>> {
        let mut segments = Vec::new();
        while !parser.is_accepting(state) && !self.endings.contains_key(&state) {
            let Some((tokens, next)) = self.segment(parser, state)? else { return Ok(None) };
            segments.push((state, tokens));
            state = next;
        }
        let mut ending = self.endings.get(&state).cloned().unwrap_or_default();
        for (state, tokens) in segments.into_iter().rev() {
            ending = ending.preceded_by(&tokens);
            self.segment_bytes += Ending::SEGMENT_BYTES + size_of_val(&tokens[..]);
            self.endings.insert(state, ending.clone());
        }
        Ok(Some(ending))
    }

    /// The tokens of the cheapest terminals from `state` on, and the state that they lead to.
    ///
    /// It stops where the remaining cost falls below a multiple of [`SEGMENT_COST`]. Two endings that
    /// run together therefore stop at the same state, and share all segments after it.
    fn segment(
        &mut self,
        parser: &mut Parser,
        mut state: StateId,
    ) -> Result<Option<(Vec<TokenId>, StateId)>> {
        let mut moves = Vec::new();
        let floor = self.cost(parser, state)? / SEGMENT_COST * SEGMENT_COST;
        while !parser.is_accepting(state) {
            let Some((cost, next)) = self.costs.cheapest(parser, state)? else { return Ok(None) };
            if cost < floor {
                break;
            }
            let context = match next {
                Next::Token(active) => {
                    let token = parser.grammar().token_terminal(active.terminal).iter().next();
                    moves.extend(token.map(Move::Token));
                    active.context
                }
                Next::Terminal(active) => {
                    moves.extend(parser.shortest_text(active.rest)?.into_iter().map(Move::Byte));
                    active.context
                }
            };
            parser.spend(8)?;
            state = parser.resume(&[context], false)?;
        }
        Ok(spell(parser, &moves)?.map(|tokens| (tokens, state)))
    }

    pub(super) fn bytes(&self) -> usize {
        self.costs.bytes() + map_bytes(&self.endings) + self.segment_bytes
    }
}

/// The moves as tokens, with each run of bytes in as few as possible.
fn spell(parser: &mut Parser, moves: &[Move]) -> Result<Option<Vec<TokenId>>> {
    parser.spend(moves.len() * 2)?;
    let grammar = parser.grammar();
    let mut tokens = Vec::new();
    for run in moves.chunk_by(|a, b| matches!((a, b), (Move::Byte(_), Move::Byte(_)))) {
        let mut text = Vec::new();
        for &step in run {
            match step {
                Move::Byte(byte) => text.push(byte),
                // An end token that the grammar names is the one that follows every ending anyway.
                Move::Token(token) if grammar.is_end_token(token) => {}
                Move::Token(token) => tokens.push(token),
            }
        }
        let Some(spelled) = grammar.trie().spell(&text) else { return Ok(None) };
        tokens.extend(spelled);
    }
    Ok(Some(tokens))
}
