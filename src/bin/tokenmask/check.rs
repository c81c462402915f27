//! `tokenmask check`

use std::io::{self, Write};
use std::path::PathBuf;

use tokenmask::testing::{lint, lint_vocabulary};
use tokenmask::{ErrorKind, Matcher, Vocabulary};

use crate::input;
use crate::report::{Answer, Failure, Problem, printable};
use crate::tools::{Subject, SubjectArgs};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    #[arg(required_unless_present = "tools")]
    grammar: Option<PathBuf>,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    input::check_one_stdin(
        args.grammar.iter().chain(&args.subject.calls.tools).map(|path| &**path),
    )?;
    let compile = &args.subject.options.compile;
    let Subject { mut loaded, tools, vocabulary } = args.subject.load(args.grammar.as_deref())?;
    let problem = |error| Problem::from_error(&loaded.source, &error);
    // The rules around tools are ours, so their author has nothing to mend there.
    let mut findings =
        if tools.is_some() { Vec::new() } else { lint(&loaded.grammar).map_err(problem)? };
    if let Some(vocabulary) = &vocabulary {
        if let Some((tools, format)) = &tools {
            loaded.grammar =
                compile.builder()?.tools(tools, format, vocabulary).map_err(problem)?;
        }
        findings.extend(lint_vocabulary(&loaded.grammar, vocabulary).map_err(problem)?);
    }
    for finding in &findings {
        Problem::in_source(&loaded.source, finding.place(), finding.message()).show_warning();
    }

    let bytes = Vocabulary::bytes();
    let builder = Matcher::builder(vocabulary.as_ref().unwrap_or(&bytes), &loaded.grammar);
    match builder.engine(compile.engine()).build() {
        Err(error) if error.kind() == ErrorKind::Vocabulary && vocabulary.is_none() => {
            let message = "the tokens that it names are checked only with --model";
            Problem::in_source(&loaded.source, error.place(), message).show_warning();
        }
        matcher => _ = matcher.map_err(problem)?.compute_mask().map_err(problem)?,
    }
    let verdict = match findings.len() + loaded.grammar.warnings().len() {
        0 => "ok".to_owned(),
        1 => "ok, with 1 warning".to_owned(),
        count => format!("ok, with {count} warnings"),
    };
    writeln!(io::stdout(), "{}: {verdict}", printable(&loaded.source.name))?;
    Ok(Answer::Yes)
}
