//! The budget's shortcuts: they spare work while the limit is far, and never let a text run past it.

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::{Engine, Grammar, Limit, Limits, Matcher, TokenId, Vocabulary};

use crate::budget::walk_to_the_end;
use crate::random_gbnf::{LETTERS, random_gbnf};
use crate::walks::*;

fn unique(items: Value, min: usize) -> Value {
    json!({"type": "array", "uniqueItems": true, "items": items, "minItems": min})
}

/// Uses up the whole budget: it takes a token that closes something only where there is no other.
fn dawdle(matcher: &mut Matcher, slack: usize, rng: &mut Rng, name: &str) {
    let (vocabulary, budget) =
        (matcher.vocabulary().clone(), matcher.ending().unwrap().len() + slack);
    matcher.set_budget(Some(budget)).unwrap();
    while !matcher.is_finished() {
        assert!(matcher.tokens().len() <= budget, "{name}\n{}", text_of(matcher));
        if let Err(error) = matcher.compute_mask() {
            panic!("{name}\n{error} after {}", text_of(matcher));
        }
        let closes = |&token: &TokenId| {
            let text = vocabulary.token_bytes(token).unwrap();
            vocabulary.is_special(token) || text.iter().any(|byte| b"]})".contains(byte))
        };
        let token = [(); 6].map(|()| pick(matcher, rng)).into_iter().min_by_key(closes).unwrap();
        matcher.consume(token).unwrap_or_else(|error| panic!("{name}\n{error}"));
    }
}

/// In each, the cheapest way by the rules is far shorter than the true ending.
#[test]
fn guarded_texts_finish_when_the_budget_starts_far_and_comes_near() {
    let long = |letter: &str| letter.repeat(60);
    let thin = json!({"type": "string", "pattern": "^a*$"});
    let repeats_cost_more = json!({"anyOf": [
        {"type": "array", "prefixItems": [unique(json!({"enum": ["a", "b"]}), 0)], "items": false},
        {"type": "array", "prefixItems": [{"items": {"enum": ["a", "b"]}}, {"const": long("x")}], "minItems": 2},
    ]});
    let schemas = [
        unique(thin.clone(), 12),
        json!({"type": "array", "items": {"anyOf": [{"type": "null"}, unique(thin, 15)]}}),
        unique(json!({"enum": ["a", "b", "c", long("x"), long("A"), long("1")]}), 5),
        unique(json!({"enum": ["a", long("b"), long("c")]}), 0),
        unique(json!({"type": "array", "items": {"const": 1}}), 8),
        unique(
            json!({"type": "object", "required": ["a", "b"], "additionalProperties": false,
            "properties": {"a": {"type": "integer"}, "b": unique(json!({"enum": [1, 22, 333]}), 3)}}),
            5,
        ),
        unique(json!({"type": "string", "maxLength": 2, "pattern": "^[ab]*$"}), 7),
        json!({"type": "object", "minProperties": 9, "propertyNames": {"pattern": "^b*$"}}),
        repeats_cost_more,
        // These have endings that are long enough to be spliced.
        unique(json!({"type": "string", "pattern": "^[ab]*$"}), 25),
        unique(json!({"type": "integer", "minimum": 0, "maximum": 30}), 28),
        json!({"type": "object", "minProperties": 14, "additionalProperties": unique(json!(true), 2)}),
    ];
    for (seed, schema) in (0..96).zip(schemas.iter().cycle()) {
        let vocabulary = if seed / 12 % 2 == 0 { Vocabulary::bytes() } else { json_vocabulary() };
        let mut rng = Rng::with_seed(seed);
        let mut matcher =
            matcher(&vocabulary, &Grammar::json_schema(schema).unwrap(), Engine::Auto);
        dawdle(&mut matcher, rng.usize(0..500), &mut rng, &schema.to_string());
        let value = serde_json::from_str(&text_of(&matcher)).unwrap();
        assert!(jsonschema::is_valid(schema, &value), "{schema}\n{value}");
    }
}

/// Tokens of one shape share a verdict, so most tokens of these masks have had no search of their own.
#[test]
fn each_token_of_a_tight_guarded_mask_has_a_valid_ending_that_fits() {
    let object = |properties: Value| {
        let required = Vec::from_iter(properties.as_object().unwrap().keys());
        json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
    };
    let (string, integer) = (json!({"type": "string"}), json!({"type": "integer"}));
    let schemas = [
        unique(string.clone(), 3),
        unique(string.clone(), 9),
        unique(json!({"type": "number"}), 9),
        unique(object(json!({"a": string})), 4),
        unique(object(json!({"a": integer, "b": {"type": "string", "pattern": "^[ab]*$"}})), 3),
        unique(object(json!({"a": {"enum": ["a", "ab"]}, "b": unique(integer, 2)})), 2),
        json!({"type": "object", "minProperties": 5}),
    ];
    let pieces = [
        "a", "a", "b", "0", "1", " ", "\"", "\",", "\",\"", "\":", ",", "}", "{\"", "]", "\\u0061",
    ];
    let (vocabulary, mut checked) = (vocabulary_of(&pieces, 500), 0);
    for (seed, schema) in (0..14).zip(schemas.iter().cycle()) {
        let (judge, mut rng) = (jsonschema::validator_for(schema).unwrap(), Rng::with_seed(seed));
        let mut matcher =
            matcher(&vocabulary, &Grammar::json_schema(schema).unwrap(), Engine::Auto);
        let budget = matcher.ending().unwrap().len() + rng.usize(1..8);
        matcher.set_budget(Some(budget)).unwrap();
        while !matcher.is_finished() {
            for token in allowed(&mut matcher).into_iter().filter(|&it| !vocabulary.is_special(it))
            {
                let mut after = matcher.clone();
                let finish = |after: &mut Matcher| {
                    after.consume(token)?;
                    after.ending()?.into_iter().try_for_each(|token| after.consume(token))
                };
                finish(&mut after)
                    .unwrap_or_else(|error| panic!("{schema}\n{error} after {}", text_of(&after)));
                let value = serde_json::from_str(&text_of(&after)).unwrap();
                assert!(
                    after.tokens().len() <= budget && judge.is_valid(&value),
                    "{schema}\n{value}"
                );
                checked += 1;
            }
            let token = pick(&mut matcher, &mut rng);
            matcher.consume(token).unwrap();
        }
    }
    assert!(checked > 5000, "only {checked} tokens");
}

#[test]
fn lexed_texts_finish_when_the_budget_starts_far_and_comes_near() {
    let sources = [
        // Each two names need a space between them.
        "start: item+\nitem: NAME NAME | \"(\" item NAME NAME NAME \")\"\nNAME: /[a-c]+/\n%ignore \" \"",
        // A comment must be closed by a line break.
        "start: item+\nitem: \"[\" item \"x\" \"x\" \"]\" | /[0-2]+/\n%ignore / +/\n%ignore /\\n/\n%ignore /-[^\\n]*/",
        // The lexer reads `a` `b` as the start of `abc`, which is far from the end.
        "start: item+\nitem: \"[\" item tail \"]\" | \"x\"\ntail: \"a\" \"b\" | \"abc\" \"0\"~20",
        // Nothing can follow a name but a comma, so the shortest way by the rules is a dead end.
        "start: item+\nitem: \"(\" item? NAME (\",\" \"1\"~9)? NAME \")\"\nNAME: /[a-c]+/",
    ];
    for (seed, source) in (0..48).zip(sources.iter().cycle()) {
        let vocabulary = if seed % 8 < 4 { Vocabulary::bytes() } else { json_vocabulary() };
        let (grammar, mut rng) = (Grammar::lark(source).unwrap(), Rng::with_seed(seed));
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        dawdle(&mut matcher, rng.usize(0..150), &mut rng, source);
        assert!(matches_with(&grammar, Engine::Llguidance, &text_of(&matcher)), "{source}");
    }
}

#[test]
fn context_free_texts_finish_when_the_budget_starts_far_and_comes_near() {
    let (vocabulary, mut finished) = (vocabulary_of(&LETTERS, 600), 0);
    for seed in 0..150 {
        let mut rng = Rng::with_seed(seed);
        let source = random_gbnf(&mut rng);
        let Ok(grammar) = Grammar::gbnf(&source) else { continue };
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        walk_to_the_end(&mut matcher, rng.usize(10..80), &mut rng, &source);
        finished += 1;
    }
    assert!(finished > 100, "only {finished} grammars compiled");
    for pattern in ["(a{200}|b)(c{130}x)+", "[ab]{0,300}(c[ab]{150})?", "(é{70}a?){2,9}"] {
        let mut matcher =
            matcher(&json_vocabulary(), &Grammar::regex(pattern).unwrap(), Engine::Auto);
        dawdle(&mut matcher, 200, &mut Rng::with_seed(1), pattern);
    }
}

/// With two letters, the shortest 256 strings have 1,546 letters in all. `"", "a", "aa"` has 32,640.
#[test]
fn an_ending_of_distinct_strings_grows_as_n_log_n() {
    for (pattern, most_letters) in [("^[ab]*$", 2200), ("", 800)] {
        let schema = unique(json!({"type": "string", "pattern": pattern}), 256);
        let grammar = Grammar::json_schema(&schema).unwrap();
        let ending = Matcher::new(&Vocabulary::bytes(), &grammar).unwrap().ending().unwrap();
        let text: Vec<_> = ending.into_iter().map(|token| token as u8).collect();
        let value: Value = serde_json::from_slice(&text).unwrap();
        assert!(jsonschema::is_valid(&schema, &value));
        assert!(text.len() < 256 * 3 + most_letters, "{} bytes", text.len());
    }
}

/// One search for an ending from each successor would take far more work than this.
#[test]
fn a_far_budget_takes_no_searches() {
    let builder = Grammar::builder().limits(Limits::default().with(Limit::MaskWork, 1_000_000));
    let grammar = builder.json_schema(&unique(json!({"type": "string"}), 200)).unwrap();
    let mut matcher = matcher(&json_vocabulary(), &grammar, Engine::Auto);
    matcher.set_budget(Some(100_000)).unwrap();
    let text = json!((0..200).map(|index| format!("item {index}")).collect::<Vec<_>>()).to_string();
    for byte in text.bytes() {
        matcher.compute_mask().unwrap();
        matcher.consume(byte.into()).unwrap();
    }
    assert!(matcher.is_accepting() && !matcher.has_steered());
}
