//! Upper bounds on the ending, which spare the budget from finding one.
//!
//! All start from the cheapest way to finish by the rules. Guards and the Lark lexer may forbid that
//! way, so a program with either adds [`Surcharges`] for the detours. If those can't be bounded, the
//! program has no bounds at all, and each of its masks takes searches.

use index_vec::{IndexVec, index_vec};

use super::finder::spell;
use super::separators::bytes_between_lexemes;
use crate::error::{ErrorKind, Result};
use crate::grammar::ir::program::{Cost, NEVER, Program, Slot, SymbolId, plus, times};
use crate::grammar::ir::regex::LengthBounds;
use crate::matcher::earley::parser::{ActiveTerminal, Costs, Parser, StateId, Surcharges, Unit};
use crate::matcher::earley::unique::{Cursor, Goal, Move, Position, Tracker, UniqueFilter};

/// The bounds for one chart. Each is in tokens.
pub(super) struct Bounds {
    /// Counts a token for each byte. It is loose, but needs neither the DFA nor any spelling.
    rough: Costs,
    /// The most bytes that any terminal of the program needs to be finished.
    longest_completion: Cost,
    /// Spells each terminal.
    close: Costs,
    /// The most bytes that one different choice inside a guarded container adds to its text.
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
        let (program, trie) = (parser.program(), parser.grammar().trie());
        parser.spend(program.rules.regexes.len() / 8)?;
        let lengths =
            program.rules.regexes.length_bounds(|byte| trie.single_bytes().contains(byte));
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

    /// A bound for every state of the chart at once, but for those in a healed output's lead.
    ///
    /// Working out a mask puts in the chart the context of each terminal that one of its tokens ends in.
    /// So this then also holds after any token of that mask.
    #[inline]
    pub(super) fn for_chart(&mut self, parser: &mut Parser) -> Result<Cost> {
        Ok(plus(self.rough.highest_context(parser)?, self.longest_completion))
    }

    pub(super) fn for_state(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        self.close.of_state(parser, state)
    }

    /// A bound on an ending that finishes this terminal first.
    pub(super) fn through(
        &mut self,
        parser: &mut Parser,
        terminal: ActiveTerminal,
    ) -> Result<Cost> {
        self.close.through(parser, terminal)
    }

    /// What to add to each of the above for the entries that the open containers already have. To
    /// differ from those takes at most one detour for each, and no more bytes than the longest has.
    #[inline]
    pub(super) fn for_entries(&self, cursor: &Cursor) -> Cost {
        times(cursor.entries(), self.detour).min(cursor.longest_entry())
    }

    /// The costs by which a context-free program's endings are found, so that they keep to the bounds.
    pub(super) fn close_costs(&mut self) -> &mut Costs {
        &mut self.close
    }

    pub(super) fn bytes(&self) -> usize {
        self.rough.bytes() + self.close.bytes()
    }
}

/// See [`Bounds::detour`]. A choice is another alternative, one more turn of a loop, another entry of a
/// set, or another byte in a terminal.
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

/// Finds what each guarded container costs on top of its rules, by writing one out. Entries that the
/// model writes can each use up only one of those values, and also make one fewer necessary. So the
/// same amount covers a container that is partly written. Gives `false` if a search fails.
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

/// The tokens of an array of scalars, if each item and each comma is spelled by itself. That is how the rules are
/// priced, so the difference is just what the distinct values add.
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
