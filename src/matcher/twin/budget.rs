//! Allows a token only if an ending still fits in the budget after it.
//!
//! Endings are short, not provably shortest, so the one found after a token can be longer than the
//! rest of the one found before it. The matcher therefore keeps the ending that let it come here
//! as its *plan*, whose first token is always allowed.

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::chart::{StateId, Thread};
use super::costs::Unit;
use super::plan::Plan;
use super::runner::{Position, Runner};
use super::token_set::{Gather, TokenSet};
use crate::error::Result;
use crate::grammar::program::Cost;
use crate::mask::bits::{clear_bit, has_bit, set_bits};
use crate::vocab::TokenId;

/// Whether an ending fits.
pub(super) enum Fit {
    /// By a bound that needs no ending spelled out.
    Easily,
    With(Plan),
    No,
}

impl Runner<'_> {
    fn fit(&mut self, position: Position, left: usize) -> Result<Fit> {
        if self.program.is_context_free()
            && (self.cost(position.state, Unit::Tokens)? as usize)
                <= left.min(Cost::MAX as usize - 1)
        {
            return Ok(Fit::Easily);
        }
        // This ending is the same for all strings that are new, which lets one token stand for
        // thousands. It fails only if it goes on to repeat the string itself.
        if position.cursor.in_text() && !position.cursor.at_risk {
            let anonymous = Position { cursor: position.cursor.anonymous(), ..position };
            if let Some(ending) = self.ending(anonymous)?
                && self.is_ending(position, ending.clone())?
            {
                return Ok(if ending.len() <= left { Fit::With(ending) } else { Fit::No });
            }
        }
        Ok(self.ending(position)?.filter(|ending| ending.len() <= left).map_or(Fit::No, Fit::With))
    }

    fn is_ending(&mut self, mut position: Position, tokens: Plan) -> Result<bool> {
        for token in tokens {
            let Some(next) = self.advance(position, token)? else { return Ok(false) };
            position = next;
        }
        let ends = self.vocabulary.end_tokens();
        ends.iter().try_fold(false, |may_end, &token| {
            Ok(may_end || self.may_end_with(position.state, token)?)
        })
    }

    /// What shows that an ending fits after `token`, when `left` tokens may still come, this one
    /// included. `plan` and `reasons` are as for [`Self::apply_budget`].
    pub(super) fn fit_after(
        &mut self,
        position: Position,
        token: TokenId,
        left: usize,
        plan: Option<Plan>,
        reasons: &[Plan],
    ) -> Result<Fit> {
        let Some(left) = left.checked_sub(1) else { return Ok(Fit::No) };
        let rest = |plan: Option<Plan>| plan?.after(token).filter(|rest| rest.len() <= left);
        if let Some(rest) = rest(plan.clone()) {
            return Ok(Fit::With(rest));
        }
        let Some(next) = self.advance(position, token)? else { return Ok(Fit::No) };
        let fit = self.fit(next, left)?;
        if !matches!(fit, Fit::No) {
            return Ok(fit);
        }
        for ending in reasons.iter().filter(|ending| ending.len() <= left) {
            if self.is_ending(next, ending.clone())? {
                return Ok(Fit::With(ending.clone()));
            }
        }
        Ok(rest(self.plan_or_ending(position, plan)?).map_or(Fit::No, Fit::With))
    }

    fn plan_or_ending(&mut self, position: Position, plan: Option<Plan>) -> Result<Option<Plan>> {
        if plan.is_some() { Ok(plan) } else { self.ending(position) }
    }

    /// Clears the tokens after which no ending fits, when `left` tokens may still come, this one
    /// included. Says whether it cleared any. `plan` is an ending that fits.
    /// The endings that let tokens stay are added to `reasons`.
    pub(super) fn apply_budget(
        &mut self,
        position: Position,
        left: usize,
        plan: Option<Plan>,
        reasons: &mut Vec<Plan>,
        mask: &mut [u32],
    ) -> Result<bool> {
        if self.program.is_context_free()
            && (self.worst(position.state)? as usize) < left.min(Cost::MAX as usize)
        {
            return Ok(false);
        }
        let before = mask.to_vec();
        let risky: FxHashSet<_> = self.risky_tokens(position, false)?.into_iter().collect();
        for (next, tokens) in self.successors(position.state)? {
            if self.program.has_guards {
                self.apply_guarded_budget(position, tokens, left, &risky, reasons, mask)?;
                continue;
            }
            let fit = left
                .checked_sub(1)
                .map(|left| self.fit(Position { state: next, ..position }, left));
            match fit.transpose()? {
                Some(Fit::Easily) => {}
                Some(Fit::With(ending)) => reasons.push(ending),
                Some(Fit::No) | None => {
                    self.scans.sets.iter(tokens).for_each(|token| clear_bit(mask, token))
                }
            }
        }
        if *mask != *before && left > 0 {
            let planned = self.plan_or_ending(position, plan)?.and_then(|mut plan| plan.next());
            set_bits(mask, planned.as_slice());
        }
        Ok(*mask != *before)
    }

    /// For tokens that all lead to one state of the grammar, but differ for the guards.
    fn apply_guarded_budget(
        &mut self,
        position: Position,
        tokens: TokenSet,
        left: usize,
        risky: &FxHashSet<TokenId>,
        reasons: &mut Vec<Plan>,
        mask: &mut [u32],
    ) -> Result<()> {
        let vocabulary = self.vocabulary;
        let special: &[u8] = if position.cursor.is_on() { b"\"\\" } else { b"[{" };
        let is_ordinary = |token| {
            let stays = position.cursor.in_text() || !position.cursor.is_on();
            stays
                && !vocabulary.text_bytes(token).iter().any(|byte| special.contains(byte))
                && !risky.contains(&token)
        };
        // The verdict on ordinary tokens, and the text of the ending behind it.
        let mut shared: Option<(bool, Vec<u8>)> = None;
        for token in
            self.scans.sets.iter(tokens).filter(|&token| has_bit(mask, token)).collect::<Vec<_>>()
        {
            let (text, ordinary) = (vocabulary.text_bytes(token), is_ordinary(token));
            let may_repeat = |ending: &[u8]| {
                position.cursor.is_on()
                    && ending.windows(text.len().max(1)).any(|part| part == text)
            };
            let fits = match &shared {
                Some((fits, ending)) if ordinary && !may_repeat(ending) => *fits,
                _ => {
                    let next = self.advance(position, token)?.filter(|_| left > 0);
                    let fit = next.map(|next| self.fit(next, left - 1)).transpose()?;
                    let ending =
                        if let Some(Fit::With(ending)) = &fit { Some(ending) } else { None };
                    let spelled: Vec<u8> = ending
                        .into_iter()
                        .flat_map(Plan::clone)
                        .flat_map(|token| vocabulary.text_bytes(token))
                        .copied()
                        .collect();
                    if ordinary && shared.is_none() && !may_repeat(&spelled) {
                        shared = Some((ending.is_some(), spelled));
                    }
                    reasons.extend(ending.cloned());
                    ending.is_some()
                }
            };
            if !fits {
                clear_bit(mask, token);
            }
        }
        Ok(())
    }

    /// The state's mask, less the end tokens, split by the state that each token leads to.
    fn successors(&mut self, state: StateId) -> Result<Vec<(StateId, TokenSet)>> {
        if let Some(known) = self.endings().successors.get(&state) {
            return Ok(known.clone());
        }
        let mask = self.mask(state)?;
        let mut by_state: IndexMap<StateId, Gather, FxBuildHasher> = IndexMap::default();
        for token in self.continuing(mask) {
            by_state.entry(self.step_token(state, token)?).or_default().tokens.push(token);
        }
        let store = |(next, tokens)| (next, self.scans.sets.store(tokens, self.trie.words));
        let successors: Vec<_> = by_state.into_iter().map(store).collect();
        let endings = self.endings();
        endings.list_bytes += size_of_val(&successors[..]);
        endings.successors.insert(state, successors.clone());
        Ok(successors)
    }

    /// The members of a set that aren't end tokens.
    pub(super) fn continuing(&self, tokens: TokenSet) -> Vec<TokenId> {
        let ends = self.vocabulary.end_tokens();
        self.scans.sets.iter(tokens).filter(|token| !ends.contains(token)).collect()
    }

    /// A bound on the cost after any one token, found without trying each.
    fn worst(&mut self, state: StateId) -> Result<Cost> {
        if let Some(&known) = self.endings().worst.get(&state) {
            return Ok(known);
        }
        let mut nexts = Vec::new();
        for thread in self.chart.tokens(state).to_vec() {
            nexts.push(self.resume(&[thread.context], false)?);
        }
        let mut worst = 0;
        for thread in self.chart.texts(state).to_vec() {
            for terminal in self.scans.landings(self.lexicon, self.trie, thread.terminal)?.to_vec()
            {
                worst = worst.max(self.thread_cost(Thread { terminal, ..thread })?);
            }
            let [_, beyond] = self.thread_tokens(thread)?;
            for token in self.continuing(beyond) {
                nexts.push(self.step_token(state, token)?);
            }
        }
        nexts.sort_unstable();
        nexts.dedup();
        for next in nexts {
            worst = worst.max(self.cost(next, Unit::Tokens)?);
        }
        self.endings().worst.insert(state, worst);
        Ok(worst)
    }
}
