//! Large and hostile grammars, each on a thread with a small stack.

use tokenmask::{Engine, ErrorKind, Grammar, Limit, Limits, Result, Vocabulary};

use crate::walks::*;

fn on_a_small_stack(work: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(work).unwrap().join().unwrap();
}

/// Computes each mask on the way through `text`, and says whether it matches.
fn run(grammar: Result<Grammar>, engine: Engine, text: &str) -> Result<bool> {
    let mut matcher =
        tokenmask::Matcher::builder(&Vocabulary::bytes(), &grammar?).engine(engine).build()?;
    for byte in text.bytes() {
        if !matcher.compute_mask()?.is_allowed(byte.into()) {
            return Ok(false);
        }
        matcher.consume(byte.into())?;
    }
    matcher.ending().map(|_| matcher.is_accepting())
}

/// `rule(i)` for each link, then `last`.
fn chain(links: usize, rule: impl Fn(usize) -> String, last: String) -> String {
    (0..links).map(|index| rule(index) + "\n").chain([last]).collect()
}

fn gbnf_chain(links: usize, body: impl Fn(&str) -> String) -> String {
    let rule = |index| format!("r{index} ::= {}", body(&format!("r{}", index + 1)));
    format!("root ::= r0\n{}", chain(links, rule, format!("r{links} ::= \"z\"")))
}

fn lark_chain(links: usize, name: &str) -> String {
    let rule = |index| format!("{name}{index}: \"a\" {name}{}", index + 1);
    format!("start: {name}0\n{}", chain(links, rule, format!("{name}{links}: \"z\"")))
}

#[test]
fn large_inputs_work_by_default() {
    on_a_small_stack(|| {
        let chained = "a".repeat(2000) + "z";
        let list = "a,".repeat(19_999) + "a";
        let nested = "[".repeat(1000) + &"]".repeat(1000);
        let cases = [
            (Grammar::gbnf(&gbnf_chain(2000, |next| format!("\"a\" {next}"))), chained.as_str()),
            (
                Grammar::gbnf(&gbnf_chain(2000, |next| format!("\"a\" {next} | \"(\" root"))),
                &chained,
            ),
            (Grammar::lark(&lark_chain(2000, "r")), &chained),
            (Grammar::lark(&lark_chain(2000, "T")), &chained),
            (Grammar::builtin("json"), &nested),
        ];
        for (grammar, text) in cases {
            for engine in ENGINES {
                assert!(run(grammar.clone(), engine, text).unwrap());
            }
        }
        for source in [
            "root ::= \"a\" (\",\" root)?",
            "%llguidance {}\nstart: list\nlist: \"a\" \",\" list | \"a\"",
        ] {
            assert!(run(Grammar::parse(source), Engine::Auto, &list).unwrap());
        }
    });
}

#[test]
fn hostile_inputs_work_or_meet_a_limit() {
    on_a_small_stack(|| {
        let many = "a".repeat(3000);
        let (open, close) = ("(".repeat(100_000), ")".repeat(100_000));
        let gbnf = |source: &str| Grammar::gbnf(source);
        let cases = [
            (gbnf(&format!("root ::= {open}\"z\"{close}")), "z"),
            (gbnf(&format!("root ::= \"z\"{}", "{1,2}?".repeat(50_000))), "z"),
            (gbnf(&gbnf_chain(100_000, str::to_string)), "z"),
            (gbnf(&gbnf_chain(100_000, |next| format!("{next} | \"y\" root"))), "yz"),
            (gbnf(&gbnf_chain(100_000, |next| format!("{next} \"a\"?"))), "za"),
            (gbnf(&gbnf_chain(64, |next| format!("{next} {next}"))), "z"),
            (gbnf(&gbnf_chain(64, |next| format!("{next}? {next}?"))), "zzzzzzzz"),
            (gbnf("root ::= \"a\"{0,4294967295}"), &many),
            (gbnf("root ::= \"a\"{4294967295}"), "a"),
            (gbnf("root ::= x{0,4294967295}\nx ::= (\"a\" | \"(\" x \")\")?"), "aaa"),
            (gbnf("root ::= (((\"a\"{2,1000}){2,1000}){2,1000}){2,1000}"), &many[..64]),
            (gbnf("root ::= x{1000}\nx ::= (y{1000}){1000}\ny ::= \"a\" | \"(\" y"), "a"),
            (Grammar::regex("(a|b)*a(a|b){200}"), &many),
            (Grammar::regex(r"(\w{1,1000}){1000}"), &many[..1000]),
            (Grammar::lark(&lark_chain(100_000, "r")), "a"),
        ];
        for (index, (grammar, text)) in cases.into_iter().enumerate() {
            match run(grammar, Engine::Auto, text) {
                Ok(matched) => assert!(matched, "case {index}"),
                Err(error) => assert!(
                    error.kind() == ErrorKind::Limit && error.hint().unwrap().contains("--limit"),
                    "case {index}: {error}"
                ),
            }
        }
        assert!(Grammar::regex(&format!("{open}z{close}")).is_err());
        assert!(Grammar::lark(&format!("start: {open}\"z\"{close}")).is_err());
    });
}

#[test]
fn each_turn_of_an_optional_tail_is_the_same_state() {
    // With a new state for each, the end of the list would have to unwind them all in one step.
    let limits = Limits::default().with(Limit::MaskWork, 2000);
    let grammar = Grammar::builder().limits(limits).gbnf("root ::= \"a\" (\",\" root)?");
    assert!(run(grammar, Engine::Auto, &("a,".repeat(5000) + "a")).unwrap());
}

#[test]
fn each_limit_is_named_and_can_be_raised() {
    let source = "root ::= ((x{30})) \"some text\"\nx ::= \"a\" | \"(\" root";
    let text = "a".repeat(30) + "some text";
    for &limit in Limit::ALL {
        let with =
            |value| Grammar::builder().limits(Limits::default().with(limit, value)).gbnf(source);
        let error = run(with(1), Engine::Auto, &text).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Limit);
        assert!(error.hint().unwrap().contains(&format!("--limit {limit}=N")), "{error}");
        assert!(run(with(u64::MAX), Engine::Auto, &text).unwrap());
    }
}
