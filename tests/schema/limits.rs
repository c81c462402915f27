//! Large and hostile schemas, on a thread with a small stack.

use serde_json::{Value, json};
use tokenmask::testing::TextSampler;
use tokenmask::{ErrorKind, Grammar, SchemaOptions};

use crate::common::{accepts, any_order, compile, matcher};
use crate::extremes::{on_small_stack, reference_chain, under};

#[track_caller]
fn assert_works(schema: &Value, valid: &Value, invalid: &Value) {
    for options in [SchemaOptions::default(), any_order()] {
        on_small_stack(|| {
            let grammar = compile(schema, &options).unwrap();
            let mut matcher = matcher(&grammar);
            assert!(
                accepts(&mut matcher, &valid.to_string())
                    && !accepts(&mut matcher, &invalid.to_string())
            );
            TextSampler::new(&grammar).unwrap().sample(1).unwrap();
            grammar.to_gbnf_lossy().unwrap();
            grammar.to_lark_lossy().unwrap();
        });
    }
}

/// `serde_json` drops a value by recursion, so a deep one is leaked instead.
fn outcome(schema: Value) -> Result<(), ErrorKind> {
    let schema = std::mem::ManuallyDrop::new(schema);
    let mut outcome = Ok(());
    on_small_stack(|| {
        outcome = Grammar::json_schema(&schema).map(drop).map_err(|error| error.kind())
    });
    outcome
}

#[test]
fn an_enum_of_20_000_values_works() {
    let words: Vec<_> = (0..20_000).map(|index| format!("value-{index}")).collect();
    assert_works(&json!({"enum": words}), &json!("value-19999"), &json!("value-20000"));
    assert_works(&json!({"enum": Vec::from_iter(0..20_000)}), &json!(19_999), &json!(20_000));
    let labelled: Vec<_> = words.iter().map(|word| json!({"const": word, "title": word})).collect();
    assert_works(&json!({"oneOf": labelled}), &json!("value-7"), &json!("value-"));
    assert_works(
        &json!({"type": "string", "not": {"enum": words}}),
        &json!("value-"),
        &json!("value-7"),
    );
}

#[test]
fn an_object_of_2_000_optional_properties_works() {
    let properties: Value =
        (0..2000).map(|index| (format!("key{index}"), json!({"type": "integer"}))).collect();
    let valid: Value = (0..2000).step_by(7).map(|index| (format!("key{index}"), index)).collect();
    assert_works(&json!({"properties": properties}), &valid, &json!({"key1999": null}));
}

#[test]
fn deep_and_long_values_work() {
    let (mut schema, mut valid, mut invalid) = (json!({"type": "integer"}), json!(1), json!("1"));
    for _ in 0..40 {
        schema = json!({"type": "object", "properties": {"a": schema}, "required": ["a"]});
        (valid, invalid) = (under("a", valid), under("a", invalid));
    }
    assert_works(&schema, &valid, &invalid);
    assert_works(
        &json!({"maxLength": 50_000}),
        &json!("é".repeat(50_000)),
        &json!("é".repeat(50_001)),
    );
    assert_works(
        &json!({"maxItems": 4_294_967_295_u64, "minItems": 2}),
        &json!([1, 2]),
        &json!([1]),
    );
    on_small_stack(|| {
        let grammar =
            Grammar::json_schema(&json!({"type": "array", "items": {"$ref": "#"}})).unwrap();
        assert!(accepts(&mut matcher(&grammar), &("[".repeat(1000) + &"]".repeat(1000))));
    });
}

#[test]
fn chains_work_up_to_the_nesting_limit_and_are_refused_past_it() {
    let links: [fn(Value) -> Value; 5] = [
        |next| next,
        |next| json!({"not": next}),
        |next| json!({"allOf": [next], "minimum": 0}),
        |next| json!({"type": "array", "items": next}),
        |next| json!({"properties": {"a": next}, "required": ["a"]}),
    ];
    for link in links {
        assert_eq!(outcome(reference_chain(2000, link)), Ok(()));
        assert_eq!(outcome(reference_chain(100_000, link)), Err(ErrorKind::Limit));
    }
}

#[test]
fn nesting_of_100_000_levels_is_refused() {
    let nest = |wrap: fn(Value) -> Value| {
        (0..100_000).fold(json!({"type": "null"}), |inner, _| wrap(inner))
    };
    let in_array = |inner| Value::Array(vec![inner]);
    let schemas = [
        nest(|inner| under("items", inner)),
        nest(|inner| under("not", inner)),
        nest(|inner| under("properties", under("a", inner))),
        nest(|inner| under("anyOf", Value::Array(vec![inner]))),
        under("const", nest(in_array)),
        under("const", Value::Array(vec![nest(in_array), nest(in_array)])),
    ];
    for schema in schemas {
        assert_eq!(outcome(schema), Err(ErrorKind::Limit));
    }
    let mut unused = json!({"$ref": "#anchor", "$defs": {"a": {"$anchor": "anchor"}}});
    unused["$defs"]["deep"] = nest(|inner| under("items", inner));
    assert_eq!(outcome(unused), Ok(()));
    assert_eq!(outcome(json!({"pattern": "(".repeat(100_000)})), Err(ErrorKind::Unsupported));
}

#[test]
fn cycles_that_never_enter_the_value_are_refused() {
    let cycles = [
        json!({"$ref": "#"}),
        json!({"not": {"$ref": "#"}}),
        json!({"anyOf": [{"type": "null"}, {"$ref": "#"}]}),
        json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"allOf": [{"$ref": "#/$defs/a"}]}}}),
    ];
    for schema in cycles {
        assert_eq!(outcome(schema), Err(ErrorKind::InvalidGrammar));
    }
}

#[test]
fn doubling_chains_stay_linear() {
    let links: [fn(Value) -> Value; 4] = [
        |next| json!({"allOf": [next, next]}),
        |next| json!({"anyOf": [next, next]}),
        |next| json!({"prefixItems": [next, next]}),
        |next| json!({"properties": {"a": next, "b": next}}),
    ];
    for link in links {
        assert_eq!(outcome(reference_chain(200, link)), Ok(()));
    }
}
