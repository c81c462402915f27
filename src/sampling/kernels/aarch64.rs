//! The NEON kernel.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;

use super::{Instructions, Kernel, LANES, kernel};

pub(super) fn available() -> Option<Kernel> {
    let neon = kernel!("neon", Neon, #[target_feature(enable = "neon")]);
    is_aarch64_feature_detected!("neon").then_some(neon)
}

/// NEON has no masks of single bits, so each lane is tested against, or turned into, its own bit.
#[derive(Clone, Copy)]
struct Neon;

#[inline(always)]
fn lane_bits(first: usize) -> [u32; 4] {
    [1 << first, 2 << first, 4 << first, 8 << first]
}

impl Instructions for Neon {
    #[inline(always)]
    fn masked(self, word: u32, logits: &[f32; LANES]) -> [f32; LANES] {
        let mut masked = [0.0; LANES];
        for first in (0..LANES).step_by(4) {
            let bits = lane_bits(first);
            // SAFETY: only the kernel that `available` has checked makes a `Neon`. `bits` has 4 lanes, and so
            // have both arrays from `first` on, which is the width of the loads and the store.
            unsafe {
                let allowed = vtstq_u32(vdupq_n_u32(word), vld1q_u32(bits.as_ptr()));
                let lanes = vld1q_f32(logits.as_ptr().add(first));
                let lanes = vbslq_f32(allowed, lanes, vdupq_n_f32(f32::NEG_INFINITY));
                vst1q_f32(masked.as_mut_ptr().add(first), lanes);
            }
        }
        masked
    }

    #[inline(always)]
    fn at_least(self, logits: &[f32; LANES], least: f32) -> u32 {
        // SAFETY: as in `masked`.
        unsafe {
            let mut all = vdupq_n_u32(0);
            for first in (0..LANES).step_by(4) {
                let bits = lane_bits(first);
                let reached = vcgeq_f32(vld1q_f32(logits.as_ptr().add(first)), vdupq_n_f32(least));
                all = vorrq_u32(all, vandq_u32(reached, vld1q_u32(bits.as_ptr())));
            }
            vaddvq_u32(all)
        }
    }
}
