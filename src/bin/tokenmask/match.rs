//! `tokenmask match`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::Value;
use tokenmask::Vocabulary;
use tokenmask::testing::find_mismatch;

use crate::input::{self, Source};
use crate::load::tools::SubjectArgs;
use crate::report::{Answer, Failure, Problem, note, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin; with --tools it may be left out
    #[arg(required_unless_present = "tools")]
    grammar: Option<PathBuf>,
    /// The text, matched byte for byte [default: -]
    file: Option<PathBuf>,
    /// Leave out the text's last line end, which `echo` and editors add
    #[arg(long)]
    chomp: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let tools = args.subject.calls.tools.as_deref();
    let (grammar, file) = match (args.grammar.as_deref(), args.file.as_deref()) {
        (only, None) if tools.is_some() => (None, only),
        both => both,
    };
    let file = file.unwrap_or(Path::new("-"));
    input::check_one_stdin([grammar, tools, Some(file)].into_iter().flatten())?;
    args.subject.check_model_is_used()?;
    let subject = args.subject.load(grammar)?;
    let mut matcher = subject.loaded.matcher(&Vocabulary::bytes())?;
    let bytes = input::read_bytes(file)?;
    let chomped = bytes.strip_suffix(b"\r\n").or(bytes.strip_suffix(b"\n")).unwrap_or(&bytes);
    let text = if args.chomp { chomped } else { &bytes };

    let Some(mismatch) = find_mismatch(&mut matcher, text)? else {
        writeln!(io::stdout(), "match")?;
        // Free text matches too, so only this shows whether the text was taken for calls.
        if let Some((tools, format)) = &subject.tools {
            let (text, calls) = tools.parse(format, &String::from_utf8_lossy(text))?;
            let calls = serde_json::to_string(&calls).map_err(Problem::new)?;
            note(printable(&format!("{{\"text\":{},\"tool_calls\":{calls}}}", Value::from(text))));
        }
        return Ok(Answer::Yes);
    };
    writeln!(io::stdout(), "mismatch at {}: {mismatch}", mismatch.place())?;
    let name = input::name_of(file);
    let source = Source { name, text: String::from_utf8_lossy(text).into_owned() };
    let mut problem =
        Problem::in_source(&source, Some(mismatch.place()), "the text does not match");
    if text != chomped && find_mismatch(&mut matcher, chomped)?.is_none() {
        problem = problem.with_hint("it matches without its last line end; pass --chomp");
    }
    problem.show_error();
    Ok(Answer::No)
}
