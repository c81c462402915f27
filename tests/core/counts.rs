//! Nested counts and banned words, whose masks take shortcuts, against judges that take none.

use std::collections::BTreeSet;

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Engine, Grammar, Matcher, TokenId, Vocabulary};

use crate::walks::*;

/// `(a{least,most} b?){fewest,turns}`, as the set of each turn and letter count that a text can be at.
struct Lines {
    letters: (usize, usize),
    turns: (usize, usize),
}

impl Lines {
    fn accepts(&self, text: &str) -> bool {
        let mut places = BTreeSet::from([(1, 0)]);
        for byte in text.bytes() {
            let mut next = BTreeSet::new();
            for (turn, letters) in places {
                let is_whole = letters >= self.letters.0;
                if byte == b'a' && letters < self.letters.1 {
                    next.insert((turn, letters + 1));
                }
                if is_whole {
                    next.insert((turn + 1, usize::from(byte == b'a')));
                }
            }
            places = next;
        }
        let turns = self.turns.0..=self.turns.1;
        places.into_iter().any(|(turn, letters)| match letters {
            0 => turns.contains(&(turn - 1)),
            _ => letters >= self.letters.0 && turns.contains(&turn),
        })
    }
}

#[test]
fn nested_counts_match_what_a_plain_simulation_does() {
    let (mut rng, mut accepted) = (Rng::with_seed(1), 0);
    for _ in 0..150 {
        let mut range = || {
            let least = rng.usize(1..=9);
            (least, least + rng.usize(0..10))
        };
        let lines @ Lines { letters, turns } = Lines { letters: range(), turns: range() };
        let pattern = format!("(a{{{},{}}}b?){{{},{}}}", letters.0, letters.1, turns.0, turns.1);
        let mut matcher =
            Matcher::new(&Vocabulary::bytes(), &Grammar::regex(&pattern).unwrap()).unwrap();
        for _ in 0..6 {
            let (mut text, mut is_alive, rarity) = (String::new(), true, rng.u8(2..40));
            matcher.reset();
            while text.len() < 200 {
                text.push(if rng.u8(..rarity) == 0 { 'b' } else { 'a' });
                is_alive = is_alive && feed(&mut matcher, &text[text.len() - 1..]);
                let is_accepted = is_alive && matcher.is_accepting();
                assert_eq!(is_accepted, lines.accepts(&text), "{pattern} on {text}");
                accepted += usize::from(is_accepted);
                if !is_alive && rng.u8(..4) == 0 {
                    break;
                }
            }
        }
    }
    assert!(accepted > 5000, "only {accepted} texts were accepted");
}

/// Tokens of up to 25 pieces, in subtries that are large enough to be shared.
fn long_tokens() -> Vocabulary {
    let (mut rng, pieces) = (Rng::with_seed(2), ["a", "b", "c", "a", "b", " ", "é", "\""]);
    let mut token = |most| (0..rng.usize(2..most)).map(|_| *rng.choice(&pieces).unwrap()).collect();
    let tokens: BTreeSet<String> =
        (0..12_000).map(|index| token(if index % 4 == 0 { 25 } else { 9 })).collect();
    let all =
        ["</s>", "a", "b", "c", " ", "é", "\"", ","].map(String::from).into_iter().chain(tokens);
    Vocabulary::builder(all).end_tokens([0]).build().unwrap()
}

#[test]
fn masks_under_counts_equal_trying_each_token() {
    let vocabulary = long_tokens();
    for (seed, pattern) in (0..).zip([r#"([abcé"]+ ?){1,40}"#, r#"([^ ]{1,30} ?){2,15}"#]) {
        let source = format!("root ::= {} \",\"", pattern.replace(" ?", " \" \"?"));
        let grammars = [Grammar::regex(pattern), Grammar::gbnf(&source)];
        for grammar in grammars.map(Result::unwrap) {
            let (mut matcher, mut rng) =
                (matcher(&vocabulary, &grammar, Engine::Auto), Rng::with_seed(seed));
            while matcher.tokens().len() < 40 && !matcher.is_finished() {
                assert_mask_is_exact(&mut matcher, pattern);
                let token = rng.choice(allowed(&mut matcher)).unwrap();
                matcher.consume(token).unwrap();
            }
            assert!(matcher.tokens().len() > 8, "{pattern}");
        }
    }
}

#[test]
fn a_mask_with_banned_words_holds_just_the_tokens_that_keep_the_string_valid() {
    let (vocabulary, banned) = (long_tokens(), ["abca", "cc b", "bébé", "aaaa"]);
    let schema = json!({"type": "string", "maxLength": 45, "not": {"pattern": banned.join("|")}});
    let grammar = Grammar::json_schema(&schema).unwrap();
    let is_start_of_valid = |text: &str| {
        let inside = text.strip_suffix('"').unwrap_or(text);
        !inside.contains('"')
            && inside.chars().count() <= 45
            && !banned.iter().any(|it| inside.contains(it))
    };
    for seed in 0..4 {
        let (mut matcher, mut rng) =
            (matcher(&vocabulary, &grammar, Engine::Auto), Rng::with_seed(seed));
        let text_of_token = |token| str::from_utf8(vocabulary.token_bytes(token).unwrap()).unwrap();
        matcher.consume(6).unwrap();
        let mut text = String::new();
        loop {
            let expected = (1..vocabulary.len() as TokenId)
                .filter(|&token| is_start_of_valid(&format!("{text}{}", text_of_token(token))));
            let mut tokens = allowed(&mut matcher);
            assert!(expected.eq(tokens.iter().copied()), "after {text:?}");
            tokens.retain(|&token| !text_of_token(token).contains('"'));
            let Some(token) = rng.choice(tokens) else { break };
            matcher.consume(token).unwrap();
            text += text_of_token(token);
        }
        assert_eq!(text.chars().count(), 45);
    }
}
