//! Refuses a prompt that can't fit the context, before the work of rendering or tokenising it.

use crate::error::{Error, ErrorKind, Result};
use crate::vocab::{TokenId, Vocabulary};

/// A prompt of this many tokens is cheap, so it is counted in full, and its error has the number.
const CHEAP_TOKENS: usize = 1024;

/// The fraction of a token in which a [`Shares`] counts.
const WHOLE: u64 = 1 << 20;

/// For each byte, the least share of a token that it takes: one over the length of the longest
/// token that has it. Whitespace and control characters count as nothing, since a tokenizer may
/// drop them.
struct Shares([u64; 256]);

impl Shares {
    fn of(vocabulary: &Vocabulary) -> Self {
        let mut longest = [0; 256];
        for token in 0..vocabulary.len() as TokenId {
            let bytes = vocabulary.token_bytes(token).unwrap_or_default();
            for &byte in bytes.iter().filter(|&&byte| byte > b' ') {
                let length = &mut longest[usize::from(byte)];
                *length = bytes.len().max(*length);
            }
        }
        Self(longest.map(|length| WHOLE.checked_div(length as u64).unwrap_or(0)))
    }
}

/// The context that a prompt must fit.
#[derive(Clone, Copy)]
pub(super) struct Room(pub(super) usize);

impl Room {
    pub(super) const UNLIMITED: Self = Self(usize::MAX);

    /// Refuses texts that take too many tokens however they are split. No token may span two.
    pub(super) fn check_texts<'a>(
        self,
        texts: impl IntoIterator<Item = &'a str>,
        vocabulary: &Vocabulary,
    ) -> Result<()> {
        let shares = vocabulary.shared(|| Shares::of(vocabulary));
        let least = |text: &str| {
            let sum: u64 = text.bytes().map(|byte| shares.0[usize::from(byte)]).sum();
            sum.div_ceil(WHOLE) as usize
        };
        let tokens = texts.into_iter().map(least).sum();
        if tokens > self.0.max(CHEAP_TOKENS) { Err(self.exceeded_by(tokens)) } else { Ok(()) }
    }

    /// Refuses a prompt whose first `tokens` are far too many. One that is only a little too long
    /// is finished, so that its error can say by how much.
    pub(super) fn check_start(self, tokens: usize) -> Result<()> {
        let most = self.0.max(4 * CHEAP_TOKENS).saturating_mul(2);
        if tokens > most { Err(self.exceeded_by(tokens)) } else { Ok(()) }
    }

    fn exceeded_by(self, tokens: usize) -> Error {
        let message =
            format!("the prompt takes at least {tokens} tokens, and the context holds {}", self.0);
        Error::new(ErrorKind::ContextFull, message)
            .with_hint("shorten the prompt, or use a larger context")
    }
}
