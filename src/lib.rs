//! Constrained decoding: a grammar gives a token mask at each step.
//!
//! A [`Grammar`] and a model's [`Vocabulary`] make a [`Matcher`], whose [`TokenMask`] says which
//! tokens may come next. This loop suits any inference engine:
//!
//! ```
//! use serde_json::json;
//! use tokenmask::{Grammar, Matcher, Vocabulary};
//!
//! let tokens = ["Sure!", "tr", "ue", "false", "</s>"];
//! let vocabulary = Vocabulary::builder(tokens).end_tokens([4]).build()?;
//! let grammar = Grammar::json_schema(&json!({"type": "boolean"}))?;
//! let mut matcher = Matcher::new(&vocabulary, &grammar)?;
//!
//! while !matcher.is_finished() {
//!     let mut logits = [9.0, 5.0, 1.0, 2.0, 0.0]; // from the model
//!     matcher.compute_mask()?.apply(&mut logits)?;
//!     let best = (0..5).max_by(|&a, &b| logits[a].total_cmp(&logits[b])).unwrap();
//!     matcher.consume(best as u32)?;
//! }
//! assert_eq!(matcher.tokens(), [1, 2, 4]);
//! # Ok::<(), tokenmask::Error>(())
//! ```
//!
//! The `turn` module does the rest of a request around that loop, `llama` runs GGUF models, and
//! [`testing`] tests grammars with no model.

#[cfg(feature = "chat")]
pub mod api;
mod cancel;
#[cfg(feature = "chat")]
pub mod chat;
mod error;
mod grammar;
pub mod json;
mod limits;
#[cfg(feature = "llama")]
pub mod llama;
#[cfg(all(
    doctest,
    feature = "llama",
    feature = "schemars",
    feature = "proptest",
    feature = "arbitrary"
))]
mod manual;
mod mask;
mod matcher;
mod memory;
mod quotes;
mod sampling;
pub mod testing;
mod text_index;
mod threads;
mod tools;
#[cfg(feature = "chat")]
pub mod turn;
#[cfg(feature = "schemars")]
mod typed;
mod vocab;

pub use cancel::Cancel;
pub use error::{Error, ErrorKind, Place, Result, Warning};
pub use grammar::*;
pub use json::Json;
pub use json::partial::{partial_exact_json, partial_json};
pub use limits::{Limit, Limits};
pub use mask::TokenMask;
pub use matcher::{Engine, Matcher, MatcherBuilder};
pub use sampling::{LogProbabilities, Picker, Sampling};
pub use tools::{ToolCall, ToolChoice, ToolEvent, ToolFormat, ToolParser, Tools};
#[cfg(feature = "schemars")]
pub use typed::Quote;
pub use vocab::{TokenId, Vocabulary, VocabularyBuilder};
