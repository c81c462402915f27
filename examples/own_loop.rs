//! A llama-cpp-2 decode loop of your own, with the mask first and fast-forward.
//!
//! `cargo run --example own_loop -- "$(scripts/model)"`

use llama_cpp_2::context::params::LlamaContextParams;
use llama_cpp_2::llama_batch::LlamaBatch;
use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use tokenmask::llama::interop::{self, Sampler, llama_cpp_2};
use tokenmask::llama::{Model, Request};
use tokenmask::{Grammar, GrammarKind, Matcher};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let llama = interop::llama_model(&model);
    let params = LlamaContextParams::default().with_n_threads(1).with_n_threads_batch(1);
    let mut context = llama.new_context(interop::backend(), params)?;

    let schema = include_str!("data/person.json");
    let grammar = Grammar::compile(GrammarKind::JsonSchema, schema)?.for_generating()?;
    let mut matcher = Matcher::new(model.vocabulary(), &grammar)?;
    matcher.set_budget(Some(100))?;
    let mut sampler = Sampler::new(
        matcher,
        [LlamaSampler::top_k(40), LlamaSampler::temp(0.3), LlamaSampler::dist(42)],
    );

    let prompt = Request::prompt("Maria is 31 and lives in Lisbon. Describe her as JSON.")
        .tokenize(&model)?;
    let mut next: Vec<_> = prompt.into_iter().map(|id| LlamaToken(id as i32)).collect();
    let mut text = Vec::new();
    loop {
        context.decode(&mut LlamaBatch::get_one(&next)?)?;
        next = vec![sampler.sample(&context, -1)?];
        if sampler.matcher().is_finished() {
            break;
        }
        next.extend(sampler.fast_forward(&model)?);
        text.extend(next.iter().flat_map(|&token| llama.vocab().token_to_piece(token, true, None)));
    }
    println!("{}", String::from_utf8(text)?);
    Ok(())
}
