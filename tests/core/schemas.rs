//! The matcher on JSON Schemas: both engines, guards and the budget.

use std::io::{BufRead, BufReader};

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::{Engine, Grammar, KeyOrder, SchemaOptions, Vocabulary};

use crate::budget::walk_to_the_end;
use crate::engines::compare;
use crate::walks::*;
use crate::{random_schema, support};

fn compile(schema: &Value, seed: u64) -> Option<Grammar> {
    let order = [KeyOrder::Schema, KeyOrder::Any, KeyOrder::Required][seed as usize % 3];
    let options = SchemaOptions::default().key_order(order);
    Grammar::builder().schema_options(options).json_schema(schema).ok()
}

/// A walk under a budget ends in time, in a text that the `jsonschema` crate finds valid. Gives
/// `false` if that crate doesn't take the schema.
#[must_use]
fn assert_finishes(
    vocabulary: &Vocabulary,
    schema: &Value,
    grammar: &Grammar,
    rng: &mut Rng,
    name: &str,
) -> bool {
    let mut matcher = matcher(vocabulary, grammar, Engine::Auto);
    walk_to_the_end(&mut matcher, rng.usize(0..25), rng, name);
    let text = text_of(&matcher);
    let value =
        serde_json::from_str(&text).unwrap_or_else(|error| panic!("{name}\n{text}\n{error}"));
    let judge = jsonschema::options().should_validate_formats(true).build(schema);
    judge.map(|judge| assert!(judge.is_valid(&value), "{name}\n{text}")).is_ok()
}

fn guarded_schemas() -> Vec<Value> {
    let unique = |items: Value, min: u32| json!({"type": "array", "uniqueItems": true, "items": items, "minItems": min});
    let point = json!({"type": "object", "properties": {"a": {"type": "boolean"}, "b": {"enum": [1, "x"]}}, "required": ["a"], "additionalProperties": false});
    vec![
        unique(json!(true), 0),
        unique(json!({"type": "string"}), 4),
        unique(json!({"type": "string", "pattern": "^[ab]{1,2}$"}), 3),
        unique(json!({"type": "integer", "minimum": 0, "maximum": 3}), 4),
        unique(json!({"type": "number"}), 2),
        unique(point, 2),
        unique(unique(json!({"enum": ["a", "b"]}), 0), 0),
        json!({"type": "object", "minProperties": 3, "additionalProperties": {"type": "null"}}),
        json!({"anyOf": [unique(json!({"type": "string"}), 0), {"type": "array", "items": {"const": "a"}}]}),
    ]
}

#[test]
fn guarded_masks_equal_trying_each_token_and_never_lead_nowhere() {
    let vocabulary = json_vocabulary();
    for (seed, schema) in (0..90).zip(guarded_schemas().iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let grammar = compile(schema, seed).unwrap_or_else(|| panic!("{schema}"));
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        for _ in 0..20 {
            assert_mask_is_exact(&mut matcher, &schema.to_string());
            let token = pick(&mut matcher, &mut rng);
            matcher.consume(token).unwrap();
            assert!(matcher.ending().is_ok(), "{schema}\n{}", text_of(&matcher));
        }
        assert!(compare(
            &vocabulary.with_cache_limit(0),
            &grammar,
            8,
            &mut rng,
            &schema.to_string()
        ));
    }
}

#[test]
fn guarded_schemas_finish_within_a_budget() {
    let vocabulary = json_vocabulary();
    for (seed, schema) in (0..180).zip(guarded_schemas().iter().cycle()) {
        let (grammar, mut rng) = (compile(schema, seed).unwrap(), Rng::with_seed(seed));
        assert!(assert_finishes(&vocabulary, schema, &grammar, &mut rng, &schema.to_string()));
    }
}

#[test]
fn values_are_compared_by_meaning_and_unions_are_exact() {
    let schemas = guarded_schemas();
    let anything = compile(&schemas[0], 1).unwrap();
    for text in [
        r#"[1,1.0]"#,
        r#"[0,-0]"#,
        r#"[9007199254740993,900719925474099.30e1]"#,
        r#"[0.1,0.10000000000000000001]"#,
        r#"["a","\u0061"]"#,
        r#"["🙂","\ud83d\ude42"]"#,
        r#"[{"a":1,"b":[]},{"b":[ ],"a":1}]"#,
        r#"[{"a":2},{"a":1,"a":2}]"#,
    ] {
        assert!(!matches(&anything, text), "{text}");
    }
    for text in [
        r#"[1,"1",true,[1],[[1]],{"1":1},11]"#,
        r#"[[1,2],[2,1],[1,1]]"#,
        r#"[9007199254740992,9007199254740993,-9007199254740993]"#,
        r#"[100000000000000000001,1e20,1e21]"#,
        r#"["","a","ab",[],{},[[]]]"#,
        r#"[{"a":"b"},{"b":"a"}]"#,
    ] {
        assert!(matches(&anything, text), "{text}");
    }
    let either = compile(&schemas[8], 0).unwrap();
    assert!(matches(&either, r#"["a","a"]"#) && matches(&either, r#"["a","b"]"#));
    assert!(!matches(&either, r#"["a","a","b"]"#));
}

#[test]
fn a_guard_follows_rollback_and_clone() {
    for engine in ENGINES {
        let mut matcher =
            matcher(&Vocabulary::bytes(), &compile(&guarded_schemas()[1], 0).unwrap(), engine);
        assert!(feed(&mut matcher, r#"["a","b","#));
        let mut clone = matcher.clone();
        matcher.rollback(4).unwrap();
        assert!(feed(&mut matcher, r#""c","b","#) && !feed(&mut matcher, r#""a""#));
        assert!(feed(&mut clone, r#""c","#) && !feed(&mut clone, r#""b""#));
    }
}

#[test]
fn random_schemas_agree_on_both_engines_and_finish() {
    let vocabulary = json_vocabulary();
    let cramped = vocabulary.with_cache_limit(0);
    let (mut compared, mut judged) = (0, 0);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let schema = random_schema::schema(&mut rng);
        let Some(grammar) = compile(&schema, seed) else { continue };
        let name = schema.to_string();
        compared += usize::from(compare(&vocabulary, &grammar, 10, &mut rng, &name));
        // With no cache, each call may break ties between endings in its own way.
        let vocabulary = [&vocabulary, &cramped][seed as usize / 2 % 2];
        judged += usize::from(assert_finishes(vocabulary, &schema, &grammar, &mut rng, &name));
    }
    assert!(compared > 340 && judged > 340, "{compared} schemas compared, {judged} judged");
}

#[test]
fn the_same_source_is_one_grammar_but_other_options_or_key_orders_are_not() {
    let [ab, ba] = [
        json!({"properties": {"a": true, "b": true}, "additionalProperties": false}),
        json!({"properties": {"b": true, "a": true}, "additionalProperties": false}),
    ];
    let grammars = [compile(&ab, 0), compile(&ba, 0), compile(&ab, 1), compile(&ab, 0)];
    assert_eq!(
        grammars.map(|grammar| matches(&grammar.unwrap(), r#"{"b":1,"a":2}"#)),
        [false, true, true, false]
    );
}

/// Each `TOKENMASK_EVERY`th schema; by default, each sixteenth.
fn maskbench() -> impl Iterator<Item = (u64, Value)> {
    let file = std::fs::File::open(support::shared_cases("maskbench.jsonl.gz")).unwrap();
    let every = std::env::var("TOKENMASK_EVERY").map_or(16, |every| every.parse().unwrap());
    let lines = BufReader::new(flate2::read::GzDecoder::new(file)).lines().step_by(every);
    (0..).zip(lines.map(|line| serde_json::from_str(&line.unwrap()).unwrap()))
}

#[test]
#[ignore = "needs the public case files"]
fn maskbench_finishes_within_a_budget() {
    let (vocabulary, mut cases, mut judged) = (json_vocabulary(), 0, 0);
    for (seed, case) in maskbench() {
        cases += 1;
        let (schema, name) = (&case["grammar"], case["name"].to_string());
        let Some(grammar) = compile(schema, seed) else { continue };
        let mut rng = Rng::with_seed(seed);
        judged += usize::from(assert_finishes(&vocabulary, schema, &grammar, &mut rng, &name));
    }
    assert!(judged * 100 > cases * 97, "only {judged} of {cases} were judged");
}

#[cfg(feature = "llama")]
#[test]
#[ignore = "needs the public case files"]
fn maskbench_masks_are_llguidances_on_llama_3_with_eviction() {
    use tokenmask::ErrorKind;
    use tokenmask::llama::{Model, interop};

    let model = Model::builder().vocabulary_only(true).cache_limit(3 << 20);
    let model = model.load(support::vocabulary_path("llama-bpe")).unwrap();
    let (mut cases, mut whole_texts, mut masks) = (0, 0, 0);
    'cases: for (seed, case) in maskbench() {
        cases += 1;
        let (Some(grammar), Some(text)) =
            (compile(&case["grammar"], seed), case["accept"][0].as_str())
        else {
            continue;
        };
        let [mut ours, mut theirs] =
            ENGINES.map(|engine| matcher(model.vocabulary(), &grammar, engine));
        for token in interop::llama_model(&model).vocab().tokenize(text.as_bytes(), false, false) {
            let name = &case["name"];
            let mask = ours.compute_mask().unwrap_or_else(|error| panic!("{name}: {error}"));
            let expected = match theirs.compute_mask() {
                Err(error) if error.kind() == ErrorKind::Limit => {
                    println!("skipped the rest of {name}: llguidance meets a limit");
                    continue 'cases;
                }
                expected => expected.unwrap(),
            };
            assert!(mask == expected, "{name}\n{}", text_of(&ours));
            masks += 1;
            let [a, b] =
                [&mut ours, &mut theirs].map(|matcher| matcher.consume(token.0 as u32).is_ok());
            assert_eq!(a, b);
            if !a {
                continue 'cases;
            }
        }
        whole_texts += 1;
    }
    // One schema in eight has no text, and the default key order refuses a few texts.
    assert!(whole_texts * 100 > cases * 80, "only {whole_texts} of {cases} texts were compared");
    assert!(masks > whole_texts * 50, "only {masks} masks were compared");
}
