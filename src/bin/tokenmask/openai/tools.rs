//! A request's tools, and the choice among them.

use serde_json::Value;
use tokenmask::llama::Request;
use tokenmask::{ErrorKind, Grammar, Tools};

use super::fields::{Field, Fields};
use super::{ApiError, Reply, Result, Setup};
use crate::exact;

/// A list of tools that has been found, and not compiled yet.
pub(super) struct ToolList<'a> {
    list: Field<'a>,
    choice: Option<Field<'a>>,
    parallel: Option<Field<'a>>,
}

impl<'a> ToolList<'a> {
    pub(super) fn find(fields: &mut Fields<'a>) -> Result<Option<Self>> {
        fields.refuse_unless("functions", &["[]"], "send these as `tools`")?;
        fields.refuse_unless("function_call", &[], "send this as `tool_choice`")?;
        let parallel = fields.take("parallel_tool_calls");
        if let Some(list) = fields.take("tools")
            && list.items()?.next().is_some()
        {
            return Ok(Some(Self { list, choice: fields.take("tool_choice"), parallel }));
        }
        fields.refuse_unless("tool_choice", &["\"auto\"", "\"none\""], "there are no tools")?;
        Ok(None)
    }

    /// Compiles the grammar of the turn, so that a fault shows before the request waits for a slot.
    pub(super) fn add_to(
        &self,
        request: Request,
        answer: Option<&Grammar>,
        reply: &mut Reply,
        setup: &Setup,
    ) -> Result<Request> {
        reply.custom_tools = custom_tools(&self.list.parse::<Vec<Value>>()?);
        let text = |field: &Option<Field<'a>>| field.as_ref().map_or("null", |field| field.text);
        let document = exact::object([
            ("tools", self.list.text),
            ("tool_choice", text(&self.choice)),
            ("parallel_tool_calls", text(&self.parallel)),
        ]);
        let fault = |error: tokenmask::Error| {
            let pointer = match (error.place(), error.kind(), &self.choice) {
                (Some(_), ..) => "",
                (None, ErrorKind::InvalidArgument, Some(choice)) => &choice.pointer,
                (None, ..) => &self.list.pointer,
            };
            ApiError::from_library(pointer, &error)
        };
        let tools: Tools = document.parse().map_err(fault)?;
        let format = setup.tool_format.clone().map_or_else(|| setup.model.tool_format(), Ok);
        let format = format.map_err(fault)?;
        let turn = answer.into_iter().fold(tools.clone(), Tools::answer);
        let grammar = setup.grammars.tools(&turn, &format, setup.model.vocabulary());
        let grammar = grammar.map_err(fault)?;

        // The answer's own warnings have been added, with their place.
        let known = answer.map_or(&[][..], Grammar::warnings);
        reply.add_warnings("", grammar.warnings().iter().filter(|one| !known.contains(one)));
        reply.compiled_tools = Some(grammar);
        Ok(request.tools(&tools).tool_format(format).grammar_options(setup.grammars.clone()))
    }
}

/// The namespace and the name of each tool that takes one text.
fn custom_tools(list: &[Value]) -> Vec<(Option<String>, String)> {
    let mut found = Vec::new();
    for entry in list {
        let (namespace, tools) = match entry["tools"].as_array() {
            Some(tools) if entry["type"] == "namespace" => (entry["name"].as_str(), &tools[..]),
            _ => (None, std::slice::from_ref(entry)),
        };
        // Anthropic's `custom` is a function.
        let is_custom = |tool: &&Value| tool["type"] == "custom" && tool["input_schema"].is_null();
        let names =
            tools.iter().filter(is_custom).map(|it| &it.get("custom").unwrap_or(it)["name"]);
        let names = names.filter_map(Value::as_str);
        found.extend(names.map(|name| (namespace.map(str::to_owned), name.to_owned())));
    }
    found
}
