//! Lets Hypothesis make a derivation's choices, so that it can steer and shrink the texts.

use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tokenmask::testing::Choices;

/// Keeps our labels for spans apart from small numbers that others may use.
const FIRST_LABEL: u64 = 0x746F_6B65_6E00_0000;

pub(crate) struct Hypothesis<'a, 'py> {
    /// Its `ConjectureData`.
    data: &'a Bound<'py, PyAny>,
    alphabet: &'a Bound<'py, PyAny>,
    /// Hypothesis ends an example early by raising. Every later choice is then the simplest.
    raised: Option<PyErr>,
}

impl<'a, 'py> Hypothesis<'a, 'py> {
    pub(crate) fn new(data: &'a Bound<'py, PyAny>, alphabet: &'a Bound<'py, PyAny>) -> Self {
        Self { data, alphabet, raised: None }
    }

    pub(crate) fn finish(self) -> PyResult<()> {
        self.raised.map_or(Ok(()), Err)
    }

    fn ask<T>(&mut self, question: impl FnOnce(&Bound<'py, PyAny>) -> PyResult<T>) -> Option<T> {
        let answer = self.raised.is_none().then(|| question(self.data))?;
        answer.map_err(|error| self.raised = Some(error)).ok()
    }
}

impl Choices for Hypothesis<'_, '_> {
    fn below(&mut self, count: u64) -> u64 {
        self.integer(0, i128::from(count) - 1).unwrap_or(0) as u64
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.ask(|data| {
            data.call_method1(intern!(data.py(), "draw_boolean"), (probability,))?.extract()
        })
        .unwrap_or(false)
    }

    fn integer(&mut self, low: i128, high: i128) -> Option<i128> {
        self.ask(|data| {
            data.call_method1(intern!(data.py(), "draw_integer"), (low, high))?.extract()
        })
    }

    fn text(&mut self, _: u32, alphabet: &[(u32, u32)], min: usize, max: usize) -> Option<String> {
        let make_intervals = self.alphabet;
        self.ask(|data| {
            let (py, sizes) = (data.py(), PyDict::new(data.py()));
            sizes.set_item(intern!(py, "min_size"), min)?;
            sizes.set_item(intern!(py, "max_size"), max)?;
            let intervals = make_intervals.call1((pyo3::types::PyTuple::new(py, alphabet)?,))?;
            data.call_method(intern!(py, "draw_string"), (intervals,), Some(&sizes))?.extract()
        })
    }

    fn enter(&mut self, part: u32) {
        self.ask(|data| {
            data.call_method1(intern!(data.py(), "start_span"), (FIRST_LABEL + u64::from(part),))
        });
    }

    fn leave(&mut self) {
        self.ask(|data| data.call_method0(intern!(data.py(), "stop_span")));
    }
}
