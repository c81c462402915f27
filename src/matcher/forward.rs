//! Fast-forward: text that the grammar forces, as the tokens that the model would have written.

use super::Matcher;
use crate::error::Result;
use crate::vocab::{TokenId, Vocabulary};

/// How many earlier tokens the tokenizer sees. Its splits depend on a word's length of text.
const CONTEXT_TOKENS: usize = 4;

/// A control character, which no tokenizer merges with what follows it.
pub(crate) const ANCHOR: &str = "\u{2}";

impl Matcher {
    /// Consumes the text that the grammar forces next, and gives its tokens, to be decoded in one
    /// batch with the token before them.
    ///
    /// `tokenize` is the model's tokenizer. It should add no start or end token, but may put a space
    /// before the text, as SentencePiece does. Tokens that don't spell the forced text are not used.
    ///
    /// It stops where the model could write a token that runs past the forced text, such as `":"`
    /// after a key, since a split that the model never saw in training harms what it writes next.
    ///
    /// ```
    /// use tokenmask::{Grammar, Matcher, TokenId, Vocabulary};
    ///
    /// let mut matcher = Matcher::new(&Vocabulary::bytes(), &Grammar::regex("id=[0-9]")?)?;
    /// let tokens = matcher.fast_forward(|text| text.bytes().map(TokenId::from).collect())?;
    /// assert_eq!(tokens, b"id=".map(TokenId::from));
    /// assert_eq!(matcher.tokens(), tokens);
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`compute_mask`](Self::compute_mask). No token is then consumed.
    pub fn fast_forward(
        &mut self,
        tokenize: impl FnMut(&str) -> Vec<TokenId>,
    ) -> Result<Vec<TokenId>> {
        self.fast_forward_at_most(usize::MAX, tokenize)
    }

    pub(crate) fn fast_forward_at_most(
        &mut self,
        limit: usize,
        tokenize: impl FnMut(&str) -> Vec<TokenId>,
    ) -> Result<Vec<TokenId>> {
        let forced = self.forced_bytes()?;
        let whole = forced.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if whole.is_empty() {
            return Ok(Vec::new());
        }
        let mut tokens = tokenize_after(&self.vocabulary, &self.tokens, whole, tokenize);
        tokens.truncate(limit);
        let before = self.tokens.len();
        match self.consume_while_forced(&tokens, &forced) {
            Ok(()) => Ok(self.tokens[before..].to_vec()),
            Err(error) => self.rollback(self.tokens.len() - before).and(Err(error)),
        }
    }

    fn consume_while_forced(&mut self, tokens: &[TokenId], mut forced: &[u8]) -> Result<()> {
        let vocabulary = self.vocabulary.clone();
        for &token in tokens {
            let bytes = vocabulary.text_bytes(token);
            // A tokenizer may normalise its input, so its tokens are checked against the text.
            let Some(rest) = forced.strip_prefix(bytes).filter(|_| !bytes.is_empty()) else {
                break;
            };
            // A longer token that only the budget refuses is still a choice that the model has lost.
            let by_grammar = self.mask_before_budget()?;
            let mask = self.compute_mask()?;
            let by_grammar = by_grammar.as_ref().unwrap_or(mask);
            let may_run_past =
                vocabulary.extensions(forced).iter().any(|&longer| by_grammar.is_allowed(longer));
            if may_run_past || !mask.is_allowed(token) {
                break;
            }
            self.consume(token)?;
            forced = rest;
        }
        Ok(())
    }
}

/// Tokenises `text` as it would be after `history`, or alone if a token would span the two.
pub(crate) fn tokenize_after(
    vocabulary: &Vocabulary,
    history: &[TokenId],
    text: &str,
    mut tokenize: impl FnMut(&str) -> Vec<TokenId>,
) -> Vec<TokenId> {
    let recent =
        history.iter().rev().take(CONTEXT_TOKENS).map(|&token| vocabulary.text_bytes(token));
    let mut recent: Vec<_> = recent.take_while(|bytes| !bytes.is_empty()).collect();
    recent.reverse();
    let recent = recent.concat();
    let context = recent.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
    let context = context.map_or("", |chunk| chunk.valid());

    // The anchor is for SentencePiece, whose added space would be part of the text's first token.
    let tokens = [context, "", ANCHOR].into_iter().find_map(|context| {
        let input = format!("{context}{text}");
        tokens_from(vocabulary, tokenize(&input), &input, context.len())
    });
    tokens.unwrap_or_default()
}

/// Of the tokens for `input`, those from its byte `start` on. `None` if no token begins there.
fn tokens_from(
    vocabulary: &Vocabulary,
    mut tokens: Vec<TokenId>,
    input: &str,
    start: usize,
) -> Option<Vec<TokenId>> {
    let pieces: Vec<_> = tokens.iter().map(|&token| vocabulary.text_bytes(token)).collect();
    let has_added_space = pieces.concat().strip_prefix(b" ") == Some(input.as_bytes());
    let mut offset = 0;
    let first = pieces.iter().position(|piece| {
        let is_first = offset == start + usize::from(has_added_space);
        offset += piece.len();
        is_first
    })?;
    Some(tokens.split_off(first))
}
