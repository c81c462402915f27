//! Python's patterns, judged by `re.fullmatch`.

use fastrand::Rng;
use tokenmask::ErrorKind;

use crate::judge::{Trial, all_texts, compare};
use crate::python;
use crate::random_pattern::random_pattern;

fn trial(pattern: &str, texts: Vec<String>) -> Trial {
    Trial::new("regex", pattern, python().regex(pattern), texts)
}

#[test]
fn random_patterns_match_what_they_do_in_python() {
    let texts = all_texts(&["a", "b", " ", "\n"], 4);
    let pattern = |seed| random_pattern(&mut Rng::with_seed(seed), 0);
    let tally = compare(&Vec::from_iter((0..600).map(|seed| trial(&pattern(seed), texts.clone()))));
    assert!(tally.grammars > 590 && tally.accepted > 5000, "{tally:?}");
}

#[test]
fn each_piece_of_syntax_means_what_it_does_in_python() {
    let patterns = [
        "a{",
        "a{}",
        "a{,}",
        "a{1,x}",
        "{a}",
        "[]a]+",
        "[^]a]",
        "[a-]",
        "[[:alpha:]]",
        "[a&&b]",
        "[--a]",
        r"[\b]",
        r"\0",
        r"\141",
        r"[\7\55]",
        r"\a\x61\u0061\U00000061",
        r"\-\é",
        "(?P<name>a)b",
        "a(?#note)*",
        "(?x) a b # note\n {2} [ ]",
        "(?s).",
        "(?i)k",
        "(?i)[h-j]",
        "(?i)[^s]",
        "(?ai)k",
        "(?i:a)a",
        "(?i)a(?-i:a)",
        r"(?a)\w\s?",
        r"(?a:\b)é",
        r"\w",
        r"\W",
        r"\d",
        r"\s",
        r"[^\W\d]",
        "a$\n",
        r"\B",
        r"(?:(?!ab).)*",
        r"(?=.*a)(?=.*b).{2,500}",
    ];
    let pieces = ["a", "A", "b", "{", "}", "]", "&", "-", " ", "\n"];
    let mut texts = all_texts(&pieces, 3);
    let odd = "\0\x07\x08\x1C\u{85}\u{FEFF}é²Ⅷ٣_‿\u{301}KſSİı";
    texts.extend(odd.chars().map(String::from));
    let tally = compare(&patterns.map(|pattern| trial(pattern, texts.clone())));
    assert_eq!(tally.grammars, patterns.len());
}

#[test]
fn a_refusal_names_the_construct_and_its_place() {
    for (pattern, kind, column, words) in [
        (r"(a)\1", ErrorKind::Unsupported, 4, "back-reference"),
        ("(?P<q>a)(?P=q)", ErrorKind::Unsupported, 9, "back-reference"),
        ("a(?>b)", ErrorKind::Unsupported, 2, "atomic group"),
        ("(ab)++", ErrorKind::Unsupported, 5, "possessive"),
        ("(a)?(?(1)b)", ErrorKind::Unsupported, 5, "conditional"),
        (r"\N{DASH}", ErrorKind::Unsupported, 1, "by name"),
        ("a(?i)b", ErrorKind::InvalidGrammar, 2, "flags"),
    ] {
        let error = python().regex(pattern).unwrap_err();
        assert_eq!(
            error.place().unwrap().to_string(),
            format!("line 1, column {column}"),
            "{error}"
        );
        assert!(
            error.kind() == kind && error.message().contains(words) && error.hint().is_some(),
            "{error}"
        );
    }
}
