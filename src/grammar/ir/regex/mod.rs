//! Regular expressions with intersection and difference, in a hash-consed arena.
//!
//! Equal expressions have equal ids, and the constructors simplify. So an expression's
//! derivatives are finitely many, and serve as the states of its automaton. A grammar's arena has
//! code points for symbols; the matcher keeps another, shared by all grammars, that has bytes.

mod charset;
mod counts;
mod derive;
mod indexed;
mod lengths;
mod multiple;
mod rewrite;
mod search;
mod spelling;
mod syntax;
mod table;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

pub(crate) use self::charset::CharSet;
use self::indexed::Indexed;
pub(crate) use self::lengths::LengthBounds;
pub(crate) use self::multiple::Multiple;
pub(crate) use self::search::Shortest;
pub(crate) use self::spelling::{Code, needing_escapes};
pub(crate) use self::syntax::{WORK_PER_CLASS, class_work};
pub(crate) use self::table::{Role, TableState};
use crate::error::Result;
use crate::limits::Fuel;
use crate::memory::{index_set_bytes, map_bytes, with_spare_room};

/// An expression in some [`Regexes`]. Its parts have smaller ids.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct Rx(pub(crate) u32);

impl Rx {
    /// Matches no text.
    pub(crate) const NOTHING: Rx = Rx(0);
    /// Matches the empty text.
    pub(crate) const EMPTY: Rx = Rx(1);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct SetId(u32);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    Nothing,
    Empty,
    Set(SetId),
    Concat(Rx, Rx),
    Alt(Arc<[Rx]>),
    Repeat {
        item: Rx,
        min: u32,
        max: Option<u32>,
    },
    And(Arc<[Rx]>),
    /// What the first matches and the second doesn't.
    Minus(Rx, Rx),
    Multiple(Multiple),
    /// Only in programs that come from Lark, which are never exported or translated.
    Table(TableState),
    Indexed(Box<Indexed>),
}

/// What is known of an expression from its shape alone.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Facts {
    /// No match is shorter.
    pub(crate) min_len: u32,
    /// No match is longer; [`UNBOUNDED`] stands for any length.
    pub(crate) max_len: u32,
    pub(crate) nullable: bool,
    /// Made of sets, choices and repetitions alone, so the lengths are exact.
    pub(crate) plain: bool,
    /// A part of it is a [`Node::Indexed`].
    pub(crate) has_index: bool,
    /// The highest count in any of its repetitions, or `u16::MAX` if that is higher.
    top_count: u16,
    /// Whether it matches anything, once that is known.
    live: Option<bool>,
    /// Holds [`first_bit`] of every symbol that a match can start with.
    first: [u64; 2],
}

impl Facts {
    /// It is `false` only if no match starts with this symbol.
    pub(crate) fn can_start_with(&self, symbol: u32) -> bool {
        let (word, bit) = first_bit(symbol);
        self.first[word] & bit != 0
    }

    /// Has a bit for each ASCII symbol that a match may start with. All others share the last.
    pub(crate) fn first_symbols(&self) -> u128 {
        u128::from(self.first[1]) << 64 | u128::from(self.first[0])
    }

    /// It surely has infinitely many matches.
    pub(crate) fn is_endless(&self) -> bool {
        self.plain && self.max_len == UNBOUNDED
    }
}

pub(crate) const UNBOUNDED: u32 = u32::MAX;

/// One bit for each ASCII symbol; all others share the last.
fn first_bit(symbol: u32) -> (usize, u64) {
    let bit = symbol.min(127);
    (bit as usize / 64, 1 << (bit % 64))
}

fn either(a: [u64; 2], b: [u64; 2]) -> [u64; 2] {
    [a[0] | b[0], a[1] | b[1]]
}

#[derive(Clone, Debug)]
pub(crate) struct Regexes {
    nodes: IndexSet<Node, FxBuildHasher>,
    facts: Vec<Facts>,
    sets: IndexSet<CharSet, FxBuildHasher>,
    /// The expressions for single ASCII symbols, which most literals are made of.
    ascii: [Rx; 128],
    derivatives: FxHashMap<(Rx, u32), Rx>,
    /// For a choice, the alternative that its shortest match takes.
    shortest_choices: FxHashMap<Rx, Rx>,
    partitions: derive::Partitions,
    /// The addresses of the indexes that `nodes` refer to.
    indexes: FxHashSet<usize>,
    /// Words held by those, and by the lists inside `nodes` and `sets`.
    list_words: usize,
    /// The work that constructors have done since the last [`Regexes::spend`]. They can't fail, so
    /// they take no fuel, and whatever loops over them pays for them.
    unbilled_work: usize,
}

impl Regexes {
    pub(crate) fn new() -> Self {
        let mut regexes = Self {
            nodes: IndexSet::with_capacity_and_hasher(256, FxBuildHasher),
            facts: Vec::with_capacity(256),
            sets: IndexSet::with_capacity_and_hasher(64, FxBuildHasher),
            ascii: [Rx::NOTHING; 128],
            derivatives: FxHashMap::default(),
            shortest_choices: FxHashMap::default(),
            partitions: derive::Partitions::default(),
            indexes: FxHashSet::default(),
            list_words: 0,
            unbilled_work: 0,
        };
        regexes.intern(Node::Nothing);
        regexes.intern(Node::Empty);
        regexes
    }

    pub(crate) fn len(&self) -> usize {
        self.nodes.len()
    }

    /// Counts `steps` against `fuel`, together with the work of the constructors since the last call.
    pub(crate) fn spend(&mut self, fuel: &mut Fuel, steps: usize) -> Result<()> {
        fuel.spend(steps.saturating_add(std::mem::take(&mut self.unbilled_work)))
    }

    /// About how much memory the arena holds.
    pub(crate) fn bytes(&self) -> usize {
        let nodes = index_set_bytes::<Node>(self.len()) + size_of_val(&self.facts[..]);
        with_spare_room(nodes + index_set_bytes::<CharSet>(self.sets.len()))
            + self.list_words * size_of::<u32>()
            + map_bytes(&self.derivatives)
            + map_bytes(&self.shortest_choices)
    }

    /// Frees what can be worked out again.
    pub(crate) fn forget_derivatives(&mut self) {
        (self.derivatives, self.shortest_choices) = Default::default();
    }

    pub(crate) fn node(&self, rx: Rx) -> &Node {
        &self.nodes[rx.0 as usize]
    }

    pub(crate) fn facts(&self, rx: Rx) -> &Facts {
        &self.facts[rx.0 as usize]
    }

    pub(crate) fn is_nullable(&self, rx: Rx) -> bool {
        self.facts(rx).nullable
    }

    pub(crate) fn char_set(&self, id: SetId) -> &CharSet {
        &self.sets[id.0 as usize]
    }

    /// Any one member of `set`.
    pub(crate) fn set(&mut self, set: CharSet) -> Rx {
        if set.is_empty() {
            return Rx::NOTHING;
        }
        let id = self.intern_set(set);
        self.intern(Node::Set(id))
    }

    pub(crate) fn symbol(&mut self, symbol: u32) -> Rx {
        if let Some(&rx) = self.ascii.get(symbol as usize)
            && rx != Rx::NOTHING
        {
            return rx;
        }
        let rx = self.set(CharSet::new([(symbol, symbol)]));
        if let Some(slot) = self.ascii.get_mut(symbol as usize) {
            *slot = rx;
        }
        rx
    }

    pub(crate) fn literal(&mut self, text: &str) -> Rx {
        text.chars().rev().fold(Rx::EMPTY, |rest, c| {
            let first = self.symbol(c as u32);
            self.concat(first, rest)
        })
    }

    /// Every text.
    pub(crate) fn anything(&mut self) -> Rx {
        let any = self.set(CharSet::any());
        self.repeat(any, 0, None)
    }

    pub(crate) fn concat(&mut self, first: Rx, second: Rx) -> Rx {
        match (first, second) {
            (Rx::NOTHING, _) | (_, Rx::NOTHING) => Rx::NOTHING,
            (Rx::EMPTY, only) | (only, Rx::EMPTY) => only,
            _ => self.intern(Node::Concat(first, second)),
        }
    }

    pub(crate) fn seq(&mut self, parts: &[Rx]) -> Rx {
        parts.iter().rev().fold(Rx::EMPTY, |rest, &first| self.concat(first, rest))
    }

    pub(crate) fn alt(&mut self, choices: &[Rx]) -> Rx {
        match *choices {
            [] => return Rx::NOTHING,
            [only] | [only, Rx::NOTHING] | [Rx::NOTHING, only] => return only,
            _ => {}
        }
        let mut flat = Vec::with_capacity(choices.len());
        for &choice in choices {
            match self.node(choice) {
                Node::Nothing => {}
                Node::Alt(inner) => flat.extend_from_slice(inner),
                _ => flat.push(choice),
            }
        }
        self.unbilled_work += flat.len();
        self.merge_sets(&mut flat);
        flat.sort_unstable();
        flat.dedup();
        if flat.first() == Some(&Rx::EMPTY) && flat[1..].iter().any(|&rx| self.is_nullable(rx)) {
            flat.remove(0);
        }
        match flat[..] {
            [] => Rx::NOTHING,
            [only] => only,
            _ => self.intern(Node::Alt(flat.into())),
        }
    }

    fn merge_sets(&mut self, choices: &mut Vec<Rx>) {
        if choices.iter().filter_map(|&rx| self.as_set(rx)).nth(1).is_some() {
            let sets = choices.iter().filter_map(|&rx| self.as_set(rx));
            let merged = CharSet::new(sets.flat_map(|set| set.ranges().iter().copied()));
            choices.retain(|&rx| self.as_set(rx).is_none());
            choices.push(self.set(merged));
        }
    }

    pub(crate) fn as_set(&self, rx: Rx) -> Option<&CharSet> {
        match self.node(rx) {
            Node::Set(id) => Some(self.char_set(*id)),
            _ => None,
        }
    }

    pub(crate) fn head_and_rest(&self, rx: Rx) -> (Rx, Rx) {
        match *self.node(rx) {
            Node::Concat(head, rest) => (head, rest),
            _ => (rx, Rx::EMPTY),
        }
    }

    /// The parts of a concatenation, as [`Regexes::seq`] was given them.
    pub(crate) fn chain(&self, mut rx: Rx) -> Vec<Rx> {
        let mut parts = Vec::new();
        while let Node::Concat(head, rest) = *self.node(rx) {
            parts.push(head);
            rx = rest;
        }
        parts.push(rx);
        parts
    }

    /// The choices of `rx`, or `rx` alone if it is no choice.
    pub(crate) fn choices<'a>(&'a self, rx: &'a Rx) -> &'a [Rx] {
        match self.node(*rx) {
            Node::Alt(choices) => choices,
            _ => std::slice::from_ref(rx),
        }
    }

    pub(crate) fn optional(&mut self, item: Rx) -> Rx {
        self.repeat(item, 0, Some(1))
    }

    pub(crate) fn repeat(&mut self, item: Rx, min: u32, max: Option<u32>) -> Rx {
        if max.is_some_and(|max| max < min) {
            return Rx::NOTHING;
        }
        let nullable = self.is_nullable(item);
        let min = if nullable { 0 } else { min };
        match (self.node(item), min, max) {
            (Node::Empty, ..) | (_, _, Some(0)) | (Node::Nothing, 0, _) => Rx::EMPTY,
            (Node::Nothing, ..) | (_, 1, Some(1)) => item,
            (_, 0, Some(1)) if nullable => item,
            // The counts that these two allow have no gaps, so they make one repetition.
            (&Node::Repeat { item: inner, min: least @ (0 | 1), max: most }, ..) => {
                match most.zip(max).map(|(most, max)| most.checked_mul(max)) {
                    Some(None) => self.intern(Node::Repeat { item, min, max }),
                    product => self.repeat(inner, least * min, product.flatten()),
                }
            }
            _ => self.intern(Node::Repeat { item, min, max }),
        }
    }

    /// What all of `parts` match. There must be at least one.
    pub(crate) fn and(&mut self, parts: &[Rx]) -> Rx {
        if parts.contains(&Rx::NOTHING) {
            return Rx::NOTHING;
        }
        let mut kept = Vec::with_capacity(parts.len());
        let mut removed = Vec::new();
        for &part in parts {
            let mut part = part;
            if let &Node::Minus(from, what) = self.node(part) {
                removed.push(what);
                part = from;
            }
            match self.node(part) {
                Node::And(inner) => kept.extend_from_slice(inner),
                _ => kept.push(part),
            }
        }
        self.unbilled_work += kept.len();
        kept.sort_unstable();
        kept.dedup();
        if kept.len() > 1 {
            kept.retain(|&rx| !self.is_anything(rx));
        }
        let common = match kept[..] {
            [] => Rx::NOTHING,
            [only] => only,
            [Rx::EMPTY, ..] if kept.iter().all(|&rx| self.is_nullable(rx)) => Rx::EMPTY,
            _ => self.intern(Node::And(kept.into())),
        };
        let removed = self.alt(&removed);
        self.minus(common, removed)
    }

    /// What `from` matches and `what` doesn't.
    pub(crate) fn minus(&mut self, from: Rx, what: Rx) -> Rx {
        if what == Rx::NOTHING || from == Rx::NOTHING {
            return from;
        }
        if from == what || self.is_anything(what) || self.plainly_covers(what, from) {
            return Rx::NOTHING;
        }
        match *self.node(from) {
            Node::Empty if self.is_nullable(what) => Rx::NOTHING,
            Node::Empty => from,
            Node::Minus(inner, before) => {
                let both = self.alt(&[before, what]);
                self.minus(inner, both)
            }
            _ => self.intern(Node::Minus(from, what)),
        }
    }

    /// The matches of `rx` that start with no shorter match.
    pub(crate) fn shortest_matches(&mut self, rx: Rx) -> Rx {
        let anything = self.anything();
        let something = self.minus(anything, Rx::EMPTY);
        let longer = self.concat(rx, something);
        self.minus(rx, longer)
    }

    /// Whether one of the choices of `wide` is `narrow` or one of its conjuncts, or matches anything.
    fn plainly_covers(&self, wide: Rx, narrow: Rx) -> bool {
        let conjuncts = match self.node(narrow) {
            Node::And(parts) => &parts[..],
            _ => std::slice::from_ref(&narrow),
        };
        match self.node(wide) {
            Node::Alt(choices) => {
                conjuncts.iter().any(|part| choices.binary_search(part).is_ok())
                    || self.facts(wide).max_len == UNBOUNDED
                        && self.is_nullable(wide)
                        && choices.iter().any(|&choice| self.is_anything(choice))
            }
            _ => conjuncts.contains(&wide),
        }
    }

    fn is_anything(&self, rx: Rx) -> bool {
        let &Node::Repeat { item, min: 0, max: None } = self.node(rx) else { return false };
        self.as_set(item).is_some_and(|set| set.ranges() == [(0, 0xD7FF), (0xE000, 0x10_FFFF)])
    }

    fn intern_set(&mut self, set: CharSet) -> SetId {
        let words = set.ranges().len() * 2;
        self.unbilled_work += words / 8;
        let (index, new) = self.sets.insert_full(set);
        self.list_words += if new { words } else { 0 };
        SetId(index as u32)
    }

    fn intern(&mut self, node: Node) -> Rx {
        self.unbilled_work += 1;
        if let Some(index) = self.nodes.get_index_of(&node) {
            return Rx(index as u32);
        }
        let facts = self.facts_of(&node);
        if facts.min_len > facts.max_len && node != Node::Nothing {
            return Rx::NOTHING;
        }
        self.list_words += match &node {
            Node::Alt(parts) | Node::And(parts) => parts.len() + 4,
            Node::Indexed(_) => 4 + size_of::<Indexed>() / size_of::<u32>(),
            _ => 0,
        };
        // A new node costs memory as well as time.
        self.unbilled_work += 4;
        self.nodes.insert(node);
        self.facts.push(facts);
        Rx(self.facts.len() as u32 - 1)
    }

    fn facts_of(&self, node: &Node) -> Facts {
        let leaf = |len, first| Facts {
            min_len: len,
            max_len: len,
            nullable: len == 0,
            plain: true,
            has_index: false,
            top_count: 0,
            live: Some(true),
            first,
        };
        let known = |live: bool| live.then_some(true);
        let mut facts = match *node {
            Node::Nothing => Facts { max_len: 0, live: Some(false), ..leaf(UNBOUNDED, [0; 2]) },
            Node::Empty => leaf(0, [0; 2]),
            Node::Set(id) => leaf(1, first_bits(self.char_set(id).ranges())),
            Node::Concat(a, b) => {
                let (a, b) = (self.facts(a), self.facts(b));
                Facts {
                    min_len: a.min_len.saturating_add(b.min_len),
                    max_len: a.max_len.saturating_add(b.max_len),
                    nullable: a.nullable && b.nullable,
                    plain: a.plain && b.plain,
                    has_index: a.has_index || b.has_index,
                    top_count: a.top_count.max(b.top_count),
                    live: known(a.live == Some(true) && b.live == Some(true)),
                    first: if a.nullable { either(a.first, b.first) } else { a.first },
                }
            }
            Node::Alt(ref parts) => self.fold_facts(parts, |a, b| Facts {
                min_len: a.min_len.min(b.min_len),
                max_len: a.max_len.max(b.max_len),
                nullable: a.nullable || b.nullable,
                plain: a.plain && b.plain,
                has_index: a.has_index || b.has_index,
                top_count: a.top_count.max(b.top_count),
                live: known(a.live == Some(true) || b.live == Some(true)),
                first: either(a.first, b.first),
            }),
            Node::Repeat { item, min, max } => {
                let item = self.facts(item);
                Facts {
                    min_len: item.min_len.saturating_mul(min),
                    max_len: item.max_len.saturating_mul(max.unwrap_or(UNBOUNDED)),
                    nullable: min == 0,
                    top_count: item
                        .top_count
                        .max(max.unwrap_or(min).try_into().unwrap_or(u16::MAX)),
                    ..*item
                }
            }
            Node::And(ref parts) => self.fold_facts(parts, |a, b| Facts {
                min_len: a.min_len.max(b.min_len),
                max_len: a.max_len.min(b.max_len),
                nullable: a.nullable && b.nullable,
                plain: false,
                has_index: a.has_index || b.has_index,
                top_count: a.top_count.max(b.top_count),
                live: None,
                first: [a.first[0] & b.first[0], a.first[1] & b.first[1]],
            }),
            Node::Minus(from, what) => {
                let (from, what) = (self.facts(from), self.facts(what));
                let sticks_out = from.max_len > what.max_len || from.min_len < what.min_len;
                Facts {
                    min_len: from.min_len.max(u32::from(what.nullable)),
                    nullable: from.nullable && !what.nullable,
                    plain: false,
                    has_index: from.has_index || what.has_index,
                    live: known(from.plain && sticks_out),
                    ..*from
                }
            }
            Node::Table(ref state) => Facts {
                max_len: if state.distance() == UNBOUNDED { 0 } else { UNBOUNDED },
                plain: false,
                ..leaf(
                    state.distance(),
                    state.sets().map(|set| first_bits(set.ranges())).fold([0; 2], either),
                )
            },
            Node::Indexed(ref indexed) => Facts {
                max_len: UNBOUNDED,
                plain: false,
                has_index: true,
                ..leaf((!indexed.prefix.is_member()).into(), [u64::MAX; 2])
            },
            Node::Multiple(multiple) => Facts {
                max_len: multiple.fewest_digits().map_or(0, |_| UNBOUNDED),
                plain: false,
                ..leaf(multiple.fewest_digits().unwrap_or(UNBOUNDED), first_bits(&[(0x2E, 0x39)]))
            },
        };
        if facts.nullable {
            facts.live = Some(true);
        }
        facts
    }

    fn fold_facts(&self, parts: &[Rx], join: impl Fn(Facts, Facts) -> Facts) -> Facts {
        parts[1..].iter().fold(*self.facts(parts[0]), |all, &rx| join(all, *self.facts(rx)))
    }
}

fn first_bits(ranges: &[(u32, u32)]) -> [u64; 2] {
    let bits = ranges.iter().fold(0, |bits, &(low, high)| {
        bits | (u128::MAX << low.min(127)) & (u128::MAX >> (127 - high.min(127)))
    });
    [bits as u64, (bits >> 64) as u64]
}
