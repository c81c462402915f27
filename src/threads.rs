//! Spreads the rows of a batch over threads.

use std::sync::{Mutex, PoisonError};
use std::thread;

use crate::cancel;

/// Calls `work` for each job, on up to `threads` threads, the caller's included. All of them obey the
/// caller's [`Cancel`](crate::Cancel).
pub(crate) fn for_each<T: Send>(jobs: Vec<T>, threads: usize, work: impl Fn(T) + Sync) {
    let threads = threads.min(jobs.len());
    let (jobs, switches) = (Mutex::new(jobs), cancel::active());
    let next_job = || jobs.lock().unwrap_or_else(PoisonError::into_inner).pop();
    let take_jobs = || std::iter::from_fn(next_job).for_each(&work);
    thread::scope(|scope| {
        for _ in 1..threads {
            // If no thread can be had, the others take its jobs.
            let _ = thread::Builder::new()
                .spawn_scoped(scope, || cancel::obeying(switches.clone(), take_jobs));
        }
        take_jobs();
    });
}
