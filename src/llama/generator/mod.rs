//! The whole job: prompt, decode loop, mask and result.

mod batch;
mod builder;
mod choices;
mod constraint;
mod context;
mod cutter;
mod output;
mod overlap;
mod prompt;
mod queue;
mod request;
mod running;
mod samplers;
mod scheduler;
mod sequence;
mod transcript;
#[cfg(feature = "schemars")]
mod typed;
mod workers;

use std::fmt;
use std::ops::ControlFlow;

pub use self::batch::Batch;
pub use self::builder::GeneratorBuilder;
use self::context::Context;
pub use self::output::{Event, Finish, Generation, ScoredToken, Step, Timings};
use self::overlap::Overlap;
pub use self::request::Request;
pub use self::scheduler::Scheduler;
use super::Model;
use super::interop::BackendMask;
use crate::error::Result;
pub use crate::sampling::Sampling;

/// A llama.cpp context that answers [`Request`]s.
///
/// Keep it between requests: it decodes only what a prompt doesn't share with an earlier one.
pub struct Generator {
    model: Model,
    context: Context,
    context_size: usize,
    overlap: Overlap,
    /// llama.cpp's CPU threads, which are free between two decodes.
    threads: usize,
    /// One for each slot with backend sampling, and else none.
    backend_masks: Vec<BackendMask>,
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
        Request::prompt(text).on(self)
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
        self.stream(request, |_| ControlFlow::Continue(()))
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
}

impl fmt::Debug for Generator {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Generator")
            .field("context_size", &self.context_size)
            .finish_non_exhaustive()
    }
}
