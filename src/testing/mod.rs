//! Tests for grammars, which need no model.

mod cases;
mod dice;
mod guide;
mod sample;
#[cfg(feature = "proptest")]
mod strategy;
mod text;

pub use cases::{Case, CaseReport};
pub use sample::TextSampler;
pub use text::{Mismatch, find_mismatch};
