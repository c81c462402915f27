//! What these tests share.

use std::io::Read;
use std::path::Path;

use serde::Deserialize;
use serde_json::Value;
use tokenmask::testing::find_mismatch;
use tokenmask::{Grammar, GrammarKind, KeyOrder, Matcher, SchemaOptions, Vocabulary};

#[derive(Deserialize)]
pub struct Case {
    pub name: String,
    pub kind: String,
    pub grammar: Value,
    #[serde(default)]
    pub accept: Vec<String>,
    #[serde(default)]
    pub reject: Vec<String>,
    #[serde(default)]
    pub error: bool,
}

/// The JSON Schema cases of a case file.
pub fn schema_cases(path: &Path) -> Vec<Case> {
    let mut file: Box<dyn Read> = Box::new(std::fs::File::open(path).unwrap());
    if path.extension().is_some_and(|extension| extension == "gz") {
        file = Box::new(flate2::read::GzDecoder::new(file));
    }
    let text = std::io::read_to_string(file).unwrap();
    let cases = text.lines().map(|line| serde_json::from_str::<Case>(line).unwrap());
    cases.filter(|case| case.kind == "json_schema").collect()
}

pub fn field_reports() -> Vec<Case> {
    schema_cases(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/cases/field-reports.jsonl"))
}

pub fn any_order() -> SchemaOptions {
    SchemaOptions::default().key_order(KeyOrder::Any)
}

pub fn compile(schema: &Value, options: &SchemaOptions) -> tokenmask::Result<Grammar> {
    Grammar::builder().schema_options(options.clone()).json_schema(schema)
}

pub fn compile_text(schema: &str, options: &SchemaOptions) -> tokenmask::Result<Grammar> {
    Grammar::builder().schema_options(options.clone()).compile(GrammarKind::JsonSchema, schema)
}

/// Compiles a schema's text, and checks its verdicts.
#[track_caller]
pub fn check_text(options: &SchemaOptions, schema: &str, valid: &[&str], invalid: &[&str]) {
    let mut matcher = matcher(&compile_text(schema, options).unwrap());
    for (texts, verdict) in [(valid, true), (invalid, false)] {
        for text in texts {
            assert_eq!(accepts(&mut matcher, text), verdict, "{text} under {schema}");
        }
    }
}

pub fn matcher(grammar: &Grammar) -> Matcher {
    Matcher::new(&Vocabulary::bytes(), grammar).unwrap()
}

pub fn accepts(matcher: &mut Matcher, text: &str) -> bool {
    find_mismatch(matcher, text).unwrap().is_none()
}

/// The independent validator, with formats asserted. `None` if it refuses the schema.
pub fn judge(schema: &Value) -> Option<jsonschema::Validator> {
    let mut schema = schema.clone();
    if schema.get("$schema").is_none() {
        spell_out_nullable(&mut schema);
    }
    jsonschema::options().should_validate_formats(true).build(&schema).ok()
}

/// The validator doesn't know OpenAPI's `nullable`.
fn spell_out_nullable(schema: &mut Value) {
    if schema["nullable"] == true && schema["type"].is_string() {
        schema["type"] = serde_json::json!([schema["type"], "null"]);
    }
    match schema {
        Value::Object(fields) => fields.values_mut().for_each(spell_out_nullable),
        Value::Array(items) => items.iter_mut().for_each(spell_out_nullable),
        _ => {}
    }
}

/// A quarter of MaskBench, or all of it if `TOKENMASK_ROUNDS` is above 1.
pub fn maskbench_share() -> Vec<Case> {
    let cases = schema_cases(&crate::support::shared_cases("maskbench.jsonl.gz"));
    cases.into_iter().step_by(if rounds(1) > 1 { 1 } else { 4 }).collect()
}

/// How many rounds a random test runs. `TOKENMASK_ROUNDS` multiplies the quick default.
pub fn rounds(default: u64) -> u64 {
    default * std::env::var("TOKENMASK_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}
