//! Constrained decoding: a grammar gives a token mask at each step.

mod error;
mod grammar;
mod limits;
#[cfg(feature = "llama")]
pub mod llama;
mod mask;
mod matcher;
pub mod testing;
#[cfg(feature = "schemars")]
mod typed;
mod vocab;

pub use error::{Error, ErrorKind, Place, Result, Warning};
pub use grammar::{
    Grammar, GrammarBuilder, KeyOrder, Reasoning, SchemaOptions, ToolCall, ToolChoice, ToolFormat,
    Tools, Whitespace,
};
pub use limits::{Limit, Limits};
pub use mask::TokenMask;
pub use matcher::{Engine, Matcher, MatcherBuilder};
pub use vocab::{TokenId, Vocabulary, VocabularyBuilder};
