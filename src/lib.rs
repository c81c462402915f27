//! Constrained decoding: a grammar gives a token mask at each step.

mod error;
mod grammar;
mod limits;
mod mask;
mod matcher;
pub mod testing;
mod vocab;

pub use error::{Error, ErrorKind, Place, Result, Warning};
pub use grammar::{Grammar, GrammarBuilder, KeyOrder, SchemaOptions, Whitespace};
pub use limits::{Limit, Limits};
pub use mask::TokenMask;
pub use matcher::{Engine, Matcher, MatcherBuilder};
pub use vocab::{TokenId, Vocabulary, VocabularyBuilder};
