//! proptest strategies for a grammar's texts, and for texts that just miss it.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::entropy::Entropy;
use super::sample::TextSampler;
use super::text::matches;
use crate::error::{ErrorKind, Result};

/// What near misses are made with, beside the text's own characters.
const INTRUDERS: [char; 14] =
    ['a', 'Z', '0', '9', ' ', '\n', '"', ',', '-', '.', '\\', '}', '\0', 'é'];

impl TextSampler {
    /// Texts that match. A failing one shrinks to shorter texts that still match.
    ///
    /// ```
    /// use proptest::prelude::*;
    /// use tokenmask::{Grammar, testing::TextSampler};
    ///
    /// let bytes = TextSampler::new(&Grammar::regex("1?[0-9]|2[0-4][0-9]")?)?;
    /// proptest!(|(text in bytes.strategy())| prop_assert!(text.parse::<u8>().is_ok()));
    /// # Ok::<(), tokenmask::Error>(())
    /// ```
    pub fn strategy(self) -> impl Strategy<Value = String> + Clone {
        Texts { sampler: Arc::new(Mutex::new(self)), matching: true }
    }

    /// Texts that don't match, each one small edit away from a text that does. A failing one
    /// shrinks to shorter near misses. If the grammar matches every text, proptest gives up.
    pub fn near_misses(self) -> impl Strategy<Value = String> + Clone {
        Texts { sampler: Arc::new(Mutex::new(self)), matching: false }
    }

    /// A matching text made of `text`'s characters, less those that are refused, and an ending.
    fn mend(&mut self, text: impl Iterator<Item = char>) -> Result<String> {
        self.matcher.reset();
        for symbol in text {
            let tokens: Vec<_> = symbol.encode_utf8(&mut [0; 4]).bytes().map(u32::from).collect();
            if self.matcher.validate(&tokens)? == tokens.len() {
                tokens.into_iter().try_for_each(|token| self.matcher.consume(token))?;
            }
        }
        self.finish(&mut Entropy::Bytes(&[]))
    }

    /// `text` after the first of some edits, drawn from `seed`, that makes it not match.
    fn spoil(&mut self, text: &str, seed: u64) -> Option<String> {
        let mut entropy = Entropy::Seeded(fastrand::Rng::with_seed(seed));
        let original: Vec<_> = text.chars().collect();
        let palette = [&INTRUDERS[..], &original].concat();
        (0..64).find_map(|_| {
            let mut edited = original.clone();
            let at = entropy.below(edited.len() + 1);
            match entropy.below(5) {
                0 if at < edited.len() => _ = edited.remove(at),
                1 if at < edited.len() => edited[at] = entropy.pick(&palette),
                2 if at + 1 < edited.len() => edited.swap(at, at + 1),
                3 if at < edited.len() => edited.truncate(at),
                _ => edited.insert(at, entropy.pick(&palette)),
            }
            let edited: String = edited.into_iter().collect();
            (!matches(&mut self.matcher, edited.as_bytes()).ok()?).then_some(edited)
        })
    }
}

#[derive(Clone, Debug)]
struct Texts {
    sampler: Arc<Mutex<TextSampler>>,
    matching: bool,
}

impl Texts {
    fn sampler(&self) -> MutexGuard<'_, TextSampler> {
        // Every use starts by resetting the matcher.
        self.sampler.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn present(&self, source: String, seed: u64) -> Option<Candidate> {
        let shown =
            if self.matching { source.clone() } else { self.sampler().spoil(&source, seed)? };
        Some(Candidate { source: source.chars().collect(), shown })
    }
}

impl Strategy for Texts {
    type Tree = Shrinker;
    type Value = String;

    fn new_tree(&self, runner: &mut TestRunner) -> NewTree<Self> {
        loop {
            let seed = runner.rng().next_u64();
            let sampled = self.sampler().sample(seed);
            match sampled.map(|text| self.present(text, seed)) {
                Ok(Some(kept)) => {
                    let cuts = Cuts::new(kept.source.len());
                    return Ok(Shrinker {
                        texts: self.clone(),
                        seed,
                        kept,
                        trial: None,
                        cuts,
                        improved: false,
                    });
                }
                Ok(None) => runner.reject_local("no edit made the text stop matching")?,
                Err(error) if error.kind() == ErrorKind::DeadEnd => {
                    runner.reject_local(error.to_string())?
                }
                Err(error) => return Err(error.to_string().into()),
            }
        }
    }
}

struct Candidate {
    /// A text that matches.
    source: Vec<char>,
    /// The same, or its near miss.
    shown: String,
}

/// The stretches to try leaving out: long ones first, and short ones at every position.
struct Cuts {
    width: usize,
    start: usize,
}

impl Cuts {
    fn new(len: usize) -> Self {
        Self { width: len, start: 0 }
    }

    fn next(&mut self, len: usize) -> Option<std::ops::Range<usize>> {
        while self.start >= len && self.width > 0 {
            self.width = if self.width > 16 { self.width / 2 } else { self.width - 1 };
            self.start = 0;
        }
        let cut = self.start..self.start + self.width;
        self.start += (self.width / 8).max(1);
        (self.width > 0).then_some(cut)
    }
}

struct Shrinker {
    texts: Texts,
    seed: u64,
    /// The shortest text known to fail the test.
    kept: Candidate,
    trial: Option<Candidate>,
    cuts: Cuts,
    improved: bool,
}

impl Shrinker {
    fn try_next(&mut self) -> bool {
        let source = &self.kept.source;
        self.trial = loop {
            let Some(cut) = self.cuts.next(source.len()) else {
                if !std::mem::take(&mut self.improved) {
                    break None;
                }
                self.cuts = Cuts::new(source.len());
                continue;
            };
            let rest = source.iter().enumerate().filter(|(at, _)| !cut.contains(at));
            let mended = self.texts.sampler().mend(rest.map(|(_, &symbol)| symbol));
            let shorter = mended.ok().filter(|text| text.chars().count() < source.len());
            if let Some(trial) = shorter.and_then(|text| self.texts.present(text, self.seed)) {
                break Some(trial);
            }
        };
        self.trial.is_some()
    }
}

impl ValueTree for Shrinker {
    type Value = String;

    fn current(&self) -> String {
        self.trial.as_ref().unwrap_or(&self.kept).shown.clone()
    }

    fn simplify(&mut self) -> bool {
        if let Some(failed) = self.trial.take() {
            self.kept = failed;
            self.improved = true;
        }
        self.try_next()
    }

    fn complicate(&mut self) -> bool {
        // With no trial left, the value goes back to the one that was kept.
        self.trial.is_some() && (self.try_next() || self.trial.is_none())
    }
}
