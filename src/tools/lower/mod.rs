//! From a list of tools and a format to rules.

mod arguments;
mod custom;
mod tagged;

use serde_json::Value;

use crate::error::{Error, ErrorKind, Place, Result, Warning};
use crate::grammar::front::embed::embed;
use crate::grammar::front::markers::Markers;
use crate::grammar::front::schema::{Input, SchemaOptions};
use crate::grammar::ir::rules::{ExprId, Rules};
use crate::tools::layout::{Layout, Part, Way, first_marker, visible};
use crate::tools::list::Tool;
use crate::tools::{ID_LENGTH, INDEX_DIGITS, ToolChoice, ToolFormat, Tools};

pub(super) struct Lowering<'a> {
    pub(super) markers: Markers<'a>,
    pub(super) format: &'a ToolFormat,
    pub(super) layout: &'a Layout,
    pub(super) options: SchemaOptions,
    pub(super) warnings: &'a mut Vec<Warning>,
}

impl Lowering<'_> {
    /// One turn of the model.
    pub(super) fn turn(&mut self, tools: &Tools) -> Result<ExprId> {
        let calls = self.calls(tools)?;
        let may_talk = matches!(tools.choice, ToolChoice::Auto | ToolChoice::None);
        let opening = match &self.layout.preamble {
            Some((open, close)) if may_talk && tools.answer.is_none() => {
                let text =
                    [self.markers.exact(open)?, self.markers.free_text_then(visible(close))?];
                // Free text with nothing in front includes the case that there is none.
                let direct = if open.is_empty() { Rules::NOTHING } else { self.start()? };
                let ways = [self.markers.rules.seq(text), direct];
                self.markers.rules.alt(ways)
            }
            _ => self.start()?,
        };
        let ways = [
            self.markers.rules.seq([opening, calls]),
            if may_talk { self.answer(tools)? } else { Rules::NOTHING },
        ];
        Ok(self.markers.rules.alt(ways))
    }

    /// The format's `start`. The prompt or the reasoning may already end in the whitespace that
    /// it begins with.
    fn start(&mut self) -> Result<ExprId> {
        let start = &self.format.start;
        let (space, marker) = start.split_at(start.len() - visible(start).len());
        let space = self.markers.rules.literal(space);
        let parts = [self.markers.rules.optional(space), self.markers.exact(marker)?];
        Ok(self.markers.rules.seq(parts))
    }

    fn answer(&mut self, tools: &Tools) -> Result<ExprId> {
        let header = self.markers.exact(&self.format.answer)?;
        let end = self.markers.exact(&self.format.answer_end)?;
        let parts = match &tools.answer {
            Some(grammar) => {
                self.warnings.extend_from_slice(grammar.warnings());
                // Lark that llguidance runs can't be a part of another grammar once it has tokens.
                let with_tokens = grammar.with_literal_tokens(self.markers.vocabulary)?;
                let grammar = if with_tokens.rules().is_some() { &*with_tokens } else { grammar };
                [header, embed(self.markers.rules, grammar, |_, rx| rx)?, end]
            }
            None => [header, self.free_answer()?, self.markers.rules.optional(end)],
        };
        Ok(self.markers.rules.seq(parts))
    }

    /// Text that can't be taken for calls.
    fn free_answer(&mut self) -> Result<ExprId> {
        let ToolFormat { answer, answer_end, .. } = self.format;
        let mut text = self.markers.rules.regexes.anything();
        match &self.layout.preamble {
            Some((open, close)) if open == answer => {
                text = self.markers.lacking_trigger(visible(close))?
            }
            _ if answer.is_empty() => {
                for marker in self.layout.calls.iter().filter_map(|way| first_marker(&way.head)) {
                    text = self.markers.not_starting_with(text, self.markers.lead(marker));
                }
            }
            _ => {}
        }
        if !answer_end.is_empty() {
            let lacking = self.markers.lacking_trigger(visible(answer_end))?;
            text = self.markers.rules.regexes.and(&[text, lacking]);
        }
        Ok(self.markers.rules.text(text))
    }

    /// All that follows the format's `start`.
    fn calls(&mut self, tools: &Tools) -> Result<ExprId> {
        tools.check_choice()?;
        let arguments = tools.callable().map(|tool| Ok((&**tool, self.arguments(tool)?)));
        let arguments: Vec<_> = arguments.collect::<Result<_>>()?;
        let ways = self.layout.calls.iter().map(|way| self.call(way, &arguments));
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
    fn call(&mut self, way: &Way, tools: &[(&Tool, ExprId)]) -> Result<ExprId> {
        let parts: Vec<_> = way.head.iter().chain([&Part::Arguments]).chain(&way.tail).collect();
        let shared =
            parts.iter().take_while(|part| !matches!(part, Part::Name | Part::NameJson)).count();
        let fixed: Vec<_> = parts.iter().map(|part| self.fixed(part)).collect::<Result<_>>()?;
        let mut by_tool = Vec::new();
        for &(tool, arguments) in tools {
            self.check_unlike_text(way, tool)?;
            let rules = &mut *self.markers.rules;
            rules.spend(tool.name.len())?;
            let rest = parts.iter().zip(&fixed).skip(shared).map(|(part, &fixed)| match part {
                Part::Name => rules.literal(&tool.name),
                Part::NameJson => rules.literal(&Value::from(tool.name.as_str()).to_string()),
                Part::Arguments => arguments,
                Part::Marker(_) | Part::Id | Part::Index => fixed,
            });
            let rest: Vec<_> = rest.collect();
            by_tool.push(rules.seq(rest));
        }
        let any_tool = self.markers.rules.alt(by_tool);
        Ok(self.markers.rules.seq(fixed[..shared].iter().copied().chain([any_tool])))
    }

    /// Some formats address an answer as they do a tool, to `user` or `all`.
    fn check_unlike_text(&self, way: &Way, tool: &Tool) -> Result<()> {
        let preamble = self.layout.preamble.as_ref().map_or("", |(open, _)| open);
        let mut headers =
            [&*self.format.answer, preamble].into_iter().filter(|one| !one.is_empty());
        let beginning = || {
            let known = way.head.iter().map_while(|part| match part {
                Part::Marker(marker) => Some(marker.as_str()),
                Part::Name => Some(&tool.name),
                _ => None,
            });
            [&*self.format.start].into_iter().chain(known).collect::<String>()
        };
        if headers.any(|header| beginning().starts_with(header)) {
            let message =
                format!("in this tool format, a call to {:?} begins as an answer does", tool.name);
            let error = Error::new(ErrorKind::Unsupported, message).at(tool.place(None));
            return Err(error.with_hint("rename the tool"));
        }
        Ok(())
    }

    /// A part that is the same for every tool.
    fn fixed(&mut self, part: &Part) -> Result<ExprId> {
        let pattern = match part {
            Part::Marker(marker) => return self.markers.exact(marker),
            Part::Name | Part::NameJson | Part::Arguments => return Ok(Rules::EMPTY),
            Part::Id => format!("[0-9A-Za-z]{{{ID_LENGTH}}}"),
            Part::Index => format!("0|[1-9][0-9]{{0,{}}}", INDEX_DIGITS - 1),
        };
        let rules = &mut *self.markers.rules;
        let rx = rules.regexes.parse(&pattern, &mut rules.fuel)?;
        Ok(rules.text(rx))
    }

    fn arguments(&mut self, tool: &Tool) -> Result<ExprId> {
        let mut warnings = Vec::new();
        let input = Input { schema: &tool.parameters, documents: &[], options: &self.options };
        let arguments = match &tool.grammar {
            Some(grammar) => custom::lower(&mut self.markers, &self.layout.style, grammar),
            None => self.layout.style.lower(&mut self.markers, input, &mut warnings),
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
