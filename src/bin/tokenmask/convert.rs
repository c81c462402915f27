//! `tokenmask convert`

use std::io::{self, Write};
use std::path::PathBuf;

use clap::ValueEnum;

use crate::load::GrammarArgs;
use crate::report::{Answer, Failure, Problem};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    grammar: PathBuf,
    /// The language to write
    #[arg(long, value_enum, ignore_case = true)]
    to: Target,
    /// Loosen what that language can't express, and list it, instead of refusing
    #[arg(long)]
    lossy: bool,
    #[command(flatten)]
    options: GrammarArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Target {
    /// For stock llama.cpp
    Gbnf,
    /// For llguidance
    Lark,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let loaded = args.options.load(&args.grammar)?;
    let exact = |text| (text, Vec::new());
    let exported = match (args.to, args.lossy) {
        (Target::Gbnf, false) => loaded.grammar.to_gbnf().map(exact),
        (Target::Lark, false) => loaded.grammar.to_lark().map(exact),
        (Target::Gbnf, true) => loaded.grammar.to_gbnf_lossy(),
        (Target::Lark, true) => loaded.grammar.to_lark_lossy(),
    };
    let (text, losses) = exported.map_err(|error| {
        let problem = Problem::from_error(&loaded.source, &error);
        match error.hint().and_then(|hint| hint.strip_prefix("in a lossy export")) {
            Some(loss) => problem.with_hint(format!("with `--lossy`{loss}")),
            None => problem,
        }
    })?;
    for loss in &losses {
        Problem::in_source(&loaded.source, loss.place(), loss.message()).show_warning();
    }
    io::stdout().write_all(text.as_bytes())?;
    Ok(Answer::Yes)
}
