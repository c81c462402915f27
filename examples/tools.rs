//! Lets the model call a tool, and then answer from its result.
//!
//! `cargo run --example tools -- "$(scripts/model)"`

use tokenmask::llama::{Finish, Generator, Message, Model, Request, Sampling};
use tokenmask::{ToolChoice, Tools};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let model = Model::load(std::env::args().nth(1).ok_or("pass a GGUF file")?)?;
    let tools = Tools::from_json(&serde_json::from_str(include_str!("data/tools.json"))?)?;
    let mut generator = Generator::new(&model)?;
    let mut ask = |messages: &[Message], choice| {
        let request = Request::messages(messages.to_vec()).sampling(Sampling::greedy());
        generator
            .generate(request.tools(&tools.clone().choice(choice).parallel(false)).max_tokens(60))
    };

    let mut messages = vec![Message::user("What is the weather in Paris?")];
    let turn = ask(&messages, ToolChoice::Required)?;
    assert_eq!(turn.finish, Finish::Stop, "tokens ran short, so don't run these calls");
    messages.push(turn.to_message());
    for call in &turn.tool_calls {
        println!("{}({})", call.name, call.arguments);
        messages.push(Message::tool_result(call, "It is sunny, and 21 degrees."));
    }
    let answer = ask(&messages, ToolChoice::None)?;
    println!(
        "{} ({} of {} prompt tokens reused)",
        answer.text, answer.reused_tokens, answer.prompt_tokens
    );
    Ok(())
}
