//! The output so far, with the way back to each of the model's choices, and what repairs have done.
//!
//! A choice is known by its *index* in the history. To go back, the choices before it are replayed with no
//! logits, so nothing is spent on going back until it happens.

use std::sync::Arc;

use super::plan::Plan;
use super::progress::{Forward, Progress};
use super::prompt_scores::PromptScores;
use super::{Event, Finish, Generation, Overruling, values};
use crate::error::{Error, ErrorKind, Result};
use crate::sampling::chooser::Chooser;
use crate::vocab::TokenId;

#[derive(Clone)]
pub(super) struct Trail {
    pub(super) progress: Progress,
    /// These come before the output, so going back leaves them.
    pub(super) prompt_scores: PromptScores,
    history: Vec<Chosen>,
    /// If the model has thought first, the plan for that, and how many choices it took.
    thinking: Option<(Arc<Plan>, usize)>,
    /// How many events the caller has taken.
    events_taken: usize,
    notes: Vec<Noted>,
    /// How many loops it has gone back for.
    pub(super) loops: usize,
    /// How often its tokens have changed other than by growing.
    pub(super) restarts: usize,
}

#[derive(Clone, Copy)]
struct Chosen {
    token: TokenId,
    forward: Forward,
    /// The model's agreement with it, for the confidence of its value.
    agreement: f32,
    before: Point,
    /// What the logits up to this token have added to the result, which a replay doesn't have.
    steps: usize,
    scores: usize,
    forced_tokens: usize,
    overruled_at: Option<usize>,
}

/// How much there is of the output between two choices.
#[derive(Clone, Copy)]
struct Point {
    tokens: usize,
    events: usize,
    /// The length of the outline's text, or `None` before the answer.
    offset: Option<usize>,
}

/// What a repair has done to a value.
#[derive(Clone)]
pub(super) struct Note {
    pub(super) pointer: String,
    /// Where in the outline the output has changed.
    pub(super) offset: usize,
    pub(super) verdict: Verdict,
}

#[derive(Clone)]
struct Noted {
    note: Note,
    /// The index of its choice, and the length of the answer's text there.
    index: usize,
    text_length: usize,
    /// For a value that a keyword has overruled, what is wrong with the model's own.
    reason: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verdict {
    Replaced,
    LeftOut,
    /// A loop has been taken back.
    Closed,
    /// With the keyword that refuses the model's value. A loop has none.
    Overruled(Option<&'static str>),
}

impl Trail {
    pub(super) fn start(plan: Plan, chooser: Box<dyn Chooser>) -> Result<Self> {
        let prompt_scores = PromptScores::new(&plan);
        let progress = Progress::start(plan.into(), chooser)?;
        let (history, notes) = (Vec::new(), Vec::new());
        let mut trail = Self {
            progress,
            prompt_scores,
            history,
            thinking: None,
            events_taken: 0,
            notes,
            loops: 0,
            restarts: 0,
        };
        trail.answer_after_thinking().map(|()| trail)
    }

    pub(super) fn accept(
        &mut self,
        token: TokenId,
        forward: Forward,
        agreement: f32,
    ) -> Result<()> {
        if self.prompt_scores.is_under_way() {
            let message =
                "a prompt's log-probabilities need the logits of its tokens, so use `feed`";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let before = self.point(self.history.len());
        self.progress.transcript.outline.weigh(agreement);
        self.progress.accept(token, forward)?;
        let Generation { steps, scores, forced_tokens, overruled_at, .. } = &self.progress.result;
        self.history.push(Chosen {
            token,
            forward,
            agreement,
            before,
            steps: steps.len(),
            scores: scores.len(),
            forced_tokens: *forced_tokens,
            overruled_at: *overruled_at,
        });
        self.answer_after_thinking()
            .inspect_err(|error| self.progress.end = Some(Err(error.clone())))
    }

    /// If the model has finished thinking first, asks it for the answer.
    fn answer_after_thinking(&mut self) -> Result<()> {
        let Progress { plan, end: Some(Ok(_)), .. } = &self.progress else { return Ok(()) };
        if let Some(next) = plan.after_thinking(|| self.progress.generation())? {
            self.thinking = Some((Arc::clone(plan), self.history.len()));
            let mut progress = self.restart(next.into())?;
            progress.events.splice(..0, std::mem::take(&mut self.progress.events));
            (self.progress, self.restarts) = (progress, self.restarts + 1);
        }
        Ok(())
    }

    fn restart(&self, plan: Arc<Plan>) -> Result<Progress> {
        let mut chooser = self.progress.chooser.clone();
        chooser.restart(true);
        Progress::start(plan, chooser)
    }

    fn point(&self, index: usize) -> Point {
        let Progress { result, events, transcript, constraint, plan, .. } = &self.progress;
        let is_answer = !constraint.is_before_answer() && !plan.is_thinking();
        let now = || Point {
            tokens: result.tokens.len(),
            events: self.events_taken + events.len(),
            offset: is_answer.then(|| transcript.outline.text().len()),
        };
        self.history.get(index).map_or_else(now, |chosen| chosen.before)
    }

    pub(super) fn choices(&self) -> usize {
        self.history.len()
    }

    /// The index of the choice from which the outline can go on in another way after `offset`.
    pub(super) fn index_at(&self, offset: usize) -> usize {
        let first = self.history.partition_point(|chosen| chosen.before.offset < Some(offset));
        let has_earlier = first > 0 && self.point(first - 1).offset.is_some();
        first - usize::from(self.point(first).offset != Some(offset) && has_earlier)
    }

    /// The index of the first choice that comes after `tokens` of the output.
    pub(super) fn index_after(&self, tokens: usize) -> usize {
        self.history.partition_point(|chosen| chosen.before.tokens < tokens)
    }

    pub(super) fn tokens_since(&self, index: usize) -> usize {
        self.progress.result.tokens.len() - self.point(index).tokens
    }

    /// The outline's length at the first choice among the last `tokens`.
    pub(super) fn offset_before(&self, tokens: usize) -> usize {
        self.point(self.index_after(self.progress.result.tokens.len() - tokens)).offset.unwrap_or(0)
    }

    /// Whether the caller has seen nothing that came after a choice.
    pub(super) fn can_go_back(&self, index: usize) -> bool {
        self.point(index).events >= self.events_taken
    }

    /// The output as it was before a choice, with no events.
    pub(super) fn at(&self, index: usize) -> Result<Progress> {
        let (plan, first) = match &self.thinking {
            Some((plan, choices)) if index < *choices => (plan, 0),
            thinking => (&self.progress.plan, thinking.as_ref().map_or(0, |(_, choices)| *choices)),
        };
        let mut progress = self.restart(Arc::clone(plan))?;
        for chosen in &self.history[first..index] {
            progress.result.overruled_at = chosen.overruled_at;
            progress.transcript.outline.weigh(chosen.agreement);
            progress.accept(chosen.token, chosen.forward)?;
        }
        if let Some(last) = self.history[first..index].last() {
            progress.result.steps = self.progress.result.steps[..last.steps].to_vec();
            let reasons = self.progress.result.reasons.range(..last.steps);
            progress.result.reasons =
                reasons.map(|(&step, reason)| (step, reason.clone())).collect();
            progress.result.scores = self.progress.result.scores[..last.scores].to_vec();
            progress.result.forced_tokens = last.forced_tokens;
        }
        progress.events.clear();
        Ok(progress)
    }

    /// Takes back the choices from `index` on, and those of their events that the caller has yet to take.
    pub(super) fn go_back(&mut self, index: usize) -> Result<()> {
        let (mut progress, events) = (self.at(index)?, self.point(index).events);
        self.events_taken = self.events_taken.min(events);
        progress.events = std::mem::take(&mut self.progress.events);
        progress.events.truncate(events - self.events_taken);
        (self.progress, self.restarts) = (progress, self.restarts + 1);
        self.history.truncate(index);
        self.thinking.take_if(|(_, choices)| index < *choices);
        self.notes.retain(|Noted { note, index: at, .. }| {
            *at < index || *at == index && note.verdict == Verdict::LeftOut
        });
        Ok(())
    }

    /// Takes the events from before a choice.
    pub(super) fn take_events(&mut self, index: usize) -> Vec<Event> {
        if self.prompt_scores.is_under_way() {
            return Vec::new();
        }
        let count = self.point(index).events.saturating_sub(self.events_taken);
        self.events_taken += count;
        self.prompt_scores
            .take_event()
            .into_iter()
            .chain(self.progress.events.drain(..count))
            .collect()
    }

    pub(super) fn add_note(&mut self, note: Note) {
        self.loops += usize::from(note.verdict == Verdict::Closed);
        let Progress { plan, transcript, .. } = &self.progress;
        let reason = match note.verdict {
            Verdict::Overruled(Some(keyword)) => Some(
                values::keywords_in(plan, transcript.outline.tool(), &note.pointer).phrase(keyword),
            ),
            _ => None,
        };
        self.notes.push(Noted {
            note,
            index: self.history.len(),
            text_length: transcript.text_length(),
            reason,
        });
    }

    pub(super) fn notes(&self) -> impl DoubleEndedIterator<Item = &Note> {
        self.notes.iter().map(|noted| &noted.note)
    }

    /// Whether the value at an offset has had its repair.
    pub(super) fn is_settled(&self, offset: usize) -> bool {
        self.notes()
            .next_back()
            .is_some_and(|note| note.offset == offset && note.verdict != Verdict::LeftOut)
    }

    pub(super) fn generation(&self) -> Result<Generation> {
        let mut generation = self.progress.generation()?;
        for Noted { note: Note { pointer, verdict, .. }, text_length, reason, .. } in &self.notes {
            if let Verdict::Overruled(keyword) = verdict {
                let at = generation.text.len().min(*text_length);
                generation.overruled_at =
                    Some(generation.overruled_at.map_or(at, |other| other.min(at)));
                let keyword = keyword.map(str::to_owned);
                generation.overruled_by.push(Overruling {
                    pointer: pointer.clone(),
                    keyword,
                    reason: reason.clone(),
                });
            } else if generation.repaired.last() != Some(pointer) {
                generation.repaired.push(pointer.clone());
            }
        }
        generation.quotes = self.progress.quotes();
        generation.prompt_scores.clone_from(&self.prompt_scores.scores);
        generation.finish = match self.prompt_scores.is_under_way() {
            true => Finish::Cancelled,
            false => Finish::given(generation.finish, generation.overruled_at),
        };
        Ok(generation)
    }
}
