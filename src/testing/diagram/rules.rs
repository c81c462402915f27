//! Diagrams of GBNF, Lark and regular expressions.

use std::cmp::Reverse;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Diagram, MOST_DEPTH, MOST_SHAPES, Shape};
use crate::error::Result;
use crate::grammar::Grammar;
use crate::grammar::ir::rules::{Expr, ExprId, Rule, RuleId, Rules};
use crate::testing::coverage::{matching, readable, used_by};
use crate::testing::graph::{Graph, Node};
use crate::testing::wording::class;

struct Drawing<'a> {
    graph: &'a Graph,
    /// The diagram of each rule that has one.
    indexes: FxHashMap<RuleId, usize>,
    /// The alternatives and optional parts that no text takes.
    left: FxHashSet<ExprId>,
    shapes_left: usize,
}

pub(super) fn diagrams(grammar: &Grammar, texts: &[impl AsRef<str>]) -> Result<Vec<Diagram>> {
    let written = readable(grammar)?;
    let (graph, rules) = (Graph::new(Arc::clone(&written))?, &written.rules);
    let used =
        (!texts.is_empty()).then(|| used_by(&written, &matching(grammar, texts)?)).transpose()?;
    let is_left = |id| used.as_ref().is_some_and(|used| !used.contains(&id)) && !graph.is_blank(id);

    let offset = |rule: &Rule| rule.place.as_ref()?.offset();
    let is_shown = |rule: &Rule| {
        rule.name != Rules::IGNORED && (offset(rule).is_some() || !written.is_from_text())
    };
    let mut shown =
        Vec::from_iter((0..).map(RuleId).zip(rules.rules()).filter(|(_, rule)| is_shown(rule)));
    // Rules that have no place in a text were made from the inside out.
    shown.sort_by_key(|(id, rule)| (offset(rule), Reverse(id.0)));
    let mut all = Vec::from_iter(
        shown.iter().map(|(_, rule)| (rule.name.clone(), rule.place.clone(), rule.body)),
    );
    let has_root = shown.is_empty()
        || !written.is_from_text() && !matches!(rules.expr(rules.start), Expr::Rule(_));
    all.splice(..0, has_root.then(|| ("root".into(), None, rules.start)));

    let indexes = shown.iter().map(|&(id, _)| id).zip(usize::from(has_root)..).collect();
    let left = rules.marks().iter().map(|mark| mark.expr).filter(|&id| is_left(id)).collect();
    let mut drawing = Drawing { graph: &graph, indexes, left, shapes_left: 0 };
    let diagram = |(name, place, body)| {
        drawing.shapes_left = MOST_SHAPES;
        Diagram {
            name,
            place,
            shape: drawing.shape(body, 0, is_left(body)).unreached_if(is_left(body)),
        }
    };
    Ok(all.into_iter().map(diagram).collect())
}

impl Drawing<'_> {
    /// Inside a part that `is_marked` as unreached, nothing is marked again.
    fn shape(&mut self, id: ExprId, depth: usize, is_marked: bool) -> Shape {
        if self.shapes_left == 0 || depth > MOST_DEPTH {
            return Shape::omitted();
        } else if !is_marked && self.left.contains(&id) {
            return self.shape(id, depth, true).unreached_if(true);
        }
        let (graph, rules) = (self.graph, &self.graph.written.rules);
        let mut all = |parts: &[ExprId]| self.shapes(parts, depth + 1, is_marked);
        match (rules.exprs().get(id.0 as usize), &graph[id]) {
            (Some(&Expr::Rule(rule)), _) => self
                .indexes
                .get(&rule)
                .map_or_else(|| Shape::Class(rules.rule(rule).name.clone()), |&it| Shape::Rule(it)),
            (Some(Expr::Token(_)), _) => Shape::Class("a token".into()),
            // The graph has sorted them by length.
            (Some(Expr::Alt(options)), _) => Shape::Choice(all(options)),
            (_, Node::Choice(options)) if options.is_empty() => Shape::Class("nothing".into()),
            (_, Node::Choice(options)) => Shape::Choice(all(options)),
            (_, Node::Literal(text)) if !text.is_empty() => Shape::Text(text.to_string()),
            (_, Node::Class(set)) => Shape::Class(class(set)),
            (_, Node::Automaton { .. } | Node::Value(_)) => Shape::Class(graph.describe(id)),
            (_, &Node::Repeat { item, min, max }) => {
                Shape::Repeat(sequence(all(&[item])).into(), min, max)
            }
            (_, Node::Entries(set, _)) => {
                let entries =
                    Vec::from_iter(set.members.iter().map(|it| it.entry).chain(set.other));
                Shape::Noted(
                    Shape::Repeat(Shape::Choice(all(&entries)).into(), set.min, set.max).into(),
                    "in any order".into(),
                )
            }
            _ => sequence(all(&graph.parts(id))),
        }
    }

    fn shapes(&mut self, parts: &[ExprId], depth: usize, is_marked: bool) -> Vec<Shape> {
        let (graph, mut shapes) = (self.graph, Vec::new());
        for &part in parts.iter().filter(|&&part| !matches!(graph[part], Node::Gap(_))) {
            let is_last = self.shapes_left == 0;
            self.shapes_left = self.shapes_left.saturating_sub((parts.len() > 1).into());
            shapes.push(self.shape(part, depth, is_marked));
            if is_last || self.shapes_left == 0 {
                break;
            }
        }
        shapes
    }
}

fn sequence(parts: Vec<Shape>) -> Shape {
    let flat = |part| if let Shape::Sequence(inner) = part { inner } else { vec![part] };
    <[Shape; 1]>::try_from(Vec::from_iter(parts.into_iter().flat_map(flat)))
        .map_or_else(Shape::Sequence, |[only]| only)
}
