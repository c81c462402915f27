//! `tokenmask playground`
//!
//! The page, in the repository's `playground` folder, keeps all state but the file. It sends the grammar's text with each
//! of its [`calls`], which pass it on to the library. As in `serve`, the main thread runs the model.

mod calls;
mod diagram;
mod document;
mod examples;
mod file;
mod generate;
mod routes;

use std::fmt::Write;
use std::io;
use std::net::{Ipv4Addr, TcpListener};
use std::path::PathBuf;
use std::sync::Mutex;
use std::time::Duration;

use tokenmask::Vocabulary;
use tokenmask::llama::Scheduler;

use self::file::GrammarFile;
use crate::load::GrammarArgs;
use crate::load::runtime::RuntimeArgs;
use crate::report::{Answer, Failure, Problem, note};
use crate::serve::engine::{self, Engine};
use crate::serve::{connections, new_runtime};

/// The browser keeps unsaved work by port, so a fixed one lets that outlast the command.
const USUAL_PORT: u16 = 7391;

/// The requests for the model that may wait or run, one for each open page.
const MOST_GENERATIONS: usize = 8;

const CLIENT_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args)]
#[command(mut_arg("model", |model| model.required(false)))]
pub struct Args {
    /// The grammar's file, or builtin:NAME [default: an example]
    grammar: Option<PathBuf>,
    /// 0 takes any free port [default: 7391, or a free one if that is taken]
    #[arg(short, long)]
    port: Option<u16>,
    /// Only print the page's address
    #[arg(long)]
    no_open: bool,
    #[command(flatten)]
    runtime: Option<RuntimeArgs>,
    #[command(flatten)]
    options: GrammarArgs,
}

/// What all calls share.
struct Playground {
    options: GrammarArgs,
    file: Option<GrammarFile>,
    /// The example that the command line names.
    example: Option<String>,
    /// The model's name, and its tokens.
    model: Option<(String, Vocabulary)>,
    engine: Engine,
    recent: Mutex<document::Recent>,
}

pub fn run(args: Args) -> Result<Answer, Failure> {
    let Args { grammar, port, no_open, runtime, options } = args;
    // A fault in the flags shows here, and not on the page.
    let builder = options.compile.builder()?;
    let example =
        grammar.as_ref().and_then(|path| Some(path.to_str()?.strip_prefix("builtin:")?.to_owned()));
    example.as_deref().map(|name| builder.builtin(name)).transpose()?;
    let file = grammar
        .filter(|_| example.is_none())
        .map(|path| GrammarFile::open(path, &options))
        .transpose()?;

    let cant_listen = |error| Problem::new(format!("can't listen on 127.0.0.1: {error}"));
    let listener = listen(port).map_err(cant_listen)?;
    let (port, secret) = (listener.local_addr().map_err(cant_listen)?.port(), secret()?);
    let address = format!("http://127.0.0.1:{port}/{secret}/");
    note(&address);

    let (mut model, mut generator) = (None, None);
    if let Some(runtime) = runtime {
        let loaded = runtime.load_model(false)?;
        generator = Some(runtime.generator_builder(&loaded).parallel(1).build()?);
        model = Some((runtime.model_name(), loaded.vocabulary().clone()));
    }
    let (engine, submissions) = Engine::new(MOST_GENERATIONS);
    let playground = Playground { options, file, example, model, engine, recent: Mutex::default() };
    let threads = new_runtime()?;
    {
        let _context = threads.enter();
        connections::start(listener, routes::router(playground, secret, port), CLIENT_TIMEOUT)
            .map_err(cant_listen)?;
    }
    note("the playground is at that address until you press Ctrl-C");
    if !no_open && let Err(error) = open::that_detached(&address) {
        Problem::new(format!("can't open a browser: {error}"))
            .with_hint("open the address yourself")
            .show_warning();
    }
    // Both return once the last connection has closed, since that drops the `Playground`.
    match generator {
        Some(generator) => engine::run(Scheduler::new(generator), &submissions),
        None => submissions.iter().for_each(drop),
    }
    threads.shutdown_background();
    Ok(Answer::Yes)
}

fn listen(port: Option<u16>) -> io::Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    port.map_or_else(|| bind(USUAL_PORT).or_else(|_| bind(0)), bind)
}

/// The first part of every path. Other pages, and other users of this machine, can't guess it.
fn secret() -> Result<String, Problem> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes)
        .map_err(|error| Problem::new(format!("can't get random bytes: {error}")))?;
    Ok(bytes.iter().fold(String::new(), |mut text, byte| {
        let _ = write!(text, "{byte:02x}");
        text
    }))
}
