//! Works out masks before they are asked for, likely states first.
//!
//! A grammar has no end of states, and most are never met: the tenth blank in a row, the third
//! digit of an escape, an array in an array in a value that may be anything. So each state gets a
//! price that stands for how surprising it is, and the cheapest is always next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::byte_set::ByteSet;
use super::chart::{NO_STATE, StateId, contexts_of};
use super::runner::Runner;
use super::slices::table_bytes;
use crate::error::Result;

/// States that cost more than this aren't worth their memory.
const HIGHEST_PRICE: u32 = 160;
/// What it adds to come to a place in the program once more, by another way.
const PER_RETURN: u32 = 3;
const PER_BYTE: u32 = 2;
const PER_ESCAPE: u32 = 70;
const PER_LINE_OR_SECOND_BLANK: u32 = 40;

/// Kept in the chart, so that a second call goes on where the first stopped.
#[derive(Default)]
pub(super) struct Frontier {
    met: FxHashSet<StateId>,
    /// Each state with its price, and whether a blank led to it.
    queue: BinaryHeap<Reverse<(u32, StateId, bool)>>,
    /// By slot, how many states that start there have been met.
    returns: FxHashMap<u32, u32>,
}

impl Frontier {
    fn offer(&mut self, state: StateId, price: u32, after_blank: bool) {
        if state != NO_STATE && price <= HIGHEST_PRICE && self.met.insert(state) {
            self.queue.push(Reverse((price, state, after_blank)));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.met.capacity() * 5 + self.queue.len() * 12 + table_bytes(&self.returns)
    }
}

impl Runner<'_> {
    /// Goes on until all likely states are done, or the fuel or `room` is used up.
    pub(super) fn prepare(&mut self, from: StateId, room: usize) -> Result<()> {
        self.chart.memo.frontier.offer(from, 0, false);
        while self.lexicon.bytes() + self.scans.bytes() + self.chart.bytes() < room
            && let Some(next @ Reverse((price, state, after_blank))) =
                self.chart.memo.frontier.queue.pop()
        {
            let visited = self
                .mask(state)
                .and_then(|_| self.offer_ends(state))
                .and_then(|()| self.offer_bytes(state, price, after_blank));
            visited.inspect_err(|_| self.chart.memo.frontier.queue.push(next))?;
        }
        Ok(())
    }

    /// Jumps to the end of each terminal, so that a long one doesn't hide what follows it.
    fn offer_ends(&mut self, state: StateId) -> Result<()> {
        let can_go_on =
            |thread: &&super::chart::Thread| !self.lexicon.is_accepting(thread.terminal);
        for context in contexts_of(
            self.chart.texts(state).iter().filter(can_go_on).chain(self.chart.tokens(state)),
        ) {
            let next = self.resume(&[context], false)?;
            let slot = self.chart.contexts.items(context).first().map_or(0, |item| item.slot);
            let frontier = &mut self.chart.memo.frontier;
            if !frontier.met.contains(&next) {
                let returns = frontier.returns.entry(slot).or_default();
                *returns += 1;
                let price = (*returns - 1).saturating_mul(PER_RETURN);
                frontier.offer(next, price, false);
            }
        }
        Ok(())
    }

    fn offer_bytes(&mut self, state: StateId, price: u32, after_blank: bool) -> Result<()> {
        let each = self
            .chart
            .texts(state)
            .iter()
            .map(|thread| self.lexicon.alphabet(thread.terminal).examples);
        for byte in each.fold(ByteSet::EMPTY, ByteSet::union).iter() {
            let is_blank = matches!(byte, b' ' | b'\n');
            let price = price
                + match byte {
                    b'\\' | 0x80.. => PER_ESCAPE,
                    b' ' if !after_blank => 0,
                    b' ' | b'\n' => PER_LINE_OR_SECOND_BLANK,
                    _ => PER_BYTE,
                };
            if price <= HIGHEST_PRICE {
                let next = self.step(state, byte, false)?;
                self.chart.memo.frontier.offer(next, price, is_blank);
            }
        }
        Ok(())
    }
}
