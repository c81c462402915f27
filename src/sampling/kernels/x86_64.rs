//! The AVX-512 and AVX2 kernels.

use std::arch::x86_64::*;

use super::{Instructions, Kernel, LANES, kernel};

pub(super) fn available() -> impl Iterator<Item = Kernel> {
    let avx512 = kernel!("avx512", Avx512, #[target_feature(enable = "avx512f")]);
    let avx2 = kernel!("avx2", Avx2, #[target_feature(enable = "avx2")]);
    let kernels = [
        is_x86_feature_detected!("avx512f").then_some(avx512),
        is_x86_feature_detected!("avx2").then_some(avx2),
    ];
    kernels.into_iter().flatten()
}

/// Half a word is an instruction's mask as it stands.
#[derive(Clone, Copy)]
struct Avx512;

impl Instructions for Avx512 {
    #[inline(always)]
    fn masked(self, word: u32, logits: &[f32; LANES]) -> [f32; LANES] {
        let mut masked = [0.0; LANES];
        for first in [0, 16] {
            // SAFETY: only the kernel that `available` has checked makes an `Avx512`. Both arrays have 16
            // floats from `first` on, the width of the load and the store, which need no alignment.
            unsafe {
                let (refused, bits) = (_mm512_set1_ps(f32::NEG_INFINITY), (word >> first) as u16);
                let lanes = _mm512_mask_loadu_ps(refused, bits, logits.as_ptr().add(first));
                _mm512_storeu_ps(masked.as_mut_ptr().add(first), lanes);
            }
        }
        masked
    }

    #[inline(always)]
    fn at_least(self, logits: &[f32; LANES], least: f32) -> u32 {
        let mut bits = 0;
        for first in [0, 16] {
            // SAFETY: as in `masked`.
            let half = unsafe {
                let lanes = _mm512_loadu_ps(logits.as_ptr().add(first));
                _mm512_cmp_ps_mask::<_CMP_GE_OQ>(lanes, _mm512_set1_ps(least))
            };
            bits |= u32::from(half) << first;
        }
        bits
    }
}

/// Each lane's bit is shifted into its sign, which picks the side of a blend.
#[derive(Clone, Copy)]
struct Avx2;

impl Instructions for Avx2 {
    #[inline(always)]
    fn masked(self, word: u32, logits: &[f32; LANES]) -> [f32; LANES] {
        let mut masked = [0.0; LANES];
        for first in [0, 8, 16, 24] {
            // SAFETY: only the kernel that `available` has checked makes an `Avx2`. Both arrays have 8 floats
            // from `first` on, the width of the load and the store, which need no alignment.
            unsafe {
                let shifts = _mm256_setr_epi32(31, 30, 29, 28, 27, 26, 25, 24);
                let shifts = _mm256_sub_epi32(shifts, _mm256_set1_epi32(first as i32));
                let allowed = _mm256_sllv_epi32(_mm256_set1_epi32(word as i32), shifts);
                let lanes = _mm256_blendv_ps(
                    _mm256_set1_ps(f32::NEG_INFINITY),
                    _mm256_loadu_ps(logits.as_ptr().add(first)),
                    _mm256_castsi256_ps(allowed),
                );
                _mm256_storeu_ps(masked.as_mut_ptr().add(first), lanes);
            }
        }
        masked
    }

    #[inline(always)]
    fn at_least(self, logits: &[f32; LANES], least: f32) -> u32 {
        let mut bits = 0;
        for first in [0, 8, 16, 24] {
            // SAFETY: as in `masked`.
            let quarter = unsafe {
                let lanes = _mm256_loadu_ps(logits.as_ptr().add(first));
                _mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GE_OQ>(lanes, _mm256_set1_ps(least)))
            };
            bits |= (quarter as u32) << first;
        }
        bits
    }
}
