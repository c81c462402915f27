//! What each real chat template shows of a tool's parameters.

use serde_json::{Value, json};

use crate::templates::{jinja2, load, render, templates};

fn input(parameters: &Value) -> Value {
    let function = json!({"name": "report", "description": "A tool.", "parameters": parameters});
    json!({
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
        "tools": [{"type": "function", "function": function}],
        "enable_thinking": false, "bos_token": "<s>", "eos_token": "</s>",
    })
}

fn object(properties: Value) -> Value {
    let names = Vec::from_iter(properties.as_object().unwrap().keys().cloned());
    json!({"type": "object", "properties": properties, "required": names})
}

fn with_definitions(mut schema: Value, definitions: Value) -> Value {
    schema["$defs"] = definitions;
    schema
}

fn or_null(schema: Value) -> Value {
    json!({"anyOf": [schema, {"type": "null"}]})
}

fn as_pydantic_writes_it() -> Value {
    let span = json!({"KEEP01": {"enum": ["KEEP02", "KEEP03"]}, "KEEP04": {"type": "integer"}});
    let properties =
        json!({"span": {"$ref": "#/$defs/Span"}, "size": or_null(json!({"type": "integer"}))});
    with_definitions(object(properties), json!({"Span": object(span)}))
}

#[test]
fn every_template_shows_every_name_value_and_description() {
    let text = json!({"type": "string"});
    let node = json!({"$ref": "#/$defs/Node"});
    let tree = object(json!({"KEEP01": text, "KEEP02": {"type": "array", "items": node}}));
    let cat = object(json!({"kind": {"const": "KEEP01"}, "KEEP02": text}));
    let dog = object(json!({"kind": {"const": "KEEP03"}, "KEEP04": text}));
    let mut level = or_null(json!({"allOf": [{"$ref": "#/$defs/A%20b"}], "description": "KEEP01"}));
    level["default"] = Value::Null;
    let schemas = [
        as_pydantic_writes_it(),
        object(
            json!({"KEEP01": {"type": ["string", "null"]}, "KEEP02": {"type": ["integer", "array"]}}),
        ),
        with_definitions(object(json!({"root": node})), json!({"Node": tree})),
        object(json!({"pet": {"oneOf": [cat, dog]}})),
        json!({"type": "object", "anyOf": [cat, dog]}),
        with_definitions(object(json!({"level": level})), json!({"A b": {"enum": ["KEEP02"]}})),
        object(json!({"type": {"enum": ["KEEP01"]}, "description": {"description": "KEEP02"}})),
        object(
            json!({"KEEP01": {"type": "integer", "enum": [1, 2], "default": 1}, "KEEP02": true}),
        ),
    ];
    let mut faults = Vec::new();
    for (name, source) in templates() {
        let model = load(&source);
        for (index, schema) in schemas.iter().enumerate() {
            // Gemma 2 refuses a system message.
            let mut input = input(schema);
            input["messages"].as_array_mut().unwrap().remove(0);
            let (prompt, schema) = (render(&model, &input), schema.to_string());
            let mut words = schema.match_indices("KEEP").map(|(at, _)| &schema[at..at + 6]);
            if !prompt.as_ref().is_ok_and(|prompt| words.all(|word| prompt.contains(word))) {
                faults.push(format!("{name}, schema {index}: {prompt:?}"));
            }
        }
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}

#[test]
fn a_template_gets_the_form_that_it_was_written_for() {
    let unit = json!({"enum": ["KEEP02", "KEEP03"], "type": "string"});
    let span = object(json!({"KEEP01": unit, "KEEP04": {"type": "integer"}}));
    let inlined = |size: Value| object(json!({"span": span, "size": size}));
    let all = templates();
    for (name, given, passed) in [
        ("Qwen-Qwen3-0.6B", as_pydantic_writes_it(), as_pydantic_writes_it()),
        (
            "openai-gpt-oss-120b",
            as_pydantic_writes_it(),
            inlined(json!({"type": ["integer", "null"]})),
        ),
        (
            "google-gemma-4-31B-it",
            as_pydantic_writes_it(),
            inlined(json!({"type": "integer", "nullable": true})),
        ),
        (
            "NousResearch-Hermes-3-Llama-3.1-8B-tool_use",
            object(json!({"text": {"type": ["string", "null"]}})),
            object(json!({"text": {"type": "string", "nullable": true}})),
        ),
    ] {
        let (_, source) = all.iter().find(|(own, _)| own == name).unwrap();
        let expected = &jinja2(&[source], &[input(&passed)])[0][0]["text"];
        assert_eq!(render(&load(source), &input(&given)).unwrap(), *expected, "{name}");
    }
}

#[test]
fn references_that_double_at_each_level_are_not_all_copied() {
    let to = |level: usize| json!({"$ref": format!("#/$defs/{level}")});
    let level = |n: usize| (n.to_string(), object(json!({"a": to(n + 1), "b": to(n + 1)})));
    let levels = (0..60).map(level).chain([("60".into(), json!({"const": "KEEP01"}))]);
    let schema = with_definitions(object(json!({"a": to(0)})), levels.collect());
    let (_, source) = templates().into_iter().find(|(name, _)| name.contains("gpt-oss")).unwrap();
    let prompt = render(&load(&source), &input(&schema)).unwrap();
    assert!(prompt.contains("KEEP01") && prompt.len() < 40 * schema.to_string().len());
}

#[test]
fn a_template_may_expect_absent_tools_to_be_undefined() {
    let source = "{%- set count = tools | length if tools is defined else 0 -%}\n\
        {%- for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}\
        {% if m.role == 'system' and count %}{{ tools | tojson }}{% endif %}<|im_end|>\n\
        {% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}";
    let (model, mut with_tools) = (load(source), input(&as_pydantic_writes_it()));
    let mut empty = with_tools.clone();
    empty["tools"] = json!([]);
    let expected = jinja2(&[source], &[with_tools.clone(), empty.clone()]).remove(0);
    empty["tools"] = Value::Null;
    assert_eq!(render(&model, &with_tools).unwrap(), expected[0]["text"]);
    assert_eq!(render(&model, &empty).unwrap(), expected[1]["text"]);

    // It shows tools only in a system message.
    with_tools["messages"].as_array_mut().unwrap().remove(0);
    assert!(render(&model, &with_tools).unwrap().contains("KEEP04"));
}
