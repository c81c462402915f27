//! The part of `tokenmask test` that reports what the cases never reach.

use std::fmt::Write;

use indexmap::IndexMap;
use tokenmask::GrammarBuilder;
use tokenmask::testing::{Case, unreached};

use crate::report::printable;

const SHOWN_BY_DEFAULT: usize = 20;

/// For each grammar, the first case that has it, with the accepted texts of all its cases.
#[derive(Default)]
pub struct Coverage(IndexMap<u64, (Case, GrammarBuilder)>);

impl Coverage {
    pub fn add(&mut self, case: Case, grammar_key: u64, builder: GrammarBuilder) {
        match self.0.get_mut(&grammar_key) {
            Some((first, _)) => first.accept.extend(case.accept),
            None if case.accept.is_empty() => {}
            None => _ = self.0.insert(grammar_key, (case, builder)),
        }
    }

    /// A line for each gap.
    pub fn report(&self, in_full: bool) -> String {
        let mut lines = Vec::new();
        for (case, builder) in self.0.values() {
            // Some Lark grammars have no report, and a refused one has failed already.
            let gaps = case.grammar(builder).and_then(|grammar| unreached(&grammar, &case.accept));
            lines.extend(
                gaps.iter().flatten().map(|gap| format!("{}: {gap}\n", case.name.escape_debug())),
            );
        }
        let shown = if in_full { lines.len() } else { lines.len().min(SHOWN_BY_DEFAULT) };
        let mut report = printable(&lines[..shown].concat());
        if shown < lines.len() {
            let _ = writeln!(
                report,
                "{} more are never reached; --coverage lists all",
                lines.len() - shown
            );
        }
        report
    }
}
