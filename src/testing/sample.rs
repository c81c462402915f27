//! Random texts of a grammar, made by walking a matcher's masks.

use std::fmt;

use super::derivation::Derivation;
use super::entropy::Entropy;
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::matcher::{Engine, Matcher};
use crate::vocab::{TokenId, Vocabulary};

/// The byte vocabulary's tokens from here on are no text.
const BYTES: TokenId = 256;

/// Makes random texts that a grammar matches, with no model.
///
/// Each byte is taken from the mask of a [`Matcher`] on [`Vocabulary::bytes`], so the texts show
/// what the masks really allow. A walk mostly follows a random derivation, which gives every
/// alternative a fair chance; now and then it strays to whatever the mask allows; and at its
/// length limit it takes [`Matcher::ending`].
///
/// ```
/// use tokenmask::{Grammar, testing::TextSampler};
///
/// let mut sampler = TextSampler::new(&Grammar::regex("[0-9]{3}-(red|green)")?)?;
/// let text = sampler.sample(7)?;
/// assert!(text.ends_with("-red") || text.ends_with("-green"));
/// assert_eq!(sampler.sample(7)?, text);
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone)]
pub struct TextSampler {
    grammar: Grammar,
    pub(super) matcher: Matcher,
    /// `None` for Lark, whose rules are not ours to read.
    derivation: Option<Derivation>,
    max_len: usize,
}

impl TextSampler {
    /// A sampler for `grammar`.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Vocabulary`] if the grammar names a model's tokens.
    pub fn new(grammar: &Grammar) -> Result<Self> {
        Self::with_engine(grammar, Engine::Auto)
    }

    /// Like [`TextSampler::new`], with a choice of what computes the masks.
    pub fn with_engine(grammar: &Grammar, engine: Engine) -> Result<Self> {
        let matcher = Matcher::builder(&Vocabulary::bytes(), grammar).engine(engine).build()?;
        let derivation = grammar.rules().map(Derivation::new);
        Ok(Self { grammar: grammar.clone(), matcher, derivation, max_len: 2048 })
    }

    /// Bounds each text's length in bytes. If the grammar has no text that short, it gives a short
    /// one that it has. Default: 2,048.
    #[must_use]
    pub fn max_len(mut self, bytes: usize) -> Self {
        self.max_len = bytes;
        self
    }

    /// The text for `seed`. It doesn't depend on earlier calls, but may change between versions.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::DeadEnd`] if the walk meets one, as it can in a Lark grammar. The message
    /// shows the text that leads there.
    pub fn sample(&mut self, seed: u64) -> Result<String> {
        self.walk(&mut Entropy::Seeded(fastrand::Rng::with_seed(seed)))
    }

    /// A text made from a fuzzer's input, using up as much of it as the walk needs. A small change
    /// to the input tends to make a small change to the text.
    ///
    /// ```
    /// # let grammar = tokenmask::Grammar::regex("[a-c]+")?;
    /// let mut sampler = tokenmask::testing::TextSampler::new(&grammar)?;
    /// let text = sampler.arbitrary(&mut arbitrary::Unstructured::new(b"from the fuzzer"))?;
    /// assert!(text.bytes().all(|byte| b"abc".contains(&byte)));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// `IncorrectFormat` where [`TextSampler::sample`] would fail, so that the input is skipped.
    #[cfg(feature = "arbitrary")]
    pub fn arbitrary(
        &mut self,
        input: &mut arbitrary::Unstructured<'_>,
    ) -> arbitrary::Result<String> {
        let mut entropy = Entropy::Bytes(input.peek_bytes(input.len()).unwrap_or_default());
        let text = self.walk(&mut entropy);
        if let Entropy::Bytes(rest) = entropy {
            input.bytes(input.len() - rest.len())?;
        }
        text.map_err(|_| arbitrary::Error::IncorrectFormat)
    }

    fn walk(&mut self, entropy: &mut Entropy<'_>) -> Result<String> {
        self.matcher.reset();
        let walked = self.wander(entropy).and_then(|()| self.finish(entropy));
        walked.map_err(|error| match error.kind() {
            ErrorKind::DeadEnd => {
                let text = String::from_utf8_lossy(&self.bytes()).into_owned();
                Error::new(
                    ErrorKind::DeadEnd,
                    format!("dead end after {text:?}: {}", error.message()),
                )
            }
            _ => error,
        })
    }

    fn wander(&mut self, entropy: &mut Entropy<'_>) -> Result<()> {
        let mut blind_steps = 1 << entropy.below(9);
        if let Some((derivation, rules)) = self.derivation.as_mut().zip(self.grammar.rules()) {
            derivation.restart(rules, entropy);
            let stray_at =
                if entropy.chance(25) { entropy.below(2 * blind_steps) } else { usize::MAX };
            'derivation: while self.matcher.tokens().len() < self.max_len.min(stray_at)
                && !entropy.is_spent()
            {
                let Some(symbol) = derivation.next(rules, entropy) else { return Ok(()) };
                for byte in symbol.encode_utf8(&mut [0; 4]).bytes() {
                    // A guard refuses what the rules alone allow.
                    if !self.matcher.compute_mask()?.is_allowed(byte.into()) {
                        blind_steps = blind_steps.min(8);
                        break 'derivation;
                    }
                    self.matcher.consume(byte.into())?;
                }
            }
        }
        for _ in 0..blind_steps {
            if self.matcher.tokens().len() >= self.max_len
                || entropy.is_spent()
                || !self.step(entropy)?
            {
                break;
            }
        }
        Ok(())
    }

    /// Takes any allowed byte, if there is one. A kind of byte is drawn first, or letters would
    /// drown out the one quote that ends a string.
    pub(super) fn step(&mut self, entropy: &mut Entropy<'_>) -> Result<bool> {
        let kind = |token: TokenId| match token as u8 {
            b'a'..=b'z' | b'A'..=b'Z' => 0,
            b'0'..=b'9' => 1,
            b'"' | b'\'' | b')' | b']' | b'}' | b',' | b';' => 2,
            byte if byte.is_ascii_punctuation() => 3,
            byte if byte.is_ascii() => 4,
            _ => 5,
        };
        let allowed: Vec<_> =
            self.matcher.compute_mask()?.iter().filter(|&token| token < BYTES).collect();
        let mut kinds = vec![0, 0, 0, 0, 1, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5];
        kinds.retain(|&wanted| allowed.iter().any(|&token| kind(token) == wanted));
        let Some(&wanted) = kinds.get(entropy.below(kinds.len())) else { return Ok(false) };
        let choices: Vec<_> = allowed.into_iter().filter(|&token| kind(token) == wanted).collect();
        self.matcher.consume(entropy.pick(&choices))?;
        Ok(true)
    }

    /// Completes the text, after going back as far as it takes to stay within the length.
    pub(super) fn finish(&mut self, entropy: &mut Entropy<'_>) -> Result<String> {
        while !self.matcher.is_accepting() || self.matcher.tokens().len() > self.max_len {
            let written = self.matcher.tokens().len();
            match self.matcher.ending() {
                Ok(ending) if written > 0 && written + ending.len() > self.max_len => {
                    let excess = written + ending.len() - self.max_len;
                    self.matcher.rollback(excess.clamp(written.div_ceil(8), written))?;
                }
                Ok(ending) => {
                    ending.into_iter().try_for_each(|token| self.matcher.consume(token))?;
                    break;
                }
                Err(error) if error.kind() == ErrorKind::Unsupported && written < self.max_len => {
                    if !self.step(entropy)? {
                        return Err(error);
                    }
                }
                Err(_) if self.matcher.is_accepting() => break,
                Err(error) => return Err(error),
            }
        }
        let not_text =
            |_| Error::new(ErrorKind::Unsupported, "the grammar matched bytes that are not UTF-8");
        String::from_utf8(self.bytes()).map_err(not_text)
    }

    fn bytes(&self) -> Vec<u8> {
        self.matcher.tokens().iter().filter_map(|&token| u8::try_from(token).ok()).collect()
    }
}

impl fmt::Debug for TextSampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TextSampler").field("max_len", &self.max_len).finish_non_exhaustive()
    }
}
