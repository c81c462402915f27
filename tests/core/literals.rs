//! Special tokens that a grammar names in its literals, or that a marker holds.

use fastrand::Rng;
use serde_json::json;
use tokenmask::{Dialect, Engine, Grammar, Reasoning, TokenId, Vocabulary};

use crate::walks::*;

const OPEN: TokenId = 256;
const CLOSE: TokenId = 257;

fn vocabulary() -> Vocabulary {
    let names = ["<think>", "</think>", "<｜x｜>", "<eos>"].map(Vec::from);
    let builder = Vocabulary::builder((0..=u8::MAX).map(|byte| vec![byte]).chain(names));
    builder.special_tokens(256..259).end_tokens([259]).build().unwrap()
}

/// In `output`, `(`, `)` and `^` stand for the three special tokens.
fn takes(grammar: &Grammar, output: &str) -> bool {
    let token = |byte: u8| {
        b"()^".iter().position(|&it| it == byte).map_or(byte.into(), |at| OPEN + at as u32)
    };
    let [ours, theirs] = ENGINES.map(|engine| {
        let mut matcher = matcher(&vocabulary(), grammar, engine);
        output.bytes().map(token).all(|token| {
            let is_allowed = matcher.compute_mask().unwrap().is_allowed(token);
            assert_eq!(matcher.consume(token).is_ok(), is_allowed);
            is_allowed
        }) && matcher.is_accepting()
    });
    assert_eq!(ours, theirs, "the engines disagree on {output:?}");
    ours
}

/// Each matches `<think>`, some text, `</think>:` and `yes`.
fn grammars() -> Vec<Grammar> {
    let python = Grammar::builder().dialect(Dialect::Python);
    let all = [
        Grammar::gbnf(r#"root ::= "<think>" .* "</think>:" ("yes" | "no")"#),
        Grammar::gbnf("root ::= a \"yes\"\na ::= \"\\x3Cthink>\" b\nb ::= [^<] b | \"</think>:\""),
        Grammar::regex(r"<think>[^<]*<\/think>:(yes|no)"),
        python.regex(r"<think>.*?</think>:yes"),
        Grammar::lark(r#"start: "<think>" /[a-z ]+/ "</think>:" ("yes" | "no")"#),
        Grammar::lark(r"start: /<think>[a-z ]*<\/think>:yes/"),
        Grammar::lark("start: OPEN /[^<]*/ \"</think>:\" \"yes\"\nOPEN: \"<think>\" // its own"),
        Grammar::lark("start: \"<think>\" /[a-z ]*/ \"</think>\" \":yes\"\n%ignore \"-\""),
        Grammar::lark("start: \"<think>\" /[a-z ]+/ \"</think>:\" \"yes\"\n%ignore \"_\""),
        python
            .lark("start: OPEN /[a-z ]+/ \"</think>:\" \"yes\"\nOPEN: \"<think>\"\n%ignore \"_\""),
    ];
    all.map(Result::unwrap).into()
}

#[test]
fn a_literal_matches_the_token_or_its_spelling_and_free_text_does_not() {
    for (index, grammar) in grammars().iter().enumerate() {
        for output in ["(a b):yes", "<think>a b):yes", "(a b</think>:yes"] {
            assert!(takes(grammar, output), "{index}: {output}");
        }
        for output in ["(a(b):yes", "(a^):yes", "(a):):yes", "(a)_:yes", "(a)yes", ")a):yes"] {
            assert!(!takes(grammar, output), "{index}: {output}");
        }
    }
}

#[test]
fn an_output_with_such_tokens_is_one_of_the_grammars_texts() {
    let repeated = Grammar::regex(r"<(think><|/think>a?<){2,4}\|").unwrap();
    let mut with_tokens = 0;
    for (index, grammar) in grammars().into_iter().chain([repeated]).enumerate() {
        for seed in 0..12 {
            let mut rng = Rng::with_seed(seed);
            let mut matcher = matcher(&vocabulary(), &grammar, Engine::Auto);
            matcher.set_budget(Some(40)).unwrap();
            while !matcher.is_finished() {
                let special =
                    allowed(&mut matcher).into_iter().find(|&it| it >= OPEN && rng.bool());
                let token = special.unwrap_or_else(|| pick(&mut matcher, &mut rng));
                matcher.consume(token).unwrap();
            }
            with_tokens += usize::from(matcher.tokens().contains(&CLOSE));
            assert!(matches(&grammar, &text_of(&matcher)), "{index}: {:?}", text_of(&matcher));
        }
    }
    assert!(with_tokens > 60, "{with_tokens}");
}

#[test]
fn classes_json_strings_and_end_tokens_stay_text() {
    let tags = Grammar::regex("<[a-z]+>|!<think>").unwrap();
    assert!(takes(&tags, "!(") && !takes(&tags, "("));
    assert!(takes(&Grammar::gbnf(r#"root ::= "<\uff5cx\uff5c>""#).unwrap(), "^"));
    let ignoring = Grammar::lark("start: /a*/ \"</think>:\"\n%ignore \"_\"").unwrap();
    assert!(takes(&ignoring, "a</think>:") && !takes(&ignoring, "a)_:"));
    let end = Grammar::regex("<eos>a").unwrap();
    assert_eq!(allowed(&mut matcher(&vocabulary(), &end, Engine::Auto)), [u32::from(b'<')]);

    let schema = json!({"anyOf": [{"const": "<think>"}, {"type": "string", "minLength": 9}]});
    assert!(!takes(&Grammar::json_schema(&schema).unwrap(), "\"(\""));
    for before in ["", "/a*/"] {
        let lark = Grammar::lark(&format!("start: {before} \"</think>\" %json {schema}")).unwrap();
        assert!(takes(&lark, ")\"<think>\"") && !takes(&lark, ")\"(\""), "{before}");
    }
}

#[test]
fn a_grammar_around_another_keeps_its_literal_tokens() {
    let inner = Grammar::lark("start: \"<think>\" /[a-z]+/").unwrap();
    assert!(takes(&inner.lazy("=", &vocabulary()).unwrap(), "a=(b"));
}

#[test]
fn reasoning_closes_only_at_its_whole_marker() {
    let after = |close| {
        let reasoning = Reasoning::new("<think>", close);
        Grammar::choice(["yes"]).unwrap().after_reasoning(&reasoning, &vocabulary()).unwrap()
    };
    let by_token = after("</think>:");
    assert!(takes(&by_token, "(</think> is a tag):yes") && !takes(&by_token, "(a</think>:yes"));
    for (close, written) in [("\nAnswer: ", "Answer: "), ("\n</think>", ")")] {
        assert!(takes(&after(close), &format!("(x\n{written}yes")));
        assert!(!takes(&after(close), &format!("(x{written}yes")));
    }
}
