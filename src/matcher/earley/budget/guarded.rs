//! The budget's third check, for a program with guards.
//!
//! After `["`, the tokens `a` and `b` lead to the same parser state but use up different values, so they may
//! need different endings. A search for each token would be too slow. So tokens that differ only in what they
//! add to an open string share a [`Verdict`], and others first try the latest witnesses.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ending::Ending;
use super::splice::Splicer;
use super::successors::{Part, Parts};
use super::{Budget, Fit};
use crate::error::Result;
use crate::mask::bits::{clear_bit, has_bit, set_bits};
use crate::matcher::earley::parser::StateId;
use crate::matcher::earley::unique::Position;
use crate::vocab::TokenId;

/// After this many failed searches in a row, a part gets no more: its other endings would be about as long.
const MOST_FAILURES: usize = 3;

/// How many of the latest witnesses are tried for a token before a search.
const ENDINGS_TO_TRY: usize = 4;

/// A known ending of this many tokens is used for splicing, which is fast but may waste a token.
const LONG_ENDING: usize = 12;

/// The key of the verdict on tokens that only add text to the open string.
const PLAIN_TEXT: &[u8] = b"";

/// The shared result for tokens that add new text to the open string and are equal from their first quote or
/// backslash on, such as `ab",` and `xyz",`.
struct Verdict {
    fits: bool,
    /// The witness's text. If it contains a token's added text, the witness might repeat the open string, so
    /// the verdict doesn't apply to that token.
    ending_text: Vec<u8>,
}

impl Verdict {
    fn holds_for(&self, added: &[u8]) -> bool {
        !self.ending_text.windows(added.len()).any(|part| part == added)
    }
}

pub(super) struct GuardedMask<'g, 'b, 'a> {
    budget: &'g mut Budget<'b, 'a>,
    position: Position,
    /// The tokens that remain after the next one.
    left: usize,
    may_repeat: FxHashSet<TokenId>,
    splicer: Option<Splicer>,
    witnesses: Vec<Ending>,
    /// The number of failed searches in a row in the current part.
    failures: usize,
}

impl<'g, 'b, 'a> GuardedMask<'g, 'b, 'a> {
    pub(super) fn new(
        budget: &'g mut Budget<'b, 'a>,
        position: Position,
        left: usize,
        may_repeat: &[TokenId],
        ending: Option<Ending>,
    ) -> Result<Self> {
        let splicer = match ending {
            Some(ending) if ending.len() >= LONG_ENDING && position.cursor.is_on() => {
                Splicer::new(budget.parser, budget.filter, position, ending)?
            }
            _ => None,
        };
        let (may_repeat, witnesses) = (may_repeat.iter().copied().collect(), Vec::new());
        Ok(Self { budget, position, left, may_repeat, splicer, witnesses, failures: 0 })
    }

    /// Clears the tokens after which no ending fits, and gives the witnesses for the others. The tokens in
    /// `repeat` are checked separately, since they don't lead to their part's state.
    pub(super) fn filter(
        mut self,
        parts: &Parts,
        repeat: &[TokenId],
        mask: &mut [u32],
    ) -> Result<Vec<Ending>> {
        let repeat: Vec<_> = repeat.iter().copied().filter(|&it| has_bit(mask, it)).collect();
        repeat.iter().for_each(|&token| clear_bit(mask, token));
        for (&state, part) in parts {
            self.failures = 0;
            self.filter_part(state, part, mask)?;
        }
        for token in repeat {
            self.failures = 0;
            if self.ending_after(token)?.is_some() {
                set_bits(mask, &[token]);
            }
        }
        Ok(self.witnesses)
    }

    fn filter_part(&mut self, state: StateId, part: &Part, mask: &mut [u32]) -> Result<()> {
        let (trie, cursor) = (&self.budget.parser.grammar().trie, self.position.cursor);
        if self.budget.fits_by_bound(Position { state, cursor }, self.left)? {
            return Ok(());
        }
        if self.budget.is_hopeless(state)? {
            part.clear_from(trie, mask);
            return Ok(());
        }
        if !self.budget.parser.is_inside_guard(state) {
            // Outside all guarded containers, the state alone decides.
            match self.budget.fit(Position { state, cursor: cursor.off() }, self.left)? {
                Fit::ByBound => {}
                Fit::With(ending) => self.witnesses.push(ending),
                Fit::No => part.clear_from(trie, mask),
            }
            return Ok(());
        }

        let (mut verdicts, mut one_by_one) = (FxHashMap::default(), part.tokens.clone());
        // Groups hold most of the vocabulary. A group's tokens are either all plain text (no quote or
        // backslash) or all not. In a string, plain tokens are tried only until one gives a verdict for all.
        for tokens in part.grouped(trie) {
            let is_plain = cursor.in_text() && self.is_plain_text(tokens[0]);
            for &token in tokens {
                if is_plain && verdicts.contains_key(PLAIN_TEXT) {
                    break;
                } else if is_plain && has_bit(mask, token) {
                    self.fits(token, &mut verdicts)?;
                }
                one_by_one.push(token);
            }
        }
        let mut refuses_groups = false;
        if let Some(verdict) = verdicts.get(PLAIN_TEXT) {
            let mut exceptions = self.may_repeat.clone();
            trie.for_each_token_in(&verdict.ending_text, |token, _| _ = exceptions.insert(token));
            for token in exceptions {
                if self.budget.parser.step_token(self.position.state, token)? == state {
                    one_by_one.push(token);
                }
            }
            refuses_groups = !verdict.fits;
        }

        one_by_one.sort_unstable();
        one_by_one.dedup();
        let mut allowed = Vec::new();
        for &token in &one_by_one {
            if has_bit(mask, token) && self.fits(token, &mut verdicts)? {
                allowed.push(token);
            }
        }
        if refuses_groups {
            part.clear_from(trie, mask);
        }
        one_by_one.iter().for_each(|&token| clear_bit(mask, token));
        set_bits(mask, &allowed);
        Ok(())
    }

    fn is_plain_text(&self, token: TokenId) -> bool {
        !self.budget.parser.grammar().vocabulary.text_bytes(token).iter().any(ends_plain_text)
    }

    /// The key in `verdicts` is a token's text from its first quote or backslash on.
    fn fits(
        &mut self,
        token: TokenId,
        verdicts: &mut FxHashMap<&'a [u8], Verdict>,
    ) -> Result<bool> {
        let vocabulary = &self.budget.parser.grammar().vocabulary;
        let text = vocabulary.text_bytes(token);
        let plain = text.iter().position(ends_plain_text);
        let (added, rest) = text.split_at(plain.unwrap_or(text.len()));
        let may_share = self.position.cursor.in_text()
            && !added.is_empty()
            && !self.may_repeat.contains(&token);
        if may_share && let Some(verdict) = verdicts.get(rest).filter(|it| it.holds_for(added)) {
            return Ok(verdict.fits);
        }
        let ending = self.ending_after(token)?;
        let fits = ending.is_some();
        // Splicing a token's own ending is faster than scanning a verdict's long text.
        if may_share
            && (rest == PLAIN_TEXT || self.splicer.is_none())
            && !verdicts.contains_key(rest)
        {
            let ending_text = ending.into_iter().flatten().flat_map(|it| vocabulary.text_bytes(it));
            let verdict = Verdict { fits, ending_text: ending_text.copied().collect() };
            if verdict.holds_for(added) {
                verdicts.insert(rest, verdict);
            }
        }
        Ok(fits)
    }

    fn ending_after(&mut self, token: TokenId) -> Result<Option<Ending>> {
        let budget = &mut *self.budget;
        let Some(next) = budget.filter.follow(budget.parser, self.position, token)? else {
            return Ok(None);
        };
        if let Some(splicer) = &self.splicer
            && let Some(ending) = splicer.ending(budget.parser, budget.filter, next)?
        {
            let ending = (ending.len() <= self.left).then_some(ending);
            self.witnesses.extend(ending.clone());
            return Ok(ending);
        }
        for ending in self.witnesses.iter().rev().take(ENDINGS_TO_TRY) {
            if budget.finishes(next, ending.clone())? {
                return Ok(Some(ending.clone()));
            }
        }
        if self.failures == MOST_FAILURES {
            return Ok(None);
        }
        let ending = budget.ending_to_share(next)?.filter(|ending| ending.len() <= self.left);
        match &ending {
            Some(ending) => {
                self.failures = 0;
                self.witnesses.push(ending.clone());
            }
            None => self.failures += 1,
        }
        Ok(ending)
    }
}

fn ends_plain_text(byte: &u8) -> bool {
    matches!(byte, b'"' | b'\\')
}
