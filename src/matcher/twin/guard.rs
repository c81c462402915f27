//! Keeps items and keys distinct, without ever leading into a dead end.
//!
//! Refusing the quote that would close a repeat is not enough: under `enum`, the repeat is certain
//! from its first letter. So while an item may still repeat, a token is allowed only if a search
//! finds a way on.

use super::chart::{NO_STATE, StateId};
use super::ending::Goal;
use super::runner::{Position, Runner};
use super::trie::{NodeId, Trie};
use crate::error::Result;
use crate::limits::deeper;
use crate::mask::bits::{clear_bit, has_bit};
use crate::vocab::TokenId;

impl Runner<'_> {
    /// The position after a byte, if neither the grammar nor a guard refuses it outright.
    pub(super) fn push(&mut self, from: Position, byte: u8) -> Result<Option<Position>> {
        let mut cursor = from.cursor;
        if cursor.is_on() || self.program.has_guards && self.opens_guard(from.state, byte)? {
            self.lexicon.spend(2)?;
            let Some(next) = self.tracker.push(cursor, byte) else { return Ok(None) };
            cursor = next;
        }
        let state = self.step(from.state, byte, cursor.repeated)?;
        if cursor.is_on() && !self.is_in_guard(state) {
            cursor = cursor.off();
        }
        Ok((state != NO_STATE).then_some(Position { state, cursor }))
    }

    fn opens_guard(&mut self, state: StateId, byte: u8) -> Result<bool> {
        for thread in self.chart.texts(state).iter().filter(|_| matches!(byte, b'[' | b'{')) {
            if self.chart.contexts.get(thread.context).in_guard
                && self.lexicon.next(thread.terminal, byte)? != super::lexicon::DEAD
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn is_in_guard(&self, state: StateId) -> bool {
        self.chart
            .texts(state)
            .iter()
            .any(|thread| self.chart.contexts.get(thread.context).in_guard)
    }

    /// The position after a token that isn't an end token, if the grammar and the guards allow it.
    pub(super) fn advance(&mut self, from: Position, token: TokenId) -> Result<Option<Position>> {
        if !self.program.has_guards {
            let state = self.step_token(from.state, token)?;
            return Ok((state != NO_STATE).then_some(Position { state, ..from }));
        }
        let text = self.vocabulary.text_bytes(token);
        let mut as_text = (!text.is_empty()).then_some(from);
        for &byte in text {
            let Some(position) = as_text else { break };
            as_text = self.push(position, byte)?;
        }
        let as_text = match as_text {
            Some(position) if self.has_way_on(position)? => position,
            _ => Position { state: NO_STATE, cursor: from.cursor.off() },
        };
        let state = self.with_token_terminals(from.state, token, as_text.state)?;
        Ok((state != NO_STATE).then_some(Position { state, ..as_text }))
    }

    pub(super) fn has_way_on(&mut self, position: Position) -> Result<bool> {
        Ok(!position.cursor.at_risk || self.search(position, Goal::OutOfRisk)?.is_some())
    }

    /// Clears the tokens that the guards refuse from the grammar's mask.
    pub(super) fn apply_guards(&mut self, position: Position, mask: &mut [u32]) -> Result<()> {
        let mut suspects = self.risky_tokens(position, true)?;
        // Elsewhere a risk can only begin with a comma that is in a guarded container.
        let needs = match position.cursor {
            cursor if !cursor.is_on() => &b"[{"[..],
            cursor if cursor.in_string() => b"\"",
            _ => b",",
        };
        let is_suspect = |&token: &TokenId| {
            has_bit(mask, token)
                && self.vocabulary.text_bytes(token).iter().any(|byte| needs.contains(byte))
        };
        suspects.extend(self.trie.commas.iter().copied().filter(is_suspect));
        for token in suspects {
            if has_bit(mask, token) && self.advance(position, token)?.is_none() {
                clear_bit(mask, token);
            }
        }
        Ok(())
    }

    /// The tokens during which the risk of a repeat never ends; with `hopeless`, only those that
    /// have no way on.
    pub(super) fn risky_tokens(
        &mut self,
        position: Position,
        hopeless: bool,
    ) -> Result<Vec<TokenId>> {
        let mut tokens = Vec::new();
        if position.cursor.at_risk {
            self.walk_risk((position, position.state), Trie::ROOT, hopeless, &mut tokens)?;
        }
        Ok(tokens)
    }

    /// `unguarded` is the state that the same bytes lead to with no guards, as in the mask.
    fn walk_risk(
        &mut self,
        (from, unguarded): (Position, StateId),
        node: NodeId,
        hopeless: bool,
        tokens: &mut Vec<TokenId>,
    ) -> Result<()> {
        let trie = self.trie;
        let first = self.first_bytes(unguarded);
        for child in trie.node(node).children().filter(|&child| first.contains(trie.byte(child))) {
            let unguarded = self.step(unguarded, trie.byte(child), false)?;
            match self.push(from, trie.byte(child))? {
                None if unguarded == NO_STATE => {}
                Some(next) if !next.cursor.at_risk && next.state == unguarded => {}
                Some(next) if self.has_way_on(next)? => {
                    tokens.extend(trie.node(child).token().filter(|_| !hopeless));
                    deeper(|| self.walk_risk((next, unguarded), child, hopeless, tokens))?;
                }
                _ => trie.for_each_token(child, |token| tokens.push(token)),
            }
        }
        trie.node(node)
            .groups()
            .try_for_each(|group| self.walk_risk((from, unguarded), group, hopeless, tokens))
    }
}
