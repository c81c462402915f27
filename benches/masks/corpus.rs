//! MaskBench's schemas, with their accepted texts as Llama 3's tokens.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use serde_json::Value;
use tokenmask::TokenId;
use tokenmask::llama::{Model, interop};

use crate::support;

pub struct Case {
    pub schema: Value,
    /// No two are the same.
    pub texts: Vec<Vec<TokenId>>,
}

pub fn tokenize(model: &Model, text: &str) -> Vec<TokenId> {
    let tokens = interop::llama_model(model).vocab().tokenize(text.as_bytes(), false, false);
    tokens.into_iter().map(|token| token.0 as TokenId).collect()
}

/// Each `every`th schema that has a text, in a fixed random order: the file keeps schemas from
/// one source together, which would flatter a cache.
pub fn load(model: &Model, every: usize) -> Vec<Case> {
    let file = File::open(support::shared_cases("maskbench.jsonl.gz")).expect("the corpus opens");
    let lines = BufReader::new(GzDecoder::new(file)).lines().map(|line| line.expect("a line"));
    let mut cases: Vec<Value> = lines.filter_map(|line| serde_json::from_str(&line).ok()).collect();
    cases.retain(|case| case["accept"].as_array().is_some_and(|texts| !texts.is_empty()));
    fastrand::Rng::with_seed(1).shuffle(&mut cases);
    let read = |mut case: Value| {
        let mut texts = Vec::new();
        for text in case["accept"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let tokens = tokenize(model, text);
            texts.extend((!texts.contains(&tokens)).then_some(tokens));
        }
        Case { schema: case["grammar"].take(), texts }
    };
    cases.into_iter().step_by(every).map(read).collect()
}
