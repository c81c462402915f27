//! Numbers past 64 bits, and the plain style.

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::testing::TextSampler;
use tokenmask::{
    ErrorKind, Grammar, Matcher, NumberStyle, SchemaOptions, ToolFormat, Tools, Vocabulary,
};

use crate::common::{accepts, check_text, compile, compile_text, judge, matcher, rounds};

fn plain() -> SchemaOptions {
    SchemaOptions::default().numbers(NumberStyle::Plain)
}

#[track_caller]
fn check(schema: &str, valid: &[&str], invalid: &[&str]) {
    check_text(&SchemaOptions::default(), schema, valid, invalid);
}

const BIG: [&str; 3] = ["100000000000000000000", "100000000000000000001", "100000000000000000002"];

#[test]
fn wide_integers_agree_with_128_bit_arithmetic() {
    let mut rng = Rng::with_seed(1);
    for round in 0..rounds(300) {
        let near = [1 << 53, 1 << 63, 1 << 64, 10_i128.pow(20), 10_i128.pow(37)][rng.usize(..5)];
        let near = if rng.bool() { near } else { -near };
        let (low, high) = (near + rng.i128(-9..0), near + rng.i128(9..20));
        let (hole, step, open) = (near + rng.i128(0..9), rng.i128(1..4), rng.bool());
        let [from, to] =
            if open { ["exclusiveMinimum", "exclusiveMaximum"] } else { ["minimum", "maximum"] };
        let schema = format!(
            r#"{{"type": "integer", "{from}": {low}, "{to}": {high}, "multipleOf": {step},
                "not": {{"enum": [{hole}, {}]}}}}"#,
            i128::MAX
        );
        let options = if round % 2 == 0 { plain() } else { SchemaOptions::default() };
        let mut matcher = matcher(&compile_text(&schema, &options).unwrap());
        for n in low - 3..high + 3 {
            let inside = if open { low < n && n < high } else { low <= n && n <= high };
            let expected = inside && n != hole && n % step == 0;
            assert_eq!(accepts(&mut matcher, &n.to_string()), expected, "{n} under {schema}");
        }
    }
}

#[test]
fn text_keeps_every_digit() {
    let [zero, one, two] = BIG;
    check(&format!(r#"{{"enum": [{one}]}}"#), &[one], &[zero, two, "1e20"]);
    check(&format!(r#"{{"enum": [{two}]}}"#), &[two], &[zero, one]);
    let pair = format!("[{zero},{one}]");
    check(&format!(r#"{{"const": {{"a": {pair}}}}}"#), &[&format!(r#"{{"a":{pair}}}"#)], &[]);
    check(&format!(r#"{{"const": {pair}, "uniqueItems": true}}"#), &[&pair], &[]);
    let word = "115792089237316195423570985008687907853269984665640564039457584007913129639935";
    let draft_4 = r#""$schema": "http://json-schema.org/draft-04/schema#", "type": "integer""#;
    check(&format!(r#"{{{draft_4}, "maximum": {word}}}"#), &[word], &[&word.replace("935", "936")]);
    check(r#"{"enum": [1e21, 0.10000000000000001]}"#, &["1e+21", "0.10000000000000001"], &["0.1"]);
    check(r#"{"minimum": 0.10000000000000001}"#, &["0.10000000000000001"], &["0.1"]);
    check(r#"{"exclusiveMaximum": 0.10000000000000001}"#, &["0.09999999999999999"], &["0.1"]);
    let options = SchemaOptions::default().document_text("id", &format!(r#"{{"const": {one}}}"#));
    check_text(&options, r#"{"$ref": "id"}"#, &[one], &[zero]);
}

#[test]
fn a_value_that_has_rounded_is_narrowed_or_refused() {
    let [zero, one, two] = BIG;
    let compile = |schema: String| Grammar::json_schema(&schema.parse().unwrap());
    let error = compile(format!(r#"{{"enum": [{one}]}}"#)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Unsupported);
    assert!(error.to_string().starts_with("at /enum:") && error.message().contains("rounded"));
    for (schema, invalid) in [
        (format!(r#"{{"enum": [7, {one}]}}"#), zero),
        (format!(r#"{{"not": {{"const": {one}}}}}"#), one),
        (format!(r#"{{"oneOf": [{{"const": 7}}, {{"minimum": {one}}}]}}"#), zero),
        (format!(r#"{{"not": {{"allOf": [{{"not": {{"enum": [7, {one}]}}}}]}}}}"#), zero),
        (format!(r#"{{"not": {{"minimum": {one}}}}}"#), two),
        (r#"{"maximum": 99999999999999999999}"#.to_owned(), zero),
    ] {
        let grammar = compile(schema.clone()).unwrap();
        assert!(grammar.warnings()[0].message().contains("rounded"), "{schema}");
        let mut matcher = matcher(&grammar);
        assert!(accepts(&mut matcher, "7") && !accepts(&mut matcher, invalid), "{schema}");
    }
    let endless = format!(r#"{{"const": 1{}1}}"#, "0".repeat(120));
    let error = compile_text(&endless, &SchemaOptions::default()).unwrap_err();
    assert!(error.message().contains("over 100 digits"), "{error}");
    let lark = Grammar::lark(&format!(r#"start: %json {{"const": {one}}}"#));
    let mut matcher = matcher(&lark.unwrap());
    assert!(accepts(&mut matcher, one) && !accepts(&mut matcher, BIG[0]));
}

#[test]
fn tool_calls_keep_every_digit() {
    let [zero, one, _] = BIG;
    let list = format!(
        r#"[{{"name": "pay", "parameters": {{"properties": {{"id": {{"const": {one}}}}}}}}}]"#
    );
    let tools: Tools = list.parse().unwrap();
    let hermes = "<tool_call>\n{\"name\": \"pay\", \"arguments\": {\n \"id\":ID}}\n</tool_call>";
    let tagged =
        "<tool_call>\n<function=pay>\n<parameter=id>\nID\n</parameter>\n</function>\n</tool_call>";
    for (name, output) in [("hermes", hermes), ("qwen3.5", tagged)] {
        let format = ToolFormat::named(name).unwrap();
        let mut matcher = matcher(&Grammar::tools(&tools, &format, &Vocabulary::bytes()).unwrap());
        assert!(!accepts(&mut matcher, &output.replace("ID", zero)));
        let output = output.replace("ID", one);
        assert!(accepts(&mut matcher, &output));
        let mut call = tools.parse(&format, &output).unwrap().1.remove(0);
        assert_eq!(call.arguments_json(), format!("{{\"id\":{one}}}"));
        assert!(serde_json::to_string(&call).unwrap().ends_with(&format!("{{\"id\":{one}}}}}")));
        call.arguments["id"] = 1.into();
        assert_eq!(call.arguments_json(), "{\"id\":1}");
    }
}

#[test]
fn minus_zero_is_zero() {
    for schema in
        [r#"{"minimum": 0}"#, r#"{"maximum": 0}"#, r#"{"enum": [0]}"#, r#"{"const": -0.0}"#]
    {
        check(schema, &["-0.0", "0.0", "0"], &[]);
    }
    for schema in
        [r#"{"exclusiveMinimum": 0}"#, r#"{"exclusiveMaximum": 0}"#, r#"{"not": {"const": 0}}"#]
    {
        check(schema, &[], &["-0.0", "0.0", "-0"]);
    }
}

#[test]
fn plain_numbers_start_in_range_and_end() {
    let long = "0.1234567890123456789012";
    check(r#"{"minimum": 0, "maximum": 1}"#, &["3.14e-1", long], &[]);
    let valid = ["0", "1.0", "0.000012345678901234567", "1e-7"];
    check_text(
        &plain(),
        r#"{"minimum": 0, "maximum": 1}"#,
        &valid,
        &["3.14e-1", "1.5e-1", long, "-0.0"],
    );
    let widest = u128::MAX.to_string();
    check_text(&plain(), r#"{"type": "integer"}"#, &[&widest], &[&format!("{widest}0")]);
    let valid = [&widest, "-1.7976931348623157e308", "5e-324", "-0.0"];
    check_text(&plain(), "{}", &valid, &[long, &format!("{widest}0")]);
    for (format, short, long) in [
        ("time", "10:00:00.123456789Z", "10:00:00.1234567890Z"),
        ("date-time", "2024-01-01T10:00:00.5Z", "2024-01-01T10:00:00.1234567890Z"),
        ("duration", "PT86400S", "PT123456789012345678901S"),
    ] {
        let [short, long] = [short, long].map(|text| json!(text).to_string());
        for schema in
            [json!({"format": format}), json!({"anyOf": [{"format": format, "maxLength": 99}]})]
        {
            check(&schema.to_string(), &[&short, &long], &[]);
            check_text(&plain(), &schema.to_string(), &[&short], &[&long]);
        }
        check_text(
            &plain(),
            &json!({"not": {"format": format}}).to_string(),
            &[],
            &[&short, &long],
        );
        check_text(
            &plain(),
            &format!(r#"{{"format": "{format}", "const": {long}}}"#),
            &[&long],
            &[],
        );
    }
}

#[test]
fn plain_numbers_yield_to_what_a_schema_needs() {
    let sixty = format!("1{}", "0".repeat(60));
    for (schema, valid) in [
        (r#"{"minimum": 1e-40, "maximum": 1e-39}"#, "5.5e-40"),
        (r#"{"exclusiveMinimum": 0, "maximum": 1e-30}"#, "2e-31"),
        (r#"{"minimum": 1e-12, "maximum": 1e-11}"#, "0.0000000000012345678901234567"),
        (r#"{"minimum": 1e300}"#, "2.5e+300"),
        (r#"{"exclusiveMaximum": -1e300}"#, "-1.7976931348623157e308"),
        (r#"{"type": "integer", "minimum": 1e60}"#, &sixty),
        (r#"{"type": "integer", "exclusiveMinimum": 1e300}"#, &"2".repeat(301)),
        (r#"{"const": 0.1234567890123456789012345}"#, "0.1234567890123456789012345"),
        (r#"{"multipleOf": 1e-30, "minimum": 1e-30, "maximum": 1e-29}"#, "3e-30"),
        (r#"{"format": "time", "pattern": "\\.\\d{12}Z"}"#, r#""10:00:00.123456789012Z""#),
    ] {
        check_text(&plain(), schema, &[valid], &[]);
    }
}

fn random_range(rng: &mut Rng) -> Value {
    let mut bound = || {
        let order = [0, 0, 0, 1, 2, -1, -3, -9, 9, -18, 17, -40, 45, 200][rng.usize(..14)];
        format!("{}e{order}", [0., 1., 1., 2.5, 9.99, -1., -3.25][rng.usize(..7)]).parse().unwrap()
    };
    let (a, b): (f64, f64) = (bound(), bound());
    let mut schema = json!({"type": if rng.usize(..4) == 0 { "integer" } else { "number" }});
    for (keywords, bound) in
        [(["minimum", "exclusiveMinimum"], a.min(b)), (["maximum", "exclusiveMaximum"], a.max(b))]
    {
        if let Some(keyword) = keywords.get(rng.usize(..3)) {
            schema[keyword] = json!(bound);
        }
    }
    match rng.usize(..8) {
        0 => schema["multipleOf"] = json!([0.25, 3.0, 0.5][rng.usize(..3)]),
        1 => schema["not"] = json!({"multipleOf": 2}),
        _ => {}
    }
    schema
}

/// Follows the masks for as long as they allow any byte.
fn longest_walk(matcher: &mut Matcher, rng: &mut Rng) -> String {
    matcher.reset();
    let mut text = String::new();
    while text.len() < 300 {
        let allowed: Vec<_> = matcher.compute_mask().unwrap().iter().filter(|&t| t < 256).collect();
        let Some(token) = rng.choice(allowed) else { break };
        matcher.consume(token).unwrap();
        text.push(token as u8 as char);
    }
    text
}

#[test]
fn plain_numbers_are_a_bounded_part_of_all_numbers() {
    let (mut rng, mut compiled) = (Rng::with_seed(1), 0);
    for _ in 0..rounds(400) {
        let schema = random_range(&mut rng);
        let [any, plain] = [SchemaOptions::default(), plain()]
            .map(|options| compile_text(&schema.to_string(), &options));
        assert_eq!(any.is_ok(), plain.is_ok(), "{schema}");
        let (Ok(any), Ok(plain)) = (any, plain) else { continue };
        compiled += 1;
        let (judge, mut any) = (judge(&schema).unwrap(), matcher(&any));
        let (mut sampler, mut plain) = (TextSampler::new(&plain).unwrap(), matcher(&plain));
        let is_ordinary = |keyword| {
            schema[keyword].as_f64().is_none_or(|n| (1e-10..1e20).contains(&n.abs()) || n == 0.0)
        };
        let is_ordinary = ["minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum"]
            .into_iter()
            .all(is_ordinary);
        for seed in 0..20 {
            for text in [longest_walk(&mut plain, &mut rng), sampler.sample(seed).unwrap()] {
                assert!(text.len() < 130 && accepts(&mut any, &text), "{text} under {schema}");
                assert!(judge.is_valid(&text.parse().unwrap()), "{text} under {schema}");
                let is_one_value =
                    schema["minimum"].is_number() && schema["minimum"] == schema["maximum"];
                if is_ordinary
                    && !is_one_value
                    && schema["not"].is_null()
                    && schema["multipleOf"].is_null()
                {
                    let mantissa = text.split(['e', 'E']).next().unwrap();
                    assert!(judge.is_valid(&mantissa.parse().unwrap()), "{text} under {schema}");
                }
            }
        }
    }
    assert!(compiled > rounds(300), "{compiled}");
}

#[test]
fn plain_numbers_take_floats_as_they_are_printed() {
    let mut rng = Rng::with_seed(1);
    for schema in [json!({"type": "number"}), json!({"minimum": 0}), json!({"exclusiveMinimum": 0})]
    {
        let mut matcher = matcher(&compile(&schema, &plain()).unwrap());
        for _ in 0..2000 {
            let order = if rng.bool() { rng.i32(-8..22) } else { rng.i32(-300..300) };
            let text = json!((0.1 + rng.f64()) * 10_f64.powi(order)).to_string();
            assert!(accepts(&mut matcher, &text), "{text} under {schema}");
        }
    }
}

#[test]
fn neighbours_past_the_precision_of_a_float_are_distinct_items() {
    for first in [1_u128 << 53, 10_u128.pow(20)] {
        let second = first + 1;
        let listed = format!(r#"{{"enum": [{first}, {second}]}}"#);
        let ranged = format!(r#"{{"type": "integer", "minimum": {first}, "maximum": {second}}}"#);
        for items in [listed, ranged] {
            let schema = format!(
                r#"{{"type": "array", "items": {items}, "uniqueItems": true, "minItems": 2}}"#
            );
            let [both, twice] = [second, first].map(|last| format!("[{first},{last}]"));
            check(&schema, &[&both], &[&twice]);
            let mut sampler = TextSampler::new(&compile_text(&schema, &plain()).unwrap()).unwrap();
            for seed in 0..50 {
                assert!(sampler.sample(seed).unwrap().contains(&second.to_string()));
            }
        }
    }
}

#[test]
fn distinct_large_numbers_are_counted() {
    let unique = |items: &str, count| {
        let schema = format!(
            r#"{{"type": "array", "items": {items}, "uniqueItems": true, "minItems": {count}}}"#
        );
        compile_text(&schema, &plain()).map(drop).map_err(|error| error.kind())
    };
    let three = format!(r#"{{"type": "integer", "minimum": {}, "maximum": {}}}"#, BIG[0], BIG[2]);
    assert_eq!([unique(&three, 3), unique(&three, 4)], [Ok(()), Err(ErrorKind::Unsatisfiable)]);
    assert_eq!(unique(r#"{"type": "number", "minimum": 1e300}"#, 5), Ok(()));
}
