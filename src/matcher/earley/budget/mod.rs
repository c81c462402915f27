//! Allows a token only if an ending still fits in the token budget after that token.
//!
//! A mask goes through up to three checks, each tighter and slower than the one before:
//!
//! 1. One rough [bound](Bounds) for all states of the chart. Far from the limit, this is all that runs.
//! 2. The highest bound of any state that a token of this mask leads to.
//! 3. The mask is split into parts. A part stays if its state's bound fits, or else if an actual ending does.
//!
//! The first token of the [kept ending](KnownEndings) is always allowed, so the mask is never empty.

mod bounds;
mod ending;
mod finder;
mod guarded;
mod known;
mod separators;
mod splice;
mod successors;

use self::bounds::Bounds;
pub(crate) use self::ending::Ending;
use self::finder::Finder;
use self::guarded::GuardedMask;
pub(crate) use self::known::KnownEndings;
use self::successors::Successors;
use super::parser::{Parser, StateId};
use super::unique::{Position, UniqueFilter, add_repeats_after_commas};
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER, plus, times};
use crate::mask::bits::set_bits;
use crate::vocab::TokenId;

/// How many bytes of an ending one token is assumed to cover at most; see [`Budget::most_hopeful`].
const BYTES_PER_SPARE_TOKEN: Cost = 16;

/// The budget's cached results for one chart. All can be recomputed.
#[derive(Default)]
pub(crate) struct BudgetMemo {
    /// `None` before the first use, and `Some(None)` for a program whose endings can't be bounded.
    bounds: Option<Option<Bounds>>,
    finder: Finder,
    successors: Successors,
}

impl BudgetMemo {
    pub(crate) fn bytes(&self) -> usize {
        let Some(bounds) = &self.bounds else { return 0 };
        bounds.as_ref().map_or(0, Bounds::bytes) + self.finder.bytes() + self.successors.bytes()
    }
}

pub(crate) enum Fit {
    /// A bound shows that an ending fits, so none was computed.
    ByBound,
    With(Ending),
    No,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) has_removed_tokens: bool,
    pub(crate) witnesses: Vec<Ending>,
}

/// The budget checks, for one call into a cache. In all methods, `left` is the number of tokens that may still
/// come, and `kept` is the kept ending for this position, if there is one.
pub(crate) struct Budget<'b, 'a> {
    parser: &'b mut Parser<'a>,
    filter: &'b mut UniqueFilter<'a>,
    bounds: Option<&'b mut Bounds>,
    finder: &'b mut Finder,
    successors: &'b mut Successors,
    /// A state whose distance is greater than this is refused without a search.
    most_hopeful: Cost,
}

impl<'b, 'a> Budget<'b, 'a> {
    #[inline]
    pub(crate) fn new(
        parser: &'b mut Parser<'a>,
        filter: &'b mut UniqueFilter<'a>,
        memo: &'b mut BudgetMemo,
    ) -> Result<Self> {
        let BudgetMemo { bounds, finder, successors } = memo;
        let bounds = match bounds {
            Some(known) => known,
            None => bounds.insert(Bounds::new(parser, filter)?),
        };
        Ok(Self {
            parser,
            filter,
            bounds: bounds.as_mut(),
            finder,
            successors,
            most_hopeful: NEVER,
        })
    }

    /// A short ending, though not always the shortest.
    pub(crate) fn ending(&mut self, position: Position) -> Result<Option<Ending>> {
        match &mut self.bounds {
            Some(bounds) if self.parser.program().is_context_free() => {
                self.finder.read_off(self.parser, &mut bounds.close, position.state)
            }
            _ => self.finder.search(self.parser, self.filter, position),
        }
    }

    /// Whether the rough bound fits here. Once the mask is computed, the answer also holds after each of its tokens.
    #[inline]
    pub(crate) fn is_far(&mut self, position: Position, left: usize) -> Result<bool> {
        let Some(bounds) = &mut self.bounds else { return Ok(false) };
        let bound = plus(bounds.for_chart(self.parser)?, bounds.for_entries(&position.cursor));
        Ok(is_at_most(plus(bound, self.parser.lead_bytes(position.state)), left))
    }

    fn fits_by_bound(&mut self, position: Position, left: usize) -> Result<bool> {
        let Some(bounds) = &mut self.bounds else { return Ok(false) };
        let mut bound = bounds.close.of_state(self.parser, position.state)?;
        if self.parser.is_inside_guard(position.state) {
            bound = plus(bound, bounds.for_entries(&position.cursor));
        }
        Ok(is_at_most(bound, left))
    }

    fn fit(&mut self, position: Position, left: usize) -> Result<Fit> {
        if self.fits_by_bound(position, left)? {
            return Ok(Fit::ByBound);
        }
        if self.is_hopeless(position.state)? {
            return Ok(Fit::No);
        }
        Ok(match self.ending_to_share(position)? {
            Some(ending) if ending.len() <= left => Fit::With(ending),
            _ => Fit::No,
        })
    }

    /// The greatest distance that is worth a search: the present distance, plus the bytes that the tokens left
    /// over after `ending` could cover. Searches are slow, and near the limit nearly all fail.
    fn most_hopeful(
        &mut self,
        position: Position,
        left: usize,
        ending: Option<&Ending>,
    ) -> Result<Cost> {
        let (Some(ending), false) = (ending, self.parser.program().is_context_free()) else {
            return Ok(NEVER);
        };
        let spare = Cost::try_from(left - ending.len()).unwrap_or(NEVER);
        let distance = self.filter.distance(self.parser, position.state)?;
        Ok(plus(distance, times(spare, BYTES_PER_SPARE_TOKEN)))
    }

    fn is_hopeless(&mut self, state: StateId) -> Result<bool> {
        Ok(self.most_hopeful != NEVER
            && self.filter.distance(self.parser, state)? > self.most_hopeful)
    }

    /// An ending that is likely to be valid at similar positions too. Inside a string that is already new, it
    /// is found for a placeholder string, so all tokens that stay in the string get the same ending. One of
    /// that ending's items could equal the real string, so the ending is checked before use.
    fn ending_to_share(&mut self, position: Position) -> Result<Option<Ending>> {
        if position.cursor.in_text()
            && !position.cursor.may_repeat()
            && let Some(ending) =
                self.ending(Position { cursor: position.cursor.anonymous(), ..position })?
            && self.finishes(position, ending.clone())?
        {
            return Ok(Some(ending));
        }
        self.ending(position)
    }

    /// Whether these tokens are allowed from a position, and complete the text.
    fn finishes(&mut self, mut position: Position, ending: Ending) -> Result<bool> {
        for token in ending {
            let Some(next) = self.filter.follow(self.parser, position, token)? else {
                return Ok(false);
            };
            position = next;
        }
        for &token in self.parser.grammar().vocabulary.end_tokens() {
            if self.parser.may_end_with(position.state, token)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether an ending fits after `token`. One does if [`Self::apply`] allowed the token and gave `witnesses`.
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

    /// Clears the tokens after which no ending fits. `mask` is the grammar's mask at `position`, and `repeat` has
    /// its tokens that finish the open item as a repeat.
    pub(crate) fn apply(
        &mut self,
        position: Position,
        left: usize,
        kept: Option<Ending>,
        mut repeat: Vec<TokenId>,
        mask: &mut [u32],
    ) -> Result<Outcome> {
        if left > 0 && self.is_far(position, left - 1)? {
            return Ok(Outcome::default());
        }
        let (has_guards, mut shared) = (self.parser.program().has_guards, position);
        if has_guards {
            add_repeats_after_commas(self.parser, self.filter, position, mask, &mut repeat)?;
        }
        // States that differ only in upper bounds on counts, such as `maxLength`, share their parts. Not so in
        // a guarded container, where avoiding a repeat may take the full length.
        if !position.cursor.is_on() {
            shared.state = self.parser.without_lengths(position.state)?;
        }
        if left > 0 && repeat.is_empty() && self.all_fit(shared, left - 1)? {
            return Ok(Outcome::default());
        }

        let (before, mut witnesses) = (mask.to_vec(), Vec::new());
        let parts = self.successors.of(self.parser, shared.state)?;
        let trie = &self.parser.grammar().trie;
        let ending = self.kept_or_new(position, kept)?.filter(|ending| ending.len() <= left);
        self.most_hopeful = self.most_hopeful(position, left, ending.as_ref())?;
        match left.checked_sub(1) {
            None => parts.values().for_each(|part| part.clear_from(trie, mask)),
            Some(left) if has_guards => {
                let guarded = GuardedMask::new(self, position, left, ending.clone())?;
                witnesses = guarded.filter(&parts, &repeat, mask)?;
            }
            Some(left) => {
                for (&state, part) in parts.iter() {
                    match self.fit(Position { state, ..position }, left)? {
                        Fit::ByBound => {}
                        Fit::With(ending) => witnesses.push(ending),
                        Fit::No => part.clear_from(trie, mask),
                    }
                }
            }
        }
        if *mask != *before {
            set_bits(mask, ending.and_then(|mut ending| ending.next()).as_slice());
        }
        Ok(Outcome { has_removed_tokens: *mask != *before, witnesses })
    }

    fn all_fit(&mut self, position: Position, left: usize) -> Result<bool> {
        let Some(bounds) = &mut self.bounds else { return Ok(false) };
        let highest = self.successors.highest_bound(self.parser, bounds, position.state)?;
        Ok(is_at_most(plus(highest, bounds.for_entries(&position.cursor)), left))
    }
}

fn is_at_most(cost: Cost, tokens: usize) -> bool {
    cost != NEVER && cost as usize <= tokens
}
