//! From the user's settings and the model's recommendations to llama.cpp's samplers.

use std::ops::RangeInclusive;

use llama_cpp_2::sampling::LlamaSampler;

use super::Sampling;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;

/// llama.cpp's seed for "pick one at random".
const RANDOM_SEED: u32 = u32::MAX;

const TEMPERATURE: RangeInclusive<f32> = 0.0..=1e6;
const PROBABILITY: RangeInclusive<f32> = 0.0..=1.0;
const REPEAT_PENALTY: RangeInclusive<f32> = 1e-6..=1e6;
const ADDED_PENALTY: RangeInclusive<f32> = -1e6..=1e6;

/// Dividing by less would overflow the logits, and the limit is greedy anyway.
const MIN_TEMPERATURE: f32 = 1e-6;

/// How many tokens Mirostat 1 estimates its distribution from, as in its paper.
const MIROSTAT_TOKENS: i32 = 100;

/// The samplers that change the candidates before one is drawn.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    Penalties,
    TopK,
    TopP,
    MinP,
    Xtc,
    Temperature,
}

/// In llama.cpp's order, with the names that `general.sampling.sequence` has for them.
const STAGES: [(Stage, &[&str]); 6] = [
    (Stage::Penalties, &["penalties"]),
    (Stage::TopK, &["top_k", "top-k"]),
    (Stage::TopP, &["top_p", "top-p", "nucleus"]),
    (Stage::MinP, &["min_p", "min-p"]),
    (Stage::Xtc, &["xtc"]),
    (Stage::Temperature, &["temperature", "temp"]),
];

/// The samplers for one request.
pub(super) fn host_samplers(user: &Sampling, model: &Model) -> Result<Vec<LlamaSampler>> {
    Settings { user, model, in_graph: false }.samplers(user.seed.unwrap_or(RANDOM_SEED))
}

/// The samplers that serve one slot inside llama.cpp's graph. Each slot has draws of its own.
pub(super) fn graph_samplers(
    user: &Sampling,
    model: &Model,
    slot: u32,
) -> Result<Vec<LlamaSampler>> {
    let settings = Settings { user, model, in_graph: true };
    if settings.penalties().is_some() {
        return Err(Error::new(ErrorKind::Unsupported, "backend sampling takes no penalties"));
    }
    settings.samplers(user.seed.unwrap_or(RANDOM_SEED).saturating_add(slot))
}

struct Settings<'a> {
    user: &'a Sampling,
    model: &'a Model,
    /// The graph has no penalties, XTC or Mirostat, so the model's advice on those is not taken.
    in_graph: bool,
}

impl Settings<'_> {
    fn samplers(&self, seed: u32) -> Result<Vec<LlamaSampler>> {
        self.check()?;
        let mut stages = self.stages();
        let last = if self.temperature() < MIN_TEMPERATURE {
            stages.retain(|&stage| stage == Stage::Penalties);
            LlamaSampler::greedy()
        } else if let Some(mirostat) = self.mirostat(seed) {
            stages.retain(|stage| [Stage::Penalties, Stage::Temperature].contains(stage));
            mirostat
        } else {
            LlamaSampler::dist(seed)
        };
        Ok(stages.into_iter().filter_map(|stage| self.sampler(stage, seed)).chain([last]).collect())
    }

    fn check(&self) -> Result<()> {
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

    /// The stages that the model's file lists, or else all. One that the user has set is never
    /// left out: penalties go first, and any other last.
    fn stages(&self) -> Vec<Stage> {
        let sequence = self.model.llama.meta_val_str("general.sampling.sequence");
        let mut stages = Vec::new();
        for name in sequence.unwrap_or_default().split(';') {
            if let Some(&(stage, _)) = STAGES.iter().find(|(_, names)| names.contains(&name.trim()))
                && !stages.contains(&stage)
            {
                stages.push(stage);
            }
        }
        let takes_all = stages.is_empty();
        for (stage, _) in STAGES {
            if !stages.contains(&stage) && (takes_all || self.user_has_set(stage)) {
                stages.insert(if stage == Stage::Penalties { 0 } else { stages.len() }, stage);
            }
        }
        stages
    }

    fn user_has_set(&self, stage: Stage) -> bool {
        let user = self.user;
        match stage {
            Stage::Penalties => {
                user.repeat_penalty.or(user.frequency_penalty).or(user.presence_penalty).is_some()
            }
            Stage::TopK => user.top_k.is_some(),
            Stage::TopP => user.top_p.is_some(),
            Stage::MinP => user.min_p.is_some(),
            Stage::Xtc => false,
            Stage::Temperature => user.temperature.is_some(),
        }
    }

    /// Gives `None` if the stage would change nothing.
    fn sampler(&self, stage: Stage, seed: u32) -> Option<LlamaSampler> {
        let user = self.user;
        match stage {
            Stage::Penalties => self.penalties(),
            Stage::TopK => {
                let advised = self.advised("top_k", 0.0..=f32::MAX).map(|k| k as u32);
                let k = user.top_k.or(advised).unwrap_or(40) as usize;
                let cuts = (1..self.model.vocabulary().len()).contains(&k);
                cuts.then(|| LlamaSampler::top_k(k as i32))
            }
            Stage::TopP => {
                let p = user.top_p.or(self.advised("top_p", PROBABILITY)).unwrap_or(0.95);
                (p < 1.0).then(|| LlamaSampler::top_p(p, 1))
            }
            Stage::MinP => {
                let p = user.min_p.or(self.advised("min_p", PROBABILITY)).unwrap_or(0.05);
                (p > 0.0).then(|| LlamaSampler::min_p(p, 1))
            }
            Stage::Xtc if self.may_add_samplers() => {
                let probability = self.advised("xtc_probability", PROBABILITY)?;
                let threshold = self.advised("xtc_threshold", PROBABILITY).unwrap_or(0.1);
                Some(LlamaSampler::xtc(probability, threshold, 1, seed))
            }
            Stage::Xtc => None,
            Stage::Temperature => Some(LlamaSampler::temp(self.temperature())),
        }
    }

    fn temperature(&self) -> f32 {
        self.user.temperature.or(self.advised("temp", TEMPERATURE)).unwrap_or(0.8)
    }

    fn penalties(&self) -> Option<LlamaSampler> {
        let user = self.user;
        let mut repeat = user.repeat_penalty;
        if !self.in_graph {
            // A penalty of 0 or less has no meaning.
            let advised = self.advised("penalty_repeat", 0.0..=*REPEAT_PENALTY.end());
            repeat = repeat.or(advised.filter(|&penalty| penalty > 0.0));
        }
        let repeat = repeat.unwrap_or(1.0);
        let frequency = user.frequency_penalty.unwrap_or(0.0);
        let presence = user.presence_penalty.unwrap_or(0.0);
        if (repeat, frequency, presence) == (1.0, 0.0, 0.0) {
            return None;
        }
        // In a file, −1 stands for the whole output.
        let advised = self.advised("penalty_last_n", -1.0..=f32::MAX);
        let advised = advised.map(|tokens| if tokens < 0.0 { u16::MAX } else { tokens as u16 });
        let window = user.penalty_window.or(advised).unwrap_or(64);
        let tokens = self.model.vocabulary().len() as i32;
        Some(LlamaSampler::penalties(tokens, window.into(), repeat, frequency, presence))
    }

    /// Mirostat takes the place of top-k, top-p, min-p and the draw.
    fn mirostat(&self, seed: u32) -> Option<LlamaSampler> {
        if !self.may_add_samplers() {
            return None;
        }
        let tau = self.advised("mirostat_tau", 0.0..=1e6).unwrap_or(5.0);
        let eta = self.advised("mirostat_eta", 0.0..=1e6).unwrap_or(0.1);
        let tokens = self.model.vocabulary().len() as i32;
        match self.advised("mirostat", 0.0..=f32::MAX)? as u32 {
            1 => Some(LlamaSampler::mirostat(tokens, seed, tau, eta, MIROSTAT_TOKENS)),
            2 => Some(LlamaSampler::mirostat_v2(seed, tau, eta)),
            _ => None,
        }
    }

    /// XTC and Mirostat have no settings of ours. They give way once the user has said how to cut
    /// the candidates.
    fn may_add_samplers(&self) -> bool {
        let cuts = [Stage::TopK, Stage::TopP, Stage::MinP];
        !self.in_graph && !cuts.into_iter().any(|stage| self.user_has_set(stage))
    }

    /// A number that the model's file recommends. llama.cpp reads one that is out of range as
    /// "off", which is what the nearest end of each range means.
    fn advised(&self, name: &str, range: RangeInclusive<f32>) -> Option<f32> {
        let text = self.model.llama.meta_val_str(&format!("general.sampling.{name}")).ok()?;
        let number = text.trim().parse::<f32>().ok().filter(|number| !number.is_nan())?;
        Some(number.clamp(*range.start(), *range.end()))
    }
}
