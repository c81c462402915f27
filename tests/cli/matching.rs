//! `check`, `match` and `test`.

use serde_json::json;

use crate::{Folder, Outcome};

#[test]
fn check_answers_by_its_status_and_quotes_a_fault() {
    let folder = Folder::new()
        .with("good.gbnf", "root ::= \"a\"")
        .with("bad.gbnf", "root ::= \"a\"\nrest ::= (\"b\"");
    assert_eq!(folder.run(&["check", "good.gbnf"], "").expect(0).stdout, "good.gbnf: ok\n");
    folder.run(&["check", "bad.gbnf"], "").expect_refusal("line 2, column 10");
    folder.run(&["check", "bad.gbnf"], "").expect_refusal("rest ::= (\"b\"");
    folder.run(&["check", "absent.gbnf"], "").expect_refusal("can't read absent.gbnf");
    folder.run(&["check", "-", "--kind", "json"], r#"{"minimum": "1"}"#).expect_refusal("/minimum");
    folder
        .run(&["check", "good.gbnf", "--limit", "source-bytes=3"], "")
        .expect_refusal("--limit source-bytes=N");
    folder.run(&["check", "good.gbnf", "--limit", "speed=3"], "").expect_refusal("the limits are");
}

#[test]
fn the_kind_comes_from_the_flag_the_prefix_or_the_extension() {
    let lark = "%llguidance {}\nstart: \"ab\"";
    let folder = Folder::new()
        .with("a.txt", "ab")
        .with("b.gbnf", lark)
        .with("c.REGEX", "ab\r\n")
        .with("d.gbnf", "x ::= \"ab\"");
    folder.run(&["match", "a.txt"], "ab").expect_refusal("--kind");
    for args in [
        &["a.txt", "--kind", "regex"][..],
        &["b.gbnf"],
        &["c.REGEX"],
        &["d.gbnf", "--start", "x", "--engine", "llguidance"],
    ] {
        assert_eq!(folder.run(&[&["match"], args].concat(), "ab").expect(0).stdout, "match\n");
    }
    folder.run(&["match", "-", "a.txt"], lark).expect(0);
    folder.run(&["match", "-"], lark).expect_refusal("stdin");
    folder.run(&["match", "builtin:json"], "[1, {}]").expect(0);
}

#[test]
fn a_mismatch_shows_the_place_and_what_was_expected() {
    let folder = Folder::new().with("g.regex", "é\n[a-c]é(x|yz)?");
    for (text, expected) in [
        ("é\nd".as_bytes(), "line 2, column 1: expected 'a' to 'c', found 'd'"),
        ("é\naè".as_bytes(), "line 2, column 2: expected 'é', found 'è'"),
        (
            "é\naéy".as_bytes(),
            "line 2, column 4: expected 'x', 'yz' or the end of the text, found only 'y'",
        ),
        (
            "é\naé\u{1b}".as_bytes(),
            r"line 2, column 3: expected 'x', 'yz' or the end of the text, found '\u{1b}'",
        ),
        (b"\xC3", "line 1, column 1: expected 'é', found the byte 0xC3, which is not UTF-8"),
    ] {
        let outcome = folder.run(&["match", "g.regex"], text).expect(1);
        assert_eq!(outcome.stdout, format!("mismatch at {expected}\n"));
        assert!(!outcome.stderr.contains('\u{1b}'));
    }
    assert!(folder.run(&["match", "g.regex"], "é\naé\n").expect(1).stderr.contains("--chomp"));
    folder.run(&["match", "g.regex", "--chomp"], "é\naé\r\n").expect(0);
}

#[test]
fn one_bad_case_does_not_stop_the_rest() {
    let lines = [
        r#"{"name": "wrong", "kind": "regex", "grammar": "a+", "accept": ["a", "b"], "reject": ["aa", ""]}"#,
        r#"{"name": "broken", "kind": "gbnf", "grammar": "root ::= ("}"#,
        "{not json",
        r#"{"name": "typed", "kind": "regex", "grammar": "1", "accept": [1]}"#,
        r#"{"name": "not refused", "kind": "regex", "grammar": "a", "error": true}"#,
        r#"{"name": "refused", "kind": "regex", "grammar": "(", "error": true}"#,
        r#"{"name": "nothing", "kind": "json_schema", "grammar": false, "reject": ["1"]}"#,
        r#"{"name": "good", "kind": "json_schema", "grammar": {"type": "null"}, "accept": ["null"], "rejects": []}"#,
    ];
    let folder = Folder::new().with("cases.jsonl", lines.join("\n"));
    let outcome = folder.run(&["test", "cases.jsonl", "--json"], "").expect(1);
    let reports = outcome.json_lines();
    assert_eq!(
        reports[0],
        json!({"name": "wrong", "ok": false, "error": null, "wrongly_rejected": [1], "wrongly_accepted": [0]})
    );
    let summary: Vec<_> = reports[1..]
        .iter()
        .map(|one| json!([one["name"], one["ok"], one["error"].is_string()]))
        .collect();
    let expected = json!([
        ["broken", false, true],
        ["line 3", false, true],
        ["typed", false, true],
        ["not refused", false, false],
        ["refused", true, true],
        ["nothing", true, true],
        ["good", true, false],
    ]);
    assert_eq!(json!(summary), expected);
    assert!(outcome.stderr.contains("the field \"rejects\" is ignored"));

    let text = folder.run(&["test", "cases.jsonl"], "").expect(1).stdout;
    assert!(
        text.contains("accept[1] is rejected: \"b\"") && text.contains("3 of 8 cases passed"),
        "{text}"
    );
    folder.run(&["test", "-"], lines[7]).expect(0);
    folder.run(&["test", "-"], "\n").expect_refusal("no cases");
}

#[test]
fn a_closed_stdout_ends_the_run_quietly() {
    let case = |index| {
        format!("{}\n", json!({"name": format!("{index}"), "kind": "regex", "grammar": "a"}))
    };
    let folder = Folder::new().with("cases.jsonl", (0..5000).map(case).collect::<String>());
    let mut child = folder.start(&["test", "cases.jsonl", "--json"]);
    drop(child.stdout.take());
    assert_eq!(Outcome::of(child).expect(141).stderr, "");
}
