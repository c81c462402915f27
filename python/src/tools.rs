//! `Tools`, `ToolFormat`, and the reading of calls.

use std::sync::Mutex;

use pyo3::prelude::*;
use tokenmask::{ToolCall, ToolChoice, ToolEvent};

use crate::errors::{Result, detached, guarded, invalid, one_of};
use crate::exclusive::lock;
use crate::grammar::Grammar;
use crate::interrupt::compiling;
use crate::vocabulary::Vocabulary;

/// A call's id, name, namespace, and arguments as JSON text.
type Call = (String, String, Option<String>, String);

fn call_fields(call: &ToolCall) -> Call {
    (call.id.clone(), call.name.clone(), call.namespace.clone(), call.arguments_json())
}

/// The arguments of Python's `Event`: its kind and text, and a call's index, id, name and namespace.
pub(crate) type EventFields =
    (&'static str, String, Option<usize>, Option<String>, Option<String>, Option<String>);

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct Tools(pub(crate) tokenmask::Tools);

#[pymethods]
impl Tools {
    #[new]
    fn new(
        py: Python<'_>,
        json: &str,
        choice: Option<&str>,
        parallel: Option<bool>,
        answer: Option<&Grammar>,
    ) -> Result<Self> {
        compiling(py, || {
            let mut tools: tokenmask::Tools = json.parse()?;
            if let Some(choice) = choice {
                tools = tools.choice(match choice {
                    "auto" => ToolChoice::Auto,
                    "required" => ToolChoice::Required,
                    "none" => ToolChoice::None,
                    name => ToolChoice::Named(name.into()),
                });
            }
            if let Some(parallel) = parallel {
                tools = tools.parallel(parallel);
            }
            if let Some(answer) = answer {
                tools = tools.answer(&answer.0);
            }
            Ok(Self(tools))
        })
    }

    fn parse(
        &self,
        py: Python<'_>,
        format: &ToolFormat,
        output: &str,
    ) -> Result<(String, Vec<Call>)> {
        detached(py, || {
            let (text, calls) = self.0.parse(&format.0, output)?;
            Ok((text, calls.iter().map(call_fields).collect()))
        })
    }

    fn parser(&self, format: &ToolFormat) -> Result<ToolParser> {
        guarded(|| Ok(ToolParser((self.0.parser(&format.0)?, 0).into())))
    }
}

/// A parser, with the number of calls that have begun.
#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct ToolParser(Mutex<(tokenmask::ToolParser, usize)>);

#[pymethods]
impl ToolParser {
    /// Reads a piece, or with `None` the end.
    fn read(&self, py: Python<'_>, piece: Option<&str>) -> Result<Vec<EventFields>> {
        detached(py, || {
            let (parser, begun) = &mut *lock(&self.0, "parser")?;
            let events = if let Some(piece) = piece { parser.push(piece) } else { parser.end() }?;
            let fields = events.into_iter().filter_map(|event| match event {
                ToolEvent::Text(text) => Some(("text", text, None, None, None, None)),
                ToolEvent::Call { id, name, namespace, .. } => {
                    *begun += 1;
                    let index = Some(*begun - 1);
                    Some(("tool_call", String::new(), index, Some(id), Some(name), namespace))
                }
                ToolEvent::Arguments(json) => {
                    Some(("tool_arguments", json, Some(*begun - 1), None, None, None))
                }
                _ => None,
            });
            Ok(fields.collect())
        })
    }

    fn text(&self) -> Result<String> {
        Ok(lock(&self.0, "parser")?.0.text().into())
    }

    fn calls(&self) -> Result<Vec<Call>> {
        Ok(lock(&self.0, "parser")?.0.calls().iter().map(call_fields).collect())
    }
}

/// The value so far, as JSON text.
#[pyfunction]
pub(crate) fn partial_json(py: Python<'_>, text: &str) -> Result<Option<String>> {
    detached(py, || Ok(tokenmask::partial_exact_json(text).map(|json| json.to_string())))
}

#[pyclass(frozen, module = "tokenmask._native")]
pub(crate) struct ToolFormat(pub(crate) tokenmask::ToolFormat);

#[pymethods]
impl ToolFormat {
    #[staticmethod]
    fn named(name: &str) -> Result<Self> {
        guarded(|| {
            let names: Vec<_> = tokenmask::ToolFormat::NAMES.iter().map(|&it| (it, it)).collect();
            let format = tokenmask::ToolFormat::named(one_of("a tool format", name, &names)?);
            Ok(Self(format.expect("each of the names has a format")))
        })
    }

    #[staticmethod]
    fn from_json(json: &str) -> Result<Self> {
        let format = serde_json::from_str(json);
        format.map(Self).map_err(|error| invalid(format!("not a tool format: {error}")))
    }

    #[staticmethod]
    fn from_template(py: Python<'_>, source: &str, vocabulary: &Vocabulary) -> Result<Self> {
        detached(py, || Ok(Self(tokenmask::ToolFormat::from_template(source, &vocabulary.0)?)))
    }
}
