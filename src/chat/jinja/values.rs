//! Converts between JSON and a template's values, with every digit of each number.

use std::fmt;
use std::sync::Arc;

use minijinja::value::{Object, ObjectRepr, ValueKind};
use minijinja::{Error, Value};

use super::invalid;
use crate::json::{Json, Number};

/// How deep a template's values may nest. Templates and minijinja walk them by recursion.
pub(in crate::chat) const MAX_DEPTH: usize = 256;

/// A number that none of minijinja's types can hold is an object, which renders as its digits.
impl Object for Number {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self}")
    }
}

pub(super) fn wide_number(value: &Value) -> Option<&Number> {
    value.downcast_object_ref()
}

/// `json` must be about [`MAX_DEPTH`] deep at most.
pub(super) fn value_of(json: &Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(truth) => Value::from(*truth),
        Json::String(text) => Value::from(text.as_str()),
        Json::Array(items) => Value::from(Vec::from_iter(items.iter().map(value_of))),
        Json::Object(fields) => {
            Value::from_pairs(fields.iter().map(|(key, value)| (key.as_str(), value_of(value))))
        }
        Json::Number(number) => match number.wide() {
            Some(text) => (text.parse::<i128>().map(Value::from))
                .or_else(|_| text.parse::<u128>().map(Value::from))
                .unwrap_or_else(|_| Value::from_object(number.clone())),
            None => (json.as_u64().map(Value::from).or(json.as_i64().map(Value::from)))
                .unwrap_or_else(|| json.as_f64().into()),
        },
    }
}

/// `depth` is the number of lists and maps around `value`.
pub(super) fn json_of(value: &Value, depth: usize) -> Result<Json, Error> {
    // A template may wrap what it was given, or build a list that holds itself.
    if depth > 2 * MAX_DEPTH {
        return Err(invalid("the value nests too deep"));
    }
    let inner = |value: Value| json_of(&value, depth + 1);
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => value.try_iter()?.map(inner).collect(),
        ValueKind::Map => {
            let field = |key: Value| {
                let (value, key) = (inner(value.get_item(&key)?)?, inner(key)?);
                Ok((key.as_str().map_or_else(|| key.to_string(), str::to_owned), value))
            };
            value.try_iter()?.map(field).collect()
        }
        _ if value.is_integer() || wide_number(value).is_some() => {
            value.to_string().parse().map_err(invalid)
        }
        _ => serde_json::to_value(value).map(Json::from).map_err(invalid),
    }
}
