//! Schemas whose parts multiply, and references to metaschemas, judged by the `jsonschema` crate.

use fastrand::Rng;
use serde_json::{Map, Value, json};
use tokenmask::SchemaOptions;
use tokenmask::testing::TextSampler;

use crate::common::*;

/// Checks each value's verdict, and that samples are valid. Gives the number of valid values.
#[track_caller]
fn agree(
    schema: &Value,
    options: &SchemaOptions,
    values: impl IntoIterator<Item = Value>,
) -> usize {
    let (grammar, judge) = (compile(schema, options).unwrap(), judge(schema).unwrap());
    let mut sampler = TextSampler::new(&grammar).unwrap().max_len(300);
    for text in (0..20).map(|seed| sampler.sample(seed).unwrap()) {
        assert!(judge.is_valid(&serde_json::from_str(&text).unwrap()), "{text}");
    }
    let mut matcher = matcher(&grammar);
    let check = |value: &Value| {
        assert_eq!(accepts(&mut matcher, &value.to_string()), judge.is_valid(value), "{value}");
        judge.is_valid(value)
    };
    values.into_iter().filter(check).count()
}

fn warnings(schema: &Value, options: &SchemaOptions) -> String {
    format!("{:?}", compile(schema, options).unwrap().warnings())
}

#[test]
fn patterns_may_borrow_flags_and_look_around_anywhere() {
    let texts =
        ["", "a", "A", "ab", "aB", "a\nb", "a b", "-a.b", "a-.b", "a.b.ab", "abab", "ba", "bb"];
    for pattern in [
        "(?i)^ab?$",
        "^(?i)AB",
        "^a(?i:b)$",
        "(?m)^b",
        "(?x) a \\s b",
        r"\Aa+\z",
        "(?i)^[^a]+$",
        r"^(?:(?!-)[a-z-]{1,20}\.)+[a-z]{1,}$",
        "^(?:a(?=b)|b)+$",
        "(?<=ab)a",
        "(?<!a\n)b$",
        r"^(?:\b\w+ ?)+$",
    ] {
        let schema = json!({"type": "string", "pattern": pattern});
        let mut matcher = matcher(&compile(&schema, &any_order()).unwrap());
        let judge = judge(&schema).unwrap();
        for text in texts.map(Value::from) {
            assert_eq!(
                accepts(&mut matcher, &text.to_string()),
                judge.is_valid(&text),
                "{text}, {pattern}"
            );
        }
    }
}

/// The judge rewrites `.` before it looks at the flags, so it gets this wrong.
#[test]
fn the_flag_s_lets_a_dot_match_a_line_feed() {
    check_text(&any_order(), r#"{"pattern": "(?s)^a.(?-s:.)$"}"#, &[r#""a\nb""#], &[r#""ab\n""#]);
}

#[test]
fn a_reference_to_a_metaschema_needs_no_document() {
    let values = [
        json!({"type": "string", "maxLength": 3}),
        json!({"properties": {"a": {"type": ["null", "array"], "items": {"minimum": 1}}}}),
        json!({"properties": {"a": {"type": 3}}}),
        json!({"allOf": [{"required": ["a", "a"]}]}),
        json!({"minItems": -1}),
        json!(7),
    ];
    for uri in [
        "http://json-schema.org/draft-04/schema#",
        "http://json-schema.org/draft-06/schema",
        "http://json-schema.org/draft-07/schema#",
        "https://json-schema.org/draft/2019-09/schema",
        "https://json-schema.org/draft/2020-12/schema",
    ] {
        let schema = json!({"$schema": uri, "type": "array", "items": {"$ref": uri}});
        assert_eq!(
            agree(&schema, &any_order(), values.iter().map(|value| json!([value]))),
            2,
            "{uri}"
        );
    }
    let count =
        r#"{"$ref": "https://json-schema.org/draft-07/schema#/definitions/nonNegativeInteger"}"#;
    check_text(&any_order(), count, &["3"], &["-3"]);
}

#[test]
fn many_unanchored_key_patterns_leave_out_only_keys_that_match_several() {
    let rule = |index: usize| {
        (format!("{}x.{index}y.*", char::from(b'a' + index as u8)), json!({"minimum": index}))
    };
    for count in [4, 12, 16] {
        for others in [json!(false), json!({"type": "string"})] {
            let patterns: Map<_, _> = (0..count).map(rule).collect();
            let schema = json!({"type": "object", "patternProperties": patterns, "additionalProperties": others});
            let keys = ["ax.0y", "my cx-2y!", "other", "ax.0y bx.1y"];
            // A key that matches two patterns is left out if there are many.
            let keys = &keys[..if count > 4 { 3 } else { 4 }];
            let values =
                keys.iter().flat_map(|&key| [json!({key: 0}), json!({key: 2}), json!({key: "a"})]);
            assert!(agree(&schema, &any_order(), values) >= 2);
            assert_eq!(
                warnings(&schema, &any_order()).contains("several of its patterns"),
                count > 4
            );
        }
    }
}

#[test]
fn hundreds_of_conditions_on_one_key_are_exact() {
    let kinds: Vec<_> = (0..300).map(|index| format!("vendor.kind{index}")).collect();
    for (kind, is_required) in
        [(json!({"type": "string"}), true), (json!({"enum": kinds}), true), (json!({}), false)]
    {
        let condition = |(index, kind): (usize, &String)| {
            let required = if is_required { json!([]) } else { json!(["kind"]) };
            json!({
                "if": {"properties": {"kind": {"const": kind}}, "required": required},
                "then": {"properties": {"spec": {"const": index}}, "required": ["spec"]},
            })
        };
        let schema = json!({
            "type": "object",
            "properties": {"kind": kind, "spec": {}},
            "required": if is_required { json!(["kind"]) } else { json!([]) },
            "allOf": Vec::from_iter(kinds.iter().enumerate().map(condition)),
        });
        let values = ["vendor.kind7", "vendor.kind299", "other"].map(|kind| {
            [
                json!({"kind": kind, "spec": 7}),
                json!({"kind": kind, "spec": 299}),
                json!({"kind": kind}),
            ]
        });
        assert!(agree(&schema, &SchemaOptions::default(), values.concat()) >= 2);
        assert_eq!(warnings(&schema, &SchemaOptions::default()), "[]");
    }
}

/// An object of 60 keys, where many depend on one that is up to `reach` places away.
fn with_dependencies(rng: &mut Rng, reach: usize) -> Value {
    let key = |index: usize| format!("k{index}");
    let properties: Map<_, _> =
        (0..60).map(|index| (key(index), json!({"enum": [0, 1]}))).collect();
    let dependency = |index: usize| {
        let mut near = || key((index + rng.usize(..=2 * reach)).saturating_sub(reach).min(59));
        let demand = match index % 9 {
            0 => json!({"properties": {near(): {"const": 0}}}),
            3 => json!({"anyOf": [{"required": [near()]}, {"required": [near()]}]}),
            _ => json!([near()]),
        };
        (key(index), demand)
    };
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": properties,
        "dependencies": Map::from_iter((0..60).step_by(3).map(dependency)),
    })
}

fn some_keys(rng: &mut Rng, percent: u32) -> Value {
    let entry =
        |index| (rng.u32(..100) < percent).then(|| (format!("k{index}"), json!(rng.u8(..9) / 8)));
    Value::Object((0..60).filter_map(entry).collect())
}

#[test]
fn many_dependencies_between_near_keys_are_exact() {
    let mut valid = 0;
    for seed in 0..6 {
        let rng = &mut Rng::with_seed(seed);
        let schema = with_dependencies(rng, 4);
        let values: Vec<_> =
            (0..200).map(|round| some_keys(rng, [0, 5, 15, 90][round % 4])).collect();
        valid += agree(&schema, &SchemaOptions::default(), values.clone());
        assert_eq!(warnings(&schema, &SchemaOptions::default()), "[]");
        if seed == 0 {
            agree(&schema, &any_order(), values.into_iter().take(12));
        }
    }
    assert!((500..1000).contains(&valid), "{valid}");
}

#[test]
fn dependencies_between_distant_keys_are_narrowed_with_a_warning() {
    let keys = |letter| (0..20).map(move |index| format!("{letter}{index}"));
    let object = |keys: &mut dyn Iterator<Item = String>| {
        Value::Object(keys.map(|key| (key, json!({}))).collect())
    };
    let all = object(&mut keys('a').chain(keys('b')));
    let dependencies: Map<_, _> = keys('a').zip(keys('b').map(|key| json!([key]))).collect();
    let schema = json!({"type": "object", "properties": all, "dependentRequired": dependencies});
    let values = [json!({}), json!({"a7": 1, "b7": 1}), json!({"a7": 1, "b8": 1}), all];
    assert_eq!(agree(&schema, &SchemaOptions::default(), values), 3);
    assert!(warnings(&schema, &SchemaOptions::default()).contains("many dependencies"));

    // What fails such dependencies is not known exactly, so none of it is let through.
    let negated = json!({"anyOf": [{"type": "null"}, {"type": "object", "not": schema}]});
    assert_eq!(agree(&negated, &SchemaOptions::default(), [json!(null), json!({})]), 1);
}
