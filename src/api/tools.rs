//! A body's tools, and the choice among them.

use super::{ApiError, Form, Reading, Result};
use crate::error::{Error, ErrorKind};
use crate::json::Json;
use crate::tools::Tools;

/// The fields that are about tools. Only our own forms have the last three.
const FIELDS: [&str; 6] =
    ["tools", "tool_choice", "parallel_tool_calls", "functions", "function_call", "toolConfig"];
const LISTS: [&str; 3] = ["/tools", "/functions", "/toolConfig/tools"];

impl Reading<'_> {
    /// Takes the fields that are about tools, as an object of their own.
    pub(super) fn find_tools(&mut self) -> Result<Json> {
        if self.form == Form::Completions {
            return Ok(Json::Null);
        } else if !self.form.is_own() {
            self.fields.refuse_unless("functions", &["[]"], "send these as `tools`")?;
            self.fields.refuse_unless("function_call", &[], "send this as `tool_choice`")?;
        }
        let names = FIELDS.into_iter().take(if self.form.is_own() { 6 } else { 3 });
        let found = names.filter_map(|name| Some((name, self.fields.take(name)?.value.clone())));
        Ok(found.filter(|(_, value)| !value.as_array().is_some_and(Vec::is_empty)).collect())
    }

    /// Settles the tools, which are the body's `own` or else those of the flags. It also compiles their
    /// grammar, so that a fault shows before the request waits for a slot.
    pub(super) fn compile_tools(&mut self, own: &Json) -> Result<()> {
        let list = LISTS.into_iter().find(|list| own.pointer(list).is_some());
        let list = list.filter(|list| !self.is_replaced(list, self.options.tools.is_some()));
        let fault = |error: Error| {
            let pointer = match (error.place(), error.kind()) {
                (Some(_), _) => "",
                (None, ErrorKind::InvalidArgument) if !own["tool_choice"].is_null() => {
                    "/tool_choice"
                }
                _ => list.unwrap_or_default(),
            };
            ApiError::from_library(pointer, &error)
        };
        let own_tools = list.map(|_| Tools::try_from(own)).transpose().map_err(fault)?;
        let Some(mut tools) = own_tools.or(self.options.tools.take()) else {
            let choice = &own["tool_choice"];
            let word = choice.get("type").unwrap_or(choice);
            let is_idle = choice.is_null() || *word == "auto" || *word == "none";
            let refusal =
                || ApiError::at("/tool_choice", "unsupported_parameter", "there are no tools");
            return if is_idle { Ok(()) } else { Err(refusal()) };
        };
        let (tokenizer, flags) = (&self.reader.tokenizer, &self.reader.flags);
        for choice in self.form.weakest_first(None, Some(own)) {
            if let Some(own) = choice {
                tools = tools.with_choice_of(own).map_err(fault)?;
            } else {
                tools = flags.tool_choice.clone().into_iter().fold(tools, Tools::choice);
                tools = if flags.single_call { tools.parallel(false) } else { tools };
            }
        }

        let format = self.options.tool_format.clone().map_or_else(|| tokenizer.tool_format(), Ok);
        let answer = self.options.grammar.as_ref();
        let turn = answer.into_iter().fold(tools.clone(), Tools::answer);
        let grammar = format.and_then(|it| self.grammars.tools(&turn, &it, tokenizer.vocabulary()));
        let grammar = grammar.map_err(fault)?;
        // The answer's own warnings have been given, with their place.
        let known = answer.map_or(&[][..], |answer| answer.warnings());
        self.reply.add_warnings("", grammar.warnings().iter().filter(|one| !known.contains(one)));
        self.reply.tools = Some((tools.clone(), grammar));
        self.options.tools = Some(tools);
        Ok(())
    }
}
