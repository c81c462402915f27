//! The one reader of request bodies, and the writers of replies and streams (feature `chat`). There is
//! no HTTP here.
//!
//! Each field of a body is taken out by the code that uses it. One that is left over is an error, so
//! none can be ignored by mistake.
//!
//! ```
//! use tokenmask::api::{Flags, Form, Reader};
//! use tokenmask::{Vocabulary, chat::Tokenizer, turn::Turn};
//!
//! let bytes = |text: &str| Ok(text.bytes().map(u32::from).collect());
//! let tokenizer = Tokenizer::new(&Vocabulary::bytes(), bytes);
//! let reader = Reader::new(&tokenizer, "my-model", Flags::default());
//!
//! let body = r#"{"prompt": "Well?\n", "guided_choice": ["Yes"]}"#.parse()?;
//! let (requests, mut reply) = reader.read(Form::Completions, &body)?;
//! for (choice, request) in requests.into_iter().enumerate() {
//!     let turn = Turn::new(request, &tokenizer, 4096)?; // the grammar leaves the model no choice
//!     reply.end_choice(choice, turn.generation())?;
//! }
//! assert!(reply.body().contains(r#""text":"Yes""#));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod constraint;
mod error;
mod fields;
mod items;
mod messages;
mod prompts;
mod questions;
mod reply;
mod settings;
mod store;
mod tools;

use std::sync::Arc;

use serde_json::json;

pub use self::error::ApiError;
use self::fields::{Field, Fields};
pub use self::reply::{Reply, Stream, StreamEvent};
use self::store::Store;
use crate::cancel;
use crate::chat::Tokenizer;
use crate::grammar::GrammarBuilder;
use crate::json::Json;
use crate::tools::ToolChoice;
use crate::turn::{Options, Request};

type Result<T> = std::result::Result<T, ApiError>;

/// What a body is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Form {
    /// One for OpenAI's chat completions.
    Chat,
    /// One for its completions.
    Completions,
    /// One for its responses.
    Responses,
    /// One for Anthropic's messages.
    Messages,
    /// Typed questions about a `state`, as TypeSafe's System One and llama-server take them.
    SystemOne,
    /// The same for OpenAI's decisions.
    Decisions,
    /// A line of a batch file in our own form. It has one choice, and takes all that a chat body does, and
    /// also `id`, `prompt`, `system`, `kind`, `prefill`, `choices` and other vendors' lists of tools. One with `questions` is read
    /// as for [`Form::SystemOne`].
    Line,
    /// The same in a file of its own. The [`Flags`] then override the body, and an unknown field that can't
    /// be a constraint gets only a warning.
    File,
}

/// What holds beside each body, such as a command's flags. A body overrides it, except in a [`Form::File`].
#[derive(Clone, Debug, Default)]
pub struct Flags {
    /// A request with no prompt. Its grammar options also apply to a body's own constraint.
    pub request: Request,
    /// A system message to put first.
    pub system: Option<String>,
    /// The start of the answer, for a request that has [`Request::prefill`] set.
    pub prefill: Option<String>,
    /// Whether `prompt`, in our own form, is text to continue and not the user's message.
    pub raw: bool,
    /// Makes the grammar [lazy](crate::Grammar::lazy).
    pub trigger: Option<String>,
    /// The choice among whichever tools there are.
    pub tool_choice: Option<ToolChoice>,
    /// Whether to allow only one call of them.
    pub single_call: bool,
}

/// Turns bodies into [`Request`]s for one model.
#[derive(Clone, Debug)]
pub struct Reader {
    tokenizer: Tokenizer,
    name: String,
    flags: Flags,
    grammars: GrammarBuilder,
    store: Option<Arc<Store>>,
}

/// One body while it is being read.
struct Reading<'a> {
    reader: &'a Reader,
    form: Form,
    /// The fields that have not been taken yet.
    fields: Fields<'a>,
    /// These start as the flags' own.
    options: Options,
    grammars: GrammarBuilder,
    /// The first of the body's fields that sets an option for schemas.
    schema_option: Option<String>,
    /// Who asks, as far as the body says.
    owner: String,
    reply: Reply,
}

impl Form {
    /// The forms that have errors and batches as OpenAI's API does, with their paths.
    pub const PATHS: [(Self, &str); 5] = [
        (Self::Chat, "/v1/chat/completions"),
        (Self::Completions, "/v1/completions"),
        (Self::Responses, "/v1/responses"),
        (Self::Decisions, "/v1/decisions"),
        (Self::SystemOne, "/v1/systemone"),
    ];

    fn is_own(self) -> bool {
        matches!(self, Self::Line | Self::File)
    }

    /// Of a flag's value and the body's, the one that holds.
    fn choose<T>(self, flag: Option<T>, own: Option<T>) -> Option<T> {
        if self == Self::File { flag.or(own) } else { own.or(flag) }
    }

    /// A flag's value and the body's, with the one that holds last.
    fn weakest_first<T>(self, flag: T, own: T) -> [T; 2] {
        if self == Self::File { [own, flag] } else { [flag, own] }
    }
}

impl Reader {
    /// `name` is what replies call the model.
    pub fn new(tokenizer: &Tokenizer, name: &str, flags: Flags) -> Self {
        let grammars = flags.request.options.grammar_options.clone().unwrap_or_default();
        Self {
            tokenizer: tokenizer.clone(),
            name: name.into(),
            flags,
            grammars: grammars.for_generating(),
            store: None,
        }
    }

    /// Keeps recent responses in up to `bytes` of memory, unless their `store` is false. A later body can then
    /// name one as `previous_response_id`, or an item of one as an `item_reference`. Clones share them.
    #[must_use]
    pub fn with_store(self, bytes: usize) -> Self {
        Self { store: (bytes > 0).then(|| Store::new(bytes).into()), ..self }
    }

    /// Parses a body under the limits of the flags.
    pub fn parse(&self, body: &str) -> Result<Json> {
        Json::parse(body, &self.grammars.limits).map_err(|error| ApiError {
            code: "invalid_json",
            ..ApiError::from_library("", &error)
        })
    }

    /// Gives one request for each of the reply's choices or questions, in their order.
    ///
    /// This compiles grammars, so it can take seconds. It obeys a [`Cancel`](crate::Cancel).
    pub fn read(&self, mut form: Form, body: &Json) -> Result<(Vec<Request>, Reply)> {
        let fields = Field { pointer: String::new(), value: body }.fields();
        let mut fields = fields.map_err(|error| ApiError { code: "invalid_json", ..error })?;
        if form.is_own() && fields.has("questions") {
            fields.skip(&["id"]);
            form = Form::SystemOne;
        }
        let (options, reply) = (self.flags.request.options.clone(), Reply::new(form, self, body)?);
        let mut reading = Reading {
            reader: self,
            form,
            fields,
            options,
            grammars: self.grammars.clone(),
            schema_option: None,
            owner: String::new(),
            reply,
        };
        if matches!(form, Form::SystemOne | Form::Decisions) {
            return Ok((reading.read_questions()?, reading.reply));
        }
        reading.read_settings()?;
        let (prompts, format) = reading.read_prompts()?;
        let constraint = reading.find_constraint(format)?;
        let tools = reading.find_tools()?;
        // The cheap refusals come before any compiling.
        reading.check_nothing_is_left()?;
        reading.compile(constraint)?;
        reading.compile_tools(&tools)?;
        reading.warn_of_unused_schema_options();

        let Reading { options, mut reply, .. } = reading;
        let choices =
            prompts.iter().flat_map(|raw| (0..reply.choices_per_prompt).map(move |it| (raw, it)));
        let requests = Vec::from_iter(choices.map(|(raw, choice)| {
            let sampling = options.sampling.map(|sampling| settings::for_choice(sampling, choice));
            Request {
                generator: (),
                options: Options { raw: raw.clone(), sampling, ..options.clone() },
            }
        }));
        reply.expect(requests.len(), &options);
        Ok((requests, reply))
    }

    /// Gives the reply of Anthropic's `count_tokens`, as JSON text: the length of the prompt for a body in
    /// [`Form::Messages`], whether or not it fits in a context.
    pub fn count_tokens(&self, body: &Json) -> Result<String> {
        let (requests, reply) = self.read(Form::Messages, body)?;
        // No context size bounds this, and a template's loops may be quadratic in the messages.
        cancel::spend((requests[0].options.messages.len() as u64).saturating_pow(2));
        let tokens = cancel::check().and_then(|()| requests[0].tokenize(&self.tokenizer));
        let tokens = tokens.map_err(|error| reply.placed(&error))?;
        let mut count = json!({"input_tokens": tokens.len()});
        reply.add_warnings_to(&mut count);
        Ok(count.to_string())
    }
}

impl Reading<'_> {
    fn check_nothing_is_left(&mut self) -> Result<()> {
        if self.form == Form::File {
            // Each constraint that we know of has such a name, or is an object or a list.
            const SIGNS: [&str; 6] = ["bnf", "format", "grammar", "guided", "regex", "schema"];
            let is_harmless = |name: &str, value: &Json| {
                value.depth() == 0 && !SIGNS.iter().any(|sign| name.to_lowercase().contains(sign))
            };
            for name in self.fields.take_where(is_harmless) {
                self.reply.warnings.push(format!("`{name}` is not used"));
            }
        }
        self.fields.finish()
    }

    fn warn_if_there(&mut self, name: &str) {
        if let Some(field) = self.fields.take(name) {
            self.reply.warn(&field.pointer, "this has no effect");
        }
    }

    /// Whether a flag takes the place of a field. If so, this warns of it.
    fn is_replaced(&mut self, pointer: &str, has_flag: bool) -> bool {
        let name = pointer.split('/').nth(1).filter(|_| has_flag && self.form == Form::File);
        self.reply
            .warnings
            .extend(name.map(|it| format!("`{it}` is not used: a flag takes its place")));
        name.is_some()
    }
}
