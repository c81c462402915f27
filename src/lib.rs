//! Constrained decoding: a grammar gives a token mask at each step.

mod error;
mod limits;

pub use error::{Error, ErrorKind, Place, Result, Warning};
pub use limits::{Limit, Limits};
