//! `sample`, `convert`, the lints of `check`, the coverage of `test`, and schemas in several files.

use serde_json::{Value, json};

use crate::Folder;

const SET: &str = r#"{"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": true}"#;

#[test]
fn sample_repeats_for_a_seed_and_follows_the_layout() {
    let folder = Folder::new().with("set.json", SET);
    let args =
        ["sample", "set.json", "-n", "60", "--seed", "3", "--whitespace", "compact", "--json"];
    let lines = folder.run(&args, "").expect(0).json_lines();
    assert_eq!(folder.run(&args, "").json_lines(), lines);
    let mut texts: Vec<_> = lines.iter().map(|line| line["text"].as_str().unwrap()).collect();
    texts.sort_unstable();
    texts.dedup();
    assert_eq!(texts, [r#"["a","b"]"#, r#"["a"]"#, r#"["b","a"]"#, r#"["b"]"#, "[]"]);
}

#[test]
fn sample_covers_a_schema_and_breaks_each_constraint() {
    let schema = r#"{"type": "integer", "minimum": 3, "maximum": 130}"#;
    let folder = Folder::new().with("age.json", schema).with("set.json", SET);
    let cover = folder.run(&["sample", "age.json", "--cover"], "").expect(0).stdout;
    assert!(["3", "130"].iter().all(|bound| cover.lines().any(|it| it == *bound)), "{cover}");

    let misses = folder.run(&["sample", "age.json", "--near-misses", "--json"], "").expect(0);
    let broken = |keyword: &str| {
        let miss = misses.json_lines().into_iter().find(|line| line["keyword"] == keyword);
        miss.map(|line| [line["text"].clone(), line["reason"].clone()]).unwrap()
    };
    assert_eq!(broken("maximum"), ["131", "over the maximum of 130"]);
    assert_eq!(broken("minimum"), ["2", "under the minimum of 3"]);

    let plain = folder.run(&["sample", "set.json", "--near-misses"], "").expect(0);
    assert!(plain.stderr.contains("uniqueItems") && plain.stdout.lines().count() > 2, "{plain:?}");
    for text in plain.stdout.lines() {
        folder.run(&["match", "set.json"], text).expect(1);
    }
}

#[test]
fn a_dead_end_fails_sample_and_is_a_warning_of_check() {
    let folder = Folder::new().with("g.lark", "start: WORD \"ing\"\nWORD: /[a-z]+/\n");
    assert!(folder.run(&["sample", "g.lark"], "").expect(1).stderr.contains("dead end"));
    assert!(folder.run(&["check", "g.lark"], "").expect(0).stderr.contains("dead end"));
}

#[test]
fn convert_refuses_or_lists_what_it_cannot_say() {
    let folder = Folder::new().with("set.json", SET);
    for target in ["gbnf", "lark"] {
        folder.run(&["convert", "set.json", "--to", target], "").expect_refusal("`uniqueItems`");
        let lossy = folder.run(&["convert", "set.json", "--to", target, "--lossy"], "").expect(0);
        assert!(lossy.stderr.contains("items may repeat"), "{lossy:?}");
        let exported = Folder::new().with("out.gbnf", lossy.stdout);
        exported.run(&["match", "out.gbnf"], r#"["a", "a"]"#).expect(0);
        exported.run(&["match", "out.gbnf"], r#"["c"]"#).expect(1);
    }
}

#[test]
fn check_shows_lints_and_still_says_yes() {
    let folder = Folder::new().with("g.gbnf", "root ::= \"a\" | <think>\nspare ::= \"b\"\n");
    let outcome = folder.run(&["check", "g.gbnf"], "").expect(0);
    assert!(
        outcome.stderr.contains("line 2, column 1: the rule `spare` is never used"),
        "{outcome:?}"
    );
}

#[cfg(feature = "llama")]
#[test]
fn check_finds_text_that_the_model_cannot_spell() {
    let model = crate::support::model_path().to_str().unwrap();
    let folder = Folder::new().with("g.gbnf", r#"root ::= "é森" | "\x04""#);
    let outcome = folder.run(&["check", "g.gbnf", "--model", model], "").expect(0);
    assert!(
        outcome.stderr.contains("U+0004") && outcome.stdout.contains("1 warning"),
        "{outcome:?}"
    );
}

#[test]
fn test_pools_coverage_over_the_cases_of_one_grammar() {
    let grammar = "root ::= a | b | c\na ::= \"a\"\nb ::= \"b\"\nc ::= \"c\"";
    let case = |text| json!({"name": text, "kind": "gbnf", "grammar": grammar, "accept": [text]});
    let folder = Folder::new().with("cases.jsonl", format!("{}\n{}\n", case("a"), case("b")));
    let expected = "a: at line 4, column 1: no text reaches the rule `c`\n2 of 2 cases passed\n";
    assert_eq!(folder.run(&["test", "cases.jsonl"], "").expect(0).stdout, expected);
    let scripted = folder.run(&["test", "cases.jsonl", "--json", "--coverage"], "").expect(0);
    assert_eq!((scripted.json_lines().len(), scripted.stderr.as_str()), (2, expected));
}

#[test]
fn references_find_the_files_beside_the_schema() {
    let file = |schema: Value| schema.to_string();
    let folder = Folder::new();
    std::fs::create_dir(folder.0.path().join("parts")).unwrap();
    let folder = folder
        .with("main.json", file(json!({"type": "array", "items": {"$ref": "parts/item.json"}})))
        .with(
            "parts/item.json",
            file(json!({"anyOf": [{"$ref": "../main.json"}, {"$ref": "unit%20a.json#/$defs/m"}]})),
        )
        .with("parts/unit a.json", file(json!({"$defs": {"m": {"const": "m"}}})))
        .with("url.json", file(json!({"$ref": "https://example.org/schemas/null.json"})))
        .with("null.json", file(json!({"type": "null"})))
        .with("lost.json", file(json!({"$ref": "nowhere.json"})));
    folder.run(&["match", "main.json"], r#"["m", ["m"]]"#).expect(0);
    folder.run(&["match", "main.json"], "[[1]]").expect(1);
    folder.run(&["match", "url.json"], "null").expect(0);
    folder.run(&["check", "lost.json"], "").expect_refusal("`nowhere.json`");
}

#[test]
fn check_reports_on_each_of_several_files() {
    let folder = Folder::new()
        .with("set.json", SET)
        .with("bad.gbnf", "root ::= \"a\"\n  missing ::= (")
        .with("spare.gbnf", "root ::= \"a\"\nspare ::= \"b\"\n");
    let files = ["check", "set.json", "bad.gbnf", "gone.lark", "spare.gbnf"];
    let text = folder.run(&files, "").expect(2).stdout;
    assert_eq!(text, "set.json: ok\nspare.gbnf: ok, with 1 warning\n");

    let lines = folder.run(&[&files[..], &["--json"]].concat(), "").expect(2).json_lines();
    let summary =
        |one: &Value| json!([one["file"], one["ok"], one["warnings"][0]["place"]["line"]]);
    let expected = json!([
        ["set.json", true, null],
        ["bad.gbnf", false, null],
        ["gone.lark", false, null],
        ["spare.gbnf", true, 2],
    ]);
    assert_eq!(lines.iter().map(summary).collect::<Value>(), expected);
    assert_eq!(lines[1]["error"]["place"]["line"], 2);
}

#[test]
fn a_case_may_name_a_grammar_beside_its_file() {
    let cases = [
        json!({"name": "set", "grammar_file": "set.json", "accept": ["[\"a\"]"], "reject": ["[1]"]}),
        json!({"name": "digits", "grammar_file": "digits", "kind": "regex", "accept": ["12"]}),
        json!({"name": "wrong", "grammar_file": "set.json", "accept": ["[\"c\"]"]}),
        // A file that is missing is not a grammar that is refused.
        json!({"name": "gone", "grammar_file": "gone.gbnf", "error": true}),
    ];
    let folder = Folder::new();
    std::fs::create_dir(folder.0.path().join("sub")).unwrap();
    let folder = folder
        .with("sub/set.json", SET)
        .with("sub/digits", "[0-9]+\r\n")
        .with("sub/cases.jsonl", cases.map(|case| case.to_string()).join("\n"));
    let lines = folder.run(&["test", "sub/cases.jsonl", "--json"], "").expect(1).json_lines();
    let verdicts: Value = lines.iter().map(|line| line["ok"].clone()).collect();
    assert_eq!(verdicts, json!([true, true, false, false]), "{lines:?}");
}

#[cfg(unix)]
#[test]
fn bash_completes_commands_and_flags() {
    let script = Folder::new().run(&["completions", "bash"], "").expect(0).stdout;
    let complete = |words: &[&str]| {
        let (last, line) = (words.len(), words.join(" "));
        let call = format!(
            "COMP_WORDS=(tokenmask {line}); COMP_CWORD={last}; \
             _tokenmask tokenmask ${{COMP_WORDS[-1]}} ${{COMP_WORDS[-2]}}; echo ${{COMPREPLY[*]}}"
        );
        let folder = Folder::new().with("all.bash", [&*script, &call].concat());
        let bash =
            std::process::Command::new("bash").arg(folder.0.path().join("all.bash")).output();
        String::from_utf8(bash.unwrap().stdout).unwrap()
    };
    assert_eq!(complete(&["sam"]), "sample\n");
    assert_eq!(complete(&["convert", "--los"]), "--lossy\n");
}
