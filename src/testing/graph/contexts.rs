//! For each node, the shortest text of the grammar that has a text of that node in it.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::{Graph, NEVER, Node, NodeId, Writer};
use crate::grammar::ir::rules::{Expr, Rule};
use crate::limits::deeper;

/// A tree over the nodes that texts can reach, with the start at its root.
pub(in crate::testing) struct Contexts<'a> {
    graph: &'a Graph,
    parents: Vec<Option<NodeId>>,
    /// The bytes around each node, or [`NEVER`].
    lens: Vec<usize>,
}

impl<'a> Contexts<'a> {
    /// It doesn't go into the nodes that `is_closed` holds of.
    pub(in crate::testing) fn new(graph: &'a Graph, is_closed: impl Fn(NodeId) -> bool) -> Self {
        let count = graph.nodes.len();
        let mut this = Self { graph, parents: vec![None; count], lens: vec![NEVER; count] };
        let mut pending = BinaryHeap::from([Reverse((0, graph.start, None))]);
        while let Some(Reverse((around, id, parent))) = pending.pop() {
            if this.lens[id.0 as usize] != NEVER || graph.len(id) == NEVER {
                continue;
            }
            (this.lens[id.0 as usize], this.parents[id.0 as usize]) = (around, parent);
            for part in if is_closed(id) { Vec::new() } else { graph.parts(id) } {
                let beside = match graph[id] {
                    Node::Choice(_) => 0,
                    _ => graph.len(id).saturating_sub(graph.len(part)),
                };
                pending.push(Reverse(((around + beside).min(NEVER / 2), part, Some(id))));
            }
        }
        this
    }

    /// The bytes around a node, if any text reaches it.
    pub(in crate::testing) fn len(&self, id: NodeId) -> Option<usize> {
        Some(self.lens[id.0 as usize]).filter(|&len| len != NEVER)
    }

    pub(in crate::testing) fn parent(&self, id: NodeId) -> Option<NodeId> {
        self.parents[id.0 as usize]
    }

    /// The node, and those around it from the inside out.
    pub(in crate::testing) fn path(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(Some(id), |&id| self.parent(id))
    }

    /// The nearest rule around a node.
    pub(in crate::testing) fn rule(&self, id: NodeId) -> Option<&'a Rule> {
        let rules = &self.graph.written.rules;
        self.path(id).find_map(|id| match *rules.exprs().get(id.0 as usize)? {
            Expr::Rule(rule) => Some(rules.rule(rule)).filter(|rule| rule.place.is_some()),
            _ => None,
        })
    }

    /// The shortest text that has what `inside` writes in the place of a node. That is up to about `bytes` long.
    pub(in crate::testing) fn around(
        &self,
        id: NodeId,
        bytes: usize,
        inside: impl Fn(&mut Writer<'_>),
    ) -> String {
        let path = Vec::from_iter(self.path(id));
        let mut writer = self
            .graph
            .writer(bytes.saturating_add(self.lens[id.0 as usize]).saturating_add(path.len()));
        writer.is_spaced = true;
        self.write(&path, &mut writer, &inside);
        writer.text
    }

    /// Writes the last node of `path`.
    fn write(&self, path: &[NodeId], writer: &mut Writer<'_>, inside: &dyn Fn(&mut Writer<'_>)) {
        let [.., next, id] = *path else { return inside(writer) };
        let parts = match &self.graph[id] {
            Node::Seq(parts) => parts.clone(),
            &Node::Repeat { item, min, .. } => vec![item; min.max(1) as usize],
            Node::Entries(set, _) => {
                let is_required = set.members.iter().any(|it| it.required && it.entry == next);
                let entries =
                    self.graph.entries(id, &Vec::from_iter((!is_required).then_some(next)));
                entries.into_iter().flat_map(|entry| [set.separator, entry]).skip(1).collect()
            }
            _ => vec![next],
        };
        let position = parts.iter().position(|&part| part == next);
        for (at, part) in parts.into_iter().enumerate() {
            match Some(at) == position {
                true => deeper(|| self.write(&path[..path.len() - 1], writer, inside)),
                false => writer.shortest(part),
            }
        }
    }
}
