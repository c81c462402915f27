//! Upper bounds on the length of an ending. Where a bound fits, no ending needs to be found.
//!
//! Each bound is the cost of the cheapest ending by the rules, plus [`Surcharges`] if guards or the Lark lexer
//! may forbid that ending. If those have no limit, there are no bounds, and every mask needs searches.

use index_vec::{IndexVec, index_vec};

use super::finder::spell;
use super::separators::bytes_between_lexemes;
use crate::error::{ErrorKind, Result};
use crate::grammar::ir::program::{Cost, NEVER, Program, Slot, SymbolId, plus, times};
use crate::grammar::ir::regex::LengthBounds;
use crate::matcher::earley::parser::{Costs, Parser, Surcharges, Unit};
use crate::matcher::earley::unique::{Cursor, Goal, Move, Position, Tracker, UniqueFilter};

/// The bounds for one chart. Each is in tokens.
pub(super) struct Bounds {
    /// Counts a token for each byte. This is loose, but needs neither the DFA nor the trie.
    rough: Costs,
    /// The most bytes that any terminal of the program needs to be finished.
    longest_completion: Cost,
    /// Counts the tokens that spell each terminal's shortest text. This is tighter and slower. A
    /// context-free program's endings are built from these costs, so they never exceed the bounds.
    pub(super) close: Costs,
    /// The most bytes that one detour adds.
    detour: Cost,
}

impl Bounds {
    /// `None` if the program's endings can't be bounded, or not within the work that one call may do.
    pub(super) fn new(parser: &mut Parser, filter: &mut UniqueFilter) -> Result<Option<Self>> {
        let fuel = parser.fuel().clone();
        let bounds = Self::work_out(parser, filter);
        parser.set_fuel(fuel);
        match bounds {
            Err(error) if error.kind() == ErrorKind::Limit => Ok(None),
            bounds => bounds,
        }
    }

    fn work_out(parser: &mut Parser, filter: &mut UniqueFilter) -> Result<Option<Self>> {
        let (program, trie) = (parser.program(), &parser.grammar().trie);
        parser.spend(program.rules.regexes.len() / 8)?;
        let lengths = program.rules.regexes.length_bounds(|byte| trie.single_bytes.contains(byte));
        let mut surcharges = Surcharges::default();
        if let Some(lexer) = &program.lexer {
            let Some(bytes) = bytes_between_lexemes(parser, lexer)? else { return Ok(None) };
            surcharges.after_terminal = bytes;
        }
        let mut detour = 0;
        if program.has_guards {
            detour = longest_detour(parser, &lengths)?;
            if detour == NEVER || !price_guards(parser, filter, &mut surcharges)? {
                return Ok(None);
            }
            // The open entry may need one detour, and so may an entry that the next token opens.
            surcharges.open_guard = plus(surcharges.open_guard, times(2, detour));
        }

        let longest = program.text_terminals().map(|rx| lengths[rx.0 as usize].completion).max();
        let shortest = lengths.iter().map(|bounds| bounds.shortest).collect();
        Ok(Some(Self {
            longest_completion: plus(longest.unwrap_or(0).max(1), surcharges.after_terminal),
            rough: Costs::with_surcharges(Unit::MostBytes(shortest), surcharges.clone()),
            close: Costs::with_surcharges(Unit::Tokens, surcharges),
            detour,
        }))
    }

    /// One bound for all states of the chart, except those inside a lead. Computing a mask adds to the chart
    /// every context that its tokens can reach, so the bound then also holds after each of those tokens.
    #[inline]
    pub(super) fn for_chart(&mut self, parser: &mut Parser) -> Result<Cost> {
        Ok(plus(self.rough.highest_context(parser)?, self.longest_completion))
    }

    /// What to add to any bound so that the open entry can differ from the finished ones. That takes at most
    /// one detour for each finished entry, and no more bytes than the longest entry has.
    #[inline]
    pub(super) fn for_entries(&self, cursor: &Cursor) -> Cost {
        times(cursor.entries(), self.detour).min(cursor.longest_entry())
    }

    pub(super) fn bytes(&self) -> usize {
        self.rough.bytes() + self.close.bytes()
    }
}

/// A detour is another alternative, one more turn of a loop, another entry of a set or another byte in a terminal.
fn longest_detour(parser: &mut Parser, lengths: &[LengthBounds]) -> Result<Cost> {
    let program = parser.program();
    let price = |slot| match slot {
        Slot::Text(rx) => lengths[rx.0 as usize].shortest,
        Slot::Token(_) => 1,
        _ => 0,
    };
    let costs = program.symbol_costs(parser.fuel(), price)?;
    let mut pending = guarded_symbols(program);
    let mut is_seen: IndexVec<SymbolId, bool> = index_vec![false; program.symbols.len()];
    let mut longest = 0;
    while let Some(symbol) = pending.pop() {
        if std::mem::replace(&mut is_seen[symbol], true) {
            continue;
        }
        program.for_each_callee(symbol, |callee| pending.push(callee));
        for &start in program.alternatives(symbol) {
            let cost = program.cost_from(start, &costs, &price);
            let choice = |step| match step {
                Slot::Text(rx) => lengths[rx.0 as usize].completion,
                Slot::Loop { body, .. } => costs[body],
                Slot::Open(set) => {
                    let set = &program.sets[set];
                    let entry = set.entries.iter().map(|entry| costs[entry.symbol]).max();
                    plus(entry.unwrap_or(0), costs[set.separator])
                }
                _ => 0,
            };
            let own = if cost == NEVER { NEVER } else { cost - costs[symbol] };
            longest = program.steps(start).map(choice).fold(longest.max(own), Cost::max);
        }
    }
    Ok(longest)
}

/// Sets each guarded container's surcharge, by generating one with distinct entries. Gives `false` if that
/// fails. The surcharge also covers a partly written container: each entry that the model writes uses up at
/// most one of the generated values, and leaves one entry fewer to write.
fn price_guards(
    parser: &mut Parser,
    filter: &mut UniqueFilter,
    surcharges: &mut Surcharges,
) -> Result<bool> {
    let program = parser.program();
    let entries = program.symbol_costs(parser.fuel(), |slot| Cost::from(slot == Slot::Fresh))?;
    let mut plain = Costs::new(Unit::Tokens);
    for symbol in guarded_symbols(program) {
        // One entry can't repeat anything.
        if entries[symbol] <= 1 || entries[symbol] == NEVER {
            continue;
        }
        let start = Position { state: parser.start_of(symbol)?, cursor: Cursor::default() };
        let mut tracker = Tracker::default();
        let mut filter = filter.with_tracker(&mut tracker);
        let Some(moves) = filter.search(parser, start, Goal::End)? else { return Ok(false) };
        let Some(tokens) = spell(parser, &moves)? else { return Ok(false) };
        let more_bytes =
            (moves.len() as Cost).saturating_sub(filter.distance(parser, start.state)?);
        // Another search may come upon somewhat longer values.
        let mut extra = times(2, more_bytes).min(times(3, tokens.len() as Cost) / 2);
        if let Some(tokens) = tokens_item_by_item(parser, &moves)? {
            let more_tokens = tokens.saturating_sub(plain.of_state(parser, start.state)?);
            extra = extra.min(times(3, more_tokens) / 2);
        }
        surcharges.guards.insert(symbol, extra);
        surcharges.open_guard = surcharges.open_guard.max(extra);
    }
    Ok(true)
}

/// Counts the tokens of an array of scalars, spelling each item and comma separately as [`Unit::Tokens`] does.
/// The two counts then differ only by what the distinct values add.
fn tokens_item_by_item(parser: &mut Parser, moves: &[Move]) -> Result<Option<Cost>> {
    let [Move::Byte(b'['), items @ .., Move::Byte(b']')] = moves else { return Ok(None) };
    if items.iter().any(|step| matches!(step, Move::Byte(b'[' | b'{'))) {
        return Ok(None);
    }
    let mut tokens = 1;
    for item in items.split(|&step| step == Move::Byte(b',')) {
        let Some(spelled) = spell(parser, item)? else { return Ok(None) };
        tokens += spelled.len() as Cost + 1;
    }
    Ok(Some(tokens))
}

fn guarded_symbols(program: &Program) -> Vec<SymbolId> {
    program.symbols.indices().filter(|&symbol| program.symbols[symbol].guarded).collect()
}
