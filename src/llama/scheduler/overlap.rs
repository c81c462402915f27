//! Computes masks while llama.cpp decodes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use super::decode::Row;
use super::workers::{Lane, Workers};
use crate::error::Result;
use crate::matcher::Matcher;

/// Starting and joining a thread takes tens of microseconds, so quicker masks stay on the caller's.
const WORTH_A_THREAD: Duration = Duration::from_micros(150);

/// `prepare` runs in slices of this much work, so that it stops soon after the prompt is decoded.
const PREPARE_SLICE: u64 = 100_000;

/// Decides, step by step, whether the masks get a thread of their own.
pub(in crate::llama) struct Overlap {
    /// Without a spare core, a second thread only stalls llama.cpp's, which wait for each other.
    enabled: bool,
    /// A moving average of one step's masks.
    recent_cost: Duration,
}

impl Overlap {
    pub(in crate::llama) fn new(enabled: bool) -> Self {
        Self { enabled, recent_cost: Duration::ZERO }
    }

    pub(super) fn is_enabled(&self) -> bool {
        self.enabled
    }

    /// Decodes, and leaves each row's turn with its next mask. An error in a mask comes again when its
    /// turn picks a token, and so fails only that turn.
    pub(super) fn compute_masks_during(
        &mut self,
        decode: impl FnOnce() -> Result<()>,
        mut rows: Vec<Row>,
        workers: &mut Workers,
    ) -> Result<Vec<Row>> {
        let has_prompt =
            rows.iter_mut().any(|row| row.is_in_prompt && row.turn.answer_matcher().is_some());
        let is_decoding = Arc::new(AtomicBool::new(true));
        let shared = Arc::clone(&is_decoding);
        let work = move || {
            let start = Instant::now();
            rows.iter_mut().for_each(|row| drop(row.turn.mask()));
            let cost = start.elapsed();
            fill_caches(&mut rows, &shared);
            (rows, cost)
        };
        let decode = || decode().inspect(|()| is_decoding.store(false, Ordering::Relaxed));
        let (rows, cost) = if self.enabled && (has_prompt || self.recent_cost > WORTH_A_THREAD) {
            let pending = workers.run(Lane::Own, work);
            decode()?;
            pending.result()?
        } else {
            // A GPU's decode returns at once, so this order overlaps there without a thread.
            decode()?;
            work()
        };
        if !has_prompt {
            self.recent_cost = (self.recent_cost * 3 + cost) / 4;
        }
        Ok(rows)
    }
}

/// Works out masks for the answers whose prompts are being decoded.
fn fill_caches(rows: &mut [Row], is_decoding: &AtomicBool) {
    let waiting = rows.iter_mut().filter(|row| row.is_in_prompt);
    for matcher in waiting.filter_map(|row| row.turn.answer_matcher()) {
        for _ in 0..Matcher::PREPARE_WORK / PREPARE_SLICE {
            if !is_decoding.load(Ordering::Relaxed) || matcher.prepare(PREPARE_SLICE).is_err() {
                break;
            }
        }
    }
}
