//! `Turn`.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use tokenmask::chat::Tokenizer;
use tokenmask::turn::{Event, Request};
use tokenmask::{ErrorKind, TokenId};

use crate::errors::{Failure, Result, detached, guarded, invalid};
use crate::exclusive;
use crate::grammar::Grammar;
use crate::interrupt::interruptible;
use crate::matcher::Mask;
use crate::matrix::{self, Matrix};
use crate::numbers::{Natural, Naturals};
use crate::request::Settings;
use crate::tokenizer::{self, raising};
use crate::tools::EventFields;
use crate::vocabulary::Vocabulary;

/// The size of a context that the caller doesn't bound.
const ANY_SIZE: usize = u32::MAX as usize;

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Turn(Mutex<tokenmask::turn::Turn>);

impl Turn {
    pub(crate) fn lock(&self) -> Result<MutexGuard<'_, tokenmask::turn::Turn>> {
        exclusive::lock(&self.0, "turn")
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut tokenmask::turn::Turn) -> tokenmask::Result<T> + Send,
    ) -> Result<T> {
        detached(py, || raising(|| Ok(work(&mut *self.lock()?)?)))
    }
}

#[pymethods]
impl Turn {
    /// Gives the turn, the tokens for any encoder, whether the answer is JSON, and the warnings.
    #[staticmethod]
    fn read(
        py: Python<'_>,
        tokenizer: &tokenizer::Tokenizer,
        settings: Settings,
    ) -> Result<(Self, Vec<TokenId>, bool, Vec<String>)> {
        let tokenizer = &tokenizer.0;
        let context_size = settings.context_size.as_ref().map_or(ANY_SIZE, |size| size.0);
        let read = || {
            let (request, reply) = settings.read(tokenizer)?;
            let has_encoder = !settings.decoder_start.0.is_empty();
            let for_encoder = if has_encoder { request.tokenize(tokenizer)? } else { Vec::new() };
            let turn = tokenmask::turn::Turn::new(request, tokenizer, context_size)?;
            let mut warnings = reply.warnings.clone();
            for warning in turn.generation()?.warnings {
                if warnings.iter().all(|known| !known.contains(warning.message())) {
                    warnings.push(warning.message().into());
                }
            }
            Ok((Self(turn.into()), for_encoder, reply.is_json(), warnings))
        };
        interruptible(py, || raising(read))
    }

    /// A turn for a logits processor, which can change no token. If it `heals`, the output may start
    /// with a space.
    #[staticmethod]
    fn for_processor(
        py: Python<'_>,
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        budget: Option<Natural<usize>>,
        heals: bool,
    ) -> Result<Self> {
        detached(py, || {
            // This prompt has no text, so healing has nothing to take off it.
            let prompt = &vocabulary.0.end_tokens()[..1];
            let request = Request::tokens(prompt).grammar(&grammar.0).fast_forward(false);
            let request = match budget {
                Some(tokens) => request.max_tokens(tokens.0),
                None => request.steer(false),
            };
            let tokenizer = Tokenizer::new(&vocabulary.0, |_| Err("there is no tokenizer".into()));
            let request = request.heal(heals).repair(false);
            Ok(Self(tokenmask::turn::Turn::new(request, &tokenizer, ANY_SIZE)?.into()))
        })
    }

    fn copy(&self) -> Result<Self> {
        guarded(|| Ok(Self(self.lock()?.clone().into())))
    }

    /// This lets `copy.deepcopy` copy a logits processor.
    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Result<Self> {
        self.copy()
    }

    /// A copy that has accepted `token`, and has dropped its events.
    fn after(&self, py: Python<'_>, token: Natural<TokenId>) -> Result<Self> {
        self.run(py, |turn| {
            let mut next = turn.clone();
            next.accept(token.0)?;
            next.events();
            Ok(Self(next.into()))
        })
    }

    fn tokens(&self) -> Result<Vec<TokenId>> {
        Ok(self.lock()?.tokens().to_vec())
    }

    fn wanted(&self) -> Result<usize> {
        Ok(self.lock()?.wanted())
    }

    fn is_finished(&self) -> Result<bool> {
        Ok(self.lock()?.is_finished())
    }

    fn has_steered(&self) -> Result<bool> {
        Ok(self.lock()?.answer_matcher().is_some_and(|matcher| matcher.has_steered()))
    }

    /// Only the first `tokens` logits of a row are read, since a model may have spare ones.
    fn feed(&self, logits: &Bound<'_, PyAny>, tokens: Natural<usize>) -> Result<()> {
        let (buffer, b'f') = matrix::open(logits, "logits")? else {
            return Err(invalid("the logits must be float32"));
        };
        let matrix = Matrix::<f32>::new(buffer, "logits")?;
        let width = matrix.width().min(tokens.0);
        let rows = (0..matrix.rows()).map(|row| Ok(&matrix.row(row)?[..width]));
        let rows = rows.collect::<Result<Vec<_>>>()?;
        self.run(logits.py(), |turn| turn.feed(&rows))
    }

    fn mask(&self, py: Python<'_>) -> Result<Option<Mask>> {
        self.run(py, |turn| Ok(turn.mask()?.map(|mask| Mask(mask.into_owned()))))
    }

    fn mask_before_budget(&self, py: Python<'_>) -> Result<Option<Mask>> {
        self.run(py, |turn| Ok(turn.mask_before_budget()?.map(Mask)))
    }

    fn overrules(&self, py: Python<'_>, wanted: Natural<TokenId>) -> Result<bool> {
        self.run(py, |turn| turn.overrules(wanted.0))
    }

    fn accept(&self, py: Python<'_>, token: Natural<TokenId>) -> Result<()> {
        self.run(py, |turn| turn.accept(token.0))
    }

    fn draft(&self, py: Python<'_>, guess: Naturals<TokenId>) -> Result<usize> {
        self.run(py, |turn| turn.draft(&guess.0))
    }

    fn rewind(&self, py: Python<'_>, kept: Natural<usize>) -> Result<()> {
        self.run(py, |turn| turn.rewind(kept.0))
    }

    fn events(&self) -> Result<Vec<EventFields>> {
        let fields = self.lock()?.events().into_iter().filter_map(|event| match event {
            Event::Text(text) => Some(("text", text, None, None, None, None)),
            Event::Reasoning(text) => Some(("reasoning", text, None, None, None, None)),
            Event::ToolCall { index, id, name, namespace, .. } => {
                Some(("tool_call", String::new(), Some(index), Some(id), Some(name), namespace))
            }
            Event::ToolArguments { index, json, .. } => {
                Some(("tool_arguments", json, Some(index), None, None, None))
            }
            _ => None,
        });
        Ok(fields.collect())
    }

    /// The result, as JSON text.
    fn generation(&self, py: Python<'_>) -> Result<String> {
        let generation = self.run(py, |turn| turn.generation())?;
        serde_json::to_string(&generation)
            .map_err(|error| Failure::Own(ErrorKind::Internal, error.to_string()))
    }
}
