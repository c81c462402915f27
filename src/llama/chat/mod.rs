//! From a conversation to a prompt's tokens.

mod message;
mod shield;
mod template;
mod tools;

use llama_cpp_2::token::LlamaToken;
use serde_json::{Map, Value};

pub use self::message::Message;
pub(super) use self::template::Template;
#[cfg(feature = "schemars")]
pub(super) use self::template::spaced_json;
use super::Model;
use crate::error::Result;
use crate::grammar::{ToolFormat, Tools};
use crate::vocab::TokenId;

/// All that goes into a chat template.
pub(super) struct Chat<'a> {
    pub(super) messages: Vec<Message>,
    pub(super) tools: Option<(&'a Tools, &'a ToolFormat)>,
    pub(super) variables: Map<String, Value>,
}

impl Model {
    /// Renders a conversation up to the start of the model's next turn, and tokenises it.
    pub(super) fn tokenize_chat(&self, mut chat: Chat<'_>) -> Result<Vec<TokenId>> {
        // A template that fails on the probe gets to say why on the real conversation.
        if chat.tools.is_some() && !self.shows_tools().unwrap_or(true) {
            chat.spell_out_tools(self.takes_system_message());
        }
        let (rendered, wedge) = self.render_as_is(chat)?;
        self.tokenize_parts(rendered.split(wedge))
    }

    /// Gives the text, with a wedge in each special token's name that came from the input.
    fn render_as_is(&self, chat: Chat<'_>) -> Result<(String, char)> {
        let messages = chat.messages.into_iter().map(|message| message.0).collect();
        let mut input = Value::from(chat.variables);
        input["messages"] = messages;
        input["tools"] =
            chat.tools.map_or(Value::Null, |(tools, _)| tools.declarations().collect());
        let wedge = shield::shield(&mut input, self.vocabulary())?;

        let name = |LlamaToken(id)| {
            let bytes = self.vocabulary().token_bytes(id as TokenId).unwrap_or_default();
            Value::from(String::from_utf8_lossy(bytes))
        };
        let mut variables = Map::from_iter([
            ("add_generation_prompt".into(), true.into()),
            ("bos_token".into(), name(self.llama.vocab().bos())),
            ("eos_token".into(), name(self.llama.vocab().eos())),
        ]);
        variables.extend(input.as_object_mut().map(std::mem::take).unwrap_or_default());
        Ok((self.template()?.render(&variables)?, wedge))
    }
}
