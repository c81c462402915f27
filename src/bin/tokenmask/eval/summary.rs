//! The report on one run. `--json` prints these types as they are.

use std::cmp::Reverse;

use indexmap::IndexMap;
use serde::{Serialize, Serializer};
use tokenmask::Json;

use super::compare::Comparison;
use super::outcome::Outcome;
use super::quote::count_invented;
use super::score::{Counts, Mark, Verdict};
use super::statistics::{Bootstrap, Estimate, auroc, calibration_error};

#[derive(Serialize)]
pub struct Summary<'a> {
    #[serde(serialize_with = "in_order")]
    pub tasks: IndexMap<&'a str, Task<'a>>,
    pub mean_f1: Estimate,
    #[serde(flatten)]
    pub totals: Totals,
    /// All requests that failed.
    pub failures: Vec<Example<'a>>,
    pub comparison: Option<Comparison<'a>>,
}

#[derive(Serialize)]
pub struct Task<'a> {
    #[serde(flatten)]
    pub scores: Scores,
    #[serde(flatten)]
    pub totals: Totals,
    /// Each is scored on the cases that expect it or give it. The commonest is first.
    #[serde(serialize_with = "in_order")]
    pub fields: IndexMap<&'a str, Scores>,
    /// The worst is first.
    pub mistakes: Vec<Example<'a>>,
}

#[derive(Serialize)]
pub struct Scores {
    pub right: usize,
    pub wrong: usize,
    pub missing: usize,
    pub precision: Option<f64>,
    pub recall: Option<f64>,
    pub f1: Estimate,
    pub accuracy: Estimate,
}

/// How the answers ended, and what they took.
#[derive(Serialize)]
pub struct Totals {
    pub cases: usize,
    pub exact: usize,
    pub repaired: usize,
    pub repaired_right: usize,
    pub overruled: usize,
    pub overruled_right: usize,
    pub at_limit: usize,
    /// The strings in the answers of cases that have a source, and how many of them it lacks.
    pub strings: usize,
    pub not_in_source: usize,
    pub no_answer: usize,
    pub failed: usize,
    pub prompt_tokens: u64,
    pub tokens: u64,
    pub seconds: f64,
    pub auroc: Option<f64>,
    pub calibration_error: Option<f64>,
}

/// What is amiss in one answer.
#[derive(Serialize)]
pub struct Example<'a> {
    pub name: &'a str,
    pub task: &'a str,
    pub line: usize,
    pub source: Option<&'a str>,
    pub error: Option<&'a str>,
    /// The output, if it has no answer in it.
    pub text: Option<&'a str>,
    pub wrong: Vec<(&'a str, &'a Json)>,
    pub missing: Vec<(&'a str, &'a Json)>,
}

pub fn in_order<S: Serializer>(
    map: &IndexMap<&str, impl Serialize>,
    to: S,
) -> Result<S::Ok, S::Error> {
    to.collect_map(map)
}

/// The groups are in the order of their first items.
pub fn group<'a, T>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> &'a str,
) -> IndexMap<&'a str, Vec<T>> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    items.into_iter().for_each(|item| groups.entry(key(&item)).or_default().push(item));
    groups
}

pub fn counts<'a>(outcomes: impl IntoIterator<Item = &'a Outcome>) -> Vec<Counts> {
    outcomes.into_iter().map(|outcome| outcome.score.counts()).collect()
}

impl<'a> Summary<'a> {
    /// There must be at least one outcome.
    pub fn of(outcomes: &'a [Outcome], mistakes: usize) -> Self {
        let tasks = group(outcomes, |outcome| &outcome.label.task);
        let f1 = tasks
            .iter()
            .map(|(name, task)| Bootstrap::new(&counts(task.iter().copied()), name, Counts::f1));
        Self {
            mean_f1: Bootstrap::mean(&Vec::from_iter(f1)).estimate(),
            tasks: tasks
                .iter()
                .map(|(&name, task)| (name, Task::of(name, task, mistakes)))
                .collect(),
            totals: Totals::of(&Vec::from_iter(outcomes)),
            failures: outcomes.iter().filter(|it| it.error().is_some()).map(Example::of).collect(),
            comparison: None,
        }
    }
}

impl<'a> Task<'a> {
    fn of(name: &str, outcomes: &[&'a Outcome], mistakes: usize) -> Self {
        let mut fields = IndexMap::<_, Vec<_>>::new();
        for outcome in outcomes {
            for (field, marks) in group(&outcome.score.marks, |mark| &mark.field) {
                fields.entry(field).or_default().push(Counts::of_case(marks));
            }
        }
        fields.sort_by_cached_key(|_, cases| Reverse(cases.len()));

        let mut worst = outcomes.to_vec();
        worst.retain(|outcome| outcome.error().is_none() && !outcome.score.is_exact());
        worst.sort_by_cached_key(|outcome| Reverse(outcome.score.counts().errors()));
        Self {
            scores: Scores::of(&counts(outcomes.iter().copied()), name),
            totals: Totals::of(outcomes),
            fields: fields.iter().map(|(&field, cases)| (field, Scores::of(cases, name))).collect(),
            mistakes: worst.into_iter().take(mistakes).map(Example::of).collect(),
        }
    }
}

impl Scores {
    fn of(cases: &[Counts], seed: &str) -> Self {
        let sum @ Counts { right, wrong, missing, .. } = cases.iter().copied().sum();
        Self {
            right,
            wrong,
            missing,
            precision: sum.precision(),
            recall: sum.recall(),
            f1: Bootstrap::new(cases, seed, Counts::f1).estimate(),
            accuracy: Bootstrap::new(cases, seed, Counts::accuracy).estimate(),
        }
    }
}

impl Totals {
    fn of(outcomes: &[&Outcome]) -> Self {
        let count = |test: fn(&Outcome) -> bool| outcomes.iter().filter(|it| test(it)).count();
        let sum = |pointer| -> f64 {
            outcomes
                .iter()
                .filter_map(|it| it.result.pointer(pointer)?.as_f64())
                .fold(0.0, |a, b| a + b)
        };
        let confidences = |verdict| {
            let marks = outcomes.iter().flat_map(|outcome| &outcome.score.marks);
            Vec::from_iter(marks.filter(|it| it.verdict == verdict).filter_map(|it| it.confidence))
        };
        let (not_in_source, strings) = (outcomes.iter())
            .filter_map(|it| Some(count_invented(&it.result, it.label.source.as_deref()?)))
            .fold((0, 0), |sums, counts| (sums.0 + counts.0, sums.1 + counts.1));
        Self {
            strings,
            not_in_source,
            cases: outcomes.len(),
            exact: count(|it| it.score.is_exact()),
            repaired: count(Outcome::is_repaired),
            repaired_right: count(|it| it.is_repaired() && it.score.is_exact()),
            overruled: count(Outcome::is_overruled),
            overruled_right: count(|it| it.is_overruled() && it.score.is_exact()),
            at_limit: count(Outcome::is_at_limit),
            no_answer: count(|it| !it.score.has_answer && it.error().is_none()),
            failed: count(|it| it.error().is_some()),
            prompt_tokens: sum("/prompt_tokens") as u64,
            tokens: sum("/tokens") as u64,
            seconds: (sum("/timings/prompt_ms") + sum("/timings/generation_ms")) / 1e3,
            calibration_error: calibration_error(
                &confidences(Verdict::Right),
                &confidences(Verdict::Wrong),
            ),
            auroc: auroc(&confidences(Verdict::Right), confidences(Verdict::Wrong)),
        }
    }
}

impl<'a> Example<'a> {
    pub fn of(outcome: &'a Outcome) -> Self {
        let Outcome { label, result, score } = outcome;
        let pairs = |verdict| {
            let marks = score.marks.iter().filter(|mark| mark.verdict == verdict);
            marks.map(|Mark { field, value, .. }| (field.as_str(), value)).collect()
        };
        Self {
            name: &label.name,
            task: &label.task,
            line: label.line,
            source: label.source.as_deref(),
            error: outcome.error(),
            text: result["text"].as_str().filter(|_| !score.has_answer),
            wrong: pairs(Verdict::Wrong),
            missing: pairs(Verdict::Missing),
        }
    }
}
