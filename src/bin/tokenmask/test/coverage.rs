//! The part of `tokenmask test` that reports what the cases never reach.

use std::collections::HashSet;
use std::fmt::Write;

use indexmap::IndexMap;
use tokenmask::testing::{Case, unreached};
use tokenmask::{GrammarBuilder, Place, Warning};

use crate::report::printable;

const SHOWN_BY_DEFAULT: usize = 20;

/// For each grammar, the first case that has it and what none of its cases reach.
#[derive(Default)]
pub struct Coverage(IndexMap<u64, (String, Vec<Warning>)>);

impl Coverage {
    pub fn add(&mut self, case: &Case, grammar_key: u64, builder: &GrammarBuilder) {
        if case.accept.is_empty() {
            return;
        }
        // Some Lark grammars have no report, and a refused one has failed already.
        let Ok(gaps) = case.grammar(builder).and_then(|grammar| unreached(&grammar, &case.accept))
        else {
            return;
        };
        let places: HashSet<_> = gaps.iter().map(|gap| gap.place().cloned()).collect();
        let (_, left) = self.0.entry(grammar_key).or_insert((case.name.clone(), gaps));
        left.retain(|gap| places.contains(&gap.place().cloned()));
    }

    /// A line for each gap, but for those inside a part of a schema that has one itself.
    pub fn report(&self, in_full: bool) -> String {
        let mut lines = Vec::new();
        for (name, gaps) in self.0.values() {
            let pointers: HashSet<_> = gaps.iter().filter_map(pointer).collect();
            let is_inside_another = |gap| {
                pointer(gap).is_some_and(|own| {
                    own.match_indices('/').any(|(end, _)| pointers.contains(&own[..end]))
                })
            };
            let outermost = gaps.iter().filter(|gap| !is_inside_another(gap));
            lines.extend(outermost.map(|gap| format!("{}: {gap}\n", name.escape_debug())));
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

fn pointer(gap: &Warning) -> Option<&str> {
    match gap.place()? {
        Place::Json { pointer, .. } => Some(pointer),
        _ => None,
    }
}
