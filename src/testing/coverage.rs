//! Which parts of a grammar some texts reach.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{Chart, Parser};
use super::graph::{Graph, NEVER};
use super::lint::rules::reached;
use super::text::matches;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::front::schema::{Input, with_checker};
use crate::grammar::ir::marks::MarkKind;
use crate::grammar::ir::rules::{Expr, ExprId, Rule, Rules};
use crate::grammar::written::{Lexer, Written};
use crate::json::Json;
use crate::limits::Limit;
use crate::matcher::Matcher;
use crate::vocab::Vocabulary;

/// The parts of a grammar that none of `texts` goes through. Texts that don't match reach nothing.
///
/// In GBNF, Lark and regexes, those are rules, alternatives and optional parts. In a schema, they are properties,
/// definitions, arrays and objects, the members of `enum` and `type`, and the branches of `anyOf` and `oneOf`. Nothing
/// is listed inside a part that is listed itself, other than rules and definitions.
///
/// ```
/// let grammar = tokenmask::Grammar::gbnf(r#"root ::= ("yes" | "no") "!"?"#)?;
/// let gaps = tokenmask::testing::unreached(&grammar, &["yes!"])?;
/// assert_eq!(gaps[0].to_string(), "at line 1, column 19: no text takes the alternative `\"no\"`");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::Unsupported`] for Lark that only llguidance can follow, and [`ErrorKind::Limit`] if a text takes too
/// much work.
pub fn unreached(grammar: &Grammar, texts: &[impl AsRef<str>]) -> Result<Vec<Warning>> {
    let written = readable(grammar)?;
    let texts = matching(grammar, texts)?;
    let used = used_by(&written, &texts)?;
    let mut gaps = rules_left(&written.rules, &used);
    if written.is_from_text() {
        gaps.extend(marks_left(&Graph::new(Arc::clone(&written))?, &used));
        gaps.sort_by_key(|gap| gap.place().and_then(Place::offset));
    }
    let values = || Vec::from_iter(texts.iter().filter_map(|text| Json::parse_output(text).ok()));
    let members = |input: Input<'_>| {
        with_checker(input, grammar.limits(), |checker| checker.members_left(&values()))
    };
    gaps.extend(grammar.with_schema_input(members).transpose()?.into_iter().flatten());
    Ok(outermost(gaps))
}

pub(super) fn readable(grammar: &Grammar) -> Result<Arc<Written>> {
    let message = "the rules of Lark with parameters or `stop=` can't be followed";
    grammar.as_written().map(Arc::new).ok_or_else(|| Error::new(ErrorKind::Unsupported, message))
}

pub(super) fn matching<'t>(
    grammar: &Grammar,
    texts: &'t [impl AsRef<str>],
) -> Result<Vec<&'t str>> {
    let mut matcher = match Matcher::new(&Vocabulary::bytes(), grammar) {
        // The rules alone must then do.
        Err(error) if error.kind() == ErrorKind::Vocabulary => None,
        matcher => Some(matcher?),
    };
    let mut kept = Vec::new();
    for text in texts.iter().map(AsRef::as_ref) {
        kept.extend(
            matcher.as_mut().map_or(Ok(true), |it| matches(it, text.as_bytes()))?.then_some(text),
        );
    }
    Ok(kept)
}

/// The expressions in any reading of any of the texts.
pub(super) fn used_by(written: &Arc<Written>, texts: &[&str]) -> Result<FxHashSet<ExprId>> {
    let (mut parser, mut used) = (Parser::new(Arc::clone(written)), FxHashSet::default());
    let mut lexemes = FxHashSet::default();
    let spans =
        |chart: &Chart<'_>| Vec::from_iter(chart.used().into_iter().map(|(id, _)| chart.item(id)));
    for text in texts {
        let mut fuel = written.rules.limits.fuel(Limit::MaskWork);
        for item in parser.read(text, &mut fuel, spans)? {
            used.insert(item.expr);
            // A lexer reads one of Lark's terminals as a whole, so the parts of that take a parse of their own.
            let lexeme = &text[item.start..item.end];
            if written.terminals.contains_key(&item.expr) && lexemes.insert((item.expr, lexeme)) {
                let inside = spans(&parser.parse(item.expr, Lexer::None, lexeme, &mut fuel)?);
                used.extend(inside.into_iter().map(|item| item.expr));
            }
        }
    }
    Ok(used)
}

fn rule_at(rules: &Rules, id: ExprId) -> Option<&Rule> {
    if let Expr::Rule(rule) = *rules.expr(id) { Some(rules.rule(rule)) } else { None }
}

fn is_ignored(rules: &Rules, id: ExprId) -> bool {
    rule_at(rules, id).is_some_and(|rule| rule.name == Rules::IGNORED)
}

/// One part of a schema may have become several rules, so they are counted by place.
fn rules_left(rules: &Rules, used: &FxHashSet<ExprId>) -> Vec<Warning> {
    let productive = rules.productive_from(0);
    let counts = |id: ExprId| productive[id.0 as usize] && !is_ignored(rules, id);
    let placed = |id| rule_at(rules, id).and_then(|rule| Some((rule.place.as_ref()?, &rule.name)));
    let mut left = IndexMap::<_, _>::from_iter(
        reached(rules, rules.start, usize::MAX, counts).filter(|&id| counts(id)).filter_map(placed),
    );
    let taken = FxHashSet::from_iter(used.iter().filter_map(|&id| Some(placed(id)?.0)));
    left.retain(|place, _| !taken.contains(place));
    let finding = |(place, name): (&Place, &String)| {
        let what = match place {
            Place::Json { .. } => "this part".to_owned(),
            _ => format!("the rule `{}`", name.escape_debug()),
        };
        Warning::new(format!("no text reaches {what}"), Some(place.clone()))
    };
    left.into_iter().map(finding).collect()
}

/// The alternatives and optional parts that a text has passed by. Whitespace doesn't count.
fn marks_left(graph: &Graph, used: &FxHashSet<ExprId>) -> Vec<Warning> {
    let rules = &graph.written.rules;
    let marks = FxHashMap::from_iter(rules.marks().iter().map(|mark| (mark.expr, mark)));
    let taken = rules.marks().iter().filter(|mark| used.contains(&mark.expr));
    // Each use of one of Lark's templates has marks of its own.
    let mut settled = FxHashSet::from_iter(taken.map(|mark| (&mark.place, mark.kind)));
    let bodies = FxHashSet::from_iter(used.iter().filter_map(|&id| Some(rule_at(rules, id)?.body)));
    let is_rule_left = |id| matches!(rules.parts(id)[..], [only] if rule_at(rules, only).is_some_and(|it| !bodies.contains(&it.body)));
    let passed =
        reached(rules, rules.start, usize::MAX, |id| used.contains(&id) && !is_ignored(rules, id));
    let left = passed.filter_map(|id| marks.get(&id)).filter(|mark| {
        graph.len(mark.expr) != NEVER
            && !graph.is_blank(mark.expr)
            && !is_rule_left(mark.expr)
            && settled.insert((&mark.place, mark.kind))
    });
    let finding = left.map(|mark| {
        let message = match (mark.kind, &*mark.source) {
            (MarkKind::Alternative, "") => "no text takes the empty alternative".into(),
            (MarkKind::Alternative, source) => format!("no text takes the alternative `{source}`"),
            (MarkKind::Optional, source) => format!("no text has the optional part `{source}`"),
        };
        Warning::new(message, Some(mark.place.clone()))
    });
    finding.collect()
}

/// Leaves out the parts of a schema that lie inside another of these, or at the same place.
fn outermost(mut gaps: Vec<Warning>) -> Vec<Warning> {
    let pointer = |gap: &Warning| {
        if let Some(Place::Json { pointer }) = gap.place() { Some(pointer.clone()) } else { None }
    };
    let (all, mut seen) =
        (FxHashSet::from_iter(gaps.iter().filter_map(pointer)), FxHashSet::default());
    let is_inside = |own: &str| own.match_indices('/').any(|(end, _)| all.contains(&own[..end]));
    gaps.retain(|gap| pointer(gap).is_none_or(|own| !is_inside(&own) && seen.insert(own)));
    gaps
}
