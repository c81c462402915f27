//! What `generate` says of a generation on stderr.

use std::fmt::Write;

use tokenmask::Json;
use tokenmask::llama::{Finish, Generation};

use super::Args;
use crate::report::{Problem, note, printable};

/// Where the mask removed more than this, the prompt and the grammar disagree.
const NOTABLE_LOSS: f64 = 0.5;

/// The table of `--explain`, from a result's `steps`.
pub fn explanation(steps: &[Json]) -> String {
    let mut table = format!("{:24} {:>6}  {:24} {:>6}  removed\n", "got", "p", "wanted", "p");
    let is_notable = |step: &&Json| step["removed"].as_f64() > Some(NOTABLE_LOSS);
    for step in steps {
        let [got, wanted] = ["token", "wanted"]
            .map(|name| format!("{:?}", step[name].as_str().unwrap_or_default()));
        let [p, wanted_p, removed] = ["probability", "wanted_probability", "removed"]
            .map(|name| step[name].as_f64().unwrap_or_default() * 100.0);
        let mark = if is_notable(&step) { "  <" } else { "" };
        let _ = writeln!(
            table,
            "{got:24} {p:5.1}%  {wanted:24} {wanted_p:5.1}%   {removed:5.1}%{mark}"
        );
        if let Some(reason) = step["reason"].as_str() {
            let _ = writeln!(table, "    {}", printable(reason));
        }
    }
    let notable = steps.iter().filter(is_notable).count();
    table
        + &format!(
            "The mask removed most of the probability at {notable} of {} tokens, marked <.",
            steps.len()
        )
}

pub fn timings(generation: &Generation) -> String {
    let Generation { prompt_tokens, reused_tokens, forced_tokens, decodes, timings, .. } =
        generation;
    format!(
        "prompt: {prompt_tokens} tokens ({reused_tokens} reused) in {:.0?}; \
         output: {} tokens ({forced_tokens} forced) in {decodes} decodes and {:.0?}, {:.1?} of it for the grammar",
        timings.prompt,
        generation.tokens.len(),
        timings.generation,
        timings.constraint,
    )
}

pub fn warn_if_short(generation: &Generation, args: &Args) {
    let tokens = generation.tokens.len();
    if !generation.repaired.is_empty() && !args.json {
        let pointers =
            generation.repaired.iter().map(|it| if it.is_empty() { "the answer" } else { it });
        note(format!("repaired: {}", printable(&Vec::from_iter(pointers).join(", "))));
    }
    for overruling in &generation.overruled_by {
        Problem::new(format!(
            "{overruling}, so the output is not what the model would have written"
        ))
        .show_warning();
    }
    let problem = match (generation.finish, generation.overruled_at) {
        (Finish::StopString, _) => {
            Problem::new("a stop string ended the output where it doesn't match the grammar")
        }
        (Finish::Length, _) if args.output.max_tokens == Some(tokens) => {
            Problem::new(format!("the output was cut off after {tokens} tokens"))
                .with_hint("raise --max-tokens")
        }
        (Finish::Length, _) => Problem::new(format!(
            "the context is full, so the output was cut off after {tokens} tokens"
        ))
        .with_hint("raise --ctx-size"),
        (_, Some(offset)) if generation.overruled_by.is_empty() => {
            let part = match generation.tool_calls[..] {
                [] => format!("from byte {offset} on, it is"),
                _ => "the tool calls are".into(),
            };
            Problem::new(format!(
                "tokens ran short, so the output was steered to a close: {part} not what the \
                 model would have written"
            ))
            .with_hint("raise --max-tokens or --ctx-size")
        }
        _ => return,
    };
    problem.show_warning();
}
