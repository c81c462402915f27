//! How time and memory grow with the input, and what hostile input can cost.
//!
//! Each input runs in a process of its own, on single bytes. An argument picks inputs by name.

#[path = "../tests/support/extremes.rs"]
mod extremes;
#[path = "../tests/support/mod.rs"]
mod support;

use std::process::{Command, Stdio};
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::json;
use tokenmask::{Engine, Grammar, Limit, Limits};

use crate::extremes::{HOSTILE, LARGE};

/// What a refusal may take at the default limits.
const MOST_SECONDS: f64 = 5.0;
const MOST_MIB: f64 = 1024.0;

#[derive(Serialize, Deserialize)]
struct Cost {
    seconds: f64,
    mib: f64,
    outcome: String,
}

/// A large input gets limits that are raised with its size.
fn measure_here(name: &str, times: usize) -> Cost {
    let large = LARGE.iter().find(|one| one.0 == name).map(|(_, size, make)| make(size * times));
    let input = large.or_else(|| Some(HOSTILE.iter().find(|one| one.0 == name)?.1()));
    let raise = |limits: Limits, &limit| limits.with(limit, limits.get(limit) * times as u64);
    let builder = Grammar::builder().limits(Limit::ALL.iter().fold(Limits::default(), raise));
    let (before, start) = (support::reset_peak_memory(), Instant::now());
    let outcome = input.expect("a known name").run(&builder, Engine::Auto);
    Cost {
        seconds: start.elapsed().as_secs_f64(),
        mib: support::peak_memory() - before,
        outcome: match outcome {
            Ok(Some(_)) => "works".into(),
            Ok(None) => panic!("{name} rejects its text"),
            Err(error) => error.message().chars().take(70).collect(),
        },
    }
}

fn measure(name: &str, times: usize) -> Cost {
    let mut command = Command::new(std::env::current_exe().expect("a path"));
    let output =
        command.args(["--one", name, &times.to_string()]).stderr(Stdio::inherit()).output();
    serde_json::from_slice(&output.expect("it starts").stdout).expect(name)
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    if let [flag, name, times] = &arguments[..]
        && flag == "--one"
    {
        return println!("{}", json!(measure_here(name, times.parse().expect("a number"))));
    }
    let filter = arguments.iter().find(|argument| !argument.starts_with("--"));
    let is_picked = |name: &str| filter.is_none_or(|filter| name.contains(filter));

    println!("{:42}{:>9}{:>8} | ten times the size, and its ratio", "", "ms", "MiB");
    let mut steepest = [0.0_f64; 2];
    for &(name, size, _) in LARGE.iter().filter(|one| is_picked(one.0)) {
        let [usual, tenfold] = [1, 10].map(|times| {
            let runs = (0..3).map(|_| measure(name, times));
            runs.min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("three runs")
        });
        assert_eq!([&usual.outcome, &tenfold.outcome], ["works"; 2], "{name}");
        let (time, memory) = (tenfold.seconds / usual.seconds, tenfold.mib / usual.mib);
        steepest = [steepest[0].max(time), steepest[1].max(memory)];
        let cells = |cost: &Cost| format!("{:9.1}{:8.1}", cost.seconds * 1e3, cost.mib);
        println!("{size:7} {name:34}{} |{}{time:7.1}{memory:7.1}", cells(&usual), cells(&tenfold));
    }

    let mut worst = [0.0_f64; 2];
    for &(name, _) in HOSTILE.iter().filter(|one| is_picked(one.0)) {
        let Cost { seconds, mib, outcome } = measure(name, 1);
        worst = [worst[0].max(seconds), worst[1].max(mib)];
        println!("{name:42}{:9.1}{mib:8.1} | {outcome}", seconds * 1e3);
    }
    if arguments.iter().any(|argument| argument == "--json") {
        let ratios = json!({
            "time_in_step": 10.0 / steepest[0],
            "memory_in_step": 10.0 / steepest[1],
            "hostile_time": MOST_SECONDS / worst[0],
            "hostile_memory": MOST_MIB / worst[1],
        });
        println!("{ratios}");
    }
}
