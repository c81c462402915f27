//! Finds the tokens of the parser's mask that lead to a repeat, without trying every token.
//!
//! Such a token either continues an item that may still repeat, or contains the comma before another item. A
//! trie walk finds the first kind, and stops wherever the item becomes new. The trie lists the second kind.

use rustc_hash::FxHashSet;

use super::{Position, UniqueFilter};
use crate::error::Result;
use crate::limits::deeper;
use crate::mask::bits::{clear_bit, has_bit};
use crate::matcher::earley::parser::{Parser, StateId};
use crate::matcher::earley::trie::{NodeId, Trie};
use crate::vocab::TokenId;

/// Clears the tokens that the guards refuse from the parser's mask.
///
/// Gives the tokens that finish the open item as a repeat, which only an unguarded alternative allows. The guarded
/// alternatives die, so these tokens lead to a different state than the parser alone would give.
pub(crate) fn remove_repeats(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    position: Position,
    mask: &mut [u32],
) -> Result<Vec<TokenId>> {
    let Found { doomed, repeat } = Walk::run(parser, filter, position)?;
    let suspects = doomed.iter().chain(tokens_that_start_items(parser, position)).copied();
    for token in suspects {
        if has_bit(mask, token) && filter.advance(parser, position, token)?.is_none() {
            clear_bit(mask, token);
        }
    }
    Ok(repeat)
}

/// The tokens with a comma that could separate entries of a guarded container. Outside one, a bracket must come
/// before the comma, and inside a string a quote must.
fn tokens_that_start_items<'a>(parser: &Parser<'a>, position: Position) -> &'a [TokenId] {
    let commas = &parser.grammar().trie.comma_tokens;
    match position.cursor {
        cursor if !cursor.is_on() => &commas.after_bracket,
        cursor if cursor.in_string() => &commas.after_quote,
        _ => &commas.all,
    }
}

/// Adds to what [`remove_repeats`] gave the tokens of the mask that write a repeat in a later item.
pub(crate) fn add_repeats_after_commas(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    position: Position,
    mask: &[u32],
    repeat: &mut Vec<TokenId>,
) -> Result<()> {
    for &token in tokens_that_start_items(parser, position) {
        if has_bit(mask, token)
            && let Some(next) = filter.follow(parser, position, token)?
            && next.state != parser.step_token(position.state, token)?
        {
            repeat.push(token);
        }
    }
    Ok(())
}

#[derive(Default)]
struct Found {
    /// The tokens that have a prefix which is a dead end.
    doomed: Vec<TokenId>,
    /// See [`remove_repeats`].
    repeat: Vec<TokenId>,
}

struct Walk<'w, 'p, 'f> {
    parser: &'w mut Parser<'p>,
    filter: &'w mut UniqueFilter<'f>,
    found: Found,
    /// The states that have a way on, each with a node from which only whitespace between JSON's tokens leads there.
    /// The tracker ignores such whitespace, so one search serves all runs of it that lead to one state.
    free_after_layout: FxHashSet<(NodeId, StateId)>,
}

impl<'w, 'p, 'f> Walk<'w, 'p, 'f> {
    fn run(
        parser: &'w mut Parser<'p>,
        filter: &'w mut UniqueFilter<'f>,
        from: Position,
    ) -> Result<Found> {
        let mut walk = Self {
            parser,
            filter,
            found: Found::default(),
            free_after_layout: FxHashSet::default(),
        };
        if from.cursor.may_repeat() {
            walk.below(Trie::ROOT, Trie::ROOT, from, from.state)?;
        }
        Ok(walk.found)
    }

    /// `unguarded` is the state after the node's bytes if no value is a repeat, as the parser's mask assumes.
    /// `anchor` is the node before the whitespace that those bytes end in, if that is outside a string.
    fn below(
        &mut self,
        node: NodeId,
        anchor: NodeId,
        from: Position,
        unguarded: StateId,
    ) -> Result<()> {
        let trie = &self.parser.grammar().trie;
        let (node, first_bytes) = (trie.node(node), self.parser.first_bytes(unguarded));
        for child in node.children().filter(|&child| first_bytes.contains(trie.byte(child))) {
            let unguarded = self.parser.step(unguarded, trie.byte(child), false)?;
            let is_layout = trie.byte(child).is_ascii_whitespace() && !from.cursor.in_string();
            let anchor = if is_layout { anchor } else { child };
            match self.filter.push(self.parser, from, trie.byte(child))? {
                // The mask has none of these tokens.
                None if unguarded == StateId::DEAD => {}
                // The item has become new, so the mask is right about all tokens from here.
                Some(next) if !next.cursor.may_repeat() && next.state == unguarded => {}
                // Whitespace after a comma leaves the same items to choose from.
                Some(next)
                    if from.cursor.follows_new_entry() && next.cursor.follows_new_entry()
                        || is_layout && self.free_after_layout.contains(&(anchor, next.state))
                        || self.filter.can_continue(self.parser, next)? =>
                {
                    self.free_after_layout.extend(is_layout.then_some((anchor, next.state)));
                    if next.state != unguarded {
                        self.found.repeat.extend(trie.node(child).token());
                    }
                    deeper(|| self.below(child, anchor, next, unguarded))?;
                }
                _ => trie.collect_tokens(child, &mut self.found.doomed),
            }
        }
        node.group_nodes()
            .try_for_each(|group_node| self.below(group_node, anchor, from, unguarded))
    }
}
