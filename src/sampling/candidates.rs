//! The short list of tokens that may still be picked.

use std::cmp::Ordering;

use crate::vocab::TokenId;

/// A list this short is sorted, where a longer one is only split.
const SHORT_LIST: usize = 64;

#[derive(Clone, Copy, Debug)]
pub(super) struct Candidate {
    pub(super) token: TokenId,
    pub(super) logit: f32,
    /// Valid from a call of [`weigh`] until a logit changes.
    pub(super) weight: f32,
}

impl Candidate {
    pub(super) fn new(token: TokenId, logit: f32) -> Self {
        Self { token, logit, weight: 0.0 }
    }

    /// The likelier comes first, and of equals the lower token.
    pub(super) fn by_rank(a: &Self, b: &Self) -> Ordering {
        b.logit.total_cmp(&a.logit).then(a.token.cmp(&b.token))
    }
}

pub(super) fn highest(list: &[Candidate]) -> f32 {
    list.iter().map(|it| it.logit).fold(f32::NEG_INFINITY, f32::max)
}

/// Sets each weight to the candidate's probability relative to the likeliest's, and gives their sum.
pub(super) fn weigh(list: &mut [Candidate]) -> f64 {
    let highest = highest(list);
    list.iter_mut().for_each(|it| it.weight = (it.logit - highest).exp());
    total_weight(list)
}

fn total_weight(list: &[Candidate]) -> f64 {
    list.iter().map(|it| f64::from(it.weight)).sum()
}

/// Keeps the `count` likeliest.
pub(super) fn keep_likeliest(list: &mut Vec<Candidate>, count: usize) {
    if count < list.len() {
        list.select_nth_unstable_by(count, Candidate::by_rank);
        list.truncate(count);
    }
}

/// The index at which the weights, added up in the list's order, reach `sum`. It is the last if they don't.
pub(super) fn reach_in_order(list: &[Candidate], mut sum: f64) -> usize {
    let reaches = |candidate: &Candidate| {
        sum -= f64::from(candidate.weight);
        sum <= 0.0
    };
    list.iter().position(reaches).unwrap_or(list.len() - 1)
}

/// The same by rank. The candidate of that rank is moved to that index, with all likelier ones before it.
/// That takes linear time, unlike sorting the list.
pub(super) fn reach_by_rank(list: &mut [Candidate], mut sum: f64) -> usize {
    let (mut start, mut end) = (0, list.len());
    while end - start > SHORT_LIST {
        let middle = start.midpoint(end);
        let likelier =
            list[start..end].select_nth_unstable_by(middle - start, Candidate::by_rank).0;
        match total_weight(likelier) {
            weight if weight >= sum => end = middle,
            weight => (start, sum) = (middle, sum - weight),
        }
    }
    list[start..end].sort_unstable_by(Candidate::by_rank);
    start + reach_in_order(&list[start..end], sum)
}
