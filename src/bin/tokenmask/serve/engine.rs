//! Runs the scheduler, and passes requests and events between it and the handlers.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};

use tokenmask::api::ApiError;
use tokenmask::llama::{Event, Request, Scheduler};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::lanes::Share;

/// The events of a body's choices, each with its choice's index. Dropping this cancels them.
///
/// The channel has no bound, so that a slow reader never stops the engine. A choice can't put more into it
/// than its tokens.
pub type Events = UnboundedReceiver<(usize, Event)>;

/// The right of one choice to be compiled, to wait and to run.
pub type Ticket = Arc<OwnedSemaphorePermit>;

/// The handlers' side of the engine.
pub struct Engine {
    submissions: mpsc::Sender<(Request, Listener)>,
    tickets: Arc<Semaphore>,
    capacity: usize,
}

/// Who waits for a request's events.
pub struct Listener {
    choice: usize,
    events: UnboundedSender<(usize, Event)>,
    _ticket: Ticket,
    _share: Option<Arc<Share>>,
}

impl Engine {
    /// Also gives what [`run`] takes its requests from.
    pub fn new(capacity: usize) -> (Self, mpsc::Receiver<(Request, Listener)>) {
        let (submissions, receiver) = mpsc::channel();
        (Self { submissions, tickets: Semaphore::new(capacity).into(), capacity }, receiver)
    }

    /// How many choices are being compiled, wait or run.
    pub fn load(&self) -> usize {
        self.capacity - self.tickets.available_permits()
    }

    pub fn ticket(&self) -> Result<Ticket, ApiError> {
        Arc::clone(&self.tickets).try_acquire_owned().map(Arc::new).map_err(|_| {
            ApiError::new(429, "queue_full", "too many requests are waiting; try again shortly")
        })
    }

    /// Submits all of a body's choices or none. `ticket` is for the first.
    pub fn submit(
        &self,
        requests: Vec<Request>,
        ticket: Ticket,
        share: Option<Share>,
    ) -> Result<Events, ApiError> {
        if requests.len() > self.capacity {
            let message = format!(
                "this asks for {} choices, and the server holds {} at most (the flag `--max-queue` \
                 raises that)",
                requests.len(),
                self.capacity
            );
            return Err(ApiError::new(400, "limit_exceeded", message));
        }
        let others = (1..requests.len()).map(|_| self.ticket());
        let tickets: Vec<_> = [Ok(ticket)].into_iter().chain(others).collect::<Result<_, _>>()?;
        let ((events, receiver), share) = (unbounded_channel(), share.map(Arc::new));
        for (choice, (request, _ticket)) in requests.into_iter().zip(tickets).enumerate() {
            let listener =
                Listener { choice, events: events.clone(), _ticket, _share: share.clone() };
            self.submissions.send((request, listener)).map_err(|_| stopped())?;
        }
        Ok(receiver)
    }
}

pub fn stopped() -> ApiError {
    ApiError::new(500, "internal_error", "the work on this request has failed")
}

/// Returns once the [`Engine`] is dropped and no request is left.
pub fn run(mut scheduler: Scheduler, submissions: &mpsc::Receiver<(Request, Listener)>) {
    let mut listeners = HashMap::new();
    loop {
        let first = scheduler.is_idle().then(|| submissions.recv());
        let Ok(first) = first.transpose() else { return };
        for (request, listener) in first.into_iter().chain(submissions.try_iter()) {
            listeners.insert(scheduler.submit(request), listener);
        }
        for (&index, _) in listeners.iter().filter(|(_, listener)| listener.events.is_closed()) {
            scheduler.cancel(index);
        }
        for (index, event) in scheduler.step() {
            let Some(Listener { choice, events, .. }) = listeners.get(&index) else { continue };
            let (choice, events) = (*choice, events.clone());
            // The ticket is free before the client can send its next request.
            if matches!(event, Event::Done(_)) {
                listeners.remove(&index);
            }
            // Sending fails if the client has gone.
            let _ = events.send((choice, event));
        }
    }
}
