//! `eval`, on the real model. Most cases leave it no choice, so their scores are known.

use std::fs;

use serde_json::{Value, json};

use crate::{Folder, Outcome, generate};

fn command<'a>(args: &[&'a str]) -> Vec<&'a str> {
    let mut command = generate::command(&[&["cases.jsonl"], args].concat());
    command[0] = "eval";
    command
}

fn eval(folder: &Folder, args: &[&str]) -> Outcome {
    folder.run(&command(args), "")
}

fn report(outcome: Outcome, status: i32) -> Value {
    outcome.expect(status).json_lines().remove(0)
}

fn written(folder: &Folder) -> String {
    fs::read_to_string(folder.0.path().join("out.jsonl")).unwrap_or_default()
}

fn file(lines: &[Value]) -> String {
    lines.iter().map(|line| format!("{line}\n")).collect()
}

/// A case whose schema allows only `answer`.
fn case(task: &str, answer: Value, expected: Value) -> Value {
    let format =
        json!({"type": "json_schema", "json_schema": {"name": "a", "schema": {"const": answer}}});
    let body = json!({
        "messages": [{"role": "user", "content": "Hi"}],
        "response_format": format,
        "show_schema": false,
        "temperature": 0,
    });
    json!({"task": task, "body": body, "expected": expected})
}

fn cases() -> Vec<Value> {
    vec![
        case("slots", json!({"a": "x", "b": "y"}), json!({"a": "X", "b": "z", "c": "w"})),
        case("sums", json!(2), json!(2.0)),
        case("slots", json!({"a": "x"}), json!({"a": "x"})),
    ]
}

#[test]
fn a_subset_is_run_widened_and_reported_on_again() {
    let folder = Folder::new().with("cases.jsonl", file(&cases()));
    let first = report(eval(&folder, &["-o", "out.jsonl", "--take", "1", "--json"]), 0);
    let slots = &first["tasks"]["slots"];
    assert_eq!((&slots["precision"], &slots["f1"]["value"]), (&json!(0.5), &json!(0.4)));
    assert_eq!(slots["mistakes"][0]["missing"], json!([["/b", "z"], ["/c", "w"]]));
    assert_eq!((&first["cases"], &first["mean_f1"]["value"]), (&json!(2), &json!(0.7)));

    // A kill in the middle of a write leaves part of a line.
    let whole = written(&folder);
    let before = format!("{whole}{{\"line\":3,\"na");
    let folder = folder.with("out.jsonl", &before);
    assert_eq!(report(folder.run(&["eval", "out.jsonl", "--json"], ""), 0), first);
    for flag in ["--unconstrained", "--no-repair"] {
        eval(&folder, &["-o", "out.jsonl", flag]).expect_refusal(&format!("another {flag}"));
    }
    assert_eq!(written(&folder), before);

    let wider = eval(&folder, &["-o", "out.jsonl"]).expect(0);
    assert!(wider.stderr.contains("2 of 3 requests have their results"), "{wider:?}");
    assert!(wider.stdout.contains(r#"missing   /b "z", /c "w""#), "{wider:?}");
    assert!(written(&folder).starts_with(&whole) && written(&folder).lines().count() == 3);
    assert_eq!(folder.run(&["eval", "out.jsonl"], "").expect(0).stdout, wider.stdout);
    assert_eq!(report(folder.run(&["eval", "out.jsonl", "--take", "1", "--json"], ""), 0), first);
    let last = report(eval(&folder, &["-o", "out.jsonl", "--skip", "1", "--json"]), 0);
    assert_eq!((&last["cases"], &last["exact"]), (&json!(1), &json!(1)));

    let folder = folder.with("cases.jsonl", file(&cases()[1..]));
    eval(&folder, &["-o", "out.jsonl"]).expect_refusal("line 1 of the input is not the request");
}

#[test]
fn a_request_that_fails_is_wrong_and_is_tried_again() {
    let mut cases = [case("a", json!(1), json!(1)), case("a", json!(2), json!(2))];
    cases[1]["body"]["n"] = json!(2);
    let folder = Folder::new().with("cases.jsonl", file(&cases));
    let first = report(eval(&folder, &["-o", "out.jsonl", "--json"]), 1);
    assert_eq!((&first["failed"], &first["exact"]), (&json!(1), &json!(1)));
    assert_eq!(first["failures"][0]["error"], "a case has one answer, so `n` must be 1");

    cases[1]["body"]["n"] = json!(1);
    let folder = folder.with("cases.jsonl", file(&cases));
    assert_eq!(report(eval(&folder, &["-o", "out.jsonl", "--json"]), 0)["exact"], 2);
    assert_eq!(written(&folder).lines().count(), 2);
}

#[test]
fn a_call_is_scored_and_ranked_by_its_arguments() {
    let properties = json!({"a": {"const": 1}, "b": {"const": 2}});
    let parameters = json!({"type": "object", "properties": properties, "required": ["a", "b"]});
    let body = json!({
        "messages": [{"role": "user", "content": "Hi"}],
        "tools": [{"type": "function", "function": {"name": "f", "parameters": parameters}}],
        "tool_choice": "required",
        "parallel_tool_calls": false,
    });
    let expected = json!({"name": "f", "arguments": {"a": [0, 1], "b": [3], "c": ["", 4]}});
    let folder =
        Folder::new().with("cases.jsonl", file(&[json!({"body": body, "expected": expected})]));
    let task = &report(eval(&folder, &["--confidence", "--json"]), 0)["tasks"]["default"];
    assert_eq!([&task["right"], &task["wrong"], &task["missing"]], [2, 1, 1]);
    assert!(task["auroc"].is_number(), "{task}");
}

#[test]
fn a_run_with_no_mask_has_the_same_prompt_and_free_text() {
    let mut case = case("a", json!({"zq": 7}), json!({"zq": 7}));
    case["body"]["show_schema"] = json!(true);
    let folder = Folder::new().with("cases.jsonl", file(&[case]));
    let masked = report(eval(&folder, &["-o", "out.jsonl", "--json"]), 0);
    let flags = ["--unconstrained", "--max-tokens", "1", "--compare", "out.jsonl", "--json"];
    let free = report(eval(&folder, &flags), 0);
    assert_eq!(free["prompt_tokens"], masked["prompt_tokens"]);
    assert_eq!([&free["at_limit"], &free["no_answer"], &free["comparison"]["worse"]], [1, 1, 1]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_only_the_cases_that_have_ended() {
    let messages = json!([{"role": "user", "content": "Hi"}]);
    let body = json!({"messages": messages, "guided_regex": "[a-z]{8}"});
    let cases = file(&vec![json!({"body": body, "expected": "x"}); 500]);
    let folder = Folder::new().with("cases.jsonl", cases);
    let mut child = folder.start(&command(&["-o", "out.jsonl", "--parallel", "2", "--json"]));
    while written(&folder).is_empty() {
        assert!(child.try_wait().unwrap().is_none(), "{:?}", Outcome::of(child));
        std::thread::sleep(std::time::Duration::from_millis(5));
    }
    let kill = format!("kill -INT {}", child.id());
    std::process::Command::new("sh").args(["-c", &kill]).status().unwrap();
    let (report, written) = (report(Outcome::of(child), 130), written(&folder));
    assert_eq!(report["cases"], written.lines().count());
    assert!(written.lines().count() < 500 && !written.contains("cancelled"), "{written}");
}

/// Results for the cases `0`, `1` and so on, which all expect 1.
fn results(values: &[u8]) -> Vec<Value> {
    let result = |(index, value): (usize, _)| {
        json!({
            "line": index + 1, "name": index.to_string(), "task": "t", "index": index, "source": "a\u{1b}[2J",
            "expected": 1, "is_call": false, "value": value, "finish": "stop",
        })
    };
    values.iter().enumerate().map(result).collect()
}

#[test]
fn two_runs_are_compared_on_the_cases_that_both_have() {
    let mut other = results(&[0, 0, 1, 1]);
    other.reverse();
    let folder = Folder::new().with("a", file(&results(&[1, 1, 1, 0, 0]))).with("b", file(&other));
    let comparison =
        &report(folder.run(&["eval", "a", "--compare", "b", "--json"], ""), 0)["comparison"];
    assert_eq!([&comparison["cases"], &comparison["better"], &comparison["worse"]], [4, 2, 1]);
    assert_eq!(comparison["mean_f1"]["difference"]["value"], 0.25);
    assert_eq!(comparison["worse_examples"][0]["this"]["name"], "3");

    let table = folder.run(&["eval", "a", "--compare", "b"], "").expect(0).stdout;
    assert!(table.contains("+25.0 (") && table.contains("3: a?[2J"), "{table}");
    let apart = folder.run(&["eval", "a", "--compare", "b", "--skip", "4"], "").expect(2);
    assert!(apart.stderr.contains("b has none of these cases"), "{apart:?}");
}

#[test]
fn endings_are_counted() {
    let mut lines = results(&[1, 0, 1, 1]);
    (lines[0]["finish"], lines[1]["finish"]) = (json!("overruled"), json!("overruled"));
    lines[1]["overruled_by"] = json!([{"pointer": "", "keyword": "maximum"}]);
    (lines[2]["finish"], lines[3]["repaired"]) = (json!("length"), json!([""]));
    let all = report(Folder::new().run(&["eval", "-", "--json"], file(&lines)), 0);
    let counts = ["overruled", "overruled_right", "at_limit", "repaired"].map(|name| &all[name]);
    assert_eq!(counts, [2, 1, 2, 1]);
}

#[test]
fn bad_input_is_refused_before_anything_is_written() {
    let good = json!({"name": "a", "body": {}, "expected": 1});
    for (line, cause) in [
        ("{".into(), "cases.jsonl, line 2: "),
        (r#"{"expected": 1}"#.into(), "line 2: a case needs `body`"),
        (r#"{"body": {}}"#.into(), "line 2: a case needs `expected`"),
        (r#"{"body": {}, "expected": 1, "task": []}"#.into(), "line 2: `task` must be a string"),
        (good.to_string(), r#"line 2: line 1 has the name "a" too"#),
    ] {
        let folder = Folder::new().with("cases.jsonl", format!("{good}\n{line}\n"));
        eval(&folder, &["-o", "out.jsonl"]).expect_refusal(cause);
        assert!(!folder.0.path().join("out.jsonl").exists());
    }
    let folder = Folder::new().with("cases.jsonl", file(&cases()));
    eval(&folder, &["--task", "slot"]).expect_refusal("the tasks are slots, sums");
    eval(&folder, &["--skip", "2"]).expect_refusal("leave no cases");
    eval(&folder, &["-o", "cases.jsonl"]).expect_refusal("not a result that --output wrote");
    eval(&folder, &["-o", "out.jsonl.gz"]).expect_refusal("results are not packed");
    folder.run(&["eval", "cases.jsonl"], "").expect_refusal("this is a case, and not a result");
    folder.run(&["eval", "-", "--no-repair"], "").expect_refusal("--no-repair needs --model");
    folder.run(&["eval", "-"], "").expect_refusal("stdin has no results");
}
