//! Random schemas, against the `jsonschema` crate in both directions.

use fastrand::Rng;
use serde_json::Value;
use tokenmask::testing::TextSampler;
use tokenmask::{ErrorKind, NumberStyle, SchemaOptions, Whitespace};

use crate::common::{accepts, any_order, compile, judge, matcher, rounds};
use crate::random_schema::{schema, value};

fn assert_none(faults: &[String]) {
    let mut faults = faults.to_vec();
    faults.sort_by_key(String::len);
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults[..faults.len().min(8)].join("\n\n")
    );
}

#[test]
fn verdicts_on_random_values_agree() {
    let (mut faults, mut valid, mut exact) = (Vec::new(), 0, 0);
    for seed in 0..rounds(1500) {
        let mut rng = Rng::with_seed(seed);
        let schema = schema(&mut rng);
        let Some(judge) = judge(&schema) else { continue };
        let grammar = compile(&schema, &any_order());
        let is_exact = match &grammar {
            Ok(grammar) => {
                !grammar.warnings().iter().any(|one| one.message().contains("leaves out"))
            }
            Err(error) => !matches!(error.kind(), ErrorKind::Unsupported | ErrorKind::Limit),
        };
        exact += u64::from(is_exact);
        let mut matcher = grammar.as_ref().ok().map(matcher);
        let fault = (0..150).map(|_| value(&mut rng, 2)).find_map(|value| {
            let expected = judge.is_valid(&value);
            let found =
                matcher.as_mut().is_some_and(|matcher| accepts(matcher, &value.to_string()));
            valid += u64::from(expected);
            (found != expected && (found || is_exact))
                .then(|| format!("{value} is valid: {expected}"))
        });
        faults.extend(
            fault.map(|fault| format!("seed {seed}: {schema}\n{fault} {:?}", grammar.err())),
        );
    }
    assert_none(&faults);
    assert!(valid > rounds(50_000) && exact > rounds(1400), "{valid} valid, {exact} exact");
}

#[test]
fn samples_validate() {
    let layouts =
        [Whitespace::Bounded, Whitespace::Spaced, Whitespace::Compact, Whitespace::Pretty];
    let (mut faults, mut judged) = (Vec::new(), 0);
    for seed in 0..rounds(1500) {
        let mut rng = Rng::with_seed(!seed);
        let mut schema = schema(&mut rng);
        // Without a type, most samples are of the types that the schema says nothing about.
        if schema.get("type").is_none() {
            schema["type"] =
                ["array", "object", "object", "string", "number"][rng.usize(..5)].into();
        }
        let options = if rng.bool() { any_order() } else { SchemaOptions::default() };
        let options = options.whitespace(layouts[rng.usize(..4)]).strict(rng.usize(..4) == 0);
        let options = options.numbers([NumberStyle::Any, NumberStyle::Plain][seed as usize % 2]);
        let (Some(judge), Ok(grammar)) = (judge(&schema), compile(&schema, &options)) else {
            continue;
        };
        let mut sampler = TextSampler::new(&grammar).unwrap().max_len(120);
        let fault = (0..20).find_map(|_| match sampler.sample(rng.u64(..)) {
            Ok(text) => {
                judged += 1;
                let is_valid =
                    serde_json::from_str(&text).is_ok_and(|value: Value| judge.is_valid(&value));
                (!is_valid).then_some(text)
            }
            Err(error) => Some(error.to_string()),
        });
        faults.extend(fault.map(|fault| format!("seed {seed}: {schema}\n{fault}")));
    }
    assert_none(&faults);
    assert!(judged > rounds(20_000), "{judged}");
}
