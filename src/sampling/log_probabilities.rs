//! [`LogProbabilities`]: how likely the model finds each allowed token.

use std::fmt;

use super::candidates::{Candidate, keep_likeliest};
use super::logits::MaskedLogits;
use crate::error::Result;
use crate::mask::TokenMask;
use crate::vocab::TokenId;

/// The natural logarithms of one step's probabilities, among the tokens that a mask allows. No sampling
/// setting has changed them.
///
/// ```
/// let logits = [0.0, 3_f32.ln(), f32::NEG_INFINITY];
/// let step = tokenmask::LogProbabilities::new(&logits, None)?;
/// assert!((step.of(1).exp() - 0.75).abs() < 1e-5);
/// assert_eq!(step.likeliest(5), [(1, step.of(1)), (0, step.of(0))]);
/// # Ok::<(), tokenmask::Error>(())
/// ```
pub struct LogProbabilities<'a> {
    logits: MaskedLogits<'a>,
    /// The logarithm of the sum of all probabilities, each relative to the highest.
    log_total: f32,
}

impl<'a> LogProbabilities<'a> {
    /// With no mask, they are the model's own.
    ///
    /// # Errors
    ///
    /// As for [`Picker::pick`](crate::Picker::pick).
    pub fn new(logits: &'a [f32], mask: Option<&'a TokenMask>) -> Result<Self> {
        let logits = MaskedLogits::new(logits, mask)?;
        let total = if logits.highest().is_finite() {
            logits.block_weights(1.0).sum()
        } else {
            // The tokens at +∞ have equal shares.
            let mut infinite = Vec::new();
            logits.collect(f32::INFINITY, &mut infinite);
            infinite.len() as f64
        };
        Ok(Self { logits, log_total: total.ln() as f32 })
    }

    /// A token's log-probability. It is −∞ for a token that is refused.
    pub fn of(&self, token: TokenId) -> f32 {
        let (logit, highest) = (self.logits.get(token), self.logits.highest());
        (if logit == highest { 0.0 } else { logit - highest }) - self.log_total
    }

    /// Up to `count` of the likeliest tokens with their log-probabilities, the likeliest first.
    pub fn likeliest(&self, count: usize) -> Vec<(TokenId, f32)> {
        let mut list = Vec::new();
        self.logits.collect(self.logits.reached_by(count.max(1)), &mut list);
        keep_likeliest(&mut list, count);
        list.sort_unstable_by(Candidate::by_rank);
        list.iter().map(|candidate| (candidate.token, self.of(candidate.token))).collect()
    }
}

impl fmt::Debug for LogProbabilities<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LogProbabilities").field("likeliest", &self.likeliest(5)).finish()
    }
}
