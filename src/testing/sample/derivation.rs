//! A text from a series of choices among a grammar's alternatives, counts and characters.
//!
//! A walk that picks among allowed bytes alone seldom gets anywhere: inside an open object, it spells a ten-letter
//! declared key about once in 10^20 tries.
//!
//! With even chances, most recursive grammars would grow without end, and the first part of a text would use up its
//! whole length. So the chance of a recursive part falls with each recursive rule that is open, and again each
//! time that one rule is open inside itself.

use std::borrow::Cow;

use rustc_hash::{FxHashMap, FxHashSet};

use super::choices::Choices;
use super::numbers;
use crate::error::Result;
use crate::grammar::ir::regex::{CharSet, Regexes, Rx};
use crate::grammar::ir::rules::Unordered;
use crate::limits::{Fuel, Limit, deeper};
use crate::testing::graph::{Graph, NEVER, Node, NodeId, Value, Writer};

/// The chance that a text has rare forms, like a leap second, and then that one string, number or layout takes such a
/// form. Most texts thus need one choice for all of them, and Hypothesis is slow at choices.
const RARE: f64 = 0.2;

/// The chance of the highest count that a repetition allows, where faults tend to be.
const HIGHEST_COUNT: f64 = 0.04;

/// Characters after which the walk through an automaton heads for its end.
const WANDER: usize = 40;

/// How often an item that must be new is drawn.
const TRIES_FOR_DISTINCT: usize = 4;

/// What a text may be like.
#[derive(Clone, Copy)]
pub(in crate::testing) struct Size {
    pub(in crate::testing) max_len: usize,
    /// The chance of one more round of a repetition.
    pub(in crate::testing) eagerness: f64,
}

/// How deep a node lies.
#[derive(Clone, Copy, Default)]
struct Depth {
    /// The recursive rules that are open, and the most often that one of them is open inside itself.
    rules: f64,
    level: f64,
    /// The rounds that are open.
    rounds: f64,
}

impl Depth {
    /// The factor for the chance of a recursive part. A higher `power` suits a part that would add more.
    fn damping(self, power: f64) -> f64 {
        2.0 / (2.0 + self.level * power.max(1.0)) * (4.0 / (4.0 + self.rules)).powf(power)
    }
}

/// A text of the node `id`. The grammar's guards or its lexer may still refuse it.
///
/// `regexes` is a copy of the graph's arena, in which derivatives add up.
pub(in crate::testing) fn derive(
    graph: &Graph,
    regexes: &mut Regexes,
    id: NodeId,
    size: Size,
    choices: &mut dyn Choices,
) -> String {
    let mut derivation = Derivation {
        graph,
        regexes,
        fuel: graph.written.rules.limits.fuel(Limit::CompileWork),
        writer: graph.writer(size.max_len.max(graph.len(id))),
        choices,
        eagerness: size.eagerness,
        slack: size.max_len.saturating_sub(graph.len(id)),
        open_rules: FxHashMap::default(),
        seen: FxHashSet::default(),
        has_blanks: None,
        has_rare_forms: None,
        has_ignored_text: None,
    };
    derivation.node(id, Depth::default());
    derivation.writer.text
}

struct Derivation<'a> {
    graph: &'a Graph,
    regexes: &'a mut Regexes,
    fuel: Fuel,
    writer: Writer<'a>,
    choices: &'a mut dyn Choices,
    eagerness: f64,
    /// The bytes that are left if all that is still to come takes its shortest form.
    slack: usize,
    open_rules: FxHashMap<NodeId, u32>,
    /// The distinct parts of the innermost guarded container.
    seen: FxHashSet<String>,
    /// Whether this text has optional whitespace, and whether it has any ignored text but single blanks. Each is
    /// chosen once, when it first matters.
    has_blanks: Option<bool>,
    has_ignored_text: Option<bool>,
    has_rare_forms: Option<bool>,
}

impl Derivation<'_> {
    fn node(&mut self, id: NodeId, depth: Depth) {
        let graph = self.graph;
        if graph.len(id) == NEVER || !self.writer.step() {
            return;
        }
        deeper(|| match &graph[id] {
            Node::Literal(text) => self.writer.push(text),
            Node::Class(set) => {
                let symbol = self.member(set);
                self.write_or_shortest(id, Some(symbol.to_string()));
            }
            &Node::Rule(body) => self.rule(id, body, depth),
            Node::Seq(parts) => parts.iter().for_each(|&part| self.node(part, depth)),
            Node::Choice(options) => self.choice(id, options, depth),
            &Node::Repeat { item, min, max } => {
                self.repeat(id, item, (min, max.unwrap_or(u32::MAX)), depth)
            }
            Node::Entries(set, _) => self.entries(id, set, depth),
            Node::Value(value) => self.value(id, value, depth),
            Node::Automaton { rx, guides, .. } => {
                let text = if guides.is_empty() {
                    self.walk(*rx)
                } else {
                    self.near_guide(*rx, guides, depth)
                };
                self.write_or_shortest(id, text.ok());
            }
            &Node::Gap(one) => self.gap(one, depth),
            &Node::Guarded(container) => {
                let outer = std::mem::take(&mut self.seen);
                self.node(container, depth);
                self.seen = outer;
            }
            &Node::Distinct(part) => {
                let mut text = self.aside(part, depth);
                for _ in 1..TRIES_FOR_DISTINCT {
                    text = if self.seen.contains(&text) { self.aside(part, depth) } else { break };
                }
                self.seen.insert(text.clone());
                self.write_or_shortest(id, Some(text));
            }
        });
    }

    fn is_rare(&mut self) -> bool {
        *self.has_rare_forms.get_or_insert_with(|| self.choices.chance(RARE))
            && self.choices.chance(RARE)
    }

    /// Takes `bytes` of the slack, if there is that much.
    fn spend(&mut self, bytes: usize) -> bool {
        self.slack.checked_sub(bytes).map(|rest| self.slack = rest).is_some()
    }

    fn write_or_shortest(&mut self, id: NodeId, text: Option<String>) {
        match text.filter(|text| self.spend(text.len().saturating_sub(self.graph.len(id)))) {
            Some(text) => self.writer.push(&text),
            None => self.writer.shortest(id),
        }
    }

    /// A text of a node, which is not written yet.
    fn aside(&mut self, id: NodeId, depth: Depth) -> String {
        let (text, slack) = (std::mem::take(&mut self.writer.text), self.slack);
        let is_at_gap = std::mem::take(&mut self.writer.is_at_gap);
        self.node(id, depth);
        (self.slack, self.writer.is_at_gap) = (slack, is_at_gap);
        std::mem::replace(&mut self.writer.text, text)
    }

    fn rule(&mut self, id: NodeId, body: NodeId, depth: Depth) {
        if !self.graph.recurs(id, body) {
            return self.node(body, depth);
        }
        let open = self.open_rules.entry(body).or_default();
        let depth =
            Depth { rules: depth.rules + 1.0, level: depth.level.max(f64::from(*open)), ..depth };
        *open += 1;
        self.choices.enter(body.0);
        self.node(body, depth);
        self.choices.leave();
        *self.open_rules.entry(body).or_default() -= 1;
    }

    /// The option that is one of very many characters, as beside the escapes of a string.
    fn wide_class(&self, options: &[NodeId]) -> Option<NodeId> {
        let is_wide = |&id: &NodeId| matches!(&self.graph[self.graph.inner(id)], Node::Class(set) if set.width() > 1000);
        options.iter().take(4).copied().find(is_wide)
    }

    fn choice(&mut self, id: NodeId, options: &[NodeId], depth: Depth) {
        let graph = self.graph;
        let most = graph.len(id).saturating_add(self.slack);
        let mut options =
            Cow::from(&options[..options.partition_point(|&option| graph.len(option) <= most)]);
        let leaves =
            |options: &[NodeId]| options.iter().map(|&option| graph.leaves(option)).sum::<u64>();
        if let Some(plain) = self.wide_class(&options).filter(|_| options.len() > 1) {
            let is_plain = !self.choices.chance(0.15);
            options.to_mut().retain(|&option| (option == plain) == is_plain);
        } else if graph.is_blank(id) && options.len() > 1 && !self.is_rare() {
            options.to_mut().truncate(1);
        } else if options[1..].iter().any(|&option| graph.recurs(id, option)) {
            // The first option leads to an end, even if it is recursive.
            let is_deep = |&option: &NodeId| option != options[0] && graph.recurs(id, option);
            let (deep, others): (Vec<_>, Vec<_>) = options.iter().copied().partition(is_deep);
            let share = leaves(&deep) as f64 / leaves(&options) as f64;
            options =
                if self.choices.chance(share * depth.damping(0.5)) { deep } else { others }.into();
        }
        // Choices that lie directly inside each other count as one, so that the last of a chain is as likely as the first.
        let mut index = if leaves(&options) > 1 { self.choices.below(leaves(&options)) } else { 0 };
        let mut take = |options: &[NodeId]| {
            let is_hit = |&option: &NodeId| {
                index.checked_sub(graph.leaves(option)).map(|rest| index = rest).is_none()
            };
            options.iter().copied().find(is_hit).unwrap_or(options[0])
        };
        let mut taken = take(&options);
        while let Node::Choice(inner) = &graph[taken]
            && inner
                .last()
                .is_some_and(|&longest| graph.len(longest) <= most && !graph.recurs(taken, longest))
        {
            taken = take(inner);
        }
        self.spend(graph.len(taken) - graph.len(id));
        self.node(taken, depth);
    }

    fn repeat(&mut self, id: NodeId, item: NodeId, (mut min, max): (u32, u32), depth: Depth) {
        let graph = self.graph;
        let len = graph.len(item);
        if len == NEVER || min == max && len == 0 && min > 100 {
            return;
        }
        let is_blank = graph.is_blank(item);
        if is_blank
            && min < max
            && !*self.has_blanks.get_or_insert_with(|| self.choices.chance(0.15))
        {
            return self.writer.rounds(item, min);
        }
        let max =
            max.min(min.saturating_add((self.slack / len.max(1)).try_into().unwrap_or(u32::MAX)));
        if max > 1 && self.run(id, item, (min, max), depth).is_some() {
            return;
        }
        let chance = match max {
            _ if is_blank => 0.3,
            _ if graph.recurs(id, item) => {
                self.eagerness * depth.damping(if max == 1 { 0.5 } else { 1.5 })
            }
            1 => 0.5,
            _ if len <= 4
                && matches!(graph[graph.inner(item)], Node::Class(_) | Node::Choice(_)) =>
            {
                self.eagerness.max(0.7)
            }
            _ => self.eagerness * 3.0 / (3.0 + depth.rounds),
        };
        let is_bounded = (2..=300).contains(&max)
            && matches!(graph[id], Node::Repeat { max: Some(own), .. } if own == max);
        if is_bounded
            && max - min > 2
            && !graph.recurs(id, item)
            && self.choices.chance(HIGHEST_COUNT)
        {
            self.spend((max - min) as usize * len);
            min = max;
        }
        let depth = Depth { rounds: depth.rounds + f64::from(max > 1), ..depth };
        for round in 0..max {
            // Hypothesis makes new examples by swapping parts, and swapping whitespace would give it nothing new.
            if !is_blank {
                self.choices.enter(item.0);
            }
            let goes_on = self.writer.step()
                && (round < min
                    || self.slack >= len && self.choices.chance(chance) && self.spend(len));
            if goes_on {
                self.node(item, depth);
            }
            if !is_blank {
                self.choices.leave();
            }
            if !goes_on {
                break;
            }
        }
    }

    /// Asks for a run of characters as one choice. Beside a class there may be other options, such as escapes. Each
    /// character of ASCII that the class lacks then stands for one of those.
    fn run(
        &mut self,
        id: NodeId,
        item: NodeId,
        (min, max): (u32, u32),
        depth: Depth,
    ) -> Option<()> {
        let graph = self.graph;
        let (plain, others) = match &graph[graph.inner(item)] {
            Node::Choice(options) => (self.wide_class(options)?, &options[..]),
            _ => (item, &[][..]),
        };
        let Node::Class(set) = &graph[graph.inner(plain)] else { return None };
        let alphabet = if others.is_empty() {
            Cow::Borrowed(set)
        } else {
            Cow::Owned(set.union(&CharSet::new([(0, 0x7F)])))
        };
        let text = self.choices.text(id.0, alphabet.ranges(), min as usize, max as usize)?;
        let others = Vec::from_iter(others.iter().copied().filter(|&other| other != plain));
        for (round, symbol) in (0..max).zip(text.chars()) {
            if round >= min && !self.spend(graph.len(item)) {
                break;
            }
            let text = match set.contains(symbol.into()) {
                true => Some(symbol.to_string()),
                false => others
                    .get(symbol as usize % others.len().max(1))
                    .map(|&other| self.aside(other, depth)),
            };
            self.write_or_shortest(item, text);
        }
        Some(())
    }

    fn entries(&mut self, id: NodeId, set: &Unordered, depth: Depth) {
        let graph = self.graph;
        let optional = set.members.iter().filter(|it| !it.required).count();
        let chance = |this: &Self, entry| match graph.recurs(id, entry) {
            true => this.eagerness * depth.damping(0.5),
            false => this.eagerness,
        };
        // Of very many entries, a text takes a few, and the late ones as often as the early ones.
        let thinning = (12.0 / optional as f64).min(1.0);
        let mut count = (set.members.len() - optional) as u32;
        let mut wants = |this: &mut Self, entry, chance: f64| {
            let bytes = graph.len(entry).saturating_add(graph.len(set.separator));
            let is_wanted =
                set.max != Some(count) && this.slack >= bytes && this.choices.chance(chance);
            count += u32::from(is_wanted && this.spend(bytes));
            is_wanted
        };
        // Each entry's choices follow the one that takes it, so that they can be deleted together.
        let mut written = Vec::new();
        let mut entry = |this: &mut Self, entry: NodeId, is_required: bool, chance: f64| {
            this.choices.enter(entry.0);
            let is_taken = is_required || wants(this, entry, chance);
            if is_taken {
                let text = this.aside(entry, depth);
                this.spend(text.len().saturating_sub(graph.len(entry)));
                written.push((entry, is_required, text));
            }
            this.choices.leave();
            is_taken
        };
        for member in &set.members {
            entry(self, member.entry, member.required, chance(self, member.entry) * thinning);
        }
        if let Some(other) = set.other {
            let chance = chance(self, other) * if set.members.is_empty() { 1.0 } else { 0.15 };
            while self.writer.step() && entry(self, other, false, chance) {}
        }
        if written.len() < set.min as usize {
            let wanted = Vec::from_iter(written.iter().filter(|it| !it.1).map(|it| it.0));
            let mut drawn = std::mem::take(&mut written).into_iter().peekable();
            for entry in graph.entries(id, &wanted) {
                let known = drawn.next_if(|it| it.0 == entry);
                written.push(known.unwrap_or_else(|| (entry, false, self.aside(entry, depth))));
            }
        }
        if !graph.written.keeps_order && written.len() > 1 && self.choices.chance(0.3) {
            // Required entries may have to keep their order, so none of them passes another.
            for at in 1..written.len() {
                let is_held = |it: &(_, bool, _)| it.1 && set.ordered > 0;
                let first = written[..at]
                    .iter()
                    .rposition(|it| is_held(it) && is_held(&written[at]))
                    .map_or(0, |it| it + 1);
                written[at - self.choices.index(at - first + 1)..=at].rotate_right(1);
            }
        }
        for (at, (.., text)) in written.iter().enumerate() {
            if at > 0 {
                self.node(set.separator, depth);
            }
            self.writer.push(text);
        }
    }

    fn value(&mut self, id: NodeId, value: &Value, depth: Depth) {
        if value.usual != value.any && self.is_rare() {
            let text = self.aside(value.any, depth);
            return self.write_or_shortest(id, Some(text));
        }
        match value.range.as_ref().and_then(|range| numbers::draw(range, self.choices)) {
            Some(number)
                if self.regexes.matches(value.rx, &number, &mut self.fuel).is_ok_and(|it| it) =>
            {
                self.write_or_shortest(id, Some(number));
            }
            _ => self.node(value.usual, depth),
        }
    }

    /// Left to chance, Lark's comments and blank lines would crowd out all else. So most texts have one blank in each gap.
    fn gap(&mut self, one: NodeId, depth: Depth) {
        let has_text = *self.has_ignored_text.get_or_insert_with(|| {
            self.writer.is_spaced = self.choices.chance(0.8);
            self.choices.chance(0.1)
        });
        if has_text
            && !self.writer.text.is_empty()
            && self.choices.chance(0.2)
            && self.spend(self.graph.len(one))
        {
            self.node(one, depth);
        }
        self.slack = self.slack.saturating_sub(self.writer.is_spaced.into());
        self.writer.is_at_gap = true;
    }

    /// A match of `rx` that is made of a guide's text, less the characters that `rx` refuses, and the shortest ending.
    fn near_guide(&mut self, mut rx: Rx, guides: &[NodeId], depth: Depth) -> Result<String> {
        let guide = self.choices.pick(guides);
        let mut text = String::new();
        for symbol in self.aside(guide, depth).chars() {
            let next = self.regexes.derive(rx, symbol.into(), &mut self.fuel)?;
            if !self.regexes.is_empty(next, &mut self.fuel)? {
                text.push(symbol);
                rx = next;
            }
        }
        Ok(text + &self.regexes.shortest(rx, &mut self.fuel)?.unwrap_or_default())
    }

    /// A match of `rx`, by a walk through its automaton.
    fn walk(&mut self, mut rx: Rx) -> Result<String> {
        let mut text = String::new();
        while text.len() < WANDER
            && (!self.regexes.is_nullable(rx) || self.choices.chance(self.eagerness))
        {
            let mut edges = self.regexes.transitions(rx, &mut self.fuel)?;
            edges.sort_by_key(|(set, _)| set.ranges()[0]);
            let Some((set, next)) = edges.get(self.choices.index(edges.len())) else { break };
            text.push(self.member(set));
            rx = *next;
        }
        Ok(text + &self.regexes.shortest(rx, &mut self.fuel)?.unwrap_or_default())
    }

    /// Mostly printable ASCII, and sometimes the very end of a range. The lowest choices give the plainest character.
    fn member(&mut self, set: &CharSet) -> char {
        let favoured = match if set.width() <= 100 { 17 } else { self.choices.index(20) } {
            0..8 => (0x61, 0x7A),
            8..16 => (0x20, 0x7E),
            16 => (0xA0, 0x52F),
            17 => (0, u32::MAX),
            _ => {
                let (low, high) = self.choices.pick(set.ranges());
                return char::from_u32(self.choices.pick(&[low, high])).unwrap_or_default();
            }
        };
        let part = set.intersect(&CharSet::new([favoured]));
        let part = if part.width() * 4 < set.width().min(100) { set } else { &part };
        let first = part.example().unwrap_or_default();
        let (later, earlier) =
            (CharSet::new([(first, u32::MAX)]), part.minus(&CharSet::new([(first, u32::MAX)])));
        let (later, index) = (part.intersect(&later), self.choices.index(part.width()));
        let mut members =
            later.ranges().iter().chain(earlier.ranges()).flat_map(|&(low, high)| low..=high);
        members.nth(index).and_then(char::from_u32).unwrap_or_default()
    }
}
