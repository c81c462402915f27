//! The settings of chat completions, and their streams.

use serde_json::{Value, json};

use crate::server::{CHAT, joined};
use crate::{ask, assert_valid, content, format_of, merged, regex, schema, start, tool};

#[test]
fn seeded_choices_differ_repeat_and_stream_alike() {
    // One at a time, so that no logit depends on what else is decoded.
    let server = start(&["--parallel", "1"]);
    let request =
        ask(json!({"n": 3, "seed": 1_u64 << 40, "structured_outputs": regex("[d-z]{12}")}));
    let response = server.post(CHAT, &request).json();
    let texts = [0, 1, 2].map(|at| response["choices"][at]["message"]["content"].as_str().unwrap());
    assert!(texts[0] != texts[1] && texts[1] != texts[2]);
    // Each token is one byte, and healing may take one more for each choice.
    assert!((36..=39).contains(&response["usage"]["completion_tokens"].as_u64().unwrap()));
    assert_eq!(response["usage"]["prompt_tokens_details"]["cached_tokens"], 0);

    let stream = json!({"stream": true, "stream_options": {"include_usage": true}});
    let answer = server.post(CHAT, &merged(request, stream));
    assert!(answer.text.ends_with("\n\ndata: [DONE]\n\n"));
    let events = answer.events();
    for (index, text) in texts.into_iter().enumerate() {
        let is_own = |event: &&Value| event["choices"][0]["index"] == index;
        let own: Vec<_> = events.iter().filter(is_own).cloned().collect();
        assert_eq!(own[0]["choices"][0]["delta"]["role"], "assistant");
        assert_eq!(joined(&own, "/choices/0/delta/content"), text);
        assert_eq!(joined(&own, "/choices/0/finish_reason"), "stop");
    }
    let usage = &events.last().unwrap()["usage"];
    assert_eq!(usage["total_tokens"], response["usage"]["total_tokens"]);
    assert!(usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap() > 15);
}

#[test]
fn only_requests_of_one_user_share_their_prompts() {
    let server = start(&[]);
    let cached = |fields: Value| {
        let fields = merged(json!({"max_tokens": 1, "ignore_eos": false}), fields);
        let usage = server.post(CHAT, &ask(fields)).json()["usage"].take();
        usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap()
    };
    assert_eq!(cached(json!({})), 0);
    for name in ["cache_salt", "prompt_cache_key", "user", "safety_identifier"] {
        let [first, again, other] = ["a", "a", "b"].map(|salt| cached(json!({name: salt})));
        assert!(first == 0 && again > 10 && other == 0, "{name}: {first} {again} {other}");
    }
}

#[test]
fn each_tool_choice_holds() {
    let server = start(&[]);
    let named = json!({"type": "function", "function": {"name": "second"}});
    let allowed =
        json!({"type": "allowed_tools", "allowed_tools": {"mode": "required", "tools": [named]}});
    let base = ask(json!({"tools": [tool("first"), tool("second")], "parallel_tool_calls": false}));
    for (choice, names) in
        [(json!("required"), "first second"), (named, "second"), (allowed, "second")]
    {
        let request = merged(base.clone(), json!({"tool_choice": choice}));
        let response = server.post(CHAT, &request).json();
        let message = &response["choices"][0]["message"];
        let [call] = &message["tool_calls"].as_array().unwrap()[..] else { panic!("{response}") };
        assert!(names.contains(call["function"]["name"].as_str().unwrap()));
        assert_valid(&schema(), call["function"]["arguments"].as_str().unwrap());
        assert!(message["content"].is_null());
        assert_eq!(response["choices"][0]["finish_reason"], "tool_calls");

        let events = server.post(CHAT, &merged(request, json!({"stream": true}))).events();
        assert_valid(
            &schema(),
            &joined(&events, "/choices/0/delta/tool_calls/0/function/arguments"),
        );
        assert_eq!(joined(&events, "/choices/0/finish_reason"), "tool_calls");
    }

    let mut kinds = Vec::new();
    for (choice, seed) in ["auto", "none"].into_iter().flat_map(|it| (0..12).map(move |n| (it, n)))
    {
        let answer = format_of(json!({"const": true}));
        let more = json!({"tool_choice": choice, "response_format": answer, "seed": seed, "temperature": 50, "min_p": 0, "top_p": 1});
        let response = server.post(CHAT, &merged(base.clone(), more)).json();
        let has_calls = response["choices"][0]["message"]["tool_calls"].is_array();
        assert!(has_calls || content(&response) == "true", "{response}");
        kinds.push((choice, has_calls));
    }
    kinds.sort();
    kinds.dedup();
    assert_eq!(kinds, [("auto", false), ("auto", true), ("none", false)]);
}

#[test]
fn a_custom_tool_gets_a_text() {
    let server = start(&[]);
    let format = json!({"type": "grammar", "grammar": {"syntax": "regex", "definition": "\"[01]"}});
    let tools = json!([{"type": "custom", "custom": {"name": "dial", "format": format}}]);
    let request =
        ask(json!({"tools": tools, "tool_choice": "required", "parallel_tool_calls": false}));
    let response = server.post(CHAT, &request).json();
    let events = server.post(CHAT, &merged(request, json!({"stream": true}))).events();
    for input in [
        joined(&[response], "/choices/0/message/tool_calls/0/custom/input"),
        joined(&events, "/choices/0/delta/tool_calls/0/custom/input"),
    ] {
        assert!(["\"0", "\"1"].contains(&&*input), "{input}");
    }
}

#[test]
fn reasoning_is_apart_from_the_answer() {
    let base = ask(json!({"response_format": format_of(schema()), "max_tokens": 150}));
    let (plain, thinking) = (start(&[]), start(&["--reasoning"]));
    for (server, more, reasons) in [
        (&plain, json!({}), false),
        (&plain, json!({"reasoning_effort": "low"}), true),
        (&plain, json!({"chat_template_kwargs": {"enable_thinking": true}}), true),
        (&thinking, json!({}), true),
        (&thinking, json!({"reasoning_effort": "none"}), false),
    ] {
        let response = server.post(CHAT, &merged(base.clone(), more)).json();
        assert_valid(&schema(), content(&response));
        assert_eq!(response["choices"][0]["message"]["reasoning_content"].is_string(), reasons);
        assert_eq!(
            response["usage"]["completion_tokens_details"]["reasoning_tokens"] != 0,
            reasons
        );
    }
    let request = merged(base, json!({"thinking_token_budget": 5, "stream": true}));
    let events = plain.post(CHAT, &request).events();
    let whole = plain.post(CHAT, &merged(request, json!({"stream": false}))).json();
    let reasoning = joined(&events, "/choices/0/delta/reasoning_content");
    assert_eq!(whole["choices"][0]["message"]["reasoning_content"], reasoning);
    assert_eq!(whole["usage"]["completion_tokens_details"]["reasoning_tokens"], 5);
    assert_valid(&schema(), &joined(&events, "/choices/0/delta/content"));
}

#[test]
fn log_probabilities_cover_the_answer_and_follow_the_mask() {
    let server = start(&[]);
    let more =
        json!({"structured_outputs": regex("=[x-z]{4}"), "logprobs": true, "top_logprobs": 5});
    let request = ask(merged(more, json!({"thinking_token_budget": 3})));
    let response = server.post(CHAT, &request).json();
    let entries = response["choices"][0]["logprobs"]["content"].as_array().unwrap();
    // Healing allows a space first.
    assert_eq!(joined(entries, "/token").trim_start(), content(&response));
    for (entry, allowed) in entries.iter().rev().zip([3; 4]) {
        let others = entry["top_logprobs"].as_array().unwrap();
        let total: f64 = others.iter().map(|one| one["logprob"].as_f64().unwrap().exp()).sum();
        assert!(others.len() == allowed && (total - 1.0).abs() < 1e-4, "{entry}");
        let is_same =
            |one: &Value| ["token", "logprob", "bytes"].iter().all(|it| one[it] == entry[it]);
        assert!(others.iter().any(is_same));
    }
    let events = server.post(CHAT, &merged(request, json!({"stream": true}))).events();
    assert_eq!(
        joined(&events, "/choices/0/logprobs/content/0/token").trim_start_matches([' ', '=']),
        &joined(&events, "/choices/0/delta/content")[1..]
    );
}

#[test]
fn biases_stops_and_prefills_apply() {
    let server = start(&[]);
    // The tiny models' byte tokens start at 14.
    let bias = json!({(14 + u32::from(b'q')).to_string(): 100});
    let response = server.post(CHAT, &ask(json!({"logit_bias": bias, "max_tokens": 4}))).json();
    let choice = &response["choices"][0];
    assert_eq!(content(&response), "qqqq");
    assert!(choice["finish_reason"] == "length" && choice["overruled_at"].is_null());

    let request = ask(json!({"structured_outputs": regex("x(;y{3})?"), "stop": ";"}));
    let bias = json!({"logit_bias": {(14 + u32::from(b';')).to_string(): 100}});
    assert_eq!(content(&server.post(CHAT, &merged(request, bias)).json()), "x");

    let messages =
        json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "12"}]);
    let request =
        json!({"messages": messages, "continue_final_message": true, "guided_regex": "123|456"});
    assert_eq!(content(&server.post(CHAT, &request).json()), "123");
}

#[test]
fn a_stop_string_never_gives_an_invalid_success() {
    let server = start(&[]);
    let request = ask(json!({"structured_outputs": regex("[xy]{3};z"), "stop": [";"]}));
    assert_eq!(server.post(CHAT, &request).error(400)["param"], "stop");
    let events = server.post(CHAT, &merged(request, json!({"stream": true}))).events();
    assert_eq!(events.last().unwrap()["error"]["param"], "stop");
    assert_eq!(joined(&events, "/choices/0/finish_reason"), "");
}

#[test]
fn a_history_may_have_arguments_that_were_cut_off() {
    let server = start(&[]);
    let post = |arguments: &str| {
        let call = json!({"id": "a", "type": "function", "function": {"name": "f", "arguments": arguments}});
        let messages = json!([
            {"role": "user", "content": "Hi"},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "a", "content": "The arguments were cut off."},
        ]);
        server
            .post(CHAT, &json!({"messages": messages, "tools": [tool("f")], "max_tokens": 1}))
            .json()
    };
    let cut = r#"{"code": "AB"#;
    assert!(
        post(cut)["warnings"].to_string().contains("at /messages/1: arguments that are not JSON")
    );
    // The model has seen the very text.
    let usage = post(&json!({"INVALID_JSON": cut}).to_string())["usage"].take();
    let cached = usage["prompt_tokens_details"]["cached_tokens"].as_u64().unwrap();
    assert_eq!(usage["prompt_tokens"], cached + 1);
}
