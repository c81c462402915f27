//! proptest strategies for a grammar's texts, and for texts that just miss it.

use std::collections::HashSet;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use proptest::prelude::Rng;
use proptest::strategy::{NewTree, Strategy, ValueTree};
use proptest::test_runner::TestRunner;

use super::TextSampler;
use super::choices::{Choices, Seeded};
use super::mutate::spliced;
use super::shrink::{Edit, complexity};
use crate::error::ErrorKind;

/// What near misses are made with, beside the text's own characters.
const INTRUDERS: [char; 14] =
    ['a', 'Z', '0', '9', ' ', '\n', '"', ',', '-', '.', '\\', '}', '\0', 'é'];

impl TextSampler {
    /// Texts that match. A failing one shrinks by its derivation: parts are left out or replaced by
    /// simpler ones, and then numbers and characters are lowered. Every text on the way matches.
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

    /// `text` after the first of some edits, drawn from `seed`, that makes it not match.
    fn spoil(&mut self, text: &str, seed: u64) -> Option<String> {
        let choices: &mut dyn Choices = &mut Seeded::new(seed);
        let original: Vec<_> = text.chars().collect();
        let palette = [&INTRUDERS[..], &original].concat();
        (0..64).find_map(|_| {
            let mut edited = original.clone();
            let at = choices.index(edited.len() + 1);
            match choices.index(5) {
                0 if at < edited.len() => _ = edited.remove(at),
                1 if at < edited.len() => edited[at] = choices.pick(&palette),
                2 if at + 1 < edited.len() => edited.swap(at, at + 1),
                3 if at < edited.len() => edited.truncate(at),
                _ => edited.insert(at, choices.pick(&palette)),
            }
            let edited: String = edited.into_iter().collect();
            (!self.is_match(&edited).ok()?).then_some(edited)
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
        Some(Candidate { source, shown })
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
                    return Ok(Shrinker {
                        texts: self.clone(),
                        seed,
                        kept,
                        trial: None,
                        edits: None,
                        next: 0,
                        tried: HashSet::new(),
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
    source: String,
    /// The same, or its near miss.
    shown: String,
}

struct Shrinker {
    texts: Texts,
    seed: u64,
    /// The simplest text known to fail the test.
    kept: Candidate,
    trial: Option<Candidate>,
    /// The edits to that text, once they are needed, and the index of the next to try.
    edits: Option<Vec<Edit>>,
    next: usize,
    tried: HashSet<String>,
    /// A text has been kept since `next` was last 0.
    improved: bool,
}

impl Shrinker {
    fn try_next(&mut self) -> bool {
        let source = &self.kept.source;
        let edits = self.edits.get_or_insert_with(|| self.texts.sampler().simplifications(source));
        let to_beat = complexity(source);
        self.trial = loop {
            let Some((span, new)) = edits.get(self.next) else {
                if !std::mem::take(&mut self.improved) {
                    break None;
                }
                self.next = 0;
                continue;
            };
            self.next += 1;
            let text = spliced(source, span, new);
            if complexity(&text) < to_beat
                && self.tried.insert(text.clone())
                && self.texts.sampler().is_match(&text).is_ok_and(|it| it)
                && let Some(trial) = self.texts.present(text, self.seed)
            {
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
            // The edit that took the place of this one may work too.
            (self.kept, self.edits, self.next) = (failed, None, self.next - 1);
            self.improved = true;
        }
        self.try_next()
    }

    fn complicate(&mut self) -> bool {
        // With no trial left, the value goes back to the one that was kept.
        self.trial.is_some() && (self.try_next() || self.trial.is_none())
    }
}
