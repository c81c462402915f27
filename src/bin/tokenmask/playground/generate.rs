//! Runs the model, and streams what the mask did to each token, as one JSON object a line.

use std::convert::Infallible;

use axum::body::Body;
use axum::http::header;
use axum::response::{IntoResponse, Response};
use futures_util::stream;
use serde::Deserialize;
use serde_json::{Value, json};
use tokenmask::llama::{Event, Generation, Request, Step};
use tokenmask::{Grammar, Json, Sampling, TokenId, Vocabulary};

use super::Playground;
use super::calls::{json_of, parse};
use super::document::{Document, PROMPT};
use crate::report::Problem;

#[derive(Deserialize)]
struct Call {
    grammar: Document,
    temperature: f32,
    max_tokens: usize,
}

pub struct Job {
    request: Request,
    writer: Writer,
}

struct Writer {
    vocabulary: Vocabulary,
    /// The texts that quotes may be from, by name.
    sources: Value,
    /// The bytes of a character that the tokens so far have only begun.
    pending: Vec<u8>,
}

pub fn prepare(playground: &Playground, body: &[u8]) -> Result<Job, Problem> {
    let no_model =
        || Problem::new("there is no model").with_hint("start the playground with --model");
    let (_, vocabulary) = playground.model.clone().ok_or_else(no_model)?;
    let Call { grammar: document, temperature, max_tokens } = parse(json_of(body)?)?;
    if document.prompt.trim().is_empty() {
        return Err(Problem::new("there is no prompt"));
    }
    let grammar = playground.compile(&document)?;
    let request = Request::prompt(&*document.prompt)
        .grammar(&grammar)
        .engine(playground.options.compile.engine())
        .sampling(Sampling::default().temperature(temperature))
        .max_tokens(max_tokens)
        .confidence(grammar.schema().is_some())
        .explain(true)
        .stream(true);
    let given =
        playground.sources()?.iter().map(|source| (source.name.clone(), source.text.clone()));
    let sources =
        given.chain([(PROMPT.into(), document.prompt)]).chain(own_sources(&grammar)).collect();
    Ok(Job { request, writer: Writer { vocabulary, sources, pending: Vec::new() } })
}

/// The texts of a schema's `x-source`, under the names that results give them.
fn own_sources(grammar: &Grammar) -> Vec<(String, String)> {
    let named = match grammar.schema().map(|schema| &schema["x-source"]) {
        Some(Json::Array(texts)) => (0..).map(|at| format!("x-source[{at}]")).zip(texts).collect(),
        Some(Json::Object(texts)) => texts.keys().cloned().zip(texts.values()).collect(),
        text => Vec::from_iter(text.map(|text| ("x-source".into(), text))),
    };
    named.into_iter().filter_map(|(name, text)| Some((name, text.as_str()?.to_owned()))).collect()
}

/// If the page stops reading, the channel of events closes, which cancels the request.
pub fn stream(playground: &Playground, Job { request, writer }: Job) -> Result<Response, Problem> {
    let events = playground.engine.submit(vec![request], playground.engine.ticket()?, None)?;
    let lines = stream::unfold((events, writer), |(mut events, mut writer)| async move {
        let line = loop {
            match events.recv().await?.1 {
                Event::Prompt { decoded, total, .. } => {
                    break json!({"prompt": {"decoded": decoded, "total": total}});
                }
                Event::Step { step, reason, .. } => {
                    break json!({"token": writer.token(&step, reason.as_deref())});
                }
                Event::Done(Ok(generation)) => break json!({"result": writer.result(&generation)}),
                Event::Done(Err(error)) => break json!({"error": Problem::from(error).to_json()}),
                _ => {}
            }
        };
        Some((Ok::<_, Infallible>(format!("{line}\n")), (events, writer)))
    });
    Ok(([(header::CONTENT_TYPE, "application/x-ndjson")], Body::from_stream(lines)).into_response())
}

impl Writer {
    /// A token's text, with the bytes of a partial character as `\xNN`.
    fn spell(&self, token: TokenId) -> String {
        let chunks = self.vocabulary.token_bytes(token).unwrap_or_default().utf8_chunks();
        chunks.map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii())).collect()
    }

    fn token(&mut self, step: &Step, reason: Option<&str>) -> Value {
        let is_end = self.vocabulary.end_tokens().contains(&step.token);
        self.pending.extend(
            self.vocabulary.token_bytes(step.token).filter(|_| !is_end).unwrap_or_default(),
        );
        let unfinished =
            str::from_utf8(&self.pending).err().filter(|error| error.error_len().is_none());
        let whole = Vec::from_iter(
            self.pending.drain(..unfinished.map_or(self.pending.len(), |it| it.valid_up_to())),
        );
        json!({
            "text": String::from_utf8_lossy(&whole),
            "is_end": is_end,
            "got": self.spell(step.token),
            "probability": step.probability,
            "wanted": self.spell(step.wanted),
            "wanted_probability": step.wanted_probability,
            "removed": step.removed,
            "reason": reason,
        })
    }

    fn result(&self, generation: &Generation) -> Value {
        let answer = generation.text.parse::<Json>().unwrap_or_default();
        let value = |(pointer, confidence): (&String, &f32)| {
            json!({
                "pointer": pointer,
                "text": answer.pointer(pointer).map(Json::to_string),
                "confidence": confidence,
                "quote": generation.quotes.get(pointer),
                "is_repaired": generation.repaired.contains(pointer),
                "is_overruled": generation.overruled_by.iter().any(|it| it.pointer == *pointer),
            })
        };
        // The tokens may begin before the text does, so the two are lined up at their ends.
        let overruled = generation.overruled_at.and_then(|at| generation.text.get(at..));
        // The map has sorted the pointers, and a reader expects the order of the text.
        let mut values = Vec::from_iter(&generation.confidence);
        values.sort_by_cached_key(|(pointer, _)| position(&answer, pointer));
        json!({
            "finish": generation.finish,
            "overruled_tail": overruled.map(|tail| tail.encode_utf16().count()),
            "overruled_by": Value::from_iter(generation.overruled_by.iter().map(ToString::to_string)),
            "repaired": generation.repaired,
            "warnings": Value::from_iter(generation.warnings.iter().map(ToString::to_string)),
            "values": Value::from_iter(values.into_iter().map(value)),
            "sources": if generation.quotes.is_empty() { &Value::Null } else { &self.sources },
        })
    }
}

/// The index of each entry on the way to a pointer's value.
fn position(root: &Json, pointer: &str) -> Vec<Option<usize>> {
    let steps = pointer.match_indices('/').map(|(at, _)| {
        let step = pointer[at + 1..].split('/').next().unwrap_or_default();
        match root.pointer(&pointer[..at])? {
            Json::Object(fields) => {
                fields.get_index_of(&step.replace("~1", "/").replace("~0", "~"))
            }
            _ => step.parse().ok(),
        }
    });
    steps.collect()
}
