//! Sets refused logits to −∞, with the widest instructions that this CPU has.
//!
//! The algorithm is written once, in [`apply_as`]; each instruction set adds only the step that
//! masks 32 logits by one word.
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(target_arch = "x86_64")]
mod x86_64;

use std::sync::LazyLock;

/// Words looked at together. Real masks have long runs of all or nothing, and a test of eight
/// words finds those without the mispredictions that a test of each word has on mixed masks.
const GROUP: usize = 8;

/// One instruction set's kernel. Only a check of the CPU makes one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    #[cfg_attr(not(test), expect(dead_code, reason = "names the kernel in a failed test"))]
    name: &'static str,
    run: unsafe fn(&[u32], &mut [f32]),
}

impl Kernel {
    const SCALAR: Self = Self { name: "scalar", run: scalar };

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
        kernels.push(Self::SCALAR);
        kernels
    }

    /// Refuses each logit whose bit is zero or missing. The two lengths need not agree.
    pub(super) fn apply(self, words: &[u32], logits: &mut [f32]) {
        // SAFETY: a kernel's one precondition is its instruction set, and `available` has found
        // that on this CPU.
        unsafe { (self.run)(words, logits) }
    }
}

fn scalar(words: &[u32], logits: &mut [f32]) {
    apply_with(words, logits, |word, block| {
        mask_each(word, block, f32::NEG_INFINITY);
    });
}

/// [`Kernel::apply`] for 16-bit floats, in which `refused` is −∞. Each half of a word covers 16
/// lanes of its own width, so the compiler vectorises this with the baseline instructions.
pub(super) fn apply_16_bit(words: &[u32], logits: &mut [u16], refused: u16) {
    // The compiler's code is less than half as fast if it knows these values.
    let bits: [u16; 16] = std::hint::black_box(std::array::from_fn(|lane| 1 << lane));
    apply_as(words, logits, refused, |word, block| {
        for (half, lanes) in block.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            let half = (word >> (16 * half)) as u16;
            for (lane, bit) in lanes.iter_mut().zip(bits) {
                let keep = u16::from(half & bit != 0).wrapping_neg();
                *lane = *lane & keep | refused & !keep;
            }
        }
    });
}

fn mask_each<T: Copy>(word: u32, logits: &mut [T], refused: T) {
    for (bit, logit) in logits.iter_mut().enumerate() {
        *logit = if word >> bit & 1 == 1 { *logit } else { refused };
    }
}

#[inline(always)]
fn apply_with(words: &[u32], logits: &mut [f32], mask_block: impl Fn(u32, &mut [f32; 32])) {
    apply_as(words, logits, f32::NEG_INFINITY, mask_block);
}

/// Always inlined, so that the fills are compiled for the caller's instruction set too.
#[inline(always)]
fn apply_as<T: Copy>(
    words: &[u32],
    logits: &mut [T],
    refused: T,
    mask_block: impl Fn(u32, &mut [T; 32]),
) {
    let (covered, padding) = logits.split_at_mut(logits.len().min(words.len() * 32));
    padding.fill(refused);
    let (blocks, partial) = covered.as_chunks_mut::<32>();
    if let Some(&word) = words.get(blocks.len()) {
        mask_each(word, partial, refused);
    }
    for (words, blocks) in words.chunks(GROUP).zip(blocks.chunks_mut(GROUP)) {
        let (any, all) = words.iter().fold((0, !0), |(any, all), word| (any | word, all & word));
        if any == 0 {
            blocks.as_flattened_mut().fill(refused);
        } else if all != !0 {
            words.iter().zip(blocks).for_each(|(&word, block)| mask_block(word, block));
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::Kernel;

    fn words() -> impl Strategy<Value = Vec<u32>> {
        let run = (prop_oneof![Just(0), Just(!0), any::<u32>()], 1..20usize);
        vec(run, 0..6).prop_map(|runs| runs.into_iter().flat_map(|(w, n)| vec![w; n]).collect())
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Logits are any bits, NaN included, at any alignment, and more or fewer than the mask's.
        #[test]
        fn each_kernel_follows_the_definition(
            words in words(),
            bits in vec(any::<u32>(), 0..2000),
            skip in 0..16usize,
        ) {
            let skip = skip.min(bits.len());
            let allowed = |token: usize| words.get(token / 32).is_some_and(|w| w >> (token % 32) & 1 == 1);
            let mut expected = bits.clone();
            for (token, bits) in expected[skip..].iter_mut().enumerate() {
                if !allowed(token) {
                    *bits = f32::NEG_INFINITY.to_bits();
                }
            }
            for kernel in Kernel::available() {
                let mut logits: Vec<_> = bits.iter().copied().map(f32::from_bits).collect();
                kernel.apply(&words, &mut logits[skip..]);
                let got: Vec<_> = logits.into_iter().map(f32::to_bits).collect();
                prop_assert_eq!(&got, &expected, "kernel {}", kernel.name);
            }

            // The upper half of a float's bits is its bfloat16.
            let upper = |bits: &[u32]| bits.iter().map(|bits| (bits >> 16) as u16).collect::<Vec<_>>();
            let mut logits = upper(&bits);
            crate::TokenMask::apply_words_bf16(&words, &mut logits[skip..]);
            prop_assert_eq!(logits, upper(&expected));
        }
    }
}
