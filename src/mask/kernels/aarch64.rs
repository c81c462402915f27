//! The NEON kernel.

use std::arch::aarch64::*;
use std::arch::is_aarch64_feature_detected;

use super::{Kernel, apply_with};

pub(super) fn available() -> Option<Kernel> {
    is_aarch64_feature_detected!("neon").then_some(Kernel { name: "neon", run: neon })
}

/// Widens each lane's bit to the whole lane, which picks the select's side.
#[target_feature(enable = "neon")]
fn neon(words: &[u32], logits: &mut [f32]) {
    let refused = vdupq_n_f32(f32::NEG_INFINITY);
    apply_with(words, logits, |word, block| {
        let word = vdupq_n_u32(word);
        for (eighth, lanes) in block.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let bits = [1u32, 2, 4, 8].map(|bit| bit << (4 * eighth));
            // SAFETY: `bits` and `lanes` are 4 lanes each, the width of the loads and the store.
            unsafe {
                let allowed = vtstq_u32(word, vld1q_u32(bits.as_ptr()));
                vst1q_f32(
                    lanes.as_mut_ptr(),
                    vbslq_f32(allowed, vld1q_f32(lanes.as_ptr()), refused),
                );
            }
        }
    });
}
