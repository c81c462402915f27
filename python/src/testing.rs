//! Testing a grammar with no model.

use pyo3::prelude::*;
use tokenmask::testing::{self, TextSampler};

use crate::errors::{Finding, PlaceFields, Result, detached, findings, place_fields};
use crate::grammar::Grammar;
use crate::numbers::Natural;
use crate::vocabulary::Vocabulary;

#[pyfunction]
pub(crate) fn find_mismatch(
    py: Python<'_>,
    grammar: &Grammar,
    text: &[u8],
) -> Result<Option<(String, PlaceFields)>> {
    detached(py, || {
        let mut matcher = tokenmask::Matcher::new(&tokenmask::Vocabulary::bytes(), &grammar.0)?;
        let mismatch = testing::find_mismatch(&mut matcher, text)?;
        Ok(mismatch.map(|mismatch| (mismatch.to_string(), place_fields(mismatch.place()))))
    })
}

#[pyfunction]
pub(crate) fn lint(
    py: Python<'_>,
    grammar: &Grammar,
    vocabulary: Option<&Vocabulary>,
) -> Result<Vec<Finding>> {
    detached(py, || {
        let mut warnings = testing::lint(&grammar.0)?;
        if let Some(vocabulary) = vocabulary {
            warnings.extend(testing::lint_vocabulary(&grammar.0, &vocabulary.0)?);
        }
        Ok(findings(&warnings))
    })
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Sampler(TextSampler);

#[pymethods]
impl Sampler {
    #[new]
    fn new(py: Python<'_>, grammar: &Grammar) -> Result<Self> {
        detached(py, || Ok(Self(TextSampler::new(&grammar.0)?)))
    }

    fn sample(
        &self,
        py: Python<'_>,
        seed: Natural<u64>,
        max_len: Natural<usize>,
    ) -> Result<String> {
        detached(py, || Ok(self.0.clone().max_len(max_len.0).sample(seed.0)?))
    }
}
