//! Covering sets, near misses, coverage of alternatives, and the mutator.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokenmask::testing::{TextSampler, unreached};
use tokenmask::{Dialect, ErrorKind, Grammar, Limit, Limits, Warning};

use crate::common::{accepts, compile, matcher};
use crate::random_schema;

fn sampler(grammar: &Grammar) -> TextSampler {
    TextSampler::new(grammar).unwrap()
}

fn gaps(grammar: &Grammar, texts: &[&str]) -> Vec<String> {
    unreached(grammar, texts).unwrap().iter().map(Warning::to_string).collect()
}

/// One small language, in each way of writing it.
fn queries() -> [Grammar; 4] {
    let lark = "start: \"get\" NAME (\"where\" NAME (\"=\" | \"in\") NAME)?\nNAME: /[A-Z]{1,5}/\n%ignore \" \"";
    [
        Grammar::gbnf("root ::= \"get \" name (\" where \" name (\"=\" | \" in \") name)?\nname ::= [A-Z]{1,5}"),
        Grammar::lark(lark),
        Grammar::builder().dialect(Dialect::Python).lark(lark),
        Grammar::regex("get [A-Z]{1,5}( where [A-Z]{1,5}(=| in )[A-Z]{1,5})?"),
    ]
    .map(Result::unwrap)
}

#[test]
fn every_kind_enters_optional_parts_alike() {
    for grammar in queries().into_iter().chain(Grammar::builtin("sql")) {
        let mut sampler = sampler(&grammar);
        let count = (0..300)
            .filter(|&seed| sampler.sample(seed).unwrap().to_lowercase().contains("where"))
            .count();
        assert!((105..225).contains(&count), "{count}");
    }
}

#[test]
fn bounds_are_common_among_numbers_but_not_the_rule() {
    let grammar =
        Grammar::json_schema(&json!({"type": "integer", "minimum": 3, "maximum": 130})).unwrap();
    let mut sampler = sampler(&grammar);
    let numbers = Vec::from_iter((0..1000).map(|seed| sampler.sample(seed).unwrap()));
    let bounds = numbers.iter().filter(|it| ["3", "130"].contains(&it.as_str())).count();
    assert!(
        (40..170).contains(&bounds) && HashSet::<_>::from_iter(&numbers).len() > 120,
        "{bounds}"
    );
}

#[test]
fn a_covering_set_is_small_and_leaves_nothing() {
    for grammar in
        Grammar::builtins().map(|(name, ..)| Grammar::builtin(name).unwrap()).chain(queries())
    {
        let texts = sampler(&grammar).cover().unwrap();
        assert!(
            texts.len() <= 30 && texts.iter().all(|text| accepts(&mut matcher(&grammar), text)),
            "{texts:?}"
        );
        assert_eq!(unreached(&grammar, &texts).unwrap(), [], "{texts:?}");
    }
}

#[test]
fn a_schemas_covering_set_has_each_member_and_bound() {
    let schema = json!({"type": "object", "required": ["age"], "additionalProperties": false, "properties": {
        "age": {"type": "integer", "minimum": 3, "maximum": 130},
        "role": {"enum": ["admin", "user", 7, null]},
        "name": {"type": "string", "minLength": 2, "maxLength": 9},
        "list": {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 4},
    }});
    let texts = sampler(&Grammar::json_schema(&schema).unwrap()).cover().unwrap();
    let values =
        Vec::from_iter(texts.iter().map(|text| serde_json::from_str::<Value>(text).unwrap()));
    let has = |key: &str, test: &dyn Fn(&Value) -> bool| {
        values.iter().any(|it| it.get(key).is_some_and(test))
    };
    assert!([3, 130].iter().all(|age| has("age", &|it| it == age)), "{texts:?}");
    assert!(
        schema["properties"]["role"]["enum"]
            .as_array()
            .unwrap()
            .iter()
            .all(|role| has("role", &|it| it == role)),
        "{texts:?}"
    );
    assert!(
        [2, 9].iter().all(|&len| has("name", &|it| it.as_str().unwrap().len() == len)),
        "{texts:?}"
    );
    assert!(
        [1, 4].iter().all(|&len| has("list", &|it| it.as_array().unwrap().len() == len)),
        "{texts:?}"
    );
    assert!(values.iter().any(|it| it.get("role").is_none()) && texts.len() <= 8, "{texts:?}");
}

#[test]
fn covering_sets_of_random_schemas_match() {
    let mut ran = 0;
    for seed in 0..200 {
        let schema = random_schema::schema(&mut fastrand::Rng::with_seed(seed));
        let Ok(grammar) = compile(&schema, &Default::default()) else { continue };
        let texts = sampler(&grammar).cover().unwrap();
        assert!(
            !texts.is_empty() && texts.iter().all(|text| accepts(&mut matcher(&grammar), text)),
            "{schema}"
        );
        unreached(&grammar, &texts).unwrap();
        ran += 1;
    }
    assert!(ran > 100, "{ran}");
}

#[test]
fn coverage_counts_alternatives_and_optional_parts() {
    for grammar in queries() {
        let found = gaps(&grammar, &["get A"]);
        assert!(
            matches!(&found[..], [only] if only.contains("the optional part `(") && only.contains("where")),
            "{found:?}"
        );
        let found = gaps(&grammar, &["get A where B=C", "get A where B in"]);
        assert!(
            matches!(&found[..], [only] if only.contains("the alternative `") && only.contains("in")),
            "{found:?}"
        );
    }
    let found = gaps(&Grammar::builtin("sql").unwrap(), &["SELECT MIN(a) FROM t WHERE a LIKE '';"])
        .concat();
    assert!(
        ["BETWEEN", "\"IN\"", "`group`", "\"MAX\""].iter().all(|it| found.contains(it))
            && !found.contains("\"MIN\""),
        "{found}"
    );
}

#[test]
fn coverage_counts_the_members_of_a_schema() {
    let schema = json!({"items": {"anyOf": [{"type": "string", "enum": ["a", "b", 1]}, {"type": ["null", "boolean"]}, {"const": 2}]}, "type": "array"});
    assert_eq!(
        gaps(&Grammar::json_schema(&schema).unwrap(), &[r#"["a", null]"#]),
        [
            "at /items/anyOf/2: no text takes this branch of anyOf",
            "at /items/anyOf/0/enum/1: no text has the value \"b\"",
            "at /items/anyOf/1/type/1: no text has a value of the type boolean",
        ]
    );
}

#[test]
fn near_misses_name_what_they_break() {
    let schema = json!({"type": "object", "required": ["a"], "additionalProperties": false, "properties": {
        "a": {"type": "integer", "minimum": 0, "maximum": 130, "multipleOf": 2},
        "b": {"type": "string", "pattern": "^x+$", "minLength": 2, "maxLength": 4},
        "c": {"type": "array", "items": {"enum": [1, 2, 3]}, "uniqueItems": true, "minItems": 1, "maxItems": 2},
    }});
    let misses = sampler(&Grammar::json_schema(&schema).unwrap()).violations().unwrap();
    let (judge, mut keywords) = (jsonschema::validator_for(&schema).unwrap(), HashSet::new());
    for miss in &misses {
        let value = serde_json::from_str(&miss.text).unwrap();
        let places =
            Vec::from_iter(judge.iter_errors(&value).map(|error| error.schema_path().to_string()));
        assert_eq!(places, [miss.reason.place.as_ref().unwrap().to_string()], "{miss}");
        keywords.insert(miss.reason.keyword.clone().unwrap());
    }
    assert_eq!(keywords.len(), 13, "{keywords:?}");

    for grammar in queries() {
        let misses = sampler(&grammar).violations().unwrap();
        assert!(misses.iter().all(|miss| !accepts(&mut matcher(&grammar), &miss.text)));
        let has = |words| misses.iter().any(|miss| miss.reason.message.contains(words));
        assert!(
            has("over the maximum of 5") && has("is missing") && has("'[' is not in `[A-Z]`"),
            "{misses:?}"
        );
    }
}

#[test]
fn the_mutator_keeps_to_the_grammar_and_swaps_subtrees() {
    let grammar = Grammar::builtin("json").unwrap();
    let (mut sampler, mut texts, start) =
        (sampler(&grammar), HashSet::new(), r#"[[1,2],{"key":"long value"}]"#);
    for seed in 0..400 {
        let (mut data, mut out) = ([start.as_bytes(), &[0; 36]].concat(), [0; 64]);
        let (len, crossed) = (
            sampler.mutate(&mut data, start.len(), 64, seed),
            sampler.crossover(start.as_bytes(), b"[777]", &mut out, seed),
        );
        texts.extend(
            [&data[..len], &out[..crossed]].map(|it| String::from_utf8(it.into()).unwrap()),
        );
    }
    assert!(texts.iter().all(|text| accepts(&mut matcher(&grammar), text)));
    assert!(
        texts.contains(r#"[{"key":"long value"},[1,2]]"#)
            && texts.contains(r#"[[1,777],{"key":"long value"}]"#),
        "{texts:?}"
    );
    let mut data = *b"\xFF not JSON";
    let len = sampler.mutate(&mut data, 10, 10, 1);
    assert!(accepts(&mut matcher(&grammar), str::from_utf8(&data[..len]).unwrap()));
}

#[test]
fn a_cover_has_no_keys_that_the_schema_only_tolerates() {
    let schema = json!({"type": "object", "properties": {"a": {"type": "null"}, "b": {}}});
    for options in [tokenmask::SchemaOptions::default(), crate::common::any_order()] {
        let grammar = crate::common::compile(&schema, &options).unwrap();
        let texts = TextSampler::new(&grammar).unwrap().cover().unwrap();
        let objects = texts.iter().map(|text| serde_json::from_str(text).unwrap());
        let keys = objects.flat_map(|it: serde_json::Map<_, _>| it.into_iter().map(|it| it.0));
        assert_eq!(Vec::from_iter(std::collections::BTreeSet::from_iter(keys)), ["a", "b"]);
    }
}

#[test]
fn texts_that_would_take_for_ever_are_refused_or_left_out() {
    let doubling = |start: &str, last: &str| {
        let rules = (0..40).map(|at| format!("r{at} ::= r{0} r{0}\n", at + 1));
        let source = format!("root ::= {start}\n{}r40 ::= {last}", String::from_iter(rules));
        let limits = Limits::default().with(Limit::CompileWork, 1_000_000);
        sampler(&Grammar::builder().limits(limits).gbnf(&source).unwrap())
    };
    assert_eq!(doubling("r0 | \"x\"", "\"a\" | \"bc\"").cover().unwrap(), ["x"]);
    let huge =
        json!({"type": "array", "minItems": 9000, "items": {"type": "string", "minLength": 9000}});
    let mut huge = sampler(&Grammar::json_schema(&huge).unwrap());
    assert_eq!(huge.sample(0).unwrap_err().kind(), ErrorKind::Limit);
    let mut ambiguous = doubling("r0", "\"a\"?");
    assert_eq!(
        (0..20).find_map(|seed| ambiguous.sample(seed).err()).unwrap().kind(),
        ErrorKind::Limit
    );
    let endless = Grammar::lark("start: \"a\" /[ab]*/+ start").unwrap();
    assert_eq!(sampler(&endless).cover().unwrap_err().kind(), ErrorKind::DeadEnd);
    assert_eq!(sampler(&endless).sample(0).unwrap_err().kind(), ErrorKind::DeadEnd);
}
