//! `tokenmask generate --batch`

use std::collections::{HashMap, HashSet};
use std::io::{self, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokenmask::llama::{Event, Message, Model, Request, Sampling};
use tokenmask::testing::Case;
use tokenmask::{ToolCall, Warning};

use super::args::Args;
use super::conversation::Stops;
use super::task::{Task, tool_warnings};
use super::{Interrupt, show};
use crate::exact;
use crate::input::{Source, parse_json};
use crate::report::{Answer, Failure, Problem, note};
use crate::runtime::set;
use crate::tools::parse_tools;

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

/// What a result must repeat of its request, since results come in the order of their ending.
struct Label {
    line: usize,
    /// As JSON text.
    id: String,
    has_tools: bool,
}

/// How many outputs match their grammar, as the model wrote them and otherwise.
#[derive(Default)]
struct Tally {
    complete: usize,
    overruled: usize,
}

impl Tally {
    fn count(&mut self, result: &Value) {
        if !result["overruled_at"].is_null()
            && ["stop", "length"].iter().any(|one| result["finish"] == *one)
        {
            self.overruled += 1;
        } else if result["finish"] == "stop" {
            self.complete += 1;
        }
    }

    fn show(&self, total: usize) {
        let Self { complete, overruled } = self;
        note(format!("{complete} of {total} requests gave a complete output"));
        if *overruled > 0 {
            let message = format!(
                "the budget overruled {overruled} of {total} requests: from `overruled_at` on, \
                 the output is valid, but not what the model would have written"
            );
            Problem::new(message).with_hint("raise --max-tokens or --ctx-size").show_warning();
        }
    }
}

pub fn run(args: &Args, task: &Task, source: &Source) -> Result<Answer, Failure> {
    let total = source.lines().count();
    if total == 0 {
        return Err(Problem::new(format!("{} has no requests", source.name)).into());
    }
    let model = args.runtime.load_model()?;
    let mut generator = args.generator(&model, args.decoding.parallel.min(total))?;
    let style = ProgressStyle::with_template("{wide_bar} {pos}/{len} requests, {eta} left");
    let progress = ProgressBar::new(total as u64).with_style(style.expect("the template is valid"));
    let mut tally = Tally::default();
    let mut write = |label: Label, result: Value, calls: &[ToolCall]| {
        tally.count(&result);
        let number = label.line.to_string();
        let mut first = vec![("line", &*number), ("id", &*label.id)];
        if result.get("error").is_none() {
            first.push(("error", "null"));
        }
        let line = show::to_line(&first, &result, calls);
        progress.inc(1);
        progress.suspend(|| writeln!(io::stdout(), "{line}"))
    };

    // A result repeats the warnings of its tools, beside those that depend on their format.
    let mut warned: HashSet<_> =
        task.shown_warnings(args)?.iter().map(Warning::to_string).collect();
    let interrupt = Interrupt::watch()?;
    let (mut batch, mut lines, mut labels) = (generator.batch([]), source.lines(), HashMap::new());
    loop {
        if interrupt.is_set() {
            labels.keys().for_each(|&index| batch.cancel(index));
        }
        // Lines are compiled as slots come free, so that memory doesn't grow with the file.
        while labels.len() < args.decoding.parallel && !interrupt.is_set() {
            let Some((line, text)) = lines.next() else { break };
            let mut label = Label { line, id: "null".into(), has_tools: false };
            let warn = |warning: &Warning| {
                warned.insert(warning.to_string());
                let problem = Problem::new(format!("{}, line {line}: {warning}", source.name));
                progress.suspend(|| problem.show_warning());
            };
            match read_request(text, &mut label, task.clone(), args, &model, warn) {
                Ok(request) => drop(labels.insert(batch.push(request), label)),
                Err(problem) => write(label, json!({"error": problem.to_string()}), &[])?,
            }
        }
        let Some((index, event)) = batch.next() else { break };
        if let Event::Done(result) = event
            && let Some(label) = labels.remove(&index)
        {
            match result {
                Ok(generation) => {
                    for warning in &generation.warnings {
                        if warned.insert(warning.to_string()) {
                            progress.suspend(|| Problem::new(warning).show_warning());
                        }
                    }
                    let result = show::to_json(&generation, model.vocabulary(), label.has_tools);
                    write(label, result, &generation.tool_calls)?;
                }
                Err(error) => {
                    write(label, json!({"error": Problem::from(error).to_string()}), &[])?
                }
            }
        }
    }

    progress.finish_and_clear();
    tally.show(total);
    interrupt.check()?;
    Ok((tally.complete + tally.overruled == total).into())
}

fn read_request(
    text: &str,
    label: &mut Label,
    mut task: Task,
    args: &Args,
    model: &Model,
    mut warn: impl FnMut(&Warning),
) -> Result<Request, Problem> {
    let compile = &args.grammar_options.compile;
    let mut json =
        parse_json(text, &compile.limits()).map_err(|error| Problem::new(error.in_one_line()))?;
    label.id = exact::field(text, "id").replace('\r', " ");
    if !json.is_object() {
        return Err(Problem::new("a request must be a JSON object"));
    }
    if let Some(list) = json.get_mut("messages") {
        exact::keep_arguments(list, exact::field(text, "messages"));
    }
    let line = Line::deserialize(json).map_err(Problem::new)?;

    if line.grammar.is_some() || line.tools.is_some() {
        let grammar = line.grammar.map(|grammar| {
            let kind = line.kind.or((!grammar.is_string()).then(|| "json_schema".into()));
            let (kind, grammar) = (json!(kind).to_string(), exact::field(text, "grammar"));
            let case = exact::object([("name", "\"\""), ("kind", &kind), ("grammar", grammar)]);
            let grammar = case.parse::<Case>()?.grammar(&compile.builder()?)?;
            grammar.warnings().iter().for_each(&mut warn);
            Ok::<_, Problem>(grammar)
        });
        let tools = line.tools.map(|_| parse_tools(text));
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
    label.has_tools = task.tools.is_some();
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
        (Some(text), None) => super::prompt(text, args),
        (None, Some(messages)) => super::conversation(messages, args),
        _ => return Err(Problem::new("a request needs either `prompt` or `messages`")),
    };
    task.request(prompt, args, model)
}
