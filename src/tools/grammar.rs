//! From a list of tools and a format to rules.

use serde_json::Value;

use super::format::{Layout, Part};
use super::list::Tool;
use super::{ID_LENGTH, ToolChoice, ToolFormat, Tools, tagged};
use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{self, Input, SchemaOptions};
use crate::grammar::ir::regex::CharSet;
use crate::grammar::ir::rules::{ExprId, Rules};

pub(super) struct Lowering<'a> {
    pub(super) markers: Markers<'a>,
    pub(super) format: &'a ToolFormat,
    pub(super) layout: Layout<'a>,
    pub(super) options: SchemaOptions,
    pub(super) warnings: &'a mut Vec<Warning>,
}

impl Lowering<'_> {
    /// One turn of the model.
    pub(super) fn turn(&mut self, tools: &Tools) -> Result<ExprId> {
        let start = &self.format.start;
        let calls = self.calls(tools)?;
        let may_talk = matches!(tools.choice, ToolChoice::Auto | ToolChoice::None);
        let opening = if may_talk && !start.is_empty() {
            self.markers.free_text_then(start)?
        } else {
            self.markers.exact(start)?
        };
        let ways = [
            self.markers.rules.seq([opening, calls]),
            if may_talk { self.answer()? } else { Rules::NOTHING },
        ];
        Ok(self.markers.rules.alt(ways))
    }

    /// Text that can't be taken for calls.
    fn answer(&mut self) -> Result<ExprId> {
        if !self.format.start.is_empty() {
            return self.markers.free_text_without(&self.format.start);
        }
        let anything = self.markers.rules.regexes.anything();
        let mut text = anything;
        let calls = if self.format.answer.is_empty() { &self.layout.calls[..] } else { &[] };
        for call in calls {
            let Part::Marker(marker) = call[0] else { continue };
            let lead = self.markers.lead(marker);
            let regexes = &mut self.markers.rules.regexes;
            let lead = regexes.literal(lead);
            let like_a_call = regexes.concat(lead, anything);
            text = regexes.minus(text, like_a_call);
        }
        let parts = [self.markers.exact(&self.format.answer)?, self.markers.rules.text(text)];
        Ok(self.markers.rules.seq(parts))
    }

    /// All that follows the format's `start`.
    fn calls(&mut self, tools: &Tools) -> Result<ExprId> {
        let callable: Vec<_> = tools.callable().collect();
        match &tools.choice {
            ToolChoice::Named(name) if callable.is_empty() => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    format!("no tool is named {name:?}"),
                ));
            }
            ToolChoice::Required if callable.is_empty() => {
                return Err(Error::new(
                    ErrorKind::InvalidArgument,
                    "a call is required, but there are no tools",
                ));
            }
            _ => {}
        }
        let arguments = callable.iter().map(|tool| Ok((*tool, self.arguments(tool)?)));
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        let ways = self.layout.calls.clone().into_iter().map(|parts| self.call(&parts, &arguments));
        let ways: Vec<_> = ways.collect::<Result<_>>()?;
        let call = self.markers.rules.alt(ways);

        let mut parts = vec![call];
        let is_single = !tools.parallel || matches!(tools.choice, ToolChoice::Named(_));
        if !is_single && let Some(separator) = self.format.separator.as_deref() {
            let separator = self.markers.exact(separator)?;
            let another = self.markers.rules.seq([separator, call]);
            parts.push(self.markers.rules.repeat(another, 0, None));
        }
        parts.push(self.markers.exact(&self.format.end)?);
        Ok(self.markers.rules.seq(parts))
    }

    /// A call to any tool. What comes before the name is written once, so that the matcher follows
    /// one alternative through it, and not one for each tool.
    fn call(&mut self, parts: &[Part<'_>], tools: &[(&Tool, ExprId)]) -> Result<ExprId> {
        let shared =
            parts.iter().take_while(|part| matches!(part, Part::Marker(_) | Part::Id)).count();
        let fixed: Vec<_> = parts.iter().map(|part| self.fixed(part)).collect::<Result<_>>()?;
        let rules = &mut *self.markers.rules;
        let mut by_tool = Vec::new();
        for &(tool, arguments) in tools {
            rules.spend(tool.name.len())?;
            let rest = parts.iter().zip(&fixed).skip(shared).map(|(part, &fixed)| match part {
                Part::Name => rules.literal(&tool.name),
                Part::NameJson => rules.literal(&Value::from(tool.name.as_str()).to_string()),
                Part::Arguments => arguments,
                Part::Marker(_) | Part::Id => fixed,
            });
            let rest: Vec<_> = rest.collect();
            by_tool.push(rules.seq(rest));
        }
        let any_tool = rules.alt(by_tool);
        Ok(rules.seq(fixed[..shared].iter().copied().chain([any_tool])))
    }

    /// A part that is the same for every tool.
    fn fixed(&mut self, part: &Part<'_>) -> Result<ExprId> {
        match part {
            Part::Marker(marker) => self.markers.exact(marker),
            Part::Id => {
                let regexes = &mut self.markers.rules.regexes;
                let ranges =
                    [('0', '9'), ('A', 'Z'), ('a', 'z')].map(|(a, z)| (a.into(), z.into()));
                let symbol = regexes.set(CharSet::new(ranges));
                let id = regexes.repeat(symbol, ID_LENGTH as u32, Some(ID_LENGTH as u32));
                Ok(self.markers.rules.text(id))
            }
            Part::Name | Part::NameJson | Part::Arguments => Ok(Rules::EMPTY),
        }
    }

    fn arguments(&mut self, tool: &Tool) -> Result<ExprId> {
        let mut warnings = Vec::new();
        let input = Input { schema: tool.parameters(), documents: &[], options: &self.options };
        let arguments = match self.layout.tags {
            Some(tags) => tagged::lower(&mut self.markers, tags, input, &mut warnings),
            None => schema::lower_object_into(self.markers.rules, input, &mut warnings),
        };
        let relocated = warnings
            .iter()
            .map(|warning| Warning::new(warning.message(), Some(tool.place(warning.place()))));
        self.warnings.extend(relocated);
        let arguments = arguments.map_err(|error| {
            let message = format!("in the tool {:?}: {}", tool.name, error.message());
            let place = tool.place(error.place());
            error.restated(message).at(place)
        })?;
        Ok(self.markers.rules.named(&tool.name, Some(tool.place(None)), arguments))
    }
}

impl Tool {
    /// A place in this tool's schema, as a place in the list.
    fn place(&self, inner: Option<&Place>) -> Place {
        match inner {
            Some(Place::Json { pointer }) if pointer.starts_with('/') => {
                Place::in_json(format!("{}{pointer}", self.pointer))
            }
            _ => Place::in_json(&self.pointer),
        }
    }
}
