//! `TokenMask::apply` beside a loop over tokens and a plain fill of the same buffer.

use std::hint::black_box;
use std::time::Instant;

use tokenmask::{Grammar, Matcher, TokenMask, Vocabulary};

/// A mask that allows each token with this probability.
fn random_mask(len: usize, density: f64) -> tokenmask::Result<TokenMask> {
    let mut rng = fastrand::Rng::with_seed(1);
    let tokens =
        (0..len).map(|id| if rng.f64() < density { format!("y{id}") } else { format!("n{id}") });
    let vocabulary = Vocabulary::builder(tokens).end_tokens([len as u32 - 1]).build()?;
    Matcher::new(&vocabulary, &Grammar::regex("y[0-9]+")?)?.compute_mask().cloned()
}

fn per_token_loop(words: &[u32], logits: &mut [f32]) {
    for (token, logit) in logits.iter_mut().enumerate() {
        if words[token / 32] >> (token % 32) & 1 == 0 {
            *logit = f32::NEG_INFINITY;
        }
    }
}

type Contender<'a> = &'a dyn Fn(&mut [f32]);

/// Each contender's median time in µs. They take turns, so that noise hits them alike.
fn race<const N: usize>(len: usize, contenders: [Contender<'_>; N]) -> [f64; N] {
    const CALLS: u32 = 8;
    let mut logits = vec![1.0; len];
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..101 {
        for (contender, times) in contenders.iter().zip(&mut times) {
            let start = Instant::now();
            (0..CALLS).for_each(|_| contender(black_box(&mut logits)));
            times.push(start.elapsed().as_secs_f64() * 1e6 / f64::from(CALLS));
        }
    }
    times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[times.len() / 2]
    })
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    ratios.iter().product::<f64>().powf(1.0 / ratios.len() as f64)
}

fn main() -> tokenmask::Result<()> {
    println!(" tokens  mask     apply µs   loop µs   fill µs  loop/apply  fill/apply");
    let (mut vs_loop, mut vs_fill) = (Vec::new(), Vec::new());
    for len in [128_256, 262_144] {
        for (name, density) in [("sparse", 0.001), ("dense", 0.99), ("random", 0.5)] {
            let mask = random_mask(len, density)?;
            let [apply, looped, fill] = race(
                len,
                [
                    &|logits| mask.apply(logits).expect("one logit a token"),
                    &|logits| per_token_loop(black_box(mask.words()), logits),
                    &|logits| logits.fill(f32::NEG_INFINITY),
                ],
            );
            let (by_loop, by_fill) = (looped / apply, fill / apply);
            println!(
                "{len:7}  {name:6} {apply:10.1}{looped:10.1}{fill:10.1}{by_loop:12.2}{by_fill:12.2}"
            );
            vs_loop.push(by_loop);
            vs_fill.push(by_fill);
        }
    }
    let (vs_loop, vs_fill) = (geometric_mean(&vs_loop), geometric_mean(&vs_fill));
    println!("{:46}{vs_loop:12.2}{vs_fill:12.2}", "geometric mean");
    if std::env::args().any(|argument| argument == "--json") {
        println!("{}", serde_json::json!({"vs_loop": vs_loop, "vs_fill": vs_fill}));
    }
    Ok(())
}
