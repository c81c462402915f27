//! Splits a state's mask into parts, by the state that each token leads to.

use std::ops::RangeInclusive;
use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::bounds::Bounds;
use crate::error::Result;
use crate::grammar::ir::program::{Cost, plus};
use crate::mask::bits::clear_bit;
use crate::matcher::earley::dfa::DfaStateId;
use crate::matcher::earley::parser::{ActiveTerminal, Parser, StateId};
use crate::matcher::earley::trie::{Group, NodeId, TokenSet, Trie};
use crate::memory::map_bytes;
use crate::vocab::TokenId;

#[derive(Default)]
pub(super) struct Part {
    pub(super) tokens: Vec<TokenId>,
    /// More tokens: at each of these group nodes, those whose suffix has one of these lengths.
    groups: Vec<(NodeId, RangeInclusive<usize>)>,
}

impl Part {
    /// The tokens in `groups`. None has a quote or a backslash in its suffix below the group node.
    pub(super) fn grouped<'a>(&'a self, trie: &'a Trie) -> impl Iterator<Item = &'a [TokenId]> {
        self.groups.iter().map(|(node, lengths)| group_at(trie, *node).with_lengths(lengths))
    }

    pub(super) fn clear_from(&self, trie: &Trie, mask: &mut [u32]) {
        self.tokens.iter().for_each(|&token| clear_bit(mask, token));
        for (node, lengths) in &self.groups {
            group_at(trie, *node).clear_from(lengths, mask);
        }
    }

    fn bytes(&self) -> usize {
        size_of::<(StateId, Self)>() + size_of_val(&self.tokens[..]) + size_of_val(&self.groups[..])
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

    /// No token leads from `state` to a state with a higher bound than this. Only the few tokens that
    /// pass the end of a terminal are tried one by one.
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
        if parser.program().lexer.is_some() {
            // The lexer's masks don't come from scans, so the ends of terminals are not known.
            next_states.extend(self.of(parser, state)?.keys());
        } else {
            for active in parser.chart().tokens(state).to_vec() {
                next_states.push(parser.resume(&[active.context], false)?);
            }
            for terminal in parser.chart().terminals(state).to_vec() {
                let (bytes, end_states) = parser.scanner().completions(terminal.rest)?;
                if let Some(bytes) = bytes {
                    let ended = ActiveTerminal { rest: DfaStateId::DONE, ..terminal };
                    highest = highest.max(plus(bytes, bounds.close.through(parser, ended)?));
                }
                for rest in end_states {
                    let bound =
                        bounds.close.through(parser, ActiveTerminal { rest, ..terminal })?;
                    highest = highest.max(bound);
                }
                let past_end = parser.tokens_past_end(terminal)?;
                for token in without_end_tokens(parser, past_end) {
                    next_states.push(parser.step_token(state, token)?);
                }
            }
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

/// Walks the trie from `start`, and adds each token that is allowed as text to its part.
fn split_text_tokens(parser: &mut Parser, start: StateId, parts: &mut Parts) -> Result<()> {
    let trie = &parser.grammar().trie;
    let (mut pending, mut run) = (vec![(Trie::ROOT, start)], Vec::new());
    while let Some((id, state)) = pending.pop() {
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
                pending.push((child, next));
            }
        }
        pending.extend(node.group_nodes().map(|group_node| (group_node, state)));
    }
    Ok(())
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
