//! Decides when each body is read, so that the memory of all compiles together is bounded.
//!
//! One compile may take hundreds of MiB before a limit stops it, and only trying tells which will. So each
//! body is first read in the *quick lane*, which stops it after a little work. One that is stopped is
//! *costly*. It waits, holding nothing but its text, and is then read again in the narrow *costly lane*.
//! Cheap requests never wait for that lane.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, mpsc};
use std::{io, thread};

use tokenmask::Cancel;
use tokenmask::api::ApiError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, oneshot};

use super::STACK_BYTES;
use super::engine::stopped;

/// How many bodies each lane reads at a time.
const QUICK_WIDTH: usize = 4;
const COSTLY_WIDTH: usize = 2;

/// The steps of a compile in the quick lane, which take about 2 MiB.
const QUICK_WORK: u64 = 200_000;

/// A longer body is costly from the start, since parsed JSON can take 50 times the room of its text.
const QUICK_BYTES: usize = 256 << 10;

pub struct Lanes {
    quick: Lane,
    costly: Lane,
    shares: Arc<Semaphore>,
}

/// A costly request's right to its memory. Its grammars stay large after the compile, so it keeps this
/// until it ends.
pub type Share = OwnedSemaphorePermit;

/// Each lane has threads of its own. The allocator keeps what a thread has freed for that thread, so in a
/// shared pool each thread would come to hold the memory of a costly compile.
struct Lane {
    jobs: mpsc::Sender<Box<dyn FnOnce() + Send>>,
    /// One for each thread. A request waits here and not among the jobs, so that it can leave at once.
    places: Arc<Semaphore>,
}

struct CancelOnDrop(Cancel);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Lanes {
    /// `parallel` costly requests can run, while the next ones are compiled.
    pub fn new(parallel: usize) -> io::Result<Self> {
        let shares = Semaphore::new(parallel + COSTLY_WIDTH).into();
        Ok(Self { quick: Lane::new(QUICK_WIDTH)?, costly: Lane::new(COSTLY_WIDTH)?, shares })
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
            if let Some(result) = self.quick.run(try_it).await? {
                return Ok((result?, None));
            }
        }
        let share = enter(&self.shares).await?;
        Ok((self.costly.run(move || work()).await??, Some(share)))
    }
}

impl Lane {
    fn new(width: usize) -> io::Result<Self> {
        let (jobs, receiver) = mpsc::channel::<Box<dyn FnOnce() + Send>>();
        let receiver = Arc::new(Mutex::new(receiver));
        for _ in 0..width {
            let receiver = Arc::clone(&receiver);
            let all = std::iter::from_fn(move || receiver.lock().ok()?.recv().ok());
            // After a panic, the request finds that no result will come.
            let work = || all.for_each(|job| drop(catch_unwind(AssertUnwindSafe(job))));
            thread::Builder::new().stack_size(STACK_BYTES).spawn(work)?;
        }
        Ok(Self { jobs, places: Semaphore::new(width).into() })
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        let (place, guard) = (enter(&self.places).await?, CancelOnDrop(Cancel::new()));
        let (cancel, (sender, result)) = (guard.0.clone(), oneshot::channel());
        let job = move || {
            let _place = place;
            // Sending fails if the client has gone.
            let _ = sender.send(cancel.run(work));
        };
        self.jobs.send(Box::new(job)).map_err(|_| stopped())?;
        result.await.map_err(|_| stopped())
    }
}

async fn enter(room: &Arc<Semaphore>) -> Result<OwnedSemaphorePermit, ApiError> {
    Arc::clone(room).acquire_owned().await.map_err(|_| stopped())
}
