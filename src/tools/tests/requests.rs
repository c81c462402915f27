//! Each vendor's way to list tools, and tools beside a grammar.

use serde_json::{Value, json};

use super::read;
use super::styles::{formats, stream};
use crate::testing::TextSampler;
use crate::{Grammar, ToolCall, ToolChoice, ToolFormat, Tools, Vocabulary};

fn case(name: &str) -> Tools {
    let path = format!("{}/tests/cases/requests/{name}.json", env!("CARGO_MANIFEST_DIR"));
    std::fs::read_to_string(path).unwrap().parse().unwrap()
}

fn call(name: &str, arguments: Value) -> String {
    format!("<tool_call>\n{{\"name\": \"{name}\", \"arguments\": {arguments}}}\n</tool_call>")
}

fn takes(tools: &Tools, output: &str) -> bool {
    read(tools, &ToolFormat::hermes(), output).is_some()
}

#[test]
fn every_vendors_schema_is_enforced() {
    let schema =
        json!({"type": "object", "properties": {"port": {"type": "string"}}, "required": ["port"]});
    let tide = json!({"name": "tide", "parameters": schema});
    let lists = [
        json!([{"functionDeclarations": [tide], "googleSearch": {}}]),
        json!({"tools": [{"function_declarations": [tide]}]}),
        json!({"functionDeclarations": [tide]}),
        json!({"functions": [tide]}),
        json!({"toolConfig": {"tools": [{"toolSpec": {"name": "tide", "inputSchema": {"json": schema}}}, {"cachePoint": {}}]}}),
        json!([{"type": "custom", "name": "tide", "input_schema": schema}]),
    ];
    let cases = ["anthropic-single-call", "gemini-json-schema", "hosted-tool", "tools-and-format"];
    for tools in lists.iter().map(|list| Tools::from_json(list).unwrap()).chain(cases.map(case)) {
        assert!(takes(&tools, &call("tide", json!({"port": "Oslo"}))), "{tools:?}");
        assert!(!takes(&tools, &call("tide", json!({}))), "{tools:?}");
    }
}

#[test]
fn a_hosted_tool_is_left_out_with_a_warning() {
    assert!(
        case("hosted-tool").warnings()[0].to_string().starts_with("at /1: the tool \"web_search\"")
    );
    let list =
        json!([{"type": "bash_20250124", "name": "bash"}, {"codeExecution": {}}, {"name": "bash"}]);
    let tools = Tools::from_json(&list).unwrap();
    let grammar = Grammar::tools(&tools, &ToolFormat::hermes(), &Vocabulary::bytes()).unwrap();
    assert_eq!((tools.list.len(), grammar.warnings().len()), (1, 2));
}

#[test]
fn an_unknown_shape_is_an_error_that_names_the_tool() {
    let grammar =
        |syntax, definition| json!({"type": "grammar", "syntax": syntax, "definition": definition});
    for tool in [
        json!({"name": "odd", "args": {"type": "object"}}),
        json!({"type": "function", "function": {"name": "odd", "parameter_definitions": {}}}),
        json!({"type": "plugin", "name": "odd"}),
        json!({"type": "odd"}),
        json!({"name": "odd", "parameters": {"type": "object"}, "input_schema": {}}),
        json!({"type": "custom", "name": "odd", "format": grammar("peg", "a")}),
        json!({"type": "custom", "name": "odd", "format": grammar("regex", "(")}),
    ] {
        let error = Tools::from_json(&json!([tool])).unwrap_err();
        assert!(
            error.to_string().starts_with("at /0") && error.message().contains("\"odd\""),
            "{error}"
        );
    }
}

#[test]
fn each_vendors_choice_is_read() {
    let list = json!([{"name": "f"}, {"name": "g"}]);
    let (f, g) = (call("f", json!({})), call("g", json!({})));
    let outputs = ["Hi".to_owned(), format!("{f}\n{f}"), f, g];
    let only_f = json!([{"type": "function", "function": {"name": "f"}}]);
    for (mut request, expected) in [
        (
            json!({"tool_choice": {"type": "any", "disable_parallel_tool_use": true}}),
            [false, false, true, true],
        ),
        (
            json!({"tool_choice": {"type": "allowed_tools", "mode": "auto", "tools": [{"name": "f"}]}}),
            [true, true, true, false],
        ),
        (
            json!({"tool_choice": {"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": only_f}}}),
            [false, true, true, false],
        ),
        (
            json!({"toolConfig": {"functionCallingConfig": {"mode": "ANY", "allowedFunctionNames": ["g"]}}}),
            [false, false, false, true],
        ),
        (json!({"toolConfig": {"toolChoice": {"any": {}}}}), [false, true, true, true]),
        (
            json!({"toolConfig": {"toolChoice": {"tool": {"name": "f"}}}}),
            [false, false, true, false],
        ),
        (json!({"function_call": "none"}), [true, false, false, false]),
    ] {
        request["tools"] = list.clone();
        let tools = Tools::from_json(&request).unwrap();
        assert_eq!(outputs.each_ref().map(|output| takes(&tools, output)), expected, "{request}");
    }
    let unknown = json!({"tools": list, "tool_choice": {"type": "allowed_tools", "tools": ["h"]}});
    assert!(Tools::from_json(&unknown).unwrap_err().message().contains("\"h\""));
}

#[test]
fn a_namespace_is_in_the_name_that_the_model_writes() {
    let tools = case("namespace");
    let (_, calls) = tools.parse(&ToolFormat::hermes(), &call("sea.moon", json!({}))).unwrap();
    assert_eq!((&*calls[0].name, calls[0].namespace.as_deref()), ("moon", Some("sea")));
    assert!(
        !takes(&tools, &call("sea.tide", json!({}))) && !takes(&tools, &call("sea", json!({})))
    );
    for name in ["moon", "sea.moon"] {
        let named = tools.clone().choice(ToolChoice::Named(name.into()));
        assert!(takes(&named, &call("sea.moon", json!({}))));
    }
}

#[test]
fn a_custom_tools_input_matches_its_grammar_in_every_format() {
    let format = json!({"type": "grammar", "grammar": {"syntax": "regex", "definition": "say \"[a\\\\\n]{2}\""}});
    let regex = Tools::from_json(
        &json!([{"type": "custom", "custom": {"name": "dial", "format": format}}]),
    );
    let lark = "start: \"[\" (WORD \";\")+ /(.*)/ \"\\n\"\nWORD: /[aé-ë日🦀]{1,3}/\n%ignore \" \"";
    let format = json!({"type": "grammar", "syntax": "lark", "definition": lark});
    let lark =
        Tools::from_json(&json!([{"type": "custom", "name": "dial", "format": format}])).unwrap();
    assert!(takes(&lark, &call("dial", json!({"input": "[ é日🦀; a;\"ж\"\n"}))));
    assert!(!takes(&lark, &call("dial", json!({"input": "[ì;\n"}))));
    let cases =
        [(regex.unwrap(), "^say \"[a\\\\\n]{2}\"$"), (case("custom-tool"), "^ext [0-9]{3}$")];
    for (tools, pattern) in cases {
        let tools = tools.choice(ToolChoice::Named("dial".into()));
        let schema = json!({"properties": {"input": {"type": "string", "pattern": pattern}}, "required": ["input"]});
        for format in formats() {
            let grammar = Grammar::tools(&tools, &format, &Vocabulary::bytes()).unwrap();
            let mut sampler = TextSampler::new(&grammar).unwrap();
            for output in (0..5).map(|seed| sampler.sample(seed).unwrap()) {
                let (_, calls) = tools.parse(&format, &output).unwrap();
                assert!(
                    jsonschema::is_valid(&schema, &Value::from(&calls[0].arguments)),
                    "{output:?}"
                );
            }
        }
    }
    let free = Tools::from_json(&json!([{"type": "custom", "name": "f"}])).unwrap();
    assert!(
        takes(&free, &call("f", json!({"input": "any"}))) && !takes(&free, &call("f", json!({})))
    );
}

#[test]
fn tools_and_a_grammar_give_a_call_or_an_answer_that_matches() {
    let answer = Grammar::json_schema(&json!({"type": "object", "required": ["name"]})).unwrap();
    let tools = case("hosted-tool").answer(&answer);
    let tide = call("tide", json!({"port": "Oslo"}));
    let outputs = [&tide, r#"{"name": "<tool_call>"}"#, "{}", "Hi", &format!("Hm. {tide}")];
    assert_eq!(outputs.map(|output| takes(&tools, output)), [true, true, false, false, false]);

    // In Llama 3's format an answer can begin as a call does. It is a call only if it is a valid one.
    let llama = ToolFormat::named("llama3").unwrap();
    for (output, is_call) in [
        (r#"{"name": "tide", "parameters": {"port": "Oslo"}}"#, true),
        (r#"{"name": "tide", "parameters": {"port": 1}}"#, false),
        (r#"{"name": "Ann"}"#, false),
    ] {
        let expected =
            if is_call { json!(["", [["tide", {"port": "Oslo"}]]]) } else { json!([output, []]) };
        assert_eq!(read(&tools, &llama, output).as_ref(), Some(&expected));
        assert_eq!(stream(&tools, &llama, output, 1), expected);
    }

    let tools = tools.answer(&Grammar::regex("yes|no").unwrap());
    for format in formats() {
        let grammar = Grammar::tools(&tools, &format, &Vocabulary::bytes()).unwrap();
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(200);
        let turns =
            (0..20).map(|seed| stream(&tools, &format, &sampler.sample(seed).unwrap(), seed));
        let (answers, calls): (Vec<_>, Vec<_>) = turns.partition(|turn| turn[1] == json!([]));
        assert!(
            !answers.is_empty() && answers.iter().all(|turn| turn[0] == "yes" || turn[0] == "no")
        );
        assert!(!calls.is_empty() && calls.iter().all(|turn| turn[0] == ""));
    }
}

#[test]
fn an_answer_that_llguidances_lexer_would_refuse_is_an_error() {
    let answer = Grammar::lark("start: /[a-z]+/ \"x\" /[0-9]/\n%ignore \" \"").unwrap();
    let tools = case("hosted-tool").answer(&answer);
    assert!(takes(&tools, "ab x 1") && !takes(&tools, " ab x 1") && !takes(&tools, "ab x"));
    assert!(tools.parse(&ToolFormat::hermes(), "abx1").unwrap_err().message().contains("match"));
}

#[test]
fn a_call_reads_back_with_every_digit() {
    let text = r#"{"id":"1","name":"f","arguments":{"n":100000000000000000001},"namespace":"sea"}"#;
    let call: ToolCall = serde_json::from_str(text).unwrap();
    assert_eq!(serde_json::to_string(&call).unwrap(), text);

    #[derive(serde::Deserialize)]
    #[serde(tag = "kind")]
    enum Saved {
        Call(ToolCall),
    }
    let Saved::Call(inner) =
        serde_json::from_str(&text.replacen('{', r#"{"kind":"Call","#, 1)).unwrap();
    // serde's buffer rounds.
    assert_eq!(inner.arguments, Value::from(call.arguments));
}

#[test]
#[cfg(feature = "schemars")]
fn a_tool_from_a_type_gives_values_of_that_type() {
    #[derive(serde::Deserialize, schemars::JsonSchema)]
    #[allow(dead_code, reason = "it is only deserialised")]
    struct Order {
        count: u8,
        serial: u128,
        note: Option<char>,
        sizes: std::collections::BTreeMap<u16, f32>,
    }
    let tools = Tools::default().with_type::<Order>("order").unwrap().choice(ToolChoice::Required);
    assert!(tools.clone().with_type::<Order>("order").is_err());
    for format in ["hermes", "qwen3.5", "gemma4"].map(|name| ToolFormat::named(name).unwrap()) {
        let grammar = Grammar::tools(&tools, &format, &Vocabulary::bytes()).unwrap();
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(400);
        for output in (0..20).map(|seed| sampler.sample(seed).unwrap()) {
            let (_, calls) = tools.parse(&format, &output).unwrap();
            calls[0].arguments_as::<Order>().unwrap_or_else(|error| panic!("{output:?}: {error}"));
            assert!(calls[0].arguments_as::<Vec<u8>>().is_err());
        }
    }
}
