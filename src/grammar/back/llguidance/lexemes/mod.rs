//! Cuts a grammar into lexemes that a greedy lexer reads correctly.
//!
//! llguidance is fast where a lexeme covers much text. But its lexer never backs up, so
//! `[a-z]+` before `"ing"` eats the `ing`. We start from the largest lexemes, and split each one
//! that could run past the end of another, until none can. Single characters never can.

mod follow;
mod overrun;

use rustc_hash::FxHashMap;

use crate::error::{Place, Result};
use crate::grammar::ir::regex::{Node, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules};
use crate::limits::{Limit, deeper};

/// Rules that match the same texts and are [`Rules::greedy_safe`]. Rule ids are kept.
pub(crate) fn cut(rules: &Rules) -> Result<Rules> {
    Ok(cut_and_report(rules)?.0)
}

/// Whether a greedy lexer, given each [`Expr::Text`] as a lexeme, surely matches the same texts.
pub(crate) fn suits_greedy_lexer(rules: &mut Rules) -> Result<bool> {
    Ok(follow::overrunning(rules, &mut overrun::Pairs::default())?.is_empty())
}

/// Also gives the rules in which a repetition had to go character by character.
pub(crate) fn cut_and_report(rules: &Rules) -> Result<(Rules, Vec<RuleId>)> {
    let mut rules = rules.clone();
    rules.fuel = rules.limits.fuel(Limit::CompileWork);
    if rules.greedy_safe {
        return Ok((rules, Vec::new()));
    }
    let mut cutter = Cutter { rules, origins: FxHashMap::default(), slow: Vec::new() };
    for rule in (0..cutter.rules.rules().len() as u32).map(RuleId) {
        let body = cutter.join(cutter.rules.rule(rule).body, Some(rule))?;
        cutter.rules.define(rule, body);
    }
    cutter.rules.start = cutter.join(cutter.rules.start, None)?;

    let mut pairs = overrun::Pairs::default();
    loop {
        let culprits = follow::overrunning(&mut cutter.rules, &mut pairs)?;
        if culprits.is_empty() {
            break;
        }
        culprits.into_iter().try_for_each(|lexeme| cutter.split(lexeme))?;
    }
    let Cutter { mut rules, mut slow, .. } = cutter;
    rules.merged.clear();
    rules.greedy_safe = true;
    slow.sort_unstable();
    slow.dedup();
    Ok((rules, slow))
}

struct Cutter {
    rules: Rules,
    /// For each lexeme: the rule that it is in, and the expressions that it joins, if it does.
    origins: FxHashMap<ExprId, (Option<RuleId>, Vec<ExprId>)>,
    slow: Vec<RuleId>,
}

impl Cutter {
    fn lexeme(&mut self, rx: Rx, rule: Option<RuleId>, joins: Vec<ExprId>) -> ExprId {
        let id = self.rules.text(rx);
        self.origins.insert(id, (rule, joins));
        id
    }

    /// `id` with each largest regular part as a lexeme of its own.
    fn join(&mut self, id: ExprId, rule: Option<RuleId>) -> Result<ExprId> {
        self.rules.spend(1)?;
        match (self.rules.merged.get(&id), self.rules.expr(id).clone()) {
            (_, Expr::Text(rx)) => Ok(self.lexeme(rx, rule, Vec::new())),
            (Some(&rx), _) => Ok(self.lexeme(rx, rule, vec![id])),
            (None, Expr::Seq(parts)) => {
                let merged = &self.rules.merged;
                let runs = parts.chunk_by(|a, b| merged.contains_key(a) && merged.contains_key(b));
                let runs: Vec<_> = runs.collect();
                let parts = runs.into_iter().map(|run| self.join_run(run, rule));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                Ok(self.rules.seq(parts))
            }
            (None, _) => self.join_parts(id, rule),
        }
    }

    fn join_run(&mut self, run: &[ExprId], rule: Option<RuleId>) -> Result<ExprId> {
        if let [only] = *run {
            return deeper(|| self.join(only, rule));
        }
        let parts: Vec<_> = run.iter().map(|part| self.rules.merged[part]).collect();
        let rx = self.rules.regexes.seq(&parts);
        Ok(self.lexeme(rx, rule, run.to_vec()))
    }

    /// `id` as it is, with its parts joined. A rule's body has been joined already.
    fn join_parts(&mut self, id: ExprId, rule: Option<RuleId>) -> Result<ExprId> {
        let mut failure = None;
        let expr = self.rules.expr(id).clone().map_parts(|part| {
            deeper(|| self.join(part, rule)).unwrap_or_else(|error| {
                failure = Some(error);
                part
            })
        });
        failure.map_or_else(|| Ok(self.rules.add(expr)), Err)
    }

    /// Replaces a lexeme by smaller ones: along the author's rules first, then along its regex.
    fn split(&mut self, lexeme: ExprId) -> Result<()> {
        let (rule, joins) = self.origins.remove(&lexeme).unwrap_or_default();
        let Expr::Text(rx) = *self.rules.expr(lexeme) else { return Ok(()) };
        let finer = match joins[..] {
            [] => self.split_regex(rx, rule)?,
            [whole] => {
                if let Expr::Repeat { item, .. } = *self.rules.expr(whole) {
                    self.note_if_slow(rx, self.rules.merged[&item], rule);
                }
                self.join_parts(whole, rule)?
            }
            _ => {
                let parts = joins.iter().map(|&part| self.join(part, rule));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                self.rules.seq(parts)
            }
        };
        // Through a rule, since an expression may refer only to earlier ones.
        let (name, place) = self.name_of(rule);
        let holder = self.rules.declare(name, place);
        self.rules.define(holder, finer);
        self.rules.replace(lexeme, Expr::Rule(holder));
        Ok(())
    }

    fn name_of(&self, rule: Option<RuleId>) -> (String, Option<Place>) {
        let rule = rule.map(|rule| self.rules.rule(rule));
        rule.map_or(("part".into(), None), |rule| (rule.name.clone(), rule.place.clone()))
    }

    fn note_if_slow(&mut self, repetition: Rx, item: Rx, rule: Option<RuleId>) {
        let regexes = &self.rules.regexes;
        if regexes.facts(item).min_len <= 1 && regexes.facts(repetition).max_len > 8 {
            self.slow.extend(rule);
        }
    }

    fn split_regex(&mut self, rx: Rx, rule: Option<RuleId>) -> Result<ExprId> {
        let each = |this: &mut Self, parts: &[Rx]| -> Vec<_> {
            parts.iter().map(|&part| this.lexeme(part, rule, Vec::new())).collect()
        };
        Ok(match self.rules.regexes.node(rx).clone() {
            Node::Concat(..) => {
                let parts = each(self, &self.rules.regexes.chain(rx));
                self.rules.seq(parts)
            }
            Node::Alt(choices) => {
                let choices = each(self, &choices);
                self.rules.alt(choices)
            }
            Node::Repeat { item, min, max } => {
                self.note_if_slow(rx, item, rule);
                let item = self.lexeme(item, rule, Vec::new());
                self.rules.repeat(item, min, max)
            }
            _ => self.automaton(rx, rule)?,
        })
    }

    /// A rule for each state of the automaton. They recurse to the left, which llguidance runs in
    /// constant space: each matches the texts that lead to its state.
    fn automaton(&mut self, start: Rx, rule: Option<RuleId>) -> Result<ExprId> {
        self.slow.extend(rule);
        let (name, place) = self.name_of(rule);
        let declare = |rules: &mut Rules| {
            let state = rules.declare(name.clone(), place.clone());
            (state, rules.add(Expr::Rule(state)), Vec::new())
        };
        let mut states = indexmap::IndexMap::new();
        states.insert(start, declare(&mut self.rules));
        states[0].2.push(Rules::EMPTY);
        let mut next = 0;
        while let Some((&state, &(_, reference, _))) = states.get_index(next) {
            self.rules.spend(20)?;
            for (set, target) in self.rules.transitions(state)? {
                let character = self.rules.regexes.set(set);
                let character = self.rules.text(character);
                let way = self.rules.seq([reference, character]);
                states.entry(target).or_insert_with(|| declare(&mut self.rules)).2.push(way);
            }
            next += 1;
        }
        let mut accepting = Vec::new();
        for (state, (rule, reference, ways)) in states {
            let body = self.rules.alt(ways);
            self.rules.define(rule, body);
            if self.rules.regexes.is_nullable(state) {
                accepting.push(reference);
            }
        }
        Ok(self.rules.alt(accepting))
    }
}
