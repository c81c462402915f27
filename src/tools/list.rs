//! The tools that a model may call.

use std::collections::HashSet;
use std::str::FromStr;
use std::sync::Arc;

use serde_json::Value;

use super::ToolChoice;
use super::read::read_list;
use crate::error::{Error, Result, Warning};
use crate::grammar::Grammar;
use crate::json::Json;
use crate::quotes::{self, SOURCE, Sources};

/// A list of tools, and the rules for calling them. A clone is cheap, and the default is empty.
///
/// It also parses from JSON text and converts from a [`Json`], which keep the schemas' numbers exact
/// past 64 bits.
///
/// ```
/// use serde_json::json;
/// use tokenmask::{ToolChoice, Tools};
///
/// let tools = Tools::from_json(&json!([{
///     "name": "weather",
///     "parameters": {"properties": {"city": {"type": "string"}}, "required": ["city"]},
/// }]))?
/// .choice(ToolChoice::Required);
/// # Ok::<(), tokenmask::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Tools {
    pub(super) list: Arc<[Arc<Tool>]>,
    pub(super) choice: ToolChoice,
    /// The names of the only tools that may be called, though the model sees them all.
    pub(super) allowed: Option<Arc<HashSet<String>>>,
    pub(super) parallel: bool,
    pub(super) answer: Option<Grammar>,
    pub(crate) sources: Sources,
    pub(super) warnings: Arc<[Warning]>,
}

#[derive(Debug)]
pub(super) struct Tool {
    /// As the model sees and writes it, with the namespace in front.
    pub(super) name: String,
    pub(super) namespace: Option<String>,
    #[cfg_attr(not(feature = "chat"), expect(dead_code, reason = "only prompts show it"))]
    pub(super) description: String,
    pub(super) parameters: Json,
    /// What the model sees, if that is simpler than `parameters`.
    #[cfg_attr(not(feature = "chat"), expect(dead_code, reason = "only prompts show it"))]
    pub(super) shown: Option<Json>,
    /// What the one argument of a custom tool must match.
    pub(super) grammar: Option<Grammar>,
    /// Whether it takes one text, as its only argument.
    pub(super) is_custom: bool,
    /// Where `parameters` was in the user's document.
    pub(super) pointer: String,
}

impl Default for Tools {
    fn default() -> Self {
        Self {
            list: Arc::default(),
            choice: ToolChoice::Auto,
            allowed: None,
            parallel: true,
            answer: None,
            sources: Sources::default(),
            warnings: Arc::default(),
        }
    }
}

impl Tools {
    /// Reads a list of tools in the form of OpenAI, Anthropic, Gemini, Bedrock or MCP, or a request
    /// or response that holds one. A request's choice of tools, and whether it allows parallel
    /// calls, are read too. A tool that its vendor runs or defines, such as a web search, is left
    /// out, with one of the [`warnings`](Self::warnings).
    ///
    /// # Errors
    ///
    /// [`ErrorKind::InvalidArgument`](crate::ErrorKind), with the place, for a malformed list, a tool of an unknown
    /// shape or a repeated name; and the errors of a custom tool's grammar.
    pub fn from_json(json: &Value) -> Result<Self> {
        Self::try_from(&Json::from(json))
    }

    /// Sets whether the model must call a tool. Default: [`ToolChoice::Auto`].
    pub fn choice(self, choice: ToolChoice) -> Self {
        Self { choice, ..self }
    }

    /// Sets whether one turn may hold several calls, where the format can. Default: yes.
    pub fn parallel(self, parallel: bool) -> Self {
        Self { parallel, ..self }
    }

    /// Makes a turn either calls, or else an answer that matches `grammar`. No text then comes
    /// before calls. Default: the answer is free text.
    pub fn answer(self, grammar: &Grammar) -> Self {
        Self { answer: Some(grammar.clone()), ..self }
    }

    /// Adds a text that the arguments with `x-quote` are taken from, as
    /// [`SchemaOptions::source`](crate::SchemaOptions::source) does. The parser then has it too.
    pub fn source(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.sources.push(name.into(), text.into());
        self
    }

    /// Whether an argument is a quote, and has no source.
    pub(crate) fn needs_source(&self) -> bool {
        let needs_one = |schema: &Json| schema.get(SOURCE).is_none() && quotes::is_in(schema);
        self.sources.is_empty() && self.schemas().any(needs_one)
    }

    /// Takes these sources, if it needs some.
    pub(crate) fn take_sources(&mut self, sources: &Sources) {
        if !sources.is_empty() && self.needs_source() {
            self.sources = sources.clone();
        }
    }

    /// What was noticed while reading the list. A grammar for it has these warnings too.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Adds a tool whose arguments are the JSON text `parameters`. The model sees `shown`.
    #[cfg(feature = "schemars")]
    pub(crate) fn with_tool(
        self,
        name: &str,
        description: &str,
        parameters: &str,
        shown: Value,
    ) -> Result<Self> {
        let pointer = format!("/{}", self.list.len());
        if name.is_empty() || self.list.iter().any(|tool| tool.name == name) {
            return Err(super::read::invalid(
                &pointer,
                &format!("the name {name:?} is empty or taken"),
            ));
        }
        let tool = Tool {
            name: name.into(),
            namespace: None,
            description: description.into(),
            parameters: parameters.parse()?,
            shown: Some(shown.into()),
            grammar: None,
            is_custom: false,
            pointer: format!("{pointer}/parameters"),
        };
        Ok(Self { list: self.list.iter().cloned().chain([tool.into()]).collect(), ..self })
    }

    /// The tools in OpenAI's form, which chat templates expect.
    #[cfg(feature = "chat")]
    pub(crate) fn declarations(&self) -> impl Iterator<Item = Json> {
        use crate::json::object;

        self.list.iter().map(|tool| {
            let Tool { name, description, .. } = &**tool;
            let mut parameters = tool.shown.as_ref().unwrap_or(&tool.parameters).clone();
            // The model reads that text in the prompt.
            parameters.as_object_mut().map(|fields| fields.shift_remove(SOURCE));
            let function =
                object! {"name": &**name, "description": &**description, "parameters": parameters};
            object! {"type": "function", "function": function}
        })
    }

    /// Whether the tool of this name takes one text.
    #[cfg(feature = "chat")]
    pub(crate) fn is_custom(&self, namespace: Option<&str>, name: &str) -> bool {
        let name = full_name(namespace, name);
        self.list.iter().any(|tool| tool.is_custom && tool.name == name)
    }

    /// The same tools, with a request's messages for any quotes, and the answer's grammar [as for
    /// generating](Grammar::for_generating).
    pub(crate) fn for_request(&self, messages: &Sources) -> Result<Self> {
        let answer = self.answer.as_ref().map(|it| it.for_request(messages)).transpose()?;
        let mut tools = Self { answer, ..self.clone() };
        tools.take_sources(messages);
        Ok(tools)
    }

    /// The schemas of the arguments.
    pub(crate) fn schemas(&self) -> impl Iterator<Item = &Json> {
        self.list.iter().map(|tool| &tool.parameters)
    }

    /// The schema of a tool's arguments.
    #[cfg(feature = "chat")]
    pub(crate) fn parameters(&self, namespace: Option<&str>, name: &str) -> Option<&Json> {
        let name = full_name(namespace, name);
        self.list.iter().find(|tool| tool.name == name).map(|tool| &tool.parameters)
    }

    /// What an answer in text must match, if anything.
    #[cfg(feature = "chat")]
    pub(crate) fn answer_grammar(&self) -> Option<&Grammar> {
        self.answer.as_ref()
    }
}

impl FromStr for Tools {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Self::try_from(&text.parse::<Json>()?)
    }
}

impl TryFrom<&Json> for Tools {
    type Error = Error;

    /// [`Tools::from_json`] with exact numbers.
    fn try_from(document: &Json) -> Result<Self> {
        let (list, warnings) = read_list(document)?;
        let list = list.into_iter().map(Arc::new).collect();
        Self { list, warnings: warnings.into(), ..Self::default() }.with_choice_of(document)
    }
}

pub(super) fn full_name(namespace: Option<&str>, name: &str) -> String {
    namespace.map_or_else(|| name.to_owned(), |namespace| format!("{namespace}.{name}"))
}

impl Tool {
    /// The name without its namespace.
    pub(super) fn own_name(&self) -> &str {
        &self.name[self.namespace.as_ref().map_or(0, |namespace| namespace.len() + 1)..]
    }
}
