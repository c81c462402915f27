//! With a budget, every walk ends in time.

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Engine, ErrorKind, Grammar, Limit, Limits, Matcher, Vocabulary};

use crate::random_gbnf::{LETTERS, random_gbnf};
use crate::random_schema::schema;
use crate::walks::*;

/// Walks as far as `slack` tokens over the shortest ending allow, never ending by choice.
pub fn walk_to_the_end(matcher: &mut Matcher, slack: usize, rng: &mut Rng, name: &str) {
    let budget = matcher.ending().unwrap().len() + slack;
    matcher.set_budget(Some(budget)).unwrap();
    while !matcher.is_finished() {
        assert!(matcher.tokens().len() <= budget, "{name}\n{:?}", text_of(matcher));
        if let Err(error) = matcher.compute_mask() {
            panic!("{name}\n{error} after {:?}", text_of(matcher));
        }
        let ends = matcher.vocabulary().end_tokens().to_vec();
        let tries = [(); 3].map(|()| pick(matcher, rng));
        let token = tries.into_iter().min_by_key(|token| ends.contains(token)).unwrap();
        matcher
            .consume(token)
            .unwrap_or_else(|error| panic!("{name}\n{error} after {:?}", text_of(matcher)));
    }
}

#[test]
fn random_gbnf_finishes() {
    let (vocabulary, mut finished) = (vocabulary_of(&LETTERS, 600), 0);
    for seed in 0..400 {
        let mut rng = Rng::with_seed(seed);
        let source = random_gbnf(&mut rng);
        let Ok(grammar) = Grammar::gbnf(&source) else { continue };
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        walk_to_the_end(&mut matcher, rng.usize(0..6), &mut rng, &source);
        assert!(matches_with(&grammar, Engine::Auto, &text_of(&matcher)), "{source}");
        finished += 1;
    }
    assert!(finished > 280, "only {finished} grammars compiled");
}

#[test]
fn lark_and_token_terminals_finish() {
    let sources = [
        "%llguidance {}\nstart: \"[\" item (\",\" item)* \"]\"\nitem: /[a-c]+/ /[a-c]+/ | start\n%ignore \" \"",
        "%llguidance {}\nstart: text %json {\"type\": \"array\", \"minItems\": 2} <tool>\ntext[lazy]: /.*:/",
        "root ::= (\"[\" root \"]\" | !<tool>)+ <tool> \"ab\" <eot>",
    ];
    let vocabulary = json_vocabulary();
    for (seed, source) in (0..90).zip(sources.iter().cycle()) {
        let mut rng = Rng::with_seed(seed);
        let mut matcher =
            matcher(&vocabulary, &Grammar::parse(source).unwrap(), ENGINES[seed as usize % 2]);
        walk_to_the_end(&mut matcher, rng.usize(0..15), &mut rng, source);
    }
}

#[test]
fn no_mask_changes_until_the_budget_binds() {
    let grammar = Grammar::gbnf("root ::= \"(\" root \")\" | \"x\"").unwrap();
    for engine in ENGINES {
        let mut matcher = matcher(&Vocabulary::bytes(), &grammar, engine);
        matcher.set_budget(Some(6)).unwrap();
        for _ in 0..2 {
            assert_eq!(allowed(&mut matcher), b"(x".map(u32::from));
            assert!(!matcher.has_steered() && feed(&mut matcher, "("));
        }
        assert_eq!(allowed(&mut matcher), [u32::from(b'x')]);
        assert_eq!(brute_force(&mut matcher), [u32::from(b'x')]);
        assert!(matcher.has_steered());
        matcher.rollback(1).unwrap();
        assert!(!matcher.has_steered() && feed(&mut matcher, "(x))"));
    }
}

#[test]
fn too_small_a_budget_names_one_that_works() {
    let vocabulary = Vocabulary::builder(["a", "aaa", "b", "."]).end_tokens([3]).build().unwrap();
    let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("a{7,}b").unwrap()).unwrap();
    let error = matcher.set_budget(Some(3)).unwrap_err();
    assert_eq!((error.kind(), error.hint()), (ErrorKind::Budget, Some("allow at least 4 tokens")));
    matcher.set_budget(Some(4)).unwrap();
}

/// The ending that is found at first is `abcde`, but `uvwxyz` takes fewer tokens.
#[test]
fn a_budget_holds_after_a_rollback_to_before_it_was_set() {
    let tokens = ["a", "b", "c", "d", "e", "u", "v", "w", "x", "y", "z", "uvw", "xyz", "."];
    let vocabulary = Vocabulary::builder(tokens).end_tokens([13]).build().unwrap();
    let grammar = Grammar::regex("abcde|uvwxyz").unwrap();
    for engine in ENGINES {
        let mut matcher = matcher(&vocabulary, &grammar, engine);
        matcher.set_budget(Some(100)).unwrap();
        matcher.consume(11).unwrap();
        matcher.set_budget(Some(1)).unwrap();
        matcher.rollback(1).unwrap();
        for token in [11, 12, 13] {
            assert_eq!([allowed(&mut matcher), brute_force(&mut matcher)], [[token]; 2]);
            matcher.consume(token).unwrap();
        }
    }
}

/// Spelling the whole ending at each step would take several times this much work.
#[test]
fn the_work_for_a_mask_does_not_grow_with_the_ending() {
    let schema = json!({"type": "array", "items": {"type": "string"}, "minItems": 1000});
    let limits = Limits::default().with(Limit::MaskWork, 100_000);
    let grammar = Grammar::builder().limits(limits).json_schema(&schema).unwrap();
    let mut matcher = matcher(&json_vocabulary(), &grammar, Engine::Auto);
    walk_to_the_end(&mut matcher, 50, &mut Rng::with_seed(1), "a long array");
    assert!(serde_json::from_str::<Vec<String>>(&text_of(&matcher)).unwrap().len() >= 1000);
}

/// Other grammars, and earlier walks, change the ids that a cache gives to states and expressions.
#[test]
fn an_ending_is_the_same_in_every_cache() {
    let (used, mut compared) = (json_vocabulary(), 0);
    for seed in 0..600 {
        let mut rng = Rng::with_seed(seed);
        let grammar = match seed % 3 {
            0 => Grammar::gbnf(&random_gbnf(&mut rng)),
            _ => {
                let items = [(); 3].map(|()| schema(&mut rng));
                let properties = json!({"b": items[0], "ab": items[1], "a": {"items": items[2]}});
                let object =
                    json!({"type": "object", "properties": properties, "minProperties": 2});
                let is_unique = seed % 3 == 1;
                let list = json!({"type": "array", "items": object, "minItems": 2, "uniqueItems": is_unique});
                Grammar::json_schema(&list).and_then(|it| it.for_generating())
            }
        };
        let Ok(grammar) = grammar else { continue };
        let mut warm = matcher(&used, &grammar, Engine::Auto);
        for _ in 0..6 {
            let token = pick(&mut warm, &mut rng);
            warm.consume(token).unwrap();
        }
        warm.reset();
        let mut cold = matcher(&used.with_cache_limit(1 << 26), &grammar, Engine::Auto);
        assert_eq!(warm.ending().unwrap(), cold.ending().unwrap(), "seed {seed}");
        compared += 1;
    }
    assert!(compared > 300, "{compared}");
}
