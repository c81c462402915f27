//! Finds tokens by their bytes.

use super::{Class, TokenId, Tokens, Vocabulary};

/// For each byte, whether the name of a special token starts with it.
struct StartsName([bool; 256]);

impl Vocabulary {
    /// The token whose whole text this is. A special token wins over an ordinary one.
    pub fn token_named(&self, text: &str) -> Option<TokenId> {
        let named = |sorted| {
            let first = *self.tokens.starting_with(sorted, text.as_bytes()).first()?;
            (!text.is_empty() && self.tokens.get(first).len() == text.len()).then_some(first)
        };
        named(self.tokens.sorted_special()).or_else(|| named(self.tokens.sorted_text()))
    }

    /// The special token with the longest name that `text` starts with, and that name's length.
    pub(crate) fn special_at(&self, text: &str) -> Option<(TokenId, usize)> {
        let mut candidates = self.tokens.sorted_special();
        let mut longest = None;
        for len in (1..=text.len()).filter(|&len| text.is_char_boundary(len)) {
            candidates = self.tokens.starting_with(candidates, &text.as_bytes()[..len]);
            let Some(&shortest) = candidates.first() else { break };
            if self.tokens.get(shortest).len() == len {
                longest = Some((shortest, len));
            }
        }
        longest
    }

    /// Each offset in `text` at which a special token's name starts, with the longest such token and its name.
    pub(crate) fn specials_in<'t>(
        &self,
        text: &'t str,
    ) -> impl Iterator<Item = (usize, TokenId, &'t str)> {
        // Few characters start a name, so most are ruled out with no search.
        let starts = self.shared(|| {
            let mut starts = StartsName([false; 256]);
            let names = self.tokens.sorted_special().iter().map(|&token| self.tokens.get(token));
            names.filter_map(<[u8]>::first).for_each(|&byte| starts.0[usize::from(byte)] = true);
            starts
        });
        let candidates = text.bytes().enumerate().filter(move |&(_, it)| starts.0[usize::from(it)]);
        candidates.filter_map(|(at, _)| {
            let (token, len) = self.special_at(text.get(at..)?)?;
            Some((at, token, &text[at..at + len]))
        })
    }

    /// Whether some special token's name starts with `text`.
    #[cfg(feature = "chat")]
    pub(crate) fn begins_special(&self, text: &str) -> bool {
        !self.tokens.starting_with(self.tokens.sorted_special(), text.as_bytes()).is_empty()
    }

    /// The ordinary tokens that start with `prefix` and go on past it.
    pub(crate) fn extensions(&self, prefix: &[u8]) -> &[TokenId] {
        let tokens = self.tokens.starting_with(self.tokens.sorted_text(), prefix);
        &tokens[tokens.partition_point(|&token| self.tokens.get(token) == prefix)..]
    }
}

impl Tokens {
    fn sorted_special(&self) -> &[TokenId] {
        self.sorted_special.get_or_init(|| self.sorted(Class::Special))
    }

    fn sorted_text(&self) -> &[TokenId] {
        self.sorted_text.get_or_init(|| self.sorted(Class::Text))
    }

    fn sorted(&self, class: Class) -> Vec<TokenId> {
        let ids = (0..).zip(&self.classes).filter(|(_, other)| **other == class);
        let mut ids: Vec<TokenId> = ids.map(|(id, _)| id).collect();
        ids.sort_by_key(|&id| self.get(id));
        ids
    }

    fn starting_with<'a>(&self, sorted: &'a [TokenId], prefix: &[u8]) -> &'a [TokenId] {
        let from = &sorted[sorted.partition_point(|&id| self.get(id) < prefix)..];
        &from[..from.partition_point(|&id| self.get(id).starts_with(prefix))]
    }
}
