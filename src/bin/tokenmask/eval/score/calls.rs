//! Marks an answer that is a tool call. The tool's name is one pair, and each argument is one.
//!
//! In the expected arguments, at every depth, a list under a key holds that key's allowed values. An empty one
//! among them lets the key be left out. Any other value under a key is the only one allowed.

use std::slice;

use tokenmask::Json;
use tokenmask::json::pointer_to;

use super::{Mark, Verdict, normal};

const NAME: &str = "/name";

pub fn mark(expected: &Json, calls: &[Json], confidence: &Json) -> Vec<Mark> {
    let no_call = Json::Null;
    let call = calls.first().unwrap_or(&no_call);
    let is_right_tool = call["name"] == expected["name"];
    let (wanted, given) = (&expected["arguments"], &call["arguments"]);
    let is_right = |key: &str| {
        is_right_tool && wanted.get(key).is_some_and(|allowed| allows(allowed, &given[key]))
    };

    let mut marks = Vec::new();
    if is_right_tool {
        marks.push(Mark::new(NAME, &call["name"], Verdict::Right));
    } else {
        marks.extend(calls.first().map(unwanted));
        marks.push(Mark::new(NAME, &expected["name"], Verdict::Missing));
    }
    for (key, value) in fields(given).filter(|(_, value)| !normal::is_empty(value)) {
        let field = pointer_to("/arguments", key);
        let pointer = format!("/tool_calls/0{field}");
        marks.push(Mark::given(&field, value, is_right(key), &pointer, confidence));
    }
    for (key, allowed) in fields(wanted) {
        if !is_right(key) && !allows(allowed, &Json::Null) {
            marks.push(Mark::new(
                &pointer_to("/arguments", key),
                &choices(allowed)[0],
                Verdict::Missing,
            ));
        }
    }
    marks.extend(calls.iter().skip(1).map(unwanted));
    marks
}

/// The mark of a call that should not have been made.
pub fn unwanted(call: &Json) -> Mark {
    Mark::new(NAME, &call["name"], Verdict::Wrong)
}

fn fields(object: &Json) -> impl Iterator<Item = (&String, &Json)> {
    object.as_object().into_iter().flatten()
}

/// The values that are allowed under a key. There is at least one.
fn choices(allowed: &Json) -> &[Json] {
    allowed.as_array().filter(|list| !list.is_empty()).map_or(slice::from_ref(allowed), |list| list)
}

/// A key that is left out has the value `null`.
fn allows(allowed: &Json, value: &Json) -> bool {
    choices(allowed).iter().any(|choice| matches(choice, value))
}

fn matches(choice: &Json, value: &Json) -> bool {
    match (choice, value) {
        (Json::Object(_), _) if value.is_object() || normal::is_empty(value) => {
            fields(choice).all(|(key, allowed)| allows(allowed, &value[key]))
                && fields(value).all(|(key, it)| choice.get(key).is_some() || normal::is_empty(it))
        }
        _ if normal::is_empty(value) => normal::is_empty(choice),
        (Json::Array(wanted), Json::Array(items)) => {
            wanted.len() == items.len()
                && wanted.iter().zip(items).all(|(one, it)| matches(one, it))
        }
        _ => choice.depth() + value.depth() == 0 && normal::scalar(choice) == normal::scalar(value),
    }
}
