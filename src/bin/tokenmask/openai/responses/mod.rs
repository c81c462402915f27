//! `/v1/responses`, with no stored state.

mod input;
mod output;

use tokenmask::llama::Request;

pub(super) use self::output::body;
#[cfg(feature = "serve")]
pub use self::output::{Item, Kind, response};
use super::fields::Fields;
use super::options::Options;
use super::{Reply, Result, Setup, chat};
use crate::exact;
use crate::runtime::set;

/// The fields that a response repeats, each with its value for a request that lacks it.
const REPEATED: [(&str, &str); 10] = [
    ("instructions", "null"),
    ("max_output_tokens", "null"),
    ("metadata", "{}"),
    ("parallel_tool_calls", "true"),
    ("reasoning", "null"),
    ("temperature", "null"),
    ("text", r#"{"format":{"type":"text"}}"#),
    ("tool_choice", "\"auto\""),
    ("tools", "[]"),
    ("top_p", "null"),
];

impl Reply {
    pub(super) fn repeat_settings(&mut self, fields: &Fields<'_>) {
        for (name, default) in REPEATED {
            // A line break would end a streamed event.
            let text = fields.peek(name).map_or(default, |field| field.text);
            self.repeated.push((name, exact::one_line(text)));
        }
    }
}

pub(super) fn read(
    mut fields: Fields<'_>,
    options: &mut Options,
    reply: &mut Reply,
    setup: &Setup,
) -> Result<Request> {
    for name in ["previous_response_id", "conversation", "prompt"] {
        fields.refuse_unless(
            name,
            &[],
            "nothing is stored; send all of the conversation as `input`",
        )?;
    }
    fields.refuse_unless(
        "background",
        &["false"],
        "nothing is stored, so wait for the response",
    )?;
    if fields.value::<String>("truncation")?.is_some_and(|mode| mode != "disabled") {
        reply.warn("/truncation", "an input that is too long is refused, and not shortened");
    }
    let request = Request::messages(input::read(&fields.required("input")?)?);
    let request = set(request, fields.value::<String>("instructions")?, Request::system);

    // All else that can be included belongs to hosted tools, to images or to stored state.
    let included = fields.value::<Vec<String>>("include")?.unwrap_or_default();
    let count = fields.take("top_logprobs").filter(|count| count.text != "0");
    if count.is_some() || included.iter().any(|part| part == "message.output_text.logprobs") {
        options.score(count, reply)?;
    }
    let mut format = None;
    if let Some(text) = fields.take("text") {
        let mut text = text.fields()?;
        if let Some(verbosity) = text.take("verbosity") {
            reply.warn(&verbosity.pointer, "this has no effect");
        }
        format = text.take("format");
        text.finish()?;
    }
    chat::finish_reading(request, fields, format, options, reply, setup)
}
