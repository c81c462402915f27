//! The file of `--messages`: a list of messages, or a whole request that holds one.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use tokenmask::llama::{Message, Request};
use tokenmask::{Grammar, GrammarKind, Tools};

use super::args::Args;
use super::task::read_tools;
use crate::exact;
use crate::input::Source;
use crate::report::Problem;

/// The fields of a request that say how to send it, not what to generate.
const TRANSPORT_FIELDS: [&str; 6] =
    ["model", "stream", "stream_options", "user", "metadata", "store"];
/// Those that hold a list of tools, and those that go with one.
const LIST_FIELDS: [&str; 3] = ["tools", "functions", "toolConfig"];
const CHOICE_FIELDS: [&str; 3] = ["tool_choice", "parallel_tool_calls", "function_call"];

/// A request's stop strings.
#[derive(Deserialize)]
#[serde(untagged, expecting = "`stop` must be a string or a list of strings")]
pub enum Stops {
    One(String),
    Several(Vec<String>),
}

impl Stops {
    pub fn into_list(self) -> Vec<String> {
        match self {
            Self::One(stop) => vec![stop],
            Self::Several(stops) => stops,
        }
    }
}

/// What the file asks for, less the settings that have flags.
pub struct Conversation {
    pub prompt: Request,
    pub grammar: Option<Grammar>,
    pub schema: Option<Value>,
    pub tools: Option<Tools>,
}

impl Conversation {
    /// Reads the file, and puts its settings into `args` where no flag has set them. Each field that
    /// is left unused gets a warning.
    pub fn read(path: &Path, args: &mut Args) -> Result<Self, Problem> {
        let source = Source::read(path)?;
        let mut json = Value::from(source.json(&args.grammar_options.compile.limits())?);
        match json.get_mut("messages") {
            Some(list) => exact::keep_arguments(list, exact::field(&source.text, "messages")),
            None => exact::keep_arguments(&mut json, &source.text),
        }
        let list = json.get("messages").unwrap_or(&json);
        let prompt = super::conversation(read_messages(&source, list)?, args);
        let mut unused = json.as_object().cloned().unwrap_or_default();
        unused.retain(|key, value| {
            key != "messages" && !value.is_null() && !TRANSPORT_FIELDS.contains(&key.as_str())
        });
        if json["response_format"]["type"] == "text" {
            unused.shift_remove("response_format");
        }
        take_settings(&mut unused, args);

        let last = list.as_array().and_then(|list| list.last()).unwrap_or(&Value::Null);
        if last["role"] == "assistant" && last["tool_calls"].is_null() && args.prefill.is_none() {
            let message =
                "the last message is the assistant's, and the model starts another after it";
            Problem::in_source(&source, None, message)
                .with_hint("pass --prefill to continue it")
                .show_warning();
        }

        let (output, tools_path) = (&args.output, args.calls.tools.as_deref());
        let is_other_file = |file: Option<&Path>| file.is_some_and(|file| file != path);
        let has_flag = is_other_file(output.grammar.as_deref())
            || is_other_file(tools_path)
            || !output.choice.is_empty();
        let is_about_tools = |key: &str| LIST_FIELDS.contains(&key) || CHOICE_FIELDS.contains(&key);
        let mut conversation = Self { prompt, grammar: None, schema: None, tools: None };
        if output.grammar.as_deref() == Some(path) {
            unused.shift_remove("response_format");
        } else if !has_flag && unused.shift_remove("response_format").is_some() {
            conversation.grammar = Some(compile_format(&source, args)?);
            conversation.schema = Some(json["response_format"].clone());
        }
        let has_tools = LIST_FIELDS.iter().any(|field| unused.contains_key(*field));
        if (!has_flag || tools_path == Some(path)) && has_tools {
            unused.retain(|key, _| !is_about_tools(key));
            // The file of `--tools` is read with the other flags.
            if tools_path.is_none() {
                conversation.tools = Some(read_tools(&source, args)?);
            }
        }

        for key in unused.keys() {
            let is_replaced = key == "response_format" || is_about_tools(key);
            let cause = if is_replaced && has_flag { ": a flag takes its place" } else { "" };
            Problem::in_source(&source, None, format!("`{key}` is not used{cause}")).show_warning();
        }
        Ok(conversation)
    }
}

fn read_messages(source: &Source, list: &Value) -> Result<Vec<Message>, Problem> {
    let fault = |cause: String| Problem::in_source(source, None, cause);
    let list = list.as_array().ok_or_else(|| fault("expected a list of messages".into()))?;
    let messages = (1..).zip(list).map(|(number, message)| {
        Message::deserialize(message).map_err(|error| fault(format!("message {number}: {error}")))
    });
    messages.collect()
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
    let mut biases = None;
    take::<HashMap<String, f32>>(fields, "logit_bias", &mut biases);
    sampling.logit_bias.splice(..0, biases.into_iter().flatten());
    take(fields, "max_completion_tokens", &mut args.output.max_tokens);
    take(fields, "max_tokens", &mut args.output.max_tokens);
    take(fields, "system", &mut args.system);

    let (mut stops, mut continues, mut variables, mut effort) = (None, None, None, None);
    take(fields, "stop", &mut stops);
    take(fields, "stop_sequences", &mut stops);
    if args.output.stop.is_empty() {
        args.output.stop = stops.map(Stops::into_list).unwrap_or_default();
    }
    take(fields, "continue_final_message", &mut continues);
    if continues == Some(true) {
        args.prefill.get_or_insert(None);
    }
    take::<Map<String, Value>>(fields, "chat_template_kwargs", &mut variables);
    take::<String>(fields, "reasoning_effort", &mut effort);
    let effort = effort.map(|effort| ("reasoning_effort".into(), effort.into()));
    args.variables.splice(..0, effort.into_iter().chain(variables.into_iter().flatten()));
}

/// Uses a field for a setting that has no value yet. One of the wrong type stays in `fields`.
fn take<T: DeserializeOwned>(fields: &mut Map<String, Value>, key: &str, setting: &mut Option<T>) {
    if let Some(value) = fields.get(key).and_then(|value| T::deserialize(value).ok()) {
        setting.get_or_insert(value);
        fields.shift_remove(key);
    }
}
