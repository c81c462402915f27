//! Bootstrap intervals, and the AUROC.

use serde::Serialize;

use super::score::Counts;
use crate::generate::batch::fingerprint::checksum;

/// How many times the cases are drawn anew. The ends of an interval then vary by about 2% of its width.
const RESAMPLES: usize = 2000;

/// A measure with its 95% interval.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Estimate {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// A measure on some cases, and on each resample of them.
pub struct Bootstrap {
    value: f64,
    resampled: Vec<f64>,
}

impl Bootstrap {
    /// Which cases are drawn depends only on `seed` and on how many there are. So two runs of one task get the
    /// same draws, which makes their difference a paired one.
    pub fn new(cases: &[Counts], seed: &str, measure: fn(Counts) -> f64) -> Self {
        let mut random = fastrand::Rng::with_seed(checksum(seed).into());
        let mut draw = || cases[random.u64(..cases.len() as u64) as usize];
        let resampled = (0..RESAMPLES).map(|_| measure(cases.iter().map(|_| draw()).sum()));
        Self { value: measure(cases.iter().copied().sum()), resampled: resampled.collect() }
    }

    pub fn mean(all: &[Self]) -> Self {
        let mean =
            |part: &dyn Fn(&Self) -> f64| all.iter().map(part).sum::<f64>() / all.len() as f64;
        let resampled = (0..RESAMPLES).map(|draw| mean(&|one| one.resampled[draw]));
        Self { value: mean(&|one| one.value), resampled: resampled.collect() }
    }

    pub fn minus(&self, other: &Self) -> Self {
        let resampled = self.resampled.iter().zip(&other.resampled).map(|(one, other)| one - other);
        Self { value: self.value - other.value, resampled: resampled.collect() }
    }

    /// The interval leaves out the lowest and the highest 2.5% of the resamples.
    pub fn estimate(&self) -> Estimate {
        let (mut sorted, tail) = (self.resampled.clone(), RESAMPLES / 40);
        sorted.sort_by(f64::total_cmp);
        Estimate { value: self.value, low: sorted[tail], high: sorted[RESAMPLES - 1 - tail] }
    }
}

/// The chance that one of `right` is above one of `wrong`, where a tie counts half. It needs one of each.
pub fn auroc(right: &[f64], mut wrong: Vec<f64>) -> Option<f64> {
    wrong.sort_by(f64::total_cmp);
    let halves =
        |one: &f64| wrong.partition_point(|it| it < one) + wrong.partition_point(|it| it <= one);
    let pairs = right.len() as f64 * wrong.len() as f64;
    (pairs > 0.0).then(|| right.iter().map(halves).sum::<usize>() as f64 / 2.0 / pairs)
}

/// The expected calibration error: the mean gap between confidence and accuracy, in ten bands of confidence of equal
/// width, each weighted by its number of values. `None` if there are no values.
pub fn calibration_error(right: &[f64], wrong: &[f64]) -> Option<f64> {
    let (mut gaps, count) = ([0.0; 10], right.len() + wrong.len());
    for (confidence, truth) in
        right.iter().map(|it| (it, 1.0)).chain(wrong.iter().map(|it| (it, 0.0)))
    {
        gaps[((confidence * 10.0) as usize).min(9)] += confidence - truth;
    }
    (count > 0).then(|| gaps.iter().map(|gap: &f64| gap.abs()).sum::<f64>() / count as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The accuracy of 100 cases, of which the first `exact` are right.
    fn accuracy(exact: usize, seed: &str) -> Bootstrap {
        let case = |at| Counts { cases: 1, exact: usize::from(at < exact), ..Counts::default() };
        Bootstrap::new(&Vec::from_iter((0..100).map(case)), seed, Counts::accuracy)
    }

    #[track_caller]
    fn assert_near(bootstrap: &Bootstrap, expected: [f64; 3]) {
        let Estimate { value, low, high } = bootstrap.estimate();
        let is_near = [value, low, high].iter().zip(expected).all(|(a, b)| (a - b).abs() < 0.011);
        assert!(is_near, "{value} from {low} to {high}");
    }

    #[test]
    fn an_interval_is_the_binomial_one() {
        // 0.5 ± 1.96 √(0.25 / 100), and for the mean of two tasks 0.5 ± 1.96 √(0.25 / 200).
        assert_near(&accuracy(50, "a"), [0.5, 0.402, 0.598]);
        assert_near(&Bootstrap::mean(&[accuracy(50, "a"), accuracy(50, "b")]), [0.5, 0.431, 0.569]);
        assert_near(&accuracy(100, "a"), [1.0; 3]);
    }

    #[test]
    fn a_difference_is_paired() {
        assert_near(&accuracy(50, "a").minus(&accuracy(50, "a")), [0.0; 3]);
        // Only ten cases differ, and 95% of Binomial(100, 0.1) lies from 5 to 16.
        assert_near(&accuracy(60, "a").minus(&accuracy(50, "a")), [0.1, 0.05, 0.16]);
    }

    #[test]
    fn a_tie_counts_half_in_the_auroc() {
        // 0.9 is above both, and 0.5 is above one and level with the other: 3.5 of 4.
        assert_eq!(auroc(&[0.9, 0.5], vec![0.5, 0.1]), Some(0.875));
        assert_eq!(auroc(&[0.1], vec![0.2]), Some(0.0));
        assert_eq!(auroc(&[0.1], vec![]), None);
    }

    #[test]
    fn the_calibration_error_compares_each_band_with_its_accuracy() {
        assert_eq!(calibration_error(&[0.75; 3], &[0.75]), Some(0.0));
        assert_eq!(calibration_error(&[0.25, 1.0], &[0.75, 0.0]), Some(0.375));
        assert_eq!(calibration_error(&[], &[]), None);
    }
}
