//! The report on two runs, case by case.

use std::collections::HashMap;

use indexmap::IndexMap;
use serde::Serialize;

use super::outcome::Outcome;
use super::score::Counts;
use super::statistics::{Bootstrap, Estimate};
use super::summary::{Example, counts, group, in_order};

#[derive(Serialize)]
pub struct Comparison<'a> {
    /// How many cases both runs have. Only those are compared.
    pub cases: usize,
    #[serde(serialize_with = "in_order")]
    pub tasks: IndexMap<&'a str, TaskChange>,
    pub mean_f1: Change,
    pub better: usize,
    pub worse: usize,
    /// The largest change is first.
    pub better_examples: Vec<ChangedCase<'a>>,
    pub worse_examples: Vec<ChangedCase<'a>>,
}

#[derive(Serialize)]
pub struct TaskChange {
    pub cases: usize,
    pub f1: Change,
    pub accuracy: Change,
    pub better: usize,
    pub worse: usize,
}

#[derive(Serialize)]
pub struct Change {
    pub this: f64,
    pub other: f64,
    /// `this` minus `other`.
    pub difference: Estimate,
}

#[derive(Serialize)]
pub struct ChangedCase<'a> {
    pub this: Example<'a>,
    pub other: Example<'a>,
}

/// One case's outcomes in this run and in the other.
type Both<'a> = [&'a Outcome; 2];

impl<'a> Comparison<'a> {
    /// `None` if the runs have no case in common.
    pub fn of(this: &'a [Outcome], other: &'a [Outcome], examples: usize) -> Option<Self> {
        let key = |outcome: &'a Outcome| (&outcome.label.task, &outcome.label.name);
        let others: HashMap<_, _> = other.iter().map(|outcome| (key(outcome), outcome)).collect();
        let mut shared =
            Vec::from_iter(this.iter().filter_map(|it| Some([it, *others.get(&key(it))?])));
        shared.retain(|[this, other]| this.label.expected == other.label.expected);
        if shared.is_empty() {
            return None;
        }

        let (mut tasks, mut all_f1) = (IndexMap::new(), [Vec::new(), Vec::new()]);
        for (name, cases) in group(shared.iter().copied(), |[this, _]| &this.label.task) {
            let runs = [0, 1].map(|run| counts(cases.iter().map(|both| both[run])));
            let [f1, accuracy] = [Counts::f1, Counts::accuracy]
                .map(|measure| runs.each_ref().map(|run| Bootstrap::new(run, name, measure)));
            let change = TaskChange {
                cases: cases.len(),
                f1: Change::of(&f1),
                accuracy: Change::of(&accuracy),
                better: changed(&cases, 1.0).len(),
                worse: changed(&cases, -1.0).len(),
            };
            tasks.insert(name, change);
            all_f1.iter_mut().zip(f1).for_each(|(all, one)| all.push(one));
        }
        let (better, worse) = (changed(&shared, 1.0), changed(&shared, -1.0));
        let show = |cases: &[Both<'a>]| {
            let cases = cases.iter().take(examples).map(|both| both.map(Example::of));
            cases.map(|[this, other]| ChangedCase { this, other }).collect()
        };
        Some(Self {
            cases: shared.len(),
            tasks,
            mean_f1: Change::of(&all_f1.map(|tasks| Bootstrap::mean(&tasks))),
            better: better.len(),
            worse: worse.len(),
            better_examples: show(&better),
            worse_examples: show(&worse),
        })
    }
}

/// The cases whose own F1 has moved in the direction of `sign`, the furthest first.
fn changed<'a>(cases: &[Both<'a>], sign: f64) -> Vec<Both<'a>> {
    let gain = |[this, other]: &Both| sign * (this.score.counts().f1() - other.score.counts().f1());
    let mut changed = Vec::from_iter(cases.iter().copied().filter(|both| gain(both) > 0.0));
    changed.sort_by(|one, other| gain(other).total_cmp(&gain(one)));
    changed
}

impl Change {
    fn of([this, other]: &[Bootstrap; 2]) -> Self {
        let difference = this.minus(other).estimate();
        Self { this: this.estimate().value, other: other.estimate().value, difference }
    }
}
