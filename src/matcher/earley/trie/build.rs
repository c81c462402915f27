//! Builds the trie of a vocabulary.

use index_vec::{IndexVec, index_vec};

use super::{CharClass, CommaTokens, Group, NO_GROUP, NO_TOKEN, Node, NodeId, Size, Trie};
use crate::limits::deeper;
use crate::vocab::{TokenId, Vocabulary};

/// Fewer tokens than this are quicker to walk through than to decide as a group.
const SMALLEST_GROUP: usize = 10;
/// The number of tokens from which a subtrie is [`Size::Large`], and [`Size::Huge`].
const LARGE_SUBTRIE: usize = 150;
const HUGE_SUBTRIE: usize = 400;

const LEAF: Node = Node {
    first_child: Trie::ROOT,
    child_count: 0,
    token: NO_TOKEN,
    group: NO_GROUP,
    group_count: 0,
    longest: 0,
    size: Size::Small,
};

/// The part of a token's text that follows the node being built, and that token.
type Suffix<'a> = (&'a [u8], TokenId);

pub(super) fn build(vocabulary: &Vocabulary) -> Trie {
    let all = (0..vocabulary.len() as TokenId).map(|token| (vocabulary.text_bytes(token), token));
    let mut tokens: Vec<Suffix> = all.filter(|(text, _)| !text.is_empty()).collect();
    let mut trie = Trie {
        nodes: index_vec![LEAF],
        bytes: index_vec![0],
        groups: IndexVec::new(),
        longest_runs: [0; CharClass::ALL.len()],
        longest_token: tokens.iter().map(|(text, _)| text.len() as u32).max().unwrap_or(0),
        mask_words: vocabulary.len().div_ceil(32),
        single_bytes: tokens.iter().filter(|(text, _)| text.len() == 1).map(|it| it.0[0]).collect(),
        comma_tokens: comma_tokens(&tokens),
    };
    tokens.sort_unstable();
    add_subtrie(&mut trie, Trie::ROOT, tokens, &[CharClass::Plain], &[]);

    // A node's id is less than those below it, so this order finishes children before parents.
    for id in trie.nodes.indices().rev() {
        let node = trie.nodes[id];
        let own = node.token().map_or(0, |token| vocabulary.text_bytes(token).len());
        let below = node.children().chain(node.group_nodes()).map(|node| trie.nodes[node].longest);
        trie.nodes[id].longest = below.fold(own.try_into().unwrap_or(u8::MAX), u8::max);
    }
    trie
}

fn comma_tokens(tokens: &[Suffix]) -> CommaTokens {
    let before_comma = |&(text, token): &Suffix<'_>| {
        Some((text[..text.iter().rposition(|&byte| byte == b',')?].to_vec(), token))
    };
    let all: Vec<_> = tokens.iter().filter_map(before_comma).collect();
    let after = |bytes: &[u8]| {
        let found = all.iter().filter(|(text, _)| text.iter().any(|byte| bytes.contains(byte)));
        found.map(|&(_, token)| token).collect()
    };
    CommaTokens {
        after_quote: after(b"\""),
        after_bracket: after(b"[{"),
        all: all.iter().map(|&(_, token)| token).collect(),
    }
}

/// Adds the nodes below `node` for `suffixes`, which are sorted and not empty. Groups are formed for
/// the classes `here` at this node, and for the classes `below` at its descendants.
fn add_subtrie(
    trie: &mut Trie,
    node: NodeId,
    mut suffixes: Vec<Suffix>,
    here: &[CharClass],
    below: &[CharClass],
) {
    let size = match suffixes.len() {
        HUGE_SUBTRIE.. => Size::Huge,
        LARGE_SUBTRIE.. => Size::Large,
        _ => Size::Small,
    };
    let mut groups = Vec::new();
    for &class in here {
        if suffixes.len() < SMALLEST_GROUP {
            break;
        }
        let (members, others): (Vec<Suffix>, _) =
            suffixes.iter().partition(|(text, _)| class.run_len(text).is_some());
        if members.len() >= SMALLEST_GROUP {
            groups.push((class, members));
            suffixes = others;
        }
    }

    // A node holds one token, so a second token with the same text starts another child.
    let children: Vec<_> = suffixes.chunk_by(|a, b| a.0[0] == b.0[0] && b.0.len() > 1).collect();
    let parent = Node {
        first_child: trie.nodes.next_idx(),
        child_count: children.len() as u32,
        group_count: groups.len() as u8,
        size,
        ..trie.nodes[node]
    };
    trie.nodes[node] = parent;
    trie.nodes.resize(trie.nodes.len() + children.len() + groups.len(), LEAF);
    trie.bytes.extend(children.iter().map(|child| child[0].0[0]));
    trie.bytes.resize(trie.nodes.len(), 0);

    for (child, tokens) in parent.children().zip(&children) {
        let mut suffixes: Vec<Suffix> = tokens.iter().map(|&(text, id)| (&text[1..], id)).collect();
        if suffixes[0].0.is_empty() {
            trie.nodes[child].token = suffixes.remove(0).1;
        }
        if !suffixes.is_empty() {
            deeper(|| add_subtrie(trie, child, suffixes, below, below));
        }
    }
    for (group_node, (class, members)) in parent.group_nodes().zip(groups) {
        let lengths = members.iter().map(|&(text, id)| (class.run_len(text).unwrap_or(0), id));
        let group = Group::new(class, lengths.collect(), trie.mask_words);
        let longest_run = &mut trie.longest_runs[class as usize];
        *longest_run = group.longest().max(*longest_run);
        trie.nodes[group_node].group = trie.groups.push(group);
        add_subtrie(trie, group_node, members, class.finer(), class.finer());
    }
}
