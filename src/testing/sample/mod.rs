//! Texts of a grammar: random ones, a covering set, near misses, and simpler or mutated forms of a given one.

mod choices;
mod cover;
mod derivation;
mod mutate;
mod numbers;
mod shrink;
#[cfg(feature = "proptest")]
mod strategy;
mod violations;

use std::fmt;
use std::sync::Arc;

use self::choices::Bytes;
pub use self::choices::Choices;
pub(super) use self::choices::Seeded;
pub(super) use self::derivation::{Size, derive};
pub(super) use self::mutate::spliced;
pub(super) use self::shrink::complexity;
pub use self::violations::NearMiss;
use super::chart::{Parser, Subtree};
use super::graph::{Graph, NEVER};
use super::text::matches;
use crate::cancel::{self, Cancel};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::Grammar;
use crate::grammar::ir::regex::Regexes;
use crate::limits::Limit;
use crate::matcher::{Engine, Matcher};
use crate::vocab::{TokenId, Vocabulary};

/// The chance that a sample leaves its derivation at some point.
const STRAYING: f64 = 0.1;

/// A sampler's arena starts afresh once it has grown by this many expressions.
const MOST_DERIVATIVES: usize = 100_000;

/// One call may do this many times the work of the `compile-work` limit, since it matches many texts.
const COMPILES_PER_CALL: u64 = 4;

/// What a byte of a text counts as, where the matcher has not counted it.
const WORK_PER_BYTE: usize = 8;

/// The byte vocabulary's tokens from here on are no text.
const BYTES: TokenId = 256;

/// Makes random texts that a grammar matches, with no model.
///
/// A text is a random derivation from the grammar's rules, which gives every alternative a fair
/// chance. Each byte then goes through a [`Matcher`] on [`Vocabulary::bytes`]. Now and then a sample
/// strays to whatever the mask allows, so the texts show what the masks really allow.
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
    /// `None` for Lark that only llguidance can follow.
    pub(super) graph: Option<Arc<Graph>>,
    /// A copy of the graph's arena, in which derivatives add up.
    regexes: Regexes,
    parser: Option<Parser>,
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
        let graph =
            grammar.as_written().and_then(|written| Graph::new(written.into()).ok()).map(Arc::new);
        cancel::check()?;
        let regexes = graph.as_ref().map_or_else(Regexes::new, |graph| graph.regexes.clone());
        Ok(Self { grammar: grammar.clone(), matcher, graph, regexes, parser: None, max_len: 2048 })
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
    /// shows the text that leads there. [`ErrorKind::Limit`] as for [`TextSampler::cover`].
    pub fn sample(&mut self, seed: u64) -> Result<String> {
        let choices: &mut dyn Choices = &mut Seeded::new(seed);
        let (eagerness, strays) = (choices.pick(&[0.5, 0.6, 0.7, 0.85]), choices.chance(STRAYING));
        self.walk(choices, eagerness, strays)
    }

    /// The text that some choices lead to. The same choices give the same text.
    ///
    /// # Errors
    ///
    /// As for [`TextSampler::sample`].
    pub fn draw(&mut self, choices: &mut dyn Choices) -> Result<String> {
        self.walk(choices, 0.7, false)
    }

    /// A few matching texts that together take every alternative, optional part and member of an `enum`, each bound
    /// of a count, a number or a string's length, and the ends of each range of characters. They are the same on every
    /// call. A bound that takes more than [`max_len`](Self::max_len) bytes is left out.
    ///
    /// ```
    /// use tokenmask::{Grammar, testing::{TextSampler, unreached}};
    ///
    /// let sql = Grammar::builtin("sql")?;
    /// let texts = TextSampler::new(&sql)?.cover()?;
    /// assert!(texts.iter().any(|text| text.contains("BETWEEN")));
    /// assert_eq!(unreached(&sql, &texts)?, []);
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Unsupported`] for Lark that only llguidance can follow, and [`ErrorKind::Limit`] if it takes
    /// more than the `compile-work` limit to write the texts, or four times that with matching them.
    pub fn cover(&mut self) -> Result<Vec<String>> {
        let mut texts = self.bounded(|this| {
            cover::cover(&*this.graph()?, this.max_len, |text| this.is_match(text))
        })?;
        if texts.is_empty() {
            texts.push(self.draw(&mut Bytes(&[]))?);
        }
        Ok(texts)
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
        let mut bytes = Bytes(input.peek_bytes(input.len()).unwrap_or_default());
        let text = self.draw(&mut bytes);
        input.bytes(input.len() - bytes.0.len())?;
        text.map_err(|_| arbitrary::Error::IncorrectFormat)
    }

    fn graph(&self) -> Result<Arc<Graph>> {
        self.graph.clone().ok_or_else(|| {
            let message = "the grammar's rules can't be followed: it is too large, or is Lark with parameters or `stop=`";
            Error::new(ErrorKind::Unsupported, message)
        })
    }

    /// Each step of the matcher has a limit, but a call may take millions of steps.
    fn bounded<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        let limits = self.grammar.limits();
        let graph = self.graph.as_ref().filter(|_| !self.grammar.names_tokens());
        let shortest = graph.map_or(0, |graph| graph.len(graph.start));
        if shortest == NEVER {
            return Err(Error::new(ErrorKind::DeadEnd, "the start rule can never finish"));
        }
        limits.check(Limit::CompileWork, shortest.saturating_mul(WORK_PER_BYTE))?;
        let most = limits.get(Limit::CompileWork);
        match Cancel::after_work(most.saturating_mul(COMPILES_PER_CALL)).run(|| work(self)) {
            Err(error) if error.kind() == ErrorKind::Cancelled => {
                cancel::check().and(Err(Limit::CompileWork.exceeded(most)))
            }
            outcome => outcome,
        }
    }

    pub(super) fn is_match(&mut self, text: &str) -> Result<bool> {
        matches(&mut self.matcher, text.as_bytes())
    }

    /// One reading of a text. It is empty if the rules have none, or if finding it takes too much work.
    fn tree(&mut self, text: &str) -> Vec<Subtree> {
        let Some(graph) = &self.graph else { return Vec::new() };
        let parser = self.parser.get_or_insert_with(|| Parser::new(Arc::clone(&graph.written)));
        parser
            .read(text, &mut self.grammar.limits().fuel(Limit::MaskWork), |chart| chart.tree())
            .unwrap_or_default()
    }

    fn walk(&mut self, choices: &mut dyn Choices, eagerness: f64, strays: bool) -> Result<String> {
        self.matcher.reset();
        let walked = self.bounded(|this| {
            this.wander(choices, eagerness, strays).and_then(|()| this.finish(choices))
        });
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

    /// Follows a derivation for as long as the matcher allows, or until it strays.
    fn wander(&mut self, choices: &mut dyn Choices, eagerness: f64, strays: bool) -> Result<()> {
        if let Some(graph) = &self.graph {
            if self.regexes.len() > graph.regexes.len() + MOST_DERIVATIVES {
                self.regexes = graph.regexes.clone();
            }
            let size = Size { max_len: self.max_len, eagerness };
            let text = derive(graph, &mut self.regexes, graph.start, size, choices);
            let kept = if strays { choices.index(text.len() + 1) } else { text.len() };
            for byte in text.bytes().take(kept) {
                match self.matcher.consume(byte.into()) {
                    // A guard or a lexer refuses what the rules alone allow.
                    Err(error) if error.kind() == ErrorKind::TokenRefused => break,
                    other => other?,
                }
            }
            if !strays {
                return Ok(());
            }
        }
        for _ in 0..1 << choices.index(9) {
            if self.matcher.tokens().len() >= self.max_len || !self.step(choices)? {
                break;
            }
        }
        Ok(())
    }

    /// Takes any allowed byte, if there is one. A kind of byte is drawn first, or letters would
    /// drown out the one quote that ends a string.
    pub(super) fn step(&mut self, choices: &mut dyn Choices) -> Result<bool> {
        // llguidance counts no work, and under an ambiguous grammar its steps grow with the text.
        cancel::spend((WORK_PER_BYTE * self.matcher.tokens().len()) as u64);
        cancel::check()?;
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
        let Some(&wanted) = kinds.get(choices.index(kinds.len())) else { return Ok(false) };
        let tokens: Vec<_> = allowed.into_iter().filter(|&token| kind(token) == wanted).collect();
        self.matcher.consume(choices.pick(&tokens))?;
        Ok(true)
    }

    /// Completes the text, after going back as far as it takes to stay within the length.
    fn finish(&mut self, choices: &mut dyn Choices) -> Result<String> {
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
                    if !self.step(choices)? {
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
