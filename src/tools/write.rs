//! Writes calls in a format, for a prompt whose template doesn't write them.

use super::layout::{Layout, Notation, Part, StringForm, Style, Tags};
use super::{ToolCall, ToolFormat};
use crate::json::Json;
use crate::limits::deeper;

/// Writes a value as JSON text.
type ToJson = fn(&Json) -> String;

impl ToolFormat {
    /// Writes calls in the first of the format's ways. A faulty format gives no text.
    pub(crate) fn write(&self, calls: &[ToolCall], json: ToJson) -> String {
        let Ok(Layout { calls: ways, style, .. }) = Layout::of(self) else { return String::new() };
        let write_call = |(index, call): (usize, &ToolCall)| {
            let parts = ways[0].head.iter().chain([&Part::Arguments]).chain(&ways[0].tail);
            let parts = parts.map(|part| match part {
                Part::Marker(text) => text.clone(),
                Part::Name => call.full_name(),
                Part::NameJson => json(&call.full_name().into()),
                Part::Id => call.id.clone(),
                Part::Index => index.to_string(),
                Part::Arguments => style.write(&call.arguments, json),
            });
            parts.collect::<String>()
        };
        let calls: Vec<_> = calls.iter().enumerate().map(write_call).collect();
        [&*self.start, &calls.join(self.separator.as_deref().unwrap_or("\n")), &self.end].concat()
    }
}

impl Style {
    fn write(&self, arguments: &Json, json: ToJson) -> String {
        let Some(tags) = &self.tags else { return self.notation.write(arguments, json) };
        let arguments = arguments.as_object().into_iter().flatten().map(|(name, value)| {
            let (index, text) = match value {
                Json::String(text) => {
                    (0, tags.write_raw(text).unwrap_or_else(|| self.notation.write(value, json)))
                }
                Json::Number(_) => (1, json(value)),
                Json::Bool(_) => (2, self.notation.write(value, json)),
                Json::Null => (3, self.notation.write(value, json)),
                Json::Array(_) => (4, self.notation.write(value, json)),
                Json::Object(_) => (5, self.notation.write(value, json)),
            };
            [&*tags.before, name, &tags.betweens[index], &text, &tags.after(name)].concat()
        });
        arguments.collect::<Vec<_>>().join(&tags.separator)
    }
}

impl Tags {
    /// The string in the first form that can hold it. `None` if that is the quoted one.
    fn write_raw(&self, text: &str) -> Option<String> {
        let can_hold = |form: &&StringForm| match form {
            StringForm::Raw { close, .. } => {
                !self.value_ends(close).iter().any(|end| text.contains(end))
            }
            StringForm::Quoted => true,
        };
        match self.strings.iter().find(can_hold).or(self.strings.first())? {
            StringForm::Raw { open, close } => Some([open, text, close].concat()),
            StringForm::Quoted => None,
        }
    }
}

impl Notation {
    fn write(&self, value: &Json, json: ToJson) -> String {
        deeper(|| match (self, value) {
            (Self::Python, Json::Null) => "None".into(),
            (Self::Python, Json::Bool(true)) => "True".into(),
            (Self::Python, Json::Bool(false)) => "False".into(),
            (Self::Delimited(quote), Json::String(text)) => format!("{quote}{text}{quote}"),
            (Self::Delimited(_), Json::Array(items)) => {
                let items: Vec<_> = items.iter().map(|item| self.write(item, json)).collect();
                format!("[{}]", items.join(","))
            }
            (Self::Delimited(_), Json::Object(fields)) => {
                let entry = |(key, value)| format!("{key}:{}", self.write(value, json));
                format!("{{{}}}", fields.iter().map(entry).collect::<Vec<_>>().join(","))
            }
            _ => json(value),
        })
    }
}
