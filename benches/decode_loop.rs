//! The host's share of a decode step, on a tiny random model with Gemma's vocabulary of 262,144 tokens.
//!
//! It compares a bare loop that samples nothing, a plain loop with llama.cpp's usual chain and no grammar, and
//! our generator with a schema. All run llama.cpp on one thread. Our time outside `llama_decode` is everything
//! else from the first request to the last result: templates, compiling, masks, budgets, picking and events.

#[path = "../tests/support/mod.rs"]
mod support;

use std::num::NonZeroU32;
use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use serde_json::json;
use tokenmask::llama::{Draft, Event, Generator, Model, Request, Sampling, interop};
use tokenmask::{Grammar, Result};

const TOKENS: usize = 128;
const CONTEXT: usize = 256;
const ROUNDS: usize = 3;

/// Microseconds for each token that the model decided.
#[derive(Clone, Copy)]
struct Times {
    inside: f64,
    outside: f64,
}

impl Times {
    fn new(all: Duration, inside: Duration, tokens: usize) -> Self {
        let each = |time: Duration| time.as_secs_f64() * 1e6 / tokens as f64;
        Self { inside: each(inside), outside: each(all.saturating_sub(inside)) }
    }

    /// The round with the least time outside. Our first one also fills the cache.
    fn best(round: impl FnMut(usize) -> Result<Self>) -> Result<Self> {
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect::<Result<_>>()?;
        Ok(rounds
            .into_iter()
            .min_by(|a, b| a.outside.total_cmp(&b.outside))
            .expect("there are rounds"))
    }
}

fn model_path() -> PathBuf {
    let path = support::tiny_model_path("full").with_file_name("wide.gguf");
    if !path.exists() {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/data/wide_model.py");
        let mut python = Command::new(support::python_path());
        let status =
            python.arg(script).arg(support::vocabulary_path("gemma-4")).arg(&path).status();
        assert!(status.is_ok_and(|status| status.success()), "the model could not be written");
    }
    path
}

fn own_loop(model: &Model, requests: usize, samples: bool) -> Times {
    let params = LlamaContextParams::default()
        .with_n_ctx(NonZeroU32::new((requests * CONTEXT) as u32))
        .with_n_seq_max(requests as u32)
        .with_kv_unified(true)
        .with_n_threads(1)
        .with_n_threads_batch(1);
    let mut context =
        interop::llama_model(model).new_context(interop::backend(), params).expect("a context");
    let chain = |seed| {
        let cuts =
            [LlamaSampler::top_k(40), LlamaSampler::top_p(0.95, 1), LlamaSampler::min_p(0.05, 1)];
        LlamaSampler::chain_simple(
            cuts.into_iter().chain([LlamaSampler::temp(0.8), LlamaSampler::dist(seed)]),
        )
    };
    let mut chains: Vec<_> = (0..requests as u32).map(chain).collect();
    let (mut tokens, mut batch) = (vec![LlamaToken(1000); requests], LlamaBatch::new(requests, 1));
    let (start, mut inside) = (Instant::now(), Duration::ZERO);
    for position in 0..TOKENS as i32 {
        batch.clear();
        for (slot, &token) in (0..).zip(&tokens) {
            batch.add(token, position, &[slot], true).expect("the batch has room");
        }
        let decoding = Instant::now();
        context.decode(&mut batch).expect("it decodes");
        inside += decoding.elapsed();
        if samples {
            tokens =
                (0..).zip(&mut chains).map(|(slot, chain)| chain.sample(&context, slot)).collect();
        }
    }
    Times::new(start.elapsed(), inside, requests * TOKENS)
}

fn ours(generator: &mut Generator, requests: usize, round: usize, in_graph: bool) -> Result<Times> {
    let schema = json!({"type": "object", "required": ["title", "year", "summary"], "additionalProperties": false,
        "properties": {"title": {"type": "string", "maxLength": 60}, "year": {"type": "integer"}, "summary": {"type": "string"}}});
    let start = Instant::now();
    let mut all = Vec::new();
    for index in 0..requests {
        let request = Request::prompt(format!("Describe book {round}.{index}.")).max_tokens(TOKENS);
        let request = request.grammar(&Grammar::json_schema(&schema)?).draft(Draft::Off);
        let sampling = Sampling::default().seed((round * requests + index) as u32);
        all.push(if in_graph { request } else { request.sampling(sampling) });
    }
    let (mut inside, mut tokens) = (Duration::ZERO, 0);
    for (_, event) in generator.batch(all) {
        if let Event::Done(result) = event {
            let generation = result?;
            inside += generation.timings.decode;
            tokens += generation.tokens.len() - generation.forced_tokens;
        }
    }
    Ok(Times::new(start.elapsed(), inside, tokens))
}

fn main() -> Result<()> {
    let (model, mut ratios) = (Model::load(model_path())?, json!({}));
    println!("{:>8}  {:28}{:>12}{:>12}   µs a token", "requests", "", "in decode", "outside");
    for requests in [1, 32] {
        let builder =
            Generator::builder(&model).threads(1).parallel(requests).context_size(CONTEXT);
        let mut on_host = builder.clone().build()?;
        let mut in_graph = builder.backend_sampling(Sampling::default().seed(1)).build()?;
        let rows = [
            ("bare decode", own_loop(&model, requests, false)),
            ("llama.cpp's chain", Times::best(|_| Ok(own_loop(&model, requests, true)))?),
            ("ours, schema", Times::best(|round| ours(&mut on_host, requests, round, false))?),
            ("ours, schema, in the graph", ours(&mut in_graph, requests, 0, true)?),
        ];
        for (name, Times { inside, outside }) in rows {
            println!("{requests:8}  {name:28}{inside:12.1}{outside:12.1}");
        }
        ratios[format!("outside_{requests}")] = json!(rows[1].1.outside / rows[2].1.outside);
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{ratios}");
    }
    Ok(())
}
