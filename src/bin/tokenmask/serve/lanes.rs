//! Decides when each body is read, so that the memory of all compiles together is bounded.
//!
//! One compile may take hundreds of MiB before a limit stops it, and only trying tells which will. So each
//! body is first read in the *quick lane*, which stops it after a little work. One that is stopped is
//! *costly*. It waits, holding nothing but its text, and is then read again in the narrow *costly lane*.
//! Cheap requests never wait for that lane.

use std::sync::Arc;

use tokenmask::Cancel;
use tokenmask::api::ApiError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::spawn_blocking;

use super::engine::stopped;

/// How many bodies each lane reads at a time.
const QUICK_WIDTH: usize = 4;
const COSTLY_WIDTH: usize = 2;

/// The steps of a compile in the quick lane: a sixtieth of the default limit.
const QUICK_WORK: u64 = 500_000;

/// A longer body is costly from the start, since parsed JSON can take 50 times the room of its text.
const QUICK_BYTES: usize = 256 << 10;

pub struct Lanes {
    quick: Arc<Semaphore>,
    costly: Arc<Semaphore>,
    shares: Arc<Semaphore>,
}

/// A costly request's right to its memory. Its grammars stay large after the compile, so it keeps this
/// until it ends.
pub type Share = OwnedSemaphorePermit;

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Lanes {
    /// `parallel` costly requests can run, while the next ones are compiled.
    pub fn new(parallel: usize) -> Self {
        let [quick, costly, shares] = [QUICK_WIDTH, COSTLY_WIDTH, parallel + COSTLY_WIDTH]
            .map(|permits| Arc::new(Semaphore::new(permits)));
        Self { quick, costly, shares }
    }

    /// Calls `read` on another thread, once or twice. Dropping the future cancels it.
    pub async fn read<T: Send + 'static>(
        &self,
        body: String,
        read: impl Fn(&str) -> Result<T, ApiError> + Send + Sync + 'static,
    ) -> Result<(T, Option<Share>), ApiError> {
        let is_short = body.len() <= QUICK_BYTES;
        let work = Arc::new(move || read(&body));
        if is_short {
            let (work, allowance) = (Arc::clone(&work), Cancel::after_work(QUICK_WORK));
            let try_it = move || Some(allowance.run(&*work)).filter(|_| !allowance.is_cancelled());
            if let Some(result) = in_lane(&self.quick, try_it).await? {
                return Ok((result?, None));
            }
        }
        let share = enter(&self.shares).await?;
        Ok((in_lane(&self.costly, move || work()).await??, Some(share)))
    }
}

async fn enter(room: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, ApiError> {
    Arc::clone(room).acquire_owned().await.map_err(|_| stopped())
}

async fn in_lane<T: Send + 'static>(
    lane: &Arc<Semaphore>,
    work: impl FnOnce() -> T + Send + 'static,
) -> Result<T, ApiError> {
    let (place, guard) = (enter(lane).await?, CancelOnDrop(Cancel::new()));
    let cancel = guard.0.clone();
    // The place goes along, since some work goes on for a while after its client has left.
    let work = move || {
        let _place = place;
        cancel.run(work)
    };
    spawn_blocking(work).await.map_err(|_| stopped())
}
