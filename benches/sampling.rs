//! The time to pick one token inside a JSON string: ours with the mask, beside llama.cpp's chain with none.
//!
//! The logits are the test model's own, from inside a JSON string. They are stretched to each vocabulary by
//! repeating the unlikely ones, and shuffled. llama.cpp's side does what `llama_sampler_sample` does: it fills
//! an array of candidates that it keeps between steps, and applies the chain.

#[path = "../tests/support/mod.rs"]
mod support;

use std::hint::black_box;
use std::time::Instant;

use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::data::LlamaTokenData;
use llama_cpp_2::token::data_array::LlamaTokenDataArray;
use serde_json::json;
use tokenmask::llama::{Model, interop};
use tokenmask::{Grammar, Matcher, Picker, Result, Sampling, TokenId};

const PROMPT: &str = "<|im_start|>user\nDescribe a town, as JSON.<|im_end|>\n<|im_start|>assistant\n{\"description\": \"";
const ANSWER: &str = "A small town on the coast, known for its fishing harbour and its old stone church, where visitors \
    come each summer to walk along the cliffs and eat";
const ROUNDS: usize = 15;

/// The model's logits before each token of [`ANSWER`].
fn real_logits() -> Result<Vec<Vec<f32>>> {
    let model = Model::load(support::model_path())?;
    let llama = interop::llama_model(&model);
    let tokenize = |text: &str| llama.vocab().tokenize(text.as_bytes(), false, true);
    let (first, tokens) =
        (tokenize(PROMPT).len() - 1, [tokenize(PROMPT), tokenize(ANSWER)].concat());
    let mut context =
        llama.new_context(interop::backend(), LlamaContextParams::default()).expect("a context");
    let mut batch = LlamaBatch::new(tokens.len(), 1);
    batch.add_sequence(&tokens, 0, true).expect("the batch has room");
    context.decode(&mut batch).expect("it decodes");
    Ok((first..tokens.len()).map(|index| context.get_logits_ith(index as i32).to_vec()).collect())
}

/// `len` logits: all of `logits`, and more drawn from the less likely half of them.
fn stretched(logits: &[f32], len: usize, rng: &mut fastrand::Rng) -> Vec<f32> {
    let mut all = logits.to_vec();
    all.sort_by(f32::total_cmp);
    while all.len() < len {
        all.push(all[rng.usize(..logits.len() / 2)]);
    }
    rng.shuffle(&mut all);
    all
}

fn settings() -> [(&'static str, Sampling, Vec<LlamaSampler>); 5] {
    let (plain, dist) =
        (Sampling::default().top_k(0).min_p(0.0).temperature(1.0), || LlamaSampler::dist(1));
    let usual = || {
        let cuts =
            [LlamaSampler::top_k(40), LlamaSampler::top_p(0.95, 1), LlamaSampler::min_p(0.05, 1)];
        cuts.into_iter().chain([LlamaSampler::temp(0.8), dist()])
    };
    let penalties = LlamaSampler::penalties(1 << 20, 64, 1.1, 0.0, 0.0);
    [
        ("greedy", Sampling::greedy(), vec![LlamaSampler::greedy()]),
        ("usual", Sampling::default(), usual().collect()),
        ("no_top_k", plain, vec![LlamaSampler::top_p(0.95, 1), dist()]),
        ("no_cut", plain.top_p(1.0), vec![dist()]),
        (
            "penalties",
            Sampling::default().repeat_penalty(1.1),
            [penalties].into_iter().chain(usual()).collect(),
        ),
    ]
}

/// The mean microseconds of `pick` over the rows, in the quickest round. Each row is copied first, off the
/// clock, as a decode would just have written it.
fn time(rows: &[Vec<f32>], mut pick: impl FnMut(&[f32]) -> Result<()>) -> Result<f64> {
    let (mut best, mut logits) = (f64::INFINITY, rows[0].clone());
    for _ in 0..ROUNDS {
        let mut total = 0.0;
        for row in rows {
            logits.copy_from_slice(row);
            let start = Instant::now();
            pick(black_box(&logits))?;
            total += start.elapsed().as_secs_f64() * 1e6;
        }
        best = best.min(total / rows.len() as f64);
    }
    Ok(best)
}

fn main() -> Result<()> {
    let (real, mut rng, mut ratios) = (real_logits()?, fastrand::Rng::with_seed(1), json!({}));
    println!(
        "{:>8}  {:12}{:>10}{:>14}{:>8}",
        "logits", "settings", "ours µs", "llama.cpp µs", "ratio"
    );
    for name in ["llama-bpe", "gemma-4"] {
        let model = Model::builder().vocabulary_only(true).load(support::vocabulary_path(name))?;
        let (vocabulary, llama) = (model.vocabulary(), interop::llama_model(&model));
        let rows: Vec<_> =
            real.iter().map(|row| stretched(row, vocabulary.len(), &mut rng)).collect();
        let mut matcher =
            Matcher::new(vocabulary, &Grammar::json_schema(&json!({"type": "string"}))?)?;
        for token in llama.vocab().tokenize(b"\"A", false, false) {
            matcher.consume(token.0 as TokenId)?;
        }
        let mask = matcher.compute_mask()?;

        for (settings, sampling, samplers) in settings() {
            let mut picker = Picker::new(&sampling.seed(1))?;
            let ours =
                time(&rows, |logits| picker.pick(logits, Some(mask)).map(|it| picker.accept(it)))?;

            let mut chain = LlamaSampler::chain_simple(samplers);
            let mut array = LlamaTokenDataArray::new(Vec::new(), false);
            let theirs = time(&rows, |logits| {
                let entry = |(id, &logit)| LlamaTokenData::new(LlamaToken(id as i32), logit, 0.0);
                array.data.clear();
                array.data.extend(logits.iter().enumerate().map(entry));
                (array.sorted, array.selected) = (false, None);
                chain.apply(&mut array);
                chain.accept(array.selected_token().expect("the chain selects"));
                Ok(())
            })?;

            let ratio = theirs / ours;
            println!("{:8}  {settings:12}{ours:10.1}{theirs:14.1}{ratio:8.1}", vocabulary.len());
            // Each figure is the lower of the two vocabularies'.
            ratios[settings] =
                json!(ratios[settings].as_f64().map_or(ratio, |other| other.min(ratio)));
        }
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{ratios}");
    }
    Ok(())
}
