//! `tokenmask eval`
//!
//! A *case* is a request with its expected answer, and a *task* is a group of cases. [`run`](mod@run) gives each
//! case an [`Outcome`], which is one line of a results file. All that follows works on outcomes alone, so it
//! needs no model: [`score`] marks one, [`summary`] and [`compare`] add them up, and [`show`] makes the tables.

mod answer;
mod args;
mod cases;
mod compare;
mod decide;
mod outcome;
mod quote;
mod run;
mod score;
mod show;
mod statistics;
mod summary;

use std::io::{self, Write};

use clap::ArgMatches;

pub use self::args::Args;
use self::args::ReportArgs;
use self::compare::Comparison;
use self::outcome::Outcome;
use self::summary::Summary;
use crate::input;
use crate::report::{Answer, Failure, Problem, printable};

/// `matches` is the whole command line, from which the results record their flags.
pub fn run(args: Args, matches: &ArgMatches) -> Result<Answer, Failure> {
    let Args { file, subset, report, running } = args;
    let files = [Some(&file), report.compare.as_ref()].into_iter().flatten();
    input::check_one_stdin(files.map(|path| &**path).chain(running.files()))?;
    let other = report.compare.as_deref().map(outcome::read).transpose()?;

    let way = running.way;
    let (mut outcomes, interrupt) = match running.into_batch() {
        Some(batch) => run::run(&file, &subset, &batch, way, matches)?,
        None => {
            args::check_nothing_needs_a_model(matches)?;
            (subset.select(outcome::read(&file)?, |outcome| &outcome.label)?, None)
        }
    };
    // The intervals depend on the order, and requests end in any order.
    outcomes.sort_by_key(|outcome| outcome.label.line);

    // After Ctrl-C, the report is on the cases that have ended.
    let shown =
        if outcomes.is_empty() { Ok(()) } else { print(&outcomes, other.as_deref(), &report) };
    interrupt.map_or(Ok(()), |interrupt| interrupt.check()).and(shown)?;
    Ok(outcomes.iter().all(|outcome| outcome.error().is_none()).into())
}

/// `other` has the outcomes of `--compare`.
fn print(
    outcomes: &[Outcome],
    other: Option<&[Outcome]>,
    args: &ReportArgs,
) -> Result<(), Failure> {
    let mut summary = Summary::of(outcomes, args.mistakes);
    summary.comparison = other.and_then(|other| Comparison::of(outcomes, other, args.mistakes));
    let text = if args.json {
        serde_json::to_string(&summary).map_err(io::Error::from)?
    } else {
        printable(&show::report(&summary))
    };
    writeln!(io::stdout(), "{text}")?;
    if let (Some(path), None) = (&args.compare, &summary.comparison) {
        let message = format!("{} has none of these cases", input::name_of(path));
        let hint = "two cases are the same if their `task`, `name` and `expected` are";
        return Err(Problem::new(message).with_hint(hint).into());
    }
    Ok(())
}
