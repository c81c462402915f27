//! Works out masks before they are asked for.

use std::collections::VecDeque;

use rustc_hash::FxHashSet;

use super::chart::{NO_STATE, StateId};
use super::runner::Runner;
use crate::error::Result;

impl Runner<'_> {
    /// Visits the states that can follow `from`, nearest first, until the fuel or `room` is used.
    pub(super) fn prepare(&mut self, from: StateId, room: usize) -> Result<()> {
        let mut seen = FxHashSet::from_iter([NO_STATE, from]);
        let mut queue = VecDeque::from([from]);
        while let Some(state) = queue.pop_front() {
            if self.lexicon.bytes() + self.scans.bytes() + self.chart.bytes() > room {
                break;
            }
            self.mask(state)?;
            for byte in self.first_bytes(state).iter().filter(u8::is_ascii) {
                let next = self.step(state, byte, false)?;
                queue.extend(seen.insert(next).then_some(next));
            }
        }
        Ok(())
    }
}
