//! A response, and the items of its output.

use serde_json::{Value, json};

use super::{Reply, finish_reason, logprobs};
use crate::json::Json;
use crate::turn::{Generation, ScoredToken};

/// The fields that a response repeats from its request.
pub(super) fn repeated(body: &Json) -> Vec<(&'static str, Json)> {
    let defaults = [
        ("instructions", Value::Null),
        ("max_output_tokens", Value::Null),
        ("metadata", json!({})),
        ("parallel_tool_calls", json!(true)),
        ("previous_response_id", Value::Null),
        ("reasoning", Value::Null),
        ("temperature", Value::Null),
        ("text", json!({"format": {"type": "text"}})),
        ("tool_choice", json!("auto")),
        ("tools", json!([])),
        ("top_p", Value::Null),
    ];
    let own = |name: &str| body.get(name).filter(|value| !value.is_null()).cloned();
    defaults.map(|(name, default)| (name, own(name).unwrap_or_else(|| default.into()))).into()
}

pub(super) struct Item {
    pub(super) id: String,
    pub(super) kind: Kind,
    /// For a call, its arguments.
    pub(super) text: String,
    pub(super) scores: Vec<ScoredToken>,
}

#[derive(Clone, PartialEq)]
pub(super) enum Kind {
    Reasoning,
    Message,
    Call { id: String, name: String, namespace: Option<String>, is_custom: bool },
}

impl Kind {
    pub(super) fn call(id: String, name: String, namespace: Option<String>, reply: &Reply) -> Self {
        let is_custom = reply.is_custom(namespace.as_deref(), &name);
        Self::Call { id, name, namespace, is_custom }
    }
}

impl Item {
    /// An empty item, to be at this position in the output.
    pub(super) fn new(kind: Kind, position: usize, reply: &Reply) -> Self {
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
    pub(super) fn part(&self, reply: &Reply) -> Value {
        if self.kind == Kind::Reasoning {
            return json!({"type": "reasoning_text", "text": self.text});
        }
        let logprobs = logprobs::list(&self.scores, reply);
        json!({"type": "output_text", "text": self.text, "annotations": [], "logprobs": logprobs})
    }

    /// The text that a custom tool gets. It is empty until the call is whole.
    pub(super) fn custom_input(&self) -> String {
        let arguments: Json = self.text.parse().unwrap_or_default();
        arguments["input"].as_str().unwrap_or_default().into()
    }

    /// Its id, and its JSON without log-probabilities, which are large and never reach a prompt.
    fn to_store(&self, reply: &Reply) -> (String, String) {
        let Self { id, kind, text, .. } = self;
        let bare =
            Self { id: id.clone(), kind: kind.clone(), text: text.clone(), scores: Vec::new() };
        (id.clone(), bare.to_json("completed", reply).to_string())
    }

    pub(super) fn to_json(&self, status: &str, reply: &Reply) -> Value {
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

pub(super) fn body(generation: &Generation, reply: &Reply) -> Json {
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

/// With no `ending`, the response is still in progress. With one, it is stored if that is wanted.
pub(super) fn response(items: &[Item], ending: Option<&Generation>, reply: &Reply) -> Json {
    let status = match ending.map(finish_reason) {
        None => "in_progress",
        Some("length") => "incomplete",
        Some(_) => "completed",
    };
    // Tokens can only have run out in the last item.
    let item = |(index, item): (usize, &Item)| {
        item.to_json(if index + 1 == items.len() { status } else { "completed" }, reply)
    };
    let is_stored = reply.to_store.as_ref().is_some_and(|pending| {
        let output = || items.iter().map(|item| item.to_store(reply)).collect();
        ending.is_none() || pending.save(&reply.serial, output())
    });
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
        "store": is_stored,
    });
    let about_values = ending.into_iter().flat_map(|generation| reply.about_values(generation));
    about_values.for_each(|(name, value)| response[name] = value);
    reply.add_warnings_to(&mut response);
    let mut response = Json::from(response);
    reply.repeated.iter().for_each(|(name, value)| response[name] = value.clone());
    response
}
