//! OpenAI's API, with no HTTP in it: a request's body becomes the library's requests, and their results
//! become the response's body.
//!
//! Each field of a body is taken out by the code that uses it. One that is left over is an error, so
//! none can be ignored by mistake.

mod chat;
mod completions;
mod constraint;
mod error;
mod fields;
mod options;
mod reply;
pub mod responses;
pub mod scores;
mod tools;

use std::path::Path;

use tokenmask::llama::{Model, Request, Sampling};
use tokenmask::{Engine, GrammarBuilder, SchemaOptions, ToolFormat};

pub use self::error::ApiError;
use self::fields::Field;
use self::options::Options;
#[cfg_attr(not(feature = "serve"), allow(unused_imports))]
pub use self::reply::{Reply, finish_reason, random_serial, seconds_now, with_fields};
use crate::load::CompileArgs;
use crate::report::Problem;

type Result<T> = std::result::Result<T, ApiError>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Endpoint {
    Chat,
    Completions,
    Responses,
}

/// The model, and what holds where a request says nothing.
#[derive(Clone)]
pub struct Setup {
    pub model: Model,
    /// What responses call the model.
    pub name: String,
    pub sampling: Sampling,
    pub seed: Option<u32>,
    pub max_tokens: Option<usize>,
    /// Whether the model thinks before it answers a conversation.
    pub reasoning: bool,
    /// Whether a conversation's prompt gets the schema of its answer.
    pub show_schema: bool,
    pub tool_format: Option<ToolFormat>,
    grammars: GrammarBuilder,
    schema_options: SchemaOptions,
    engine: Engine,
}

/// A body that has been read, with its grammars compiled.
pub struct Job {
    prompts: Vec<Request>,
    options: Options,
    pub reply: Reply,
}

impl Endpoint {
    pub const ALL: [Self; 3] = [Self::Chat, Self::Completions, Self::Responses];

    pub fn path(self) -> &'static str {
        match self {
            Self::Chat => "/v1/chat/completions",
            Self::Completions => "/v1/completions",
            Self::Responses => "/v1/responses",
        }
    }
}

impl Setup {
    /// The model is named after `path`, which is what `--model` was.
    pub fn new(
        model: Model,
        path: &Path,
        compile: &CompileArgs,
    ) -> std::result::Result<Self, Problem> {
        let file = path.file_name().unwrap_or_default().to_string_lossy();
        Ok(Self {
            model,
            name: file.strip_suffix(".gguf").unwrap_or(&file).into(),
            sampling: Sampling::default(),
            seed: None,
            max_tokens: None,
            reasoning: false,
            show_schema: false,
            tool_format: None,
            grammars: compile.builder()?,
            schema_options: compile.schema.options(),
            engine: compile.engine(),
        })
    }
}

impl Job {
    /// This compiles grammars, so it can take seconds. It obeys a [`tokenmask::Cancel`].
    pub fn read(endpoint: Endpoint, body: &str, setup: &Setup) -> Result<Self> {
        let mut fields = Field::root(body).fields()?;
        let mut reply = Reply::new(endpoint, setup);
        let mut options = Options::read(&mut fields, &mut reply, setup)?;
        let prompts = match endpoint {
            Endpoint::Chat => vec![chat::read(fields, &mut options, &mut reply, setup)?],
            Endpoint::Completions => completions::read(fields, &mut options, &mut reply, setup)?,
            Endpoint::Responses => vec![responses::read(fields, &mut options, &mut reply, setup)?],
        };
        Ok(Self { prompts, options, reply })
    }

    /// How many [`requests`](Self::requests) there are: one or more.
    pub fn choices(&self) -> usize {
        self.prompts.len() * self.reply.choices_per_prompt
    }

    /// One request for each of the response's choices, in their order.
    pub fn requests(&self) -> impl Iterator<Item = Request> {
        self.prompts.iter().flat_map(move |prompt| {
            let choices = 0..self.reply.choices_per_prompt;
            choices.map(move |choice| self.options.apply(prompt.clone(), choice))
        })
    }
}
