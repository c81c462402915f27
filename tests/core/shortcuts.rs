//! The shortcuts that the default engine takes through large automata change no mask.

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Engine, Grammar, Limit, Limits, Vocabulary};

use crate::engines::compare;
use crate::walks::*;

/// Some tokens are as long as the bounds below, and some have blanks from beyond ASCII.
fn long_tokens() -> Vocabulary {
    let pieces = [
        "a",
        "b",
        "ab",
        "abababab",
        "aaaaaaaaaa",
        "A",
        "1",
        "1111111",
        " ",
        "a a a ",
        "/",
        "-",
        "é",
        "漢",
        "🙂",
        "\u{A0}",
        "\u{2028}",
        "\u{3000}",
        "\\n",
        "\"",
        "\",",
        "\"]",
    ];
    vocabulary_of(&pieces, 2500)
}

fn assert_exact_along_walks(vocabulary: &Vocabulary, grammar: &Grammar, name: &str) {
    let mut rng = Rng::with_seed(1);
    let mut matcher = matcher(vocabulary, grammar, Engine::Auto);
    for _ in 0..120 {
        assert_mask_is_exact(&mut matcher, name);
        // A quote is put off, so that walks come up to the bounds.
        let has_quote = |&token: &u32| vocabulary.token_bytes(token).unwrap().contains(&b'"');
        let (quoted, others): (Vec<_>, _) = allowed(&mut matcher).into_iter().partition(has_quote);
        matcher.consume(rng.choice(others).or(rng.choice(quoted)).unwrap()).unwrap();
        if matcher.is_finished() {
            matcher.reset();
        }
    }
}

#[test]
fn a_pattern_under_a_length_bound() {
    let vocabulary = long_tokens();
    let patterns =
        [r"^(?:\S+\s+){0,9}\S+$", "^[ab1/]+-1{7}$", "^(?!ab).*/(ab){4}$", "^[^/]*(/.{9})?$"];
    for (pattern, [min, max]) in patterns.iter().flat_map(|it| [(it, [0, 45]), (it, [30, 110])]) {
        let string =
            json!({"type": "string", "pattern": pattern, "minLength": min, "maxLength": max});
        let schema =
            json!({"type": "array", "prefixItems": [string], "items": false, "minItems": 1});
        let grammar = Grammar::json_schema(&schema).unwrap();
        assert_exact_along_walks(&vocabulary, &grammar, &schema.to_string());
    }
}

#[test]
fn counts_beyond_the_longest_token() {
    let vocabulary = long_tokens();
    for pattern in
        ["[^\"]{0,130}\",", "(?s).{70,90}", "([ab]{1,60}[ /]?){2,70}1", "(a?b?){60}-.{55,}"]
    {
        assert_exact_along_walks(&vocabulary, &Grammar::regex(pattern).unwrap(), pattern);
    }
}

#[test]
fn a_loop_in_front_of_many_states() {
    let vocabulary = long_tokens();
    let patterns =
        [r".*abAb1/aab-bbaA1éab\S*", r"\S*a.{4}1", r"(ab)*a[ab1A]{5}", r"(.b)*1*a.{5}|[a-z]*A"];
    for pattern in patterns {
        assert_exact_along_walks(&vocabulary, &Grammar::regex(pattern).unwrap(), pattern);
    }
}

#[test]
fn a_lookahead_rules_a_text_out_without_trying_all_that_could_follow() {
    let pattern = r"^(?!.*://)(?=.{1,255}$)(.{1,63}\.){1,127}[a-z]+$";
    let builder = Grammar::builder().limits(Limits::default().with(Limit::MaskWork, 5_000_000));
    let grammar = builder.json_schema(&json!({"type": "string", "pattern": pattern})).unwrap();
    let mut matcher = matcher(&Vocabulary::bytes(), &grammar, Engine::Auto);
    assert!(feed(&mut matcher, "\"a:/"));
    assert!(!matcher.compute_mask().unwrap().is_allowed(b'/'.into()));
    assert!(feed(&mut matcher, ".b\"") && matcher.is_accepting());
}

/// Letters of many scripts, and their neighbours in Unicode that are no letters.
fn many_scripts() -> Vocabulary {
    let pieces = [
        "a", "für", "Z", "é", "Ø", "×", "ế", "σύ", "Ω", "сло", "Ж", "ש", "عر", "ก", "\u{E31}",
        "の", "カ", "・", "漢字", "한", "1", "٣", " ", " ", "=", "(", ")", ";",
    ];
    vocabulary_of(&pieces, 2500)
}

const UNICODE_RUNS: [&str; 6] = [
    r"\p{L}{40,60}",
    r"[\w ]{50};",
    r"[\p{Ll} ]{30,}=\p{Lu}{0,9}",
    r"[\p{Cyrillic}\p{Han}]{35}",
    r"(\p{L}{1,8} ){9}",
    r"[^\x00-\x7F]{45}\(",
];

#[test]
fn groups_of_letters_give_llguidances_masks() {
    let vocabulary = many_scripts();
    let script = Grammar::lark(include_str!("../../benches/slow_steps/script.lark")).unwrap();
    for seed in 0..3 {
        let mut rng = Rng::with_seed(seed);
        for pattern in UNICODE_RUNS {
            assert!(compare(&vocabulary, &Grammar::regex(pattern).unwrap(), 6, &mut rng, pattern));
        }
        assert!(compare(&vocabulary, &script, 25, &mut rng, "the script"));
    }
}

#[test]
fn counted_letters_under_a_tight_budget() {
    let vocabulary = many_scripts();
    for (slack, pattern) in [0, 3].into_iter().flat_map(|it| UNICODE_RUNS.map(|run| (it, run))) {
        let mut matcher = matcher(&vocabulary, &Grammar::regex(pattern).unwrap(), Engine::Auto);
        let (budget, mut rng) = (matcher.ending().unwrap().len() + slack, Rng::with_seed(1));
        matcher.set_budget(Some(budget)).unwrap();
        while !matcher.is_finished() {
            assert!(matcher.tokens().len() <= budget, "{pattern}");
            assert_mask_is_exact(&mut matcher, pattern);
            let token = pick(&mut matcher, &mut rng);
            matcher.consume(token).unwrap();
        }
    }
}

/// One search serves all runs of whitespace, and a number that is new needs none.
#[test]
fn layout_and_numbers_in_distinct_items() {
    let pieces = [" ", " ", "\n", "1", "2", "0", ",", ":", "[", "]", "{", "}", "\"a\"", "\""];
    let (vocabulary, mut rng) = (vocabulary_of(&pieces, 1200), Rng::with_seed(1));
    let point = |a| json!({"type": "object", "properties": {"a": a}, "required": ["a"], "additionalProperties": false});
    let items = [
        json!({"enum": [1, 12, 2]}),
        point(json!({"enum": [1, 10, 2]})),
        point(json!({"type": "integer", "minimum": 0, "maximum": 11})),
        json!({"type": "array", "items": {"enum": [1, 2]}, "maxItems": 2}),
    ];
    for items in items {
        let schema = json!({"type": "array", "items": items, "uniqueItems": true, "minItems": 3});
        let mut matcher =
            matcher(&vocabulary, &Grammar::json_schema(&schema).unwrap(), Engine::Auto);
        for _ in 0..100 {
            assert_mask_is_exact(&mut matcher, &schema.to_string());
            let token = pick(&mut matcher, &mut rng);
            matcher.consume(token).unwrap();
            if matcher.is_finished() {
                matcher.reset();
            }
        }
    }
}
