//! `tokenmask test`

mod case_file;
mod coverage;

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::PathBuf;

use indicatif::ProgressBar;
use serde_json::json;
use tokenmask::testing::{Case, CaseReport, find_mismatch};
use tokenmask::{Engine, GrammarBuilder, Matcher, Vocabulary};

use self::case_file::{ReadCase, read_case};
use self::coverage::Coverage;
use crate::input::Source;
use crate::load::{CompileArgs, folder_of};
use crate::report::{Answer, Failure, Problem, note, printable};

const MAX_QUOTED_CHARS: usize = 100;

#[derive(clap::Args)]
pub struct Args {
    /// A file with one JSON case a line (.jsonl or .jsonl.gz), or - for stdin
    cases: PathBuf,
    /// Print one JSON object for each case
    #[arg(long)]
    json: bool,
    /// List every rule, alternative or part of a schema that no accepted text reaches [default: the
    /// first 20, and with --json none]
    #[arg(long)]
    coverage: bool,
    #[command(flatten)]
    options: CompileArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    let source = Source::read(&args.cases)?;
    let total = source.lines().count();
    if total == 0 {
        return Err(Problem::new(format!("{} has no cases", source.name)).into());
    }
    let engine = args.options.engine();
    let progress = ProgressBar::new(total as u64);
    let (mut names, mut passed) = (HashSet::new(), 0);
    let mut coverage = (args.coverage || !args.json).then(Coverage::default);

    for (number, line) in source.lines() {
        let warn = |message| {
            let problem = Problem::new(format!("{}, line {number}: {message}", source.name));
            progress.suspend(|| problem.show_warning());
        };
        let output = match read_case((number, line), folder_of(&args.cases), &args.options, warn) {
            Ok(ReadCase { case, builder, key }) => {
                if !names.insert(case.name.clone()) {
                    warn(format!("an earlier case is also named {:?}", case.name));
                }
                let report = case.run(&builder, engine);
                passed += usize::from(report.ok);
                let output = if args.json {
                    json_line(&case.name, &report, report.error.as_ref().map(describe))
                } else {
                    failure_lines(&case, &report, &builder, engine)
                };
                if let Some(coverage) = &mut coverage {
                    coverage.add(case, key, builder);
                }
                output
            }
            Err(bad) if args.json => json_line(&bad.name, &CaseReport::default(), Some(bad.error)),
            Err(bad) => format!("FAIL {}\n  {}\n", bad.name.escape_debug(), printable(&bad.error)),
        };
        if !output.is_empty() {
            progress.suspend(|| io::stdout().write_all(output.as_bytes()))?;
        }
        progress.inc(1);
    }

    progress.finish_and_clear();
    let gaps = coverage.map(|coverage| coverage.report(args.coverage)).unwrap_or_default();
    let summary = format!("{gaps}{passed} of {total} cases passed");
    if args.json {
        note(summary)
    } else {
        writeln!(io::stdout(), "{summary}")?
    }
    Ok((passed == total).into())
}

fn describe(error: &tokenmask::Error) -> String {
    Problem::from(error.clone()).to_string()
}

fn json_line(name: &str, report: &CaseReport, error: Option<String>) -> String {
    let line = json!({
        "name": name,
        "ok": report.ok,
        "error": error,
        "wrongly_rejected": report.wrongly_rejected,
        "wrongly_accepted": report.wrongly_accepted,
    });
    format!("{line}\n")
}

fn failure_lines(
    case: &Case,
    report: &CaseReport,
    builder: &GrammarBuilder,
    engine: Engine,
) -> String {
    if report.ok {
        return String::new();
    }
    let mut lines = vec![format!("FAIL {}", case.name.escape_debug())];
    match &report.error {
        Some(error) => lines.push(printable(&describe(error))),
        None if case.error => lines.push("the grammar must be refused, but it compiles".into()),
        None => {}
    }
    for &index in &report.wrongly_rejected {
        let text = &case.accept[index];
        let mismatch = case.grammar(builder).and_then(|grammar| {
            let mut matcher =
                Matcher::builder(&Vocabulary::bytes(), &grammar).engine(engine).build()?;
            find_mismatch(&mut matcher, text)
        });
        lines.push(format!("accept[{index}] is rejected: {}", quote(text)));
        if let Ok(Some(mismatch)) = mismatch {
            lines.push(format!("  at {}: {mismatch}", mismatch.place()));
        }
    }
    for &index in &report.wrongly_accepted {
        lines.push(format!("reject[{index}] is accepted: {}", quote(&case.reject[index])));
    }
    lines.join("\n  ") + "\n"
}

fn quote(text: &str) -> String {
    match text.char_indices().nth(MAX_QUOTED_CHARS) {
        Some((end, _)) => format!("{:?}…", &text[..end]),
        None => format!("{text:?}"),
    }
}
