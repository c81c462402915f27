//! Both ends of a batch: the lines that are still to answer, and where their results go.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use tokenmask::Json;

use super::feed::{self, Feed, Line};
use super::journal::Journal;
use crate::generate::Interrupt;
use crate::generate::ending::Ending;
use crate::input::name_of;
use crate::report::{Answer, Failure, Problem, note};

pub struct Progress {
    name: String,
    pub feed: Feed,
    journal: Option<Journal>,
    /// How many requests the input has, and how many of them are unanswered, if it is a file.
    pub counts: Option<(usize, usize)>,
    /// How many lines have come so far, and how many of those an earlier run has answered.
    read: usize,
    skipped: usize,
    endings: BTreeMap<Ending, usize>,
    bar: ProgressBar,
    warned: HashSet<String>,
}

impl Progress {
    /// A file is read through once, so that its faults show before the model is loaded.
    pub fn open(
        input: &Path,
        journal: impl FnOnce() -> Result<Option<Journal>, Problem>,
    ) -> Result<Self, Problem> {
        let (name, feed, journal) = (name_of(input), Feed::open(input)?, journal()?);
        let counts = feed::is_file(input).then(|| count(input, journal.as_ref())).transpose()?;
        let bar = match counts {
            Some((0, _)) => return Err(no_requests(&name)),
            Some((total, left)) => bar(total, left),
            None => ProgressBar::no_length().with_style(style("{pos} requests")),
        };
        let (endings, warned) = Default::default();
        Ok(Self { name, feed, journal, counts, read: 0, skipped: 0, endings, bar, warned })
    }

    /// The next unanswered line, if it has come. `is_free_text` helps to count the others.
    pub fn next_line(
        &mut self,
        is_idle: bool,
        is_free_text: impl Fn(&Line) -> bool,
    ) -> Option<Line> {
        loop {
            let line = self.feed.next(is_idle)?;
            self.read += 1;
            match self.journal.as_ref().map_or(Ok(None), |journal| journal.find(&line)) {
                Ok(None) => return Some(line),
                Ok(Some(earlier)) => {
                    self.skipped += 1;
                    *self
                        .endings
                        .entry(Ending::of(&earlier, || is_free_text(&line)))
                        .or_default() += 1;
                }
                Err(fault) => self.feed.fail(fault),
            }
        }
    }

    /// Shows a warning, unless an earlier line has had the same.
    pub fn warn(&mut self, line: &Line, warning: &str) {
        if self.warned.insert(warning.into()) {
            let problem = Problem::new(format!("{}, line {}: {warning}", self.name, line.number));
            self.bar.suspend(|| problem.show_warning());
        }
    }

    pub fn write(&mut self, line: &Line, result: Json, ending: Ending) -> Result<(), Failure> {
        let result = super::joined([("line", line.number.into())], result);
        match &mut self.journal {
            // The next run does it again.
            Some(_) if result["finish"] == "cancelled" => return Ok(()),
            Some(journal) => journal.append(line, result)?,
            None => self.bar.suspend(|| writeln!(io::stdout(), "{result}"))?,
        }
        *self.endings.entry(ending).or_default() += 1;
        self.bar.inc(1);
        Ok(())
    }

    /// Shows the summary, which counts the results of earlier runs too.
    pub fn finish(self, interrupt: &Interrupt) -> Result<Answer, Failure> {
        self.bar.finish_and_clear();
        if let Some(fault) = self.feed.fault {
            return Err(fault.into());
        }
        let total = self.counts.map_or(0, |(total, _)| total).max(self.read);
        if self.feed.has_ended() {
            self.journal.iter().try_for_each(|journal| journal.check_all_found(self.skipped))?;
            if total == 0 {
                return Err(no_requests(&self.name).into());
            }
        }
        let [complete, at_limit, overruled] =
            [Ending::Complete, Ending::AtLimit, Ending::Overruled]
                .map(|ending| self.endings.get(&ending).copied().unwrap_or(0));
        note(format!("{complete} of {total} requests gave a complete output"));
        let cut = format!("the free text of {at_limit} of {total} requests was cut off");
        let changed = format!(
            "{overruled} of {total} requests were overruled: from `overruled_at` on, the output is \
             valid, but not what the model would have written"
        );
        let hint = "raise --max-tokens or --ctx-size";
        if at_limit > 0 {
            Problem::new(cut).with_hint(hint).show_warning();
        }
        if overruled > 0 {
            Problem::new(changed)
                .with_hint(format!("{hint}, unless `overruled_by` names a value"))
                .show_warning();
        }
        interrupt.check()?;
        Ok((complete + at_limit == total).into())
    }
}

/// A bar for the requests that are `left`. If that is not all of them, this says so first.
pub fn bar(total: usize, left: usize) -> ProgressBar {
    if left < total {
        note(format!("{} of {total} requests have their results already", total - left));
    }
    ProgressBar::new(left as u64).with_style(style("{wide_bar} {pos}/{len} requests, {eta} left"))
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).expect("the template is valid")
}

/// How many requests a file has, and how many of them are unanswered.
fn count(input: &Path, journal: Option<&Journal>) -> Result<(usize, usize), Problem> {
    let (mut total, mut answered) = (0, 0);
    for line in feed::lines(input)? {
        let line = line?;
        total += 1;
        answered += journal.map_or(Ok(None), |journal| journal.find(&line))?.iter().count();
    }
    journal.iter().try_for_each(|journal| journal.check_all_found(answered))?;
    Ok((total, total - answered))
}

fn no_requests(name: &str) -> Problem {
    Problem::new(format!("{name} has no requests"))
}
