//! Wire formats: how a model writes its calls.

use serde::{Deserialize, Serialize};

use crate::error::{Error, ErrorKind, Result};

/// How a model writes tool calls. It is plain data, and reads from JSON with these field names.
///
/// The output is `start`, the calls with `separator` between them, and `end`. In each field, the
/// name of one of the vocabulary's special tokens stands for that token, and the rest is text.
///
/// ```
/// let mut format = tokenmask::ToolFormat::new("<call>", "{name}({arguments})</call>");
/// format.separator = Some("\n<call>".into());
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolFormat {
    /// Comes before the first call, and ends any free text. If it is empty, the output is either
    /// calls or text, and its first character or token tells which.
    #[serde(default)]
    pub start: String,
    /// The ways to write one call. `{name}` is the tool's name, `{name_json}` the same as a JSON
    /// string, `{arguments}` its arguments, and `{id}` nine letters or digits.
    pub calls: Vec<String>,
    /// Comes between two calls. Without it, there is at most one.
    #[serde(default)]
    pub separator: Option<String>,
    /// Comes after the last call.
    #[serde(default)]
    pub end: String,
    /// How to write one argument, with `{name}` and then `{value}`, where a string has no quotes.
    /// Without it, the arguments are one JSON object.
    #[serde(default)]
    pub argument: Option<String>,
    /// Comes before an answer in text, where `start` is empty.
    #[serde(default)]
    pub answer: String,
}

/// A part of one way to write a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Part<'a> {
    Marker(&'a str),
    Name,
    NameJson,
    Arguments,
    Id,
}

/// The markers around an argument's name and value.
#[derive(Clone, Copy)]
pub(super) struct Tags<'a> {
    pub(super) before: &'a str,
    pub(super) between: &'a str,
    pub(super) after: &'a str,
}

/// A format that has been checked and cut into parts.
pub(super) struct Layout<'a> {
    pub(super) calls: Vec<Vec<Part<'a>>>,
    pub(super) tags: Option<Tags<'a>>,
}

const PLACEHOLDERS: [(&str, Part<'_>); 4] = [
    ("{name}", Part::Name),
    ("{name_json}", Part::NameJson),
    ("{arguments}", Part::Arguments),
    ("{id}", Part::Id),
];

impl ToolFormat {
    /// The names of the built-in formats.
    pub const NAMES: &'static [&'static str] =
        &["hermes", "qwen3.5", "llama3", "mistral", "mistral-v11", "mistral-v13", "gpt-oss"];

    /// A format for single calls with JSON arguments.
    pub fn new(start: impl Into<String>, call: impl Into<String>) -> Self {
        let (start, calls) = (start.into(), vec![call.into()]);
        Self {
            start,
            calls,
            separator: None,
            end: String::new(),
            argument: None,
            answer: String::new(),
        }
    }

    /// JSON inside `<tool_call>` tags, as Hermes, Qwen 2.5 and Qwen 3 write it.
    pub fn hermes() -> Self {
        let call = "\n{\"name\": {name_json}, \"arguments\": {arguments}}\n</tool_call>";
        Self::new("<tool_call>", call).separated_by("\n<tool_call>")
    }

    /// The built-in format with one of the [`NAMES`](Self::NAMES).
    pub fn named(name: &str) -> Option<Self> {
        let mistral = |call| Self::new("[TOOL_CALLS]", call).separated_by("[TOOL_CALLS]");
        Some(match name {
            "hermes" => Self::hermes(),
            "qwen3.5" => Self {
                calls: vec!["\n<function={name}>\n{arguments}</function>\n</tool_call>".into()],
                argument: Some("<parameter={name}>\n{value}\n</parameter>\n".into()),
                ..Self::hermes()
            },
            "llama3" => Self::new("", r#"{"name": {name_json}, "parameters": {arguments}}"#)
                .or(r#"{"type": "function", "name": {name_json}, "parameters": {arguments}}"#)
                .or(r#"<|python_tag|>{"name": {name_json}, "parameters": {arguments}}"#),
            "mistral" => Self {
                end: "]".into(),
                ..Self::new("[TOOL_CALLS][", r#"{"name": {name_json}, "arguments": {arguments}, "id": "{id}"}"#)
                    .or(r#"{"name": {name_json}, "arguments": {arguments}}"#)
                    .separated_by(", ")
            },
            "mistral-v11" => mistral("{name}[CALL_ID]{id}[ARGS]{arguments}"),
            "mistral-v13" => mistral("{name}[ARGS]{arguments}"),
            "gpt-oss" => Self {
                answer: "<|channel|>final<|message|>".into(),
                ..Self::new("", " to=functions.{name}<|channel|>commentary json<|message|>{arguments}")
                    .or("<|channel|>commentary to=functions.{name} <|constrain|>json<|message|>{arguments}")
            },
            _ => return None,
        })
    }

    fn separated_by(self, separator: &str) -> Self {
        Self { separator: Some(separator.into()), ..self }
    }

    fn or(mut self, call: &str) -> Self {
        self.calls.push(call.into());
        self
    }

    pub(super) fn layout(&self) -> Result<Layout<'_>> {
        let invalid = |fault: &str| {
            Error::new(ErrorKind::InvalidArgument, format!("the tool format {fault}"))
        };
        let calls: Vec<_> = self.calls.iter().map(|call| parts(call)).collect();
        if calls.is_empty() {
            return Err(invalid("has no way to write a call"));
        }
        for call in &calls {
            let name = call.iter().position(|part| matches!(part, Part::Name | Part::NameJson));
            let mut arguments = (0..call.len()).filter(|&at| call[at] == Part::Arguments);
            if name.is_none() || arguments.next() <= name || arguments.next().is_some() {
                return Err(invalid(
                    "needs `{name}` or `{name_json}`, and later one `{arguments}`, in each call",
                ));
            }
            if self.start.is_empty() && !matches!(call[0], Part::Marker(_)) {
                return Err(invalid("needs a `start`, or calls that begin with fixed text"));
            }
        }
        let tags = self.argument.as_deref().map(|argument| {
            tags(argument).ok_or_else(|| {
                invalid("needs `{name}` and then `{value}` in `argument`, each between fixed texts")
            })
        });
        Ok(Layout { calls, tags: tags.transpose()? })
    }
}

fn parts(mut call: &str) -> Vec<Part<'_>> {
    let mut parts = Vec::new();
    while !call.is_empty() {
        let found = PLACEHOLDERS
            .iter()
            .filter_map(|&(name, part)| Some((call.find(name)?, name.len(), part)));
        let (part, len) = match found.min_by_key(|&(at, ..)| at) {
            Some((0, len, part)) => (part, len),
            Some((at, ..)) => (Part::Marker(&call[..at]), at),
            None => (Part::Marker(call), call.len()),
        };
        parts.push(part);
        call = &call[len..];
    }
    parts
}

fn tags(argument: &str) -> Option<Tags<'_>> {
    let (before, rest) = argument.split_once("{name}")?;
    let (between, after) = rest.split_once("{value}")?;
    (![before, between, after].contains(&"")).then_some(Tags { before, between, after })
}

#[cfg(feature = "llama")]
impl ToolFormat {
    /// Writes calls in the first of the format's ways. A faulty format gives no text.
    pub(crate) fn write(
        &self,
        calls: &[super::ToolCall],
        json: fn(&serde_json::Value) -> String,
    ) -> String {
        let Ok(layout) = self.layout() else { return String::new() };
        let write_part = |call: &super::ToolCall, part: &Part<'_>| match (part, layout.tags) {
            (Part::Marker(text), _) => (*text).to_owned(),
            (Part::Name, _) => call.name.clone(),
            (Part::NameJson, _) => json(&call.name.as_str().into()),
            (Part::Id, _) => call.id.clone(),
            (Part::Arguments, None) => json(&call.arguments),
            (Part::Arguments, Some(Tags { before, between, after })) => {
                let arguments =
                    call.arguments.as_object().into_iter().flatten().map(|(name, value)| {
                        let value = value.as_str().map_or_else(|| json(value), str::to_owned);
                        [before, name, between, &value, after].concat()
                    });
                arguments.collect()
            }
        };
        let write_call = |call| layout.calls[0].iter().map(|part| write_part(call, part)).collect();
        let calls: Vec<String> = calls.iter().map(write_call).collect();
        [&*self.start, &calls.join(self.separator.as_deref().unwrap_or("\n")), &self.end].concat()
    }
}
