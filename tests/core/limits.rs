//! Large and hostile grammars, each on a thread with a small stack.

use tokenmask::{Engine, ErrorKind, Grammar, Limit, Limits};

use crate::extremes::{HOSTILE, LARGE, gbnf, on_small_stack};
use crate::walks::ENGINES;

#[test]
fn large_inputs_work_by_default() {
    on_small_stack(|| {
        for &(name, size, make) in LARGE {
            // llguidance takes quadratic time over a right recursion.
            let engines = if name.contains("right recursion") { &ENGINES[..1] } else { &ENGINES };
            for &engine in engines {
                let outcome = make(size).run(&Grammar::builder(), engine);
                assert_eq!(outcome.unwrap(), Some(true), "{name}, {engine:?}");
            }
        }
    });
}

#[test]
fn hostile_inputs_work_or_meet_a_limit() {
    const MALFORMED: [&str; 2] = ["regex brackets", "schema cycle"];
    on_small_stack(|| {
        for (name, make) in HOSTILE {
            match make().run(&Grammar::builder(), Engine::Auto) {
                Ok(outcome) => assert!(outcome.is_some() && !MALFORMED.contains(name), "{name}"),
                Err(error) if MALFORMED.contains(name) => {
                    assert_eq!(error.kind(), ErrorKind::InvalidGrammar, "{name}")
                }
                Err(error) => {
                    let is_fixed = *name == "Lark chain within the limit";
                    let advice = if is_fixed { "this limit is fixed" } else { "raise this limit" };
                    assert_eq!(error.kind(), ErrorKind::Limit, "{name}: {error}");
                    assert!(error.hint().unwrap().contains(advice), "{name}: {error}");
                }
            }
        }
    });
}

#[test]
fn each_turn_of_an_optional_tail_is_the_same_state() {
    // With a new state for each, the end of the list would have to unwind them all in one step.
    let limits = Limits::default().with(Limit::MaskWork, 2000);
    let list = gbnf("root ::= \"a\" (\",\" root)?", "a,".repeat(5000) + "a");
    assert_eq!(list.run(&Grammar::builder().limits(limits), Engine::Auto).unwrap(), Some(true));
}

#[test]
fn each_limit_is_named_and_can_be_raised() {
    let source = "root ::= ((x{30})) \"some text\"\nx ::= \"a\" | \"(\" root";
    let input = gbnf(source, "a".repeat(30) + "some text");
    let quote = serde_json::json!({"x-quote": true, "x-source": "some text"});
    for &limit in Limit::ALL {
        let run = |value| {
            let builder = Grammar::builder().limits(Limits::default().with(limit, value));
            match limit {
                Limit::QuotedBytes => builder.json_schema(&quote).map(|_| Some(true)),
                Limit::ChoiceBytes => builder.choice(["yes", "no"]).map(|_| Some(true)),
                _ => input.run(&builder, Engine::Auto),
            }
        };
        let error = run(1).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert_eq!(error.limit(), Some(limit), "{error}");
        assert!(!error.to_string().contains("--"), "{error}");
        assert_eq!(run(u64::MAX).unwrap(), Some(true));
    }
}
