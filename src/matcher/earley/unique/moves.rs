//! The order in which a search tries the ways on from a state.

use rustc_hash::FxHashMap;

use crate::error::Result;
use crate::grammar::ir::program::Cost;
use crate::matcher::earley::lists::{Lists, define_list_id};
use crate::matcher::earley::parser::{Costs, Parser, StateId, Unit};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

define_list_id! {
    struct MoveListId;
}

/// One step of a text: a byte, or a token that matches a token terminal.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Move {
    Byte(u8),
    Token(TokenId),
}

/// The moves from the states of one chart, each list with the most promising first.
pub(crate) struct Moves {
    costs: Costs,
    by_state: FxHashMap<StateId, MoveListId>,
    lists: Lists<MoveListId, Move>,
}

impl Default for Moves {
    fn default() -> Self {
        Self {
            costs: Costs::new(Unit::Bytes),
            by_state: FxHashMap::default(),
            lists: Lists::default(),
        }
    }
}

impl Moves {
    /// The bytes in the shortest way to finish from `state`, by the rules alone.
    pub(crate) fn distance(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.costs.of_state(parser, state)
    }

    /// The moves from `state`, ordered by the distance after them. Among equals, lower-case letters
    /// come first and then other visible characters, so that made-up text is readable.
    pub(super) fn from(&mut self, parser: &mut Parser, state: StateId) -> Result<&[Move]> {
        if let Some(&known) = self.by_state.get(&state) {
            return Ok(self.lists.get(known));
        }
        let mut ranked = Vec::new();
        for byte in parser.first_bytes(state).iter() {
            let next = parser.step(state, byte, false)?;
            if next != StateId::DEAD {
                let oddness = (!byte.is_ascii_lowercase(), !byte.is_ascii_graphic());
                ranked.push((self.distance(parser, next)?, oddness, Move::Byte(byte)));
            }
        }
        for active in parser.chart().tokens(state).to_vec() {
            if let Some(token) = parser.grammar().token_terminal(active.terminal).iter().next() {
                let next = parser.step_token(state, token)?;
                ranked.push((self.distance(parser, next)?, (false, false), Move::Token(token)));
            }
        }
        ranked.sort_unstable();
        let moves: Vec<_> = ranked.into_iter().map(|(.., step)| step).collect();
        let list = self.lists.intern(&moves);
        self.by_state.insert(state, list);
        Ok(self.lists.get(list))
    }

    pub(crate) fn bytes(&self) -> usize {
        self.costs.bytes() + map_bytes(&self.by_state) + self.lists.bytes()
    }
}
