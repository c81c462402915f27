//! Finds the answer in a result, which takes a search if no mask has shaped the text.

use serde::de::IgnoredAny;
use tokenmask::{Json, ToolFormat, Tools};

/// The value to compare with `expected`, whose type says what to look for in free text.
pub fn value(result: &Json, expected: &Json) -> Option<Json> {
    if let Some(value) = result.get("value") {
        return Some(value.clone());
    }
    let text = result["text"].as_str()?;
    match expected {
        Json::Object(_) => values(text, '{').next(),
        Json::Array(_) => values(text, '[').next(),
        Json::String(_) | Json::Null => Some(text.into()),
        Json::Number(_) => words(text).find(Json::is_number),
        Json::Bool(_) => words(&text.to_lowercase()).find(Json::is_boolean),
    }
}

/// The calls in a result that had no mask: in the model's own format, or else as a JSON object.
pub fn calls(result: &Json, parser: Option<(&Tools, &ToolFormat)>) -> Vec<Json> {
    let call =
        |name: &str, arguments| Json::from_iter([("name", name.into()), ("arguments", arguments)]);
    // `text` lacks the reasoning, which may hold drafts, but also the markers that open some formats' turns.
    let [text, raw] = ["text", "raw"].map(|name| result[name].as_str().unwrap_or_default());
    let parsed = [text, raw].into_iter().find_map(|output| {
        let (tools, format) = parser?;
        tools.parse(format, output).ok().filter(|(_, calls)| !calls.is_empty())
    });
    if let Some((_, calls)) = parsed {
        return calls.into_iter().map(|one| call(&one.name, one.arguments)).collect();
    }
    let as_call = |object: Json| {
        let arguments = match object.get("arguments")? {
            Json::String(text) => text.parse().ok()?,
            other => other.clone(),
        };
        Some(call(object["name"].as_str()?, arguments))
    };
    values(text, '{').find_map(as_call).into_iter().collect()
}

/// The JSON values that start with `opener`, the inner ones too. They end at one that is cut off, whose parts
/// must not pass for the answer.
fn values(text: &str, opener: char) -> impl Iterator<Item = Json> {
    let read = |(start, _)| {
        let rest: &str = &text[start..];
        let mut stream = serde_json::Deserializer::from_str(rest).into_iter::<IgnoredAny>();
        match stream.next()? {
            Ok(_) => Some(rest[..stream.byte_offset()].parse().ok()),
            Err(error) if error.is_eof() => None,
            Err(_) => Some(None),
        }
    };
    text.match_indices(opener).map_while(read).flatten()
}

/// The words that are JSON, without the punctuation around them.
fn words(text: &str) -> impl Iterator<Item = Json> {
    text.split_whitespace().filter_map(|word| {
        let word = word.trim_start_matches(|c: char| !c.is_alphanumeric() && !"-.".contains(c));
        word.trim_end_matches(|c: char| !c.is_alphanumeric()).replace(',', "").parse().ok()
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn the_first_value_of_the_expected_type_is_taken() {
        for (text, expected, found) in [
            (
                "Sure [1]:\n```json\n{\"a\": \"}\"}\n```\n{\"b\": 2}",
                json!({}),
                Some(json!({"a": "}"})),
            ),
            ("Use {braces}: {\"a\": 1}.", json!({}), Some(json!({"a": 1}))),
            (r#"{"a": {"b": 1}, "c": "cut o"#, json!({}), None),
            ("They are [\"a\"].", json!([]), Some(json!(["a"]))),
            ("It is **-1,200.5**.", json!(0), Some(json!(-1200.5))),
            ("True, I think", json!(false), Some(json!(true))),
            ("No idea", json!(0), None),
            ("Paris", json!(""), Some(json!("Paris"))),
        ] {
            let got = value(&json!({"text": text}).into(), &expected.into());
            assert_eq!(got.map(Value::from), found, "{text}");
        }
    }

    #[test]
    fn calls_are_read_in_the_models_format_or_as_an_object() {
        let tools: Tools =
            r#"[{"name": "say", "parameters": {"type": "object"}}]"#.parse().unwrap();
        let format = ToolFormat::named("glm").unwrap();
        let read = |text: &str| {
            Value::from(Json::from(calls(&json!({"text": text}).into(), Some((&tools, &format)))))
        };
        for text in [
            "<tool_call>say<arg_key>word</arg_key><arg_value>Hi</arg_value></tool_call>",
            r#"{"a": 1} and <tool_call>[{"name": "say", "arguments": {"word": "Hi"}}]"#,
            r#"{"function": {"name": "say", "arguments": "{\"word\": \"Hi\"}"}}"#,
        ] {
            assert_eq!(read(text), json!([{"name": "say", "arguments": {"word": "Hi"}}]), "{text}");
        }
        assert_eq!(read("I would say hi."), json!([]));
    }
}
