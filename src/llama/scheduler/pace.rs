//! How many tokens of prompts a decode may take while other requests are generating.
//!
//! Those requests get one token from each decode, however long it takes. A full batch of a prompt takes as long as
//! hundreds of their steps on a CPU, but only a few on a GPU. So prompts are cut into *slices* by the measured times.

use std::time::Duration;

/// A decode with a slice should take as long as this many without one. That is half of the longest gap that a stream
/// should see, since times vary, and a token costs more the later it comes in a prompt.
const STEPS_PER_SLICE: u32 = 15;

/// The least that a slice may have, and what the first has. Late in a long context, one token can cost several steps.
const SHORTEST_SLICE: usize = 4;

/// Forced text seldom has more tokens than this.
const LONGEST_STEP: usize = 16;

/// What a decode has, so far or in all.
#[derive(Clone, Copy, Default)]
pub(super) struct Load {
    /// The requests that only go on generating.
    pub(super) streams: usize,
    /// The tokens of the others.
    pub(super) prompt_tokens: usize,
    /// The guessed tokens of all.
    pub(super) guessed: usize,
}

/// Whether a request that is generating has so many tokens to decode that they count as a prompt. It may have lost
/// its slot, or gone far back.
pub(super) fn is_like_a_prompt(tokens: usize) -> bool {
    tokens > LONGEST_STEP
}

#[derive(Default)]
pub(super) struct Pace {
    /// The streams and the time of the latest *step*, which is a decode with no slice.
    step: Option<(usize, Duration)>,
    /// The tokens and the time of the latest decode, if it had a slice. An earlier prompt's would mislead, since the
    /// next may start much later in its context.
    slice: Option<(usize, Duration)>,
}

impl Pace {
    /// How many more tokens of prompts a decode may take.
    pub(super) fn room(&self, load: Load) -> usize {
        let slice = match (self.step, self.slice) {
            (Some((_, step)), Some((tokens, time))) => {
                let aim = (step * STEPS_PER_SLICE).as_nanos();
                usize::try_from(aim * tokens as u128 / time.as_nanos().max(1)).unwrap_or(usize::MAX)
            }
            _ => 0,
        };
        slice.max(SHORTEST_SLICE).saturating_sub(load.prompt_tokens)
    }

    /// Whether new prompts should wait for a step to be measured: there has been none, or a quarter of its streams
    /// have ended since, so that a step is now quicker.
    pub(super) fn needs_a_step(&self, load: Load) -> bool {
        load.streams > 0 && self.step.is_none_or(|(streams, _)| load.streams * 4 <= streams * 3)
    }

    pub(super) fn record(&mut self, load: Load, time: Duration) {
        self.slice = (load.prompt_tokens > 0).then_some((load.prompt_tokens, time));
        if self.slice.is_none() {
            // It rises slowly, so that one step that was held up doesn't allow a long slice.
            let most =
                self.step.map_or(time, |(_, step)| step + step / 4 + Duration::from_micros(1));
            self.step = Some((load.streams, time.min(most)));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const STEP: Load = Load { streams: 1, prompt_tokens: 0, guessed: 0 };

    /// Decodes a prompt of 1,600 tokens beside a stream whose step takes a millisecond. Gives each decode's time in
    /// steps. `cost` has the steps that a token adds at a position.
    fn gaps(pace: &mut Pace, cost: impl Fn(usize) -> f64) -> Vec<f64> {
        let (mut decoded, mut gaps) = (0, Vec::new());
        while decoded < 1600 {
            let tokens = pace.room(STEP).min(512).min(1600 - decoded);
            let gap = 1.0 + (decoded..decoded + tokens).map(&cost).sum::<f64>();
            pace.record(
                Load { prompt_tokens: tokens, ..STEP },
                Duration::from_secs_f64(gap / 1000.0),
            );
            gaps.push(gap);
            decoded += tokens;
        }
        gaps
    }

    #[test]
    fn no_gap_is_over_30_steps_and_few_are_far_shorter() {
        let costs: [fn(usize) -> f64; 4] =
            [|_| 1.0, |_| 0.3, |at| 0.3 + at as f64 / 500.0, |_| 0.005];
        let mut pace = Pace::default();
        for cost in costs.into_iter().cycle().take(8) {
            // The last step was held up.
            [1, 1, 1, 50].into_iter().for_each(|ms| pace.record(STEP, Duration::from_millis(ms)));
            let gaps = gaps(&mut pace, cost);
            assert!(gaps.iter().all(|&gap| gap <= 30.0), "{gaps:?}");
            assert!(gaps.iter().filter(|&&gap| gap < 10.0).count() <= 5, "{gaps:?}");
        }
    }

    #[test]
    fn a_step_is_measured_again_once_streams_have_ended() {
        let mut pace = Pace::default();
        let needs =
            |pace: &Pace| [0, 6, 7, 9].map(|streams| pace.needs_a_step(Load { streams, ..STEP }));
        assert_eq!(needs(&pace), [false, true, true, true]);
        pace.record(Load { streams: 8, ..STEP }, Duration::from_millis(4));
        assert_eq!(needs(&pace), [false, true, false, false]);
    }
}
