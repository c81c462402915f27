//! Lets Ctrl-C stop a compile.
//!
//! Python runs a signal's handler only on the main thread, and only when that thread asks for it. So
//! the work goes to another thread, while the caller waits and asks.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use pyo3::prelude::*;
use tokenmask::Cancel;

use crate::errors::{Result, detached, guarded};

const CHECK_EVERY: Duration = Duration::from_millis(50);

/// How long a compile may keep the main thread before it starts again on another.
const QUICK: Duration = Duration::from_millis(250);

/// The usual stack of a main thread, since the work may call a tokenizer that is written in Python.
const STACK_BYTES: usize = 8 << 20;

/// [`interruptible`], for work that can be repeated and that mostly takes microseconds. On a busy
/// machine, waiting for another thread takes a millisecond. So the work gets a first try on this one.
pub(crate) fn compiling<T: Send>(py: Python<'_>, work: impl Fn() -> Result<T> + Sync) -> Result<T> {
    let threading = py.import("threading")?;
    if !threading.call_method0("current_thread")?.is(threading.call_method0("main_thread")?) {
        return detached(py, &work);
    }
    let (cancel, (_running, ended)) = (Cancel::new(), mpsc::channel::<()>());
    let switch = cancel.clone();
    let _ = thread::Builder::new().spawn(move || {
        if ended.recv_timeout(QUICK) == Err(RecvTimeoutError::Timeout) {
            switch.cancel();
        }
    });
    match detached(py, || cancel.run(&work)) {
        Err(_) if cancel.is_cancelled() => interruptible(py, work),
        result => result,
    }
}

/// Like [`detached`]. If a signal's handler raises, `work` is cancelled, and that is the error.
pub(crate) fn interruptible<T: Send>(
    py: Python<'_>,
    work: impl Fn() -> Result<T> + Sync,
) -> Result<T> {
    let (cancel, work) = (&Cancel::new(), &work);
    detached(py, || {
        thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            let job = move || drop(sender.send(guarded(|| cancel.run(work))));
            let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, job);
            loop {
                match receiver.recv_timeout(CHECK_EVERY) {
                    Ok(result) => return result,
                    // No thread could be had.
                    Err(RecvTimeoutError::Disconnected) => return work(),
                    Err(RecvTimeoutError::Timeout) => {
                        Python::attach(|py| py.check_signals()).inspect_err(|_| cancel.cancel())?;
                    }
                }
            }
        })
    })
}
