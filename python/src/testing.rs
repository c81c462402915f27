//! Testing a grammar with no model.

use std::path::PathBuf;
use std::sync::Mutex;

use pyo3::prelude::*;
use tokenmask::testing::{self, Diff, Reason, TextSampler};
use tokenmask::{Engine, GrammarBuilder, Json, Limit, Limits, Warning};

use crate::choices::Hypothesis;
use crate::errors::{
    Failure, Finding, PlaceFields, Result, detached, findings, guarded, place_fields,
};
use crate::grammar::Grammar;
use crate::interrupt::{compiling, interruptible};
use crate::numbers::Natural;
use crate::vocabulary::Vocabulary;

/// The arguments of Python's `Reason`: the whole in words, the pointer, the keyword, the rule, its place, and what was expected.
type ReasonFields =
    (String, Option<String>, Option<String>, Option<String>, Option<PlaceFields>, Vec<String>);

/// For one direction of a diff: the example, why the other grammar refuses it, and whether there is proof that none exists.
type Direction = (Option<String>, Option<Finding>, bool);

/// Whether a case has passed, the error, and the indexes of the texts that were wrongly rejected and wrongly accepted.
type Report = (bool, Option<PyErr>, Vec<usize>, Vec<usize>);

fn reason_fields(reason: &Reason) -> ReasonFields {
    let Reason { pointer, keyword, rule, place, expected, .. } = reason.clone();
    (reason.to_string(), pointer, keyword, rule, place.as_ref().map(place_fields), expected)
}

fn mismatch_of(grammar: &Grammar, text: &[u8]) -> Result<Option<testing::Mismatch>> {
    let mut matcher = tokenmask::Matcher::new(&tokenmask::Vocabulary::bytes(), &grammar.0)?;
    Ok(testing::find_mismatch(&mut matcher, text)?)
}

#[pyfunction]
pub(crate) fn matches(py: Python<'_>, grammar: &Grammar, text: &[u8]) -> Result<bool> {
    detached(py, || Ok(mismatch_of(grammar, text)?.is_none()))
}

#[pyfunction]
pub(crate) fn find_mismatch(
    py: Python<'_>,
    grammar: &Grammar,
    text: &[u8],
) -> Result<Option<(PlaceFields, ReasonFields)>> {
    detached(py, || {
        Ok(mismatch_of(grammar, text)?
            .map(|it| (place_fields(it.place()), reason_fields(it.reason()))))
    })
}

#[pyfunction]
pub(crate) fn next_words(py: Python<'_>, grammar: &Grammar, text: &str) -> Result<Vec<String>> {
    detached(py, || Ok(testing::next_words(&grammar.0, text)?))
}

#[pyfunction]
pub(crate) fn lint(
    py: Python<'_>,
    grammar: &Grammar,
    vocabulary: Option<&Vocabulary>,
) -> Result<Vec<Finding>> {
    compiling(py, || {
        let mut warnings = testing::lint(&grammar.0)?;
        if let Some(vocabulary) = vocabulary {
            warnings.extend(testing::lint_vocabulary(&grammar.0, &vocabulary.0)?);
        }
        Ok(findings(&warnings))
    })
}

#[pyfunction]
pub(crate) fn unreached(
    py: Python<'_>,
    grammar: &Grammar,
    texts: Vec<String>,
) -> Result<Vec<Finding>> {
    compiling(py, || Ok(findings(&testing::unreached(&grammar.0, &texts)?)))
}

/// The verdict, both directions, and why the verdict is unknown.
#[pyfunction]
pub(crate) fn diff(
    py: Python<'_>,
    old: &Grammar,
    new: &Grammar,
) -> Result<(String, Direction, Direction, Option<String>)> {
    compiling(py, || {
        let found: Diff = testing::diff(&old.0, &new.0)?;
        let finding = |why: Option<Warning>| findings(why.as_slice()).pop();
        let old = (found.only_old, finding(found.why_only_old), found.loses_nothing);
        let new = (found.only_new, finding(found.why_only_new), found.gains_nothing);
        Ok((found.verdict.to_string(), old, new, found.why_unknown))
    })
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Sampler {
    fresh: TextSampler,
    /// Copies that no call is using. Each keeps what it has worked out.
    idle: Mutex<Vec<TextSampler>>,
}

impl Sampler {
    fn with_copy<T>(&self, work: impl FnOnce(&mut TextSampler) -> T) -> T {
        let idle = self.idle.lock().ok().and_then(|mut idle| idle.pop());
        let mut sampler = idle.unwrap_or_else(|| self.fresh.clone());
        let result = work(&mut sampler);
        self.idle
            .lock()
            .into_iter()
            .zip([sampler])
            .for_each(|(mut idle, sampler)| idle.push(sampler));
        result
    }
}

#[pymethods]
impl Sampler {
    #[new]
    fn new(py: Python<'_>, grammar: &Grammar, max_len: Natural<usize>) -> Result<Self> {
        compiling(py, || {
            Ok(Self {
                fresh: TextSampler::new(&grammar.0)?.max_len(max_len.0),
                idle: Mutex::default(),
            })
        })
    }

    fn sample(&self, py: Python<'_>, seed: Natural<u64>) -> Result<String> {
        detached(py, || Ok(self.with_copy(|sampler| sampler.sample(seed.0))?))
    }

    /// The text for the choices of Hypothesis's `data`. `alphabet` makes an `IntervalSet` of a list of ranges.
    fn draw(&self, data: &Bound<'_, PyAny>, alphabet: &Bound<'_, PyAny>) -> Result<String> {
        let mut choices = Hypothesis::new(data, alphabet);
        let text = guarded(|| Ok(self.with_copy(|sampler| sampler.draw(&mut choices))?));
        choices.finish().map_err(Failure::from).and(text)
    }

    fn cover(&self, py: Python<'_>) -> Result<Vec<String>> {
        compiling(py, || Ok(self.with_copy(TextSampler::cover)?))
    }

    fn near_misses(&self, py: Python<'_>) -> Result<Vec<(String, ReasonFields)>> {
        let misses = compiling(py, || Ok(self.with_copy(TextSampler::violations)?))?;
        Ok(misses.iter().map(|miss| (miss.text.clone(), reason_fields(&miss.reason))).collect())
    }
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Case(testing::Case, GrammarBuilder);

#[pymethods]
impl Case {
    /// `file` has the kind and the text of the line's `grammar_file`.
    #[new]
    fn new(
        py: Python<'_>,
        line: &str,
        file: Option<(String, String)>,
        folder: PathBuf,
    ) -> Result<Self> {
        detached(py, || {
            // The builder's limits apply when the grammar is compiled.
            let parse = |text| Json::parse(text, &Limits::default().with(Limit::Nesting, u64::MAX));
            let mut fields = parse(line)?;
            if let Some((kind, text)) = file.as_ref().filter(|_| fields.is_object()) {
                fields["grammar"] =
                    if kind == "json_schema" { parse(text)? } else { text.as_str().into() };
                fields["kind"] = kind.as_str().into();
            }
            Ok(Self(fields.try_into()?, tokenmask::Grammar::builder().import_folder(folder)))
        })
    }

    /// The name, the texts to accept and to reject, and whether the grammar must be refused.
    fn fields(&self) -> (String, Vec<String>, Vec<String>, bool) {
        (self.0.name.clone(), self.0.accept.clone(), self.0.reject.clone(), self.0.error)
    }

    fn grammar(&self, py: Python<'_>) -> Result<Grammar> {
        compiling(py, || Ok(Grammar(self.0.grammar(&self.1)?)))
    }

    fn run(&self, py: Python<'_>) -> Result<Report> {
        let report = interruptible(py, || Ok(self.0.run(&self.1, Engine::Auto)))?;
        let error = report.error.map(|error| Failure::from(error).into());
        Ok((report.ok, error, report.wrongly_rejected, report.wrongly_accepted))
    }
}
