//! The sampler, and the proptest and fuzzing entry points on it.

use std::collections::HashSet;

use serde_json::{Value, json};
use tokenmask::testing::{TextSampler, unreached};
use tokenmask::{ErrorKind, Grammar};

use crate::common::{accepts, matcher};

const SUMS: &str = r#"
root   ::= term (("+" | "-") term)*
term   ::= term "*" atom | atom
atom   ::= number | call | "(" root ")"
call   ::= ("sin" | "cosh") "(" root ")"
number ::= [0-9]{1,4}
"#;

fn one_of_each_kind() -> [Grammar; 4] {
    let schema = json!({"type": "array", "items": {"type": ["integer", "string"]}, "uniqueItems": true, "minItems": 2});
    [
        Grammar::json_schema(&schema),
        Grammar::gbnf(SUMS),
        Grammar::lark("start: \"[\" (WORD (\",\" WORD)*)? \"]\"\nWORD: /[a-zé]+/"),
        Grammar::regex(r"[a-f]{2,}-\p{Greek}+"),
    ]
    .map(Result::unwrap)
}

#[test]
fn samples_match_vary_and_keep_to_their_length() {
    for grammar in one_of_each_kind() {
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(40);
        let texts: Vec<_> = (0..100).map(|seed| sampler.sample(seed).unwrap()).collect();
        assert!(
            texts.iter().all(|text| text.len() <= 40 && accepts(&mut matcher(&grammar), text)),
            "{texts:?}"
        );
        assert!(texts.iter().collect::<HashSet<_>>().len() > 35, "{texts:?}");
        assert_eq!(TextSampler::new(&grammar).unwrap().max_len(40).sample(99).unwrap(), texts[99]);
    }
}

#[test]
fn a_grammar_with_only_long_texts_still_gives_one() {
    let mut sampler = TextSampler::new(&Grammar::regex("a{50,90}").unwrap()).unwrap().max_len(10);
    assert_eq!(sampler.sample(1).unwrap(), "a".repeat(50));
}

#[test]
fn samples_reach_every_rule_and_property() {
    let inner = json!({"type": "object", "properties": {"deeply_hidden": {"enum": ["x", "y"]}}});
    let mut properties: Value = (0..40)
        .map(|index| (format!("property_number_{index}"), json!({"type": "null"})))
        .collect();
    properties["last_one"] = json!({"type": "array", "items": inner});
    let schema = json!({"type": "object", "properties": properties});
    for grammar in [Grammar::json_schema(&schema).unwrap(), Grammar::gbnf(SUMS).unwrap()] {
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(300);
        let texts: Vec<_> = (0..600).map(|seed| sampler.sample(seed).unwrap()).collect();
        assert_eq!(unreached(&grammar, &texts).unwrap(), []);
    }
}

#[test]
fn rare_forms_are_rare_but_come() {
    let string = |format| json!({"type": "string", "format": format});
    for (schema, forms) in [
        (string("date-time"), &[":60", "-02-29", "t"][..]),
        (json!({"anyOf": [string("time"), string("date")], "maxLength": 40}), &[":60", "-02-29"]),
        (string("email"), &["@[", "\\\"@"]),
        (json!({"type": "number", "minimum": 0}), &["e", "-0"]),
    ] {
        let mut sampler = TextSampler::new(&Grammar::json_schema(&schema).unwrap()).unwrap();
        let texts: Vec<_> = (0..1000).map(|seed| sampler.sample(seed).unwrap()).collect();
        for form in forms {
            let count = texts.iter().filter(|text| text.contains(form)).count();
            assert!((1..150).contains(&count), "{count} with {form} under {schema}");
        }
    }
}

#[test]
fn a_dead_end_in_lark_shows_the_way_there() {
    let grammar = Grammar::lark("start: \"ok\" | \"<\" WORD \"ing\"\nWORD: /[a-z]+/").unwrap();
    let mut sampler = TextSampler::new(&grammar).unwrap();
    let error = (0..50).find_map(|seed| sampler.sample(seed).err()).unwrap();
    assert!(error.kind() == ErrorKind::DeadEnd && error.message().contains("after \"<"), "{error}");
}

#[cfg(feature = "arbitrary")]
#[test]
fn any_fuzzer_input_gives_a_matching_text() {
    let mut rng = fastrand::Rng::with_seed(1);
    for grammar in one_of_each_kind() {
        let (mut sampler, mut texts) = (TextSampler::new(&grammar).unwrap(), HashSet::new());
        for length in 0..100 {
            let bytes: Vec<_> = (0..length).map(|_| rng.u8(..)).collect();
            let mut input = arbitrary::Unstructured::new(&bytes);
            let text = sampler.arbitrary(&mut input).unwrap();
            assert!(
                accepts(&mut matcher(&grammar), &text) && input.len() < length.max(1),
                "{text}"
            );
            texts.insert(text);
        }
        assert!(texts.len() > 40, "{texts:?}");
    }
}

#[cfg(feature = "proptest")]
mod strategies {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, TestError, TestRunner};

    use super::*;

    /// The text that a test shrinks to, if it fails where `fails` holds.
    fn shrunk(
        texts: impl Strategy<Value = String>,
        fails: impl Fn(&str) -> bool,
    ) -> Option<String> {
        let config = Config { failure_persistence: None, ..Config::default() };
        let rng = proptest::test_runner::TestRng::deterministic_rng(config.rng_algorithm);
        let test = |text: String| if fails(&text) { Err(TestCaseError::fail("")) } else { Ok(()) };
        match TestRunner::new_with_rng(config, rng).run(&texts, test) {
            Ok(()) => None,
            Err(TestError::Fail(_, text)) => Some(text),
            Err(abort) => panic!("{abort}"),
        }
    }

    #[test]
    fn texts_match_and_near_misses_do_not_even_while_shrinking() {
        for grammar in one_of_each_kind() {
            let sampler = || TextSampler::new(&grammar).unwrap().max_len(100);
            let is_long = |text: &str, matches| {
                assert_eq!(accepts(&mut matcher(&grammar), text), matches, "{text:?}");
                text.len() >= 12
            };
            let text = shrunk(sampler().strategy(), |text| is_long(text, true)).unwrap();
            let miss = shrunk(sampler().near_misses(), |text| is_long(text, false)).unwrap();
            assert!(text.len() <= 15 && miss.len() <= 17, "{text:?} {miss:?}");
        }
    }

    #[test]
    fn a_failure_shrinks_to_its_cause() {
        let sums = TextSampler::new(&Grammar::gbnf(SUMS).unwrap()).unwrap().max_len(200);
        let text = shrunk(sums.strategy(), |text| text.contains("cosh")).unwrap();
        assert!(text.starts_with("cosh(") && text.len() == 7, "{text}");
    }

    #[test]
    fn characters_and_numbers_shrink_to_the_least_that_fails() {
        let texts =
            |grammar: tokenmask::Result<_>| TextSampler::new(&grammar.unwrap()).unwrap().strategy();
        assert_eq!(
            shrunk(texts(Grammar::regex("[a-z]{1,20}")), |text| text.contains('z')).unwrap(),
            "z"
        );
        let numbers = Grammar::json_schema(
            &json!({"type": "array", "items": {"type": "integer", "maximum": 1000}}),
        );
        let has_high = |text: &str| {
            serde_json::from_str::<Vec<f64>>(text).unwrap().iter().any(|&it| it > 500.0)
        };
        assert_eq!(shrunk(texts(numbers), has_high).unwrap(), "[501]");
    }

    #[test]
    fn a_grammar_of_every_text_has_no_near_miss() {
        let all = TextSampler::new(&Grammar::regex("(?s).*").unwrap()).unwrap().max_len(4);
        let config = Config { max_local_rejects: 20, ..Config::default() };
        assert!(all.near_misses().new_tree(&mut TestRunner::new(config)).is_err());
    }
}
