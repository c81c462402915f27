//! `tokenmask match`

use std::io::{self, Write};
use std::path::PathBuf;

use tokenmask::Vocabulary;
use tokenmask::testing::find_mismatch;

use crate::input::{self, Source};
use crate::load::GrammarArgs;
use crate::report::{Answer, Failure, Problem};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    grammar: PathBuf,
    /// The text, matched byte for byte
    #[arg(default_value = "-")]
    file: PathBuf,
    /// Leave out the text's last line end, which `echo` and editors add
    #[arg(long)]
    chomp: bool,
    #[command(flatten)]
    options: GrammarArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    input::check_one_stdin([&*args.grammar, &*args.file])?;
    let mut matcher = args.options.load(&args.grammar)?.matcher(&Vocabulary::bytes())?;
    let bytes = input::read_bytes(&args.file)?;
    let chomped = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(&bytes);
    let text = if args.chomp { chomped } else { &bytes };

    let Some(mismatch) = find_mismatch(&mut matcher, text)? else {
        writeln!(io::stdout(), "match")?;
        return Ok(Answer::Yes);
    };
    writeln!(io::stdout(), "mismatch at {}: {mismatch}", mismatch.place())?;
    let name = input::name_of(&args.file);
    let source = Source { name, text: String::from_utf8_lossy(text).into_owned() };
    let mut problem =
        Problem::in_source(&source, Some(mismatch.place()), "the text does not match");
    if text != chomped && find_mismatch(&mut matcher, chomped)?.is_none() {
        problem = problem.with_hint("it matches without its last line end; pass --chomp");
    }
    problem.show_error();
    Ok(Answer::No)
}
