//! Prompts that are far too long, or that llama.cpp can't tokenise in one piece.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use tokenmask::chat::{Message, Tokenizer};
use tokenmask::llama::{Model, Request, interop};
use tokenmask::turn::Turn;
use tokenmask::{ErrorKind, Grammar, TokenId};

use crate::{encode, model, spell, support, tokenizer};

const TEMPLATE: &str = "{% for m in messages %}<|im_start|>{{ m.content }}<|im_end|>{% endfor %}";

/// The bytes that the test model's tokenizer has been given, in all and in the longest call.
#[derive(Default)]
struct Work {
    bytes: AtomicUsize,
    longest: AtomicUsize,
}

fn counting(template: &str) -> (Tokenizer, Arc<Work>) {
    let work = Arc::<Work>::default();
    let own = Arc::clone(&work);
    let tokenizer = Tokenizer::new(model().vocabulary(), move |text| {
        own.bytes.fetch_add(text.len(), Ordering::Relaxed);
        own.longest.fetch_max(text.len(), Ordering::Relaxed);
        Ok(encode(model(), text))
    });
    (tokenizer.chat_template(template, None), work)
}

#[test]
fn what_cannot_fit_is_refused_before_it_is_tokenised() {
    let (letters, spaces) = ("a".repeat(4 << 20), " \t".repeat(2 << 20));
    let many = || Request::messages(vec![Message::user("Hi"); 10_000]);
    for (request, most) in [
        (Request::prompt(&letters), 0),
        (Request::raw(&letters), 0),
        (Request::messages([Message::user("Hi"), Message::assistant(&letters)]).prefill(true), 0),
        (Request::messages([Message::assistant(&letters), Message::user("Hi")]), 0),
        (Request::prompt("<|im_end|>a".repeat(25_000)), 0),
        (many(), 0),
        // A tokenizer may drop whitespace, so only its tokens tell.
        (Request::raw(&spaces), 100_000),
    ] {
        let (tokenizer, work) = counting(TEMPLATE);
        let error = Turn::new(request, &tokenizer, 4096).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::ContextFull, "{error}");
        assert!(work.bytes.load(Ordering::Relaxed) <= most, "{error}");
    }
    let (tokenizer, _) = counting("{{ raise_exception('It was rendered.') }}");
    assert_eq!(Turn::new(many(), &tokenizer, 4096).unwrap_err().kind(), ErrorKind::ContextFull);
}

#[test]
fn what_is_left_out_of_the_prompt_takes_no_room() {
    let long = "word ".repeat(100_000);
    let (tokenizer, _) = counting(&TEMPLATE.replace("content", "content.split('</think>')[-1]"));
    let messages = [Message::assistant(format!("{long}</think>Yes.")), Message::user("Hi")];
    assert!(Turn::new(Request::messages(messages), &tokenizer, 256).is_ok());

    let schema = serde_json::json!({"properties": {"a": {"type": "null", "description": long}}});
    let request = Request::prompt("Hi").grammar(&Grammar::json_schema(&schema).unwrap());
    assert!(Turn::new(request, &tokenizer, 256).is_ok());
}

#[test]
fn the_tokenizer_gets_each_byte_once_and_in_short_pieces() {
    for text in ["a", " ", "<|im_end|>a", "<|im_end|> ", "日本"] {
        let (text, (tokenizer, work)) = (text.repeat(200_000 / text.len()), counting(TEMPLATE));
        assert_eq!(tokenizer.decode(&tokenizer.tokenize(&text).unwrap()), text);
        assert!(work.bytes.load(Ordering::Relaxed) < text.len() + 10);
        assert!(work.longest.load(Ordering::Relaxed) < 33 << 10);
    }
}

#[test]
fn the_pieces_have_the_tokens_of_the_whole_text() {
    let prose = [include_str!("../../docs/tool-formats.md"), include_str!("families.rs")].concat();
    let dense: String =
        (0..2500).map(|n| format!("{{\"id\":{},\"名前\":\"東京\"}},", n * 7919)).collect();
    for name in ["llama-bpe", "llama-spm", "phi-3", "gemma-4", "qwen35", "deepseek-llm", "gpt-neox"]
    {
        let model = tokenizer(name, None);
        let end = spell(&model, &model.vocabulary().end_tokens()[..1]);
        let turns = format!("Hi there{end}\n{end} a{end}b").repeat(500);
        for text in [&prose, &dense, &turns] {
            let whole = interop::llama_model(&model).vocab().tokenize(text.as_bytes(), false, true);
            let whole = whole.into_iter().map(|token| token.0 as TokenId);
            assert!(encode(&model, text).into_iter().eq(whole), "{name}: {}", &text[..8]);
        }
    }
}

/// Falcon's vocabulary with another pre-tokenizer, whose name must have six letters too.
fn with_pre_tokenizer(name: &str) -> Model {
    let mut file = std::fs::read(support::vocabulary_path("falcon")).unwrap();
    let key = b"tokenizer.ggml.pre";
    let at = file.windows(key.len()).position(|bytes| bytes == key).unwrap() + key.len() + 12;
    assert_eq!(&file[at..at + 6], b"falcon");
    file[at..at + 6].copy_from_slice(name.as_bytes());
    let copy = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&copy, file).unwrap();
    Model::builder().vocabulary_only(true).load(&copy).unwrap()
}

#[test]
fn megabytes_of_one_letter_are_tokenised_where_there_is_room() {
    for (name, letter, length) in
        [("gpt-4o", "a", 4 << 20), ("tekken", "A", 100_000), ("tekken", " ", 100_000)]
    {
        let (model, word) = (with_pre_tokenizer(name), letter.repeat(length));
        assert!(spell(&model, &encode(&model, &word)) == word, "{name}");
    }
}
