//! Structural tags, judged by XGrammar.

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::testing::Case;
use tokenmask::{Engine, ErrorKind, Grammar, GrammarKind, Matcher, Reasoning, TokenId, Vocabulary};

use crate::judge::{Trial, all_texts, ask, compare, samples, verdicts};

fn tag(format: &Value) -> Value {
    json!({"type": "structural_tag", "format": format})
}

fn trial(format: &Value, texts: &[String]) -> Trial {
    let source = tag(format).to_string();
    Trial::new(
        "structural_tag",
        &source,
        Grammar::compile(GrammarKind::StructuralTag, &source),
        texts.to_vec(),
    )
}

fn random_format(rng: &mut Rng, depth: usize) -> Value {
    let inner = |rng: &mut Rng| random_format(rng, depth + 1);
    let tag = |rng: &mut Rng, begin: &str| {
        let end = rng.choice([json!(">"), json!(["b>", "<"]), json!("bb")]).unwrap();
        json!({"type": "tag", "begin": begin, "content": inner(rng), "end": end})
    };
    let (once, first) = (rng.bool(), rng.bool());
    match rng.usize(..if depth < 2 { 16 } else { 5 }) {
        0 => json!({"type": "const_string", "value": rng.choice(["a", "b", "ab"]).unwrap()}),
        1 => json!({"type": "regex", "pattern": rng.choice(["a*", "[ab]", "b.?"]).unwrap()}),
        2 => json!({"type": "grammar", "grammar": "root ::= \"a\" root \"b\"\n | \"\""}),
        3 => json!({"type": "any_text"}),
        4 => json!({"type": "any_text", "excludes": ["aa", "b<"]}),
        5..7 => {
            json!({"type": rng.choice(["sequence", "or"]).unwrap(), "elements": [inner(rng), inner(rng)]})
        }
        7 => {
            json!({"type": rng.choice(["optional", "plus", "star"]).unwrap(), "content": inner(rng)})
        }
        8 => {
            json!({"type": "repeat", "min": rng.usize(..3), "max": rng.choice([2, -1]).unwrap(), "content": inner(rng)})
        }
        9..11 => tag(rng, "<"),
        11..14 => json!({
            "type": "triggered_tags", "triggers": ["<", "ab"], "tags": [tag(rng, "<a"), tag(rng, "<b"), tag(rng, "ab")],
            "at_least_one": first, "stop_after_first": once, "excludes": if rng.bool() { vec![">>"] } else { vec![] },
        }),
        14 => json!({
            "type": "tags_with_separator", "tags": [tag(rng, "<"), tag(rng, "a")], "separator": "b",
            "at_least_one": first, "stop_after_first": once,
        }),
        _ => {
            json!({"type": "dispatch", "rules": [["<", inner(rng)], ["aa", inner(rng)]], "loop": once, "excludes": ["bb"]})
        }
    }
}

#[test]
fn random_tags_match_what_they_do_in_xgrammar() {
    let texts = all_texts(&["a", "b", "<", ">"], 4);
    let format = |seed| random_format(&mut Rng::with_seed(seed), 0);
    let tally = compare(&Vec::from_iter((0..120).map(|seed| trial(&format(seed), &texts))));
    assert!(tally.grammars > 90 && tally.accepted > 5000 && tally.rejected > 5000, "{tally:?}");
}

const STYLES: [(&str, &str); 10] = [
    ("json", r#"{"s": "a b", "l": [1]}"#),
    ("gemma", r#"{s:<|"|>a b<|"|>,l:[1]}"#),
    ("qwen_xml", "\n<parameter=s>\na b\n</parameter>\n<parameter=l>\n[1]\n</parameter>\n"),
    ("minimax_xml", "<parameter name=\"s\">a b</parameter>\n<parameter name=\"l\">[1]</parameter>"),
    (
        "glm_xml",
        "<arg_key>s</arg_key>\n<arg_value>a b</arg_value>\n<arg_key>l</arg_key><arg_value>[1]</arg_value>",
    ),
    ("deepseek_xml", "<｜DSML｜parameter name=\"s\" string=\"true\">a b</｜DSML｜parameter>\n"),
    (
        "deepseek_v4_1_xml",
        "<｜DSML｜ parameter name=\"s\" string=\"true\">a b</｜DSML｜ parameter>\n",
    ),
    ("kimi_k3_xml", "<|open|>argument key=\"s\" type=\"string\"<|sep|>a b<|close|>argument<|sep|>"),
    (
        "cohere_xml",
        "<cofl:value name=\"s\" type=\"raw\">a b</cofl:value><cofl:value name=\"l\" type=\"list\">\
         <cofl:value type=\"json\">1</cofl:value></cofl:value>",
    ),
    (
        "minimax_m3_xml",
        "]<]minimax[>[<s>a b]<]minimax[>[</s>]<]minimax[>[<l>]<]minimax[>[<item>1]<]minimax[>[</item>]<]minimax[>[</l>",
    ),
];

/// XGrammar's JSON differs from ours in rare spellings, so the values here have none.
#[test]
fn xgrammar_takes_what_each_style_gives() {
    let schema = json!({
        "type": "object",
        "properties": {
            "s": {"type": "string"},
            "e": {"enum": ["x", "y"]},
            "o": {"type": "object", "properties": {"k": {"type": "boolean"}}},
            "l": {"type": "array", "items": {"type": "integer", "minimum": 1, "maximum": 9}, "maxItems": 2},
        },
        "required": ["s"],
    });
    let trials = STYLES.map(|(style, text)| {
        let mut schema = schema.clone();
        if style == "json" {
            schema["properties"]["s"] = json!({"enum": ["a b"]});
        }
        let format = json!({"type": "json_schema", "json_schema": schema, "style": style});
        let mut trial = trial(&format, &[]);
        let grammar = trial.ours.as_ref().unwrap();
        let wrong = [text.replace('s', "z"), String::new(), text.to_owned() + text];
        assert_eq!(
            verdicts(grammar, &[text, &wrong[0], &wrong[1], &wrong[2]]),
            [true, false, false, false],
            "{style}"
        );
        trial.texts = [samples(grammar, 40, 700), vec![text.to_owned()]].concat();
        trial
    });
    for (trial, answer) in trials.iter().zip(ask(&trials)) {
        let refused = trial.texts.iter().zip(answer.unwrap()).find(|(_, verdict)| !verdict);
        assert_eq!(refused, None, "{}", trial.request["grammar"]);
    }
}

#[test]
fn the_options_of_a_schema_are_enforced() {
    let schema =
        json!({"type": "object", "properties": {"a": {"type": "string"}, "b": {"const": 1}}});
    let texts = [
        r#"{"a": "x", "b": 1}"#,
        r#"{"b": 1, "a": "x"}"#,
        r#"{"a":   "x"}"#,
        r#"{"a": "x<y"}"#,
        r#"{"c": 1}"#,
    ];
    let texts = texts.map(String::from);
    let options = [
        json!({}),
        json!({"any_order": true}),
        json!({"max_whitespace_cnt": 2}),
        json!({"excludes": ["<y"]}),
    ];
    let trials = options.map(|mut format| {
        (format["type"], format["json_schema"]) = (json!("json_schema"), schema.clone());
        Trial { texts: texts.to_vec(), ..trial(&format, &[]) }
    });
    let tally = compare(&trials);
    assert_eq!((tally.grammars, tally.accepted), (4, 11));

    let short = Grammar::json_schema(&tag(&json!({"type": "any_text", "max_chars": 2}))).unwrap();
    assert_eq!(verdicts(&short, &["é漢", "abc"]), [true, false]);
}

#[test]
fn nested_elements_may_be_recursive() {
    let list = json!({"type": "array", "prefixItems": [{"type": "null"}], "items": {"$ref": "#"}, "minItems": 1});
    let schema = json!({"type": "object", "properties": {"l": list}});
    let format = json!({"type": "json_schema", "json_schema": schema, "style": "minimax_m3_xml"});
    let texts = [
        "<l><item>null</item><item><l><item>null</item></l></item></l>",
        "<l></l>",
        "<l><item></item></l>",
    ];
    let texts = texts.map(|text| text.replace('<', "]<]minimax[>[<"));
    assert_eq!(
        verdicts(&Grammar::json_schema(&tag(&format)).unwrap(), &texts),
        [true, false, false]
    );
}

#[test]
fn a_tag_is_found_in_each_form_that_servers_take() {
    let structure = json!({"begin": "<a>", "schema": {"const": 1}, "end": "</a>"});
    let older = json!({"type": "structural_tag", "structures": [structure], "triggers": ["<a"]});
    let content = json!({"type": "json_schema", "json_schema": {"const": 1}});
    let format = json!({"type": "triggered_tags", "triggers": ["<a"], "tags": [{"begin": "<a>", "content": content, "end": "</a>"}]});
    let case = |grammar: &Value| json!({"name": "a", "kind": "structural_tag", "grammar": grammar});
    for grammar in [
        Grammar::json_schema(&older),
        Grammar::json_schema(&json!({"messages": [], "response_format": tag(&format)})),
        Grammar::json_schema(&json!({"structured_outputs": {"structural_tag": older.to_string()}})),
        Grammar::compile(GrammarKind::StructuralTag, &format!("\u{FEFF}{format}\r\n")),
        Case::from_json(case(&format)).unwrap().grammar(&Grammar::builder()),
        case(&tag(&format)).to_string().parse::<Case>().unwrap().grammar(&Grammar::builder()),
        case(&older.to_string().into())
            .to_string()
            .parse::<Case>()
            .unwrap()
            .grammar(&Grammar::builder()),
    ] {
        let grammar = grammar.unwrap();
        assert_eq!(verdicts(&grammar, &["so <a>1</a> it is", "<a>2</a>"]), [true, false]);
        assert_eq!(grammar.warnings(), []);
    }
}

fn assert_masks(vocabulary: &Vocabulary, grammar: &Grammar, steps: &[(&[TokenId], TokenId)]) {
    let mut matcher = Matcher::builder(vocabulary, grammar).engine(Engine::Auto).build().unwrap();
    for (step, &(allowed, token)) in steps.iter().enumerate() {
        assert_eq!(Vec::from_iter(matcher.compute_mask().unwrap().iter()), allowed, "step {step}");
        matcher.consume(token).unwrap();
    }
}

#[test]
fn markers_are_the_special_tokens_of_each_vocabulary() {
    let tokens = ["a", "1", "<call>", "</call>", "<other>", "<end>"];
    let special =
        Vocabulary::builder(tokens).special_tokens([2, 3, 4]).end_tokens([5]).build().unwrap();
    let ordinary = Vocabulary::builder(tokens).end_tokens([5]).build().unwrap();
    let call =
        json!({"begin": "<call>a", "content": {"type": "regex", "pattern": "1"}, "end": "</call>"});
    let grammar = Grammar::json_schema(&tag(
        &json!({"type": "triggered_tags", "triggers": ["<call"], "tags": [call]}),
    ))
    .unwrap();
    for (vocabulary, free) in [(&special, &[0, 1, 2, 5][..]), (&ordinary, &[0, 1, 2, 3, 4, 5])] {
        assert_masks(
            vocabulary,
            &grammar,
            &[(free, 0), (free, 2), (&[0], 0), (&[1], 1), (&[3], 3), (free, 5)],
        );
    }
    let reasoned = grammar.after_reasoning(&Reasoning::new("", "<other>"), &special).unwrap();
    assert_masks(&special, &reasoned, &[(&[0, 1, 4], 4), (&[0, 1, 2, 5], 2), (&[0], 0)]);
}

#[test]
fn token_formats_match_whole_tokens() {
    let vocabulary =
        Vocabulary::builder(["a", "b", "<", ">", "<end>"]).end_tokens([4]).build().unwrap();
    let token = |name: Value| json!({"type": "token", "token": name});
    let content = json!({"type": "any_tokens", "exclude_tokens": ["a"], "max_tokens": 1});
    let call = json!({"type": "tag", "begin": token(json!("<")), "content": content, "end": token(json!(3))});
    let format = json!({"type": "sequence", "elements": [
        {"type": "exclude_token", "exclude_tokens": [0, "b"]},
        {"type": "token_triggered_tags", "trigger_tokens": ["<"], "tags": [call], "at_least_one": true, "stop_after_first": true},
        {"type": "token_dispatch", "rules": [["b", token(json!(0))]], "exclude_tokens": [3], "loop": false},
    ]});
    let steps: [(&[TokenId], _); 7] = [
        (&[2, 3], 3),
        (&[2], 2),
        (&[1, 2, 3], 1),
        (&[3], 3),
        (&[0, 1, 2, 4], 1),
        (&[0], 0),
        (&[4], 4),
    ];
    assert_masks(&vocabulary, &Grammar::json_schema(&tag(&format)).unwrap(), &steps);
}

#[test]
fn faults_point_into_the_tag() {
    use ErrorKind::{InvalidGrammar, Unsupported};
    let unique = json!({"properties": {"a": {"type": "array", "uniqueItems": true}}});
    for (format, kind, pointer, words) in [
        (json!({"type": "any_txt"}), InvalidGrammar, "/format", "any_text"),
        (
            json!({"type": "or", "elements": [{"type": "regex"}]}),
            InvalidGrammar,
            "/format/elements/0",
            "`pattern` is missing",
        ),
        (json!({"type": "regex", "pattern": "a("}), InvalidGrammar, "/format/pattern", "column 2"),
        (
            json!({"type": "grammar", "grammar": "root ::= x"}),
            InvalidGrammar,
            "/format/grammar",
            "no rule named `x`",
        ),
        (json!({"type": "any_text", "max_tokens": 9}), Unsupported, "/format", "max_chars"),
        (
            json!({"type": "json_schema", "json_schema": {"type": 1}}),
            InvalidGrammar,
            "/format/json_schema/type",
            "must be",
        ),
        (
            json!({"type": "json_schema", "json_schema": {}, "style": "yaml"}),
            InvalidGrammar,
            "/format/style",
            "qwen_xml",
        ),
        (
            json!({"type": "json_schema", "json_schema": unique, "style": "cohere_xml"}),
            Unsupported,
            "/format/json_schema/properties/a",
            "uniqueItems",
        ),
        (
            json!({"type": "triggered_tags", "triggers": ["a"], "tags": [{"begin": "b"}]}),
            InvalidGrammar,
            "/format/tags/0",
            "`triggers`",
        ),
    ] {
        let error = Grammar::json_schema(&tag(&format)).unwrap_err();
        assert_eq!(
            (error.kind(), error.place().unwrap().to_string().as_str()),
            (kind, pointer),
            "{error}"
        );
        assert!(error.to_string().contains(words), "{error}");
    }
    let grammar =
        Grammar::json_schema(&tag(&json!({"type": "any_text", "exclude": ["a"]}))).unwrap();
    assert!(
        grammar.warnings()[0]
            .to_string()
            .starts_with("at /format: the field \"exclude\" is ignored")
    );

    let deep = format!(
        "{}{{\"type\": \"any_text\"}}{}",
        "{\"type\": \"star\", \"content\": ".repeat(9000),
        "}".repeat(9000)
    );
    assert_eq!(
        Grammar::compile(GrammarKind::StructuralTag, &deep).unwrap_err().kind(),
        ErrorKind::Limit
    );
}
