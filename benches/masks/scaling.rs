//! Memory, long outputs and threads.

use std::process::Command;
use std::time::Instant;

use serde_json::json;
use tokenmask::llama::Model;
use tokenmask::{Grammar, Matcher};

use crate::corpus::{Case, tokenize};
use crate::engines::{Engine, Llguidance, Ours, micros};
use crate::support::{peak_memory, reset_peak_memory};

const BATCH: usize = 64;

/// Runs each engine in a process of its own, where nothing else allocates.
pub fn print_memory() {
    for engine in ["ours", "llguidance"] {
        let mut command = Command::new(std::env::current_exe().expect("a path"));
        let status = command.args(std::env::args().skip(1)).args(["--memory", engine]).status();
        assert!(status.expect("it starts").success());
    }
}

pub fn measure_memory(engine: &str, model: &Model, cases: &[Case]) {
    if engine == "ours" {
        let ours = Ours::new(model.vocabulary(), Grammar::builder());
        serve(&ours, "ours", model, cases, &[1000, 10_000, 50_000, 100_000]);
    } else {
        serve(&Llguidance::new(model.vocabulary()), engine, model, cases, &[1000]);
    }
}

/// Each request has property names that no other has, so that no cache stops growing by itself.
fn serve<E: Engine>(engine: &E, name: &str, model: &Model, cases: &[Case], marks: &[usize]) {
    let mut mask = vec![0; model.vocabulary().len().div_ceil(32)];
    let (before, mut served) = (reset_peak_memory(), 0);
    for (request, case) in (1..=marks[marks.len() - 1]).zip(cases.iter().cycle()) {
        let renamed = case.renamed(model, &request.to_string());
        let steps = renamed
            .and_then(|(schema, text)| E::replay(&engine.compile(&schema)?, &text, &mut mask));
        served += usize::from(steps.is_some());
        if marks.contains(&request) {
            let peak = peak_memory();
            println!(
                "{name}: peak of {peak:.0} MiB after {request} requests ({served} matched), from {before:.0}"
            );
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

/// The texts a second of two threads over those of one: on one grammar, and with nothing in common.
/// The second is all that the machine can give.
pub fn two_threads(model: &Model, cases: &[Case]) -> [f64; 2] {
    let [ours, other] = [(); 2].map(|()| Ours::new(model.vocabulary(), Grammar::builder()));
    let words = model.vocabulary().len().div_ceil(32);
    let usable = |case: &&Case| {
        let matcher = ours.compile(&case.schema()).filter(|_| case.texts[0].len() >= 100);
        matcher.and_then(|it| Ours::replay(&it, &case.texts[0], &mut vec![0; words])).is_some()
    };
    let case = cases.iter().find(usable).expect("a long text");
    let [shared, apart] = [ours, other].map(|it| it.compile(&case.schema()).expect("it compiles"));
    let serve = |template: &Matcher| {
        let (mut mask, tokens) = (vec![0; words], &case.texts[0]);
        for _ in 0..300_000 / tokens.len() {
            Ours::replay(template, tokens, &mut mask).expect("it matches");
        }
    };
    let time = |templates: &[&Matcher]| {
        let start = Instant::now();
        std::thread::scope(|scope| templates.iter().for_each(|it| _ = scope.spawn(|| serve(it))));
        micros(start)
    };
    let rounds = (0..15).map(|_| [time(&[&shared]), time(&[&shared; 2]), time(&[&shared, &apart])]);
    let [one, together, apart] =
        rounds.fold([f64::MAX; 3], |a, b| std::array::from_fn(|index| a[index].min(b[index])));
    [2.0 * one / together, 2.0 * one / apart]
}

/// The time of all steps with `fill_masks` on one thread over that on two, for batches of new
/// schemas.
pub fn batches(model: &Model, cases: &[Case], engine: tokenmask::Engine, count: usize) -> f64 {
    let words = model.vocabulary().len().div_ceil(32);
    let mut buffer = vec![0; BATCH * words];
    let mut sides =
        [1, 2].map(|threads| (threads, Ours::new(model.vocabulary(), Grammar::builder()), 0.0));
    for batch in cases.chunks(BATCH).take(count) {
        for (threads, ours, time) in &mut sides {
            let start = |case: &Case| {
                let grammar = Grammar::json_schema(&case.schema()).ok()?;
                let matcher = Matcher::builder(&ours.vocabulary, &grammar).engine(engine).build();
                Some((matcher.ok()?, case.texts[0].clone().into_iter()))
            };
            let mut rows: Vec<_> = batch.iter().filter_map(start).collect();
            while rows.len() > BATCH / 2 {
                let start = Instant::now();
                let matchers = rows.iter_mut().map(|(matcher, _)| matcher);
                Matcher::fill_masks(matchers, &mut buffer, words, *threads).expect("there is room");
                rows.retain_mut(|(matcher, text)| {
                    text.next().is_some_and(|token| matcher.consume(token).is_ok())
                });
                *time += micros(start);
            }
        }
    }
    sides[0].2 / sides[1].2
}
