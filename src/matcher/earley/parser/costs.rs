//! The length of the cheapest way to finish from a state, by the rules alone.
//!
//! Guards and the Lark lexer may forbid that way. With them a cost is only a guide for a search, unless
//! it includes [`Surcharges`].

use index_vec::IndexVec;
use rustc_hash::FxHashMap;

use super::Parser;
use super::chart::{ActiveTerminal, ActiveToken, StateId};
use super::contexts::{ContextId, Item};
use super::set_progress::SetProgress;
use crate::error::Result;
use crate::grammar::ir::program::{
    Cost, NEVER, SetId, Slot, SlotId, SymbolCosts, SymbolId, plus, times,
};
use crate::matcher::earley::dfa::{DfaStateId, PIECE_BYTES};
use crate::memory::map_bytes;

pub(crate) enum Unit {
    /// Each byte along the cheapest way lowers the cost by one, so it can guide a search.
    Bytes,
    /// Each terminal is spelled in tokens by itself. A token may span terminals, so the true number
    /// of tokens can be lower, but never higher.
    Tokens,
    /// Upper bounds on the bytes, given for each expression of the program. This needs no DFA states,
    /// so it prices only contexts.
    MostBytes(Vec<Cost>),
}

/// What the detours that guards and the Lark lexer force may add to the cost by the rules.
#[derive(Clone, Default)]
pub(crate) struct Surcharges {
    pub(crate) after_terminal: Cost,
    /// For a guarded container that is still to come.
    pub(crate) guards: FxHashMap<SymbolId, Cost>,
    /// For each guarded container that is open.
    pub(crate) open_guard: Cost,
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
    surcharges: Surcharges,
    /// Only for [`Unit::Tokens`]. The DFA knows a terminal's length in bytes.
    terminals: FxHashMap<DfaStateId, Cost>,
    /// The same by text. The states of a long repetition have few different pieces.
    pieces: FxHashMap<Vec<u8>, Cost>,
    symbols: SymbolCosts,
    /// From each slot to the end of its alternative. Empty until first use.
    slots: IndexVec<SlotId, Cost>,
    /// From resuming each context to the end of the text.
    contexts: IndexVec<ContextId, Cost>,
    highest_context: Cost,
}

impl Costs {
    pub(crate) fn new(unit: Unit) -> Self {
        Self::with_surcharges(unit, Surcharges::default())
    }

    pub(crate) fn with_surcharges(unit: Unit, surcharges: Surcharges) -> Self {
        Self {
            unit,
            surcharges,
            terminals: FxHashMap::default(),
            pieces: FxHashMap::default(),
            symbols: IndexVec::new(),
            slots: IndexVec::new(),
            contexts: IndexVec::new(),
            highest_context: 0,
        }
    }

    /// The highest cost of any context in the chart.
    #[inline]
    pub(crate) fn highest_context(&mut self, parser: &mut Parser) -> Result<Cost> {
        self.update(parser)?;
        Ok(self.highest_context)
    }

    /// The cost of finishing from `state`, or [`NEVER`].
    pub(crate) fn of_state(&mut self, parser: &mut Parser, state: StateId) -> Result<Cost> {
        if parser.is_accepting(state) {
            return Ok(0);
        }
        let mut least = NEVER;
        self.each_way(parser, state, |cost, _| least = least.min(cost))?;
        Ok(least)
    }

    /// The cheapest ways to finish from `state` that match at least one more byte or token: their cost,
    /// and what each matches first.
    ///
    /// Their order is that of their ids, and so depends on what else the cache has seen. A caller must
    /// choose among them by their text, or the same grammar would need another budget in each cache.
    pub(crate) fn cheapest(
        &mut self,
        parser: &mut Parser,
        state: StateId,
    ) -> Result<(Cost, Vec<Next>)> {
        let (mut least, mut ways) = (NEVER, Vec::new());
        self.each_way(parser, state, |cost, next| {
            if cost < least {
                least = cost;
                ways.clear();
            }
            ways.extend((cost == least && cost != NEVER).then_some(next));
        })?;
        Ok((least, ways))
    }

    fn each_way(
        &mut self,
        parser: &mut Parser,
        state: StateId,
        mut offer: impl FnMut(Cost, Next),
    ) -> Result<()> {
        self.update(parser)?;
        for &token in parser.chart.tokens(state) {
            offer(plus(1, self.contexts[token.context]), Next::Token(token));
        }
        for index in 0..parser.chart.terminals(state).len() {
            let terminal = parser.chart.terminals(state)[index];
            // If the terminal can end here, what follows it is already among the state's terminals,
            // unless a guard has kept it out. So this way is the one on which the terminal goes on.
            let can_end = parser.shared.dfa.is_accepting(terminal.rest);
            let own = if can_end { 1 } else { self.terminal_cost(parser, terminal.rest)? };
            let own = plus(own, self.surcharges.after_terminal);
            offer(plus(own, self.contexts[terminal.context]), Next::Terminal(terminal));
        }
        Ok(())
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

    fn terminal_cost(&mut self, parser: &mut Parser, mut rest: DfaStateId) -> Result<Cost> {
        if !matches!(self.unit, Unit::Tokens) {
            return Ok(parser.shared.dfa.shortest_len(rest, &mut parser.fuel)?.min(NEVER - 1));
        }
        // A long text is priced piece by piece, up to a state whose cost is known.
        let (mut pieces, mut cost) = (Vec::new(), 0);
        loop {
            if let Some(&known) = self.terminals.get(&rest) {
                cost = known;
                break;
            }
            let (text, next) = parser.shortest_piece(rest)?;
            let spell = |text: &Vec<u8>| {
                parser.grammar.trie.spell(text).map_or(NEVER, |tokens| tokens.len() as Cost)
            };
            pieces.push((rest, *self.pieces.entry(text).or_insert_with_key(spell)));
            let Some(next) = next else { break };
            rest = next;
        }
        for (state, piece) in pieces.into_iter().rev() {
            cost = plus(cost, piece);
            self.terminals.insert(state, cost);
        }
        Ok(cost)
    }

    #[inline]
    fn update(&mut self, parser: &mut Parser) -> Result<()> {
        let known = self.contexts.len();
        if known == parser.chart.contexts.len() {
            return Ok(());
        }
        if self.slots.is_empty() {
            self.price_program(parser)?;
        }
        // Costs that are not final must not outlive an error.
        self.price_contexts(parser).inspect_err(|_| self.contexts.truncate(known))
    }

    fn price_program(&mut self, parser: &mut Parser) -> Result<()> {
        let program = parser.program();
        let mut texts = FxHashMap::default();
        for &slot in &program.slots {
            if let Slot::Text(rx) = slot
                && !matches!(self.unit, Unit::MostBytes(_))
            {
                let Parser { shared, memo, fuel, .. } = parser;
                let start = memo.terminals.start(program, rx, &mut shared.dfa, fuel)?;
                texts.insert(rx, self.terminal_cost(parser, start)?);
            }
        }
        let Surcharges { after_terminal, guards, .. } = &self.surcharges;
        let price = |slot| match (slot, &self.unit) {
            (Slot::Text(rx), Unit::MostBytes(given)) => plus(given[rx.0 as usize], *after_terminal),
            (Slot::Text(rx), _) => plus(texts[&rx], *after_terminal),
            (Slot::Token(_), _) => 1,
            (Slot::Call(symbol), _) => guards.get(&symbol).copied().unwrap_or(0),
            _ => 0,
        };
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
    /// pass is enough. Under left recursion they may not. The contexts from there to the one that they
    /// return to are then priced together.
    fn price_contexts(&mut self, parser: &mut Parser) -> Result<()> {
        let (mut start, count) = (self.contexts.len(), parser.chart.contexts.len());
        self.contexts.resize(count, NEVER);
        while start < count {
            let (mut next, mut end) = (start, start + 1);
            while next < end {
                end = end.max(self.price_context(parser, ContextId::new(next))?.1.index() + 1);
                next += 1;
            }
            // Within such a run, costs flow both ways, so the passes change direction.
            let (mut has_improved, mut backwards) = (end > start + 1, true);
            while std::mem::take(&mut has_improved) {
                for offset in 0..end - start {
                    let index = if backwards { end - 1 - offset } else { start + offset };
                    has_improved |= self.price_context(parser, ContextId::new(index))?.0;
                }
                backwards = !backwards;
            }
            let costs = self.contexts.raw[start..end].iter().copied();
            (self.highest_context, start) = (costs.fold(self.highest_context, Cost::max), end);
        }
        Ok(())
    }

    /// Gives whether the cost has fallen, and the newest context that this one's items return to.
    fn price_context(
        &mut self,
        parser: &mut Parser,
        context: ContextId,
    ) -> Result<(bool, ContextId)> {
        let contexts = &parser.chart.contexts;
        let items = contexts.items(context);
        parser.fuel.spend(items.len())?;
        let (mut cost, mut newest) = (NEVER, ContextId::TOP);
        for &item in items {
            newest = newest.max(item.context);
            // No step has a negative cost, so most items can be ruled out by their context alone.
            if item == Item::ACCEPT || self.contexts[item.context] < cost {
                cost = cost.min(self.item_cost(parser, item));
            }
        }
        if contexts.is_guarded(context) {
            cost = plus(cost, self.surcharges.open_guard);
        }
        Ok((cost < std::mem::replace(&mut self.contexts[context], cost), newest))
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
        let given = if let Unit::MostBytes(given) = &self.unit { given.len() } else { 0 };
        map_bytes(&self.terminals)
            + map_bytes(&self.pieces)
            + self.pieces.len() * PIECE_BYTES
            + (entries + given) * size_of::<Cost>()
    }
}
