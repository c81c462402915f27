//! Rebuilding an expression with its character sets or counts replaced, here or in another arena.

use regex_syntax::utf8::Utf8Sequences;
use rustc_hash::FxHashMap;

use super::{CharSet, Facts, Node, Regexes, Rx};
use crate::limits::deeper;

impl Node {
    /// The same node with each part replaced, simplified anew in `regexes`.
    pub(crate) fn rebuild(
        self,
        regexes: &mut Regexes,
        mut part: impl FnMut(&mut Regexes, Rx) -> Rx,
    ) -> Rx {
        let mut each = |regexes: &mut Regexes, parts: &[Rx]| -> Vec<Rx> {
            parts.iter().map(|&rx| part(regexes, rx)).collect()
        };
        match self {
            Node::Alt(choices) => {
                let choices = each(regexes, &choices);
                regexes.alt(&choices)
            }
            Node::And(parts) => {
                let parts = each(regexes, &parts);
                regexes.and(&parts)
            }
            Node::Concat(head, rest) => {
                let (head, rest) = (part(regexes, head), part(regexes, rest));
                regexes.concat(head, rest)
            }
            Node::Minus(from, what) => {
                let (from, what) = (part(regexes, from), part(regexes, what));
                regexes.minus(from, what)
            }
            Node::Repeat { item, min, max } => {
                let item = part(regexes, item);
                regexes.repeat(item, min, max)
            }
            leaf => regexes.intern(leaf),
        }
    }
}

impl Regexes {
    /// `rx` with each character set replaced by `spell`'s expression for it. `done` remembers
    /// results, and may be kept between calls with the same `spell`.
    ///
    /// Through `and` and `minus` this is right only if `spell` gives the spellings of each
    /// member, in a code that decodes uniquely, as UTF-8 and JSON's escapes do.
    pub(crate) fn map_sets(
        &mut self,
        rx: Rx,
        done: &mut FxHashMap<Rx, Rx>,
        spell: &mut impl FnMut(&mut Self, &CharSet) -> Rx,
    ) -> Rx {
        if let Some(&known) = done.get(&rx) {
            return known;
        }
        let mapped = match self.node(rx).clone() {
            Node::Set(id) => spell(self, &self.char_set(id).clone()),
            node => deeper(|| node.rebuild(self, |this, part| this.map_sets(part, done, spell))),
        };
        done.insert(rx, mapped);
        mapped
    }

    /// Like [`Regexes::map_sets`], for an expression of another arena.
    pub(crate) fn import(
        &mut self,
        source: &Self,
        rx: Rx,
        done: &mut FxHashMap<Rx, Rx>,
        spell: &impl Fn(&mut Self, &CharSet) -> Rx,
    ) -> Rx {
        if let Some(&known) = done.get(&rx) {
            return known;
        }
        let imported = match source.node(rx).clone() {
            Node::Set(id) => spell(self, source.char_set(id)),
            node => {
                deeper(|| node.rebuild(self, |this, part| this.import(source, part, done, spell)))
            }
        };
        done.insert(rx, imported);
        imported
    }

    /// `rx` with the parts in `done` replaced, and with new `counts` for the repetitions in each part
    /// that it `affects`. Results are added to `done`. What a difference takes away is left alone,
    /// since a change there would work the opposite way.
    pub(crate) fn rewrite(
        &mut self,
        rx: Rx,
        done: &mut FxHashMap<Rx, Rx>,
        affects: &impl Fn(&Facts) -> bool,
        counts: &mut impl FnMut(u32, Option<u32>) -> (u32, Option<u32>),
    ) -> Rx {
        if !affects(self.facts(rx)) {
            return rx;
        } else if let Some(&known) = done.get(&rx) {
            return known;
        }
        let mut node = self.node(rx).clone();
        if let Node::Repeat { min, max, .. } = &mut node {
            (*min, *max) = counts(*min, *max);
        }
        let mut part = |this: &mut Self, part| this.rewrite(part, done, affects, counts);
        let rewritten = deeper(|| match node {
            Node::Minus(from, what) => {
                let from = part(self, from);
                self.minus(from, what)
            }
            node => node.rebuild(self, part),
        });
        done.insert(rx, rewritten);
        rewritten
    }

    /// Replaces large counts in `rx`. The result behaves as `rx` does on every text of up to
    /// `horizon` symbols, both as a match and as a prefix of one. Expressions that differ only in
    /// counts past the horizon get the same result, so they can share a mask.
    pub(crate) fn up_to(&mut self, rx: Rx, horizon: u32, done: &mut FxHashMap<Rx, Rx>) -> Rx {
        // Intersections are left alone: there, a large count can make even a short prefix
        // impossible.
        let affects = |facts: &Facts| facts.plain && u32::from(facts.top_count) > horizon;
        self.rewrite(rx, done, &affects, &mut |min, max| {
            (min.min(horizon + 1), max.filter(|&max| max <= horizon))
        })
    }

    /// Spells a set as itself.
    pub(crate) fn same_set(&mut self, set: &CharSet) -> Rx {
        self.set(set.clone())
    }

    /// Spells a set in UTF-8, with bytes for symbols.
    pub(crate) fn utf8_set(&mut self, set: &CharSet) -> Rx {
        if let Some(only) = set.single().filter(char::is_ascii) {
            return self.symbol(only as u32);
        }
        // Lead bytes that the same tail follows become one set, which keeps states small.
        let mut leads: Vec<(Rx, Vec<(u32, u32)>)> = Vec::new();
        let chars = |&(low, high): &(u32, u32)| char::from_u32(low).zip(char::from_u32(high));
        for (low, high) in set.ranges().iter().filter_map(chars) {
            for sequence in Utf8Sequences::new(low, high) {
                let mut ranges =
                    sequence.into_iter().map(|r| (u32::from(r.start), u32::from(r.end)));
                let lead = ranges.next();
                let tail: Vec<_> = ranges.map(|range| self.set(CharSet::new([range]))).collect();
                let tail = self.seq(&tail);
                match leads.iter_mut().rev().take(8).find(|(known, _)| *known == tail) {
                    Some((_, ranges)) => ranges.extend(lead),
                    None => leads.push((tail, lead.into_iter().collect())),
                }
            }
        }
        let spell = |(tail, ranges)| {
            let lead = self.set(CharSet::new(ranges));
            self.concat(lead, tail)
        };
        let choices: Vec<_> = leads.into_iter().map(spell).collect();
        self.alt(&choices)
    }
}
