//! Passes JSON on as text, since a parsed `Value` rounds numbers to 64 bits.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Deserializer, Value};
use tokenmask::{ErrorKind, Tools};

/// The text of a field of the JSON object `text`, or `null` if it has none.
pub fn field<'a>(text: &'a str, name: &str) -> &'a str {
    let fields = serde_json::from_str::<HashMap<String, &RawValue>>(text).unwrap_or_default();
    fields.get(name).map_or("null", |raw| raw.get())
}

/// A JSON object with these fields, whose values are JSON text.
pub fn object<'a>(fields: impl IntoIterator<Item = (&'a str, &'a str)>) -> String {
    let entries = fields.into_iter().map(|(name, value)| format!("{}:{value}", Value::from(name)));
    format!("{{{}}}", entries.collect::<Vec<_>>().join(","))
}

/// Reads tools from JSON text that has been checked against the `nesting` limit.
pub fn tools(text: &str) -> tokenmask::Result<Tools> {
    text.parse().or_else(|error: tokenmask::Error| {
        if error.kind() != ErrorKind::Limit {
            return Err(error);
        }
        // Only a parsed list may nest this deep. Compiling it warns of any number that is rounded.
        let mut parser = Deserializer::from_str(text);
        parser.disable_recursion_limit();
        Tools::from_json(&Value::deserialize(&mut parser).map_err(|_| error)?)
    })
}

/// Turns the arguments of each call in a list of messages into a string of their JSON, a form that
/// keeps every digit. `text` is what `messages` was parsed from.
pub fn keep_arguments(messages: &mut Value, text: &str) {
    for (message, text) in items(messages, text) {
        let Some(calls) = message.get_mut("tool_calls") else { continue };
        for (mut call, mut text) in items(calls, field(text, "tool_calls")) {
            if call["function"].is_object() {
                (call, text) = (&mut call["function"], field(text, "function"));
            }
            if call["arguments"].is_object() {
                call["arguments"] = field(text, "arguments").into();
            }
        }
    }
}

/// Pairs each item of a list with its text.
fn items<'a>(list: &'a mut Value, text: &'a str) -> impl Iterator<Item = (&'a mut Value, &'a str)> {
    let texts = serde_json::from_str::<Vec<&RawValue>>(text).unwrap_or_default();
    list.as_array_mut().into_iter().flatten().zip(texts.into_iter().map(RawValue::get))
}
