//! The mask on llama.cpp's array of candidates.

use llama_cpp_2::token::data::LlamaTokenData;

use crate::mask::TokenMask;

/// Sets the logit of each refused candidate to −∞. They may be sorted or shortened. Gives whether
/// what is left can be sampled: some logit is above −∞, and none is NaN.
pub(super) fn refuse_candidates(mask: &TokenMask, candidates: &mut [LlamaTokenData]) -> bool {
    let words = mask.words();
    let (mut any_possible, mut any_nan) = (false, false);
    for candidate in candidates {
        // A negative id becomes a huge one, which has no word.
        let id = candidate.id().0 as u32;
        let word = words.get(id as usize / 32).copied().unwrap_or(0);
        let logit = if word >> (id % 32) & 1 == 1 { candidate.logit() } else { f32::NEG_INFINITY };
        candidate.set_logit(logit);
        any_possible |= logit > f32::NEG_INFINITY;
        any_nan |= logit.is_nan();
    }
    any_possible && !any_nan
}
