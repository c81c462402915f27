//! Flattens the reachable part of the rules into a program's slots.

use super::{Count, Entry, Program, Set, Slot, Symbol, SymbolId};
use crate::error::Result;
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, Rules, Unordered};
use crate::limits::Limit;

/// A sequence is copied into its user while that is shorter than this. Copying always would make
/// a chain of rules that each use the last one twice exponential.
const INLINE_STEPS: usize = 24;

pub(super) fn fill(program: &mut Program) -> Result<()> {
    let start = program.rules.start;
    let symbol_of = vec![None; program.rules.exprs().len()];
    let mut builder = Builder { program, symbol_of, bodies: vec![start] };
    while let Some(&body) = builder.bodies.get(builder.program.symbols.len()) {
        builder.define(body)?;
    }
    Ok(())
}

struct Builder<'a> {
    program: &'a mut Program,
    symbol_of: Vec<Option<SymbolId>>,
    /// The expression behind each symbol, defined or not.
    bodies: Vec<ExprId>,
}

impl Builder<'_> {
    fn symbol(&mut self, body: ExprId) -> SymbolId {
        let body = self.resolve(body);
        *self.symbol_of[body.0 as usize].get_or_insert_with(|| {
            self.bodies.push(body);
            SymbolId::new(self.bodies.len() - 1)
        })
    }

    /// Looks through a few references. A longer chain, or a cycle, goes on as a call.
    fn resolve(&self, id: ExprId) -> ExprId {
        let rules = &self.program.rules;
        (0..4).fold(id, |id, _| match rules.expr(id) {
            Expr::Rule(rule) => rules.rule(*rule).body,
            _ => id,
        })
    }

    fn define(&mut self, body: ExprId) -> Result<()> {
        let first = self.program.alternatives.len();
        let mut guarded = false;
        match self.program.rules.expr(body).clone() {
            _ if self.program.rules.merged.contains_key(&body) => self.alternative(body)?,
            Expr::Alt(choices) => {
                choices.iter().try_for_each(|&choice| self.alternative(choice))?
            }
            Expr::Guarded { container, .. } => {
                (guarded, self.program.has_guards) = (true, true);
                self.alternative(container)?;
            }
            Expr::Unordered(set) => self.set(&set),
            _ => self.alternative(body)?,
        }
        let alternatives = first..self.program.alternatives.len();
        self.program.symbols.push(Symbol { alternatives, guarded });
        Ok(())
    }

    fn alternative(&mut self, body: ExprId) -> Result<()> {
        let first = self.program.slots.next_idx();
        let mut pending = match self.program.rules.expr(body) {
            Expr::Seq(parts) => parts.iter().rev().copied().collect(),
            _ => vec![body],
        };
        let mut inlined = 0;
        while let Some(id) = pending.pop() {
            self.program.rules.spend(1)?;
            let id = self.resolve(id);
            let slot = match *self.program.rules.expr(id) {
                _ if self.program.rules.merged.contains_key(&id) => {
                    let rx = self.merge_run(id, &mut pending);
                    self.text(rx)?
                }
                Expr::Text(rx) => self.text(rx)?,
                Expr::Seq(ref parts) if inlined + parts.len() < INLINE_STEPS => {
                    inlined += parts.len();
                    pending.extend(parts.iter().rev());
                    continue;
                }
                Expr::Token(ref term) => Slot::Token(self.program.tokens.push(term.clone())),
                // Make an optional terminal one regular expression. Optional whitespace is common,
                // and the parser then tracks one terminal fewer at each.
                Expr::Repeat { item, min: 0, max: Some(1) } => match self.plain_text(item) {
                    Some(rx) => Slot::Text(self.program.rules.regexes.optional(rx)),
                    None => Slot::Loop { body: self.symbol(item), min: 0, max: Some(1) },
                },
                Expr::Repeat { item, min, max } => {
                    self.program.rules.limits.check(Limit::Repetition, min as usize)?;
                    Slot::Loop { body: self.symbol(item), min, max }
                }
                Expr::Fresh => Slot::Fresh,
                _ => Slot::Call(self.symbol(id)),
            };
            if slot != Slot::Text(Rx::EMPTY) {
                self.program.slots.push(slot);
            }
        }
        self.program.slots.push(Slot::End);
        self.program.alternatives.push(first);
        Ok(())
    }

    fn plain_text(&self, id: ExprId) -> Option<Rx> {
        let rules = &self.program.rules;
        let &Expr::Text(rx) = rules.expr(self.resolve(id)) else { return None };
        (rules.regexes.facts(rx).plain && rules.regexes.facts(rx).min_len == 1).then_some(rx)
    }

    /// Joins a regular expression with those that follow it directly.
    fn merge_run(&mut self, first: ExprId, pending: &mut Vec<ExprId>) -> Rx {
        let rules: &mut Rules = &mut self.program.rules;
        let mut run = vec![rules.merged[&first]];
        while let Some(&rx) = pending.last().and_then(|next| rules.merged.get(next)) {
            run.push(rx);
            pending.pop();
        }
        rules.regexes.seq(&run)
    }

    /// The slot for a terminal. One that matches nothing becomes a call of a symbol that matches
    /// nothing, so that pruning removes its alternative.
    fn text(&mut self, rx: Rx) -> Result<Slot> {
        let rules = &mut self.program.rules;
        if rx != Rx::NOTHING {
            rules.limits.check(Limit::Repetition, rules.regexes.facts(rx).min_len as usize)?;
        }
        if !rules.is_empty(rx)? {
            return Ok(Slot::Text(rx));
        }
        // This symbol's only alternative calls itself, so it can never be finished.
        Ok(Slot::Call(self.symbol(Rules::NOTHING)))
    }

    fn set(&mut self, set: &Unordered) {
        let count = |required| if required { Count::Once } else { Count::AtMostOnce };
        let members = set.members.iter().map(|member| (member.entry, count(member.required)));
        let entries: Vec<_> = members
            .chain(set.other.map(|other| (other, Count::Any)))
            .map(|(entry, count)| Entry { symbol: self.symbol(entry), count })
            .collect();
        let separator = self.symbol(set.separator);

        let program = &mut *self.program;
        let (index, open_slot) = (program.sets.next_idx(), program.slots.next_idx());
        program.alternatives.push(open_slot);
        program.slots.extend([Slot::Open(index), Slot::End, Slot::Choose(index)]);
        program.slots.extend((0..entries.len() as u32).map(|entry| Slot::Took(index, entry)));
        let Unordered { ordered, min, max, .. } = *set;
        program.sets.push(Set { entries, ordered, separator, min, max, open_slot });
    }
}
