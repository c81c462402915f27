//! The usual sampling settings, as the user gives them.

/// How a token is chosen among those that the mask allows.
///
/// In a `Generator`, a setting that you don't set takes the value that the model's file recommends under
/// `general.sampling`. If the file has none, and in a [`Picker`](crate::Picker), it takes llama.cpp's default,
/// which is given below.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[must_use]
pub struct Sampling {
    pub(crate) temperature: Option<f32>,
    pub(crate) top_k: Option<u32>,
    pub(crate) top_p: Option<f32>,
    pub(crate) min_p: Option<f32>,
    pub(crate) repeat_penalty: Option<f32>,
    pub(crate) frequency_penalty: Option<f32>,
    pub(crate) presence_penalty: Option<f32>,
    pub(crate) penalty_window: Option<u16>,
    pub(crate) seed: Option<u32>,
}

impl Sampling {
    /// Always takes the likeliest allowed token, after any penalties.
    pub fn greedy() -> Self {
        Self::default().temperature(0.0)
    }

    /// Divides the logits; 0 is greedy. Default: 0.8.
    pub fn temperature(self, temperature: f32) -> Self {
        Self { temperature: Some(temperature), ..self }
    }

    /// Keeps this many of the likeliest tokens; 0 keeps all. Default: 40.
    pub fn top_k(self, top_k: u32) -> Self {
        Self { top_k: Some(top_k), ..self }
    }

    /// Keeps the likeliest tokens that hold this much probability; 1 keeps all. Default: 0.95.
    pub fn top_p(self, top_p: f32) -> Self {
        Self { top_p: Some(top_p), ..self }
    }

    /// Keeps tokens at least this likely, relative to the best; 0 keeps all. Default: 0.05.
    pub fn min_p(self, min_p: f32) -> Self {
        Self { min_p: Some(min_p), ..self }
    }

    /// Scales down the logits of tokens in the recent output. Default: 1, which is off.
    pub fn repeat_penalty(self, repeat_penalty: f32) -> Self {
        Self { repeat_penalty: Some(repeat_penalty), ..self }
    }

    /// Lowers a token's logit for each time that it is in the recent output. Default: 0.
    pub fn frequency_penalty(self, frequency_penalty: f32) -> Self {
        Self { frequency_penalty: Some(frequency_penalty), ..self }
    }

    /// Lowers a token's logit if it is in the recent output. Default: 0.
    pub fn presence_penalty(self, presence_penalty: f32) -> Self {
        Self { presence_penalty: Some(presence_penalty), ..self }
    }

    /// How many tokens of output count as recent. Default: 64.
    pub fn penalty_window(self, penalty_window: u16) -> Self {
        Self { penalty_window: Some(penalty_window), ..self }
    }

    /// Makes the draws repeatable. `u32::MAX`, like the default, picks a seed at random.
    pub fn seed(self, seed: u32) -> Self {
        Self { seed: Some(seed), ..self }
    }

    /// These settings, with `other`'s in place of those that are not set.
    #[cfg(feature = "chat")]
    pub(crate) fn or(self, other: Self) -> Self {
        Self {
            temperature: self.temperature.or(other.temperature),
            top_k: self.top_k.or(other.top_k),
            top_p: self.top_p.or(other.top_p),
            min_p: self.min_p.or(other.min_p),
            repeat_penalty: self.repeat_penalty.or(other.repeat_penalty),
            frequency_penalty: self.frequency_penalty.or(other.frequency_penalty),
            presence_penalty: self.presence_penalty.or(other.presence_penalty),
            penalty_window: self.penalty_window.or(other.penalty_window),
            seed: self.seed.or(other.seed),
        }
    }
}
