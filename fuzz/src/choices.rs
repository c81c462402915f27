//! Stands in for `fastrand::Rng`, and takes each choice from a byte of the fuzzer's input. A small
//! change to the input is then a small change to the grammar that is made from it.

use std::ops::{Bound, Range, RangeBounds};

pub struct Choices(std::vec::IntoIter<u8>);

impl Choices {
    pub fn new(input: &[u8]) -> Self {
        Self(Vec::from(input).into_iter())
    }

    /// From here on, each choice is the first.
    pub fn is_spent(&self) -> bool {
        self.0.len() == 0
    }

    /// `range` must have an end.
    pub fn usize(&mut self, range: impl RangeBounds<usize>) -> usize {
        let start = if let Bound::Included(&start) = range.start_bound() { start } else { 0 };
        let count = match range.end_bound() {
            Bound::Included(end) => end + 1 - start,
            Bound::Excluded(end) => end - start,
            Bound::Unbounded => panic!("a choice needs an end"),
        };
        let bytes = self.0.by_ref().take(if count > 256 { 2 } else { 1 });
        start + bytes.fold(0, |all, byte| all << 8 | usize::from(byte)) % count
    }

    pub fn u32(&mut self, range: Range<u32>) -> u32 {
        self.usize(range.start as usize..range.end as usize) as u32
    }

    pub fn bool(&mut self) -> bool {
        self.usize(..2) == 1
    }

    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for index in 1..items.len() {
            items.swap(index, self.usize(..=index));
        }
    }
}
