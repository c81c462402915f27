//! Token healing: lets the output's first token reach back into the prompt.
//!
//! A model has seen `Capital: Paris` as the tokens `Capital`, `:` and ` Paris`. After the prompt
//! `Capital:`, a grammar for `Paris` refuses ` Paris` for its space. After `Capital: `, the space is
//! already a token of its own, which in training was seldom followed by a word. Either way the model
//! must choose among tokens that it finds unlikely, and often chooses badly.
//!
//! A healed matcher therefore expects a [`Lead`] before the grammar's text.

use super::Matcher;
use super::lead::Lead;
use crate::error::{Error, ErrorKind, Result};
use crate::vocab::TokenId;

impl Matcher {
    /// Lets the output start with the token that the model would write after `prompt`, even if that
    /// token holds more than the grammar's text. Gives how many of the prompt's tokens to decode.
    ///
    /// - The output may start with one space that is not part of the text, unless the prompt ends in
    ///   whitespace or the grammar itself can start with a space.
    /// - If the prompt ends in whitespace or punctuation, and some longer token joins its last token
    ///   to the start of a valid text, that last token is not to be decoded. The output then starts
    ///   with the same bytes, and a budget counts the token that holds them.
    ///
    /// [`text_start`](Self::text_start) says where the text begins. [`reset`](Self::reset) undoes
    /// the healing.
    ///
    /// ```
    /// use tokenmask::{Grammar, Matcher, Vocabulary};
    ///
    /// let tokens = ["Capital", ":", " ", "Paris", " Paris", "</s>"];
    /// let vocabulary = Vocabulary::builder(tokens).end_tokens([5]).build()?;
    /// let mut matcher = Matcher::new(&vocabulary, &Grammar::choice(["Paris"])?)?;
    /// assert_eq!(matcher.heal(&[0, 1, 2])?, 2); // decode "Capital:", without the space
    /// matcher.consume(4)?; // " Paris"
    /// assert!(matcher.is_accepting());
    /// assert_eq!(matcher.text_start(), 1);
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if the matcher has consumed a token, and those of
    /// [`compute_mask`](Self::compute_mask).
    pub fn heal(&mut self, prompt: &[TokenId]) -> Result<usize> {
        if !self.tokens.is_empty() {
            let message = "a matcher can be healed only before its first token";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        // The work is done on a copy, so that an error changes nothing.
        let mut healed = self.clone();
        healed.reset();
        let kept = healed.choose_lead(prompt, self.tokens_left())?;
        healed.set_budget(self.tokens_left())?;
        *self = healed;
        Ok(kept)
    }

    /// How many bytes at the start of the consumed tokens come before the grammar's text. It is 0
    /// unless the matcher was [healed](Self::heal).
    pub fn text_start(&self) -> usize {
        let (mut lead, mut start) = (self.lead.clone(), 0);
        for &token in &self.tokens {
            if lead.is_empty() {
                break;
            }
            let bytes = self.vocabulary.text_bytes(token);
            let Some((left, text)) = lead.after(bytes) else { break };
            (lead, start) = (left, start + bytes.len() - text.len());
        }
        start
    }

    /// Sets the lead for a prompt, on a new matcher. Gives how many of its tokens to decode.
    fn choose_lead(&mut self, prompt: &[TokenId], budget: Option<usize>) -> Result<usize> {
        let Some(&last) = prompt.last() else { return Ok(0) };
        let vocabulary = self.vocabulary.clone();
        let last = vocabulary.text_bytes(last);
        let last_char = str::from_utf8(last).ok().and_then(|text| text.chars().next_back());
        let space = !last_char.is_some_and(char::is_whitespace) && self.can_take_space()?;

        // After a word, a longer token is more often another word than the same one continued:
        // backing up over the `a` of `I saw a` would invite `an`, and the text `n`.
        let ends_in_separator = last_char.is_some_and(|last| !last.is_alphanumeric());
        let has_spare_token = match budget {
            Some(budget) => self.ending()?.len() < budget,
            None => true,
        };
        let longer = vocabulary.extensions(last);
        if prompt.len() > 1 && ends_in_separator && has_spare_token && !longer.is_empty() {
            self.set_lead(Lead { repeated: last.into(), space });
            let mask = self.compute_mask()?;
            if longer.iter().any(|&token| mask.is_allowed(token)) {
                return Ok(prompt.len() - 1);
            }
        }
        self.set_lead(Lead { repeated: Vec::new(), space });
        Ok(prompt.len())
    }

    /// Whether the grammar can start with text, and a space before it could not be part of it.
    fn can_take_space(&mut self) -> Result<bool> {
        let vocabulary = self.vocabulary.clone();
        // Only the token for a lone space shows for certain whether a text can start with one.
        if vocabulary.token_named(" ").is_none_or(|token| vocabulary.is_special(token)) {
            return Ok(false);
        }
        let mut starts_with_text = false;
        for token in self.compute_mask()?.iter() {
            match vocabulary.text_bytes(token) {
                [b' ', ..] => return Ok(false),
                bytes => starts_with_text |= !bytes.is_empty(),
            }
        }
        Ok(starts_with_text)
    }

    fn set_lead(&mut self, lead: Lead) {
        self.is_accepting = self.accepts_empty && lead.repeated.is_empty();
        self.has_mask = false;
        self.engines.restart(&lead);
        self.lead = lead;
    }
}
