//! How a long prompt is cut while another request generates. The clocks here are made up.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use tokenmask::Grammar;
use tokenmask::llama::{Event, Generator, Request, Scheduler};

use crate::models::{alone, assert_same_logits, letters, request};
use crate::{tiny_generator, tiny_model};

fn generator(kind: &str) -> Generator {
    tiny_generator(&tiny_model(kind)).context_size(2048).parallel(2).build().unwrap()
}

fn stream() -> Request {
    Request::raw("go\n").grammar(&Grammar::regex("[d-z]{2000}").unwrap()).max_tokens(2020)
}

fn long() -> Request {
    request(&letters(1, 1600), 3)
}

/// How many of the long prompt's tokens each decode took, from the events of request `index`.
fn slices(kind: &str, index: usize, events: impl Iterator<Item = (usize, Event)>) -> Vec<usize> {
    let mut ends = vec![0];
    for (_, event) in events.filter(|(own, _)| *own == index) {
        match event {
            Event::Prompt { decoded, .. } => ends.push(decoded),
            Event::Done(result) => {
                assert_same_logits(&result.unwrap(), &alone(&tiny_model(kind), long()));
                break;
            }
            _ => {}
        }
    }
    ends.dedup();
    ends.windows(2).map(|pair| pair[1] - pair[0]).collect()
}

/// The scheduler's clock moves by `tick` each time that its own thread reads it.
fn scheduled(kind: &str, tick: Duration, has_stream: bool) -> Vec<usize> {
    let (start, reads, main) = (Instant::now(), AtomicU32::new(0), thread::current().id());
    let mut scheduler = Scheduler::new(generator(kind)).with_clock(move || {
        start + tick * reads.fetch_add(u32::from(thread::current().id() == main), Ordering::Relaxed)
    });
    if has_stream {
        scheduler.submit(stream());
        while !scheduler.step().iter().any(|(_, event)| matches!(event, Event::Text(_))) {}
    }
    let index = scheduler.submit(long());
    slices(kind, index, std::iter::repeat_with(|| scheduler.step()).flatten())
}

#[test]
fn slices_are_short_until_they_have_been_found_cheap() {
    for kind in ["full", "sliding", "recurrent"] {
        assert_eq!(scheduled(kind, Duration::ZERO, true), [4; 400], "{kind}");
        // By this clock a decode takes about as long whatever its size, as on a GPU.
        let slices = scheduled(kind, Duration::from_micros(1), true);
        assert!(slices[0] == 4 && slices.len() < 10, "{kind}: {slices:?}");
    }
}

#[test]
fn a_lone_request_and_a_batch_are_not_cut_by_the_clock() {
    assert_eq!(scheduled("full", Duration::ZERO, false), [512, 512, 512, 64]);
    let mut generator = generator("full");
    let mut batch = generator.batch([stream()]);
    batch.find(|(_, event)| matches!(event, Event::Text(_)));
    let index = batch.push(long());
    assert_eq!(slices("full", index, batch), [511, 511, 511, 67]);
}
