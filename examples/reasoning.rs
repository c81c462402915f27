//! Free text before a grammar: as reasoning with a budget, and up to a trigger.
//!
//! `cargo run --example reasoning -- "$(scripts/model)"`

use tokenmask::llama::{Generator, Model, Request, Sampling};
use tokenmask::{Grammar, Reasoning};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let mut generator = Generator::new(&model)?;
    let request = Request::prompt("What is the capital of France?").sampling(Sampling::greedy());

    let cities = Grammar::choice(["Rome", "Paris", "Oslo"])?;
    let markers = model.reasoning().unwrap_or_else(Reasoning::think);
    let thinking = request.clone().reasoning(markers).reasoning_budget(20);
    let answer = generator.generate(thinking.grammar(&cities))?;
    println!("thought {:?}, answered {}", answer.reasoning.unwrap_or_default(), answer.text);

    let shouted = Grammar::regex("[A-Z]{3,8}!")?.lazy("France is ", model.vocabulary())?;
    println!("{}", generator.generate(request.grammar(&shouted).max_tokens(30))?.text);
    Ok(())
}
