//! The budget's third check, for a program with guards.
//!
//! After `["`, the tokens `a` and `b` lead to the same parser state but use up different values, so they may
//! need different endings. A search for each token would be too slow. But if a token's string or number occurs
//! nowhere else, it doesn't matter which one it is. So if one ending is valid after `xy",`, it is also valid after
//! each other token of that [`Shape`] whose value is not *taken*: not in the text so far, and not in that ending.

use rustc_hash::{FxHashMap, FxHashSet};

use super::ending::Ending;
use super::splice::Splicer;
use super::successors::{Part, Parts};
use super::{Budget, Fit};
use crate::error::Result;
use crate::mask::bits::{clear_bit, has_bit, set_bits};
use crate::matcher::earley::parser::StateId;
use crate::matcher::earley::trie::Trie;
use crate::matcher::earley::unique::{Cursor, Position, Shape, is_word_byte};
use crate::vocab::TokenId;

/// After this many failed searches in a row, a part gets no more: its other endings would be about as long.
const MOST_FAILURES: usize = 3;

/// How many of the latest witnesses are tried for a token before a search.
const ENDINGS_TO_TRY: usize = 4;

/// A known ending of this many tokens is used for splicing, which is fast but may waste a token.
const LONG_ENDING: usize = 12;

pub(super) struct GuardedMask<'g, 'b, 'a> {
    budget: &'g mut Budget<'b, 'a>,
    position: Position,
    /// The tokens that remain after the next one.
    left: usize,
    splicer: Option<Splicer>,
    witnesses: Vec<Ending>,
    /// Whether an ending fits after the tokens of a part that have one shape. A shape with no value stands for
    /// all values that are not taken.
    verdicts: FxHashMap<(StateId, Shape), bool>,
    /// The hashes of the numbers, and of the prefixes of strings, in the endings behind those verdicts.
    taken: FxHashSet<u64>,
    /// The parts whose groups of plain text have stayed in the mask without a look at each token.
    unchecked: FxHashSet<StateId>,
    /// The number of failed searches in a row in the current part.
    failures: usize,
}

/// A witness. If it is spliced, also the cursor after which it writes only the values of the splicer's known ending.
type Found = (Ending, Option<Cursor>);

impl<'g, 'b, 'a> GuardedMask<'g, 'b, 'a> {
    pub(super) fn new(
        budget: &'g mut Budget<'b, 'a>,
        position: Position,
        left: usize,
        ending: Option<Ending>,
    ) -> Result<Self> {
        let splicer = match ending {
            Some(ending) if ending.len() >= LONG_ENDING && position.cursor.is_on() => {
                Splicer::new(budget.parser, budget.filter, position, ending)?
            }
            _ => None,
        };
        let taken = splicer.as_ref().map(|it| it.values().clone()).unwrap_or_default();
        let (witnesses, verdicts, unchecked) = Default::default();
        Ok(Self {
            budget,
            position,
            left,
            splicer,
            witnesses,
            verdicts,
            taken,
            unchecked,
            failures: 0,
        })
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
        self.failures = 0;
        for token in self.plain_tokens_that_are_taken()? {
            let state = self.budget.parser.step_token(self.position.state, token)?;
            if has_bit(mask, token)
                && self.unchecked.contains(&state)
                && !self.fits_alone(state, token, self.shape(token))?
            {
                clear_bit(mask, token);
            }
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

        // Groups hold most of the vocabulary. A group's tokens are either all plain text (no quote or
        // backslash) or all not. In a string, the plain ones all have one shape, so the first verdict is enough.
        let (plain, others): (Vec<_>, Vec<_>) = part
            .grouped(trie)
            .partition(|tokens| cursor.in_text() && self.is_plain_text(tokens[0]));
        let mut plain_fits = None;
        for &token in plain.iter().copied().flatten().filter(|&&it| has_bit(mask, it)) {
            plain_fits = self.shared_verdict(state, token, self.shape(token))?;
            if plain_fits.is_some() {
                break;
            }
        }

        let (mut allowed, mut refused, mut alone) = (Vec::new(), Vec::new(), Vec::new());
        let one_by_one = others.into_iter().flatten().copied().chain(part.ungrouped(trie));
        for token in one_by_one.filter(|&it| has_bit(mask, it)) {
            let shape = self.shape(token);
            match self.shared_verdict(state, token, shape)? {
                Some(true) => allowed.push(token),
                Some(false) => refused.push(token),
                None => alone.push((token, shape)),
            }
        }
        for (token, shape) in alone {
            if self.fits_alone(state, token, shape)? { &mut allowed } else { &mut refused }
                .push(token);
        }
        if plain_fits == Some(false) {
            part.clear_from(trie, mask);
            set_bits(mask, &allowed);
        } else {
            refused.into_iter().for_each(|token| clear_bit(mask, token));
            self.unchecked.extend((!plain.is_empty()).then_some(state));
        }
        Ok(())
    }

    fn text(&self, token: TokenId) -> &'a [u8] {
        self.budget.parser.grammar().vocabulary.text_bytes(token)
    }

    fn is_plain_text(&self, token: TokenId) -> bool {
        !self.text(token).iter().any(|byte| matches!(byte, b'"' | b'\\'))
    }

    fn shape(&self, token: TokenId) -> Shape {
        match self.text(token) {
            [] => Shape::only_of(token),
            _ if !self.position.cursor.is_on() => Shape::only_of(token),
            text => Shape::of(self.budget.filter.tracker(), self.position.cursor, text),
        }
    }

    fn is_taken(&self, value: u64) -> bool {
        self.taken.contains(&value)
            || self.budget.filter.tracker().has_had(self.position.cursor, value)
    }

    /// The tokens of plain text that make the open string a prefix of a string that is taken.
    fn plain_tokens_that_are_taken(&mut self) -> Result<Vec<TokenId>> {
        let (trie, mut tokens) = (&self.budget.parser.grammar().trie, Vec::new());
        let open = self.position.cursor.open_text().filter(|_| !self.unchecked.is_empty());
        let mut pending = Vec::from_iter(open.map(|text| (Trie::ROOT, text)));
        while let Some((node, text)) = pending.pop() {
            let node = trie.node(node);
            self.budget.parser.spend(1 + node.children().len() / 8)?;
            for child in node.children().filter(|&it| !matches!(trie.byte(it), b'"' | b'\\')) {
                let longer = Shape::extended(text, trie.byte(child));
                if self.is_taken(longer) {
                    tokens.extend(trie.node(child).token());
                    pending.push((child, longer));
                }
            }
            pending.extend(node.group_nodes().map(|group_node| (group_node, text)));
        }
        Ok(tokens)
    }

    /// The verdict on all tokens of this shape whose value is not taken. `None` if this token isn't one of those.
    fn shared_verdict(
        &mut self,
        state: StateId,
        token: TokenId,
        shape: Shape,
    ) -> Result<Option<bool>> {
        if shape.value.is_some_and(|value| self.is_taken(value)) {
            return Ok(None);
        }
        let key = (state, shape.with_any_value());
        if let Some(&fits) = self.verdicts.get(&key) {
            return Ok(Some(fits));
        }
        let Some((ending, joined)) = self.ending_after(token)? else {
            self.verdicts.insert(key, false);
            return Ok(Some(false));
        };
        // If the ending goes on with a number, the shape's value is not the final one.
        let next = ending.clone().next().and_then(|first| self.text(first).first());
        if !(shape.ends_in_word() && next.is_some_and(|&byte| is_word_byte(byte))) {
            let end = joined.map_or_else(|| self.cursor_after(token, ending), Ok)?;
            self.taken
                .extend(self.budget.filter.tracker().values_between(self.position.cursor, end));
            self.verdicts.insert(key, true);
        }
        Ok(Some(true))
    }

    fn cursor_after(&mut self, token: TokenId, witness: Ending) -> Result<Cursor> {
        let (Budget { parser, filter, .. }, mut end) = (&mut *self.budget, self.position);
        for token in [token].into_iter().chain(witness) {
            end = filter.follow(parser, end, token)?.expect("a witness can be followed");
        }
        Ok(end.cursor)
    }

    /// Whether an ending fits after a token whose value is taken.
    fn fits_alone(&mut self, state: StateId, token: TokenId, shape: Shape) -> Result<bool> {
        // A value that is taken can only make the ending longer.
        if self.verdicts.get(&(state, shape.with_any_value())) == Some(&false) {
            return Ok(false);
        }
        if let Some(&fits) = self.verdicts.get(&(state, shape)) {
            return Ok(fits);
        }
        let fits = self.ending_after(token)?.is_some();
        self.verdicts.insert((state, shape), fits);
        Ok(fits)
    }

    fn ending_after(&mut self, token: TokenId) -> Result<Option<Found>> {
        let budget = &mut *self.budget;
        let Some(next) = budget.filter.follow(budget.parser, self.position, token)? else {
            return Ok(None);
        };
        if let Some(splicer) = &mut self.splicer
            && let Some((ending, joined)) =
                splicer.ending(budget.parser, budget.filter, next, self.left)?
        {
            let ending = (ending.len() <= self.left).then_some(ending);
            self.witnesses.extend(ending.clone());
            return Ok(ending.map(|ending| (ending, Some(joined))));
        }
        for ending in self.witnesses.iter().rev().take(ENDINGS_TO_TRY) {
            if budget.finishes(next, ending.clone())? {
                return Ok(Some((ending.clone(), None)));
            }
        }
        if self.failures == MOST_FAILURES {
            return Ok(None);
        }
        let ending = budget.ending_to_share(next)?.filter(|ending| ending.len() <= self.left);
        self.failures = if ending.is_some() { 0 } else { self.failures + 1 };
        self.witnesses.extend(ending.clone());
        Ok(ending.map(|ending| (ending, None)))
    }
}
