//! The order in which a search tries the moves from a state.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::grammar::ir::program::Cost;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::parser::{Costs, Next, Parser, StateId, Unit};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

define_list_id! {
    struct MoveListId;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Move {
    Byte(u8),
    Token(TokenId),
}

/// A move in a ranking, with the range of the moves that tie with it.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Ranked {
    step: Move,
    first_tie: u16,
    ties: u16,
}

pub(crate) struct Moves {
    costs: Costs,
    /// The first move of the shortest ending, if it is allowed. Most searches need no other, and so no ranking.
    straight: FxHashMap<StateId, Option<Move>>,
    rankings: FxHashMap<StateId, MoveListId>,
    lists: Lists<MoveListId, Ranked>,
}

impl Default for Moves {
    fn default() -> Self {
        Self {
            costs: Costs::new(Unit::Bytes),
            straight: FxHashMap::default(),
            rankings: FxHashMap::default(),
            lists: Lists::default(),
        }
    }
}

impl Moves {
    pub(crate) fn distance(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.costs.of_state(parser, state)
    }

    /// The move to try from `state` after `tried` others. `noise` rotates each range of tied moves by a
    /// pseudo-random amount. Without `noise`, the `straight` move comes first and again in the ranking.
    pub(super) fn nth(
        &mut self,
        parser: &mut Parser,
        state: StateId,
        mut tried: usize,
        noise: Option<u64>,
    ) -> Result<Option<Move>> {
        if noise.is_none()
            && let Some(straight) = self.straight(parser, state)?
        {
            if tried == 0 {
                return Ok(Some(straight));
            }
            tried -= 1;
        }
        let list = self.ranking(parser, state)?;
        let moves = self.lists.get(list);
        let Some(&Ranked { first_tie, ties, .. }) = moves.get(tried) else { return Ok(None) };
        let (first_tie, ties) = (usize::from(first_tie), usize::from(ties));
        let shift = (noise.unwrap_or(0) % ties as u64) as usize;
        Ok(Some(moves[first_tie + (tried - first_tie + shift) % ties].step))
    }

    fn straight(&mut self, parser: &mut Parser, state: StateId) -> Result<Option<Move>> {
        if let Some(&known) = self.straight.get(&state) {
            return Ok(known);
        }
        let ((distance, ways), mut bytes) = (self.costs.cheapest(parser, state)?, Vec::new());
        for way in ways {
            if let Next::Terminal(terminal) = way {
                bytes.extend(parser.shortest_byte(terminal.rest)?);
            }
        }
        let mut straight = None;
        if let Some(byte) = bytes.into_iter().min() {
            let next = parser.step(state, byte, false)?;
            if next != StateId::DEAD && self.distance(parser, next)? < distance {
                straight = Some(Move::Byte(byte));
            }
        }
        self.straight.insert(state, straight);
        Ok(straight)
    }

    /// Orders the moves by the distance after them. Among equals, lower-case letters come first and then
    /// other visible characters, so that made-up text is readable.
    fn ranking(&mut self, parser: &mut Parser, state: StateId) -> Result<MoveListId> {
        if let Some(&known) = self.rankings.get(&state) {
            return Ok(known);
        }
        let mut ranked = Vec::new();
        for byte in parser.first_bytes(state).iter() {
            let next = parser.step(state, byte, false)?;
            if next != StateId::DEAD {
                let oddness = (!byte.is_ascii_lowercase(), !byte.is_ascii_graphic());
                ranked.push(((self.distance(parser, next)?, oddness), Move::Byte(byte)));
            }
        }
        for active in parser.chart().tokens(state).to_vec() {
            if let Some(token) = parser.grammar().token_terminal(active.terminal).iter().next() {
                let next = parser.step_token(state, token)?;
                ranked.push(((self.distance(parser, next)?, (false, false)), Move::Token(token)));
            }
        }
        ranked.sort_unstable();
        let mut moves = Vec::with_capacity(ranked.len());
        // There can be more token terminals than a `u16` counts, but a few are enough to choose from.
        ranked.truncate(u16::MAX.into());
        for equals in ranked.chunk_by(|a, b| a.0 == b.0) {
            let (first_tie, ties) = (moves.len() as u16, equals.len() as u16);
            moves.extend(equals.iter().map(|&(_, step)| Ranked { step, first_tie, ties }));
        }
        let list = self.lists.intern(&moves);
        self.rankings.insert(state, list);
        Ok(list)
    }

    pub(crate) fn bytes(&self) -> usize {
        self.costs.bytes()
            + map_bytes(&self.straight)
            + map_bytes(&self.rankings)
            + self.lists.bytes()
    }
}
