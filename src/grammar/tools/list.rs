//! The tools that a model may call.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Serialize;
use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, Place, Result};

/// A list of tools, and the rules for calling them. A clone is cheap.
///
/// ```
/// use serde_json::json;
/// use tokenmask::{ToolChoice, Tools};
///
/// let tools = Tools::from_json(&json!([{
///     "name": "weather",
///     "parameters": {"properties": {"city": {"type": "string"}}, "required": ["city"]},
/// }]))?
/// .choice(ToolChoice::Required);
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tools {
    pub(super) list: Arc<[Tool]>,
    pub(super) choice: ToolChoice,
    pub(super) parallel: bool,
}

#[derive(Debug)]
pub(super) struct Tool {
    pub(super) name: String,
    #[cfg_attr(not(feature = "llama"), expect(dead_code, reason = "only prompts show it"))]
    description: String,
    pub(super) parameters: Value,
    /// Where `parameters` was in the user's document.
    pub(super) pointer: String,
}

/// Whether the model must call a tool.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// It answers in text, or calls tools.
    #[default]
    Auto,
    /// It calls at least one.
    Required,
    /// It answers in text.
    None,
    /// It calls this tool, once.
    Named(String),
}

/// A call that a model made. Its arguments satisfy the tool's schema.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Ties the tool's result to this call. It is random where the format has none.
    pub id: String,
    /// The tool's name.
    pub name: String,
    /// A JSON object.
    pub arguments: Value,
}

impl ToolCall {
    /// A call, such as one from an earlier conversation.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: Value) -> Self {
        Self { id: id.into(), name: name.into(), arguments }
    }
}

impl Tools {
    /// Reads a list of tools in OpenAI's, Anthropic's or MCP's form, or a request or response that
    /// holds one under `tools`. `tool_choice` and `parallel_tool_calls` beside it are read too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`], with the place, for a malformed list or a repeated name.
    pub fn from_json(json: &Value) -> Result<Self> {
        let found = ["", "/tools", "/result/tools"]
            .into_iter()
            .find_map(|at| Some((at, json.pointer(at)?.as_array()?)));
        let (at, entries) = found.ok_or_else(|| {
            invalid("", "expected a list of tools, or an object with one under `tools`")
        })?;
        let mut names = HashSet::new();
        let list = entries.iter().enumerate().map(|(index, entry)| {
            let pointer = format!("{at}/{index}");
            let tool = Tool::from_json(entry, &pointer)?;
            if !names.insert(tool.name.clone()) {
                return Err(invalid(
                    &pointer,
                    &format!("an earlier tool is also named {:?}", tool.name),
                ));
            }
            Ok(tool)
        });
        let parallel = match &json["parallel_tool_calls"] {
            Value::Null => true,
            flag => flag
                .as_bool()
                .ok_or_else(|| invalid("/parallel_tool_calls", "expected `true` or `false`"))?,
        };
        Ok(Self {
            list: list.collect::<Result<_>>()?,
            choice: read_choice(&json["tool_choice"])?,
            parallel,
        })
    }

    /// Sets whether the model must call a tool. Default: [`ToolChoice::Auto`].
    pub fn choice(self, choice: ToolChoice) -> Self {
        Self { choice, ..self }
    }

    /// Sets whether one turn may hold several calls, where the format can. Default: yes.
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// The tools in OpenAI's form, which chat templates expect.
    #[cfg(feature = "llama")]
    pub(crate) fn declarations(&self) -> impl Iterator<Item = Value> {
        self.list.iter().map(|Tool { name, description, parameters, .. }| {
            let function =
                json!({"name": name, "description": description, "parameters": parameters});
            json!({"type": "function", "function": function})
        })
    }
}

impl Tool {
    fn from_json(entry: &Value, pointer: &str) -> Result<Self> {
        let (entry, pointer) = match entry.get("function") {
            Some(function) => (function, format!("{pointer}/function")),
            None => (entry, pointer.to_owned()),
        };
        let name = entry["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| invalid(&pointer, "a tool needs a `name`"))?;
        let field = ["parameters", "inputSchema", "input_schema"]
            .into_iter()
            .find(|field| !entry[field].is_null());
        let no_parameters = || json!({"type": "object", "properties": {}});
        Ok(Self {
            name: name.into(),
            description: entry["description"].as_str().unwrap_or_default().into(),
            parameters: field.map_or_else(no_parameters, |field| entry[field].clone()),
            pointer: format!("{pointer}/{}", field.unwrap_or("parameters")),
        })
    }
}

fn read_choice(choice: &Value) -> Result<ToolChoice> {
    let name = choice["function"]["name"].as_str().or(choice["name"].as_str());
    match (name, choice.as_str().or(choice["type"].as_str())) {
        (Some(name), _) => Ok(ToolChoice::Named(name.into())),
        (_, Some("required" | "any")) => Ok(ToolChoice::Required),
        (_, Some("none")) => Ok(ToolChoice::None),
        (_, Some("auto")) => Ok(ToolChoice::Auto),
        _ if choice.is_null() => Ok(ToolChoice::Auto),
        _ => Err(invalid(
            "/tool_choice",
            "expected `auto`, `required`, `none` or an object that names a tool",
        )),
    }
}

fn invalid(pointer: &str, message: &str) -> Error {
    Error::new(ErrorKind::InvalidArgument, message).at(Place::in_json(pointer))
}
