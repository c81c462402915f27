//! `tokenmask check`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use tokenmask::testing::{lint, lint_vocabulary};
use tokenmask::{ErrorKind, Matcher, Vocabulary, Warning};

use crate::input;
use crate::load::tools::{Subject, SubjectArgs};
use crate::report::{Answer, Failure, Problem, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammars' files, or - for stdin
    #[arg(required_unless_present = "tools", value_name = "GRAMMAR")]
    grammars: Vec<PathBuf>,
    /// Print one JSON object for each file, with its error and its warnings
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

/// What was found in one file, short of an error.
#[derive(Default)]
struct Findings {
    /// How many of the warnings count in the verdict. A remark on what wasn't checked doesn't.
    count: usize,
    warnings: Vec<Problem>,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let tools = args.subject.calls.tools.as_deref();
    let mut grammars: Vec<_> = args.grammars.iter().map(|path| Some(&**path)).collect();
    if grammars.is_empty() {
        grammars.push(None);
    }
    // The tools are read anew with each grammar.
    input::check_one_stdin(grammars.iter().flat_map(|&grammar| [grammar, tools]).flatten())?;

    let mut status = 0;
    for grammar in grammars {
        let mut findings = Findings::default();
        let error = check(args, grammar, &mut findings).err();
        let name = grammar.or(tools).map(input::name_of).unwrap_or_default();
        if let Some(error) = &error {
            error.show_error();
            status = status.max(error.status());
        }
        if args.json {
            let line = json!({
                "file": name,
                "ok": error.is_none(),
                "error": error.as_ref().map(Problem::to_json),
                "warnings": findings.warnings.iter().map(Problem::to_json).collect::<Vec<_>>(),
            });
            writeln!(io::stdout(), "{line}")?;
        } else if error.is_none() {
            let verdict = match findings.count {
                0 => "ok".to_owned(),
                1 => "ok, with 1 warning".to_owned(),
                count => format!("ok, with {count} warnings"),
            };
            // One grammar with tools goes by the name of the tools' file.
            let name = tools.filter(|_| args.grammars.len() == 1).map_or(name, input::name_of);
            writeln!(io::stdout(), "{}: {verdict}", printable(&name))?;
        }
    }
    if status == 0 { Ok(Answer::Yes) } else { Err(Failure::Shown(status)) }
}

fn check(args: &Args, grammar: Option<&Path>, findings: &mut Findings) -> Result<(), Problem> {
    let compile = &args.subject.options.compile;
    let Subject { mut loaded, tools, vocabulary } = args.subject.load(grammar)?;
    let problem = |error| Problem::from_error(&loaded.source, &error);
    let warning = |one: &Warning| Problem::in_source(&loaded.source, one.place(), one.message());
    // Loading has shown these.
    findings.warnings.extend(loaded.grammar.warnings().iter().map(warning));

    // The rules around tools are ours, so their author has nothing to mend there.
    let mut lints =
        if tools.is_some() { Vec::new() } else { lint(&loaded.grammar).map_err(problem)? };
    if let Some(vocabulary) = &vocabulary {
        if let Some((tools, format)) = &tools {
            loaded.grammar =
                compile.builder()?.tools(tools, format, vocabulary).map_err(problem)?;
        }
        lints.extend(lint_vocabulary(&loaded.grammar, vocabulary).map_err(problem)?);
    }
    findings.warnings.extend(lints.iter().map(warning).inspect(Problem::show_warning));
    findings.count = lints.len() + loaded.grammar.warnings().len();

    let bytes = Vocabulary::bytes();
    let builder = Matcher::builder(vocabulary.as_ref().unwrap_or(&bytes), &loaded.grammar);
    match builder.engine(compile.engine()).build() {
        Err(error) if error.kind() == ErrorKind::Vocabulary && vocabulary.is_none() => {
            let message = "the tokens that it names are checked only with --model";
            let remark = Problem::in_source(&loaded.source, error.place(), message);
            remark.show_warning();
            findings.warnings.push(remark);
        }
        Err(error) if loaded.grammar.needs_source() => {
            let message = "its quotes are checked only with --source";
            let remark = Problem::in_source(&loaded.source, error.place(), message);
            remark.show_warning();
            findings.warnings.push(remark);
        }
        matcher => _ = matcher.map_err(problem)?.compute_mask().map_err(problem)?,
    }
    Ok(())
}
