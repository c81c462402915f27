//! A model's chat template, and the ways in which it can fail.

use std::sync::Arc;

use serde_json::{Map, Value};

use super::escape_special::Escape;
use super::jinja::Jinja;
use crate::error::{Error, ErrorKind, Result};

/// A model's chat template. A fault in it shows when it is used, so raw prompts still work.
#[derive(Clone)]
pub(crate) struct Template(Kind);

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
        Self(Kind::Jinja { plain: compile(source), for_tools: for_tools.map(compile) })
    }

    /// A template in code, which knows only the text of the roles `system`, `user` and `assistant`.
    pub(crate) fn function(
        render: impl Fn(&[(&str, &str)], bool) -> Result<String> + Send + Sync + 'static,
    ) -> Self {
        Self(Kind::Function(Arc::new(render)))
    }

    /// The Jinja source that renders a conversation with or without tools. A function has none.
    pub(super) fn source(&self, has_tools: bool) -> &str {
        match &self.0 {
            Kind::Jinja { for_tools: Some(for_tools), .. } if has_tools => for_tools.source(),
            Kind::Jinja { plain, .. } => plain.source(),
            Kind::Function(_) => "",
        }
    }

    pub(super) fn render(
        &self,
        variables: &Map<String, Value>,
        escape: &Escape,
    ) -> Result<String, Failure> {
        match &self.0 {
            Kind::Jinja { for_tools: Some(for_tools), .. } if variables["tools"].is_array() => {
                for_tools.render(variables, escape)
            }
            Kind::Jinja { plain, .. } => plain.render(variables, escape),
            Kind::Function(render) => {
                // Such functions would write any other role as the model's own turn.
                let messages = variables["messages"].as_array().into_iter().flatten();
                let messages = messages
                    .filter_map(|turn| Some((turn["role"].as_str()?, turn["content"].as_str()?)))
                    .filter(|(role, _)| ["system", "user", "assistant"].contains(role));
                let opens_turn = variables["add_generation_prompt"] != false;
                render(&messages.collect::<Vec<_>>(), opens_turn).map_err(Failure::Fatal)
            }
        }
    }
}

pub(super) fn template_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Template, message)
}
