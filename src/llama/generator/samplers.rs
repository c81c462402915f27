//! From the user's settings and the model's recommendations to what picks the tokens.

use llama_cpp_2::sampling::LlamaSampler;
use llama_cpp_2::token::LlamaToken;
use llama_cpp_2::token::logit_bias::LlamaLogitBias;

use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;
use crate::llama::interop::chain::Chain;
use crate::sampling::Sampling;
use crate::sampling::chooser::Chooser;
use crate::sampling::stages::{Kind, Penalties, Settings, Stage};
use crate::turn::{Options, Request};

/// llama.cpp's seed for "pick one at random".
const RANDOM_SEED: u32 = u32::MAX;

/// How many tokens Mirostat 1 estimates its distribution from, as in its paper.
const MIROSTAT_TOKENS: i32 = 100;

/// What picks the tokens of one request. It is our own picker, unless the model's file recommends XTC or
/// Mirostat, which only llama.cpp has.
pub(in crate::llama) fn host_chooser(request: &Request, model: &Model) -> Result<Box<dyn Chooser>> {
    let Options { sampling, logit_bias: bias, .. } = &request.options;
    let settings =
        Settings { user: &sampling.unwrap_or_default(), advice: &|name| advice(model, name) };
    let tokens = model.vocabulary().len();
    let picker = request.options.picker(&settings, tokens)?;
    let builder = ChainBuilder { seed: settings.seed().unwrap_or(RANDOM_SEED), settings, tokens };
    if builder.xtc().is_none() && builder.mirostat().is_none() {
        return Ok(Box::new(picker));
    }
    let last_of_each: indexmap::IndexMap<_, _> = bias.iter().copied().collect();
    let entry = |(token, bias)| LlamaLogitBias::new(LlamaToken(token as i32), bias);
    let bias = LlamaSampler::logit_bias(
        tokens as i32,
        &Vec::from_iter(last_of_each.into_iter().map(entry)),
    );
    Ok(Box::new(Chain::new([bias].into_iter().chain(builder.samplers()))))
}

/// Whether a request gives the same text on each run.
pub(in crate::llama) fn is_reproducible(request: &Request, model: &Model) -> bool {
    let user = &request.options.sampling.unwrap_or_default();
    let settings = Settings { user, advice: &|name| advice(model, name) };
    settings.is_greedy() || settings.seed().is_some()
}

/// The samplers that serve one slot inside llama.cpp's graph. Each slot has draws of its own.
pub(super) fn graph_samplers(
    user: &Sampling,
    model: &Model,
    slot: u32,
) -> Result<Vec<LlamaSampler>> {
    // The graph has no penalties, XTC or Mirostat, so the model's advice on those is not taken.
    let is_taken =
        |name: &str| !["penalty", "xtc", "mirostat"].iter().any(|it| name.starts_with(it));
    let settings =
        Settings { user, advice: &|name| advice(model, name).filter(|_| is_taken(name)) };
    if settings.stage(Kind::Penalties).is_some() {
        return Err(Error::new(ErrorKind::Unsupported, "backend sampling takes no penalties"));
    }
    settings.check()?;
    let seed = settings.seed().unwrap_or(RANDOM_SEED).saturating_add(slot);
    Ok(ChainBuilder { settings, seed, tokens: model.vocabulary().len() }.samplers())
}

fn advice(model: &Model, name: &str) -> Option<String> {
    model.llama.meta_val_str(&format!("general.sampling.{name}")).ok()
}

/// Makes llama.cpp's samplers.
struct ChainBuilder<'a> {
    settings: Settings<'a>,
    seed: u32,
    tokens: usize,
}

impl ChainBuilder<'_> {
    fn samplers(&self) -> Vec<LlamaSampler> {
        let mut order = self.settings.order();
        let last = if self.settings.is_greedy() {
            LlamaSampler::greedy()
        } else if let Some(mirostat) = self.mirostat() {
            order.retain(|kind| [Kind::Penalties, Kind::Temperature].contains(kind));
            mirostat
        } else {
            LlamaSampler::dist(self.seed)
        };
        order.into_iter().filter_map(|kind| self.sampler(kind)).chain([last]).collect()
    }

    fn sampler(&self, kind: Kind) -> Option<LlamaSampler> {
        if kind == Kind::Xtc {
            return self.xtc();
        }
        Some(match self.settings.stage(kind)? {
            Stage::Penalties(Penalties { repeat, frequency, presence, window }) => {
                LlamaSampler::penalties(
                    self.tokens as i32,
                    window.into(),
                    repeat,
                    frequency,
                    presence,
                )
            }
            Stage::TopK(k) if k >= self.tokens => return None,
            Stage::TopK(k) => LlamaSampler::top_k(k as i32),
            Stage::TopP(p) => LlamaSampler::top_p(p, 1),
            Stage::MinP(p) => LlamaSampler::min_p(p, 1),
            Stage::Temperature(temperature) => LlamaSampler::temp(temperature),
        })
    }

    fn xtc(&self) -> Option<LlamaSampler> {
        if !self.may_add_samplers() || !self.settings.order().contains(&Kind::Xtc) {
            return None;
        }
        let probability = self.settings.advised("xtc_probability", 0.0..=1.0)?;
        let threshold = self.settings.advised("xtc_threshold", 0.0..=1.0).unwrap_or(0.1);
        (probability > 0.0).then(|| LlamaSampler::xtc(probability, threshold, 1, self.seed))
    }

    /// Mirostat takes the place of top-k, top-p, min-p and the draw.
    fn mirostat(&self) -> Option<LlamaSampler> {
        if !self.may_add_samplers() {
            return None;
        }
        let tau = self.settings.advised("mirostat_tau", 0.0..=1e6).unwrap_or(5.0);
        let eta = self.settings.advised("mirostat_eta", 0.0..=1e6).unwrap_or(0.1);
        let (tokens, seed) = (self.tokens as i32, self.seed);
        match self.settings.advised("mirostat", 0.0..=f32::MAX)? as u32 {
            1 => Some(LlamaSampler::mirostat(tokens, seed, tau, eta, MIROSTAT_TOKENS)),
            2 => Some(LlamaSampler::mirostat_v2(seed, tau, eta)),
            _ => None,
        }
    }

    /// XTC and Mirostat have no settings of ours. They give way once the user has said how to cut the
    /// candidates, or asked for the likeliest token.
    fn may_add_samplers(&self) -> bool {
        let cuts = [Kind::TopK, Kind::TopP, Kind::MinP];
        !self.settings.is_greedy() && !cuts.into_iter().any(|kind| self.settings.user_has_set(kind))
    }
}
