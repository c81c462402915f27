//! What a reply needs to know of its request, and the parts that all replies share.

mod answers;
mod chunks;
mod logprobs;
mod message;
mod message_events;
mod own;
mod response;
mod response_events;
mod stream;

use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use self::logprobs::Unwritten;
use self::message::Prefill;
pub use self::stream::{Stream, StreamEvent};
use super::error::locate;
use super::questions::Asked;
use super::store::Pending;
use super::{ApiError, Form, Reader, Result};
use crate::error::{Error, ErrorKind, Warning};
use crate::grammar::Grammar;
use crate::json::Json;
use crate::tools::{ToolCall, Tools};
use crate::turn::{Finish, Generation, Options, ScoredChoice};
use crate::vocab::Vocabulary;

/// The length of the random part of an id. Whoever has that can recall a stored response.
pub(super) const SERIAL_LENGTH: usize = 32;

/// Collects the results of one body's requests, and writes them in that body's form.
#[derive(Debug)]
pub struct Reply {
    /// Whether the body asks for a [`Stream`].
    pub is_stream: bool,
    /// What was taken from the body but has no effect, and the warnings of its grammars.
    pub warnings: Vec<String>,
    pub(super) streams_usage: bool,
    pub(super) choices_per_prompt: usize,
    /// The prompts, if each choice is to start with its own.
    pub(super) echoes: Vec<String>,
    pub(super) prefill: Prefill,
    /// With their grammar. While that is held, a turn finds it and doesn't compile it again.
    pub(super) tools: Option<(Tools, Grammar)>,
    /// Whether the whole answer follows a JSON Schema.
    pub(super) is_json: bool,
    /// Where the body has its token limit and its constraint. Each is empty if it has none.
    pub(super) limit_pointer: String,
    pub(super) constraint_pointer: String,
    /// For a response that is to be stored.
    pub(super) to_store: Option<Pending>,
    pub(super) asked: Vec<Asked>,
    form: Form,
    /// The random part of the reply's id, and of its items' ids.
    serial: String,
    created: u64,
    model: String,
    vocabulary: Vocabulary,
    has_grammar: bool,
    has_logprobs: bool,
    has_confidence: bool,
    has_probabilities: bool,
    /// The body's fields that a response repeats.
    repeated: Vec<(&'static str, Json)>,
    /// One for each choice, of which `running` have yet to end.
    results: Vec<Generation>,
    running: usize,
}

/// An output that was overruled is valid, but clients must not take it for the model's own.
fn finish_reason(generation: &Generation) -> &'static str {
    match generation.finish {
        Finish::Stop if generation.tool_calls.is_empty() => "stop",
        Finish::Stop => "tool_calls",
        _ => "length",
    }
}

impl Reply {
    pub(super) fn new(form: Form, reader: &Reader, body: &Json) -> Result<Self> {
        let mut random = [0; SERIAL_LENGTH / 2];
        getrandom::fill(&mut random).map_err(|error| {
            ApiError::new(500, "internal_error", format!("there are no random numbers: {error}"))
        })?;
        Ok(Self {
            is_stream: false,
            warnings: Vec::new(),
            streams_usage: false,
            choices_per_prompt: 1,
            echoes: Vec::new(),
            prefill: Prefill::default(),
            tools: None,
            is_json: false,
            limit_pointer: String::new(),
            constraint_pointer: String::new(),
            to_store: None,
            asked: Vec::new(),
            form,
            serial: random.iter().map(|byte| format!("{byte:02x}")).collect(),
            created: SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_secs()),
            model: reader.name.clone(),
            vocabulary: reader.tokenizer.vocabulary().clone(),
            has_grammar: false,
            has_logprobs: false,
            has_confidence: false,
            has_probabilities: false,
            repeated: if form == Form::Responses { response::repeated(body) } else { Vec::new() },
            results: Vec::new(),
            running: 0,
        })
    }

    /// Makes room for the results of requests with these options.
    pub(super) fn expect(&mut self, choices: usize, options: &Options) {
        (self.results, self.running) = (vec![Generation::default(); choices], choices);
        (self.has_grammar, self.has_logprobs) =
            (options.grammar.is_some(), options.alternatives.is_some());
        (self.has_confidence, self.has_probabilities) =
            (options.confidence, options.likeliest.is_some());
    }

    pub(super) fn warn(&mut self, pointer: &str, message: &str) {
        self.warnings.push(locate(pointer, None, message).1);
    }

    /// Adds the library's warnings about the part of the body that is at `pointer`.
    pub(super) fn add_warnings<'a>(
        &mut self,
        pointer: &str,
        warnings: impl IntoIterator<Item = &'a Warning>,
    ) {
        let placed = |warning: &Warning| locate(pointer, warning.place(), warning.message()).1;
        self.warnings.extend(warnings.into_iter().map(placed));
    }

    /// Whether the requests have tools.
    pub fn has_tools(&self) -> bool {
        self.tools.is_some()
    }

    /// Whether their answers are to follow a JSON Schema.
    pub fn is_json(&self) -> bool {
        self.is_json
    }

    /// Whether they score choices or answer questions, in place of generating.
    pub fn has_probabilities(&self) -> bool {
        self.has_probabilities
    }

    /// Whether their grammar is the body's own, and not that of the flags.
    pub fn has_own_constraint(&self) -> bool {
        !self.constraint_pointer.is_empty()
    }

    /// Whether they have neither a grammar nor tools.
    pub fn is_free_text(&self) -> bool {
        !self.has_grammar && !self.has_tools()
    }

    /// Takes the result of one of the body's requests, once for each.
    ///
    /// # Errors
    ///
    /// An error here is that of the whole reply. The vendors' forms also have one for a result that was
    /// cancelled, with the status 499, or that a stop string has left invalid.
    pub fn end_choice(&mut self, choice: usize, result: crate::Result<Generation>) -> Result<()> {
        let generation = result.map_err(|error| self.placed(&error))?;
        for warning in generation.warnings.iter().map(Warning::message) {
            if self.warnings.iter().all(|known| !known.contains(warning)) {
                self.warnings.push(warning.into());
            }
        }
        match generation.finish {
            Finish::StopString if !self.form.is_own() => {
                let message =
                    "a stop string ended the answer where it doesn't match its constraint";
                let pointer = if self.form == Form::Messages { "/stop_sequences" } else { "/stop" };
                return Err(ApiError::at(pointer, "conflicting_constraints", message));
            }
            Finish::Cancelled if !self.form.is_own() => {
                return Err(ApiError::new(499, "cancelled", "the request was cancelled"));
            }
            _ => self.results[choice] = generation,
        }
        self.running = self.running.saturating_sub(1);
        Ok(())
    }

    /// An error of one of the requests, with its place in the body.
    pub(super) fn placed(&self, error: &Error) -> ApiError {
        let pointer = match (error.kind(), self.form) {
            _ if error.place().is_some() && self.has_tools() => "",
            (ErrorKind::Template, Form::Chat | Form::Messages) if error.place().is_some() => "",
            (_, Form::Line | Form::File) => "",
            (ErrorKind::Budget, _) => &self.limit_pointer,
            (ErrorKind::ContextFull | ErrorKind::Template, Form::Chat | Form::Messages) => {
                "/messages"
            }
            (ErrorKind::ContextFull | ErrorKind::Template, Form::Responses | Form::Decisions) => {
                "/input"
            }
            (ErrorKind::ContextFull, Form::SystemOne) => "/state",
            (ErrorKind::ContextFull, Form::Completions) => "/prompt",
            (ErrorKind::Limit | ErrorKind::DeadEnd | ErrorKind::Unsupported, _) => {
                &self.constraint_pointer
            }
            _ => "",
        };
        ApiError::from_library(pointer, error)
    }

    /// The results, once all choices have ended.
    pub fn generations(&self) -> Option<&[Generation]> {
        (self.running == 0).then_some(&self.results)
    }

    /// The whole reply as JSON text on one line, once all choices have ended. This
    /// [stores](Reader::with_store) a response.
    pub fn body(&self) -> String {
        match self.form {
            Form::Responses => response::body(&self.results[0], self).to_string(),
            Form::Messages => message::body(&self.results[0], self).to_string(),
            Form::SystemOne | Form::Decisions => answers::body(&self.results, self).to_string(),
            Form::Line | Form::File => own::result(&self.results[0], self).to_string(),
            Form::Chat | Form::Completions => {
                // Log-probabilities make a choice large, so only one at a time is held as a `Value`.
                let choices =
                    Vec::from_iter((0..self.results.len()).map(|it| self.choice(it).to_string()));
                let mut rest = self.envelope();
                rest["usage"] = self.usage(&self.results);
                self.add_warnings_to(&mut rest);
                let rest = rest.to_string();
                format!(r#"{},"choices":[{}]}}"#, &rest[..rest.len() - 1], choices.join(","))
            }
        }
    }

    fn choice(&self, index: usize) -> Value {
        let generation @ Generation { text, reasoning, tool_calls, scores, .. } =
            &self.results[index];
        let mut choice = if self.form == Form::Completions {
            let echo = self.echo(index);
            let mut all = Unwritten::of_prompt(generation.prompt_scores.clone(), echo, self);
            all.scores.extend_from_slice(scores);
            json!({"text": ([echo, text].concat()), "logprobs": all.write(self)})
        } else {
            let content = (tool_calls.is_empty() || !text.is_empty()).then_some(text);
            let mut message = json!({"role": "assistant", "content": content, "refusal": null});
            if let Some(reasoning) = reasoning {
                message["reasoning_content"] = reasoning.as_str().into();
            }
            if !tool_calls.is_empty() {
                message["tool_calls"] =
                    tool_calls.iter().map(|call| self.chat_call(call)).collect();
            }
            json!({"message": message, "logprobs": logprobs::for_chat(scores, self)})
        };
        choice["index"] = index.into();
        choice["finish_reason"] = finish_reason(generation).into();
        choice["overruled_at"] = self.overruled_at(index, generation).into();
        self.about_values(generation).for_each(|(name, value)| choice[name] = value);
        choice
    }

    /// The fields that say how far each value is the model's own. Every form has them beside `overruled_at`.
    fn about_values(&self, generation: &Generation) -> impl Iterator<Item = (&'static str, Value)> {
        let Generation { overruled_by, repaired, confidence, quotes, choices, .. } = generation;
        let by_choice = |of: fn(&ScoredChoice) -> f64| {
            (!choices.is_empty()).then(|| choices.iter().map(|it| (&it.text, of(it))).collect())
        };
        let rounded = |&share: &f32| format!("{share:e}").parse::<f64>().unwrap_or_default();
        let confidence =
            || confidence.iter().map(|(pointer, share)| (pointer, rounded(share))).collect();
        let fields = [
            ("overruled_by", (!overruled_by.is_empty()).then(|| json!(overruled_by))),
            ("repaired", (self.is_json || self.has_tools()).then(|| json!(repaired))),
            ("confidence", self.has_confidence.then(confidence)),
            ("quotes", (!quotes.is_empty()).then(|| json!(quotes))),
            ("probabilities", by_choice(|it| it.probability)),
            ("unscaled_probabilities", by_choice(|it| it.unscaled)),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }

    /// The fields that a completion shares with each of its chunks.
    fn envelope(&self) -> Value {
        let (prefix, object) = match self.form {
            Form::Completions => ("cmpl", "text_completion"),
            _ if self.is_stream => ("chatcmpl", "chat.completion.chunk"),
            _ => ("chatcmpl", "chat.completion"),
        };
        let id = format!("{prefix}-{}", self.serial);
        json!({"id": id, "object": object, "created": self.created, "model": self.model})
    }

    pub(super) fn add_warnings_to(&self, response: &mut Value) {
        if !self.warnings.is_empty() {
            response["warnings"] = self.warnings.as_slice().into();
        }
    }

    /// A prompt counts once, however many choices it has.
    fn usage(&self, generations: &[Generation]) -> Value {
        let (mut prompt, mut cached) = (0, 0);
        for choices in generations.chunks(self.choices_per_prompt) {
            prompt += choices[0].prompt_tokens;
            cached += choices.iter().map(|one| one.reused_tokens).min().unwrap_or(0);
        }
        let output: usize = generations.iter().map(|one| one.tokens.len()).sum();
        let reasoning: usize = generations.iter().map(|one| one.reasoning_tokens).sum();
        let (before, after) = match self.form {
            Form::Responses | Form::SystemOne | Form::Decisions => ("input", "output"),
            _ => ("prompt", "completion"),
        };
        json!({
            format!("{before}_tokens"): prompt,
            format!("{after}_tokens"): output,
            "total_tokens": prompt + output,
            format!("{before}_tokens_details"): {"cached_tokens": cached, "cache_write_tokens": prompt - cached},
            format!("{after}_tokens_details"): {"reasoning_tokens": reasoning},
        })
    }

    /// What the text of a choice starts with.
    fn echo(&self, choice: usize) -> &str {
        self.echoes.get(choice / self.choices_per_prompt).map_or("", String::as_str)
    }

    fn overruled_at(&self, choice: usize, generation: &Generation) -> Option<usize> {
        generation.overruled_at.map(|offset| self.echo(choice).len() + offset)
    }

    fn is_custom(&self, namespace: Option<&str>, name: &str) -> bool {
        self.tools.as_ref().is_some_and(|(tools, _)| tools.is_custom(namespace, name))
    }

    /// A call, as a chat completion has it.
    fn chat_call(&self, call: &ToolCall) -> Value {
        let (kind, mut inner) = if self.is_custom(call.namespace.as_deref(), &call.name) {
            ("custom", json!({"name": call.name, "input": call.arguments["input"]}))
        } else {
            ("function", json!({"name": call.name, "arguments": call.arguments_json()}))
        };
        if let Some(namespace) = &call.namespace {
            inner["namespace"] = namespace.as_str().into();
        }
        json!({"id": call.id, "type": kind, kind: inner})
    }
}
