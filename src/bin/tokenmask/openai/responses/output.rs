//! A response, and the items of its output.

use serde_json::{Value, json};
use tokenmask::llama::{Generation, ScoredToken};

use crate::openai::{Reply, finish_reason, scores, with_fields};

pub struct Item {
    pub id: String,
    pub kind: Kind,
    /// For a call, its arguments.
    pub text: String,
    pub scores: Vec<ScoredToken>,
}

#[derive(PartialEq)]
pub enum Kind {
    Reasoning,
    Message,
    Call { id: String, name: String, namespace: Option<String>, is_custom: bool },
}

impl Kind {
    pub fn call(id: String, name: String, namespace: Option<String>, reply: &Reply) -> Self {
        let is_custom = reply.is_custom(namespace.as_deref(), &name);
        Self::Call { id, name, namespace, is_custom }
    }
}

impl Item {
    /// An empty item, to be at this position in the output.
    pub fn new(kind: Kind, position: usize, reply: &Reply) -> Self {
        let prefix = match kind {
            Kind::Reasoning => "rs",
            Kind::Message => "msg",
            Kind::Call { is_custom: false, .. } => "fc",
            Kind::Call { is_custom: true, .. } => "ctc",
        };
        let id = format!("{prefix}_{}{position}", reply.serial);
        Self { id, kind, text: String::new(), scores: Vec::new() }
    }

    /// The one part of the content of a message or of reasoning.
    pub fn part(&self, reply: &Reply) -> Value {
        if self.kind == Kind::Reasoning {
            return json!({"type": "reasoning_text", "text": self.text});
        }
        let logprobs = scores::list(&self.scores, reply);
        json!({"type": "output_text", "text": self.text, "annotations": [], "logprobs": logprobs})
    }

    /// The text that a custom tool gets. It is empty until the call is whole.
    pub fn custom_input(&self) -> String {
        let arguments: Value = self.text.parse().unwrap_or_default();
        arguments["input"].as_str().unwrap_or_default().into()
    }

    pub fn to_json(&self, status: &str, reply: &Reply) -> Value {
        let content = || Vec::from_iter((status != "in_progress").then(|| self.part(reply)));
        let mut item = match &self.kind {
            Kind::Reasoning => json!({"type": "reasoning", "summary": [], "content": content()}),
            Kind::Message => json!({"type": "message", "role": "assistant", "content": content()}),
            Kind::Call { id, name, namespace, is_custom } => {
                let mut call = match is_custom {
                    true => json!({"type": "custom_tool_call", "input": self.custom_input()}),
                    false => json!({"type": "function_call", "arguments": self.text}),
                };
                (call["call_id"], call["name"]) = (json!(id), json!(name));
                if let Some(namespace) = namespace {
                    call["namespace"] = json!(namespace);
                }
                call
            }
        };
        (item["id"], item["status"]) = (json!(self.id), json!(status));
        item
    }
}

pub fn body(generation: &Generation, reply: &Reply) -> String {
    let Generation { reasoning, text, tool_calls, scores, .. } = generation;
    let mut items = Vec::new();
    let mut add = |kind, text, scores| {
        let empty = Item::new(kind, items.len(), reply);
        items.push(Item { text, scores, ..empty });
    };
    if let Some(reasoning) = reasoning.clone().filter(|text| !text.is_empty()) {
        add(Kind::Reasoning, reasoning, Vec::new());
    }
    if !text.is_empty() || tool_calls.is_empty() {
        add(Kind::Message, text.clone(), scores.clone());
    }
    for call in tool_calls {
        let kind = Kind::call(call.id.clone(), call.name.clone(), call.namespace.clone(), reply);
        add(kind, call.arguments_json(), Vec::new());
    }
    response(&items, Some(generation), reply)
}

/// The response as JSON text. With no `ending`, it is still in progress.
pub fn response(items: &[Item], ending: Option<&Generation>, reply: &Reply) -> String {
    let status = match ending.map(finish_reason) {
        None => "in_progress",
        Some("length") => "incomplete",
        Some(_) => "completed",
    };
    // Tokens can only have run out in the last item.
    let item = |(index, item): (usize, &Item)| {
        item.to_json(if index + 1 == items.len() { status } else { "completed" }, reply)
    };
    let mut response = json!({
        "id": format!("resp_{}", reply.serial),
        "object": "response",
        "created_at": reply.created,
        "model": reply.model,
        "status": status,
        "error": null,
        "incomplete_details": (status == "incomplete").then(|| json!({"reason": "max_output_tokens"})),
        "overruled_at": ending.and_then(|generation| generation.overruled_at),
        "output": Vec::from_iter(items.iter().enumerate().map(item)),
        "usage": ending.map(|generation| reply.usage(std::slice::from_ref(generation))),
        "store": false,
    });
    reply.add_warnings_to(&mut response);
    with_fields(&response, reply.repeated.iter().map(|(name, text)| (*name, text.as_str())))
}
