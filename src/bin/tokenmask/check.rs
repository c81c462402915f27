//! `tokenmask check`

use std::io::{self, Write};
use std::path::PathBuf;

use tokenmask::Vocabulary;

use crate::load::GrammarArgs;
use crate::report::{Answer, Failure, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    grammar: PathBuf,
    #[command(flatten)]
    options: GrammarArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let loaded = args.options.load(&args.grammar)?;
    loaded.matcher(&Vocabulary::bytes())?.compute_mask()?;
    writeln!(io::stdout(), "{}: ok", printable(&loaded.source.name))?;
    Ok(Answer::Yes)
}
