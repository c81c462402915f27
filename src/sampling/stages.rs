//! From the user's settings and a model's recommendations to the stages that a pick goes through.

use std::ops::RangeInclusive;

use super::Sampling;
pub(crate) use super::penalties::Penalties;
use crate::error::{Error, ErrorKind, Result};

const TEMPERATURE: RangeInclusive<f32> = 0.0..=1e6;
const PROBABILITY: RangeInclusive<f32> = 0.0..=1.0;
const REPEAT_PENALTY: RangeInclusive<f32> = 1e-6..=1e6;
const ADDED_PENALTY: RangeInclusive<f32> = -1e6..=1e6;

/// Dividing by less would overflow the logits, and the limit is greedy anyway.
const MIN_TEMPERATURE: f32 = 1e-6;

/// A change to the candidates, as llama.cpp's sampler of the same name makes it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Penalties(Penalties),
    TopK(usize),
    TopP(f32),
    MinP(f32),
    Temperature(f32),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    Penalties,
    TopK,
    TopP,
    MinP,
    /// Only llama.cpp has this one, so it has a place in the order but no [`Stage`].
    Xtc,
    Temperature,
}

/// In llama.cpp's order, with the names that a model's `sequence` has for them.
const KINDS: [(Kind, &[&str]); 6] = [
    (Kind::Penalties, &["penalties"]),
    (Kind::TopK, &["top_k", "top-k"]),
    (Kind::TopP, &["top_p", "top-p", "nucleus"]),
    (Kind::MinP, &["min_p", "min-p"]),
    (Kind::Xtc, &["xtc"]),
    (Kind::Temperature, &["temperature", "temp"]),
];

/// The user's settings, and behind them what a model's file recommends.
pub(crate) struct Settings<'a> {
    pub(crate) user: &'a Sampling,
    /// Looks up a recommendation by its name under `general.sampling`.
    pub(crate) advice: &'a dyn Fn(&str) -> Option<String>,
}

impl Settings<'_> {
    pub(crate) fn check(&self) -> Result<()> {
        let user = self.user;
        for (name, value, range) in [
            ("the temperature", user.temperature, TEMPERATURE),
            ("top-p", user.top_p, PROBABILITY),
            ("min-p", user.min_p, PROBABILITY),
            ("the repeat penalty", user.repeat_penalty, REPEAT_PENALTY),
            ("the frequency penalty", user.frequency_penalty, ADDED_PENALTY),
            ("the presence penalty", user.presence_penalty, ADDED_PENALTY),
        ] {
            if let Some(value) = value
                && !range.contains(&value)
            {
                let (low, high) = range.into_inner();
                let message = format!("{name} is {value}, but must be from {low} to {high}");
                return Err(Error::new(ErrorKind::InvalidArgument, message));
            }
        }
        Ok(())
    }

    /// Whether the likeliest token is taken, where otherwise one is drawn.
    pub(crate) fn is_greedy(&self) -> bool {
        self.temperature() < MIN_TEMPERATURE
    }

    /// `None` asks for a seed at random.
    pub(crate) fn seed(&self) -> Option<u32> {
        self.user.seed.filter(|&seed| seed != u32::MAX)
    }

    /// The stages that the model's file lists, or else all. One that the user has set is never left out:
    /// penalties go first, and any other last. Only penalties can change what is likeliest.
    pub(crate) fn order(&self) -> Vec<Kind> {
        let mut kinds = Vec::new();
        for name in (self.advice)("sequence").unwrap_or_default().split(';') {
            if let Some(&(kind, _)) = KINDS.iter().find(|(_, names)| names.contains(&name.trim()))
                && !kinds.contains(&kind)
            {
                kinds.push(kind);
            }
        }
        let takes_all = kinds.is_empty();
        for (kind, _) in KINDS {
            if !kinds.contains(&kind) && (takes_all || self.user_has_set(kind)) {
                kinds.insert(if kind == Kind::Penalties { 0 } else { kinds.len() }, kind);
            }
        }
        if self.is_greedy() {
            kinds.retain(|&kind| kind == Kind::Penalties);
        }
        kinds
    }

    pub(crate) fn user_has_set(&self, kind: Kind) -> bool {
        let user = self.user;
        match kind {
            Kind::Penalties => {
                user.repeat_penalty.or(user.frequency_penalty).or(user.presence_penalty).is_some()
            }
            Kind::TopK => user.top_k.is_some(),
            Kind::TopP => user.top_p.is_some(),
            Kind::MinP => user.min_p.is_some(),
            Kind::Xtc => false,
            Kind::Temperature => user.temperature.is_some(),
        }
    }

    /// Gives `None` if the stage would change nothing.
    pub(crate) fn stage(&self, kind: Kind) -> Option<Stage> {
        let user = self.user;
        match kind {
            Kind::Penalties => self.penalties().map(Stage::Penalties),
            Kind::TopK => {
                let advised = self.advised("top_k", 0.0..=f32::MAX).map(|k| k as u32);
                let k = user.top_k.or(advised).unwrap_or(40);
                (k > 0).then_some(Stage::TopK(k as usize))
            }
            Kind::TopP => {
                let p = user.top_p.or(self.advised("top_p", PROBABILITY)).unwrap_or(0.95);
                (p < 1.0).then_some(Stage::TopP(p))
            }
            Kind::MinP => {
                let p = user.min_p.or(self.advised("min_p", PROBABILITY)).unwrap_or(0.05);
                (p > 0.0).then_some(Stage::MinP(p))
            }
            Kind::Xtc => None,
            Kind::Temperature => Some(Stage::Temperature(self.temperature())),
        }
    }

    fn temperature(&self) -> f32 {
        self.user.temperature.or(self.advised("temp", TEMPERATURE)).unwrap_or(0.8)
    }

    fn penalties(&self) -> Option<Penalties> {
        let user = self.user;
        // A penalty of 0 or less has no meaning.
        let advised = self.advised("penalty_repeat", 0.0..=*REPEAT_PENALTY.end());
        let repeat =
            user.repeat_penalty.or(advised.filter(|&penalty| penalty > 0.0)).unwrap_or(1.0);
        let frequency = user.frequency_penalty.unwrap_or(0.0);
        let presence = user.presence_penalty.unwrap_or(0.0);
        if (repeat, frequency, presence) == (1.0, 0.0, 0.0) {
            return None;
        }
        // In a file, −1 stands for the whole output.
        let advised = self.advised("penalty_last_n", -1.0..=f32::MAX);
        let advised = advised.map(|tokens| if tokens < 0.0 { u16::MAX } else { tokens as u16 });
        let window = user.penalty_window.or(advised).unwrap_or(64);
        Some(Penalties { repeat, frequency, presence, window })
    }

    /// A number that the model's file recommends. llama.cpp reads one that is out of range as "off", which
    /// is what the nearest end of each range means.
    pub(crate) fn advised(&self, name: &str, range: RangeInclusive<f32>) -> Option<f32> {
        let number = (self.advice)(name)?.trim().parse::<f32>().ok().filter(|it| !it.is_nan())?;
        Some(number.clamp(*range.start(), *range.end()))
    }
}
