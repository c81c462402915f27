//! Each kernel that this CPU has, against the plain definition of its passes.

use fastrand::Rng;

use super::{BLOCK, Block, Kernel, Words};

fn random_block(rng: &mut Rng) -> (Words, Block) {
    let (dense, spread) = (rng.bool(), [0.1, 10.0, 300.0][rng.usize(..3)]);
    let words = std::array::from_fn(|_| match rng.u8(..4) {
        _ if !dense => u32::from(rng.u8(..8) == 0) << rng.u32(..32),
        0 => 0,
        1 => !0,
        _ => rng.u32(..),
    });
    let mut logit = || match rng.u16(..2000) {
        0 => f32::NAN,
        1 => -f32::NAN,
        2..20 => f32::NEG_INFINITY,
        _ => (rng.f32() - 0.7) * spread,
    };
    (words, std::array::from_fn(|_| std::array::from_fn(|_| logit())))
}

#[test]
fn each_kernel_follows_the_definition() {
    let (mut rng, mut weighed) = (Rng::with_seed(1), 0);
    for _ in 0..1000 {
        let (words, block) = random_block(&mut rng);
        let allowed = (0..BLOCK).filter(|token| words[token / 32] >> (token % 32) & 1 == 1);
        let allowed: Vec<_> =
            allowed.map(|it| (it as u32 + 512, block.as_flattened()[it])).collect();
        let highest = allowed.iter().map(|it| it.1).fold(f32::NEG_INFINITY, f32::max);
        let has_nan = allowed.iter().any(|it| it.1.is_nan());
        let (least, scale) = (highest - rng.f32() * 5.0, rng.f32() * 3.0 + 0.01);

        for kernel in Kernel::available() {
            let (name, mut maxima, mut found) = (kernel.name, Vec::new(), Vec::new());
            assert_eq!(kernel.maxima(&[words], &[block], &mut maxima), has_nan, "{name}");
            assert_eq!(maxima, [highest], "{name}");
            kernel.collect(&words, &block, least, 512, &mut found);
            let found = found.iter().map(|it| (it.token, it.logit));
            assert!(found.eq(allowed.iter().copied().filter(|it| it.1 >= least)), "{name}");
            if !has_nan && highest.is_finite() {
                let each = allowed.iter().map(|it| f64::from((it.1 - highest) * scale).exp());
                let ratio =
                    f64::from(kernel.weigh(&words, &block, highest, scale)) / each.sum::<f64>();
                assert!((ratio - 1.0).abs() < 1e-5, "{name}: {ratio}");
                weighed += 1;
            }
        }
    }
    assert!(weighed > 500, "only {weighed} blocks were weighed");
}
