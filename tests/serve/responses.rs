//! `/v1/responses`

use serde_json::{Value, json};

use crate::server::{CHAT, RESPONSES, joined};
use crate::{assert_valid, schema, start};

fn tools() -> Value {
    json!([{"type": "function", "name": "look", "parameters": schema()}])
}

#[test]
fn a_stream_opens_fills_and_closes_each_item() {
    let request = json!({
        "input": "Hi", "tools": tools(), "tool_choice": "required", "parallel_tool_calls": false,
        "thinking_token_budget": 5, "seed": 1, "stream": true,
    });
    // The response repeats the tools, whose line breaks must not cut an event in two.
    let events = start(&[]).post(RESPONSES, &format!("{request:#}")).events();
    let mut kinds = Vec::from_iter(events.iter().map(|event| event["type"].as_str().unwrap()));
    kinds.dedup();
    assert_eq!(
        kinds.join(" ").replace("response.", ""),
        "created in_progress output_item.added content_part.added reasoning_text.delta \
         reasoning_text.done content_part.done output_item.done output_item.added \
         function_call_arguments.delta function_call_arguments.done output_item.done completed"
    );
    assert!(events.iter().enumerate().all(|(index, event)| event["sequence_number"] == index));
    let output = &events.last().unwrap()["response"]["output"];
    let (thought, arguments) = (&output[0]["content"][0]["text"], &output[1]["arguments"]);
    let (thought, arguments) = (thought.as_str().unwrap(), arguments.as_str().unwrap());
    assert_eq!(joined(&events, "/delta"), [thought, arguments].concat());
    assert_valid(&schema(), arguments);
}

#[test]
fn items_give_the_same_prompt_as_messages() {
    let server = start(&[]);
    let call = |id| json!({"type": "function_call", "id": "fc", "call_id": id, "name": "look", "arguments": "{}"});
    let result = |id| json!({"type": "function_call_output", "call_id": id, "output": "Seen."});
    let items = json!([
        {"role": "user", "content": [{"type": "input_text", "text": "Hi"}]},
        {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm."}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Wait."}]},
        call("a"), call("b"), result("a"), result("b"),
    ]);
    let call =
        |id| json!({"id": id, "type": "function", "function": {"name": "look", "arguments": "{}"}});
    let result = |id| json!({"role": "tool", "tool_call_id": id, "content": "Seen."});
    let messages = json!([
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Hi"},
        {"role": "assistant", "reasoning_content": "Hm.", "content": "Wait.", "tool_calls": [call("a"), call("b")]},
        result("a"), result("b"),
    ]);
    let chat = json!({"messages": messages, "tools": tools(), "max_tokens": 1});
    let tokens = server.post(CHAT, &chat).json()["usage"]["prompt_tokens"].as_u64().unwrap();
    let request = json!({"input": items, "instructions": "Be brief.", "tools": tools(), "max_output_tokens": 1});
    let usage = server.post(RESPONSES, &request).json()["usage"].take();
    // All is reused but the last token, whose logits are needed.
    assert_eq!(
        [&usage["input_tokens"], &usage["input_tokens_details"]["cached_tokens"]],
        [tokens, tokens - 1]
    );
}

#[test]
fn a_custom_tool_in_a_namespace_gets_a_text() {
    let format =
        json!({"type": "grammar", "syntax": "lark", "definition": "start: \"ext \" /[01]/"});
    let tool = json!({"type": "custom", "name": "dial", "format": format});
    let tools =
        json!([{"type": "namespace", "name": "phone", "tools": [tool]}, {"type": "web_search"}]);
    let request = json!({"input": "Hi", "tools": tools, "tool_choice": "required", "parallel_tool_calls": false});
    let response = start(&[]).post(RESPONSES, &request).json();
    let call = &response["output"][0];
    assert_eq!(
        [&call["type"], &call["namespace"], &call["name"]],
        ["custom_tool_call", "phone", "dial"]
    );
    assert!(call["input"] == "ext 0" || call["input"] == "ext 1");
    assert!(response["warnings"].to_string().contains("at /tools/1: the tool \\\"web_search\\\""));
}
