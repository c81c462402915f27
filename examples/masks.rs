//! Masks for any inference engine. This one stands in for it with random logits.
//!
//! `cargo run --example masks`

use tokenmask::{Grammar, Matcher, Vocabulary};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tokens = ["[", "]", ",", "true", "false", "maybe", "</s>"];
    let vocabulary = Vocabulary::builder(tokens).end_tokens([6]).build()?;
    let schema = serde_json::json!({"type": "array", "items": {"type": "boolean"}, "minItems": 2});
    let mut matcher = Matcher::new(&vocabulary, &Grammar::json_schema(&schema)?)?;

    while !matcher.is_finished() {
        let mut logits = tokens.map(|_| fastrand::f32());
        matcher.compute_mask()?.apply(&mut logits)?;
        let best = (0..tokens.len()).max_by(|&a, &b| logits[a].total_cmp(&logits[b]));
        let token = best.ok_or("there are no tokens")?;
        matcher.consume(token as u32)?;
        print!("{}", tokens[token]);
    }
    println!();
    Ok(())
}
