//! The ways to write arguments, and the parser against the grammar on random outputs.

use serde_json::{Value, json};

use super::{one_tool, read};
use crate::testing::TextSampler;
use crate::{ErrorKind, Grammar, ToolChoice, ToolEvent, ToolFormat, Tools, Vocabulary};

/// The built-in formats, and one for each thing that only derived formats have.
pub(super) fn formats() -> Vec<ToolFormat> {
    let own = json!([
        {
            "start": "\n<calls>", "calls": ["<call {name} n={index}>{arguments}\n</call>"],
            "separator": "", "end": "</calls>", "argument_separator": "\n",
            "argument": "<p name=\"{name}\" string=\"{type}\">{value}</p>",
            "types": {"string": "true", "number": "false", "boolean": "false", "null": "false", "array": "false", "object": "false"},
        },
        {
            "start": "<f ", "calls": ["{name}>{arguments}</f>"], "python": true,
            "argument": "<p {name}>{value}</p>", "strings": ["{text}", "<![CDATA[{text}]]>"],
        },
        {
            "start": "<py>[", "calls": ["{name}({arguments})"], "separator": ", ", "end": "]",
            "argument": "{name}={value}", "argument_separator": ", ", "python": true,
            "strings": ["'{text}'", "{quoted}"],
        },
        {
            "start": "<py>[", "calls": ["{name}({arguments})"], "separator": ", ", "end": "]",
            "argument": "{name}={value}", "argument_separator": ", ", "python": true,
            "strings": ["{quoted}", "{text}"],
        },
        {"start": "<x>", "calls": ["{name}|{arguments}</x>"], "argument": "<{name}>{value}</{name}>"},
        {
            "calls": ["{name}\n{arguments}"], "separator": ">>>", "python": true,
            "answer": "all\n", "answer_end": ">>done", "preamble": "all\n{text}>>>",
        },
        {"start": "<sep>", "calls": ["call {name}{arguments}"], "answer_end": "<sep>\n"},
    ]);
    let built_in = ToolFormat::NAMES.iter().map(|name| ToolFormat::named(name).unwrap());
    built_in.chain(serde_json::from_value::<Vec<_>>(own).unwrap()).collect()
}

/// The text and each call's name and arguments, from the events for pieces of random lengths.
pub(super) fn stream(tools: &Tools, format: &ToolFormat, output: &str, seed: u64) -> Value {
    let (mut parser, mut rng) = (tools.parser(format).unwrap(), fastrand::Rng::with_seed(seed));
    let (mut symbols, mut events) = (output.chars().peekable(), Vec::new());
    while symbols.peek().is_some() {
        let piece: String = symbols.by_ref().take(rng.usize(1..5)).collect();
        events.extend(parser.push(&piece).unwrap_or_else(|error| panic!("{output:?}: {error}")));
    }
    let (mut text, mut calls) = (String::new(), Vec::new());
    for event in events.into_iter().chain(parser.end().unwrap()) {
        match event {
            ToolEvent::Text(piece) => text += &piece,
            ToolEvent::Call { id, name, .. } => calls.push((id, name, String::new())),
            ToolEvent::Arguments(piece) => calls.last_mut().unwrap().2 += &piece,
        }
    }
    assert!(calls.iter().map(|call| &call.0).eq(parser.calls().iter().map(|call| &call.id)));
    let calls = calls.iter().map(|(_, name, json)| json!([name, json.parse::<Value>().unwrap()]));
    json!([text, calls.collect::<Value>()])
}

#[test]
fn samples_are_valid_and_stream_as_they_parse() {
    let small = json!({"type": "integer", "minimum": -9, "maximum": 99});
    let schemas = json!({
        "f": {
            "properties": {
                "s": {"type": "string", "maxLength": 6},
                "p": {"type": "string", "pattern": "^['\"\\\\<>/p,)\\]\n\u{1}]{0,5}$"},
                "n": {"anyOf": [small, {"type": ["string", "null", "boolean"], "maxLength": 4}]},
                "t": {"$ref": "#/$defs/tree"},
            },
            "$defs": {"tree": {
                "type": "object",
                "properties": {
                    "a:b": {"enum": ["it's", "<|\"|>", null, true, 1]},
                    "kids": {"type": "array", "items": {"$ref": "#/$defs/tree"}, "maxItems": 2},
                },
                "additionalProperties": {"type": "string", "maxLength": 3},
            }},
        },
        "f3": {"type": "object", "oneOf": [
            {"properties": {"k": {"const": "a"}, "v": {"anyOf": [small, {"type": "null"}]}}, "required": ["k", "v"]},
            {"properties": {"k": {"const": "b"}, "v": {"enum": ["1", "None", "true", null]}}, "required": ["k", "v"]},
        ]},
        "f2": {
            "properties": {"set": {"type": "array", "items": {"enum": ["x", "y]", 1]}, "uniqueItems": true}},
            "additionalProperties": {"anyOf": [small, {"type": "string", "maxLength": 3}]},
        },
    });
    let list = schemas.as_object().unwrap().iter();
    let list = list.map(|(name, schema)| json!({"name": name, "parameters": schema})).collect();
    let tools = Tools::from_json(&list).unwrap();
    for format in formats() {
        let mut calls = 0;
        for (choice, seeds) in [(ToolChoice::Required, 0..60), (ToolChoice::Auto, 60..90)] {
            let tools = tools.clone().choice(choice);
            let grammar = Grammar::tools(&tools, &format, &Vocabulary::bytes()).unwrap();
            let mut sampler = TextSampler::new(&grammar).unwrap().max_len(300);
            for seed in seeds {
                let output = sampler.sample(seed).unwrap();
                let parsed = tools.parse(&format, &output);
                let (text, parsed) = parsed.unwrap_or_else(|error| panic!("{output:?}: {error}"));
                for call in &parsed {
                    assert!(
                        jsonschema::is_valid(&schemas[&call.name], &Value::from(&call.arguments)),
                        "{output:?}"
                    );
                }
                let whole: Value =
                    parsed.iter().map(|one| json!([one.name, one.arguments])).collect();
                assert_eq!(
                    stream(&tools, &format, &output, seed),
                    json!([text, whole]),
                    "{output:?}"
                );
                calls += parsed.len();
            }
        }
        assert!(calls >= 60);
    }
}

#[test]
fn python_and_gemma_values_become_json() {
    let tools = one_tool(json!({"properties": {"x": {}}}));
    let python =
        |value: &str| ("lfm2", format!("<|tool_call_start|>[f(x={value})]<|tool_call_end|>"));
    let gemma = |value: &str| {
        ("gemma4", format!("<|tool_call>call:f{{x:{}}}<tool_call|>", value.replace('`', "<|\"|>")))
    };
    for ((name, output), expected) in [
        (python(r#"'a\'"\x41\u00e9\U0001f980\n'"#), Some(json!("a'\"Aé🦀\n"))),
        (
            python(r#"{'k': [True, None, false], "j": 'v'}"#),
            Some(json!({"k": [true, null, false], "j": "v"})),
        ),
        (python("-1.5e3"), Some(json!(-1500.0))),
        (python(r"'\ud800'"), None),
        (python("word"), None),
        (gemma("`a\"\\n\n`"), Some(json!("a\"\\n\n"))),
        (
            gemma("{a b:[``,None,null],`c: d`:{}}"),
            Some(json!({"a b": ["", null, null], "c: d": {}})),
        ),
        (gemma("\"json\""), None),
    ] {
        let turn = read(&tools, &ToolFormat::named(name).unwrap(), &output);
        assert_eq!(turn.map(|turn| turn[1][0][1]["x"].clone()), expected, "{output}");
    }
}

#[test]
fn distinct_items_are_written_as_json_with_a_warning() {
    let tools = one_tool(json!({"properties": {"x": {"type": "array", "uniqueItems": true}}}));
    let gemma = ToolFormat::named("gemma4").unwrap();
    let grammar = Grammar::tools(&tools, &gemma, &Vocabulary::bytes()).unwrap();
    assert!(grammar.warnings()[0].to_string().contains("/properties/x/uniqueItems"));
    let accepts =
        |list| read(&tools, &gemma, &format!("<|tool_call>call:f{{x:{list}}}<tool_call|>"));
    assert!(accepts(r#"["a","b"]"#).is_some() && accepts(r#"["a","a"]"#).is_none());
}

#[test]
fn a_type_in_the_tag_tells_a_string_from_a_number() {
    let tools = one_tool(json!({"properties": {"x": {"type": ["string", "integer"]}}}));
    let format = &formats()[ToolFormat::NAMES.len()];
    let value = |is_string, value| {
        let output = format!(
            "<calls><call f n=0><p name=\"x\" string=\"{is_string}\">{value}</p>\n</call></calls>"
        );
        read(&tools, format, &output).map(|turn| turn[1][0][1]["x"].clone())
    };
    assert_eq!(
        [value(true, "7"), value(false, "7"), value(false, "a")],
        [Some(json!("7")), Some(json!(7)), None]
    );
}

#[test]
fn gpt_oss_may_speak_before_a_call_in_any_of_its_forms() {
    let (tools, format) =
        (one_tool(json!({"properties": {}})), ToolFormat::named("gpt-oss").unwrap());
    let output = "<|channel|>commentary<|message|>I'll look.<|end|><|start|>assistant\
                  <|channel|>analysis to=functions.f<|message|>{}";
    assert_eq!(read(&tools, &format, output), Some(json!(["I'll look.", [["f", {}]]])));
    assert_eq!(read(&tools, &format, "<|channel|>final<|message|>No."), Some(json!(["No.", []])));
    assert_eq!(read(&tools, &format, "No."), None);
}

#[test]
fn a_format_that_could_be_misread_is_refused() {
    let tools = one_tool(json!({}));
    for fault in [
        json!({"calls": ["{name}:{index}{arguments}"]}),
        json!({"quote": "\""}),
        json!({"quote": "`", "python": true}),
        json!({"argument": "{name}={value}"}),
        json!({"argument": "<{name} {type}{value}>", "types": {"null": "str"}}),
        json!({"argument": "<{name} {value}>", "types": {"text": "t"}}),
        json!({"argument": "<{name} {value}>", "strings": ["[{text}]"]}),
        json!({"strings": ["{quoted}"]}),
        json!({"preamble": "<a>{text}</a>"}),
    ] {
        let mut format = json!({"start": "<c>", "calls": ["{name}({arguments})"]});
        format.as_object_mut().unwrap().extend(fault.as_object().unwrap().clone());
        let grammar =
            Grammar::tools(&tools, &serde_json::from_value(format).unwrap(), &Vocabulary::bytes());
        assert_eq!(grammar.unwrap_err().kind(), ErrorKind::InvalidArgument, "{fault}");
    }
    let addressed = &formats()[ToolFormat::NAMES.len() + 5];
    let all = Tools::from_json(&json!([{"name": "all"}])).unwrap();
    let error = Grammar::tools(&all, addressed, &Vocabulary::bytes()).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn a_format_is_stored_without_the_fields_that_it_does_not_use() {
    let stored = json!(ToolFormat::hermes());
    let fields = ["start", "calls", "separator", "end", "argument", "answer"];
    assert!(stored.as_object().unwrap().keys().eq(fields));
    for format in formats() {
        assert_eq!(serde_json::from_value::<ToolFormat>(json!(format)).unwrap(), format);
    }
}
