//! `Tools` and `ToolFormat`.

use pyo3::prelude::*;
use tokenmask::ToolChoice;

use crate::errors::{Result, detached, guarded, invalid, one_of};
use crate::grammar::Grammar;
use crate::vocabulary::Vocabulary;

/// A call's id, name, namespace, and arguments as JSON text.
type Call = (String, String, Option<String>, String);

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
        detached(py, || {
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
            let calls = calls.into_iter().map(|call| {
                let arguments = call.arguments_json();
                (call.id, call.name, call.namespace, arguments)
            });
            Ok((text, calls.collect()))
        })
    }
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
