//! The edits that make a text simpler: first those to its derivation, and then those to its characters.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::TextSampler;
use crate::grammar::ir::rules::Expr;
use crate::testing::graph::Node;

/// The most alternatives, and the most subtrees inside it, that a subtree is replaced by.
const MOST_REPLACEMENTS: usize = 24;

/// The longest stretch that is cut out with no regard to the rules.
const WIDEST_CUT: usize = 4;

/// A stretch of a text, and what takes its place. The result need not match.
pub(in crate::testing) type Edit = (Range<usize>, String);

/// Shorter texts are simpler, and then those with plainer characters.
pub(in crate::testing) fn complexity(text: &str) -> (usize, Vec<(u8, char)>) {
    let rank = |symbol: char| match symbol {
        '0'..='9' => 0,
        'a'..='z' => 1,
        'A'..='Z' => 2,
        ' '..='~' => 3,
        _ => 4,
    };
    (text.chars().count(), text.chars().map(|symbol| (rank(symbol), symbol)).collect())
}

impl TextSampler {
    /// Those that would gain the most come first.
    pub(in crate::testing) fn simplifications(&mut self, text: &str) -> Vec<Edit> {
        let mut edits = self.edits_of_derivation(text);
        let bounds = Vec::from_iter(text.char_indices().map(|(at, _)| at).chain([text.len()]));
        let halves = std::iter::successors(Some(bounds.len() / 2), |width| Some(width / 2));
        for width in halves.take_while(|&width| width > WIDEST_CUT).chain((1..=WIDEST_CUT).rev()) {
            let cuts =
                bounds.windows(width + 1).step_by(if width > WIDEST_CUT { width / 2 } else { 1 });
            edits.extend(cuts.map(|cut| (cut[0]..cut[width], String::new())));
        }
        let mut at = 0;
        for run in text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
            let span = at..at + run.len();
            at = span.end;
            if let (true, Ok(number)) =
                (run[0].is_ascii_digit(), text[span.clone()].parse::<u128>())
            {
                // A number may have to keep its zeros in front.
                let spellings =
                    |it: u128| [it.to_string(), format!("{it:0width$}", width = run.len())];
                edits.extend(below(number).flat_map(spellings).map(|lower| (span.clone(), lower)));
            }
        }
        for (at, symbol) in text.char_indices().filter(|it| !it.1.is_ascii_digit()) {
            let first = ['\u{80}', 'a', 'A', ' ', '\0']
                .into_iter()
                .find(|&it| it <= symbol)
                .map_or(0, u128::from);
            let lower = below(u128::from(symbol) - first)
                .filter_map(|it| char::from_u32((first + it) as u32));
            edits.extend(
                ['0', 'a', 'A', ' ']
                    .into_iter()
                    .chain(lower)
                    .map(|it| (at..at + symbol.len_utf8(), it.into())),
            );
        }
        edits
    }

    fn edits_of_derivation(&mut self, text: &str) -> Vec<Edit> {
        let tree = self.tree(text);
        let Some(graph) = &self.graph else { return Vec::new() };
        let is_rule = |expr| matches!(graph.written.rules.expr(expr), Expr::Rule(_));
        let (mut edits, mut latest) = (Vec::new(), FxHashMap::<_, Range<usize>>::default());
        for (index, own) in tree.iter().enumerate().filter(|(_, it)| !it.span.is_empty()) {
            let mut replace = |new: String| edits.push((own.span.clone(), new));
            let options = match &graph[graph.inner(own.expr)] {
                Node::Choice(options) => &options[..],
                _ => &[],
            };
            let simpler = [&own.expr].into_iter().chain(options).take(MOST_REPLACEMENTS);
            simpler
                .take_while(|&&it| graph.len(it) <= own.span.len())
                .for_each(|&it| replace(graph.shortest(it)));
            if own.parent.is_some_and(|it| matches!(graph[it], Node::Repeat { .. })) {
                replace(String::new());
            }
            if is_rule(own.expr) {
                let inside = tree[index + 1..].iter().take_while(|it| it.span.start < own.span.end);
                let inside = inside
                    .filter(|it| is_rule(it.expr) && !it.span.is_empty() && it.span != own.span);
                let (same, others): (Vec<_>, Vec<_>) =
                    inside.take(1000).partition(|it| graph.inner(it.expr) == graph.inner(own.expr));
                same.into_iter()
                    .chain(others)
                    .take(MOST_REPLACEMENTS)
                    .for_each(|it| replace(text[it.span.clone()].into()));
            }
            // An item of a list goes with the separator on either side of it, and all entries of a set count as one kind.
            let is_entry = own.parent.filter(
                |&it| matches!(&graph[it], Node::Entries(set, _) if set.separator != own.expr),
            );
            if let Some(earlier) =
                latest.insert((is_entry, is_entry.unwrap_or(own.expr)), own.span.clone())
                && earlier.end <= own.span.start
                && (is_rule(own.expr) || own.span.len() > 1 || earlier.end < own.span.start)
            {
                edits.extend(
                    [earlier.start..own.span.start, earlier.end..own.span.end]
                        .map(|cut| (cut, String::new())),
                );
            }
        }
        edits.sort_by_key(|(span, new)| new.len() as isize - span.len() as isize);
        edits
    }
}

/// The numbers that a bisection tries below `number`: 0, its half, three quarters of it, and so on.
fn below(number: u128) -> impl Iterator<Item = u128> {
    std::iter::successors(Some(number), |step| Some(step / 2))
        .take_while(|&step| step > 0)
        .map(move |step| number - step)
}
