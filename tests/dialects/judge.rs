//! Compares our verdicts with those of `scripts/oracles/judge.py`.

use std::io::{Seek, Write};
use std::process::{Command, Stdio};

use fastrand::Rng;
use serde_json::{Value, json};
use tokenmask::testing::{TextSampler, find_mismatch};
use tokenmask::{ErrorKind, Grammar, Matcher, Vocabulary};

pub fn verdicts(grammar: &Grammar, texts: &[impl AsRef<str>]) -> Vec<bool> {
    let mut matcher = Matcher::new(&Vocabulary::bytes(), grammar).unwrap();
    texts.iter().map(|text| find_mismatch(&mut matcher, text.as_ref()).unwrap().is_none()).collect()
}

pub fn matches(grammar: &Grammar, text: &str) -> bool {
    verdicts(grammar, &[text])[0]
}

/// Every text of up to `len` of these pieces.
pub fn all_texts(pieces: &[&str], len: usize) -> Vec<String> {
    let mut texts = vec![String::new()];
    for _ in 0..len {
        let longer =
            texts.iter().flat_map(|text| pieces.iter().map(move |piece| format!("{piece}{text}")));
        texts = [String::new()].into_iter().chain(longer).collect();
    }
    texts
}

/// Random texts of a grammar. A walk that met a dead end would fail the test.
pub fn samples(grammar: &Grammar, count: u64, max_len: usize) -> Vec<String> {
    let mut sampler = TextSampler::new(grammar).unwrap().max_len(max_len);
    (0..count).map(|seed| sampler.sample(seed).unwrap()).collect()
}

/// Each text with one character left out, and with one repeated elsewhere.
pub fn near_misses(texts: &[String], rng: &mut Rng) -> Vec<String> {
    let mut changed = Vec::new();
    for text in texts.iter().filter(|text| !text.is_empty()) {
        let mut chars: Vec<_> = text.chars().collect();
        let removed = chars.remove(rng.usize(..chars.len()));
        changed.push(chars.iter().collect());
        chars = text.chars().collect();
        chars.insert(rng.usize(..=chars.len()), removed);
        changed.push(chars.iter().collect());
    }
    changed
}

/// A grammar as the judge is to get it, what we made of it, and the texts to try.
pub struct Trial {
    pub request: Value,
    pub ours: tokenmask::Result<Grammar>,
    pub texts: Vec<String>,
}

impl Trial {
    /// Adds samples of the grammar, and texts close to those, to `texts`.
    pub fn new(
        kind: &str,
        source: &str,
        ours: tokenmask::Result<Grammar>,
        mut texts: Vec<String>,
    ) -> Self {
        if let Ok(grammar) = &ours {
            // On longer texts, a random pattern can keep a backtracking judge busy for hours.
            let samples = samples(grammar, 8, if kind == "structural_tag" { 300 } else { 12 });
            texts.extend(near_misses(&samples, &mut Rng::with_seed(0)));
            texts.extend(samples);
        }
        Self { request: json!({"kind": kind, "grammar": source}), ours, texts }
    }
}

/// For each trial, the judge's verdicts or its reason for refusing the grammar.
pub fn ask(trials: &[Trial]) -> Vec<Result<Vec<bool>, String>> {
    let mut input = tempfile::tempfile().unwrap();
    for trial in trials {
        let mut request = trial.request.clone();
        request["texts"] = json!(trial.texts);
        input.write_all(format!("{request}\n").as_bytes()).unwrap();
    }
    input.rewind().unwrap();
    let mut command = Command::new(crate::support::judges_path());
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/oracles/judge.py"));
    let output = command.stdin(input).stderr(Stdio::piped()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let answers: Vec<_> = (String::from_utf8(output.stdout).unwrap().lines())
        .map(|line| serde_json::from_str(line).map_err(|_| line.to_owned()))
        .collect();
    assert_eq!(answers.len(), trials.len());
    answers
}

/// What [`compare`] had to go on.
#[derive(Debug, Default)]
pub struct Tally {
    /// The grammars that the judge took.
    pub grammars: usize,
    pub accepted: usize,
    pub rejected: usize,
}

/// Requires that each grammar which the judge takes compiles, and gives the judge's verdicts.
pub fn compare(trials: &[Trial]) -> Tally {
    let (mut tally, mut faults) = (Tally::default(), Vec::new());
    for (trial, answer) in trials.iter().zip(ask(trials)) {
        let Ok(theirs) = answer else { continue };
        let source = trial.request["grammar"].as_str().unwrap();
        let ours = match &trial.ours {
            Ok(grammar) => verdicts(grammar, &trial.texts),
            Err(error) if error.kind() == ErrorKind::Unsatisfiable => vec![false; theirs.len()],
            Err(error) => {
                faults.push(format!("{source}\nis refused: {error}"));
                continue;
            }
        };
        if let Some(index) = (0..ours.len()).find(|&index| ours[index] != theirs[index]) {
            let text = &trial.texts[index];
            faults.push(format!("{source}\non {text:?}, the judge says {}", theirs[index]));
        }
        tally.grammars += 1;
        tally.accepted += theirs.iter().filter(|&&verdict| verdict).count();
        tally.rejected += theirs.iter().filter(|&&verdict| !verdict).count();
    }
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults[..faults.len().min(8)].join("\n\n")
    );
    tally
}
