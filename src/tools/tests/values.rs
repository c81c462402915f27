//! Values and keys that a format with few quotes could take for something else.

use serde_json::{Value, json};

use super::styles::stream;
use super::{one_tool, read};
use crate::{ToolEvent, ToolFormat};

/// The arguments of the one call, if the grammar matches it. Streaming must give the same.
fn arguments(format: &ToolFormat, schema: &Value, output: &str) -> Option<Value> {
    let tools = one_tool(schema.clone());
    let turn = read(&tools, format, output)?;
    for seed in 0..5 {
        assert_eq!(stream(&tools, format, output, seed), turn);
    }
    Some(turn[1][0][1].clone())
}

fn in_tags(schema: &Value, values: &[(&str, &str)]) -> Option<Value> {
    let tags =
        values.iter().map(|(name, text)| format!("<parameter={name}>\n{text}\n</parameter>\n"));
    let output =
        format!("<tool_call>\n<function=f>\n{}</function>\n</tool_call>", String::from_iter(tags));
    arguments(&ToolFormat::named("qwen3.5").unwrap(), schema, &output)
}

#[test]
fn a_listed_string_is_not_taken_for_a_word_or_a_number() {
    for (schema, text, expected) in [
        (json!({"anyOf": [{"enum": ["None", "Low"]}, {"type": "null"}]}), "None", json!("None")),
        (json!({"anyOf": [{"enum": ["None", "Low"]}, {"type": "null"}]}), "null", json!(null)),
        (json!({"enum": ["null", null]}), "null", json!("null")),
        (json!({"enum": ["null", null]}), "None", json!(null)),
        (json!({"enum": ["True", true]}), "True", json!("True")),
        (json!({"enum": ["1", 2]}), "1", json!("1")),
        (json!({"enum": ["1", 2]}), "2", json!(2)),
        (json!({"enum": ["1", 1]}), "1", json!(1)),
        (json!({"anyOf": [{"const": "-1.5"}, {"type": "integer"}]}), "-1.5", json!("-1.5")),
        (json!({"anyOf": [{"const": "7"}, {"type": "integer"}]}), "7", json!(7)),
        (json!({"enum": ["Low", null]}), "None", json!(null)),
        (json!({"type": ["string", "null"]}), "None", json!(null)),
    ] {
        let read = in_tags(&json!({"properties": {"x": schema}}), &[("x", text)]);
        assert_eq!(read, Some(json!({"x": expected})), "{text} under {schema}");
    }
}

#[test]
fn the_other_arguments_decide_a_type_in_any_order() {
    let branch = |kind, name| json!({"properties": {"kind": {"const": kind}, "v": {"type": name}}, "required": ["kind", "v"]});
    let branches =
        [branch("count", "integer"), branch("code", "string"), branch("flag", "boolean")];
    let schema = json!({"type": "object", "oneOf": branches});
    for (kind, text, value) in [
        ("code", "12", Some(json!("12"))),
        ("count", "12", Some(json!(12))),
        ("code", "True", Some(json!("True"))),
        ("flag", "True", Some(json!(true))),
        ("flag", "12", None),
    ] {
        let expected = value.map(|value| json!({"kind": kind, "v": value}));
        assert_eq!(in_tags(&schema, &[("kind", kind), ("v", text)]), expected);
        assert_eq!(in_tags(&schema, &[("v", text), ("kind", kind)]), expected);
    }
}

#[test]
fn a_key_with_no_quotes_may_have_colons() {
    let gemma = ToolFormat::named("gemma4").unwrap();
    let schema = json!({"properties": {"dc:title": {"type": "string"}, "m": {"type": "object"}}});
    for (written, expected) in [
        ("dc:title:`x`", json!({"dc:title": "x"})),
        ("m:{og:type:`x:y`}", json!({"m": {"og:type": "x:y"}})),
        ("m:{a::b:1,c:true:null,d:2}", json!({"m": {"a::b": 1, "c:true": null, "d": 2}})),
    ] {
        let output =
            format!("<|tool_call>call:f{{{}}}<tool_call|>", written.replace('`', "<|\"|>"));
        assert_eq!(arguments(&gemma, &schema, &output), Some(expected), "{output}");
    }
}

#[cfg(feature = "chat")]
#[test]
fn a_python_call_has_quotes_around_strings_whatever_its_template_writes() {
    let template = "{{ tools | tojson }}{% for m in messages %}<|{{ m.role }}|>{% if m.tool_calls %}\
        [{% for c in m.tool_calls %}{{ c.function.name }}({% for k, v in c.function.arguments.items() %}\
        {{ k }}=VALUE{{ ', ' if not loop.last }}{% endfor %}){{ ', ' if not loop.last }}{% endfor %}]\
        {% else %}{{ m.content }}{% endif %}</s>{% endfor %}\
        {% if add_generation_prompt %}<|assistant|>{% endif %}";
    let schema =
        json!({"properties": {"guest": {"type": "string"}, "nights": {"type": "integer"}}});
    for value in ["{{ v }}", "\"{{ v }}\"", "'{{ v }}'"] {
        let source = template.replace("VALUE", value);
        let format = ToolFormat::from_template(&source, &crate::Vocabulary::bytes()).unwrap();
        for (written, guest) in
            [(r#""Ola""#, "Ola"), ("'Ola'", "Ola"), (r#""a, \"b\")]""#, "a, \"b\")]")]
        {
            let read = arguments(&format, &schema, &format!("[f(guest={written}, nights=2)]"));
            assert_eq!(read, Some(json!({"guest": guest, "nights": 2})), "{value} {format:?}");
        }
        let bare = arguments(&format, &schema, "[f(guest=Ola)]");
        assert_eq!(bare, (value == "{{ v }}").then(|| json!({"guest": "Ola"})));
    }
}

#[test]
fn streamed_arguments_are_the_finished_text_at_any_depth() {
    let deep = format!(r#"{{"a":{}{}}}"#, "[".repeat(70_000), "]".repeat(70_000));
    for arguments in [r#"{"a":"\u00e9\/\u000a","b":1.50,"c":-0,"b":1E2}"#, &deep] {
        let mut parser = one_tool(json!({})).parser(&ToolFormat::hermes()).unwrap();
        let output =
            format!("<tool_call>\n{{\"name\": \"f\", \"arguments\": {arguments}}}\n</tool_call>");
        let mut streamed = String::new();
        for piece in output.as_bytes().chunks(7) {
            for event in parser.push(str::from_utf8(piece).unwrap()).unwrap() {
                if let ToolEvent::Arguments(json) = event {
                    streamed += &json;
                }
            }
        }
        parser.end().unwrap();
        let mut call = parser.calls()[0].clone();
        assert!(streamed == arguments && call.arguments_json() == arguments);
        call.arguments = json!({"a": 1}).into();
        assert_eq!(call.arguments_json(), r#"{"a":1}"#);
    }
}
