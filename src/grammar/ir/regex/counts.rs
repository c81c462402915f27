//! Rewrites counted repetitions, and above all keeps the derivatives of nested ones small.
//!
//! After `abc`, the pattern `(\w{1,20} ?){1,100}` may be in its first, second or third turn, with
//! various numbers of letters left. A derivative has a choice for each such reading, and soon has
//! thousands. But most readings allow nothing that another doesn't, so they are dropped here.

use rustc_hash::FxHashMap;

use super::{Facts, Node, Regexes, Rx};

/// Smaller counts give few readings anyway.
const SMALLEST_COUNT: u16 = 8;
/// Choices are compared in pairs, so more than this many are left as they are.
const MOST_CHOICES: usize = 64;
/// The most parts to look at in one comparison.
const MOST_STEPS: u32 = 200;

impl Regexes {
    /// [`Regexes::alt`], with choices that differ only in their counts made into one.
    pub(super) fn alt_with_counts(&mut self, choices: &[Rx]) -> Rx {
        if choices.iter().all(|&rx| self.facts(rx).top_count < SMALLEST_COUNT) {
            return self.alt(choices);
        }
        let (mut counted, mut others) = (Vec::new(), Vec::new());
        for choice in choices.iter().flat_map(|choice| self.choices(choice)) {
            let has_counts = self.facts(*choice).top_count >= SMALLEST_COUNT;
            if has_counts { &mut counted } else { &mut others }.push(*choice);
        }
        counted.sort_unstable();
        counted.dedup();
        if counted.len() > MOST_CHOICES {
            return self.alt(choices);
        }
        let mut kept: Vec<Rx> = Vec::with_capacity(counted.len() + others.len());
        for mut choice in counted {
            self.unbilled_work += kept.len();
            kept.retain(|&earlier| match self.unite(earlier, choice, &mut { MOST_STEPS }) {
                Some(both) => {
                    choice = both;
                    false
                }
                None => true,
            });
            kept.push(choice);
        }
        kept.extend(others);
        self.alt(&kept)
    }

    /// One expression for what either matches, if it is no larger than one of them.
    fn unite(&mut self, a: Rx, b: Rx, steps: &mut u32) -> Option<Rx> {
        if self.includes(a, b, steps) {
            return Some(a);
        } else if self.includes(b, a, steps) {
            return Some(b);
        }
        *steps = steps.checked_sub(1)?;
        match (self.node(a), self.node(b)) {
            (&Node::Concat(head, rest), &Node::Concat(other_head, other_rest)) => {
                let (head, rest) = match (head == other_head, rest == other_rest) {
                    (true, _) => (head, self.unite(rest, other_rest, steps)?),
                    (_, true) => (self.unite(head, other_head, steps)?, rest),
                    _ => return None,
                };
                Some(self.concat(head, rest))
            }
            (
                &Node::Repeat { item, min, max },
                &Node::Repeat { item: other, min: other_min, max: other_max },
            ) if item == other => {
                let reaches =
                    |max: Option<u32>, min| max.is_none_or(|max| max.saturating_add(1) >= min);
                let highest = max.zip(other_max).map(|(max, other)| max.max(other));
                (reaches(max, other_min) && reaches(other_max, min))
                    .then(|| self.repeat(item, min.min(other_min), highest))
            }
            _ => None,
        }
    }

    /// Whether the shapes show that `wide` matches all that `narrow` does.
    fn includes(&self, wide: Rx, narrow: Rx, steps: &mut u32) -> bool {
        let (outer, inner) = (self.facts(wide), self.facts(narrow));
        if wide == narrow || narrow == Rx::EMPTY && outer.nullable {
            return true;
        } else if *steps == 0 || outer.min_len > inner.min_len || outer.max_len < inner.max_len {
            return false;
        }
        *steps -= 1;
        match (self.node(wide), self.node(narrow)) {
            (_, Node::Alt(choices)) => choices.iter().all(|&it| self.includes(wide, it, steps)),
            (Node::Alt(choices), _) => choices.iter().any(|&it| self.includes(it, narrow, steps)),
            (&Node::Repeat { item, min, max }, narrow_node) => {
                let (least, most) = match *narrow_node {
                    _ if narrow == item => (1, Some(1)),
                    Node::Repeat { item: other, min, max } if other == item => (min, max),
                    _ => return false,
                };
                min <= least && max.is_none_or(|max| most.is_some_and(|most| most <= max))
            }
            (&Node::Concat(head, rest), narrow_node) => {
                if let Node::Concat(other_head, other_rest) = *narrow_node
                    && self.includes(rest, other_rest, steps)
                    && self.includes(head, other_head, steps)
                {
                    return true;
                }
                self.is_nullable(head) && self.includes(rest, narrow, steps)
                    || self.is_nullable(rest) && self.includes(head, narrow, steps)
            }
            _ => false,
        }
    }

    /// `rx` without the upper bounds of its repetitions that are `least` or more, and the lowest of those.
    /// The result matches all that `rx` does, and no other text that has at most that many symbols.
    pub(crate) fn without_upper_bounds(&mut self, rx: Rx, least: u32) -> (Rx, u32) {
        let mut lowest = u32::MAX;
        let affects = |facts: &Facts| u32::from(facts.top_count) >= least;
        let wider =
            self.rewrite(rx, &mut FxHashMap::default(), &affects, &mut |min, max| match max {
                Some(max) if max >= least => {
                    lowest = lowest.min(max);
                    (min, None)
                }
                _ => (min, max),
            });
        (wider, lowest)
    }
}
