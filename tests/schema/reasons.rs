//! Why a text doesn't match.

use serde_json::{Value, json};
use tokenmask::testing::{Reason, TextSampler, find_mismatch, next_words};
use tokenmask::{ErrorKind, Grammar, SchemaOptions};

use crate::common::{any_order, compile, judge, matcher};
use crate::random_schema;

fn reason(grammar: &Grammar, text: impl AsRef<[u8]>) -> Reason {
    find_mismatch(&mut matcher(grammar), text).unwrap().unwrap().reason().clone()
}

#[track_caller]
fn assert_reasons(grammar: &Grammar, cases: &[(&str, &str)]) {
    for (text, expected) in cases {
        assert_eq!(reason(grammar, text).to_string(), *expected, "{text}");
    }
}

fn person() -> Value {
    let pet = |kind| json!({"properties": {"kind": {"const": kind}, "lives": {"maximum": 9}}, "required": ["kind"]});
    json!({"type": "object", "required": ["name", "age"], "properties": {
        "name": {"type": "string", "maxLength": 3},
        "age": {"type": "integer", "maximum": 130},
        "mail": {"anyOf": [{"type": "string", "format": "email"}, {"type": "null"}]},
        "tags": {"items": {"$ref": "#/$defs/tag"}, "maxItems": 2, "uniqueItems": true},
        "pet": {"type": "object", "oneOf": [pet("cat"), pet("dog")]},
    }, "$defs": {"tag": {"enum": ["a", "b", "c"]}}})
}

#[test]
fn a_schema_names_the_pointer_and_the_keyword() {
    let grammar = Grammar::json_schema(&person()).unwrap();
    for (rest, expected) in [
        (r#""mail": "x"}"#, "/mail: not of the format email"),
        (r#""mail": 5}"#, "/mail: not of the type string or null, as anyOf demands"),
        (r#""tags": ["a", "d"]}"#, r#"/tags/1: not in the enum: "a", "b" or "c""#),
        (r#""tags": ["a", "a"]}"#, "/tags: item 1 repeats item 0, against uniqueItems"),
        (r#""tags": ["a", "b", "c"]}"#, "/tags: more items than the maxItems of 2"),
        (r#""pet": {"kind": "cow"}}"#, r#"/pet/kind: not "cat" or "dog", as oneOf demands"#),
        (r#""pet": {"kind": "dog", "lives": 10}}"#, "/pet/lives: over the maximum of 9"),
        (r#""tags": ["a" "b"]}"#, "/tags: expected ',' or ']', found '\"'"),
    ] {
        assert_reasons(&grammar, &[(&format!(r#"{{"name": "a", "age": 1, {rest}"#), expected)]);
    }
    let found = reason(&grammar, r#"{"name": "a", "age": 131}"#);
    assert_eq!(
        (found.pointer.as_deref(), found.keyword.as_deref()),
        (Some("/age"), Some("maximum"))
    );
    assert_eq!(found.place.unwrap().to_string(), "/properties/age/maximum");
}

#[test]
fn a_text_that_is_cut_short_is_blamed_only_for_what_it_has() {
    assert_reasons(
        &Grammar::json_schema(&person()).unwrap(),
        &[
            (r#"{"name": "abcd"#, "/name: longer than the maxLength of 3"),
            (r#"{"name": "a", "age": 131"#, "/age: over the maximum of 130"),
            (r#"{"name": "a", "age": "#, "expected a number, found the end of the text"),
            (r#"{"name": "a""#, "expected ',', found the end of the text"),
        ],
    );
}

#[test]
fn keys_are_missing_misplaced_repeated_or_undeclared() {
    assert_reasons(
        &Grammar::json_schema(&person()).unwrap(),
        &[
            (r#"{"age": 1}"#, r#"the required key "name" is missing"#),
            (r#"{"name": "a"}"#, r#"the required key "age" is missing"#),
            (
                r#"{"age": 1, "name": "a"}"#,
                r#"the key "age" is out of order: it must come after the required key "name""#,
            ),
            (
                r#"{"name": "a", "age": 1, "tags": [], "mail": null}"#,
                r#"the key "mail" is out of order: it must come before "tags""#,
            ),
            (r#"{"name": "a", "name": "b"}"#, r#"the key "name" is repeated"#),
            (
                r#"{"name": "a", "age": 1.0}"#,
                "/age: the value is allowed, but not when it is written as 1.0",
            ),
        ],
    );
    let closed = compile(&person(), &SchemaOptions::default().for_generating()).unwrap();
    assert_reasons(
        &closed,
        &[(
            r#"{"name": "a", "x": 1}"#,
            r#"the key "x" is not among the properties, and objects are closed"#,
        )],
    );
}

/// Near misses have one fault each, so the `jsonschema` crate must refuse them, and for the same part of the value.
#[test]
fn the_jsonschema_crate_agrees_with_each_near_miss() {
    let mut checked = 0;
    for seed in 0..300 {
        let schema = random_schema::schema(&mut fastrand::Rng::with_seed(seed));
        let (Ok(grammar), Some(judge)) = (compile(&schema, &any_order()), judge(&schema)) else {
            continue;
        };
        for miss in TextSampler::new(&grammar).unwrap().violations().unwrap() {
            let value: Value = serde_json::from_str(&miss.text).unwrap();
            let pointer = miss.reason.pointer.as_deref().unwrap();
            // For an item that may not be there at all, we name its array.
            let is_ours = |path: &str| {
                pointer.starts_with(path) || path.rsplit_once('/').is_some_and(|it| it.0 == pointer)
            };
            let is_there = judge.iter_errors(&value).any(|it| is_ours(it.instance_path().as_str()));
            assert!(is_there, "{miss} under {schema}");
            assert!(!reason(&grammar, &miss.text).message.is_empty());
            checked += 1;
        }
    }
    assert!(checked > 200, "{checked}");
}

#[test]
fn rules_offer_whole_words_and_no_whitespace() {
    assert_reasons(
        &Grammar::builtin("sql").unwrap(),
        &[
            ("SELECT * FORM t;", "expected 'FROM', found 'FORM', in the rule `select` on line 6"),
            ("SELECT*", "expected whitespace, found '*', in the rule `select` on line 6"),
            (
                "SELECT * FROM t LIMIT x",
                "expected `COUNT`, found 'x', in the rule `limit` on line 15",
            ),
        ],
    );
    let gbnf = "root ::= verb \" \"+ (\"north\" | \"south\" | name)\nverb ::= [Gg] [Oo] [Tt] [Oo]\nname ::= \"@\" [a-z]+";
    assert_reasons(
        &Grammar::gbnf(gbnf).unwrap(),
        &[
            (
                "goto  ",
                "expected 'north', 'south' or '@', found the end of the text, in the rule `root` on line 1",
            ),
            (
                "goto nort!",
                "expected 'north', 'south' or '@', found 'nort', in the rule `root` on line 1",
            ),
            ("x", "expected 'GOTO', found 'x', in the rule `root` on line 1"),
        ],
    );
    let lark = "start: \"let\" NAME \"=\" (\"on\" | \"off\")\nNAME: /[A-Z]+/\n%ignore /[ \\n]+/";
    assert_eq!(next_words(&Grammar::lark(lark).unwrap(), "let X =").unwrap(), ["'off'", "'on'"]);
    assert_reasons(
        &Grammar::regex("(cat|dog)-[0-9]+").unwrap(),
        &[
            ("cow", "expected 'cat' or 'dog', found 'cow'"),
            ("cat-1x", "expected '0' to '9' or the end of the text, found 'x'"),
        ],
    );
}

#[test]
fn every_start_and_every_edit_of_a_text_has_a_reason() {
    let texts = [
        (
            Grammar::json_schema(&person()),
            r#"{"name": "é\"", "age": 1, "tags": ["a"], "pet": {"kind": "cat"}}"#,
        ),
        (Grammar::builtin("sql"), "SELECT 'é' FROM t WHERE a IN (1);"),
    ];
    for (grammar, text) in texts {
        let (grammar, text) = (grammar.unwrap(), text.as_bytes());
        let mut matcher = matcher(&grammar);
        for at in 0..text.len() {
            for intruder in [&b""[..], b"\"", b"\\", b"}", b",", b"\xFF", b"\x1B"] {
                for edited in [
                    [&text[..at], intruder].concat(),
                    [&text[..at], intruder, &text[at + 1..]].concat(),
                ] {
                    let words =
                        find_mismatch(&mut matcher, edited).unwrap().map(|it| it.to_string());
                    assert!(
                        words.is_none_or(|it| !it.is_empty() && !it.contains(char::is_control)),
                        "{at} {intruder:?}"
                    );
                }
            }
        }
    }
    assert_eq!(
        next_words(&Grammar::regex("a").unwrap(), "b").unwrap_err().kind(),
        ErrorKind::TokenRefused
    );
}
