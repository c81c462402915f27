//! `Json`, against serde_json and in all that reads JSON text.

use fastrand::Rng;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokenmask::testing::Case;
use tokenmask::{Engine, ErrorKind, Grammar, Json, Limit, Limits, SchemaOptions, ToolCall};
use tokenmask::{ToolChoice, ToolFormat, Tools, partial_json};

use crate::common::{check_text, rounds};

/// serde_json reads this as the number 1.
const MARKED: &str = r#"{"$serde_json::private::RawValue":"1"}"#;

const SCALARS: &str = r#"null true false 0 -0 7 -12 1.50 2e3 1E-400 1e308 1e309 0.10000000000000001
    18446744073709551615 18446744073709551616 -9223372036854775809 "" "a" "é🦀" "\n\"\\\/" "\u00e9"
    "\ud83e\udd80""#;

fn random_text(rng: &mut Rng, depth: usize) -> String {
    let (kind, count) = (rng.usize(..if depth == 0 { 1 } else { 3 }), rng.usize(..4));
    if kind == 0 {
        return rng.choice(Vec::from_iter(SCALARS.split_whitespace())).unwrap().into();
    }
    let entry = |_| match (kind, random_text(rng, depth - 1)) {
        (1, item) => item,
        (_, value) => format!("\"{}\" :{value}", rng.char('a'..='d')),
    };
    let entries = Vec::from_iter((0..count).map(entry)).join(",\r\n\t ");
    if kind == 1 { format!("[{entries}]") } else { format!("{{{entries}}}") }
}

#[test]
fn random_texts_are_read_as_serde_json_reads_them() {
    let noise = Vec::from_iter("[]{}:,\"\\/u+-.eE019dn \n\0\u{c}\u{7f}\u{feff}é".chars());
    let mut verdicts = [0, 0];
    for seed in 0..rounds(20_000) {
        let rng = &mut Rng::with_seed(seed);
        let mut symbols = Vec::from_iter(random_text(rng, 3).chars());
        for _ in 0..rng.usize(..3) {
            let start = rng.usize(..=symbols.len());
            let end = symbols.len().min(start + rng.usize(..2));
            symbols.splice(start..end, rng.choice(&noise).copied().filter(|_| rng.bool()));
        }
        let text = String::from_iter(symbols);
        match (text.parse::<Json>(), serde_json::from_str::<Value>(&text)) {
            (Ok(json), Ok(value)) => {
                // Text shows the order of keys too.
                assert_eq!(Value::from(&json).to_string(), value.to_string(), "{text}");
                assert_eq!(Json::from(&value).to_string(), value.to_string(), "{text}");
                assert_eq!(json.to_string().parse::<Json>().unwrap(), json, "{text}");
                assert_eq!(serde_json::from_str::<Json>(&text).unwrap(), json, "{text}");
                assert_eq!(Json::deserialize(&value).unwrap(), value, "{text}");
                verdicts[0] += 1;
            }
            (Err(error), Err(_)) => {
                assert!(error.kind() == ErrorKind::InvalidArgument && error.place().is_some());
                verdicts[1] += 1;
            }
            verdicts => panic!("{text:?}: {verdicts:?}"),
        }
    }
    assert!(verdicts.iter().all(|&count| count > 1000), "{verdicts:?}");
}

#[test]
fn the_deepest_value_needs_no_large_stack() {
    let work = || {
        let limits = Limits::default().with(Limit::Nesting, u64::MAX);
        for (open, close) in [("[", "]"), ("{\"a\":", "}")] {
            let nested = |levels| format!("{}1{}", open.repeat(levels), close.repeat(levels));
            let text = nested(50_000);
            let json = Json::parse(&text, &limits).unwrap();
            assert_eq!(json.depth(), 50_000);
            assert!(json.clone() == json && [json.to_string(), format!("{json:?}")] == [&*text; 2]);
            let value = Value::from(&json);
            assert!(json == value && Json::deserialize(&value).unwrap() == json);
            assert_eq!(Json::from(value).depth(), 50_000);

            assert_eq!(Json::parse(&nested(50_001), &limits).unwrap_err().kind(), ErrorKind::Limit);
            assert_eq!(text.parse::<Json>().unwrap_err().limit(), Some(Limit::Nesting));
            assert!(serde_json::from_str::<Json>(&text).is_err());
        }
    };
    std::thread::Builder::new().stack_size(256 << 10).spawn(work).unwrap().join().unwrap();
}

#[test]
fn numbers_keep_their_digits() {
    let text = "[340282366920938463463374607431768211455,1.50,0.10000000000000001,-0,1E+30]";
    let json: Json = text.parse().unwrap();
    assert_eq!(json.to_string(), text);
    assert_eq!(json[0].deserialize_as::<u128>().unwrap(), u128::MAX);
    assert!(json[0] == u128::MAX && json[0] != u128::MAX - 1);
    assert_eq!(json[0], Json::from(u128::MAX));
    assert!(json[1] == json!(1.5) && json[2] != json!(0.1) && json[2].as_f64() == Some(0.1));
    assert_eq!(json.pointer("/1"), Some(&json[1]));
    assert_eq!(["1", "/01", "/+1", "/5", "/1/a"].map(|at| json.pointer(at)), [None; 5]);
}

#[test]
fn serde_can_buffer_it() {
    #[derive(Serialize, Deserialize)]
    struct Outer {
        #[serde(flatten)]
        inner: Inner,
    }
    #[derive(Serialize, Deserialize)]
    #[serde(untagged)]
    enum Inner {
        Data { data: Json },
    }
    let text = format!(r#"{{"data":[1.5,null,{MARKED}]}}"#);
    let outer: Outer = serde_json::from_str(&text).unwrap();
    assert_eq!(serde_json::to_string(&outer).unwrap(), text);
    let wide = Outer { inner: Inner::Data { data: u128::MAX.into() } };
    assert_eq!(serde_json::to_string(&wide).unwrap(), format!(r#"{{"data":{}}}"#, u128::MAX));
}

#[test]
fn serde_jsons_private_key_is_an_ordinary_key() {
    let schema = format!(r#"{{"const": {MARKED}}}"#);
    check_text(&SchemaOptions::default(), &schema, &[MARKED], &["1", "1.0"]);
    assert_eq!(partial_json(MARKED).unwrap().to_string(), MARKED);

    let texts = format!(r#""accept": [{MARKED:?}], "reject": ["1"]"#);
    let case = format!(r#"{{"name": "n", "kind": "json_schema", "grammar": {schema}, {texts}}}"#);
    assert!(case.parse::<Case>().unwrap().run(&Grammar::builder(), Engine::Auto).ok);

    let tools = format!(r#"[{{"name": "f", "parameters": {schema}}}]"#);
    let tools = tools.parse::<Tools>().unwrap().choice(ToolChoice::Required);
    let output = format!("<tool_call>\n{{\"name\": \"f\", \"arguments\": {MARKED}}}\n</tool_call>");
    let (_, calls) = tools.parse(&ToolFormat::hermes(), &output).unwrap();
    let saved: ToolCall = serde_json::from_value(json!(calls[0])).unwrap();
    assert_eq!(saved.arguments_json(), MARKED);
}
