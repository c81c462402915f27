//! A node in a few words of grammar, for reports.

use super::{Graph, Node, NodeId};
use crate::grammar::ir::marks::excerpt;
use crate::grammar::ir::rules::Expr;
use crate::testing::wording::class;

/// More than an excerpt shows.
const ENOUGH_BYTES: usize = 200;

impl Graph {
    /// Such as `"," item*`. A long one is cut short.
    pub(in crate::testing) fn describe(&self, id: NodeId) -> String {
        let mut text = String::new();
        self.print(id, Within::Choice, 64, &mut text);
        excerpt(&text)
    }

    fn print(&self, id: NodeId, within: Within, depth: usize, text: &mut String) {
        if text.len() > ENOUGH_BYTES || depth == 0 {
            return text.push('…');
        }
        let list = |parts: &[NodeId], between: &str, own: Within, text: &mut String| {
            let parts = parts.iter().filter(|&&part| !matches!(self[part], Node::Gap(_)));
            let parts = Vec::from_iter(parts.take(ENOUGH_BYTES).copied());
            if let [only] = parts[..] {
                return self.print(only, within, depth - 1, text);
            }
            text.extend((within > own).then_some('('));
            for (at, &part) in parts.iter().enumerate() {
                text.extend((at > 0).then_some(between));
                self.print(part, own, depth - 1, text);
            }
            text.extend((within > own).then_some(')'));
        };
        let rules = &self.written.rules;
        match (&self[id], rules.exprs().get(id.0 as usize)) {
            (_, Some(&Expr::Rule(rule))) => *text += &rules.rule(rule).name,
            (Node::Literal(literal), _) => {
                *text += &format!("{:?}", String::from_iter(literal.chars().take(ENOUGH_BYTES)))
            }
            (Node::Class(set), _) => *text += &class(set),
            (Node::Choice(options), _) => list(options, " | ", Within::Choice, text),
            (Node::Automaton { guides, .. }, _) if guides.is_empty() => text.push('…'),
            (Node::Automaton { guides, .. }, _) => list(guides, " & ", Within::Choice, text),
            (&Node::Repeat { item, min, max }, _) => {
                self.print(item, Within::Repeat, depth - 1, text);
                *text += &match (min, max) {
                    (0, None) => "*".into(),
                    (1, None) => "+".into(),
                    (0, Some(1)) => "?".into(),
                    (_, None) => format!("{{{min},}}"),
                    (_, Some(max)) if max == min => format!("{{{min}}}"),
                    (_, Some(max)) => format!("{{{min},{max}}}"),
                };
            }
            _ => list(&self.parts(id), " ", Within::Seq, text),
        }
    }
}

/// What a node is a part of. The later ones bind more tightly, so more nodes need brackets there.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Within {
    Choice,
    Seq,
    Repeat,
}
