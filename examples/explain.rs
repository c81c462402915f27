//! Shows where the grammar overruled the model.
//!
//! `cargo run --example explain -- "$(scripts/model)"`

use tokenmask::Grammar;
use tokenmask::llama::{Generator, Model, Sampling};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let generation = Generator::new(&model)?
        .prompt("What is the capital of France?")
        .grammar(&Grammar::regex(r"The capital of France is [a-z]{3,8}\.")?)
        .sampling(Sampling::greedy())
        .explain(true)
        .generate()?;
    let spell =
        |token| String::from_utf8_lossy(model.vocabulary().token_bytes(token).unwrap_or_default());
    println!("{}", generation.text);
    for step in generation.steps.iter().filter(|step| step.removed > 0.5) {
        let (wanted, got) = (spell(step.wanted), spell(step.token));
        println!("wanted {wanted:?}, got {got:?}; the mask removed {:.0}%", step.removed * 100.0);
    }
    Ok(())
}
