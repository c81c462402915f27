//! `tokenmask generate`

mod args;
mod batch;
mod conversation;
mod show;
mod task;

use std::io::{self, IsTerminal, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Map, json};
use signal_hook::consts::{SIGINT, SIGTERM};
use signal_hook::flag;
use tokenmask::llama::{Event, Finish, Generation, Generator, Message, Request};

pub use self::args::Args;
use self::conversation::Conversation;
use self::show::Output;
use self::task::Task;
use crate::input::{self, Source};
use crate::load::without_line_end;
use crate::report::{Answer, Failure, INTERRUPTED, Problem, note, printable};

/// Lets Ctrl-C end the decoding in order, so that what has been generated is still written.
struct Interrupt(Arc<AtomicBool>);

impl Interrupt {
    /// A second signal ends the process at once.
    fn watch() -> Result<Self, Problem> {
        let seen = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            flag::register_conditional_shutdown(signal, INTERRUPTED.into(), Arc::clone(&seen))
                .and_then(|_| flag::register(signal, Arc::clone(&seen)))
                .map_err(|error| Problem::new(format!("can't watch for Ctrl-C: {error}")))?;
        }
        Ok(Self(seen))
    }

    fn is_set(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    fn check(&self) -> Result<(), Failure> {
        if self.is_set() { Err(Failure::Interrupted) } else { Ok(()) }
    }
}

pub fn run(mut args: Args) -> Result<Answer, Failure> {
    let stdin = Path::new("-");
    let input = args.batch.as_deref().or(args.messages.as_deref());
    let input = input.or(args.prompt.is_none().then_some(stdin));
    let files = [input, args.output.grammar.as_deref(), args.calls.tools.as_deref()];
    input::check_one_stdin(files.into_iter().flatten())?;

    let conversation = args.messages.clone().map(|path| Conversation::read(&path, &mut args));
    let (conversation, args) = (conversation.transpose()?, &args);
    let mut task = Task::read(args)?;
    let prompt = match (&args.batch, conversation, &args.prompt) {
        (Some(path), ..) => return batch::run(args, &task, path),
        (_, Some(conversation), _) => {
            task.grammar = task.grammar.or(conversation.grammar);
            task.schema = task.schema.or(conversation.schema.map(Arc::new));
            task.tools = task.tools.or(conversation.tools);
            conversation.prompt
        }
        (.., Some(text)) => prompt(text.clone(), args),
        _ => prompt(read_prompt(stdin)?, args),
    };
    if args.output.show_schema && task.schema.is_none() {
        return Err(Problem::new("--show-schema needs a JSON Schema").into());
    }
    let shape = task.shape(args);
    let is_free = !shape.has_tools && task.grammar.is_none();
    let model = args.runtime.load_model()?;
    let request = task.clone().request(prompt, args, &model)?;
    let mut generator = args.generator(&model, 1)?;
    if args.output.probabilities {
        writeln!(io::stdout(), "{}", score(&mut generator, request, args)?)?;
        return Ok(Answer::Yes);
    }

    // Parsed calls are of more use to a script than a stream of their wire format.
    let as_json = args.json || shape.has_tools;
    let interrupt = Interrupt::watch()?;
    let generation = generate(&mut generator, request, !as_json, &interrupt)?;
    if as_json {
        writeln!(io::stdout(), "{}", Output::of(&generation, model.vocabulary(), shape))?;
    } else if args.explain {
        note(format!("\n{}", show::explanation(&generation.steps, model.vocabulary())));
    }
    if args.runtime.verbose {
        note(show::timings(&generation));
    }
    if !generation.warnings.is_empty() {
        let shown = task.shown_warnings(args)?;
        let unseen = generation.warnings.iter().filter(|warning| !shown.contains(warning));
        unseen.for_each(|warning| Problem::new(warning).show_warning());
    }
    interrupt.check()?;
    warn_if_short(&generation, args);
    // An output that the budget has overruled matches the grammar, even if it was cut off.
    let is_valid = generation.finish == Finish::Stop
        || generation.overruled_at.is_some() && generation.finish != Finish::StopString;
    Ok((is_valid || is_free).into())
}

fn prompt(text: String, args: &Args) -> Request {
    if args.raw { Request::raw(text) } else { conversation(vec![Message::user(text)], args) }
}

/// The messages, and then the text of `--prefill`.
fn conversation(messages: Vec<Message>, args: &Args) -> Request {
    let begun = args.prefill.iter().flatten().map(Message::assistant);
    Request::messages(messages.into_iter().chain(begun))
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

/// The result of `--probabilities`. Its text is the likeliest choice.
fn score(generator: &mut Generator, request: Request, args: &Args) -> Result<Output, Problem> {
    let choices = &args.output.choice;
    let shares = generator.choice_probabilities(request, choices)?;
    let pairs = || choices.iter().zip(&shares);
    let best = pairs().min_by(|(_, one), (_, other)| other.total_cmp(one)).map(|(text, _)| text);
    let shares: Map<_, _> = pairs().map(|(text, share)| (text.clone(), json!(share))).collect();
    Ok(Output::default()
        .with("text", best)
        .with("finish", Finish::Stop)
        .with("probabilities", shares))
}

/// A pipe gets the answer byte for byte. A terminal gets no control characters, and a line end.
fn generate(
    generator: &mut Generator,
    request: Request,
    stream: bool,
    interrupt: &Interrupt,
) -> Result<Generation, Failure> {
    let mut stdout = io::stdout();
    let is_terminal = stdout.is_terminal();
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
            Event::Text(text) if stream => {
                stdout.write_all(if is_terminal { printable(&text) } else { text }.as_bytes())?;
                stdout.flush()?;
            }
            Event::Done(result) => {
                if stream && is_terminal {
                    writeln!(stdout)?;
                }
                return Ok(result?);
            }
            _ => {}
        }
    }
}

fn warn_if_short(generation: &Generation, args: &Args) {
    let tokens = generation.tokens.len();
    let problem = match (generation.finish, generation.overruled_at) {
        (Finish::StopString, _) => {
            Problem::new("a stop string ended the output where it doesn't match the grammar")
        }
        (Finish::Length, _) if args.output.max_tokens == Some(tokens) => {
            Problem::new(format!("the output was cut off after {tokens} tokens"))
                .with_hint("raise --max-tokens")
        }
        (Finish::Length, _) => Problem::new(format!(
            "the context is full, so the output was cut off after {tokens} tokens"
        ))
        .with_hint("raise --ctx-size"),
        (_, Some(offset)) => {
            let part = match generation.tool_calls[..] {
                [] => format!("from byte {offset} on, it is"),
                _ => "the tool calls are".into(),
            };
            Problem::new(format!(
                "tokens ran short, so the output was steered to a close: {part} not what the \
                 model would have written"
            ))
            .with_hint("raise --max-tokens or --ctx-size")
        }
        _ => return,
    };
    problem.show_warning();
}
