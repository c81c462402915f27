//! Anthropic's `/v1/messages`

use serde_json::{Value, json};

use crate::server::{CHAT, MESSAGES, Server, joined};
use crate::{ask, assert_valid, merged, schema, start, tool};

const COUNT_TOKENS: &str = "/v1/messages/count_tokens";

fn tools() -> Value {
    json!([{"name": "look", "input_schema": schema(), "cache_control": {"type": "ephemeral"}}])
}

fn streamed(server: &Server, request: &Value) -> Vec<Value> {
    server.post(MESSAGES, &merged(request.clone(), json!({"stream": true}))).events()
}

#[test]
fn a_stream_has_the_blocks_of_the_whole_message() {
    let server = start(&[]);
    let request = ask(json!({
        "tools": tools(), "tool_choice": {"type": "any", "disable_parallel_tool_use": true},
        "thinking": {"type": "enabled", "budget_tokens": 5},
    }));
    let message = server.post(MESSAGES, &request).json();
    let [thought, call] = &message["content"].as_array().unwrap()[..] else { panic!("{message}") };
    assert_eq!(
        [&call["type"], &call["name"], &message["stop_reason"]],
        ["tool_use", "look", "tool_use"]
    );
    assert_valid(&schema(), &call["input"].to_string());

    let events = streamed(&server, &request);
    let mut kinds = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
    kinds.dedup();
    assert_eq!(
        kinds.join(" ").replace("content_block_", ""),
        "message_start start delta stop start delta stop message_delta message_stop"
    );
    assert_eq!(joined(&events, "/delta/thinking"), thought["thinking"]);
    assert_eq!(joined(&events, "/delta/partial_json").parse::<Value>().unwrap(), call["input"]);
    let last = &events[events.len() - 2];
    assert_eq!(last["delta"]["stop_reason"], "tool_use");
    assert_eq!(last["usage"]["output_tokens"], message["usage"]["output_tokens"]);
}

#[test]
fn blocks_give_the_same_prompt_as_openais_messages() {
    let server = start(&[]);
    let call = json!({"id": "a", "type": "function", "function": {"name": "look", "arguments": "{\"size\": 14}"}});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "reasoning_content": "Hm.", "content": "Wait.", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "Seen."},
        {"role": "user", "content": "Well?"},
    ]);
    let chat = json!({"messages": messages, "tools": [tool("look")], "max_tokens": 1});
    let tokens = server.post(CHAT, &chat).json()["usage"]["prompt_tokens"].as_u64().unwrap();

    let text = |text| json!({"type": "text", "text": text, "cache_control": {"type": "ephemeral"}});
    let thought = json!({"type": "thinking", "thinking": "Hm.", "signature": ""});
    let call = json!({"type": "tool_use", "id": "a", "name": "look", "input": {"size": 14}});
    let result = json!({"type": "tool_result", "tool_use_id": "a", "content": [text("Seen.")]});
    let messages = json!([
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "content": [thought, text("Wait."), call]},
        {"role": "user", "content": [result, text("Well?")]},
    ]);
    let request = json!({"system": [text("Be brief.")], "messages": messages, "tools": tools()});
    assert_eq!(server.post(COUNT_TOKENS, &request).json()["input_tokens"], tokens);
    let usage = |more| {
        let request = merged(merged(request.clone(), json!({"max_tokens": 1})), more);
        let usage = server.post(MESSAGES, &request).json()["usage"].take();
        ["input_tokens", "cache_read_input_tokens"].map(|name| usage[name].as_u64().unwrap())
    };
    assert_eq!(usage(json!({})), [1, tokens - 1]);
    assert_eq!(usage(json!({"metadata": {"user_id": "ann"}})), [tokens, 0]);
}

#[test]
fn a_format_holds_and_an_overruled_answer_says_so() {
    let server = start(&[]);
    let format = |schema| json!({"type": "json_schema", "schema": schema});
    let own = format(schema());
    for more in [json!({"output_config": {"format": own}}), json!({"output_format": own})] {
        let message = server.post(MESSAGES, &ask(more)).json();
        assert_eq!(message["stop_reason"], "end_turn");
        assert_valid(&schema(), message["content"][0]["text"].as_str().unwrap());
    }
    let more = json!({"output_format": format(json!({"type": "string"})), "max_tokens": 4, "logit_bias": {"80": 100}});
    let message = server.post(MESSAGES, &ask(more)).json();
    assert!(
        message["stop_reason"] == "max_tokens" && message["overruled_at"].is_u64(),
        "{message}"
    );
}

#[test]
fn a_last_message_of_the_assistant_is_continued_and_not_repeated() {
    let server = start(&[]);
    let messages =
        json!([{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "één, "}]);
    let request =
        json!({"messages": messages, "guided_regex": "één, één(;x)?", "stop_sequences": [";"]});
    assert_eq!(
        server.post(MESSAGES, &request).json()["content"],
        json!([{"type": "text", "text": "één"}])
    );
    assert_eq!(joined(&streamed(&server, &request), "/delta/text"), "één");
}

#[test]
fn a_stop_sequence_is_named() {
    let request = ask(json!({"guided_regex": "a(;b)?", "stop_sequences": [";"]}));
    let server = start(&[]);
    let ends = (0..20)
        .map(|seed| server.post(MESSAGES, &merged(request.clone(), json!({"seed": seed}))).json());
    let stopped = ends.into_iter().find(|message| message["stop_reason"] != "end_turn").unwrap();
    assert_eq!([&stopped["stop_reason"], &stopped["stop_sequence"]], ["stop_sequence", ";"]);
}

#[test]
fn errors_have_anthropics_form_and_their_place() {
    let server = start(&["--api-key", "secret"]);
    let send = |path, key, more| {
        let headers = [("x-api-key", key), ("anthropic-version", "2023-06-01")];
        let answer =
            server.send(("POST", path), &headers, ask(more).to_string().as_bytes()).unwrap();
        assert_eq!(answer.text.parse::<Value>().unwrap()["type"], "error", "{answer:?}");
        answer
    };
    assert_eq!(send(MESSAGES, "wrong", json!({})).error(401)["type"], "authentication_error");
    assert_eq!(send("/v1/files", "secret", json!({})).error(404)["type"], "not_found_error");
    let format = json!({"type": "json_schema", "schema": {}});
    for (more, param) in [
        (json!({"messages": [{"role": "user", "content": [{"type": "image"}]}]}), "messages[0]"),
        (json!({"thinking": {"type": "enabled"}}), "thinking.budget_tokens"),
        (json!({"thinking": {"type": "some"}}), "thinking.type"),
        (json!({"output_config": {"format": format, "style": 1}}), "output_config.style"),
        (json!({"output_config": {"format": format}, "output_format": format}), "output_format"),
        (json!({"response_format": format}), "response_format"),
        (json!({"tools": tools(), "tool_choice": {"type": "tool", "name": "g"}}), "tool_choice"),
        (json!({"tool_choice": {"type": "any"}}), "tool_choice"),
        (json!({"mcp_servers": [{}]}), "mcp_servers"),
        (json!({"n": 2}), "n"),
    ] {
        for path in [MESSAGES, COUNT_TOKENS] {
            let error = send(path, "secret", more.clone()).error(400);
            assert_eq!([&error["type"], &error["param"]], ["invalid_request_error", param]);
        }
    }
    let long = json!({"messages": [{"role": "user", "content": "x".repeat(3000)}]});
    let error = send(MESSAGES, "secret", long).error(400);
    assert!(error["message"].as_str().unwrap().starts_with("prompt is too long"));
}

#[test]
fn what_has_no_effect_is_named() {
    let more = json!({
        "max_tokens": 1, "tool_choice": {"type": "auto"}, "output_config": {"effort": "high"},
        "context_management": {"edits": []}, "thinking": {"type": "adaptive", "display": "omitted"},
    });
    let warnings = start(&[]).post(MESSAGES, &ask(more)).json()["warnings"].to_string();
    for place in ["/output_config/effort", "/context_management", "/thinking/display"] {
        assert!(warnings.contains(place), "{warnings}");
    }
}
