//! From llama.cpp's tokens to ours, and from text to tokens.

use std::collections::BTreeSet;
use std::sync::Arc;

use llama_cpp_2::model::LlamaModel;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token_type::LlamaTokenAttr;

use super::Model;
use crate::error::{Error, ErrorKind, Result};
use crate::matcher::forward::ANCHOR;
use crate::vocab::{TokenId, Vocabulary, is_marker, is_spare};

/// Past any model's context, and well below the 2 GiB at which llama-cpp-2 panics.
const MAX_TEXT_BYTES: usize = 256 << 20;

/// The longest run of one kind of character that the stack is sized for.
const MAX_WORD_BYTES: usize = 1 << 20;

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
pub(super) fn missing_bytes(model: &LlamaModel, vocabulary: &Vocabulary) -> Arc<[u8]> {
    if !model.meta_val_str("tokenizer.ggml.model").is_ok_and(|name| name == "llama") {
        return Arc::new([]);
    }
    let mut missing = BTreeSet::from_iter(0..=u8::MAX);
    for token in 0..vocabulary.len() as TokenId {
        if let Some([byte]) = vocabulary.token_bytes(token) {
            missing.remove(byte);
        }
    }
    missing.into_iter().collect()
}

impl Model {
    /// Tokenises a raw prompt. The names of special tokens become those tokens, and the start
    /// token comes first if the model wants one.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::ContextFull`] for a text over 256 MiB, and [`ErrorKind::Vocabulary`] for a
    /// character that the model's SentencePiece tokenizer has no tokens for.
    pub fn tokenize(&self, prompt: &str) -> Result<Vec<TokenId>> {
        self.tokenize_parts([prompt])
    }

    /// Tokenises a prompt so that no token spans two parts.
    pub(super) fn tokenize_parts<'a>(
        &self,
        parts: impl IntoIterator<Item = &'a str>,
    ) -> Result<Vec<TokenId>> {
        let mut tokens = Vec::new();
        for (index, part) in parts.into_iter().enumerate() {
            if part.len() > MAX_TEXT_BYTES {
                let message = format!("the prompt is over {} MiB", MAX_TEXT_BYTES >> 20);
                return Err(Error::new(ErrorKind::ContextFull, message));
            }
            if let Some(symbol) = self.first_unspellable(part) {
                let message = format!("the model's tokenizer has no tokens for {symbol:?}");
                return Err(Error::new(ErrorKind::Vocabulary, message));
            }
            tokens.extend(if index == 0 {
                self.encode(part, true)
            } else {
                self.encode_inner(part, true)
            });
        }
        let vocab = self.llama.vocab();
        // Most chat templates write the start token themselves, and two of them harm the model.
        match TokenId::try_from(vocab.bos().0) {
            Ok(start) if vocab.should_add_bos() && tokens.first() != Some(&start) => {
                tokens.insert(0, start)
            }
            _ => {}
        }
        Ok(tokens)
    }

    /// Tokenises text from the middle of a longer one.
    ///
    /// SentencePiece puts a space before whatever it is given. A control character in front, which
    /// merges with nothing, takes that space and is dropped with it.
    pub(super) fn encode_inner(&self, text: &str, parse_special: bool) -> Vec<TokenId> {
        let anchor = self
            .vocabulary()
            .token_named(ANCHOR)
            .map_or(Vec::new(), |_| self.encode(ANCHOR, false));
        if anchor
            .first()
            .is_some_and(|&token| self.vocabulary().text_bytes(token).starts_with(b" "))
        {
            let anchored = self.encode(&format!("{ANCHOR}{text}"), parse_special);
            if let Some(rest) = anchored.strip_prefix(&anchor[..]) {
                return rest.to_vec();
            }
        }
        self.encode(text, parse_special)
    }

    /// llama.cpp's SentencePiece falls back on byte tokens for a character that is no token, and
    /// aborts the process if one of those is missing too.
    fn first_unspellable(&self, text: &str) -> Option<char> {
        if self.missing_bytes.is_empty() {
            return None;
        }
        text.chars().find(|&symbol| {
            let mut buffer = [0; 4];
            let name = symbol.encode_utf8(&mut buffer);
            let mut bytes = if symbol == ' ' { "▁".bytes() } else { name.bytes() };
            bytes.any(|byte| self.missing_bytes.contains(&byte))
                && self.vocabulary().token_named(name).is_none()
        })
    }

    /// Gives no tokens for a text that the tokenizer can't spell.
    fn encode(&self, text: &str, parse_special: bool) -> Vec<TokenId> {
        if self.first_unspellable(text).is_some() {
            return Vec::new();
        }
        // Some tokenizers split with `std::regex`, which recurses for each character of a word.
        let stack = text.len().min(MAX_WORD_BYTES) * 1024 + (128 << 10);
        let tokens = stacker::maybe_grow(stack, stack, || {
            self.llama.vocab().tokenize(text.as_bytes(), false, parse_special)
        });
        tokens.into_iter().map(|LlamaToken(id)| id as TokenId).collect()
    }
}
