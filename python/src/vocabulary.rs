//! `Vocabulary`.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use tokenmask::TokenId;

use crate::errors::{Result, detached};
use crate::numbers::{Natural, Naturals};

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Vocabulary(pub(crate) tokenmask::Vocabulary);

#[pymethods]
impl Vocabulary {
    #[new]
    fn new(
        py: Python<'_>,
        tokens: Vec<PyBackedBytes>,
        end_tokens: Naturals<TokenId>,
        special_tokens: Naturals<TokenId>,
    ) -> Result<Self> {
        detached(py, || {
            let builder = tokenmask::Vocabulary::builder(&tokens).special_tokens(special_tokens.0);
            Ok(Self(builder.end_tokens(end_tokens.0).build()?))
        })
    }

    #[staticmethod]
    fn from_tokenizer_json(py: Python<'_>, json: &str, end_tokens: Vec<String>) -> Result<Self> {
        let end_tokens: Vec<_> = end_tokens.iter().map(String::as_str).collect();
        detached(py, || Ok(Self(tokenmask::Vocabulary::from_tokenizer_json(json, &end_tokens)?)))
    }

    #[staticmethod]
    fn bytes() -> Self {
        Self(tokenmask::Vocabulary::bytes())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn token_bytes(&self, token: Natural<TokenId>) -> Option<&[u8]> {
        self.0.token_bytes(token.0)
    }

    fn token_named(&self, py: Python<'_>, text: &str) -> Result<Option<TokenId>> {
        detached(py, || Ok(self.0.token_named(text)))
    }

    fn is_special(&self, token: Natural<TokenId>) -> bool {
        self.0.is_special(token.0)
    }

    fn end_tokens(&self) -> Vec<TokenId> {
        self.0.end_tokens().to_vec()
    }

    fn cache_limit(&self) -> usize {
        self.0.cache_limit()
    }

    fn with_cache_limit(&self, bytes: Natural<usize>) -> Self {
        Self(self.0.with_cache_limit(bytes.0))
    }
}
