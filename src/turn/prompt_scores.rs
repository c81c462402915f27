//! The log-probabilities of the prompt's own tokens.
//!
//! They take a row of logits for each token, so a turn that wants them first shows the model ever longer
//! starts of its prompt, and asks for several rows each time. Only then does its output begin.

use super::plan::Plan;
use super::{Event, ScoredToken};
use crate::error::Result;
use crate::sampling::LogProbabilities;
use crate::vocab::TokenId;

/// The most rows of logits that are asked for at once. Each may take a MiB.
const MOST_ROWS: usize = 32;

#[derive(Clone, Default)]
pub(super) struct PromptScores {
    /// This is empty if no scores are wanted.
    prompt: Vec<TokenId>,
    /// One for each of its first tokens.
    pub(super) scores: Vec<ScoredToken>,
    alternatives: usize,
    most_rows: usize,
    is_reported: bool,
}

impl PromptScores {
    pub(super) fn new(plan: &Plan) -> Self {
        let Plan { options, prompt, .. } = plan;
        let Some(alternatives) = options.alternatives.filter(|_| options.scores_prompt) else {
            return Self::default();
        };
        let given =
            ScoredToken { token: prompt.tokens[0], log_probability: 0.0, likeliest: vec![] };
        Self {
            prompt: prompt.tokens.clone(),
            scores: vec![given],
            alternatives,
            most_rows: options.rows_up_to(MOST_ROWS),
            is_reported: false,
        }
    }

    /// While some are missing: what the model must have read, and for how many of those it must give logits.
    pub(super) fn wanted(&self) -> Option<(&[TokenId], usize)> {
        let rows = self.most_rows.min(self.prompt.len() - self.scores.len());
        (rows > 0).then(|| (&self.prompt[..self.scores.len() - 1 + rows], rows))
    }

    pub(super) fn is_under_way(&self) -> bool {
        self.wanted().is_some()
    }

    /// Takes all of the rows or none.
    pub(super) fn feed(&mut self, rows: &[impl AsRef<[f32]>]) -> Result<()> {
        let score = |(logits, &token): (&[f32], _)| {
            let all = LogProbabilities::new(logits, None)?;
            let likeliest = all.likeliest(self.alternatives.min(logits.len()));
            Ok(ScoredToken { token, log_probability: all.of(token), likeliest })
        };
        let rows = rows.iter().map(AsRef::as_ref).zip(&self.prompt[self.scores.len()..]);
        let scores = rows.map(score).collect::<Result<Vec<_>>>()?;
        self.scores.extend(scores);
        Ok(())
    }

    /// Drops the scores if some are still missing. Gives whether it did.
    #[cfg(feature = "llama")]
    pub(super) fn give_up(&mut self) -> bool {
        let is_under_way = self.is_under_way();
        if is_under_way {
            *self = Self::default();
        }
        is_under_way
    }

    /// Gives the event for all of the scores, once.
    pub(super) fn take_event(&mut self) -> Option<Event> {
        let is_due = !self.scores.is_empty() && !std::mem::replace(&mut self.is_reported, true);
        is_due.then(|| Event::PromptScores(self.scores.clone()))
    }
}
