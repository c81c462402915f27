//! Responses that later requests name.

use serde_json::{Value, json};

use crate::server::{RESPONSES, Server};
use crate::{merged, schema, start};

fn respond(server: &Server, request: Value) -> Value {
    let answer = server.post(RESPONSES, &request);
    match request["stream"] == true {
        true => answer.events().pop().unwrap()["response"].take(),
        false => answer.json(),
    }
}

fn brief(more: Value) -> Value {
    merged(json!({"input": "Hi", "guided_regex": "ok[.!]"}), more)
}

fn user(text: &str) -> Value {
    json!({"role": "user", "content": text})
}

fn reference(item: &Value) -> Value {
    json!({"type": "item_reference", "id": item["id"]})
}

/// The second request can reuse all of the first one's prompt but the last token, and has no more.
#[track_caller]
fn assert_same_prompt(server: &Server, first: Value, second: Value) {
    let tokens = respond(server, first)["usage"]["input_tokens"].as_u64().unwrap();
    let usage = respond(server, second)["usage"].take();
    let cached = &usage["input_tokens_details"]["cached_tokens"];
    assert_eq!([&usage["input_tokens"], cached], [tokens, tokens - 1]);
}

#[test]
fn naming_a_response_or_its_items_is_the_same_as_sending_them() {
    let server = start(&[]);
    let tools = json!([{"type": "function", "name": "look", "parameters": schema()}]);
    let next = |more| merged(json!({"tools": tools, "max_output_tokens": 1}), more);
    for stream in [false, true] {
        let request = json!({
            "input": "Hi", "instructions": "Not carried over.", "tools": tools, "stream": stream,
            "tool_choice": "required", "parallel_tool_calls": false, "thinking_token_budget": 5, "seed": 1,
        });
        let first = respond(&server, request);
        let [thought, call] = [0, 1].map(|index| &first["output"][index]);
        assert!(first["store"] == true && call["type"] == "function_call", "{first}");
        let result =
            json!({"type": "function_call_output", "call_id": call["call_id"], "output": "Seen."});
        let whole = || next(json!({"input": [user("Hi"), thought, call, result]}));
        let by_items = json!([user("Hi"), reference(thought), {"id": call["id"]}, result]);
        assert_same_prompt(&server, whole(), next(json!({"input": by_items})));
        let by_id = next(json!({"previous_response_id": first["id"], "input": [result]}));
        assert_same_prompt(&server, whole(), by_id.clone());

        let second = respond(
            &server,
            merged(
                by_id,
                json!({"max_output_tokens": 40, "guided_regex": "ok", "tool_choice": "none"}),
            ),
        );
        assert_eq!(second["previous_response_id"], first["id"]);
        let all = json!([user("Hi"), thought, call, result, second["output"][0], user("More")]);
        let third = next(json!({"previous_response_id": second["id"], "input": "More"}));
        assert_same_prompt(&server, next(json!({"input": all})), third);
    }
}

#[test]
fn a_response_is_only_for_its_own_user_and_only_if_stored() {
    let server = start(&[]);
    let status = |response: &Value, who: &Value| {
        let by_item =
            json!({"input": [user("Hi"), reference(&response["output"][0]), user("More")]});
        [json!({"previous_response_id": response["id"]}), by_item]
            .map(|named| server.post(RESPONSES, &brief(merged(named, who.clone()))).status)
    };
    let own = respond(&server, brief(json!({"user": "ann", "prompt_cache_key": "1"})));
    assert_eq!(status(&own, &json!({"user": "ann", "prompt_cache_key": "2"})), [200; 2]);
    for other in [json!({}), json!({"user": "bob"}), json!({"user": "ann", "cache_salt": "s"})] {
        assert_eq!(status(&own, &other), [400; 2]);
    }
    let unstored = respond(&server, brief(json!({"store": false})));
    assert_eq!(unstored["store"], false);
    assert_eq!(status(&unstored, &json!({})), [400; 2]);
}

#[test]
fn the_longest_unused_responses_make_room() {
    let server = start(&["--max-stored", "5000"]);
    let padded =
        |bytes| brief(json!({"input": [merged(user("Hi"), json!({"id": "x".repeat(bytes)}))]}));
    let recall = |response: &Value| {
        server.post(
            RESPONSES,
            &brief(json!({"previous_response_id": response["id"], "store": false})),
        )
    };
    let [first, second] = [(); 2].map(|()| respond(&server, padded(1500)));
    assert_eq!(recall(&first).status, 200);
    let third = respond(&server, padded(1500));
    assert_eq!(recall(&second).error(400)["code"], "previous_response_not_found");
    // One that can never fit says so, and drives nothing out.
    assert_eq!(respond(&server, padded(5000))["store"], false);
    assert_eq!([recall(&first).status, recall(&third).status], [200; 2]);

    let response = respond(&start(&["--max-stored", "0"]), brief(json!({"store": true})));
    assert!(
        response["store"] == false && response["warnings"][0] == "at /store: nothing is stored"
    );
}

#[test]
fn a_short_body_cannot_recall_without_end() {
    let server = start(&[]);
    let item = respond(&server, brief(json!({"guided_regex": "a{1000}"})))["output"][0].take();
    let request = brief(json!({"input": vec![reference(&item); 10_000]}));
    assert_eq!(server.post(RESPONSES, &request).error(400)["code"], "limit_exceeded");
}
