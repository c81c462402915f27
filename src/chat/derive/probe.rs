//! Renders the small conversations from which a template's formats are derived.
//!
//! Each part of them is a *sentinel*: a made-up word that is easy to find in the result.

use serde_json::{Value, json};

use super::units::Units;
use crate::chat::Renderer;
use crate::chat::adapt::CallForm;
use crate::chat::escape_special::Escape;
use crate::chat::jinja::spaced_json;
use crate::json::Json;

pub(super) const QUESTION: &str = "zqquestion";
pub(super) const ANSWER: &str = "zqanswer";
pub(super) const THOUGHT: &str = "zqthought";
pub(super) const TOOL: &str = "zqtool";
pub(super) const IDS: [&str; 3] = ["zqidfirst", "zqidother", "zqidthird"];

/// Instructions for one rendering. There are a few hundred renderings, each of a few short messages.
const FUEL: u64 = 500_000;

/// No template writes this much around a short message, in bytes. It bounds the comparisons.
const MAX_TURN: usize = 8 << 10;

#[derive(Clone, Copy)]
pub(super) struct Probe<'a> {
    pub(super) renderer: &'a Renderer<'a>,
    pub(super) has_tools: bool,
    pub(super) thinks: bool,
    pub(super) form: CallForm,
}

/// The declaration of the one tool.
pub(super) fn tool() -> Value {
    let city = json!({"type": "string", "description": "Where."});
    let parameters = json!({"type": "object", "properties": {"city": city}, "required": ["city"]});
    let function = json!({"name": TOOL, "description": "Looks.", "parameters": parameters});
    json!({"type": "function", "function": function})
}

pub(super) fn say(role: &str, text: &str) -> Value {
    json!({"role": role, "content": text})
}

impl<'a> Probe<'a> {
    pub(super) fn units(self) -> Units<'a> {
        Units(self.renderer.vocabulary)
    }

    /// The whole rendering. The error is the template's.
    pub(super) fn render_all(
        self,
        messages: Vec<Value>,
        opens_turn: bool,
    ) -> crate::Result<String> {
        let Renderer { template, vocabulary, .. } = self.renderer;
        let sources = [false, true].map(|has_tools| template.source(has_tools));
        let escape = Escape::apply(Vec::new(), &sources, vocabulary)?;
        let variables = [("add_generation_prompt", opens_turn), ("enable_thinking", self.thinks)];
        let messages = messages.into_iter().map(Json::from).collect();
        let tools = self.has_tools.then(|| vec![tool().into()]);
        match self.renderer.run(messages, tools, variables.into_iter().collect(), &escape, FUEL) {
            Ok(rendered) => Ok(escape.unmark(&rendered)),
            Err(failure) => Err(failure.error().clone()),
        }
    }

    /// What is rendered after the question's text, if `more` messages follow it.
    pub(super) fn render(self, more: &[Value], opens_turn: bool) -> Option<String> {
        let messages = [&[say("user", QUESTION)], more].concat();
        let rendered = self.render_all(messages, opens_turn).ok()?;
        let (_, rest) = rendered.split_once(QUESTION)?;
        (rest.len() <= MAX_TURN).then(|| rest.to_owned())
    }

    /// What the model reads between the question and its own turn.
    pub(super) fn prompt(self) -> Option<String> {
        self.render(&[], true)
    }

    /// What the model would have to write after the prompt for this message, and what ends the turn.
    pub(super) fn turn(self, message: Value) -> Option<String> {
        let whole = self.render(&[message], false)?;
        Some(whole[self.units().common_start(&whole, &self.prompt()?).len()..].to_owned())
    }

    /// A message with one call to the tool for each of `arguments`.
    pub(super) fn calling(self, text: &str, arguments: &[&Value]) -> Value {
        let calls = arguments.iter().zip(IDS).map(|(&arguments, id)| {
            let as_text = self.form.string_arguments.then(|| spaced_json(&arguments.into()).into());
            let function = json!({"name": TOOL, "arguments": as_text.unwrap_or(arguments.clone())});
            json!({"id": id, "type": "function", "function": function})
        });
        let content = (!self.form.null_content || !text.is_empty()).then_some(text);
        json!({"role": "assistant", "content": content, "tool_calls": calls.collect::<Value>()})
    }
}
