//! The cheapest text of each symbol, for any pricing of texts and tokens.

use std::collections::VecDeque;

use index_vec::{IndexVec, index_vec};

use super::{Count, Program, Set, Slot, SlotId, SymbolId};
use crate::error::Result;
use crate::limits::Fuel;

pub(crate) type Cost = u32;

pub(crate) type SymbolCosts = IndexVec<SymbolId, Cost>;

/// The cost of a symbol that matches nothing. Sums of real costs saturate just below it.
pub(crate) const NEVER: Cost = Cost::MAX;

pub(crate) fn plus(a: Cost, b: Cost) -> Cost {
    if a == NEVER || b == NEVER { NEVER } else { a.saturating_add(b).min(NEVER - 1) }
}

pub(crate) fn times(count: u32, each: Cost) -> Cost {
    if count > 0 && each == NEVER { NEVER } else { each.saturating_mul(count).min(NEVER - 1) }
}

impl Program {
    /// `price` is asked about [`Slot::Text`], [`Slot::Token`] and [`Slot::Fresh`]. For a guarded symbol it
    /// is also asked about [`Slot::Call`], and gives what that symbol costs on top of its steps.
    pub(crate) fn symbol_costs(
        &self,
        fuel: &mut Fuel,
        price: impl Fn(Slot) -> Cost,
    ) -> Result<SymbolCosts> {
        let count = self.symbols.len();
        let mut uses = Vec::new();
        for user in self.symbols.indices() {
            self.for_each_callee(user, |callee| uses.push((callee, user)));
        }
        uses.sort_unstable();

        let mut costs: SymbolCosts = index_vec![NEVER; count];
        // A symbol's parts have higher ids than it has, so this order settles most symbols in one
        // pass.
        let mut queue: VecDeque<_> = self.symbols.indices().rev().collect();
        let mut queued: IndexVec<SymbolId, _> = index_vec![true; count];
        while let Some(symbol) = queue.pop_front() {
            queued[symbol] = false;
            let alternatives = self.alternatives(symbol);
            fuel.spend(1 + alternatives.len())?;
            let each = alternatives.iter().map(|&slot| self.cost_from(slot, &costs, &price));
            let mut cost = each.min().unwrap_or(NEVER);
            if self.symbols[symbol].guarded {
                cost = plus(cost, price(Slot::Call(symbol)));
            }
            if cost < costs[symbol] {
                costs[symbol] = cost;
                let users = &uses[uses.partition_point(|&(callee, _)| callee < symbol)..];
                for &(_, user) in users.iter().take_while(|&&(callee, _)| callee == symbol) {
                    if !std::mem::replace(&mut queued[user], true) {
                        queue.push_back(user);
                    }
                }
            }
        }
        Ok(costs)
    }

    pub(crate) fn for_each_callee(&self, symbol: SymbolId, mut visit: impl FnMut(SymbolId)) {
        for slot in self.alternatives(symbol).iter().flat_map(|&first| self.steps(first)) {
            match slot {
                Slot::Call(callee) | Slot::Loop { body: callee, .. } => visit(callee),
                Slot::Open(set) => {
                    let set = &self.sets[set];
                    set.entries.iter().for_each(|entry| visit(entry.symbol));
                    visit(set.separator);
                }
                _ => {}
            }
        }
    }

    /// The cost of the steps from `slot` to the end of its alternative, none of them begun.
    pub(crate) fn cost_from(
        &self,
        slot: SlotId,
        costs: &SymbolCosts,
        price: &impl Fn(Slot) -> Cost,
    ) -> Cost {
        self.steps(slot).map(|step| self.step_cost(step, costs, price)).fold(0, plus)
    }

    pub(crate) fn step_cost(
        &self,
        step: Slot,
        costs: &SymbolCosts,
        price: &impl Fn(Slot) -> Cost,
    ) -> Cost {
        match step {
            Slot::Text(_) | Slot::Token(_) | Slot::Fresh => price(step),
            Slot::Call(symbol) => costs[symbol],
            Slot::Loop { body, min, .. } => times(min, costs[body]),
            Slot::Open(set) => self.sets[set].cost(costs, 0, |_| false, false),
            Slot::End | Slot::Choose(_) | Slot::Took(..) => 0,
        }
    }
}

impl Set {
    /// The cost of finishing the set after `taken` entries. `separated` says that a separator
    /// has just been matched, so that an entry must come.
    pub(crate) fn cost(
        &self,
        costs: &SymbolCosts,
        taken: u32,
        is_used: impl Fn(usize) -> bool,
        separated: bool,
    ) -> Cost {
        let (mut total, mut coming) = (0, 0);
        let mut optional = Vec::new();
        let mut repeatable = NEVER;
        for (_, entry) in self.entries.iter().enumerate().filter(|&(index, _)| !is_used(index)) {
            let cost = costs[entry.symbol];
            match entry.count {
                Count::Once => (total, coming) = (plus(total, cost), coming + 1),
                Count::AtMostOnce => optional.push(cost),
                Count::Any => repeatable = cost,
            }
        }
        let wanted = self.min.saturating_sub(taken).max(separated.into()).max(coming);
        if self.max.is_some_and(|max| taken.saturating_add(wanted) > max) {
            return NEVER;
        }
        optional.retain(|&cost| cost < repeatable && wanted > coming);
        optional.sort_unstable();
        optional.truncate((wanted - coming) as usize);
        total = plus(total, times(wanted - coming - optional.len() as u32, repeatable));
        let separators = wanted.saturating_sub((taken == 0 || separated).into());
        optional.into_iter().fold(plus(total, times(separators, costs[self.separator])), plus)
    }
}
