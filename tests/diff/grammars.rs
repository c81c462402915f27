//! Other grammars, by their texts.

use fastrand::Rng;
use serde_json::json;
use tokenmask::testing::{Diff, TextSampler, Verdict, diff, find_mismatch};
use tokenmask::{Cancel, ErrorKind, Grammar, GrammarBuilder, Limit, Limits, Matcher, Vocabulary};

use crate::random_gbnf::random_gbnf;
use crate::random_lark::random_lark;
use crate::{assert_none, fault, rounds};

/// With a low limit, a search that finds nothing ends soon.
fn brief() -> GrammarBuilder {
    Grammar::builder().limits(Limits::default().with(Limit::CompileWork, 500_000))
}

fn judge(old: &Grammar, new: &Grammar) -> impl FnMut(&str) -> [bool; 2] + use<> {
    let mut matchers = [old, new].map(|it| Matcher::new(&Vocabulary::bytes(), it).unwrap());
    move |text| matchers.each_mut().map(|matcher| find_mismatch(matcher, text).unwrap().is_none())
}

/// The result, whose examples have been confirmed.
#[track_caller]
fn compare(old: &Grammar, new: &Grammar) -> Diff {
    let found = diff(old, new).unwrap();
    assert_eq!(fault(&found, &[], judge(old, new)), None);
    found
}

/// Every text of up to four of these letters.
fn short_texts() -> Vec<String> {
    let mut texts = vec![String::new()];
    for index in 0..156 {
        texts.extend(["a", "b", "c", " ", "é"].map(|letter| format!("{}{letter}", texts[index])));
    }
    texts
}

/// Longer texts. A walk through a Lark grammar may meet a dead end.
fn samples(grammar: &Grammar) -> Vec<String> {
    let mut sampler = TextSampler::new(grammar).unwrap().max_len(16);
    (0..20).filter_map(|seed| sampler.sample(seed).ok()).collect()
}

/// Replaces one operator or letter, or gives one rule a further alternative from another grammar.
fn changed(source: &str, other: &str, rng: &mut Rng) -> String {
    let edits = [
        ("*", "+"),
        ("*", "?"),
        ("+", "?"),
        ("?", ""),
        ("?", "*"),
        ("\"a", "\"b"),
        ("b\"", "c\""),
        (" | ", " "),
        ("3}", "4}"),
    ];
    let (from, to) = edits[rng.usize(..edits.len())];
    if let Some((at, _)) = rng.choice(Vec::from_iter(source.match_indices(from))) {
        return [&source[..at], to, &source[at + from.len()..]].concat();
    }
    let (mut lines, rule) = (Vec::from_iter(source.lines().map(String::from)), rng.usize(..3));
    let body = other.lines().nth(rule).unwrap().split_once(' ').unwrap().1;
    lines[rule] += &format!(" | {}", body.trim_start_matches("::="));
    lines.join("\n")
}

/// Compares random grammars with changed ones. Gives the share that is decided.
fn decided_share(count: u64, random: fn(&mut Rng) -> String) -> f64 {
    let (texts, mut faults, mut compared, mut decided) = (short_texts(), Vec::new(), 0, 0);
    for seed in 0..rounds(count) {
        let mut rng = Rng::with_seed(seed);
        let old = random(&mut rng);
        let new = changed(&old, &random(&mut rng), &mut rng);
        let (Ok(one), Ok(other)) = (brief().parse(&old), brief().parse(&new)) else { continue };
        let found = diff(&one, &other).unwrap();
        let texts = [texts.clone(), samples(&one), samples(&other)].concat();
        let fault = fault(&found, &texts, judge(&one, &other));
        faults.extend(fault.map(|fault| format!("{old}\n{new}\n{fault}")));
        compared += 1;
        decided += u32::from(found.verdict != Verdict::Unknown);
        if let Some(why) = found.why_unknown {
            println!("{old}\n{new}\n{why}\n");
        }
    }
    assert_none(faults);
    assert!(compared as u64 > rounds(count) / 2, "{compared}");
    println!("{decided} of {compared}");
    f64::from(decided) / f64::from(compared)
}

#[test]
fn random_gbnf_with_one_change() {
    assert!(decided_share(150, random_gbnf) > 0.95);
}

#[test]
fn random_lark_with_one_change() {
    assert!(decided_share(100, random_lark) > 0.6);
}

#[test]
fn regular_grammars_are_compared_exactly() {
    let regex = |pattern| Grammar::regex(pattern).unwrap();
    assert_eq!(compare(&regex("(a*b*)*"), &regex("[ab]*")).verdict, Verdict::Same);
    let found = compare(&regex("x[0-9]{1,500}"), &regex("x[0-9]{1,501}"));
    assert_eq!((found.verdict, found.only_new.unwrap().len()), (Verdict::Wider, 502));
    for source in [
        "root ::= [a-z] (\",\" root)?",
        "root ::= (root \",\")? [a-z]",
        "root ::= [a-z] rest\nrest ::= \",\" root | \"\"",
        "start: /[a-z]/ (\",\" /[a-z]/)*",
    ] {
        let grammar = Grammar::parse(source).unwrap();
        assert_eq!(compare(&grammar, &regex("([a-z],)*[a-z]")).verdict, Verdict::Same, "{source}");
    }
}

#[test]
fn a_change_to_a_ready_grammar_is_decided() {
    let (c, json) =
        (include_str!("../../grammars/c.gbnf"), include_str!("../../grammars/json.gbnf"));
    let sql = include_str!("../../grammars/sql.lark");
    for (source, from, to, verdict) in [
        (c, "{0,39}", "{0,38}", Verdict::Narrower),
        (c, "(block | branch)", "(block | branch | loop)", Verdict::Wider),
        (c, "\"[\" expression \"]\"", "\"[\" operand \"]\"", Verdict::Narrower),
        (
            json,
            "(member (\",\" gap member)*)?",
            "(member (\",\" gap member){0,20})?",
            Verdict::Narrower,
        ),
        (json, "| \"null\"", "| \"nil\"", Verdict::Different),
        (sql, "\"OFFSET\" S COUNT", "\"OFFSET\" S NUMBER", Verdict::Wider),
        (sql, "S value S \"AND\" S value", "S value S \"AND\" S term", Verdict::Narrower),
        (sql, "(\"ASC\" | \"DESC\")", "(\"DESC\" | \"ASC\")", Verdict::Same),
    ] {
        assert!(source.contains(from), "{from}");
        let [old, new] = [source, &source.replace(from, to)].map(|it| Grammar::parse(it).unwrap());
        let found = compare(&old, &new);
        assert_eq!(found.verdict, verdict, "{to}: {found:?}");
    }
}

#[test]
fn many_alternatives_take_linear_work() {
    let tags = String::from_iter((0..500).map(|tag| format!("\"<{tag}>\" root \"</{tag}>\" | ")));
    let [old, new] = ["[a-y]", "[a-z]"].map(|leaf| brief().gbnf(&format!("root ::= {tags}{leaf}")));
    assert_eq!(compare(&old.unwrap(), &new.unwrap()).verdict, Verdict::Wider);
}

#[test]
fn regrouped_rules_are_the_same() {
    let sources = [
        r#"root ::= "x" | "[" (root ("," root)*)? "]""#,
        r#"root ::= "[" "]" | "[" root ("," root)* "]" | "x""#,
        "root ::= \"x\" | \"[\" items? \"]\"\nitems ::= root (\",\" items)?",
        "root ::= \"x\" | \"[\" items? \"]\"\nitems ::= items \",\" root | root",
        "start: \"x\" | list\nlist: \"[\" [start (\",\" start)*] \"]\"",
    ];
    let first = Grammar::parse(sources[0]).unwrap();
    for source in &sources[1..] {
        let found = compare(&first, &Grammar::parse(source).unwrap());
        assert_eq!(found.verdict, Verdict::Same, "{source}: {found:?}");
    }
}

#[test]
fn a_schema_is_the_same_as_its_export() {
    let schema = json!({
        "type": "object",
        "properties": {
            "id": {"type": "string", "pattern": "^[a-z0-9-]+$", "maxLength": 12},
            "age": {"type": "integer", "minimum": 0, "maximum": 130},
            "friends": {"type": "array", "items": {"$ref": "#"}},
        },
        "required": ["id", "age", "friends"],
    });
    let grammar = Grammar::json_schema(&schema).unwrap();
    let gbnf = grammar.to_gbnf().unwrap();
    assert_eq!(compare(&grammar, &Grammar::gbnf(&gbnf).unwrap()).verdict, Verdict::Same);
    let lark = Grammar::lark(&grammar.to_lark().unwrap()).unwrap();
    assert_eq!(compare(&grammar, &lark).verdict, Verdict::Same);
    let spoilt = brief().gbnf(&gbnf.replace("friends\\\"", "fiends\\\"")).unwrap();
    assert!(compare(&grammar, &spoilt).only_old.unwrap().contains("friends"));
}

#[test]
fn rules_prove_nothing_where_a_lexer_or_a_guard_decides() {
    let lark = |source| brief().lark(source).unwrap();
    let found = compare(&lark(r#"start: "a" "bd""#), &lark(r#"start: "a" "bd" | "abc""#));
    assert_eq!((found.only_old.unwrap(), found.only_new.unwrap()), ("abd".into(), "abc".into()));
    let old = lark("start: \"a\" \"c\"? | \"b\"\n%ignore \" \"");
    let new = lark("start: \"a\" | \"a\" \"c\" \"c\"? | \"b\"\n%ignore \" \"");
    assert_eq!(compare(&old, &new).verdict, Verdict::Wider);

    let distinct = brief()
        .json_schema(&json!({"items": {"type": "integer"}, "type": "array", "uniqueItems": true}))
        .unwrap();
    let loose = brief().gbnf(&distinct.to_gbnf_lossy().unwrap().0).unwrap();
    let found = compare(&distinct, &loose);
    assert_eq!((found.verdict, found.only_new.as_deref()), (Verdict::Wider, Some("[0,0]")));
}

#[test]
fn keywords_beside_names_are_no_obstacle_unless_one_can_swallow_the_other() {
    let source = r#"
        start: statement+
        statement: NAME "=" test ";" | "if" test ":" statement ("else" statement)? | "{" statement* "}"
        test: atom ("and" atom)*
        atom: NAME | /[0-9]+/
        NAME: /[a-z]+/
        %ignore " "
    "#;
    let changed = |from, to| {
        compare(&Grammar::lark(source).unwrap(), &Grammar::lark(&source.replace(from, to)).unwrap())
    };
    assert_eq!(changed("statement*", "statement+").verdict, Verdict::Narrower);
    assert_eq!(changed("atom: NAME", "atom: \"(\" test \")\" | NAME").verdict, Verdict::Wider);
    // A name may now come where `and` does, so `a=0andb;` has no keyword any more.
    let found = changed("(\"and\" atom)*", "(\"and\" atom)* (NAME \"!\")?");
    assert!(!found.loses_nothing && found.only_new.is_some(), "{found:?}");
}

#[test]
fn with_no_proof_it_says_how_far_it_looked() {
    // Both have the texts with as many `a`s as `b`s.
    let old = brief().gbnf(r#"root ::= ("a" root "b" | "b" root "a")*"#).unwrap();
    let new = "root ::= (\"a\" b | \"b\" a)*\na ::= \"a\" | \"b\" a a\nb ::= \"b\" | \"a\" b b";
    let new = brief().gbnf(new).unwrap();
    let found = compare(&old, &new);
    assert_eq!((found.verdict, &found.only_old, &found.only_new), (Verdict::Unknown, &None, &None));
    assert!(found.why_unknown.as_ref().unwrap().contains("no example is among"), "{found:?}");
    assert_eq!(diff(&old, &new).unwrap(), found);
    let cancelled = Cancel::after_work(1_000).run(|| diff(&old, &new));
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Cancelled);
}

#[test]
fn tokens_are_compared_by_their_names() {
    let gbnf = |source| Grammar::gbnf(source).unwrap();
    let old = gbnf("root ::= <think> [a-z]* </think>");
    assert_eq!(
        diff(&old, &gbnf("root ::= <think> ([a-m] | [n-z])* </think>")).unwrap().verdict,
        Verdict::Same
    );
    let found = diff(&old, &gbnf("root ::= <think> [a-z]+ </think>")).unwrap();
    assert!(found.gains_nothing && found.why_unknown.unwrap().contains("names a model's tokens"));
}
