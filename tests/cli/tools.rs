//! `check`, `match` and `sample` on a list of tools.

use serde_json::Value;

use crate::{Folder, support};

fn folder() -> Folder {
    let template = std::fs::read(support::templates_path().join("GLM-4.7-Flash.jinja")).unwrap();
    Folder::new()
        .with("glm.jinja", template)
        .with("plain.jinja", "{% for m in messages %}{{ m.content }}{% endfor %}")
        .with("tools.json", include_str!("../cases/requests/hosted-tool.json"))
        .with("answer.regex", "yes|no")
}

const GLM: [&str; 4] = ["--tools", "tools.json", "--chat-template", "glm.jinja"];

#[test]
fn check_reports_the_faults_of_a_list_and_of_its_template() {
    let folder = folder().with("odd.json", r#"[{"name": "f", "args": {}}]"#);
    let outcome = folder.run(&[&["check"], &GLM[..]].concat(), "").expect(0);
    assert!(outcome.stdout.contains("with 1 warning") && outcome.stderr.contains("web_search"));
    let outcome =
        folder.run(&["check", "--tools", "tools.json", "--chat-template", "plain.jinja"], "");
    assert!(outcome.expect(0).stderr.contains("has no tools"));
    folder.run(&["check", "--tools", "odd.json"], "").expect_refusal("\"args\"");
    folder.run(&["check", "answer.regex", "--single-call"], "").expect_refusal("need --tools");
}

#[test]
fn samples_match_and_their_calls_are_shown() {
    let folder = folder();
    let args = [&GLM[..], &["--tool-choice", "required"]].concat();
    let samples =
        folder.run(&[&["sample", "--json", "-n", "3", "--seed", "1"], &args[..]].concat(), "");
    let samples: Vec<Value> = samples.expect(0).json_lines();
    assert_eq!(samples.len(), 3);
    for sample in samples {
        let text = sample["text"].as_str().unwrap();
        assert!(text.starts_with("<tool_call>tide<arg_key>port</arg_key>"));
        let outcome = folder.run(&[&["match"], &args[..]].concat(), text).expect(0);
        assert!(outcome.stderr.contains(r#""name":"tide""#));
    }
    let folder = folder.with("call.txt", "<tool_call>tide</tool_call>");
    assert!(
        folder
            .run(&[&["match", "call.txt"], &args[..]].concat(), "")
            .expect(1)
            .stdout
            .contains("column 17")
    );
}

#[test]
fn with_a_grammar_an_answer_must_match_it() {
    let args = [&["match", "answer.regex", "-"], &GLM[..]].concat();
    folder().run(&args, "yes").expect(0);
    folder().run(&args, "maybe").expect(1);
}
