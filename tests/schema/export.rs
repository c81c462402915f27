//! Exports, run by our own reader and by the engines that they are written for.

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::testing::TextSampler;
use tokenmask::{ErrorKind, Grammar, Matcher, SchemaOptions, Vocabulary};

use crate::common::{
    Case, accepts, any_order, compile, field_reports, maskbench_share, matcher, rounds,
};
use crate::random_gbnf::random_gbnf;
use crate::stock::{Llguidance, xgrammar};

/// The first of `texts` on which a GBNF export's verdict differs from the grammar's.
fn gbnf_fault(grammar: &Grammar, gbnf: &str, texts: &[String]) -> Option<String> {
    let mut original = matcher(grammar);
    let mut reread = match Grammar::gbnf(gbnf) {
        Ok(reread) => matcher(&reread),
        Err(error) => return Some(error.to_string()),
    };
    #[cfg(feature = "llama")]
    let Ok(mut stock) = crate::stock::LlamaCpp::new(gbnf) else {
        return Some("llama.cpp refuses it".into());
    };
    let in_xgrammar = match xgrammar(gbnf, texts) {
        Ok(verdicts) => verdicts,
        Err(error) => return Some(format!("XGrammar refuses it: {error}")),
    };
    texts.iter().zip(in_xgrammar).find_map(|(text, in_xgrammar)| {
        let verdict = accepts(&mut original, text);
        if in_xgrammar != verdict {
            return Some(format!("XGrammar differs on {text:?}"));
        }
        // llama.cpp has no token for the byte 0.
        #[cfg(feature = "llama")]
        if !text.contains('\0') && stock.accepts(text) != verdict {
            return Some(format!("llama.cpp differs on {text:?}"));
        }
        (accepts(&mut reread, text) != verdict).then(|| format!("GBNF differs on {text:?}"))
    })
}

fn lark_fault(grammar: &Grammar, lark: &str, texts: &[String]) -> Option<String> {
    let mut original = matcher(grammar);
    match Llguidance::new(lark) {
        Ok(stock) => {
            (texts.iter().find(|text| stock.accepts(text) != accepts(&mut original, text)))
                .map(|text| format!("llguidance differs on {text:?}"))
        }
        Err(error) => Some(error),
    }
}

/// Both exports agree with the grammar on `texts`, on its samples, on theirs, and on spoilt ones.
#[track_caller]
fn assert_exports_agree(grammar: &Grammar, mut texts: Vec<String>, max_len: usize, name: &str) {
    let (gbnf, lark) = (grammar.to_gbnf().unwrap(), grammar.to_lark().unwrap());
    let mut rng = Rng::with_seed(1);
    for source in [grammar, &Grammar::gbnf(&gbnf).expect(&gbnf)] {
        let mut sampler = TextSampler::new(source).unwrap().max_len(max_len);
        for text in (0..6).map(|seed| sampler.sample(seed).unwrap()) {
            let mut spoilt: Vec<_> = text.chars().collect();
            let at = rng.usize(..=spoilt.len());
            match spoilt.get(at) {
                Some(&same) if rng.bool() => spoilt.insert(at, same),
                Some(_) => _ = spoilt.remove(at),
                None => spoilt.push('a'),
            }
            texts.extend([text, spoilt.into_iter().collect()]);
        }
    }
    assert_eq!(gbnf_fault(grammar, &gbnf, &texts), None, "{name}\n{gbnf:.3000}");
    assert_eq!(lark_fault(grammar, &lark, &texts), None, "{name}\n{lark:.3000}");
}

fn texts_of(case: &Case) -> Vec<String> {
    [&case.accept[..], &case.reject].concat()
}

#[test]
fn field_reports_export_exactly_or_are_refused() {
    let mut refused = Vec::new();
    for case in field_reports().iter().filter(|case| !case.error) {
        let grammar = Grammar::json_schema(&case.grammar).unwrap();
        match grammar.to_gbnf() {
            Ok(_) => assert_exports_agree(&grammar, texts_of(case), 200, &case.name),
            Err(_) => refused.push(case.name.clone()),
        }
    }
    assert_eq!(
        refused,
        ["unique-items", "pydantic-network", "pydantic-set-of-enum", "pydantic-set-open"]
    );
}

#[test]
fn random_schemas_export_exactly() {
    let mut exported = 0;
    for seed in 0..rounds(90) {
        let mut rng = Rng::with_seed(seed);
        let schema = crate::random_schema::schema(&mut rng);
        let Some(grammar) = Grammar::json_schema(&schema).ok().filter(|one| one.to_gbnf().is_ok())
        else {
            continue;
        };
        let texts = (0..20).map(|_| crate::random_schema::value(&mut rng, 2).to_string());
        assert_exports_agree(&grammar, texts.collect(), 60, &schema.to_string());
        exported += 1;
    }
    assert!(exported > rounds(60), "{exported}");
}

/// Every list of up to four keys, against the rule itself, on both engines and in both exports.
#[test]
fn required_keys_keep_their_order_and_optional_ones_come_anywhere() {
    let schema =
        json!({"properties": {"a": {}, "B": {}, "c": {}, "D": {}}, "required": ["B", "D"]});
    let grammar = Grammar::json_schema(&schema).unwrap().for_generating().unwrap();
    let (mut lists, mut texts, mut valid) = (vec![String::new()], Vec::new(), 0);
    for index in 0..341 {
        let keys = lists[index].clone();
        lists.extend("aBcD".chars().map(|key| format!("{keys}{key}")));
        let entries = Vec::from_iter(keys.chars().map(|key| format!("\"{key}\":1")));
        let text = format!("{{{}}}", entries.join(","));
        let is_valid = keys.replace(['a', 'c'], "") == "BD"
            && ['a', 'c'].iter().all(|&key| keys.matches(key).count() < 2);
        for engine in [tokenmask::Engine::Auto, tokenmask::Engine::Llguidance] {
            let mut matcher =
                Matcher::builder(&Vocabulary::bytes(), &grammar).engine(engine).build().unwrap();
            let mismatch = tokenmask::testing::find_mismatch(&mut matcher, &text).unwrap();
            assert_eq!(mismatch.is_none(), is_valid, "{text} {engine:?}");
        }
        valid += usize::from(is_valid);
        texts.push(text);
    }
    assert_eq!(valid, 19);
    assert_exports_agree(&grammar, texts, 60, "required keys");
}

#[test]
fn random_gbnf_exports_exactly() {
    let mut exported = 0;
    for seed in 0..rounds(200) {
        let source = random_gbnf(&mut Rng::with_seed(seed));
        let Ok(grammar) = Grammar::gbnf(&source) else { continue };
        assert_exports_agree(&grammar, vec![String::new()], 8, &source);
        exported += 1;
    }
    assert!(exported > rounds(100), "{exported}");
}

#[test]
fn what_llama_cpp_refuses_is_reshaped() {
    let sources = [
        r#"root ::= root "+" term | term
           term ::= term "*" atom | atom
           atom ::= [0-9] | "(" root ")""#,
        "root ::= a \"x\" | \"y\"\na ::= b? root \"z\" | \"\"\nb ::= a \"w\" | root",
        r#"root ::= ("a"? "b"*)* ("c" |){2,5} my_rule
           my_rule ::= root? "d" |"#,
        "root ::= a \"x\" b\na ::= a? b*\nb ::= a b | ()",
        "root ::= b | root \"y\"\nb ::= a root \"x\" | a\na ::= a a | ()",
        r#"root ::= [a-z]+ "ing" root?"#,
        r#"root ::= [-^\]\[\\/&~"] "\x00\"\\\u2028\U0010FFFF é" [^\x00-a\U0001F600] ."#,
    ];
    for source in sources {
        assert_exports_agree(&Grammar::gbnf(source).unwrap(), vec![String::new()], 12, source);
    }
    for pattern in ["(a*b?)*c", r"(?i)x\d{2,4}[^/]", "", r"\p{Greek}+|a|"] {
        assert_exports_agree(&Grammar::regex(pattern).unwrap(), vec![String::new()], 12, pattern);
    }
}

#[test]
fn what_xgrammar_would_misread_is_written_another_way() {
    for pattern in ["^[a-z0-9-]+$", "^[-A]+$", "^décembre$"] {
        let grammar = Grammar::json_schema(&json!({"type": "string", "pattern": pattern})).unwrap();
        let texts = ["a-1", "-A", "\u{2DA}", "décembre"].map(|text| json!(text).to_string());
        assert_exports_agree(&grammar, texts.into(), 12, pattern);
    }
    for name in ["true", "false", "Token", "Regex", "TagDispatch", "Substring"] {
        let source = format!("root ::= {name} (\"b\" | \"c\") .\n{name} ::= \"a\" {name}?");
        assert_exports_agree(&Grammar::gbnf(&source).unwrap(), vec!["aab\n".into()], 12, name);
    }
}

#[test]
fn random_literals_and_classes_of_awkward_characters_export_exactly() {
    let symbols =
        Vec::from_iter("\0\x01\n\x1B\"-/09AF[\\]^_`afg\x7F\u{80}\u{A0}é\u{100}\u{2028}😀".chars());
    let escaped = |symbol: char| format!("\\U{:08X}", u32::from(symbol));
    for seed in 0..rounds(300) {
        let mut rng = Rng::with_seed(seed);
        let mut pick = |most| {
            Vec::from_iter((0..rng.usize(1..=most)).map(|_| symbols[rng.usize(..symbols.len())]))
        };
        let (word, mut class) = (pick(6), String::new());
        for mut ends in pick(4).into_iter().map(|_| pick(2)) {
            ends.sort_unstable();
            class += &Vec::from_iter(ends.into_iter().map(escaped)).join("-");
        }
        let literal = String::from_iter(word.iter().copied().map(escaped));
        let source =
            format!("root ::= \"{literal}\"+ | [{}{class}]", ["", "", "^"][seed as usize % 3]);
        let grammar = Grammar::gbnf(&source).unwrap();
        let word = String::from_iter(word);
        let texts =
            symbols.iter().map(char::to_string).chain([word.repeat(2), word, String::new()]);
        let gbnf = grammar.to_gbnf().unwrap();
        assert_eq!(gbnf_fault(&grammar, &gbnf, &Vec::from_iter(texts)), None, "{source}\n{gbnf}");
    }
}

#[test]
fn large_bounds_are_factored_and_still_enforced() {
    for (min, max) in [(0, 2000), (0, 2001), (1500, 1500), (2300, 7010), (3, 1_000_001)] {
        let source = format!(r#"root ::= ("a" | "b"{{2,40}} "c"){{{min},{max}}} "!""#);
        let grammar = Grammar::gbnf(&source).unwrap();
        let counts = [0, min.max(1) - 1, min, min + 999, min + 1000, max - 1, max, max + 1];
        let texts: Vec<_> =
            counts.iter().filter(|&&n| n < 10_000).map(|&n| "a".repeat(n) + "!").collect();
        let gbnf = grammar.to_gbnf().unwrap();
        assert!(gbnf.len() < 600, "{gbnf}");
        assert_eq!(gbnf_fault(&grammar, &gbnf, &texts), None, "{gbnf}");
    }
}

/// A call of one of 21 tools, one with `most` optional parameters and one with 48.
fn agent(most: usize) -> Grammar {
    let tool = |index: usize| {
        let kinds = [
            json!({"type": "string", "maxLength": 5000}),
            json!({"type": "integer"}),
            json!({"type": "boolean"}),
        ];
        let count = [most, 48].get(index).copied().unwrap_or(4);
        let properties: Value =
            (0..count).map(|at| (format!("option_{at}"), kinds[at % 3].clone())).collect();
        json!({
            "type": "object",
            "properties": {"name": {"const": format!("tool_{index}")}, "arguments": {"type": "object", "properties": properties}},
            "required": ["name", "arguments"],
            "additionalProperties": false,
        })
    };
    Grammar::json_schema(&json!({"anyOf": (0..21).map(tool).collect::<Value>()})).unwrap()
}

#[test]
fn an_agent_with_many_optional_parameters_loads_in_llama_cpp() {
    let call =
        |tool, arguments| format!(r#"{{"name": "tool_{tool}", "arguments": {{{arguments}}}}}"#);
    let valid = [
        call(0, ""),
        call(0, r#""option_1": 7, "option_108": "x""#),
        call(1, r#""option_47": true"#),
    ];
    let invalid = [call(21, ""), call(0, r#""option_108": 7"#), call(1, r#""option_47": true,"#)];
    let grammar = agent(109);
    assert!(valid.iter().all(|text| accepts(&mut matcher(&grammar), text)));
    assert!(!invalid.iter().any(|text| accepts(&mut matcher(&grammar), text)));
    assert_exports_agree(&grammar, [valid, invalid].concat(), 300, "agent");

    let [small, large] = [200, 2000].map(|most| agent(most).to_gbnf().unwrap().len());
    assert!(large < 11 * small, "{small} bytes, then {large}");
}

#[test]
fn rules_are_named_after_the_schema() {
    let schema = json!({
        "type": "object",
        "properties": {"pet": {"$ref": "#/$defs/Pet"}, "is new": {"type": "boolean"}},
        "required": ["pet"],
        "additionalProperties": false,
        "$defs": {"Pet": {"enum": ["cat", "dog"]}},
    });
    let compact = SchemaOptions::default().whitespace(tokenmask::Whitespace::Compact);
    let expected = r#"root ::= "{" pet-entry ("," is-new-entry)? "}"
pet-entry ::= "\"pet\"" ":" Pet
Pet ::= "\"cat\"" | "\"dog\""
is-new-entry ::= "\"is new\"" ":" ("true" | "false")
"#;
    assert_eq!(compile(&schema, &compact).unwrap().to_gbnf().unwrap(), expected);
}

#[test]
fn what_the_target_lacks_is_refused_or_listed() {
    let pair = json!({"type": "object", "properties": {"a": {}, "b": {}}, "required": ["a", "b"]});
    let cases = [
        (
            json!({"items": {"uniqueItems": true}}),
            "uniqueItems",
            "/items/uniqueItems",
            "[[1,2]]",
            "[[1,1]]",
        ),
        (
            json!({"minProperties": 2}),
            "minProperties",
            "/minProperties",
            r#"{"a":1,"b":1}"#,
            r#"{"a":1,"a":1}"#,
        ),
        (json!({"items": pair}), "any order", "/items", r#"[{"b":1,"a":1}]"#, r#"[{"b":1,"b":1}]"#),
        (
            json!({"items": {"type": "integer", "multipleOf": 99_991}}),
            "multipleOf",
            "the document's root",
            "[99991]",
            "[7]",
        ),
    ];
    for (schema, keyword, place, valid, loosened) in cases {
        let grammar = compile(&schema, &any_order()).unwrap();
        for error in [grammar.to_gbnf().unwrap_err(), grammar.to_lark().unwrap_err()] {
            assert_eq!(
                (error.kind(), error.place().unwrap().to_string()),
                (ErrorKind::Unsupported, place.into())
            );
            assert!(error.message().contains(keyword), "{error}");
        }
        let ((gbnf, losses), (lark, _)) =
            (grammar.to_gbnf_lossy().unwrap(), grammar.to_lark_lossy().unwrap());
        assert!(losses.len() == 1 && losses[0].message().contains(keyword), "{losses:?}");
        assert!(!accepts(&mut matcher(&grammar), loosened));
        for text in [valid, loosened] {
            assert!(accepts(&mut matcher(&Grammar::gbnf(&gbnf).unwrap()), text), "{text}");
            assert!(Llguidance::new(&lark).unwrap().accepts(text), "{text}");
        }
    }
    assert_eq!(
        Grammar::lark("start: /a+/ /a+/").unwrap().to_gbnf().unwrap_err().kind(),
        ErrorKind::Unsupported
    );
}

/// The share of MaskBench's schemas with texts that export, each with its own verdicts.
fn exported_share(
    export: fn(&Grammar) -> tokenmask::Result<String>,
    fault: fn(&Grammar, &str, &[String]) -> Option<String>,
    skipped: &[&str],
) -> f64 {
    let mut cases = maskbench_share();
    cases.retain(|case| !case.accept.is_empty());
    let (mut exported, mut faults) = (0, Vec::new());
    for case in cases.iter().filter(|case| !skipped.contains(&case.name.as_str())) {
        let grammar = Grammar::json_schema(&case.grammar);
        match grammar.and_then(|grammar| Ok((export(&grammar)?, grammar))) {
            Ok((text, grammar)) => {
                exported += 1;
                faults.extend(
                    fault(&grammar, &text, &texts_of(case))
                        .map(|fault| format!("{}: {fault:.200}", case.name)),
                );
            }
            Err(error) => println!("{}: {}", case.name, error.message()),
        }
    }
    println!("{exported} of {} export", cases.len());
    assert!(faults.is_empty(), "{}", faults.join("\n"));
    f64::from(exported) / cases.len() as f64
}

#[test]
#[ignore = "needs the public case files"]
fn maskbench_exports_to_gbnf() {
    assert!(exported_share(Grammar::to_gbnf, gbnf_fault, &[]) >= 0.9);
}

#[test]
#[ignore = "needs the public case files"]
fn maskbench_exports_to_lark() {
    // These have patterns with large counts, on which llguidance rejects valid texts under its
    // default limits. They count as not exported.
    let too_costly = [
        "Github_easy---o21053",
        "Github_hard---o62065",
        "Github_medium---o21115",
        "Github_medium---o21142",
        "Github_trivial---o78117",
        "Github_ultra---o21135",
    ];
    assert!(exported_share(Grammar::to_lark, lark_fault, &too_costly) >= 0.9);
}
