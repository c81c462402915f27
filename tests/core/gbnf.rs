//! Reading GBNF.

use serde_json::Value;
use tokenmask::{ErrorKind, Grammar, Vocabulary};

use crate::walks::*;

#[test]
fn the_case_files_pass_on_both_engines() {
    let files = [include_str!("../cases/gbnf.jsonl"), include_str!("../cases/field-reports.jsonl")];
    for line in files.iter().flat_map(|file| file.lines()) {
        let case: Value = serde_json::from_str(line).unwrap();
        let source = case["grammar"].as_str().unwrap_or_default();
        let grammar = match case["kind"].as_str().unwrap() {
            "gbnf" => Grammar::gbnf(source),
            "lark" => Grammar::lark(source),
            "regex" => Grammar::regex(source),
            _ => continue,
        };
        assert_eq!(grammar.is_err(), case["error"] == true, "{}: {grammar:?}", case["name"]);
        for (field, expected) in [("accept", true), ("reject", false)] {
            for text in case[field].as_array().into_iter().flatten() {
                let verdict = matches(grammar.as_ref().unwrap(), text.as_str().unwrap());
                assert_eq!(verdict, expected, "{}: {text}", case["name"]);
            }
        }
    }
}

#[test]
fn errors_give_line_column_and_hint() {
    let cases = [
        ("root ::= \"é\" nmae\nname ::= \"x\"", "line 1, column 14", "did you mean `name`?"),
        ("root ::= x\r\nx ::= \"a\\d\"", "line 2, column 9", "the escapes are"),
        ("root \"b\"", "line 1, column 6", "name ::="),
        ("root ::= (\"a\"\nx ::= \"b\"", "line 1, column 10", "add `)`"),
        ("root ::= [a-z", "line 1, column 10", "add `]`"),
        ("root ::= \"a\"{3,2}", "line 1, column 13", "{2,5}"),
        ("root ::= \"a\"{0,4294967296}", "line 1, column 16", "4294967295"),
        ("root ::= 'a'", "line 1, column 10", "double quotes"),
        ("root ::= <[x]>", "line 1, column 12", "<[12]>"),
        ("{\"type\": \"null\"}", "line 1, column 1", "JSON Schema"),
    ];
    for (source, place, hint) in cases {
        let error = Grammar::gbnf(source).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::InvalidGrammar);
        assert_eq!(error.place().unwrap().to_string(), place, "{error}");
        assert!(error.hint().unwrap().contains(hint), "{error}");
    }
}

#[test]
fn lark_and_regex_errors_give_their_place() {
    for (result, place) in [
        (Grammar::lark("start: a\na: \"x\" )"), "line 2, column 8"),
        (Grammar::regex("ab(c"), "line 1, column 3"),
    ] {
        let error = result.unwrap_err();
        assert_eq!(
            (error.kind(), error.place().unwrap().to_string().as_str()),
            (ErrorKind::InvalidGrammar, place)
        );
    }
    assert_eq!(Grammar::regex(r"(a)\1").unwrap_err().kind(), ErrorKind::Unsupported);
}

#[test]
fn another_rule_can_be_the_start() {
    let grammar = Grammar::builder()
        .start_rule("digit")
        .gbnf("root ::= digit digit\ndigit ::= [0-9]")
        .unwrap();
    assert!(matches(&grammar, "1") && !matches(&grammar, "12"));
}

#[test]
fn large_bounds_are_enforced() {
    for source in ["root ::= \"a\"{0,100000}", "root ::= x{0,100000}\nx ::= \"a\" | \"(\" x \")\""]
    {
        let grammar = Grammar::gbnf(source).unwrap();
        for engine in ENGINES {
            let mut matcher = matcher(&Vocabulary::bytes(), &grammar, engine);
            assert!(feed(&mut matcher, &"a".repeat(100_000)));
            assert_eq!(allowed(&mut matcher), [256]);
        }
    }
}

#[test]
fn what_cannot_be_finished_is_never_begun() {
    let grammar = Grammar::gbnf(
        "root ::= \"a\" loop | \"b\" [^\\x00-\\U0010FFFF] | \"c\"\nloop ::= \"x\" loop",
    )
    .unwrap();
    for engine in ENGINES {
        assert_eq!(
            allowed(&mut matcher(&Vocabulary::bytes(), &grammar, engine)),
            [u32::from(b'c')]
        );
    }
    assert_eq!(Grammar::gbnf("root ::= \"x\" root").unwrap_err().kind(), ErrorKind::Unsatisfiable);
}

#[test]
fn a_negated_token_is_any_other_but_the_end_tokens() {
    let vocabulary = Vocabulary::builder(["a", "b", "<t>", "<end>"])
        .special_tokens([2])
        .end_tokens([3])
        .build()
        .unwrap();
    for engine in ENGINES {
        let mut matcher =
            matcher(&vocabulary, &Grammar::gbnf("root ::= !<[0]> !<t>* <t>").unwrap(), engine);
        for (expected, token) in [(&[1, 2][..], 2), (&[0, 1, 2], 0), (&[0, 1, 2], 2), (&[3], 3)] {
            assert_eq!(allowed(&mut matcher), expected);
            matcher.consume(token).unwrap();
        }
    }
}

#[test]
fn a_second_definition_is_warned_about() {
    let grammar = Grammar::gbnf("root ::= \"a\"\nroot ::= \"b\"").unwrap();
    assert!(
        grammar.warnings()[0]
            .to_string()
            .starts_with("at line 2, column 1: `root` is defined again")
    );
}
