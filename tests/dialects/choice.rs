//! Which dialect a source is read in.

use tokenmask::testing::Case;
use tokenmask::{Dialect, ErrorKind, Grammar, GrammarKind};

use crate::judge::matches;
use crate::python;

fn notes(grammar: &Grammar) -> String {
    grammar.warnings().iter().map(|warning| format!("{warning}\n")).collect()
}

#[test]
fn what_llguidance_reads_keeps_its_meaning() {
    let source = r#"start: "a" "bd" | "abc""#;
    let grammar = Grammar::lark(source).unwrap();
    assert!(!matches(&grammar, "abd") && grammar.warnings().is_empty());
    assert!(matches(&python().lark(source).unwrap(), "abd"));

    let grammar = Grammar::regex("[a-c&&b]+?").unwrap();
    assert!(!matches(&grammar, "&") && grammar.warnings().is_empty());
    assert!(matches(&python().regex("[a-c&&b]+?").unwrap(), "&"));
}

#[test]
fn what_llguidance_refuses_is_read_as_python_with_a_note() {
    for (kind, source) in
        [(GrammarKind::Lark, "start: A\nA.2: \"a\""), (GrammarKind::Regex, r"\ba{,2}")]
    {
        let grammar = Grammar::compile(kind, source).unwrap();
        assert!(matches(&grammar, "a") && notes(&grammar).contains("read in Python's dialect"));
        assert!(python().compile(kind, source).unwrap().warnings().is_empty());
        assert!(Grammar::builder().dialect(Dialect::Llguidance).compile(kind, source).is_err());
    }
    let error = Grammar::parse("%llguidance {}\nstart: A\nA.2: \"a\"").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::InvalidGrammar);
}

#[test]
fn a_lazy_quantifier_never_turns_greedy_in_silence() {
    let source = r#"start: /".*?"/"#;
    let grammar = Grammar::lark(source).unwrap();
    assert!(notes(&grammar).starts_with("at line 1, column 11: read in Python's dialect"));
    assert!(!matches(&grammar, r#""a"b""#));
    for source in
        [format!("%llguidance {{}}\n{source}"), format!("{source} | %json {{\"const\": 1}}")]
    {
        let grammar = Grammar::lark(&source).unwrap();
        assert!(matches(&grammar, r#""a"b""#) && notes(&grammar).contains("ignores the `?`"));
    }
    let not_lazy = "start: \"*?\" /[*?]\\*?a{2}?/ // *?";
    assert_eq!(notes(&Grammar::lark(not_lazy).unwrap()), "");
}

#[test]
fn the_prefix_and_the_ready_grammars_are_always_llguidances() {
    let grammar = python().lark("%llguidance {}\nstart: %json {}").unwrap();
    assert!(notes(&grammar).contains("read in llguidance's dialect"));
    assert_eq!(notes(&python().builtin("sql").unwrap()), "");
}

#[test]
fn of_two_errors_the_later_is_shown() {
    let error = Grammar::lark("start: A\nA.2: \"a\"\nb: missing").unwrap_err();
    assert!(error.to_string().starts_with("at line 3, column 4: `missing`"), "{error}");
    let error = Grammar::lark("start: %json {}\nb: (").unwrap_err();
    assert!(error.to_string().starts_with("at line 2"), "{error}");
}

#[test]
fn a_case_with_an_unknown_dialect_is_refused() {
    let line = r#"{"name": "a", "kind": "regex", "dialect": "perl", "grammar": "a"}"#;
    assert!(line.parse::<Case>().unwrap_err().message().contains("`dialect` must be"));
}
