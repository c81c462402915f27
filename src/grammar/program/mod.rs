//! A grammar as flat lists of steps, with all that can't be finished removed. Both engines run it.

mod build;
mod costs;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use self::costs::{Cost, NEVER, plus, times};
use super::regex::Rx;
use super::rules::{Rules, TokenTerm};
use crate::error::{Error, ErrorKind, Result};

/// An index into [`Program::symbols`].
pub(crate) type SymbolId = u32;

/// One step of an alternative. The next step is in the next slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Text(Rx),
    /// An index into [`Program::tokens`].
    Token(u32),
    Call(SymbolId),
    Loop {
        body: SymbolId,
        min: u32,
        max: Option<u32>,
    },
    Fresh,
    End,
    /// The start of a [`Set`], by its index in [`Program::sets`].
    Open(u32),
    /// In a set, after a separator. Reached only through [`Set::choose_slot`].
    Choose(u32),
    /// In a set, after the entry with this index. Reached only through [`Set::took_slot`].
    Took(u32, u32),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Symbol {
    /// Indexes into [`Program::alternatives`].
    alternatives: Range<usize>,
    /// It is a JSON container with [`Slot::Fresh`] inside.
    pub(crate) guarded: bool,
}

/// Entries in any order.
#[derive(Clone, Debug)]
pub(crate) struct Set {
    pub(crate) entries: Vec<Entry>,
    pub(crate) separator: SymbolId,
    pub(crate) min: u32,
    pub(crate) max: Option<u32>,
    /// Where the set's `Open` is. `End`, `Choose` and a `Took` for each entry follow it.
    open_slot: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Entry {
    pub(crate) symbol: SymbolId,
    pub(crate) count: Count,
}

/// How often an [`Entry`] comes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Count {
    Once,
    AtMostOnce,
    Any,
}

impl Set {
    pub(crate) fn end_slot(&self) -> u32 {
        self.open_slot + 1
    }

    pub(crate) fn choose_slot(&self) -> u32 {
        self.open_slot + 2
    }

    pub(crate) fn took_slot(&self, entry: usize) -> u32 {
        self.open_slot + 3 + entry as u32
    }
}

#[derive(Debug)]
pub(crate) struct Program {
    /// Tells programs apart in caches.
    pub(crate) id: u64,
    pub(crate) rules: Rules,
    pub(crate) slots: Vec<Slot>,
    pub(crate) symbols: Vec<Symbol>,
    /// The first slot of each alternative.
    alternatives: Vec<u32>,
    pub(crate) sets: Vec<Set>,
    pub(crate) tokens: Vec<TokenTerm>,
    pub(crate) has_guards: bool,
    /// Some alternatives could never be finished, and are gone.
    pub(crate) is_pruned: bool,
    /// Only from Lark. Without it, any way of cutting a text into terminals will do.
    pub(crate) lexer: Option<GreedyLexer>,
}

/// The terminals are read as llguidance's lexer reads them.
#[derive(Debug)]
pub(crate) struct GreedyLexer {
    /// What is ignored between lexemes, for each of the nested grammars.
    pub(crate) skips: Vec<Rx>,
    pub(crate) skip_repeats: bool,
    pub(crate) skips_at_start: bool,
}

impl Program {
    /// The symbol that a whole text matches. Nothing refers to it.
    pub(crate) const START: SymbolId = 0;

    pub(crate) fn new(rules: Rules) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut program = Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            rules,
            slots: Vec::new(),
            symbols: Vec::new(),
            alternatives: Vec::new(),
            sets: Vec::new(),
            tokens: Vec::new(),
            has_guards: false,
            is_pruned: false,
            lexer: None,
        };
        build::fill(&mut program)?;
        program.prune()?;
        program.rules.regexes.forget_derivatives();
        Ok(program)
    }

    /// Whether the cheapest text by the rules alone is sure to be allowed.
    pub(crate) fn is_context_free(&self) -> bool {
        !self.has_guards && self.lexer.is_none()
    }

    /// The first slot of each of the symbol's alternatives.
    pub(crate) fn alternatives(&self, symbol: SymbolId) -> &[u32] {
        &self.alternatives[self.symbols[symbol as usize].alternatives.clone()]
    }

    /// The steps from `slot` to the end of its alternative.
    pub(crate) fn steps(&self, slot: u32) -> impl Iterator<Item = Slot> + '_ {
        self.slots[slot as usize..].iter().copied().take_while(|&slot| slot != Slot::End)
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        self.rules.regexes.bytes()
            + self.rules.exprs().len() * 96
            + self.rules.rules().len() * 160
            + self.slots.len() * 32
    }

    /// Removes each alternative and entry that no text matches: entering one is a dead end.
    fn prune(&mut self) -> Result<()> {
        let mut fuel = self.rules.regexes.fuel.clone();
        let costs = self.symbol_costs(&mut fuel, |_| 0)?;
        if costs[Self::START as usize] == NEVER {
            return Err(self.unsatisfiable());
        }
        if !costs.contains(&NEVER) {
            return Ok(());
        }
        self.is_pruned = true;
        let mut kept = Vec::with_capacity(self.alternatives.len());
        for symbol in 0..self.symbols.len() {
            let first = kept.len();
            let all = self.alternatives(symbol as SymbolId).iter();
            kept.extend(all.filter(|&&slot| self.cost_from(slot, &costs, &|_| 0) != NEVER));
            self.symbols[symbol].alternatives = first..kept.len();
        }
        self.alternatives = kept;
        for set in &mut self.sets {
            set.entries.retain(|entry| costs[entry.symbol as usize] != NEVER);
        }
        Ok(())
    }

    fn unsatisfiable(&self) -> Error {
        let error = Error::new(ErrorKind::Unsatisfiable, "no text matches the grammar").with_hint(
            "look for a rule that always refers to itself, or a class with no characters",
        );
        match self.rules.expr(self.rules.start) {
            super::rules::Expr::Rule(rule) => {
                self.rules.rule(*rule).place.iter().cloned().fold(error, Error::at)
            }
            _ => error,
        }
    }
}
