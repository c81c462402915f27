//! What a line has around its request, in our own form or OpenAI's, and so its result around the reply.

use serde_json::json;
use tokenmask::Json;
use tokenmask::api::{ApiError, Form, Reader, Reply};
use tokenmask::llama::{Finish, Request};

use super::joined;
use crate::generate::Args;
use crate::generate::ending::Ending;
use crate::input::parse_line;
use crate::report::{Problem, with_flag_hint};

/// Results come in the order of their ending, so each repeats the id of its line.
pub enum Envelope {
    Own { id: Json },
    OpenAi { custom_id: Json },
}

impl Envelope {
    /// Reads a line, or else gives its result.
    pub fn open(
        text: &str,
        reader: &Reader,
        args: &Args,
    ) -> Result<(Self, Vec<Request>, Reply), Json> {
        let line = parse_line(text, &args.grammar_options.compile.limits());
        let line = line.map_err(|problem| Self::Own { id: Json::Null }.outcome(Err(problem)))?;
        let (envelope, form, body) = if line["custom_id"].is_null() && line["body"].is_null() {
            (Self::Own { id: line["id"].clone() }, Form::Line, &line)
        } else {
            let envelope = Self::OpenAi { custom_id: line["custom_id"].clone() };
            let form =
                openai_form(&line, args).map_err(|(code, why)| envelope.refusal(code, &why))?;
            (envelope, form, &line["body"])
        };
        match reader.read(form, body) {
            Ok((_, reply)) if reply.is_stream => Err(envelope.failure(ApiError::new(
                400,
                "unsupported_parameter",
                "a batch's results can't stream",
            ))),
            Ok((requests, reply)) => Ok((envelope, requests, reply)),
            Err(error) => Err(envelope.failure(error)),
        }
    }

    /// The line's result, once all of its choices have ended. It counts by the worst of them.
    pub fn close(&self, reply: &Reply) -> Option<(Json, Ending)> {
        let ending = |generation: &_| Ending::of(generation, || reply.is_free_text());
        let worst = reply.generations()?.iter().max_by_key(|generation| ending(generation))?;
        let body = reply.body().parse().map_err(Problem::from);
        let result = match (self, body) {
            (Self::OpenAi { .. }, Ok(body)) => {
                let mut result = self.response(200, body);
                (result["finish"], result["overruled_at"]) =
                    (json!(worst.finish).into(), worst.overruled_at.into());
                result
            }
            (_, body) => self.outcome(body),
        };
        Some((result, ending(worst)))
    }

    pub fn failure(&self, error: ApiError) -> Json {
        match self {
            Self::Own { .. } => self.outcome(Err(error.into())),
            Self::OpenAi { .. } if error.code == "cancelled" => {
                let mut result = self.refusal("batch_cancelled", "the batch was interrupted");
                result["finish"] = json!(Finish::Cancelled).into();
                result
            }
            Self::OpenAi { .. } => self.response(error.status, with_flag_hint(error).body().into()),
        }
    }

    /// A result with these fields, or with an error in words.
    pub fn outcome(&self, fields: Result<Json, Problem>) -> Json {
        let id = match self {
            Self::Own { id } => ("id", id.clone()),
            Self::OpenAi { custom_id } => ("custom_id", custom_id.clone()),
        };
        let error = fields.as_ref().err().map(Problem::to_string);
        joined([id, ("error", error.into())], fields.unwrap_or_default())
    }

    fn response(&self, status: u16, body: Json) -> Json {
        let serial = String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(24));
        let mut result =
            joined([("id", format!("batch_req_{serial}").into())], self.outcome(Ok(Json::Null)));
        result["response"] =
            json!({"status_code": status, "request_id": format!("req_{serial}")}).into();
        result["response"]["body"] = body;
        result
    }

    /// The result of a line in OpenAI's form whose body was never read.
    fn refusal(&self, code: &str, message: &str) -> Json {
        let mut result = self.response(400, Json::Null);
        (result["response"], result["error"]) =
            (Json::Null, json!({"code": code, "message": message}).into());
        result
    }
}

/// The form of a line's body, or else an error's code and message.
fn openai_form(line: &Json, args: &Args) -> Result<Form, (&'static str, String)> {
    let mut names = line.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(name) =
        names.find(|it| !["custom_id", "method", "url", "body"].contains(&it.as_str()))
    {
        return Err(("invalid_line", format!("the field {name:?} is not known")));
    } else if args.explain {
        let message = "OpenAI's form has no place for what --explain gives";
        return Err(("unsupported_flag", message.into()));
    } else if !line["method"].is_null() && line["method"] != "POST" {
        return Err(("invalid_method", "`method` must be POST".into()));
    }
    let form =
        Form::PATHS.into_iter().find_map(|(form, path)| (line["url"] == path).then_some(form));
    form.ok_or_else(|| {
        ("invalid_url", format!("`url` must be one of {}", Form::PATHS.map(|it| it.1).join(", ")))
    })
}
