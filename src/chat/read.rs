//! Reads a message in any vendor's form as the entries that chat templates expect.

use super::jinja::spaced_json;
use super::message::Entry;
use crate::error::ErrorKind;
use crate::json::{Json, Map, object};

/// The error says what is wrong with the message. The caller knows which message it is.
type Result<T> = std::result::Result<T, String>;

/// Agents keep a call that was cut off, and answer it with an error. Templates need an object for its
/// arguments, so the text goes under this key. Closing it instead would show a call that was never made.
pub(crate) const INVALID_JSON: &str = "INVALID_JSON";

const ID_FIELDS: [&str; 5] = ["tool_call_id", "tool_use_id", "toolUseId", "call_id", "id"];
const ARGUMENT_FIELDS: [&str; 4] = ["arguments", "args", "input", "parameters"];

/// The fields in which Gemini and Bedrock wrap a call, and a call's result.
const CALL_WRAPPERS: [&str; 3] = ["functionCall", "function_call", "toolUse"];
const RESULT_WRAPPERS: [&str; 3] = ["functionResponse", "function_response", "toolResult"];

/// What a message's content holds.
#[derive(Default)]
struct Content {
    text: String,
    reasoning: String,
    calls: Vec<Json>,
    results: Vec<Entry>,
}

pub(super) fn read_message(mut fields: Map) -> Result<Vec<Entry>> {
    // Templates test whether these are present, not whether they hold anything.
    fields.retain(|_, value| {
        !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty())
    });
    if !fields.get("role").is_some_and(Json::is_string) {
        return read_item(&fields.into()).map(|entry| vec![entry]);
    }

    let mut content = Content::default();
    // Gemini has `parts`, a generation's JSON has `text`, and OpenAI's refusals have no content.
    let mut sources = ["content", "parts", "text", "refusal"].into_iter();
    if let Some(value) = sources.find_map(|field| fields.get(field)) {
        content.add(value)?;
    }
    match fields.get("tool_calls") {
        None => {}
        Some(Json::Array(calls)) => {
            for call in calls {
                content.calls.push(read_call(call)?);
            }
        }
        Some(_) => return Err("a message's `tool_calls` must be a list".into()),
    }
    if let Some(call) = fields.shift_remove("function_call") {
        content.calls.push(read_call(&call)?);
    }
    if !fields.contains_key("content") {
        fields.shift_remove("parts");
    }

    let mut entry = Entry(fields.into());
    entry.set_content(content.text);
    if !content.reasoning.is_empty() {
        entry.0["reasoning_content"] = content.reasoning.into();
    }
    if !content.calls.is_empty() {
        entry.0["tool_calls"] = content.calls.into();
    }
    let mut entries = content.results;
    if entries.is_empty() || entry.has_text() || entry.has_calls() {
        entries.push(entry);
    }
    Ok(entries)
}

/// OpenAI's Responses API lists calls and their results as items that have no role.
fn read_item(item: &Json) -> Result<Entry> {
    match item["type"].as_str() {
        Some("function_call" | "custom_tool_call") => Ok(Entry(
            object! {"role": "assistant", "content": "", "tool_calls": vec![read_call(item)?]},
        )),
        Some("function_call_output" | "custom_tool_call_output") => read_result(item),
        _ => Err("a message needs a `role`".into()),
    }
}

impl Content {
    fn add(&mut self, content: &Json) -> Result<()> {
        match content {
            Json::String(text) => self.text += text,
            Json::Array(parts) => parts.iter().try_for_each(|part| self.add_part(part))?,
            _ => return Err("a message's `content` must be a string or a list of parts".into()),
        }
        Ok(())
    }

    fn add_part(&mut self, part: &Json) -> Result<()> {
        let kind = part["type"].as_str();
        if kind == Some("tool_use") || first_field(part, &CALL_WRAPPERS).is_some() {
            self.calls.push(read_call(part)?);
        } else if kind == Some("tool_result") || first_field(part, &RESULT_WRAPPERS).is_some() {
            self.results.push(read_result(part)?);
        } else if let Some(reasoning) = part["thinking"].as_str() {
            self.reasoning += reasoning;
        } else if let Some(text) = part.as_str().or(part["text"].as_str()) {
            if part["thought"] == true {
                self.reasoning += text;
            } else {
                self.text += text;
            }
        } else if let Some(data) = part.get("data").filter(|_| kind == Some("input_json")) {
            self.text += &data.to_string();
        } else if let Some(refusal) = part["refusal"].as_str() {
            self.text += refusal;
        } else {
            let first_key = part.as_object().and_then(|fields| fields.keys().next());
            let kind = kind.or(first_key.map(String::as_str)).unwrap_or("unknown");
            return Err(format!("a part of the `content` is of the kind {kind:?}, and not text"));
        }
        Ok(())
    }
}

/// Gives the call in OpenAI's form.
fn read_call(call: &Json) -> Result<Json> {
    let call = first_field(call, &CALL_WRAPPERS).unwrap_or(call);
    let function =
        ["function", "custom"].map(|field| &call[field]).into_iter().find(|one| one.is_object());
    let function = function.unwrap_or(call);
    let name = function["name"].as_str().filter(|name| !name.is_empty());
    let name = name.ok_or("a tool call needs a `name`, or a `function` that has one")?;
    let name = match function["namespace"].as_str() {
        Some(namespace) => format!("{namespace}.{name}"),
        None => name.to_owned(),
    };
    let arguments = match (call["type"].as_str(), &function["input"]) {
        (Some("custom" | "custom_tool_call"), Json::String(input)) => {
            object! {"input": input.as_str()}
        }
        _ => read_arguments(function)?,
    };

    let mut read = object! {"type": "function"};
    if call["function"].is_object() {
        // A template may write the whole call, so its fields and their order are kept.
        read = call.clone();
        read["type"] = "function".into();
        read["function"].as_object_mut().map(|fields| fields.shift_remove("namespace"));
    } else if let Some(id) = first_field(call, &ID_FIELDS) {
        read = object! {"id": id.clone(), "type": "function"};
    }
    read["function"]["name"] = name.into();
    read["function"]["arguments"] = arguments;
    Ok(read)
}

fn read_arguments(function: &Json) -> Result<Json> {
    match first_field(function, &ARGUMENT_FIELDS) {
        Some(Json::String(text)) if text.trim().is_empty() => Ok(Map::default().into()),
        Some(Json::String(text)) => match text.parse::<Json>() {
            Err(error) if error.kind() == ErrorKind::InvalidArgument => {
                Ok(object! {INVALID_JSON: text.as_str()})
            }
            parsed => {
                parsed.map_err(|error| format!("a tool call's `arguments` can't be read: {error}"))
            }
        },
        Some(arguments) => Ok(arguments.clone()),
        None => {
            // A call may have no arguments, but they may also be under a name that we don't know.
            let known = ["name", "namespace", "type", "index", "status"];
            let mut fields = function.as_object().into_iter().flatten();
            let unknown = fields.find(|(key, value)| {
                !value.is_null() && !known.contains(&&key[..]) && !ID_FIELDS.contains(&&key[..])
            });
            match unknown {
                Some((key, _)) => Err(format!("a tool call has {key:?}, but no `arguments`")),
                None => Ok(Map::default().into()),
            }
        }
    }
}

fn read_result(result: &Json) -> Result<Entry> {
    let result = first_field(result, &RESULT_WRAPPERS).unwrap_or(result);
    let mut text = String::new();
    match first_field(result, &["content", "output", "response"]) {
        None => {}
        Some(Json::Array(parts)) => {
            for part in parts {
                text += &read_result_part(part)?;
            }
        }
        Some(Json::String(content)) => text += content,
        Some(value) => text += &spaced_json(value),
    }
    if result["is_error"] == true || result["status"] == "error" {
        text.insert_str(0, "Error: ");
    }

    let mut entry = Entry(object! {"role": "tool"});
    if let Some(name) = result["name"].as_str() {
        entry.0["name"] = name.into();
    }
    if let Some(id) = first_field(result, &ID_FIELDS) {
        entry.0["tool_call_id"] = id.clone();
    }
    entry.set_content(text);
    Ok(entry)
}

fn read_result_part(part: &Json) -> Result<String> {
    if let Some(text) = part.as_str().or(part["text"].as_str()) {
        return Ok(text.to_owned());
    }
    part.get("json").map(spaced_json).ok_or_else(|| "a part of a tool's result is not text".into())
}

/// The value of the first of these fields that is present and not null.
fn first_field<'a>(object: &'a Json, names: &[&str]) -> Option<&'a Json> {
    names.iter().map(|name| &object[name]).find(|value| !value.is_null())
}
