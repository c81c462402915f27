//! The decode loop, for any number of requests. It knows nothing of grammars or text.
//!
//! Each request is one [`Entry`], in one [`State`]. A step does three things: it collects the turns that
//! [`workers`] are done with, gives out free slots ([`admit`]), and decodes one batch ([`decode`]).

mod admit;
mod batch;
mod decode;
mod drafts;
mod overlap;
mod pace;
mod workers;

use std::borrow::BorrowMut;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

pub use self::batch::Batch;
pub(super) use self::drafts::Costs;
pub(super) use self::overlap::Overlap;
use self::pace::Pace;
use self::workers::{Pending, Workers};
use super::Generator;
use crate::error::Result;
use crate::turn::{Event, Generation, Request, Timings, Turn};

/// A step waits this long for one request's grammar, and then goes on without that request.
const PATIENCE: Duration = Duration::from_millis(10);

/// A batch waits this long for a request that is being prepared. Nearly all are ready sooner, so which
/// requests are decoded together doesn't depend on the threads' timing.
const BATCH_PATIENCE: Duration = Duration::from_millis(50);

/// A slow request gives up its slot once its grammar has taken this long there. If another request takes the
/// slot, the slow one's tokens may have to be decoded again, so this shouldn't happen often.
const GRAMMAR_TIME_PER_SLOT: Duration = Duration::from_secs(1);

/// How long a step sleeps if all of its requests are with the workers.
const PAUSE: Duration = Duration::from_millis(1);

type Clock = Arc<dyn Fn() -> Instant + Send + Sync>;

/// Runs requests that come and go, as a server needs. It holds a [`Generator`], or a `&mut` to one.
///
/// Grammars are worked on by other threads. A request whose grammar is slow sits out the steps that
/// it isn't ready for, and lets others have its slot, so it doesn't hold them up. Nor does a long prompt: while
/// other requests are generating, it is cut so that a decode takes about 15 of their steps.
///
/// ```no_run
/// use tokenmask::llama::{Event, Generator, Model, Request, Scheduler};
///
/// let model = Model::load("model.gguf")?;
/// let mut scheduler = Scheduler::new(Generator::builder(&model).parallel(4).build()?);
/// scheduler.submit(Request::prompt("Name a river."));
/// while !scheduler.is_idle() {
///     for (index, event) in scheduler.step() {
///         if let Event::Done(result) = event {
///             println!("request {index} wrote {:?}", result?.text);
///         }
///     }
/// }
/// # Ok::<(), tokenmask::Error>(())
/// ```
pub struct Scheduler<G = Generator> {
    generator: G,
    /// By index. Requests are prepared in that order, so those that are still queued come last.
    entries: BTreeMap<usize, Entry>,
    submitted: usize,
    /// Whether each decode waits for every running request, however long that takes, as in a [`Batch`].
    keeps_in_step: bool,
    /// New requests have workers of their own, so that no running request waits behind a compile.
    for_preparing: Workers,
    for_steps: Workers,
    /// The request that has the spare slots, with its own slot.
    forked: Option<(usize, usize)>,
    pace: Pace,
    clock: Clock,
    events: Vec<(usize, Event)>,
}

#[derive(Default)]
enum State {
    Queued(Box<Request>),
    /// A worker is preparing its turn, or taking that on by a token. It tells how long it took.
    Working(Pending<(Result<Box<Turn>>, Duration)>),
    /// Its turn wants logits, which takes a slot.
    Ready(Box<Turn>),
    /// Its turn is with the decode that is under way.
    #[default]
    Decoding,
}

#[derive(Default)]
struct Entry {
    state: State,
    slot: Option<usize>,
    is_cancelled: bool,
    /// When it first got a slot, and when it first got logits.
    started: Option<Instant>,
    first_logits: Option<Instant>,
    /// When its latest step went to a worker, and how long the step before that took.
    step_began: Option<Instant>,
    last_step: Duration,
    /// How long all of its steps have taken since it got its slot.
    grammar_time: Duration,
    /// How many of the graph's draws in a row have missed the mask.
    redraws: u32,
    /// Whether it has a seed or is greedy, so that each run must give the same text.
    is_reproducible: bool,
    /// In a batch, whether its turn has guessed since its last step. A long prompt takes several decodes.
    has_guessed: bool,
    reused_tokens: usize,
    decodes: usize,
    timings: Timings,
}

impl<G: BorrowMut<Generator>> Scheduler<G> {
    /// A scheduler with no requests. It runs [`parallel`](super::GeneratorBuilder::parallel) at a time.
    pub fn new(generator: G) -> Self {
        Self::with(generator, false)
    }

    fn with(generator: G, keeps_in_step: bool) -> Self {
        let patience = if keeps_in_step { BATCH_PATIENCE } else { PATIENCE };
        Self {
            generator,
            entries: BTreeMap::new(),
            submitted: 0,
            keeps_in_step,
            for_preparing: Workers::new(patience),
            for_steps: Workers::new(patience),
            forked: None,
            pace: Pace::default(),
            clock: Arc::new(Instant::now),
            events: Vec::new(),
        }
    }

    /// Replaces the clock that times requests, and so says when a slow one gives up its slot, and how a
    /// prompt is cut.
    #[must_use]
    pub fn with_clock(self, clock: impl Fn() -> Instant + Send + Sync + 'static) -> Self {
        Self { clock: Arc::new(clock), ..self }
    }

    /// Adds a request, and gives its index, which counts from 0. Its last event is one [`Event::Done`],
    /// whatever happens to the others.
    pub fn submit(&mut self, request: Request) -> usize {
        let entry = Entry { state: State::Queued(request.into()), ..Entry::default() };
        self.entries.insert(self.submitted, entry);
        self.submitted += 1;
        self.submitted - 1
    }

    /// Ends a request with [`Finish::Cancelled`](super::Finish::Cancelled) and its output so far, unless it
    /// has ended. A later [`step`](Self::step) gives its [`Event::Done`].
    pub fn cancel(&mut self, index: usize) {
        let Some(entry) = self.entries.get_mut(&index) else { return };
        entry.is_cancelled = true;
        match mem::take(&mut entry.state) {
            State::Ready(turn) => self.settle(index, Ok(turn)),
            State::Working(pending) if entry.started.is_some() => {
                pending.cancel();
                entry.state = State::Working(pending);
            }
            _ => self.end(index, Ok(Generation::default())),
        }
    }

    /// Whether a request has one of the generator's slots, as opposed to waiting for one or having ended.
    pub fn has_slot(&self, index: usize) -> bool {
        self.entries.get(&index).is_some_and(|entry| entry.slot.is_some())
    }

    /// Whether [`step`](Self::step) has given every request's [`Event::Done`].
    pub fn is_idle(&self) -> bool {
        self.entries.is_empty() && self.events.is_empty()
    }

    /// Starts the requests that there is room for, and decodes once at most. It gives the events since
    /// the last step, each with its request's index. There may be none.
    #[must_use = "each event is given only once"]
    pub fn step(&mut self) -> Vec<(usize, Event)> {
        if self.events.is_empty() {
            self.collect();
            self.admit();
            if self.decode() {
                self.collect();
            } else if self.events.is_empty() && !self.is_idle() {
                thread::sleep(PAUSE);
            }
        }
        mem::take(&mut self.events)
    }

    /// The entries that are past the queue. They are few, however long the queue is.
    fn active(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let entries = self.entries.iter().map(|(&index, entry)| (index, entry));
        entries.take_while(|(_, entry)| !entry.is_queued())
    }

    fn entry(&mut self, index: usize) -> &mut Entry {
        self.entries.get_mut(&index).expect("an index is used only until its request ends")
    }

    /// Takes back the turns that workers are done with. It waits for each running one that isn't slow.
    fn collect(&mut self) {
        for index in Vec::from_iter(self.active().map(|(index, _)| index)) {
            self.take_back(index, false);
        }
    }

    fn take_back(&mut self, index: usize, waits_for_preparing: bool) {
        let Some(entry) = self.entries.get_mut(&index) else { return };
        let State::Working(pending) = &entry.state else { return };
        let outcome = match entry.started {
            Some(_) => self.for_steps.wait(pending),
            None if waits_for_preparing => self.for_preparing.wait(pending),
            None => pending.result_within(Duration::ZERO),
        };
        let Some(outcome) = outcome else {
            let so_far = entry.step_began.map_or(Duration::ZERO, |began| (self.clock)() - began);
            entry.slot.take_if(|_| entry.grammar_time + so_far >= GRAMMAR_TIME_PER_SLOT);
            return;
        };
        let (turn, time) = outcome.unwrap_or_else(|panic| (Err(panic), Duration::ZERO));
        entry.last_step = time;
        entry.grammar_time += time;
        entry.timings.constraint += time;
        self.settle(index, turn);
    }

    /// Passes on a turn's events. Its request is then ready, or has ended.
    fn settle(&mut self, index: usize, turn: Result<Box<Turn>>) {
        let mut turn = match turn {
            Ok(turn) => turn,
            Err(error) => return self.end(index, Err(error)),
        };
        if self.entry(index).is_cancelled {
            turn.abandon(None);
        }
        self.events.extend(turn.events().into_iter().map(|event| (index, event)));
        match turn.is_finished() {
            true => self.end(index, turn.generation()),
            false => self.entry(index).state = State::Ready(turn),
        }
    }

    fn end(&mut self, index: usize, result: Result<Generation>) {
        let (entry, now) = (self.entries.remove(&index).unwrap_or_default(), (self.clock)());
        let Entry { reused_tokens, decodes, mut timings, started, first_logits, .. } = entry;
        let first_logits = first_logits.unwrap_or(now);
        timings.prompt = first_logits - started.unwrap_or(now);
        timings.generation = now - first_logits;
        let result =
            result.map(|generation| Generation { reused_tokens, decodes, timings, ..generation });
        self.events.push((index, Event::Done(result)));
    }
}

impl<G> fmt::Debug for Scheduler<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler").field("requests", &self.entries.len()).finish_non_exhaustive()
    }
}
