//! What can't be done as it was asked is a 400 that names the place.

use serde_json::{Value, json};

use crate::server::{CHAT, COMPLETIONS, RESPONSES};
use crate::{ask, format_of, merged, regex, schema, start, tool};

#[test]
fn faults_are_placed_whether_or_not_a_stream_was_asked_for() {
    let bad_schema = json!({"properties": {"a": {"$ref": "#/nowhere"}}});
    let bad_tool = json!({"type": "function", "function": {"name": "f", "parameters": bad_schema}});
    let picture = json!([{"role": "user", "content": [{"type": "image_url"}]}]);
    let long = json!([{"role": "user", "content": "x".repeat(3000)}]);
    let chat = [
        (
            json!({"response_format": format_of(bad_schema)}),
            "response_format.json_schema.schema.properties.a.$ref",
        ),
        (
            json!({"response_format": {"type": "json_schema", "json_schema": {"name": "a"}}}),
            "response_format.json_schema.schema",
        ),
        (
            json!({"response_format": {"type": "text", "schema": schema()}}),
            "response_format.schema",
        ),
        (json!({"response_format": schema()}), "response_format.type"),
        (json!({"response_format": "json"}), "response_format"),
        (json!({"json_schema": false}), "json_schema"),
        (json!({"grammar": "root ::= missing"}), "grammar"),
        (json!({"grammar": "root ::= \"a\"", "json_schema": {}}), "json_schema"),
        (json!({"grammar": "root ::= \"a\"", "grammar_lazy": true}), "grammar_lazy"),
        (json!({"structured_outputs": regex("(")}), "structured_outputs.regex"),
        (json!({"structured_outputs": {"choice": []}}), "structured_outputs.choice"),
        (
            json!({"structured_outputs": {"json": {}, "whitespace_pattern": " "}}),
            "structured_outputs.whitespace_pattern",
        ),
        (json!({"structured_outputs": {}}), "structured_outputs"),
        (json!({"format": schema()}), "format"),
        (json!({"tools": [bad_tool]}), "tools[0].function.parameters.properties.a.$ref"),
        (json!({"tools": [tool("f")], "tool_choice": {"function": {"name": "g"}}}), "tool_choice"),
        (json!({"tools": [], "tool_choice": "required"}), "tool_choice"),
        (json!({"functions": [{"name": "f"}]}), "functions"),
        (json!({"json_schema": schema(), "max_tokens": 3}), "max_tokens"),
        (json!({"max_tokens": 3, "max_completion_tokens": 4}), "max_tokens"),
        (json!({"messages": picture}), "messages[0]"),
        (json!({"messages": long}), "messages"),
        (json!({"messages": []}), "messages"),
        (json!({"messages": null}), "messages"),
        (json!({"temperature": -1}), "temperature"),
        (json!({"top_p": "high"}), "top_p"),
        (json!({"n": 0}), "n"),
        (json!({"stop": [""]}), "stop"),
        (json!({"logit_bias": {"99999": 1}}), "logit_bias"),
        (json!({"top_logprobs": 2}), "top_logprobs"),
        (json!({"logprobs": true, "top_logprobs": 21}), "top_logprobs"),
        (json!({"reasoning_effort": "some"}), "reasoning_effort"),
    ];
    let others = [
        (COMPLETIONS, json!({"prompt": [1, 99999]}), "prompt[1]"),
        (COMPLETIONS, json!({"prompt": [[1], [2, -1]], "echo": true}), "prompt[1][1]"),
        (COMPLETIONS, json!({"prompt": ["a", 1]}), "prompt[1]"),
        (COMPLETIONS, json!({"prompt": []}), "prompt"),
        (COMPLETIONS, json!({"prompt": "a", "suffix": "b"}), "suffix"),
        (COMPLETIONS, json!({"prompt": "a", "tools": [tool("f")]}), "tools"),
        (RESPONSES, json!({"input": "a", "previous_response_id": "r"}), "previous_response_id"),
        (RESPONSES, json!({"input": [{"type": "item_reference", "id": "m"}]}), "input[0]"),
        (
            RESPONSES,
            json!({"input": "a", "response_format": format_of(schema())}),
            "response_format",
        ),
        (
            RESPONSES,
            json!({"input": "a", "text": {"format": {"type": "json_schema"}}}),
            "text.format.schema",
        ),
    ];
    let server = start(&[]);
    for (path, body, param) in
        chat.map(|(more, at)| (CHAT, ask(more), at)).into_iter().chain(others)
    {
        for stream in [false, true] {
            let error =
                server.post(path, &merged(body.clone(), json!({"stream": stream}))).error(400);
            assert_eq!(error["param"], param, "{error}");
        }
    }
    let error = server.post(CHAT, &ask(json!({"grammar": "root ::= missing"}))).error(400);
    assert!(error["message"].as_str().unwrap().starts_with("at /grammar, line 1, column 10: "));
    assert_eq!(server.load(), 0);
}

#[test]
fn a_body_that_is_no_request_is_refused() {
    let server = start(&[]);
    let twice = br#"{"messages": [], "grammar": "root ::= \"a\"", "grammar": null}"#;
    for body in [&b""[..], b"[]", b"{\"messages\": [", b"{\"a\": \"\xFF\"}", twice] {
        let error = server.try_send(("POST", CHAT), None, body).unwrap().error(400);
        assert_eq!(error["code"], "invalid_json");
    }
    server.get(CHAT).error(405);
    server.post("/v1/embeddings", "{}").error(404);
}

#[test]
fn deep_nesting_is_refused_in_every_field() {
    let server = start(&[]);
    let deep = format!("{}{{}}{}", r#"{"items":"#.repeat(200_000), "}".repeat(200_000));
    let with_deep = |body: Value| body.to_string().replace("\"DEEP\"", &deep);
    for more in [
        json!({"response_format": format_of("DEEP".into())}),
        json!({"response_format": {"type": "structural_tag", "format": "DEEP"}}),
        json!({"tools": [{"name": "f", "parameters": "DEEP"}]}),
        json!({"tools": [tool("f")], "tool_choice": "DEEP"}),
        json!({"messages": [{"role": "user", "content": "a", "more": "DEEP"}]}),
        json!({"chat_template_kwargs": "DEEP"}),
        json!({"modalities": "DEEP"}),
    ] {
        server.post(CHAT, &with_deep(ask(more))).error(400);
    }
    let request = with_deep(json!({"input": "a", "max_output_tokens": 1, "metadata": "DEEP"}));
    assert!(
        server.post(RESPONSES, &request).error(400)["message"]
            .as_str()
            .unwrap()
            .contains("nesting")
    );
    // Within the limit, a template is still not given what it would walk by recursion.
    let deep = format!("{}{}", "[".repeat(9000), "]".repeat(9000));
    for more in [
        json!({"tools": [tool("f")], "tool_choice": "DEEP"}),
        json!({"tools": [{"name": "f", "parameters": {"examples": "DEEP"}}]}),
        json!({"messages": [{"role": "user", "content": "a", "more": "DEEP"}]}),
        json!({"messages": [{"role": "user", "content": [{"type": "tool_result", "content": {"a": "DEEP"}}]}], "n": "DEEP"}),
        json!({"chat_template_kwargs": {"a": "DEEP"}}),
        json!({"modalities": "DEEP"}),
    ] {
        server.post(CHAT, &ask(more).to_string().replace("\"DEEP\"", &deep)).error(400);
    }
}
