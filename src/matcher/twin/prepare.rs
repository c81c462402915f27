//! Works out masks before they are asked for, likely states first.
//!
//! A grammar has no end of states, and most are never met: the tenth blank in a row, the third
//! digit of an escape, an array in an array in a value that may be anything. So each gets a price
//! that stands for how surprising it is, and the cheapest is always next. Terminals are followed
//! further by themselves than in each context: scanning is the slow part of a mask, and is shared.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::chart::{ContextId, Contexts, NO_STATE, StateId, Thread};
use super::lexicon::{DEAD, Lex};
use super::runner::Runner;
use super::slices::table_bytes;
use super::trie::Trie;
use crate::error::Result;

/// What costs more than this isn't worth its memory.
const HIGHEST_PRICE: u32 = 250;
/// For coming to a place in the program once more: by another way, and inside itself.
const PER_RETURN: u32 = 4;
const PER_RECURSION: u32 = 130;
/// For all that follows "any other key", where there are named ones.
const FOR_THE_UNNAMED: u32 = 150;
/// For a byte where there is a choice, in a terminal by itself and in a context.
const PER_BYTE_ALONE: u32 = 2;
const PER_BYTE_IN_CONTEXT: u32 = 120;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Task {
    Terminal(Lex),
    State(StateId),
}

/// How a task was come to.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Route {
    price: u32,
    /// The part of the price that all which follows pays too.
    base: u32,
    after_blank: bool,
}

/// Kept in the chart, so that a second call goes on where the first stopped.
#[derive(Default)]
pub(super) struct Frontier {
    met: FxHashSet<Task>,
    /// A state with no others isn't followed further.
    followed: FxHashSet<Thread>,
    queue: BinaryHeap<Reverse<(Route, Task)>>,
    /// By slot, how many states that start there have been met.
    returns: FxHashMap<u32, u32>,
}

impl Frontier {
    fn offer(&mut self, task: Task, route: Route) {
        let is_live = !matches!(task, Task::Terminal(DEAD) | Task::State(NO_STATE));
        // What is too dear counts as met too, or a byte would lead there at its neighbour's price.
        if is_live && self.met.insert(task) && route.price <= HIGHEST_PRICE {
            self.queue.push(Reverse((route, task)));
        }
    }

    pub(super) fn bytes(&self) -> usize {
        (self.met.capacity() + self.followed.capacity()) * 9
            + self.queue.len() * 20
            + table_bytes(&self.returns)
    }
}

impl Runner<'_> {
    /// Goes on until all that is likely is done, or the fuel or `room` is used up.
    pub(super) fn prepare(&mut self, from: StateId, room: usize) -> Result<()> {
        self.offer_start(from, Route::default());
        while self.lexicon.bytes() + self.scans.bytes() + self.chart.bytes() < room
            && let Some(next @ Reverse((route, task))) = self.chart.memo.frontier.queue.pop()
        {
            let done = match task {
                Task::Terminal(lex) => self.prepare_terminal(lex, route),
                Task::State(state) => self.prepare_state(state, route),
            };
            done.inspect_err(|_| self.chart.memo.frontier.queue.push(next))?;
        }
        Ok(())
    }

    /// Offers a state in which terminals begin.
    fn offer_start(&mut self, state: StateId, route: Route) {
        self.chart.memo.frontier.offer(Task::State(state), route);
        for index in (0..self.chart.texts(state).len()).filter(|_| self.program.lexer.is_none()) {
            let terminal = self.chart.texts(state)[index].terminal;
            self.chart.memo.frontier.offer(Task::Terminal(terminal), Route::default());
        }
    }

    fn prepare_terminal(&mut self, lex: Lex, route: Route) -> Result<()> {
        self.lexicon.spend(6)?;
        let scan = self.scans.scan(self.lexicon, self.trie, lex, Trie::ROOT)?;
        self.lexicon.spend(self.scans.exits.merged(self.trie, scan.exits).1)?;
        for (byte, route) in self.priced_bytes(lex, route, PER_BYTE_ALONE) {
            let next = self.lexicon.next(lex, byte)?;
            self.chart.memo.frontier.offer(Task::Terminal(next), route);
        }
        Ok(())
    }

    fn prepare_state(&mut self, state: StateId, route: Route) -> Result<()> {
        self.mask(state)?;
        self.offer_ends(state, route.base)?;
        let threads = self.chart.threads.get(self.chart.state(state).texts);
        let followed = &mut self.chart.memo.frontier.followed;
        let has_news = threads.iter().filter(|&&thread| followed.insert(thread)).count() > 0;
        self.lexicon.spend(threads.len())?;
        if !has_news {
            return Ok(());
        }
        let mut bytes = Vec::new();
        for index in 0..self.chart.texts(state).len() {
            bytes.extend(self.priced_bytes(
                self.chart.texts(state)[index].terminal,
                route,
                PER_BYTE_IN_CONTEXT,
            ));
        }
        bytes.sort_unstable();
        bytes.dedup_by_key(|(byte, _)| *byte);
        for (byte, route) in bytes {
            let next = self.step(state, byte, false)?;
            self.chart.memo.frontier.offer(Task::State(next), route);
        }
        Ok(())
    }

    /// Jumps to the end of each terminal, so that a long one doesn't hide what follows it.
    fn offer_ends(&mut self, state: StateId, base: u32) -> Result<()> {
        let facts = |this: &Self, thread: &Thread| {
            *this.lexicon.regexes.facts(this.lexicon.rx(thread.terminal))
        };
        let has_names = self
            .chart
            .texts(state)
            .iter()
            .map(|thread| facts(self, thread))
            .any(|facts| facts.plain && facts.min_len > 1);
        let texts =
            self.chart.texts(state).iter().map(|thread| (thread.context, facts(self, thread)));
        let mut ends: Vec<_> = texts
            .filter(|(_, facts)| !facts.nullable)
            .map(|(context, facts)| (has_names && !facts.plain, context))
            .collect();
        ends.extend(self.chart.tokens(state).iter().map(|thread| (false, thread.context)));
        ends.sort_unstable();
        for (is_unnamed, context) in ends {
            let next = self.resume(&[context], false)?;
            if !self.chart.memo.frontier.met.contains(&Task::State(next)) {
                let base = if is_unnamed { FOR_THE_UNNAMED } else { base };
                let price = self.repetition_price(context).saturating_add(base);
                self.offer_start(next, Route { price, base, after_blank: false });
            }
        }
        Ok(())
    }

    fn repetition_price(&mut self, context: ContextId) -> u32 {
        let first = |context| self.chart.contexts.items(context).first().copied();
        let callers = std::iter::successors(first(context), |item| {
            first(item.context).filter(|_| item.context != Contexts::TOP)
        });
        let mut slots: Vec<_> = callers.take(64).map(|item| item.slot).collect();
        let returns = self
            .chart
            .memo
            .frontier
            .returns
            .entry(slots.first().copied().unwrap_or(0))
            .or_default();
        *returns += 1;
        slots.sort_unstable();
        let recursions = slots.chunk_by(u32::eq).map(|same| same.len() as u32 - 1).sum::<u32>();
        *returns * PER_RETURN + recursions * PER_RECURSION
    }

    /// A byte for each way on in a terminal that isn't too dear, with the route after it.
    fn priced_bytes(
        &mut self,
        lex: Lex,
        route: Route,
        per_byte: u32,
    ) -> impl Iterator<Item = (u8, Route)> + use<> {
        let alphabet = self.lexicon.alphabet(lex);
        let (examples, is_forced) = (alphabet.examples, alphabet.first.len() == 1);
        let choices = examples.iter().filter(u8::is_ascii_graphic).count() as u32;
        // An escape, a byte beyond ASCII, a new line and a second blank are left for when they come.
        let price = move |byte| match byte {
            _ if is_forced => Some(1),
            b' ' if route.after_blank => None,
            b' ' if choices == 0 => Some(0),
            b'\\' | 0x7F.. | ..b' ' => None,
            _ => Some(per_byte * choices.max(2).ilog2()),
        };
        examples.iter().filter_map(move |byte| {
            let price = Some(route.price + price(byte)?).filter(|&price| price <= HIGHEST_PRICE)?;
            Some((byte, Route { price, after_blank: byte.is_ascii_whitespace(), ..route }))
        })
    }
}
