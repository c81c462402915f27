mod requests;
mod styles;
mod values;

use serde_json::{Value, json};

use crate::testing::find_mismatch;
use crate::{ErrorKind, Grammar, Matcher, Place, ToolChoice, ToolFormat, Tools, Vocabulary};

fn matcher(tools: &Tools, format: &ToolFormat) -> Matcher {
    let vocabulary = Vocabulary::bytes();
    Matcher::new(&vocabulary, &Grammar::tools(tools, format, &vocabulary).unwrap()).unwrap()
}

/// The text and the calls, if the grammar matches the output.
fn read(tools: &Tools, format: &ToolFormat, output: &str) -> Option<Value> {
    find_mismatch(&mut matcher(tools, format), output).unwrap().is_none().then(|| {
        let (text, calls) = tools.parse(format, output).unwrap();
        json!([
            text,
            calls.iter().map(|call| json!([call.name, call.arguments])).collect::<Value>()
        ])
    })
}

fn one_tool(parameters: Value) -> Tools {
    Tools::from_json(&json!([{"name": "f", "parameters": parameters}])).unwrap()
}

#[test]
fn the_choice_decides_what_may_be_written() {
    let tools = Tools::from_json(&json!([{"name": "f"}, {"name": "g"}])).unwrap();
    let call =
        |name| format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {{}}}}\n</tool_call>");
    let outputs = [
        "Hi <tool".into(),
        call("f"),
        call("g"),
        format!("Hm.\n{}", call("f")),
        format!("{}\n{}", call("f"), call("f")),
    ];
    for (tools, expected) in [
        (tools.clone(), [true; 5]),
        (tools.clone().parallel(false), [true, true, true, true, false]),
        (tools.clone().choice(ToolChoice::Required), [false, true, true, false, true]),
        (tools.clone().choice(ToolChoice::None), [true, false, false, false, false]),
        (tools.clone().choice(ToolChoice::Named("f".into())), [false, true, false, false, false]),
    ] {
        assert_eq!(
            outputs.each_ref().map(|text| read(&tools, &ToolFormat::hermes(), text).is_some()),
            expected
        );
    }
    assert_eq!(read(&tools, &ToolFormat::hermes(), &outputs[3]), Some(json!(["Hm.", [["f", {}]]])));
    assert_eq!(read(&tools, &ToolFormat::hermes(), "<tool_call> no"), None);
    assert_eq!(
        tools.parse(&ToolFormat::hermes(), &call("f")[..30]).unwrap_err().kind(),
        ErrorKind::InvalidArgument
    );
}

#[test]
fn a_request_or_an_mcp_response_is_a_list_too() {
    let list = json!([{"name": "f", "input_schema": {"type": "object"}}]);
    let named = json!({"type": "function", "function": {"name": "f"}});
    let tools = Tools::from_json(
        &json!({"tools": list, "tool_choice": named, "parallel_tool_calls": false}),
    )
    .unwrap();
    assert_eq!((tools.choice, tools.parallel), (ToolChoice::Named("f".into()), false));
    assert_eq!(Tools::from_json(&json!({"result": {"tools": list}})).unwrap().list.len(), 1);
}

#[test]
fn faults_are_placed_in_the_list() {
    let bad_minimum = json!({"properties": {"n": {"minimum": "1"}}});
    for (list, pointer) in [
        (json!(3), ""),
        (json!([{"name": "f"}, {}]), "/1"),
        (json!([{"name": "f"}, {"name": "f"}]), "/1"),
        (json!({"tools": [], "tool_choice": "maybe"}), "/tool_choice"),
        (json!([{"name": "f", "inputSchema": {"type": "string"}}]), "/0/inputSchema"),
        (
            json!([{"function": {"name": "f", "parameters": bad_minimum}}]),
            "/0/function/parameters/properties/n/minimum",
        ),
    ] {
        let grammar = Tools::from_json(&list)
            .and_then(|tools| Grammar::tools(&tools, &ToolFormat::hermes(), &Vocabulary::bytes()));
        assert_eq!(grammar.unwrap_err().place(), Some(&Place::in_json(pointer)));
    }
}

#[test]
fn a_user_can_write_a_format() {
    let format = json!({"start": "CALL ", "calls": ["{name}({arguments})"], "separator": "; ", "end": ".", "argument": "[[{name}={value}]]"});
    let format: ToolFormat = serde_json::from_value(format).unwrap();
    let tools = one_tool(json!({"properties": {"s": {"type": "string"}, "l": {"type": "array"}}}));
    let expected = json!(["So", [["f", {"l": [[1]], "s": "a]b"}], ["f", {}]]]);
    assert_eq!(read(&tools, &format, "So CALL f([[l=[[1]]]][[s=a]b]]); f()."), Some(expected));
    assert_eq!(
        read(&tools, &format, "CALL f([[s=a]]])."),
        None,
        "the tag would close one character early"
    );

    for faulty in [
        ToolFormat::new("<", "{name}"),
        ToolFormat::new("<", "{arguments}{name}"),
        ToolFormat::new("", "{name}{arguments}"),
    ] {
        assert_eq!(
            Grammar::tools(&tools, &faulty, &Vocabulary::bytes()).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
    }
}

#[test]
fn unquoted_values_get_their_schemas_types() {
    let qwen = ToolFormat::named("qwen3.5").unwrap();
    for (schema, raw, expected) in [
        (json!({"type": "string"}), "null", Some(json!("null"))),
        (json!({"type": "string"}), "a\n</parameter>", None),
        (json!({"type": ["string", "null"]}), "None", Some(json!(null))),
        (json!({"type": ["string", "null"]}), "7", Some(json!("7"))),
        (json!({"type": ["string", "integer"], "maximum": 5}), "5", Some(json!(5))),
        (json!({"type": ["string", "integer"], "maximum": 5}), "7", None),
        (json!({"type": "string", "pattern": "^\"\\d\n$"}), "\"1\n", Some(json!("\"1\n"))),
        (json!({"type": "string", "maxLength": 2}), "abc", None),
        (json!({"type": "string", "format": "date"}), "2024-02-30", None),
        (json!({"type": "boolean"}), "true", Some(json!(true))),
        (json!({}), "{\"a\": 1}", Some(json!({"a": 1}))),
    ] {
        let tools =
            one_tool(json!({"properties": {"x": {"$ref": "#/$defs/x"}}, "$defs": {"x": schema}}));
        let output = format!(
            "<tool_call>\n<function=f>\n<parameter=x>\n{raw}\n</parameter>\n</function>\n</tool_call>"
        );
        assert_eq!(
            read(&tools, &qwen, &output).map(|turn| turn[1][0][1]["x"].clone()),
            expected,
            "{raw}"
        );
    }
}

/// Random outputs of every format parse, and their arguments validate, whatever the names hold.
#[test]
fn every_output_parses_into_valid_calls() {
    let odd = "a\"b\\ {name} </tool_call>[ARGS]\u{1}é";
    let schemas = [
        (
            "a",
            json!({"properties": {odd: {"type": "string"}, "n": {"type": ["integer", "string"], "maximum": 9, "minimum": 0}}, "required": [odd]}),
        ),
        (
            odd,
            json!({"properties": {"l": {"type": "array", "items": {"enum": [1, "x"]}}}, "additionalProperties": {"type": ["boolean", "string"]}}),
        ),
        (
            "a[ARGS]",
            json!({"oneOf": [
                {"properties": {"v": {"type": "string"}, "k": {"const": "s"}}, "required": ["k", "v"]},
                {"properties": {"v": {"enum": [null, 2]}, "k": {"const": "n"}}, "required": ["k", "v"]},
            ]}),
        ),
    ];
    let list: Value =
        schemas.iter().map(|(name, schema)| json!({"name": name, "parameters": schema})).collect();
    let tools = Tools::from_json(&list).unwrap().choice(ToolChoice::Required);
    let mut rng = fastrand::Rng::with_seed(1);
    for format in ToolFormat::NAMES.iter().map(|name| ToolFormat::named(name).unwrap()) {
        let (mut matcher, mut called) =
            (matcher(&tools, &format), std::collections::HashSet::new());
        for _ in 0..60 {
            matcher.reset();
            matcher.set_budget(Some(rng.usize(200..400))).unwrap();
            while !matcher.is_finished() {
                let allowed: Vec<_> = matcher.compute_mask().unwrap().iter().collect();
                let closer = rng
                    .choice(b"\"\n<>/")
                    .map(|&byte| byte.into())
                    .filter(|token| allowed.contains(token));
                matcher.consume(closer.or(rng.choice(allowed)).unwrap()).unwrap();
            }
            let output = String::from_utf8(
                matcher.tokens().iter().filter_map(|&token| u8::try_from(token).ok()).collect(),
            )
            .unwrap();
            let (_, calls) =
                tools.parse(&format, &output).unwrap_or_else(|error| panic!("{output:?}: {error}"));
            for call in calls {
                let (_, schema) = schemas.iter().find(|(name, _)| *name == call.name).unwrap();
                assert!(
                    call.arguments.is_object()
                        && jsonschema::is_valid(schema, &Value::from(&call.arguments)),
                    "{output:?}"
                );
                called.insert(call.name);
            }
        }
        assert_eq!(called.len(), schemas.len());
    }
}

/// Work is counted, not timed: ten times the input may take a little over ten times the steps.
#[test]
fn work_grows_in_step_with_the_list() {
    let work = |format: &ToolFormat, tools: usize, parameters: usize| {
        let tool = |index| {
            let kinds = [
                json!({"type": "string"}),
                json!({"type": "integer"}),
                json!({"enum": ["a", index]}),
            ];
            let properties =
                (0..parameters).map(|at| (format!("field_{index}_{at}"), kinds[at % 3].clone()));
            json!({"name": format!("tool_{index}"), "parameters": {"type": "object", "properties": properties.collect::<Value>()}})
        };
        let tools = Tools::from_json(&(0..tools).map(tool).collect()).unwrap();
        let grammar = Grammar::tools(&tools, format, &Vocabulary::bytes()).unwrap();
        grammar.rules().unwrap().fuel.spent()
    };
    for format in [ToolFormat::hermes(), ToolFormat::named("qwen3.5").unwrap()] {
        assert!(work(&format, 500, 5) < 12 * work(&format, 50, 5));
        assert!(work(&format, 21, 109) < 12 * work(&format, 21, 11));
    }
}
