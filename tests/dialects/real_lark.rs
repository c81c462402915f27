//! The Lark files of real projects.

use std::path::{Path, PathBuf};

use fastrand::Rng;
use serde_json::json;

use crate::judge::{Trial, ask, compare, near_misses, samples};
use crate::python;
use crate::support::lark_files_path;

fn files_under(folder: &Path) -> Vec<PathBuf> {
    let mut entries: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    entries.sort();
    entries
        .into_iter()
        .flat_map(|path| if path.is_dir() { files_under(&path) } else { vec![path] })
        .collect()
}

fn trial(path: &Path, texts: Vec<String>) -> Trial {
    let source = std::fs::read_to_string(path).unwrap();
    // The grammars of Python name their start rule as its reference manual does.
    let is_python = source.contains("\nfile_input:") && !source.contains("\nstart:");
    let start = if is_python { "file_input" } else { "start" };
    let ours = python().import_folder(path.parent().unwrap()).start_rule(start).lark(&source);
    Trial {
        request: json!({"kind": "lark", "grammar": source, "path": path, "start": start}),
        ours,
        texts,
    }
}

#[test]
fn real_files_compile_and_their_samples_parse_in_python() {
    let paths = files_under(lark_files_path());
    let mut trials: Vec<_> = paths.iter().map(|path| trial(path, Vec::new())).collect();
    let mut loads = ask(&trials).into_iter().map(|answer| answer.is_ok());
    trials.retain(|_| loads.next().unwrap());
    let loaded = trials.len();

    let refusals: Vec<_> = trials.iter().filter_map(|trial| trial.ours.as_ref().err()).collect();
    // HCL's heredocs end with the word that they start with, which is not regular.
    assert!(
        refusals.iter().all(|error| error.message().contains("back-reference")),
        "{refusals:#?}"
    );
    trials.retain(|trial| trial.ours.is_ok());
    assert!(loaded >= 40 && trials.len() + 1 >= loaded, "{} of {loaded}", trials.len());

    for trial in &mut trials {
        trial.texts = samples(trial.ours.as_ref().unwrap(), 10, 80);
        trial.texts.extend(near_misses(&trial.texts, &mut Rng::with_seed(0)));
    }
    let tally = compare(&trials);
    assert!(tally.grammars == trials.len() && tally.accepted >= 10 * trials.len(), "{tally:?}");
}

#[test]
fn the_grammar_of_lark_takes_real_grammars() {
    let folder = lark_files_path().join("lark-1.3.1");
    let paths = files_under(&folder.join("examples/composition")).into_iter();
    let texts = paths.chain([folder.join("lark/grammars/common.lark")]);
    let texts: Vec<_> = texts.map(|path| std::fs::read_to_string(path).unwrap()).collect();
    let tally = compare(&[trial(&folder.join("lark/grammars/lark.lark"), texts)]);
    assert_eq!((tally.accepted, tally.rejected), (4, 0));
}
