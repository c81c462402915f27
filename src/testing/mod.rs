//! Tests for grammars, which need no model.

mod cases;
mod coverage;
mod derivation;
mod entropy;
mod lint;
mod sample;
#[cfg(feature = "proptest")]
mod strategy;
mod text;

pub use cases::{Case, CaseReport};
pub use coverage::unreached;
pub use lint::{lint, lint_vocabulary};
pub use sample::TextSampler;
pub use text::{Mismatch, find_mismatch};
