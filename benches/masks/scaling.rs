//! Memory, long outputs and threads.

use std::process::Command;
use std::time::Instant;

use serde_json::json;
use tokenmask::llama::Model;
use tokenmask::{Grammar, Matcher, TokenId};

use crate::corpus::{Case, tokenize};
use crate::engines::{Engine, Llguidance, Ours, micros};

/// A figure of this process in MiB, on Linux.
fn memory(field: &str) -> f64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let kibibytes = status
        .lines()
        .find_map(|line| line.strip_prefix(field)?.trim().strip_suffix(" kB")?.parse().ok());
    kibibytes.unwrap_or(f64::NAN) / 1024.0
}

/// Runs each engine in a process of its own, where nothing else allocates.
pub fn print_memory() {
    for engine in ["ours", "llguidance"] {
        let mut command = Command::new(std::env::current_exe().expect("a path"));
        let status = command.args(std::env::args().skip(1)).args(["--memory", engine]).status();
        assert!(status.expect("it starts").success());
    }
}

pub fn measure_memory(engine: &str, model: &Model, cases: &[Case]) {
    // This resets the peak.
    std::fs::write("/proc/self/clear_refs", "5").ok();
    let before = memory("VmRSS:");
    if engine == "ours" {
        serve(
            &Ours::new(model.vocabulary(), Grammar::builder()),
            model,
            cases,
            &[1000, 10_000, 100_000],
            before,
        );
    } else {
        serve(&Llguidance::new(model.vocabulary()), model, cases, &[1000], before);
    }
    println!("MiB at the peak for {engine}");
}

/// Each request has a schema that no other has, so that no cache stops growing by itself.
fn serve<E: Engine>(engine: &E, model: &Model, cases: &[Case], marks: &[usize], before: f64) {
    let mut mask = vec![0; model.vocabulary().len().div_ceil(32)];
    for (request, case) in (1..=marks[marks.len() - 1]).zip(cases.iter().cycle()) {
        let mut schema = case.schema.clone();
        schema
            .as_object_mut()
            .map(|schema| schema.insert("$comment".into(), request.to_string().into()));
        engine.compile(&schema).and_then(|matcher| E::replay(&matcher, &case.texts[0], &mut mask));
        if marks.contains(&request) {
            print!("after {request} requests {:.0}, ", memory("VmHWM:") - before);
        }
    }
}

/// The time of the last 10,000 of 100,000 tokens, over that of the second 10,000.
pub fn print_long_outputs(model: &Model) {
    let ours = Ours::new(model.vocabulary(), Grammar::builder());
    let outputs = [
        (
            "array",
            json!({"items": {"type": "object"}}),
            "[",
            r#"{"id": 12, "tags": ["one", "two"]}, "#,
        ),
        (
            "bounded string",
            json!({"type": "string", "maxLength": 1_000_000}),
            "\"",
            "a few more words, ",
        ),
    ];
    for (name, schema, start, turn) in outputs {
        let tokens = tokenize(model, &format!("{start}{}", turn.repeat(25_000)));
        let mut mask = vec![0; model.vocabulary().len().div_ceil(32)];
        let times = ours
            .compile(&schema)
            .and_then(|matcher| Ours::replay(&matcher, &tokens[..100_000], &mut mask));
        let tenths: Vec<f64> = times
            .expect("it matches")
            .chunks(10_000)
            .map(|part| part.iter().sum::<f64>() / 1e4)
            .collect();
        println!("µs a token in each tenth of a 100,000-token {name}: {tenths:.2?}");
    }
}

/// The texts a second of two threads on one grammar, over those of one.
pub fn two_threads(model: &Model, cases: &[Case]) -> f64 {
    let ours = Ours::new(model.vocabulary(), Grammar::builder());
    let words = model.vocabulary().len().div_ceil(32);
    let usable = |case: &Case| {
        let matcher = ours.compile(&case.schema).filter(|_| case.texts[0].len() >= 100)?;
        Ours::replay(&matcher, &case.texts[0], &mut vec![0; words])
            .map(|_| (matcher, case.texts[0].clone()))
    };
    let (template, tokens): (Matcher, Vec<TokenId>) =
        cases.iter().find_map(usable).expect("a long text");
    let time = |threads: usize| {
        let start = Instant::now();
        std::thread::scope(|scope| {
            for _ in 0..threads {
                let template = template.clone();
                let tokens = &tokens;
                scope.spawn(move || {
                    let mut mask = vec![0; words];
                    (0..300_000 / tokens.len())
                        .all(|_| Ours::replay(&template, tokens, &mut mask).is_some())
                });
            }
        });
        micros(start)
    };
    let best = (0..7)
        .map(|_| [time(1), time(2)])
        .fold([f64::MAX; 2], |a, b| [a[0].min(b[0]), a[1].min(b[1])]);
    2.0 * best[0] / best[1]
}
