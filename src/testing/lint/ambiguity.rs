//! Texts that a grammar reads in two ways.
//!
//! Ambiguity is undecidable, so this is a search. It tries the covering texts, which find alternatives that overlap.
//! Then it tries short random texts of each rule, which find operators with no precedence and repetitions that run into
//! each other. A text that has two readings is shrunk before it is shown.

use std::sync::Arc;

use indexmap::IndexMap;
use rustc_hash::FxHashSet;

use super::duplicates::Duplicate;
use crate::cancel::{self, Cancel};
use crate::error::{ErrorKind, Place, Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::limits::{Fuel, Limit, deeper};
use crate::testing::TextSampler;
use crate::testing::chart::{Chart, ItemId, Parser};
use crate::testing::graph::{Contexts, Graph, Node};
use crate::testing::sample::{Seeded, Size, complexity, derive, spliced};
use crate::testing::text::joins_words;

/// The random texts for each rule, and their most bytes beyond the rule's shortest.
const TEXTS_PER_RULE: u64 = 60;
const SPARE_BYTES: usize = 40;

/// The work for the whole search, for one text, and for shrinking one finding.
const SEARCH_WORK: u64 = 24_000_000;
const TEXT_WORK: u64 = 1_000_000;
const SHRINKING_WORK: u64 = 2_000_000;

const MOST_FINDINGS: usize = 10;

/// The most bytes of a text that is tried.
const MOST_BYTES: usize = 400;

/// A stretch of a text that one rule reads in two ways.
struct Ambiguity {
    rule: String,
    place: Place,
    stretch: String,
    readings: [String; 2],
}

struct Search {
    sampler: TextSampler,
    parser: Parser,
    /// The alternatives that have a finding of their own.
    duplicates: FxHashSet<ExprId>,
    spent: u64,
}

pub(super) fn lint(grammar: &Grammar, duplicates: &[Duplicate]) -> Result<Vec<Warning>> {
    let sampler = match TextSampler::new(grammar) {
        Err(error)
            if matches!(error.kind(), ErrorKind::Vocabulary | ErrorKind::Limit)
                || grammar.needs_source() =>
        {
            return Ok(Vec::new());
        }
        sampler => sampler?.max_len(MOST_BYTES),
    };
    // A regular expression has no rules. It runs as one automaton, which doesn't mind how many readings there are.
    let has_rules = |graph: &Arc<Graph>| {
        graph.written.is_from_text() && !graph.written.rules.rules().is_empty()
    };
    let Some(graph) = sampler.graph.clone().filter(has_rules) else { return Ok(Vec::new()) };
    let (parser, duplicates) =
        (Parser::new(Arc::clone(&graph.written)), duplicates.iter().map(|it| it.expr).collect());
    let mut search = Search { sampler, parser, duplicates, spent: 0 };
    let mut found = search.run(&graph);
    found.sort_by_key(|place, _| place.offset());
    let findings =
        Vec::from_iter(found.into_values().map(|(text, ambiguity)| search.shrink(text, ambiguity)));
    cancel::check().map(|()| findings)
}

impl Search {
    /// For each rule that is found to be ambiguous, the shortest text that shows it.
    fn run(&mut self, graph: &Graph) -> IndexMap<Place, (String, Ambiguity)> {
        let (written, mut regexes) = (&graph.written, graph.regexes.clone());
        let contexts = Contexts::new(graph, |id| {
            matches!(graph[id], Node::Gap(_)) || written.terminals.contains_key(&id)
        });
        let own = written
            .rules
            .rules()
            .iter()
            .filter(|rule| matches!(rule.place, Some(Place::Text { .. })));
        let bodies = Vec::from_iter(
            own.map(|rule| rule.body)
                .filter(|&body| contexts.len(body).is_some_and(|len| len < MOST_BYTES)),
        );
        let random = (0..TEXTS_PER_RULE)
            .flat_map(|round| bodies.iter().map(move |&body| (round, body)))
            .map(|(round, body)| {
                let size =
                    Size { max_len: graph.len(body).min(MOST_BYTES) + SPARE_BYTES, eagerness: 0.7 };
                let text = derive(
                    graph,
                    &mut regexes,
                    body,
                    size,
                    &mut Seeded::new(round << 32 | u64::from(body.0)),
                );
                contexts.around(body, text.len(), |writer| {
                    // Lark's ignored text comes before each terminal.
                    writer.is_at_gap = true;
                    writer.push(&text);
                })
            });
        let (mut found, mut tried) = (IndexMap::<_, (String, _)>::new(), FxHashSet::default());
        let covering = Cancel::after_work(SEARCH_WORK / 2).run(|| self.sampler.cover());
        for text in covering.unwrap_or_default().into_iter().chain(random) {
            self.spent += 100 + text.len() as u64;
            if self.spent > SEARCH_WORK || found.len() >= MOST_FINDINGS {
                break;
            } else if text.len() > 2 * MOST_BYTES || !tried.insert(text.clone()) {
                continue;
            }
            for ambiguity in self.ambiguities(&text) {
                if found.get(&ambiguity.place).is_none_or(|(known, _)| text.len() < known.len()) {
                    found.insert(ambiguity.place.clone(), (text.clone(), ambiguity));
                }
            }
        }
        found
    }

    /// There are none in a text that doesn't match, or that takes too much work.
    fn ambiguities(&mut self, text: &str) -> Vec<Ambiguity> {
        let (start, lexer) = (self.parser.written.rules.start, self.parser.written.lexer);
        let mut fuel = Fuel::new(Limit::MaskWork, TEXT_WORK);
        let chart = self.parser.parse(start, lexer, text, &mut fuel);
        let found = chart.map(|chart| ambiguities_in(&chart, &self.duplicates)).unwrap_or_default();
        self.spent += fuel.spent();
        if found.is_empty() || self.sampler.is_match(text).is_ok_and(|it| it) {
            found
        } else {
            Vec::new()
        }
    }

    fn shrink(&mut self, mut text: String, mut ambiguity: Ambiguity) -> Warning {
        let most = self.spent + SHRINKING_WORK;
        'smaller: while self.spent < most {
            for (span, new) in self.sampler.simplifications(&text) {
                let edited = spliced(&text, &span, &new);
                self.spent += 100;
                let is_simpler =
                    complexity(&edited) < complexity(&text) && !joins_words(&text, &span, &new);
                if self.spent >= most || !is_simpler {
                    continue;
                }
                if let Some(same) =
                    self.ambiguities(&edited).into_iter().find(|it| it.place == ambiguity.place)
                {
                    (text, ambiguity) = (edited, same);
                    continue 'smaller;
                }
            }
            break;
        }
        let Ambiguity { rule, place, stretch, readings: [first, second] } = ambiguity;
        let within = if stretch.trim() == text.trim() {
            format!("{text:?}")
        } else {
            format!("{stretch:?} in {text:?}")
        };
        let message = format!(
            "the rule `{}` is ambiguous: it reads {within} as {first} and as {second}",
            rule.escape_debug()
        );
        Warning::new(message, Some(place))
    }
}

/// For each rule, the shortest stretch that it reads in two ways.
fn ambiguities_in(chart: &Chart<'_>, duplicates: &FxHashSet<ExprId>) -> Vec<Ambiguity> {
    let mut forks = chart.used();
    forks.retain(|&(id, _)| chart.ways(id) > 1 && !chart.text_of(id).is_empty());
    forks.sort_by_key(|&(id, _)| chart.text_of(id).len());
    let mut places = FxHashSet::default();
    let ambiguity = |(id, rule): (ItemId, Option<ItemId>)| {
        let rule = chart.rule(rule?).filter(|rule| rule.name != Rules::IGNORED)?;
        let place = rule.place.clone().filter(|place| place.offset().is_some())?;
        let is_own = |parts: &Vec<ItemId>| {
            !parts.iter().any(|&part| duplicates.contains(&chart.item(part).expr))
        };
        let mut ways = (0..chart.ways(id)).map(|way| chart.parts(id, way)).filter(is_own);
        let ways = [ways.next()?, ways.next()?];
        let is_new = places.insert(place.clone());
        is_new.then(|| Ambiguity {
            rule: rule.name.clone(),
            place,
            stretch: chart.text_of(id).into(),
            readings: readings(chart, &ways),
        })
    };
    forks.into_iter().filter_map(ambiguity).collect()
}

/// Two readings in the plainest form that tells them apart.
fn readings(chart: &Chart<'_>, ways: &[Vec<ItemId>; 2]) -> [String; 2] {
    let marks = chart.written.rules.marks();
    let source = |parts: &[ItemId]| {
        let mark = marks
            .iter()
            .find(|mark| matches!(*parts, [only] if chart.item(only).expr == mark.expr))?;
        Some(format!("the alternative `{}`", mark.source))
    };
    let [plain, bracketed] = [false, true]
        .map(|brackets| ways.each_ref().map(|it| format!("`{}`", show(chart, it, brackets))));
    let [one, other] = plain.each_ref().map(|it| it.replace(' ', ""));
    match ways.each_ref().map(|it| source(it)) {
        [Some(first), Some(second)] if one == other => [first, second],
        _ if plain[0] != plain[1] => plain,
        _ => bracketed,
    }
}

/// Such as `sum(1+2) + sum(3)`.
fn show(chart: &Chart<'_>, parts: &[ItemId], brackets: bool) -> String {
    let one = |&id: &ItemId| {
        let text = chart.text_of(id);
        let escaped =
            |text: &str| {
                String::from_iter(text.chars().map(|it| {
                    if it.is_control() { it.escape_debug().to_string() } else { it.into() }
                }))
            };
        match (chart.rule(id), chart.written.rules.expr(chart.item(id).expr)) {
            (Some(rule), _) if rule.name == Rules::IGNORED => None,
            _ if text.is_empty() => brackets.then(|| "()".into()),
            (Some(rule), _) => Some(format!(
                "{}({})",
                rule.name,
                escaped(Some(text.trim()).filter(|it| !it.is_empty()).unwrap_or(text))
            )),
            (_, Expr::Text(_)) => Some(escaped(text)),
            (_, expr) => {
                let inner = deeper(|| show(chart, &chart.parts(id, 0), brackets));
                Some(if brackets && matches!(expr, Expr::Repeat { .. }) {
                    format!("({inner})")
                } else {
                    inner
                })
            }
        }
    };
    Vec::from_iter(parts.iter().filter_map(one)).join(" ")
}
