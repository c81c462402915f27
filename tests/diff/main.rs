//! `testing::diff`, against the `jsonschema` crate and against trying every short text.

#[path = "../support/changed_schema.rs"]
mod changed_schema;
mod grammars;
#[path = "../support/random_gbnf.rs"]
mod random_gbnf;
#[path = "../support/random_lark.rs"]
mod random_lark;
#[path = "../support/random_schema.rs"]
mod random_schema;
mod schemas;

use fastrand::Rng;
use tokenmask::testing::Diff;

/// How many rounds a random test runs. `TOKENMASK_ROUNDS` multiplies the quick default.
fn rounds(default: u64) -> u64 {
    default * std::env::var("TOKENMASK_ROUNDS").map_or(1, |factor| factor.parse().unwrap())
}

/// What is wrong with a result, by a judge that says whether the old and the new side accept a text.
fn fault(
    found: &Diff,
    texts: &[String],
    mut judge: impl FnMut(&str) -> [bool; 2],
) -> Option<String> {
    let claims = [
        ([true, false], &found.only_old, found.loses_nothing),
        ([false, true], &found.only_new, found.gains_nothing),
    ];
    claims.into_iter().find_map(|(verdicts, example, is_proven)| match example {
        Some(text) => {
            (judge(text) != verdicts).then(|| format!("{text:?} is no example: {found:?}"))
        }
        None if is_proven => {
            let missed = texts.iter().find(|text| judge(text) == verdicts)?;
            Some(format!("{missed:?} refutes {found:?}"))
        }
        None => None,
    })
}

#[track_caller]
fn assert_none(mut faults: Vec<String>) {
    faults.sort_by_key(String::len);
    let shown = faults[..faults.len().min(6)].join("\n\n");
    assert!(faults.is_empty(), "{} faults:\n{shown}", faults.len());
}
