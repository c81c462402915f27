//! Plants bugs in the ready grammars, and counts how many `diff` and `check` find.
//!
//! A bug that is too strict or too loose is found if `diff` gives a text that only the right side accepts, and
//! llguidance's engine confirms that. An ambiguous one is found if `check` has a finding of ambiguity that the clean
//! grammar lacks. An argument is the seed.

use std::ops::Range;

use tokenmask::testing::{diff, find_mismatch, lint};
use tokenmask::{Engine, Grammar, GrammarKind, Matcher, Result, Vocabulary};

/// How many bugs of each kind go into each grammar, one at a time.
const BUGS: usize = 5;

#[derive(Clone, Copy, Debug)]
enum Bug {
    TooStrict,
    TooLoose,
    Ambiguous,
}

/// A stretch of the source, and what takes its place.
type Edit = (Range<usize>, String);

struct Source {
    text: &'static str,
    /// The names, literals, classes and signs on the right of each rule.
    rules: Vec<Vec<Range<usize>>>,
}

impl Source {
    /// Each rule of a ready grammar is on a line of its own. Lark's terminals are left as they are.
    fn new(text: &'static str, kind: GrammarKind) -> Self {
        let (mut rules, mut at) = (Vec::new(), 0);
        for line in text.split_inclusive('\n') {
            let sign = if kind == GrammarKind::Lark { ":" } else { "::=" };
            if let Some(name) = line.find(sign).filter(|_| line.starts_with(char::is_lowercase)) {
                rules.push(tokens(text, at + name + sign.len()..at + line.trim_end().len()));
            }
            at += line.len();
        }
        Self { text, rules }
    }

    fn edits(&self, bug: Bug) -> Vec<Edit> {
        let mut edits = Vec::new();
        for rule in &self.rules {
            let word = |at: usize| rule.get(at).map_or("", |span| &self.text[span.clone()]);
            let is_item =
                |at| word(at).starts_with(|it: char| it.is_alphabetic() || "\"[/".contains(it));
            let is_count = |at| word(at).starts_with(['?', '*', '+', '{']);
            for (at, span) in rule.iter().cloned().enumerate() {
                let mut replace = |span, new: &str| edits.push((span, new.to_owned()));
                let is_alternative = is_item(at + 1) && matches!(word(at + 2), "|" | ")" | "");
                match (bug, word(at)) {
                    (Bug::TooStrict, "?") => replace(span, ""),
                    (Bug::TooStrict, "*") => {
                        replace(span.clone(), if at % 2 == 0 { "+" } else { "?" })
                    }
                    (Bug::TooStrict, "+") => replace(span, ""),
                    (Bug::TooStrict, "|") if is_alternative => {
                        replace(span.start..rule[at + 1].end, "")
                    }
                    (Bug::TooLoose, "?" | "+") => replace(span, "*"),
                    (Bug::TooLoose, "|") => replace(span, "| \"~\" |"),
                    (Bug::TooLoose, own) if is_item(at) && !is_count(at + 1) => {
                        replace(span, &format!("{own}?"))
                    }
                    // An alternative that repeats another, but is not written as a copy.
                    (Bug::Ambiguous, "|") if is_alternative => {
                        replace(span, &format!("| ({0} | {0} \"~\") |", word(at + 1)));
                    }
                    (Bug::Ambiguous, "*" | "+" | "?") => {
                        let item =
                            &self.text[rule[item_start(self.text, &rule[..at])].start..span.start];
                        replace(span.end..span.end, &format!(" {item}?"));
                    }
                    _ => {}
                }
            }
        }
        edits
    }
}

fn tokens(text: &str, line: Range<usize>) -> Vec<Range<usize>> {
    let (bytes, mut found, mut at) = (text.as_bytes(), Vec::new(), line.start);
    while at < line.end {
        let (start, first) = (at, bytes[at]);
        at += 1;
        if let Some(kind) = b"\"[/{".iter().position(|&it| it == first) {
            while bytes[at] != b"\"]/}"[kind] {
                at += 1 + usize::from(bytes[at] == b'\\');
            }
            at += 1;
        }
        while first.is_ascii_alphabetic() && bytes[at].is_ascii_alphanumeric() {
            at += 1;
        }
        found.extend((first != b' ').then_some(start..at));
    }
    found
}

/// The index of the token at which the last item of these begins.
fn item_start(text: &str, tokens: &[Range<usize>]) -> usize {
    let mut depth = 0;
    let is_outside = |span: &Range<usize>| {
        depth += i32::from(&text[span.clone()] == ")") - i32::from(&text[span.clone()] == "(");
        depth == 0
    };
    tokens.iter().rposition(is_outside).unwrap_or(0)
}

fn ambiguities(grammar: &Grammar) -> Result<Vec<String>> {
    let findings = lint(grammar)?;
    let messages = findings.iter().map(|finding| finding.message().to_owned());
    Ok(messages
        .filter(|it| it.contains("is ambiguous") || it.contains("repeats the one"))
        .collect())
}

fn accepts(grammar: &Grammar, text: &str) -> Result<bool> {
    let mut matcher =
        Matcher::builder(&Vocabulary::bytes(), grammar).engine(Engine::Llguidance).build()?;
    Ok(find_mismatch(&mut matcher, text)?.is_none())
}

/// `None` if it is proven that the edit has not changed the texts in the intended direction.
fn is_found(bug: Bug, clean: &Grammar, buggy: &Grammar) -> Result<Option<bool>> {
    let (wide, narrow) = match bug {
        Bug::Ambiguous => {
            let rule = |message: &String| message.split('`').nth(1).map(str::to_owned);
            let known = Vec::from_iter(ambiguities(clean)?.iter().map(rule));
            return Ok(Some(ambiguities(buggy)?.iter().any(|it| !known.contains(&rule(it)))));
        }
        Bug::TooStrict => (clean, buggy),
        Bug::TooLoose => (buggy, clean),
    };
    let found = diff(wide, narrow)?;
    let Some(text) = found.only_old else { return Ok((!found.loses_nothing).then_some(false)) };
    assert!(accepts(wide, &text)? && !accepts(narrow, &text)?, "{text:?} is no example");
    Ok(Some(true))
}

fn main() -> Result<()> {
    let seed = std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(1);
    let mut random = fastrand::Rng::with_seed(seed);
    println!("{:10} {:>7} {:>6} {:>10}", "bug", "planted", "found", "no change");
    for bug in [Bug::TooStrict, Bug::TooLoose, Bug::Ambiguous] {
        let mut outcomes = Vec::new();
        for (name, kind, text) in Grammar::builtins() {
            let source = Source::new(text, kind);
            let (clean, mut edits) = (Grammar::compile(kind, text)?, source.edits(bug));
            random.shuffle(&mut edits);
            let mut planted = 0;
            for (span, new) in edits {
                let text = [&source.text[..span.start], &new, &source.text[span.end..]].concat();
                // A grammar that matches nothing is refused, which takes no tool to notice.
                let Ok(buggy) = Grammar::compile(kind, &text) else { continue };
                let outcome = is_found(bug, &clean, &buggy)?;
                if outcome == Some(false) {
                    let line = source.text[..span.start].matches('\n').count();
                    eprintln!("missed, {bug:?}: {}", text.lines().nth(line).unwrap_or_default());
                }
                outcomes.push(outcome);
                planted += usize::from(outcome.is_some());
                if planted == BUGS {
                    break;
                }
            }
            assert!(planted > 0, "no bug of the kind {bug:?} for {name}");
        }
        let count = |wanted| outcomes.iter().filter(|&&outcome| outcome == wanted).count();
        let (found, same) = (count(Some(true)), count(None));
        println!("{:10} {:7} {found:6} {same:10}", format!("{bug:?}"), outcomes.len() - same);
    }
    Ok(())
}
