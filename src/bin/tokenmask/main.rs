//! The `tokenmask` command. Each subcommand has a file of its own.

mod check;
mod convert;
mod diff;
#[cfg(feature = "llama")]
mod eval;
#[cfg(feature = "llama")]
mod generate;
#[cfg(feature = "hub")]
mod hub;
mod input;
mod load;
mod r#match;
#[cfg(feature = "playground")]
mod playground;
mod report;
mod sample;
#[cfg(feature = "serve")]
mod serve;
mod test;

use std::io::{self, Write};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use clap_complete::Shell;

use report::{Answer, Failure};

/// A `serde_json::Value` is dropped by recursion. This holds the deepest that `Json::parse` reads.
const STACK_BYTES: usize = 128 << 20;

/// Constrained decoding with JSON Schema, GBNF, Lark and regular expressions.
#[derive(Parser)]
#[command(
    version,
    args_override_self = true,
    after_help = "Exit status: 0 yes, 1 no, 2 bad usage or bad input."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Generate text that follows a grammar
    #[cfg(feature = "llama")]
    Generate(Box<generate::Args>),
    /// Serve a model over OpenAI's API
    #[cfg(feature = "serve")]
    Serve(Box<serve::Args>),
    /// Score a model on requests that have expected answers
    #[cfg(feature = "llama")]
    Eval(Box<eval::Args>),
    /// Compile grammars, and report their faults
    Check(check::Args),
    /// Match a text against a grammar, and show where it departs
    Match(r#match::Args),
    /// Run a file of grammars, each with texts that must and must not match
    Test(test::Args),
    /// Print random texts that a grammar matches
    Sample(sample::Args),
    /// Compare what two grammars accept, and show a text for each difference
    Diff(diff::Args),
    /// Write a grammar as GBNF or Lark, for other engines
    Convert(convert::Args),
    /// Open a page on which to write, see and try a grammar
    #[cfg(feature = "playground")]
    Playground(Box<playground::Args>),
    /// Print a script that completes commands and flags in a shell
    Completions { shell: Shell },
}

fn run(command: Command) -> Result<Answer, Failure> {
    match command {
        #[cfg(feature = "llama")]
        Command::Generate(args) => generate::run(*args, &Cli::command().get_matches()),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::run(*args),
        #[cfg(feature = "llama")]
        Command::Eval(args) => eval::run(*args, &Cli::command().get_matches()),
        Command::Check(args) => check::run(&args),
        Command::Match(args) => r#match::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Sample(args) => sample::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Convert(args) => convert::run(&args),
        #[cfg(feature = "playground")]
        Command::Playground(args) => playground::run(*args),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "tokenmask", &mut script);
            io::stdout().write_all(&script)?;
            Ok(Answer::Yes)
        }
    }
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    report::exit_code(stacker::grow(STACK_BYTES, || run(command)))
}
