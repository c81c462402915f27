//! Proposes the characters of a random derivation, for the sampler to try against the masks.
//!
//! A walk that picks among allowed bytes alone seldom gets anywhere: inside an open object, it
//! spells a ten-letter declared key about once in 10^20 tries.

use rustc_hash::{FxHashMap, FxHashSet};

use super::entropy::Entropy;
use crate::error::Result;
use crate::grammar::front::schema::rare_forms;
use crate::grammar::ir::regex::{CharSet, Node, Regexes, Rx};
use crate::grammar::ir::rules::{Expr, ExprId, Rules, Unordered};
use crate::limits::{Fuel, Limit};

/// Steps that one character may take; left recursion can take any number.
const PATIENCE: usize = 10_000;

/// Characters after which the walk through an automaton heads for its end.
const WANDER: u32 = 40;

/// Chances in a hundred that a schema's string or number may take a rare form, like a leap second.
const RARE: usize = 4;

/// A part of the text that is still to come. An expression or a text has its number of rounds.
#[derive(Clone, Copy)]
enum Unwritten {
    Expr(ExprId, u32),
    Text(Rx, u32),
    /// A state of an automaton, and how long it has been walked.
    State(Rx, u32),
    Symbol(u32),
}

#[derive(Clone)]
pub(super) struct Derivation {
    regexes: Regexes,
    fuel: Fuel,
    /// The arena before any derivative was added.
    original: Regexes,
    productive: Vec<bool>,
    is_blank: FxHashMap<Rx, bool>,
    /// For each terminal that has rare forms, the same without them.
    usual: FxHashMap<Rx, Rx>,
    /// The next to be written is the last.
    unwritten: Vec<Unwritten>,
    /// Chances in a hundred of one more round of a repetition, and of optional whitespace.
    eagerness: usize,
    spacing: usize,
}

impl Derivation {
    pub(super) fn new(rules: &Rules) -> Self {
        let mut regexes = rules.regexes.clone();
        let mut fuel = rules.limits.fuel(Limit::CompileWork);
        let usual = usual_forms(rules, &mut regexes, &mut fuel);
        Self {
            original: regexes.clone(),
            regexes,
            fuel,
            usual,
            productive: rules.productive_from(0),
            is_blank: FxHashMap::default(),
            unwritten: Vec::new(),
            eagerness: 0,
            spacing: 0,
        }
    }

    pub(super) fn restart(&mut self, rules: &Rules, entropy: &mut Entropy<'_>) {
        // The order of an automaton's edges must not depend on the texts made before.
        if self.regexes.len() > self.original.len() {
            self.regexes = self.original.clone();
        }
        self.fuel = rules.limits.fuel(Limit::CompileWork);
        self.unwritten = vec![Unwritten::Expr(rules.start, 1)];
        self.eagerness = entropy.pick(&[50, 65, 80, 90]);
        self.spacing = entropy.pick(&[0, 0, 0, 15]);
    }

    /// `None` once the derivation is complete, or has gone astray.
    pub(super) fn next(&mut self, rules: &Rules, entropy: &mut Entropy<'_>) -> Option<char> {
        for _ in 0..PATIENCE {
            match self.unwritten.pop()? {
                Unwritten::Symbol(symbol) => return char::from_u32(symbol),
                Unwritten::Expr(_, 0) | Unwritten::Text(_, 0) => {}
                Unwritten::Expr(id, times) => {
                    self.unwritten.extend((times > 1).then(|| Unwritten::Expr(id, times - 1)));
                    self.expand(rules, id, entropy).ok()?;
                }
                Unwritten::Text(rx, times) => {
                    self.unwritten.extend((times > 1).then(|| Unwritten::Text(rx, times - 1)));
                    self.spell(rx, entropy).ok()?;
                }
                Unwritten::State(rx, walked) => self.step(rx, walked, entropy).ok()?,
            }
        }
        None
    }

    /// Whether `id` is Lark's ignored text, and takes a space. Left to chance, its comments and blank
    /// lines would crowd out all else.
    fn may_be_one_space(&mut self, rules: &Rules, id: ExprId) -> Result<bool> {
        let Expr::Rule(rule) = *rules.expr(id) else { return Ok(false) };
        match *rules.expr(rules.rule(rule).body) {
            Expr::Text(rx) if rules.rule(rule).name == Rules::IGNORED => {
                self.regexes.matches(rx, " ", &mut self.fuel)
            }
            _ => Ok(false),
        }
    }

    fn expand(&mut self, rules: &Rules, id: ExprId, entropy: &mut Entropy<'_>) -> Result<()> {
        let next = match *rules.expr(id) {
            Expr::Text(rx) => match self.usual.get(&rx) {
                Some(&usual) if !entropy.chance(RARE) => Unwritten::Text(usual, 1),
                _ => Unwritten::Text(rx, 1),
            },
            Expr::Rule(_) if self.may_be_one_space(rules, id)? && !entropy.chance(RARE) => {
                Unwritten::Symbol(' '.into())
            }
            Expr::Alt(_) => Unwritten::Expr(self.choose(rules, id, entropy), 1),
            Expr::Repeat { item, min, max } => {
                let chance = match *rules.expr(item) {
                    _ if !self.productive[item.0 as usize] => return Ok(()),
                    Expr::Text(rx) if self.is_blank(rx)? => self.spacing,
                    // The deeper it is, the sooner it stops, or recursion would take up every text.
                    _ => self.eagerness * 60 / (60 + self.unwritten.len()),
                };
                Unwritten::Expr(item, count(min, max, chance, entropy))
            }
            Expr::Unordered(ref set) => {
                let entries = self.shuffle(set, entropy);
                let parts = entries.into_iter().flat_map(|entry| [set.separator, entry]).skip(1);
                self.unwritten.extend(parts.map(|part| Unwritten::Expr(part, 1)));
                return Ok(());
            }
            _ => {
                self.unwritten
                    .extend(rules.parts(id).into_iter().rev().map(|part| Unwritten::Expr(part, 1)));
                return Ok(());
            }
        };
        self.unwritten.push(next);
        Ok(())
    }

    /// Nested choices count as one, so that the last of a long chain is as likely as the first.
    fn choose(&self, rules: &Rules, id: ExprId, entropy: &mut Entropy<'_>) -> ExprId {
        let (mut pending, mut leaves) = (vec![id], Vec::new());
        while leaves.len() < PATIENCE
            && let Some(id) = pending.pop()
        {
            match rules.expr(id) {
                Expr::Alt(choices) => {
                    pending.extend(choices.iter().filter(|one| self.productive[one.0 as usize]))
                }
                _ => leaves.push(id),
            }
        }
        leaves.get(entropy.below(leaves.len())).copied().unwrap_or(Rules::EMPTY)
    }

    fn shuffle(&self, set: &Unordered, entropy: &mut Entropy<'_>) -> Vec<ExprId> {
        let is_productive = |id: &ExprId| self.productive[id.0 as usize];
        let with = |required| {
            set.members.iter().filter(move |one| one.required == required).map(|one| one.entry)
        };
        let mut entries: Vec<_> = with(true).collect();
        let mut optional: Vec<_> = with(false).filter(is_productive).collect();
        let other = set.other.filter(is_productive);
        let chance = self.eagerness * 60 / (60 + self.unwritten.len());
        let wanted = count(set.min.max(entries.len() as u32), set.max, chance, entropy);
        for _ in entries.len()..(wanted as usize).min(PATIENCE) {
            let choice = entropy.below(optional.len() + usize::from(other.is_some()));
            entries.extend(if choice < optional.len() {
                Some(optional.swap_remove(choice))
            } else {
                other
            });
        }
        for index in 1..entries.len() {
            entries.swap(index, entropy.below(index + 1));
        }
        let ordered = set.members[..set.ordered].iter().filter(|one| one.required);
        let ordered = Vec::from_iter(ordered.map(|one| one.entry));
        let is_ordered: FxHashSet<_> = ordered.iter().copied().collect();
        let places = entries.iter_mut().filter(|entry| is_ordered.contains(entry));
        places.zip(ordered).for_each(|(place, entry)| *place = entry);
        entries
    }

    fn is_blank(&mut self, rx: Rx) -> Result<bool> {
        if let Some(&known) = self.is_blank.get(&rx) {
            return Ok(known);
        }
        let is_blank = self.regexes.facts(rx).plain && {
            let shortest = self.regexes.shortest(rx, &mut self.fuel)?;
            shortest.is_some_and(|text| !text.is_empty() && text.trim().is_empty())
        };
        self.is_blank.insert(rx, is_blank);
        Ok(is_blank)
    }

    fn spell(&mut self, rx: Rx, entropy: &mut Entropy<'_>) -> Result<()> {
        match self.regexes.node(rx).clone() {
            Node::Nothing | Node::Empty => {}
            Node::Set(id) => {
                self.unwritten.push(Unwritten::Symbol(member(self.regexes.char_set(id), entropy)))
            }
            Node::Concat(head, rest) => {
                self.unwritten.extend([Unwritten::Text(rest, 1), Unwritten::Text(head, 1)])
            }
            Node::Alt(choices) => {
                // One character beside its escapes is mostly written as itself.
                let is_wide =
                    |rx: &&Rx| self.regexes.as_set(**rx).is_some_and(|set| width(set) > 1000);
                let choice = match choices.iter().take(4).find(is_wide) {
                    Some(&plain) if entropy.chance(85) => plain,
                    _ => entropy.pick(&choices),
                };
                self.unwritten.push(Unwritten::Text(choice, 1));
            }
            Node::Repeat { item, min, max } => {
                let chance = if max == Some(1) { 50 } else { self.eagerness };
                self.unwritten.push(Unwritten::Text(item, count(min, max, chance, entropy)));
            }
            Node::And(_)
            | Node::Minus(..)
            | Node::Multiple(_)
            | Node::Table(_)
            | Node::Indexed(_) => self.step(rx, 0, entropy)?,
        }
        Ok(())
    }

    fn step(&mut self, rx: Rx, walked: u32, entropy: &mut Entropy<'_>) -> Result<()> {
        if walked > 0 && self.regexes.facts(rx).plain {
            self.unwritten.push(Unwritten::Text(rx, 1));
        } else if walked >= WANDER {
            let rest = self.regexes.shortest(rx, &mut self.fuel)?.unwrap_or_default();
            self.unwritten
                .extend(rest.chars().rev().map(|symbol| Unwritten::Symbol(symbol.into())));
        } else if !self.regexes.is_nullable(rx) || entropy.chance(self.eagerness) {
            let mut edges = self.regexes.transitions(rx, &mut self.fuel)?;
            edges.sort_by_key(|(set, _)| set.ranges()[0]);
            if let Some((set, next)) = edges.get(entropy.below(edges.len())) {
                self.unwritten.extend([
                    Unwritten::State(*next, walked + 1),
                    Unwritten::Symbol(member(set, entropy)),
                ]);
            }
        }
        Ok(())
    }
}

/// The terminals of a schema that have rare forms, each with what is left without those.
fn usual_forms(rules: &Rules, regexes: &mut Regexes, fuel: &mut Fuel) -> FxHashMap<Rx, Rx> {
    let mut usual = FxHashMap::default();
    if !rules.is_from_schema() {
        return usual;
    }
    let mut replaced = rare_forms(regexes);
    for expr in rules.exprs() {
        if let Expr::Text(rx) = *expr {
            let rest = regexes.rewrite(rx, &mut replaced, &|_| true, &mut |min, max| (min, max));
            if rest != rx && regexes.is_empty(rest, fuel).is_ok_and(|is_empty| !is_empty) {
                usual.insert(rx, rest);
            }
        }
    }
    usual
}

/// A number of rounds: mostly few, and now and then the most allowed, where faults tend to be.
fn count(min: u32, max: Option<u32>, chance: usize, entropy: &mut Entropy<'_>) -> u32 {
    match max {
        Some(max @ 2..=300) if chance > 0 && entropy.chance(4) => max,
        _ => {
            let extra = (0..64).take_while(|_| entropy.chance(chance)).count() as u32;
            min.saturating_add(extra).min(max.unwrap_or(u32::MAX))
        }
    }
}

fn width(set: &CharSet) -> usize {
    set.ranges().iter().map(|&(low, high)| (high - low + 1) as usize).sum()
}

/// Mostly printable ASCII, and sometimes the very end of a range.
fn member(set: &CharSet, entropy: &mut Entropy<'_>) -> u32 {
    if let Some(only) = set.single() {
        return only.into();
    }
    let favoured = match entropy.below(20) {
        0..8 => (0x61, 0x7A),
        8..16 => (0x20, 0x7E),
        16 => (0xA0, 0x52F),
        17 => (0, u32::MAX),
        _ => {
            let (low, high) = entropy.pick(set.ranges());
            return entropy.pick(&[low, high]);
        }
    };
    let part = set.intersect(&CharSet::new([favoured]));
    let part = if width(&part) * 4 < width(set).min(100) { set } else { &part };
    let mut index = entropy.below(width(part)) as u32;
    for &(low, high) in part.ranges() {
        if index <= high - low {
            return low + index;
        }
        index -= high - low + 1;
    }
    set.ranges()[0].0
}
