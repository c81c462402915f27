//! `generate`, on the real model.

use std::io::Read;
use std::process::Command;

use serde_json::{Value, json};

use crate::{Folder, Outcome, support};

const PERSON: &str = include_str!("../../examples/data/person.json");
const QUESTION: &str = "What is the capital of France?";

pub fn command<'a>(args: &[&'a str]) -> Vec<&'a str> {
    let model = support::model_path().to_str().unwrap();
    [&["generate", "--model", model, "--threads", "1", "--ctx-size", "512"], args].concat()
}

pub fn generate(folder: &Folder, args: &[&str], stdin: &str) -> Outcome {
    folder.run(&command(args), stdin)
}

#[test]
fn the_stream_and_the_json_hold_the_same_valid_text() {
    let folder = Folder::new().with("person.json", PERSON);
    let args = ["--grammar", "person.json", "--seed", "7", "--temperature", "1.5"];
    let streamed = generate(&folder, &args, "Maria is 31.\n").expect(0);
    assert_eq!(streamed.stderr, "", "llama.cpp's log is quiet");
    let value: Value = serde_json::from_str(&streamed.stdout).unwrap();
    assert!(jsonschema::is_valid(&serde_json::from_str(PERSON).unwrap(), &value));

    let outcome = generate(
        &folder,
        &[&args[..], &["--prompt", "Maria is 31.", "--json", "--verbose"]].concat(),
        "",
    )
    .expect(0);
    let [result] = &outcome.json_lines()[..] else { panic!("{outcome:?}") };
    assert_eq!((&result["text"], &result["finish"]), (&json!(streamed.stdout), &json!("stop")));
    assert!(
        result["tokens"].as_u64() > Some(9)
            && result["timings"]["generation_ms"].as_f64() > Some(0.0)
    );
    assert!(outcome.stderr.contains("llama_model_loader"));
}

#[test]
fn the_flags_for_the_cache_reach_llama_cpp() {
    let model = support::tiny_model_path("sliding");
    let run = |flags: &str| {
        let start =
            ["generate", "-m", model.to_str().unwrap(), "-t", "1", "--max-tokens", "1", "-v"];
        Folder::new().run(&Vec::from_iter(start.into_iter().chain(flags.split(' '))), "Hi")
    };
    let log = run("--cache-type-k q8_0 --cache-type-v q4_0 --checkpoint-ram 0").expect(0).stderr;
    for words in [" SWA KV cache, size = 768 cells", "K (q8_0)", "V (q4_0)"] {
        assert!(log.contains(words), "no {words:?} in {log}");
    }
    assert!(run("--swa-full").expect(0).stderr.contains(" SWA KV cache, size = 4096 cells"));
    run("--cache-type-k q3").expect_refusal("must be one of f32, f16");
}

#[test]
fn drafts_save_decodes() {
    let folder = Folder::new().with("person.json", PERSON);
    let flags =
        ["-g", "person.json", "-p", "Wilhelmina is 34.", "--temp", "0", "--json", "--draft"];
    let run = |draft| generate(&folder, &[&flags[..], &[draft]].concat(), "");
    let decodes = |draft| run(draft).expect(0).json_lines()[0]["decodes"].as_u64().unwrap();
    assert!(decodes("10") < decodes("off"));
    run("many").expect_refusal("`auto`, `off`, or at most 32");
}

#[test]
fn short_budgets_steer_cut_or_refuse() {
    let folder = Folder::new().with("person.json", PERSON);
    let run = |more: &[&str]| {
        generate(
            &folder,
            &[&["-g", "person.json", "-p", "Hi", "--temp", "0", "--json"], more].concat(),
            "",
        )
    };
    run(&["--max-tokens", "3"]).expect_refusal("at least");
    let cut = &run(&["--max-tokens", "3", "--no-steer"]).expect(1).json_lines()[0];
    assert_eq!((&cut["finish"], &cut["tokens"]), (&json!("length"), &json!(3)));
    let outcome = run(&["--max-tokens", "15"]).expect(1);
    let steered = &outcome.json_lines()[0];
    assert!(jsonschema::is_valid(&serde_json::from_str(PERSON).unwrap(), &steered["value"]));
    assert_eq!(steered["finish"], "overruled");
    let offset = steered["overruled_at"].as_u64().unwrap();
    assert!(outcome.stderr.contains(&format!("from byte {offset} on")), "{outcome:?}");
}

#[test]
fn only_an_output_that_the_budget_changed_gets_a_warning() {
    let folder = Folder::new().with("words.regex", r"[\w .]+");
    let args = ["-g", "words.regex", "--temp", "0"];
    let just_enough = generate(&folder, &[&args[..], &["-n", "7"]].concat(), QUESTION).expect(0);
    assert_eq!(just_enough.stderr, "");

    let lines = [7, 3].map(|tokens| json!({"prompt": QUESTION, "max_tokens": tokens}).to_string());
    let args = [&args[..], &["--batch", "-", "--parallel", "1"]].concat();
    let batch = generate(&folder, &args, &lines.join("\n")).expect(1);
    let offsets: Value = batch.json_lines().iter().map(|one| one["overruled_at"].clone()).collect();
    assert_eq!(offsets, json!([null, "The capital of".len()]));
    assert!(batch.stderr.contains("1 of 2 requests gave a complete output"), "{batch:?}");
    assert!(batch.stderr.contains("1 of 2 requests were overruled"), "{batch:?}");
}

#[test]
fn a_request_in_a_file_keeps_its_response_format() {
    let schema =
        json!({"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]});
    let request = json!({
        "messages": [{"role": "user", "content": "Say hello."}],
        "response_format": {"type": "json_schema", "json_schema": {"name": "a", "schema": schema}},
        "temperature": 0,
        "max_completion_tokens": 12,
        "top_logprobs": 5,
    });
    let folder = Folder::new().with("request.json", request.to_string());
    let outcome = generate(&folder, &["--messages", "request.json", "--json"], "").expect(0);
    let result = &outcome.json_lines()[0];
    let value = serde_json::from_str(result["text"].as_str().unwrap()).unwrap();
    assert!(jsonschema::is_valid(&schema, &value) && result["tokens"].as_u64() <= Some(12));
    assert!(outcome.stderr.contains("`top_logprobs`"), "{outcome:?}");
    let chosen = generate(&folder, &["--messages", "request.json", "--choice", "a"], "").expect(0);
    assert!(chosen.stdout == "a" && chosen.stderr.contains("`response_format`"), "{chosen:?}");
}

#[test]
fn raw_prompts_choices_triggers_and_reasoning() {
    let run =
        |args: &[&str]| generate(&Folder::new(), &[args, &["--temp", "0"]].concat(), "").expect(0);
    assert_eq!(
        run(&[
            "--raw",
            "-p",
            "The capital of France is",
            "--choice",
            " Rome",
            "--choice",
            " Paris"
        ])
        .stdout,
        " Paris"
    );
    assert_eq!(
        run(&["-p", QUESTION, "--trigger", "France is", "--choice", " big."]).stdout,
        "The capital of France is big."
    );
    let thought = run(&[
        "-p",
        QUESTION,
        "--system",
        "Be brief.",
        "--reasoning-budget",
        "5",
        "--choice",
        "Paris",
    ]);
    assert_eq!((&*thought.stdout, &*thought.stderr), ("Paris", "The capital of France is\n\n"));
}

#[test]
fn explain_marks_where_the_model_wanted_something_else() {
    let args =
        ["-p", QUESTION, "--choice", "The capital of France is Rome", "--temp", "0", "--explain"];
    let table = generate(&Folder::new(), &args, "").expect(0).stderr;
    assert!(table.lines().any(|row| row.contains("\" Paris\"") && row.ends_with('<')), "{table}");
    assert!(table.contains("found 'The capital of France is Paris'"), "{table}");
    let steps =
        &generate(&Folder::new(), &[&args[..], &["--json"]].concat(), "").json_lines()[0]["steps"];
    assert!(steps[5]["wanted"] == " Paris" && steps[5]["removed"].as_f64() > Some(0.5), "{steps}");
}

#[test]
fn tools_and_messages_give_parsed_calls() {
    let messages = json!([{"role": "user", "content": "What is the weather in Paris?"}]);
    let folder = Folder::new()
        .with("tools.json", include_str!("../../examples/data/tools.json"))
        .with("chat.json", messages.to_string());
    let args = ["--tools", "tools.json", "--messages", "chat.json", "--temp", "0", "-n", "60"];
    let result = &generate(&folder, &[&args[..], &["--tool-choice", "get_weather"]].concat(), "")
        .expect(0)
        .json_lines()[0];
    assert_eq!(
        (&result["tool_calls"][0]["name"], &result["tool_calls"][0]["arguments"]["city"]),
        (&json!("get_weather"), &json!("Paris"))
    );
    generate(&folder, &[&args[..], &["--tool-choice", "fly"]].concat(), "")
        .expect_refusal("no tool is named");
    generate(&folder, &[&args[..], &["--tool-format", "morse"]].concat(), "")
        .expect_refusal("hermes");
}

#[test]
fn a_batch_gives_one_line_for_each_request_whatever_the_others_do() {
    let requests = format!(
        "{{oops\n{{\"id\": 7, \"promt\": \"a\"}}\n{}",
        include_str!("../../examples/data/requests.jsonl")
    );
    let mut results = generate(&Folder::new(), &["--batch", "-", "--parallel", "2"], &requests)
        .expect(1)
        .json_lines();
    results.sort_by_key(|result| result["line"].as_u64());
    let summary: Value =
        results.iter().map(|one| json!([one["id"], one["error"].is_string()])).collect();
    assert_eq!(
        summary,
        json!([[null, true], [7, true], ["year", false], ["fruits", false], ["free", false]])
    );
    assert!(results[2]["text"].as_str().unwrap().parse::<u16>().is_ok());
    assert!(serde_json::from_str::<Vec<String>>(results[3]["text"].as_str().unwrap()).is_ok());
    assert!(results[4]["text"].as_str().unwrap().starts_with("The capital of France is Paris."));
}

#[test]
fn numbers_past_64_bits_stay_exact_through_every_input() {
    const ID: &str = "100000000000000000001";
    let schema = format!(r#"{{"enum": [{ID}]}}"#);
    let parameters = format!(r#"{{"properties": {{"id": {schema}}}, "required": ["id"]}}"#);
    let tools = format!(
        r#""tools": [{{"name": "pay", "parameters": {parameters}}}], "tool_choice": {{"name": "pay"}}"#
    );
    let messages = r#""messages": [{"role": "user", "content": "Pay."}]"#;
    let format = format!(r#"{{"type": "json_schema", "json_schema": {{"schema": {schema}}}}}"#);
    let folder = Folder::new()
        .with("s.json", &schema)
        .with("tools.json", format!("{{{messages}, {tools}}}"))
        .with("format.json", format!(r#"{{{messages}, "response_format": {format}}}"#));
    let run = |args: &[&str], stdin: &str| generate(&folder, args, stdin).expect(0).stdout;
    assert_eq!(run(&["-g", "s.json"], "Pay."), ID);
    assert_eq!(run(&["--messages", "format.json"], ""), ID);
    let call = format!(r#""name":"pay","arguments":{{"id":{ID}}}"#);
    let has_call = |output: &str| output.replace(' ', "").contains(&call);
    assert!(has_call(&run(&["--tools", "tools.json"], "Pay.")));
    assert!(has_call(&run(&["--messages", "tools.json"], "")));
    let lines =
        format!("{{\"id\": {ID}, {messages}, \"grammar\": {schema}}}\n{{{messages}, {tools}}}\n");
    let results = run(&["--batch", "-"], &lines);
    let first = format!(r#"{{"line":1,"id":{ID},"error":null,"text":"{ID}","#);
    assert!(results.contains(&first) && has_call(&results), "{results}");
}

#[test]
fn the_warnings_of_tools_and_of_batch_lines_are_shown() {
    let tools = json!([{"name": "paint", "parameters": {"colour": "string"}}]);
    let folder = Folder::new().with("tools.json", tools.to_string());
    let outcome = generate(&folder, &["--tools", "tools.json", "--max-tokens", "1"], "Hi");
    assert!(outcome.stderr.contains("/0/parameters: the schema has no keyword"), "{outcome:?}");
    let line = json!({"prompt": "Hi", "grammar": {"colour": "string"}, "max_tokens": 1});
    let outcome = generate(&folder, &["--batch", "-"], &line.to_string());
    assert!(outcome.stderr.contains("line 1: at /grammar: the schema"), "{outcome:?}");
}

#[test]
fn numbers_are_plain_unless_any_are_asked_for() {
    let folder = Folder::new().with("s.json", r#"{"type": "number", "minimum": 0, "maximum": 1}"#);
    let run = |more: &[&str]| {
        let prompt = "3.14159265, 3.14159265, 3.14159265, 3.14159265,";
        let args = ["-g", "s.json", "--raw", "-p", prompt, "--temp", "0", "--max-tokens", "40"];
        generate(&folder, &[&args, more, &["--no-repair"]].concat(), "").expect(0).stdout
    };
    assert!(run(&["--numbers", "any"]).starts_with("3.14"));
    assert!(run(&[]).starts_with(['0', '1']));
}

#[test]
fn bad_input_is_refused() {
    let whole = std::fs::read(support::model_path()).unwrap();
    let folder = Folder::new().with("cut.gguf", &whole[..5_000_000]);
    folder.run(&["generate", "--model", "cut.gguf", "-p", "Hi"], "").expect_refusal("incomplete");
    generate(&folder, &[], "").expect_refusal("no prompt");
    generate(&folder, &["--grammar", "-"], "").expect_refusal("stdin");
    generate(&folder, &["-p", "Hi", "--temperature", "-1"], "").expect_refusal("temperature");
    generate(&folder, &[], &"word ".repeat(600)).expect_refusal("--ctx-size");
}

/// Starts an output of some hundreds of tokens, and reads its first bytes.
fn start_long_output(folder: &Folder) -> std::process::Child {
    let mut child = folder.start(&command(&["--raw", "-p", "1, 2, 3,", "--temp", "0"]));
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 4]).unwrap();
    child
}

#[test]
fn a_closed_stdout_stops_the_model() {
    let folder = Folder::new();
    let mut child = start_long_output(&folder);
    drop(child.stdout.take());
    assert_eq!(Outcome::of(child).expect(141).stderr, "");
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_what_was_generated() {
    let interrupt = |child: std::process::Child| {
        assert!(
            Command::new("sh")
                .args(["-c", &format!("kill -INT {}", child.id())])
                .status()
                .unwrap()
                .success()
        );
        Outcome::of(child).expect(130)
    };
    let folder = Folder::new()
        .with("b.jsonl", "{\"prompt\": \"1, 2, 3,\"}\n{\"prompt\": \"a\", \"max_tokens\": 2}");
    assert!(interrupt(start_long_output(&folder)).stdout.len() < 200);

    let mut child = folder.start(&command(&["--raw", "--batch", "b.jsonl", "--temp", "0"]));
    child.stdout.as_mut().unwrap().read_exact(&mut [0; 1]).unwrap();
    let rest = interrupt(child).stdout;
    let last: Value = serde_json::from_str(rest.lines().last().unwrap()).unwrap();
    assert!(
        last["finish"] == "cancelled" && last["text"].as_str().unwrap().starts_with(" 4"),
        "{rest}"
    );
}

#[test]
fn printed_calls_go_back_in_with_every_digit() {
    let schema = r#"{"properties": {"n": {"const": 100000000000000000001}}, "required": ["n"]}"#;
    let template = "{% for m in messages %}{{ m.content }}{% for call in m.tool_calls %}\
        {{ call.function.name }}{{ call.function.arguments | tojson }}{% endfor %}{% endfor %}";
    let folder = Folder::new()
        .with("tools.json", format!(r#"[{{"name": "f", "parameters": {schema}}}]"#))
        .with("calls.jinja", template);
    let model = support::tiny_model_path("full");
    let run = |args: &[&str], stdin: &str| {
        let common = ["generate", "-m", model.to_str().unwrap(), "-t", "1", "--json"];
        folder.run(&[&common, args].concat(), stdin)
    };
    let args = ["--tools", "tools.json", "--tool-choice", "f", "--chat-template", "chatml"];
    let printed = run(&args, "Go.").expect(0).stdout;
    let calls = printed.split_once(r#""tool_calls":"#).unwrap().1.trim_end();
    let messages = format!(r#"[{{"role": "assistant", "tool_calls": {calls}]"#);

    // The tiny model's output depends on every token of the prompt.
    let output = |args: &[&str], stdin: &str| {
        let args = [args, &["--chat-template", "calls.jinja", "--temp", "0", "-n", "20"]].concat();
        let result = &run(&args, stdin).json_lines()[0];
        (result["prompt_tokens"].clone(), result["text"].clone())
    };
    let expected = output(&[], r#"f{"n": 100000000000000000001}"#);
    assert_eq!(output(&["--messages", "-"], &messages), expected);
    assert_eq!(output(&["--batch", "-"], &format!(r#"{{"messages": {messages}}}"#)), expected);
}

#[test]
fn flags_replace_only_their_own_part_of_a_models_advice() {
    let text = |model: &str, flags: &str| {
        let model = support::tiny_model_path(model);
        let mut args = vec!["generate", "-m", model.to_str().unwrap(), "-g", "letters.regex"];
        args.extend(["-t", "1", "--seed", "1"].into_iter().chain(flags.split(' ')));
        Folder::new().with("letters.regex", "[d-z]{60}").run(&args, "Hi").expect(0).stdout
    };
    let advice = "--temp 1.5 --top-p 0.75 --min-p 0.125 --repeat-penalty 1.5 --repeat-last-n 4";
    assert_eq!(text("recommending", "--top-k 9"), text("full", &format!("--top-k 9 {advice}")));
    assert_ne!(text("recommending", "--top-k 9"), text("full", "--top-k 9"));
}

#[test]
fn prefill_stop_strings_and_template_variables() {
    let template =
        "{{ lead }} {{ country.name }}{% for m in messages %}{{ m.content }}{% endfor %}";
    let request = json!({
        "messages": [{"role": "user", "content": " is"}],
        "stop": ".",
        "chat_template_kwargs": {"lead": "The flag of", "country": {"name": "France"}},
    });
    let folder = Folder::new()
        .with("chat.json", include_str!("../cases/requests/prefill.json"))
        .with("request.json", request.to_string())
        .with("t.jinja", template);
    let run = |args: &[&str]| generate(&folder, &[args, &["--temp", "0", "-n", "8"]].concat(), "");

    let outcome = run(&["--messages", "chat.json", "--prefill", "--stop", "."]).expect(0);
    assert_eq!((&*outcome.stdout, &*outcome.stderr), ("The capital of France is Paris", ""));
    assert!(run(&["--messages", "chat.json"]).stderr.contains("--prefill"));
    let choices = ["--choice", "It is Rome", "--choice", "No", "--prompt", "Hi", "--json"];
    let result = &run(&[&choices[..], &["--prefill", "It"]].concat()).expect(0).json_lines()[0];
    assert_eq!((&result["text"], &result["raw"]), (&json!("It is Rome"), &json!("It is Rome")));
    let cut = run(&[&choices[..], &["--prefill", "It", "--stop", "R"]].concat()).expect(1);
    assert_eq!(cut.json_lines()[0]["finish"], "stop_string");

    let args = ["--messages", "request.json", "--chat-template", "t.jinja"];
    let outcome = run(&[&args[..], &["--template-var", "lead=The capital of"]].concat());
    assert_eq!(outcome.expect(0).stdout, " Paris");
}

#[test]
fn a_request_with_tools_and_a_format_gives_a_call_or_an_answer() {
    let folder =
        Folder::new().with("r.json", include_str!("../cases/requests/tools-and-format.json"));
    let run = |more: &[&str]| {
        let args = [&["--messages", "r.json", "--temp", "0", "-n", "50"], more].concat();
        let outcome = generate(&folder, &args, "").expect(0);
        assert_eq!(outcome.stderr.matches("has no tools").count(), 1);
        outcome.json_lines().remove(0)
    };
    let answer: Value = run(&["--tool-choice", "none"])["text"].as_str().unwrap().parse().unwrap();
    assert!(answer["ok"].is_boolean());
    assert_eq!(run(&["--tool-choice", "tide"])["tool_calls"][0]["name"], "tide");
}

#[test]
fn logit_bias_comes_from_flags_requests_and_batch_lines() {
    let question = "What is the capital of France?";
    let request =
        json!({"messages": [{"role": "user", "content": question}], "logit_bias": {"B": 100}});
    let folder = Folder::new().with("r.json", request.to_string());
    let run = |args: &[&str], stdin: &str| {
        let common =
            ["--temp", "0", "--no-heal", "--choice", "A", "--choice", "B", "--choice", "C"];
        generate(&folder, &[&common, args].concat(), stdin)
    };
    for letter in ["A", "C"] {
        let bias = format!("{letter}=100");
        assert_eq!(run(&["--logit-bias", &bias, "--logit-bias", "D=200"], question).stdout, letter);
    }
    assert_eq!(run(&["--messages", "r.json"], "").stdout, "B");
    assert_ne!(run(&["--messages", "r.json", "--logit-bias", "B-inf"], "").expect(0).stdout, "B");
    assert_eq!(run(&["--batch", "-"], &request.to_string()).json_lines()[0]["text"], "B");
    run(&["--logit-bias", "no such token=1"], question).expect_refusal("not one token");
    run(&["--logit-bias", "99999999=1"], question).expect_refusal("99999999");
    run(&["--logit-bias", "1=NaN"], question).expect_refusal("bias");
}

#[test]
fn the_schema_is_shown_by_default_and_the_value_is_parsed() {
    let folder = Folder::new().with("person.json", PERSON);
    let run = |more: &[&str]| {
        let args = ["-g", "person.json", "-p", "Maria is 31.", "--temp", "0", "--json"];
        generate(&folder, &[&args[..], more].concat(), "").expect(0).json_lines().remove(0)
    };
    let (plain, shown) = (run(&["--no-show-schema"]), run(&["--confidence"]));
    assert_eq!(plain["value"], plain["text"].as_str().unwrap().parse::<Value>().unwrap());
    assert!(shown["prompt_tokens"].as_u64() > plain["prompt_tokens"].as_u64());
    assert_eq!((&shown["value"]["age"], &shown["repaired"]), (&json!(31), &json!([])));
    assert!(shown["confidence"]["/age"].as_f64().unwrap() > 0.5 && plain["confidence"].is_null());
    let args = ["--choice", "a", "-p", "Hi", "--show-schema"];
    generate(&folder, &args, "").expect_refusal("needs a JSON Schema");
}

#[test]
fn choices_get_probabilities_singly_and_in_a_batch() {
    let (folder, prompt) = (Folder::new(), "The capital of France is");
    let run = |more: &[&str], stdin: &str| {
        let args = ["--raw", "--choice", "Rome", "--choice", "Paris", "--probabilities"];
        generate(&folder, &[&args[..], more].concat(), stdin)
    };
    let single = run(&["-p", prompt], "").expect(0).json_lines().remove(0);
    let [rome, paris] = ["Rome", "Paris"].map(|it| single["probabilities"][it].as_f64().unwrap());
    assert!(single["text"] == "Paris" && paris > 0.9 && (rome + paris - 1.0).abs() < 1e-9);

    let lines = [prompt, "The capital of Italy is"].map(|it| json!({"prompt": it}).to_string());
    let results = run(&["--batch", "-"], &lines.join("\n")).expect(0).json_lines();
    assert!((results[0]["probabilities"]["Paris"].as_f64().unwrap() - paris).abs() < 0.01);
    assert_eq!(results[1]["text"], "Rome");
    run(&["-p", prompt, "--seed", "1"], "").expect_refusal("--seed");
}

#[test]
fn choices_come_from_a_file_or_from_each_line() {
    let towns = String::from_iter((0..50_000).map(|at| format!("Town {at}\r\n")));
    let folder = Folder::new().with("towns.txt", format!("\u{FEFF}Paris \r\n\r\n{towns}Lyon"));
    let args = ["--raw", "--choices", "towns.txt", "--top", "2", "--batch", "-"];
    let lines = [
        json!({"prompt": "The capital of France is"}),
        json!({"prompt": "The capital of Italy is", "choices": ["Paris", "Rome", "Oslo"]}),
        json!({"id": 7, "state": "I love it!", "questions": {"glad": {"type": "noul", "instructions": "Glad?"}}}),
    ];
    let mut results =
        generate(&folder, &args, &lines.map(|it| it.to_string()).join("\n")).expect(0).json_lines();
    results.sort_by_key(|result| result["line"].as_u64());
    let likeliest = Vec::from_iter(results[0]["probabilities"].as_object().unwrap().keys());
    assert!(likeliest == ["Paris", "Lyon"] && results[1]["text"] == "Rome", "{results:?}");
    assert!(results[2]["id"] == 7 && results[2]["answers"]["glad"]["noul"].is_f64());
}

#[test]
fn a_source_comes_from_a_file() {
    let schema = json!({"type": "string", "x-quote": true});
    let folder =
        Folder::new().with("s.json", schema.to_string()).with("mail.txt", "\u{FEFF}é\r\nParis");
    let args =
        ["-g", "s.json", "-p", "Which city is the capital of France?", "--temp", "0", "--json"];
    let result =
        generate(&folder, &[&args[..], &["--source", "mail=mail.txt"]].concat(), "").expect(0);
    let span = json!({"source": "mail", "start": 3, "end": 8, "start_byte": 4, "end_byte": 9});
    assert_eq!(result.json_lines()[0]["quotes"], json!({"": span}));
    let small = ["--source", "mail.txt", "--limit", "quoted-bytes=5"];
    generate(&folder, &[&args[..], &small].concat(), "").expect_refusal("quoted-bytes");
    let checked = folder.run(&["check", "s.json"], "").expect(0);
    assert!(checked.stderr.contains("--source"), "{}", checked.stderr);
}

#[test]
fn the_prompt_is_printed_with_no_weights() {
    let model = support::vocabulary_path("llama-bpe");
    let template = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}";
    let args =
        ["generate", "-m", model.to_str().unwrap(), "--chat-template", "t.jinja", "--print-prompt"];
    let args = [&args[..], &["--system", "Be brief.", "--prefill", "It is"]].concat();
    let outcome = Folder::new().with("t.jinja", template).run(&args, "Why?\n").expect(0);
    assert_eq!(outcome.stdout, "<|begin_of_text|><system>Be brief.<user>Why?<assistant>It is");
}
