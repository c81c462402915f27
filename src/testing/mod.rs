//! Tests for grammars, which need no model.

mod cases;
mod text;

pub use cases::{Case, CaseReport};
pub use text::{Mismatch, find_mismatch};
