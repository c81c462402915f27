//! Mask + consume on each GBNF file in `grammars/`, beside llama.cpp's grammar sampler, along the
//! accepted texts of its case file. Each text is run once, so ours starts with nothing cached.

#[path = "../tests/support/mod.rs"]
mod support;

use std::error::Error;
use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tokenmask::llama::interop::llama_cpp_2::sampling::LlamaSampler;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::llama_cpp_2::token::data::LlamaTokenData;
use tokenmask::llama::interop::llama_cpp_2::token::data_array::LlamaTokenDataArray;
use tokenmask::llama::{Model, interop};
use tokenmask::{Grammar, Matcher};

/// The number of steps, and the mean microseconds of ours and of llama.cpp's.
fn race(model: &Model, source: &str, texts: &[Value]) -> Result<(usize, f64, f64), Box<dyn Error>> {
    let llama = interop::llama_model(model);
    let vocabulary = model.vocabulary().with_cache_limit(model.vocabulary().cache_limit());
    let template = Matcher::new(&vocabulary, &Grammar::gbnf(source)?)?;
    let mut mask = vec![0; vocabulary.len().div_ceil(32)];
    let (mut steps, mut ours, mut theirs) = (0, Duration::ZERO, Duration::ZERO);
    for text in texts.iter().filter_map(Value::as_str) {
        let tokens = llama.vocab().tokenize(text.as_bytes(), false, false);
        steps += tokens.len();

        let mut matcher = template.clone();
        let start = Instant::now();
        for token in &tokens {
            matcher.fill_mask(black_box(&mut mask))?;
            matcher.consume(token.0 as u32)?;
        }
        ours += start.elapsed();

        let mut sampler = LlamaSampler::grammar(llama, source, "root")?;
        for &token in &tokens {
            let all = (0..vocabulary.len() as i32)
                .map(|id| LlamaTokenData::new(LlamaToken(id), 0.0, 0.0));
            let mut candidates = LlamaTokenDataArray::from_iter(all, false);
            let start = Instant::now();
            sampler.apply(&mut candidates);
            assert!(
                candidates.data[token.0 as usize].logit().is_finite(),
                "llama.cpp refuses {text:?}"
            );
            sampler.accept(token);
            theirs += start.elapsed();
        }
    }
    let mean = |total: Duration| total.as_secs_f64() * 1e6 / steps as f64;
    Ok((steps, mean(ours), mean(theirs)))
}

fn main() -> Result<(), Box<dyn Error>> {
    let model =
        Model::builder().vocabulary_only(true).load(support::vocabulary_path("llama-bpe"))?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("grammars");
    let mut files =
        folder.read_dir()?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "gbnf"));
    files.sort();

    println!("{:12}{:>7}{:>10}{:>15}{:>9}", "grammar", "steps", "ours µs", "llama.cpp µs", "ratio");
    let (mut on_json, mut worst) = (f64::NAN, f64::INFINITY);
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let case: Value =
            serde_json::from_slice(&std::fs::read(file.with_extension("cases.jsonl"))?)?;
        let texts = case["accept"].as_array().ok_or("no texts")?;
        let (steps, ours, theirs) = race(&model, &std::fs::read_to_string(&file)?, texts)?;
        println!("{name:12}{steps:7}{ours:10.1}{theirs:15.0}{:9.0}", theirs / ours);
        worst = worst.min(theirs / ours);
        if name == "json" {
            on_json = theirs / ours;
        }
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{}", json!({"json": on_json, "worst": worst}));
    }
    Ok(())
}
