//! Passes JSON on as text, since a parsed `Value` rounds numbers to 64 bits.

use std::collections::HashMap;

use serde_json::Value;
use serde_json::value::RawValue;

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

/// The same JSON on one line. Inside its strings, line ends are escaped.
pub fn one_line(text: &str) -> String {
    text.replace(['\n', '\r'], " ")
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
