//! Constrained decoding: a grammar gives a token mask at each step.

mod error;
mod grammar;
mod limits;
mod mask;
mod vocab;

pub use error::{Error, ErrorKind, Place, Result, Warning};
pub use limits::{Limit, Limits};
pub use mask::TokenMask;
pub use vocab::{TokenId, Vocabulary, VocabularyBuilder};
