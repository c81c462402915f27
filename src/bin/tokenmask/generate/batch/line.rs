//! A line of a batch file in our own form, and its result.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokenmask::Warning;
use tokenmask::llama::{Message, Request, Sampling};
use tokenmask::testing::Case;

use super::Run;
use crate::exact;
use crate::generate::conversation::Stops;
use crate::generate::show::{Output, Shape};
use crate::generate::task::tool_warnings;
use crate::generate::{conversation, prompt};
use crate::input::parse_line;
use crate::report::Problem;
use crate::runtime::set;

/// One line of the file. What it leaves out comes from the flags.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line {
    #[serde(default, rename = "id")]
    _id: Value,
    prompt: Option<String>,
    messages: Option<Vec<Message>>,
    system: Option<String>,
    kind: Option<String>,
    grammar: Option<Value>,
    tools: Option<Value>,
    tool_choice: Option<Value>,
    parallel_tool_calls: Option<bool>,
    max_tokens: Option<usize>,
    seed: Option<u32>,
    temperature: Option<f32>,
    prefill: Option<bool>,
    stop: Option<Stops>,
    logit_bias: Option<HashMap<String, f32>>,
    chat_template_kwargs: Option<Map<String, Value>>,
}

/// Results come in the order of their ending, so each repeats the `id` in its request's `text`.
pub fn result(text: &str, output: Result<Output, Problem>) -> Output {
    let id = ("id", exact::one_line(exact::field(text, "id")));
    match output {
        Ok(output) => output.after([id, ("error", "null".into())]),
        Err(problem) => Output::default().with("error", problem.to_string()).after([id]),
    }
}

pub fn read(
    text: &str,
    run: &Run<'_>,
    mut warn: impl FnMut(&Warning),
) -> Result<(Request, Shape), Problem> {
    let (args, mut task) = (run.args, run.task.clone());
    let compile = &args.grammar_options.compile;
    let parsed = parse_line(text, &compile.limits())?;
    let mut json = Value::from(&parsed);
    if !json.is_object() {
        return Err(Problem::new("a request must be a JSON object"));
    }
    if let Some(list) = json.get_mut("messages") {
        exact::keep_arguments(list, exact::field(text, "messages"));
    }
    let line = Line::deserialize(json).map_err(Problem::new)?;

    if line.grammar.is_some() || line.tools.is_some() {
        task.schema = None;
        let grammar = line.grammar.map(|grammar| {
            let kind = line.kind.or((!grammar.is_string()).then(|| "json_schema".into()));
            if kind.as_deref() == Some("json_schema") {
                task.schema = Some(grammar.into());
            }
            let (kind, grammar) = (json!(kind).to_string(), exact::field(text, "grammar"));
            let case = exact::object([("name", "\"\""), ("kind", &kind), ("grammar", grammar)]);
            let grammar = case.parse::<Case>()?.grammar(&compile.builder()?)?;
            grammar.warnings().iter().for_each(&mut warn);
            Ok::<_, Problem>(grammar)
        });
        let tools = line.tools.map(|_| tokenmask::Tools::try_from(&parsed));
        (task.grammar, task.tools) = (grammar.transpose()?, tools.transpose()?);
        if let Some(tools) = &task.tools {
            tool_warnings(tools, args)?.iter().for_each(warn);
        }
    } else if line.kind.is_some()
        || line.tool_choice.is_some()
        || line.parallel_tool_calls.is_some()
    {
        return Err(Problem::new(
            "`kind` goes with `grammar`, and `tool_choice` and `parallel_tool_calls` with `tools`",
        ));
    }
    task.system = line.system.or(task.system);
    task.max_tokens = line.max_tokens.or(task.max_tokens);
    task.prefill = line.prefill.unwrap_or(task.prefill);
    task.stops = line.stop.map_or(task.stops, Stops::into_list);
    task.logit_bias.extend(line.logit_bias.into_iter().flatten());
    task.variables.extend(line.chat_template_kwargs.into_iter().flatten());
    if line.seed.is_some() || line.temperature.is_some() {
        let sampling = set(args.sampling.settings(), line.seed, Sampling::seed);
        task.sampling = Some(set(sampling, line.temperature, Sampling::temperature));
    }
    let prompt = match (line.prompt, line.messages) {
        (Some(text), None) => prompt(text, args),
        (None, Some(messages)) => conversation(messages, args),
        _ => return Err(Problem::new("a request needs either `prompt` or `messages`")),
    };
    let shape = task.shape(args);
    Ok((task.request(prompt, args, run.model)?, shape))
}
