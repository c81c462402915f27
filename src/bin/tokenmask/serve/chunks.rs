//! The streams of `/v1/chat/completions` and `/v1/completions`.

use std::mem;

use serde_json::{Value, json};
use tokenmask::llama::{Event, Generation, ScoredToken};

use super::generate::StreamWriter;
use crate::openai::{ApiError, Endpoint, Reply, finish_reason, scores};

pub struct Chunks {
    choices: Vec<Choice>,
}

#[derive(Clone, Default)]
struct Choice {
    /// These go out with the next text.
    scores: Vec<ScoredToken>,
    /// The characters of the scored tokens that have gone out.
    offset: usize,
    /// A custom tool gets a text, and not the JSON that the model writes. So its call is sent whole,
    /// at the end, and with it all later calls, to keep their order.
    first_held_call: Option<usize>,
}

fn data(value: &Value) -> String {
    format!("data: {value}\n\n")
}

impl Chunks {
    pub fn new(choices: usize) -> Self {
        Self { choices: vec![Choice::default(); choices] }
    }

    /// A chunk with no `finish_reason`. A completion has only the `content` of `delta`.
    fn chunk(&mut self, index: usize, delta: Value, reply: &Reply) -> Value {
        let Choice { scores, offset, .. } = &mut self.choices[index];
        let scores = mem::take(scores);
        let mut choice = json!({"index": index, "logprobs": null, "finish_reason": null});
        if reply.endpoint == Endpoint::Chat {
            choice["delta"] = delta;
            if !scores.is_empty() {
                choice["logprobs"] = scores::for_chat(&scores, reply);
            }
        } else {
            choice["text"] = delta["content"].as_str().unwrap_or_default().into();
            choice["logprobs"] = scores::for_completions(&scores, offset, reply);
        }
        let mut chunk = reply.envelope();
        chunk["choices"] = json!([choice]);
        chunk
    }
}

impl StreamWriter for Chunks {
    fn begin(&mut self, reply: &Reply) -> String {
        let choices = 0..self.choices.len();
        let opening = |index| {
            let delta = json!({"role": "assistant", "content": reply.echo(index)});
            let mut chunk = self.chunk(index, delta, reply);
            if index == 0 {
                reply.add_warnings_to(&mut chunk);
            }
            data(&chunk)
        };
        choices.map(opening).collect()
    }

    fn push(&mut self, choice: usize, event: Event, reply: &Reply) -> String {
        let Choice { scores, first_held_call, .. } = &mut self.choices[choice];
        let delta = match event {
            Event::Text(text) => json!({"content": text}),
            Event::Reasoning(text) => json!({"reasoning_content": text}),
            Event::Score(score) => {
                scores.push(score);
                return String::new();
            }
            Event::ToolCall { index, name, namespace, .. }
                if reply.is_custom(namespace.as_deref(), &name) =>
            {
                first_held_call.get_or_insert(index);
                return String::new();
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
            _ => return String::new(),
        };
        data(&self.chunk(choice, delta, reply))
    }

    fn end_choice(&mut self, choice: usize, generation: &Generation, reply: &Reply) -> String {
        let mut text = String::new();
        let first_held = self.choices[choice].first_held_call.unwrap_or(usize::MAX);
        for (index, call) in generation.tool_calls.iter().enumerate().skip(first_held) {
            let mut call = reply.chat_call(call);
            call["index"] = index.into();
            text += &data(&self.chunk(choice, json!({"tool_calls": [call]}), reply));
        }
        let mut last = self.chunk(choice, json!({}), reply);
        last["choices"][0]["finish_reason"] = finish_reason(generation).into();
        last["choices"][0]["overruled_at"] = reply.overruled_at(choice, generation).into();
        text + &data(&last)
    }

    fn end(&mut self, generations: &[Generation], reply: &Reply) -> String {
        let mut chunk = reply.envelope();
        (chunk["choices"], chunk["usage"]) = (json!([]), reply.usage(generations));
        let usage = if reply.streams_usage { data(&chunk) } else { String::new() };
        usage + "data: [DONE]\n\n"
    }

    fn fail(&mut self, error: &ApiError) -> String {
        data(&error.body())
    }
}
