//! A result in our own form, as `generate --json` prints it.

use std::time::Duration;

use serde_json::json;

use super::{Reply, logprobs};
use crate::json::{Json, object};
use crate::tools::ToolCall;
use crate::turn::{Finish, Generation, Step};

pub(super) fn result(generation: &Generation, reply: &Reply) -> Json {
    let Generation { text, finish, tool_calls, timings, steps, .. } = generation;
    let mut result = object! {"text": &**text};
    let is_whole = matches!(finish, Finish::Stop | Finish::Overruled) && tool_calls.is_empty();
    if let Some(value) =
        (reply.is_json && is_whole).then(|| Json::parse_output(text).ok()).flatten()
    {
        result["value"] = value;
    }
    let ms = |time: Duration| time.as_micros() as f64 / 1e3;
    let always = json!({
        "raw": generation.raw,
        "tokens": generation.tokens.len(),
        "finish": finish,
        "overruled_at": generation.overruled_at,
        "forced_tokens": generation.forced_tokens,
        "prompt_tokens": generation.prompt_tokens,
        "reused_tokens": generation.reused_tokens,
        "decodes": generation.decodes,
        "timings": {
            "prompt_ms": ms(timings.prompt),
            "generation_ms": ms(timings.generation),
            "constraint_ms": ms(timings.constraint),
        },
    });
    // A token's text has the bytes of a partial character as `\xNN`.
    let spell = |token| -> String {
        let chunks = reply.vocabulary.token_bytes(token).unwrap_or_default().utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    };
    let step = |(index, &Step { token, probability, wanted, wanted_probability, removed })| {
        let mut step = json!({
            "token": spell(token),
            "probability": probability,
            "wanted": spell(wanted),
            "wanted_probability": wanted_probability,
            "removed": removed,
        });
        generation
            .reasons
            .get(&index)
            .into_iter()
            .for_each(|reason| step["reason"] = json!(reason));
        step
    };
    let call = |call: &ToolCall| {
        let mut json =
            object! {"id": &*call.id, "name": &*call.name, "arguments": call.arguments.clone()};
        call.namespace.iter().for_each(|namespace| json["namespace"] = namespace.as_str().into());
        json
    };
    let sometimes = [
        ("reasoning", generation.reasoning.clone().map(Json::from)),
        ("stop_string", generation.stop_string.clone().map(Json::from)),
        ("tool_calls", reply.has_tools().then(|| tool_calls.iter().map(call).collect())),
        ("logprobs", reply.has_logprobs.then(|| logprobs::list(&generation.scores, reply).into())),
        ("steps", (!steps.is_empty()).then(|| steps.iter().enumerate().map(step).collect())),
    ];
    always.as_object().into_iter().flatten().for_each(|(name, value)| result[name] = value.into());
    reply.about_values(generation).for_each(|(name, value)| result[name] = value.into());
    for (name, value) in sometimes {
        value.into_iter().for_each(|value| result[name] = value);
    }
    result
}
