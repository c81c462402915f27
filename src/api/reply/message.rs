//! A message in Anthropic's form, and the blocks of its content.

use serde_json::{Value, json};

use super::{Reply, finish_reason};
use crate::json::{Json, object};
use crate::turn::Generation;

/// The start of the output, if the body has given it. A turn repeats that, and a message must not.
#[derive(Clone, Debug, Default)]
pub(in crate::api) struct Prefill {
    pub(in crate::api) reasoning: String,
    pub(in crate::api) text: String,
}

/// Gives what is new in the next piece of a text. `known` is what is still to come of the text's prefill.
pub(super) fn after<'a>(known: &mut String, piece: &'a str) -> &'a str {
    if known.starts_with(piece) {
        known.drain(..piece.len());
        return "";
    }
    piece.strip_prefix(&std::mem::take(known)).unwrap_or(piece)
}

/// Clients send the signature back, and nothing checks it.
pub(super) fn thinking_block(text: &str) -> Json {
    object! {"type": "thinking", "thinking": text, "signature": ""}
}

pub(super) fn text_block(text: &str) -> Json {
    object! {"type": "text", "text": text}
}

pub(super) fn call_block(id: &str, name: &str, namespace: Option<&str>, input: Json) -> Json {
    let name = namespace.map_or_else(|| name.into(), |namespace| format!("{namespace}.{name}"));
    object! {"type": "tool_use", "id": id, "name": name, "input": input}
}

pub(super) fn body(generation: &Generation, reply: &Reply) -> Json {
    let (Generation { tool_calls, .. }, mut known) = (generation, reply.prefill.clone());
    let reasoning =
        after(&mut known.reasoning, generation.reasoning.as_deref().unwrap_or_default());
    let text = after(&mut known.text, &generation.text);
    let mut blocks = Vec::from_iter((!reasoning.is_empty()).then(|| thinking_block(reasoning)));
    blocks.extend((!text.is_empty() || tool_calls.is_empty()).then(|| text_block(text)));
    blocks.extend(tool_calls.iter().map(|call| {
        call_block(&call.id, &call.name, call.namespace.as_deref(), call.arguments.clone())
    }));
    let mut message = Json::from(empty(usage(generation), reply));
    message["content"] = blocks.into();
    ending(generation, reply).for_each(|(name, value)| message[name] = value.into());
    message
}

/// A message with no content and no ending.
pub(super) fn empty(usage: Value, reply: &Reply) -> Value {
    let mut message = json!({
        "id": format!("msg_{}", reply.serial),
        "type": "message",
        "role": "assistant",
        "model": reply.model,
        "content": [],
        "stop_reason": null,
        "stop_sequence": null,
        "usage": usage,
    });
    reply.add_warnings_to(&mut message);
    message
}

/// The fields that say how a message has ended.
pub(super) fn ending(
    generation: &Generation,
    reply: &Reply,
) -> impl Iterator<Item = (&'static str, Value)> {
    let (reason, stop) = match (finish_reason(generation), &generation.stop_string) {
        ("length", _) => ("max_tokens", None),
        ("tool_calls", _) => ("tool_use", None),
        (_, Some(stop)) => ("stop_sequence", Some(stop)),
        (_, None) => ("end_turn", None),
    };
    let overruled_at =
        generation.overruled_at.map(|at| at.saturating_sub(reply.prefill.text.len()));
    [
        ("stop_reason", json!(reason)),
        ("stop_sequence", json!(stop)),
        ("overruled_at", json!(overruled_at)),
    ]
    .into_iter()
    .chain(reply.about_values(generation))
}

/// Unlike OpenAI, Anthropic doesn't count reused tokens as input.
pub(super) fn usage(generation: &Generation) -> Value {
    json!({
        "input_tokens": generation.prompt_tokens.saturating_sub(generation.reused_tokens),
        "cache_read_input_tokens": generation.reused_tokens,
        "cache_creation_input_tokens": 0,
        "output_tokens": generation.tokens.len(),
    })
}
