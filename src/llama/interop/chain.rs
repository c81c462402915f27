//! Picks one token: the mask on the full logits, then llama.cpp's samplers, then a check.

use std::fmt;

use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;

use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
use crate::sampling::chooser::Chooser;
use crate::sampling::nothing_to_sample;
use crate::vocab::TokenId;

/// llama.cpp's logits are read-only, so they are masked in a copy, this many at a time. A buffer for
/// all of them would have to come back from memory after each decode.
const CHUNK: usize = 2048;

/// One sequence's samplers, with a buffer that lasts from step to step.
#[derive(Clone)]
pub(crate) struct Chain {
    samplers: LlamaSampler,
    candidates: LlamaTokenDataArray,
}

impl Chain {
    pub(crate) fn new(samplers: impl IntoIterator<Item = LlamaSampler>) -> Self {
        Self {
            samplers: LlamaSampler::chain_simple(samplers),
            candidates: LlamaTokenDataArray::new(Vec::new(), false),
        }
    }

    /// Makes the possible tokens the candidates.
    ///
    /// The others are left out, not kept at −∞: `dist` and `greedy` can fall back on such an entry,
    /// a bias can lift it, and every later sampler is quicker on a short array.
    fn gather(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<()> {
        mask.map_or(Ok(()), |mask| mask.check_len(logits))?;
        let candidates = &mut self.candidates.data;
        candidates.clear();
        let (mut scratch, mut all_finite) = ([0.0; CHUNK], true);
        for (chunk, first) in logits.chunks(CHUNK).zip((0..).step_by(CHUNK)) {
            let masked = mask.map(|mask| mask.masked_copy(first, chunk, &mut scratch));
            all_finite &= add_possible(candidates, first, masked.unwrap_or(chunk));
        }
        if candidates.is_empty()
            || !all_finite && candidates.iter().any(|entry| entry.logit().is_nan())
        {
            return Err(nothing_to_sample());
        }
        if !all_finite {
            // Softmax turns +∞ into NaN. Its limit gives those tokens equal shares, and the rest none.
            candidates.retain(|entry| entry.logit() == f32::INFINITY);
            candidates.iter_mut().for_each(|entry| entry.set_logit(0.0));
        }
        Ok(())
    }
}

impl Chooser for Chain {
    /// `LlamaSampler::sample` is no use here: it aborts when nothing is selected, and accepts the
    /// token before it can be checked.
    fn pick(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<TokenId> {
        self.gather(logits, mask)?;
        (self.candidates.sorted, self.candidates.selected) = (false, None);
        self.samplers.apply(&mut self.candidates);
        let LlamaToken(id) = self.candidates.selected_token().ok_or_else(|| {
            Error::new(ErrorKind::Sampling, "the samplers selected no token")
                .with_hint("end them with `dist` or `greedy`")
        })?;
        check_sampled(id, mask)
    }

    fn accept(&mut self, token: TokenId) {
        self.samplers.accept(LlamaToken(token as i32));
    }

    fn restart(&mut self, _: bool) {
        self.samplers.reset();
    }

    fn boxed_clone(&self) -> Box<dyn Chooser> {
        Box::new(self.clone())
    }
}

impl fmt::Debug for Chain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.samplers.fmt(f)
    }
}

pub(super) fn check_sampled(id: i32, mask: Option<&TokenMask>) -> Result<TokenId> {
    let token =
        TokenId::try_from(id).ok().filter(|&id| mask.is_none_or(|mask| mask.is_allowed(id)));
    token.ok_or_else(|| {
        Error::new(
            ErrorKind::Sampling,
            format!("the samplers picked token {id}, which the mask refuses"),
        )
    })
}

/// Adds the logits that are not −∞, of the tokens from `first` on. Gives whether those are finite.
fn add_possible(candidates: &mut Vec<LlamaTokenData>, first: usize, logits: &[f32]) -> bool {
    const BLOCK: usize = 32;
    let mut all_finite = true;
    for (block, first) in logits.chunks(BLOCK).zip((first..).step_by(BLOCK)) {
        let finite = block.iter().filter(|logit| logit.is_finite()).count();
        let refused = block.iter().filter(|&&logit| logit == f32::NEG_INFINITY).count();
        all_finite &= finite + refused == block.len();
        let entries = block.iter().enumerate();
        let entries = entries
            .map(|(at, &logit)| LlamaTokenData::new(LlamaToken((first + at) as i32), logit, 0.0));
        if refused == 0 {
            candidates.extend(entries);
        } else if refused < block.len() {
            candidates.extend(entries.filter(|entry| entry.logit() != f32::NEG_INFINITY));
        }
    }
    all_finite
}
