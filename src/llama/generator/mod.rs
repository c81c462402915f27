//! [`Generator`]: a llama.cpp context, and the ways to run requests on it.

mod builder;
mod cache_type;
pub(super) mod context;
pub(super) mod samplers;
#[cfg(feature = "schemars")]
mod typed;

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::ops::ControlFlow;

pub use self::builder::GeneratorBuilder;
pub use self::cache_type::CacheType;
use self::context::Context;
use super::interop::BackendMask;
use super::scheduler::{Batch, Costs, Overlap};
use super::{Event, Generation, Model, Request};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::turn::{Decision, Memory, Question};

/// A llama.cpp context that answers [`Request`]s.
///
/// Keep it between requests: it decodes only what a prompt doesn't share with an earlier one.
pub struct Generator {
    pub(super) model: Model,
    pub(super) context: Context,
    pub(super) context_size: usize,
    pub(super) overlap: Overlap,
    /// What drafts are guessed from, and what their decodes cost.
    pub(super) memory: Memory,
    pub(super) costs: Costs,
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

    /// How many tokens one request's prompt and output may take together.
    pub fn context_size(&self) -> usize {
        self.context_size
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

    /// For each choice, the probability that the model's answer starts with it, and doesn't go on as a longer
    /// choice does. The probabilities are scaled so that they add up to 1. [`Request::likeliest`] gives them
    /// before scaling too, and runs beside other requests.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if there is no choice, or one that is empty or repeated; if the
    /// request has a grammar, or anything that [`Request::likeliest`] refuses; and with
    /// backend sampling. Otherwise as for [`Generator::generate`].
    pub fn choice_probabilities(
        &mut self,
        request: Request,
        choices: &[impl AsRef<str>],
    ) -> Result<Vec<f64>> {
        let mut shares: HashMap<_, _> = choices.iter().map(|it| (it.as_ref(), 0.0)).collect();
        if choices.is_empty() || shares.len() < choices.len() || request.options.grammar.is_some() {
            let message = "probabilities need some choices that differ, and no other grammar";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let request = request.grammar(&Grammar::choice(choices)?).likeliest(usize::MAX);
        let found = self.generate(request)?.choices;
        shares.extend(found.iter().map(|choice| (&*choice.text, choice.probability)));
        Ok(choices.iter().map(|choice| shares[choice.as_ref()]).collect())
    }

    /// Answers each question about a request's conversation, which is decoded once for them all. No answer
    /// depends on the other questions.
    ///
    /// # Errors
    ///
    /// The first that a [request](Request::decide) for one of the questions has.
    pub fn decide(&mut self, request: Request, questions: &[Question]) -> Result<Vec<Decision>> {
        let mut decisions = BTreeMap::new();
        for (index, event) in self.batch(questions.iter().map(|it| request.clone().decide(it))) {
            if let Event::Done(result) = event {
                decisions.insert(index, questions[index].decision(&result?)?);
            }
        }
        Ok(decisions.into_values().collect())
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
