//! Lints and coverage.

use serde_json::json;
use tokenmask::testing::{lint, lint_vocabulary, unreached};
use tokenmask::{Grammar, Limit, Limits, SchemaOptions, Vocabulary, Warning};

use crate::common::{any_order, compile};

#[track_caller]
fn assert_findings(findings: &[Warning], expected: &[&str]) {
    let found: Vec<_> = findings.iter().map(Warning::to_string).collect();
    let agree = found.len() == expected.len()
        && found.iter().zip(expected).all(|(one, part)| one.contains(part));
    assert!(agree, "{found:#?}");
}

fn lint_gbnf(source: &str) -> Vec<Warning> {
    lint(&Grammar::gbnf(source).unwrap()).unwrap()
}

#[test]
fn clean_grammars_have_no_findings() {
    let list = "root ::= \"[\" ws (item (\",\" ws item)*)? \"]\"\nitem ::= root | \"'\" [^']* \"'\" | [0-9]{1,9}\nws ::= \" \"?";
    assert_findings(&lint_gbnf(list), &[]);
    let others = [
        Grammar::json_schema(&json!({"type": "number", "minimum": 0.5})),
        Grammar::json_schema(&json!({"items": {"type": "number"}, "title": "t", "x-note": 1})),
        Grammar::regex(r"\w+ \d{4}"),
        Grammar::lark("start: STRING (\", \" STRING)*\nSTRING: /'[^']*'/"),
    ];
    for grammar in others.map(Result::unwrap) {
        assert_findings(&[grammar.warnings(), &lint(&grammar).unwrap()].concat(), &[]);
    }
}

#[test]
fn useless_rules_are_found() {
    let findings =
        lint_gbnf("root ::= \"a\" | loop\nloop ::= \"b\" loop\nspare ::= more\nmore ::= \"c\"");
    let expected = [
        "line 2, column 1: the rule `loop` can never finish",
        "line 3, column 1: the rule `spare` is never used",
        "`more` is never used",
    ];
    assert_findings(&findings, &expected);
}

#[test]
fn endless_whitespace_and_digits_are_found() {
    assert_findings(
        &lint_gbnf("root ::= \"a\" ws \"b\"\nws ::= [ \\t\\n]*"),
        &["`ws` allows whitespace"],
    );
    assert_findings(
        &lint_gbnf("root ::= \"a\" ws \"b\"\nws ::= ([ \\t\\n] ws)?"),
        &["`ws` allows whitespace"],
    );
    assert_findings(&lint_gbnf("root ::= digit+\ndigit ::= [0-9]"), &["`root` allows digits"]);
    assert_findings(
        &lint(&Grammar::regex(r"a\s*b").unwrap()).unwrap(),
        &["the pattern allows whitespace"],
    );
    let lark = Grammar::lark("start: \"x\" \"=\" /[0-9]+/\n%ignore / +/").unwrap();
    assert_findings(
        &lint(&lark).unwrap(),
        &["allows whitespace", "after \"x=\", the grammar allows digits"],
    );
}

#[test]
fn matching_by_single_characters_is_found() {
    assert_findings(
        &lint_gbnf(r#"root ::= ([^()] | "(" root ")") root?"#),
        &["recurs once for each character"],
    );
    assert_findings(&lint_gbnf(r#"root ::= "(" [a-z]+ root? "ing""#), &["one character at a time"]);
}

#[test]
fn a_shadowed_terminal_in_lark_is_a_dead_end() {
    let grammar = Grammar::lark("start: \"ok\" | \"<\" WORD \"ing\"\nWORD: /[a-z]+/").unwrap();
    assert_findings(&lint(&grammar).unwrap(), &["dead end after \"<\""]);
}

#[test]
fn the_walks_stop_early_where_matching_takes_much_work() {
    let ambiguous = "start: any\nany: any any | \"a\" any \"a\" | \"b\" any \"b\" | \"a\" | \"b\"";
    let limits = Limits::default().with(Limit::MaskWork, 30_000);
    let findings = lint(&Grammar::builder().limits(limits).lark(ambiguous).unwrap()).unwrap();
    assert_findings(&findings, &["the search for faults stopped after", "`any` is ambiguous"]);
}

#[test]
fn ignored_schema_keywords_are_found() {
    let schema = json!({
        "$schema": "http://json-schema.org/draft-04/schema#",
        "requierd": ["a"],
        "properties": {
            "a": {"type": "string", "format": "colour", "maxlength": 3},
            "b": {"const": 1},
            "c": {"$ref": "#/properties/a", "minLength": 1},
            "d": {"type": "integer", "minimum": 2, "maximum": 1},
        },
    });
    let expected = [
        "/requierd: `requierd` is no keyword, and is ignored; did you mean `required`?",
        "/properties/a/maxlength: `maxlength` is no keyword, and is ignored; did you mean `maxLength`?",
        "/properties/b/const: `const` is ignored",
        "/properties/c/minLength: `minLength` is ignored",
        "/properties/a/format: the format `colour` is unknown",
        "/properties/d: no value satisfies the optional property `d`",
    ];
    assert_findings(Grammar::json_schema(&schema).unwrap().warnings(), &expected);
}

#[test]
fn characters_that_a_vocabulary_lacks_are_found() {
    let ascii = (0..128).map(|byte| vec![byte]);
    let tokens = ascii.chain([vec![0xC3], vec![0xA9], "森".into(), "</s>".into()]);
    let vocabulary = Vocabulary::builder(tokens).end_tokens([131]).build().unwrap();
    let findings = |grammar: tokenmask::Result<Grammar>| {
        lint_vocabulary(&grammar.unwrap(), &vocabulary).unwrap()
    };
    assert_findings(&findings(Grammar::gbnf("root ::= \"é森\" [^a]")), &[]);
    assert_findings(
        &findings(Grammar::gbnf("root ::= a\na ::= \"ü\" | \"u\"")),
        &["line 2, column 1: the vocabulary can't spell 'ü'"],
    );
    assert_findings(
        &findings(Grammar::json_schema(&json!({"properties": {"k": {"const": "林"}}}))),
        &["/properties/k: the vocabulary can't spell '林'"],
    );
    assert_findings(
        &findings(Grammar::lark("start: \"ab\" \"ü\"")),
        &["can't spell 'ü' (U+00FC), which must follow \"ab\""],
    );
}

#[test]
fn ambiguity_comes_with_a_text_and_two_readings() {
    let lark = |source| lint(&Grammar::lark(source).unwrap()).unwrap();
    for (findings, expected) in [
        (
            lint_gbnf("root ::= root \"+\" root | \"1\""),
            ["reads \"1+1+1\" as", "`root(1) + root(1+1)`", "`root(1+1) + root(1)`"],
        ),
        (
            lint_gbnf("root ::= \"<\" (\"on\" | [a-z]{1,9}) \">\""),
            ["reads \"on\" in \"<on>\"", "alternative `\"on\"`", "alternative `[a-z]{1,9}`"],
        ),
        (lint_gbnf("root ::= \"a\"? \"a\"?"), ["reads \"a\" as", "`(a) ()`", "`() (a)`"]),
        (
            lark("start: s\ns: \"x\" | \"if\" s | \"if\" s \"else\" s\n%ignore /[ ]/"),
            ["line 2, column 1: the rule `s` is ambiguous", "`if s(if", "else s(x)`"],
        ),
    ] {
        let is_it =
            |finding: &Warning| expected.iter().all(|part| finding.to_string().contains(part));
        assert!(findings.iter().any(is_it), "{findings:#?}");
    }
    // The lexer takes the longest match, so there is one way to cut a text.
    assert_findings(&lark("start: WORD WORD?\nWORD: /[a-z]{1,3}/"), &[]);
    assert_findings(
        &lint_gbnf("root ::= root \"+\" one | one\none ::= \"1\" | \"(\" root \")\""),
        &[],
    );
}

#[test]
fn an_alternative_that_is_written_twice_has_one_finding() {
    let expected =
        "line 1, column 26: the alternative `\"a\"  x` repeats the one at line 1, column 10";
    assert_findings(&lint_gbnf("root ::= \"a\" x | \"bbb\" | \"a\"  x\nx ::= \"x\""), &[expected]);
    for grammar in
        [Grammar::lark("start: A\nA: \"on\" | \"off\" | \"on\""), Grammar::regex("on|off|on")]
    {
        assert_findings(&lint(&grammar.unwrap()).unwrap(), &["repeats the one at"]);
    }
    let schema =
        json!({"properties": {"enum": {"enum": ["a", "b", "a"], "default": {"enum": [1, 1]}}}});
    let findings = lint(&Grammar::json_schema(&schema).unwrap()).unwrap();
    assert_findings(&findings, &["/properties/enum/enum/2: `\"a\"` repeats entry 0 of `enum`"]);
}

#[test]
fn coverage_counts_only_parses_of_the_whole_text() {
    let grammar = Grammar::gbnf(
        "root ::= root \",\" item | item\nitem ::= a \"x\" | b \"y\"\na ::= \"1\"\nb ::= \"1\"",
    )
    .unwrap();
    let gaps = unreached(&grammar, &["1x,1x", "1y,"]).unwrap();
    assert_findings(&gaps, &["the alternative `b \"y\"`", "the rule `b`"]);
    assert_findings(&unreached(&grammar, &["1x", "1y,1x"]).unwrap(), &[]);
}

#[test]
fn coverage_names_the_parts_of_a_schema() {
    let variant =
        |tag| json!({"type": "object", "properties": {"tag": {"const": tag}}, "required": ["tag"]});
    let schema = json!({"properties": {"a": {"oneOf": [variant("x"), variant("y")]}, "b": {"type": "null"}}});
    for options in [SchemaOptions::default(), any_order()] {
        let gaps =
            unreached(&compile(&schema, &options).unwrap(), &[r#"{"a": {"tag": "y"}, "c": 1}"#])
                .unwrap();
        let mut places: Vec<_> = gaps.iter().map(|gap| gap.place().unwrap().to_string()).collect();
        places.sort();
        assert_eq!(places, ["/properties/a/oneOf/0", "/properties/b"]);
    }
}
