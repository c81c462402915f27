//! From llama.cpp's tokens to ours, and from text to tokens.

use std::collections::BTreeSet;
use std::sync::Arc;

use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token_type::LlamaTokenAttr;

use super::template::own_template;
use crate::chat::Tokenizer;
use crate::error::{Error, ErrorKind, Result};
use crate::vocab::{TokenId, Vocabulary, is_marker, is_spare};

/// Some tokenizers split with `std::regex`, which recurses for each character of a word. A
/// [`Tokenizer`] passes about 32 KiB at most, so the stack stays near 64 MiB.
const STACK_PER_BYTE: usize = 2 << 10;

pub(super) fn read_vocabulary(model: &LlamaModel) -> Result<Vocabulary> {
    // A model without a tokenizer aborts the process when asked about a token.
    if model
        .meta_val_str("tokenizer.ggml.model")
        .is_ok_and(|name| name == "none" || name == "no_vocab")
    {
        return Err(Error::new(ErrorKind::Vocabulary, "the model has no tokenizer"));
    }
    let vocab = model.vocab();
    let (mut pieces, mut special, mut ends) = (Vec::new(), Vec::new(), Vec::new());
    for (id, token) in (0..).zip(vocab.tokens()) {
        let mut piece = vocab.token_to_piece(token, true, None);
        let attributes = vocab.attr(token);
        let never_text = LlamaTokenAttr::Control | LlamaTokenAttr::Unknown | LlamaTokenAttr::Unused;
        if attributes.intersects(never_text)
            || attributes.contains(LlamaTokenAttr::UserDefined) && is_marker(&piece)
            || is_spare(&piece)
        {
            special.push(id);
            piece = vocab.text(token).map_or(piece, |name| name.to_bytes().to_vec());
        }
        if vocab.is_eog(token) {
            ends.push(id);
        }
        pieces.push(piece);
    }
    Vocabulary::builder(pieces).special_tokens(special).end_tokens(ends).build()
}

/// The bytes for which a SentencePiece tokenizer has no token. Other tokenizers skip such bytes.
fn missing_bytes(model: &LlamaModel, vocabulary: &Vocabulary) -> BTreeSet<u8> {
    if !model.meta_val_str("tokenizer.ggml.model").is_ok_and(|name| name == "llama") {
        return BTreeSet::new();
    }
    let mut missing = BTreeSet::from_iter(0..=u8::MAX);
    for token in 0..vocabulary.len() as TokenId {
        if let Some([byte]) = vocabulary.token_bytes(token) {
            missing.remove(byte);
        }
    }
    missing
}

pub(super) fn read_tokenizer(llama: &Arc<LlamaModel>, vocabulary: &Vocabulary) -> Tokenizer {
    let (model, tokens) = (Arc::clone(llama), vocabulary.clone());
    let missing = missing_bytes(llama, vocabulary);
    let encode = move |text: &str| match first_unspellable(text, &missing, &tokens) {
        Some(symbol) => Err(format!("the model's tokenizer has no tokens for {symbol:?}")),
        None => Ok(encode(&model, &tokens, text)),
    };
    let (vocab, id) = (llama.vocab(), |LlamaToken(id)| TokenId::try_from(id).ok());
    let suppressed = Vec::from_iter(vocab.suppress_tokens().iter().copied().filter_map(id));
    let mut tokenizer = Tokenizer::new(vocabulary, encode)
        .bos_and_eos(id(vocab.bos()), id(vocab.eos()))
        .add_bos(vocab.should_add_bos())
        .suppress_tokens(&suppressed);
    tokenizer.template = own_template(llama);
    tokenizer
}

/// llama.cpp's SentencePiece falls back on byte tokens for a character that is no token, and
/// aborts the process if one of those is `missing` too.
fn first_unspellable(text: &str, missing: &BTreeSet<u8>, vocabulary: &Vocabulary) -> Option<char> {
    missing.first()?;
    text.chars().find(|&symbol| {
        let mut buffer = [0; 4];
        let name = symbol.encode_utf8(&mut buffer);
        let mut bytes = if symbol == ' ' { "▁".bytes() } else { name.bytes() };
        bytes.any(|byte| missing.contains(&byte)) && vocabulary.token_named(name).is_none()
    })
}

fn encode(model: &LlamaModel, vocabulary: &Vocabulary, text: &str) -> Vec<TokenId> {
    // llama.cpp would search the text once for each special token, and there may be thousands.
    let has_special =
        text.char_indices().any(|(at, _)| vocabulary.special_at(&text[at..]).is_some());
    let stack = text.len() * STACK_PER_BYTE + (128 << 10);
    let tokenize = || model.vocab().tokenize(text.as_bytes(), false, has_special);
    let tokens = stacker::maybe_grow(stack, stack, tokenize);
    tokens.into_iter().map(|LlamaToken(id)| id as TokenId).collect()
}
