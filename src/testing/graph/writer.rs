//! A text that is being written from a graph's nodes.

use super::{Graph, NEVER, Node, NodeId};
use crate::grammar::ir::rules::Unordered;
use crate::limits::deeper;

/// The steps that any text may take, beside some for each of its bytes. Left recursion can take any number.
const SPARE_STEPS: usize = 10_000;
const STEPS_PER_BYTE: usize = 32;
const MOST_STEPS: usize = 1 << 24;

pub(in crate::testing) struct Writer<'a> {
    graph: &'a Graph,
    pub(in crate::testing) text: String,
    /// Whether whitespace is written wherever Lark ignores it, and not only between words.
    pub(in crate::testing) is_spaced: bool,
    /// Ignored text may come next.
    pub(in crate::testing) is_at_gap: bool,
    steps_left: usize,
}

impl Graph {
    /// A writer for a text of up to about `bytes`.
    pub(in crate::testing) fn writer(&self, bytes: usize) -> Writer<'_> {
        let steps_left = SPARE_STEPS + bytes.saturating_mul(STEPS_PER_BYTE).min(MOST_STEPS);
        Writer { graph: self, text: String::new(), is_spaced: false, is_at_gap: false, steps_left }
    }

    pub(in crate::testing) fn shortest(&self, id: NodeId) -> String {
        let mut writer = self.writer(self.len(id));
        writer.shortest(id);
        writer.text
    }

    /// The entries of a set that has the required ones, those that are `wanted`, and the shortest others that it needs.
    pub(in crate::testing) fn entries(&self, id: NodeId, wanted: &[NodeId]) -> Vec<NodeId> {
        let Node::Entries(set, spare) = &self[id] else { return Vec::new() };
        let Unordered { members, other, min, max, .. } = &**set;
        let required = members.iter().filter(|it| it.required).count();
        let mut added = wanted
            [..wanted.len().min(max.map_or(NEVER, |max| (max as usize).saturating_sub(required)))]
            .to_vec();
        let missing = (*min as usize).saturating_sub(required + added.len());
        if missing > 0 {
            let unused = self
                .parts(*spare)
                .into_iter()
                .filter(|it| Some(it) != other.as_ref() && !wanted.contains(it));
            added.extend(unused.chain(other.iter().copied().cycle()).take(missing));
        }
        let is_added = rustc_hash::FxHashSet::from_iter(added.iter().copied());
        let listed = members
            .iter()
            .filter(|it| it.required || is_added.contains(&it.entry))
            .map(|it| it.entry);
        listed.chain(added.iter().copied().filter(|it| Some(it) == other.as_ref())).collect()
    }
}

impl Writer<'_> {
    /// Counts one step. If this is false, the text stays unfinished.
    pub(in crate::testing) fn step(&mut self) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }

    pub(in crate::testing) fn push(&mut self, piece: &str) {
        let Some(first) = piece.chars().next() else { return };
        let is_in_word = |symbol: char| symbol.is_alphanumeric() || symbol == '_';
        if std::mem::take(&mut self.is_at_gap)
            && self.text.ends_with(|last| self.is_spaced || is_in_word(last) && is_in_word(first))
        {
            self.text += &self.graph.separator;
        }
        self.text += piece;
    }

    pub(in crate::testing) fn push_char(&mut self, code: u32) {
        self.push(char::from_u32(code).unwrap_or_default().encode_utf8(&mut [0; 4]));
    }

    pub(in crate::testing) fn shortest(&mut self, id: NodeId) {
        let graph = self.graph;
        if graph.len(id) == NEVER || !self.step() {
            return;
        }
        deeper(|| match &graph[id] {
            Node::Gap(_) => self.is_at_gap = true,
            _ if graph.len(id) == 0 => {}
            Node::Literal(text) | Node::Automaton { shortest: text, .. } => self.push(text),
            Node::Class(set) => self.push_char(set.example().unwrap_or_default()),
            Node::Choice(options) => self.shortest(options[0]),
            &Node::Repeat { item, min, .. } => self.rounds(item, min),
            Node::Entries(set, _) => {
                let parts =
                    graph.entries(id, &[]).into_iter().flat_map(|entry| [set.separator, entry]);
                parts.skip(1).for_each(|part| self.shortest(part));
            }
            _ => graph.parts(id).into_iter().for_each(|part| self.shortest(part)),
        });
    }

    /// The shortest text of `item`, `count` times.
    pub(in crate::testing) fn rounds(&mut self, item: NodeId, count: u32) {
        (0..count).take(self.steps_left).for_each(|_| self.shortest(item));
    }
}
