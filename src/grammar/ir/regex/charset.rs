//! Sets of code points.

const LAST: u32 = char::MAX as u32;
const SURROGATES: (u32, u32) = (0xD800, 0xDFFF);

/// A set of Unicode scalar values, as sorted inclusive ranges that neither overlap nor touch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct CharSet(Vec<(u32, u32)>);

impl CharSet {
    /// The union of the ranges. Reversed ranges, surrogates and values past Unicode add nothing.
    pub(crate) fn new(ranges: impl IntoIterator<Item = (u32, u32)>) -> Self {
        let mut pieces: Vec<_> = ranges
            .into_iter()
            .flat_map(|(low, high)| {
                [(low, high.min(SURROGATES.0 - 1)), (low.max(SURROGATES.1 + 1), high.min(LAST))]
            })
            .filter(|(low, high)| low <= high)
            .collect();
        pieces.sort_unstable();
        pieces.dedup_by(|next, kept| {
            let joins = next.0 <= kept.1 + 1;
            if joins {
                kept.1 = kept.1.max(next.1);
            }
            joins
        });
        Self(pieces)
    }

    pub(crate) fn any() -> Self {
        Self::new([(0, LAST)])
    }

    /// The characters of `text`.
    pub(crate) fn of(text: &str) -> Self {
        Self::new(text.chars().map(|c| (c as u32, c as u32)))
    }

    pub(crate) fn ranges(&self) -> &[(u32, u32)] {
        &self.0
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The number of members.
    pub(crate) fn width(&self) -> usize {
        self.0.iter().map(|&(low, high)| (high - low + 1) as usize).sum()
    }

    pub(crate) fn contains(&self, symbol: u32) -> bool {
        let index = self.0.partition_point(|&(_, high)| high < symbol);
        self.0.get(index).is_some_and(|&(low, _)| low <= symbol)
    }

    pub(crate) fn overlaps(&self, other: &Self) -> bool {
        self.0.iter().any(|&(low, high)| {
            let index = other.0.partition_point(|&(_, end)| end < low);
            other.0.get(index).is_some_and(|&(start, _)| start <= high)
        })
    }

    /// The member, if there is just one.
    pub(crate) fn single(&self) -> Option<char> {
        match self.0[..] {
            [(low, high)] if low == high => char::from_u32(low),
            _ => None,
        }
    }

    /// A member that reads well in a made-up text: a letter or digit where there is one, else
    /// something printable.
    pub(crate) fn example(&self) -> Option<u32> {
        let first_in = |(from, to): (u32, u32)| {
            let range = self.0.iter().find(|&&(low, high)| high >= from && low <= to)?;
            Some(range.0.max(from))
        };
        [(0x61, 0x7A), (0x30, 0x39), (0x20, 0x7E), (0, LAST)].into_iter().find_map(first_in)
    }

    pub(crate) fn union(&self, other: &Self) -> Self {
        Self::new(self.0.iter().chain(&other.0).copied())
    }

    pub(crate) fn complement(&self) -> Self {
        let mut next = 0;
        let mut gaps = Vec::with_capacity(self.0.len() + 1);
        for &(low, high) in &self.0 {
            if low > next {
                gaps.push((next, low - 1));
            }
            next = high + 1;
        }
        gaps.push((next, LAST));
        Self::new(gaps)
    }

    pub(crate) fn intersect(&self, other: &Self) -> Self {
        self.minus(&other.complement())
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.complement().union(other).complement()
    }

    /// The coarsest disjoint sets of which each of `sets` is a union.
    pub(crate) fn partition(sets: &[&Self]) -> Vec<Self> {
        let ranges = sets.iter().flat_map(|set| &set.0);
        let mut cuts: Vec<u32> = ranges.flat_map(|&(low, high)| [low, high + 1]).collect();
        cuts.sort_unstable();
        cuts.dedup();

        // Stretches between cuts share a label while the same sets cover them. Label 0: no set.
        let mut labels = vec![0; cuts.len()];
        // For each label, the last set that split it and the label that the covered part got.
        let mut splits = vec![(usize::MAX, 0)];
        for (index, set) in sets.iter().enumerate() {
            for &(low, high) in &set.0 {
                let from = cuts.partition_point(|&cut| cut < low);
                let to = cuts.partition_point(|&cut| cut <= high);
                for label in &mut labels[from..to] {
                    if splits[*label].0 != index {
                        splits[*label] = (index, splits.len());
                        splits.push((usize::MAX, 0));
                    }
                    *label = splits[*label].1;
                }
            }
        }
        let mut parts = vec![Self::default(); splits.len()];
        for (stretch, &label) in cuts.windows(2).zip(&labels).filter(|(_, label)| **label != 0) {
            parts[label].0.push((stretch[0], stretch[1] - 1));
        }
        parts.retain(|part| !part.is_empty());
        parts
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keeps_only_scalar_values() {
        let set = CharSet::new([(0xD000, 0xD900), (9, 3), (0x10_FFFE, u32::MAX)]);
        assert_eq!(set.ranges(), [(0xD000, 0xD7FF), (0x10_FFFE, 0x10_FFFF)]);
        assert_eq!(set.complement().ranges(), [(0, 0xCFFF), (0xE000, 0x10_FFFD)]);
    }

    #[test]
    fn partition_separates_exactly_what_the_sets_tell_apart() {
        let mut parts = CharSet::partition(&[&CharSet::of("abcx"), &CharSet::of("cd")]);
        parts.sort_by_key(|part| part.ranges()[0]);
        assert_eq!(parts, ["abx", "c", "d"].map(CharSet::of));
    }
}
