//! Reads a Hugging Face `tokenizer.json`.

use std::collections::HashMap;

use serde::Deserialize;
use serde_json::Value;

use super::{TokenId, Vocabulary, is_marker, is_spare};
use crate::error::{Error, ErrorKind, Result};

/// Far past any real vocabulary. It keeps one absurd id from allocating gigabytes.
const MAX_TOKENS: usize = 1 << 22;

/// The file doesn't say which tokens end the output, but model families keep to a few names.
const USUAL_END_TOKENS: &[&str] = &[
    "</s>",
    "<eos>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|eom|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<end_of_turn>",
    "<turn|>",
    "<|tool_response>",
    "<|END_OF_TURN_TOKEN|>",
    "<｜end▁of▁sentence｜>",
];

#[derive(Deserialize)]
struct File {
    model: Model,
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    decoder: Value,
}

#[derive(Deserialize)]
struct Model {
    vocab: Pieces,
    unk_token: Option<String>,
    unk_id: Option<TokenId>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`vocab` must map tokens to ids, or list tokens with scores")]
enum Pieces {
    ById(HashMap<String, TokenId>),
    Scored(Vec<(String, f64)>),
}

#[derive(Deserialize)]
struct AddedToken {
    id: TokenId,
    content: String,
    #[serde(default)]
    special: bool,
}

/// One step from a token's spelling in the file to its bytes.
enum Step {
    /// GPT-2's scheme, where each character stands for one byte.
    ByteLevel,
    /// `<0x0A>` is the byte 0x0A.
    ByteFallback,
    Replace(String, String),
}

impl Vocabulary {
    /// Reads the text of a Hugging Face `tokenizer.json` with a byte-level or SentencePiece
    /// decoder.
    ///
    /// The file doesn't say which tokens end the output, so name them in `end_tokens`. If that is
    /// empty, the special tokens with the usual names are taken (`</s>`, `<|im_end|>`, …).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Vocabulary`] if the file is malformed, if an end token is missing, or if a
    /// token's text depends on its neighbours, as in WordPiece.
    pub fn from_tokenizer_json(json: &str, end_tokens: &[&str]) -> Result<Self> {
        let file: File = serde_json::from_str(json.trim_start_matches('\u{feff}'))
            .map_err(|error| refuse(format!("not a tokenizer.json: {error}")))?;
        let mut steps = Vec::new();
        read_decoder(&file.decoder, &mut steps)?;

        let pieces: Vec<_> = match file.model.vocab {
            Pieces::ById(ids) => ids.into_iter().collect(),
            Pieces::Scored(list) => list.into_iter().map(|(piece, _)| piece).zip(0..).collect(),
        };
        let ids = pieces.iter().map(|(_, id)| *id).chain(file.added_tokens.iter().map(|t| t.id));
        let last = ids.max().unwrap_or(0) as usize;
        if last >= MAX_TOKENS {
            return Err(refuse(format!("token id {last} is past the limit of {MAX_TOKENS}")));
        }

        let mut tokens = vec![Vec::new(); last + 1];
        let mut special = Vec::from_iter(file.model.unk_id);
        for (piece, id) in &pieces {
            tokens[*id as usize] = decode(piece, &steps);
            let is_unknown = file.model.unk_token.as_ref() == Some(piece);
            if is_unknown || is_spare(piece.as_bytes()) {
                special.push(*id);
            }
        }
        for added in file.added_tokens {
            if added.special || is_marker(added.content.as_bytes()) {
                special.push(added.id);
                tokens[added.id as usize] = added.content.into_bytes();
            } else {
                tokens[added.id as usize] = decode(&added.content, &steps);
            }
        }

        let find = |name: &str, among: &mut dyn Iterator<Item = TokenId>| {
            let mut named =
                among.filter(|&id| tokens.get(id as usize).is_some_and(|t| t == name.as_bytes()));
            named.next()
        };
        let ends: Vec<_> = if end_tokens.is_empty() {
            let find = |name| find(name, &mut special.iter().copied());
            // Where `<|return|>` ends the output, `<|end|>` ends only one message of it.
            let ends_output = |name| name != "<|end|>" || find("<|return|>").is_none();
            USUAL_END_TOKENS
                .iter()
                .copied()
                .filter(|&name| ends_output(name))
                .filter_map(find)
                .collect()
        } else {
            let named = end_tokens.iter().map(|name| {
                find(name, &mut special.iter().copied().chain(0..=last as TokenId)).ok_or_else(
                    || refuse(format!("the end token {name:?} is not in the vocabulary")),
                )
            });
            named.collect::<Result<_>>()?
        };
        Self::builder(&tokens).special_tokens(special).end_tokens(ends).build()
    }
}

fn refuse(message: String) -> Error {
    Error::new(ErrorKind::Vocabulary, message)
}

fn read_decoder(decoder: &Value, steps: &mut Vec<Step>) -> Result<()> {
    let text = |pointer| decoder.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
    match (decoder["type"].as_str(), text("/pattern/String"), text("/content")) {
        (Some("Sequence"), ..) => {
            for part in decoder["decoders"].as_array().into_iter().flatten() {
                read_decoder(part, steps)?;
            }
        }
        (Some("ByteLevel"), ..) => steps.push(Step::ByteLevel),
        (Some("ByteFallback"), ..) => steps.push(Step::ByteFallback),
        (Some("Metaspace"), ..) => {
            steps.push(Step::Replace(text("/replacement").unwrap_or("▁".into()), " ".into()));
        }
        (Some("Replace"), Some(from), Some(to)) => steps.push(Step::Replace(from, to)),
        // These act on the whole text, whose first space belongs to the prompt.
        (Some("Fuse" | "Strip"), ..) => {}
        (kind, ..) => {
            let kind = kind.map_or("missing".into(), |kind| format!("{kind:?}"));
            return Err(refuse(format!("the tokens' bytes are unknown: the decoder is {kind}"))
                .with_hint("pass the bytes to `Vocabulary::builder`"));
        }
    }
    Ok(())
}

fn decode(piece: &str, steps: &[Step]) -> Vec<u8> {
    let mut piece = piece.to_owned();
    for step in steps {
        let bytes = match step {
            Step::ByteLevel => piece.chars().map(byte_level).collect(),
            Step::ByteFallback => byte_fallback(&piece).map(|byte| vec![byte]),
            Step::Replace(from, to) => {
                piece = piece.replace(from, to);
                None
            }
        };
        if let Some(bytes) = bytes {
            return bytes;
        }
    }
    piece.into_bytes()
}

/// Printable Latin-1 stands for itself, and the 68 other bytes follow in order from U+0100.
fn byte_level(symbol: char) -> Option<u8> {
    match u32::from(symbol) {
        code @ (0x21..=0x7E | 0xA1..=0xAC | 0xAE..=0xFF) => Some(code as u8),
        code @ 0x100..=0x120 => Some((code - 0x100) as u8),
        code @ 0x121..=0x142 => Some((code - 0x121 + 0x7F) as u8),
        0x143 => Some(0xAD),
        _ => None,
    }
}

fn byte_fallback(piece: &str) -> Option<u8> {
    let digits = piece.strip_prefix("<0x")?.strip_suffix('>')?;
    if digits.len() == 2 { u8::from_str_radix(digits, 16).ok() } else { None }
}
