//! Works out masks before they are asked for, likely states first.
//!
//! A grammar has infinitely many states, and a model reaches few of them. It seldom writes a tenth
//! space in a row, the third digit of an escape, or an array in an array in a value that may be
//! anything. So each state gets a *price* that stands for how unlikely it is, and the search always
//! visits the cheapest one next. The prices were tuned on real schemas, and affect only speed.
//!
//! A terminal's DFA states are also visited by themselves, at lower prices than inside a parser state.
//! Scanning is the slow part of a mask, and a scan serves every context.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Parser;
use super::chart::{ActiveTerminal, StateId};
use super::contexts::{ContextId, Item};
use crate::error::Result;
use crate::grammar::ir::program::SlotId;
use crate::matcher::earley::dfa::DfaStateId;
use crate::matcher::earley::trie::Trie;
use crate::memory::{map_bytes, set_bytes};

/// A target with a higher price is too unlikely to be worth its memory.
const HIGHEST_PRICE: u32 = 250;
/// Added for each earlier visit to the same slot of the program, in whatever context.
const PER_REVISIT: u32 = 4;
/// Added for each level at which a rule is nested in itself.
const PER_RECURSION: u32 = 130;
/// The least price of all that follows "any other key", in an object that has named keys.
const AFTER_UNNAMED_KEY: u32 = 150;
/// Added for each bit of choice in a byte: in a terminal by itself, and in a parser state.
const PER_BIT_IN_TERMINAL: u32 = 2;
const PER_BIT_IN_STATE: u32 = 120;
/// How many enclosing rules to look at for recursion.
const MOST_CALLERS: usize = 64;

/// Something to compute ahead of time.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Target {
    Scan(DfaStateId),
    Mask(StateId),
}

/// What the path to a target has cost.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Path {
    price: u32,
    /// The part of the price that carries over past the end of the current terminal.
    base: u32,
    ends_in_space: bool,
}

/// The state of the search. It is kept with the chart, so a second call goes on where the first stopped.
#[derive(Default)]
pub(crate) struct Frontier {
    offered: FxHashSet<Target>,
    /// The terminals whose bytes have been tried. A state with no others isn't followed byte by byte.
    followed: FxHashSet<ActiveTerminal>,
    queue: BinaryHeap<Reverse<(Path, Target)>>,
    visits: FxHashMap<SlotId, u32>,
}

impl Frontier {
    /// Prepares the states that can follow `from`. It stops when all likely ones are done, when the
    /// parser's fuel runs out, or when the cache holds `room` bytes.
    pub(crate) fn run(&mut self, parser: &mut Parser, from: StateId, room: usize) -> Result<()> {
        self.offer_with_terminals(parser, from, Path::default());
        while parser.bytes() + self.bytes() < room
            && let Some(entry @ Reverse((path, target))) = self.queue.pop()
        {
            let done = match target {
                Target::Scan(rest) => self.prepare_scan(parser, rest, path),
                Target::Mask(state) => self.prepare_mask(parser, state, path),
            };
            done.inspect_err(|_| self.queue.push(entry))?;
        }
        Ok(())
    }

    fn offer(&mut self, target: Target, path: Path) {
        if target == Target::Scan(DfaStateId::DEAD) || target == Target::Mask(StateId::DEAD) {
            return;
        }
        // A target that is too dear is still marked, so that it can't come back at a lower price by
        // way of one byte from a neighbouring state.
        if self.offered.insert(target) && path.price <= HIGHEST_PRICE {
            self.queue.push(Reverse((path, target)));
        }
    }

    /// Offers a state in which terminals begin, and each of those terminals by itself.
    fn offer_with_terminals(&mut self, parser: &Parser, state: StateId, path: Path) {
        self.offer(Target::Mask(state), path);
        // Masks under the Lark lexer don't use scans.
        if parser.program().lexer.is_none() {
            for terminal in parser.chart.terminals(state) {
                self.offer(Target::Scan(terminal.rest), Path::default());
            }
        }
    }

    fn prepare_scan(&mut self, parser: &mut Parser, rest: DfaStateId, path: Path) -> Result<()> {
        parser.spend(6)?;
        let scan = parser.scanner().scan(rest, Trie::ROOT)?;
        let Parser { grammar, shared, fuel, .. } = parser;
        shared.scans.boundaries.merge(&grammar.trie, scan.boundaries, fuel);
        for (byte, path) in likely_bytes(parser, rest, path, PER_BIT_IN_TERMINAL) {
            let next = parser.shared.dfa.next(rest, byte, &mut parser.fuel)?;
            self.offer(Target::Scan(next), path);
        }
        Ok(())
    }

    fn prepare_mask(&mut self, parser: &mut Parser, state: StateId, path: Path) -> Result<()> {
        parser.mask(state)?;
        self.offer_after_terminals(parser, state, path.base)?;
        let terminals = parser.chart.terminals(state).to_vec();
        parser.spend(terminals.len())?;
        let followed_before = self.followed.len();
        self.followed.extend(&terminals);
        if self.followed.len() == followed_before {
            return Ok(());
        }
        let mut bytes = Vec::new();
        for terminal in terminals {
            bytes.extend(likely_bytes(parser, terminal.rest, path, PER_BIT_IN_STATE));
        }
        bytes.sort_unstable();
        bytes.dedup_by_key(|(byte, _)| *byte);
        for (byte, path) in bytes {
            self.offer(Target::Mask(parser.step(state, byte, false)?), path);
        }
        Ok(())
    }

    /// Offers the state after each whole terminal. Byte by byte, a long terminal would cost so much
    /// that nothing after it would be reached.
    fn offer_after_terminals(
        &mut self,
        parser: &mut Parser,
        state: StateId,
        base: u32,
    ) -> Result<()> {
        let terminals = parser.chart.terminals(state).iter();
        let terminals = terminals.map(|it| (it.context, *parser.shared.dfa.facts(it.rest)));
        // A named key is a literal, and "any other key" is a difference, which isn't plain.
        let has_names = terminals.clone().any(|(_, facts)| facts.plain && facts.min_len > 1);
        let mut ends: Vec<_> = terminals
            .filter(|(_, facts)| !facts.nullable)
            .map(|(context, facts)| (has_names && !facts.plain, context))
            .collect();
        ends.extend(parser.chart.tokens(state).iter().map(|token| (false, token.context)));
        ends.sort_unstable();
        for (is_unnamed_key, context) in ends {
            let next = parser.resume(&[context], false)?;
            if !self.offered.contains(&Target::Mask(next)) {
                let base = if is_unnamed_key { AFTER_UNNAMED_KEY } else { base };
                let price = self.repetition_price(parser, context).saturating_add(base);
                self.offer_with_terminals(parser, next, Path { price, base, ends_in_space: false });
            }
        }
        Ok(())
    }

    /// The price for coming back to the slot where `context` resumes, and for recursion around it.
    fn repetition_price(&mut self, parser: &Parser, context: ContextId) -> u32 {
        let first_item = |context| parser.chart.contexts.items(context).first().copied();
        let caller = |item: &Item| match item.context {
            ContextId::TOP => None,
            context => first_item(context),
        };
        let callers = std::iter::successors(first_item(context), caller).take(MOST_CALLERS);
        let mut slots: Vec<_> = callers.map(|item| item.slot).collect();
        let Some(&own_slot) = slots.first() else { return 0 };
        let visits = self.visits.entry(own_slot).or_default();
        *visits += 1;
        slots.sort_unstable();
        let recursions: usize = slots.chunk_by(SlotId::eq).map(|same| same.len() - 1).sum();
        *visits * PER_REVISIT + recursions as u32 * PER_RECURSION
    }

    pub(crate) fn bytes(&self) -> usize {
        set_bytes(&self.offered)
            + set_bytes(&self.followed)
            + size_of_val(self.queue.as_slice())
            + map_bytes(&self.visits)
    }
}

/// One byte for each likely way to go on in a terminal, with the path after that byte.
fn likely_bytes(
    parser: &mut Parser,
    rest: DfaStateId,
    path: Path,
    per_bit: u32,
) -> impl Iterator<Item = (u8, Path)> + use<> {
    let dfa = &mut parser.shared.dfa;
    let (examples, is_forced) = (dfa.example_bytes(rest), dfa.first_bytes(rest).len() == 1);
    let choices = examples.iter().filter(u8::is_ascii_graphic).count() as u32;
    // A second space, an escape, a byte beyond ASCII and a control character count as unlikely.
    let price = move |byte| match byte {
        _ if is_forced => Some(1),
        b' ' if path.ends_in_space => None,
        b' ' if choices == 0 => Some(0),
        b'\\' | 0x7F.. | ..b' ' => None,
        _ => Some(per_bit * choices.max(2).ilog2()),
    };
    examples.iter().filter_map(move |byte| {
        let price = path.price + price(byte)?;
        let path = Path { price, ends_in_space: byte.is_ascii_whitespace(), ..path };
        (price <= HIGHEST_PRICE).then_some((byte, path))
    })
}
