//! Vocabularies as llama.cpp and Transformers ship them.

use serde_json::json;
use tokenmask::llama::Model;
use tokenmask::{Grammar, Matcher, TokenId, Vocabulary};

use crate::{encode, model, spell, support, tokenizer};

fn check(name: &str, len: usize, ends: &[&str], markers: &[&str]) {
    let model = tokenizer(name, None);
    let vocabulary = model.vocabulary();
    let id =
        |name: &&str| vocabulary.token_named(name).unwrap_or_else(|| panic!("no token {name}"));
    assert_eq!(vocabulary.len(), len);

    let mut matcher = Matcher::new(vocabulary, &Grammar::regex("(?s).*").unwrap()).unwrap();
    let mask = matcher.compute_mask().unwrap();
    assert!(
        ends.iter()
            .map(id)
            .all(|end| vocabulary.end_tokens().contains(&end) && mask.is_allowed(end))
    );
    let special: Vec<_> = mask.iter().filter(|&token| vocabulary.is_special(token)).collect();
    assert_eq!(special, vocabulary.end_tokens());
    for marker in markers {
        assert!(!mask.is_allowed(id(marker)), "{marker} passes as text");
    }
    let mut padded = vec![0.0; len + 100];
    mask.apply(&mut padded).unwrap();
    assert!(padded.iter().zip(0..).all(|(&logit, token)| (logit == 0.0) == mask.is_allowed(token)));
    assert!(mask.apply(&mut padded[..len - 1]).is_err());

    split_characters_match(&model);
}

/// The rare characters take several tokens each, which end inside a character.
fn split_characters_match(model: &Model) {
    let vocabulary = model.vocabulary();
    let tokens = encode(model, "\"a  b ꙮ 𒀱 naïve 日本語 🦀\"");
    let is_partial =
        |&token: &TokenId| std::str::from_utf8(vocabulary.token_bytes(token).unwrap()).is_err();
    assert!(tokens.iter().any(is_partial));
    assert_eq!(spell(model, &tokens).trim_start(), "\"a  b ꙮ 𒀱 naïve 日本語 🦀\"");

    // SentencePiece puts a space first.
    let mut matcher = Matcher::new(vocabulary, &Grammar::regex(r#" ?"[^"]*""#).unwrap()).unwrap();
    let end = vocabulary.end_tokens()[0];
    for token in tokens {
        let mask = matcher.compute_mask().unwrap();
        assert!(mask.is_allowed(token) && !mask.is_allowed(end));
        matcher.consume(token).unwrap();
    }
    matcher.consume(end).unwrap();

    let mut string =
        Matcher::new(vocabulary, &Grammar::json_schema(&json!({"type": "string"})).unwrap())
            .unwrap();
    string.consume(vocabulary.token_named("\"").unwrap()).unwrap();
    assert!(string.compute_mask().unwrap().iter().all(|token| !vocabulary.is_special(token)));
}

#[test]
fn llama_3() {
    check("llama-bpe", 128_256, &["<|end_of_text|>", "<|eot_id|>"], &["<|start_header_id|>"]);
}

#[test]
fn qwen_3_5() {
    check("qwen35", 151_936, &["<|im_end|>", "<|endoftext|>"], &["<|im_start|>", "[PAD151935]"]);
}

#[test]
fn gemma_4() {
    check("gemma-4", 262_144, &["<eos>", "<turn|>"], &["<|tool_call>", "<|\"|>", "<unused0>"]);
}

#[test]
fn sentencepiece() {
    check("llama-spm", 32_000, &["</s>"], &["<s>", "<unk>"]);
}

#[test]
fn added_runs_of_spaces_are_text() {
    let model = tokenizer("gpt-neox", None);
    assert!(!model.vocabulary().is_special(model.vocabulary().token_named("    ").unwrap()));
}

#[test]
fn a_very_long_word_does_not_overflow_the_stack() {
    for name in ["deepseek-coder", "falcon"] {
        let (model, word) = (tokenizer(name, None), "ab".repeat(50_000));
        assert_eq!(spell(&model, &encode(&model, &word)), word);
    }
}

#[test]
fn tokenizer_json_agrees_with_llama_cpp() {
    let json =
        std::fs::read_to_string(support::model_path().with_file_name("tokenizer.json")).unwrap();
    let (read, expected) =
        (Vocabulary::from_tokenizer_json(&json, &[]).unwrap(), model().vocabulary());
    assert_eq!(read.len(), expected.len());
    for token in 0..read.len() as TokenId {
        assert_eq!(read.token_bytes(token), expected.token_bytes(token));
        assert_eq!(read.is_special(token), expected.is_special(token), "token {token}");
    }
    assert_eq!(spell(model(), read.end_tokens()), "<|endoftext|><|im_end|>");
}
