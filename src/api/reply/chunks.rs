//! The streams of `/v1/chat/completions` and `/v1/completions`.

use std::mem;

use serde_json::{Value, json};

use super::logprobs::Unwritten;
use super::stream::{StreamEvent, Writer};
use super::{Reply, finish_reason, logprobs};
use crate::api::Form;
use crate::turn::{Event, Generation};

pub(super) struct Chunks {
    choices: Vec<Choice>,
}

#[derive(Clone, Default)]
struct Choice {
    /// These go out with the next text.
    unwritten: Unwritten,
    /// A custom tool gets a text, and not the JSON that the model writes. So its call is sent whole,
    /// at the end, and with it all later calls, to keep their order.
    first_held_call: Option<usize>,
}

fn data(value: impl ToString) -> StreamEvent {
    StreamEvent { name: None, data: value.to_string() }
}

impl Chunks {
    pub(super) fn new(choices: usize) -> Self {
        Self { choices: vec![Choice::default(); choices] }
    }

    /// A chunk with no `finish_reason`. A completion has only the `content` of `delta`.
    fn chunk(&mut self, index: usize, delta: Value, reply: &Reply) -> Value {
        let unwritten = &mut self.choices[index].unwritten;
        let mut choice = json!({"index": index, "logprobs": null, "finish_reason": null});
        if reply.form == Form::Chat {
            choice["delta"] = delta;
            if !unwritten.scores.is_empty() {
                choice["logprobs"] = logprobs::for_chat(&mem::take(&mut unwritten.scores), reply);
            }
        } else {
            choice["text"] = delta["content"].as_str().unwrap_or_default().into();
            choice["logprobs"] = unwritten.write(reply);
        }
        let mut chunk = reply.envelope();
        chunk["choices"] = json!([choice]);
        chunk
    }
}

impl Writer for Chunks {
    fn begin(&mut self, reply: &Reply) -> Vec<StreamEvent> {
        let choices = 0..self.choices.len();
        let opening = |index| {
            let delta = json!({"role": "assistant", "content": reply.echo(index)});
            let mut chunk = self.chunk(index, delta, reply);
            if index == 0 {
                reply.add_warnings_to(&mut chunk);
            }
            data(chunk)
        };
        choices.map(opening).collect()
    }

    fn push(&mut self, choice: usize, event: Event, reply: &Reply) -> Vec<StreamEvent> {
        let Choice { unwritten, first_held_call } = &mut self.choices[choice];
        let delta = match event {
            Event::Text(text) => json!({"content": text}),
            Event::Reasoning(text) => json!({"reasoning_content": text}),
            Event::PromptScores(scores) => {
                *unwritten = Unwritten::of_prompt(scores, reply.echo(choice), reply);
                json!({})
            }
            Event::Score(score) => {
                unwritten.scores.push(score);
                return Vec::new();
            }
            Event::ToolCall { index, name, namespace, .. }
                if reply.is_custom(namespace.as_deref(), &name) =>
            {
                first_held_call.get_or_insert(index);
                return Vec::new();
            }
            Event::ToolCall { index, id, name, namespace, .. } if first_held_call.is_none() => {
                let mut function = json!({"name": name, "arguments": ""});
                if let Some(namespace) = namespace {
                    function["namespace"] = namespace.into();
                }
                json!({"tool_calls": [{"index": index, "id": id, "type": "function", "function": function}]})
            }
            Event::ToolArguments { index, json, .. } if first_held_call.is_none() => {
                json!({"tool_calls": [{"index": index, "function": {"arguments": json}}]})
            }
            _ => return Vec::new(),
        };
        vec![data(self.chunk(choice, delta, reply))]
    }

    fn end_choice(
        &mut self,
        choice: usize,
        generation: &Generation,
        reply: &Reply,
    ) -> Vec<StreamEvent> {
        let mut events = Vec::new();
        let first_held = self.choices[choice].first_held_call.unwrap_or(usize::MAX);
        for (index, call) in generation.tool_calls.iter().enumerate().skip(first_held) {
            let mut call = reply.chat_call(call);
            call["index"] = index.into();
            events.push(data(self.chunk(choice, json!({"tool_calls": [call]}), reply)));
        }
        let mut last = self.chunk(choice, json!({}), reply);
        last["choices"][0]["finish_reason"] = finish_reason(generation).into();
        last["choices"][0]["overruled_at"] = reply.overruled_at(choice, generation).into();
        reply.about_values(generation).for_each(|(name, value)| last["choices"][0][name] = value);
        if !generation.warnings.is_empty() {
            reply.add_warnings_to(&mut last);
        }
        events.push(data(last));
        if let Some(generations) = reply.generations() {
            let mut chunk = reply.envelope();
            (chunk["choices"], chunk["usage"]) = (json!([]), reply.usage(generations));
            events.extend(
                reply.streams_usage.then(|| data(chunk)).into_iter().chain([data("[DONE]")]),
            );
        }
        events
    }

    fn fail(&mut self, error: Value) -> Vec<StreamEvent> {
        vec![data(error)]
    }
}
