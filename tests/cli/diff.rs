//! `tokenmask diff`

use serde_json::json;

use crate::Folder;

fn ages() -> Folder {
    let schema = |least, most| {
        let age = json!({"type": "integer", "minimum": least, "maximum": most});
        json!({"properties": {"age": age}}).to_string()
    };
    (Folder::new().with("old.json", schema(0, 150)))
        .with("narrower.json", schema(0, 130))
        .with("different.json", schema(18, 200))
}

#[test]
fn it_shows_an_example_and_the_keyword() {
    let outcome = ages().run(&["diff", "old.json", "narrower.json"], "").expect(1);
    let expected = "narrower: narrower.json accepts only a part of what old.json does\n\
        only old.json accepts: {\"age\":131}\n  \
        narrower.json, at /properties/age/maximum: `maximum` refuses the value at /age\n";
    assert_eq!((&*outcome.stdout, &*outcome.stderr), (expected, ""));
    let strict = ages().run(&["diff", "old.json", "narrower.json", "--strict"], "");
    assert!(strict.stdout == expected && strict.stderr.contains("are ignored"), "{strict:?}");

    let lines =
        ages().run(&["diff", "old.json", "narrower.json", "--json"], "").expect(1).json_lines();
    let [found] = &lines[..] else { panic!("{lines:?}") };
    assert_eq!(
        (&found["verdict"], &found["only_old"]),
        (&json!("narrower"), &json!(r#"{"age":131}"#))
    );
    assert_eq!(
        (found.get("only_new"), &found["gains_nothing"]),
        (Some(&json!(null)), &json!(true))
    );
    assert_eq!(found["why_only_old"]["place"], json!({"pointer": "/properties/age/maximum"}));
}

#[test]
fn the_status_says_whether_the_change_is_allowed() {
    let folder = (ages().with("twice.json", r#"{"pattern": "(.)\\1"}"#)).with("any.json", "{}");
    for (old, new, statuses) in [
        ("old.json", "old.json", [0, 0, 0, 0]),
        ("narrower.json", "old.json", [1, 0, 1, 1]),
        ("old.json", "narrower.json", [1, 1, 0, 1]),
        ("old.json", "different.json", [1, 1, 1, 1]),
        // It is proven that nothing is lost, but not known whether anything is gained.
        ("twice.json", "any.json", [1, 0, 1, 0]),
    ] {
        let flags =
            [&[][..], &["--allow", "wider"], &["--allow", "narrower"], &["--allow", "unknown"]];
        for (flags, status) in flags.into_iter().zip(statuses) {
            folder.run(&[&["diff", old, new], flags].concat(), "").expect(status);
        }
    }
    let outcome = folder.run(&["diff", "twice.json", "any.json"], "");
    assert!(
        outcome.stdout.starts_with("unknown: ") && outcome.stdout.contains("the pattern"),
        "{outcome:?}"
    );
}

#[test]
fn grammars_may_be_of_different_kinds_and_come_from_stdin() {
    let folder = Folder::new().with("digits.regex", "[0-9]+\n");
    let outcome = folder.run(&["diff", "digits.regex", "-"], "root ::= [0-9] root?").expect(0);
    assert!(outcome.stdout.starts_with("same: "), "{outcome:?}");
    let looser = include_str!("../../grammars/json.gbnf").replace("\"null\"", "\"null\" | \"NaN\"");
    let lines = folder.run(&["diff", "builtin:json", "-", "--json"], looser).expect(1).json_lines();
    assert_eq!((&lines[0]["verdict"], &lines[0]["only_new"]), (&json!("wider"), &json!("NaN")));
}

#[test]
fn an_example_stays_text_and_a_long_one_is_cut() {
    let folder = (Folder::new().with("a.regex", "a").with("escape.regex", r"a|\x1B\[2J\x9B\x7F"))
        .with("long.json", r#"{"maxLength": 5000}"#)
        .with("any.json", "{}");
    for flags in [&[][..], &["--json"]] {
        let outcome =
            folder.run(&[&["diff", "a.regex", "escape.regex"], flags].concat(), "").expect(1);
        assert!(outcome.stdout.contains(r#""\u001b[2J\u009b\u007f""#), "{outcome:?}");
        assert!(outcome.stdout.chars().all(|symbol| symbol == '\n' || !symbol.is_control()));
    }
    let outcome = folder.run(&["diff", "long.json", "any.json"], "").expect(1);
    assert!(outcome.stdout.len() < 1000 && outcome.stdout.contains("left out"), "{outcome:?}");
}

#[test]
fn bad_input_names_its_file() {
    let folder = (ages().with("bad.json", r#"{"minimum": "1"}"#).with("none.json", "false"))
        .with("bad.gbnf", "root ::= missing")
        .with("late.json", r#"{"pattern": "(.)\\1", "properties": {"a": {"maxItems": -1}}}"#);
    folder.run(&["diff", "old.json", "bad.json"], "").expect_refusal("bad.json, at /minimum");
    folder.run(&["diff", "bad.gbnf", "old.json"], "").expect_refusal("bad.gbnf, at line 1");
    for files in [["late.json", "old.json"], ["old.json", "late.json"]] {
        let args = [&["diff"], &files[..]].concat();
        folder.run(&args, "").expect_refusal("late.json, at /properties/a/maxItems");
    }
    folder.run(&["diff", "none.json", "builtin:json"], "").expect_refusal("none.json");
    let folder = folder.with("quote.json", r#"{"x-quote": true}"#);
    folder
        .run(&["diff", "builtin:json", "quote.json"], "")
        .expect_refusal("quote.json, at /x-quote");
    folder.run(&["diff", "old.json", "missing.json"], "").expect_refusal("missing.json");
    folder.run(&["diff", "-", "-"], "").expect_refusal("stdin");
    folder.run(&["diff", "none.json", "old.json", "--allow", "wider"], "").expect(0);
}
