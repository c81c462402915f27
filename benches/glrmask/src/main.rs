//! Times GLRMask for the `masks` benchmark.
//!
//! The first line of input is the vocabulary, as `[id, bytes]` pairs. Each line after that is a
//! schema's source and a text's tokens. Its answer is the time to compile and the time of each
//! step, in microseconds, or `null` if GLRMask refuses either.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use glrmask::{Grammar, Vocab};

fn micros(since: Instant) -> f64 {
    since.elapsed().as_secs_f64() * 1e6
}

fn replay(vocabulary: &Vocab, schema: &str, tokens: &[u32]) -> Option<(f64, Vec<f64>)> {
    let start = Instant::now();
    let constraint = Grammar::from_json_schema(schema).ok()?.compile(vocabulary).ok()?;
    let compile = micros(start);
    let mut mask = vec![1; constraint.mask_len()];
    let mut state = constraint.start();
    let step = |&token: &u32| {
        let start = Instant::now();
        state.fill_mask(black_box(&mut mask));
        state.commit_token(token).then(|| micros(start))
    };
    Some((compile, tokens.iter().map(step).collect::<Option<_>>()?))
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut lines = std::io::stdin().lines();
    let tokens: Vec<(u32, Vec<u8>)> = serde_json::from_str(&lines.next().ok_or("no input")??)?;
    let vocabulary = Vocab::new(tokens);
    // What it works out once for a vocabulary is not part of any schema's time.
    replay(&vocabulary, r#"{"type": "object"}"#, &[]);
    println!("null");
    for line in lines {
        let (schema, tokens): (String, Vec<u32>) = serde_json::from_str(&line?)?;
        println!("{}", serde_json::to_string(&replay(&vocabulary, &schema, &tokens))?);
    }
    Ok(())
}
