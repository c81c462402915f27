//! MaskBench's schemas, with their accepted texts as Llama 3's tokens.

use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use indexmap::IndexSet;
use serde_json::Value;
use tokenmask::TokenId;
use tokenmask::llama::{Model, interop};

use crate::support;

pub struct Case {
    /// The schema as compact JSON. Parsed, the corpus would hide the engines' memory.
    pub source: String,
    /// No two are the same.
    pub texts: Vec<Vec<TokenId>>,
}

impl Case {
    pub fn schema(&self) -> Value {
        serde_json::from_str(&self.source).expect("it was JSON")
    }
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
    let read = |line: String| {
        let case: Value = serde_json::from_str(&line).ok()?;
        let texts: Vec<String> = serde_json::from_value(case.get("accept")?.clone()).ok()?;
        (!texts.is_empty()).then(|| (case["grammar"].to_string(), texts))
    };
    let mut cases: Vec<_> = lines.filter_map(read).collect();
    fastrand::Rng::with_seed(1).shuffle(&mut cases);
    let tokenized = |(source, texts): (String, Vec<String>)| {
        let texts: IndexSet<_> = texts.iter().map(|text| tokenize(model, text)).collect();
        Case { source, texts: texts.into_iter().collect() }
    };
    cases.into_iter().step_by(every).map(tokenized).collect()
}
