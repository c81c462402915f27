//! Steps under a token budget, on the grammars that are hardest for it, beside the test model's decode step.
//!
//! A step is a mask and a consume, on Llama 3's vocabulary and an empty cache. The first step also sets the
//! budget. Where the budget refuses the case's text, the output goes on to its end with tokens picked at random.
//!
//! Each case runs three times with the same steps, and each step counts with its least time. That leaves out the
//! pauses that other programs cause.
//!
//! `--only A+B` runs the cases whose name holds A or B, and `--cases FILE` reads other cases. `--no-decode` leaves
//! out the model, as for a profile.

mod cases;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use serde_json::json;
use tokenmask::llama::{Model, interop};
use tokenmask::{Grammar, Matcher, Result, TokenId};

use crate::cases::Case;

/// The milliseconds of each step, and how many of the steps followed the case's text.
fn run(case: &Case, model: &Model) -> Result<(Vec<f64>, usize)> {
    let vocabulary = model.vocabulary().with_cache_limit(model.vocabulary().cache_limit());
    // The vocabulary is indexed before the clock starts.
    Matcher::new(&vocabulary, &Grammar::regex("")?)?;
    let text = interop::llama_model(model).vocab().tokenize(case.text.as_bytes(), false, false);
    let mut text = text.into_iter().map(|token| token.0 as TokenId);
    let mut matcher = Matcher::new(&vocabulary, &case.compile(&vocabulary)?)?;
    let (mut times, mut followed, mut rng) = (Vec::new(), 0, fastrand::Rng::with_seed(1));
    while !matcher.is_finished() {
        let start = Instant::now();
        if times.is_empty() {
            matcher.set_budget(Some(case.budget))?;
        }
        let mask = matcher.compute_mask()?;
        let for_mask = start.elapsed();

        let token = match (followed == times.len()).then(|| text.next()) {
            Some(None) => break,
            Some(Some(token)) if mask.is_allowed(token) => {
                followed += 1;
                token
            }
            _ => mask.iter().nth(rng.usize(..mask.count())).expect("no mask is empty"),
        };
        let start = Instant::now();
        matcher.consume(token)?;
        times.push((for_mask + start.elapsed()).as_secs_f64() * 1e3);
    }
    Ok((times, followed))
}

fn best_of_three(case: &Case, model: &Model) -> Result<(Vec<f64>, usize)> {
    let (mut times, followed) = run(case, model)?;
    for _ in 0..2 {
        let again = run(case, model)?.0;
        times.iter_mut().zip(again).for_each(|(time, other)| *time = time.min(other));
    }
    Ok((times, followed))
}

fn main() -> Result<()> {
    let has = |flag| std::env::args().any(|argument| argument == flag);
    let value_of = |flag| std::env::args().skip_while(|argument| argument != flag).nth(1);
    let model =
        Model::builder().vocabulary_only(true).load(support::vocabulary_path("llama-bpe"))?;
    let mut cases = match value_of("--cases") {
        Some(path) => cases::read(&std::fs::read_to_string(path).expect("the cases can be read")),
        None => cases::all(),
    };
    let only = value_of("--only").unwrap_or_default();
    cases.retain(|case| only.split('+').any(|part| case.name.contains(part)));

    println!(
        "{:40}{:>8}{:>8}{:>10}{:>10}{:>10}",
        "", "budget", "steps", "of text", "mean ms", "max ms"
    );
    // The worst mean and the worst step, of the other cases and of the tight copies.
    let (mut worst, mut failed) = ([(0_f64, 0_f64); 2], 0);
    for case in &cases {
        let (times, followed) = match best_of_three(case, &model) {
            Ok(measured) => measured,
            Err(error) => {
                println!("{:40}{error}: {}", case.name, error.hint().unwrap_or_default());
                failed += 1;
                continue;
            }
        };
        let mean = times.iter().sum::<f64>() / times.len() as f64;
        let max = times.iter().copied().fold(0.0, f64::max);
        let Case { name, budget, .. } = case;
        println!("{name:40}{budget:8}{:8}{followed:10}{mean:10.3}{max:10.2}", times.len());
        let worst = &mut worst[usize::from(name.ends_with(", tight"))];
        *worst = (worst.0.max(mean), worst.1.max(max));
    }
    assert_eq!(failed, 0, "some cases have failed");
    if has("--no-decode") {
        return Ok(());
    }
    let decode = support::decode_step()?;
    println!("a decode step takes {decode:.2} ms");
    let mut ratios = json!({});
    for (prefix, (mean, step)) in
        ["worst", "worst_tight"].into_iter().zip(worst).filter(|it| it.1.0 > 0.0)
    {
        println!(
            "decode step / {prefix}: {:.1} for the mean, {:.2} for one step",
            decode / mean,
            decode / step
        );
        ratios[format!("{prefix}_mean")] = json!(decode / mean);
        ratios[format!("{prefix}_step")] = json!(decode / step);
    }
    if has("--json") {
        println!("{ratios}");
    }
    Ok(())
}
