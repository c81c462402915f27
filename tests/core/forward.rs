//! Fast-forward through a caller's tokenizer.

use tokenmask::{Grammar, Matcher, TokenId, Vocabulary};

const TOKENS: [&str; 13] =
    ["\u{2}", " ", "{", " {", "n", "a", "me", "name", ":", ":1", "1", "2", "</s>"];

fn matcher(pattern: &str) -> Matcher {
    let vocabulary = Vocabulary::builder(TOKENS).end_tokens([12]).build().unwrap();
    Matcher::new(&vocabulary, &Grammar::regex(pattern).unwrap()).unwrap()
}

/// Takes the longest token at each place.
fn greedy(mut text: &str) -> Vec<TokenId> {
    let mut tokens = Vec::new();
    while let Some((id, token)) = (0..)
        .zip(TOKENS)
        .filter(|(_, token)| text.starts_with(token))
        .max_by_key(|(_, token)| token.len())
    {
        tokens.push(id);
        text = &text[token.len()..];
    }
    tokens
}

fn spell(tokens: &[TokenId]) -> Vec<&'static str> {
    tokens.iter().map(|&token| TOKENS[token as usize]).collect()
}

#[test]
fn it_stops_where_a_token_could_run_past_the_forced_text() {
    for (pattern, expected) in
        [(r"\{name:[12]", &["{", "name"][..]), (r"\{name:[a2]", &["{", "name", ":"])]
    {
        let mut matcher = matcher(pattern);
        assert_eq!(spell(&matcher.fast_forward(greedy).unwrap()), expected);
        assert_eq!(spell(matcher.tokens()), expected);
        assert!(matcher.fast_forward(greedy).unwrap().is_empty());
    }
}

#[test]
fn text_is_tokenised_alone_if_a_token_would_span_the_history() {
    let mut matcher = matcher("name1|1");
    matcher.consume(4).unwrap();
    assert_eq!(spell(&matcher.fast_forward(greedy).unwrap()), ["a", "me", "1"]);
}

#[test]
fn the_space_that_sentencepiece_adds_is_left_out() {
    let with_space = |text: &str| greedy(&format!(" {text}"));
    assert_eq!(spell(&matcher(r"\{name").fast_forward(with_space).unwrap()), ["{", "name"]);
    let mut matcher = matcher(r"[12] \{a");
    matcher.consume(10).unwrap();
    assert_eq!(spell(&matcher.fast_forward(with_space).unwrap()), [" {", "a"]);
}

#[test]
fn tokens_that_spell_something_else_are_not_used() {
    for (tokens, expected) in
        [(vec![2, 10], &["{"][..]), (vec![2, 12], &["{"]), (vec![99], &[]), (vec![], &[])]
    {
        let forwarded = matcher(r"\{name").fast_forward(|_| tokens.clone()).unwrap();
        assert_eq!(spell(&forwarded), expected);
    }
}
