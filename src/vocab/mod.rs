//! A model's tokens: their bytes, and which of them are special or end the output.

mod builder;
mod end_tokens;
mod search;
#[cfg(test)]
mod tests;
mod tokenizer_json;

use std::any::{Any, TypeId};
use std::fmt;
use std::sync::{Arc, LazyLock, Mutex, OnceLock, PoisonError};

use rustc_hash::FxHashMap;
use toktrie::{ApproximateTokEnv, TokEnv, TokRxInfo, TokTrie};

pub use builder::VocabularyBuilder;

/// A token's index in its [`Vocabulary`].
pub type TokenId = u32;

const DEFAULT_CACHE_LIMIT: usize = 64 << 20;

/// The longest path that toktrie can store.
const MAX_TOKEN_BYTES: usize = 1024;

/// The tokens that a model chooses from.
///
/// A clone is cheap, and shares the caches that make masks fast, so make one for each model and
/// keep it. A *special* token, such as `<|im_start|>`, never matches free text: it is allowed only
/// where a grammar names it, as a token or in a literal. An *end* token is allowed wherever the text may end.
///
/// ```
/// use tokenmask::Vocabulary;
///
/// let vocabulary = Vocabulary::builder(["yes", "no", "</s>"]).end_tokens([2]).build()?;
/// assert_eq!(vocabulary.token_named("no"), Some(1));
/// assert!(vocabulary.is_special(2));
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone)]
pub struct Vocabulary {
    tokens: Arc<Tokens>,
    caches: Arc<Caches>,
}

struct Tokens {
    /// Token `t` is `bytes[offsets[t]..offsets[t + 1]]`.
    bytes: Vec<u8>,
    offsets: Vec<u32>,
    classes: Vec<Class>,
    end_tokens: Vec<TokenId>,
    /// The ids of one class, ordered by their bytes.
    sorted_special: OnceLock<Vec<TokenId>>,
    sorted_text: OnceLock<Vec<TokenId>>,
    tok_env: OnceLock<TokEnv>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Class {
    Special,
    Text,
    /// Not special, but of no use in text: empty, overlong, or holding 0xFF, which UTF-8 lacks.
    Unusable,
}

type Slot = Arc<OnceLock<Arc<dyn Any + Send + Sync>>>;

struct Caches {
    limit: usize,
    slots: Mutex<FxHashMap<TypeId, Slot>>,
}

impl Vocabulary {
    /// Starts a vocabulary from each token's raw bytes, in the order of their ids.
    pub fn builder(tokens: impl IntoIterator<Item = impl AsRef<[u8]>>) -> VocabularyBuilder {
        VocabularyBuilder::new(tokens)
    }

    /// The vocabulary for matching texts without a model: ids 0 to 255 are the single bytes, and
    /// 256 is the end token.
    pub fn bytes() -> Self {
        static BYTES: LazyLock<Vocabulary> = LazyLock::new(|| {
            let tokens = (0..=u8::MAX).map(|byte| vec![byte]).chain([b"<|endoftext|>".to_vec()]);
            Vocabulary::builder(tokens).end_tokens([256]).build().expect("token 256 exists")
        });
        BYTES.clone()
    }

    /// The number of tokens, which is at least 1.
    #[expect(clippy::len_without_is_empty, reason = "there is always an end token")]
    pub fn len(&self) -> usize {
        self.tokens.classes.len()
    }

    /// A token's bytes, which need not be whole UTF-8; for a special token, its name. `None` if
    /// the id is out of range.
    pub fn token_bytes(&self, token: TokenId) -> Option<&[u8]> {
        ((token as usize) < self.len()).then(|| self.tokens.get(token))
    }

    /// Whether this token never matches text. Every end token is special.
    pub fn is_special(&self, token: TokenId) -> bool {
        self.tokens.classes.get(token as usize) == Some(&Class::Special)
    }

    /// The tokens that end the output, in ascending order. There is at least one.
    pub fn end_tokens(&self) -> &[TokenId] {
        &self.tokens.end_tokens
    }

    /// The same tokens, with new and empty caches that hold about `bytes` at most.
    #[must_use]
    pub fn with_cache_limit(&self, bytes: usize) -> Self {
        Self::with_caches(Arc::clone(&self.tokens), bytes)
    }

    /// The bound on the caches that all matchers on this vocabulary share. Default: 64 MiB.
    pub fn cache_limit(&self) -> usize {
        self.caches.limit
    }

    fn with_caches(tokens: Arc<Tokens>, limit: usize) -> Self {
        Self { tokens, caches: Arc::new(Caches { limit, slots: Mutex::default() }) }
    }

    /// The text that a token adds. It is empty for every token that can't match text.
    pub(crate) fn text_bytes(&self, token: TokenId) -> &[u8] {
        match self.tokens.classes.get(token as usize) {
            Some(Class::Text) => self.tokens.get(token),
            _ => &[],
        }
    }

    /// The vocabulary as llguidance reads it. It claims no canonical tokenisation, with which
    /// llguidance would narrow some masks to one token.
    pub(crate) fn tok_env(&self) -> &TokEnv {
        self.tokens.tok_env.get_or_init(|| {
            let words: Vec<_> = (0..self.len() as TokenId).map(|id| self.tokens.word(id)).collect();
            let info = TokRxInfo::new(self.len() as u32, self.end_tokens()[0]);
            let trie = TokTrie::from(&info, &words).with_eos_tokens(self.end_tokens());
            Arc::new(ApproximateTokEnv::new(trie))
        })
    }

    /// The one value of type `T` that this vocabulary and its clones share. `init` may ask for
    /// values of other types. A value that held the vocabulary would never be freed.
    pub(crate) fn shared<T: Any + Send + Sync>(&self, init: impl FnOnce() -> T) -> Arc<T> {
        let mut slots = self.caches.slots.lock().unwrap_or_else(PoisonError::into_inner);
        let slot = Arc::clone(slots.entry(TypeId::of::<T>()).or_default());
        drop(slots);
        let value = Arc::clone(slot.get_or_init(|| Arc::new(init())));
        value.downcast().expect("a slot holds the type that is its key")
    }
}

/// Whether a token that was added to a tokenizer without the `special` flag is special all the same.
///
/// Such tokens are markers (`<tool_call>`, `[PAD7]`) or plain text (runs of spaces, words). Taken
/// as text, a marker would be allowed inside any JSON string.
pub(crate) fn is_marker(name: &[u8]) -> bool {
    matches!(name, [b'<', _, .., b'>'] | [b'[', _, .., b']'] | [b'|', _, .., b'|'])
}

/// Whether a token is one of Gemma's spare markers, which its files list as ordinary text.
pub(crate) fn is_spare(name: &[u8]) -> bool {
    matches!(name.strip_prefix(b"<unused"), Some([_, .., b'>']))
}

impl Tokens {
    fn get(&self, token: TokenId) -> &[u8] {
        let index = token as usize;
        &self.bytes[self.offsets[index] as usize..self.offsets[index + 1] as usize]
    }

    /// A token's path in toktrie, where a special token's name follows a marker byte.
    fn word(&self, token: TokenId) -> Vec<u8> {
        let marker = [TokTrie::SPECIAL_TOKEN_MARKER].as_slice();
        let bytes = self.get(token);
        match self.classes[token as usize] {
            Class::Text => bytes.to_vec(),
            Class::Special if (1..MAX_TOKEN_BYTES).contains(&bytes.len()) => {
                [marker, bytes].concat()
            }
            Class::Special => [marker, format!("<[{token}]>").as_bytes()].concat(),
            Class::Unusable => Vec::new(),
        }
    }
}

impl fmt::Debug for Vocabulary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Vocabulary")
            .field("len", &self.len())
            .field("end_tokens", &self.end_tokens())
            .finish_non_exhaustive()
    }
}
