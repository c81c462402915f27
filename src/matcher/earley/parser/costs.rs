//! The length of the cheapest way to finish from a state, by the rules alone.
//!
//! Guards and the Lark lexer may forbid that way, so with them a cost is only a guide for a search.

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Parser;
use super::chart::{ActiveTerminal, ActiveToken, StateId};
use super::contexts::{ContextId, Item};
use super::set_progress::SetProgress;
use crate::error::Result;
use crate::grammar::ir::program::{Cost, NEVER, SetId, Slot, SlotId, SymbolCosts, plus, times};
use crate::matcher::earley::dfa::DfaStateId;
use crate::memory::map_bytes;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unit {
    /// Each byte along the cheapest way lowers the cost by one, so it can guide a search.
    Bytes,
    /// Each terminal is spelled in tokens by itself. A token may span terminals, so the true number
    /// of tokens can be lower, but never higher.
    Tokens,
}

/// What to match next.
#[derive(Clone, Copy)]
pub(crate) enum Next {
    Terminal(ActiveTerminal),
    Token(ActiveToken),
}

/// The costs of one chart in one unit. They are worked out on first use, and extended as it grows.
pub(crate) struct Costs {
    unit: Unit,
    /// Only for [`Unit::Tokens`]. The DFA knows a terminal's length in bytes.
    terminals: FxHashMap<DfaStateId, Cost>,
    symbols: SymbolCosts,
    /// From each slot to the end of its alternative. Empty until first use.
    slots: IndexVec<SlotId, Cost>,
    /// From resuming each context to the end of the text.
    contexts: IndexVec<ContextId, Cost>,
}

impl Costs {
    pub(crate) fn new(unit: Unit) -> Self {
        Self {
            unit,
            terminals: FxHashMap::default(),
            symbols: IndexVec::new(),
            slots: IndexVec::new(),
            contexts: IndexVec::new(),
        }
    }

    /// The cost of finishing from `state`, or [`NEVER`].
    pub(crate) fn of_state(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        if parser.is_accepting(state) {
            return Ok(0);
        }
        Ok(self.cheapest(parser, state)?.map_or(NEVER, |(cost, _)| cost))
    }

    /// The cheapest way to finish from `state` that matches at least one more byte or token: its
    /// cost, and what it matches first.
    pub(crate) fn cheapest(
        &mut self,
        parser: &mut Parser,
        state: StateId,
    ) -> Result<Option<(Cost, Next)>> {
        self.update(parser)?;
        let mut best: Option<(Cost, Next)> = None;
        let mut offer = |cost, next| {
            if cost < best.map_or(NEVER, |(least, _)| least) {
                best = Some((cost, next));
            }
        };
        for &token in parser.chart.tokens(state) {
            offer(plus(1, self.contexts[token.context]), Next::Token(token));
        }
        for index in 0..parser.chart.terminals(state).len() {
            let terminal = parser.chart.terminals(state)[index];
            // If the terminal can end here, what follows it is already among the state's terminals,
            // unless a guard has kept it out. So this way is the one on which the terminal goes on.
            let can_end = parser.shared.dfa.is_accepting(terminal.rest);
            let own = if can_end { 1 } else { self.terminal_cost(parser, terminal.rest)? };
            offer(plus(own, self.contexts[terminal.context]), Next::Terminal(terminal));
        }
        Ok(best)
    }

    /// The cost of finishing this terminal, and then the text.
    pub(crate) fn through(
        &mut self,
        parser: &mut Parser,
        terminal: ActiveTerminal,
    ) -> Result<Cost> {
        self.update(parser)?;
        Ok(plus(self.terminal_cost(parser, terminal.rest)?, self.contexts[terminal.context]))
    }

    fn terminal_cost(&mut self, parser: &mut Parser, rest: DfaStateId) -> Result<Cost> {
        if self.unit == Unit::Bytes {
            return Ok(parser.shared.dfa.shortest_len(rest, &mut parser.fuel)?.min(NEVER - 1));
        }
        if let Some(&known) = self.terminals.get(&rest) {
            return Ok(known);
        }
        let spelled = parser.grammar.trie().spell(&parser.shortest_text(rest)?);
        let cost = spelled.map_or(NEVER, |tokens| tokens.len() as Cost);
        self.terminals.insert(rest, cost);
        Ok(cost)
    }

    fn update(&mut self, parser: &mut Parser) -> Result<()> {
        if self.slots.is_empty() {
            self.price_program(parser)?;
        }
        let known = self.contexts.len();
        if known == parser.chart.contexts().len() {
            return Ok(());
        }
        // Costs that are not final must not outlive an error.
        self.price_contexts(parser).inspect_err(|_| self.contexts.truncate(known))
    }

    fn price_program(&mut self, parser: &mut Parser) -> Result<()> {
        let program = parser.program();
        let mut texts = FxHashMap::default();
        for &slot in &program.slots {
            if let Slot::Text(rx) = slot {
                let Parser { shared, memo, fuel, .. } = parser;
                let start = memo.terminals.start(program, rx, &mut shared.dfa, fuel)?;
                texts.insert(rx, self.terminal_cost(parser, start)?);
            }
        }
        let price = |slot| if let Slot::Text(rx) = slot { texts[&rx] } else { 1 };
        self.symbols = program.symbol_costs(&mut parser.fuel, price)?;
        let mut rest = 0;
        for &slot in program.slots.iter().rev() {
            let step = program.step_cost(slot, &self.symbols, &price);
            rest = if slot == Slot::End { 0 } else { plus(step, rest) };
            self.slots.push(rest);
        }
        self.slots.raw.reverse();
        Ok(())
    }

    /// Prices the contexts that are new. A context's items usually return to older contexts, so one
    /// pass is enough. Under left recursion they may not, and passes repeat until nothing improves.
    fn price_contexts(&mut self, parser: &mut Parser) -> Result<()> {
        let contexts = parser.chart.contexts();
        let new = contexts.ids_from(self.contexts.len());
        self.contexts.resize(contexts.len(), NEVER);
        loop {
            let (mut has_improved, mut refers_to_newer) = (false, false);
            for context in new.clone() {
                let items = contexts.items(context);
                parser.fuel.spend(items.len())?;
                refers_to_newer |= items.iter().any(|item| item.context > context);
                let each = items.iter().map(|&item| self.item_cost(parser, item));
                let cost = each.min().unwrap_or(NEVER);
                has_improved |= cost < std::mem::replace(&mut self.contexts[context], cost);
            }
            if !(has_improved && refers_to_newer) {
                return Ok(());
            }
        }
    }

    fn item_cost(&self, parser: &Parser, item: Item) -> Cost {
        if item == Item::ACCEPT {
            return 0;
        }
        let program = parser.program();
        let progress = |set: SetId| {
            SetProgress::new(&program.sets[set], parser.chart.set_progress(item.progress.set()))
        };
        let own = match program.slots[item.slot] {
            Slot::Loop { body, min, .. } => {
                let turns = times(min.saturating_sub(item.progress.turns()), self.symbols[body]);
                plus(turns, self.slots[item.slot + 1])
            }
            Slot::Choose(set) => progress(set).cost(&self.symbols, true),
            Slot::Took(set, entry) => {
                let mut progress = progress(set);
                progress.take(entry as usize);
                progress.cost(&self.symbols, false)
            }
            _ => self.slots[item.slot],
        };
        plus(own, self.contexts[item.context])
    }

    pub(crate) fn bytes(&self) -> usize {
        let entries = self.symbols.len() + self.slots.len() + self.contexts.len();
        map_bytes(&self.terminals) + entries * size_of::<Cost>()
    }
}
