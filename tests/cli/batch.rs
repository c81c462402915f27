//! `generate --batch` on long jobs: input that comes slowly, runs that are killed, and OpenAI's lines.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use serde_json::{Value, json};

use crate::generate::{command, generate};
use crate::{Folder, Outcome};

const RESUME: [&str; 6] = ["--batch", "in.jsonl", "--output", "out.jsonl", "--parallel", "2"];

/// Requests whose answers are lists that start with their id, as a string.
fn numbered(count: usize) -> String {
    let line = |id: usize| {
        let text = id.to_string();
        json!({"id": id, "prompt": "Hi", "grammar": {"enum": [[text], [text, text]]}})
    };
    (1..=count).map(|id| format!("{}\n", line(id))).collect()
}

fn written(folder: &Folder) -> String {
    fs::read_to_string(folder.0.path().join("out.jsonl")).unwrap_or_default()
}

#[track_caller]
fn assert_each_is_answered_once(folder: &Folder, count: usize) {
    let results: Vec<Value> = written(folder).lines().map(|it| it.parse().unwrap()).collect();
    for one in &results {
        assert_eq!(one["value"][0], json!(one["id"].to_string()));
    }
    let mut ids: Vec<_> = results.iter().map(|one| one["id"].as_u64().unwrap()).collect();
    ids.sort_unstable();
    assert_eq!(ids, Vec::from_iter(1..=count as u64));
}

#[test]
fn a_line_is_answered_before_the_next_one_comes() {
    let folder = Folder::new();
    let mut child = folder.start(&command(&["--batch", "-"]));
    let mut stdin = child.stdin.take().unwrap();
    let mut results = BufReader::new(child.stdout.take().unwrap()).lines();
    for (id, line) in (1..).zip(numbered(2).lines()) {
        writeln!(stdin, "{line}").unwrap();
        let result: Value = results.next().unwrap().unwrap().parse().unwrap();
        assert_eq!(result["value"][0], id.to_string());
    }
    drop(stdin);
    Outcome::of(child).expect(0);
}

#[test]
fn a_killed_run_is_resumed_with_nothing_lost_or_repeated() {
    let (folder, requests) = (Folder::new().with("in.jsonl", numbered(9)), numbered(9));
    // This run can't end by itself, since its input stays open.
    let mut child = folder.start(&command(&["--batch", "-", "--output", "out.jsonl"]));
    for line in requests.lines().take(6) {
        writeln!(child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }
    while written(&folder).lines().count() < 2 {
        assert!(child.try_wait().unwrap().is_none(), "the run has ended");
        std::thread::sleep(Duration::from_millis(10));
    }
    generate(&folder, &RESUME, "").expect_refusal("another run is writing out.jsonl");
    child.kill().unwrap();
    child.wait().unwrap();

    // A kill in the middle of a write leaves part of a line.
    let before = written(&folder);
    let kept = &before[..=before.trim_end().rfind('\n').unwrap()];
    let folder = folder.with("out.jsonl", &before[..kept.len() + 20]);
    let outcome = generate(&folder, &RESUME, "").expect(0);
    assert!(outcome.stdout.is_empty() && outcome.stderr.contains("9 of 9"), "{outcome:?}");
    assert!(written(&folder).starts_with(kept));
    assert_each_is_answered_once(&folder, 9);

    let done = written(&folder);
    generate(&folder, &RESUME, "").expect(0);
    assert_eq!(written(&folder), done);
}

#[test]
fn results_are_resumed_only_with_their_own_input() {
    let folder = Folder::new().with("in.jsonl", numbered(2));
    generate(&folder, &RESUME, "").expect(0);
    let results = written(&folder);

    let folder = folder.with("in.jsonl", numbered(2).replace("Hi", "Ho"));
    generate(&folder, &RESUME, "").expect_refusal("line 1 of the input is not the request");
    let folder = folder.with("in.jsonl", numbered(1));
    generate(&folder, &RESUME, "").expect_refusal("lines that the input doesn't have");
    assert_eq!(written(&folder), results);

    let saved_on_windows = format!("\u{FEFF}{}", numbered(3).replace('\n', "\r\n"));
    let folder = folder.with("in.jsonl", saved_on_windows);
    generate(&folder, &RESUME, "").expect(0);
    assert_each_is_answered_once(&folder, 3);

    let folder = folder.with("out.jsonl", "my notes");
    generate(&folder, &RESUME, "").expect_refusal("not a result");
    assert_eq!(written(&folder), "my notes");
}

#[test]
fn results_are_resumed_only_with_their_own_model_and_flags() {
    let folder = Folder::new().with("in.jsonl", numbered(1)).with("g.regex", "a\n");
    let with = |folder: &Folder, flags: &str| {
        generate(folder, &Vec::from_iter(RESUME.into_iter().chain(flags.split(' '))), "")
    };
    with(&folder, "-g g.regex --temp 0").expect(0);
    // Not even the line that a kill cut short is removed before the checks have passed.
    let results = written(&folder) + r#"{"line":2,"id"#;
    let folder = folder.with("out.jsonl", &results).with("in.jsonl", numbered(2));
    let other_model =
        format!("-g g.regex --temp 0 -m {}", crate::support::tiny_model_path("full").display());
    for (flags, named) in [
        (&*other_model, "--model"),
        ("-g g.regex", "--temperature"),
        ("--temp 0", "--grammar"),
        ("-g g.regex --temp 0 --no-heal", "--no-heal"),
        ("-g g.regex --temp 0 --prefill", "--prefill"),
        ("-g g.regex --temp 0 --whitespace compact", "--whitespace"),
    ] {
        with(&folder, flags).expect_refusal(&format!("made with another {named}"));
    }
    let folder = folder.with("g.regex", "b\n");
    with(&folder, "-g g.regex --temp 0").expect_refusal("another --grammar");
    assert_eq!(written(&folder), results);

    let folder = folder.with("moved.regex", "a\r\n");
    with(
        &folder,
        "-g moved.regex --temperature 0.0 --dialect auto --parallel 1 --ctx-size 600 --swa-full",
    )
    .expect(0);
    assert_each_is_answered_once(&folder, 2);
}

#[test]
fn a_line_that_ended_in_an_error_is_tried_again() {
    let folder = Folder::new().with("in.jsonl", numbered(3).replacen("prompt", "promt", 1));
    generate(&folder, &[&RESUME[..], &["--limit", "compile-work=1"]].concat(), "").expect(1);
    generate(&folder, &RESUME, "").expect(1);
    assert_eq!(
        (written(&folder).lines().count(), written(&folder).matches("`prompt`").count()),
        (3, 1)
    );
    let folder = folder.with("in.jsonl", numbered(3));
    generate(&folder, &RESUME, "").expect(0);
    assert_each_is_answered_once(&folder, 3);
}

#[test]
fn the_results_of_version_0_2_are_resumed() {
    let saved = include_str!("../cases/saved/results-0.2.0.jsonl");
    let folder = Folder::new()
        .with("in.jsonl", include_str!("../cases/saved/requests.jsonl"))
        .with("out.jsonl", saved);
    let summary = generate(&folder, &RESUME, "").expect(1).stderr;
    for part in [
        "4 of 5 requests have their",
        "2 of 5 requests gave",
        "text of 2 of 5",
        "1 of 5 requests were over",
    ] {
        assert!(summary.contains(part), "{summary}");
    }
    let kept = saved.lines().filter(|line| !line.contains(r#""id":"failed""#));
    let results = written(&folder);
    assert!(results.lines().take(4).eq(kept) && results.lines().count() == 5, "{results}");
}

#[test]
fn free_text_that_reaches_its_limit_is_a_success() {
    let folder = Folder::new().with("in.jsonl", r#"{"prompt": "Tell a story.", "max_tokens": 2}"#);
    for _ in ["run", "resumed"] {
        assert!(generate(&folder, &RESUME, "").expect(0).stderr.contains("cut off"));
    }
    generate(&folder, &["--batch", "in.jsonl", "--no-steer", "--choice", "a b c d"], "").expect(1);
}

fn openai_line(id: &str, url: &str, body: Value) -> String {
    format!("{}\n", json!({"custom_id": id, "method": "POST", "url": url, "body": body}))
}

#[test]
fn openai_lines_get_results_in_openai_form() {
    let schema = json!({"type": "array", "items": {"type": "boolean"}, "maxItems": 2});
    let format = json!({"type": "json_schema", "json_schema": {"name": "x", "schema": schema}});
    let messages = json!([{"role": "user", "content": "Is snow white?"}]);
    let chat = |id, more: Value| {
        let mut body = json!({"model": "any", "messages": messages});
        body.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
        openai_line(id, "/v1/chat/completions", body)
    };
    let lines = [
        chat("three", json!({"response_format": format, "n": 3})),
        chat("short", json!({"grammar": "root ::= [^.]* \".\"", "max_tokens": 2})),
        openai_line("text", "/v1/completions", json!({"prompt": "1, 2,", "guided_regex": "[0-9]"})),
        openai_line("response", "/v1/responses", json!({"input": "Hi", "guided_choice": ["A"]})),
        chat("bad", json!({"response_format": {"type": "yaml"}})),
        chat("stream", json!({"stream": true})),
        openai_line("vectors", "/v1/embeddings", json!({"input": "Hi"})),
        numbered(1),
    ];
    let folder = Folder::new().with("in.jsonl", lines.concat());
    let args = [&RESUME[..], &["--temp", "0"]].concat();
    let outcome = generate(&folder, &args, "").expect(1);
    assert!(
        outcome.stderr.contains("4 of 8") && outcome.stderr.contains("1 of 8 requests were over")
    );
    let mut results: Vec<Value> = written(&folder).lines().map(|it| it.parse().unwrap()).collect();
    results.sort_by_key(|result| result["line"].as_u64());
    let summary = |one: &Value| {
        json!([one["custom_id"], one["response"]["status_code"], one["error"]["code"]])
    };
    let expected = json!([
        ["three", 200, null],
        ["short", 200, null],
        ["text", 200, null],
        ["response", 200, null],
        ["bad", 400, null],
        ["stream", 400, null],
        ["vectors", null, "invalid_url"],
        [null, null, null],
    ]);
    assert_eq!(results.iter().map(summary).collect::<Value>(), expected);

    let body = |at: usize| &results[at]["response"]["body"];
    for choice in 0..3 {
        let text = body(0)["choices"][choice]["message"]["content"].as_str().unwrap();
        assert!(jsonschema::is_valid(&schema, &text.parse().unwrap()), "{text}");
    }
    assert_eq!(body(1)["choices"][0]["finish_reason"], "length");
    assert_eq!(body(2)["choices"][0]["text"], "3");
    assert_eq!(body(3)["output"][0]["content"][0]["text"], "A");
    assert_eq!(body(4)["error"]["param"], "response_format.type");
    // A later run counts the stored results in the same way.
    assert!(generate(&folder, &args, "").expect(1).stderr.ends_with(&outcome.stderr));
}

#[test]
fn flags_apply_to_openai_lines() {
    let line = openai_line("a", "/v1/completions", json!({"prompt": "Once", "n": 2}));
    let run = |flags: &[&str]| {
        let outcome = generate(&Folder::new(), &[&["--batch", "-"], flags].concat(), &line);
        outcome.json_lines().remove(0)
    };
    let flags = ["--seed", "1", "--temp", "5", "--min-p", "0", "--max-tokens", "6"];
    let [first, second] = [run(&flags), run(&flags)].map(|it| it["response"]["body"].clone());
    assert_eq!(first["choices"], second["choices"]);
    assert_ne!(first["choices"][0]["text"], first["choices"][1]["text"]);
    assert_eq!(first["usage"]["completion_tokens"], 12);
    assert_eq!(run(&["--choice", "yes"])["response"]["body"]["choices"][1]["text"], "yes");
    assert_eq!(run(&["--explain"])["error"]["code"], "unsupported_flag");
}
