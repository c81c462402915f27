//! Quotes in a request: their sources, their repairs, and their places.

use serde_json::{Value, json};
use tokenmask::chat::Message;
use tokenmask::turn::{Finish, Generation, Request};
use tokenmask::{Grammar, SchemaOptions, ToolChoice, ToolFormat, Tools};

use crate::model::{run, tokenizer};
use crate::values::{faults, stream};

const TEXT: &str = "Café: Ola Nordmann flew to New\n  York and Paris, for $1,240.50.";

fn quote() -> Value {
    json!({"type": "string", "x-quote": true})
}

fn asking(schema: &Value) -> Request {
    Request::prompt(TEXT).grammar(&Grammar::json_schema(schema).unwrap())
}

/// The result on a model that wants `wanted`, and would go on from any start of `then`.
fn answer(request: &Request, wanted: &str, then: &str) -> Generation {
    let answers = [(wanted, 1.0), (then, 1e-3)];
    let (streamed, whole) =
        (stream(request, &answers).0, stream(&request.clone().stream(false), &answers).0);
    assert_eq!((&streamed.raw, &streamed.repaired), (&whole.raw, &whole.repaired));
    whole
}

#[test]
fn results_say_where_each_quote_is() {
    let fields = json!({"a/b": quote(), "cost": {"type": "number", "x-quote": true}, "free": {}});
    let wanted = r#"{"a/b": "New York", "cost": 1240.50, "free": "Paris"}"#;
    let generation = run(asking(&json!({"properties": fields})).system("Be brief."), wanted);
    assert_eq!((&*generation.text, generation.repaired.len()), (wanted, 0));
    let found = generation.quotes.iter().map(|(pointer, span)| {
        let by_characters = String::from_iter(TEXT.chars().take(span.end).skip(span.start));
        assert_eq!(by_characters, TEXT[span.start_byte..span.end_byte]);
        format!("{pointer} {} {by_characters}", span.source)
    });
    let expected = ["/a~1b messages[1] New\n  York", "/cost messages[1] 1,240.50"];
    assert_eq!(Vec::from_iter(found), expected);
}

#[test]
fn the_source_is_the_schemas_or_the_builders_or_what_the_model_was_told() {
    let tools = Tools::from_json(&json!([{"name": "f"}])).unwrap();
    let call = "<tool_call>\n{\"name\": \"f\", \"arguments\": {}}\n</tool_call>";
    let (_, calls) = tools.parse(&ToolFormat::hermes(), call).unwrap();
    let messages = [
        Message::system("rule"),
        Message::user("question"),
        Message::assistant("guess"),
        Message::tool_result(&calls[0], "result"),
    ];
    let given = Grammar::builder().schema_options(SchemaOptions::default().source("file", "given"));
    let own = json!({"type": "string", "x-quote": true, "x-source": "secret"});
    for (grammar, allowed) in [
        (Grammar::json_schema(&quote()), &["question", "result"][..]),
        (given.json_schema(&quote()), &["given"]),
        (given.json_schema(&own), &["secret"]),
    ] {
        let request = Request::messages(messages.clone()).grammar(&grammar.unwrap());
        assert!(!tokenizer().decode(&request.tokenize(tokenizer()).unwrap()).contains("secret"));
        let is_kept = |word: &&str| {
            let generation = run(request.clone(), &format!("{word:?}"));
            generation.text == format!("{word:?}") && generation.finish == Finish::Stop
        };
        let words = ["rule", "question", "guess", "result", "given", "secret"];
        assert_eq!(Vec::from_iter(words.into_iter().filter(is_kept)), allowed);
    }
}

#[test]
fn an_invented_value_is_mended_or_left_out() {
    let nullable = json!({"anyOf": [quote(), {"type": "null"}]});
    let item = json!({"properties": {"name": quote(), "n": {}}, "required": ["name"]});
    let request = asking(&json!({"properties": {
        "a": quote(), "b": quote(), "c": quote(), "maybe": nullable,
        "n": {"type": "number", "x-quote": true},
        "list": {"type": "array", "items": quote()},
        "items": {"type": "array", "items": item},
    }}));
    for (wanted, expected, repaired) in [
        (r#"{"a": "new-york", "b": "Paris"}"#, r#"{"a": "New York", "b": "Paris"}"#, &["/a"][..]),
        (r#"{"a": "Ola Nordman"}"#, r#"{"a": "Ola Nordmann"}"#, &["/a"]),
        (r#"{"a": "New\n  York"}"#, r#"{"a": "New York"}"#, &["/a"]),
        (r#"{"maybe": "New Delhi", "a": "Ola"}"#, r#"{"maybe": null, "a": "Ola"}"#, &["/maybe"]),
        (r#"{"maybe": ""}"#, r#"{"maybe": null}"#, &["/maybe"]),
        (r#"{"a": "Rome", "b": null, "c": "Paris"}"#, r#"{"c": "Paris"}"#, &["/a", "/b"]),
        (
            r#"{"a": "Ola", "b": "Rome", "c": "paris"}"#,
            r#"{"a": "Ola", "c": "Paris"}"#,
            &["/b", "/c"],
        ),
        (r#"{"a": "Ola", "b": "Par"}"#, r#"{"a": "Ola"}"#, &["/b"]),
        (r#"{"a": "Rome", "list": []}"#, r#"{"list": []}"#, &["/a"]),
        (r#"{"n": 124, "a": "Ola"}"#, r#"{"a": "Ola"}"#, &["/n"]),
        (r#"{"n": 1,240.50}"#, r#"{"n": 1240.50}"#, &["/n"]),
        (r#"{"n": 1240.5, "a": "X", "b": "Ola"}"#, r#"{"n": 1240.5, "b": "Ola"}"#, &["/a"]),
        (r#"{"list": ["Rome", "Oslo", "Paris"]}"#, r#"{"list": ["Paris"]}"#, &["/list/0"]),
        (
            r#"{"list": ["Ola", "Rome"], "a": "Ola"}"#,
            r#"{"list": ["Ola"], "a": "Ola"}"#,
            &["/list/1"],
        ),
        (
            r#"{"items": [{"n": 1, "name": "Kari"}, {"name": "Ola", "n": 2}]}"#,
            r#"{"items": [{"name": "Ola", "n": 2}]}"#,
            &["/items/0"],
        ),
    ] {
        let generation = answer(&request, wanted, expected);
        assert_eq!((&*generation.text, generation.finish), (expected, Finish::Stop), "{wanted}");
        assert_eq!(generation.repaired, repaired, "{wanted}");
    }
}

#[test]
fn a_required_value_with_no_plausible_quote_is_overruled() {
    let request = asking(&json!({"properties": {"a": quote()}, "required": ["a"]}));
    let generation = answer(&request, r#"{"a": "Rome"}"#, r#"{"a": "Paris"}"#);
    assert_eq!((&*generation.text, generation.finish), (r#"{"a": "Paris"}"#, Finish::Overruled));
    assert_eq!(faults(&generation), [("/a", Some("x-quote"))]);
    let (plausible, _) = stream(&request, &[(r#"{"a": "Rome"}"#, 0.6), (r#"{"a": "Paris"}"#, 0.4)]);
    assert_eq!((plausible.text, plausible.finish), (generation.text, Finish::Stop));
}

#[test]
fn a_value_that_is_too_long_to_go_back_for_is_overruled() {
    let (key, words) = ("k".repeat(70), "word ".repeat(60));
    let number = json!({"properties": {&key: {"type": "integer", "maximum": 120}}});
    let passage = json!({"properties": {"a": quote()}, "x-source": format!("{words}end")});
    for (schema, wanted, keyword) in [
        (number, json!({&key: 150}), "maximum"),
        (passage, json!({"a": format!("{words}other")}), "x-quote"),
    ] {
        let (generation, _) = stream(&asking(&schema), &[(&wanted.to_string(), 1.0)]);
        assert_eq!(
            (generation.finish, faults(&generation)[0].1),
            (Finish::Overruled, Some(keyword))
        );
    }
}

#[test]
fn arguments_are_mended_in_each_notation() {
    let fields =
        json!({"a": quote(), "b": quote(), "c": {"type": ["string", "null"], "x-quote": true}});
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": {"properties": fields}}]));
    let tools = tools.unwrap().choice(ToolChoice::Required);
    let xml = |pairs: &[(&str, &str)]| {
        let each =
            pairs.iter().map(|(key, value)| format!("<parameter={key}>\n{value}\n</parameter>\n"));
        format!("<tool_call>\n<function=f>\n{}</function>\n</tool_call>", String::from_iter(each))
    };
    let glm = |pairs: &[(&str, &str)]| {
        let each = pairs
            .iter()
            .map(|(key, value)| format!("<arg_key>{key}</arg_key><arg_value>{value}</arg_value>"));
        format!("<tool_call>f{}</tool_call>", String::from_iter(each))
    };
    let quoted = |value: &str, mark: &str| {
        if value == "null" { value.into() } else { format!("{mark}{value}{mark}") }
    };
    let joined = |pairs: &[(&str, &str)], entry: &dyn Fn(&str, &str) -> String, comma| {
        Vec::from_iter(pairs.iter().map(|(key, value)| entry(key, value))).join(comma)
    };
    let hermes = |pairs: &[(&str, &str)]| {
        let entries =
            joined(pairs, &|key, value| format!("\"{key}\": {}", quoted(value, "\"")), ", ");
        format!("<tool_call>\n{{\"name\": \"f\", \"arguments\": {{{entries}}}}}\n</tool_call>")
    };
    let gemma = |pairs: &[(&str, &str)]| {
        let entries =
            joined(pairs, &|key, value| format!("{key}:{}", quoted(value, "<|\"|>")), ",");
        format!("<|tool_call>call:f{{{entries}}}<tool_call|>")
    };
    let python = |pairs: &[(&str, &str)]| {
        format!(
            "<|tool_call_start|>[f({})]<|tool_call_end|>",
            joined(pairs, &|key, value| format!("{key}={}", quoted(value, "'")), ", ")
        )
    };
    type Write<'a> = &'a dyn Fn(&[(&str, &str)]) -> String;
    let formats: [(_, Write); 5] = [
        ("hermes", &hermes),
        ("qwen3.5", &xml),
        ("glm", &glm),
        ("gemma4", &gemma),
        ("lfm2", &python),
    ];
    for (name, write) in formats {
        let request =
            Request::prompt(TEXT).tools(&tools).tool_format(ToolFormat::named(name).unwrap());
        for (wanted, expected) in [
            (&[("a", "new york"), ("b", "Ola")][..], &[("a", "New York"), ("b", "Ola")][..]),
            (&[("c", "Rome"), ("b", "Ola")], &[("c", "null"), ("b", "Ola")]),
            (&[("a", "Rome"), ("b", "Ola")], &[("b", "Ola")]),
            (&[("a", "Paris"), ("b", "Rome"), ("c", "Ola")], &[("a", "Paris"), ("c", "Ola")]),
            (&[("a", "Paris"), ("b", "Rome")], &[("a", "Paris")]),
        ] {
            let generation = answer(&request, &write(wanted), &write(expected));
            assert_eq!(
                (generation.raw, generation.finish),
                (write(expected), Finish::Stop),
                "{name} {wanted:?}"
            );
            let quotes = expected.iter().filter(|(_, value)| *value != "null");
            let pointers = quotes.map(|(key, _)| format!("/tool_calls/0/arguments/{key}"));
            assert!(generation.quotes.into_keys().eq(pointers), "{name} {wanted:?}");
        }
    }
}
