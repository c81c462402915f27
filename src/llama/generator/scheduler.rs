//! The decode loop, for any number of requests.

use std::borrow::BorrowMut;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use super::queue::{Queue, Ready, Starter};
use super::running::{Progress, Running};
use super::workers::{Task, Workers};
use super::{Event, Finish, Generation, Generator, Request};
use crate::llama::interop::sampler::logits_at;
use crate::threads;
use crate::vocab::TokenId;

/// A step waits this long for one request's grammar, and then goes on without that request.
const PATIENCE: Duration = Duration::from_millis(10);

/// A batch waits this long for a request that is being made ready. Nearly all are ready sooner, so which
/// requests are decoded together doesn't depend on the threads' timing.
const BATCH_PATIENCE: Duration = Duration::from_millis(50);

/// A slow request gives up its slot once its grammar has taken this long there. If another request takes the
/// slot, the slow one's tokens may have to be decoded again, so this shouldn't happen often.
const GRAMMAR_TIME_PER_SLOT: Duration = Duration::from_secs(1);

/// How long a step sleeps if all of its requests are with the workers.
const PAUSE: Duration = Duration::from_millis(1);

/// A prompt waits for an earlier one to be decoded if it can then reuse this many more tokens.
const WORTH_WAITING_FOR: usize = 16;

/// Picking from this many logits takes several times as long as starting a thread.
const LOGITS_PER_THREAD: usize = 2_000_000;

/// Runs requests that come and go, as a server needs. It holds a [`Generator`], or a `&mut` to one.
///
/// Grammars are worked on by other threads. A request whose grammar is slow sits out the steps that
/// it isn't ready for, and lets others have its slot, so it doesn't hold them up.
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
    submitted: usize,
    waiting: Queue,
    /// The requests that take part in the next decode, in the order of their start.
    running: Vec<Running>,
    away: Vec<Away>,
    /// The requests that gave up their slots, and are now ready for the next free ones.
    returned: VecDeque<Running>,
    /// `None` in a batch, where the caller's thread takes each token, however long that is.
    workers: Option<Workers>,
    events: Vec<(usize, Event)>,
}

/// A running request that a worker has.
struct Away {
    index: usize,
    /// `None` once it has given up its slot.
    slot: Option<usize>,
    keeps_slot_until: Instant,
    task: Task<Progress>,
}

impl<G: BorrowMut<Generator>> Scheduler<G> {
    /// A scheduler with no requests. It runs [`parallel`](super::GeneratorBuilder::parallel) at a time.
    pub fn new(generator: G) -> Self {
        let ahead = generator.borrow().context.slots();
        Self::with(generator, ahead, PATIENCE, Some(Workers::new(PATIENCE)))
    }

    /// One that keeps its running requests in step, and uses other threads only with overlap.
    pub(super) fn for_batch(generator: G) -> Self {
        let Generator { overlap, context, .. } = generator.borrow();
        let ahead = if overlap.is_enabled() { context.slots() } else { 0 };
        Self::with(generator, ahead, BATCH_PATIENCE, None)
    }

    fn with(generator: G, ahead: usize, patience: Duration, workers: Option<Workers>) -> Self {
        let Generator { model, context_size, backend_masks, .. } = generator.borrow();
        let starter = Starter {
            model: model.clone(),
            context_size: *context_size,
            samples_in_graph: !backend_masks.is_empty(),
            computes_mask: workers.is_some(),
        };
        Self {
            generator,
            submitted: 0,
            waiting: Queue::new(starter, ahead, patience),
            running: Vec::new(),
            away: Vec::new(),
            returned: VecDeque::new(),
            workers,
            events: Vec::new(),
        }
    }

    /// Adds a request, and gives its index, which counts from 0. Its last event is one [`Event::Done`],
    /// whatever happens to the others.
    pub fn submit(&mut self, request: Request) -> usize {
        self.waiting.push(self.submitted, request.settings);
        self.submitted += 1;
        self.submitted - 1
    }

    /// Ends a request with [`Finish::Cancelled`] and its output so far, unless it has ended. A later
    /// [`step`](Self::step) gives its [`Event::Done`].
    pub fn cancel(&mut self, index: usize) {
        if self.waiting.remove(index) {
            self.events.push((index, Event::Done(Ok(Generation::default()))));
        } else if let Some(running) = self.running.iter_mut().find(|it| it.index == index) {
            running.outcome = Some(Ok(Finish::Cancelled));
            self.collect();
        } else if let Some(away) = self.away.iter().find(|away| away.index == index) {
            away.task.cancel();
        } else if let Some(at) = self.returned.iter().position(|it| it.index == index)
            && let Some(mut running) = self.returned.remove(at)
        {
            running.outcome = Some(Ok(Finish::Cancelled));
            self.record(index, running.progress());
        }
    }

    /// Whether [`step`](Self::step) has given every request's [`Event::Done`].
    pub fn is_idle(&self) -> bool {
        self.waiting.len() + self.started() + self.events.len() == 0
    }

    /// Starts the requests that there is room for, and decodes once at most. It gives the events since
    /// the last step, each with its request's index. There may be none.
    #[must_use = "each event is given only once"]
    pub fn step(&mut self) -> Vec<(usize, Event)> {
        if self.events.is_empty() {
            self.take_back();
            self.admit();
            self.collect();
            if !self.running.is_empty() {
                self.waiting.work_ahead();
                self.decode();
                self.take_back();
            } else if self.events.is_empty() && !self.is_idle() {
                thread::sleep(PAUSE);
            }
        }
        mem::take(&mut self.events)
    }

    /// Starts requests while there are free slots, and room for their prompts in the next decode.
    fn admit(&mut self) {
        while self.has_room()
            && let Some(mut running) = self.returned.pop_front()
        {
            running.slot = self.best_free_slot(&running.sequence.tokens);
            running.grammar_time = Duration::ZERO;
            self.generator.borrow_mut().context.reuse(running.slot, &running.sequence.tokens);
            self.record(running.index, running.progress());
        }
        while self.has_room()
            && let Some((index, ready)) =
                self.waiting.pop(self.workers.is_none() && self.running.is_empty())
        {
            match ready {
                Ok(ready) if self.gains_by_waiting(&ready.sequence.tokens) => {
                    return self.waiting.put_back(index, ready);
                }
                Ok(ready) => self.start(index, *ready),
                Err(error) => return self.events.push((index, Event::Done(Err(error)))),
            }
        }
    }

    fn has_room(&self) -> bool {
        let context = &self.generator.borrow().context;
        self.taken_slots().count() < context.slots()
            && self.tokens_to_decode() < context.batch_size()
    }

    fn taken_slots(&self) -> impl Iterator<Item = usize> {
        self.running.iter().map(|it| it.slot).chain(self.away.iter().filter_map(|it| it.slot))
    }

    /// The one with the least to lose, and then the most to give.
    fn best_free_slot(&self, tokens: &[TokenId]) -> usize {
        let context = &self.generator.borrow().context;
        let cost = |&slot: &usize| {
            let shared = context.shared(slot, tokens);
            (context.held(slot) - shared, Reverse(shared))
        };
        let is_free = |slot: &usize| !self.taken_slots().any(|taken| taken == *slot);
        (0..context.slots()).filter(is_free).min_by_key(cost).unwrap_or_default()
    }

    fn tokens_to_decode(&self) -> usize {
        let held = |running: &Running| self.generator.borrow().context.held(running.slot);
        self.running.iter().map(|it| it.sequence.tokens.len().saturating_sub(held(it))).sum()
    }

    /// Whether a prompt shares much more with one that is still to be decoded than with any that has been.
    fn gains_by_waiting(&self, prompt: &[TokenId]) -> bool {
        let context = &self.generator.borrow().context;
        let coming = self.running.iter().filter(|it| !it.has_prompt_ended && it.outcome.is_none());
        let shared = |it: &Running| {
            it.sequence.tokens.iter().zip(prompt).take_while(|(a, b)| a == b).count()
        };
        let Some(later) = coming.map(shared).max() else { return false };
        let now = (0..context.slots()).map(|slot| context.shared(slot, prompt)).max();
        context.can_copy() && later >= now.unwrap_or(0) + WORTH_WAITING_FOR
    }

    fn start(&mut self, index: usize, Ready { mut sequence, finish }: Ready) {
        sequence.started = Instant::now();
        let slot = self.best_free_slot(&sequence.tokens);
        let context = &mut self.generator.borrow_mut().context;
        if finish.is_none() {
            context.reuse(slot, &sequence.tokens);
            sequence.result.reused_tokens = context.held(slot).min(sequence.result.prompt_tokens);
        }
        let mut running = Running::new(index, slot, sequence);
        running.outcome = finish.map(Ok);
        self.running.push(running);
    }

    /// Decodes one batch, and samples for each sequence that got logits.
    fn decode(&mut self) {
        let Generator { context, overlap, backend_masks, .. } = self.generator.borrow_mut();
        // In order of age, so that prompts take only the room that the others leave.
        for running in &mut self.running {
            running.output = context.add(running.slot, &running.sequence.tokens);
            if let (Some(input), Some(_)) = (backend_masks.get(running.slot), running.output) {
                // The graph reads its inputs first, so this mask can't overlap the decode.
                let start = Instant::now();
                running.outcome = running.set_graph_mask(input).err().map(Err);
                running.sequence.charge(start.elapsed());
            }
        }
        let mut sequences: Vec<_> =
            self.running.iter_mut().map(|running| &mut running.sequence).collect();
        let decoded = overlap.decode(context, &mut sequences);
        if decoded.is_ok() && backend_masks.is_empty() {
            self.pick_on_host();
        }

        for mut running in mem::take(&mut self.running) {
            if running.outcome.is_none() {
                match decoded.clone().and_then(|()| running.sampled(self.generator.borrow_mut())) {
                    Ok(Some(token)) => {
                        self.give_token(running, token);
                        continue;
                    }
                    Ok(None) => {}
                    Err(error) => running.outcome = Some(Err(error)),
                }
            }
            self.record(running.index, running.progress());
        }
    }

    /// Picks a token for each sequence that got logits, on several threads if there are many.
    fn pick_on_host(&mut self) {
        let (generator, mut rows) = (self.generator.borrow(), Vec::new());
        for running in self.running.iter_mut().filter(|running| running.outcome.is_none()) {
            match running.output.map(|output| logits_at(generator.context.llama(), output)) {
                Some(Ok(logits)) => rows.push((running, logits)),
                Some(Err(error)) => running.picked = Some(Err(error)),
                None => {}
            }
        }
        let logits: usize = rows.iter().map(|(_, logits)| logits.len()).sum();
        let threads = generator.threads.min(logits / LOGITS_PER_THREAD);
        threads::for_each(rows, threads, |(running, logits)| {
            running.picked = Some(running.sequence.pick(logits));
        });
    }

    fn give_token(&mut self, mut running: Running, token: TokenId) {
        let Running { index, slot, step_time, grammar_time, .. } = running;
        let Some(workers) = &mut self.workers else {
            running.outcome = running.sequence.accept(token).transpose();
            return self.record(index, running.progress());
        };
        // What has happened so far doesn't wait for the worker.
        self.events.extend(running.sequence.events.drain(..).map(|event| (index, event)));
        let work = move || running.advance(token);
        let task = if step_time < PATIENCE { workers.push(work) } else { workers.push_slow(work) };
        let keeps_slot_until = Instant::now() + GRAMMAR_TIME_PER_SLOT.saturating_sub(grammar_time);
        self.away.push(Away { index, slot: Some(slot), keeps_slot_until, task });
    }

    /// Takes back from the workers each request that isn't slow.
    fn take_back(&mut self) {
        for mut away in mem::take(&mut self.away) {
            match self.workers.as_mut().and_then(|workers| workers.wait(&away.task)) {
                Some(Ok((events, mut running))) => {
                    self.returned.extend(running.take_if(|_| away.slot.is_none()));
                    self.record(away.index, (events, running));
                    // The worker may have been through before the request was cancelled.
                    if away.task.is_cancelled() {
                        self.cancel(away.index);
                    }
                }
                Some(Err(error)) => self.events.push((away.index, Event::Done(Err(error)))),
                None => {
                    away.slot.take_if(|_| Instant::now() >= away.keeps_slot_until);
                    self.away.push(away);
                }
            }
        }
    }

    /// Passes on the sequences' events, and retires those that have ended.
    fn collect(&mut self) {
        for running in mem::take(&mut self.running) {
            self.record(running.index, running.progress());
        }
    }

    fn record(&mut self, index: usize, (events, running): Progress) {
        self.events.extend(events.into_iter().map(|event| (index, event)));
        if let Some(running) = running {
            let started = running.sequence.started;
            let at = self.running.partition_point(|other| other.sequence.started <= started);
            self.running.insert(at, running);
        }
    }
}

impl<G> Scheduler<G> {
    /// How many requests have started and not ended.
    fn started(&self) -> usize {
        self.running.len() + self.away.len() + self.returned.len()
    }
}

impl<G> fmt::Debug for Scheduler<G> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scheduler")
            .field("waiting", &self.waiting.len())
            .field("running", &self.started())
            .finish_non_exhaustive()
    }
}
