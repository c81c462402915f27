//! Grammars in the dialects of other programs, with those programs as the judges.

mod choice;
mod ebnf;
mod judge;
mod lark;
mod random_pattern;
mod real_lark;
mod regex;
mod structural_tag;
#[path = "../support/mod.rs"]
mod support;

use tokenmask::testing::Case;
use tokenmask::{Dialect, Engine, Grammar, GrammarBuilder};

fn python() -> GrammarBuilder {
    Grammar::builder().dialect(Dialect::Python)
}

#[test]
fn the_cases_pass() {
    let lines: Vec<_> = include_str!("../cases/dialects.jsonl").lines().collect();
    assert!(lines.len() >= 49);
    for case in lines.iter().map(|line| line.parse::<Case>().unwrap()) {
        for engine in [Engine::Auto, Engine::Llguidance] {
            let report = case.run(&Grammar::builder(), engine);
            assert!(report.ok, "{} on {engine:?}: {report:?}", case.name);
        }
    }
}
