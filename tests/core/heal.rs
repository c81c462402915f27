//! Healing the boundary between the prompt and the output.

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Engine, ErrorKind, Grammar, Matcher, TokenId, Vocabulary};

use crate::random_gbnf::random_gbnf;
use crate::random_lark::random_lark;
use crate::walks::*;

const PIECES: [&str; 12] = ["a", "b", "c", "ab", "é", " ", " ", ":", ":", "[", "\"", ","];

fn bytes_of(vocabulary: &Vocabulary, tokens: &[TokenId]) -> Vec<u8> {
    let tokens = tokens.iter().filter(|&&token| !vocabulary.is_special(token));
    tokens.flat_map(|&token| vocabulary.token_bytes(token).unwrap()).copied().collect()
}

/// Decides what a healed matcher should allow, with a matcher that knows nothing of healing.
struct Judge {
    by_byte: Matcher,
    /// The bytes that were taken off the prompt.
    repeated: Vec<u8>,
    space: bool,
}

impl Judge {
    fn new(grammar: &Grammar, last: &[u8], backed_up: bool) -> Self {
        let mut by_byte = matcher(&Vocabulary::bytes(), grammar, Engine::Auto);
        let first = allowed(&mut by_byte);
        let space = !last.ends_with(b" ") && !first.contains(&b' '.into()) && first != [256];
        Self { by_byte, repeated: if backed_up { last.into() } else { Vec::new() }, space }
    }

    fn text<'a>(&self, output: &'a [u8]) -> Option<&'a [u8]> {
        let text = output.strip_prefix(&self.repeated[..])?;
        Some(if self.space { text.strip_prefix(b" ").unwrap_or(text) } else { text })
    }

    /// Whether an output may start with these bytes or, with `whole`, be just these.
    fn allows(&mut self, output: &[u8], whole: bool) -> bool {
        let Some(text) = self.text(output) else {
            return !whole && self.repeated.starts_with(output);
        };
        let mut tokens: Vec<TokenId> = text.iter().map(|&byte| byte.into()).collect();
        if whole {
            tokens.push(256);
        }
        self.by_byte.validate(&tokens).unwrap() == tokens.len()
    }

    fn mask_after(&mut self, healed: &Matcher) -> Vec<TokenId> {
        let vocabulary = healed.vocabulary();
        let so_far = bytes_of(vocabulary, healed.tokens());
        let is_allowed = |&token: &TokenId| match bytes_of(vocabulary, &[token])[..] {
            [] => vocabulary.end_tokens().contains(&token) && self.allows(&so_far, true),
            [0xFF] => false,
            ref bytes => self.allows(&[&so_far, bytes].concat(), false),
        };
        (0..vocabulary.len() as TokenId).filter(is_allowed).collect()
    }
}

/// GBNF, Lark that our engine runs, Lark that only llguidance runs, and a schema with a guard.
fn random_grammar(rng: &mut Rng) -> Option<(Grammar, String)> {
    let source = match rng.u8(..8) {
        0..3 => random_gbnf(rng),
        3..6 => format!("%llguidance {{}}\n{}", random_lark(rng)),
        6 => "%llguidance {}\nstart: text \"[\" /[ab]+/\ntext[lazy]: /[abc]+:/".into(),
        _ => {
            let schema =
                json!({"type": "array", "items": {"enum": ["a", "b"]}, "uniqueItems": true});
            return Some((Grammar::json_schema(&schema).unwrap(), schema.to_string()));
        }
    };
    let grammar = Grammar::parse(&source).ok()?;
    // A Lark grammar may be a dead end from its start.
    Matcher::new(&Vocabulary::bytes(), &grammar).unwrap().compute_mask().ok()?;
    Some((grammar, source))
}

fn random_prompt(vocabulary: &Vocabulary, rng: &mut Rng) -> [TokenId; 2] {
    let last = rng.choice([" ", ":", "::", "a", "a:", ": "]).unwrap();
    [0, vocabulary.token_named(last).unwrap()]
}

#[test]
fn a_healed_mask_holds_the_tokens_whose_text_the_grammar_allows() {
    let roomy = vocabulary_of(&PIECES, 1200);
    let cramped = roomy.with_cache_limit(0);
    let (mut masks, mut backed_up, mut spaces) = (0, 0, 0);
    for seed in 0..240 {
        let mut rng = Rng::with_seed(seed);
        let Some((grammar, source)) = random_grammar(&mut rng) else { continue };
        let vocabulary = if seed % 3 == 0 { &cramped } else { &roomy };
        let mut healed = matcher(vocabulary, &grammar, ENGINES[seed as usize % 2]);
        let prompt = random_prompt(vocabulary, &mut rng);
        let kept = healed.heal(&prompt).unwrap();
        let mut judge = Judge::new(&grammar, &bytes_of(vocabulary, &prompt[1..]), kept == 1);
        backed_up += usize::from(kept == 1);
        spaces += usize::from(judge.space);
        for _ in 0..5 {
            let expected = judge.mask_after(&healed);
            if expected.is_empty() || healed.is_finished() {
                break;
            }
            let name = format!("{source}\nafter {prompt:?} and {:?}", text_of(&healed));
            assert_eq!(allowed(&mut healed), expected, "{name}");
            masks += 1;
            healed.consume(rng.choice(expected).unwrap()).unwrap();
            if rng.u8(..4) == 0 {
                healed.rollback(rng.usize(..=healed.tokens().len())).unwrap();
            }
            let output = bytes_of(vocabulary, healed.tokens());
            assert_eq!(output[healed.text_start()..], *judge.text(&output).unwrap_or_default());
            assert_eq!(healed.is_accepting(), judge.allows(&output, true), "{name}");
        }
    }
    assert!(masks > 600 && backed_up > 100 && spaces > 60, "{masks}, {backed_up}, {spaces}");
}

#[test]
fn a_healed_output_finishes_within_its_budget() {
    let vocabulary = vocabulary_of(&PIECES, 600);
    let mut finished = 0;
    'grammars: for seed in 0..240 {
        let mut rng = Rng::with_seed(seed);
        let Some((grammar, source)) = random_grammar(&mut rng) else { continue };
        let mut healed = matcher(&vocabulary, &grammar, ENGINES[seed as usize % 2]);
        let Ok(ending) = healed.ending() else { continue };
        let budget = ending.len() + rng.usize(..3);
        healed.set_budget(Some(budget)).unwrap();
        healed.heal(&random_prompt(&vocabulary, &mut rng)).unwrap();
        while !healed.is_finished() {
            assert!(healed.tokens().len() <= budget, "{source}");
            // Under a budget, a Lark grammar's dead ends take long searches.
            if healed.compute_mask().is_err_and(|error| error.kind() == ErrorKind::Limit) {
                continue 'grammars;
            }
            let token = pick(&mut healed, &mut rng);
            healed.consume(token).unwrap();
        }
        let text = &text_of(&healed)[healed.text_start()..];
        assert!(matches_with(&grammar, Engine::Auto, text), "{source}\n{text:?}");
        finished += 1;
    }
    assert!(finished > 170, "{finished}");
}

#[test]
fn it_backs_up_only_where_that_helps() {
    let tokens = ["say", " a", " an", "n", ":", ":/", "/", " ", " n", "</s>"];
    let vocabulary = Vocabulary::builder(tokens).end_tokens([9]).build().unwrap();
    let kept = |pattern, prompt: &[TokenId]| {
        Matcher::new(&vocabulary, &Grammar::regex(pattern).unwrap()).unwrap().heal(prompt).unwrap()
    };
    assert_eq!([kept("/", &[0, 4]), kept("n", &[0, 7])], [1, 1]);
    assert_eq!(kept("n", &[0, 4]), 2, "no token joins the colon to the text");
    assert_eq!(kept("n", &[0, 1]), 2, "the prompt ends in a word");
    assert_eq!([kept("/", &[4]), kept("/", &[])], [1, 0], "no prompt would be left");
}

#[test]
fn healing_comes_first_and_a_reset_undoes_it() {
    let mut matcher = Matcher::new(&Vocabulary::bytes(), &Grammar::regex("a").unwrap()).unwrap();
    matcher.heal(&[b':'.into()]).unwrap();
    assert!(feed(&mut matcher, " ") && !feed(&mut matcher, " "));
    assert_eq!(matcher.heal(&[]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    matcher.reset();
    assert_eq!(allowed(&mut matcher), [u32::from(b'a')]);
}
