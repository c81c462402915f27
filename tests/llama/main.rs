//! Tests on a real model, real vocabularies and real chat templates.

mod backend;
mod batch;
mod budget;
mod chat;
mod checkpoints;
mod choices;
mod drafts;
mod families;
mod forward;
mod generator;
mod heal;
mod histories;
mod long_prompts;
mod models;
mod numbers;
mod overruled;
mod pace;
mod parameters;
mod picker;
mod reasoning;
mod recommendations;
mod samplers;
mod scheduler;
#[path = "../support/mod.rs"]
mod support;
mod templates;
mod tools;
mod turns;
mod vocabularies;

use std::sync::LazyLock;

use serde_json::Value;
use tokenmask::llama::interop::llama_cpp_2::context::LlamaContext;
use tokenmask::llama::interop::llama_cpp_2::context::params::LlamaContextParams;
use tokenmask::llama::interop::llama_cpp_2::llama_batch::LlamaBatch;
use tokenmask::llama::interop::llama_cpp_2::token::LlamaToken;
use tokenmask::llama::{
    Event, Finish, Generation, Generator, GeneratorBuilder, Model, Request, Sampling, interop,
};
use tokenmask::{Grammar, Matcher, Result, TokenId};

fn model() -> &'static Model {
    static MODEL: LazyLock<Model> = LazyLock::new(|| Model::load(support::model_path()).unwrap());
    &MODEL
}

/// A real tokenizer without weights, with a real chat template if one is named.
fn tokenizer(vocabulary: &str, template: Option<&str>) -> Model {
    let mut builder = Model::builder().vocabulary_only(true);
    if let Some(name) = template {
        let path = support::templates_path().join(format!("{name}.jinja"));
        builder = builder.chat_template(std::fs::read_to_string(path).unwrap());
    }
    builder.load(support::vocabulary_path(vocabulary)).unwrap()
}

/// One thread, since the tests run side by side and llama.cpp's threads spin.
fn builder() -> GeneratorBuilder {
    Generator::builder(model()).threads(1).context_size(512)
}

fn tiny_model(name: &str) -> Model {
    Model::load(support::tiny_model_path(name)).unwrap()
}

fn tiny_generator(model: &Model) -> GeneratorBuilder {
    Generator::builder(model).threads(1).context_size(256)
}

fn generator() -> Generator {
    builder().build().unwrap()
}

fn greedy(prompt: &str) -> Request {
    Request::prompt(prompt).sampling(Sampling::greedy())
}

/// Temperature 1.5 with nothing cut off, at which the test model writes noise.
fn wild(seed: u32) -> Sampling {
    Sampling::default().temperature(1.5).top_k(0).top_p(1.0).min_p(0.0).seed(seed)
}

fn run_all(
    generator: &mut Generator,
    requests: impl IntoIterator<Item = Request>,
) -> Vec<Result<Generation>> {
    let ended = generator.batch(requests).filter_map(|(index, event)| match event {
        Event::Done(result) => Some((index, result)),
        _ => None,
    });
    let mut results: Vec<_> = ended.collect();
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Whether an output came to the end of its grammar, by the model's will or not.
fn is_closed(generation: &Generation) -> bool {
    let expected = generation.overruled_at.map_or(Finish::Stop, |_| Finish::Overruled);
    generation.finish == expected
}

fn matcher(source: &str) -> Matcher {
    Matcher::new(model().vocabulary(), &Grammar::parse(source).unwrap()).unwrap()
}

fn spell(model: &Model, tokens: &[TokenId]) -> String {
    let bytes = tokens.iter().flat_map(|&token| model.vocabulary().token_bytes(token).unwrap());
    String::from_utf8(bytes.copied().collect()).unwrap()
}

/// The tokens of a text, without a start token.
fn encode(model: &Model, text: &str) -> Vec<TokenId> {
    model.tokenize(text).unwrap().split_off(model.tokenize("").unwrap().len())
}

#[track_caller]
fn assert_valid(schema: &Value, text: &str) {
    let value = serde_json::from_str(text).unwrap_or_else(|error| panic!("{error}: {text}"));
    let validator = jsonschema::options().should_validate_formats(true).build(schema).unwrap();
    assert!(validator.is_valid(&value), "{text} breaks {schema}");
}

fn context_params() -> LlamaContextParams {
    LlamaContextParams::default().with_n_threads(1).with_n_threads_batch(1)
}

/// A context as a user would make it.
fn context() -> LlamaContext<'static> {
    interop::llama_model(model()).new_context(interop::backend(), context_params()).unwrap()
}

/// Decodes tokens after those in the context, with logits for the last `outputs` of them.
fn decode(context: &mut LlamaContext<'_>, tokens: &[TokenId], outputs: usize) {
    let start = context.kv_cache_seq_pos_max(0) + 1;
    let mut batch = LlamaBatch::new(tokens.len(), 1);
    for (index, &token) in tokens.iter().enumerate() {
        let wants_logits = index + outputs >= tokens.len();
        batch.add(LlamaToken(token as i32), start + index as i32, &[0], wants_logits).unwrap();
    }
    context.decode(&mut batch).unwrap();
}
