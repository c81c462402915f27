//! Checks raw tokens, and packs them into a [`Vocabulary`].

use std::sync::{Arc, OnceLock};

use super::{Class, DEFAULT_CACHE_LIMIT, MAX_TOKEN_BYTES, TokenId, Tokens, Vocabulary};
use crate::error::{Error, ErrorKind, Result};

/// toktrie counts its nodes in 22 bits, and panics past that.
const MAX_TRIE_NODES: usize = (1 << 22) - 1;

/// Makes a [`Vocabulary`] from raw token bytes; see [`Vocabulary::builder`].
#[derive(Clone, Debug)]
#[must_use]
pub struct VocabularyBuilder {
    bytes: Vec<u8>,
    offsets: Vec<usize>,
    special_tokens: Vec<TokenId>,
    end_tokens: Vec<TokenId>,
}

impl VocabularyBuilder {
    pub(super) fn new(tokens: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let (mut bytes, mut offsets) = (Vec::new(), vec![0]);
        for token in tokens {
            bytes.extend_from_slice(token.as_ref());
            offsets.push(bytes.len());
        }
        Self { bytes, offsets, special_tokens: Vec::new(), end_tokens: Vec::new() }
    }

    /// Marks tokens that must never match text. Their bytes are their names.
    pub fn special_tokens(mut self, tokens: impl IntoIterator<Item = TokenId>) -> Self {
        self.special_tokens.extend(tokens);
        self
    }

    /// Marks tokens that end the output, which makes them special too.
    pub fn end_tokens(mut self, tokens: impl IntoIterator<Item = TokenId>) -> Self {
        self.end_tokens.extend(tokens);
        self
    }

    /// Makes the vocabulary. Empty tokens, and those over 1,024 bytes, are never allowed as text.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Vocabulary`] if there is no end token, if a marked id is out of range, or if
    /// the tokens have more than about four million distinct prefixes.
    pub fn build(mut self) -> Result<Vocabulary> {
        let refuse = |message: String| Error::new(ErrorKind::Vocabulary, message);
        let too_large = || refuse(format!("the vocabulary has over {MAX_TRIE_NODES} prefixes"));
        if self.end_tokens.is_empty() {
            return Err(refuse("the vocabulary has no end token".into())
                .with_hint("name the tokens that end the output"));
        }
        self.end_tokens.sort_unstable();
        self.end_tokens.dedup();

        let spans = self.offsets.windows(2);
        let mut classes: Vec<_> = spans.map(|at| classify(&self.bytes[at[0]..at[1]])).collect();
        let len = classes.len();
        for &token in self.special_tokens.iter().chain(&self.end_tokens) {
            let class = classes.get_mut(token as usize).ok_or_else(|| {
                refuse(format!("token {token} is marked, but the vocabulary has {len} tokens"))
            })?;
            *class = Class::Special;
        }

        let offsets = self.offsets.iter().map(|&offset| u32::try_from(offset));
        let tokens = Tokens {
            offsets: offsets.collect::<Result<_, _>>().map_err(|_| too_large())?,
            bytes: self.bytes,
            classes,
            end_tokens: self.end_tokens,
            sorted_special: OnceLock::new(),
            sorted_text: OnceLock::new(),
            tok_env: OnceLock::new(),
        };
        let longest_marker = "?<[4294967295]>".len();
        let markers = (self.special_tokens.len() + tokens.end_tokens.len()) * longest_marker;
        let surely_fits = tokens.bytes.len() + markers + len < MAX_TRIE_NODES;
        if !surely_fits && trie_nodes(&tokens) + len >= MAX_TRIE_NODES {
            return Err(too_large());
        }
        Ok(Vocabulary::with_caches(Arc::new(tokens), DEFAULT_CACHE_LIMIT))
    }
}

fn classify(bytes: &[u8]) -> Class {
    let usable = (1..=MAX_TOKEN_BYTES).contains(&bytes.len()) && !bytes.contains(&0xFF);
    if usable { Class::Text } else { Class::Unusable }
}

/// The number of distinct prefixes of the tokens.
fn trie_nodes(tokens: &Tokens) -> usize {
    let mut words: Vec<_> =
        (0..tokens.classes.len() as TokenId).map(|id| tokens.word(id)).collect();
    words.push(Vec::new());
    words.sort_unstable();
    let common = |a: &[u8], b: &[u8]| a.iter().zip(b).take_while(|(x, y)| x == y).count();
    words.windows(2).map(|pair| pair[1].len() - common(&pair[0], &pair[1])).sum()
}
