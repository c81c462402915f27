//! The requests of a batch that have not started yet.
//!
//! Before a request can start, its template is rendered, its prompt tokenised and its grammar compiled. A
//! second thread does that for the next few requests, while the caller's thread decodes.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use super::request::Settings;
use super::sequence::Sequence;
use crate::cancel::Cancel;
use crate::error::{Error, ErrorKind, Result};
use crate::llama::Model;

/// The running requests wait this long for one that is being made ready, and then go on without it. Nearly
/// all are ready sooner, so which requests are decoded together doesn't depend on the threads' timing.
const PATIENCE: Duration = Duration::from_millis(50);

/// What it takes to make a request ready.
#[derive(Clone)]
pub(super) struct Starter {
    pub(super) model: Model,
    pub(super) context_size: usize,
    pub(super) samples_in_graph: bool,
}

impl Starter {
    fn start(&self, settings: Settings) -> Result<Sequence> {
        let has_own_sampling = settings.sampling.is_some() || !settings.logit_bias.is_empty();
        if self.samples_in_graph && (has_own_sampling || settings.explain) {
            let message =
                "with backend sampling, a request can't have its own sampling or be explained";
            return Err(Error::new(ErrorKind::InvalidArgument, message));
        }
        Sequence::new(&self.model, settings, self.context_size)
    }
}

enum Stage {
    Untouched(Box<Settings>),
    WithWorker { result: Receiver<Result<Sequence>>, cancel: Cancel, wanted_since: Option<Instant> },
    Ready(Box<Result<Sequence>>),
}

type Job = (Box<Settings>, Cancel, Sender<Result<Sequence>>);

pub(super) struct Queue {
    starter: Starter,
    /// With their indexes, which ascend.
    requests: VecDeque<(usize, Stage)>,
    /// How many requests the worker may make ready in advance. With 0 there is no worker.
    ahead: usize,
    worker: Option<(Sender<Job>, JoinHandle<()>)>,
}

impl Queue {
    pub(super) fn new(starter: Starter, ahead: usize) -> Self {
        Self { starter, requests: VecDeque::new(), ahead, worker: None }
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
        let removed = at.ok().and_then(|at| self.requests.remove(at));
        if let Some((_, Stage::WithWorker { cancel, .. })) = &removed {
            cancel.cancel();
        }
        removed.is_some()
    }

    /// Takes the first request, made ready. Unless `must_wait`, it gives `None` if that takes long.
    pub(super) fn pop(&mut self, must_wait: bool) -> Option<(usize, Result<Sequence>)> {
        if !must_wait {
            self.work_ahead();
        }
        let (index, mut stage) = self.requests.pop_front()?;
        let sequence = match stage {
            Stage::Untouched(settings) => self.starter.start(*settings),
            Stage::Ready(sequence) => *sequence,
            Stage::WithWorker { ref result, ref mut wanted_since, .. } => {
                let waited = wanted_since.get_or_insert_with(Instant::now).elapsed();
                let patience = if must_wait { Duration::MAX } else { PATIENCE };
                match result.recv_timeout(patience.saturating_sub(waited)) {
                    Ok(sequence) => sequence,
                    Err(RecvTimeoutError::Timeout) => {
                        self.requests.push_front((index, stage));
                        return None;
                    }
                    Err(RecvTimeoutError::Disconnected) => {
                        Err(Error::new(ErrorKind::Internal, "making the request ready panicked"))
                    }
                }
            }
        };
        Some((index, sequence))
    }

    /// Undoes a [`Self::pop`].
    pub(super) fn put_back(&mut self, index: usize, sequence: Sequence) {
        self.requests.push_front((index, Stage::Ready(Ok(sequence).into())));
    }

    /// Hands the next requests to the worker.
    pub(super) fn work_ahead(&mut self) {
        for at in 0..self.ahead.min(self.requests.len()) {
            if !matches!(self.requests[at].1, Stage::Untouched(_)) {
                continue;
            }
            // If no thread can be had, the caller's does the work.
            let Some(jobs) = self.worker() else { return };
            let (cancel, (sender, result)) = (Cancel::new(), channel());
            let stage = Stage::WithWorker { result, cancel: cancel.clone(), wanted_since: None };
            if let Stage::Untouched(settings) = std::mem::replace(&mut self.requests[at].1, stage) {
                // If the worker is gone, the dropped job shows as a closed channel.
                let _ = jobs.send((settings, cancel, sender));
            }
        }
    }

    fn worker(&mut self) -> Option<Sender<Job>> {
        if self.worker.as_ref().is_none_or(|(_, thread)| thread.is_finished()) {
            let (starter, (sender, jobs)) = (self.starter.clone(), channel::<Job>());
            let work = move || {
                for (settings, cancel, result) in jobs {
                    if !cancel.is_cancelled() {
                        let _ = result.send(cancel.run(|| starter.start(*settings)));
                    }
                }
            };
            // As much stack as a main thread has, so that deep input behaves alike on both.
            self.worker =
                Some((sender, thread::Builder::new().stack_size(8 << 20).spawn(work).ok()?));
        }
        self.worker.as_ref().map(|(jobs, _)| jobs.clone())
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        for (_, stage) in &self.requests {
            if let Stage::WithWorker { cancel, .. } = stage {
                cancel.cancel();
            }
        }
        if let Some((jobs, thread)) = self.worker.take() {
            drop(jobs);
            let _ = thread.join();
        }
    }
}
