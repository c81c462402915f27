use serde_json::{Value, json};

use super::Vocabulary;
use crate::ErrorKind;

fn read(file: &Value, end_tokens: &[&str]) -> crate::Result<Vocabulary> {
    Vocabulary::from_tokenizer_json(&file.to_string(), end_tokens)
}

fn texts(vocabulary: &Vocabulary) -> Vec<&[u8]> {
    (0..vocabulary.len() as u32).map(|token| vocabulary.text_bytes(token)).collect()
}

#[test]
fn only_usable_ordinary_tokens_match_text() {
    let long = [b' '; 1025];
    let tokens: [&[u8]; 7] = [b"a", b"", b"\xFFa", b"\xE2\x82", &long, &long[1..], b"a"];
    let vocabulary = Vocabulary::builder(tokens).end_tokens([6, 6]).build().unwrap();
    let expected: [&[u8]; 7] = [b"a", b"", b"", b"\xE2\x82", b"", &long[1..], b""];
    assert_eq!(texts(&vocabulary), expected);
    assert_eq!(vocabulary.end_tokens(), [6]);
    assert_eq!(vocabulary.token_named("a"), Some(6));
    assert_eq!(vocabulary.token_named(""), None);
    assert_eq!(vocabulary.token_bytes(7), None);
    assert_eq!(vocabulary.tok_env().tok_trie().token(6), b"\xFFa");
}

#[test]
fn bad_marks_are_refused() {
    let builder = Vocabulary::builder(["a"]);
    for bad in [
        builder.clone(),
        builder.clone().end_tokens([1]),
        builder.end_tokens([0]).special_tokens([9]),
    ] {
        assert_eq!(bad.build().unwrap_err().kind(), ErrorKind::Vocabulary);
    }
}

#[test]
fn a_vocabulary_too_large_for_the_trie_is_refused() {
    let tokens = (0..5000).map(|index| format!("{index:<1000}"));
    let error = Vocabulary::builder(tokens).end_tokens([0]).build().unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Vocabulary);
}

#[test]
fn clones_share_values_but_a_new_cache_limit_does_not() {
    let vocabulary = Vocabulary::bytes().with_cache_limit(5);
    assert_eq!(*vocabulary.shared(|| *vocabulary.shared(|| 1u8) as u32), 1);
    assert_eq!(*vocabulary.clone().shared(|| 2u32), 1);
    assert_eq!(*vocabulary.with_cache_limit(5).shared(|| 3u32), 3);
}

#[test]
fn special_names_are_found_longest_first() {
    let tokens = ["<a>", "<a>b", "<c>", "<é>"];
    let vocabulary =
        Vocabulary::builder(tokens).special_tokens([0, 1]).end_tokens([3]).build().unwrap();
    assert_eq!(vocabulary.special_at("<a>bc"), Some((1, 4)));
    assert_eq!(vocabulary.special_at("<a>c"), Some((0, 3)));
    assert_eq!(vocabulary.special_at("<é>"), Some((3, 4)));
    assert_eq!(vocabulary.special_at("<c>"), None);
    assert_eq!(vocabulary.special_at("<a"), None);
}

#[test]
fn a_byte_level_file_gives_raw_bytes() {
    let file = json!({
        "decoder": {"type": "ByteLevel"},
        "model": {"vocab": {"Ġa": 0, "âĤ": 1, "ĊġŃ": 2}},
        "added_tokens": [
            {"id": 4, "content": "<|im_end|>", "special": true},
            {"id": 5, "content": "<tool_call>", "special": false},
            {"id": 6, "content": "   ", "special": false},
        ],
    });
    let vocabulary = read(&file, &[]).unwrap();
    let expected: [&[u8]; 7] = [b" a", b"\xE2\x82", b"\n\x7F\xAD", b"", b"", b"", b"   "];
    assert_eq!(texts(&vocabulary), expected);
    assert_eq!(vocabulary.end_tokens(), [4]);
    assert_eq!(read(&file, &["<tool_call>"]).unwrap().end_tokens(), [5]);
    assert!(read(&file, &["<nope>"]).unwrap_err().message().contains("<nope>"));
}

#[test]
fn a_sentencepiece_file_gives_spaces_and_fallback_bytes() {
    let file = json!({
        "decoder": {"type": "Sequence", "decoders": [
            {"type": "Replace", "pattern": {"String": "▁"}, "content": " "},
            {"type": "ByteFallback"},
            {"type": "Fuse"},
            {"type": "Strip", "content": " ", "start": 1, "stop": 0},
        ]},
        "model": {"unk_id": 0, "vocab": [["<unk>", 0.0], ["</s>", 0.0], ["<0xE2>", 0.0], ["▁é", -1.5]]},
        "added_tokens": [{"id": 1, "content": "</s>", "special": true}],
    });
    let expected: [&[u8]; 4] = [b"", b"", b"\xE2", " é".as_bytes()];
    assert_eq!(texts(&read(&file, &[]).unwrap()), expected);
}

#[test]
fn unusable_files_name_their_fault() {
    for (file, cause) in [
        (json!({}), "missing field `model`"),
        (json!({"model": {"vocab": {"a": 0}}, "decoder": {"type": "WordPiece"}}), "WordPiece"),
        (json!({"model": {"vocab": {"a": 0}}, "decoder": {"type": "ByteLevel"}}), "no end token"),
        (
            json!({"model": {"vocab": {"a": 4_000_000_000u32}}, "decoder": {"type": "ByteLevel"}}),
            "limit",
        ),
    ] {
        let error = read(&file, &[]).unwrap_err();
        assert!(error.message().contains(cause), "{error}");
    }
}
