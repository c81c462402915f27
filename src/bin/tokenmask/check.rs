//! `tokenmask check`

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use tokenmask::testing::{lint, lint_vocabulary};
use tokenmask::{ErrorKind, Matcher, Vocabulary};

use crate::load::GrammarArgs;
use crate::report::{Answer, Failure, Problem, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    grammar: PathBuf,
    /// Also check that this model's vocabulary can spell the grammar's text
    #[arg(long, value_name = "M.gguf")]
    model: Option<PathBuf>,
    #[command(flatten)]
    options: GrammarArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let loaded = args.options.load(&args.grammar)?;
    let problem = |error| Problem::from_error(&loaded.source, &error);
    let mut findings = lint(&loaded.grammar).map_err(problem)?;
    let vocabulary = args.model.as_deref().map(read_vocabulary).transpose()?;
    if let Some(vocabulary) = &vocabulary {
        findings.extend(lint_vocabulary(&loaded.grammar, vocabulary).map_err(problem)?);
    }
    for finding in &findings {
        Problem::in_source(&loaded.source, finding.place(), finding.message()).show_warning();
    }

    let bytes = Vocabulary::bytes();
    let builder = Matcher::builder(vocabulary.as_ref().unwrap_or(&bytes), &loaded.grammar);
    match builder.engine(args.options.compile.engine()).build() {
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

#[cfg(feature = "llama")]
fn read_vocabulary(model: &Path) -> Result<Vocabulary, Problem> {
    Ok(tokenmask::llama::Model::builder().vocabulary_only(true).load(model)?.vocabulary().clone())
}

#[cfg(not(feature = "llama"))]
fn read_vocabulary(_: &Path) -> Result<Vocabulary, Problem> {
    Err(Problem::new("--model needs a build with the `llama` feature"))
}
