//! Cuts a long text into pieces that are tokenised one by one.
//!
//! llama.cpp takes time that is quadratic in a text's special tokens, and some of its tokenizers
//! recurse for each character of a word. With pieces of bounded length, the time is linear and the
//! stack is bounded. The work can also stop once the context is full.
//!
//! A cut should leave the tokens as they would be for the whole text. So a piece ends at the first
//! good place after [`MIN_BYTES`], and takes a worse kind of place each time its length doubles.

use bitvec::vec::BitVec;

use crate::vocab::{TokenId, Vocabulary};

const MIN_BYTES: usize = 4 << 10;

/// The pairs of bytes that are next to each other in some ordinary token.
struct Pairs(BitVec);

impl Pairs {
    fn of(vocabulary: &Vocabulary) -> Self {
        let mut pairs = BitVec::repeat(false, 1 << 16);
        for token in 0..vocabulary.len() as TokenId {
            for pair in vocabulary.text_bytes(token).windows(2) {
                pairs.set(Self::index(pair), true);
            }
        }
        Self(pairs)
    }

    fn index(pair: &[u8]) -> usize {
        usize::from(pair[0]) << 8 | usize::from(pair[1])
    }

    /// Whether a token could lie across this offset.
    fn may_span(&self, text: &str, at: usize) -> bool {
        self.0[Self::index(&text.as_bytes()[at - 1..=at])]
    }
}

/// The length of the first piece: at most 32 KiB and one special token's name.
pub(super) fn first_length(text: &str, vocabulary: &Vocabulary) -> usize {
    if text.len() <= MIN_BYTES {
        return text.len();
    }
    let pairs = vocabulary.shared(|| Pairs::of(vocabulary));
    let (mut previous, mut name_end) = (' ', 0);
    for (at, symbol) in text.char_indices() {
        let before = std::mem::replace(&mut previous, symbol);
        if at < name_end {
            continue;
        }
        let name = vocabulary.special_at(&text[at..]);
        if at >= MIN_BYTES {
            let needed = match name {
                Some(_) if !before.is_whitespace() => MIN_BYTES,
                // A special token may take the whitespace in front of it.
                Some(_) => 2 * MIN_BYTES,
                // It may also take what follows it, and SentencePiece puts a space there.
                None if at == name_end || before.is_whitespace() => 8 * MIN_BYTES,
                None if pairs.may_span(text, at) => 8 * MIN_BYTES,
                None if symbol == ' ' => MIN_BYTES,
                // A tokenizer may group what follows in another way, such as digits in threes.
                None if before.is_numeric() && symbol.is_numeric() => 8 * MIN_BYTES,
                None if before.is_alphanumeric() && !symbol.is_alphanumeric() => 2 * MIN_BYTES,
                None => 4 * MIN_BYTES,
            };
            if at >= needed {
                return at;
            }
        }
        name_end = name.map_or(name_end, |(_, length)| at + length);
    }
    text.len()
}
