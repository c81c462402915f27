//! Gives calls and their results the ids that a template demands.

use std::collections::{HashMap, VecDeque};

use crate::chat::message::Entry;
use crate::json::Json;
use crate::tools::{ID_LENGTH, ToolFormat};

fn is_short(id: &str) -> bool {
    id.len() == ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Whether some call or result has an id that Mistral's templates would refuse, or has none.
pub(in crate::chat) fn has_other_ids(entries: &[Entry]) -> bool {
    entries.iter().any(|entry| {
        let result_id = entry.0["tool_call_id"].as_str().unwrap_or_default();
        entry.standard_role() == "tool" && !is_short(result_id)
            || entry.calls().iter().any(|call| !is_short(&call.id))
    })
}

/// Makes each id nine letters or digits. A new id depends only on the entries before it, so the
/// start of a prompt stays the same as the conversation grows.
pub(super) fn shorten(entries: &mut [Entry]) {
    let mut count = 0;
    translate(entries, |id, _, _| {
        count += 1;
        if is_short(id) { id.into() } else { format!("call{count:05}") }
    });
}

/// For a format in which a call is known by its name and counter, such as `functions.add:0`. Its
/// templates write that for the call, but the given id for the result.
pub(super) fn number(entries: &mut [Entry], format: &ToolFormat) {
    let in_id = |symbol: char| symbol.is_alphanumeric() || "{}._:-".contains(symbol);
    let mut words = format.calls.iter().take(1).flat_map(|call| call.split(|one| !in_id(one)));
    if let Some(form) = words.find(|word| word.contains("{name}") && word.contains("{index}")) {
        translate(entries, |_, name, index| {
            form.replace("{index}", &index.to_string()).replace("{name}", name)
        });
    }
}

/// `new_id` gets a call's id, its tool's name, and its position in its message.
fn translate(entries: &mut [Entry], mut new_id: impl FnMut(&str, &str, usize) -> String) {
    // The new ids of the calls that have no result yet, by their old one. Gemini's calls have no
    // ids at all, and their results come in the same order.
    let mut unanswered: HashMap<String, VecDeque<String>> = HashMap::new();
    let text = |value: &Json| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    for entry in entries {
        if let Some(calls) = entry.0.get_mut("tool_calls").and_then(Json::as_array_mut) {
            for (index, call) in calls.iter_mut().enumerate() {
                let old = text(&call["id"]);
                let new = new_id(&old, &text(&call["function"]["name"]), index);
                call["id"] = new.as_str().into();
                unanswered.entry(old).or_default().push_back(new);
            }
        } else if entry.standard_role() == "tool"
            && let Some(new) =
                unanswered.get_mut(&text(&entry.0["tool_call_id"])).and_then(VecDeque::pop_front)
        {
            entry.0["tool_call_id"] = new.into();
        }
    }
}
