//! The `tokenmask` command. Each subcommand has a file of its own.

mod check;
mod convert;
mod coverage;
#[cfg(feature = "llama")]
mod generate;
mod input;
mod load;
mod r#match;
mod report;
mod sample;
mod schema;
mod test;
mod tools;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use report::{Answer, Failure};

/// serde_json parses and drops a value by recursion. This holds `input::MAX_JSON_DEPTH` levels.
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
    #[command(mut_arg("numbers", |numbers| numbers.default_value("plain")))]
    Generate(Box<generate::Args>),
    /// Compile a grammar, and report its faults
    Check(check::Args),
    /// Match a text against a grammar, and show where it departs
    Match(r#match::Args),
    /// Run a file of grammars, each with texts that must and must not match
    Test(test::Args),
    /// Print random texts that a grammar matches
    Sample(sample::Args),
    /// Write a grammar as GBNF or Lark, for other engines
    Convert(convert::Args),
}

fn run(command: Command) -> Result<Answer, Failure> {
    match command {
        #[cfg(feature = "llama")]
        Command::Generate(args) => generate::run(*args),
        Command::Check(args) => check::run(&args),
        Command::Match(args) => r#match::run(&args),
        Command::Test(args) => test::run(&args),
        Command::Sample(args) => sample::run(&args),
        Command::Convert(args) => convert::run(&args),
    }
}

fn main() -> ExitCode {
    let command = Cli::parse().command;
    report::exit_code(stacker::grow(STACK_BYTES, || run(command)))
}
