//! Masks under guards, against a list of texts that the `jsonschema` crate has judged.
//!
//! llguidance has no guards, so `Engine::Llguidance` intersects its mask with ours. Comparing the two
//! engines therefore can't show a token that our guards wrongly drop. This can.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::{
    Engine, ErrorKind, Grammar, KeyOrder, Limit, Limits, SchemaOptions, TokenId, Vocabulary,
    Whitespace,
};

use crate::walks::*;

const MOST_ENTRIES: usize = 4;

/// A container, and the entries to fill it with.
struct Case {
    schema: Value,
    entries: &'static [&'static str],
    /// The schema allows no other entries, so a text that no listed one continues is a dead end.
    lists_all: bool,
}

fn cases() -> Vec<Case> {
    let unique = |items: Value, min: usize| json!({"type": "array", "uniqueItems": true, "items": items, "minItems": min, "maxItems": MOST_ENTRIES});
    let point = json!({"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"const": 1}}, "required": ["a"], "additionalProperties": false});
    let case = |schema, entries, lists_all| Case { schema, entries, lists_all };
    vec![
        case(
            unique(json!({"enum": ["a", "ab", "abc", "b"]}), 2),
            &[r#""a""#, r#""ab""#, r#""abc""#, r#""b""#],
            true,
        ),
        case(unique(json!({"enum": [1, 12, 120, 2]}), 4), &["1", "12", "120", "2"], true),
        case(
            unique(point, 3),
            &[r#"{"a":true}"#, r#"{"a":false}"#, r#"{"a":true,"b":1}"#, r#"{"a":false,"b":1}"#],
            true,
        ),
        case(
            unique(unique(json!({"enum": [0, 1]}), 0), 0),
            &["[]", "[0]", "[1]", "[0,1]", "[1,0]", "[0,0]"],
            true,
        ),
        case(
            unique(json!({"type": "string"}), 3),
            &[r#""""#, r#""a""#, r#""ab""#, r#""a,""#, r#""é""#],
            false,
        ),
        case(unique(json!(true), 0), &["1", "1.2", r#""1""#, "[1]", "null", r#"{"a":1}"#], false),
        case(
            json!({"anyOf": [unique(json!({"type": "string"}), 0), {"type": "array", "items": {"const": "a"}}]}),
            &[r#""a""#, r#""ab""#, r#""b""#],
            false,
        ),
        case(
            json!({"type": "object", "minProperties": 3, "additionalProperties": {"type": "null"}}),
            &[r#""a":null"#, r#""ab":null"#, r#""b":null"#, r#""":null"#],
            false,
        ),
    ]
}

/// Every container of up to [`MOST_ENTRIES`] of the case's entries, repeats included.
fn all_texts(case: &Case) -> BTreeSet<Vec<u8>> {
    let (open, close) = if case.schema["type"] == "object" { ('{', '}') } else { ('[', ']') };
    let (mut lists, mut next) = (vec![Vec::new()], 0);
    while lists[next].len() < MOST_ENTRIES {
        let list: Vec<&str> = lists[next].clone();
        lists.extend(case.entries.iter().map(|&entry| [&list[..], &[entry]].concat()));
        next += 1;
    }
    lists.iter().map(|list| format!("{open}{}{close}", list.join(",")).into()).collect()
}

fn starts_some(texts: &BTreeSet<Vec<u8>>, prefix: &[u8]) -> bool {
    texts.range(prefix.to_vec()..).next().is_some_and(|text| text.starts_with(prefix))
}

#[test]
fn a_guarded_mask_holds_every_token_that_leads_to_a_valid_text() {
    let vocabulary = json_vocabulary();
    let builder =
        Grammar::builder().schema_options(SchemaOptions::default().whitespace(Whitespace::Compact));
    let (mut needed, mut refused) = (0, 0);
    for case in cases() {
        let (all, judge) = (all_texts(&case), jsonschema::validator_for(&case.schema).unwrap());
        let is_valid = |text: &&Vec<u8>| {
            let value: Value = serde_json::from_slice(text).unwrap();
            // An object with a repeated key loses it when it is parsed.
            judge.is_valid(&value) && value.to_string().as_bytes() == *text
        };
        let valid: BTreeSet<_> = all.iter().filter(is_valid).cloned().collect();
        let grammar = builder.json_schema(&case.schema).unwrap();

        for text in Rng::with_seed(1).choose_multiple(valid.iter(), 12) {
            let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
            for (len, &byte) in text.iter().enumerate() {
                let mask = matcher.compute_mask().unwrap();
                for token in
                    (0..vocabulary.len() as TokenId).filter(|&it| !vocabulary.is_special(it))
                {
                    let longer = [&text[..len], vocabulary.token_bytes(token).unwrap()].concat();
                    let name = || format!("{} and {}", case.schema, longer.escape_ascii());
                    if longer.len() > len && starts_some(&valid, &longer) {
                        assert!(mask.is_allowed(token), "dropped: {}", name());
                        needed += 1;
                    } else if case.lists_all && starts_some(&all, &longer) {
                        assert!(!mask.is_allowed(token), "a dead end: {}", name());
                        refused += usize::from(longer.len() > len);
                    }
                }
                matcher.consume(byte.into()).unwrap();
            }
            assert!(matcher.is_accepting());
        }
    }
    assert!(needed > 5000 && refused > 500, "{needed} tokens needed, {refused} refused");
}

/// A second item can start with 22. But the search tries 1 first, with each subset of the keys after it.
#[test]
fn a_long_search_finds_its_way_or_is_an_error() {
    let keys = || ('a'..='k').map(String::from);
    let properties = Value::from_iter(keys().map(|key| (key, json!({"const": null}))));
    let object =
        json!({"type": "object", "properties": properties, "required": Value::from_iter(keys())});
    let item = json!({"type": "array", "prefixItems": [{"enum": [1, 22]}, object], "minItems": 2, "maxItems": 2});
    let schema = json!({"type": "array", "items": item, "uniqueItems": true});
    let options = SchemaOptions::default().whitespace(Whitespace::Compact).strict(true);
    let builder = Grammar::builder().schema_options(options.key_order(KeyOrder::Any));
    let first = format!("[[1,{}]", Value::from_iter(keys().map(|key| (key, Value::Null))));
    let comma = |limits| {
        let grammar = builder.clone().limits(limits).json_schema(&schema).unwrap();
        let mut matcher = matcher(&Vocabulary::bytes(), &grammar, Engine::Auto);
        let text = format!("{first},");
        text.bytes().try_for_each(|byte| matcher.consume(byte.into())).map_err(|it| it.kind())
    };
    assert_eq!(comma(Limits::default()), Ok(()));
    assert_eq!(comma(Limits::default().with(Limit::MaskWork, 100_000)), Err(ErrorKind::Limit));
}
