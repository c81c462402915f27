//! [`Cancel`]: stops work on another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, ErrorKind, Result};

thread_local! {
    /// The switches of the calls of [`Cancel::run`] that this thread is inside.
    static ACTIVE: RefCell<Vec<Cancel>> = const { RefCell::new(Vec::new()) };
}

/// A switch that stops compiles and masks, as when a client has gone away. Clones share the switch.
///
/// Work that is cancelled fails with [`ErrorKind::Cancelled`], within about a millisecond. A matcher is then
/// as it was, and can go on later. A call that needs almost no work may still succeed. What llguidance does
/// can't be stopped, which is reading its dialect of Lark and running [`Engine::Llguidance`](crate::Engine).
///
/// ```
/// use tokenmask::{Cancel, ErrorKind, Grammar};
///
/// let cancel = Cancel::new();
/// let other = cancel.clone();
/// other.cancel(); // from any thread, at any time
/// let compiled = cancel.run(|| Grammar::regex("[a-f]{4} cancelled"));
/// assert_eq!(compiled.unwrap_err().kind(), ErrorKind::Cancelled);
/// ```
#[derive(Clone, Debug, Default)]
pub struct Cancel(Arc<AtomicBool>);

impl Cancel {
    /// A switch that is not set.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the switch, for good.
    pub fn cancel(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Whether the switch is set.
    pub fn is_cancelled(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Calls `work`. The compiles and masks that it asks for on this thread obey the switch.
    pub fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let mut switches = active();
        switches.push(self.clone());
        obeying(switches, work)
    }
}

/// The switches that this thread obeys, to hand on to a thread that works for it.
pub(crate) fn active() -> Vec<Cancel> {
    ACTIVE.with_borrow(Vec::clone)
}

/// Calls `work` with these switches in place of the thread's own.
pub(crate) fn obeying<T>(switches: Vec<Cancel>, work: impl FnOnce() -> T) -> T {
    /// Puts the earlier switches back, even after a panic.
    struct Restore(Vec<Cancel>);

    impl Drop for Restore {
        fn drop(&mut self) {
            ACTIVE.set(std::mem::take(&mut self.0));
        }
    }

    let _restore = Restore(ACTIVE.replace(switches));
    work()
}

pub(crate) fn check() -> Result<()> {
    if ACTIVE.with_borrow(|switches| switches.iter().any(Cancel::is_cancelled)) {
        return Err(Error::new(ErrorKind::Cancelled, "the work was cancelled"));
    }
    Ok(())
}
