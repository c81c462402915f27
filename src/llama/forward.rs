//! Fast-forward: text that the grammar forces, as the tokens that the model would have written.

use super::Model;
use crate::error::Result;
use crate::matcher::Matcher;
use crate::vocab::TokenId;

/// How many earlier tokens the tokenizer sees. Its splits depend on a word's length of text.
const CONTEXT_TOKENS: usize = 4;

impl Model {
    /// Consumes the text that the grammar forces next, and gives its tokens, to be decoded in one
    /// batch with the token before them.
    ///
    /// It stops where the model could write a token that runs past the forced text, such as `":"`
    /// after a key, since a split that the model never saw in training harms what it writes next.
    ///
    /// # Errors
    ///
    /// Those of [`Matcher::compute_mask`].
    pub fn fast_forward(&self, matcher: &mut Matcher) -> Result<Vec<TokenId>> {
        self.fast_forward_at_most(matcher, usize::MAX)
    }

    pub(super) fn fast_forward_at_most(
        &self,
        matcher: &mut Matcher,
        limit: usize,
    ) -> Result<Vec<TokenId>> {
        let forced = matcher.forced_bytes()?;
        let whole = forced.utf8_chunks().next().map_or("", |chunk| chunk.valid());
        if whole.is_empty() {
            return Ok(Vec::new());
        }
        let vocabulary = self.vocabulary();
        let mut tokens = self.encode_after(matcher.tokens(), whole);
        let (mut rest, mut taken) = (&forced[..], 0);
        for &token in tokens.iter().take(limit) {
            let bytes = vocabulary.text_bytes(token);
            // A tokenizer may normalise its input, so its tokens are checked against the text.
            let Some(after) = rest.strip_prefix(bytes) else { break };
            if bytes.is_empty() {
                break;
            }
            // A longer token that only the budget refuses is still a choice that the model has lost.
            let by_grammar = matcher.mask_before_budget()?;
            let mask = matcher.compute_mask()?;
            let by_grammar = by_grammar.as_ref().unwrap_or(mask);
            let may_run_past =
                vocabulary.extensions(rest).iter().any(|&longer| by_grammar.is_allowed(longer));
            if may_run_past || !mask.is_allowed(token) {
                break;
            }
            matcher.consume(token)?;
            (rest, taken) = (after, taken + 1);
        }
        tokens.truncate(taken);
        Ok(tokens)
    }

    /// Tokenises `text` as it would be after `history`, or alone if a token would span the two.
    fn encode_after(&self, history: &[TokenId], text: &str) -> Vec<TokenId> {
        let bytes = |&token: &TokenId| self.vocabulary().text_bytes(token);
        let recent = history.iter().rev().take(CONTEXT_TOKENS).map(bytes);
        let mut recent: Vec<_> = recent.take_while(|bytes| !bytes.is_empty()).collect();
        recent.reverse();
        let recent = recent.concat();
        let context = recent.utf8_chunks().last().filter(|chunk| chunk.invalid().is_empty());
        let context = context.map_or("", |chunk| chunk.valid());

        let mut tokens = self.encode_inner(&format!("{context}{text}"), false);
        let mut offset = 0;
        let mut starts = tokens.iter().map(|token| {
            let start = offset;
            offset += bytes(token).len();
            start
        });
        match starts.position(|start| start == context.len()) {
            Some(first) => tokens.split_off(first),
            None => self.encode_inner(text, false),
        }
    }
}
