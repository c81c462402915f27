//! A schema inside `%json` means what it does by itself.

use fastrand::Rng;
use serde_json::json;
use tokenmask::testing::lint;
use tokenmask::{Engine, ErrorKind, Grammar};

use crate::random_schema::{schema, value};
use crate::walks::*;

/// Each matches `x:`, the schema and `;`. The first needs no lexer, and the others do.
const FRAMES: [&str; 3] = [
    "start: \"x:\" SCHEMA \";\"",
    "start: text SCHEMA \";\"\ntext[lazy]: /.*:/",
    "start: /x*/ \":\" SCHEMA \";\"\n%ignore \"_\"",
];

fn framed(frame: &str, schema: &str) -> tokenmask::Result<Grammar> {
    Grammar::lark(&frame.replace("SCHEMA", &format!("%json {schema}")))
}

#[test]
fn random_schemas_match_the_same_values_inside_lark() {
    let (mut valid, mut invalid) = (0, 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let schema = schema(&mut rng);
        let (Ok(alone), Ok(judge)) =
            (Grammar::json_schema(&schema), jsonschema::validator_for(&schema))
        else {
            continue;
        };
        let frame = FRAMES[seed as usize % FRAMES.len()];
        let lark = match framed(frame, &schema.to_string()) {
            Err(_) if frame != FRAMES[0] && alone.to_lark().is_err() => continue,
            lark => lark.unwrap(),
        };
        for value in (0..12).map(|_| value(&mut rng, 2)) {
            let is_taken = matches_with(&lark, Engine::Auto, &format!("x:{value};"));
            assert_eq!(
                is_taken,
                matches_with(&alone, Engine::Auto, &value.to_string()),
                "{value} in {schema}"
            );
            assert!(!is_taken || judge.is_valid(&value), "{value} in {schema}");
            *if is_taken { &mut valid } else { &mut invalid } += 1;
        }
    }
    assert!(valid > 200 && invalid > 200, "{valid} and {invalid}");
}

#[test]
fn a_declared_key_cannot_come_again_with_an_escape_or_ignored_text() {
    for frame in FRAMES {
        let grammar = framed(frame, r#"{"properties": {"a": {"type": "integer"}}}"#).unwrap();
        assert!(matches(&grammar, r#"x:{"a": 1, "b": "x"};"#), "{frame}");
        assert!(!matches(&grammar, r#"x:{"a":1,"\u0061":"x"};"#), "{frame}");
        assert!(!matches(&grammar, r#"x:{"a":_1};"#), "{frame}");
        assert!(!matches(&grammar.for_generating().unwrap(), r#"x:{"a": 1, "b": "x"};"#));
    }
}

#[test]
fn a_guard_is_enforced_or_refused_at_its_place() {
    let schema = json!({"type": "array", "uniqueItems": true}).to_string();
    let grammar = framed(FRAMES[0], &schema).unwrap();
    assert!(matches(&grammar, "x:[1,2];") && !matches(&grammar, "x:[1,1];"));
    assert!(lint(&grammar).unwrap().is_empty());
    let error = framed(FRAMES[1], &schema).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    let start = "at line 1, column 13: in this schema, at /uniqueItems";
    assert!(error.to_string().starts_with(start), "{error}");
}

#[test]
fn a_schema_in_a_terminal_is_refused() {
    let error = Grammar::lark("start: A\nA: \"a\" %json {}").unwrap_err();
    assert!(error.to_string().starts_with("at line 2"), "{error}");
}

#[test]
fn places_after_a_schema_of_several_lines_are_kept() {
    let error = Grammar::lark("start: %json {\n\"title\": \"é\"\n} b\nb: (").unwrap_err();
    assert!(error.to_string().starts_with("at line 4"), "{error}");
    let grammar = Grammar::lark("start: a\na: %json {\"format\": \"odd\"}").unwrap();
    let warning = grammar.warnings()[0].to_string();
    assert!(warning.starts_with("at line 2, column 4: in this schema, at /format"), "{warning}");
}

#[test]
fn llguidances_options_are_followed_or_refused() {
    let with = |options| framed(FRAMES[0], &json!({"x-guidance": options}).to_string());
    let compact = with(json!({"whitespace_flexible": false, "lenient": true})).unwrap();
    assert!(matches(&compact, "x:[1,2];") && !matches(&compact, "x:[1, 2];"));
    let error = with(json!({"whitespace_pattern": "\t"})).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
}

#[test]
fn all_schemas_share_the_limit_on_work() {
    let error = Grammar::lark(&format!("start: {}", "%json{} ".repeat(2000))).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit);
}
