//! A line of a batch file in OpenAI's form, and its result. The body means what it does to the server.

use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;
use tokenmask::llama::{Finish, Generation, Model, Request};

use crate::exact;
use crate::generate::args::Args;
use crate::generate::show::Output;
use crate::openai::{ApiError, Endpoint, Job, Reply, Setup, random_serial};
use crate::report::Problem;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Line<'a> {
    #[serde(default, borrow, rename = "custom_id")]
    _custom_id: Option<&'a RawValue>,
    method: Option<String>,
    url: String,
    #[serde(borrow)]
    body: &'a RawValue,
}

/// A line whose choices are being generated.
pub struct Exchange {
    reply: Reply,
    results: Vec<Option<tokenmask::Result<Generation>>>,
}

/// Our own lines have neither of these fields.
pub fn is_one(text: &str) -> bool {
    ["custom_id", "body"].iter().any(|name| exact::field(text, name) != "null")
}

/// The flags, as what holds where a body says nothing.
pub fn setup(args: &Args, model: &Model) -> Result<Setup, Problem> {
    let compile = &args.grammar_options.compile;
    let mut setup = Setup::new(model.clone(), &args.runtime.model, compile)?;
    setup.sampling = args.sampling.without_seed();
    setup.seed = args.sampling.seed;
    setup.max_tokens = args.output.max_tokens;
    setup.reasoning = args.output.reasoning;
    setup.show_schema = args.output.show_schema;
    setup.tool_format = args.calls.format(&compile.limits())?;
    Ok(setup)
}

/// A flag that has been given, and that OpenAI's lines can't take.
fn unusable_flag(args: &Args) -> Option<&'static str> {
    let output = &args.output;
    let flags = [
        ("--system", args.system.is_some()),
        ("--prefill", args.prefill.is_some()),
        ("--template-var", !args.variables.is_empty()),
        ("--raw", args.raw),
        ("--explain", args.explain),
        ("--grammar", output.grammar.is_some()),
        ("--choice", !output.choice.is_empty()),
        ("--stop", !output.stop.is_empty()),
        ("--trigger", output.trigger.is_some()),
        ("--reasoning-markers", !output.reasoning_markers.is_empty()),
        ("--reasoning-budget", output.reasoning_budget.is_some()),
        ("--tools", args.calls.tools.is_some()),
        ("--tool-choice", args.calls.tool_choice.is_some()),
        ("--single-call", args.calls.single_call),
        ("--logit-bias", !args.sampling.logit_bias.is_empty()),
        ("--backend-sampling", args.decoding.backend_sampling),
    ];
    flags.into_iter().find_map(|(flag, is_given)| is_given.then_some(flag))
}

/// Gives one request for each choice, or else the line's result.
pub fn read(text: &str, args: &Args, setup: &Setup) -> Result<(Exchange, Vec<Request>), Output> {
    let refuse = |code: &str, message: String| {
        result(text, None, json!({"code": code, "message": message}).to_string())
    };
    if let Some(flag) = unusable_flag(args) {
        let message = format!("{flag} doesn't apply to a line in OpenAI's form; use its `body`");
        return Err(refuse("unsupported_flag", message));
    }
    let line: Line<'_> =
        serde_json::from_str(text).map_err(|error| refuse("invalid_line", error.to_string()))?;
    if line.method.is_some_and(|method| method != "POST") {
        return Err(refuse("invalid_method", "`method` must be POST".into()));
    }
    let Some(endpoint) = Endpoint::ALL.into_iter().find(|it| it.path() == line.url) else {
        let paths = Endpoint::ALL.map(Endpoint::path).join(", ");
        return Err(refuse("invalid_url", format!("`url` must be one of {paths}")));
    };
    let job = Job::read(endpoint, line.body.get(), setup).map_err(|it| failure(text, &it))?;
    if job.reply.is_stream {
        let error = ApiError::new(400, "unsupported_parameter", "a batch's results can't stream");
        return Err(failure(text, &error));
    }
    let output = &args.output;
    let with_flags = |request: Request| {
        request.steer(!output.no_steer).heal(!output.no_heal).fast_forward(!output.no_fast_forward)
    };
    let requests: Vec<_> = job.requests().map(with_flags).collect();
    let results = requests.iter().map(|_| None).collect();
    Ok((Exchange { reply: job.reply, results }, requests))
}

impl Exchange {
    pub fn warnings(&self) -> &[String] {
        &self.reply.warnings
    }

    /// Takes one choice's result. After the last, it gives the result of the line, which is `text`.
    pub fn add(
        &mut self,
        choice: usize,
        generation: tokenmask::Result<Generation>,
        text: &str,
    ) -> Option<Output> {
        self.results[choice] = Some(generation);
        if self.results.iter().any(Option::is_none) {
            return None;
        }
        let results: Vec<_> = self.results.drain(..).flatten().collect();
        if results.iter().flatten().any(|one| one.finish == Finish::Cancelled) {
            let error = json!({"code": "batch_cancelled", "message": "the batch was interrupted"});
            return Some(result(text, None, error.to_string()).with("finish", Finish::Cancelled));
        }
        let checked = results.into_iter().map(|one| self.reply.check(one));
        let generations = match checked.collect::<Result<Vec<_>, _>>() {
            Ok(generations) => generations,
            Err(error) => return Some(failure(text, &error)),
        };
        // The summary counts a line by its worst choice: one that was cut off, or else overruled.
        let worst = generations.iter().max_by_key(|one| match one.overruled_at {
            None if one.finish == Finish::Stop => 0,
            Some(_) => 1,
            None => 2,
        })?;
        let output = result(text, Some((200, self.reply.body(&generations))), "null".into());
        Some(output.with("finish", worst.finish).with("overruled_at", worst.overruled_at))
    }
}

fn failure(text: &str, error: &ApiError) -> Output {
    result(text, Some((error.status, error.body().to_string())), "null".into())
}

/// A response is a status and a body. The body and `error` are JSON text.
fn result(text: &str, response: Option<(u16, String)>, error: String) -> Output {
    let serial = random_serial();
    let response = response.map_or("null".into(), |(status, body)| {
        let (status, id) = (status.to_string(), format!("\"req_{serial}\""));
        exact::object([("status_code", &*status), ("request_id", &id), ("body", &body)])
    });
    Output::default().after([
        ("id", format!("\"batch_req_{serial}\"")),
        ("custom_id", exact::one_line(exact::field(text, "custom_id"))),
        ("response", response),
        ("error", error),
    ])
}
