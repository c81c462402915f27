//! Works out masks before they are asked for, likely states first.
//!
//! A grammar has no end of states, and most are never met: the tenth blank in a row, the third
//! digit of an escape, an array in an array in a value that may be anything. So each gets a price
//! that stands for how surprising it is, and the cheapest is always next. Terminals are followed
//! further by themselves than in each context: scanning is the slow part of a mask, and is shared.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{NO_STATE, StateId, Thread, contexts_of};
use super::lexicon::{DEAD, Lex};
use super::runner::Runner;
use super::slices::table_bytes;
use super::trie::Trie;
use crate::error::Result;

/// What costs more than this isn't worth its memory.
const HIGHEST_PRICE: u32 = 250;
/// For coming to a place in the program once more, by another way.
const PER_RETURN: u32 = 12;
/// For a byte where there is a choice, in a terminal by itself and in a context.
const PER_BYTE_ALONE: u32 = 3;
const PER_BYTE_IN_CONTEXT: u32 = 20;
/// More for an escape, a byte beyond ASCII, a new line, or a second blank.
const PER_ODD_BYTE: u32 = 220;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Task {
    Terminal(Lex),
    State(StateId),
}

/// Kept in the chart, so that a second call goes on where the first stopped.
#[derive(Default)]
pub(super) struct Frontier {
    met: FxHashSet<Task>,
    /// Each task with its price, and whether a blank led to it.
    queue: BinaryHeap<Reverse<(u32, Task, bool)>>,
    /// By slot, how many states that start there have been met.
    returns: FxHashMap<u32, u32>,
}

impl Frontier {
    fn offer(&mut self, task: Task, price: u32, after_blank: bool) {
        let is_live = !matches!(task, Task::Terminal(DEAD) | Task::State(NO_STATE));
        // What is too dear counts as met too, or a byte would lead there at its neighbour's price.
        if is_live && self.met.insert(task) && price <= HIGHEST_PRICE {
            self.queue.push(Reverse((price, task, after_blank)));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.met.capacity() * 9 + self.queue.len() * 16 + table_bytes(&self.returns)
    }
}

impl Runner<'_> {
    /// Goes on until all that is likely is done, or the fuel or `room` is used up.
    pub(super) fn prepare(&mut self, from: StateId, room: usize) -> Result<()> {
        self.offer_start(from, 0);
        while self.lexicon.bytes() + self.scans.bytes() + self.chart.bytes() < room
            && let Some(next @ Reverse((price, task, after_blank))) =
                self.chart.memo.frontier.queue.pop()
        {
            let done = match task {
                Task::Terminal(lex) => self.prepare_terminal(lex, price, after_blank),
                Task::State(state) => self.prepare_state(state, price, after_blank),
            };
            done.inspect_err(|_| self.chart.memo.frontier.queue.push(next))?;
        }
        Ok(())
    }

    /// Offers a state in which terminals begin.
    fn offer_start(&mut self, state: StateId, price: u32) {
        self.chart.memo.frontier.offer(Task::State(state), price, false);
        for index in (0..self.chart.texts(state).len()).filter(|_| self.program.lexer.is_none()) {
            let terminal = self.chart.texts(state)[index].terminal;
            self.chart.memo.frontier.offer(Task::Terminal(terminal), 0, false);
        }
    }

    fn prepare_terminal(&mut self, lex: Lex, price: u32, after_blank: bool) -> Result<()> {
        self.lexicon.spend(6)?;
        let scan = self.scans.scan(self.lexicon, self.trie, lex, Trie::ROOT)?;
        self.lexicon.spend(self.scans.exits.merged(self.trie, scan.exits).1)?;
        for (byte, price) in self.priced_bytes(lex, price, PER_BYTE_ALONE, after_blank) {
            let next = self.lexicon.next(lex, byte)?;
            self.chart.memo.frontier.offer(Task::Terminal(next), price, byte.is_ascii_whitespace());
        }
        Ok(())
    }

    fn prepare_state(&mut self, state: StateId, price: u32, after_blank: bool) -> Result<()> {
        self.mask(state)?;
        self.offer_ends(state)?;
        let mut bytes = Vec::new();
        for index in 0..self.chart.texts(state).len() {
            bytes.extend(self.priced_bytes(
                self.chart.texts(state)[index].terminal,
                price,
                PER_BYTE_IN_CONTEXT,
                after_blank,
            ));
        }
        bytes.sort_unstable();
        bytes.dedup_by_key(|(byte, _)| *byte);
        for (byte, price) in bytes {
            let next = self.step(state, byte, false)?;
            self.chart.memo.frontier.offer(Task::State(next), price, byte.is_ascii_whitespace());
        }
        Ok(())
    }

    /// Jumps to the end of each terminal, so that a long one doesn't hide what follows it.
    fn offer_ends(&mut self, state: StateId) -> Result<()> {
        let must_go_on = |thread: &&Thread| !self.lexicon.is_accepting(thread.terminal);
        for context in contexts_of(
            self.chart.texts(state).iter().filter(must_go_on).chain(self.chart.tokens(state)),
        ) {
            let next = self.resume(&[context], false)?;
            if !self.chart.memo.frontier.met.contains(&Task::State(next)) {
                let slot = self.chart.contexts.items(context).first().map_or(0, |item| item.slot);
                let returns = self.chart.memo.frontier.returns.entry(slot).or_default();
                let price = std::mem::replace(returns, *returns + 1).saturating_mul(PER_RETURN);
                self.offer_start(next, price);
            }
        }
        Ok(())
    }

    /// A byte for each way on in a terminal, with the price after it.
    fn priced_bytes(
        &mut self,
        lex: Lex,
        price: u32,
        per_byte: u32,
        after_blank: bool,
    ) -> impl Iterator<Item = (u8, u32)> + use<> {
        let examples = self.lexicon.alphabet(lex).examples;
        let choices = examples.iter().filter(u8::is_ascii_graphic).count() as u32;
        let is_forced = self.lexicon.alphabet(lex).first.len() == 1;
        let priced = examples.iter().map(move |byte| match byte {
            b'!'..=b'~' if is_forced => (byte, price + 1),
            b' ' if !after_blank && choices == 0 => (byte, price),
            b'\\' | 0x7F.. | ..b' ' => (byte, price + PER_ODD_BYTE),
            b' ' if after_blank => (byte, price + PER_ODD_BYTE),
            _ => (byte, price + per_byte * choices.max(2).ilog2()),
        });
        priced.filter(|&(_, price)| price <= HIGHEST_PRICE)
    }
}
