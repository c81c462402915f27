//! Options, references, numbers, patterns and refusals, each by example.

use serde_json::{Value, json};
use tokenmask::{ErrorKind, Grammar, SchemaOptions, Whitespace};

use crate::common::{accepts, any_order, compile, matcher};

#[track_caller]
fn check_with(options: &SchemaOptions, schema: Value, valid: &[&str], invalid: &[&str]) {
    let mut matcher = matcher(&compile(&schema, options).unwrap());
    for (texts, verdict) in [(valid, true), (invalid, false)] {
        for text in texts {
            assert_eq!(accepts(&mut matcher, text), verdict, "{text} under {schema}");
        }
    }
}

#[track_caller]
fn check(schema: Value, valid: &[&str], invalid: &[&str]) {
    check_with(&SchemaOptions::default(), schema, valid, invalid);
}

#[test]
fn keys_follow_the_schema_unless_any_order_is_asked_for() {
    let schema = json!({"required": ["answer"], "properties": {"why": {}, "answer": {}}});
    let (ordered, swapped) = (r#"{"why":1,"answer":2,"x":3}"#, r#"{"x":3,"answer":2,"why":1}"#);
    let never = [r#"{"why":1}"#, r#"{"answer":1,"answer":2}"#, r#"{"answer":1,"\u0061nswer":2}"#];
    check(schema.clone(), &[ordered], &[&never[..], &[swapped]].concat());
    check_with(&any_order(), schema, &[ordered, swapped], &never);
}

#[test]
fn each_layout_takes_its_own_spelling() {
    let value = json!({"a": [1, {"b": []}], "c": {}});
    let texts =
        [value.to_string(), r#"{"a": [1, {"b": []}], "c": {}}"#.into(), format!("{value:#}")];
    let texts = texts.each_ref().map(String::as_str);
    let layout = |whitespace| SchemaOptions::default().whitespace(whitespace);
    for (own, whitespace) in
        [Whitespace::Compact, Whitespace::Spaced, Whitespace::Pretty].into_iter().enumerate()
    {
        check_with(
            &layout(whitespace),
            json!({}),
            &[texts[own]],
            &[texts[(own + 1) % 3], texts[(own + 2) % 3]],
        );
    }
    check(json!({}), &texts, &[" 1", "1\n", &format!("[{}]", " ".repeat(17))]);
    let deep = format!("{:#}", (0..30).fold(json!(1), |inner, _| json!([inner])));
    check_with(&layout(Whitespace::Pretty), json!({}), &[&deep], &[]);
    check(json!({}), &[&deep, &deep.replace('\n', "\r\n")], &[]);
}

#[test]
fn strict_mode_closes_objects_after_merging_them() {
    let strict = SchemaOptions::default().strict(true);
    let merged =
        json!({"allOf": [{"properties": {"a": {}}}, {"properties": {"b": {"type": "object"}}}]});
    check_with(&strict, merged, &[r#"{"a":1,"b":{"free":1}}"#], &[r#"{"a":1,"c":1}"#]);
    let inviting = json!({"properties": {}, "patternProperties": {"^x": {}}});
    check_with(&strict, inviting, &[r#"{"x1":1}"#], &[r#"{"y":1}"#]);
    check_with(
        &strict,
        json!({"properties": {}, "additionalProperties": true}),
        &[r#"{"y":1}"#],
        &[],
    );
}

#[test]
fn response_format_wrappers_are_opened() {
    let schema = json!({"type": "object", "properties": {"a": {"$ref": "#/$defs/n"}}, "$defs": {"n": {"type": "null"}}});
    check(json!({"name": "n", "schema": schema}), &[r#"{"a":null,"b":1}"#], &[r#"{"a":1}"#, "1"]);
    let format = json!({"type": "json_schema", "json_schema": {"name": "n", "strict": true, "schema": schema}});
    check(format, &[r#"{"a":null}"#], &[r#"{"a":null,"b":1}"#]);
}

#[test]
fn drafts_differ_where_they_should() {
    let with = |draft: &str, mut schema: Value| {
        schema["$schema"] = format!("http://json-schema.org/{draft}/schema#").into();
        schema
    };
    let beside_ref =
        json!({"$ref": "#/definitions/n", "maximum": 1, "definitions": {"n": {"type": "integer"}}});
    check(with("draft-07", beside_ref.clone()), &["2"], &["null"]);
    check(with("draft/2019-09", beside_ref), &["1"], &["2"]);
    check(with("draft-04", json!({"minimum": 1, "exclusiveMinimum": true})), &["1.5"], &["1"]);
    check(
        with("draft-04", json!({"type": "integer"})),
        &["18446744073709551615"],
        &["18446744073709551616", "-0"],
    );
    check(with("draft-07", json!({"contentEncoding": "base64"})), &["\"aGk=\""], &["\"aGk\""]);
    check(json!({"type": "string", "nullable": true}), &["null"], &["1"]);
    check(with("draft-07", json!({"type": "string", "nullable": true})), &[], &["null"]);
    let tree = json!({"$id": "tree", "$recursiveAnchor": true, "items": {"$recursiveRef": "#"}});
    let short =
        json!({"$recursiveAnchor": true, "$ref": "tree", "maxItems": 1, "$defs": {"tree": tree}});
    check(with("draft/2019-09", short), &["[[1]]"], &["[[1,2]]"]);
}

#[test]
fn other_documents_come_from_the_registry() {
    let options = SchemaOptions::default()
        .document(
            "parts/pair.json",
            json!({"items": {"$ref": "../unit.json#/$defs/a%20b"}, "maxItems": 2}),
        )
        .document("unit.json", json!({"$defs": {"a b": {"const": "m"}}}))
        .document("elsewhere", json!({"$id": "https://example.org/null", "type": "null"}));
    let choices =
        json!([{"type": "array", "$ref": "parts/pair.json"}, {"$ref": "https://example.org/null"}]);
    for id in ["https://example.com/schemas/main.json", ""] {
        check_with(
            &options,
            json!({"$id": id, "anyOf": choices}),
            &[r#"["m","m"]"#, "null"],
            &["[1]", "1"],
        );
    }
}

#[test]
fn numbers_hold_both_exactly_and_after_rounding() {
    let nearly_zero = format!("0.{}1", "0".repeat(400));
    check(
        json!({"exclusiveMinimum": 0}),
        &["5e-324", "1e-07", "1.7976931348623157e+308"],
        &["1e-400", &nearly_zero, "2e308"],
    );
    check(
        json!({"exclusiveMaximum": 3}),
        &["2.9999999999999996", "-1e300"],
        &["2.99999999999999999999"],
    );
    check(
        json!({"maximum": i64::MAX}),
        &["9223372036854775807"],
        &["9223372036854775808", "9223372036854775807.0"],
    );
    check(
        json!({"type": "integer", "exclusiveMinimum": 1_u64 << 53}),
        &["9007199254740993"],
        &["9007199254740992"],
    );
    check(
        json!({"not": {"type": "integer"}}),
        &["0.30000000000000004", "3e-05"],
        &["1.0", "1.00000000000000000001", "1e2"],
    );
    check(
        json!({"multipleOf": 0.01}),
        &["19.99", "-0.1", "7", "1.500"],
        &["0.001", "12345678901234567.01"],
    );
    check(json!({"multipleOf": 1e-8}), &["3e-05", "1.5e-7"], &["1.5e-8"]);
    check(json!({"type": "integer", "multipleOf": 86_400_000}), &["172800000"], &["172800001"]);
    check(json!({"enum": [1, 1e-7, 1e18]}), &["1", "1.0", "1e-07", "1e-7", "1e+18"], &["2"]);
    check(json!({"type": "number"}), &["-0.0", "1E5", "12.5e-300"], &["1e999", "01", "1.", "+1"]);
}

#[test]
fn patterns_are_ecma_262() {
    let cases: [(&str, &[&str], &[&str]); 10] = [
        (r"^\d\w$", &["1_"], &["١a", "1é", "1a\n"]),
        ("^a|b$", &["ax", "xb"], &["xa", "bx"]),
        (r"^(/[a-z]+|$)*$", &["", "/a/b"], &["/"]),
        ("(^|,)x(,|$)", &["x", "a,x,b"], &["ax", "xa"]),
        ("^((?!ab).)*$", &["", "ba", "aa"], &["ab", "xaby"]),
        (r"(?<!\.js)$", &["a.ts", ""], &["a.js"]),
        (r"(?<=\$)\d", &["a$1"], &["1$"]),
        (r"\Bb\b", &["ab", "ab c"], &["b", "abc"]),
        (r"^[\w-.]{2}a{,2}]$", &["-.a{,2}]"], &["-.aa]"]),
        (r"^\p{Lu}\u{1F332}\ud83c\udf32\cJ[^]$", &["É🌲🌲\n\n"], &["é🌲🌲\n\n"]),
    ];
    for (pattern, valid, invalid) in cases {
        let [valid, invalid] = [valid, invalid]
            .map(|texts| Vec::from_iter(texts.iter().map(|&text| json!(text).to_string())));
        let [valid, invalid] =
            [&valid, &invalid].map(|texts| Vec::from_iter(texts.iter().map(String::as_str)));
        check(json!({"pattern": pattern}), &valid, &invalid);
        check(json!({"not": {"pattern": pattern}}), &invalid, &valid);
    }
}

#[test]
fn a_repeated_key_never_changes_validity() {
    check(
        json!({"minProperties": 2}),
        &[r#"{"a":1,"b":1}"#],
        &[r#"{"a":1,"a":2}"#, r#"{"a":1,"\u0061":2}"#],
    );
    let some_string = json!({"not": {"additionalProperties": {"not": {"type": "string"}}}});
    check(some_string, &[r#"{"a":1,"b":"x"}"#], &[r#"{"a":"x","a":1}"#]);
}

#[test]
fn what_can_only_be_narrowed_says_so() {
    let schema =
        json!({"oneOf": [{"items": {"type": "string"}, "uniqueItems": true}, {"type": "array"}]});
    let grammar = Grammar::json_schema(&schema).unwrap();
    assert_eq!(grammar.warnings()[0].place().unwrap().to_string(), "/oneOf/0/uniqueItems");
    check(schema, &["[1,1]"], &[r#"["a","b"]"#]);
}

#[test]
fn refusals_name_the_place_and_the_cause() {
    use ErrorKind::{InvalidGrammar, Unsatisfiable, Unsupported};
    let required =
        |schema| json!({"type": "object", "properties": {"a/b": schema}, "required": ["a/b"]});
    let cases = [
        (
            required(json!({"type": "int"})),
            InvalidGrammar,
            "/properties/a~1b/type",
            "`type` must be",
        ),
        (json!({"items": {"$ref": "other.json"}}), InvalidGrammar, "/items/$ref", "`other.json`"),
        (json!({"minLength": -1}), InvalidGrammar, "/minLength", "`minLength` must be"),
        (json!({"pattern": r"\Qa"}), InvalidGrammar, "/pattern", "not ECMA-262"),
        (
            json!({"name": "n", "schema": {"allOf": [3]}}),
            InvalidGrammar,
            "/schema/allOf/0",
            "must be an object",
        ),
        (json!({"pattern": r"(a)\1"}), Unsupported, "/pattern", "back-reference"),
        (
            json!({"$schema": "http://json-schema.org/draft-03/schema#"}),
            Unsupported,
            "/$schema",
            "before 4",
        ),
        (
            json!({"type": "array", "not": {"uniqueItems": true}}),
            Unsupported,
            "/not/uniqueItems",
            "repeat",
        ),
        (required(json!({"enum": []})), Unsatisfiable, "/properties/a~1b/enum", "`enum` is empty"),
        (
            required(json!({"type": "integer", "minimum": 0.2, "maximum": 0.8})),
            Unsatisfiable,
            "/properties/a~1b/minimum",
            "contradicts",
        ),
        (required(json!({"$ref": "#"})), Unsatisfiable, "the document's root", "requires itself"),
        (
            json!({"type": "object", "required": ["a"], "additionalProperties": false}),
            Unsatisfiable,
            "/required",
            "`a`",
        ),
        (
            json!({"type": "array", "items": {"type": "boolean"}, "minItems": 3, "uniqueItems": true}),
            Unsatisfiable,
            "/uniqueItems",
            "distinct",
        ),
    ];
    for (schema, kind, place, cause) in cases {
        let error = Grammar::json_schema(&schema).unwrap_err();
        assert_eq!(
            (error.kind(), error.place().unwrap().to_string()),
            (kind, place.into()),
            "{error}"
        );
        assert!(error.message().contains(cause), "{error}");
    }
}
