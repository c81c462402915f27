//! Each form of a constraint is enforced.

use serde_json::{Value, json};

use crate::server::{CHAT, COMPLETIONS, RESPONSES, joined};
use crate::{ask, assert_valid, content, format_of, merged, regex, schema, start};

#[test]
fn a_schema_is_enforced_in_each_form_and_at_each_endpoint() {
    let server = start(&[]);
    let shared = [
        json!({"json_schema": schema()}),
        json!({"guided_json": schema()}),
        json!({"structured_outputs": {"json": schema(), "regex": null, "json_object": false}}),
        json!({"structured_outputs": {"json": schema().to_string()}, "grammar": ""}),
    ];
    let formats = [format_of(schema()), json!({"type": "json_object", "schema": schema()})];
    let formats = formats.map(|format| json!({"response_format": format}));
    for form in shared.iter().chain(&formats) {
        assert_valid(&schema(), content(&server.post(CHAT, &ask(form.clone())).json()));
        let response =
            server.post(COMPLETIONS, &merged(json!({"prompt": "Hi"}), form.clone())).json();
        assert_valid(&schema(), response["choices"][0]["text"].as_str().unwrap());
    }
    let text =
        json!({"text": {"format": {"type": "json_schema", "name": "a", "schema": schema()}}});
    for form in shared.into_iter().chain([text]) {
        let response = server.post(RESPONSES, &merged(json!({"input": "Hi"}), form)).json();
        assert_valid(&schema(), response["output"][0]["content"][0]["text"].as_str().unwrap());
    }
}

#[test]
fn so_is_each_other_kind_of_grammar() {
    let server = start(&[]);
    let (gbnf, lark) = (r#"root ::= "x" [01]"#, r#"start: "x" /[01]/"#);
    let tag = json!({"type": "structural_tag", "format": {"type": "regex", "pattern": "x[01]"}});
    for form in [
        json!({"grammar": gbnf}),
        json!({"grammar": format!("%llguidance {{}}\n{lark}")}),
        json!({"structured_outputs": {"grammar": gbnf}}),
        json!({"structured_outputs": {"grammar": lark}}),
        json!({"structured_outputs": regex("x[01]")}),
        json!({"structured_outputs": {"choice": ["x0", "x1"]}}),
        json!({"structured_outputs": {"structural_tag": tag.to_string()}}),
        json!({"response_format": tag}),
        json!({"guided_regex": "x[01]"}),
        json!({"guided_choice": ["x0", "x1"]}),
        json!({"guided_grammar": lark}),
    ] {
        let response = server.post(CHAT, &ask(form.clone())).json();
        assert!(["x0", "x1"].contains(&content(&response)), "{form} gave {response}");
        assert_eq!(response["choices"][0]["finish_reason"], "stop");
    }
    for form in [
        json!({"response_format": {"type": "json_object"}, "max_tokens": 30}),
        json!({"structured_outputs": {"json_object": true}, "max_tokens": 30}),
    ] {
        assert_valid(&json!({"type": "object"}), content(&server.post(CHAT, &ask(form)).json()));
    }
}

#[test]
fn an_overruled_answer_is_valid_and_marked() {
    let server = start(&[]);
    let schema = json!({"type": "array", "items": {"type": "string"}, "minItems": 6});
    let request = ask(json!({"response_format": format_of(schema.clone()), "max_tokens": 30}));
    let response = server.post(CHAT, &request).json();
    let choice = &response["choices"][0];
    assert_valid(&schema, content(&response));
    assert_eq!(choice["finish_reason"], "length");
    assert!(choice["overruled_at"].as_u64().unwrap() < content(&response).len() as u64);

    let events = server.post(CHAT, &merged(request, json!({"stream": true}))).events();
    let last = &events.last().unwrap()["choices"][0];
    assert_valid(&schema, &joined(&events, "/choices/0/delta/content"));
    assert!(last["finish_reason"] == "length" && last["overruled_at"].is_u64());

    let request = json!({"input": "Hi", "seed": 1, "json_schema": schema, "max_output_tokens": 30});
    let response = server.post(RESPONSES, &request).json();
    assert_valid(&schema, response["output"][0]["content"][0]["text"].as_str().unwrap());
    assert!(response["status"] == "incomplete" && response["overruled_at"].is_u64());
    assert_eq!(response["incomplete_details"]["reason"], "max_output_tokens");
}

#[test]
fn wide_numbers_keep_every_digit() {
    let server = start(&[]);
    let wide = "123456789012345678901234567890";
    let schema =
        json!({"type": "object", "properties": {"id": {"const": "WIDE"}}, "required": ["id"]});
    let strict = json!({"type": "json_schema", "json_schema": {"strict": true, "schema": schema}});
    let tools = json!([{"type": "function", "name": "f", "parameters": schema}]);
    let send = |path, body: Value| server.post(path, &body.to_string().replace("\"WIDE\"", wide));

    let response = send(CHAT, ask(json!({"response_format": strict}))).json();
    assert_eq!(
        String::from_iter(content(&response).split_whitespace()),
        format!(r#"{{"id":{wide}}}"#)
    );
    let call = json!({"tools": tools, "tool_choice": {"type": "function", "name": "f"}});
    assert_eq!(send(CHAT, ask(call.clone())).text.matches(wide).count(), 1);
    // A response also repeats the tools.
    assert_eq!(send(RESPONSES, merged(call, json!({"input": "Hi"}))).text.matches(wide).count(), 2);
}

#[test]
fn what_has_no_effect_gets_a_warning() {
    let schema = json!({"type": "string", "format": "shoe-size", "maxLength": 2});
    let request = ask(json!({"response_format": format_of(schema), "store": true}));
    let server = start(&[]);
    let events = server.post(CHAT, &merged(request.clone(), json!({"stream": true}))).events();
    for response in [&server.post(CHAT, &request).json(), &events[0]] {
        let places = response["warnings"].as_array().unwrap().iter();
        let places: Vec<_> =
            places.map(|it| it.as_str().unwrap().split(':').next().unwrap()).collect();
        assert_eq!(places, ["at /store", "at /response_format/json_schema/schema/format"]);
    }
}

#[test]
fn the_model_sees_the_schema_unless_a_flag_or_the_request_hides_it() {
    let request = ask(json!({"response_format": format_of(schema())}));
    let [by_default, hiding] = [&[][..], &["--no-show-schema"]].map(|flags| {
        let server = start(flags);
        [json!({}), json!({"show_schema": true}), json!({"show_schema": false})].map(|more| {
            let usage = server.post(CHAT, &merged(request.clone(), more)).json()["usage"].take();
            usage["prompt_tokens"].as_u64().unwrap() > 100
        })
    });
    assert_eq!([by_default, hiding], [[true, true, false], [false, true, false]]);
}

#[test]
fn a_request_sets_its_layout_and_gets_confidences() {
    let server = start(&[]);
    let more = json!({"response_format": format_of(schema()), "whitespace": "compact", "confidence": true});
    let response = server.post(CHAT, &ask(more.clone())).json();
    assert!(!content(&response).contains(char::is_whitespace), "{response}");
    let confidence = response["choices"][0]["confidence"].as_object().unwrap();
    assert!(["/code", "/tags/1", "/size"].iter().all(|it| confidence.contains_key(*it)));
    assert!(confidence.values().all(|it| (0.0..=1.0).contains(&it.as_f64().unwrap())));

    let events = server.post(CHAT, &ask(merged(more, json!({"stream": true})))).events();
    assert!(events.last().unwrap()["choices"][0]["confidence"]["/size"].is_number());
    for refused in [json!({"confidence": true}), json!({"key_order": "sorted"})] {
        assert_eq!(server.post(CHAT, &ask(refused)).status, 400);
    }
}
