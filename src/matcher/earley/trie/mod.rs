//! The vocabulary as a trie over bytes, and sets of tokens. Nothing here knows a grammar.
//!
//! Besides its children, a node has *group nodes*. Each is entered without reading a byte, and is the
//! root of the subtrie for one [`Group`]. A walk may allow or refuse a whole group at once, or go into
//! it like any other node. Groups nest: plain text, then letters, then lower-case letters.

mod build;
mod byte_set;
mod char_class;
mod group;
mod token_set;

use std::ops::Range;

use index_vec::{IndexVec, define_index_type};

pub(crate) use self::byte_set::ByteSet;
pub(crate) use self::char_class::{CharClass, continues_character};
pub(crate) use self::group::Group;
pub(crate) use self::token_set::{TokenSet, TokenSetBuilder, TokenSets};
use crate::vocab::{TokenId, Vocabulary};

define_index_type! {
    /// A node of the [`Trie`]. The trie never changes, so this is valid in every cache.
    pub(crate) struct NodeId = u32;
}

define_index_type! {
    struct GroupId = u32;
}

/// Stands for `None`, which would make a node a third larger.
const NO_TOKEN: TokenId = TokenId::MAX;
const NO_GROUP: GroupId = GroupId::from_raw_unchecked(u32::MAX);

#[derive(Clone, Copy)]
pub(crate) struct Node {
    /// The children have consecutive ids from here, and the group nodes follow them.
    first_child: NodeId,
    child_count: u32,
    token: TokenId,
    /// In a group node, its group.
    group: GroupId,
    group_count: u8,
    /// The bytes in the longest token here or below, or `u8::MAX` if that is less.
    longest: u8,
    size: Size,
}

/// How many tokens are below a node.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Size {
    Small,
    /// So many that the result of a walk through them is worth remembering.
    Large,
    /// So many that they are not worth copying.
    Huge,
}

/// Consecutive nodes.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Nodes(Range<u32>);

impl Iterator for Nodes {
    type Item = NodeId;

    fn next(&mut self) -> Option<NodeId> {
        self.0.next().map(NodeId::from_raw_unchecked)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Nodes {}

impl Node {
    /// The token whose text ends at this node.
    pub(crate) fn token(&self) -> Option<TokenId> {
        (self.token != NO_TOKEN).then_some(self.token)
    }

    /// Sorted by byte. Two tokens with the same text are two children with the same byte.
    pub(crate) fn children(&self) -> Nodes {
        let first = self.first_child.raw();
        Nodes(first..first + self.child_count)
    }

    pub(crate) fn group_nodes(&self) -> Nodes {
        let first = self.first_child.raw() + self.child_count;
        Nodes(first..first + u32::from(self.group_count))
    }

    /// Whether a token here or below may be longer than `bytes`.
    pub(crate) fn has_token_over(&self, bytes: u32) -> bool {
        u32::from(self.longest) > bytes || self.longest == u8::MAX
    }

    pub(crate) fn is_leaf(&self) -> bool {
        self.child_count == 0 && self.group_count == 0
    }

    pub(crate) fn size(&self) -> Size {
        self.size
    }
}

/// The tokens that hold a comma, which in JSON starts another item.
pub(crate) struct CommaTokens {
    pub(crate) all: Vec<TokenId>,
    /// Those that have a quote before a comma.
    pub(crate) after_quote: Vec<TokenId>,
    /// Those that have an opening bracket before a comma.
    pub(crate) after_bracket: Vec<TokenId>,
}

/// The tokens that can match text. Special tokens are not in it.
pub(crate) struct Trie {
    nodes: IndexVec<NodeId, Node>,
    /// The byte that leads to each node.
    bytes: IndexVec<NodeId, u8>,
    groups: IndexVec<GroupId, Group>,
    /// By class, the longest suffix in any group of that class.
    longest_runs: [usize; CharClass::ALL.len()],
    /// The bytes in the longest token.
    pub(crate) longest_token: u32,
    /// The number of words in a mask of the whole vocabulary.
    pub(crate) mask_words: usize,
    /// The bytes that are tokens by themselves.
    pub(crate) single_bytes: ByteSet,
    pub(crate) comma_tokens: CommaTokens,
}

impl Trie {
    pub(crate) const ROOT: NodeId = NodeId::from_raw_unchecked(0);

    pub(crate) fn new(vocabulary: &Vocabulary) -> Self {
        build::build(vocabulary)
    }

    pub(crate) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }

    /// The byte that leads to a node.
    pub(crate) fn byte(&self, node: NodeId) -> u8 {
        self.bytes[node]
    }

    /// The group, if this is a group node.
    pub(crate) fn group(&self, node: &Node) -> Option<&Group> {
        self.groups.get(node.group)
    }

    /// The characters in the longest suffix of any group of this class.
    pub(crate) fn longest_run(&self, class: CharClass) -> usize {
        self.longest_runs[class as usize]
    }

    /// The children whose byte is from `low` to `high`.
    pub(crate) fn children_between(&self, node: &Node, low: u8, high: u8) -> Nodes {
        let bytes = &self.bytes.raw[node.first_child.index()..][..node.child_count as usize];
        let skipped = bytes.partition_point(|&byte| byte < low);
        let count = bytes[skipped..].partition_point(|&byte| byte <= high);
        let first = node.first_child.raw() + skipped as u32;
        Nodes(first..first + count as u32)
    }

    /// Adds the token of `node`, and each one below it, to `tokens`.
    pub(crate) fn collect_tokens(&self, node: NodeId, tokens: &mut Vec<TokenId>) {
        tokens.extend(self.node(node).token().into_iter().chain(self.tokens_below(node)));
    }

    /// The tokens below `node`, without its own. The nodes below any one node have consecutive ids.
    pub(crate) fn tokens_below(&self, node: NodeId) -> impl Iterator<Item = TokenId> {
        let next_level = |node: &Node| node.first_child.index()..node.group_nodes().0.end as usize;
        let Range { start, mut end } = next_level(self.node(node));
        let mut level = start..end;
        while let Some(last) = self.nodes.raw[level].iter().rfind(|node| !node.is_leaf()) {
            level = next_level(last);
            end = level.end;
        }
        self.nodes.raw[start..end].iter().filter_map(Node::token)
    }

    /// Calls `visit` with each token that `text` starts with, and its length. `pending` is scratch space.
    fn for_each_prefix(
        &self,
        text: &[u8],
        pending: &mut Vec<(NodeId, usize)>,
        mut visit: impl FnMut(TokenId, usize),
    ) {
        pending.push((Self::ROOT, 0));
        while let Some((node, len)) = pending.pop() {
            let node = self.node(node);
            if let Some(token) = node.token() {
                visit(token, len);
            }
            let Some(&byte) = text.get(len) else { continue };
            let may_have =
                |&id: &NodeId| self.groups[self.nodes[id].group].first_bytes().contains(byte);
            pending.extend(node.group_nodes().filter(may_have).map(|group| (group, len)));
            let bytes = &self.bytes.raw[node.first_child.index()..][..node.child_count as usize];
            let mut at = bytes.partition_point(|&other| other < byte);
            while bytes.get(at) == Some(&byte) {
                pending.push((node.first_child + at, len + 1));
                at += 1;
            }
        }
    }

    /// `text` in as few tokens as possible, if the vocabulary can spell it.
    pub(crate) fn spell(&self, text: &[u8]) -> Option<Vec<TokenId>> {
        /// The best way found to spell some prefix of the text.
        #[derive(Clone, Copy)]
        struct Best {
            count: usize,
            last_token: TokenId,
            last_start: usize,
        }

        let mut best: Vec<Option<Best>> = vec![None; text.len() + 1];
        best[0] = Some(Best { count: 0, last_token: NO_TOKEN, last_start: 0 });
        let mut pending = Vec::new();
        for start in 0..text.len() {
            // A start is of no use if one more token would already tie with a spelling of the whole text.
            let Some(count) = best[start].map(|before| before.count + 1) else { continue };
            if best[text.len()].is_some_and(|whole| whole.count <= count) {
                continue;
            }
            self.for_each_prefix(&text[start..], &mut pending, |token, len| {
                if best[start + len].is_none_or(|known| count < known.count) {
                    best[start + len] = Some(Best { count, last_token: token, last_start: start });
                }
            });
        }
        let mut tokens = Vec::new();
        let mut end = text.len();
        while end > 0 {
            let Best { last_token, last_start, .. } = best[end]?;
            tokens.push(last_token);
            end = last_start;
        }
        tokens.reverse();
        Some(tokens)
    }
}
