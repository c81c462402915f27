//! Finds the tokens of the parser's mask that lead to a repeat, without trying every token.
//!
//! Such a token either continues an item that may still repeat, or contains the comma before another item. A
//! trie walk finds the first kind, and stops wherever the item becomes new. The trie lists the second kind.

use super::{Position, UniqueFilter};
use crate::error::Result;
use crate::limits::deeper;
use crate::mask::bits::{clear_bit, has_bit};
use crate::matcher::earley::parser::{Parser, StateId};
use crate::matcher::earley::trie::{NodeId, Trie};
use crate::vocab::TokenId;

/// Clears the tokens that the guards refuse from the parser's mask.
pub(crate) fn remove_repeats(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    position: Position,
    mask: &mut [u32],
) -> Result<()> {
    let doomed = Walk::run(parser, filter, position)?.doomed;
    let suspects = doomed.iter().chain(tokens_that_start_items(parser, position)).copied();
    for token in suspects {
        if has_bit(mask, token) && filter.advance(parser, position, token)?.is_none() {
            clear_bit(mask, token);
        }
    }
    Ok(())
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

/// The tokens of a mask that the budget must check one by one because of the guards.
pub(crate) struct Suspects {
    /// Tokens after each byte of which the open item may still repeat.
    pub(crate) may_repeat: Vec<TokenId>,
    /// Tokens that write a repeat, which only an unguarded alternative allows. The guarded alternatives die, so
    /// these tokens lead to a different state than the parser alone would give.
    pub(crate) repeat: Vec<TokenId>,
}

impl Suspects {
    pub(crate) fn find(
        parser: &mut Parser,
        filter: &mut UniqueFilter,
        position: Position,
        mask: &[u32],
    ) -> Result<Self> {
        let Found { undecided, mut repeat, .. } = Walk::run(parser, filter, position)?;
        for &token in tokens_that_start_items(parser, position) {
            if has_bit(mask, token)
                && let Some(next) = filter.follow(parser, position, token)?
                && next.state != parser.step_token(position.state, token)?
            {
                repeat.push(token);
            }
        }
        Ok(Self { may_repeat: undecided, repeat })
    }
}

#[derive(Default)]
struct Found {
    /// The tokens that have a prefix which is a dead end.
    doomed: Vec<TokenId>,
    /// The tokens after which the item may repeat, but need not.
    undecided: Vec<TokenId>,
    /// See [`Suspects::repeat`].
    repeat: Vec<TokenId>,
}

struct Walk<'w, 'p, 'f> {
    parser: &'w mut Parser<'p>,
    filter: &'w mut UniqueFilter<'f>,
    found: Found,
}

impl<'w, 'p, 'f> Walk<'w, 'p, 'f> {
    fn run(
        parser: &'w mut Parser<'p>,
        filter: &'w mut UniqueFilter<'f>,
        from: Position,
    ) -> Result<Found> {
        let mut walk = Self { parser, filter, found: Found::default() };
        if from.cursor.may_repeat() {
            walk.below(Trie::ROOT, from, from.state)?;
        }
        Ok(walk.found)
    }

    /// `unguarded` is the state after the node's bytes if no value is a repeat, as the parser's mask assumes.
    fn below(&mut self, node: NodeId, from: Position, unguarded: StateId) -> Result<()> {
        let trie = &self.parser.grammar().trie;
        let (node, first_bytes) = (trie.node(node), self.parser.first_bytes(unguarded));
        for child in node.children().filter(|&child| first_bytes.contains(trie.byte(child))) {
            let unguarded = self.parser.step(unguarded, trie.byte(child), false)?;
            match self.filter.push(self.parser, from, trie.byte(child))? {
                // The mask has none of these tokens.
                None if unguarded == StateId::DEAD => {}
                // The item has become new, so the mask is right about all tokens from here.
                Some(next) if !next.cursor.may_repeat() && next.state == unguarded => {}
                // Whitespace after a comma leaves the same items to choose from.
                Some(next)
                    if from.cursor.follows_new_entry() && next.cursor.follows_new_entry()
                        || self.filter.can_continue(self.parser, next)? =>
                {
                    self.found.undecided.extend(trie.node(child).token());
                    if next.state != unguarded {
                        self.found.repeat.extend(trie.node(child).token());
                    }
                    deeper(|| self.below(child, next, unguarded))?;
                }
                _ => trie.collect_tokens(child, &mut self.found.doomed),
            }
        }
        node.group_nodes().try_for_each(|group_node| self.below(group_node, from, unguarded))
    }
}
