//! Every way in which a grammar's rules read a text.
//!
//! The matcher keeps no parse, so this is a small Earley parser of its own, built for clarity. An *item* says
//! that some parts of an expression have matched a stretch of the text. It keeps each of its *causes*: the same
//! item with one part less, and that part. Following the causes back from the end gives the readings.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use index_vec::{IndexVec, define_index_type};
use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use crate::error::Result;
use crate::grammar::ir::regex::{Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rule};
use crate::grammar::written::{Lexer, Written};
use crate::limits::Fuel;

define_index_type! {
    pub(super) struct ItemId = u32;
}

/// An expression that has matched from `start` to `end`, in `steps` of its parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Item {
    pub(super) expr: ExprId,
    steps: u32,
    pub(super) start: usize,
    pub(super) end: usize,
}

#[derive(Clone, Copy)]
struct Cause {
    before: ItemId,
    part: ItemId,
}

/// The attempt to match one expression from one position.
#[derive(Default)]
struct Call {
    waiting: Vec<ItemId>,
    complete: Vec<ItemId>,
}

/// An expression in one reading of a text.
#[derive(Clone)]
pub(super) struct Subtree {
    pub(super) expr: ExprId,
    pub(super) span: Range<usize>,
    pub(super) parent: Option<ExprId>,
}

/// The rules, with an arena in which their terminals' derivatives add up from one text to the next.
#[derive(Clone)]
pub(super) struct Parser {
    pub(super) written: Arc<Written>,
    regexes: Regexes,
}

pub(super) struct Chart<'a> {
    pub(super) written: &'a Written,
    pub(super) regexes: &'a mut Regexes,
    pub(super) fuel: &'a mut Fuel,
    pub(super) text: &'a str,
    root: ExprId,
    lexer: Lexer,
    items: IndexSet<Item, FxBuildHasher>,
    causes: IndexVec<ItemId, Vec<Cause>>,
    calls: FxHashMap<(ExprId, usize), Call>,
    /// The items that are still to be worked on, by their end.
    agenda: BTreeMap<usize, Vec<ItemId>>,
    /// The terminals that could go on past the end of the text, each with what is left of it.
    pub(super) unfinished: Vec<(ItemId, Rx)>,
}

impl Parser {
    pub(super) fn new(written: Arc<Written>) -> Self {
        Self { regexes: written.rules.regexes.clone(), written }
    }

    pub(super) fn parse<'a>(
        &'a mut self,
        root: ExprId,
        lexer: Lexer,
        text: &'a str,
        fuel: &'a mut Fuel,
    ) -> Result<Chart<'a>> {
        let mut chart = Chart {
            written: &self.written,
            regexes: &mut self.regexes,
            fuel,
            text,
            root,
            lexer,
            items: IndexSet::default(),
            causes: IndexVec::new(),
            calls: FxHashMap::default(),
            agenda: BTreeMap::new(),
            unfinished: Vec::new(),
        };
        chart.add(Item { expr: root, steps: 0, start: 0, end: 0 }, None)?;
        chart.run().map(|()| chart)
    }

    /// Gives what `look` finds in the chart of a text that the grammar matches. Our lexers are close to Lark's
    /// but not the same, so a text that they can't read is cut in every way.
    pub(super) fn read<T>(
        &mut self,
        text: &str,
        fuel: &mut Fuel,
        look: impl Fn(&Chart<'_>) -> T,
    ) -> Result<T> {
        let (start, lexer) = (self.written.rules.start, self.written.lexer);
        let chart = self.parse(start, lexer, text, fuel)?;
        if chart.whole().next().is_some() || lexer == Lexer::None {
            return Ok(look(&chart));
        }
        self.parse(start, Lexer::None, text, fuel).map(|chart| look(&chart))
    }
}

impl<'a> Chart<'a> {
    pub(super) fn item(&self, id: ItemId) -> Item {
        self.items[id.index()]
    }

    pub(super) fn text_of(&self, id: ItemId) -> &'a str {
        &self.text[self.item(id).start..self.item(id).end]
    }

    /// The rule that an item refers to, if it is a reference.
    pub(super) fn rule(&self, id: ItemId) -> Option<&'a Rule> {
        match *self.written.rules.expr(self.item(id).expr) {
            Expr::Rule(rule) => Some(self.written.rules.rule(rule)),
            _ => None,
        }
    }

    /// The items in which an expression has matched from `start` to the end of the text.
    pub(super) fn to_the_end(&self, expr: ExprId, start: usize) -> impl Iterator<Item = ItemId> {
        let complete = self.calls.get(&(expr, start)).into_iter().flat_map(|call| &call.complete);
        complete.copied().filter(|&id| self.item(id).end == self.text.len())
    }

    /// The items in which the root has matched the whole text.
    pub(super) fn whole(&self) -> impl Iterator<Item = ItemId> {
        self.to_the_end(self.root, 0)
    }

    /// The item itself, the first that asked for it, and so on up to the root.
    pub(super) fn callers(&self, id: ItemId) -> impl Iterator<Item = ItemId> {
        std::iter::successors(Some(id), |&id| {
            let Item { expr, start, .. } = self.item(id);
            self.calls
                .get(&(expr, start))?
                .waiting
                .first()
                .copied()
                .filter(|_| (expr, start) != (self.root, 0))
        })
    }

    /// In how many ways an item's last part can have begun.
    pub(super) fn ways(&self, id: ItemId) -> usize {
        self.causes[id].len()
    }

    /// The parts that an item has matched in one of its [ways](Self::ways). The first way has no cycle.
    pub(super) fn parts(&self, id: ItemId, way: usize) -> Vec<ItemId> {
        let causes =
            std::iter::successors(self.causes[id].get(way), |it| self.causes[it.before].first());
        let mut parts = Vec::from_iter(causes.map(|cause| cause.part));
        parts.reverse();
        parts
    }

    /// The items in any reading of the whole text, each with the nearest reference to a rule around it.
    pub(super) fn used(&self) -> Vec<(ItemId, Option<ItemId>)> {
        let mut used = Vec::from_iter(self.whole().map(|id| (id, None)));
        let (mut seen, mut next) = (FxHashSet::from_iter(self.whole()), 0);
        while let Some(&(id, outer)) = used.get(next) {
            let rule = self.rule(id).map(|_| id).or(outer);
            let inner = self.causes[id].iter().flat_map(|cause| [cause.before, cause.part]);
            used.extend(inner.filter(|&id| seen.insert(id)).map(|id| (id, rule)));
            next += 1;
        }
        used
    }

    /// One reading of the whole text, with each expression before its parts. It is empty if there is none.
    pub(super) fn tree(&self) -> Vec<Subtree> {
        let (mut tree, mut pending) =
            (Vec::new(), Vec::from_iter(self.whole().take(1).map(|id| (id, None))));
        while let Some((id, parent)) = pending.pop() {
            let Item { expr, start, end, .. } = self.item(id);
            tree.push(Subtree { expr, span: start..end, parent });
            if start < end {
                pending.extend(self.parts(id, 0).into_iter().rev().map(|part| (part, Some(expr))));
            }
        }
        tree
    }

    /// Goes on as if some of the [unfinished](Self::unfinished) terminals had ended with the text.
    pub(super) fn pass_over(&mut self, terminals: &[ItemId]) -> Result<()> {
        for &id in terminals {
            self.add(Item { steps: 1, end: self.text.len(), ..self.item(id) }, None)?;
        }
        self.run()
    }

    fn run(&mut self) -> Result<()> {
        let mut scans = Vec::new();
        while let Some(mut due) = self.agenda.first_entry() {
            match due.get_mut().pop() {
                Some(id) => scans.extend(self.work_on(id)?.map(|rx| (id, rx))),
                None => {
                    due.remove();
                    self.scan(std::mem::take(&mut scans))?;
                }
            }
        }
        Ok(())
    }

    fn add(&mut self, item: Item, cause: Option<Cause>) -> Result<()> {
        self.fuel.spend(8)?;
        let (index, is_new) = self.items.insert_full(item);
        if is_new {
            self.agenda.entry(item.end).or_default().push(self.causes.push(Vec::new()));
        }
        self.causes[ItemId::new(index)].extend(cause);
        Ok(())
    }

    /// Gives what a terminal matches, if the item is the start of one.
    fn work_on(&mut self, id: ItemId) -> Result<Option<Rx>> {
        let (item, rules) = (self.item(id), &self.written.rules);
        let first = item.steps == 0;
        let terminal = match *rules.expr(item.expr) {
            Expr::Text(rx) => Some(rx),
            Expr::Rule(_) if self.lexer != Lexer::None => {
                self.written.terminals.get(&item.expr).copied()
            }
            _ => None,
        };
        let (is_complete, wanted) = match rules.expr(item.expr) {
            _ if terminal.is_some() && first => {
                if terminal.is_some_and(|rx| self.regexes.is_nullable(rx)) {
                    self.add(Item { steps: 1, ..item }, None)?;
                }
                return Ok(terminal);
            }
            Expr::Token(_) => return Ok(None),
            Expr::Fresh => (true, Vec::new()),
            Expr::Seq(parts) => {
                let next = parts.get(item.steps as usize);
                (next.is_none(), next.into_iter().copied().collect())
            }
            &Expr::Repeat { item: part, min, max } => {
                (item.steps >= min, Vec::from_iter((max != Some(item.steps)).then_some(part)))
            }
            // Which keys are required or repeated is left to the matcher.
            Expr::Unordered(set) if item.steps == 1 => (true, vec![set.separator]),
            Expr::Unordered(set) => (
                first && set.min == 0,
                set.members.iter().map(|one| one.entry).chain(set.other).collect(),
            ),
            _ => (!first, if first { rules.parts(item.expr) } else { Vec::new() }),
        };
        if is_complete {
            let call = self.calls.entry((item.expr, item.start)).or_default();
            call.complete.push(id);
            call.waiting.clone().into_iter().try_for_each(|parent| self.advance(parent, id))?;
        }
        // The agenda is a stack, so this works on the first alternative first.
        for expr in wanted.into_iter().rev() {
            let call = self.calls.entry((expr, item.end)).or_default();
            call.waiting.push(id);
            call.complete.clone().into_iter().try_for_each(|part| self.advance(id, part))?;
            self.add(Item { expr, steps: 0, start: item.end, end: item.end }, None)?;
        }
        Ok(None)
    }

    fn advance(&mut self, before: ItemId, part: ItemId) -> Result<()> {
        let (item, end) = (self.item(before), self.item(part).end);
        let steps = match *self.written.rules.expr(item.expr) {
            // An empty round can be taken as often as is demanded, and adds nothing otherwise.
            Expr::Repeat { min, .. } if end == item.end && item.steps >= min => return Ok(()),
            Expr::Repeat { min, .. } if end == item.end => min,
            Expr::Repeat { min, max: None, .. } => min.min(item.steps + 1),
            Expr::Unordered(_) if item.steps == 2 => 1,
            _ => item.steps + 1,
        };
        self.add(Item { steps, end, ..item }, Some(Cause { before, part }))
    }

    /// Matches all the terminals that are expected at one position.
    fn scan(&mut self, terminals: Vec<(ItemId, Rx)>) -> Result<()> {
        let mut found = Vec::new();
        for (id, mut rx) in terminals {
            let (item, earlier) = (self.item(id), found.len());
            for (at, symbol) in self.text[item.start..].char_indices() {
                self.fuel.spend(1)?;
                rx = self.regexes.derive(rx, symbol.into(), self.fuel)?;
                if rx == Rx::NOTHING {
                    break;
                } else if self.regexes.is_nullable(rx) {
                    found.truncate(if self.lexer == Lexer::None { found.len() } else { earlier });
                    found.push(Item { steps: 1, end: item.start + at + symbol.len_utf8(), ..item });
                }
            }
            self.unfinished.extend((rx != Rx::NOTHING && rx != Rx::EMPTY).then_some((id, rx)));
        }
        let longest = found.iter().map(|item| item.end).max();
        found.retain(|item| self.lexer != Lexer::Longest || Some(item.end) == longest);
        found.into_iter().try_for_each(|item| self.add(item, None))
    }
}
