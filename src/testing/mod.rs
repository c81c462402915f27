//! Tests for grammars, which need no model.

mod cases;
mod chart;
mod coverage;
mod diagram;
mod diff;
mod graph;
mod lint;
mod mismatch;
mod sample;
mod text;
mod wording;

pub use cases::{Case, CaseReport};
pub use coverage::unreached;
pub use diagram::{Diagram, Shape, diagrams};
pub use diff::{Diff, Verdict, diff, diff_schemas};
pub use lint::{lint, lint_vocabulary};
pub use mismatch::{Mismatch, Reason, find_mismatch, next_words};
pub use sample::{Choices, NearMiss, TextSampler};
