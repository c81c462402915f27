//! `--quote`, and the count of values that a model has invented.

use tokenmask::Json;

/// Makes each free string in a request's schemas a quote of `source`, or else of the user's messages.
pub fn mark(body: &mut Json, source: Option<&str>) {
    let mut pending = vec![(body, false)];
    while let Some((part, is_in_schema)) = pending.pop() {
        let is_string = |name: &Json| name == "string";
        let types = part["type"].as_array().map_or(std::slice::from_ref(&part["type"]), |it| it);
        let is_free = ["enum", "const", "format"].iter().all(|name| part.get(name).is_none());
        if is_in_schema && is_free && types.iter().any(is_string) {
            part["x-quote"] = true.into();
        }
        match part {
            Json::Array(items) => pending.extend(items.iter_mut().map(|it| (it, is_in_schema))),
            Json::Object(fields) => {
                for (name, field) in fields.iter_mut() {
                    let is_root = !is_in_schema
                        && ["schema", "parameters", "guided_json"].contains(&&**name)
                        && field.is_object();
                    if let Some(source) = source.filter(|_| is_root) {
                        field["x-source"] = source.into();
                    }
                    pending.push((field, is_in_schema || is_root));
                }
            }
            _ => {}
        }
    }
}

/// How many strings of a result's value or arguments are not in the source, whatever their whitespace, and how
/// many there are. Empty ones don't count.
pub fn count_invented(result: &Json, source: &str) -> (usize, usize) {
    let spaced = |text: &str| Vec::from_iter(text.split_whitespace()).join(" ");
    let calls = result["tool_calls"].as_array().into_iter().flatten();
    let mut pending =
        Vec::from_iter(calls.map(|call| &call["arguments"]).chain([&result["value"]]));
    let (source, mut invented, mut all) = (spaced(source), 0, 0);
    while let Some(value) = pending.pop() {
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|fields| fields.values()));
        if let Some(text) = value.as_str().map(spaced).filter(|text| !text.is_empty()) {
            (invented, all) = (invented + usize::from(!source.contains(&text)), all + 1);
        }
    }
    (invented, all)
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn only_a_schemas_free_strings_become_quotes() {
        let with = |text: Value| {
            let fields = json!({"type": text, "b": {"type": "string", "enum": ["x"]}});
            json!({"metadata": {"type": "string"}, "tools": [{"parameters": {"properties": fields}}]})
        };
        let mut body = with(json!({"type": ["string", "null"]})).into();
        mark(&mut body, Some("Hi"));
        let mut expected = with(json!({"type": ["string", "null"], "x-quote": true}));
        expected["tools"][0]["parameters"]["x-source"] = "Hi".into();
        assert_eq!(Value::from(body), expected);
    }

    #[test]
    fn a_string_is_invented_unless_the_source_has_it() {
        let result = json!({"value": {"a": ["New York", "york", ""], "b": 7, "c": "to"}});
        assert_eq!(count_invented(&result.into(), "to New\n York"), (1, 3));
    }
}
