//! The shortcuts that the default engine takes through large automata change no mask.

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Engine, Grammar, Limit, Limits, Vocabulary};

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
