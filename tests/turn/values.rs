//! Repairs of bent values and of loops, and the confidence of each value.

use serde_json::{Value, json};
use tokenmask::testing::TextSampler;
use tokenmask::turn::{Event, Finish, Generation, Request};
use tokenmask::{Grammar, SchemaOptions, ToolFormat, Tools};

use crate::model::{Model, greedy, start};

fn asking(schema: &Value) -> Request {
    Request::prompt("Well?").grammar(&Grammar::json_schema(schema).unwrap())
}

fn one_key(schema: Value) -> Value {
    json!({"properties": {"a": schema}, "required": ["a"], "type": "object"})
}

/// The result, and each piece of text or of arguments that was streamed.
pub fn stream(request: &Request, answers: &[(&str, f32)]) -> (Generation, Vec<String>) {
    let (mut turn, mut pieces) = (start(greedy(request.clone())), Vec::new());
    let mut model = Model::weighing(request, answers);
    while !turn.is_finished() {
        model.step(&mut turn);
        assert!(model.decodes < 5000);
        pieces.extend(turn.events().into_iter().filter_map(|event| match event {
            Event::Text(piece) | Event::ToolArguments { json: piece, .. } => Some(piece),
            _ => None,
        }));
    }
    let generation = turn.generation().unwrap();
    let arguments = generation.tool_calls.iter().map(|call| call.arguments_json());
    assert_eq!(
        pieces.concat(),
        [generation.text.clone()].into_iter().chain(arguments).collect::<String>()
    );
    (generation, pieces)
}

fn value(generation: &Generation) -> Value {
    serde_json::from_str(&generation.text).unwrap()
}

pub fn faults(generation: &Generation) -> Vec<(&str, Option<&str>)> {
    generation.overruled_by.iter().map(|it| (&*it.pointer, it.keyword.as_deref())).collect()
}

#[test]
fn an_answer_that_the_model_would_give_anyway_comes_through_at_no_cost() {
    let schema = json!({"type": "object", "required": ["id", "kind"], "properties": {
        "id": {"type": "integer", "maximum": 500},
        "day": {"type": "string", "format": "date"},
        "kind": {"enum": ["city", "name of the place", null]},
        "sizes": {"type": "array", "items": {"type": "number"}, "maxItems": 4},
        "name": {"type": "string", "pattern": "^[a-z]{1,9}$"},
    }});
    let options = SchemaOptions::default().for_generating();
    let grammar = Grammar::builder().schema_options(options).json_schema(&schema).unwrap();
    let mut sampler = TextSampler::new(&grammar).unwrap();
    for seed in 0..100 {
        let answer = sampler.sample(seed).unwrap();
        let decodes = [true, false].map(|repairs| {
            let request = greedy(asking(&schema).repair(repairs));
            let mut model = Model::answering(&request, &answer);
            let generation = model.finish(&mut start(request));
            assert_eq!((&generation.text, generation.finish), (&answer, Finish::Stop));
            assert!(generation.repaired.is_empty(), "{answer}");
            model.decodes
        });
        assert_eq!(decodes[0], decodes[1], "{answer}");
    }
}

#[test]
fn optional_keys_come_anywhere_and_required_ones_in_order() {
    let schema = json!({"properties": {"a": {}, "b": {}, "c": {}}, "required": ["a", "c"]});
    for (answer, is_kept) in [
        ("{\n  \"b\": 1,\n  \"a\": 2,\n  \"c\": 3\n}", true),
        (r#"{"a":1,"c":2,"b":3}"#, true),
        (r#"{"c":1,"a":2}"#, false),
        (r#"{"a":1,"c":2,"d":3}"#, false),
    ] {
        assert_eq!(
            stream(&asking(&schema), &[(answer, 1.0)]).0.text == answer,
            is_kept,
            "{answer}"
        );
    }
}

#[test]
fn a_bent_string_becomes_the_likeliest_whole_value() {
    let date = one_key(json!({"type": "string", "format": "date"}));
    let members = one_key(json!({"enum": ["New York", "Rome", "Paris"]}));
    for (schema, wanted, valid) in [
        (&date, r#"{"a": "15 March 2024"}"#, r#"{"a": "2024-03-15"}"#),
        // The rest of `New York` is forced, so the bend is among tokens that nothing samples.
        (&members, r#"{"a": "New Delhi"}"#, r#"{"a": "Rome"}"#),
    ] {
        let (generation, _) = stream(&asking(schema), &[(wanted, 0.95), (valid, 0.05)]);
        assert_eq!((&*generation.text, generation.finish), (valid, Finish::Stop));
        assert_eq!(generation.repaired, ["/a"]);
        let (unrepaired, _) =
            stream(&asking(schema).repair(false), &[(wanted, 0.95), (valid, 0.05)]);
        assert_ne!(unrepaired.text, valid);
    }
}

#[test]
fn a_number_is_respelled() {
    let two = json!({"properties": {"a": {"type": "number"}, "b": {}}, "required": ["a", "b"]});
    for (schema, wanted, expected) in [
        (one_key(json!({"type": "integer"})), r#"{"a": 02134}"#, json!(2134)),
        (one_key(json!({"type": "number"})), r#"{"a": 1,240.5}"#, json!(1240.5)),
        (two, r#"{"a": 12,000,000, "b": 1}"#, json!(12_000_000)),
    ] {
        let (generation, _) = stream(&asking(&schema), &[(wanted, 1.0)]);
        assert_eq!((&value(&generation)["a"], generation.finish), (&expected, Finish::Stop));
        assert_eq!(generation.repaired.first().unwrap(), "/a");
    }
    let more_keys = stream(
        &asking(&one_key(json!({"type": "integer"}))),
        &[(r#"{"a": 31, "b": 2}"#, 0.99), (r#"{"a": 31}"#, 0.01)],
    )
    .0;
    assert_eq!((&*more_keys.text, more_keys.repaired.len()), (r#"{"a": 31}"#, 0));
}

#[test]
fn a_value_with_no_plausible_form_is_overruled() {
    let age = json!({"type": "integer", "minimum": 0, "maximum": 120});
    for (schema, wanted, fault) in [
        (one_key(age.clone()), r#"{"a": 150}"#, ("/a", "maximum")),
        (one_key(age.clone()), r#"{"a": -3}"#, ("/a", "minimum")),
        (one_key(age.clone()), r#"{"a": 1.5}"#, ("/a", "type")),
        (one_key(age.clone()), r#"{"a": 1,500}"#, ("/a", "maximum")),
        (age.clone(), "150", ("", "maximum")),
        (json!({"items": age, "type": "array", "maxItems": 2}), "[1, 150]", ("/1", "maximum")),
        (one_key(json!({"enum": ["x1", "y2"]})), r#"{"a": "other"}"#, ("/a", "enum")),
        (
            one_key(json!({"type": "string", "format": "date"})),
            r#"{"a": "soon"}"#,
            ("/a", "format"),
        ),
    ] {
        let (generation, _) = stream(&asking(&schema), &[(wanted, 1.0)]);
        assert!(jsonschema::is_valid(&schema, &value(&generation)), "{wanted}");
        assert_eq!(generation.finish, Finish::Overruled, "{wanted}");
        assert_eq!(faults(&generation), [(fault.0, Some(fault.1))]);
        assert!(generation.overruled_at.is_some() && generation.repaired.is_empty());
    }
}

#[test]
fn a_value_ends_where_the_model_ends_it_whatever_it_wants_next() {
    for (schema, wanted, longer, expected) in [
        (json!({"type": "string"}), r#"{"a": "Ann", "b": 1}"#, r#"{"a": "Anna"}"#, json!("Ann")),
        (json!({"type": "integer"}), r#"{"a": 7, "b": 1}"#, r#"{"a": 77}"#, json!(7)),
        (json!({"type": "integer"}), r#"{"a": 7. That is it"#, r#"{"a": 77}"#, json!(7)),
    ] {
        let (generation, _) = stream(&asking(&one_key(schema)), &[(wanted, 0.9), (longer, 0.1)]);
        assert_eq!((&value(&generation)["a"], generation.finish), (&expected, Finish::Stop));
    }
}

#[test]
fn a_value_that_the_schema_fixes_is_not_the_models_to_disagree_with() {
    for (fixed, wanted) in [(json!(1), r#"{"a": 25}"#), (json!("v1"), r#"{"a": "other"}"#)] {
        let (generation, _) = stream(&asking(&one_key(json!({"const": fixed}))), &[(wanted, 1.0)]);
        assert_eq!((&value(&generation)["a"], generation.finish), (&fixed, Finish::Stop));
    }
}

#[test]
fn null_or_no_key_takes_the_place_of_a_value_if_the_model_allows_for_that() {
    let age = json!({"type": ["integer", "null"], "maximum": 120});
    let schema = json!({"properties": {"a": age, "b": {"type": "string"}}, "type": "object"});
    let wanted = r#"{"b": "x", "a": 150}"#;
    for (other, share, finish) in [
        (r#"{"b": "x", "a": null}"#, 0.1, Finish::Stop),
        (r#"{"b": "x"}"#, 0.1, Finish::Stop),
        (r#"{"b": "x", "a": null}"#, 0.001, Finish::Overruled),
    ] {
        let (generation, _) = stream(&asking(&schema), &[(wanted, 1.0 - share), (other, share)]);
        assert_eq!((&*generation.text, generation.finish), (other, finish));
        assert_eq!(generation.repaired == ["/a"], finish == Finish::Stop);
    }
}

#[test]
fn arguments_are_repaired_in_every_kind_of_format() {
    let parameters = json!({"required": ["n", "day"], "properties": {
        "n": {"type": "integer", "maximum": 120}, "day": {"type": "string", "format": "date"}}});
    let tools = Tools::from_json(&json!([{"name": "f", "parameters": parameters}])).unwrap();
    for (name, form) in [
        (
            "hermes",
            "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"n\": N, \"day\": \"D\"}}\n</tool_call>",
        ),
        (
            "glm",
            "<tool_call>f<arg_key>n</arg_key><arg_value>N</arg_value><arg_key>day</arg_key><arg_value>D</arg_value></tool_call>",
        ),
        ("lfm2", "<|tool_call_start|>[f(n=N, day=\"D\")]<|tool_call_end|>"),
    ] {
        let request =
            Request::prompt("Well?").tools(&tools).tool_format(ToolFormat::named(name).unwrap());
        let call = |number, day| form.replace('N', number).replace('D', day);
        let answers = [(&*call("31", "1 May"), 0.9), (&*call("31", "2024-05-01"), 0.1)];
        let (generation, _) = stream(&request.clone().confidence(true), &answers);
        assert_eq!(generation.raw, answers[1].0);
        assert_eq!(generation.repaired, ["/tool_calls/0/arguments/day"], "{name}");
        let confidence = |key| generation.confidence[&format!("/tool_calls/0/arguments/{key}")];
        assert!(confidence("n") > 0.99 && (confidence("day") - 0.1).abs() < 0.01, "{name}");

        let (generation, _) = stream(&request, &[(&call("150", "2024-05-01"), 1.0)]);
        assert_eq!(
            faults(&generation)[0],
            ("/tool_calls/0/arguments/n", Some("maximum")),
            "{name}"
        );
    }
}

#[test]
fn a_stream_holds_back_only_short_restricted_values() {
    let schema = json!({"properties": {"a": {"type": "string"}, "b": {"type": "integer"}}});
    let request = asking(&schema);
    let answer = r#"{"a": "long text", "b": 1234}"#;
    let (mut turn, mut model) =
        (start(greedy(request.clone())), Model::answering(&request, answer));
    let (mut sent, mut seen) = (String::new(), Vec::new());
    while !turn.is_finished() {
        model.step(&mut turn);
        sent.extend(
            turn.events()
                .into_iter()
                .map(|it| if let Event::Text(it) = it { it } else { "".into() }),
        );
        seen.push(sent.clone());
    }
    assert!(seen.iter().any(|sent| sent.ends_with("lon")) && sent == answer);
    assert!(seen.iter().all(|sent| !sent.ends_with("12")));
}

#[test]
fn a_loop_is_taken_back_unless_it_has_been_streamed() {
    let texts = json!({"type": "array", "items": {"type": "string"}});
    let tree =
        json!({"type": "object", "properties": {"a": {"type": "array", "items": {"$ref": "#"}}}});
    let counting = String::from_iter((1..400).map(|number| number.to_string()));
    for (schema, looping, pointer, kept) in [
        (
            one_key(json!({"type": "string"})),
            format!(r#"{{"a": "x {}"#, "TYPE_".repeat(300)),
            "/a",
            json!({"a": "x TYPE_"}),
        ),
        (
            one_key(json!({"type": "string"})),
            format!(r#"{{"a": "no. {counting}"#),
            "/a",
            json!({"a": "no. 1"}),
        ),
        (
            one_key(texts),
            format!(r#"{{"a": ["Anna Bell", {}"#, r#""Bob Bell", "Carl Bell", "#.repeat(70)),
            "/a",
            json!({"a": ["Anna Bell", "Bob Bell", "Carl Bell"]}),
        ),
        (tree, r#"{"a":["#.repeat(100), "/a", json!({"a": []})),
    ] {
        let (generation, _) = stream(&asking(&schema).stream(false), &[(&looping, 1.0)]);
        assert_eq!((value(&generation), generation.finish), (kept, Finish::Stop));
        assert_eq!(generation.repaired, [pointer]);

        let (streamed, _) = stream(&asking(&schema), &[(&looping, 1.0)]);
        assert!(jsonschema::is_valid(&schema, &value(&streamed)));
        assert_eq!((streamed.finish, faults(&streamed)[0].1), (Finish::Overruled, None));
        assert!(streamed.overruled_at < Some(400), "{}", streamed.text);
    }
}

#[test]
fn the_same_call_again_and_again_is_a_loop() {
    let tools =
        Tools::from_json(&json!([{"name": "f", "parameters": one_key(json!({}))}])).unwrap();
    let call = "<tool_call>\n{\"name\": \"f\", \"arguments\": {\"a\": \"xyz\"}}\n</tool_call>";
    let request = Request::prompt("Well?").tools(&tools).tool_format(ToolFormat::hermes());
    let (generation, _) = stream(&request.stream(false), &[(&[call; 20].join("\n"), 1.0)]);
    assert_eq!((&*generation.raw, generation.finish), (call, Finish::Stop));
    assert_eq!(generation.repaired, ["/tool_calls"]);
}

#[test]
fn right_answers_that_repeat_come_through() {
    let song = "la la lo, ".repeat(30);
    let same = |item: Value, count| Value::from(vec![item; count]);
    let any = json!({"type": ["array", "string"]});
    for (prompt, schema, answer) in [
        ("A matrix of zeros, eight by eight.".to_owned(), &any, same(same(json!(0), 8), 8)),
        ("A 20 by 20 matrix of zeros.".into(), &any, same(same(json!(0), 20), 20)),
        (format!("Copy this: {song}"), &any, json!(song)),
        ("Say hello 30 times.".into(), &any, same(json!("hello"), 30)),
        (
            format!("List the items: {}", "Green tea\n".repeat(12)),
            &any,
            same(json!({"item": "Green tea"}), 12),
        ),
        ("Fill it.".into(), &json!({"type": "array", "minItems": 40}), same(json!("empty"), 40)),
    ] {
        let request = Request::prompt(prompt).grammar(&Grammar::json_schema(schema).unwrap());
        let (generation, _) = stream(&request, &[(&answer.to_string(), 1.0)]);
        assert_eq!((value(&generation), generation.finish), (answer, Finish::Stop));
    }
}

#[test]
fn confidence_is_the_probability_before_the_mask_and_leaves_out_the_layout() {
    let schema = json!({"type": "object", "required": ["a", "b/c", "d"], "properties": {
        "a": {"type": "integer"}, "b/c": {"type": "array"}, "d": {"const": "yes"}}});
    let answers = [
        (r#"{"a": 15, "b/c": ["x", null], "d": "no"}"#, 0.35),
        (r#"{"a":15,"b/c":["x",null],"d":"no"}"#, 0.25),
        (r#"{"a": 151, "b/c": ["x", null], "d": "no"}"#, 0.12),
        (r#"{"a": 15, "b/c": ["y", null], "d": "no"}"#, 0.12),
        (r#"{"a": 15, "b/c": ["x", null], "d": "yes"}"#, 0.01),
    ];
    let (generation, _) = stream(&asking(&schema).confidence(true), &answers);
    let expected =
        [("/a", 0.48 / 0.6), ("/b~1c/0", 0.36 / 0.48), ("/b~1c/1", 1.0), ("/d", 0.01 / 0.36)];
    assert_eq!(generation.confidence.len(), expected.len());
    for (pointer, share) in expected {
        assert!(
            (generation.confidence[pointer] - share).abs() < 0.01,
            "{:?}",
            generation.confidence
        );
    }
    assert!(stream(&asking(&schema), &answers).0.confidence.is_empty());
}

#[test]
fn a_model_that_disagrees_with_everything_still_ends_in_valid_output() {
    let schema = json!({"type": "array", "minItems": 2, "items": {"type": "object", "properties": {
        "a": {"type": "number", "maximum": 9}, "b": {"enum": ["x", "xy", 12]},
        "c": {"type": "string", "pattern": "^[a-c]+$"}}}});
    let (mut repaired, mut overruled) = (0, 0);
    for seed in 0..60 {
        let request = asking(&schema).max_tokens(40 + 5 * seed).confidence(seed % 2 == 0);
        let mut turn = start(greedy(
            request.system(seed.to_string()).log_probabilities(0).fast_forward(seed % 3 == 0),
        ));
        while !turn.is_finished() {
            let ends = turn.tokens().len() + 1 - turn.wanted()..=turn.tokens().len();
            let sharp = |end| {
                Vec::from_iter(
                    Model::noise().logits(&turn.tokens()[..end]).iter().map(|it| it.powi(4)),
                )
            };
            turn.feed(&Vec::from_iter(ends.map(sharp))).unwrap();
        }
        let generation = turn.generation().unwrap();
        assert!(jsonschema::is_valid(&schema, &value(&generation)), "{}", generation.text);
        assert_eq!(generation.scores.len(), generation.tokens.len());
        (repaired, overruled) =
            (repaired + generation.repaired.len(), overruled + generation.overruled_by.len());
    }
    assert!(repaired + overruled > 20, "{repaired} {overruled}");
}

#[test]
fn a_refused_value_has_its_reason_in_the_result_and_in_the_steps() {
    let request = asking(&one_key(json!({"type": "integer", "maximum": 120})));
    let (generation, _) = stream(&request, &[(r#"{"a": 150}"#, 1.0)]);
    assert_eq!(generation.overruled_by[0].reason.as_deref(), Some("over the maximum of 120"));

    let request = greedy(request.explain(true).repair(false));
    let (mut model, mut turn) = (Model::answering(&request, r#"{"a": 150}"#), start(request));
    let mut streamed = Vec::new();
    while !turn.is_finished() {
        model.step(&mut turn);
        streamed.extend(turn.events().into_iter().filter_map(|event| match event {
            Event::Step { reason, .. } => Some(reason),
            _ => None,
        }));
    }
    let Generation { steps, reasons, .. } = turn.generation().unwrap();
    assert_eq!(reasons.values().next().unwrap(), "/a: over the maximum of 120");
    assert_eq!(streamed, Vec::from_iter((0..steps.len()).map(|at| reasons.get(&at).cloned())));
}
