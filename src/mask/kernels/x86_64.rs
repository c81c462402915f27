//! The AVX-512 and AVX2 kernels.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Kernel, apply_with};

pub(super) fn available() -> impl Iterator<Item = Kernel> {
    let kernels = [
        is_x86_feature_detected!("avx512f").then_some(Kernel { name: "avx512", run: avx512 }),
        is_x86_feature_detected!("avx2").then_some(Kernel { name: "avx2", run: avx2 }),
    ];
    kernels.into_iter().flatten()
}

/// Half a word is a store mask as it stands, so no logit is read.
#[target_feature(enable = "avx512f")]
fn avx512(words: &[u32], logits: &mut [f32]) {
    let refused = _mm512_set1_ps(f32::NEG_INFINITY);
    apply_with(words, logits, |word, block| {
        for (half, lanes) in block.as_chunks_mut::<16>().0.iter_mut().enumerate() {
            // SAFETY: `lanes` is 16 floats, the width of the store, which needs no alignment.
            unsafe {
                _mm512_mask_storeu_ps(lanes.as_mut_ptr(), !(word >> (16 * half)) as u16, refused)
            }
        }
    });
}

/// Shifts each lane's bit into its sign, which picks the blend's side. AVX2's masked store would
/// save the load, but is four times slower on AMD's cores. The compiler rewrites a load, blend and
/// store into it, unless the empty `asm!` hides where the stored value came from.
#[target_feature(enable = "avx2")]
fn avx2(words: &[u32], logits: &mut [f32]) {
    let refused = _mm256_set1_ps(f32::NEG_INFINITY);
    let first_shifts = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
    apply_with(words, logits, |word, block| {
        let word = _mm256_set1_epi32(word as i32);
        for (quarter, lanes) in block.as_chunks_mut::<8>().0.iter_mut().enumerate() {
            let shifts = _mm256_sub_epi32(first_shifts, _mm256_set1_epi32(8 * quarter as i32));
            let allowed = _mm256_castsi256_ps(_mm256_sllv_epi32(word, shifts));
            // SAFETY: `lanes` is 8 floats, the width of the load and the store, which need no
            // alignment. The assembly is only a comment.
            unsafe {
                let mut masked =
                    _mm256_blendv_ps(refused, _mm256_loadu_ps(lanes.as_ptr()), allowed);
                asm!("/* {} */", inout(ymm_reg) masked, options(pure, nomem, nostack, preserves_flags));
                _mm256_storeu_ps(lanes.as_mut_ptr(), masked);
            }
        }
    });
}
