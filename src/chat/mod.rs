//! From a conversation to the text of a prompt. Nothing here needs llama.cpp.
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
//! `render` runs these steps. `escape_special` keeps the names of special tokens in the
//! conversation from becoming those tokens.

mod adapt;
mod audit;
mod escape_special;
mod jinja;
mod message;
mod numbers;
mod probe;
mod read;
mod render;
mod template;

use serde_json::{Map, Value};

#[cfg(feature = "schemars")]
pub(crate) use self::jinja::spaced_json;
pub use self::message::Message;
pub(crate) use self::render::Renderer;
pub(crate) use self::template::Template;
use crate::tools::{ToolFormat, Tools};

/// All that goes into a chat template.
pub(crate) struct Chat<'a> {
    pub(crate) messages: Vec<Message>,
    pub(crate) tools: Option<(&'a Tools, &'a ToolFormat)>,
    pub(crate) variables: Map<String, Value>,
}
