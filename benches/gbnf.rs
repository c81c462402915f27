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

/// Mean microseconds a step.
struct Times {
    steps: usize,
    /// Our matcher writing a bitmask, which is less work than either sampler does.
    bitmask: f64,
    our_sampler: f64,
    their_sampler: f64,
}

/// The time that a sampler takes to mask all candidates and accept a token, for each token in turn.
fn time_sampler(
    mut sampler: LlamaSampler,
    vocabulary_len: usize,
    tokens: &[LlamaToken],
) -> Duration {
    let mut total = Duration::ZERO;
    for &token in tokens {
        let all =
            (0..vocabulary_len as i32).map(|id| LlamaTokenData::new(LlamaToken(id), 0.0, 0.0));
        let mut candidates = LlamaTokenDataArray::from_iter(all, false);
        let start = Instant::now();
        sampler.apply(&mut candidates);
        assert!(candidates.data[token.0 as usize].logit().is_finite(), "{token} is refused");
        sampler.accept(token);
        total += start.elapsed();
    }
    total
}

fn race(model: &Model, source: &str, texts: &[Value]) -> Result<Times, Box<dyn Error>> {
    let (llama, vocabulary) = (interop::llama_model(model), model.vocabulary());
    let grammar = Grammar::gbnf(source)?;
    let with_empty_caches =
        || Matcher::new(&vocabulary.with_cache_limit(vocabulary.cache_limit()), &grammar);
    let (for_bitmask, for_sampler) = (with_empty_caches()?, with_empty_caches()?);
    let mut mask = vec![0; vocabulary.len().div_ceil(32)];
    let (mut steps, mut totals) = (0, [Duration::ZERO; 3]);
    for text in texts.iter().filter_map(Value::as_str) {
        let tokens = llama.vocab().tokenize(text.as_bytes(), false, false);
        steps += tokens.len();

        let mut matcher = for_bitmask.clone();
        let start = Instant::now();
        for token in &tokens {
            matcher.fill_mask(black_box(&mut mask))?;
            matcher.consume(token.0 as u32)?;
        }
        totals[0] += start.elapsed();
        let ours = interop::mask_sampler(for_sampler.clone()).0;
        totals[1] += time_sampler(ours, vocabulary.len(), &tokens);
        totals[2] +=
            time_sampler(LlamaSampler::grammar(llama, source, "root")?, vocabulary.len(), &tokens);
    }
    let [bitmask, our_sampler, their_sampler] =
        totals.map(|total| total.as_secs_f64() * 1e6 / steps as f64);
    Ok(Times { steps, bitmask, our_sampler, their_sampler })
}

fn main() -> Result<(), Box<dyn Error>> {
    let model =
        Model::builder().vocabulary_only(true).load(support::vocabulary_path("llama-bpe"))?;
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("grammars");
    let mut files =
        folder.read_dir()?.map(|file| Ok(file?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.retain(|file| file.extension().is_some_and(|extension| extension == "gbnf"));
    files.sort();

    println!("µs a step     steps  our bitmask  our sampler  llama.cpp's  ratio of samplers");
    // The ratios to our bitmask, and to our sampler.
    let (mut on_json, mut worst) = ([f64::NAN; 2], [f64::INFINITY; 2]);
    for file in files {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        let case: Value =
            serde_json::from_slice(&std::fs::read(file.with_extension("cases.jsonl"))?)?;
        let texts = case["accept"].as_array().ok_or("no texts")?;
        let Times { steps, bitmask, our_sampler, their_sampler } =
            race(&model, &std::fs::read_to_string(&file)?, texts)?;
        let ratios = [their_sampler / bitmask, their_sampler / our_sampler];
        println!(
            "{name:12}{steps:7}{bitmask:13.1}{our_sampler:13.1}{their_sampler:13.0}{:19.0}",
            ratios[1]
        );
        worst = [worst[0].min(ratios[0]), worst[1].min(ratios[1])];
        if name == "json" {
            on_json = ratios;
        }
    }
    if std::env::args().any(|argument| argument == "--json") {
        let ratios = json!({"json": on_json[0], "worst": worst[0], "json_sampler": on_json[1], "worst_sampler": worst[1]});
        println!("{ratios}");
    }
    Ok(())
}
