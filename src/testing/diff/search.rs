//! Looks for texts that only one of two grammars accepts, by running their matchers.

use super::walk::{Reach, Walk};
use crate::cancel::{self, Cancel};
use crate::error::{ErrorKind, Result, Warning};
use crate::grammar::Grammar;
use crate::grammar::front::schema::Excess;
use crate::limits::{Limit, Limits};
use crate::matcher::Matcher;
use crate::testing::text::{joins_words, matches};
use crate::testing::{TextSampler, find_mismatch};
use crate::vocab::Vocabulary;

/// The `compile-work` limit is divided by these, for the number of prefixes that the walk looks at, of samples
/// from each grammar, and of bytes that are matched to shorten one example.
const WORK_PER_PREFIX: u64 = 1_000;
const WORK_PER_SAMPLE: u64 = 100_000;
const WORK_PER_BYTE: u64 = 100;

/// To shorten a text, each run of up to so many characters is left out in turn.
const LONGEST_RUN: usize = 24;

/// Side 0 is the old grammar, and side 1 the new one.
pub(super) struct Search<'a> {
    grammars: [&'a Grammar; 2],
    /// `None` if a grammar names a model's tokens. Nothing is looked for then.
    matchers: Option<[Matcher; 2]>,
    /// For each side, whether a text that only it accepts may exist and has not been found.
    is_open: [bool; 2],
    examples: [Option<String>; 2],
    work: u64,
    /// How many whole texts of each side have been tried.
    tried: [usize; 2],
    reach: Reach,
}

/// The texts of a grammar that are tried on the other one: the covering ones, and then samples. Errors are skipped.
fn samples(grammar: &Grammar, count: u64) -> Result<impl Iterator<Item = Result<String>> + use<>> {
    let mut sampler = TextSampler::new(grammar)?;
    let covering = sampler.cover().unwrap_or_default();
    let mut sampler = sampler.max_len(512);
    Ok(covering.into_iter().map(Ok).chain((0..count).map(move |seed| sampler.sample(seed))))
}

/// Why the matcher's grammar refuses a text.
fn refusal(matcher: &mut Matcher, text: &str) -> Result<Option<Warning>> {
    let mismatch = find_mismatch(matcher, text)?;
    Ok(mismatch.map(|it| {
        Warning::new(format!("at {} of the text: {it}", it.place()), it.reason().place.clone())
    }))
}

impl<'a> Search<'a> {
    pub(super) fn new(grammars: [&'a Grammar; 2], limits: Limits) -> Result<Self> {
        let matcher = |side: usize| Matcher::new(&Vocabulary::bytes(), grammars[side]);
        let has_texts = !grammars.into_iter().any(Grammar::names_tokens);
        Ok(Self {
            grammars,
            matchers: if has_texts { Some([matcher(0)?, matcher(1)?]) } else { None },
            is_open: [true; 2],
            examples: [None, None],
            work: limits.get(Limit::CompileWork),
            tried: [0; 2],
            reach: Reach::default(),
        })
    }

    pub(super) fn is_open(&self, side: usize) -> bool {
        self.is_open[side]
    }

    /// Notes a proof that this side accepts nothing beyond the other.
    pub(super) fn rule_out(&mut self, side: usize) {
        self.is_open[side] = false;
    }

    /// Keeps the first of these texts that only this side accepts.
    pub(super) fn try_texts(
        &mut self,
        side: usize,
        texts: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        self.bounded(|this| this.take_first(side, texts)).map(drop)
    }

    /// Looks for the examples that are still missing, with no help from the rules.
    pub(super) fn explore(&mut self) -> Result<()> {
        self.bounded(|Self { matchers, is_open, examples, reach, work, .. }| {
            let Some(matchers) = matchers else { return Ok(()) };
            Walk::new(matchers, is_open, examples, reach).run((*work / WORK_PER_PREFIX) as usize)
        })?;
        for side in [0, 1] {
            self.is_open[side] &= !self.reach.is_complete[side];
            if self.is_open[side] {
                self.bounded(|this| {
                    let samples = samples(this.grammars[side], this.work / WORK_PER_SAMPLE)?;
                    this.take_first(side, samples.flatten())
                })?;
            }
        }
        Ok(())
    }

    /// The answer for one side. `obstacle` says why the rules gave no proof.
    pub(super) fn excess(&mut self, side: usize, obstacle: &str) -> Result<Excess> {
        if let Some(mut text) = self.examples[side].take() {
            self.bounded(|this| this.shorten(side, &mut text))?;
            let reason = self.bounded(|this| match &mut this.matchers {
                Some(matchers) => refusal(&mut matchers[1 - side], &text),
                None => Ok(None),
            })?;
            return Ok(Excess::Example(text, reason.flatten()));
        } else if !self.is_open[side] {
            return Ok(Excess::Nothing);
        }
        let extent = match self.matchers {
            None => "no example was looked for, since a grammar names a model's tokens".to_owned(),
            Some(_) => format!(
                "no example is among {} texts, and {} starts of texts of up to {} bytes",
                self.tried[side], self.reach.prefixes, self.reach.longest
            ),
        };
        Ok(Excess::Unknown(format!("{obstacle}; {extent}")))
    }

    /// Runs one stage. It is cut short once the matchers have done too much work, in one step or in all.
    fn bounded<T>(&mut self, stage: impl FnOnce(&mut Self) -> Result<T>) -> Result<Option<T>> {
        if self.matchers.is_none() {
            return Ok(None);
        }
        match Cancel::after_work(self.work).run(|| stage(self)) {
            Err(error) if matches!(error.kind(), ErrorKind::Cancelled | ErrorKind::Limit) => {
                cancel::check().map(|()| None)
            }
            outcome => outcome.map(Some),
        }
    }

    fn is_only_in(&mut self, side: usize, text: &str) -> Result<bool> {
        cancel::check()?;
        let Some(matchers) = &mut self.matchers else { return Ok(false) };
        Ok(!matches(&mut matchers[1 - side], text.as_bytes())?
            && matches(&mut matchers[side], text.as_bytes())?)
    }

    fn take_first(&mut self, side: usize, texts: impl IntoIterator<Item = String>) -> Result<()> {
        for text in texts {
            self.tried[side] += 1;
            if self.is_only_in(side, &text)? {
                (self.is_open[side], self.examples[side]) = (false, Some(text));
                break;
            }
        }
        cancel::check()
    }

    /// Leaves out runs of characters, the longest first, for as long as the text stays an example.
    fn shorten(&mut self, side: usize, text: &mut String) -> Result<()> {
        let mut bytes_left = (self.work / WORK_PER_BYTE) as usize;
        loop {
            let before = text.len();
            let halves = std::iter::successors(Some(before / 2), |run| Some(run / 2));
            for run in halves.take_while(|&run| run > LONGEST_RUN).chain((1..=LONGEST_RUN).rev()) {
                let mut starts =
                    Vec::from_iter(text.char_indices().map(|(at, _)| at).chain([text.len()]));
                let mut at = 0;
                while at + run < starts.len() {
                    let shorter = [&text[..starts[at]], &text[starts[at + run]..]].concat();
                    let Some(left) = bytes_left.checked_sub(1 + shorter.len()) else {
                        return Ok(());
                    };
                    bytes_left = left;
                    if !joins_words(text, &(starts[at]..starts[at + run]), "")
                        && self.is_only_in(side, &shorter)?
                    {
                        *text = shorter;
                        starts =
                            text.char_indices().map(|(at, _)| at).chain([text.len()]).collect();
                    } else {
                        at += if run > LONGEST_RUN { run / 4 } else { 1 };
                    }
                }
            }
            if text.len() == before {
                return Ok(());
            }
        }
    }
}
