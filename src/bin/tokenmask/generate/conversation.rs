//! The file of `--messages`: a list of messages, or a whole request that holds one.

use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokenmask::llama::{Message, Request};
use tokenmask::{Grammar, GrammarKind, Tools};

use super::args::Args;
use super::exact;
use super::task::read_tools;
use crate::input::Source;
use crate::report::Problem;

/// The fields of a request that say how to send it, not what to generate.
const TRANSPORT_FIELDS: [&str; 6] =
    ["model", "stream", "stream_options", "user", "metadata", "store"];
const TOOL_FIELDS: [&str; 3] = ["tools", "tool_choice", "parallel_tool_calls"];

/// What the file asks for, less the settings that have flags.
pub struct Conversation {
    pub prompt: Request,
    pub grammar: Option<Grammar>,
    pub tools: Option<Tools>,
}

impl Conversation {
    /// Reads the file, and puts its settings into `args` where no flag has set them. Each field that
    /// is left unused gets a warning.
    pub fn read(path: &Path, args: &mut Args) -> Result<Self, Problem> {
        let source = Source::read(path)?;
        let mut json = source.json(&args.grammar_options.compile.limits())?;
        match json.get_mut("messages") {
            Some(list) => exact::keep_arguments(list, exact::field(&source.text, "messages")),
            None => exact::keep_arguments(&mut json, &source.text),
        }
        let prompt = read_messages(&source, json.get("messages").unwrap_or(&json))?;
        let mut unused = json.as_object().cloned().unwrap_or_default();
        unused.retain(|key, value| {
            key != "messages" && !value.is_null() && !TRANSPORT_FIELDS.contains(&key.as_str())
        });
        if json["response_format"]["type"] == "text" {
            unused.shift_remove("response_format");
        }
        take_settings(&mut unused, args);

        let output = &args.output;
        let has_flag =
            output.grammar.is_some() || output.tools.is_some() || !output.choice.is_empty();
        let mut conversation = Self { prompt, grammar: None, tools: None };
        if output.grammar.as_deref() == Some(path) {
            unused.shift_remove("response_format");
        } else if !has_flag && unused.shift_remove("response_format").is_some() {
            conversation.grammar = Some(compile_format(&source, args)?);
        }
        if (!has_flag || output.tools.as_deref() == Some(path)) && unused.contains_key("tools") {
            unused.retain(|key, _| !TOOL_FIELDS.contains(&key.as_str()));
            // The file of `--tools` is read with the other flags.
            if output.tools.is_none() {
                conversation.tools = Some(read_tools(&source, args)?);
            }
        }

        for key in unused.keys() {
            let is_replaced = key == "response_format" || TOOL_FIELDS.contains(&key.as_str());
            let cause = if is_replaced && has_flag { ": a flag takes its place" } else { "" };
            Problem::in_source(&source, None, format!("`{key}` is not used{cause}")).show_warning();
        }
        Ok(conversation)
    }
}

fn read_messages(source: &Source, list: &Value) -> Result<Request, Problem> {
    let fault = |cause: String| Problem::in_source(source, None, cause);
    let list = list.as_array().ok_or_else(|| fault("expected a list of messages".into()))?;
    let messages = (1..).zip(list).map(|(number, message)| {
        Message::deserialize(message).map_err(|error| fault(format!("message {number}: {error}")))
    });
    Ok(Request::messages(messages.collect::<Result<Vec<_>, _>>()?))
}

fn compile_format(source: &Source, args: &Args) -> Result<Grammar, Problem> {
    // The field's name stays around it, so that faults are placed in the file.
    let format =
        exact::object([("response_format", exact::field(&source.text, "response_format"))]);
    let grammar = args.grammar_options.compile.builder()?.compile(GrammarKind::JsonSchema, &format);
    let grammar = grammar.map_err(|error| Problem::from_error(source, &error))?;
    for warning in grammar.warnings() {
        Problem::in_source(source, warning.place(), warning.message()).show_warning();
    }
    Ok(grammar)
}

fn take_settings(fields: &mut Map<String, Value>, args: &mut Args) {
    let sampling = &mut args.sampling;
    take(fields, "seed", &mut sampling.seed);
    take(fields, "temperature", &mut sampling.temperature);
    take(fields, "top_k", &mut sampling.top_k);
    take(fields, "top_p", &mut sampling.top_p);
    take(fields, "min_p", &mut sampling.min_p);
    take(fields, "repeat_penalty", &mut sampling.repeat_penalty);
    take(fields, "frequency_penalty", &mut sampling.frequency_penalty);
    take(fields, "presence_penalty", &mut sampling.presence_penalty);
    take(fields, "max_completion_tokens", &mut args.output.max_tokens);
    take(fields, "max_tokens", &mut args.output.max_tokens);
    take(fields, "system", &mut args.system);
}

/// Uses a field for a setting that has no value yet. One of the wrong type stays in `fields`.
fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, key: &str, setting: &mut Option<T>) {
    if let Some(value) = fields.get(key).and_then(|value| T::deserialize(value).ok()) {
        setting.get_or_insert(value);
        fields.shift_remove(key);
    }
}
