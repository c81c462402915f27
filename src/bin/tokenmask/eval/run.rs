//! Runs the cases that have no result yet.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use clap::ArgMatches;
use indicatif::ProgressBar;
use tokenmask::api::{Form, Reader, Reply};
use tokenmask::llama::{Event, Finish, Generation, Generator, Request};
use tokenmask::{Json, ToolFormat, Tools};

use super::args::{Subset, Way};
use super::cases::{self, Case};
use super::decide::Split;
use super::outcome::Outcome;
use super::{answer, quote};
use crate::generate::batch::journal::Journal;
use crate::generate::batch::{fingerprint, progress};
use crate::generate::flags::Early;
use crate::generate::{Args, Interrupt};
use crate::input::name_of;
use crate::report::{Failure, Problem};

struct Run {
    file: String,
    reader: Reader,
    /// What reads the calls of a run with no mask. A run with one has none.
    unmasked: Option<CallReader>,
    decides: bool,
    journal: Option<Journal>,
    bar: ProgressBar,
    warned: HashSet<String>,
    outcomes: Vec<Outcome>,
}

struct CallReader {
    format: Option<ToolFormat>,
    /// Those of `--tools`.
    tools: Option<Tools>,
}

/// A case that is running. The server's reply says which results are errors, and our own writes the others.
struct OpenCase {
    case: Case,
    servers: Reply,
    own: Reply,
    split: Option<Split>,
}

/// Gives the outcomes of the subset, with those of earlier runs. After Ctrl-C some are missing.
pub fn run(
    file: &Path,
    subset: &Subset,
    args: &Args,
    way: Way,
    matches: &ArgMatches,
) -> Result<(Vec<Outcome>, Option<Interrupt>), Failure> {
    let (early, limits) = (Early::read(args)?, args.grammar_options.compile.limits());
    let all = cases::read(file, &limits, args.calls.tools.is_some())?;
    let chosen = subset.select(all.iter().collect(), |case| &case.label)?;
    let chosen: HashSet<_> = chosen.iter().map(|case| case.label.line).collect();

    let (mut journal, mut outcomes) = (None, Vec::new());
    if let Some(path) = &args.results {
        // A file with such a name would be unpacked when it is read for a report.
        if path.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("gz")) {
            return Err(
                Problem::new("results are not packed, so their file can't be named .gz").into()
            );
        }
        let flags = fingerprint::of_run(args, matches, &early.files)?;
        outcomes = resume(journal.insert(Journal::open(path, flags)?), path, &all)?;
        outcomes.retain(|outcome| chosen.contains(&outcome.label.line));
    }
    let answered: HashSet<_> = outcomes.iter().map(|outcome| outcome.label.line).collect();
    let is_left = |line| chosen.contains(&line) && !answered.contains(&line);
    let mut left = Vec::from_iter(all.into_iter().filter(|case| is_left(case.label.line)));
    for case in left.iter_mut().filter(|_| way.quote) {
        quote::mark(&mut case.body, case.label.source.as_deref());
    }
    let bar = progress::bar(chosen.len(), left.len());
    if left.is_empty() {
        bar.finish_and_clear();
        return Ok((outcomes, None));
    }

    let model = args.runtime.load_model(false)?;
    let tools = early.files.iter().find(|(flag, _)| *flag == "tools");
    let format = args.calls.format(&limits)?;
    let unmasked = way.unconstrained.then(|| CallReader {
        format: format.or_else(|| model.tool_format().ok()),
        tools: tools.and_then(|(_, text)| text.parse().ok()),
    });
    let (reader, interrupt) = (early.into_reader(args, &model)?, Interrupt::watch()?);
    let parallel = args.decoding.parallel.min(left.len());
    let warned = HashSet::new();
    let mut run = Run {
        file: name_of(file),
        reader,
        unmasked,
        decides: way.decide,
        journal,
        bar,
        warned,
        outcomes,
    };
    run.generate(&mut args.generator(&model, parallel)?, left, parallel, &interrupt)?;
    run.bar.finish_and_clear();
    Ok((run.outcomes, Some(interrupt)))
}

/// The outcomes of earlier runs. Each must answer one of the file's cases, in the subset or not.
fn resume(journal: &mut Journal, path: &Path, all: &[Case]) -> Result<Vec<Outcome>, Problem> {
    let mut found = 0;
    for case in all {
        found += usize::from(journal.find(&case.line)?.is_some());
    }
    journal.check_all_found(found)?;
    journal.earlier_results()?.iter().map(|line| Outcome::parse(line, path)).collect()
}

impl Run {
    fn generate(
        &mut self,
        generator: &mut Generator,
        cases: Vec<Case>,
        parallel: usize,
        interrupt: &Interrupt,
    ) -> Result<(), Problem> {
        let (mut batch, mut cases, mut running) =
            (generator.batch([]), cases.into_iter(), HashMap::new());
        self.bar.reset_eta();
        self.bar.tick();
        loop {
            // Cases are compiled as slots come free.
            while running.len() < parallel
                && !interrupt.is_set()
                && let Some(case) = cases.next()
            {
                match self.read(&case) {
                    Ok((request, servers, own, split)) => {
                        running.insert(batch.push(request), OpenCase { case, servers, own, split });
                    }
                    Err(problem) => self.record(case, Err(problem))?,
                }
            }
            if running.is_empty() {
                return Ok(());
            } else if interrupt.is_set() {
                running.keys().for_each(|&index| batch.cancel(index));
            }
            if let Some((index, Event::Done(result))) = batch.next()
                && let Some(mut open) = running.remove(&index)
                && !result.as_ref().is_ok_and(|it| it.finish == Finish::Cancelled)
            {
                let result = self.close(&mut open, result);
                self.record(open.case, result)?;
            }
        }
    }

    /// The request as the server reads it, the server's reply, and a reply in our own form.
    fn read(&self, case: &Case) -> Result<(Request, Reply, Reply, Option<Split>), Problem> {
        let split = self.decides.then(|| Split::of(case)).transpose()?;
        let body = split.as_ref().map_or(&case.body, |split| &split.body);
        let (requests, servers) = self.reader.read(Form::Chat, body)?;
        let Ok([request]) = <[_; 1]>::try_from(requests) else {
            return Err(Problem::new("a case has one answer, so `n` must be 1"));
        };
        let (_, own) = self.reader.read(Form::Line, body)?;
        let request = split.iter().fold(request, |request, split| split.ask(request));
        Ok((request.constrain(self.unmasked.is_none()), servers, own, split))
    }

    /// The result in our own form.
    fn close(
        &mut self,
        OpenCase { case, servers, own, split }: &mut OpenCase,
        generation: tokenmask::Result<Generation>,
    ) -> Result<Json, Problem> {
        servers.end_choice(0, generation.clone())?;
        own.end_choice(0, generation.clone())?;
        for warning in servers.warnings.iter().filter(|&it| self.warned.insert(it.clone())) {
            let message = format!("{}, line {}: {warning}", self.file, case.line.number);
            self.bar.suspend(|| Problem::new(message).show_warning());
        }
        let mut result: Json = own.body().parse()?;
        if let Some(split) = split {
            split.add_answer(&generation?, &mut result)?;
        }
        if let Some(CallReader { format, tools }) = &self.unmasked
            && own.has_tools()
        {
            let tools = Tools::try_from(&case.body["tools"]).ok().or(tools.clone());
            result["tool_calls"] =
                answer::calls(&result, tools.as_ref().zip(format.as_ref())).into();
        }
        Ok(result)
    }

    fn record(&mut self, case: Case, result: Result<Json, Problem>) -> Result<(), Problem> {
        let result = result.unwrap_or_else(|error| Json::from_iter([("error", error.to_string())]));
        let outcome = Outcome::new(case.label, result);
        if let Some(journal) = &mut self.journal {
            journal.append(&case.line, outcome.to_json())?;
        }
        self.outcomes.push(outcome);
        self.bar.inc(1);
        Ok(())
    }
}
