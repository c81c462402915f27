//! Where the tokens of a state's mask lead.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::finder::Finder;
use crate::error::Result;
use crate::grammar::ir::program::Cost;
use crate::matcher::earley::parser::{ActiveTerminal, Parser, StateId};
use crate::matcher::earley::trie::{TokenSet, TokenSetBuilder};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

/// The successors of one chart's states.
#[derive(Default)]
pub(super) struct Successors {
    by_state: FxHashMap<StateId, Vec<(StateId, TokenSet)>>,
    /// The memory of the lists in `by_state`.
    list_bytes: usize,
    highest_costs: FxHashMap<StateId, Cost>,
}

impl Successors {
    /// The state's mask, less the end tokens, split by the state that each token leads to. The first
    /// call for a state tries each of its tokens.
    pub(super) fn of(
        &mut self,
        parser: &mut Parser,
        state: StateId,
    ) -> Result<Vec<(StateId, TokenSet)>> {
        if let Some(known) = self.by_state.get(&state) {
            return Ok(known.clone());
        }
        let mask = parser.mask(state)?;
        let mut parts: IndexMap<StateId, TokenSetBuilder, FxBuildHasher> = IndexMap::default();
        for token in without_end_tokens(parser, mask) {
            parts.entry(parser.step_token(state, token)?).or_default().add_tokens([token]);
        }
        let words = parser.grammar().trie().mask_words();
        let store = |(next, tokens)| (next, parser.sets_mut().store(tokens, words));
        let successors: Vec<_> = parts.into_iter().map(store).collect();
        self.list_bytes += size_of_val(&successors[..]);
        self.by_state.insert(state, successors.clone());
        Ok(successors)
    }

    /// In a context-free program, no token leads from `state` to a state with a higher cost than this.
    /// Only the few tokens that pass the end of a terminal are tried one by one.
    pub(super) fn highest_cost(
        &mut self,
        parser: &mut Parser,
        finder: &mut Finder,
        state: StateId,
    ) -> Result<Cost> {
        if let Some(&known) = self.highest_costs.get(&state) {
            return Ok(known);
        }
        let (mut highest, mut next_states) = (0, Vec::new());
        for active in parser.chart().tokens(state).to_vec() {
            next_states.push(parser.resume(&[active.context], false)?);
        }
        for terminal in parser.chart().terminals(state).to_vec() {
            for rest in parser.scanner().end_states(terminal.rest)? {
                let cost = finder.cost_through(parser, ActiveTerminal { rest, ..terminal })?;
                highest = highest.max(cost);
            }
            let past_end = parser.tokens_past_end(terminal)?;
            for token in without_end_tokens(parser, past_end) {
                next_states.push(parser.step_token(state, token)?);
            }
        }
        next_states.sort_unstable();
        next_states.dedup();
        for next in next_states {
            highest = highest.max(finder.cost(parser, next)?);
        }
        self.highest_costs.insert(state, highest);
        Ok(highest)
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.by_state) + self.list_bytes + map_bytes(&self.highest_costs)
    }
}

fn without_end_tokens(parser: &Parser, tokens: TokenSet) -> Vec<TokenId> {
    parser.sets().iter(tokens).filter(|&token| !parser.grammar().is_end_token(token)).collect()
}
