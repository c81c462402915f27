//! How much it takes to finish from a state, guards aside.

use rustc_hash::FxHashMap;

use super::chart::{Item, StateId, Thread};
use super::closure::terminal;
use super::lexicon::Lex;
use super::progress::Progress;
use super::runner::Runner;
use super::slices::table_bytes;
use crate::error::Result;
use crate::grammar::program::{Cost, NEVER, Slot, plus, times};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    /// Each right step lowers it, so it can guide a search.
    Bytes,
    /// With each terminal spelled by itself, so an upper bound.
    Tokens,
}

#[derive(Default)]
pub(super) struct Costs {
    /// Only in tokens: the lexicon knows the bytes.
    terminals: FxHashMap<Lex, Cost>,
    symbols: Vec<Cost>,
    /// From each slot to the end of its alternative.
    slots: Vec<Cost>,
    /// From resuming each context to the end of the text.
    contexts: Vec<Cost>,
}

impl Costs {
    pub(super) fn bytes(&self) -> usize {
        table_bytes(&self.terminals)
            + (self.symbols.len() + self.slots.len() + self.contexts.len()) * 4
    }
}

impl Runner<'_> {
    fn with_costs<T>(
        &mut self,
        unit: Unit,
        work: impl FnOnce(&mut Self, &mut Costs) -> Result<T>,
    ) -> Result<T> {
        let mut costs = match self.chart.memo.costs[unit as usize].take() {
            Some(costs) => costs,
            None => self.price_program(unit)?.into(),
        };
        self.price_contexts(&mut costs)?;
        let result = work(self, &mut costs);
        self.chart.memo.costs[unit as usize] = Some(costs);
        result
    }

    pub(super) fn cost(&mut self, state: StateId, unit: Unit) -> Result<Cost> {
        if self.is_accepting(state) {
            return Ok(0);
        }
        Ok(self.cheapest(state, unit)?.map_or(NEVER, |(cost, ..)| cost))
    }

    /// The thread that has something to match and finishes soonest, with its cost, and whether
    /// it is for a token terminal.
    pub(super) fn cheapest(
        &mut self,
        state: StateId,
        unit: Unit,
    ) -> Result<Option<(Cost, Thread, bool)>> {
        self.with_costs(unit, |this, costs| {
            let tokens = this.chart.tokens(state).iter();
            let mut best = tokens
                .map(|&thread| (plus(1, costs.contexts[thread.context as usize]), thread, true))
                .min();
            for thread in this.chart.texts(state).to_vec() {
                // What follows a terminal that can end here is in the state already. A guard may
                // have kept it out, and then the terminal must go on.
                let can_end = this.lexicon.is_accepting(thread.terminal);
                let own =
                    if can_end { 1 } else { this.price_terminal(thread.terminal, unit, costs)? };
                let choice = (plus(own, costs.contexts[thread.context as usize]), thread, false);
                best = best.filter(|best| best.0 <= choice.0).or(Some(choice));
            }
            Ok(best.filter(|best| best.0 != NEVER))
        })
    }

    /// The tokens that it takes to finish by way of this thread.
    pub(super) fn thread_cost(&mut self, thread: Thread) -> Result<Cost> {
        self.with_costs(Unit::Tokens, |this, costs| {
            let own = this.price_terminal(thread.terminal, Unit::Tokens, costs)?;
            Ok(plus(own, costs.contexts[thread.context as usize]))
        })
    }

    fn price_terminal(&mut self, lex: Lex, unit: Unit, costs: &mut Costs) -> Result<Cost> {
        if unit == Unit::Bytes {
            return Ok(self.lexicon.shortest_len(lex)?.min(NEVER - 1));
        }
        if let Some(&known) = costs.terminals.get(&lex) {
            return Ok(known);
        }
        let spelled = self.trie.spell(&self.lexicon.shortest(lex)?);
        let cost = spelled.map_or(NEVER, |tokens| tokens.len() as Cost);
        Ok(*costs.terminals.entry(lex).or_insert(cost))
    }

    fn price_program(&mut self, unit: Unit) -> Result<Costs> {
        let program = self.program;
        let mut costs = Costs::default();
        let mut texts = FxHashMap::default();
        for &slot in &program.slots {
            if let Slot::Text(rx) = slot {
                let lex = terminal(program, self.chart, self.lexicon, rx)?;
                texts.insert(rx, self.price_terminal(lex, unit, &mut costs)?);
            }
        }
        let price = |slot| if let Slot::Text(rx) = slot { texts[&rx] } else { 1 };
        costs.symbols = program.symbol_costs(&mut self.lexicon.regexes.fuel, price)?;
        let mut rest = 0;
        for &slot in program.slots.iter().rev() {
            rest = if slot == Slot::End {
                0
            } else {
                plus(program.step_cost(slot, &costs.symbols, &price), rest)
            };
            costs.slots.push(rest);
        }
        costs.slots.reverse();
        Ok(costs)
    }

    /// Prices the contexts that are new. Only left recursion makes one refer to a later one.
    fn price_contexts(&mut self, costs: &mut Costs) -> Result<()> {
        let new = costs.contexts.len()..self.chart.contexts.len();
        costs.contexts.resize(new.end, NEVER);
        let mut go_again = !new.is_empty();
        while go_again {
            let (mut improved, mut looks_ahead) = (false, false);
            for context in new.clone() {
                let items = self.chart.contexts.items(context as u32);
                self.lexicon.spend(items.len())?;
                looks_ahead |= items.iter().any(|item| item.context as usize > context);
                let cost =
                    items.iter().map(|&item| self.item_cost(item, costs)).min().unwrap_or(NEVER);
                improved |= cost < std::mem::replace(&mut costs.contexts[context], cost);
            }
            go_again = improved && looks_ahead;
        }
        Ok(())
    }

    fn item_cost(&self, item: Item, costs: &Costs) -> Cost {
        let Some(&slot) = self.program.slots.get(item.slot as usize) else { return 0 };
        let progress = |set: u32| {
            Progress::new(&self.program.sets[set as usize], self.chart.taken.get(item.progress))
        };
        let own = match slot {
            Slot::Loop { body, min, .. } => {
                let turns = times(min.saturating_sub(item.progress), costs.symbols[body as usize]);
                plus(turns, costs.slots[item.slot as usize + 1])
            }
            Slot::Choose(set) => progress(set).cost(&costs.symbols, true),
            Slot::Took(set, entry) => {
                let mut progress = progress(set);
                progress.take(entry as usize);
                progress.cost(&costs.symbols, false)
            }
            _ => costs.slots[item.slot as usize],
        };
        plus(own, costs.contexts[item.context as usize])
    }
}
