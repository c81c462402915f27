//! `/v1/chat/completions`, and what `/v1/responses` has in common with it.

use serde::Deserialize;
use serde_json::{Map, Value, json};
use tokenmask::Reasoning;
use tokenmask::llama::{Generation, Message, Request};

use super::constraint::Constraint;
use super::fields::{Field, Fields};
use super::options::{Options, count_or_none};
use super::tools::ToolList;
use super::{ApiError, Reply, Result, Setup, scores};
use crate::exact;
use crate::runtime::set;

const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

pub(super) fn read(
    mut fields: Fields<'_>,
    options: &mut Options,
    reply: &mut Reply,
    setup: &Setup,
) -> Result<Request> {
    let list = fields.required("messages")?;
    let mut values: Value = list.parse::<Vec<Value>>()?.into();
    exact::keep_arguments(&mut values, list.text);
    let messages = read_messages(&list, values.as_array().into_iter().flatten().enumerate())?;

    match (fields.flag("logprobs")?, fields.take("top_logprobs")) {
        (true, count) => options.score(count, reply)?,
        (false, Some(count)) if count.text != "0" => {
            return Err(count.invalid("this needs `logprobs` to be true"));
        }
        (false, _) => {}
    }
    fields.refuse_unless("modalities", &["[\"text\"]"], "the model writes only text")?;
    for hint in ["prediction", "verbosity"].into_iter().filter_map(|name| fields.take(name)) {
        reply.warn(&hint.pointer, "this has no effect");
    }
    let format = fields.take("response_format");
    finish_reading(Request::messages(messages), fields, format, options, reply, setup)
}

/// Each message comes with its position in `list`.
pub(super) fn read_messages<'a>(
    list: &Field<'_>,
    messages: impl Iterator<Item = (usize, &'a Value)>,
) -> Result<Vec<Message>> {
    let read = |(index, message)| {
        let fault =
            |error| ApiError::at(&format!("{}/{index}", list.pointer), "invalid_value", error);
        Message::deserialize(message).map_err(fault)
    };
    let messages: Vec<_> = messages.map(read).collect::<Result<_>>()?;
    if messages.is_empty() { Err(list.invalid("there are no messages")) } else { Ok(messages) }
}

/// Reads the template's settings, the reasoning, the constraint and the tools. `format` is the field
/// with OpenAI's form of a constraint.
pub(super) fn finish_reading<'a>(
    request: Request,
    mut fields: Fields<'a>,
    format: Option<Field<'a>>,
    options: &mut Options,
    reply: &mut Reply,
    setup: &Setup,
) -> Result<Request> {
    let mut request = read_template_settings(request, &mut fields, reply, setup)?;
    let constraint = Constraint::find(&mut fields, format, setup)?;
    let tools = ToolList::find(&mut fields)?;
    // The cheap refusals come before any compiling.
    fields.finish()?;

    if let Some(constraint) = constraint {
        options.grammar = Some(constraint.compile(reply, setup)?);
        if setup.show_schema {
            request = set(request, constraint.schema()?.as_ref(), Request::show_schema);
        }
    }
    match tools {
        Some(tools) => tools.add_to(request, options.grammar.as_ref(), reply, setup),
        None => Ok(request),
    }
}

fn read_template_settings(
    mut request: Request,
    fields: &mut Fields<'_>,
    reply: &mut Reply,
    setup: &Setup,
) -> Result<Request> {
    let continues = fields.flag("continue_final_message")?;
    let idle = if continues { "false" } else { "true" };
    let why = "this must be the opposite of `continue_final_message`";
    fields.refuse_unless("add_generation_prompt", &[idle], why)?;

    let effort = read_effort(fields, reply)?;
    let mut wishes = Vec::from_iter(effort.as_ref().map(|effort| effort != "none"));
    if let Some(effort) = effort.filter(|effort| effort != "none") {
        request = request.template_variable("reasoning_effort", effort);
    }
    if let Some(variables) = fields.take("chat_template_kwargs") {
        for (name, value) in variables.parse::<Map<String, Value>>()? {
            match &*name {
                "messages" | "tools" => {
                    return Err(variables.invalid(format!("{name:?} can't be set here")));
                }
                "enable_thinking" | "thinking" => wishes.extend(value.as_bool()),
                _ => {}
            }
            request = request.template_variable(&name, value);
        }
        if wishes.contains(&true) && wishes.contains(&false) {
            return Err(variables.invalid("the request turns reasoning both on and off"));
        }
    }
    let budget = fields.take_any(&["thinking_token_budget", "thinking_budget_tokens"])?;
    let budget = budget.map(|budget| count_or_none(&budget)).transpose()?.flatten();
    if wishes.pop().unwrap_or(budget.is_some() || setup.reasoning && !continues) {
        request = request.reasoning(setup.model.reasoning().unwrap_or_else(Reasoning::think));
    }
    Ok(set(request.prefill(continues), budget, Request::reasoning_budget))
}

fn read_effort(fields: &mut Fields<'_>, reply: &mut Reply) -> Result<Option<String>> {
    let mut field = fields.take("reasoning_effort");
    if let Some(reasoning) = fields.take("reasoning") {
        if field.is_some() {
            return Err(reasoning.invalid("send either this or `reasoning_effort`"));
        }
        let mut reasoning = reasoning.fields()?;
        if let Some(summary) = reasoning.take_any(&["summary", "generate_summary"])? {
            reply.warn(&summary.pointer, "the reasoning is given in full, with no summary");
        }
        field = reasoning.take("effort");
        reasoning.finish()?;
    }
    let Some(field) = field else { return Ok(None) };
    match field.parse::<String>()? {
        effort if EFFORTS.contains(&&*effort) => Ok(Some(effort)),
        _ => Err(field.invalid(format!("expected one of {}", EFFORTS.join(", ")))),
    }
}

/// The fields of a choice that only chat completions have.
pub(super) fn choice(generation: &Generation, reply: &Reply) -> Value {
    let Generation { text, reasoning, tool_calls, .. } = generation;
    let content = (tool_calls.is_empty() || !text.is_empty()).then_some(text);
    let mut message = json!({"role": "assistant", "content": content, "refusal": null});
    if let Some(reasoning) = reasoning {
        message["reasoning_content"] = reasoning.as_str().into();
    }
    if !tool_calls.is_empty() {
        message["tool_calls"] = tool_calls.iter().map(|call| reply.chat_call(call)).collect();
    }
    json!({"message": message, "logprobs": scores::for_chat(&generation.scores, reply)})
}
