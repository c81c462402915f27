//! Which of a grammar's rules some texts reach.
//!
//! The matcher keeps no parse, so this has a small parser of its own, built for clarity: it finds
//! every way to read a text, then walks back from the end to see which of them count.

use indexmap::{IndexMap, IndexSet};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::lint::rules::reached;
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::front::lark::Lark;
use crate::grammar::front::python_lark;
use crate::grammar::ir::regex::{Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules};
use crate::grammar::{Form, Grammar};
use crate::limits::{Fuel, Limit};

/// The rules of GBNF or Lark, or the properties, definitions, arrays and objects of a schema,
/// that none of `texts` goes through. Texts that don't match reach nothing.
///
/// ```
/// let grammar = tokenmask::Grammar::gbnf("root ::= yes | no\nyes ::= \"y\"\nno ::= \"n\"")?;
/// let gaps = tokenmask::testing::unreached(&grammar, &["y"])?;
/// assert_eq!(gaps[0].to_string(), "at line 3, column 1: no text reaches the rule `no`");
/// # Ok::<(), tokenmask::Error>(())
/// ```
///
/// # Errors
///
/// [`ErrorKind::Unsupported`] for Lark with llguidance's extensions, and [`ErrorKind::Limit`] if a text takes too much work.
pub fn unreached(grammar: &Grammar, texts: &[impl AsRef<str>]) -> Result<Vec<Warning>> {
    let rules = match &grammar.form {
        Form::Program(program) => &program.rules,
        Form::Lark(lark) => &as_pythons(lark)?,
    };
    let productive = rules.productive_from(0);
    let rule_at = |id| match *rules.expr(id) {
        Expr::Rule(rule) => Some(rules.rule(rule)),
        _ => None,
    };
    // One part of a schema may have become several rules, so they are counted by place.
    let mut gaps = IndexMap::<_, _, FxBuildHasher>::default();
    let is_productive = |id: ExprId| productive[id.0 as usize];
    for id in reached(rules, rules.start, usize::MAX, is_productive).filter(|&id| is_productive(id))
    {
        gaps.extend(rule_at(id).and_then(|rule| Some((rule.place.as_ref()?, Some(&rule.name)))));
    }
    let mut regexes = rules.regexes.clone();
    for text in texts {
        for id in Parser::new(rules, &mut regexes, text.as_ref()).used()? {
            gaps.extend(rule_at(id).and_then(|rule| Some((rule.place.as_ref()?, None))));
        }
    }
    let finding = |(place, name): (&Place, Option<&String>)| {
        let name = name?.escape_debug();
        let what = if matches!(place, Place::Json { .. }) {
            "this part".to_owned()
        } else {
            format!("the rule `{name}`")
        };
        Some(Warning::new(format!("no text reaches {what}"), Some(place.clone())))
    };
    Ok(gaps.into_iter().filter_map(finding).collect())
}

/// llguidance keeps no trace of where its rules were written. Python's dialect has the same rules,
/// and differs only in how a text is cut into terminals.
fn as_pythons(lark: &Lark) -> Result<Rules> {
    // A comment in place of the options keeps every other place as it is.
    let source = lark.source.replacen("%llguidance", "#llguidance", 1);
    let (rules, _) = python_lark::parse(&source, None, None, lark.limits).map_err(|error| {
        let message = format!(
            "coverage is reported only for Lark that Python reads too: {}",
            error.message()
        );
        Error::new(ErrorKind::Unsupported, message)
    })?;
    Ok(rules)
}

/// An expression that has matched from `start` to `end`, in `steps` of its parts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Item {
    expr: ExprId,
    steps: u32,
    start: usize,
    end: usize,
}

/// The attempt to match one expression from one position: indexes of items.
#[derive(Default)]
struct Call {
    waiting: Vec<usize>,
    complete: Vec<usize>,
}

struct Parser<'a> {
    rules: &'a Rules,
    regexes: &'a mut Regexes,
    fuel: Fuel,
    text: &'a str,
    items: IndexSet<Item, FxBuildHasher>,
    /// For each item, the items that it was made from.
    causes: Vec<Vec<usize>>,
    calls: FxHashMap<(ExprId, usize), Call>,
}

impl<'a> Parser<'a> {
    fn new(rules: &'a Rules, regexes: &'a mut Regexes, text: &'a str) -> Self {
        Self {
            rules,
            regexes,
            fuel: rules.limits.fuel(Limit::MaskWork),
            text,
            items: IndexSet::default(),
            causes: Vec::new(),
            calls: FxHashMap::default(),
        }
    }

    /// The expressions in any parse of the whole text.
    fn used(mut self) -> Result<FxHashSet<ExprId>> {
        self.add(Item { expr: self.rules.start, steps: 0, start: 0, end: 0 }, &[])?;
        let mut next = 0;
        while next < self.items.len() {
            self.work_on(next)?;
            next += 1;
        }
        let mut pending = self.calls.remove(&(self.rules.start, 0)).unwrap_or_default().complete;
        pending.retain(|&index| self.items[index].end == self.text.len());
        let mut used = FxHashSet::default();
        while let Some(index) = pending.pop() {
            used.insert(self.items[index].expr);
            pending.append(&mut self.causes[index]);
        }
        Ok(used)
    }

    fn add(&mut self, item: Item, causes: &[usize]) -> Result<()> {
        self.fuel.spend(8)?;
        let (index, _) = self.items.insert_full(item);
        self.causes.resize(self.items.len(), Vec::new());
        self.causes[index].extend(causes);
        Ok(())
    }

    fn work_on(&mut self, index: usize) -> Result<()> {
        let item = self.items[index];
        let first = item.steps == 0;
        let (is_complete, wanted) = match self.rules.expr(item.expr) {
            &Expr::Text(rx) if first => return self.scan(item, rx),
            Expr::Token(_) => return Ok(()),
            Expr::Text(_) | Expr::Fresh => (true, Vec::new()),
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
            _ => (!first, if first { self.rules.parts(item.expr) } else { Vec::new() }),
        };
        if is_complete {
            let call = self.calls.entry((item.expr, item.start)).or_default();
            call.complete.push(index);
            call.waiting.clone().into_iter().try_for_each(|parent| self.advance(parent, index))?;
        }
        for expr in wanted {
            let call = self.calls.entry((expr, item.end)).or_default();
            call.waiting.push(index);
            call.complete.clone().into_iter().try_for_each(|child| self.advance(index, child))?;
            self.add(Item { expr, steps: 0, start: item.end, end: item.end }, &[])?;
        }
        Ok(())
    }

    fn advance(&mut self, parent: usize, child: usize) -> Result<()> {
        let (item, end) = (self.items[parent], self.items[child].end);
        let steps = match *self.rules.expr(item.expr) {
            // An empty round can be taken as often as is demanded.
            Expr::Repeat { min, .. } if end == item.end => item.steps.max(min),
            Expr::Repeat { min, max: None, .. } => min.min(item.steps + 1),
            Expr::Unordered(_) if item.steps == 2 => 1,
            _ => item.steps + 1,
        };
        self.add(Item { steps, end, ..item }, &[parent, child])
    }

    fn scan(&mut self, item: Item, mut rx: Rx) -> Result<()> {
        let mut rest = self.text[item.start..].chars();
        while rx != Rx::NOTHING {
            if self.regexes.is_nullable(rx) {
                self.add(
                    Item { steps: 1, end: self.text.len() - rest.as_str().len(), ..item },
                    &[],
                )?;
            }
            self.fuel.spend(1)?;
            rx = rest.next().map_or(Ok(Rx::NOTHING), |symbol| {
                self.regexes.derive(rx, symbol.into(), &mut self.fuel)
            })?;
        }
        Ok(())
    }
}
