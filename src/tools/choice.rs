//! Which of the tools a model may or must call, and how each vendor's requests say so.

use std::sync::Arc;

use super::list::{Tool, Tools, full_name};
use super::read::{invalid, is_hosted};
use crate::error::{Error, ErrorKind, Result};
use crate::json::Json;

/// Where a request has its choice: at OpenAI and Anthropic, in OpenAI's older form, and at Bedrock.
const CHOICE_FIELDS: [&str; 3] = ["/tool_choice", "/function_call", "/toolConfig/toolChoice"];
const GEMINI_FIELDS: [&str; 3] = [
    "/toolConfig/functionCallingConfig",
    "/tool_config/function_calling_config",
    "/config/toolConfig/functionCallingConfig",
];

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
    /// It calls this tool, once. A tool in a namespace is `namespace.name`, or just its name if no
    /// other tool has that.
    Named(String),
}

impl Tools {
    pub(super) fn callable(&self) -> impl Iterator<Item = &Arc<Tool>> {
        let named = match &self.choice {
            ToolChoice::Named(name) => self.find(name),
            _ => None,
        };
        self.list.iter().filter(move |tool| match &self.choice {
            ToolChoice::Auto | ToolChoice::Required => {
                self.allowed.as_ref().is_none_or(|allowed| allowed.contains(&tool.name))
            }
            ToolChoice::None => false,
            ToolChoice::Named(_) => named.is_some_and(|named| named.name == tool.name),
        })
    }

    fn find(&self, name: &str) -> Option<&Tool> {
        let mut alike = self.list.iter().filter(|tool| tool.own_name() == name);
        let only = alike.next().filter(|_| alike.next().is_none());
        self.list.iter().find(|tool| tool.name == name).or(only).map(|tool| &**tool)
    }

    /// Refuses a choice that no tool meets.
    pub(super) fn check_choice(&self) -> Result<()> {
        let message = match &self.choice {
            _ if self.callable().next().is_some() => return Ok(()),
            ToolChoice::Named(name) => format!("no tool is named {name:?}"),
            ToolChoice::Required => "a call is required, but there are no tools".into(),
            ToolChoice::Auto | ToolChoice::None => return Ok(()),
        };
        Err(Error::new(ErrorKind::InvalidArgument, message))
    }

    /// Takes the choice, and whether calls may be parallel, from a request that states them.
    pub(crate) fn with_choice_of(mut self, request: &Json) -> Result<Self> {
        let flag = |pointer| match request.pointer(pointer) {
            None | Some(Json::Null) => Ok(None),
            Some(Json::Bool(flag)) => Ok(Some(*flag)),
            Some(_) => Err(invalid(pointer, "expected `true` or `false`")),
        };
        let allows = flag("/parallel_tool_calls")?;
        let forbids = flag("/tool_choice/disable_parallel_tool_use")?;
        if allows.is_some() || forbids.is_some() {
            self.parallel = allows != Some(false) && forbids != Some(true);
        }

        let first_of = |fields: [&'static str; 3]| {
            let mut found = fields.into_iter().filter_map(|at| Some((at, request.pointer(at)?)));
            found.find(|(_, value)| !value.is_null())
        };
        if let Some((at, choice)) = first_of(CHOICE_FIELDS) {
            if choice["type"] != "allowed_tools" {
                return Ok(self.choice(read_choice(choice, at)?));
            }
            let (at, choice) = match choice.get("allowed_tools") {
                Some(inner) => (format!("{at}/allowed_tools"), inner),
                None => (at.into(), choice),
            };
            return self.allowing(&choice["mode"], Some(&choice["tools"]), &at);
        }
        let Some((at, config)) = first_of(GEMINI_FIELDS) else { return Ok(self) };
        let names = [&config["allowedFunctionNames"], &config["allowed_function_names"]];
        let is_given = |names: &&Json| !names.is_null() && **names != Json::Array(Vec::new());
        self.allowing(&config["mode"], names.into_iter().find(is_given), at)
    }

    fn allowing(mut self, mode: &Json, entries: Option<&Json>, at: &str) -> Result<Self> {
        if !mode.is_null() {
            self.choice = read_choice(mode, &format!("{at}/mode"))?;
        }
        let Some(entries) = entries else { return Ok(self) };
        let entries = entries.as_array().ok_or_else(|| invalid(at, "expected a list of tools"))?;
        let mut allowed = Vec::new();
        // A hosted tool has had its warning.
        for entry in entries.iter().filter(|entry| !is_hosted(entry)) {
            let name = entry.as_str().map(str::to_owned).or_else(|| name_in(entry));
            let name = name.ok_or_else(|| invalid(at, "an allowed tool needs a `name`"))?;
            let is_inside = |tool: &&Arc<Tool>| tool.namespace.as_ref() == Some(&name);
            let known = allowed.len();
            match entry["type"].as_str() {
                Some("namespace") => {
                    allowed
                        .extend(self.list.iter().filter(is_inside).map(|tool| tool.name.clone()));
                }
                _ => allowed.extend(self.find(&name).map(|tool| tool.name.clone())),
            }
            if allowed.len() == known {
                return Err(invalid(at, &format!("no tool is named {name:?}")));
            }
        }
        Ok(Self { allowed: Some(Arc::new(allowed.into_iter().collect())), ..self })
    }
}

fn name_in(entry: &Json) -> Option<String> {
    let mut places = [&entry["function"], &entry["custom"], &entry["tool"], entry].into_iter();
    places.find_map(|place| Some(full_name(place["namespace"].as_str(), place["name"].as_str()?)))
}

fn read_choice(choice: &Json, at: &str) -> Result<ToolChoice> {
    if let Some(name) = name_in(choice) {
        return Ok(ToolChoice::Named(name));
    }
    // Bedrock writes `{"any": {}}`.
    let only_key = choice.as_object().filter(|fields| fields.len() == 1);
    let only_key = only_key.and_then(|fields| fields.keys().next()).map(String::as_str);
    let word = choice.as_str().or(choice["type"].as_str()).or(only_key).unwrap_or_default();
    match &word.to_ascii_lowercase()[..] {
        "required" | "any" => Ok(ToolChoice::Required),
        "none" => Ok(ToolChoice::None),
        "auto" | "validated" | "mode_unspecified" => Ok(ToolChoice::Auto),
        _ => Err(invalid(at, "expected `auto`, `required`, `none` or an object that names a tool")),
    }
}
