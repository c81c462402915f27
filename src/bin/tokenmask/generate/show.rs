//! A generation as JSON, and `--explain`'s table.

use std::fmt::Write;
use std::time::Duration;

use serde_json::{Value, json};
use tokenmask::llama::{Generation, Step};
use tokenmask::{TokenId, ToolCall, Vocabulary};

use crate::exact;

/// Where the mask removed more than this, the prompt and the grammar disagree.
const NOTABLE_LOSS: f32 = 0.5;

pub fn to_json(generation: &Generation, vocabulary: &Vocabulary, has_tools: bool) -> Value {
    let ms = |time: Duration| time.as_micros() as f64 / 1e3;
    let mut object = json!({
        "text": generation.text,
        "raw": generation.raw,
        "tokens": generation.tokens.len(),
        "finish": generation.finish,
        "steered": generation.steered,
        "overruled_at": generation.overruled_at,
        "forced_tokens": generation.forced_tokens,
        "prompt_tokens": generation.prompt_tokens,
        "reused_tokens": generation.reused_tokens,
        "timings": {
            "prompt_ms": ms(generation.timings.prompt),
            "generation_ms": ms(generation.timings.generation),
            "constraint_ms": ms(generation.timings.constraint),
        },
    });
    if let Some(reasoning) = &generation.reasoning {
        object["reasoning"] = json!(reasoning);
    }
    if let Some(stop) = &generation.stop_string {
        object["stop_string"] = json!(stop);
    }
    if has_tools {
        object["tool_calls"] = json!(generation.tool_calls);
    }
    if !generation.steps.is_empty() {
        let step = |step: &Step| {
            json!({
                "token": spell(step.token, vocabulary),
                "probability": step.probability,
                "wanted": spell(step.wanted, vocabulary),
                "wanted_probability": step.wanted_probability,
                "removed": step.removed,
            })
        };
        object["steps"] = generation.steps.iter().map(step).collect();
    }
    object
}

/// The object `result` as text, after the fields `first`. Its `tool_calls` are written from `calls`,
/// which have every digit.
pub fn to_line(first: &[(&str, &str)], result: &Value, calls: &[ToolCall]) -> String {
    let text = |name: &str, value: &Value| match name {
        "tool_calls" => serde_json::to_string(calls).unwrap_or_else(|_| value.to_string()),
        _ => value.to_string(),
    };
    let fields = result.as_object().into_iter().flatten();
    let fields: Vec<_> = fields.map(|(name, value)| (name.as_str(), text(name, value))).collect();
    exact::object(first.iter().copied().chain(fields.iter().map(|(name, text)| (*name, &**text))))
}

pub fn explanation(steps: &[Step], vocabulary: &Vocabulary) -> String {
    let mut table = format!("{:24} {:>6}  {:24} {:>6}  removed\n", "got", "p", "wanted", "p");
    for step in steps {
        let [got, wanted] =
            [step.token, step.wanted].map(|token| format!("{:?}", spell(token, vocabulary)));
        let [p, wanted_p, removed] =
            [step.probability, step.wanted_probability, step.removed].map(|p| p * 100.0);
        let mark = if step.removed > NOTABLE_LOSS { "  <" } else { "" };
        let _ = writeln!(
            table,
            "{got:24} {p:5.1}%  {wanted:24} {wanted_p:5.1}%   {removed:5.1}%{mark}"
        );
    }
    let notable = steps.iter().filter(|step| step.removed > NOTABLE_LOSS).count();
    table
        + &format!(
            "The mask removed most of the probability at {notable} of {} tokens, marked <.",
            steps.len()
        )
}

pub fn timings(generation: &Generation) -> String {
    let Generation { prompt_tokens, reused_tokens, forced_tokens, timings, .. } = generation;
    format!(
        "prompt: {prompt_tokens} tokens ({reused_tokens} reused) in {:.0?}; \
         output: {} tokens ({forced_tokens} forced) in {:.0?}, {:.1?} of it for the grammar",
        timings.prompt,
        generation.tokens.len(),
        timings.generation,
        timings.constraint,
    )
}

/// A token's text, with the bytes of a partial character as `\xNN`.
fn spell(token: TokenId, vocabulary: &Vocabulary) -> String {
    let chunks = vocabulary.token_bytes(token).unwrap_or_default().utf8_chunks();
    chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
}
