//! Runs jobs on other threads, so that a slow one keeps nobody waiting.
//!
//! Nearly all jobs are quick. One thread does them in turn, since threads that compute masks side by side
//! each have to warm a cache of their own. A job is *slow* once it has run for longer than the workers'
//! *patience*. It then keeps its thread, and a new thread takes over the jobs behind it.

use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, RecvTimeoutError, channel};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::cancel::Cancel;
use crate::error::{Error, ErrorKind, Result};

/// As much as a main thread has, so that deep input behaves alike on both.
const STACK_BYTES: usize = 8 << 20;

type Job = Box<dyn FnOnce() + Send>;

/// Which thread does a job.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Lane {
    /// The caller's, at once.
    Caller,
    /// The one for quick jobs, after the next [`Workers::start`] or [`Workers::wait`].
    Shared,
    /// A new one, at once. The job counts as slow from the start.
    Own,
}

/// Dropping it waits for the threads, so drop its [`Pending`] results first.
pub(super) struct Workers {
    backlog: Arc<Mutex<Backlog>>,
    patience: Duration,
    threads: Vec<JoinHandle<()>>,
}

/// The jobs that have not begun.
#[derive(Default)]
struct Backlog {
    jobs: VecDeque<Job>,
    /// The number of the thread that takes them. Earlier threads end after the job that they have.
    server: u64,
    /// When that thread took its latest job. It is `None` once the thread has ended.
    busy_since: Option<Instant>,
}

/// A job's result to come. Dropping it cancels the job's compiles and masks.
pub(super) struct Pending<T> {
    result: Receiver<T>,
    cancel: Cancel,
    began: Arc<OnceLock<Instant>>,
    patience: Duration,
}

impl Workers {
    pub(super) fn new(patience: Duration) -> Self {
        Self { backlog: Arc::default(), patience, threads: Vec::new() }
    }

    pub(super) fn run<T: Send + 'static>(
        &mut self,
        lane: Lane,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Pending<T> {
        let (sender, result) = channel();
        let patience = if lane == Lane::Shared { self.patience } else { Duration::ZERO };
        let pending = Pending { result, cancel: Cancel::new(), began: Arc::default(), patience };
        let (cancel, began) = (pending.cancel.clone(), Arc::clone(&pending.began));
        let job: Job = Box::new(move || {
            began.get_or_init(Instant::now);
            // Sending fails if nobody waits for the result any more.
            let _ = sender.send(cancel.run(work));
        });
        match lane {
            Lane::Caller => job(),
            Lane::Shared => lock(&self.backlog).jobs.push_back(job),
            Lane::Own => {
                self.serve(Arc::new(Backlog { jobs: [job].into(), ..Backlog::default() }.into()), 0)
            }
        }
        pending
    }

    /// Starts a thread if jobs are waiting, and have none or are behind a slow job.
    pub(super) fn start(&mut self) {
        let mut backlog = lock(&self.backlog);
        let is_moving = backlog.busy_since.is_some_and(|since| since.elapsed() < self.patience);
        if backlog.jobs.is_empty() || is_moving {
            return;
        }
        backlog.server += 1;
        backlog.busy_since = Some(Instant::now());
        let server = backlog.server;
        drop(backlog);
        self.serve(Arc::clone(&self.backlog), server);
    }

    /// Waits until a job has ended, or has turned out to be slow.
    pub(super) fn wait<T>(&mut self, pending: &Pending<T>) -> Option<Result<T>> {
        loop {
            self.start();
            let result = pending.result_within(pending.patience_left());
            if result.is_some() || pending.is_slow() {
                return result;
            }
        }
    }

    fn serve(&mut self, backlog: Arc<Mutex<Backlog>>, server: u64) {
        self.threads.retain(|thread| !thread.is_finished());
        let shared = Arc::clone(&backlog);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn(move || do_jobs(&shared, server)) {
            Ok(thread) => self.threads.push(thread),
            // If no thread can be had, the caller's does the work.
            Err(_) => do_jobs(&backlog, server),
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        lock(&self.backlog).jobs.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn do_jobs(backlog: &Mutex<Backlog>, server: u64) {
    let next_job = || {
        let mut backlog = Some(lock(backlog)).filter(|backlog| backlog.server == server)?;
        let job = backlog.jobs.pop_front();
        backlog.busy_since = job.is_some().then(Instant::now);
        job
    };
    std::iter::from_fn(next_job).for_each(|job| job());
}

fn lock(backlog: &Mutex<Backlog>) -> MutexGuard<'_, Backlog> {
    backlog.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T> Pending<T> {
    /// Makes the job's compiles and masks fail. It still gives a result.
    pub(super) fn cancel(&self) {
        self.cancel.cancel();
    }

    pub(super) fn is_slow(&self) -> bool {
        self.patience_left().is_zero()
    }

    fn patience_left(&self) -> Duration {
        self.patience.saturating_sub(self.began.get().map_or(Duration::ZERO, Instant::elapsed))
    }

    pub(super) fn result(self) -> Result<T> {
        self.result.recv().map_err(|_| panicked())
    }

    /// The job's result, which can be taken once. It is an error if the job panicked.
    pub(super) fn result_within(&self, time: Duration) -> Option<Result<T>> {
        match self.result.recv_timeout(time) {
            Ok(result) => Some(Ok(result)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => Some(Err(panicked())),
        }
    }
}

fn panicked() -> Error {
    Error::new(ErrorKind::Internal, "the work on this request panicked")
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result_of<T>(workers: &mut Workers, pending: &Pending<T>) -> Result<T> {
        std::iter::repeat_with(|| workers.wait(pending)).flatten().next().unwrap()
    }

    #[test]
    fn jobs_pass_one_that_is_stuck_or_has_panicked() {
        let mut workers = Workers::new(Duration::from_millis(2));
        let (release, released) = channel();
        let stuck = workers.run(Lane::Shared, move || released.recv().unwrap());
        let broken = workers.run(Lane::Shared, || -> u8 { panic!("on purpose") });
        let quick = workers.run(Lane::Shared, || 2);
        assert!(workers.wait(&stuck).is_none());
        assert_eq!(result_of(&mut workers, &broken).unwrap_err().kind(), ErrorKind::Internal);
        assert_eq!(result_of(&mut workers, &quick).unwrap(), 2);
        release.send(1).unwrap();
        assert_eq!(result_of(&mut workers, &stuck).unwrap(), 1);
    }
}
