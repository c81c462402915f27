//! The passes over logits, with the widest instructions that this CPU has.
//!
//! Each pass is written once, over arrays of [`LANES`] floats, which the compiler turns into vectors. An
//! instruction set adds only the two steps in [`Instructions`], which compilers don't find by themselves.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(test)]
mod tests;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::sync::LazyLock;

use super::candidates::Candidate;

/// The logits that one word of a mask covers.
const LANES: usize = 32;
/// The words of one block. Smaller blocks would make more maxima to look through, and larger ones more
/// logits to read a second time.
pub(super) const BLOCK_WORDS: usize = 8;
pub(super) const BLOCK: usize = BLOCK_WORDS * LANES;

pub(super) type Block = [[f32; LANES]; BLOCK_WORDS];
pub(super) type Words = [u32; BLOCK_WORDS];

/// One instruction set's steps. A value of such a type is the proof that the CPU has that set.
trait Instructions: Copy {
    /// The logits, with −∞ for each whose bit in `word` is zero.
    fn masked(self, word: u32, logits: &[f32; LANES]) -> [f32; LANES];
    /// A bit for each logit that is at least `least`.
    fn at_least(self, logits: &[f32; LANES], least: f32) -> u32;
}

/// One instruction set's passes. Only a check of the CPU makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    #[cfg_attr(not(test), expect(dead_code, reason = "names the kernel in a failed test"))]
    name: &'static str,
    maxima: unsafe fn(&[Words], &[Block], &mut Vec<f32>) -> bool,
    weigh: unsafe fn(&Words, &Block, f32, f32) -> f32,
    collect: unsafe fn(&Words, &Block, f32, u32, &mut Vec<Candidate>),
}

/// Makes a [`Kernel`] whose passes are compiled with the given attribute, for the given [`Instructions`].
macro_rules! kernel {
    ($name:literal, $instructions:expr $(, #[$features:meta])?) => {{
        use $crate::sampling::candidates::Candidate;
        use $crate::sampling::kernels::{self, Block, Kernel, Words};

        $(#[$features])?
        fn maxima(words: &[Words], blocks: &[Block], out: &mut Vec<f32>) -> bool {
            kernels::maxima($instructions, words, blocks, out)
        }
        $(#[$features])?
        fn weigh(words: &Words, block: &Block, highest: f32, scale: f32) -> f32 {
            kernels::weigh($instructions, words, block, highest, scale)
        }
        $(#[$features])?
        fn collect(words: &Words, block: &Block, least: f32, first: u32, out: &mut Vec<Candidate>) {
            kernels::collect($instructions, words, block, least, first, out)
        }
        Kernel { name: $name, maxima, weigh, collect }
    }};
}
#[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
use kernel;

impl Kernel {
    pub(super) fn best() -> Self {
        static BEST: LazyLock<Kernel> = LazyLock::new(|| Kernel::available()[0]);
        *BEST
    }

    /// The kernels that this CPU can run, fastest first.
    fn available() -> Vec<Self> {
        let mut kernels = Vec::new();
        #[cfg(target_arch = "x86_64")]
        kernels.extend(x86_64::available());
        #[cfg(target_arch = "aarch64")]
        kernels.extend(aarch64::available());
        kernels.push(kernel!("scalar", kernels::Scalar));
        kernels
    }

    /// Appends the highest allowed logit of each block. Gives whether an allowed logit is NaN.
    pub(super) fn maxima(self, words: &[Words], blocks: &[Block], out: &mut Vec<f32>) -> bool {
        // SAFETY: a pass's one precondition is its instruction set, which `available` has found on this CPU.
        unsafe { (self.maxima)(words, blocks, out) }
    }

    /// The sum of `exp((logit - highest) * scale)` over the allowed logits, none of which is above `highest`.
    pub(super) fn weigh(self, words: &Words, block: &Block, highest: f32, scale: f32) -> f32 {
        // SAFETY: as in `maxima`.
        unsafe { (self.weigh)(words, block, highest, scale) }
    }

    /// Appends each allowed token whose logit is at least `least`. The block starts at token `first`.
    pub(super) fn collect(
        self,
        words: &Words,
        block: &Block,
        least: f32,
        first: u32,
        out: &mut Vec<Candidate>,
    ) {
        // SAFETY: as in `maxima`.
        unsafe { (self.collect)(words, block, least, first, out) }
    }
}

#[derive(Clone, Copy)]
struct Scalar;

impl Instructions for Scalar {
    fn masked(self, word: u32, logits: &[f32; LANES]) -> [f32; LANES] {
        std::array::from_fn(
            |lane| if word >> lane & 1 == 1 { logits[lane] } else { f32::NEG_INFINITY },
        )
    }

    fn at_least(self, logits: &[f32; LANES], least: f32) -> u32 {
        (0..LANES).fold(0, |bits, lane| bits | u32::from(logits[lane] >= least) << lane)
    }
}

/// The passes are always inlined, so that they are compiled for the caller's instruction set.
#[inline(always)]
fn maxima(set: impl Instructions, words: &[Words], blocks: &[Block], out: &mut Vec<f32>) -> bool {
    // Without its sign, a NaN's bits are above those of every other float.
    let mut magnitudes = [0_i32; LANES];
    for (words, block) in words.iter().zip(blocks) {
        let mut highest = [f32::NEG_INFINITY; LANES];
        if *words != [0; BLOCK_WORDS] {
            for (&word, logits) in words.iter().zip(block) {
                let logits = set.masked(word, logits);
                for lane in 0..LANES {
                    highest[lane] = higher(logits[lane], highest[lane]);
                    magnitudes[lane] =
                        magnitudes[lane].max(logits[lane].to_bits() as i32 & i32::MAX);
                }
            }
        }
        out.push(fold_lanes(highest, higher));
    }
    magnitudes.iter().any(|&bits| bits > f32::INFINITY.to_bits() as i32)
}

#[inline(always)]
fn weigh(set: impl Instructions, words: &Words, block: &Block, highest: f32, scale: f32) -> f32 {
    let (mut sums, scale) = ([0.0; LANES], scale * std::f32::consts::LOG2_E);
    for (&word, logits) in words.iter().zip(block) {
        let logits = set.masked(word, logits);
        for lane in 0..LANES {
            sums[lane] += power_of_two((logits[lane] - highest) * scale);
        }
    }
    fold_lanes(sums, |a, b| a + b)
}

#[inline(always)]
fn collect(
    set: impl Instructions,
    words: &Words,
    block: &Block,
    least: f32,
    first: u32,
    out: &mut Vec<Candidate>,
) {
    for ((&word, logits), first) in words.iter().zip(block).zip((first..).step_by(LANES)) {
        let mut bits = word & set.at_least(logits, least);
        while bits != 0 {
            let lane = bits.trailing_zeros();
            out.push(Candidate::new(first + lane, logits[lane as usize % LANES]));
            bits &= bits - 1;
        }
    }
}

/// One instruction, unlike `f32::max`, which must look for NaN.
#[inline(always)]
fn higher(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}

/// Joins the lanes by halves, since a chain through all of them couldn't use vectors.
#[inline(always)]
fn fold_lanes(mut lanes: [f32; LANES], join: impl Fn(f32, f32) -> f32) -> f32 {
    let mut halve = |half: usize| {
        for lane in 0..half {
            lanes[lane] = join(lanes[lane], lanes[lane + half]);
        }
    };
    halve(16);
    halve(8);
    halve(4);
    halve(2);
    halve(1);
    lanes[0]
}

/// `2^exponent` for an exponent of at most 0, to within about three parts in a million. Below 2⁻¹⁰⁰ it
/// gives about that much instead, which no sum that holds a 1 can show.
#[inline(always)]
fn power_of_two(exponent: f32) -> f32 {
    /// Adding this rounds to a whole number, and leaves that number in the float's lowest bits.
    const ROUNDER: f32 = (3 << 22) as f32;
    const LN_2: f32 = std::f32::consts::LN_2;

    let exponent = higher(exponent, -100.0);
    let rounded = exponent + ROUNDER;
    // What is left is from −½ to ½, where the series of the exponential converges quickly.
    let rest = (exponent - (rounded - ROUNDER)) * LN_2;
    let series = 1.0 / 6.0 + rest * (1.0 / 24.0 + rest * (1.0 / 120.0));
    let series = 1.0 + rest * (1.0 + rest * (0.5 + rest * series));
    f32::from_bits(series.to_bits().wrapping_add(rounded.to_bits() << 23))
}
