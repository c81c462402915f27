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

/// Dropping it waits for the threads, so drop its tasks first.
pub(super) struct Workers {
    line: Arc<Mutex<Line>>,
    patience: Duration,
    threads: Vec<JoinHandle<()>>,
}

/// The jobs that have not begun.
#[derive(Default)]
struct Line {
    jobs: VecDeque<Job>,
    /// The number of the thread that takes them. Earlier threads end after the job that they have.
    server: u64,
    /// When that thread took its latest job. It is `None` once the thread has ended.
    busy_since: Option<Instant>,
}

/// A job's result to come. Dropping it cancels the job's compiles and masks.
pub(super) struct Task<T> {
    result: Receiver<T>,
    cancel: Cancel,
    began: Arc<OnceLock<Instant>>,
    patience: Duration,
}

impl Workers {
    pub(super) fn new(patience: Duration) -> Self {
        Self { line: Arc::default(), patience, threads: Vec::new() }
    }

    /// Puts a job in line. It begins after the next [`Self::start`] or [`Self::wait`].
    pub(super) fn push<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let (task, job) = Task::new(work, self.patience);
        lock(&self.line).jobs.push_back(job);
        task
    }

    /// Gives a job that is known to be slow a thread of its own at once.
    pub(super) fn push_slow<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Task<T> {
        let (task, job) = Task::new(work, Duration::ZERO);
        self.serve(Arc::new(Mutex::new(Line { jobs: [job].into(), ..Line::default() })), 0);
        task
    }

    /// Starts a thread if jobs are waiting, and have none or are behind a slow job.
    pub(super) fn start(&mut self) {
        let mut line = lock(&self.line);
        let is_moving = line.busy_since.is_some_and(|since| since.elapsed() < self.patience);
        if line.jobs.is_empty() || is_moving {
            return;
        }
        line.server += 1;
        line.busy_since = Some(Instant::now());
        let server = line.server;
        drop(line);
        self.serve(Arc::clone(&self.line), server);
    }

    /// Waits until a job has ended, or has turned out to be slow.
    pub(super) fn wait<T>(&mut self, task: &Task<T>) -> Option<Result<T>> {
        loop {
            self.start();
            let result = task.result_within(task.patience_left());
            if result.is_some() || task.is_slow() {
                return result;
            }
        }
    }

    fn serve(&mut self, line: Arc<Mutex<Line>>, server: u64) {
        self.threads.retain(|thread| !thread.is_finished());
        let shared = Arc::clone(&line);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn(move || do_jobs(&shared, server)) {
            Ok(thread) => self.threads.push(thread),
            // If no thread can be had, the caller's does the work.
            Err(_) => do_jobs(&line, server),
        }
    }
}

impl Drop for Workers {
    fn drop(&mut self) {
        lock(&self.line).jobs.clear();
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}

fn do_jobs(line: &Mutex<Line>, server: u64) {
    let next_job = || {
        let mut line = Some(lock(line)).filter(|line| line.server == server)?;
        let job = line.jobs.pop_front();
        line.busy_since = job.is_some().then(Instant::now);
        job
    };
    std::iter::from_fn(next_job).for_each(|job| job());
}

fn lock(line: &Mutex<Line>) -> MutexGuard<'_, Line> {
    line.lock().unwrap_or_else(PoisonError::into_inner)
}

impl<T: Send + 'static> Task<T> {
    fn new(work: impl FnOnce() -> T + Send + 'static, patience: Duration) -> (Self, Job) {
        let (sender, result) = channel();
        let task = Self { result, cancel: Cancel::new(), began: Arc::default(), patience };
        let (cancel, began) = (task.cancel.clone(), Arc::clone(&task.began));
        let job = move || {
            began.get_or_init(Instant::now);
            // Sending fails if the task has been dropped.
            let _ = sender.send(cancel.run(work));
        };
        (task, Box::new(job))
    }
}

impl<T> Task<T> {
    /// Makes the job's compiles and masks fail. It still gives a result.
    pub(super) fn cancel(&self) {
        self.cancel.cancel();
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.is_cancelled()
    }

    pub(super) fn is_slow(&self) -> bool {
        self.patience_left().is_zero()
    }

    fn patience_left(&self) -> Duration {
        self.patience.saturating_sub(self.began.get().map_or(Duration::ZERO, Instant::elapsed))
    }

    /// The job's result, which can be taken once. It is an error if the job panicked.
    pub(super) fn result_within(&self, time: Duration) -> Option<Result<T>> {
        match self.result.recv_timeout(time) {
            Ok(result) => Some(Ok(result)),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                Some(Err(Error::new(ErrorKind::Internal, "the work on this request panicked")))
            }
        }
    }
}

impl<T> Drop for Task<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn result_of<T>(workers: &mut Workers, task: &Task<T>) -> Result<T> {
        std::iter::repeat_with(|| workers.wait(task)).flatten().next().unwrap()
    }

    #[test]
    fn jobs_pass_one_that_is_stuck_or_has_panicked() {
        let mut workers = Workers::new(Duration::from_millis(2));
        let (release, released) = channel();
        let stuck = workers.push(move || released.recv().unwrap());
        let broken = workers.push(|| -> u8 { panic!("on purpose") });
        let quick = workers.push(|| 2);
        assert!(workers.wait(&stuck).is_none());
        assert_eq!(result_of(&mut workers, &broken).unwrap_err().kind(), ErrorKind::Internal);
        assert_eq!(result_of(&mut workers, &quick).unwrap(), 2);
        release.send(1).unwrap();
        assert_eq!(result_of(&mut workers, &stuck).unwrap(), 1);
    }
}
