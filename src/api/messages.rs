//! The fields that only Anthropic's form has.

use super::fields::Field;
use super::prompts::{Wishes, read_effort};
use super::{Reading, Result};

/// These say how Anthropic is to bill, route or cache the request.
const LABELS: [&str; 3] = ["cache_control", "inference_geo", "speed"];

impl<'a> Reading<'a> {
    /// Reads the conversation, and gives the format of the answer.
    pub(super) fn read_anthropic(&mut self) -> Result<(Option<Field<'a>>, Wishes<'a>)> {
        self.fields.skip(&LABELS);
        for name in ["context_management", "diagnostics"] {
            self.warn_if_there(name);
        }
        self.read_message_list()?;
        let mut wishes = Wishes::default();
        // A last message that is the assistant's is always continued.
        if let Some(last) = self.options.messages.last().filter(|it| it.role() == "assistant") {
            let (text, reasoning) = last.as_answer().unwrap_or_default();
            self.reply.prefill.text = text.into();
            self.reply.prefill.reasoning = reasoning.unwrap_or_default().into();
            wishes.continues = Some(true);
        }
        if let Some(thinking) = self.fields.take("thinking") {
            self.read_thinking(&thinking, &mut wishes)?;
        }

        let mut format = self.fields.take("output_format");
        let Some(config) = self.fields.take("output_config") else { return Ok((format, wishes)) };
        let mut config = config.fields()?;
        if let Some(own) = config.take("format")
            && let Some(older) = format.replace(own)
        {
            return Err(older.invalid("send either this or `output_config.format`"));
        }
        match (config.take("effort"), wishes.thinks) {
            (Some(effort), Some(true)) => wishes.effort = Some(read_effort(&effort)?),
            (Some(effort), _) => {
                self.reply.warn(&effort.pointer, "this has no effect without thinking")
            }
            (None, _) => {}
        }
        config.finish().map(|()| (format, wishes))
    }

    fn read_thinking(&mut self, thinking: &Field<'_>, wishes: &mut Wishes<'_>) -> Result<()> {
        let mut fields = thinking.fields()?;
        let kind = fields.required("type")?;
        wishes.thinks = match kind.text()? {
            "disabled" => Some(false),
            "enabled" => {
                wishes.budget = Some(fields.required("budget_tokens")?.parse()?);
                Some(true)
            }
            // Only a model with markers for reasoning can decide for itself how much it needs.
            "adaptive" => {
                let can_decide = self.reader.tokenizer.reasoning().is_some();
                (can_decide && wishes.continues.is_none()).then_some(true)
            }
            _ => return Err(kind.invalid("expected `enabled`, `adaptive` or `disabled`")),
        };
        if let Some(display) = fields.take("display") {
            self.reply.warn(&display.pointer, "the reasoning is given in full");
        }
        fields.finish()
    }
}
