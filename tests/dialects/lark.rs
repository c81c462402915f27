//! Python's Lark, judged by the `lark` package.

use fastrand::Rng;
use tokenmask::testing::{lint, unreached};
use tokenmask::{Engine, ErrorKind, Grammar, Matcher, Reasoning, Vocabulary};

use crate::judge::{Trial, all_texts, compare, matches, verdicts};
use crate::python;
use crate::random_pattern::random_pattern;

fn trial(source: &str, texts: &[String]) -> Trial {
    Trial::new("lark", source, python().lark(source), texts.to_vec())
}

/// Lark whose terminals often run into each other, and into what is ignored.
fn random_lark(rng: &mut Rng) -> String {
    const TERMINALS: [&str; 12] = [
        r#""a""#, r#""b""#, r#""ab""#, r#"" ""#, "/a+/", "/[ab]+/", "/a(bb)?/", "/b.*?b/",
        r"/a\b/", "A", "A", "B",
    ];
    let item = |rng: &mut Rng| {
        let terminal = rng.choice(TERMINALS).unwrap();
        let item = match rng.usize(..10) {
            0..2 => rng.choice(["start", "x", "y"]).unwrap().to_owned(),
            2 => format!("pair{{{terminal}, x}}"),
            3 => format!("({terminal} | {})", rng.choice(TERMINALS).unwrap()),
            _ => terminal.to_owned(),
        };
        item + rng.choice(["", "", "", "", "", "", "?", "*", "+", "~2", "~0..3"]).unwrap()
    };
    let sequence =
        |rng: &mut Rng| (0..rng.usize(1..4)).map(|_| item(rng)).collect::<Vec<_>>().join(" ");
    let rules =
        ["start", "x", "y"].map(|name| format!("{name}: {} | {}\n", sequence(rng), sequence(rng)));
    let ignored =
        ["", "", "%ignore \" \"", "%ignore / +/", "%ignore \" \"\n%ignore /b[^ ]*/", "%ignore B"];
    format!(
        "{}pair{{one, two}}: one [two one]\nA: /{}/ /./\nB: \"b\" (\"a\" | \"ab\" | /{}/)\n{}\n",
        rules.concat(),
        random_pattern(rng, 1),
        random_pattern(rng, 1),
        rng.choice(ignored).unwrap()
    )
}

#[test]
fn random_grammars_match_what_they_do_in_python() {
    let texts = all_texts(&["a", "b", " "], 4);
    let source = |seed| random_lark(&mut Rng::with_seed(seed));
    let tally = compare(&Vec::from_iter((0..150).map(|seed| trial(&source(seed), &texts))));
    assert!(tally.grammars > 80 && tally.accepted > 2000 && tally.rejected > 2000, "{tally:?}");
}

/// What follows the terminal can match any rest, but only after a `b`. So the verdicts show where
/// the terminal's match ends.
#[test]
fn a_terminal_ends_where_its_first_match_does() {
    let texts = all_texts(&["a", "b", " "], 5);
    let source = |seed| {
        let pattern = random_pattern(&mut Rng::with_seed(seed), 0);
        format!("start: \" \"? /.(?:{pattern})/ /b.*/s?\n")
    };
    let tally = compare(&Vec::from_iter((0..200).map(|seed| trial(&source(seed), &texts))));
    assert!(tally.grammars > 195 && tally.accepted > 5000, "{tally:?}");
}

#[test]
fn the_standard_terminals_match_what_they_do_in_python() {
    let numbers = all_texts(&["0", "1", ".", "e", "-", "_"], 4);
    let strings = all_texts(&["\"", "'", "\\", "r", "\n"], 4);
    let others = all_texts(&["a", "Z", "1", " ", "\r", "\n", "#", "/", "*", "-"], 3);
    let groups = [
        ("common", "INT SIGNED_INT DECIMAL FLOAT SIGNED_FLOAT NUMBER SIGNED_NUMBER", &numbers),
        (
            "common",
            "DIGIT HEXDIGIT LETTER LCASE_LETTER UCASE_LETTER WORD CNAME WS WS_INLINE",
            &others,
        ),
        ("common", "CR LF NEWLINE SH_COMMENT CPP_COMMENT C_COMMENT SQL_COMMENT", &others),
        ("common", "ESCAPED_STRING", &strings),
        ("unicode", "WS WS_INLINE", &others),
        (
            "python",
            "DEC_NUMBER HEX_NUMBER OCT_NUMBER BIN_NUMBER FLOAT_NUMBER IMAG_NUMBER",
            &numbers,
        ),
        ("python", "STRING LONG_STRING", &strings),
        ("python", "NAME COMMENT _NEWLINE", &others),
        ("lark", "RULE TOKEN REGEXP OP _NL COMMENT", &others),
        ("lark", "STRING", &strings),
    ];
    let mut trials = Vec::new();
    for (module, names, texts) in groups {
        for name in names.split(' ') {
            trials.push(trial(&format!("start: T \"1\"?\n%import {module}.{name} -> T"), texts));
        }
    }
    // These are as wide as each other, so the length of their patterns decides their order.
    trials.push(trial("start: T\nT: WORD | CNAME\n%import common (WORD, CNAME)", &others));
    trials.push(trial("start: T\nT: WORD | /[a-zA-Z0-9]{1,}/\n%import common.WORD", &others));
    assert_eq!(compare(&trials).grammars, trials.len());
}

#[test]
fn each_piece_of_syntax_means_what_it_does_in_python() {
    let sources = [
        r#"start: "\\" | "\"" | "\a" | "\x61\u0062" | "\\\"" | "\\\\""#,
        r#"start: /\x2e/ /\\"/ | /\/\\/"#,
        "start: \"a\"i /b/i\n",
        "start: /a # note\n b/x",
        "start: T\nT: /a|b/ \"/\"",
        "start: T \"b\"\nT: \"a\" | \"ab\"",
        "start: T\nT: (\"a\"..\"b\")~1..2 [\"/\"]",
        "?start.-1: a -> one\n\n  // note\n  | \"b\" \\\n \"b\"\n!a:\n | \"a\"",
        "start: twice{maybe, \"a\"}\ntwice{f, x}: f{x} \"b\" f{x}\nmaybe{x}: x?",
        "start: list{\"a\"}\nlist{x}: x | x \"/\" list{x}",
        "start: T+\nT: \"a\"\n%extend T: \"b\" \"/\"\n%extend start: \"/\"",
        "start: INT\n%import common (INT, DIGIT)\n%extend DIGIT: \"a\"",
        "start: INT DIGIT?\n%import common (INT, DIGIT)\n%override DIGIT: \"a\"",
        "start: \"a\"*\n%ignore \"/\" \"b\"",
        "start: /[ab]{1,40}/ \"/\" | /a{30,50}/ /a+/",
        "start: (\"a\" | /b+/)~2..3",
        "start: \"a\" [X \"b\"]\n%declare X Y",
    ];
    let texts = all_texts(&["a", "A", "b", "\\", "\"", "/"], 3);
    assert_eq!(compare(&sources.map(|source| trial(source, &texts))).grammars, sources.len());
}

#[test]
fn a_file_may_have_a_byte_order_mark_and_crlf() {
    let source = "\u{FEFF}// note\r\nstart: \"a\" \\\r\n  B\r\n  | \"c\" # note\r\n\r\nB: /b/\r\n";
    assert_eq!(verdicts(&python().lark(source).unwrap(), &["ab", "c", "a"]), [true, true, false]);
}

#[test]
fn files_are_imported_only_from_the_given_folder() {
    let folder = tempfile::tempdir().unwrap();
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    write("pair.lark", "pair: item \"=\" item\nitem: INT\n%import common.INT\n%ignore \" \"");
    write("loop.lark", "%import .loop.a");
    write("broken.lark", "a: \"a\"\nb: (");
    let builder = python().import_folder(folder.path());
    let source = "start: pair item\nitem: \"!\"\n%import .pair.pair";
    assert_eq!(
        verdicts(&builder.lark(source).unwrap(), &["1=2!", "!=!!", "1 = 2!"]),
        [true, false, false]
    );
    assert!(python().lark(source).unwrap_err().message().contains("pair.lark was not found"));

    write("pair.lark", "pair: \"new\"");
    assert!(matches(&builder.lark(source).unwrap(), "new!"));
    assert!(builder.lark("start: a\n%import .loop.a").unwrap_err().to_string().contains("itself"));
    let error = builder.lark("start: a\n%import .broken.a").unwrap_err().to_string();
    assert!(
        error.starts_with("at line 2, column 1: in broken.lark, at line 2, column 5"),
        "{error}"
    );
}

#[test]
fn a_refusal_has_a_place_and_a_hint() {
    for (source, place, words) in [
        ("start: 'a'", "line 1, column 8", "double quotes"),
        ("start: \"a\"{2}", "line 1, column 11", "item~2"),
        ("start: NUMBER", "line 1, column 8", "%import common.NUMBER"),
        ("start: itme\nitem: \"a\"", "line 1, column 8", "did you mean `item`"),
        ("start: A\nA: /a*/", "line 2, column 1", "empty text"),
        ("start: A\nA: \"a\" A", "line 2, column 1", "refers to itself"),
        ("start: A\nA: start", "line 2, column 4", "used in a terminal"),
        ("start: \"a\"\nstart: \"b\"", "line 2, column 1", "%override"),
        ("start: /(a)\\1/", "line 1, column 8", "back-reference"),
        ("start: t{\"a\", \"b\"}\nt{x}: x", "line 1, column 8", "it takes 1"),
        ("start: test\n%import python.test", "line 1, column 8", "not one of the terminals"),
        ("start: /a+/ \"a\"", "line 1, column 1", "no text matches"),
    ] {
        let error = python().lark(source).unwrap_err();
        assert_eq!(error.place().unwrap().to_string(), place, "{error}");
        assert!(error.to_string().contains(words) && error.hint().is_some(), "{error}");
    }
}

#[test]
fn runaway_grammars_are_refused_by_a_limit() {
    let doubling: String = (0..60).map(|n| format!("T{n}: T{0} T{0}\n", n + 1)).collect();
    for source in [
        format!("start: T0\n{doubling}T60: \"a\""),
        "start: t{\"a\"}\nt{x}: x | t{t{x}}".to_owned(),
        "start: /(a|b)*a(a|b){40}/".to_owned(),
        "start: /((a{1,999}){1,999}){1,999}/".to_owned(),
        format!("start: {}\"a\"{}", "(".repeat(100_000), ")".repeat(100_000)),
    ] {
        let limits = tokenmask::Limits::default().with(tokenmask::Limit::CompileWork, 2_000_000);
        assert_eq!(python().limits(limits).lark(&source).unwrap_err().kind(), ErrorKind::Limit);
    }
}

const QUERY: &str = r#"start: "get" NAME ("and" NAME)* [limit] | INDENT
limit: "top" INT
spare: "x"
NAME: /[a-z]{1,8}/
%declare INDENT
%import common.INT
%ignore " "
"#;

#[test]
fn it_has_all_that_gbnf_has() {
    let grammar = python().lark(QUERY).unwrap();
    let texts = ["get a and b top 3", "get aand b", "get a top", "get"];
    let expected = [true, false, false, false];
    assert_eq!(verdicts(&grammar, &texts), expected);
    assert_eq!(verdicts(&Grammar::gbnf(&grammar.to_gbnf().unwrap()).unwrap(), &texts), expected);
    assert_eq!(verdicts(&Grammar::lark(&grammar.to_lark().unwrap()).unwrap(), &texts), expected);

    let bytes = Vocabulary::bytes();
    assert!(matches(&grammar.lazy(">", &bytes).unwrap(), "so > get a"));
    let reasoned = grammar.after_reasoning(&Reasoning::new("<", ">"), &bytes).unwrap();
    assert_eq!(verdicts(&reasoned, &["<hm>get a", "get a"]), [true, false]);
    let mut matcher = Matcher::builder(&bytes, &grammar).engine(Engine::Auto).build().unwrap();
    assert_eq!(matcher.set_budget(Some(2)).unwrap_err().kind(), ErrorKind::Budget);
    matcher.set_budget(Some(5)).unwrap();

    let text = |findings: &[tokenmask::Warning]| {
        findings.iter().map(|one| format!("{one}\n")).collect::<String>()
    };
    assert!(
        text(grammar.warnings()).starts_with("at line 5, column 10: `INDENT` is only declared")
    );
    assert!(
        text(&lint(&grammar).unwrap())
            .starts_with("at line 3, column 1: the rule `spare` is never used")
    );
    let gaps = text(&unreached(&grammar, &["get a"]).unwrap());
    assert!(gaps.contains("`limit`") && !gaps.contains("`NAME`"), "{gaps}");
}
