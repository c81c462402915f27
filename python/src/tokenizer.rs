//! `Tokenizer`, which calls a Python function to split text.

use std::cell::Cell;

use pyo3::prelude::*;
use tokenmask::TokenId;

use crate::errors::Result;
use crate::numbers::{Natural, Naturals};
use crate::vocabulary::Vocabulary;

thread_local! {
    /// What a tokenizer's function has raised on this thread, since [`raising`] began.
    static RAISED: Cell<Option<PyErr>> = const { Cell::new(None) };
}

/// Runs `work`, and fails with the exception of any tokenizer's function that it calls. The crate
/// does without forced tokens that it can't spell, which would swallow a `KeyboardInterrupt`.
pub(crate) fn raising<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    RAISED.take();
    let result = work();
    RAISED.take().map_or(result, |error| Err(error.into()))
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Tokenizer(pub(crate) tokenmask::chat::Tokenizer);

#[pymethods]
impl Tokenizer {
    #[new]
    fn new(
        vocabulary: &Vocabulary,
        encode: Py<PyAny>,
        template: &str,
        template_for_tools: Option<&str>,
        bos: Option<Natural<TokenId>>,
        eos: Option<Natural<TokenId>>,
        adds_bos: bool,
    ) -> Self {
        let encode = move |text: &str| {
            let tokens =
                Python::attach(|py| encode.call1(py, (text,))?.extract::<Naturals<TokenId>>(py));
            tokens.map(|tokens| tokens.0).map_err(|error| {
                RAISED.set(RAISED.take().or(Some(error)));
                "the tokenizer has raised an exception".to_owned()
            })
        };
        let eos = eos.map(|token| token.0).or(vocabulary.0.end_tokens().first().copied());
        let tokenizer = tokenmask::chat::Tokenizer::new(&vocabulary.0, encode)
            .chat_template(template, template_for_tools)
            .bos_and_eos(bos.map(|token| token.0), eos);
        Self(tokenizer.add_bos(adds_bos))
    }
}
