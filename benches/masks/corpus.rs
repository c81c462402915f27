//! MaskBench's schemas, with their accepted texts as Llama 3's tokens.

use std::collections::HashSet;
use std::fs::File;
use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use indexmap::IndexSet;
use serde_json::{Map, Value};
use tokenmask::TokenId;
use tokenmask::llama::{Model, interop};

use crate::support;

pub struct Case {
    /// The schema as compact JSON. Parsed, the corpus would hide the engines' memory.
    pub source: String,
    /// No two are the same.
    pub texts: Vec<Vec<TokenId>>,
    /// The first text, indented by two spaces a level.
    pub indented: Option<Vec<TokenId>>,
}

impl Case {
    pub fn schema(&self) -> Value {
        serde_json::from_str(&self.source).expect("it was JSON")
    }

    /// The schema with a comment, so that compiling it doesn't find the grammar that is in use.
    pub fn unseen(&self, comment: &str) -> Value {
        let mut schema = self.schema();
        if let Some(keywords) = schema.as_object_mut() {
            keywords.insert("$comment".into(), comment.into());
        }
        schema
    }

    /// The schema and its first text, with `suffix` after the name of each property in both.
    pub fn renamed(&self, model: &Model, suffix: &str) -> Option<(Value, Vec<TokenId>)> {
        let bytes = self.texts[0].iter().filter_map(|&token| model.vocabulary().token_bytes(token));
        let mut instance = serde_json::from_slice(&bytes.collect::<Vec<_>>().concat()).ok()?;
        let (mut schema, mut names) = (self.unseen(suffix), HashSet::new());
        visit_objects(&mut schema, &mut |keywords| {
            if let Some(Value::Object(properties)) = keywords.get_mut("properties") {
                names.extend(properties.keys().cloned());
                rename_keys(properties, |name| format!("{name}{suffix}"));
            }
        });
        let rename =
            |name: &str| if names.contains(name) { format!("{name}{suffix}") } else { name.into() };
        visit_objects(&mut schema, &mut |keywords| {
            for name in
                keywords.get_mut("required").and_then(Value::as_array_mut).into_iter().flatten()
            {
                *name = rename(name.as_str().unwrap_or_default()).into();
            }
        });
        visit_objects(&mut instance, &mut |fields| rename_keys(fields, rename));
        Some((schema, tokenize(model, &instance.to_string())))
    }
}

fn visit_objects(value: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| visit_objects(item, visit)),
        Value::Object(fields) => {
            visit(fields);
            fields.values_mut().for_each(|field| visit_objects(field, visit));
        }
        _ => {}
    }
}

fn rename_keys(fields: &mut Map<String, Value>, rename: impl Fn(&str) -> String) {
    *fields =
        std::mem::take(fields).into_iter().map(|(key, value)| (rename(&key), value)).collect();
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
        let first = serde_json::from_str::<Value>(&texts[0]).ok();
        let indented = first.map(|value| tokenize(model, &format!("{value:#}")));
        let texts: IndexSet<_> = texts.iter().map(|text| tokenize(model, text)).collect();
        Case { source, texts: texts.into_iter().collect(), indented }
    };
    cases.into_iter().step_by(every).map(tokenized).collect()
}
