//! The source of a derivation's choices.

/// Makes the choices from which [`TextSampler::draw`](super::TextSampler::draw) derives a text. A library for
/// property tests implements this to steer the texts, and to shrink them.
///
/// The lowest answer to each question gives the simplest text: 0 picks the shortest alternative, and `false` leaves
/// a part out.
///
/// ```
/// use tokenmask::{Grammar, testing::{Choices, TextSampler}};
///
/// struct Simplest;
///
/// impl Choices for Simplest {
///     fn below(&mut self, _: u64) -> u64 { 0 }
///     fn chance(&mut self, _: f64) -> bool { false }
/// }
///
/// let mut sampler = TextSampler::new(&Grammar::regex("(long|no)-[a-z]{2,}!?")?)?;
/// assert_eq!(sampler.draw(&mut Simplest)?, "no-aa");
/// # Ok::<(), tokenmask::Error>(())
/// ```
pub trait Choices {
    /// A number below `count`, which is at least 2.
    fn below(&mut self, count: u64) -> u64;

    /// True with about this probability, which is between 0 and 1.
    fn chance(&mut self, probability: f64) -> bool;

    /// A number from `low` to `high`, for one of a schema's. The nearest to zero is the simplest. With `None`, it is
    /// put together from other choices.
    fn integer(&mut self, low: i128, high: i128) -> Option<i128> {
        let _ = (low, high);
        None
    }

    /// From `min` to `max` characters whose code points lie in the inclusive ranges of `alphabet`. That is the same
    /// each time for one `part` of the grammar. With `None`, each character is a choice of its own.
    fn text(
        &mut self,
        part: u32,
        alphabet: &[(u32, u32)],
        min: usize,
        max: usize,
    ) -> Option<String> {
        let _ = (part, alphabet, min, max);
        None
    }

    /// Says that the choices up to the matching [`leave`](Self::leave) are those of one part of the grammar. They
    /// can stand in for the choices of the same part elsewhere.
    fn enter(&mut self, part: u32) {
        let _ = part;
    }

    /// Ends what [`enter`](Self::enter) has begun.
    fn leave(&mut self) {}
}

impl dyn Choices + '_ {
    /// An index into `count` things, or 0.
    pub(in crate::testing) fn index(&mut self, count: usize) -> usize {
        if count <= 1 { 0 } else { self.below(count as u64).min(count as u64 - 1) as usize }
    }

    /// `options` must not be empty.
    pub(in crate::testing) fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.index(options.len())].clone()
    }
}

pub(in crate::testing) struct Seeded(fastrand::Rng);

impl Seeded {
    pub(in crate::testing) fn new(seed: u64) -> Self {
        Self(fastrand::Rng::with_seed(seed))
    }
}

impl Choices for Seeded {
    fn below(&mut self, count: u64) -> u64 {
        self.0.u64(..count)
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.0.f64() < probability
    }
}

/// A fuzzer's input. When it runs out, every choice is the simplest.
pub(super) struct Bytes<'a>(pub(super) &'a [u8]);

impl Choices for Bytes<'_> {
    fn below(&mut self, count: u64) -> u64 {
        let (used, rest) = self.0.split_at(self.0.len().min((count - 1).ilog2() as usize / 8 + 1));
        self.0 = rest;
        used.iter().fold(0, |all, &byte| all << 8 | u64::from(byte)) % count
    }

    fn chance(&mut self, probability: f64) -> bool {
        self.below(256) as f64 >= (256.0 * (1.0 - probability)).clamp(1.0, 255.0)
    }
}
