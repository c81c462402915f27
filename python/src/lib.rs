//! `tokenmask._native`, the thin layer between the crate and the Python package.
//!
//! The package's classes hold the documentation and the conveniences, and `_native.pyi` has the
//! types of what is here. Each call that does real work goes through [`errors::detached`], which
//! releases the GIL and turns errors and panics into exceptions.

mod bitmask;
mod choices;
mod errors;
mod exclusive;
mod grammar;
mod interrupt;
mod matcher;
mod matrix;
mod numbers;
mod request;
mod testing;
mod tokenizer;
mod tools;
mod turn;
mod vocabulary;

#[pyo3::pymodule]
mod _native {
    #[pymodule_export]
    use crate::bitmask::{apply_masks, fill_answer_masks, fill_masks};
    #[pymodule_export]
    use crate::grammar::{Compiler, Grammar};
    #[pymodule_export]
    use crate::matcher::{Mask, Matcher};
    #[pymodule_export]
    use crate::testing::{
        Case, Sampler, diff, find_mismatch, lint, matches, next_words, unreached,
    };
    #[pymodule_export]
    use crate::tokenizer::Tokenizer;
    #[pymodule_export]
    use crate::tools::{ToolFormat, ToolParser, Tools, partial_json};
    #[pymodule_export]
    use crate::turn::Turn;
    #[pymodule_export]
    use crate::vocabulary::Vocabulary;

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
