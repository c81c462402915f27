//! Rebuilding an expression with its character sets or counts replaced, here or in another arena.

use rustc_hash::FxHashMap;

use super::{Code, Facts, Node, Regexes, Rx};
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
    /// `rx` with each character spelled in a code. `done` remembers results, and may be kept between calls with
    /// the same code. It is right through `and` and `minus` too, since each code decodes uniquely.
    pub(crate) fn map_sets(&mut self, rx: Rx, done: &mut FxHashMap<Rx, Rx>, code: Code) -> Rx {
        if let Some(&known) = done.get(&rx) {
            return known;
        }
        let mapped = match self.node(rx).clone() {
            Node::Set(id) => code.spell(self, &self.char_set(id).clone()),
            Node::Indexed(it) => self.indexed(it.prefix, it.codes.then(code)),
            node => deeper(|| node.rebuild(self, |this, part| this.map_sets(part, done, code))),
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
        code: Code,
    ) -> Rx {
        if let Some(&known) = done.get(&rx) {
            return known;
        }
        let imported = match source.node(rx).clone() {
            Node::Set(id) => code.spell(self, source.char_set(id)),
            Node::Indexed(it) => self.indexed(it.prefix, it.codes.then(code)),
            node => {
                deeper(|| node.rebuild(self, |this, part| this.import(source, part, done, code)))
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
}
