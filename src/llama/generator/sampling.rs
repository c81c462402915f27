//! The usual sampling settings, and the llama.cpp samplers that they stand for.

use llama_cpp_2::sampling::LlamaSampler;

use crate::error::{Error, ErrorKind, Result};

/// llama.cpp's seed for "pick one at random".
const RANDOM_SEED: u32 = u32::MAX;

/// How a token is chosen among those that the mask allows. The defaults are llama.cpp's.
#[derive(Clone, Copy, Debug, PartialEq)]
#[must_use]
pub struct Sampling {
    temperature: f32,
    top_k: u32,
    top_p: f32,
    min_p: f32,
    repeat_penalty: f32,
    frequency_penalty: f32,
    presence_penalty: f32,
    penalty_window: u16,
    seed: Option<u32>,
}

impl Default for Sampling {
    fn default() -> Self {
        Self {
            temperature: 0.8,
            top_k: 40,
            top_p: 0.95,
            min_p: 0.05,
            repeat_penalty: 1.0,
            frequency_penalty: 0.0,
            presence_penalty: 0.0,
            penalty_window: 64,
            seed: None,
        }
    }
}

impl Sampling {
    /// Always takes the likeliest allowed token.
    pub fn greedy() -> Self {
        Self::default().temperature(0.0)
    }

    /// Divides the logits; 0 is greedy. Default: 0.8.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature, ..self }
    }

    /// Keeps this many of the likeliest tokens; 0 keeps all. Default: 40.
    pub fn top_k(self, top_k: u32) -> Self {
        Self { top_k, ..self }
    }

    /// Keeps the likeliest tokens that hold this much probability; 1 keeps all. Default: 0.95.
    pub fn top_p(self, top_p: f32) -> Self {
        Self { top_p, ..self }
    }

    /// Keeps tokens at least this likely, relative to the best; 0 keeps all. Default: 0.05.
    pub fn min_p(self, min_p: f32) -> Self {
        Self { min_p, ..self }
    }

    /// Scales down the logits of tokens in the recent output. Default: 1, which is off.
    pub fn repeat_penalty(self, repeat_penalty: f32) -> Self {
        Self { repeat_penalty, ..self }
    }

    /// Lowers a token's logit for each time that it is in the recent output. Default: 0.
    pub fn frequency_penalty(self, frequency_penalty: f32) -> Self {
        Self { frequency_penalty, ..self }
    }

    /// Lowers a token's logit if it is in the recent output. Default: 0.
    pub fn presence_penalty(self, presence_penalty: f32) -> Self {
        Self { presence_penalty, ..self }
    }

    /// How many tokens of output count as recent. Default: 64.
    pub fn penalty_window(self, penalty_window: u16) -> Self {
        Self { penalty_window, ..self }
    }

    /// Makes the draws repeatable. `u32::MAX`, like the default, picks a seed at random.
    pub fn seed(self, seed: u32) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// The same settings with draws of their own, for one of several chains that last.
    pub(super) fn for_slot(self, slot: u32) -> Self {
        Self { seed: self.seed.map(|seed| seed.saturating_add(slot)), ..self }
    }

    pub(super) fn has_penalties(&self) -> bool {
        (self.repeat_penalty, self.frequency_penalty, self.presence_penalty) != (1.0, 0.0, 0.0)
    }

    pub(super) fn samplers(&self, vocabulary_len: usize) -> Result<Vec<LlamaSampler>> {
        self.check()?;
        let mut samplers = Vec::new();
        samplers.extend(self.has_penalties().then(|| {
            LlamaSampler::penalties(
                vocabulary_len as i32,
                self.penalty_window.into(),
                self.repeat_penalty,
                self.frequency_penalty,
                self.presence_penalty,
            )
        }));
        // Dividing by less would overflow the logits, and the limit is greedy anyway.
        if self.temperature < 1e-6 {
            samplers.push(LlamaSampler::greedy());
            return Ok(samplers);
        }
        let top_k = Some(self.top_k as usize).filter(|k| (1..vocabulary_len).contains(k));
        samplers.extend(top_k.map(|k| LlamaSampler::top_k(k as i32)));
        samplers.extend((self.top_p < 1.0).then(|| LlamaSampler::top_p(self.top_p, 1)));
        samplers.extend((self.min_p > 0.0).then(|| LlamaSampler::min_p(self.min_p, 1)));
        samplers.push(LlamaSampler::temp(self.temperature));
        samplers.push(LlamaSampler::dist(self.seed.unwrap_or(RANDOM_SEED)));
        Ok(samplers)
    }

    fn check(&self) -> Result<()> {
        for (name, value, range) in [
            ("the temperature", self.temperature, 0.0..=1e6),
            ("top-p", self.top_p, 0.0..=1.0),
            ("min-p", self.min_p, 0.0..=1.0),
            ("the repeat penalty", self.repeat_penalty, 1e-6..=1e6),
            ("the frequency penalty", self.frequency_penalty, -1e6..=1e6),
            ("the presence penalty", self.presence_penalty, -1e6..=1e6),
        ] {
            if !range.contains(&value) {
                let (low, high) = range.into_inner();
                let message = format!("{name} is {value}, but must be from {low} to {high}");
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
        }
        Ok(())
    }
}
