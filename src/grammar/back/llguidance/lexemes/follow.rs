//! Which lexemes can come after which, and which the lexer can be reading at the same time.

use bitvec::vec::BitVec;
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashSet};

use super::overrun::{LeadBytes, Pairs};
use crate::cancel;
use crate::error::Result;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::limits::{Fuel, Limit};

/// A set of lexemes, by their index among the grammar's.
type Lexemes = BitVec;

/// The lexemes that can keep matching past the point where another lexeme, which the lexer is
/// reading at the same time, should have ended. If the analysis runs out of its allowance, the
/// result is every lexeme longer than one character, which is always right but slower.
pub(super) fn overrunning(rules: &mut Rules, pairs: &mut Pairs) -> Result<Vec<ExprId>> {
    let graph = Graph::new(rules)?;
    let is_long = |&&(_, rx): &&(ExprId, Rx)| rules.regexes.as_set(rx).is_none() && rx > Rx::EMPTY;
    let long: Vec<_> = graph.lexemes.iter().filter(is_long).map(|&(id, _)| id).collect();
    let steps = (rules.limits.get(Limit::CompileWork) / 2).saturating_sub(rules.fuel.spent());
    let mut allowance = Fuel::new(Limit::CompileWork, steps);
    let found = if long.is_empty() { None } else { graph.analyse(rules, pairs, &mut allowance) };
    rules.fuel.charge(allowance.spent().min(steps) as usize);
    cancel::check()?;
    Ok(found.unwrap_or(long))
}

/// The reachable expressions, each with the indexes of its parts.
struct Graph {
    exprs: IndexSet<ExprId, FxBuildHasher>,
    parts: Vec<Vec<usize>>,
    lexemes: Vec<(ExprId, Rx)>,
}

impl Graph {
    fn new(rules: &mut Rules) -> Result<Self> {
        let mut graph = Self { exprs: IndexSet::default(), parts: Vec::new(), lexemes: Vec::new() };
        graph.exprs.insert(rules.start);
        while let Some(&id) = graph.exprs.get_index(graph.parts.len()) {
            rules.spend(1)?;
            graph.parts.push(
                rules.parts(id).into_iter().map(|part| graph.exprs.insert_full(part).0).collect(),
            );
            match *rules.expr(id) {
                Expr::Text(rx) => graph.lexemes.push((id, rx)),
                // A token ends the lexeme before it, and is followed like a lexeme with no text.
                Expr::Token(_) => graph.lexemes.push((id, Rx::NOTHING)),
                _ => {}
            }
        }
        Ok(graph)
    }

    fn none(&self) -> Lexemes {
        Lexemes::repeat(false, self.lexemes.len())
    }

    /// The work of one pass over all expressions.
    fn pass(&self) -> usize {
        self.exprs.len() * (2 + self.lexemes.len() / 64)
    }

    /// For each expression, whether it can be empty, and the lexemes that it can start with.
    fn firsts(&self, rules: &Rules, allowance: &mut Fuel) -> Option<(Vec<bool>, Vec<Lexemes>)> {
        allowance.spend(self.pass()).ok()?;
        let mut nullable = vec![false; self.exprs.len()];
        let mut first = vec![self.none(); self.exprs.len()];
        for (index, (id, rx)) in self.lexemes.iter().enumerate() {
            let at = self.exprs.get_index_of(id)?;
            first[at].set(index, *rx != Rx::EMPTY);
            nullable[at] = rules.regexes.is_nullable(*rx);
        }
        let mut changed = true;
        while std::mem::take(&mut changed) {
            allowance.spend(self.pass()).ok()?;
            for (at, parts) in self.parts.iter().enumerate().rev() {
                let leading = parts.iter().take_while(|&&part| nullable[part]).count();
                let (empty, starters) = match rules.expr(self.exprs[at]) {
                    Expr::Text(_) | Expr::Token(_) => continue,
                    Expr::Alt(_) => (parts.iter().any(|&part| nullable[part]), parts.len()),
                    Expr::Repeat { min: 0, .. } | Expr::Unordered(_) => (true, parts.len()),
                    _ => (leading == parts.len(), leading + 1),
                };
                changed |= empty != std::mem::replace(&mut nullable[at], empty);
                for &part in parts.iter().take(starters) {
                    let more = first[part].clone();
                    changed |= absorb(&mut first[at], &more);
                }
            }
        }
        Some((nullable, first))
    }

    /// The lexemes that a text can start with, and for each expression those that can follow it.
    fn follows(&self, rules: &Rules, allowance: &mut Fuel) -> Option<(Lexemes, Vec<Lexemes>)> {
        let (nullable, first) = self.firsts(rules, allowance)?;
        let mut follow = vec![self.none(); self.exprs.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            allowance.spend(self.pass()).ok()?;
            for (at, parts) in self.parts.iter().enumerate() {
                let expr = rules.expr(self.exprs[at]);
                let mut next = follow[at].clone();
                if matches!(expr, Expr::Unordered(_) | Expr::Repeat { max: None | Some(2..), .. }) {
                    absorb(&mut next, &first[at]);
                }
                for &part in parts.iter().rev() {
                    changed |= absorb(&mut follow[part], &next);
                    if matches!(expr, Expr::Seq(_)) {
                        if !nullable[part] {
                            next.fill(false);
                        }
                        absorb(&mut next, &first[part]);
                    }
                }
            }
        }
        Some((first.into_iter().next()?, follow))
    }

    fn analyse(
        &self,
        rules: &mut Rules,
        pairs: &mut Pairs,
        allowance: &mut Fuel,
    ) -> Option<Vec<ExprId>> {
        let (start, follow) = self.follows(rules, allowance)?;
        // A row is a set of lexemes that the parser waits for. Each lexeme leads to one.
        let mut rows = IndexSet::<_, FxBuildHasher>::from_iter([&start]);
        let row_of = |(id, _): &(ExprId, Rx)| {
            Some(rows.insert_full(&follow[self.exprs.get_index_of(id)?]).0)
        };
        let row_after: Vec<usize> = self.lexemes.iter().map(row_of).collect::<Option<_>>()?;
        let leads: Vec<_> = self.lexemes.iter().map(|&(_, rx)| pairs.leads(rules, rx)).collect();
        let row_leads = |row: &&Lexemes| {
            row.iter_ones().fold(LeadBytes::default(), |all, one| all | leads[one])
        };
        let row_leads: Vec<_> = rows.iter().map(row_leads).collect();

        // If two lexemes match the same text, the parser then waits for both of their rows at once.
        let mut pending: Vec<_> = (0..rows.len()).map(|row| (row, row)).collect();
        let mut together: FxHashSet<_> = pending.iter().copied().collect();
        let mut culprits = self.none();
        while let Some((left, right)) = pending.pop() {
            allowance.spend(rows[left].count_ones() * rows[right].count_ones() / 8 + 1).ok()?;
            for a in rows[left].iter_ones() {
                for b in rows[right].iter_ones() {
                    let (rx_a, rx_b) = (self.lexemes[a].1, self.lexemes[b].1);
                    let both_tokens = rx_a == Rx::NOTHING && rx_b == Rx::NOTHING;
                    if (leads[a] & leads[b]).not_any() && !both_tokens {
                        continue;
                    }
                    let meeting = pairs.meet(rules, rx_a, rx_b, allowance)?;
                    let next = (row_after[a], row_after[b]);
                    if (meeting.runs_on & row_leads[next.0]).any() {
                        culprits.set(b, true);
                    }
                    if (meeting.tie || both_tokens) && together.insert(next) {
                        pending.push(next);
                    }
                }
            }
        }
        Some(culprits.iter_ones().map(|index| self.lexemes[index].0).collect())
    }
}

/// Adds `more` to `set`, and says whether that changed it.
fn absorb(set: &mut Lexemes, more: &Lexemes) -> bool {
    let words = set.as_raw_mut_slice().iter_mut().zip(more.as_raw_slice());
    words.fold(false, |changed, (word, more)| {
        changed | (std::mem::replace(word, *word | more) & more != *more)
    })
}
