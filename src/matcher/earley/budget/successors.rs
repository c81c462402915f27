//! Splits a state's mask into parts, by the state that each token leads to.

use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bounds::Bounds;
use crate::error::Result;
use crate::grammar::ir::program::{Cost, plus};
use crate::mask::bits::{clear_bit, ones};
use crate::matcher::earley::parser::{ActiveTerminal, Parser, StateId};
use crate::matcher::earley::trie::{
    Group, NodeId, Size, TokenSet, TokenSetBuilder, Trie, continues_character,
};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

/// Splitting a whole mask takes about as long as stepping through this many tokens.
const MOST_TRIED_TOKENS: usize = 4000;

#[derive(Default)]
pub(super) struct Part {
    tokens: Vec<TokenId>,
    /// More tokens: all those below each of these nodes.
    subtries: Vec<NodeId>,
    /// More tokens: at each of these group nodes, those whose suffix has one of these lengths.
    groups: Vec<(NodeId, RangeInclusive<usize>)>,
}

impl Part {
    /// The tokens that are not in `groups`.
    pub(super) fn ungrouped(&self, trie: &Trie) -> impl Iterator<Item = TokenId> {
        let below = self.subtries.iter().flat_map(|&node| trie.tokens_below(node));
        self.tokens.iter().copied().chain(below)
    }

    /// The tokens in `groups`. None has a quote or a backslash in its suffix below the group node.
    pub(super) fn grouped<'a>(&'a self, trie: &'a Trie) -> impl Iterator<Item = &'a [TokenId]> {
        self.groups.iter().map(|(node, lengths)| group_at(trie, *node).with_lengths(lengths))
    }

    pub(super) fn clear_from(&self, trie: &Trie, mask: &mut [u32]) {
        self.ungrouped(trie).for_each(|token| clear_bit(mask, token));
        for (node, lengths) in &self.groups {
            group_at(trie, *node).clear_from(lengths, mask);
        }
    }

    fn bytes(&self) -> usize {
        size_of::<(StateId, Self)>()
            + size_of_val(&self.tokens[..])
            + size_of_val(&self.subtries[..])
            + size_of_val(&self.groups[..])
    }
}

fn group_at(trie: &Trie, node: NodeId) -> &Group {
    trie.group(trie.node(node)).expect("it is a group node")
}

pub(super) type Parts = IndexMap<StateId, Part, FxBuildHasher>;

#[derive(Default)]
pub(super) struct Successors {
    by_state: FxHashMap<StateId, Arc<Parts>>,
    /// The memory of the parts in `by_state`.
    part_bytes: usize,
    highest_bounds: FxHashMap<StateId, Cost>,
}

impl Successors {
    /// The parts of the state's mask, without the end tokens.
    pub(super) fn of(&mut self, parser: &mut Parser, state: StateId) -> Result<Arc<Parts>> {
        if let Some(known) = self.by_state.get(&state) {
            return Ok(Arc::clone(known));
        }
        let (grammar, mut parts) = (parser.grammar(), Parts::default());
        let named = parser.chart().tokens(state).iter();
        let named = named.flat_map(|active| grammar.token_terminal(active.terminal).iter());
        let mut one_by_one: Vec<_> = named.filter(|&token| !grammar.is_end_token(token)).collect();
        if one_by_one.iter().all(|&token| grammar.vocabulary.text_bytes(token).is_empty()) {
            split_text_tokens(parser, state, &mut parts)?;
        } else {
            // Some token matches both as text and as a token terminal. A trie walk would see only the text.
            let mask = parser.mask(state)?;
            one_by_one = without_end_tokens(parser, mask);
        }
        for token in one_by_one {
            parts.entry(parser.step_token(state, token)?).or_default().tokens.push(token);
        }
        self.part_bytes += parts.values().map(Part::bytes).sum::<usize>();
        Ok(Arc::clone(self.by_state.entry(state).or_insert(parts.into())))
    }

    /// No token leads from `state` to a state with a higher bound than this. A token that stays inside a terminal
    /// is bounded by that terminal, so only the few others are tried one by one.
    pub(super) fn highest_bound(
        &mut self,
        parser: &mut Parser,
        bounds: &mut Bounds,
        state: StateId,
    ) -> Result<Cost> {
        if let Some(&known) = self.highest_bounds.get(&state) {
            return Ok(known);
        }
        let (mut highest, mut next_states) = (0, Vec::new());
        if let Some(tokens) = few_tokens_past_an_end(parser, state)? {
            for token in tokens {
                next_states.push(parser.step_token(state, token)?);
            }
            for active in parser.chart().tokens(state).to_vec() {
                next_states.push(parser.resume(&[active.context], false)?);
            }
            for terminal in parser.chart().terminals(state).to_vec() {
                for (bytes, rest) in parser.scanner().completions(terminal.rest)? {
                    let bound =
                        bounds.close.through(parser, ActiveTerminal { rest, ..terminal })?;
                    highest = highest.max(plus(bytes, bound));
                }
            }
        } else {
            next_states.extend(self.of(parser, state)?.keys());
        }
        next_states.sort_unstable();
        next_states.dedup();
        for next in next_states {
            highest = highest.max(bounds.close.of_state(parser, next)?);
        }
        self.highest_bounds.insert(state, highest);
        Ok(highest)
    }

    pub(super) fn bytes(&self) -> usize {
        map_bytes(&self.by_state) + self.part_bytes + map_bytes(&self.highest_bounds)
    }
}

/// The tokens that `state` allows only by passing the end of a terminal. `None` if there are many, or under the
/// Lark lexer, whose masks don't come from scans.
fn few_tokens_past_an_end(parser: &mut Parser, state: StateId) -> Result<Option<Vec<TokenId>>> {
    let grammar = parser.grammar();
    if grammar.program.lexer.is_some() {
        return Ok(None);
    }
    let mut others = TokenSetBuilder::default();
    others.add_tokens(grammar.vocabulary.end_tokens().iter().copied());
    for active in parser.chart().tokens(state) {
        others.add_tokens(grammar.token_terminal(active.terminal).iter());
    }
    for terminal in parser.chart().terminals(state).to_vec() {
        let inside = parser.scanner().scan(terminal.rest, Trie::ROOT)?.inside;
        others.add_set(parser.sets(), inside);
    }
    let (mask, mut past) = (parser.mask(state)?, vec![0; grammar.trie.mask_words]);
    parser.sets().write(mask, &mut past);
    let others = parser.sets().to_mask(&others, past.len());
    past.iter_mut().zip(others).for_each(|(word, others)| *word &= !others);
    Ok(ones(&past).nth(MOST_TRIED_TOKENS).is_none().then(|| ones(&past).collect()))
}

/// Walks the trie from `start`, and adds each token that is allowed as text to its part.
fn split_text_tokens(parser: &mut Parser, start: StateId, parts: &mut Parts) -> Result<()> {
    let trie = &parser.grammar().trie;
    // Each node comes with its state, and with the innermost group that it is in.
    let (mut pending, mut run) = (vec![(Trie::ROOT, start, None)], Vec::new());
    while let Some((id, state, within)) = pending.pop() {
        let node = trie.node(id);
        if let Some(group) = trie.group(node)
            && follow_run(parser, state, group, &mut run)?
        {
            for (len, &next) in (1..).zip(&run).filter(|(_, next)| **next != StateId::DEAD) {
                let lengths = len..=if len == run.len() { group.longest() } else { len };
                if !group.with_lengths(&lengths).is_empty() {
                    parts.entry(next).or_default().groups.push((id, lengths));
                }
            }
            continue;
        }
        let within = trie.group(node).or(within);
        if let Some(group) = within
            && !node.children().next().is_some_and(|child| continues_character(trie.byte(child)))
            && let Some(next) = after_any_run(parser, state, group)?
        {
            parts.entry(next).or_default().subtries.push(id);
            continue;
        }
        // Where that keeps failing, as under a count, trying it in each small subtrie would only add work.
        let within = within.filter(|_| node.size() > Size::Small);
        let first_bytes = parser.first_bytes(state);
        parser.spend(1 + node.children().len() / 16)?;
        for child in node.children().filter(|&child| first_bytes.contains(trie.byte(child))) {
            let next = parser.step(state, trie.byte(child), false)?;
            if next == StateId::DEAD {
                continue;
            }
            if let Some(token) = trie.node(child).token() {
                parts.entry(next).or_default().tokens.push(token);
            }
            if !trie.node(child).is_leaf() {
                pending.push((child, next, within));
            }
        }
        pending.extend(node.group_nodes().map(|group_node| (group_node, state, within)));
    }
    Ok(())
}

/// The live state that every run of the group's class leads to, if there is one.
///
/// Where a keyword may start, a group of letters can't be decided as a whole. But after a letter or two only a name
/// is left, and then all tokens below the node lead to the same state.
fn after_any_run(parser: &mut Parser, state: StateId, group: &Group) -> Result<Option<StateId>> {
    Ok(match parser.step_class(state, group)? {
        None | Some(StateId::DEAD) => None,
        Some(next) if next == state || parser.step_class(next, group)? == Some(next) => Some(next),
        Some(_) => None,
    })
}

/// Fills `run` with the states after 1, 2, … characters of the group's class. The last state also holds for
/// longer runs. Gives `false` if two characters of the class lead to different states.
fn follow_run(
    parser: &mut Parser,
    mut state: StateId,
    group: &Group,
    run: &mut Vec<StateId>,
) -> Result<bool> {
    run.clear();
    while run.len() < group.longest() && state != StateId::DEAD {
        let Some(next) = parser.step_class(state, group)? else { return Ok(false) };
        if run.last() == Some(&next) {
            break;
        }
        run.push(next);
        state = next;
    }
    Ok(true)
}

fn without_end_tokens(parser: &Parser, tokens: TokenSet) -> Vec<TokenId> {
    parser.sets().iter(tokens).filter(|&token| !parser.grammar().is_end_token(token)).collect()
}
