//! Reads the calls back out of an output that the grammar has matched.

use std::cmp::Reverse;

use serde_json::Value;

use super::format::{Layout, Part};
use super::list::Tool;
use super::{ID_LENGTH, ToolCall, ToolFormat, Tools, tagged};
use crate::error::{Error, ErrorKind, Place, Result};
use crate::grammar::front::json::split_json;

impl Tools {
    /// Splits a finished output of [`Grammar::tools`](crate::Grammar::tools) into its text and its
    /// calls. Special tokens must appear in it by name, and the end token not at all.
    ///
    /// It relies on the grammar, and doesn't check the arguments against their schemas again.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`] if a call is cut off or in another format.
    pub fn parse(&self, format: &ToolFormat, output: &str) -> Result<(String, Vec<ToolCall>)> {
        let layout = format.layout()?;
        let start = format.start.trim_start();
        let begins_call = |call: &Vec<Part<'_>>| matches!(call[0], Part::Marker(first) if output.starts_with(first));
        let split = match start {
            "" if !layout.calls.iter().any(begins_call) => None,
            _ => output.split_once(start),
        };
        let Some((text, mut rest)) = split else {
            return Ok((output.strip_prefix(&format.answer).unwrap_or(output).into(), Vec::new()));
        };

        // One name may be the start of another, markers and all.
        let mut tools: Vec<_> =
            self.callable().map(|tool| (tool, Value::from(&*tool.name).to_string())).collect();
        tools.sort_by_key(|(tool, _)| Reverse(tool.name.len()));
        let mut calls = Vec::new();
        loop {
            let unreadable =
                Error::new(ErrorKind::InvalidArgument, "the output has no readable tool call here")
                    .at(Place::in_text(output, output.len() - rest.len()));
            let mut attempts =
                tools.iter().flat_map(|tool| layout.calls.iter().map(move |parts| (tool, parts)));
            let read = attempts
                .find_map(|((tool, quoted), parts)| read_call(rest, &layout, parts, tool, quoted));
            let Some((call, after)) = read else { return Err(unreadable) };
            calls.push(call);
            if after == format.end {
                return Ok((text.trim_end().into(), calls));
            }
            rest = format
                .separator
                .as_ref()
                .and_then(|separator| after.strip_prefix(separator))
                .ok_or(unreadable)?;
        }
    }
}

fn read_call<'a>(
    mut text: &'a str,
    layout: &Layout<'_>,
    parts: &[Part<'_>],
    tool: &Tool,
    quoted_name: &str,
) -> Option<(ToolCall, &'a str)> {
    let (mut id, mut arguments) = (None, String::from("null"));
    for part in parts {
        match (part, layout.tags) {
            (Part::Marker(marker), _) => text = text.strip_prefix(marker)?,
            (Part::Name, _) => text = text.strip_prefix(&tool.name)?,
            (Part::NameJson, _) => text = text.strip_prefix(quoted_name)?,
            (Part::Id, _) => {
                (id, text) = text.split_at_checked(ID_LENGTH).map(|(id, rest)| (Some(id), rest))?
            }
            (Part::Arguments, None) => {
                (arguments, text) = split_json(text).map(|(json, rest)| (json.to_owned(), rest))?
            }
            (Part::Arguments, Some(tags)) => {
                (arguments, text) = tagged::read(text, tags, tool.parameters())?
            }
        }
    }
    let random_id = || (0..ID_LENGTH).map(|_| fastrand::alphanumeric()).collect();
    Some((ToolCall::parse(id.map_or_else(random_id, str::to_owned), &tool.name, &arguments)?, text))
}
