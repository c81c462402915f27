//! `tokenmask generate`

pub mod args;
pub mod batch;
mod ending;
pub mod flags;
mod show;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use clap::ArgMatches;
use serde_json::json;
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokenmask::Json;
use tokenmask::api::{Form, Reply};
use tokenmask::llama::{Event, Generation, Generator, Model, Request};

pub use self::args::Args;
use self::ending::Ending;
use self::flags::Early;
use crate::input::{self, Source};
use crate::load::without_line_end;
use crate::report::{Answer, Failure, INTERRUPTED, Problem, note, printable};

/// Lets Ctrl-C end the decoding in order, so that what has been generated is still written.
pub struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// A second signal ends the process at once.
    pub fn watch() -> Result<Self, Problem> {
        let seen = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, INTERRUPTED.into(), Arc::clone(&seen))
                .and_then(|_| flag::register(signal, Arc::clone(&seen)))
                .map_err(|error| Problem::new(format!("can't watch for Ctrl-C: {error}")))?;
        }
        Ok(Self(seen))
    }

    pub fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    pub fn check(&self) -> Result<(), Failure> {
        if self.is_set() { Err(Failure::Interrupted) } else { Ok(()) }
    }
}

/// `matches` is the whole command line, from which a batch records its flags.
pub fn run(mut args: Args, matches: &ArgMatches) -> Result<Answer, Failure> {
    args.grammar_options.compile.schema.is_for_generating = true;
    let input = args.batch.as_deref().or(args.messages.as_deref());
    let input = input.or(args.prompt.is_none().then_some(Path::new("-")));
    let files = [
        input,
        args.output.grammar.as_deref(),
        args.output.choices.as_deref(),
        args.calls.tools.as_deref(),
    ];
    let sources = args.grammar_options.compile.schema.source_files().map(|(_, path)| path);
    input::check_one_stdin(files.into_iter().flatten().chain(sources))?;
    let early = Early::read(&args)?;
    match &args.batch {
        Some(path) => batch::run(&args, matches, early, path),
        None => run_one(&args, early),
    }
}

fn run_one(args: &Args, early: Early) -> Result<Answer, Failure> {
    let body = read_body(args)?;
    let model = args.runtime.load_model(args.print_prompt)?;
    let read = early.into_reader(args, &model)?.read(Form::File, &body);
    let (mut requests, mut reply) = read.map_err(Problem::from)?;
    reply.warnings.iter().for_each(|warning| Problem::new(warning).show_warning());
    args.calls.check_has_tools(reply.has_tools())?;
    if args.output.show_schema && !reply.is_json() && args.output.trigger.is_none() {
        return Err(Problem::new("--show-schema needs a JSON Schema").into());
    }
    if args.print_prompt {
        let shown = show_prompt(&requests[0], &model)?;
        match shown["prompt"].as_str() {
            Some(prompt) if !args.json => print(prompt)?,
            _ => writeln!(io::stdout(), "{shown}")?,
        }
        return Ok(Answer::Yes);
    }
    let mut generator = args.generator(&model, 1)?;
    if reply.has_probabilities() {
        return score(&mut generator, requests, reply);
    }
    let request = requests.swap_remove(0);

    // Parsed calls are of more use to a script than a stream of their wire format.
    let as_json =
        args.json || reply.has_tools() || args.output.confidence || body["confidence"] == true;
    if body["logprobs"] == true && !as_json {
        Problem::new("`logprobs` is not used").with_hint("pass --json to get them").show_warning();
    }
    let interrupt = Interrupt::watch()?;
    let generation = generate(&mut generator, request.stream(!as_json), !as_json, &interrupt)?;
    let shown = reply.warnings.len();
    reply.end_choice(0, Ok(generation.clone())).map_err(Problem::from)?;
    reply.warnings[shown..].iter().for_each(|warning| Problem::new(warning).show_warning());
    if as_json {
        writeln!(io::stdout(), "{}", reply.body())?;
    } else if args.explain {
        let result: Json = reply.body().parse()?;
        note(format!("\n{}", show::explanation(result["steps"].as_array().map_or(&[], |it| it))));
    }
    if args.runtime.verbose {
        note(show::timings(&generation));
    }
    interrupt.check()?;
    show::warn_if_short(&generation, args);
    Ok(Ending::of(&generation, || reply.is_free_text()).is_success().into())
}

/// The one request: the file of `--messages`, or else the prompt.
fn read_body(args: &Args) -> Result<Json, Problem> {
    let Some(path) = &args.messages else {
        let prompt = args.prompt.clone().map_or_else(|| read_prompt(Path::new("-")), Ok)?;
        return Ok(Json::from_iter([("prompt", prompt)]));
    };
    let source = Source::read(path)?;
    let json = source.json(&args.grammar_options.compile.limits())?;
    let body = if json.is_array() { Json::from_iter([("messages", json)]) } else { json };
    let continues =
        args.prefill.is_some() || body["continue_final_message"] == true || body["prefill"] == true;
    let last = body["messages"].as_array().and_then(|list| list.last());
    if last.is_some_and(|last| last["role"] == "assistant" && last["tool_calls"].is_null())
        && !continues
    {
        let message = "the last message is the assistant's, and the model starts another after it";
        Problem::in_source(&source, None, message)
            .with_hint("pass --prefill to continue it")
            .show_warning();
    }
    Ok(body)
}

fn read_prompt(stdin: &Path) -> Result<String, Problem> {
    if io::stdin().is_terminal() {
        note("Type the prompt, then Ctrl-D on a line of its own.");
    }
    match without_line_end(&Source::read(stdin)?.text) {
        "" => {
            Err(Problem::new("there is no prompt").with_hint("pass --prompt, or send one to stdin"))
        }
        text => Ok(text.into()),
    }
}

/// The result of `--print-prompt`.
fn show_prompt(request: &Request, model: &Model) -> Result<Json, Problem> {
    let tokens = request.tokenize(model)?;
    Ok(json!({"prompt": model.tokenizer().decode(&tokens), "prompt_tokens": tokens.len()}).into())
}

/// Runs the requests of a file with `questions`, or one for the probabilities of choices.
fn score(
    generator: &mut Generator,
    requests: Vec<Request>,
    mut reply: Reply,
) -> Result<Answer, Failure> {
    let (shown, interrupt) = (reply.warnings.len(), Interrupt::watch()?);
    for (index, event) in generator.batch(requests) {
        interrupt.check()?;
        if let Event::Done(result) = event {
            reply.end_choice(index, result).map_err(Problem::from)?;
        }
    }
    reply.warnings[shown..].iter().for_each(|warning| Problem::new(warning).show_warning());
    writeln!(io::stdout(), "{}", reply.body())?;
    Ok(Answer::Yes)
}

/// A pipe gets the text byte for byte, and a terminal gets no control characters.
fn print(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout
        .write_all(if stdout.is_terminal() { printable(text) } else { text.into() }.as_bytes())?;
    stdout.flush()
}

/// With `stream`, the answer goes to stdout as it comes, and the reasoning to stderr.
fn generate(
    generator: &mut Generator,
    request: Request,
    stream: bool,
    interrupt: &Interrupt,
) -> Result<Generation, Failure> {
    let (mut batch, mut is_in_reasoning) = (generator.batch([request]), false);
    loop {
        if interrupt.is_set() {
            batch.cancel(0);
        }
        let (_, event) = batch.next().expect("every request ends with `Done`");
        let is_reasoning = stream && matches!(event, Event::Reasoning(_));
        if !matches!(event, Event::Prompt { .. })
            && std::mem::replace(&mut is_in_reasoning, is_reasoning)
            && !is_reasoning
        {
            note("\n");
        }
        match event {
            Event::Reasoning(text) if stream => {
                drop(io::stderr().write_all(printable(&text).as_bytes()))
            }
            Event::Text(text) if stream => print(&text)?,
            Event::Done(result) => {
                if stream && io::stdout().is_terminal() {
                    writeln!(io::stdout())?;
                }
                return Ok(result?);
            }
            _ => {}
        }
    }
}
