//! [`Generator`]: a llama.cpp context, and the ways to run requests on it.

mod builder;
pub(super) mod context;
pub(super) mod samplers;
#[cfg(feature = "schemars")]
mod typed;

use std::fmt;
use std::ops::ControlFlow;

pub use self::builder::GeneratorBuilder;
use self::context::Context;
use super::interop::BackendMask;
use super::interop::sampler::logits_at;
use super::scheduler::{Batch, Overlap};
use super::{Event, Generation, Model, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::turn::Ranking;

/// A llama.cpp context that answers [`Request`]s.
///
/// Keep it between requests: it decodes only what a prompt doesn't share with an earlier one.
pub struct Generator {
    pub(super) model: Model,
    pub(super) context: Context,
    pub(super) context_size: usize,
    pub(super) overlap: Overlap,
    /// llama.cpp's CPU threads, which are free between two decodes.
    pub(super) threads: usize,
    /// One for each slot with backend sampling, and else none.
    pub(super) backend_masks: Vec<BackendMask>,
}

impl Generator {
    /// Makes a generator with the default options.
    ///
    /// # Errors
    ///
    /// As for [`GeneratorBuilder::build`].
    pub fn new(model: &Model) -> Result<Self> {
        Self::builder(model).build()
    }

    /// Starts a generator with options.
    pub fn builder(model: &Model) -> GeneratorBuilder {
        GeneratorBuilder::new(model)
    }

    /// Starts a request with one message from the user, to run on this generator.
    pub fn prompt(&mut self, text: impl Into<String>) -> Request<&mut Self> {
        Request { generator: self, options: Request::prompt(text).options }
    }

    /// Runs one request.
    ///
    /// # Errors
    ///
    /// Before any decoding: [`ErrorKind::Template`](crate::ErrorKind), [`ErrorKind::ContextFull`](crate::ErrorKind) if the prompt
    /// leaves no room for the shortest output, and [`ErrorKind::Budget`](crate::ErrorKind) if `max_tokens` doesn't.
    /// Later: [`ErrorKind::Model`](crate::ErrorKind), [`ErrorKind::Sampling`](crate::ErrorKind), and those of
    /// [`Matcher::compute_mask`](crate::Matcher::compute_mask). The generator stays usable.
    pub fn generate(&mut self, request: Request) -> Result<Generation> {
        self.stream(request.stream(false), |_| ControlFlow::Continue(()))
    }

    /// Runs one request, and passes each piece of the answer to `on_text`, which may cancel it.
    /// Pieces are whole characters. For reasoning and calls, use [`Generator::batch`].
    ///
    /// # Errors
    ///
    /// As for [`Generator::generate`].
    pub fn stream(
        &mut self,
        request: Request,
        mut on_text: impl FnMut(&str) -> ControlFlow<()>,
    ) -> Result<Generation> {
        let mut batch = self.batch([request]);
        loop {
            match batch.next().expect("every request ends with `Done`") {
                (index, Event::Text(text)) if on_text(&text).is_break() => batch.cancel(index),
                (_, Event::Done(result)) => return result,
                _ => {}
            }
        }
    }

    /// Runs many requests, [`GeneratorBuilder::parallel`] of them at a time.
    pub fn batch(&mut self, requests: impl IntoIterator<Item = Request>) -> Batch<'_> {
        let mut batch = Batch::new(self);
        for request in requests {
            batch.push(request);
        }
        batch
    }

    /// For each choice, the probability that the model's answer starts with it, and with no longer
    /// choice. The probabilities are scaled so that they add up to 1.
    ///
    /// Nothing is sampled, so the request's sampling settings and token limit play no part. With
    /// [healing](Request::heal), a choice after a space counts as that choice.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if there is no choice, or one that is empty or repeated; if the
    /// request has a grammar, tools, reasoning, a prefill, stop strings or a logit bias; and with
    /// backend sampling. Otherwise as for [`Generator::generate`].
    pub fn choice_probabilities(
        &mut self,
        request: Request,
        choices: &[impl AsRef<str>],
    ) -> Result<Vec<f64>> {
        if !self.backend_masks.is_empty() {
            let message = "the probabilities of choices can't be had with backend sampling";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let choices = Vec::from_iter(choices.iter().map(AsRef::as_ref));
        let mut ranking =
            Ranking::new(&request.options, self.model.tokenizer(), self.context_size, &choices)?;
        while let Some(tokens) = ranking.tokens() {
            self.context.reuse(0, &tokens, &request.options.cache_salt);
            let output = self.context.add(0, &tokens, 1);
            self.context.decode()?;
            if let Some(output) = output {
                ranking.feed(logits_at(self.context.llama(), output.start)?)?;
            }
        }
        ranking.probabilities()
    }
}

impl Request<&mut Generator> {
    /// Runs the request; see [`Generator::generate`].
    pub fn generate(self) -> Result<Generation> {
        self.generator.generate(Request { generator: (), options: self.options })
    }
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("context_size", &self.context_size)
            .finish_non_exhaustive()
    }
}
