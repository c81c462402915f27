//! Sets of numbers, in exact decimals.

use std::collections::BTreeMap;
use std::ops::Bound::{self, Excluded, Included, Unbounded};
use std::ops::RangeBounds;

use super::set::pairs;
use super::{Algebra, Approximation, Step};
use crate::error::ErrorKind;
use crate::grammar::front::schema::decimal::Decimal;

/// How a whole number may be written. Later ones are stricter, and the strictest met wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(in super::super) enum Spelling {
    /// `1`, `1.0` or `1e0`.
    Any,
    /// Only `1`: programs that asked for an integer refuse `1.0`.
    Integer,
    /// And within 64 bits. Draft 4 goes by the spelling, and parsers make floats of the rest.
    Integer64,
}

#[derive(Clone, Default)]
pub(in super::super) struct Numbers {
    pub points: BTreeMap<Decimal, Spelling>,
    pub ranges: Vec<Range>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(in super::super) struct Range {
    pub low: Bound<Decimal>,
    pub high: Bound<Decimal>,
    /// Each member is a multiple of this.
    pub step: Option<Decimal>,
    /// No member is a multiple of any of these.
    pub off: Vec<Decimal>,
    pub spelling: Spelling,
    /// Set if its members are only possibly in the set. They are then never written.
    pub approximation: Option<Approximation>,
}

impl Range {
    pub const ALL: Self = Self {
        low: Unbounded,
        high: Unbounded,
        step: None,
        off: Vec::new(),
        spelling: Spelling::Any,
        approximation: None,
    };

    pub fn contains(&self, number: Decimal) -> bool {
        (self.low, self.high).contains(&number)
            && self.step.is_none_or(|step| number.is_multiple_of(step))
            && !self.off.iter().any(|&off| number.is_multiple_of(off))
    }

    pub fn raise(&mut self, low: Bound<Decimal>) {
        if let Included(new) | Excluded(new) = low
            && (self.low, Unbounded).contains(&new)
        {
            self.low = low;
        }
    }

    pub fn cap(&mut self, high: Bound<Decimal>) {
        if let Included(new) | Excluded(new) = high
            && (Unbounded, self.high).contains(&new)
        {
            self.high = high;
        }
    }

    fn with(&self, change: impl FnOnce(&mut Self)) -> Self {
        let mut changed = self.clone();
        change(&mut changed);
        changed
    }

    /// `false` where that is not plain to see.
    fn is_empty(&self) -> bool {
        let crossed = match (self.low, self.high) {
            (Included(low), Included(high)) => low > high,
            (Included(low) | Excluded(low), Included(high) | Excluded(high)) => low >= high,
            _ => false,
        };
        crossed
            || self.step.is_some_and(|step| self.off.iter().any(|&off| step.is_multiple_of(off)))
    }
}

/// The bound that starts where `bound` stops.
fn beyond(bound: Bound<Decimal>) -> Option<Bound<Decimal>> {
    match bound {
        Included(number) => Some(Excluded(number)),
        Excluded(number) => Some(Included(number)),
        Unbounded => None,
    }
}

impl Numbers {
    pub fn of(range: Range) -> Self {
        let mut numbers = Self::default();
        numbers.add(range);
        numbers
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(super) fn len(&self) -> usize {
        self.points.len() + self.ranges.len()
    }

    pub fn add(&mut self, range: Range) {
        match (range.low, range.high) {
            (Included(low), Included(high)) if low == high && !range.contains(low) => {}
            (Included(low), Included(high)) if low == high && range.approximation.is_none() => {
                self.add_point(low, range.spelling);
            }
            _ if range.is_empty() || self.ranges.iter().take(16).any(|old| *old == range) => {}
            // A range is large and most sets have only one, but `push` would make room for four.
            _ if self.ranges.is_empty() => self.ranges = vec![range],
            _ => self.ranges.push(range),
        }
    }

    fn add_point(&mut self, point: Decimal, spelling: Spelling) {
        let known = self.points.entry(point).or_insert(spelling);
        *known = spelling.min(*known);
    }

    pub fn extend(&mut self, other: &Self) {
        other.points.iter().for_each(|(&point, &spelling)| self.add_point(point, spelling));
        other.ranges.iter().for_each(|range| self.add(range.clone()));
    }

    /// Adds `point` as a possible member, if it is one of `other`.
    fn add_if_possibly_in(&mut self, point: Decimal, other: &Self) {
        let approximate = |range: &&Range| range.approximation.is_some() && range.contains(point);
        if let Some(&Range { approximation, .. }) = other.ranges.iter().find(approximate) {
            self.add(Range {
                low: Included(point),
                high: Included(point),
                approximation,
                ..Range::ALL
            });
        }
    }

    /// How `number` may be written, if it is surely a member.
    fn find(&self, number: Decimal) -> Option<Spelling> {
        let ranges = self
            .ranges
            .iter()
            .filter(|range| range.approximation.is_none() && range.contains(number));
        ranges.map(|range| range.spelling).chain(self.points.get(&number).copied()).min()
    }
}

impl Algebra<'_> {
    pub(in super::super) fn common_step(&self, a: Option<Decimal>, b: Decimal) -> Step<Decimal> {
        let common = a.map_or(Some(b), |a| a.common_multiple(b));
        let refusal =
            || self.error(ErrorKind::Unsupported, "combines divisors into too large a one");
        Ok(common.ok_or_else(refusal)?)
    }

    fn intersect_ranges(&self, a: &Range, b: &Range) -> Step<Range> {
        let mut both = a.clone();
        both.raise(b.low);
        both.cap(b.high);
        if let Some(step) = b.step {
            both.step = Some(self.common_step(a.step, step)?);
        }
        both.off.extend(b.off.iter().filter(|off| !a.off.contains(off)));
        both.spelling = a.spelling.max(b.spelling);
        both.approximation = a.approximation.or(b.approximation);
        Ok(both)
    }

    pub(in super::super) fn intersect_numbers(
        &mut self,
        a: &Numbers,
        b: &Numbers,
    ) -> Step<Numbers> {
        self.spend(a.len() * b.ranges.len() + b.len() * a.ranges.len())?;
        let mut both = Numbers::default();
        for (listed, other) in [(a, b), (b, a)] {
            for (&point, &spelling) in &listed.points {
                match other.find(point) {
                    Some(other) => both.add_point(point, spelling.max(other)),
                    None => both.add_if_possibly_in(point, other),
                }
            }
        }
        for (a, b) in pairs(&a.ranges, &b.ranges) {
            both.add(self.intersect_ranges(a, b)?);
        }
        Ok(both)
    }

    pub(in super::super) fn subtract_numbers(&mut self, a: &Numbers, b: &Numbers) -> Step<Numbers> {
        self.spend(a.len() * b.ranges.len() + b.len() * a.ranges.len())?;
        // A number that remains after subtracting the non-integers must be an integer in every
        // draft.
        let spellings =
            b.ranges.iter().map(|range| range.spelling).chain(b.points.values().copied());
        let strictest = spellings.max().unwrap_or(Spelling::Any);
        let mut left = Numbers::default();
        for (&point, &spelling) in &a.points {
            left.add_point(point, spelling.max(strictest));
        }
        for range in &a.ranges {
            let mut rest = range.with(|range| range.spelling = range.spelling.max(strictest));
            for &hole in b.points.keys().filter(|&&hole| range.contains(hole)) {
                left.add(rest.with(|below| below.cap(Excluded(hole))));
                rest.raise(Excluded(hole));
            }
            left.add(rest);
        }
        for removed in &b.ranges {
            self.spend(4 * left.ranges.len())?;
            for range in std::mem::take(&mut left.ranges) {
                self.subtract_range(range, removed, &mut left)?;
            }
        }
        left.points.retain(|&point, _| b.find(point).is_none());
        for removed in b.ranges.iter().filter(|range| range.approximation.is_some()) {
            let possible = left.points.keys().filter(|&&point| removed.contains(point));
            for point in possible.copied().collect::<Vec<_>>() {
                left.points.remove(&point);
                left.add_if_possibly_in(point, b);
            }
        }
        Ok(left)
    }

    fn subtract_range(&self, range: Range, removed: &Range, out: &mut Numbers) -> Step<()> {
        let both = self.intersect_ranges(&range, removed)?;
        if both.is_empty() {
            out.add(range);
            return Ok(());
        }
        if removed.approximation.is_some() {
            // If a number is only possibly removed, it is only possibly in the result.
            out.add(both);
        }
        if let Some(high) = beyond(removed.low) {
            out.add(range.with(|below| below.cap(high)));
        }
        if let Some(low) = beyond(removed.high) {
            out.add(range.with(|above| above.raise(low)));
        }
        let within = range.with(|within| {
            within.raise(removed.low);
            within.cap(removed.high);
        });
        if let Some(step) = removed.step {
            out.add(within.with(|between| between.off.push(step)));
        }
        for &off in &removed.off {
            let step = Some(self.common_step(within.step, off)?);
            out.add(Range { step, ..within.clone() });
        }
        Ok(())
    }
}
