//! The requests of a scheduler that have not started yet.
//!
//! Before a request can start, its template is rendered, its prompt tokenised and its grammar compiled.
//! [`Workers`] do that for the next few requests, while the caller's thread decodes. Requests start in the
//! order in which they came, except that they pass one that is slow to make ready.

use std::collections::VecDeque;
use std::time::Duration;

use super::Finish;
use super::request::Settings;
use super::sequence::Sequence;
use super::workers::{Task, Workers};
use crate::cancel;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;

/// Each slow request takes a thread, and may take much memory. Behind this many, the others wait.
const MOST_SLOW_REQUESTS: usize = 8;

/// What it takes to make a request ready.
#[derive(Clone)]
pub(super) struct Starter {
    pub(super) model: Model,
    pub(super) context_size: usize,
    pub(super) samples_in_graph: bool,
    /// Whether the first mask is a part of it. If not, that is computed while the prompt is decoded.
    pub(super) computes_mask: bool,
}

/// A request that can start.
pub(super) struct Ready {
    pub(super) sequence: Sequence,
    /// Set if the grammar leaves the model nothing to decide.
    pub(super) finish: Option<Finish>,
}

impl Starter {
    fn start(&self, settings: Settings) -> Result<Box<Ready>> {
        let has_own_sampling = settings.sampling.is_some() || !settings.logit_bias.is_empty();
        if self.samples_in_graph && (has_own_sampling || settings.needs_logits()) {
            let message = "with backend sampling, a request can't have its own sampling or \
                           log-probabilities, or be explained";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        let mut sequence = Sequence::new(&self.model, settings, self.context_size)?;
        let finish = sequence.run_ahead()?;
        if self.computes_mask && finish.is_none() {
            sequence.compute_masks()?;
        }
        Ok(Box::new(Ready { sequence, finish }))
    }
}

enum Stage {
    Untouched(Box<Settings>),
    WithWorker(Task<Result<Box<Ready>>>),
    Done(Result<Box<Ready>>),
}

pub(super) struct Queue {
    starter: Starter,
    /// With their indexes, which ascend.
    requests: VecDeque<(usize, Stage)>,
    /// How many requests are made ready in advance, slow ones not counted. With 0, no worker is used.
    ahead: usize,
    workers: Workers,
}

impl Queue {
    /// A request is slow if it takes longer than `patience` to make ready.
    pub(super) fn new(starter: Starter, ahead: usize, patience: Duration) -> Self {
        Self { starter, requests: VecDeque::new(), ahead, workers: Workers::new(patience) }
    }

    pub(super) fn len(&self) -> usize {
        self.requests.len()
    }

    pub(super) fn push(&mut self, index: usize, settings: Settings) {
        self.requests.push_back((index, Stage::Untouched(settings.into())));
    }

    /// Gives whether the request was here.
    pub(super) fn remove(&mut self, index: usize) -> bool {
        let at = self.requests.binary_search_by_key(&index, |(index, _)| *index);
        at.ok().and_then(|at| self.requests.remove(at)).is_some()
    }

    /// Takes the first request that isn't slow to make ready. With `may_block`, the caller's thread does
    /// that work itself if no worker has begun it.
    pub(super) fn pop(&mut self, may_block: bool) -> Option<(usize, Result<Box<Ready>>)> {
        if !may_block {
            self.work_ahead();
        }
        for at in 0..self.requests.len() {
            match &mut self.requests[at].1 {
                Stage::Untouched(_) if at > 0 => return None,
                Stage::WithWorker(task) => match self.workers.wait(task) {
                    Some(result) => self.requests[at].1 = Stage::Done(result.flatten()),
                    None => {
                        self.work_ahead();
                        continue;
                    }
                },
                _ => {}
            }
            return match self.requests.remove(at)? {
                (index, Stage::Untouched(settings)) => Some((index, self.starter.start(*settings))),
                (index, Stage::Done(result)) => Some((index, result)),
                (_, Stage::WithWorker(_)) => unreachable!("its result has been taken"),
            };
        }
        None
    }

    /// Undoes a [`Self::pop`].
    pub(super) fn put_back(&mut self, index: usize, ready: Box<Ready>) {
        let at = self.requests.partition_point(|(other, _)| *other < index);
        self.requests.insert(at, (index, Stage::Done(Ok(ready))));
    }

    /// Hands the next requests to the workers.
    pub(super) fn work_ahead(&mut self) {
        let (mut quick, mut slow) = (0, 0);
        for at in 0..self.requests.len() {
            if quick == self.ahead || slow == MOST_SLOW_REQUESTS {
                break;
            }
            let Some((index, stage)) = self.requests.remove(at) else { break };
            let stage = self.move_on(stage);
            match &stage {
                Stage::WithWorker(task) if task.is_slow() => slow += 1,
                _ => quick += 1,
            }
            self.requests.insert(at, (index, stage));
        }
        self.workers.start();
    }

    fn move_on(&mut self, stage: Stage) -> Stage {
        match stage {
            Stage::Untouched(settings) => {
                let starter = self.starter.clone();
                let work = move || cancel::check().and_then(|()| starter.start(*settings));
                Stage::WithWorker(self.workers.push(work))
            }
            Stage::WithWorker(task) => match task.result_within(Duration::ZERO) {
                Some(result) => Stage::Done(result.flatten()),
                None => Stage::WithWorker(task),
            },
            done @ Stage::Done(_) => done,
        }
    }
}
