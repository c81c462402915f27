//! The schema normaliser against the `jsonschema` crate, in both directions.
#![no_main]

use jsonschema::Validator;
use serde_json::Value;
use tokenmask::{Engine, ErrorKind, KeyOrder, SchemaOptions};
use tokenmask_fuzz::random_schema::{schema, value};
use tokenmask_fuzz::{Rng, builder, matcher, samples, schema_options, unless_refused, verdict};

fn judge_values(judge: &Validator, schema: &Value, rng: &mut Rng) -> Option<()> {
    let options = SchemaOptions::default().key_order(KeyOrder::Any);
    let (mut matcher, is_exact) = match builder().schema_options(options).json_schema(schema) {
        Ok(grammar) => {
            let is_narrowed = grammar.warnings().iter().any(|w| w.message().contains("leaves out"));
            (Some(matcher(&grammar, Engine::Auto)?), !is_narrowed)
        }
        Err(error) if error.kind() == ErrorKind::Unsatisfiable => (None, true),
        Err(error) => return unless_refused(Err(error)),
    };
    while !rng.is_spent() {
        let value = value(rng, 2);
        let found = matcher.as_mut().map_or(Some(false), |it| verdict(it, &value.to_string()))?;
        if found || is_exact {
            assert_eq!(found, judge.is_valid(&value), "{value} under {schema}");
        }
    }
    Some(())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let mut rng = Rng::new(input);
    let builder = builder().schema_options(schema_options(&mut rng));
    let schema = schema(&mut rng);
    let grammar = unless_refused(builder.json_schema(&schema));
    let Ok(judge) = jsonschema::options().should_validate_formats(true).build(&schema) else {
        return;
    };
    for text in grammar.iter().flat_map(samples) {
        let is_valid = serde_json::from_str(&text).is_ok_and(|value| judge.is_valid(&value));
        assert!(is_valid, "{text} is invalid under {schema}");
    }
    judge_values(&judge, &schema, &mut rng);
});
