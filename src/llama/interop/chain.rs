//! Picks one token: the mask on the full logits, then llama.cpp's samplers, then a check.

use std::fmt;

use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;

use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
use crate::sampling::chooser::Chooser;
use crate::sampling::logits::MaskedLogits;
use crate::vocab::TokenId;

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
        let highest = MaskedLogits::new(logits, mask)?.highest();
        let candidates = &mut self.candidates.data;
        candidates.clear();
        for (index, block) in logits.chunks(32).enumerate() {
            let allowed = mask.map_or(!0, |mask| mask.words().get(index).copied().unwrap_or(0));
            let entries = block.iter().enumerate().map(|(at, &logit)| {
                LlamaTokenData::new(LlamaToken((index * 32 + at) as i32), logit, 0.0)
            });
            if allowed == !0 && !block.contains(&f32::NEG_INFINITY) {
                candidates.extend(entries);
            } else if allowed != 0 {
                candidates.extend(entries.filter(|entry| {
                    allowed >> (entry.id().0 % 32) & 1 == 1 && entry.logit() != f32::NEG_INFINITY
                }));
            }
        }
        if highest == f32::INFINITY {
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
