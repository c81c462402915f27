//! The tools that a model may call.

use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::{Value, json};

use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::front::json::{Json, JsonBuf};
use crate::grammar::front::schema::PARAMETER_FIELDS;
use crate::limits::{Limit, Limits};

/// The `nesting` limit on a list's text. Chat templates walk the schemas by recursion.
const MAX_NESTING: u64 = 100;

/// A list of tools, and the rules for calling them. A clone is cheap.
///
/// It also parses from JSON text, which keeps the schemas' numbers exact past 64 bits.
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
    parameters: Value,
    /// The quoted copy of `parameters`, which has its exact numbers.
    quoted: Option<Value>,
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

impl Tools {
    /// Reads a list of tools in OpenAI's, Anthropic's or MCP's form, or a request or response that
    /// holds one under `tools`. `tool_choice` and `parallel_tool_calls` beside it are read too.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`], with the place, for a malformed list or a repeated name.
    pub fn from_json(json: &Value) -> Result<Self> {
        Self::read(json.into())
    }

    fn read(document: Json<'_>) -> Result<Self> {
        let json = document.value;
        let found = ["", "/tools", "/result/tools"]
            .into_iter()
            .find_map(|at| Some((at, json.pointer(at)?.as_array()?)));
        let (at, entries) = found.ok_or_else(|| {
            invalid("", "expected a list of tools, or an object with one under `tools`")
        })?;
        let mut names = HashSet::new();
        let list = entries.iter().enumerate().map(|(index, entry)| {
            let pointer = format!("{at}/{index}");
            let tool = Tool::read(document.at(&pointer).unwrap_or(entry.into()), &pointer)?;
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

impl FromStr for Tools {
    type Err = Error;

    /// [`Tools::from_json`] for JSON text, of up to 200 levels.
    fn from_str(text: &str) -> Result<Self> {
        let limits = Limits::default().with(Limit::Nesting, MAX_NESTING);
        match JsonBuf::parse(text, &limits, ErrorKind::InvalidArgument) {
            Ok(json) => Self::read(json.as_json()),
            Err(error) if error.kind() == ErrorKind::Limit => {
                Err(Error::new(ErrorKind::Limit, "the list of tools nests too deep")
                    .with_hint("parse it first, and use `Tools::from_json`"))
            }
            Err(error) => Err(error),
        }
    }
}

impl Tool {
    pub(super) fn parameters(&self) -> Json<'_> {
        Json { value: &self.parameters, quoted: self.quoted.as_ref() }
    }

    fn read(json: Json<'_>, pointer: &str) -> Result<Self> {
        let (json, pointer) = match json.at("/function") {
            Some(function) => (function, format!("{pointer}/function")),
            None => (json, pointer.to_owned()),
        };
        let entry = json.value;
        let name = entry["name"].as_str().filter(|name| !name.is_empty());
        let name = name.ok_or_else(|| invalid(&pointer, "a tool needs a `name`"))?;
        let field = PARAMETER_FIELDS.into_iter().find(|field| !entry[field].is_null());
        let no_parameters = || json!({"type": "object", "properties": {}});
        Ok(Self {
            name: name.into(),
            description: entry["description"].as_str().unwrap_or_default().into(),
            parameters: field.map_or_else(no_parameters, |field| entry[field].clone()),
            quoted: json.quoted.zip(field).map(|(quoted, field)| quoted[field].clone()),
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
