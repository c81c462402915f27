//! What a template reveals of its model, found by rendering small conversations.

use serde_json::{Map, json};

use super::jinja::spaced_json;
use super::render::Job;
use super::template::template_error;
use super::{Chat, Message, Renderer};
use crate::error::Result;
use crate::tools::{ToolCall, ToolFormat, Tools};

const PROBE: &str = "probe_tool";

impl Renderer<'_> {
    /// The built-in format in which the template writes tool calls, or Hermes' if it has no tools.
    pub(crate) fn tool_format(&self) -> Result<ToolFormat> {
        if !self.shows_tools()? {
            return Ok(ToolFormat::hermes());
        }
        let calls = [ToolCall::new("a1b2c3d4e", PROBE, json!({"city": "Oslo"}))];
        let history = [Message::tool_calls("", &calls), Message::tool_result(&calls[0], "rain")];
        let rendered = self.render_with_tool(&history)?;
        let mut formats = ToolFormat::NAMES.iter().filter_map(|name| ToolFormat::named(name));
        let format = formats.find(|format| rendered.contains(&format.write(&calls, spaced_json)));
        format.ok_or_else(|| {
            template_error("the chat template writes tool calls in an unknown format")
                .with_hint("supply a tool format that describes it")
        })
    }

    pub(super) fn shows_tools(&self) -> Result<bool> {
        Ok(self.render_with_tool(&[])?.contains(PROBE))
    }

    pub(super) fn shows_system_message(&self) -> bool {
        let messages = vec![Message::system(PROBE), Message::user("Look.")];
        let chat = Chat { messages, tools: None, variables: Map::new() };
        let rendered = Job::new(self, &chat).and_then(|job| job.render_unchecked());
        rendered.is_ok_and(|text| text.contains(PROBE))
    }

    /// Renders one tool, a question, and then `history`.
    fn render_with_tool(&self, history: &[Message]) -> Result<String> {
        let city = json!({"type": "string", "description": "Where."});
        let parameters =
            json!({"type": "object", "properties": {"city": city}, "required": ["city"]});
        let tool = json!({"name": PROBE, "description": "Looks.", "parameters": parameters});
        let chat = Chat {
            messages: [&[Message::user("Look.")], history].concat(),
            tools: Some((&Tools::from_json(&json!([tool]))?, &ToolFormat::hermes())),
            variables: Map::new(),
        };
        Job::new(self, &chat)?.render_unchecked()
    }
}
