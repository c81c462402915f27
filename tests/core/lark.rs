//! Lark keeps llguidance's meaning, whichever engine runs it.

use fastrand::Rng;
use tokenmask::testing::{find_mismatch, unreached};
use tokenmask::{Dialect, Engine, ErrorKind, Grammar, Vocabulary};

use crate::random_lark::random_lark;
use crate::walks::*;

#[test]
fn random_grammars_give_llguidances_masks() {
    let roomy = vocabulary_of(&crate::random_gbnf::LETTERS, 600);
    let cramped = roomy.with_cache_limit(0);
    let (mut compared, mut left_to_llguidance) = (0, 0);
    for seed in 0..800 {
        let mut rng = Rng::with_seed(seed);
        let source = random_lark(&mut rng);
        let grammar = Grammar::lark(&source).unwrap();
        let [mut ours, mut theirs] =
            ENGINES.map(|engine| matcher([&roomy, &cramped][seed as usize % 2], &grammar, engine));
        // Such a grammar would compare llguidance with itself.
        if !format!("{ours:?}").contains("Earley") {
            left_to_llguidance += 1;
            continue;
        }
        for _ in 0..8 {
            let [a, b] = [&mut ours, &mut theirs]
                .map(|matcher| matcher.compute_mask().cloned().map_err(|error| error.kind()));
            assert_eq!(a, b, "{source}\nafter {:?}", text_of(&ours));
            if a.is_err() {
                break;
            }
            compared += 1;
            let token = pick(&mut ours, &mut rng);
            ours.consume(token).unwrap();
            theirs.consume(token).unwrap();
        }
    }
    assert!(compared > 5500, "only {compared} masks were compared");
    assert!((1..80).contains(&left_to_llguidance), "{left_to_llguidance}");
}

#[test]
fn a_grammar_whose_lexer_makes_no_difference_is_converted() {
    let mut texts = vec![String::new()];
    for index in 0..85 {
        texts.extend(["a", "b", "c", " "].map(|letter| format!("{}{letter}", texts[index])));
    }
    let mut converted = 0;
    for seed in 0..1500 {
        let source = random_lark(&mut Rng::with_seed(seed));
        let grammar = Grammar::lark(&source).unwrap();
        let Ok(gbnf) = grammar.to_gbnf() else { continue };
        let [mut lark, mut gbnf] = [grammar, Grammar::gbnf(&gbnf).unwrap()]
            .map(|grammar| matcher(&Vocabulary::bytes(), &grammar, Engine::Auto));
        for text in &texts {
            let [in_lark, in_gbnf] = [&mut lark, &mut gbnf]
                .map(|one| find_mismatch(one, text).is_ok_and(|it| it.is_none()));
            let may_end_in_ignored = source.contains("%ignore") && text.ends_with([' ', 'b']);
            assert!(in_lark == in_gbnf || in_lark && may_end_in_ignored, "{text:?} in\n{source}");
        }
        converted += 1;
    }
    assert!(converted > 20, "{converted}");
}

#[test]
fn such_a_grammar_can_follow_a_trigger_and_has_coverage() {
    let source = "%llguidance {}\nstart: value\nvalue: list | NUMBER | ESCAPED_STRING\n\
        list: \"[\" [value (\",\" value)*] \"]\"\n%import common (NUMBER, ESCAPED_STRING, WS)\n%ignore WS";
    let grammar = Grammar::lark(source).unwrap();
    let lazy = grammar.lazy("=", &Vocabulary::bytes()).unwrap();
    assert!(
        matches(&lazy, "x y=[1, \"a\" ]") && !matches(&lazy, "x= 1") && !matches(&lazy, "x=[1 2]")
    );
    let gaps = unreached(&grammar, &["1"]).unwrap();
    assert!(
        gaps.iter()
            .any(|gap| gap.to_string() == "at line 4, column 1: no text reaches the rule `list`")
    );
}

#[test]
fn the_lexer_is_greedy() {
    let grammar = Grammar::lark("start: \"a\" \"bd\" | \"abc\"").unwrap();
    assert!(matches(&grammar, "abc") && !matches(&grammar, "abd"));
}

#[test]
fn an_ending_separates_lexemes_that_would_run_together() {
    let grammar = Grammar::lark("start: /[a-c]+/ /[a-c]+/\n%ignore \" \"").unwrap();
    for engine in ENGINES {
        let ending = matcher(&Vocabulary::bytes(), &grammar, engine).ending().unwrap();
        assert_eq!(ending, b"a a".map(u32::from));
    }
}

#[test]
fn a_grammar_with_no_findable_ending_says_so_and_still_runs() {
    let grammar = Grammar::lark("start: body \"!\"\nbody[max_tokens=3]: /a*/").unwrap();
    let mut matcher = matcher(&Vocabulary::bytes(), &grammar, Engine::Auto);
    assert_eq!(matcher.set_budget(Some(9)).unwrap_err().kind(), ErrorKind::Unsupported);
    assert!(feed(&mut matcher, "aa!") && matcher.is_accepting());
}

#[test]
fn a_carriage_return_ends_a_line_unless_it_is_in_a_pattern() {
    let source = "start: \"a\" // first\r | b # second\r\n | \"d\"\rb: /b\rc/\r";
    let grammar = Grammar::builder().dialect(Dialect::Llguidance).lark(source).unwrap();
    assert!(["a", "b\rc", "d"].iter().all(|text| matches(&grammar, text)));
    let python = Grammar::builder().dialect(Dialect::Python);
    assert!(matches(&python.lark("start: \"a\" // first\r | \"b\"\r").unwrap(), "b"));
    let error = Grammar::lark("start: a # first\ra: missing").unwrap_err();
    assert!(error.to_string().starts_with("at line 2"), "{error}");
}
