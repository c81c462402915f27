//! Messages, and the [`Tokenizer`] that turns them into a prompt (feature `chat`). Pure Rust.
//!
//! A model's chat template is a program that we don't control, and many templates skip what they
//! don't understand. So a prompt is made in three steps:
//!
//! 1. `audit` renders a copy of the conversation in which each part carries a tag, and finds the
//!    parts whose tags are missing from the result.
//! 2. If a part is missing, `adapt` rewrites the conversation into a form that more templates
//!    take, and step 1 runs again. When no form is left, the error names the message.
//! 3. The conversation itself is rendered in the form that passed.
//!
//! `render` runs these steps, after it has found a form for each tool's schema in the same way.
//! `escape_special` keeps the names of special tokens in the
//! conversation from becoming those tokens. `derive` finds out how the model writes its own turns.

mod adapt;
mod audit;
mod config;
mod derive;
mod escape_special;
mod jinja;
mod message;
mod read;
mod render;
mod suppression;
mod template;
mod tokenizer;

pub(crate) use self::config::Sources;
pub(crate) use self::derive::TurnStyle;
pub use self::message::Message;
pub(crate) use self::read::INVALID_JSON;
pub(crate) use self::render::Chat;
pub(crate) use self::template::{Renderer, Template};
pub use self::tokenizer::Tokenizer;
