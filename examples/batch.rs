//! Decodes several requests together, each with its own grammar.
//!
//! `cargo run --example batch -- "$(scripts/model)"`

use tokenmask::Grammar;
use tokenmask::llama::{Event, Generator, Model, Request, Sampling};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let questions = [
        ("In which year did World War II end?", Grammar::regex("[0-9]{4}")?),
        ("Is ice cold?", Grammar::choice(["Yes", "No"])?),
        (
            "What is the capital of Italy?",
            Grammar::gbnf(r#"root ::= "The capital of Italy is " [A-Z] [a-z]{2,10} ".""#)?,
        ),
    ];
    let requests = questions.iter().map(|(question, grammar)| {
        Request::prompt(*question).grammar(grammar).sampling(Sampling::greedy())
    });
    let mut generator = Generator::builder(&model).parallel(3).context_size(256).build()?;
    for (index, event) in generator.batch(requests) {
        if let Event::Done(result) = event {
            println!("{} {}", questions[index].0, result?.text);
        }
    }
    Ok(())
}
