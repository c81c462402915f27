//! Which wire format a template has for tool calls, and what to do when it has none.

use serde_json::{Map, json};

use super::template::spaced_json;
use super::{Chat, Message};
use crate::error::{Error, ErrorKind, Result};
use crate::grammar::{ToolCall, ToolFormat, Tools};
use crate::llama::Model;

const PROBE: &str = "probe_tool";

impl Model {
    /// The built-in format in which this model's chat template writes tool calls. It is found by
    /// rendering a call. A template that knows no tools gets [`ToolFormat::hermes`].
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Template`] if there is no template, or if its format is not a built-in one.
    pub fn tool_format(&self) -> Result<ToolFormat> {
        if !self.shows_tools()? {
            return Ok(ToolFormat::hermes());
        }
        let call = ToolCall::new("a1b2c3d4e", PROBE, json!({"city": "Oslo"}));
        let calls = [call];
        let turns = [Message::tool_calls("", &calls), Message::tool_result(&calls[0], "rain")];
        let rendered = self.render_probe(&turns)?;
        let mut formats = ToolFormat::NAMES.iter().filter_map(|name| ToolFormat::named(name));
        formats.find(|format| rendered.contains(&format.write(&calls, spaced_json))).ok_or_else(
            || {
                Error::new(
                    ErrorKind::Template,
                    "the chat template writes tool calls in an unknown format",
                )
                .with_hint("describe it with `--tool-format` or `Request::tool_format`")
            },
        )
    }

    pub(super) fn shows_tools(&self) -> Result<bool> {
        Ok(self.render_probe(&[])?.contains(PROBE))
    }

    pub(super) fn takes_system_message(&self) -> bool {
        let messages = vec![Message::system(PROBE), Message::user("Look.")];
        let rendered = self.render_as_is(Chat { messages, tools: None, variables: Map::new() });
        rendered.is_ok_and(|(text, _)| text.contains(PROBE))
    }

    fn render_probe(&self, turns: &[Message]) -> Result<String> {
        let city = json!({"type": "string", "description": "Where."});
        let parameters =
            json!({"type": "object", "properties": {"city": city}, "required": ["city"]});
        let tools = Tools::from_json(
            &json!([{"name": PROBE, "description": "Looks.", "parameters": parameters}]),
        )?;
        let messages = [&[Message::user("Look.")], turns].concat();
        let chat =
            Chat { messages, tools: Some((&tools, &ToolFormat::hermes())), variables: Map::new() };
        Ok(self.render_as_is(chat)?.0)
    }
}

impl Chat<'_> {
    /// Moves the tools, calls and results into plain messages, for a template that would drop them.
    pub(super) fn spell_out_tools(&mut self, as_system: bool) {
        let Some((tools, format)) = self.tools.take() else { return };
        for message in &mut self.messages {
            let (calls, content) = (message.calls(), message.content());
            if message.role() == "tool" {
                *message = Message::user(format!("<tool_response>\n{content}\n</tool_response>"));
            } else if !calls.is_empty() {
                let text = format!("{content}\n{}", format.write(&calls, spaced_json));
                *message = Message::assistant(text.trim_start());
            }
        }
        let list: Vec<_> =
            tools.declarations().map(|tool| spaced_json(&tool["function"])).collect();
        let example = ToolCall::new("a1b2c3d4e", "NAME", json!({"KEY": "VALUE"}));
        let instructions = format!(
            "You can call these tools:\n{}\n\nWrite a call like this:\n{}",
            list.join("\n"),
            format.write(&[example], spaced_json),
        );
        match self.messages.first_mut() {
            Some(first) if first.role() == "system" || !as_system => first.append(&instructions),
            _ => self.messages.insert(0, Message::system(instructions)),
        }
    }
}
