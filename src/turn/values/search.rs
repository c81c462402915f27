//! A small best-first search for another way to go on from an earlier token.
//!
//! A model's cache holds one path, so the search follows one *branch* at a time, and each step takes one
//! row of logits. A branch's *regret* is the sum of the logarithms of its tokens' probabilities, each
//! relative to the model's favourite: 0 for what the model would write, and lower the more it disagrees.

use super::outline::State;
use super::spot::{LIKELIEST, Opinion, Spot};
use super::{MOST_HELD_TOKENS, spot_of};
use crate::error::Result;
use crate::sampling::LogProbabilities;
use crate::turn::Finish;
use crate::turn::progress::{Forward, Progress};
use crate::vocab::TokenId;

/// The most rows of logits for one search, and the most times that it changes to another branch.
const MOST_STEPS: usize = 96;
const MOST_SWITCHES: usize = 8;

/// How many ways to go on are kept at each step.
const WIDTH: usize = 6;

/// Another branch must be better by this much, in nats, for the search to leave the one that it is on.
const SWITCH_COST: f32 = 3.0;

/// A model that gives `null` or an absent key less than this, beside its favourite, had a value in mind.
pub(super) const LEAST_FOR_NO_VALUE: f32 = 0.02;

#[derive(Clone)]
pub(super) enum Goal {
    /// Any whole scalar. It is plausible if its regret is that of the probability `least`, or less.
    Value { least: f32, is_open_ended: bool },
    /// The end of the object, or a key whose pointer is none of these, with at least so much probability.
    OtherKey { left_out: Vec<String>, least: f32 },
    /// One of these characters, or the end of the output.
    Close(&'static str),
}

#[derive(Clone, Default)]
pub(super) struct Branch {
    pub(super) tokens: Vec<TokenId>,
    log_probability: f32,
    regret: f32,
}

#[derive(Clone)]
pub(super) struct Found {
    pub(super) branch: Branch,
    pub(super) is_plausible: bool,
}

enum Verdict {
    Open,
    Dropped,
    /// With the least probability at which it is plausible.
    Done(f32),
}

#[derive(Clone)]
pub(super) struct Search {
    goal: Goal,
    origin: Progress,
    /// What a branch's outline must have before it comes to the goal.
    before: String,
    /// The branch that wants logits, and where it leads.
    current: Branch,
    pub(super) progress: Progress,
    waiting: Vec<Branch>,
    pub(super) best: Option<Found>,
    steps: usize,
    switches: usize,
}

impl Search {
    /// Every branch starts with the `given` tokens. It gives `None` if the grammar refuses those.
    pub(super) fn new(
        origin: Progress,
        before: &str,
        goal: Goal,
        given: &[TokenId],
    ) -> Option<Self> {
        Some(Self {
            goal,
            progress: follow(origin.clone(), given).filter(|progress| progress.end.is_none())?,
            origin,
            before: before.into(),
            current: Branch { tokens: given.into(), ..Branch::default() },
            waiting: Vec::new(),
            best: None,
            steps: 0,
            switches: 0,
        })
    }

    /// Takes the logits after [`Self::progress`], and gives whether it wants more.
    pub(super) fn feed(&mut self, logits: &[f32]) -> Result<bool> {
        self.steps += 1;
        self.add_branches(logits)?;
        Ok(self.choose_branch() && self.steps < MOST_STEPS)
    }

    fn add_branches(&mut self, logits: &[f32]) -> Result<()> {
        // For any other goal, it matters how a token goes on after a value.
        let spot =
            if let Goal::Value { .. } = self.goal { spot_of(&self.progress) } else { Spot::Start };
        let is_at_value = matches!(self.goal, Goal::Value { .. });
        let Progress { plan, constraint, .. } = &mut self.progress;
        let vocabulary = plan.tokenizer.vocabulary();
        let ending = match (&self.goal, constraint.matcher()) {
            (Goal::Close(_), Some(matcher)) => {
                matcher.ending().ok().and_then(|it| it.first().copied())
            }
            _ => None,
        };
        let Some(mask) = constraint.mask(&plan.tokenizer)? else { return Ok(()) };
        let Ok(allowed) = LogProbabilities::new(logits, Some(&mask)) else { return Ok(()) };
        let opinion = Opinion::new(spot, logits, vocabulary)?;
        let mut tokens: Vec<TokenId>;
        if let Goal::Close(closers) = self.goal {
            let closes = |token: &TokenId| {
                let text = vocabulary.text_bytes(*token).trim_ascii();
                text.is_empty() || text.iter().any(|&it| it == b'"' || closers.contains(it as char))
            };
            tokens = mask.iter().filter(closes).collect();
            tokens.sort_by(|a, b| allowed.of(*b).total_cmp(&allowed.of(*a)));
            tokens.truncate(2 * LIKELIEST);
            // A format such as XML closes with markers of its own.
            tokens.extend(ending.filter(|it| mask.is_allowed(*it) && !tokens.contains(it)));
        } else {
            tokens = Vec::new();
            for (token, _) in allowed.likeliest(LIKELIEST.min(logits.len())) {
                let is_new = tokens.iter().all(|&it| opinion.content(it) != opinion.content(token));
                tokens.extend(Some(token).filter(|_| is_new && tokens.len() < WIDTH));
            }
        }
        let wanted = opinion.wanted();
        let favourite = match tokens.first() {
            // A layout or a type that the grammar lacks counts against no value.
            Some(&best)
                if is_at_value
                    && spot == Spot::Start
                    && !spot.is_bent(wanted, &mask, vocabulary) =>
            {
                best
            }
            _ => wanted,
        };
        let mut has_blank = false;
        for token in tokens {
            let is_blank = vocabulary.text_bytes(token).trim_ascii().is_empty()
                && !vocabulary.is_special(token)
                && Some(token) != ending;
            if is_blank && std::mem::replace(&mut has_blank, true) {
                continue;
            }
            let bias = plan.options.logit_bias.iter().rfind(|(biased, _)| *biased == token);
            let own = opinion.of(token) + bias.map_or(0.0, |(_, bias)| bias.min(0.0));
            self.waiting.extend(own.is_finite().then(|| Branch {
                tokens: [&self.current.tokens[..], &[token]].concat(),
                log_probability: self.current.log_probability + own,
                regret: self.current.regret + (own - opinion.of(favourite)).min(0.0),
            }));
        }
        Ok(())
    }

    /// Moves to the most promising branch that is still open, and gives whether there is one. Those that
    /// it finds to be done or dropped on the way take no logits.
    fn choose_branch(&mut self) -> bool {
        let least = match self.goal {
            Goal::Value { least, .. } => least.min(LEAST_FOR_NO_VALUE),
            Goal::OtherKey { least, .. } => least,
            Goal::Close(_) => 0.0,
        };
        while let Some(branch) = self.take_most_promising(least) {
            let (start, tokens) = match self.goes_on(&branch) {
                true => (&self.progress, &branch.tokens[self.current.tokens.len()..]),
                false => (&self.origin, &branch.tokens[..]),
            };
            let Some(progress) = follow(start.clone(), tokens) else { continue };
            match self.judge(&progress, &branch) {
                Verdict::Dropped => {}
                Verdict::Done(least) if self.may_win(&branch, least) => {
                    self.best = Some(Found { is_plausible: branch.regret >= least.ln(), branch });
                }
                Verdict::Done(_) => {}
                Verdict::Open if self.goes_on(&branch) || self.switches < MOST_SWITCHES => {
                    self.switches += usize::from(!self.goes_on(&branch));
                    (self.current, self.progress) = (branch, progress);
                    return true;
                }
                Verdict::Open => {}
            }
        }
        false
    }

    fn take_most_promising(&mut self, least: f32) -> Option<Branch> {
        let promise = |branch: &Branch| {
            self.score(branch) - if self.goes_on(branch) { 0.0 } else { SWITCH_COST }
        };
        let hopeful = self.waiting.iter().enumerate().filter(|(_, it)| self.may_win(it, least));
        let (index, _) = hopeful.rev().max_by(|a, b| promise(a.1).total_cmp(&promise(b.1)))?;
        Some(self.waiting.remove(index))
    }

    fn goes_on(&self, branch: &Branch) -> bool {
        branch.tokens.starts_with(&self.current.tokens)
    }

    /// Where a value can have any length, probability would always favour the shortest.
    fn score(&self, branch: &Branch) -> f32 {
        match self.goal {
            Goal::Value { is_open_ended: false, .. } => branch.log_probability,
            _ => branch.regret,
        }
    }

    /// Whether a branch is ahead of the best so far. More tokens can only lower it.
    fn may_win(&self, branch: &Branch, least: f32) -> bool {
        let is_plausible = branch.regret >= least.ln();
        match &self.best {
            // An absent key that isn't plausible is of no use.
            _ if !is_plausible && matches!(self.goal, Goal::OtherKey { .. }) => false,
            Some(best) => {
                (is_plausible, self.score(branch)) > (best.is_plausible, self.score(&best.branch))
            }
            None => true,
        }
    }

    fn judge(&self, progress: &Progress, branch: &Branch) -> Verdict {
        let outline = &progress.transcript.outline;
        let has_ended = progress.end.is_some();
        let is_long = branch.tokens.len() >= MOST_HELD_TOKENS;
        let unless_over = if has_ended || is_long { Verdict::Dropped } else { Verdict::Open };
        let Some(rest) = outline.text().strip_prefix(&self.before) else {
            return if self.before.starts_with(outline.text()) {
                unless_over
            } else {
                Verdict::Dropped
            };
        };
        match (&self.goal, rest.chars().next()) {
            (Goal::Close(_), None) if matches!(progress.end, Some(Ok(Finish::Stop))) => {
                Verdict::Done(0.0)
            }
            (_, None) => unless_over,
            (Goal::Close(closers), Some(first)) if closers.contains(first) => Verdict::Done(0.0),
            (Goal::Close(_), _) | (Goal::Value { .. }, Some('[' | '{')) => Verdict::Dropped,
            (Goal::Value { least, .. }, Some(first)) => {
                match outline.is_at_value() && outline.start() == self.before.len() {
                    true if !is_long => unless_over,
                    _ if matches!(first, 'n' | ']') => Verdict::Done(LEAST_FOR_NO_VALUE),
                    _ => Verdict::Done(*least),
                }
            }
            (Goal::OtherKey { least, .. }, Some('}' | ']')) => Verdict::Done(*least),
            (Goal::OtherKey { left_out, least }, Some(',' | '"')) => match outline.state() {
                State::BeforeKey | State::InKey { .. } => unless_over,
                _ if left_out.contains(&outline.pointer(outline.frames().len())) => {
                    Verdict::Dropped
                }
                _ => Verdict::Done(*least),
            },
            (Goal::OtherKey { .. }, _) => Verdict::Dropped,
        }
    }
}

fn follow(mut progress: Progress, tokens: &[TokenId]) -> Option<Progress> {
    tokens.iter().try_for_each(|&token| progress.accept(token, Forward::None)).ok()?;
    Some(progress)
}
