//! Shows that a wider grammar's lexer cuts each text of a narrower grammar in the same places.
//!
//! The lexer ends a lexeme only at a byte that no allowed lexeme can take. So the cuts differ only if the wider
//! grammar allows a lexeme there that *runs on* past the cut, and the narrower one allows none that does.
//! A name runs on past the keyword `if` in `ifx`, for example. But that does no harm if the narrower grammar allows
//! a name wherever it allows `if`, or if the wider one never allows both at once.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::neighbours::{Lexemes, Neighbours};
use super::{Alphabet, FIRST_SYMBOL, Side};
use crate::error::Result;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::limits::Limit;
use crate::testing::diff::graph::NodeId;

/// There are so many characters from [`FIRST_SYMBOL`] on.
const MOST_SYMBOLS: usize = 1 << 20;

impl Alphabet {
    /// `false` where that can't be shown. `narrow` is a grammar over symbols, and ignores what `wide` does.
    /// `wide` must allow each of its sequences, or if it `is_loose`, a sequence of lexemes that hold those.
    pub(super) fn cuts_alike(
        &mut self,
        narrow: NodeId,
        wide: &Side,
        is_loose: bool,
    ) -> Result<bool> {
        let skip = wide.ignored().and_then(|(skips, _)| *skips.first()?);
        let skip = skip.map_or(Rx::NOTHING, |index| self.lexemes[index].rx);
        let (narrow, together) =
            (Neighbours::of(&mut self.graph, narrow)?, self.allowed_together(wide)?);
        let narrow_lexemes = Lexemes::from_iter(narrow.after.keys().copied());
        let wide_lexemes = Lexemes::from_iter(together.iter().map(|&(lexeme, _)| lexeme));
        let (any_narrow, any_wide) =
            (self.any(&narrow_lexemes, skip), self.any(&wide_lexemes, Rx::NOTHING));
        // The lexer has rules of its own for a lexeme that can be empty.
        let is_nullable =
            |lexeme: &usize| self.graph.arena.regexes.is_nullable(self.lexemes[*lexeme].rx);
        if narrow_lexemes.union(&wide_lexemes).any(is_nullable)
            || self.runs_on(any_wide, skip, skip, any_narrow)?
        {
            return Ok(false);
        }
        for &lexeme in &narrow_lexemes {
            let (rx, beside) = (self.lexemes[lexeme].rx, &narrow.beside[&lexeme]);
            let mut rivals = Lexemes::new();
            for &holder in &wide_lexemes {
                if holder == lexeme || is_loose && self.is_within(rx, self.lexemes[holder].rx)? {
                    self.graph.arena.spend(wide_lexemes.len())?;
                    let is_rival = |&&other: &&usize| together.contains(&(holder, other));
                    rivals.extend(wide_lexemes.difference(beside).filter(is_rival));
                }
            }
            let (rivals, beside) = (self.any(&rivals, Rx::NOTHING), self.any(beside, Rx::NOTHING));
            let next = self.any(&narrow.after[&lexeme], skip);
            if self.runs_on(rivals, rx, beside, next)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The texts of these lexemes, and `more`.
    fn any(&mut self, lexemes: &Lexemes, more: Rx) -> Rx {
        let choices = lexemes.iter().map(|&lexeme| self.lexemes[lexeme].rx).chain([more]);
        self.graph.arena.regexes.alt(&Vec::from_iter(choices))
    }

    /// The pairs of lexemes that a grammar may allow at once. If two match the same text, then so may all that
    /// follow either. Each use of a lexeme is followed by itself, since a name has other neighbours in each.
    fn allowed_together(&mut self, side: &Side) -> Result<FxHashSet<(usize, usize)>> {
        let (rules, lexemes) = with_separate_uses(side)?;
        let start = self.graph.import(&rules)?;
        let uses = Neighbours::of(&mut self.graph, start)?;
        let product = |left: &Lexemes, right: &Lexemes| {
            Vec::from_iter(left.iter().flat_map(|&a| right.iter().map(move |&b| (a, b))))
        };
        self.graph.arena.spend(4 * uses.first.len().pow(2))?;
        let mut pairs = IndexSet::<_, FxBuildHasher>::from_iter(product(&uses.first, &uses.first));
        let (mut joined, mut next) = (FxHashSet::default(), 0);
        while let Some(&(a, b)) = pairs.get_index(next) {
            let both = self.graph.arena.regexes.and(&[a, b].map(|it| self.lexemes[lexemes[it]].rx));
            if !self.graph.arena.is_empty(both)? {
                let (left, right) = (&uses.after[&a], &uses.after[&b]);
                self.graph.arena.spend(left.len() + right.len())?;
                if joined.insert((left, right)) {
                    self.graph.arena.spend(4 * left.len() * right.len())?;
                    pairs.extend(product(left, right));
                }
            }
            next += 1;
        }
        Ok(pairs.into_iter().map(|(a, b)| (lexemes[a], lexemes[b])).collect())
    }

    /// Whether `rival` can take a whole text of `lexeme` and then a byte that `next` can start with, although
    /// `beside` can't.
    fn runs_on(&mut self, rival: Rx, lexeme: Rx, beside: Rx, next: Rx) -> Result<bool> {
        let Rules { regexes, fuel, .. } = &mut self.graph.arena;
        let (mut seen, mut pending) =
            (FxHashSet::default(), vec![([rival, lexeme, beside], false)]);
        while let Some(([rival, lexeme, beside], can_end)) = pending.pop() {
            regexes.spend(fuel, 64)?;
            for byte in 0..0xFF {
                let rival = regexes.derive(rival, byte, fuel)?;
                if rival == Rx::NOTHING {
                    continue;
                }
                let (lexeme, beside) =
                    (regexes.derive(lexeme, byte, fuel)?, regexes.derive(beside, byte, fuel)?);
                if can_end
                    && beside == Rx::NOTHING
                    && regexes.derive(next, byte, fuel)? != Rx::NOTHING
                {
                    return Ok(true);
                } else if lexeme != Rx::NOTHING && seen.insert([rival, lexeme, beside]) {
                    pending.push(([rival, lexeme, beside], regexes.is_nullable(lexeme)));
                }
            }
        }
        Ok(false)
    }
}

/// The side's rules with a symbol for each use of a lexeme, and the lexeme for each of those.
fn with_separate_uses(side: &Side) -> Result<(Rules, Vec<usize>)> {
    let source = &side.program.rules;
    let (mut rules, mut lexemes, mut copies) = (Rules::new(source.limits), Vec::new(), Vec::new());
    let mut copy = |rules: &mut Rules, copies: &[ExprId], id: ExprId| {
        let body =
            if let Expr::Rule(rule) = *source.expr(id) { source.rule(rule).body } else { id };
        let Expr::Text(rx) = source.expr(body) else { return copies[id.0 as usize] };
        let Some(&lexeme) = side.symbols.get(rx) else { return copies[id.0 as usize] };
        let symbol = rules.regexes.symbol(FIRST_SYMBOL + lexemes.len() as u32);
        lexemes.push(lexeme);
        rules.text(symbol)
    };
    for expr in source.exprs() {
        let expr = match expr {
            Expr::Text(rx) if *rx != Rx::EMPTY => Expr::Text(Rx::NOTHING),
            other => other.clone().map_parts(|part| copy(&mut rules, &copies, part)),
        };
        copies.push(rules.add(expr));
    }
    for rule in source.rules() {
        let (declared, body) = (rules.declare("", None), copy(&mut rules, &copies, rule.body));
        rules.define(declared, body);
    }
    rules.start = copy(&mut rules, &copies, source.start);
    if lexemes.len() > MOST_SYMBOLS {
        return Err(Limit::Rules.exceeded(MOST_SYMBOLS as u64));
    }
    Ok((rules, lexemes))
}
