//! Computes masks while llama.cpp decodes.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use super::context::Context;
use super::sequence::Sequence;
use crate::error::Result;
use crate::matcher::Matcher;

/// Starting and joining a thread takes tens of microseconds, so quicker masks stay on the caller's.
const WORTH_A_THREAD: Duration = Duration::from_micros(150);

/// `prepare` runs in slices of this much work, so that it stops soon after the prompt is decoded.
const PREPARE_SLICE: u64 = 100_000;

/// Decides, step by step, whether the masks get a thread of their own.
pub(super) struct Overlap {
    /// Without a spare core, a second thread only stalls llama.cpp's, which wait for each other.
    enabled: bool,
    /// A moving average of one step's masks.
    recent_cost: Duration,
}

impl Overlap {
    pub(super) fn new(enabled: bool) -> Self {
        Self { enabled, recent_cost: Duration::ZERO }
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Decodes the batch, and leaves each sequence's matcher with its next mask. An error in a mask
    /// comes again when that sequence asks for it, and so fails only that sequence.
    pub(super) fn decode(
        &mut self,
        context: &mut Context,
        sequences: &mut [&mut Sequence],
    ) -> Result<()> {
        let decoding = AtomicBool::new(true);
        let has_prompt =
            sequences.iter_mut().any(|one| !one.has_sampled() && one.constraint.answer().is_some());
        let mut decode = || {
            let (start, decoded) = (Instant::now(), context.decode());
            (decoded, start.elapsed(), Instant::now())
        };
        let ((decoded, decode_time, decoded_at), cost) =
            if self.enabled && (has_prompt || self.recent_cost > WORTH_A_THREAD) {
                thread::scope(|scope| {
                    let worker = thread::Builder::new().spawn_scoped(scope, || {
                        let cost = compute_masks(sequences);
                        prepare(sequences, &decoding);
                        cost
                    });
                    let decoded = decode();
                    decoding.store(false, Ordering::Relaxed);
                    let join = |worker: thread::ScopedJoinHandle<'_, _>| {
                        worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                    };
                    (decoded, worker.map(join).unwrap_or_default())
                })
            } else {
                // A GPU's decode returns at once, so this order overlaps there without a thread.
                (decode(), compute_masks(sequences))
            };
        if !has_prompt {
            self.recent_cost = (self.recent_cost * 3 + cost) / 4;
        }
        let (waited, share) = (decoded_at.elapsed(), decode_time / sequences.len() as u32);
        for sequence in sequences {
            sequence.charge(waited);
            sequence.result.timings.decode += share;
        }
        decoded
    }
}

fn compute_masks(sequences: &mut [&mut Sequence]) -> Duration {
    let start = Instant::now();
    sequences.iter_mut().for_each(|sequence| drop(sequence.mask()));
    start.elapsed()
}

/// Fills the caches for the answers whose prompts are being decoded.
fn prepare(sequences: &mut [&mut Sequence], decoding: &AtomicBool) {
    let waiting = sequences.iter_mut().filter(|sequence| !sequence.has_sampled());
    for matcher in waiting.filter_map(|sequence| sequence.constraint.answer()) {
        for _ in 0..Matcher::PREPARE_WORK / PREPARE_SLICE {
            if !decoding.load(Ordering::Relaxed) || matcher.prepare(PREPARE_SLICE).is_err() {
                break;
            }
        }
    }
}
