//! Marks one answer.
//!
//! An answer is a set of *pairs*, each of a field and a value. `{"to": {"city": "Oslo"}, "tags": ["a", "b"]}`
//! has three: (`/to/city`, `Oslo`), (`/tags`, `a`) and (`/tags`, `b`).

mod calls;
mod normal;
mod pairs;

use std::iter::Sum;

use tokenmask::Json;

use super::answer;
use super::cases::Label;

/// Values are compared by recursion, so `expected` may nest only this deep, and a deeper answer is none.
pub const MAX_DEPTH: usize = 64;

pub struct Score {
    /// False if the request failed, or its text has no value or call in it.
    pub has_answer: bool,
    pub marks: Vec<Mark>,
}

/// A pair that is in the answer, was expected, or both.
pub struct Mark {
    pub field: String,
    pub value: Json,
    pub verdict: Verdict,
    /// The lowest confidence of the value's parts.
    pub confidence: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Right,
    Wrong,
    Missing,
}

/// How many pairs have each verdict, in some cases, and how many of those cases were exactly right.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    pub right: usize,
    pub wrong: usize,
    pub missing: usize,
    pub cases: usize,
    pub exact: usize,
}

impl Score {
    pub fn of(label: &Label, result: &Json) -> Self {
        let (expected, confidence) = (&label.expected, &result["confidence"]);
        let is_shallow = |value: &Json| value.depth() <= MAX_DEPTH;
        if label.is_call {
            let calls = Some(&result["tool_calls"]).filter(|calls| is_shallow(calls));
            let calls = calls.and_then(Json::as_array).map_or(&[][..], Vec::as_slice);
            return Self {
                has_answer: !calls.is_empty(),
                marks: calls::mark(expected, calls, confidence),
            };
        }
        let value = answer::value(result, expected).filter(is_shallow);
        let mut marks = pairs::mark(expected, value.as_ref().unwrap_or(&Json::Null), confidence);
        marks.extend(result["tool_calls"].as_array().into_iter().flatten().map(calls::unwanted));
        Self { has_answer: value.is_some(), marks }
    }

    pub fn counts(&self) -> Counts {
        let counts = Counts::of_case(&self.marks);
        Counts { exact: if self.has_answer { counts.exact } else { 0 }, ..counts }
    }

    pub fn is_exact(&self) -> bool {
        self.counts().exact == 1
    }
}

impl Mark {
    fn new(field: &str, value: &Json, verdict: Verdict) -> Self {
        Self { field: field.into(), value: value.clone(), verdict, confidence: None }
    }

    /// The mark of a pair in the answer, which lies at `pointer` in the result's map of `confidence`.
    fn given(field: &str, value: &Json, is_right: bool, pointer: &str, confidence: &Json) -> Self {
        let is_part = |leaf: &str| {
            leaf.strip_prefix(pointer).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let parts = confidence.as_object().into_iter().flatten().filter(|(leaf, _)| is_part(leaf));
        Self {
            confidence: parts.filter_map(|(_, share)| share.as_f64()).reduce(f64::min),
            ..Self::new(field, value, if is_right { Verdict::Right } else { Verdict::Wrong })
        }
    }
}

impl Counts {
    pub fn of_case<'a>(marks: impl IntoIterator<Item = &'a Mark>) -> Self {
        let mut counts = Self { cases: 1, ..Self::default() };
        for mark in marks {
            match mark.verdict {
                Verdict::Right => counts.right += 1,
                Verdict::Wrong => counts.wrong += 1,
                Verdict::Missing => counts.missing += 1,
            }
        }
        Self { exact: usize::from(counts.errors() == 0), ..counts }
    }

    pub fn errors(self) -> usize {
        self.wrong + self.missing
    }

    pub fn precision(self) -> Option<f64> {
        share(self.right, self.right + self.wrong)
    }

    pub fn recall(self) -> Option<f64> {
        share(self.right, self.right + self.missing)
    }

    /// Where no pair is expected and none is given, this is the accuracy.
    pub fn f1(self) -> f64 {
        share(2 * self.right, 2 * self.right + self.errors()).unwrap_or(self.accuracy())
    }

    pub fn accuracy(self) -> f64 {
        share(self.exact, self.cases).unwrap_or(0.0)
    }
}

fn share(part: usize, whole: usize) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}

impl Sum for Counts {
    fn sum<I: Iterator<Item = Self>>(all: I) -> Self {
        all.fold(Self::default(), |sum, one| Self {
            right: sum.right + one.right,
            wrong: sum.wrong + one.wrong,
            missing: sum.missing + one.missing,
            cases: sum.cases + one.cases,
            exact: sum.exact + one.exact,
        })
    }
}

#[cfg(test)]
mod tests;
