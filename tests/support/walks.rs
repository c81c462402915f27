//! Small vocabularies, and ways to drive a matcher.

use fastrand::Rng;
use tokenmask::{Engine, Grammar, Matcher, TokenId, Vocabulary};

pub const ENGINES: [Engine; 2] = [Engine::Auto, Engine::Llguidance];

pub fn matcher(vocabulary: &Vocabulary, grammar: &Grammar, engine: Engine) -> Matcher {
    Matcher::builder(vocabulary, grammar).engine(engine).build().unwrap()
}

/// Every byte, then random strings of `pieces`, some twice and some cut inside a character, then
/// `<tool>`, an empty token and two end tokens.
pub fn vocabulary_of(pieces: &[&str], count: usize) -> Vocabulary {
    let mut rng = Rng::with_seed(7);
    let mut tokens: Vec<Vec<u8>> = (0..=u8::MAX).map(|byte| vec![byte]).collect();
    for _ in 0..count {
        let mut token: Vec<u8> =
            (0..rng.usize(1..=5)).flat_map(|_| rng.choice(pieces).unwrap().bytes()).collect();
        token.truncate(token.len() - usize::from(token.len() > 2 && rng.u8(..8) == 0));
        tokens.push(token);
    }
    let first = tokens.len() as TokenId;
    tokens.extend(["<tool>", "", "<eot>", "<eos>"].map(Vec::from));
    Vocabulary::builder(tokens)
        .special_tokens([first])
        .end_tokens([first + 2, first + 3])
        .build()
        .unwrap()
}

pub fn json_vocabulary() -> Vocabulary {
    let pieces = [
        "a", "b", "c", "ab", "x", "A", "é", "漢", "0", "1", "2", ".", "-", " ", "\n", "\"", "\"",
        "\",", "\":", ",", ":", "[", "]", "{", "}", "\\", "true", "null",
    ];
    vocabulary_of(&pieces, 1500)
}

pub fn allowed(matcher: &mut Matcher) -> Vec<TokenId> {
    matcher.compute_mask().unwrap().iter().collect()
}

/// The mask, by trying each token.
pub fn brute_force(matcher: &mut Matcher) -> Vec<TokenId> {
    let all = 0..matcher.vocabulary().len() as TokenId;
    all.filter(|&token| matcher.validate(&[token]).unwrap() == 1).collect()
}

pub fn assert_mask_is_exact(matcher: &mut Matcher, name: &str) {
    let (mask, tried) = (allowed(matcher), brute_force(matcher));
    let missing = |from: &[TokenId], all: &[TokenId]| -> Vec<String> {
        let bytes = all
            .iter()
            .filter(|token| from.binary_search(token).is_err())
            .flat_map(|&token| matcher.vocabulary().token_bytes(token));
        bytes.map(|bytes| bytes.escape_ascii().to_string()).collect()
    };
    let (lacks, extra) = (missing(&mask, &tried), missing(&tried, &mask));
    assert!(
        mask == tried,
        "{name}\nafter {:?} the mask lacks {lacks:?} and has {extra:?}",
        text_of(matcher)
    );
}

/// An allowed token. Punctuation is favoured, or a walk would never leave its first string.
pub fn pick(matcher: &mut Matcher, rng: &mut Rng) -> TokenId {
    let tokens = allowed(matcher);
    let is_punctuation = |&token: &TokenId| {
        matcher
            .vocabulary()
            .token_bytes(token)
            .unwrap()
            .iter()
            .any(|byte| b"\",[]{}".contains(byte))
    };
    let punctuation: Vec<_> = tokens.iter().copied().filter(is_punctuation).collect();
    let pool = if punctuation.is_empty() || rng.bool() { tokens } else { punctuation };
    rng.choice(pool).unwrap()
}

pub fn text_of(matcher: &Matcher) -> String {
    let vocabulary = matcher.vocabulary();
    let tokens = matcher.tokens().iter().filter(|token| !vocabulary.end_tokens().contains(token));
    let bytes: Vec<u8> =
        tokens.flat_map(|&token| vocabulary.token_bytes(token).unwrap()).copied().collect();
    String::from_utf8_lossy(&bytes).into()
}

/// Consumes `text` byte by byte, and says whether all of it was allowed.
pub fn feed(matcher: &mut Matcher, text: &str) -> bool {
    text.bytes().all(|byte| matcher.consume(byte.into()).is_ok())
}

pub fn matches_with(grammar: &Grammar, engine: Engine, text: &str) -> bool {
    let mut matcher = matcher(&Vocabulary::bytes(), grammar, engine);
    feed(&mut matcher, text) && matcher.is_accepting()
}

/// Whether `text` matches, on which both engines must agree.
pub fn matches(grammar: &Grammar, text: &str) -> bool {
    let [ours, theirs] = ENGINES.map(|engine| matches_with(grammar, engine, text));
    assert_eq!(ours, theirs, "the engines disagree on {text:?}");
    ours
}
