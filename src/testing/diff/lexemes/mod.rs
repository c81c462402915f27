//! Proofs for two grammars in llguidance's Lark, whose greedy lexer makes them more than their rules.
//!
//! Here each lexeme counts as one symbol, and the grammars are compared by their sequences of symbols.
//!
//! - If both allow the same sequences and ignore the same text, the lexer does the same for both.
//! - A grammar that allows more sequences need not accept more texts, since a new lexeme can swallow the start
//!   of an old one: `"a" "bd"` accepts `abd`, but `"a" "bd" | "abc"` doesn't. So that counts only if
//!   [`cuts`] rules this out.

mod cuts;
mod neighbours;

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::graph::{Graph, NodeId};
use super::simulation::Simulation;
use super::within_limits;
use crate::error::Result;
use crate::grammar::front::lark::Lark;
use crate::grammar::ir::program::Program;
use crate::grammar::ir::regex::{CharSet, Code, Node, Role, Rx, Shortest};
use crate::grammar::ir::rules::Expr;
use crate::limits::Limits;
use crate::vocab::Vocabulary;

/// Comparing two lexemes may take this share of the work limit.
const LEXEME_SHARE: u64 = 16;

/// The symbols are characters from here on, where there is no gap.
const FIRST_SYMBOL: u32 = 0x1_0000;

struct Lexeme {
    rx: Rx,
    role: Role,
}

/// The different lexemes of both grammars. Each one's index gives its symbol.
struct Alphabet {
    graph: Graph,
    lexemes: Vec<Lexeme>,
}

/// One grammar, with the index of each of its lexemes.
struct Side {
    program: Arc<Program>,
    symbols: FxHashMap<Rx, usize>,
}

/// For each grammar, whether it is proven to accept nothing beyond the other.
pub(super) fn compare(larks: [&Lark; 2], limits: Limits) -> Result<[bool; 2]> {
    let mut alphabet = Alphabet { graph: Graph::new(limits), lexemes: Vec::new() };
    let (Some(old), Some(new)) = (alphabet.add(larks[0])?, alphabet.add(larks[1])?) else {
        return Ok([false; 2]);
    };
    if old.ignored() != new.ignored() {
        return Ok([false; 2]);
    }
    let sides = [old, new];
    let starts = [alphabet.start(&sides[0], false)?, alphabet.start(&sides[1], false)?];
    let is_covered =
        [alphabet.proves(starts[0], starts[1])?, alphabet.proves(starts[1], starts[0])?];
    if is_covered == [true; 2] {
        return Ok(is_covered);
    } else if larks.iter().any(|lark| lark.exact_program().is_none()) {
        return Ok([false; 2]);
    }
    let mut is_within = |narrow: usize| -> Result<bool> {
        let (wide, is_loose) = (&sides[1 - narrow], !is_covered[narrow]);
        if is_loose {
            let loose = alphabet.start(wide, true)?;
            if !alphabet.proves(starts[narrow], loose)? {
                return Ok(false);
            }
        }
        alphabet.cuts_alike(starts[narrow], wide, is_loose)
    };
    Ok([is_within(0)?, is_within(1)?])
}

impl Side {
    /// The ignored lexeme of each nested grammar, and whether one may come first.
    fn ignored(&self) -> Option<(Vec<Option<usize>>, bool)> {
        let lexer = self.program.lexer.as_ref()?;
        let skips = lexer.skips.iter().map(|skip| self.symbols.get(skip).copied());
        Some((skips.collect(), lexer.skips_at_start))
    }
}

impl Alphabet {
    /// `None` if the grammar's program doesn't show all that its lexer depends on.
    fn add(&mut self, lark: &Lark) -> Result<Option<Side>> {
        let approximate = || lark.approximate_program(Vocabulary::bytes().tok_env());
        let is_faithful = |program: &Arc<Program>| {
            !program.is_pruned && program.lexer.as_ref().is_some_and(|lexer| lexer.skip_repeats)
        };
        let program =
            if lark.names_tokens { None } else { lark.exact_program().or_else(approximate) };
        let Some(program) = program.filter(is_faithful) else { return Ok(None) };
        let mut symbols = FxHashMap::default();
        for expr in program.rules.exprs() {
            if let &Expr::Text(own) = expr
                && let Node::Table(table) = program.rules.regexes.node(own)
            {
                let regexes = &mut self.graph.arena.regexes;
                let rx = regexes.import(
                    &program.rules.regexes,
                    own,
                    &mut FxHashMap::default(),
                    Code::Same,
                );
                symbols.insert(own, self.symbol(Lexeme { rx, role: table.role() })?);
            }
        }
        Ok(Some(Side { program, symbols }))
    }

    fn proves(&mut self, narrow: NodeId, wide: NodeId) -> Result<bool> {
        let proof = within_limits(Simulation::proves(&mut self.graph, narrow, wide))?;
        self.graph.refuel();
        Ok(proof == Some(true))
    }

    fn symbol(&mut self, lexeme: Lexeme) -> Result<usize> {
        for index in 0..self.lexemes.len() {
            let Lexeme { rx, role } = self.lexemes[index];
            if role == lexeme.role
                && self.is_within(rx, lexeme.rx)?
                && self.is_within(lexeme.rx, rx)?
            {
                return Ok(index);
            }
        }
        self.lexemes.push(lexeme);
        Ok(self.lexemes.len() - 1)
    }

    fn is_within(&mut self, narrow: Rx, wide: Rx) -> Result<bool> {
        self.graph.arena.spend(1)?;
        let [narrow_facts, wide_facts] =
            [narrow, wide].map(|rx| *self.graph.arena.regexes.facts(rx));
        Ok(narrow_facts.first_symbols() & !wide_facts.first_symbols() == 0
            && narrow_facts.min_len >= wide_facts.min_len
            && self.graph.excess(narrow, wide, LEXEME_SHARE)? == Shortest::Nothing)
    }

    /// Adds a grammar over symbols. If it `is_loose`, each lexeme also matches those that it holds.
    fn start(&mut self, side: &Side, is_loose: bool) -> Result<NodeId> {
        let mut sets = FxHashMap::default();
        for (&own, &index) in &side.symbols {
            let mut members = vec![index];
            for other in 0..if is_loose { self.lexemes.len() } else { 0 } {
                if self.is_within(self.lexemes[other].rx, self.lexemes[index].rx)? {
                    members.push(other);
                }
            }
            let symbols = members.into_iter().map(|member| FIRST_SYMBOL + member as u32);
            sets.insert(own, CharSet::new(symbols.map(|symbol| (symbol, symbol))));
        }
        self.graph.import_with(&side.program.rules, |regexes, own| {
            regexes.set(sets.get(&own).cloned().unwrap_or_default())
        })
    }
}
