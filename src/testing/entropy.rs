//! The source of a walk's choices.

pub(super) enum Entropy<'a> {
    Seeded(fastrand::Rng),
    /// A fuzzer's input. When it runs out, every choice is the first.
    #[cfg_attr(not(any(feature = "arbitrary", feature = "proptest")), allow(dead_code))]
    Bytes(&'a [u8]),
}

impl Entropy<'_> {
    /// A number below `count`, or 0.
    pub(super) fn below(&mut self, count: usize) -> usize {
        match self {
            _ if count <= 1 => 0,
            // `usize` would draw differently on 32-bit machines.
            Self::Seeded(rng) => rng.u64(..count as u64) as usize,
            Self::Bytes(bytes) => {
                let (used, rest) =
                    bytes.split_at(bytes.len().min((count - 1).ilog2() as usize / 8 + 1));
                *bytes = rest;
                used.iter().fold(0, |all, &byte| all << 8 | usize::from(byte)) % count
            }
        }
    }

    /// True this many times in a hundred, and never once the input has run out.
    pub(super) fn chance(&mut self, percent: usize) -> bool {
        percent > 0 && self.below(100) + percent >= 100
    }

    /// `choices` must not be empty.
    pub(super) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub(super) fn is_spent(&self) -> bool {
        matches!(self, Self::Bytes([]))
    }
}
