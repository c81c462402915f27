//! Bytes that identify a JSON value, so that equal schemas can share one compiled grammar.

use serde_json::Value;

use super::front::json::Json;

/// [`write_value`], for a value and for its copy with exact numbers.
pub(super) fn write_exact(json: Json<'_>, out: &mut Vec<u8>) {
    write_value(json.value, out);
    if let Some(quoted) = json.quoted {
        out.push(0xFF);
        write_value(quoted, out);
    }
}

/// Appends an encoding of `value`. Two values get the same bytes only if they are equal and have
/// their keys in the same order. The encoding is about as long as the JSON text. It is written with
/// an explicit stack, because `serde_json` would recurse as deep as the value is.
pub(crate) fn write_value(value: &Value, out: &mut Vec<u8>) {
    // UTF-8 has no byte from 0xF8 on.
    let write = |out: &mut Vec<u8>, tag: u8, text: &str| {
        out.push(0xF8 + tag);
        out.extend_from_slice(text.as_bytes());
    };
    let mut pending = vec![Some(value)];
    while let Some(next) = pending.pop() {
        match next {
            None => write(out, 0, ""),
            Some(Value::String(text)) => write(out, 1, text),
            Some(Value::Array(items)) => {
                write(out, 2, "");
                pending.push(None);
                pending.extend(items.iter().map(Some));
            }
            Some(Value::Object(fields)) => {
                write(out, 3, "");
                fields.keys().for_each(|key| write(out, 4, key));
                pending.push(None);
                pending.extend(fields.values().map(Some));
            }
            Some(scalar) => write(out, 5, &scalar.to_string()),
        }
    }
}
