//! A grammar as flat lists of steps, with all that can't be finished removed. Both engines run it.

mod build;
mod shortest;

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};

use index_vec::{IndexVec, define_index_type};

pub(crate) use self::shortest::{Cost, NEVER, SymbolCosts, plus, times};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Rules, TokenTerm};
use crate::memory::with_spare_room;

define_index_type! {
    /// An index into [`Program::symbols`].
    pub(crate) struct SymbolId = u32;
}

define_index_type! {
    /// An index into [`Program::slots`].
    pub(crate) struct SlotId = u32;
}

define_index_type! {
    /// An index into [`Program::sets`].
    pub(crate) struct SetId = u32;
}

define_index_type! {
    /// An index into [`Program::tokens`].
    pub(crate) struct TokenTermId = u32;
}

/// Tells programs apart in caches. No two programs of a process have the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ProgramId(u64);

/// One step of an alternative. The next step is in the next slot.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Slot {
    Text(Rx),
    Token(TokenTermId),
    Call(SymbolId),
    Loop {
        body: SymbolId,
        min: u32,
        max: Option<u32>,
    },
    /// Matches no text, and holds only if the JSON value that ends here is not a repeat.
    Fresh,
    /// The end of the alternative.
    End,
    /// The start of a [`Set`].
    Open(SetId),
    /// In a set, after a separator. Reached only through [`Set::choose_slot`].
    Choose(SetId),
    /// In a set, after the entry with this index. Reached only through [`Set::took_slot`].
    Took(SetId, u32),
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
    /// Among the first so many entries, those that come once keep their order.
    pub(crate) ordered: usize,
    pub(crate) separator: SymbolId,
    pub(crate) min: u32,
    pub(crate) max: Option<u32>,
    /// Where the set's `Open` is. `End`, `Choose` and a `Took` for each entry follow it.
    open_slot: SlotId,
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
    pub(crate) fn end_slot(&self) -> SlotId {
        self.open_slot + 1
    }

    pub(crate) fn choose_slot(&self) -> SlotId {
        self.open_slot + 2
    }

    pub(crate) fn took_slot(&self, entry: usize) -> SlotId {
        self.open_slot + 3 + entry
    }
}

#[derive(Debug)]
pub(crate) struct Program {
    pub(crate) id: ProgramId,
    pub(crate) rules: Rules,
    pub(crate) slots: IndexVec<SlotId, Slot>,
    pub(crate) symbols: IndexVec<SymbolId, Symbol>,
    /// The first slot of each alternative.
    alternatives: Vec<SlotId>,
    pub(crate) sets: IndexVec<SetId, Set>,
    pub(crate) tokens: IndexVec<TokenTermId, TokenTerm>,
    pub(crate) has_guards: bool,
    /// Some alternatives could never be finished, and are gone.
    pub(crate) is_pruned: bool,
    /// Set only for Lark. Other programs have no lexer, and accept any way of cutting a text into
    /// terminals.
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
    pub(crate) const START: SymbolId = SymbolId::from_raw_unchecked(0);

    pub(crate) fn new(rules: Rules) -> Result<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let mut program = Self {
            id: ProgramId(NEXT_ID.fetch_add(1, Ordering::Relaxed)),
            rules,
            slots: IndexVec::new(),
            symbols: IndexVec::new(),
            alternatives: Vec::new(),
            sets: IndexVec::new(),
            tokens: IndexVec::new(),
            has_guards: false,
            is_pruned: false,
            lexer: None,
        };
        build::fill(&mut program)?;
        program.prune()?;
        program.rules.regexes.forget_derivatives();
        Ok(program)
    }

    /// Whether the rules alone decide what matches: there is no guard and no greedy lexer that
    /// could refuse a text which they derive.
    pub(crate) fn is_context_free(&self) -> bool {
        !self.has_guards && self.lexer.is_none()
    }

    /// Each terminal that matches text, the Lark lexer's ignored ones included. Some come more than once.
    pub(crate) fn text_terminals(&self) -> impl Iterator<Item = Rx> + '_ {
        let in_rules = self.slots.iter().filter_map(|slot| match *slot {
            Slot::Text(rx) => Some(rx),
            _ => None,
        });
        in_rules.chain(self.lexer.iter().flat_map(|lexer| lexer.skips.iter().copied()))
    }

    /// The first slot of each of the symbol's alternatives.
    pub(crate) fn alternatives(&self, symbol: SymbolId) -> &[SlotId] {
        &self.alternatives[self.symbols[symbol].alternatives.clone()]
    }

    /// The steps from `slot` to the end of its alternative.
    pub(crate) fn steps(&self, slot: SlotId) -> impl Iterator<Item = Slot> + '_ {
        self.slots[slot..].iter().copied().take_while(|&slot| slot != Slot::End)
    }

    /// About how much memory it holds.
    pub(crate) fn bytes(&self) -> usize {
        let own = size_of_val(&self.slots.raw[..]) + size_of_val(&self.symbols.raw[..]);
        self.rules.bytes() + with_spare_room(own)
    }

    /// Removes each alternative and entry that no text matches: entering one is a dead end.
    fn prune(&mut self) -> Result<()> {
        self.rules.regexes.spend(&mut self.rules.fuel, 0)?;
        let mut fuel = self.rules.fuel.clone();
        let costs = self.symbol_costs(&mut fuel, |_| 0)?;
        if costs[Self::START] == NEVER {
            return Err(self.unsatisfiable());
        }
        if !costs.contains(&NEVER) {
            return Ok(());
        }
        self.is_pruned = true;
        let mut kept = Vec::with_capacity(self.alternatives.len());
        for symbol in self.symbols.indices() {
            let first = kept.len();
            let all = self.alternatives(symbol).iter();
            kept.extend(all.filter(|&&slot| self.cost_from(slot, &costs, &|_| 0) != NEVER));
            self.symbols[symbol].alternatives = first..kept.len();
        }
        self.alternatives = kept;
        for set in &mut self.sets {
            set.entries.retain(|entry| costs[entry.symbol] != NEVER);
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
