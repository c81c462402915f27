//! Reshapes what stock llama.cpp refuses or gets wrong: left recursion, a repeat of something that
//! may be empty, and bounds past its threshold of 2,000.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::terms::{Term, TermId, Terms};
use super::xgrammar;
use crate::error::Result;
use crate::limits::deeper;

/// The largest bound that is written as it is.
pub(super) const MAX_BOUND: u32 = 1000;

pub(super) fn reshape(terms: &mut Terms) -> Result<()> {
    let mut reshaper = Reshaper {
        terms,
        nullable: Vec::new(),
        filled: FxHashMap::default(),
        fitted: FxHashMap::default(),
    };
    reshaper.clear_rules_without_text()?;
    reshaper.nullable = reshaper.find_all(judge_nullable)?;
    reshaper.remove_left_recursion()?;
    reshaper.terms.start = reshaper.fit(reshaper.terms.start)?;
    // `fit` may add rules, which must go through it too.
    let mut rule = 0;
    while let Some(body) = reshaper.terms.rules.get(rule).map(|rule| rule.body) {
        reshaper.terms.rules[rule].body = reshaper.fit(body)?;
        rule += 1;
    }
    Ok(())
}

/// A sum of products: each key is a rule that a text can start with, or `None` for no such rule,
/// and its value is what then follows.
type Sum = BTreeMap<Option<TermId>, TermId>;

struct Reshaper<'a> {
    terms: &'a mut Terms,
    nullable: Vec<bool>,
    filled: FxHashMap<TermId, TermId>,
    fitted: FxHashMap<TermId, TermId>,
}

/// Says whether a term has some property, given which terms are known to have it.
type Judge = fn(&Terms, TermId, &[bool]) -> bool;

fn judge_nullable(terms: &Terms, id: TermId, known: &[bool]) -> bool {
    let mut inside = terms.inside(id).iter().map(|part| known.get(part.0) == Some(&true));
    match terms[id] {
        Term::Repeat { min: 0, .. } => true,
        Term::Seq(_) => inside.all(|nullable| nullable),
        _ => id == TermId::EMPTY || inside.any(|nullable| nullable),
    }
}

/// Whether it matches more than the empty text.
fn judge_has_text(terms: &Terms, id: TermId, known: &[bool]) -> bool {
    match terms.inside(id) {
        [] => id > TermId::EMPTY,
        parts => parts.iter().any(|part| known[part.0]),
    }
}

impl Reshaper<'_> {
    fn find_all(&mut self, judge: Judge) -> Result<Vec<bool>> {
        let mut known = vec![false; self.terms.len()];
        let mut changed = true;
        while std::mem::take(&mut changed) {
            self.terms.fuel.spend(self.terms.len() / 4)?;
            for index in 0..self.terms.len() {
                let holds = judge(self.terms, TermId(index), &known);
                changed |= std::mem::replace(&mut known[index], holds) != holds;
            }
        }
        Ok(known)
    }

    /// Removing left recursion works on a rule's non-empty texts. A rule such as `a ::= a?` has
    /// none, and GBNF can't write a rule that matches nothing.
    fn clear_rules_without_text(&mut self) -> Result<()> {
        let has_text = self.find_all(judge_has_text)?;
        for rule in self.terms.rules.iter_mut().filter(|rule| !has_text[rule.body.0]) {
            rule.body = TermId::EMPTY;
        }
        Ok(())
    }

    fn is_nullable(&mut self, id: TermId) -> bool {
        while self.nullable.len() <= id.0 {
            self.nullable.push(judge_nullable(
                self.terms,
                TermId(self.nullable.len()),
                &self.nullable,
            ));
        }
        self.nullable[id.0]
    }

    /// The parts that can come first in `id`.
    fn leftmost(&self, id: TermId) -> &[TermId] {
        let inside = self.terms.inside(id);
        match self.terms[id] {
            Term::Seq(_) => {
                inside.split_inclusive(|part| !self.nullable[part.0]).next().unwrap_or(inside)
            }
            _ => inside,
        }
    }

    /// The rules that take part in left recursion. In the graph where each term points to the parts
    /// that can come first in it, these are what remains after repeatedly removing terms with no
    /// incoming or no outgoing edge.
    fn left_recursive_rules(&self) -> Vec<(TermId, usize)> {
        let len = self.terms.len();
        let forward: Vec<_> = (0..len).map(|index| self.leftmost(TermId(index)).to_vec()).collect();
        let mut backward = vec![Vec::new(); len];
        for (index, parts) in forward.iter().enumerate() {
            parts.iter().for_each(|part| backward[part.0].push(TermId(index)));
        }
        let mut peeled = vec![false; len];
        for (edges, reverse) in [(&forward, &backward), (&backward, &forward)] {
            let mut degrees: Vec<_> = edges.iter().map(Vec::len).collect();
            let mut bare: Vec<_> = (0..len).filter(|&index| degrees[index] == 0).collect();
            while let Some(index) = bare.pop() {
                peeled[index] = true;
                for other in &reverse[index] {
                    degrees[other.0] -= 1;
                    if degrees[other.0] == 0 {
                        bare.push(other.0);
                    }
                }
            }
        }
        let as_rule = |index| match self.terms[TermId(index)] {
            Term::Rule(rule) if !peeled[index] => Some((TermId(index), rule)),
            _ => None,
        };
        (0..len).filter_map(as_rule).collect()
    }

    /// Reads those rules as linear equations, `X = X a | Y b | c`, and eliminates one unknown at a
    /// time with `X = (Y b | c) a*`. Each unknown is a rule's texts less the empty one.
    fn remove_left_recursion(&mut self) -> Result<()> {
        let mut unknowns = Vec::new();
        let mut sums = FxHashMap::default();
        for (reference, rule) in self.left_recursive_rules() {
            let body = self.terms.rules[rule].body;
            let mut unknown = (rule, reference);
            if self.is_nullable(reference) {
                unknown = self.rule_for_some(rule, TermId::NOTHING);
                self.terms.rules[rule].body = self.terms.repeat(unknown.1, 0, Some(1));
            }
            sums.insert(reference, Sum::from([(Some(unknown.1), TermId::EMPTY)]));
            unknowns.push((unknown, body));
        }
        let rows = unknowns.iter().map(|&(_, body)| self.sum(body, &mut sums));
        let mut rows = rows.collect::<Result<Vec<_>>>()?;
        for (index, &((rule, unknown), _)) in unknowns.iter().enumerate() {
            let mut row = std::mem::take(&mut rows[index]);
            let again = row.remove(&Some(unknown)).unwrap_or(TermId::NOTHING);
            let again = self.terms.repeat(again, 0, None);
            self.terms.fuel.spend(rows.len())?;
            for later in &mut rows[index + 1..] {
                if let Some(after) = later.remove(&Some(unknown)) {
                    let after = self.terms.seq([again, after]);
                    self.add_product(later, &row, after)?;
                }
            }
            let ways = row
                .into_iter()
                .map(|(first, rest)| self.terms.seq(first.into_iter().chain([rest])));
            let ways: Vec<_> = ways.collect();
            let ways = self.terms.alt(ways);
            self.terms.rules[rule].body = self.terms.seq([ways, again]);
        }
        Ok(())
    }

    fn add_product(&mut self, into: &mut Sum, sum: &Sum, after: TermId) -> Result<()> {
        self.terms.fuel.spend(4 * sum.len())?;
        for (&first, &rest) in sum {
            let product = self.terms.seq([rest, after]);
            let known = into.entry(first).or_insert(TermId::NOTHING);
            *known = self.terms.alt([*known, product]);
        }
        Ok(())
    }

    /// Each leftmost part of `id`, with what follows when it is the first to match something.
    fn openings(&mut self, id: TermId) -> Vec<(TermId, TermId)> {
        match self.terms[id].clone() {
            Term::Seq(parts) => {
                let solid = parts.iter().position(|&part| !self.is_nullable(part));
                let firsts = 0..=solid.unwrap_or(parts.len() - 1);
                firsts
                    .map(|at| (parts[at], self.terms.seq(parts[at + 1..].iter().copied())))
                    .collect()
            }
            Term::Repeat { item, min, max } => {
                vec![(item, self.terms.repeat(item, min.saturating_sub(1), max.map(|max| max - 1)))]
            }
            _ => self.terms.inside(id).iter().map(|&part| (part, TermId::EMPTY)).collect(),
        }
    }

    /// The non-empty texts of `id`, grouped by the unknown that they start with.
    fn sum(&mut self, id: TermId, sums: &mut FxHashMap<TermId, Sum>) -> Result<Sum> {
        if let Some(known) = sums.get(&id) {
            return Ok(known.clone());
        }
        let mut sum = Sum::new();
        if !matches!(self.terms[id], Term::Rule(_)) {
            for (first, rest) in self.openings(id) {
                let first = deeper(|| self.sum(first, sums))?;
                self.add_product(&mut sum, &first, rest)?;
            }
        }
        if sum.keys().all(Option::is_none) {
            sum = Sum::from([(None, self.filled(id)?)]);
        }
        sums.insert(id, sum.clone());
        Ok(sum)
    }

    /// The non-empty texts of `id`. The recursion ends because no rule that can be empty is
    /// left-recursive.
    fn filled(&mut self, id: TermId) -> Result<TermId> {
        if !self.is_nullable(id) {
            return Ok(id);
        } else if let Some(&known) = self.filled.get(&id) {
            return Ok(known);
        }
        let mut ways = Vec::new();
        for (first, rest) in self.openings(id) {
            self.terms.fuel.spend(1)?;
            let first = deeper(|| self.filled(first))?;
            ways.push(self.terms.seq([first, rest]));
        }
        let mut filled = self.terms.alt(ways);
        if let Term::Rule(rule) = self.terms[id]
            && filled != TermId::NOTHING
        {
            // Refer to it through a rule. If it were inlined, it could contain the repetition that
            // is being rewritten, and the rewriting would never end.
            filled = self.rule_for_some(rule, filled).1;
        }
        self.filled.insert(id, filled);
        Ok(filled)
    }

    fn rule_for_some(&mut self, rule: usize, body: TermId) -> (usize, TermId) {
        self.terms.rule(&format!("{}-some", self.terms.rules[rule].name), body)
    }

    /// `id` with each repetition in a form that llama.cpp takes, and each literal in one that XGrammar takes.
    fn fit(&mut self, id: TermId) -> Result<TermId> {
        if let Some(&known) = self.fitted.get(&id) {
            return Ok(known);
        }
        self.terms.fuel.spend(1)?;
        let term = self.terms[id].clone();
        let fitted = match term {
            Term::Repeat { item, min, max } => {
                let may_loop = max != Some(1) && self.is_nullable(item);
                let (item, min) = if may_loop { (self.filled(item)?, 0) } else { (item, min) };
                let item = deeper(|| self.fit(item))?;
                self.factored(item, min, max)
            }
            Term::Seq(ref parts) | Term::Alt(ref parts) => {
                let parts = parts.iter().map(|&part| deeper(|| self.fit(part)));
                let parts = parts.collect::<Result<Vec<_>>>()?;
                if matches!(term, Term::Seq(_)) {
                    self.terms.seq(parts)
                } else {
                    self.terms.alt(parts)
                }
            }
            Term::Literal(ref text) => xgrammar::literal(self.terms, text),
            _ => id,
        };
        self.fitted.insert(id, fitted);
        Ok(fitted)
    }

    /// A repetition, counted in blocks where a bound is large. Each count has just one parse.
    fn factored(&mut self, item: TermId, min: u32, max: Option<u32>) -> TermId {
        if max.unwrap_or(min) <= MAX_BOUND {
            return self.terms.repeat(item, min, max);
        }
        let block = self.terms.repeat(item, MAX_BOUND, Some(MAX_BOUND));
        let exactly = |this: &mut Self, count: u32| {
            let (blocks, left) = (count / MAX_BOUND, count % MAX_BOUND);
            let parts = [
                this.factored(block, blocks, Some(blocks)),
                this.terms.repeat(item, left, Some(left)),
            ];
            this.terms.seq(parts)
        };
        let optional = match max.map(|max| max - min) {
            Some(spare) if spare > MAX_BOUND => {
                let (blocks, left) = (spare / MAX_BOUND, spare % MAX_BOUND);
                let fewer = [
                    self.factored(block, 0, Some(blocks - 1)),
                    self.terms.repeat(item, 0, Some(MAX_BOUND - 1)),
                ];
                let all = [exactly(self, spare - left), self.terms.repeat(item, 0, Some(left))];
                let ways = [self.terms.seq(fewer), self.terms.seq(all)];
                self.terms.alt(ways)
            }
            spare => self.terms.repeat(item, 0, spare),
        };
        let demanded = exactly(self, min);
        self.terms.seq([demanded, optional])
    }
}
