//! XGrammar's EBNF, judged by XGrammar.

use fastrand::Rng;
use tokenmask::{ErrorKind, Grammar, Matcher, Vocabulary};

use crate::judge::{Trial, all_texts, compare, verdicts};

fn trial(source: &str, texts: &[String]) -> Trial {
    Trial::new("gbnf", source, Grammar::gbnf(source), texts.to_vec())
}

#[test]
fn each_piece_of_syntax_means_what_it_does_in_xgrammar() {
    let sources = [
        r#"root ::= "\'" | "\?\/" | "\a\b\f\v\e" | "\x61\xA" | "\x4e2d""#,
        r"root ::= [a\^\$\.\*\+\?\(\)\{\}\|\/]+ [^]",
        "root\n  ::= \"a\" # note\n  x.y\n  | \"b\"\n  *\n\nx.y ::= [ab]{1,-1} ()",
        "root ::= x \".\" x\nx ::= \"a\"+ (=\".\" \"a\")",
        "root ::= x \"b\"*\nx[lazy] ::= [ab]* \"ab\"",
        "root ::= x y\nx[lazy, capture=\"one\"] ::= \"a\"*\ny[lazy] ::= [ab]+",
        r#"root ::= Regex("a.\\s?b*")"#,
        r#"root ::= Regex("A.", flags="i")"#,
        r#"root ::= Regex("a.*", json_string=true)"#,
        r#"root ::= Substring("a", "b.", "a")"#,
        r#"root ::= TagDispatch(excludes=("ab",)) "ab""#,
    ];
    let texts = all_texts(&["a", "b", ".", "\n", "'"], 4);
    assert_eq!(compare(&sources.map(|source| trial(source, &texts))).grammars, sources.len());
}

#[test]
fn random_dispatches_match_what_they_do_in_xgrammar() {
    let source = |seed| {
        let rng = &mut Rng::with_seed(seed);
        // XGrammar misses a tag in the middle of a longer one, so these have none there.
        let mut tags = ["aa", "ab", "ba", "<a>", "<b>", "<<", "b>>", "a<a>"];
        rng.shuffle(&mut tags);
        let count = rng.usize(1..7);
        let pair = |tag: &&str| format!("(\"{tag}\", {}), ", rng.choice(["x", "y"]).unwrap());
        let pairs: String = tags[..count].iter().map(pair).collect();
        let excludes = rng.choice(["", "\"bb\",", "\"><\", \"bb\""]).unwrap();
        format!(
            "root ::= TagDispatch({pairs}loop_after_dispatch={}, excludes=({excludes}))\n\
             x ::= \">\"\ny ::= \"a\"? \"b\"",
            rng.bool()
        )
    };
    let texts = all_texts(&["a", "b", "<", ">"], 5);
    let tally = compare(&Vec::from_iter((0..30).map(|seed| trial(&source(seed), &texts))));
    assert!(tally.grammars == 30 && tally.accepted > 5000 && tally.rejected > 5000, "{tally:?}");
}

#[test]
fn what_llama_cpp_reads_keeps_its_meaning() {
    let grammar =
        Grammar::gbnf("root ::= a.a [^] \"\\x41B\" Token\na ::= \"a\"\nToken ::= \"!\"").unwrap();
    assert_eq!(verdicts(&grammar, &["a-aAB!", "aaAB!"]), [true, false]);
}

#[test]
fn token_macros_match_whole_tokens() {
    let vocabulary =
        Vocabulary::builder(["a", "b", "c", "d", "<end>"]).end_tokens([4]).build().unwrap();
    let source = "root ::= Token(0, 1) ExcludeToken(0, 1) TokenTagDispatch((2, x), excludes=(3,))\nx ::= \"d\"";
    let mut matcher = Matcher::new(&vocabulary, &Grammar::gbnf(source).unwrap()).unwrap();
    for (allowed, token) in
        [(&[0, 1][..], 0), (&[2, 3], 3), (&[0, 1, 2, 4], 2), (&[3], 3), (&[0, 1, 2, 4], 4)]
    {
        assert_eq!(Vec::from_iter(matcher.compute_mask().unwrap().iter()), allowed);
        matcher.consume(token).unwrap();
    }
}

#[test]
fn what_is_not_enforced_is_named() {
    let grammar = Grammar::gbnf("root ::= x \"!\" (=\"a\")\nx ::= \"a\" (=\"!\")").unwrap();
    assert_eq!(grammar.warnings().len(), 1);
    assert!(
        grammar.warnings()[0]
            .to_string()
            .starts_with("at line 1, column 16: `(=…)` is only a hint")
    );
    for (source, kind, place) in [
        ("root[max_tokens=3] ::= \"a\"", ErrorKind::Unsupported, "line 1, column 6"),
        ("root[lazy] ::= \"a\" root?", ErrorKind::Unsupported, "line 1, column 6"),
        (
            "root ::= TagDispatch((\"a\", x), stop_eos=true)\nx ::= \"a\"",
            ErrorKind::InvalidGrammar,
            "line 1, column 10",
        ),
        ("root ::= a.b\n  missing\na.b ::= \"a\"", ErrorKind::InvalidGrammar, "line 2, column 3"),
        ("root ::= \"a\" Regex(\"(a)\\\\1\")", ErrorKind::Unsupported, "line 1, column 14"),
    ] {
        let error = Grammar::gbnf(source).unwrap_err();
        assert_eq!(
            (error.kind(), error.place().unwrap().to_string().as_str()),
            (kind, place),
            "{error}"
        );
        assert!(error.hint().is_some(), "{error}");
    }
}
