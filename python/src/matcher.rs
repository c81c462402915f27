//! `Matcher`, and the mask that it gives.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use tokenmask::{Engine, TokenId, TokenMask};

use crate::errors::{Result, detached, guarded, one_of};
use crate::exclusive;
use crate::grammar::Grammar;
use crate::matrix::Matrix;
use crate::numbers::{Natural, Naturals};
use crate::vocabulary::Vocabulary;

const ENGINES: &[(&str, Engine)] = &[("auto", Engine::Auto), ("llguidance", Engine::Llguidance)];

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Matcher(Mutex<tokenmask::Matcher>);

impl Matcher {
    pub(crate) fn lock(&self) -> Result<MutexGuard<'_, tokenmask::Matcher>> {
        exclusive::lock(&self.0, "matcher")
    }

    fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut tokenmask::Matcher) -> tokenmask::Result<T> + Send,
    ) -> Result<T> {
        detached(py, || Ok(work(&mut *self.lock()?)?))
    }
}

#[pymethods]
impl Matcher {
    #[new]
    fn new(
        py: Python<'_>,
        vocabulary: &Vocabulary,
        grammar: &Grammar,
        end_tokens: Option<Naturals<TokenId>>,
        engine: &str,
    ) -> Result<Self> {
        let engine = one_of("engine", engine, ENGINES)?;
        detached(py, || {
            let mut builder = tokenmask::Matcher::builder(&vocabulary.0, &grammar.0).engine(engine);
            if let Some(tokens) = end_tokens {
                builder = builder.end_tokens(tokens.0);
            }
            Ok(Self(builder.build()?.into()))
        })
    }

    /// It keeps the GIL, so that threads can copy one matcher at the same time.
    fn copy(&self) -> Result<Self> {
        guarded(|| Ok(Self(self.lock()?.clone().into())))
    }

    fn vocabulary(&self) -> Result<Vocabulary> {
        Ok(Vocabulary(self.lock()?.vocabulary().clone()))
    }

    fn tokens(&self) -> Result<Vec<TokenId>> {
        Ok(self.lock()?.tokens().to_vec())
    }

    fn is_accepting(&self) -> Result<bool> {
        Ok(self.lock()?.is_accepting())
    }

    fn is_finished(&self) -> Result<bool> {
        Ok(self.lock()?.is_finished())
    }

    fn has_steered(&self) -> Result<bool> {
        Ok(self.lock()?.has_steered())
    }

    fn text_start(&self) -> Result<usize> {
        Ok(self.lock()?.text_start())
    }

    fn compute_mask(&self, py: Python<'_>) -> Result<Mask> {
        self.run(py, |matcher| matcher.compute_mask().cloned().map(Mask))
    }

    fn fill_mask(&self, bitmask: &Bound<'_, PyAny>, row: Natural<usize>) -> Result<()> {
        let mut matrix = Matrix::bitmask(bitmask)?;
        let words = matrix.row_mut(row.0)?;
        self.run(bitmask.py(), |matcher| matcher.fill_mask(words))
    }

    fn consume(&self, py: Python<'_>, token: Natural<TokenId>) -> Result<()> {
        self.run(py, |matcher| matcher.consume(token.0))
    }

    fn validate(&self, py: Python<'_>, draft: Naturals<TokenId>) -> Result<usize> {
        self.run(py, |matcher| matcher.validate(&draft.0))
    }

    fn rollback(&self, py: Python<'_>, count: Natural<usize>) -> Result<()> {
        self.run(py, |matcher| matcher.rollback(count.0))
    }

    fn reset(&self) -> Result<()> {
        guarded(|| self.lock().map(|mut matcher| matcher.reset()))
    }

    fn forced_bytes(&self, py: Python<'_>) -> Result<Vec<u8>> {
        self.run(py, tokenmask::Matcher::forced_bytes)
    }

    fn ending(&self, py: Python<'_>) -> Result<Vec<TokenId>> {
        self.run(py, tokenmask::Matcher::ending)
    }

    fn set_budget(&self, py: Python<'_>, tokens: Option<Natural<usize>>) -> Result<()> {
        self.run(py, |matcher| matcher.set_budget(tokens.map(|tokens| tokens.0)))
    }

    fn heal(&self, py: Python<'_>, prompt: Naturals<TokenId>) -> Result<usize> {
        self.run(py, |matcher| matcher.heal(&prompt.0))
    }

    fn prepare(&self, py: Python<'_>, work: Option<Natural<u64>>) -> Result<()> {
        let work = work.map_or(tokenmask::Matcher::PREPARE_WORK, |work| work.0);
        self.run(py, |matcher| matcher.prepare(work))
    }

    /// After an exception in `tokenize`, the crate gets no tokens, and so consumes none.
    fn fast_forward(&self, py: Python<'_>, tokenize: Py<PyAny>) -> Result<Vec<TokenId>> {
        let mut raised = None;
        let call = |text: &str| {
            Python::attach(|py| tokenize.call1(py, (text,))?.extract::<Naturals<TokenId>>(py))
        };
        let tokens = self.run(py, |matcher| {
            matcher.fast_forward(|text| {
                let tokens = raised.is_none().then(|| call(text).map_err(|it| raised = Some(it)));
                tokens.and_then(Result::ok).map_or(Vec::new(), |tokens| tokens.0)
            })
        });
        raised.map_or(tokens, |error| Err(error.into()))
    }
}

#[pyclass(frozen, eq, module = "tokenmask._native")]
#[derive(PartialEq)]
pub(crate) struct Mask(pub(crate) TokenMask);

#[pymethods]
impl Mask {
    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn is_allowed(&self, token: Natural<TokenId>) -> bool {
        self.0.is_allowed(token.0)
    }

    fn count(&self) -> usize {
        self.0.count()
    }

    fn tokens(&self) -> Vec<TokenId> {
        self.0.iter().collect()
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.words().iter().flat_map(|word| word.to_ne_bytes()).collect()
    }
}
