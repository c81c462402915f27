//! `tokenmask serve`
//!
//! The main thread runs the model, in [`engine`]. tokio's threads speak HTTP. Those of [`lanes`] compile
//! each request's grammars before it goes to the engine. The engine never waits for any of them.

mod args;
pub mod connections;
mod cors;
pub mod engine;
mod generate;
mod lanes;
mod log;
mod metrics;
mod routes;

use std::io;
use std::net::TcpListener;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use tokenmask::api::{Flags, Reader};
use tokenmask::llama::{Model, Request, Scheduler};
use tokio::runtime::Runtime;

pub use self::args::Args;
use self::engine::Engine;
use self::lanes::Lanes;
use self::metrics::Metrics;
use self::routes::Server;
use crate::load::set;
use crate::load::tools::read_format;
use crate::report::{Answer, Failure, Problem, note};

/// As much as a main thread has, so that deep input behaves alike on both.
const STACK_BYTES: usize = 8 << 20;

/// These only move bytes. Grammars are compiled on other threads.
const HTTP_THREADS: usize = 2;

pub fn run(args: Args) -> Result<Answer, Failure> {
    let (host, port) = (&*args.host, args.port);
    let cant_listen = |error| Problem::new(format!("can't listen on {host}, port {port}: {error}"));
    // A port that is taken shows before the model is loaded.
    let listener = TcpListener::bind((host, port)).map_err(cant_listen)?;
    let address = listener.local_addr().map_err(cant_listen)?;
    if !address.ip().is_loopback() && args.api_key.is_none() {
        Problem::new("anyone who can reach this machine can use the server")
            .with_hint("pass --api-key, or set TOKENMASK_API_KEY")
            .show_warning();
    }
    if args.api_key.is_none() && args.allow_origin.iter().any(|origin| origin == "*") {
        Problem::new("every web page that a browser here opens can use the server")
            .with_hint("pass --api-key, or name the origins")
            .show_warning();
    }

    let name = args.alias.clone().unwrap_or_else(|| args.runtime.model_name());
    let (model, flags) = load(&args)?;
    let generator = args.runtime.generator_builder(&model).parallel(args.parallel).build()?;
    let (engine, submissions) = Engine::new(args.parallel + usize::from(args.max_queue));
    let timeout = Duration::from_secs(args.client_timeout);
    let server = Server {
        reader: Arc::new(Reader::new(model.tokenizer(), &name, flags).with_store(args.max_stored)),
        name: name.clone(),
        lanes: Lanes::new(args.parallel).map_err(no_threads)?,
        engine,
        api_key: args.api_key,
        max_body: args.max_body,
        timeout,
        context_size: generator.context_size(),
        metrics: Arc::new(Metrics::new()),
        started: Timestamp::now(),
    };

    let runtime = new_runtime()?;
    {
        let _context = runtime.enter();
        connections::start(listener, routes::router(server, args.allow_origin), timeout)
            .map_err(cant_listen)?;
    }
    note(format!("serving {name:?} at http://{address}/v1"));
    // This returns once the last connection has closed, since that drops the `Server`.
    engine::run(Scheduler::new(generator), &submissions);
    runtime.shutdown_background();
    Ok(Answer::Yes)
}

pub fn new_runtime() -> Result<Runtime, Problem> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    builder
        .worker_threads(HTTP_THREADS)
        .thread_stack_size(STACK_BYTES)
        .enable_all()
        .build()
        .map_err(no_threads)
}

fn no_threads(error: io::Error) -> Problem {
    Problem::new(format!("can't start the server's threads: {error}"))
}

fn load(args: &Args) -> Result<(Model, Flags), Problem> {
    let format = args.tool_format.as_deref().map(|name| read_format(name, &args.compile.limits()));
    let mut request =
        Request::default().grammar_options(args.compile.builder()?).engine(args.compile.engine());
    request = set(request, format.transpose()?, Request::tool_format);
    request = set(request, args.max_tokens, Request::max_tokens);
    let model = args.runtime.load_model(false)?;
    let shows_schema = (args.show_schema || args.no_show_schema).then_some(args.show_schema);
    let request = set(request, shows_schema, Request::schema_in_prompt)
        .think(args.reasoning)
        .draft(args.draft)
        .repair(!args.no_repair);
    Ok((model, Flags { request, ..Flags::default() }))
}
