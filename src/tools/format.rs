//! Wire formats: how a model writes its calls.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use crate::error::Warning;

static BUILT_IN: LazyLock<BTreeMap<String, ToolFormat>> = LazyLock::new(|| {
    serde_json::from_str(include_str!("formats.json")).expect("the tests read this file")
});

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
    /// calls or text, and how it begins tells which.
    #[serde(default)]
    pub start: String,
    /// The ways to write one call. `{name}` is the tool's name, `{name_json}` the same as a JSON
    /// string, `{arguments}` its arguments, `{id}` nine letters or digits, and `{index}` a counter.
    pub calls: Vec<String>,
    /// Comes between two calls. Without it, there is at most one.
    #[serde(default)]
    pub separator: Option<String>,
    /// Comes after the last call.
    #[serde(default)]
    pub end: String,
    /// How to write one argument, with `{name}` and then `{value}`. `{type}` may come between them,
    /// and `{name}` again after them. Without it, the arguments are one object.
    #[serde(default)]
    pub argument: Option<String>,
    /// Comes before an answer in text.
    #[serde(default)]
    pub answer: String,
    /// Comes after an answer in text.
    #[serde(default, skip_serializing_if = "is_default")]
    pub answer_end: String,
    /// How `{text}` that comes before calls is written, in a format that has an `answer`. It takes
    /// the place of `start`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub preamble: Option<String>,
    /// Comes between two of `argument`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub argument_separator: String,
    /// What `{type}` is for `string`, `number`, `boolean`, `null`, `array` and `object`. For one
    /// that is left out, it is that name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub types: BTreeMap<String, String>,
    /// The ways to write a `{value}` that is a string. Each has `{text}`, which is the string as it
    /// is, or is `{quoted}`, which is a string as it is written in a list. Default: `{text}` alone.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strings: Vec<String>,
    /// Whether lists and objects may be written as in Python, as well as in JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub python: bool,
    /// The marker on both sides of a string in a list or an object, in place of JSON's quotes and
    /// escapes. Keys then have no quotes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub quote: Option<String>,
    #[serde(skip)]
    pub(crate) notes: Notes,
}

/// Warnings of how a format was found. They don't make two formats differ.
#[derive(Clone, Debug, Default, Eq)]
pub(crate) struct Notes(pub(crate) Vec<Warning>);

impl PartialEq for Notes {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl ToolFormat {
    /// The names of the built-in formats.
    pub const NAMES: &'static [&'static str] = &[
        "hermes",
        "qwen3.5",
        "llama3",
        "mistral",
        "mistral-v11",
        "mistral-v13",
        "gpt-oss",
        "gemma4",
        "glm",
        "lfm2",
    ];

    /// A format for single calls with JSON arguments.
    pub fn new(start: impl Into<String>, call: impl Into<String>) -> Self {
        Self {
            start: start.into(),
            calls: vec![call.into()],
            separator: None,
            end: String::new(),
            argument: None,
            answer: String::new(),
            answer_end: String::new(),
            preamble: None,
            argument_separator: String::new(),
            types: BTreeMap::new(),
            strings: Vec::new(),
            python: false,
            quote: None,
            notes: Notes::default(),
        }
    }

    /// JSON inside `<tool_call>` tags, as Hermes, Qwen 2.5 and Qwen 3 write it.
    pub fn hermes() -> Self {
        BUILT_IN["hermes"].clone()
    }

    /// The built-in format with one of the [`NAMES`](Self::NAMES).
    pub fn named(name: &str) -> Option<Self> {
        BUILT_IN.get(name).cloned()
    }

    /// For a format that was found from a chat template, where it may differ from what the model
    /// was trained on. A grammar in this format has these warnings too.
    pub fn warnings(&self) -> &[Warning] {
        &self.notes.0
    }
}
