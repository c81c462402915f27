//! Picks a token from logits and a mask, with the result that llama.cpp's samplers would give.
//!
//! llama.cpp makes a candidate of every token, and then throws nearly all of them away. Here one pass of a
//! [vector kernel](kernels) finds the highest allowed logit in each block of tokens. Those [maxima](logits)
//! show which few blocks can hold a token that the settings could choose, and only such tokens become
//! candidates. The [stages](stages) then run on that short list.

mod candidates;
#[cfg(feature = "chat")]
pub(crate) mod chooser;
mod kernels;
mod log_probabilities;
pub(crate) mod logits;
mod penalties;
mod picker;
mod settings;
pub(crate) mod stages;
mod step;

pub use self::log_probabilities::LogProbabilities;
pub use self::picker::Picker;
pub use self::settings::Sampling;
use crate::error::{Error, ErrorKind};

pub(crate) fn nothing_to_sample() -> Error {
    Error::new(ErrorKind::Sampling, "the allowed tokens' logits are all −∞, or one is NaN")
}

/// The token with the highest logit of all, unless one is NaN.
#[cfg(feature = "chat")]
pub(crate) fn favourite(logits: &[f32]) -> Option<crate::TokenId> {
    Some(logits::MaskedLogits::new(logits, None).ok()?.likeliest())
}

/// The allowed token with the highest logit. Of equals it is the first, as in greedy sampling.
#[cfg(feature = "chat")]
pub(crate) fn likeliest(logits: &[f32], mask: &crate::TokenMask) -> crate::Result<crate::TokenId> {
    Ok(logits::MaskedLogits::new(logits, Some(mask))?.likeliest())
}
