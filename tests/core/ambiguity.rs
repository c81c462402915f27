//! Grammars in which a text has very many parses.

use fastrand::Rng;
use tokenmask::{Engine, Grammar, Limit, Limits, Vocabulary};

use crate::budget::walk_to_the_end;
use crate::engines::compare;
use crate::walks::*;

/// Emphasis nests, and free text can be split anywhere. In the last two, a mark may also be plain text.
const MARKUP: [&str; 5] = [
    "root ::= (span+ \"\\n\")+\nspan ::= [^*_\\n]+ | \"*\" span+ \"*\" | \"**\" span+ \"**\" | \"_\" span+ \"_\"",
    "root ::= span*\nspan ::= [a-z]+ | [ \\n] | \"*\" span* \"*\" | \"**\" span* \"**\" | \"_\" span* \"_\"",
    "root ::= root root | \"*\" root \"*\" | \"**\" root \"**\" | \"_\" root \"_\" | [^*_]+",
    "root ::= part root?\npart ::= [^*]+ | \"*\" root \"*\" | \"**\" root \"**\" | \"*\"",
    "root ::= span*\nspan ::= [^\\n]+ | \"*\" span+ \"*\" | \"**\" span+ \"**\" | \"_\" span+ \"_\" \"\\n\"",
];

fn marks(tokens: usize) -> Vocabulary {
    vocabulary_of(&["a", "b", " ", "*", "*", "**", "_", "\n"], tokens)
}

#[test]
fn dropping_subsumed_parses_leaves_llguidances_masks() {
    // With no other letters, most of a walk's tokens are marks.
    let tokens = ["a", "\n", "*", "_", "**", "*a", "a*", "_a", "a_\n", "*_", "*\n", "***", "<eos>"];
    let vocabulary = Vocabulary::builder(tokens).end_tokens([12]).build().unwrap();
    for (seed, source) in (0..100).zip(MARKUP.iter().cycle()) {
        let (grammar, mut rng) = (Grammar::gbnf(source).unwrap(), Rng::with_seed(seed));
        let [mut ours, mut theirs] = ENGINES.map(|engine| matcher(&vocabulary, &grammar, engine));
        for _ in 0..16 {
            let mut tokens = allowed(&mut theirs);
            assert_eq!(allowed(&mut ours), tokens, "{source}\nafter {:?}", text_of(&ours));
            tokens.retain(|&token| token != 12);
            let token = rng.choice(tokens).unwrap();
            ours.consume(token).unwrap();
            theirs.consume(token).unwrap();
        }
    }
}

#[test]
fn marks_in_long_tokens_give_llguidances_masks() {
    let vocabulary = marks(300);
    let compare = |(seed, source): (u64, &&str)| {
        compare(&vocabulary, &Grammar::gbnf(source).unwrap(), 4, &mut Rng::with_seed(seed), source)
    };
    let compared = (0..10).zip(MARKUP.iter().cycle()).map(compare).filter(|&it| it).count();
    assert!(compared >= 6, "llguidance met a limit in all but {compared}");
}

/// Where one terminal allows nearly every token, the others are not gone through.
#[test]
fn a_mask_has_the_tokens_that_only_a_later_terminal_allows() {
    let vocabulary = marks(2500);
    for source in MARKUP {
        let mut matcher = matcher(&vocabulary, &Grammar::gbnf(source).unwrap(), Engine::Auto);
        for piece in ["", "a ", "*", "_b", "**", "a", "*", "*"] {
            assert!(feed(&mut matcher, piece));
            assert_mask_is_exact(&mut matcher, source);
        }
    }
}

#[test]
fn markup_is_closed_within_a_budget() {
    let vocabulary = marks(300);
    for (seed, source) in (0..20).zip(MARKUP.iter().cycle()) {
        let (grammar, mut rng) = (Grammar::gbnf(source).unwrap(), Rng::with_seed(seed));
        let mut matcher = matcher(&vocabulary, &grammar, Engine::Auto);
        walk_to_the_end(&mut matcher, rng.usize(2..10), &mut rng, source);
        assert!(matches_with(&grammar, Engine::Auto, &text_of(&matcher)), "{source}");
    }
}

/// With every parse kept, each mark would add to the work of all later steps.
#[test]
fn the_work_for_a_step_does_not_grow_with_the_marks_so_far() {
    let builder = Grammar::builder().limits(Limits::default().with(Limit::MaskWork, 20_000));
    let grammar = builder.gbnf(MARKUP[4]).unwrap();
    let mut matcher = matcher(&Vocabulary::bytes(), &grammar, Engine::Auto);
    for byte in "a **b *a* b** ".repeat(60).bytes() {
        matcher.consume(byte.into()).unwrap();
    }
    assert!(matcher.is_accepting());
}
