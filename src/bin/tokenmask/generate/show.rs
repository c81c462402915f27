//! A generation as JSON, and `--explain`'s table.

use std::fmt::{self, Write};
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokenmask::llama::{Finish, Generation, Step};
use tokenmask::{TokenId, Vocabulary};

use crate::exact;

/// Where the mask removed more than this, the prompt and the grammar disagree.
const NOTABLE_LOSS: f32 = 0.5;

/// What a result holds besides the text.
#[derive(Clone, Copy)]
pub struct Shape {
    pub has_tools: bool,
    /// Whether the whole answer follows a JSON Schema.
    pub is_json: bool,
}

/// A result's fields, each as JSON text, so that numbers keep every digit.
#[derive(Default)]
pub struct Output(Vec<(&'static str, String)>);

impl Output {
    pub fn of(generation: &Generation, vocabulary: &Vocabulary, shape: Shape) -> Self {
        let ms = |time: Duration| time.as_micros() as f64 / 1e3;
        let timings = json!({
            "prompt_ms": ms(generation.timings.prompt),
            "generation_ms": ms(generation.timings.generation),
            "constraint_ms": ms(generation.timings.constraint),
        });
        let mut output = Self::default().with("text", &generation.text);
        if shape.is_json
            && generation.finish == Finish::Stop
            && generation.tool_calls.is_empty()
            && let Ok(value) = serde_json::from_str::<&RawValue>(&generation.text)
        {
            output.0.push(("value", exact::one_line(value.get())));
        }
        output = output
            .with("raw", &generation.raw)
            .with("tokens", generation.tokens.len())
            .with("finish", generation.finish)
            .with("overruled_at", generation.overruled_at)
            .with("forced_tokens", generation.forced_tokens)
            .with("prompt_tokens", generation.prompt_tokens)
            .with("reused_tokens", generation.reused_tokens)
            .with("timings", timings);
        if let Some(reasoning) = &generation.reasoning {
            output = output.with("reasoning", reasoning);
        }
        if let Some(stop) = &generation.stop_string {
            output = output.with("stop_string", stop);
        }
        if shape.has_tools {
            output = output.with("tool_calls", &generation.tool_calls);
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
            output = output.with("steps", generation.steps.iter().map(step).collect::<Value>());
        }
        output
    }

    pub fn with(mut self, name: &'static str, value: impl Serialize) -> Self {
        let text = serde_json::to_string(&value).expect("a result has only strings for keys");
        self.0.push((name, text));
        self
    }

    /// These fields, whose values are JSON text, and then its own.
    pub fn after(&self, first: impl IntoIterator<Item = (&'static str, String)>) -> Self {
        Self(first.into_iter().chain(self.0.iter().cloned()).collect())
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Option<T> {
        serde_json::from_str(&self.0.iter().find(|(own, _)| *own == name)?.1).ok()
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&exact::object(self.0.iter().map(|(name, text)| (*name, &**text))))
    }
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
