//! A scheduler as an iterator.

use std::collections::VecDeque;

use super::Scheduler;
use crate::llama::{Event, Generator, Request};

/// Requests that share a [`Generator`]'s context, as an iterator over their events.
///
/// Each item pairs an event with its request's index, in the order of adding. Every request ends
/// with one [`Event::Done`], whatever happens to the others. Decoding happens inside `next`, so
/// dropping the batch stops it.
#[derive(Debug)]
#[must_use = "nothing is decoded until the batch is iterated"]
pub struct Batch<'a> {
    scheduler: Scheduler<&'a mut Generator>,
    events: VecDeque<(usize, Event)>,
}

impl<'a> Batch<'a> {
    pub(in crate::llama) fn new(generator: &'a mut Generator) -> Self {
        Self { scheduler: Scheduler::with(generator, true), events: VecDeque::new() }
    }

    /// Adds a request, also while others run, and gives its index.
    pub fn push(&mut self, request: Request) -> usize {
        self.scheduler.submit(request)
    }

    /// Ends a request with [`Finish::Cancelled`](crate::turn::Finish::Cancelled) and its output so far, unless
    /// it has ended.
    pub fn cancel(&mut self, index: usize) {
        self.scheduler.cancel(index);
    }
}

impl Iterator for Batch<'_> {
    type Item = (usize, Event);

    fn next(&mut self) -> Option<Self::Item> {
        while self.events.is_empty() && !self.scheduler.is_idle() {
            self.events = self.scheduler.step().into();
        }
        self.events.pop_front()
    }
}
