//! One step of a turn that is fed logits: picking a token and taking it, or else beginning a repair.

use super::progress::{Forward, Progress};
use super::values::{self, Outcome, Repair, Wish};
use super::{ScoredToken, Step, Turn};
use crate::error::Result;
use crate::sampling::{LogProbabilities, likeliest};
use crate::vocab::TokenId;

/// The most rows of logits that a turn asks for by itself.
const MOST_ROWS: usize = 16;

/// The most refusals that are explained. Each reads the whole answer again.
const MOST_REASONS: usize = 100;

impl Turn {
    /// The half of [`Self::feed`] that needs the logits. The grammar's work is in [`Self::step`].
    pub(crate) fn pick(&mut self, logits: &[f32]) -> Result<TokenId> {
        self.trail.progress.check_is_running()?;
        let (scripted, wish) = (self.script.front().copied(), Wish::new(logits));
        let is_forced = scripted.is_some() && self.is_script_forced;
        if (scripted.is_none() || is_forced) && self.output_tokens() >= self.next_bend {
            self.bend = values::find_bend(&mut self.trail, &wish)?;
        }
        if let Some(bend) = &self.bend {
            return Ok(bend.wanted);
        }
        if let Some(mask) = self.trail.progress.mask_before_budget()?.filter(|_| !is_forced) {
            self.overrules(likeliest(logits, &mask)?)?;
        }
        let token = scripted.map_or_else(|| self.choose(logits, &wish), Ok)?;
        let Progress { plan, constraint, result, score, step: explained, .. } =
            &mut self.trail.progress;
        let mask = constraint.mask(&plan.tokenizer)?;
        let step = plan.options.explain.then(|| Step::new(logits, mask.as_deref(), token));
        let refused = step
            .map(|it| it.wanted)
            .filter(|&it| mask.as_ref().is_some_and(|mask| !mask.is_allowed(it)));
        if let Some(count) = plan.options.alternatives {
            let all = LogProbabilities::new(logits, mask.as_deref())?;
            let likeliest = all.likeliest(count.min(logits.len()));
            *score = Some(ScoredToken { token, log_probability: all.of(token), likeliest });
        }
        let reason = refused
            .filter(|_| result.reasons.len() < MOST_REASONS)
            .and_then(|it| constraint.reason_against(it));
        *explained = step.map(|step| (step, reason.as_ref().map(ToString::to_string)));
        if plan.options.confidence {
            self.agreement = values::agreement(&self.trail.progress, logits, token)?;
        }
        Ok(token)
    }

    fn choose(&mut self, logits: &[f32], wish: &Wish<'_>) -> Result<TokenId> {
        let Progress { plan, constraint, chooser, .. } = &mut self.trail.progress;
        let picked = chooser.pick(logits, constraint.mask(&plan.tokenizer)?.as_deref())?;
        values::as_meant(&mut self.trail.progress, wish, picked)
    }

    /// Takes the token that has been picked, or begins a repair.
    pub(super) fn step(&mut self, token: TokenId) -> Result<()> {
        if let Some(bend) = self.bend.take() {
            return self.act_on(Repair::of_bend(&self.trail, bend));
        }
        self.learn(token);
        let is_forced = self.script.pop_front().is_some() && self.is_script_forced;
        let repairs = self.trail.progress.plan.options.repairs();
        let forward = match self.script.is_empty() {
            false => Forward::None,
            true if repairs || self.trail.progress.plan.options.confidence => Forward::Watched,
            true => Forward::All,
        };
        self.trail.progress.result.forced_tokens += usize::from(is_forced);
        self.trail.accept(token, forward, std::mem::replace(&mut self.agreement, 1.0))?;
        let is_own = !self.is_finished() && self.trail.progress.result.overruled_at.is_none();
        if repairs
            && is_own
            && self.script.is_empty()
            && self.output_tokens() >= self.next_loop
            && let Some(outcome) = Repair::of_loop(&self.trail).transpose()
        {
            return self.act_on(outcome);
        }
        self.script_forced_tokens();
        Ok(())
    }

    pub(super) fn act_on(&mut self, outcome: Result<Outcome>) -> Result<()> {
        let acted = outcome.and_then(|outcome| {
            match outcome {
                Outcome::Wait(repair) => self.repair = Some(repair),
                Outcome::Resume { tokens, note } => {
                    self.next_bend = self.output_tokens() + 1;
                    self.next_loop = self.next_loop.max(self.output_tokens() + tokens);
                    note.into_iter().for_each(|note| self.trail.add_note(note));
                }
                Outcome::Rewrite { kept, tokens, notes } => {
                    self.trail.go_back(kept)?;
                    notes.into_iter().for_each(|note| self.trail.add_note(note));
                    (self.script, self.is_script_forced) = (tokens.into(), false);
                    (self.next_bend, self.next_loop) = (0, 0);
                }
            }
            Ok(())
        });
        acted.inspect_err(|error| self.trail.progress.end = Some(Err(error.clone())))
    }

    /// [`Self::feed`] for a request that scores choices.
    pub(crate) fn feed_branches(&mut self, rows: &[impl AsRef<[f32]>]) -> Result<()> {
        let (Some(mut ranking), progress) = (self.ranking.take(), &mut self.trail.progress) else {
            return self.feed(rows);
        };
        let fed = ranking.feed(rows).and_then(|()| {
            if ranking.branches().next().is_some() {
                self.ranking = Some(ranking);
                return Ok(());
            }
            let (choices, warning) = ranking.finish()?;
            progress.result.warnings.extend(warning);
            progress.end_with(choices)
        });
        fed.inspect_err(|error| progress.end = Some(Err(error.clone())))
    }

    fn output_tokens(&self) -> usize {
        self.trail.progress.result.tokens.len()
    }

    pub(super) fn script_forced_tokens(&mut self) {
        if !self.trail.progress.forced.is_empty() {
            self.script = std::mem::take(&mut self.trail.progress.forced).into();
            self.is_script_forced = true;
        }
    }

    pub(super) fn draft_script(&mut self) {
        let Progress { plan, tokens, end, .. } = &mut self.trail.progress;
        if self.repair.is_none() && end.is_none() {
            let rows = plan.options.rows_up_to(MOST_ROWS);
            let end_tokens = plan.tokenizer.vocabulary().end_tokens();
            let output = self.script.iter().take_while(|token| !end_tokens.contains(token));
            self.drafted = output.take(rows - 1).map(|&token| tokens.push(token)).count();
        }
    }

    /// Gives up a repair and a script, for a caller that samples by itself and so gives no logits for them.
    pub(super) fn stop_repairing(&mut self) {
        if self.repair.take().is_some() || !self.script.is_empty() {
            self.take_draft();
            self.script.clear();
        }
    }
}
