//! Both ends of a batch: the lines that are still to answer, and where their results go.

use std::collections::HashSet;
use std::io::{self, Write};
use std::path::Path;

use indicatif::{ProgressBar, ProgressStyle};
use tokenmask::Warning;

use super::feed::{self, Feed, Line};
use super::journal::{Journal, checksum};
use super::tally::{Ending, Tally};
use crate::generate::Interrupt;
use crate::generate::show::Output;
use crate::input::name_of;
use crate::report::{Answer, Failure, Problem, note};

pub struct Job {
    name: String,
    feed: Feed,
    journal: Option<Journal>,
    /// How many requests the input has, and how many of them are unanswered, if it is a file.
    counts: Option<(usize, usize)>,
    /// How many lines have come so far, and how many of those an earlier run has answered.
    read: usize,
    skipped: usize,
    tally: Tally,
    progress: ProgressBar,
    warned: HashSet<String>,
}

impl Job {
    /// A file is read through once, so that its faults show before the model is loaded.
    pub fn open(input: &Path, output: Option<&Path>, shown: &[Warning]) -> Result<Self, Problem> {
        let (name, feed, mut tally) = (name_of(input), Feed::open(input)?, Tally::default());
        let journal = output.map(|path| Journal::open(path, &mut tally)).transpose()?;
        let counts = feed::is_file(input).then(|| count(input, journal.as_ref())).transpose()?;
        let (progress, template) = match counts {
            Some((0, _)) => return Err(no_requests(&name)),
            Some((total, left)) => {
                if left < total {
                    note(format!(
                        "{} of {total} requests have their results already",
                        total - left
                    ));
                }
                (ProgressBar::new(left as u64), "{wide_bar} {pos}/{len} requests, {eta} left")
            }
            None => (ProgressBar::no_length(), "{pos} requests"),
        };
        progress.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
        let warned = shown.iter().map(Warning::to_string).collect();
        Ok(Self { name, feed, journal, counts, read: 0, skipped: 0, tally, progress, warned })
    }

    /// How many requests are to be run, if that is known.
    pub fn left(&self) -> Option<usize> {
        self.counts.map(|(_, left)| left)
    }

    pub fn has_ended(&self) -> bool {
        self.feed.has_ended()
    }

    /// The next unanswered line, if it has come.
    pub fn next_line(&mut self, is_idle: bool) -> Option<Line> {
        loop {
            let line = self.feed.next(is_idle)?;
            self.read += 1;
            match self.journal.as_ref().map_or(Ok(false), |journal| journal.has(&line)) {
                Ok(false) => return Some(line),
                Ok(true) => self.skipped += 1,
                Err(fault) => self.feed.fail(fault),
            }
        }
    }

    /// Shows a warning about one line's own grammar or tools.
    pub fn warn_at(&mut self, line: &Line, warning: impl ToString) {
        let warning = warning.to_string();
        let problem = Problem::new(format!("{}, line {}: {warning}", self.name, line.number));
        self.progress.suspend(|| problem.show_warning());
        self.warned.insert(warning);
    }

    /// A result repeats the warnings of its tools, beside those that depend on their format.
    pub fn warn_once(&mut self, warning: &Warning) {
        if self.warned.insert(warning.to_string()) {
            self.progress.suspend(|| Problem::new(warning).show_warning());
        }
    }

    pub fn write(&mut self, line: &Line, output: &Output) -> Result<(), Failure> {
        let finish = output.get::<String>("finish");
        let mut first = vec![("line", line.number.to_string())];
        match &mut self.journal {
            // The next run does it again.
            Some(_) if finish.as_deref() == Some("cancelled") => return Ok(()),
            Some(journal) => {
                first.push(("checksum", checksum(line).to_string()));
                journal.append(&output.after(first).to_string())?;
            }
            None => self.progress.suspend(|| writeln!(io::stdout(), "{}", output.after(first)))?,
        }
        self.tally.count(Ending::new(finish.as_deref(), output.get("overruled_at")));
        self.progress.inc(1);
        Ok(())
    }

    /// Shows the summary, which counts the results of earlier runs too.
    pub fn finish(self, interrupt: &Interrupt) -> Result<Answer, Failure> {
        self.progress.finish_and_clear();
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
        self.tally.show(total.max(self.tally.valid()));
        interrupt.check()?;
        Ok((self.tally.valid() == total).into())
    }
}

/// How many requests a file has, and how many of them are unanswered.
fn count(input: &Path, journal: Option<&Journal>) -> Result<(usize, usize), Problem> {
    let (mut total, mut answered) = (0, 0);
    for line in feed::lines(input)? {
        let line = line?;
        total += 1;
        answered += usize::from(journal.map_or(Ok(false), |journal| journal.has(&line))?);
    }
    journal.iter().try_for_each(|journal| journal.check_all_found(answered))?;
    Ok((total, total - answered))
}

fn no_requests(name: &str) -> Problem {
    Problem::new(format!("{name} has no requests"))
}
