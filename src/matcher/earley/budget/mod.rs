//! Allows a token only if an ending still fits in the token budget after it.
//!
//! While an upper bound on the ending after any token fits in what is left, the mask stays as it is.
//! After that, the mask is split by the state that each token leads to, and each part stays if that
//! state's ending fits. The first token of the matcher's [kept ending](KnownEndings) is always allowed,
//! so the mask is never empty.

mod ending;
mod finder;
mod known;
mod successors;

use rustc_hash::FxHashSet;

pub(crate) use self::ending::Ending;
use self::finder::Finder;
pub(crate) use self::known::KnownEndings;
use self::successors::Successors;
use super::parser::Parser;
use super::trie::TokenSet;
use super::unique::{Position, UniqueFilter, tokens_that_may_repeat};
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER};
use crate::mask::bits::{clear_bit, has_bit, set_bits};
use crate::vocab::TokenId;

/// What has been worked out about budgets for one chart. All of it can be worked out again.
#[derive(Default)]
pub(crate) struct BudgetMemo {
    finder: Finder,
    successors: Successors,
}

impl BudgetMemo {
    pub(crate) fn bytes(&self) -> usize {
        self.finder.bytes() + self.successors.bytes()
    }
}

/// Whether an ending fits.
pub(crate) enum Fit {
    /// An upper bound shows that one does, without spelling it out.
    ByBound,
    With(Ending),
    No,
}

/// What the budget did to a mask.
#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) has_removed_tokens: bool,
    /// The endings for which tokens stayed; see [`KnownEndings`].
    pub(crate) witnesses: Vec<Ending>,
}

/// The budget's view of one call into a cache. Throughout, `left` is the number of tokens that may
/// still come, and `kept` is the matcher's kept ending, if it has one here.
pub(crate) struct Budget<'b, 'a> {
    parser: &'b mut Parser<'a>,
    filter: &'b mut UniqueFilter<'a>,
    memo: &'b mut BudgetMemo,
}

impl<'b, 'a> Budget<'b, 'a> {
    pub(crate) fn new(
        parser: &'b mut Parser<'a>,
        filter: &'b mut UniqueFilter<'a>,
        memo: &'b mut BudgetMemo,
    ) -> Self {
        Self { parser, filter, memo }
    }

    /// A short ending, though not always the shortest.
    pub(crate) fn ending(&mut self, position: Position) -> Result<Option<Ending>> {
        self.memo.finder.find(self.parser, self.filter, position)
    }

    fn fit(&mut self, position: Position, left: usize) -> Result<Fit> {
        if self.parser.program().is_context_free()
            && is_at_most(self.memo.finder.cost(self.parser, position.state)?, left)
        {
            return Ok(Fit::ByBound);
        }
        // Inside a string that is already new, the ending doesn't depend on the string's text, so all
        // tokens that stay inside get the same one. That ending is wrong only if one of its later items
        // happens to equal this string, which is then checked.
        let mut ending = None;
        if position.cursor.in_text() && !position.cursor.may_repeat() {
            ending = self.ending(Position { cursor: position.cursor.anonymous(), ..position })?;
        }
        if !ending.clone().map_or(Ok(false), |ending| self.finishes(position, ending))? {
            ending = self.ending(position)?;
        }
        Ok(match ending {
            Some(ending) if ending.len() <= left => Fit::With(ending),
            _ => Fit::No,
        })
    }

    /// Whether these tokens are allowed from a position, and complete the text.
    fn finishes(&mut self, mut position: Position, ending: Ending) -> Result<bool> {
        for token in ending {
            let Some(next) = self.filter.advance(self.parser, position, token)? else {
                return Ok(false);
            };
            position = next;
        }
        for &token in self.parser.grammar().vocabulary().end_tokens() {
            if self.parser.may_end_with(position.state, token)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an ending fits after `token`. It does for each token that [`Self::apply`] has allowed,
    /// given the witnesses from that call.
    pub(crate) fn fit_after(
        &mut self,
        position: Position,
        token: TokenId,
        left: usize,
        kept: Option<Ending>,
        witnesses: &[Ending],
    ) -> Result<Fit> {
        let Some(left) = left.checked_sub(1) else { return Ok(Fit::No) };
        let rest_of =
            |ending: Option<Ending>| ending?.after(token).filter(|rest| rest.len() <= left);
        if let Some(rest) = rest_of(kept.clone()) {
            return Ok(Fit::With(rest));
        }
        let Some(next) = self.filter.advance(self.parser, position, token)? else {
            return Ok(Fit::No);
        };
        let fit = self.fit(next, left)?;
        if !matches!(fit, Fit::No) {
            return Ok(fit);
        }
        for ending in witnesses.iter().filter(|ending| ending.len() <= left) {
            if self.finishes(next, ending.clone())? {
                return Ok(Fit::With(ending.clone()));
            }
        }
        Ok(rest_of(self.kept_or_new(position, kept)?).map_or(Fit::No, Fit::With))
    }

    fn kept_or_new(&mut self, position: Position, kept: Option<Ending>) -> Result<Option<Ending>> {
        if kept.is_some() { Ok(kept) } else { self.ending(position) }
    }

    /// Clears the tokens after which no ending fits.
    pub(crate) fn apply(
        &mut self,
        position: Position,
        left: usize,
        kept: Option<Ending>,
        mask: &mut [u32],
    ) -> Result<Outcome> {
        let program = self.parser.program();
        let BudgetMemo { finder, successors } = self.memo;
        if program.is_context_free()
            && left > 0
            && is_at_most(successors.highest_cost(self.parser, finder, position.state)?, left - 1)
        {
            return Ok(Outcome::default());
        }
        let (before, mut witnesses) = (mask.to_vec(), Vec::new());
        let may_repeat =
            FxHashSet::from_iter(tokens_that_may_repeat(self.parser, self.filter, position)?);
        for (state, tokens) in successors.of(self.parser, position.state)? {
            let fit = match left.checked_sub(1) {
                None => Fit::No,
                Some(left) if program.has_guards => {
                    witnesses.extend(self.apply_to_each(
                        position,
                        tokens,
                        left,
                        &may_repeat,
                        mask,
                    )?);
                    continue;
                }
                Some(left) => self.fit(Position { state, ..position }, left)?,
            };
            match fit {
                Fit::ByBound => {}
                Fit::With(ending) => witnesses.push(ending),
                Fit::No => self.parser.sets().iter(tokens).for_each(|token| clear_bit(mask, token)),
            }
        }
        if *mask != *before && left > 0 {
            let first = self.kept_or_new(position, kept)?.and_then(|mut ending| ending.next());
            set_bits(mask, first.as_slice());
        }
        Ok(Outcome { has_removed_tokens: *mask != *before, witnesses })
    }

    /// [`Self::apply`] for tokens that all lead to one parser state, but may differ for the guards.
    /// `left` is what remains after such a token. Gives the witnesses.
    fn apply_to_each(
        &mut self,
        position: Position,
        tokens: TokenSet,
        left: usize,
        may_repeat: &FxHashSet<TokenId>,
        mask: &mut [u32],
    ) -> Result<Vec<Ending>> {
        let (vocabulary, cursor) = (self.parser.grammar().vocabulary(), position.cursor);
        // An ordinary token stays inside a new string, or outside all guarded containers. One ending
        // serves all of them, unless that ending goes on to write the token's own text.
        let leaves: &[u8] = if cursor.is_on() { b"\"\\" } else { b"[{" };
        let is_ordinary = |token| {
            (cursor.in_text() || !cursor.is_on())
                && !vocabulary.text_bytes(token).iter().any(|byte| leaves.contains(byte))
                && !may_repeat.contains(&token)
        };
        let clashes = |ending_text: &[u8], token| {
            let text = vocabulary.text_bytes(token);
            cursor.is_on() && ending_text.windows(text.len().max(1)).any(|part| part == text)
        };

        let mut witnesses = Vec::new();
        // Whether ordinary tokens fit, and the text of the ending that shows it.
        let mut verdict: Option<(bool, Vec<u8>)> = None;
        let allowed = self.parser.sets().iter(tokens).filter(|&token| has_bit(mask, token));
        for token in allowed.collect::<Vec<_>>() {
            let fits = match &verdict {
                Some((fits, text)) if is_ordinary(token) && !clashes(text, token) => *fits,
                _ => {
                    let next = self.filter.advance(self.parser, position, token)?;
                    let ending = match next.map(|next| self.fit(next, left)).transpose()? {
                        Some(Fit::With(ending)) => Some(ending),
                        _ => None,
                    };
                    let text = ending.clone().into_iter().flatten();
                    let text: Vec<u8> =
                        text.flat_map(|it| vocabulary.text_bytes(it)).copied().collect();
                    let fits = ending.is_some();
                    if verdict.is_none() && is_ordinary(token) && !clashes(&text, token) {
                        verdict = Some((fits, text));
                    }
                    witnesses.extend(ending);
                    fits
                }
            };
            if !fits {
                clear_bit(mask, token);
            }
        }
        Ok(witnesses)
    }
}

fn is_at_most(cost: Cost, tokens: usize) -> bool {
    cost != NEVER && cost as usize <= tokens
}
