//! [`Cancel`]: stops work on another thread.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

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
#[derive(Clone, Debug)]
pub struct Cancel {
    /// The switch is set when this is 0.
    work_left: Arc<AtomicU64>,
}

impl Default for Cancel {
    fn default() -> Self {
        Self::after_work(u64::MAX)
    }
}

impl Cancel {
    /// A switch that is not set.
    pub fn new() -> Self {
        Self::default()
    }

    /// A switch that also sets itself, once the work that obeys it has taken about this many steps, as
    /// [`Limits`](crate::Limits) count them. Unlike a limit, it is no part of the grammar that is compiled,
    /// so a server can try each request briefly, and put off those that turn out to be costly.
    ///
    /// ```
    /// use tokenmask::{Cancel, Grammar};
    ///
    /// let brief = Cancel::after_work(20_000);
    /// assert!(brief.run(|| Grammar::gbnf(r#"root ::= "brief""#)).is_ok());
    /// let costly = serde_json::json!({"pattern": "a[ab]{40}$", "not": {"pattern": "a[a-c]{40}$"}});
    /// assert!(brief.run(|| Grammar::json_schema(&costly)).is_err() && brief.is_cancelled());
    /// ```
    pub fn after_work(steps: u64) -> Self {
        Self { work_left: Arc::new(steps.into()) }
    }

    /// Sets the switch, for good.
    pub fn cancel(&self) {
        self.work_left.store(0, Ordering::Relaxed);
    }

    /// Whether the switch is set.
    pub fn is_cancelled(&self) -> bool {
        self.work_left.load(Ordering::Relaxed) == 0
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

/// Counts steps of work against this thread's switches.
pub(crate) fn spend(steps: u64) {
    let less = |left: u64| Some(left.saturating_sub(steps));
    // A `Fuel` may be dropped while its thread ends.
    let _ = ACTIVE.try_with(|switches| {
        for Cancel { work_left } in switches.borrow().iter() {
            let _ = work_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, less);
        }
    });
}

pub(crate) fn check() -> Result<()> {
    if ACTIVE.with_borrow(|switches| switches.iter().any(Cancel::is_cancelled)) {
        return Err(Error::new(ErrorKind::Cancelled, "the work was cancelled"));
    }
    Ok(())
}
