//! A model's chat template, and the ways in which it can fail.

use std::sync::{Arc, OnceLock};

use super::derive::TurnStyle;
use super::escape_special::Escape;
use super::jinja::{Jinja, spaced_json};
use crate::error::{Error, ErrorKind, Result};
use crate::json::{Json, Map};
use crate::tools::ToolFormat;
use crate::vocab::Vocabulary;

/// A model's chat template. A fault in it shows when it is used, so raw prompts still work.
#[derive(Clone)]
pub(crate) struct Template {
    kind: Kind,
    pub(super) derived: Arc<Derived>,
}

/// What has been found out by rendering. It depends on the vocabulary too, so a template is only
/// ever used with one.
#[derive(Default)]
pub(super) struct Derived {
    pub(super) turn_style: OnceLock<TurnStyle>,
    pub(super) tool_format: OnceLock<Result<ToolFormat>>,
}

/// A template, with what it needs to know of its model.
pub(crate) struct Renderer<'a> {
    pub(crate) template: &'a Template,
    pub(crate) vocabulary: &'a Vocabulary,
    /// The names of the start and end tokens.
    pub(crate) bos_token: String,
    pub(crate) eos_token: String,
}

#[derive(Clone)]
enum Kind {
    /// A few models keep a second template for conversations with tools.
    Jinja {
        plain: Arc<Jinja>,
        for_tools: Option<Arc<Jinja>>,
    },
    Function(Arc<RenderFunction>),
}

/// Takes each message's role and text, and whether to open the model's turn after them.
type RenderFunction = dyn Fn(&[(&str, &str)], bool) -> Result<String> + Send + Sync;

/// Why a template gave no text.
pub(super) enum Failure {
    /// The template called `raise_exception`, so it doesn't take such a conversation on purpose.
    Refused(Error),
    /// The template met a value that it can't handle. It may take the same input in another form.
    Faulted(Error),
    /// No other form of the input would help, as after a syntax error or an endless loop.
    Fatal(Error),
}

impl Failure {
    pub(super) fn error(&self) -> &Error {
        let (Self::Refused(error) | Self::Faulted(error) | Self::Fatal(error)) = self;
        error
    }
}

impl Template {
    pub(crate) fn jinja(source: &str, for_tools: Option<&str>) -> Self {
        let compile = |source| Arc::new(Jinja::new(source));
        let kind = Kind::Jinja { plain: compile(source), for_tools: for_tools.map(compile) };
        Self { kind, derived: Arc::default() }
    }

    /// A template in code, which knows only the text of the roles `system`, `user` and `assistant`.
    #[cfg_attr(not(feature = "llama"), expect(dead_code, reason = "only `llama` has these"))]
    pub(crate) fn function(
        render: impl Fn(&[(&str, &str)], bool) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self { kind: Kind::Function(Arc::new(render)), derived: Arc::default() }
    }

    /// The Jinja source that renders a conversation with or without tools. A function has none.
    pub(super) fn source(&self, has_tools: bool) -> &str {
        match &self.kind {
            Kind::Jinja { for_tools: Some(for_tools), .. } if has_tools => for_tools.source(),
            Kind::Jinja { plain, .. } => plain.source(),
            Kind::Function(_) => "",
        }
    }

    /// Whether the template takes its tools as JSON text in `functions`, as Firefunction's does.
    fn wants_functions(&self) -> bool {
        matches!(&self.kind, Kind::Jinja { plain, for_tools: None } if plain.reads("functions") && !plain.reads("tools"))
    }

    fn render(&self, variables: &Map, escape: &Escape, fuel: u64) -> Result<String, Failure> {
        match &self.kind {
            Kind::Jinja { for_tools: Some(for_tools), .. }
                if variables.get("tools").is_some_and(Json::is_array) =>
            {
                for_tools.render(variables, escape, fuel)
            }
            Kind::Jinja { plain, .. } => plain.render(variables, escape, fuel),
            Kind::Function(render) => {
                // Such functions would write any other role as the model's own turn.
                let messages = variables["messages"].as_array().into_iter().flatten();
                let messages = messages
                    .filter_map(|entry| Some((entry["role"].as_str()?, entry["content"].as_str()?)))
                    .filter(|(role, _)| ["system", "user", "assistant"].contains(role));
                let opens_turn = variables["add_generation_prompt"] != false;
                render(&messages.collect::<Vec<_>>(), opens_turn).map_err(Failure::Fatal)
            }
        }
    }
}

impl Renderer<'_> {
    /// Runs the template once. `given` are the variables that differ from the defaults, and `fuel`
    /// bounds its instructions.
    pub(super) fn run(
        &self,
        messages: Vec<Json>,
        tools: Option<Vec<Json>>,
        mut given: Map,
        escape: &Escape,
        fuel: u64,
    ) -> Result<String, Failure> {
        let mut variables = Map::from_iter([
            ("add_generation_prompt", true.into()),
            ("documents", Json::Null),
            ("bos_token", self.bos_token.clone().into()),
            ("eos_token", self.eos_token.clone().into()),
        ]);
        if self.template.wants_functions() {
            let functions = tools.iter().flatten().map(|tool| tool["function"].clone()).collect();
            variables.insert("functions".into(), spaced_json(&functions).into());
            let now = jiff::Timestamp::now().strftime("%b %d %Y").to_string();
            variables.insert("datetime".into(), now.into());
        }
        variables.append(&mut given);
        variables.insert("messages".into(), messages.into());
        variables.insert("tools".into(), tools.into());
        let outcome = self.template.render(&variables, escape, fuel);
        if !matches!(outcome, Err(Failure::Faulted(_))) {
            return outcome;
        }
        // Transformers passes `none` for a list that is absent, and llama.cpp leaves it undefined.
        // A template that was written for the latter may take the length of whatever is defined.
        let (count, source) =
            (variables.len(), self.template.source(variables["tools"].is_array()));
        variables.retain(|name, value| {
            !(["tools", "documents"].contains(&&name[..])
                && value.is_null()
                && source.contains(name))
        });
        if variables.len() == count {
            return outcome;
        }
        self.template.render(&variables, escape, fuel).or(outcome)
    }
}

pub(super) fn template_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Template, message)
}
