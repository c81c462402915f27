//! What holds for every matcher, on both engines.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;
use tokenmask::{Engine, ErrorKind, Grammar, Limit, Limits, Matcher, Vocabulary};

use crate::walks::*;

fn grammars() -> Vec<Grammar> {
    let schema = json!({
        "type": "object",
        "properties": {"a": {"type": "string", "maxLength": 6}, "ab": {"type": "array", "items": {"type": "number"}}},
        "required": ["a"],
    });
    let grammars = [
        Grammar::json_schema(&schema),
        Grammar::gbnf("root ::= [a-c]+ \"ab\" (\"[\" root \"]\" | <tool> [^\\n]* \"\\n\")?"),
        Grammar::regex("(é|a.)+[0-2]{2,4}"),
        Grammar::lark(
            "start: \"[\" item (\",\" item)* \"]\"\nitem: /[a-c]+/ | start\n%ignore \" \"",
        ),
        Grammar::lark("start: body \"]\" /[0-2]/\nbody[stop=\"]\"]: /[a-c]*/"),
    ];
    grammars.into_iter().map(Result::unwrap).collect()
}

/// A matcher some random tokens into a text.
fn somewhere(seed: u64) -> (Matcher, Rng) {
    static PARTS: std::sync::LazyLock<(Vocabulary, Vec<Grammar>)> =
        std::sync::LazyLock::new(|| (json_vocabulary(), grammars()));
    let mut rng = Rng::with_seed(seed);
    let mut matcher =
        matcher(&PARTS.0, rng.choice(&PARTS.1).unwrap(), rng.choice(ENGINES).unwrap());
    wander(&mut matcher, &mut rng);
    (matcher, rng)
}

fn wander(matcher: &mut Matcher, rng: &mut Rng) -> usize {
    let steps = rng.usize(0..10);
    for _ in 0..steps {
        let token = pick(matcher, rng);
        matcher.consume(token).unwrap();
    }
    steps
}

fn view(matcher: &mut Matcher) -> (Vec<u32>, Vec<u32>, bool, bool) {
    (allowed(matcher), matcher.tokens().to_vec(), matcher.is_accepting(), matcher.is_finished())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_mask_equals_trying_each_token(seed: u64) {
        let (mut matcher, _) = somewhere(seed);
        assert_mask_is_exact(&mut matcher, "");
    }

    #[test]
    fn prepare_changes_no_mask(seed: u64) {
        let (mut matcher, mut rng) = somewhere(seed);
        matcher.prepare(rng.u64(0..20_000)).unwrap();
        wander(&mut matcher, &mut rng);
        assert_mask_is_exact(&mut matcher, "");
    }

    #[test]
    fn reset_equals_new(seed: u64) {
        let (mut used, mut rng) = somewhere(seed);
        let mut new = somewhere(seed).0;
        let tokens = new.tokens().to_vec();
        wander(&mut used, &mut rng);
        used.reset();
        tokens.iter().for_each(|&token| used.consume(token).unwrap());
        prop_assert_eq!(view(&mut used), view(&mut new));
    }

    #[test]
    fn clones_are_independent(seed: u64) {
        let (mut original, mut rng) = somewhere(seed);
        let mut clone = original.clone();
        wander(&mut original, &mut rng);
        original.reset();
        prop_assert_eq!(view(&mut clone), view(&mut somewhere(seed).0));
    }

    #[test]
    fn rollback_undoes_consume(seed: u64) {
        let (mut matcher, mut rng) = somewhere(seed);
        let before = view(&mut matcher);
        for _ in 0..3 {
            let steps = wander(&mut matcher, &mut rng);
            matcher.compute_mask().unwrap();
            matcher.rollback(steps).unwrap();
            prop_assert_eq!(&view(&mut matcher), &before);
        }
    }
}

fn on_each_engine(grammar: &Grammar, check: impl Fn(Matcher)) {
    ENGINES.into_iter().for_each(|engine| check(matcher(&json_vocabulary(), grammar, engine)));
}

#[test]
fn errors_change_nothing() {
    on_each_engine(&Grammar::regex("ab").unwrap(), |mut matcher| {
        let end = matcher.vocabulary().end_tokens()[0];
        matcher.consume(b'a'.into()).unwrap();
        let before = view(&mut matcher);
        assert_eq!(matcher.consume(b'a'.into()).unwrap_err().kind(), ErrorKind::TokenRefused);
        assert_eq!(matcher.consume(end).unwrap_err().kind(), ErrorKind::TokenRefused);
        assert_eq!(matcher.consume(u32::MAX).unwrap_err().kind(), ErrorKind::InvalidArgument);
        assert_eq!(matcher.rollback(2).unwrap_err().kind(), ErrorKind::InvalidArgument);
        assert_eq!(
            matcher.validate(&[b'b'.into(), 1 << 30]).unwrap_err().kind(),
            ErrorKind::InvalidArgument
        );
        assert_eq!(view(&mut matcher), before);
        assert!(feed(&mut matcher, "b") && matcher.is_accepting());
    });
}

#[test]
fn after_the_end_only_end_tokens_are_allowed() {
    on_each_engine(&Grammar::regex("a+").unwrap(), |mut matcher| {
        let ends = matcher.vocabulary().end_tokens().to_vec();
        assert!(feed(&mut matcher, "a"));
        for &end in &ends {
            matcher.consume(end).unwrap();
            assert_eq!(allowed(&mut matcher), ends);
            assert!(matcher.is_finished() && !feed(&mut matcher, "a"));
        }
        matcher.rollback(2).unwrap();
        assert!(!matcher.is_finished() && feed(&mut matcher, "a"));
    });
}

#[test]
fn a_rollback_does_not_leave_a_stale_mask() {
    on_each_engine(
        &Grammar::lark("start: \"a\" \",\" \"1\" | \"b\" \",\" \"2\"").unwrap(),
        |mut matcher| {
            assert!(feed(&mut matcher, "a,"));
            assert!(matcher.compute_mask().unwrap().is_allowed(b'1'.into()));
            matcher.rollback(2).unwrap();
            assert!(feed(&mut matcher, "b,"));
            assert!(!matcher.compute_mask().unwrap().is_allowed(b'1'.into()));
        },
    );
}

#[test]
fn a_mask_holds_every_way_to_spell_forced_text() {
    let vocabulary =
        Vocabulary::builder(["a", "ab", "abc", "b", "c", "."]).end_tokens([5]).build().unwrap();
    for engine in ENGINES {
        let mut matcher = matcher(&vocabulary, &Grammar::regex("abc").unwrap(), engine);
        assert_eq!(matcher.forced_bytes().unwrap(), b"abc");
        assert_eq!(allowed(&mut matcher), [0, 1, 2]);
    }
}

#[test]
fn special_tokens_match_only_where_they_are_named() {
    for source in ["root ::= .* <tool> \"!\"", "%llguidance {}\nstart: /[a-z<>]*/ <tool> \"!\""] {
        on_each_engine(&Grammar::parse(source).unwrap(), |mut matcher| {
            let tool = matcher.vocabulary().token_named("<tool>").unwrap();
            assert!(feed(&mut matcher, "<tool>"));
            assert!(matcher.compute_mask().unwrap().is_allowed(tool));
            matcher.consume(tool).unwrap();
            assert!(feed(&mut matcher, "!") && matcher.is_accepting());
        });
    }
    on_each_engine(&Grammar::regex(".*").unwrap(), |mut matcher| {
        let tool = matcher.vocabulary().token_named("<tool>").unwrap();
        let mask = matcher.compute_mask().unwrap();
        assert!(!mask.is_allowed(tool) && !mask.is_allowed(tool + 1) && !mask.is_allowed(0xFF));
    });
}

#[test]
fn a_grammar_may_name_the_end_token_that_closes_it() {
    for source in ["root ::= \"a\" <eot>", "%llguidance {}\nstart: \"a\" <eot>"] {
        on_each_engine(&Grammar::parse(source).unwrap(), |mut matcher| {
            let end = matcher.vocabulary().token_named("<eot>").unwrap();
            assert!(feed(&mut matcher, "a"));
            assert_eq!(allowed(&mut matcher), [end]);
            matcher.consume(end).unwrap();
            assert!(matcher.is_finished());
        });
    }
}

#[test]
fn an_unknown_token_is_named_with_its_place() {
    for source in ["root ::= \"a\"\n  | <nope>", "%llguidance {}\nstart: <nope>"] {
        let error = Matcher::new(&json_vocabulary(), &Grammar::parse(source).unwrap()).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Vocabulary);
        assert!(
            error.to_string().starts_with("at line 2") && error.message().contains("<nope>"),
            "{error}"
        );
    }
}

#[test]
fn a_dead_end_is_an_error_that_can_be_backed_out_of() {
    on_each_engine(&Grammar::lark("start: /[ab]+/ \"b\" | \"c\"").unwrap(), |mut matcher| {
        assert!(feed(&mut matcher, "ab") && !matcher.is_accepting());
    });
    let vocabulary = Vocabulary::builder(["a", "c", "."]).end_tokens([2]).build().unwrap();
    for engine in ENGINES {
        let mut matcher = matcher(&vocabulary, &Grammar::regex("ab|c").unwrap(), engine);
        matcher.consume(0).unwrap();
        let mut words = [u32::MAX; 2];
        assert_eq!(matcher.fill_mask(&mut words).unwrap_err().kind(), ErrorKind::DeadEnd);
        assert_eq!(words, [0, 0]);
        matcher.rollback(1).unwrap();
        matcher.consume(1).unwrap();
        assert_eq!(allowed(&mut matcher), [2]);
    }
}

#[test]
fn a_limit_error_harms_neither_the_matcher_nor_its_clones() {
    let limits = Limits::default().with(Limit::MaskWork, 20_000);
    let grammar = Grammar::builder()
        .limits(limits)
        .gbnf("root ::= \"x\" | s\ns ::= \"a\" s \"a\" | s s \"b\" | \"a\"")
        .unwrap();
    on_each_engine(&grammar, |mut matcher| {
        let mut sibling = matcher.clone();
        let error = (0..10_000).find_map(|_| matcher.consume(b'a'.into()).err()).unwrap();
        assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
        assert!(feed(&mut sibling, "x") && sibling.is_accepting());
        matcher.reset();
        assert!(feed(&mut matcher, "x") && matcher.is_accepting());
    });
}

#[test]
fn fill_mask_checks_and_clears_the_buffer() {
    let mut matcher = matcher(&Vocabulary::bytes(), &Grammar::regex("!").unwrap(), Engine::Auto);
    assert_eq!(matcher.fill_mask(&mut [0; 8]).unwrap_err().kind(), ErrorKind::InvalidArgument);
    let mut words = [u32::MAX; 11];
    matcher.fill_mask(&mut words).unwrap();
    assert_eq!(words, [0, 2, 0, 0, 0, 0, 0, 0, 0, 0, 0]);
}

#[test]
fn threads_share_a_grammar() {
    let (vocabulary, grammar) = (json_vocabulary().with_cache_limit(400_000), &grammars()[0]);
    let template = Matcher::new(&vocabulary, grammar).unwrap();
    std::thread::scope(|scope| {
        for seed in 0..4 {
            let (mut ours, mut theirs) =
                (template.clone(), matcher(&vocabulary, grammar, Engine::Llguidance));
            scope.spawn(move || {
                let mut rng = Rng::with_seed(seed);
                for step in 0..600 {
                    assert_eq!(allowed(&mut ours), allowed(&mut theirs));
                    let token = pick(&mut ours, &mut rng);
                    for matcher in [&mut ours, &mut theirs] {
                        matcher.consume(token).unwrap();
                        matcher.rollback(if step % 30 == 29 { 25 } else { 0 }).unwrap();
                    }
                }
            });
        }
    });
}

/// A private field could take these away unnoticed, and break programs.
const _: () = {
    const fn crosses_threads<T: Clone + Send + Sync + 'static>() {}
    crosses_threads::<tokenmask::Error>();
    crosses_threads::<tokenmask::Grammar>();
    crosses_threads::<tokenmask::GrammarBuilder>();
    crosses_threads::<tokenmask::TokenMask>();
    crosses_threads::<tokenmask::Tools>();
    crosses_threads::<tokenmask::Vocabulary>();
    const fn moves_between_threads<T: Clone + Send + 'static>() {}
    moves_between_threads::<tokenmask::Matcher>();
    moves_between_threads::<tokenmask::testing::TextSampler>();
};
