//! Fast-forward and overlap.

use serde_json::json;
use tokenmask::llama::Model;
use tokenmask::{Grammar, Matcher, SchemaOptions, Whitespace};

use crate::{builder, encode, generator, greedy, model, spell, tokenizer};

fn spaced() -> Grammar {
    let schema = json!({
        "type": "object",
        "properties": {
            "customer_full_name": {"type": "string", "maxLength": 20},
            "größe_in_metern": {"type": "integer"},
            "is_returning_customer": {"type": "boolean"},
        },
        "required": ["customer_full_name", "größe_in_metern", "is_returning_customer"],
        "additionalProperties": false,
    });
    let options = SchemaOptions::default().whitespace(Whitespace::Spaced);
    Grammar::builder().schema_options(options).json_schema(&schema).unwrap()
}

/// Replays a text in the tokenizer's own tokens, and checks each forced run against them.
fn forced_tokens_are_the_tokenizers(model: &Model) {
    let text = r#"{"customer_full_name": "(Ann) Lee", "größe_in_metern": -2, "is_returning_customer": true}"#;
    // After a line break, SentencePiece adds no space.
    let expected = encode(model, &format!("\n{text}")).split_off(encode(model, "\n").len());
    assert_eq!(spell(model, &expected), text);
    let (mut matcher, mut forced) = (Matcher::new(model.vocabulary(), &spaced()).unwrap(), 0);
    loop {
        forced += model.fast_forward(&mut matcher).unwrap().len();
        assert_eq!(matcher.tokens(), &expected[..matcher.tokens().len()]);
        let Some(&next) = expected.get(matcher.tokens().len()) else { break };
        matcher.consume(next).unwrap();
    }
    assert!(forced * 2 > expected.len(), "only {forced} of {} were forced", expected.len());
}

#[test]
fn forced_tokens_are_those_of_each_real_tokenizer() {
    forced_tokens_are_the_tokenizers(model());
    for name in ["llama-bpe", "qwen35", "gemma-4", "llama-spm"] {
        forced_tokens_are_the_tokenizers(&tokenizer(name, None));
    }
}

#[test]
fn a_forced_name_of_a_special_token_stays_text() {
    let mut matcher =
        Matcher::new(model().vocabulary(), &Grammar::choice(["say <|im_end|> now"]).unwrap())
            .unwrap();
    let tokens = model().fast_forward(&mut matcher).unwrap();
    assert_eq!(spell(model(), &tokens), "say <|im_end|> now");
    assert!(tokens.iter().all(|&token| !model().vocabulary().is_special(token)));
}

#[test]
fn forced_text_is_not_sampled() {
    let request = greedy("Ann Lee is 2 metres tall.").grammar(&spaced()).max_tokens(80);
    let fast = generator().generate(request.clone()).unwrap();
    assert!(fast.forced_tokens * 2 > fast.tokens.len());
    assert_eq!(fast.tokens, encode(model(), &fast.text));
    assert_eq!(generator().generate(request.fast_forward(false)).unwrap().forced_tokens, 0);
}

#[test]
fn overlap_changes_no_token() {
    // llguidance's masks for this pattern are slow enough to get a thread.
    let grammar = Grammar::regex(r"(\w{1,9} ){8}").unwrap();
    for engine in [tokenmask::Engine::Auto, tokenmask::Engine::Llguidance] {
        let request = greedy("Tell a story.").grammar(&grammar).engine(engine);
        let run = |overlap| {
            builder().overlap(overlap).build().unwrap().generate(request.clone()).unwrap()
        };
        assert_eq!(run(true).tokens, run(false).tokens);
    }
}
