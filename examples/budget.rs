//! Closes the JSON in time, however few tokens there are.
//!
//! `cargo run --example budget -- "$(scripts/model)"`

use tokenmask::Grammar;
use tokenmask::llama::{Generator, Model, Sampling};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let grammar = Grammar::json_schema(&serde_json::json!({
        "type": "object",
        "properties": {"story": {"type": "string"}, "happy": {"type": "boolean"}},
        "required": ["story", "happy"],
        "additionalProperties": false,
    }))?;
    let mut generator = Generator::new(&model)?;
    for max_tokens in [4, 16, 32] {
        let request = generator.prompt("Tell a long story.").sampling(Sampling::greedy());
        match request.grammar(&grammar).max_tokens(max_tokens).generate() {
            Ok(story) => println!("{max_tokens}: {} ({:?})", story.text, story.finish),
            Err(error) => println!("{max_tokens}: {error}"),
        }
    }
    Ok(())
}
