//! Two schemas, by their values.

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::testing::{Diff, Verdict, diff, diff_schemas};
use tokenmask::{Cancel, ErrorKind, Grammar, KeyOrder, Limit, Limits, SchemaOptions, Whitespace};

use crate::changed_schema::change_one_keyword;
use crate::random_schema::{schema, value};
use crate::{assert_none, fault, rounds};

const DRAFT_7: &str = "http://json-schema.org/draft-07/schema#";

fn compare(old: &Value, new: &Value) -> Diff {
    let builder = Grammar::builder();
    diff_schemas((&old.into(), &builder), (&new.into(), &builder)).unwrap()
}

/// `None` if the validator refuses a schema.
fn judge(old: &Value, new: &Value) -> Option<impl Fn(&str) -> [bool; 2] + use<>> {
    let build = |schema| jsonschema::options().should_validate_formats(true).build(schema).ok();
    let validators = [build(old)?, build(new)?];
    Some(move |text: &str| {
        let value = serde_json::from_str(text).unwrap();
        validators.each_ref().map(|validator| validator.is_valid(&value))
    })
}

/// Compares random schemas with others that `second` makes from them. Gives the share that is decided.
fn decided_share(count: u64, second: impl Fn(&Value, &mut Rng) -> Option<Value>) -> f64 {
    let (mut faults, mut compared, mut decided) = (Vec::new(), 0, 0);
    for seed in 0..rounds(count) {
        let mut rng = Rng::with_seed(seed);
        let old = schema(&mut rng);
        let Some(new) = second(&old, &mut rng) else { continue };
        let Some(judge) = judge(&old, &new) else { continue };
        let found = compare(&old, &new);
        let texts = Vec::from_iter((0..150).map(|_| value(&mut rng, 2).to_string()));
        faults.extend(fault(&found, &texts, judge).map(|fault| format!("{old}\n{new}\n{fault}")));
        compared += 1;
        decided += u32::from(found.verdict != Verdict::Unknown);
        if let Some(why) = found.why_unknown {
            println!("{old}\n{new}\n{why}\n");
        }
    }
    assert_none(faults);
    assert!(compared as u64 > rounds(count) * 3 / 4, "{compared}");
    println!("{decided} of {compared}");
    f64::from(decided) / f64::from(compared)
}

#[test]
fn random_schemas_with_one_keyword_changed() {
    assert!(decided_share(600, |old, rng| Some(change_one_keyword(old, rng)?.schema)) > 0.98);
}

#[test]
fn random_schemas_against_each_other() {
    assert!(decided_share(300, |_, rng| Some(schema(rng))) > 0.98);
}

#[test]
fn verdicts_and_examples() {
    let list = |item| json!({"properties": {"n": item, "next": {"$ref": "#"}}});
    let tree = json!({"type": "array", "items": {"$ref": "#"}});
    let unrolled = json!({"type": "array", "items": {"type": "array", "items": {"$ref": "#"}}});
    let tagged =
        |name| json!({"type": "object", "properties": {"k": {"const": name}}, "required": ["k"]});
    let email = |most| json!({"type": "string", "format": "email", "maxLength": most});
    let cases = [
        (
            json!({"type": "integer", "minimum": 1}),
            json!({"type": "integer", "exclusiveMinimum": 0.5}),
            None,
            None,
        ),
        (json!({"type": "boolean"}), json!({"enum": [false, true]}), None, None),
        (tree, unrolled, None, None),
        (
            json!({"oneOf": [tagged("a"), tagged("b")]}),
            json!({"anyOf": [tagged("b"), tagged("a")]}),
            None,
            None,
        ),
        (json!({"not": {"not": {"format": "email"}}}), json!({"format": "email"}), None, None),
        (json!({"enum": ["a", "b"]}), json!({"enum": ["b", "c"]}), Some(r#""a""#), Some(r#""c""#)),
        (json!({"multipleOf": 0.5}), json!({"multipleOf": 0.25}), None, Some("0.25")),
        (email(9), email(3), Some(r#""a@aa""#), None),
        (list(json!({"maximum": 5})), list(json!({"maximum": 6})), None, Some(r#"{"n":6}"#)),
        (json!({"uniqueItems": true}), json!({}), None, Some("[0,0]")),
        (
            json!({"properties": {"a": {}}}),
            json!({"properties": {"a": {}}, "additionalProperties": false}),
            Some(r#"{"b":0}"#),
            None,
        ),
        (
            json!({"format": "date-time"}),
            json!({"maxLength": 0}),
            Some(r#""2000-01-01T00:00:00Z""#),
            Some(r#""""#),
        ),
        (json!(false), json!({"const": 1}), None, Some("1")),
    ];
    for (old, new, only_old, only_new) in cases {
        let found = compare(&old, &new);
        assert_eq!(fault(&found, &[], judge(&old, &new).unwrap()), None);
        // Any example that is as short will do.
        let lengths = |texts: [Option<&str>; 2]| {
            texts.map(|text| text.map(|it| it.replace("null", "0").len()))
        };
        let examples = [found.only_old.as_deref(), found.only_new.as_deref()];
        assert_eq!(lengths(examples), lengths([only_old, only_new]), "{old} {new} {found:?}");
        assert_eq!(
            [found.loses_nothing, found.gains_nothing],
            [only_old.is_none(), only_new.is_none()],
            "{old} {new}"
        );
    }
}

#[test]
fn the_keyword_that_differs_is_named() {
    let pet = |most| {
        json!({
            "anyOf": [{"type": "null"}, {"items": {"$ref": "#/$defs/Pet"}, "type": "array"}],
            "$defs": {"Pet": {"properties": {"age": {"maximum": most}}}},
        })
    };
    let why = compare(&pet(30), &pet(20)).why_only_old.unwrap();
    assert_eq!(why.place().unwrap().to_string(), "/$defs/Pet/properties/age/maximum");
    assert_eq!(why.message(), "`maximum` refuses the value at /0/age");
    let why = compare(&json!({"required": ["id"]}), &json!({})).why_only_new.unwrap();
    assert_eq!(why.message(), "`required` needs the key \"id\"");
}

#[test]
fn what_is_not_known_exactly_proves_nothing_but_cancels_out() {
    let twice = r"(.)\1";
    let cases = [
        (json!({"pattern": twice}), json!({"pattern": r"(..)\1"}), "the pattern"),
        (json!({"format": "regex"}), json!({}), "the format `regex`"),
        (
            json!({"$schema": DRAFT_7, "format": "uuid"}),
            json!({}),
            "a draft that doesn't define it",
        ),
        (json!({"items": {"$schema": DRAFT_7, "format": "uuid"}}), json!({}), "doesn't define it"),
        (json!({"maxLength": 3_000_000_000_u64}), json!({}), "megabyte"),
        (json!({"maxProperties": 3_000_000_000_u64}), json!({}), "megabyte"),
        (
            json!({"patternProperties": {twice: false}}),
            json!({"patternProperties": {twice: true}, "additionalProperties": false}),
            "the pattern",
        ),
    ];
    for (old, new, cause) in cases {
        let found = compare(&old, &new);
        assert!(
            found.why_unknown.as_ref().is_some_and(|why| why.contains(cause)),
            "{old} {found:?}"
        );
        let mut narrower = old.clone();
        narrower["not"] = json!({"type": "null"});
        assert_eq!(compare(&old, &narrower).verdict, Verdict::Narrower, "{old}");
    }
}

#[test]
fn the_spelling_makes_no_difference_but_documents_do() {
    let schema = json!({"properties": {"a": {"$ref": "https://example.com/a"}, "b": {}}});
    let compile = |most: u32, options: SchemaOptions| {
        let options = options.document("https://example.com/a", json!({ "maximum": most }));
        Grammar::builder().schema_options(options).json_schema(&schema).unwrap()
    };
    let old = compile(1, SchemaOptions::default());
    let loose = SchemaOptions::default().key_order(KeyOrder::Any).whitespace(Whitespace::Pretty);
    assert_eq!(diff(&old, &compile(1, loose)).unwrap().verdict, Verdict::Same);
    let new = compile(2, SchemaOptions::default()).for_generating().unwrap();
    assert_eq!(diff(&old, &new).unwrap().only_new.as_deref(), Some(r#"{"a":2}"#));
}

#[test]
fn a_hard_question_ends_at_the_limit_or_when_cancelled() {
    // Twelve keys need different values, and there are eleven.
    let keys = Vec::from_iter((0..12).map(|key| format!("k{key}")));
    let has =
        |key: &String, value| json!({"required": [key], "properties": {key: {"const": value}}});
    let mut demands = Vec::new();
    for (index, key) in keys.iter().enumerate() {
        demands.push(json!({"anyOf": Value::from_iter((0..11).map(|value| has(key, value)))}));
        for (other, value) in
            keys[..index].iter().flat_map(|it| (0..11).map(move |value| (it, value)))
        {
            demands.push(json!({"not": {"allOf": [has(key, value), has(other, value)]}}));
        }
    }
    let (old, new) = ((&json!({"type": "object", "allOf": demands})).into(), false.into());
    let builder = Grammar::builder().limits(Limits::default().with(Limit::CompileWork, 1_000_000));
    let run = || diff_schemas((&old, &builder), (&new, &builder));
    assert_eq!(
        run().unwrap().why_unknown.unwrap(),
        "the comparison is past the `compile-work` limit"
    );
    assert_eq!(Cancel::after_work(500_000).run(run).unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn deep_and_circular_schemas_are_safe() {
    let deep = |most: u32| {
        let (open, close) = (r#"{"items":"#.repeat(2_000), "}".repeat(2_000));
        format!(r#"{open}{{"maximum":{most}}}{close}"#).parse().unwrap()
    };
    let builder = Grammar::builder();
    let found = diff_schemas((&deep(1), &builder), (&deep(2), &builder)).unwrap();
    assert_eq!(found.only_new, Some(format!("{}2{}", "[".repeat(2_000), "]".repeat(2_000))));

    for (schema, place) in [
        (json!({"minimum": "1"}), "/minimum"),
        (json!({"not": {"$ref": "#"}}), "/not"),
        (
            json!({"items": {"$ref": "#/$defs/a"}, "allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": {"$ref": "#"}}}),
            "/$defs/a",
        ),
    ] {
        let error =
            diff_schemas((&true.into(), &builder), (&(&schema).into(), &builder)).unwrap_err();
        assert_eq!(
            (error.kind(), &*error.place().unwrap().to_string()),
            (ErrorKind::InvalidGrammar, place)
        );
    }
}
