//! Extracts a Rust value from text.
//!
//! `cargo run --example typed -- "$(scripts/model)"`

use tokenmask::llama::{Generator, Model, Sampling};

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Person {
    name: String,
    age: u8,
    city: Option<String>,
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let Person { name, age, city } = Generator::new(&model)?
        .prompt("Maria is 31 years old and lives in Lisbon.")
        .sampling(Sampling::greedy())
        .max_tokens(60)
        .typed()?;
    println!("{name}, {age}, {city:?}");
    Ok(())
}
