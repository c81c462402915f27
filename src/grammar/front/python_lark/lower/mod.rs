//! Makes rules that cut a text into terminals only where Python would.
//!
//! Our rules have no lexer, so as they stand, `NAME NAME` would match `ab`. In Python it doesn't:
//! the first `NAME` takes both letters. A terminal's match ends in a [`Gap`], which says what may
//! come next, and what the next terminal can match depends on that gap. Gaps are finitely many, so
//! the grammar can be intersected with them, as with any finite automaton.
//!
//! The textbook way copies each rule for each pair of gaps. That would be large, and a parser would
//! follow all the copies at once. Two things keep the copies few:
//!
//! - A copy starts at a *class* of gaps. Gaps are in one class for a part if each terminal that can
//!   come first in it matches the same at all of them.
//! - A copy ends in a *set* of gaps: those that are in one class for whatever follows the part.
//!
//! So `expr "or" expr` uses a copy of the first `expr` that doesn't end in a bare name, and
//! `expr "+" expr` one that may end anyhow. [`ends`] works out the classes and the gaps that each
//! part can end in, and this file makes the copies.

mod ends;
mod terminals;

use indexmap::IndexMap;
use rustc_hash::{FxBuildHasher, FxHashMap};

use self::ends::{Ends, Gaps};
use super::outline::{Outline, Part, PartId};
use crate::error::{Error, ErrorKind, Result, Warning};
use crate::grammar::front::pattern::first_match::{EdgesId, FirstMatch, Gap};
use crate::grammar::ir::regex::Rx;
use crate::grammar::ir::rules::{Expr, ExprId, RuleId, Rules};
use crate::limits::deeper;

/// The texts of a part, other than the empty one, that start at a gap and end in one of some gaps.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Variant {
    part: PartId,
    /// For a repetition, the rounds that it has had so far, as far as they still matter.
    rounds: u32,
    from: Gap,
    to: Gaps,
}

pub(super) fn lower(outline: &Outline, rules: &mut Rules) -> Result<()> {
    let Some(start) = outline.start else { return Ok(()) };
    let mut lowering = Lowering {
        outline,
        ends: Ends::new(outline, start, &mut rules.fuel)?,
        rules,
        variants: FxHashMap::default(),
        undefined: Vec::new(),
        is_used: vec![false; outline.rules.len()],
        exprs: FxHashMap::default(),
        texts: FxHashMap::default(),
        named: FxHashMap::default(),
    };
    let ends = lowering.ends_of(start, FirstMatch::START)?;
    let last = ends.iter().copied().filter(|&gap| lowering.ends.matches.may_end_text(gap));
    let texts = lowering.variant(start, FirstMatch::START, &last.collect::<Vec<_>>())?;
    while let Some((rule, variant)) = lowering.undefined.pop() {
        let body = lowering.body(&variant)?;
        lowering.rules.define(rule, body);
    }
    let empty = if lowering.ends.starts.is_nullable(start) { Rules::EMPTY } else { Rules::NOTHING };
    lowering.rules.start = lowering.alt([texts, empty]);
    lowering.report()
}

struct Lowering<'a> {
    outline: &'a Outline,
    ends: Ends<'a>,
    rules: &'a mut Rules,
    variants: FxHashMap<Variant, ExprId>,
    /// The variants that may be recursive get a rule first, and its body later.
    undefined: Vec<(RuleId, Variant)>,
    /// For each rule of the outline, whether it has a variant.
    is_used: Vec<bool>,
    /// Equal expressions get equal ids, so that the variants which turn out alike are noticed.
    exprs: FxHashMap<Expr, ExprId>,
    texts: FxHashMap<(EdgesId, Gaps), Rx>,
    named: FxHashMap<(PartId, Rx), ExprId>,
}

impl Lowering<'_> {
    fn ends_of(&mut self, part: PartId, from: Gap) -> Result<Gaps> {
        self.ends.of(part, from, &mut self.rules.fuel)
    }

    fn class(&mut self, part: PartId, gap: Gap) -> Result<Gap> {
        self.ends.class(part, gap, &mut self.rules.fuel)
    }

    /// Sorts `gaps` into their classes for the part that comes next.
    fn classes(
        &mut self,
        next: PartId,
        gaps: &[Gap],
    ) -> Result<IndexMap<Gap, Vec<Gap>, FxBuildHasher>> {
        let mut classes = IndexMap::<_, Vec<_>, _>::default();
        for &gap in gaps {
            classes.entry(self.class(next, gap)?).or_default().push(gap);
        }
        Ok(classes)
    }

    fn variant(&mut self, part: PartId, from: Gap, to: &[Gap]) -> Result<ExprId> {
        self.variant_after(0, part, from, to)
    }

    /// `to` must be sorted.
    fn variant_after(
        &mut self,
        rounds: u32,
        part: PartId,
        from: Gap,
        to: &[Gap],
    ) -> Result<ExprId> {
        let possible = self.ends_of(part, from)?;
        self.rules.spend(8 + possible.len() / 2)?;
        let to: Gaps =
            possible.iter().copied().filter(|gap| to.binary_search(gap).is_ok()).collect();
        if to.is_empty() {
            return Ok(Rules::NOTHING);
        }
        let variant = Variant { part, rounds, from: self.class(part, from)?, to };
        if let Some(&known) = self.variants.get(&variant) {
            return Ok(known);
        }
        let rule = match *self.outline.part(part) {
            Part::Rule(index) => {
                self.is_used[index] = true;
                let name = &self.outline.rules[index].name;
                Some(self.rules.declare(&name.text, Some(name.place.clone())))
            }
            Part::Repeat { item, .. } if !self.other_classes(item, &variant)?.is_empty() => {
                Some(self.rules.declare("items", None))
            }
            _ => None,
        };
        self.undefined.extend(rule.map(|rule| (rule, variant.clone())));
        let expr = match rule {
            Some(rule) => self.add(Expr::Rule(rule)),
            None => deeper(|| self.body(&variant))?,
        };
        self.variants.insert(variant, expr);
        Ok(expr)
    }

    fn body(&mut self, variant: &Variant) -> Result<ExprId> {
        let &Variant { part, from, ref to, .. } = variant;
        match *self.outline.part(part) {
            Part::Empty => Ok(Rules::NOTHING),
            Part::Terminal(terminal) => self.terminal(part, terminal, from, to),
            Part::Ignored => self.ignored(part, from, to),
            Part::Rule(index) => self.variant(self.outline.rules[index].body, from, to),
            Part::Marked { part, .. } => self.variant(part, from, to),
            Part::Pair(first, second) => self.pair(first, second, from, to),
            Part::Alt(ref choices) => {
                let choices = choices.iter().map(|&choice| self.variant(choice, from, to));
                let choices = choices.collect::<Result<Vec<_>>>()?;
                Ok(self.alt(choices))
            }
            Part::Repeat { item, min, max } => self.repetition(variant, item, min, max),
        }
    }

    fn pair(&mut self, first: PartId, second: PartId, from: Gap, to: &[Gap]) -> Result<ExprId> {
        let between = self.ends_of(first, from)?;
        let mut gaps_before = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (class, gaps) in self.classes(second, &between)? {
            gaps_before.entry(self.variant(second, class, to)?).or_default().extend(gaps);
        }
        gaps_before.shift_remove(&Rules::NOTHING);

        let mut tails_after = IndexMap::<_, Vec<_>, FxBuildHasher>::default();
        for (tail, mut gaps) in gaps_before {
            gaps.sort_unstable();
            tails_after.entry(self.variant(first, from, &gaps)?).or_default().push(tail);
        }
        if self.ends.starts.is_nullable(second) {
            tails_after.entry(self.variant(first, from, to)?).or_default().push(Rules::EMPTY);
        }

        let is_optional = self.ends.starts.is_nullable(first);
        let mut alone = if is_optional { self.variant(second, from, to)? } else { Rules::NOTHING };
        let mut ways = Vec::new();
        for (mut head, tails) in tails_after {
            let tail = self.alt(tails);
            if tail == alone {
                (head, alone) = (self.alt([head, Rules::EMPTY]), Rules::NOTHING);
            }
            ways.push(self.seq(head, tail));
        }
        Ok(self.alt(ways.into_iter().chain([alone])))
    }

    /// The gaps after one round of a repetition from which it can go on, by class, but for the
    /// class that the round started in.
    fn other_classes(&mut self, item: PartId, variant: &Variant) -> Result<Vec<(Gap, Vec<Gap>)>> {
        let after_one = self.ends_of(item, variant.from)?;
        let mut others = Vec::new();
        for (class, gaps) in self.classes(item, &after_one)? {
            let later = self.ends_of(variant.part, class)?;
            if class != variant.from
                && later.iter().any(|gap| variant.to.binary_search(gap).is_ok())
            {
                others.push((class, gaps));
            }
        }
        Ok(others)
    }

    fn repetition(
        &mut self,
        variant: &Variant,
        item: PartId,
        min: u32,
        max: Option<u32>,
    ) -> Result<ExprId> {
        let &Variant { part, rounds, from, ref to } = variant;
        // Only the rounds that match some text are counted, and one of those is needed.
        let min =
            if self.ends.starts.is_nullable(item) { 1 } else { min.saturating_sub(rounds).max(1) };
        let max = max.map(|max| max - rounds);
        let last = self.variant(item, from, to)?;
        if max == Some(1) {
            return Ok(last);
        }
        let after_one = self.ends_of(item, from)?;
        let same_class = self.classes(item, &after_one)?.swap_remove(&from).unwrap_or_default();
        let again = self.variant(item, from, &same_class)?;
        let others = self.other_classes(item, variant)?;
        if others.is_empty() && again == last {
            return Ok(self.repeat(last, min, max));
        } else if others.is_empty() {
            let before = self.repeat(again, min - 1, max.map(|max| max - 1));
            return Ok(self.seq(before, last));
        }

        // The class changes on the way, so this takes one rule for each class, and for each count.
        let is_counting = min > 1 || max.is_some();
        let rounds = rounds + u32::from(is_counting);
        let mut ways = Vec::from_iter((min == 1).then_some(last));
        for (class, gaps) in others.into_iter().chain(is_counting.then_some((from, same_class))) {
            let round = self.variant(item, from, &gaps)?;
            let rest = self.variant_after(rounds, part, class, to)?;
            ways.push(self.seq(round, rest));
        }
        let before = if is_counting { Rules::EMPTY } else { self.repeat(again, 0, None) };
        let rest = self.alt(ways);
        Ok(self.seq(before, rest))
    }

    fn add(&mut self, expr: Expr) -> ExprId {
        *self.exprs.entry(expr).or_insert_with_key(|expr| self.rules.add(expr.clone()))
    }

    fn seq(&mut self, first: ExprId, second: ExprId) -> ExprId {
        match first.min(second) {
            Rules::NOTHING | Rules::EMPTY => self.rules.seq([first, second]),
            _ => self.add(Expr::Seq(vec![first, second])),
        }
    }

    fn repeat(&mut self, item: ExprId, min: u32, max: Option<u32>) -> ExprId {
        match (item, min, max) {
            (Rules::NOTHING | Rules::EMPTY, ..) | (_, _, Some(0)) | (_, 1, Some(1)) => {
                self.rules.repeat(item, min, max)
            }
            _ => self.add(Expr::Repeat { item, min, max }),
        }
    }

    fn alt(&mut self, choices: impl IntoIterator<Item = ExprId>) -> ExprId {
        let mut choices: Vec<_> =
            choices.into_iter().filter(|&one| one != Rules::NOTHING).collect();
        let is_optional = choices.contains(&Rules::EMPTY);
        choices.retain(|&choice| choice != Rules::EMPTY);
        let some = match choices[..] {
            [] => Rules::NOTHING,
            [only] => only,
            _ => self.add(Expr::Alt(choices)),
        };
        match *self.rules.expr(some) {
            Expr::Repeat { item, min: 1, max } if is_optional => self.repeat(item, 0, max),
            _ => self.repeat(some, u32::from(!is_optional), Some(1)),
        }
    }

    /// Refuses a grammar that matches nothing, and notes the rules that no text can use.
    fn report(self) -> Result<()> {
        const CAUSES: &str = "a terminal may take the text that must follow it, a rule may always \
            refer to itself, or a name may be only declared";
        if self.rules.start == Rules::NOTHING {
            let error = Error::new(ErrorKind::Unsatisfiable, "no text matches the grammar");
            return Err(error.at(self.outline.rules[0].name.place.clone()).with_hint(CAUSES));
        }
        for (rule, is_used) in self.outline.rules.iter().zip(self.is_used) {
            if rule.is_own && !is_used && !self.ends.starts.is_nullable(rule.body) {
                let message =
                    format!("the rule `{}` can be part of no text: {CAUSES}", rule.name.text);
                self.rules.findings.push(Warning::new(message, Some(rule.name.place.clone())));
            }
        }
        Ok(())
    }
}
