//! The value that a JSON text holds before it is finished.

use serde_json::Value;

use crate::json::Json;

/// The value so far of JSON that is still being written, or `None` if none has begun.
///
/// Open strings, lists and objects are closed. A number keeps the digits that it has, `tr` is
/// `true`, and a key is left out until its value begins. It takes time in step with the text, and
/// also gives `None` for a text that can't become JSON or that nests over 127 deep.
///
/// ```
/// use serde_json::json;
/// use tokenmask::partial_json;
///
/// assert_eq!(partial_json(r#"{"tags": ["a", "b"#), Some(json!({"tags": ["a", "b"]})));
/// assert_eq!(partial_json(r#"{"age": 4, "na"#), Some(json!({"age": 4})));
/// ```
pub fn partial_json(text: &str) -> Option<Value> {
    // A `Value` is dropped by recursion.
    partial_exact_json(text).filter(|json| json.depth() <= 127).map(Value::from)
}

/// [`partial_json`] with every digit of its numbers, and to any depth.
pub fn partial_exact_json(text: &str) -> Option<Json> {
    let bytes = text.as_bytes();
    // `text[..sure]`, `tail` and the closing brackets make a whole value. A bracket always moves
    // `sure`, so the brackets that are open there are those that are open at the end.
    let (mut sure, mut tail, mut closers) = (0, "", Vec::new());
    let (mut at, mut expects_key) = (0, false);
    while let Some(&byte) = bytes.get(at) {
        let start = at;
        at += 1;
        match byte {
            b'[' | b'{' | b']' | b'}' => {
                match byte {
                    b'[' => closers.push(']'),
                    b'{' => closers.push('}'),
                    _ => _ = closers.pop(),
                }
                (sure, expects_key) = (at, byte == b'{');
            }
            b',' => expects_key = closers.last() == Some(&'}'),
            b':' => expects_key = false,
            b' ' | b'\t' | b'\r' | b'\n' => {}
            b'"' => {
                let (end, is_closed) = string_end(bytes, at);
                if !expects_key {
                    (sure, tail) = (end, if is_closed { "" } else { "\"" });
                }
                at = if is_closed { end } else { bytes.len() };
            }
            _ => {
                let in_word = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
                at = start + bytes[start..].iter().take_while(in_word).count();
                let word = Some(&text[start..at]).filter(|word| !word.is_empty())?;
                let mut rests =
                    ["null", "true", "false"].into_iter().map(|one| one.strip_prefix(word));
                let digits = word.trim_end_matches(['+', '-', '.', 'e', 'E']);
                match rests.find_map(|rest| rest) {
                    _ if at < bytes.len() => sure = at,
                    Some(rest) => (sure, tail) = (at, rest),
                    None if digits.is_empty() => {}
                    None => sure = start + digits.len(),
                }
            }
        }
    }
    let closed: String =
        [&text[..sure], tail].concat().chars().chain(closers.into_iter().rev()).collect();
    closed.parse().ok()
}

/// The end of the string whose inside starts at `at`, and whether it is closed. If it isn't, the
/// end is after its last whole character.
fn string_end(bytes: &[u8], mut at: usize) -> (usize, bool) {
    loop {
        let length = match bytes[at..] {
            [] => return (at, false),
            [b'"', ..] => return (at + 1, true),
            // The first half of a surrogate pair is no character alone.
            [b'\\', b'u', b'd' | b'D', b'8' | b'9' | b'a' | b'b' | b'A' | b'B', ..] => 12,
            [b'\\', b'u', ..] => 6,
            [b'\\', ..] => 2,
            _ => 1,
        };
        if at + length > bytes.len() || !bytes[at + 1..at + length].is_ascii() {
            return (at, false);
        }
        at += length;
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::partial_json;

    /// Whether `whole` could be what `part` grows into.
    fn grows_into(part: &Value, whole: &Value) -> bool {
        match (part, whole) {
            (Value::String(part), Value::String(whole)) => whole.starts_with(part),
            (Value::Number(_), Value::Number(_)) => true,
            (Value::Array(part), Value::Array(whole)) => {
                part.len() <= whole.len() && part.iter().zip(whole).all(|(a, b)| grows_into(a, b))
            }
            (Value::Object(part), Value::Object(whole)) => {
                part.iter().all(|(key, a)| whole.get(key).is_some_and(|b| grows_into(a, b)))
            }
            _ => part == whole,
        }
    }

    #[test]
    fn every_start_of_a_text_gives_a_start_of_its_value() {
        let text = r#"{ "a\"": [1, -2.5e+3, {"b": [], "c": {}}, true, null], "é\u00e9": "x\n\ud83e\udd80🦀]\\" ,
            "d": false, "e": [[ "" ], -0]}"#;
        let whole: Value = serde_json::from_str(text).unwrap();
        let mut previous = json!({});
        for (end, _) in text.char_indices().skip(1).chain([(text.len(), ' ')]) {
            let part = partial_json(&text[..end]).unwrap_or_else(|| panic!("{}", &text[..end]));
            assert!(grows_into(&previous, &part) && grows_into(&part, &whole), "{}", &text[..end]);
            previous = part;
        }
        assert_eq!(previous, whole);
    }

    #[test]
    fn what_has_not_begun_or_is_not_json_has_no_value() {
        for text in ["", " ", "-", "é", "[1}", "]", "Hello", "{\"a\" 1", &"[".repeat(100_000)] {
            assert_eq!(partial_json(text), None);
        }
        let values = ["\"a", "12.", "fa", "[-", "\"\\é"].map(|text| partial_json(text).unwrap());
        assert_eq!(json!(values), json!(["a", 12, false, [], ""]));
    }
}
