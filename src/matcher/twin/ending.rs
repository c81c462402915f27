//! Short ways to finish a text, and text that must come next.

use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{NO_STATE, StateId};
use super::costs::Unit;
use super::plan::Plan;
use super::runner::{Position, Runner};
use super::slices::{Slices, table_bytes};
use super::token_set::TokenSet;
use crate::error::Result;
use crate::grammar::program::{Cost, NEVER};
use crate::limits::Limit;
use crate::vocab::TokenId;

/// A search gives up after this many steps, and as many again for each 100 bytes that it needs.
const SEARCH_STEPS: usize = 20_000;
/// The least that it takes to find and spell one piece of an ending.
const WORK_PER_PIECE: usize = 16;
/// An ending is spelled in legs of about this cost. No token spans two, so longer ones would save
/// a few tokens, but the first leg is spelled anew for each state.
const LEG_COST: Cost = 128;
/// More forced text than this is left for the next call.
const MOST_FORCED_BYTES: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum Piece {
    Byte(u8),
    Token(TokenId),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Goal {
    End,
    /// No open item can turn out to be a repeat any more.
    OutOfRisk,
}

/// What is remembered about endings and budgets.
#[derive(Default)]
pub(super) struct Endings {
    /// By state, a list in `pieces`: what can come next, the most promising first.
    ways: FxHashMap<StateId, u32>,
    pieces: Slices<Piece>,
    /// Each state's ending, in a context-free program.
    plans: FxHashMap<StateId, Plan>,
    /// The state that each token of a state's mask leads to.
    pub(super) successors: FxHashMap<StateId, Vec<(StateId, TokenSet)>>,
    /// By state: no token leads to a state that costs more tokens.
    pub(super) worst: FxHashMap<StateId, Cost>,
    /// Of the lists inside `plans` and `successors`.
    pub(super) list_bytes: usize,
}

impl Endings {
    pub(super) fn bytes(&self) -> usize {
        let tables =
            table_bytes(&self.ways) + table_bytes(&self.plans) + table_bytes(&self.successors);
        tables + table_bytes(&self.worst) + self.pieces.bytes() + self.list_bytes
    }
}

impl Runner<'_> {
    pub(super) fn endings(&mut self) -> &mut Endings {
        self.chart.memo.endings.get_or_insert_default()
    }

    /// Tokens after which the text may end.
    pub(super) fn ending(&mut self, position: Position) -> Result<Option<Plan>> {
        let unit = if self.program.is_context_free() { Unit::Tokens } else { Unit::Bytes };
        let length = self.cost(position.state, unit)?;
        if length == NEVER {
            return Ok(None);
        }
        // One that is too long to write out is refused at once.
        let work = (length as usize).saturating_mul(WORK_PER_PIECE);
        self.program.rules.limits.check(Limit::MaskWork, work)?;
        if unit == Unit::Tokens {
            return self.cheapest_ending(position.state);
        }
        let Some(pieces) = self.search(position, Goal::End)? else { return Ok(None) };
        Ok(self.spell(&pieces)?.as_deref().map(Plan::from))
    }

    /// Goes leg by leg until it meets a state whose ending is known.
    fn cheapest_ending(&mut self, mut state: StateId) -> Result<Option<Plan>> {
        let mut legs = Vec::new();
        while !self.is_accepting(state) && !self.endings().plans.contains_key(&state) {
            let Some((tokens, next)) = self.leg(state)? else { return Ok(None) };
            legs.push((state, tokens));
            state = next;
        }
        let endings = self.endings();
        let mut plan = endings.plans.get(&state).cloned().unwrap_or_default();
        for (state, tokens) in legs.into_iter().rev() {
            plan = plan.preceded_by(&tokens);
            endings.list_bytes += Plan::LEG_BYTES + size_of_val(&tokens[..]);
            endings.plans.insert(state, plan.clone());
        }
        Ok(Some(plan))
    }

    /// The tokens of the cheapest terminals from `state` on, and the state that they lead to. It
    /// stops where the cost passes a multiple of [`LEG_COST`], so ways that meet stop at one state.
    fn leg(&mut self, mut state: StateId) -> Result<Option<(Vec<TokenId>, StateId)>> {
        let mut pieces = Vec::new();
        let floor = self.cost(state, Unit::Tokens)? / LEG_COST * LEG_COST;
        while !self.is_accepting(state) {
            let Some((cost, thread, is_token)) = self.cheapest(state, Unit::Tokens)? else {
                return Ok(None);
            };
            if cost < floor {
                break;
            }
            if is_token {
                let token = self.token_terminals[thread.terminal as usize].iter().next();
                pieces.extend(token.map(Piece::Token));
            } else {
                pieces.extend(self.lexicon.shortest(thread.terminal)?.into_iter().map(Piece::Byte));
            }
            self.lexicon.spend(8)?;
            state = self.resume(&[thread.context], false)?;
        }
        Ok(self.spell(&pieces)?.map(|tokens| (tokens, state)))
    }

    fn spell(&mut self, pieces: &[Piece]) -> Result<Option<Vec<TokenId>>> {
        self.lexicon.spend(pieces.len() * 2)?;
        let mut tokens = Vec::new();
        for run in pieces.chunk_by(|a, b| matches!((a, b), (Piece::Byte(_), Piece::Byte(_)))) {
            if let [Piece::Token(token)] = *run {
                // The end token that the caller adds anyway can be the one that a grammar names.
                tokens.extend((!self.vocabulary.end_tokens().contains(&token)).then_some(token));
                continue;
            }
            let text: Vec<u8> = run
                .iter()
                .filter_map(|piece| if let Piece::Byte(byte) = piece { Some(*byte) } else { None })
                .collect();
            let Some(spelled) = self.trie.spell(&text) else { return Ok(None) };
            tokens.extend(spelled);
        }
        Ok(Some(tokens))
    }

    /// Depth first, always trying the way that is shortest if guards are left aside.
    pub(super) fn search(&mut self, from: Position, goal: Goal) -> Result<Option<Vec<Piece>>> {
        let length = self.cost(from.state, Unit::Bytes)?;
        let mut steps_left =
            if length == NEVER { 0 } else { SEARCH_STEPS * (1 + length as usize / 100) };
        let mut visited = FxHashSet::default();
        let mut path = Vec::new();
        // Each position on the path, with the number of ways tried from it.
        let mut stack = vec![(from, 0)];
        while let Some((position, tried)) = stack.last_mut() {
            let position = *position;
            if self.is_accepting(position.state)
                || goal == Goal::OutOfRisk && !position.cursor.at_risk
            {
                return Ok(Some(path));
            }
            let ways = self.ways(position.state)?;
            let Some(&piece) =
                self.endings().pieces.get(ways).get(*tried).filter(|_| steps_left > 0)
            else {
                stack.pop();
                path.pop();
                continue;
            };
            *tried += 1;
            steps_left -= 1;
            self.lexicon.spend(1)?;
            let next = match piece {
                // Blanks between JSON's tokens help only where they are the shortest way.
                Piece::Byte(b' ' | b'\t' | b'\r' | b'\n')
                    if *tried > 1 && position.cursor.is_on() && !position.cursor.in_string() =>
                {
                    None
                }
                Piece::Byte(byte) => self.push(position, byte)?,
                Piece::Token(token) => self.advance(position, token)?,
            };
            if let Some(next) =
                next.filter(|next| visited.insert((next.state, next.cursor.meaning())))
            {
                stack.push((next, 0));
                path.push(piece);
            }
        }
        Ok(None)
    }

    fn ways(&mut self, state: StateId) -> Result<u32> {
        if let Some(&known) = self.endings().ways.get(&state) {
            return Ok(known);
        }
        let mut ways = Vec::new();
        for byte in self.first_bytes(state).iter() {
            let next = self.step(state, byte, false)?;
            if next != NO_STATE {
                let looks = (!byte.is_ascii_lowercase(), !byte.is_ascii_graphic());
                ways.push((self.cost(next, Unit::Bytes)?, looks, Piece::Byte(byte)));
            }
        }
        for thread in self.chart.tokens(state).to_vec() {
            let Some(token) = self.token_terminals[thread.terminal as usize].iter().next() else {
                continue;
            };
            let next = self.step_token(state, token)?;
            ways.push((self.cost(next, Unit::Bytes)?, (false, false), Piece::Token(token)));
        }
        ways.sort_unstable();
        let pieces: Vec<_> = ways.into_iter().map(|(.., piece)| piece).collect();
        let endings = self.endings();
        let list = endings.pieces.intern(&pieces);
        endings.ways.insert(state, list);
        Ok(list)
    }

    pub(super) fn forced_bytes(&mut self, mut position: Position) -> Result<Vec<u8>> {
        let mut forced = Vec::new();
        while forced.len() < MOST_FORCED_BYTES
            && !self.is_accepting(position.state)
            && self.chart.tokens(position.state).is_empty()
        {
            let mut only = None;
            for byte in self.first_bytes(position.state).iter() {
                if let Some(next) = self.push(position, byte)?
                    && self.has_way_on(next)?
                    && only.replace(byte).is_some()
                {
                    return Ok(forced);
                }
            }
            // Again, since trying the other bytes has overwritten the tracker's logs.
            let Some(next) = only.map(|byte| self.push(position, byte)).transpose()?.flatten()
            else {
                break;
            };
            forced.extend(only);
            position = next;
        }
        Ok(forced)
    }
}
