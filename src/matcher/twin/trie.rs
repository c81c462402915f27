//! The vocabulary as a trie, with the tokens that end in a run of one class set apart.
//!
//! Besides its children, a node has *groups*: subtries, entered without a byte, for the tokens
//! whose whole rest is of one [`Class`]. A walk may settle a group by length alone, or else go
//! into it like any other node. Groups nest: plain text, then letters, then lower case.

use std::ops::Range;

use super::byte_set::ByteSet;
use super::class::Class;
use crate::limits::deeper;
use crate::mask::bits::set_bits;
use crate::vocab::{TokenId, Vocabulary};

pub(super) type NodeId = u32;

const NONE: u32 = u32::MAX;
/// Fewer tokens are quicker to walk than to ask about.
const SMALLEST_GROUP: usize = 10;
/// From this many tokens on, a whole mask is quicker to add than their bits one by one.
const TOKENS_PER_MASK: usize = 400;
/// From this many tokens on, a walk of a subtrie is worth remembering.
const LARGE_SUBTRIE: usize = 150;
/// From this many on, a subtrie is too large to copy.
const HUGE_SUBTRIE: usize = 400;

#[derive(Clone, Copy)]
pub(super) struct Node {
    /// Where the children are. The groups come right after them.
    first: u32,
    children: u32,
    token: TokenId,
    group: u32,
    groups: u8,
    /// The bytes of the longest token here or below, as far as they can be counted.
    longest: u8,
    pub(super) is_large: bool,
    pub(super) is_huge: bool,
}

impl Node {
    const LEAF: Self = Self {
        first: 0,
        children: 0,
        token: NONE,
        group: NONE,
        groups: 0,
        longest: 0,
        is_large: false,
        is_huge: false,
    };

    pub(super) fn token(&self) -> Option<TokenId> {
        (self.token != NONE).then_some(self.token)
    }

    /// Sorted by byte. Two tokens with the same text are two children with the same byte.
    pub(super) fn children(&self) -> Range<NodeId> {
        self.first..self.first + self.children
    }

    pub(super) fn groups(&self) -> Range<NodeId> {
        self.first + self.children..self.first + self.children + u32::from(self.groups)
    }

    pub(super) fn has_token_over(&self, bytes: u32) -> bool {
        u32::from(self.longest) > bytes || self.longest == u8::MAX
    }

    pub(super) fn is_leaf(&self) -> bool {
        self.children == 0 && self.groups == 0
    }
}

pub(super) struct Group {
    pub(super) class: Class,
    /// The bytes that a character of the class can start with.
    pub(super) first_bytes: ByteSet,
    /// Shortest rest first.
    tokens: Vec<TokenId>,
    /// How many tokens have a rest of at most 0, 1, 2, … characters.
    counts: Vec<usize>,
    /// Masks of the first so many tokens.
    masks: Vec<(usize, Box<[u32]>)>,
}

impl Group {
    pub(super) fn longest(&self) -> usize {
        self.counts.len() - 1
    }

    /// The tokens with a rest of at most `len` characters, as a mask and a list.
    pub(super) fn up_to(&self, len: usize) -> (Option<&[u32]>, &[TokenId]) {
        let count = self.counts[len.min(self.longest())];
        match self.masks.iter().rfind(|(covered, _)| *covered <= count) {
            Some((covered, mask)) => (Some(mask), &self.tokens[*covered..count]),
            None => (None, &self.tokens[..count]),
        }
    }
}

pub(super) struct Trie {
    nodes: Vec<Node>,
    /// The byte that leads to each node.
    bytes: Vec<u8>,
    groups: Vec<Group>,
    /// The longest rest in any group of each class.
    longest: [usize; Class::ALL.len()],
    /// In bytes.
    pub(super) longest_token: u32,
    /// The length of a mask.
    pub(super) words: usize,
    /// The tokens with a comma, after which a guard has something new to check.
    pub(super) commas: Vec<TokenId>,
}

/// A token, and the part of its text that is below the node in hand.
type Rest<'a> = (&'a [u8], TokenId);

impl Trie {
    pub(super) const ROOT: NodeId = 0;

    pub(super) fn new(vocabulary: &Vocabulary) -> Self {
        let all = (0..vocabulary.len() as TokenId).map(|id| (vocabulary.text_bytes(id), id));
        let mut tokens: Vec<Rest> = all.filter(|(text, _)| !text.is_empty()).collect();
        let mut trie = Self {
            nodes: vec![Node::LEAF],
            bytes: vec![0],
            groups: Vec::new(),
            longest: [0; Class::ALL.len()],
            longest_token: tokens.iter().map(|(text, _)| text.len() as u32).max().unwrap_or(0),
            words: vocabulary.len().div_ceil(32),
            commas: tokens
                .iter()
                .filter(|(text, _)| text.contains(&b','))
                .map(|&(_, id)| id)
                .collect(),
        };
        tokens.sort_unstable();
        trie.fill(Self::ROOT, tokens, &[Class::Plain], &[]);
        // A node comes before all that are below it.
        for index in (0..trie.nodes.len()).rev() {
            let node = trie.nodes[index];
            let own = node.token().map_or(0, |token| vocabulary.text_bytes(token).len());
            let below = node.children().chain(node.groups()).map(|node| trie.node(node).longest);
            trie.nodes[index].longest = below.fold(own.try_into().unwrap_or(u8::MAX), u8::max);
        }
        trie
    }

    /// Hangs the sorted, non-empty `rests` below `node`. Groups of the classes `here` are formed
    /// at this node, and of those `below` further down.
    fn fill(&mut self, node: NodeId, mut rests: Vec<Rest>, here: &[Class], below: &[Class]) {
        self.nodes[node as usize].is_large = rests.len() >= LARGE_SUBTRIE;
        self.nodes[node as usize].is_huge = rests.len() >= HUGE_SUBTRIE;
        let mut groups = Vec::new();
        for &class in here.iter().take_while(|_| rests.len() >= SMALLEST_GROUP).collect::<Vec<_>>()
        {
            let (members, others): (Vec<Rest>, _) =
                rests.iter().partition(|(text, _)| class.run_len(text).is_some());
            if members.len() >= SMALLEST_GROUP {
                groups.push((class, members));
                rests = others;
            }
        }
        // A token that has a twin with the same text is a leaf of its own.
        let children: Vec<_> = rests.chunk_by(|a, b| a.0[0] == b.0[0] && b.0.len() > 1).collect();
        let first = self.nodes.len();
        self.nodes.resize(first + children.len() + groups.len(), Node::LEAF);
        self.bytes.extend(children.iter().map(|child| child[0].0[0]));
        self.bytes.resize(self.nodes.len(), 0);
        let parent = &mut self.nodes[node as usize];
        (parent.first, parent.children, parent.groups) =
            (first as u32, children.len() as u32, groups.len() as u8);

        for (child, tokens) in (first..).zip(&children) {
            let mut rests: Vec<Rest> = tokens.iter().map(|&(text, id)| (&text[1..], id)).collect();
            if rests[0].0.is_empty() {
                self.nodes[child].token = rests.remove(0).1;
            }
            if !rests.is_empty() {
                deeper(|| self.fill(child as NodeId, rests, below, below));
            }
        }
        for (root, (class, members)) in (first + children.len()..).zip(groups) {
            self.nodes[root].group = self.add_group(class, &members);
            self.fill(root as NodeId, members, class.finer(), class.finer());
        }
    }

    fn add_group(&mut self, class: Class, members: &[Rest]) -> u32 {
        let mut by_len: Vec<_> =
            members.iter().map(|&(text, id)| (class.run_len(text).unwrap_or(0), id)).collect();
        by_len.sort_unstable();
        let longest = by_len.last().map_or(0, |&(len, _)| len);
        self.longest[class as usize] = self.longest[class as usize].max(longest);
        let counts: Vec<_> =
            (0..=longest).map(|most| by_len.partition_point(|&(len, _)| len <= most)).collect();
        let tokens: Vec<_> = by_len.into_iter().map(|(_, id)| id).collect();

        let mut masks: Vec<(usize, Box<[u32]>)> = Vec::new();
        for &count in &counts {
            let new = count - masks.last().map_or(0, |(covered, _)| *covered);
            if new >= TOKENS_PER_MASK || count == tokens.len() && count >= TOKENS_PER_MASK {
                let mut mask = vec![0; self.words];
                set_bits(&mut mask, &tokens[..count]);
                masks.push((count, mask.into()));
            }
        }
        let first_bytes =
            class.spellings().iter().flat_map(|spelling| spelling[0].clone()).collect();
        self.groups.push(Group { class, first_bytes, tokens, counts, masks });
        self.groups.len() as u32 - 1
    }

    pub(super) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node as usize]
    }

    pub(super) fn byte(&self, node: NodeId) -> u8 {
        self.bytes[node as usize]
    }

    /// The group whose root this is.
    pub(super) fn group(&self, node: &Node) -> Option<&Group> {
        self.groups.get(node.group as usize)
    }

    pub(super) fn longest(&self, class: Class) -> usize {
        self.longest[class as usize]
    }

    /// The children whose byte is from `low` to `high`.
    pub(super) fn children_between(&self, node: &Node, low: u8, high: u8) -> Range<NodeId> {
        let bytes = &self.bytes[node.first as usize..][..node.children as usize];
        let start = bytes.partition_point(|&byte| byte < low);
        let len = bytes[start..].partition_point(|&byte| byte <= high);
        node.first + start as u32..node.first + (start + len) as u32
    }

    /// Calls `visit` with the token of `node` and each one below it.
    pub(super) fn for_each_token(&self, node: NodeId, mut visit: impl FnMut(TokenId)) {
        let mut pending = vec![node];
        while let Some(node) = pending.pop() {
            let node = self.node(node);
            node.token().into_iter().for_each(&mut visit);
            pending.extend(node.children().chain(node.groups()));
        }
    }

    /// `text` in as few tokens as possible, if the vocabulary can spell it.
    pub(super) fn spell(&self, text: &[u8]) -> Option<Vec<TokenId>> {
        // For each length of prefix: the fewest tokens, the last of them, and where that starts.
        let mut best: Vec<Option<(usize, TokenId, usize)>> = vec![None; text.len() + 1];
        best[0] = Some((0, NONE, 0));
        let mut pending = Vec::new();
        for start in 0..text.len() {
            let Some((count, ..)) = best[start] else { continue };
            pending.push((Self::ROOT, start));
            while let Some((node, at)) = pending.pop() {
                let node = self.node(node);
                if let Some(token) =
                    node.token().filter(|_| best[at].is_none_or(|known| count + 1 < known.0))
                {
                    best[at] = Some((count + 1, token, start));
                }
                let Some(&byte) = text.get(at) else { continue };
                pending.extend(node.groups().map(|group| (group, at)));
                pending
                    .extend(self.children_between(node, byte, byte).map(|child| (child, at + 1)));
            }
        }
        let mut tokens = Vec::new();
        let mut end = text.len();
        while end > 0 {
            let (_, token, start) = best[end]?;
            tokens.push(token);
            end = start;
        }
        tokens.reverse();
        Some(tokens)
    }
}
