//! The time from a parsed JSON Schema to a matcher, over MaskBench, beside plain llguidance's.
//!
//! Both run on a vocabulary of single bytes, so that the figure is the grammar's alone.

#[path = "../tests/support/mod.rs"]
mod support;

use std::io::{BufRead, BufReader};
use std::time::Instant;

use llguidance::ParserFactory;
use llguidance::api::TopLevelGrammar;
use serde_json::{Value, json};
use tokenmask::{Grammar, Matcher, Vocabulary};
use toktrie::ApproximateTokEnv;

/// The time in µs, and whether the schema was taken.
fn timed<T, E>(compile: impl FnOnce() -> Result<T, E>) -> (f64, bool) {
    let start = Instant::now();
    let compiled = compile();
    (start.elapsed().as_secs_f64() * 1e6, compiled.is_ok())
}

/// The median, the mean, the 99th percentile and the maximum.
fn summary(mut times: Vec<f64>) -> [f64; 4] {
    times.sort_by(f64::total_cmp);
    let at = |share: f64| times[((times.len() - 1) as f64 * share) as usize];
    [at(0.5), times.iter().sum::<f64>() / times.len() as f64, at(0.99), at(1.0)]
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let file = std::fs::File::open(support::shared_cases("maskbench.jsonl.gz"))?;
    let mut factory = ParserFactory::new_simple(&ApproximateTokEnv::single_byte_env())?;
    factory.quiet();
    let vocabulary = Vocabulary::bytes();
    let (mut all, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    let mut taken = [0, 0];
    for (index, line) in BufReader::new(flate2::read::GzDecoder::new(file)).lines().enumerate() {
        let case: Value = serde_json::from_str(&line?)?;
        let grammar = TopLevelGrammar::from_json_schema(case["grammar"].clone());
        let own = || timed(|| Matcher::new(&vocabulary, &Grammar::json_schema(&case["grammar"])?));
        let peer = || timed(|| factory.create_parser(grammar));
        // Whichever goes second finds the allocator warm, so they take turns.
        let (own, peer) = if index % 2 == 0 {
            (own(), peer())
        } else {
            let peer = peer();
            (own(), peer)
        };
        taken = [taken[0] + usize::from(own.1), taken[1] + usize::from(peer.1)];
        all.push((own.0, case["name"].to_string()));
        if own.1 && peer.1 {
            ours.push(own.0);
            theirs.push(peer.0);
        }
    }
    println!("{} schemas: tokenmask takes {}, llguidance {}", all.len(), taken[0], taken[1]);
    println!("{:34}{:>10}{:>10}{:>10}{:>10}", "µs", "p50", "mean", "p99", "max");
    let rows = [
        ("tokenmask, where both take it", summary(ours)),
        ("llguidance, where both take it", summary(theirs)),
        ("tokenmask, all, refusals included", summary(all.iter().map(|one| one.0).collect())),
    ];
    for (name, [p50, mean, p99, max]) in rows {
        println!("{name:34}{p50:10.0}{mean:10.0}{p99:10.0}{max:10.0}");
    }
    all.sort_by(|a, b| b.0.total_cmp(&a.0));
    for (time, name) in &all[..5] {
        println!("slow: {name}, {:.0} ms", time / 1e3);
    }
    println!("peak memory of the process: {:.0} MiB", support::peak_memory());
    if std::env::args().any(|argument| argument == "--json") {
        let ratio = |column: usize| rows[1].1[column] / rows[0].1[column];
        println!(
            "{}",
            json!({"compile_p50": ratio(0), "compile_mean": ratio(1), "compile_p99": ratio(2)})
        );
    }
    Ok(())
}
