//! Reads a request's body, together with what Python passes beside it as objects.

use pyo3::prelude::*;
use tokenmask::api::{Flags, Form, Reader, Reply};
use tokenmask::chat::Tokenizer;
use tokenmask::turn::Request;
use tokenmask::{Reasoning, Sampling, TokenId};

use crate::errors::{Result, invalid};
use crate::grammar::Grammar;
use crate::numbers::{Natural, Naturals};
use crate::tools::{ToolFormat, Tools};

/// The fields of `tokenmask.turn.request.Settings`, which describes them.
#[derive(FromPyObject)]
pub(crate) struct Settings {
    body: String,
    grammar: Option<Py<Grammar>>,
    schema: Option<String>,
    show_schema: Option<bool>,
    tools: Option<Py<Tools>>,
    tool_format: Option<Py<ToolFormat>>,
    reasons: bool,
    markers: Option<(String, String)>,
    raw: bool,
    stream: bool,
    steer: bool,
    heal: bool,
    fast_forward: bool,
    pub(crate) context_size: Option<Natural<usize>>,
    pub(crate) decoder_start: Naturals<TokenId>,
    defaults: Defaults,
}

/// The fields of `tokenmask.turn.request.Defaults`.
#[derive(FromPyObject)]
struct Defaults {
    max_tokens: Option<Natural<usize>>,
    temperature: Option<f32>,
    top_k: Option<Natural<u32>>,
    top_p: Option<f32>,
    min_p: Option<f32>,
    repetition_penalty: Option<f32>,
    seed: Option<Natural<u32>>,
}

/// Calls a builder's method, if there is a value for it.
fn set<B, T>(builder: B, value: Option<T>, method: impl FnOnce(B, T) -> B) -> B {
    match value {
        Some(value) => method(builder, value),
        None => builder,
    }
}

impl Defaults {
    fn request(&self) -> Request {
        let mut sampling = set(Sampling::default(), self.temperature, Sampling::temperature);
        sampling = set(sampling, self.top_k.as_ref().map(|it| it.0), Sampling::top_k);
        sampling = set(sampling, self.top_p, Sampling::top_p);
        sampling = set(sampling, self.min_p, Sampling::min_p);
        sampling = set(sampling, self.repetition_penalty, Sampling::repeat_penalty);
        sampling = set(sampling, self.seed.as_ref().map(|it| it.0), Sampling::seed);
        let max_tokens = self.max_tokens.as_ref().map(|it| it.0);
        set(Request::default().sampling(sampling), max_tokens, Request::max_tokens)
    }
}

impl Settings {
    /// The request, and a reply that has its warnings.
    pub(crate) fn read(&self, tokenizer: &Tokenizer) -> Result<(Request, Reply)> {
        let reader = Reader::new(tokenizer, "", self.flags()?);
        let body = reader.parse(&self.body)?;
        if body.get("questions").is_some() {
            return Err(invalid("a turn has one answer, so it takes no `questions`"));
        }
        let (mut requests, reply) = reader.read(Form::Line, &body)?;
        if self.grammar.is_some() && reply.has_own_constraint() {
            return Err(invalid("the request has a constraint, and `output` is another"));
        }
        Ok((requests.remove(0).stream(self.stream), reply))
    }

    fn flags(&self) -> Result<Flags> {
        let markers = self.markers.as_ref().map(|(open, close)| Reasoning::new(open, close));
        let schema = self.schema.as_deref().map(serde_json::from_str).transpose();
        let schema =
            schema.map_err(|error| invalid(format!("the schema can't be shown: {error}")))?;
        let format = self.tool_format.as_ref().map(|it| it.get().0.clone());
        let mut request = self.defaults.request().think(self.reasons);
        request = set(request, markers, Request::reasoning);
        request = set(request, schema.as_ref(), Request::show_schema);
        request = set(request, self.show_schema, Request::schema_in_prompt);
        request = set(request, self.grammar.as_ref().map(|it| &it.get().0), Request::grammar);
        request = set(request, self.tools.as_ref().map(|it| &it.get().0), Request::tools);
        request = set(request, format, Request::tool_format);
        request = request.steer(self.steer).heal(self.heal).fast_forward(self.fast_forward);
        Ok(Flags {
            request: request.decoder_start(self.decoder_start.0.clone()),
            raw: self.raw,
            ..Flags::default()
        })
    }
}
