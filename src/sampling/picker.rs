//! [`Picker`]: one sequence's settings, random draws and recent tokens.

use std::fmt;

use rand_mt::Mt;
use rustc_hash::FxHashMap;

use super::Sampling;
use super::candidates::Candidate;
use super::logits::MaskedLogits;
use super::penalties::Recent;
use super::stages::{Settings, Stage};
use super::step::Step;
use crate::error::{Error, ErrorKind, Result};
use crate::mask::TokenMask;
use crate::vocab::TokenId;

/// Picks tokens from logits under a mask, in about the time that it takes to read the logits once.
///
/// The mask comes first and covers every logit. The token then has the distribution that llama.cpp's
/// samplers give with the same settings, in their usual order: logit bias, penalties, top-k, top-p, min-p
/// and temperature. It needs no llama.cpp itself.
///
/// ```
/// use tokenmask::{Grammar, Matcher, Picker, Sampling, Vocabulary};
///
/// let vocabulary = Vocabulary::builder(["yes", "no", "maybe", "</s>"]).end_tokens([3]).build()?;
/// let mut matcher = Matcher::new(&vocabulary, &Grammar::regex("yes|no")?)?;
/// let mut picker = Picker::new(&Sampling::default().seed(7))?;
///
/// let logits = [1.0, 9.0, 20.0, 0.0]; // from the model
/// let token = picker.pick(&logits, Some(matcher.compute_mask()?))?;
/// matcher.consume(token)?;
/// picker.accept(token);
/// assert_eq!(token, 1);
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone)]
pub struct Picker {
    stages: Vec<Stage>,
    is_greedy: bool,
    bias: FxHashMap<TokenId, f32>,
    seed: Option<u32>,
    /// llama.cpp's generator, so that a seed gives the same draws here as there.
    random: Mt,
    pub(super) recent: Recent,
    /// A copy of the logits, for a bias or penalties to change.
    changed: Vec<f32>,
    list: Vec<Candidate>,
}

impl Picker {
    /// A picker at the start of an output. A setting that is not set has llama.cpp's default.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for a setting out of range.
    pub fn new(sampling: &Sampling) -> Result<Self> {
        Self::with_advice(&Settings { user: sampling, advice: &|_| None })
    }

    pub(crate) fn with_advice(settings: &Settings) -> Result<Self> {
        settings.check()?;
        Ok(Self {
            stages: settings.order().into_iter().filter_map(|kind| settings.stage(kind)).collect(),
            is_greedy: settings.is_greedy(),
            bias: FxHashMap::default(),
            seed: settings.seed(),
            random: Mt::new(settings.seed().unwrap_or_else(|| fastrand::u32(..))),
            recent: Recent::default(),
            changed: Vec::new(),
            list: Vec::new(),
        })
    }

    /// Adds `bias` to a token's logit at each step, in place of any earlier bias for it. −∞ bans the token.
    /// No bias can bring back a token that the mask refuses.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] for NaN or +∞.
    pub fn set_bias(&mut self, token: TokenId, bias: f32) -> Result<()> {
        if bias.is_nan() || bias == f32::INFINITY {
            let message =
                format!("the bias for token {token} is {bias}, but must be a number or −∞");
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        self.bias.insert(token, bias);
        Ok(())
    }

    /// Picks one of the tokens that `mask` allows, or with `None` any token. Logits past the mask's length
    /// are refused.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Sampling`] if the allowed logits are all −∞ or one of them is NaN, and
    /// [`ErrorKind::InvalidArgument`] for too few logits, or a bias for a token that has none.
    pub fn pick(&mut self, logits: &[f32], mask: Option<&TokenMask>) -> Result<TokenId> {
        // As C++ makes a double from two numbers of this generator.
        let [low, high] = [(); 2].map(|()| f64::from(self.random.next_u32()));
        let draw = (low + high * 2_f64.powi(32)) / 2_f64.powi(64);
        Ok(self.step(logits, mask)?.pick(draw))
    }

    /// The tokens that [`pick`](Self::pick) could give, each with its probability, the likeliest first.
    ///
    /// # Errors
    ///
    /// As for [`pick`](Self::pick).
    pub fn candidates(
        &mut self,
        logits: &[f32],
        mask: Option<&TokenMask>,
    ) -> Result<Vec<(TokenId, f32)>> {
        Ok(self.step(logits, mask)?.candidates())
    }

    /// Counts a token of the output for the penalties. Call it for each, whether it was picked or forced.
    pub fn accept(&mut self, token: TokenId) {
        for stage in &self.stages {
            if let Stage::Penalties(penalties) = stage {
                self.recent.push(token, penalties.window.into());
            }
        }
    }

    /// Starts a new output: forgets the recent tokens, and starts the draws again from the seed.
    pub fn reset(&mut self) {
        self.recent = Recent::default();
        self.random.reseed(self.seed.unwrap_or_else(|| fastrand::u32(..)));
    }

    /// Applies the bias and the stages before the first one that drops tokens.
    fn step<'a>(&'a mut self, logits: &'a [f32], mask: Option<&'a TokenMask>) -> Result<Step<'a>> {
        let Self { stages, bias, recent, changed, list, .. } = self;
        changed.clear();
        let mut change = |token: TokenId, to: &dyn Fn(f32) -> f32| {
            if changed.is_empty() {
                changed.extend_from_slice(logits);
            }
            changed.get_mut(token as usize).map(|logit| *logit = to(*logit))
        };
        for (&token, &bias) in bias.iter() {
            // A banned token stays banned, even if its logit is +∞.
            let add = |logit| if bias == f32::NEG_INFINITY { bias } else { logit + bias };
            change(token, &add).ok_or_else(|| {
                let message =
                    format!("token {token} has a bias, but there are {} logits", logits.len());
                Error::new(ErrorKind::InvalidArgument, message)
            })?;
        }
        // Dividing all logits would take a pass of its own, so the temperature is only noted.
        let (mut stages, mut temperature) = (&stages[..], 1.0);
        while let [first, rest @ ..] = stages {
            match *first {
                Stage::Temperature(value) => temperature = value,
                Stage::Penalties(penalties) => {
                    for (&token, &count) in &recent.counts {
                        change(token, &|logit| {
                            penalties.apply(logit / temperature, count) * temperature
                        });
                    }
                }
                _ => break,
            }
            stages = rest;
        }
        let logits = MaskedLogits::new(if changed.is_empty() { logits } else { changed }, mask)?;
        Ok(Step { logits, temperature, stages, is_greedy: self.is_greedy, recent, list })
    }
}

impl fmt::Debug for Picker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Picker")
            .field("stages", &self.stages)
            .field("is_greedy", &self.is_greedy)
            .finish_non_exhaustive()
    }
}
