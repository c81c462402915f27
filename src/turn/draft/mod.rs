//! Guesses a turn's next tokens with no second model, so that one decode can check several.
//!
//! A guess is worked out on a copy of the output, so it has only tokens that the grammar allows, and all that the
//! grammar forces between them. [`hints`] propose each token, and a [`Memory`] knows how often each kind of hint
//! has been right. A wrong guess costs time, and changes nothing else: see [`Turn::feed`].

mod hints;
mod memory;
mod situations;

use std::str::FromStr;

pub(crate) use self::memory::Memory;
pub(super) use self::situations::Situations;
use super::Turn;
use super::progress::Forward;
use crate::error::{Error, ErrorKind, Result};
use crate::vocab::TokenId;

/// The most tokens in one guess.
const MOST_TOKENS: usize = 32;

/// Whether a `Generator` guesses tokens, to check several in one decode. The output's distribution is the same
/// with each. It parses from `auto`, `off` or a number up to 32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Draft {
    /// As many as are likely to save time.
    #[default]
    Auto,
    /// None.
    Off,
    /// As many as can be guessed, up to this number, and never over 32.
    Tokens(usize),
}

impl FromStr for Draft {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.parse()) {
            ("auto", _) => Ok(Self::Auto),
            ("off", _) | (_, Ok(0)) => Ok(Self::Off),
            (_, Ok(tokens @ ..=MOST_TOKENS)) => Ok(Self::Tokens(tokens)),
            _ => {
                let message = format!("a draft is `auto`, `off`, or at most {MOST_TOKENS} tokens");
                Err(Error::new(ErrorKind::InvalidArgument, message))
            }
        }
    }
}

/// A token that the model may choose, and then those that the grammar forces.
#[derive(Clone, Debug)]
pub(crate) struct Guess {
    pub(crate) tokens: Vec<TokenId>,
    /// How likely it is that this guess and all before it are right.
    #[cfg_attr(
        not(feature = "llama"),
        expect(dead_code, reason = "only a scheduler weighs guesses")
    )]
    pub(crate) chance: f32,
}

impl Turn {
    /// Adds its own guess of up to `most` tokens as a [`draft`](Self::draft), and gives how many there are. It guesses
    /// from the schema's keys, the layout so far and the prompt. Call it before each step, since it learns only
    /// from the first call on.
    pub fn guess(&mut self, most: usize) -> usize {
        self.memory.get_or_insert_default();
        self.guess_ahead(most, 0.0);
        self.draft_guesses(self.guesses().len())
    }

    /// Works out the guesses that follow each other from here, while their chance is at least `least_chance`.
    pub(crate) fn guess_ahead(&mut self, most: usize, least_chance: f32) {
        let mut guesses = Vec::new();
        if self.takes_guesses() {
            // What fails for a guess fails again if the model goes that way, and is reported then.
            let _ = self.find_guesses(most.min(MOST_TOKENS), least_chance, &mut guesses);
        }
        self.guesses = guesses;
    }

    /// What [`Self::guess_ahead`] has found. It is out of date after the next step.
    pub(crate) fn guesses(&self) -> &[Guess] {
        &self.guesses
    }

    fn takes_guesses(&self) -> bool {
        let is_busy = self.repair.is_some() || self.to_score().is_some();
        !is_busy && !self.is_finished() && self.script.len() <= self.drafted
    }

    fn find_guesses(
        &mut self,
        most: usize,
        least_chance: f32,
        found: &mut Vec<Guess>,
    ) -> Result<()> {
        let Some(memory) = &self.memory else { return Ok(()) };
        let mut copy = self.trail.progress.for_guessing(self.drafted)?;
        for (left, &token) in (0..self.script.len()).rev().zip(&self.script) {
            copy.accept(token, if left == 0 { Forward::All } else { Forward::None })?;
        }
        let start = self.tokens().len() - self.drafted + self.script.len();
        let (mut known, mut chance) = (start, 1.0);
        while let Some((token, own)) = self.situations.of(&copy).likeliest(memory, &mut copy) {
            chance *= own;
            if chance < least_chance {
                break;
            }
            copy.accept(token, Forward::All)?;
            // No logits are wanted after the last token.
            if copy.end.is_some() || copy.tokens.len() - start > most {
                break;
            }
            found.push(Guess { tokens: copy.tokens[known..].to_vec(), chance });
            known = copy.tokens.len();
        }
        Ok(())
    }

    /// Drafts the first `count` of its guesses, in place of any earlier ones. Gives the number of tokens.
    pub(crate) fn draft_guesses(&mut self, count: usize) -> usize {
        if !self.takes_guesses() {
            return 0;
        }
        self.take_draft();
        self.draft_script();
        let added =
            Vec::from_iter(self.guesses[..count].iter().flat_map(|it| it.tokens.iter().copied()));
        self.trail.progress.tokens.extend(&added);
        self.drafted += added.len();
        added.len()
    }

    /// Notes which hints had the token that the model has chosen. Call it before the output takes that token.
    pub(super) fn learn(&mut self, token: TokenId) {
        if let Some(memory) = self.memory.as_ref().filter(|_| self.script.is_empty()) {
            let progress = &mut self.trail.progress;
            self.situations.of(progress).learn(memory, progress, token);
        }
    }
}
