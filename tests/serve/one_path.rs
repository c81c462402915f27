//! A body means the same to the server, to `generate --messages` and in both forms of a batch's line.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::server::CHAT;
use crate::{ask, format_of, merged, regex, schema, start, support, tool};

/// What `generate` prints for this input, one JSON value a line, and its exit status.
fn generate(flags: &[&str], input: &str) -> (Vec<Value>, i32) {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tokenmask"));
    command.args(["generate", "--json", "--threads", "1", "--ctx-size", "2048", "--parallel", "1"]);
    command.arg("--model").arg(support::tiny_model_path("full")).args(flags);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    let lines = str::from_utf8(&output.stdout).unwrap().lines().map(|line| line.parse().unwrap());
    (lines.collect(), output.status.code().unwrap())
}

/// The results for `--messages`, our own line and OpenAI's line.
fn by_command(body: &Value, flags: &[&str]) -> [(Value, i32); 3] {
    let theirs = json!({"custom_id": "a", "method": "POST", "url": CHAT, "body": body});
    [("--messages", body), ("--batch", body), ("--batch", &theirs)].map(|(flag, input)| {
        let (mut results, status) = generate(&[&[flag, "-"], flags].concat(), &input.to_string());
        (results.pop().unwrap_or_default(), status)
    })
}

/// The tiny model's logits depend on every token of the prompt, and a token's log-probability is taken among
/// the tokens of its mask. So these are equal only for the same prompt and the same grammar.
fn of_completion(response: &Value) -> Value {
    let choice = &response["choices"][0];
    let calls = choice["message"]["tool_calls"].as_array().into_iter().flatten();
    let calls =
        calls.map(|call| call["function"]["arguments"].as_str().unwrap().parse::<Value>().unwrap());
    json!({
        "text": choice["message"]["content"].as_str().unwrap_or_default(),
        "reasoning": choice["message"]["reasoning_content"],
        "calls": Value::from_iter(calls),
        "logprobs": choice["logprobs"]["content"],
        "prompt_tokens": response["usage"]["prompt_tokens"],
    })
}

fn of_result(result: &Value) -> Value {
    let calls = result["tool_calls"].as_array().into_iter().flatten();
    json!({
        "text": result["text"],
        "reasoning": result["reasoning"],
        "calls": Value::from_iter(calls.map(|call| call["arguments"].clone())),
        "logprobs": result["logprobs"],
        "prompt_tokens": result["prompt_tokens"],
    })
}

#[test]
fn the_same_bodies_give_the_same_prompt_grammar_and_text() {
    let open = json!({"properties": {"a": {"type": "number"}}, "type": "object"});
    let begun = json!([{"role": "user", "content": "Hi."}, {"role": "assistant", "content": "ab"}]);
    let bodies = [
        json!({"response_format": format_of(schema())}),
        json!({"response_format": format_of(open.clone())}),
        json!({"response_format": {"type": "json_object"}}),
        json!({"structured_outputs": {"json": open, "disable_any_whitespace": true}}),
        json!({"structured_outputs": regex("[a-f]{9}"), "top_p": 0.5, "top_k": -1, "min_p": 0.01}),
        json!({"structured_outputs": {"grammar": "start: /[a-f]{9}/ \"::=\""}}),
        json!({"grammar": "root ::= [a-f]{9}"}),
        json!({"grammar": "// Lark\nstart: /[a-f]{9}/"}),
        json!({"guided_choice": ["yes", "no"], "logit_bias": {"110": 2.5}}),
        json!({"guided_regex": "[a-h]{90}", "frequency_penalty": 1.5, "repetition_penalty": 1.1}),
        json!({"guided_regex": "[a-f]{9}", "reasoning_effort": "low", "thinking_token_budget": 5}),
        json!({"guided_regex": "[a-f]{9}", "chat_template_kwargs": {"enable_thinking": true}}),
        json!({"guided_regex": "[a-f]{9}", "messages": begun, "continue_final_message": true}),
        json!({"tools": [tool("f"), tool("g")], "tool_choice": "required", "parallel_tool_calls": false}),
        json!({"tools": [tool("f")], "json_schema": schema()}),
        json!({"guided_regex": "[a-c]*", "stop": "ab"}),
    ];
    for more in bodies {
        let body = merged(
            ask(json!({"max_tokens": 150, "repair": true, "logprobs": true, "top_logprobs": 1})),
            more,
        );
        // A server of its own has no prefix to reuse, which would change the logits slightly.
        let expected = of_completion(&start(&["--parallel", "1"]).post(CHAT, &body).json());
        assert!(expected["logprobs"][0]["logprob"].is_number(), "{expected}");
        let [(file, _), (own, _), (theirs, _)] = by_command(&body, &[]);
        for got in [of_result(&file), of_result(&own), of_completion(&theirs["response"]["body"])] {
            assert_eq!(got, expected, "{body}");
        }
        for (printed, status) in by_command(&body, &["--print-prompt"]) {
            // A model that thinks first is then asked again, and only its first prompt is printed.
            let is_whole = printed["prompt_tokens"] == expected["prompt_tokens"];
            let thinks =
                ["reasoning_effort", "chat_template_kwargs"].iter().any(|it| !body[it].is_null());
            assert_eq!((is_whole, status), (!thinks, 0));
            assert!(printed["prompt"].as_str().unwrap().contains("Hi."));
        }
    }
}

#[test]
fn what_the_server_refuses_as_a_constraint_is_refused_everywhere() {
    let server = start(&[]);
    for more in [
        json!({"format": "json"}),
        json!({"output_config": {"format": {"type": "json_schema", "schema": schema()}}}),
        json!({"grammar": "root ::= missing"}),
        json!({"guided_regex": "a", "json_schema": schema()}),
        json!({"temperature": "warm"}),
    ] {
        let body = ask(more);
        let message = server.post(CHAT, &body).error(400)["message"].take();
        let [file, own, theirs] = by_command(&body, &[]);
        assert_eq!((file, own.1, theirs.1), ((Value::Null, 2), 1, 1), "{body}");
        assert_eq!(
            (&own.0["error"], &theirs.0["response"]["body"]["error"]["message"]),
            (&message, &message)
        );
    }
}

#[test]
fn a_lines_tools_and_grammar_each_join_the_flags_other_one() {
    let tools = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tools, json!([tool("f")]).to_string()).unwrap();
    let flag = ["--tools", tools.path().to_str().unwrap()];
    for (result, _) in &by_command(
        &ask(json!({"guided_choice": ["yes"], "tool_choice": "required", "max_tokens": 150})),
        &flag,
    )[..2]
    {
        assert_eq!(result["tool_calls"][0]["name"], "f");
    }
    let [file, own, theirs] = by_command(
        &ask(json!({"tools": [tool("f")], "tool_choice": "none"})),
        &["--choice", "yes"],
    );
    assert_eq!(
        [&file.0["text"], &own.0["text"], &of_completion(&theirs.0["response"]["body"])["text"]],
        ["yes"; 3]
    );
}
