//! Sets of strings, as decoded characters.

use indexmap::IndexSet;
use rustc_hash::FxBuildHasher;

use super::{Algebra, Step};
use crate::grammar::ir::regex::{CharSet, Node, Regexes, Rx, UNBOUNDED};

/// A set of strings that is known to lie between two regular languages.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(in super::super) struct Language {
    pub sure: Rx,
    pub maybe: Rx,
    /// The part of `sure` that is best written. It differs only under plain numbers, where it lacks
    /// the times and durations that have long runs of digits.
    pub brief: Rx,
}

impl From<Rx> for Language {
    fn from(rx: Rx) -> Self {
        Self { sure: rx, maybe: rx, brief: rx }
    }
}

impl Default for Language {
    fn default() -> Self {
        Rx::NOTHING.into()
    }
}

impl Language {
    pub fn and(self, other: Self, regexes: &mut Regexes) -> Self {
        self.combine(other, |a, b| meet(regexes, a, b))
    }

    pub fn or(self, other: Self, regexes: &mut Regexes) -> Self {
        self.combine(other, |a, b| regexes.alt(&[a, b]))
    }

    pub fn minus(self, other: Self, regexes: &mut Regexes) -> Self {
        let removed = Self { sure: other.maybe, maybe: other.sure, brief: other.maybe };
        self.combine(removed, |a, b| regexes.minus(a, b))
    }

    fn combine(self, other: Self, mut join: impl FnMut(Rx, Rx) -> Rx) -> Self {
        let sure = join(self.sure, other.sure);
        let mut join = |a, b| if (a, b) == (self.sure, other.sure) { sure } else { join(a, b) };
        Self { sure, maybe: join(self.maybe, other.maybe), brief: join(self.brief, other.brief) }
    }

    /// The bounds on length, if `rx` is nothing but those.
    pub fn as_length(regexes: &Regexes, rx: Rx) -> Option<(u32, Option<u32>)> {
        let (item, bounds) = match *regexes.node(rx) {
            Node::Repeat { item, min, max } => (item, (min, max)),
            _ => (rx, (1, Some(1))),
        };
        let is_any = |set: &CharSet| set.ranges() == [(0, 0xD7FF), (0xE000, 0x10_FFFF)];
        regexes.as_set(item).is_some_and(is_any).then_some(bounds)
    }
}

/// Intersects, but folds in a bound on length where it can: a real intersection has a state for
/// each pair of count and pattern state.
fn meet(regexes: &mut Regexes, a: Rx, b: Rx) -> Rx {
    for (rx, length) in [(a, b), (b, a)] {
        let Some((min, max)) = Language::as_length(regexes, length) else { continue };
        let facts = regexes.facts(rx);
        if facts.min_len >= min && facts.max_len <= max.unwrap_or(UNBOUNDED) {
            return rx;
        }
        if let Node::Repeat { item, min: least, max: most } = *regexes.node(rx)
            && regexes.as_set(item).is_some()
        {
            return regexes.repeat(item, min.max(least), super::set::lesser(max, most));
        }
    }
    regexes.and(&[a, b])
}

/// Enum values stay a list, so that telling a union's branches apart needs no automaton.
#[derive(Clone, Default)]
pub(in super::super) struct Strings<'a> {
    pub listed: IndexSet<&'a str, FxBuildHasher>,
    pub open: Language,
}

impl Strings<'_> {
    pub fn of(open: Language) -> Self {
        Self { listed: IndexSet::default(), open }
    }

    pub fn is_empty(&self) -> bool {
        self.listed.is_empty() && self.open.maybe == Rx::NOTHING
    }

    pub(super) fn extend(&mut self, other: &Self, regexes: &mut Regexes) {
        self.listed.extend(&other.listed);
        self.open = self.open.or(other.open, regexes);
    }

    pub fn language(&self, regexes: &mut Regexes) -> Language {
        let listed: Vec<_> = self.listed.iter().map(|text| regexes.literal(text)).collect();
        self.open.or(regexes.alt(&listed).into(), regexes)
    }
}

/// Whether a string is in a [`Language`].
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Membership {
    Yes,
    No,
    Unknown,
}

impl<'a> Algebra<'a> {
    pub(in super::super) fn matches(&mut self, rx: Rx, text: &str) -> Step<bool> {
        Ok(rx == self.anything || rx != Rx::NOTHING && self.rules.matches(rx, text)?)
    }

    pub(super) fn membership(&mut self, language: Language, text: &str) -> Step<Membership> {
        Ok(if self.matches(language.sure, text)? {
            Membership::Yes
        } else if language.maybe != language.sure && self.matches(language.maybe, text)? {
            Membership::Unknown
        } else {
            Membership::No
        })
    }

    /// Adds those of `texts` whose membership in `other` is `wanted`, or might be.
    fn add_filtered(
        &mut self,
        into: &mut Strings<'a>,
        texts: &Strings<'a>,
        other: &Strings<'a>,
        wanted: Membership,
    ) -> Step<()> {
        for &text in &texts.listed {
            let is_listed = other.listed.contains(text);
            match if is_listed { Membership::Yes } else { self.membership(other.open, text)? } {
                Membership::Unknown => {
                    let text = self.rules.regexes.literal(text);
                    into.open.maybe = self.rules.regexes.alt(&[into.open.maybe, text]);
                }
                found if found == wanted => _ = into.listed.insert(text),
                _ => {}
            }
        }
        Ok(())
    }

    /// Makes an empty language plainly so.
    fn strings_of(&mut self, open: Language) -> Step<Strings<'a>> {
        let is_empty = self.rules.is_empty(open.maybe)?;
        Ok(if is_empty { Strings::default() } else { Strings::of(open) })
    }

    pub(in super::super) fn intersect_strings(
        &mut self,
        a: &Strings<'a>,
        b: &Strings<'a>,
    ) -> Step<Strings<'a>> {
        if a.is_empty() || b.is_empty() {
            return Ok(Strings::default());
        }
        let open = a.open.and(b.open, &mut self.rules.regexes);
        let mut both = self.strings_of(open)?;
        self.add_filtered(&mut both, a, b, Membership::Yes)?;
        self.add_filtered(&mut both, b, a, Membership::Yes)?;
        Ok(both)
    }

    pub(super) fn subtract_strings(
        &mut self,
        a: &Strings<'a>,
        b: &Strings<'a>,
    ) -> Step<Strings<'a>> {
        let mut left = Strings::default();
        if a.open.maybe != Rx::NOTHING {
            let removed = b.language(&mut self.rules.regexes);
            let overlap = meet(&mut self.rules.regexes, a.open.maybe, removed.maybe);
            let mut open = a.open;
            if !self.rules.is_empty(overlap)? {
                open = open.minus(removed, &mut self.rules.regexes);
            }
            left = self.strings_of(open)?;
        }
        self.add_filtered(&mut left, a, b, Membership::No)?;
        Ok(left)
    }
}
