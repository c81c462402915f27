//! Finds the parts of a conversation that a template leaves out.
//!
//! Searching the prompt for a message's own text would not do: templates trim, quote and escape
//! text, and a short text such as "ok" may be in the prompt anyway. So a copy of the conversation
//! is rendered in which each part has a *tag*, a number that survives all of those changes.

mod parameters;

use std::collections::HashSet;

pub(super) use self::parameters::ToolAudit;
use super::adapt::{Aspect, Conversation};
use super::message::Entry;
use crate::json::Json;

/// Every tag is these digits, and then its index in [`INDEX_DIGITS`] more.
const TAG_PREFIX: &str = "7305186429";
const INDEX_DIGITS: usize = 9;

/// A tagged conversation, and the parts that a rendering of it must show.
pub(super) struct Audit {
    pub(super) tagged: Conversation,
    parts: Vec<Part>,
    tag_count: usize,
}

pub(super) struct Part {
    /// The index of the entry that it belongs to. The list of tools has none.
    pub(super) entry: Option<usize>,
    /// What to write in another form if it is missing.
    pub(super) aspect: Option<Aspect>,
    /// It is shown if any one of these is.
    tags: Vec<String>,
}

impl Audit {
    pub(super) fn new(conversation: &Conversation) -> Self {
        let Conversation { mut entries, mut tools } = conversation.clone();
        let tagged = Conversation { entries: Vec::new(), tools: None };
        let mut audit = Self { tagged, parts: Vec::new(), tag_count: 0 };
        for (index, entry) in entries.iter_mut().enumerate() {
            audit.tag_text(index, entry);
            audit.tag_calls(index, entry);
        }
        if let Some(first) = tools.as_mut().and_then(|tools| tools.first_mut()) {
            let (in_name, in_description) = (audit.new_tag(), audit.new_tag());
            for (field, tag) in [("name", &in_name), ("description", &in_description)] {
                let text = &mut first["function"][field];
                *text = format!("{}{tag}", text.as_str().unwrap_or_default()).into();
            }
            audit.expect(None, Some(Aspect::ToolList), vec![in_name, in_description]);
        }
        Self { tagged: Conversation { entries, tools }, ..audit }
    }

    /// The first part that a rendering of the tagged conversation lacks.
    pub(super) fn missing(&self, rendered: &str) -> Option<&Part> {
        let starts = rendered.match_indices(TAG_PREFIX).map(|(at, _)| at);
        let shown: HashSet<_> = starts
            .filter_map(|at| rendered.get(at..at + TAG_PREFIX.len() + INDEX_DIGITS))
            .collect();
        self.parts.iter().find(|part| !part.tags.iter().any(|tag| shown.contains(&tag[..])))
    }

    fn tag_text(&mut self, index: usize, entry: &mut Entry) {
        let role = entry.standard_role();
        // A tool that returned nothing has still answered.
        if !entry.has_text() && role != "tool" {
            return;
        }
        let aspect = match role {
            "system" => Some(Aspect::SystemMessages),
            "tool" => Some(Aspect::Calls),
            _ if entry.has_calls() => Some(Aspect::Calls),
            _ => None,
        };
        let (start, end) = (self.new_tag(), self.new_tag());
        let tagged = format!("{start} {} {end}", entry.content());
        if role == "assistant" {
            // A template may remove the reasoning, which can be at either end.
            self.expect(Some(index), aspect, vec![start, end]);
        } else {
            self.expect(Some(index), aspect, vec![start]);
            self.expect(Some(index), aspect, vec![end]);
        }
        entry.set_content(tagged);
    }

    fn tag_calls(&mut self, index: usize, entry: &mut Entry) {
        for arguments in entry.arguments_mut() {
            let tag = self.new_tag();
            match arguments {
                Json::Object(fields) => drop(fields.insert("tag".into(), tag.clone().into())),
                other => *other = vec![tag.as_str()].into(),
            }
            self.expect(Some(index), Some(Aspect::Calls), vec![tag]);
        }
    }

    fn new_tag(&mut self) -> String {
        self.tag_count += 1;
        format!("{TAG_PREFIX}{:0INDEX_DIGITS$}", self.tag_count)
    }

    fn expect(&mut self, entry: Option<usize>, aspect: Option<Aspect>, tags: Vec<String>) {
        self.parts.push(Part { entry, aspect, tags });
    }
}
