//! The safe way to sample from a context that the user made.

use std::panic::{AssertUnwindSafe, catch_unwind};

use llama_cpp_2::context::LlamaContext;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;

use super::chain::Chain;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;
use crate::matcher::Matcher;
use crate::sampling::Picker;
use crate::sampling::chooser::Chooser;

/// A matcher, followed by a [`Picker`] or by llama.cpp's samplers, for one sequence.
///
/// The mask sees all logits first, and the samplers see only the allowed tokens. Every call that
/// gives a token has checked and accepted it, so there is no `accept` to forget or to repeat.
///
/// ```no_run
/// # use tokenmask::llama::interop::{Sampler, llama_cpp_2};
/// # use llama_cpp_2::{context::LlamaContext, sampling::LlamaSampler};
/// # fn step(matcher: tokenmask::Matcher, context: &LlamaContext) -> tokenmask::Result<()> {
/// let mut sampler = Sampler::new(matcher, [LlamaSampler::top_k(40), LlamaSampler::dist(42)]);
/// let token = sampler.sample(context, -1)?;
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Sampler {
    matcher: Matcher,
    chooser: Box<dyn Chooser>,
}

impl Sampler {
    /// Picks with the usual settings, several times as fast as llama.cpp's samplers would.
    pub fn with_picker(matcher: Matcher, picker: Picker) -> Self {
        Self { matcher, chooser: Box::new(picker) }
    }

    /// Picks with any of llama.cpp's samplers. The last must select a token, as `dist` and `greedy` do.
    pub fn new(matcher: Matcher, samplers: impl IntoIterator<Item = LlamaSampler>) -> Self {
        Self { matcher, chooser: Box::new(Chain::new(samplers)) }
    }

    /// Samples from the logits of the token at `index` in the last batch; −1 is the last one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if that token has no logits, and those of
    /// [`Sampler::sample_logits`].
    pub fn sample(&mut self, context: &LlamaContext<'_>, index: i32) -> Result<LlamaToken> {
        self.sample_logits(logits_at(context, index)?)
    }

    /// Samples from one logit for each token.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Sampling`] if the allowed logits are all −∞, if one of them is NaN, or if the
    /// samplers select no allowed token; [`ErrorKind::InvalidArgument`] for too few logits; and
    /// those of [`Matcher::compute_mask`]. The matcher is then as it was.
    pub fn sample_logits(&mut self, logits: &[f32]) -> Result<LlamaToken> {
        let token = self.chooser.pick(logits, Some(self.matcher.compute_mask()?))?;
        self.matcher.consume(token)?;
        self.chooser.accept(token);
        Ok(LlamaToken(token as i32))
    }

    /// Checks a speculative draft that was decoded, with logits, after the token at `index`.
    ///
    /// It samples at each place until it departs from the draft or ends. So the result is the part
    /// of the draft that stands and one token more, distributed as without a draft. Cut the draft
    /// with [`Matcher::validate`] before decoding it, to spend nothing on refused tokens.
    ///
    /// # Errors
    ///
    /// Those of [`Sampler::sample`]. [`Matcher::tokens`] shows what was accepted before.
    pub fn sample_draft(
        &mut self,
        context: &LlamaContext<'_>,
        index: i32,
        draft: &[LlamaToken],
    ) -> Result<Vec<LlamaToken>> {
        let mut tokens = Vec::new();
        loop {
            let token = self.sample(context, index.saturating_add(tokens.len() as i32))?;
            let as_drafted = draft.get(tokens.len()) == Some(&token);
            tokens.push(token);
            if !as_drafted || self.matcher.is_finished() {
                return Ok(tokens);
            }
        }
    }

    /// Accepts and gives the tokens that the grammar forces; see [`Model::fast_forward`].
    ///
    /// # Errors
    ///
    /// Those of [`Matcher::compute_mask`].
    pub fn fast_forward(&mut self, model: &Model) -> Result<Vec<LlamaToken>> {
        let tokens = model.fast_forward(&mut self.matcher)?;
        tokens.iter().for_each(|&token| self.chooser.accept(token));
        Ok(tokens.into_iter().map(|token| LlamaToken(token as i32)).collect())
    }

    /// Starts a new output: resets the matcher and the samplers.
    pub fn reset(&mut self) {
        self.matcher.reset();
        self.chooser.restart(false);
    }

    /// The matcher, which has consumed every token given so far.
    pub fn matcher(&self) -> &Matcher {
        &self.matcher
    }

    /// The matcher, to set a budget or to compute the next mask during the decode.
    pub fn matcher_mut(&mut self) -> &mut Matcher {
        &mut self.matcher
    }
}

/// llama-cpp-2 offers no way to ask first, and panics where there are no logits.
pub(crate) fn logits_at<'a>(context: &'a LlamaContext<'_>, index: i32) -> Result<&'a [f32]> {
    catch_unwind(AssertUnwindSafe(|| context.get_logits_ith(index))).map_err(|_| {
        Error::new(
            ErrorKind::InvalidArgument,
            format!("the last batch has no logits at index {index}"),
        )
    })
}
