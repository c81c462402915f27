//! `tokenmask generate --batch`

mod feed;
mod job;
mod journal;
mod line;
mod tally;

use std::collections::HashMap;
use std::path::Path;

use tokenmask::llama::{Event, Generator, Model};

use self::job::Job;
use super::Interrupt;
use super::args::Args;
use super::show::Output;
use super::task::Task;
use crate::report::{Answer, Failure, Problem};

pub fn run(args: &Args, task: &Task, input: &Path) -> Result<Answer, Failure> {
    let mut job = Job::open(input, args.results.as_deref(), &task.shown_warnings(args)?)?;
    if job.left() == Some(0) {
        while job.next_line(true).is_some() {}
        return job.finish(&Interrupt::watch()?);
    }
    let model = args.runtime.load_model()?;
    let parallel = if args.output.probabilities { 1 } else { args.decoding.parallel };
    let mut generator = args.generator(&model, parallel.min(job.left().unwrap_or(usize::MAX)))?;
    let interrupt = Interrupt::watch()?;
    let run = Run { args, task, model: &model, interrupt: &interrupt };
    if args.output.probabilities {
        run.score(&mut generator, &mut job)?;
    } else {
        run.generate(&mut generator, &mut job)?;
    }
    job.finish(&interrupt)
}

struct Run<'a> {
    args: &'a Args,
    task: &'a Task,
    model: &'a Model,
    interrupt: &'a Interrupt,
}

impl Run<'_> {
    fn generate(&self, generator: &mut Generator, job: &mut Job) -> Result<(), Failure> {
        let (mut batch, mut running) = (generator.batch([]), HashMap::new());
        while !running.is_empty() || !job.has_ended() && !self.interrupt.is_set() {
            if self.interrupt.is_set() {
                running.keys().for_each(|&index| batch.cancel(index));
            }
            // Lines are compiled as slots come free.
            while running.len() < self.args.decoding.parallel
                && !self.interrupt.is_set()
                && let Some(line) = job.next_line(running.is_empty())
            {
                match line::read(&line.text, self, |warning| job.warn_at(&line, warning)) {
                    Ok((request, shape)) => _ = running.insert(batch.push(request), (line, shape)),
                    Err(problem) => job.write(&line, &line::result(&line.text, Err(problem)))?,
                }
            }
            if let Some((index, Event::Done(result))) = batch.next()
                && let Some((line, shape)) = running.remove(&index)
            {
                let output = result.map_err(Problem::from).map(|generation| {
                    generation.warnings.iter().for_each(|warning| job.warn_once(warning));
                    Output::of(&generation, self.model.vocabulary(), shape)
                });
                job.write(&line, &line::result(&line.text, output))?;
            }
        }
        Ok(())
    }

    fn score(&self, generator: &mut Generator, job: &mut Job) -> Result<(), Failure> {
        while !job.has_ended() && !self.interrupt.is_set() {
            let Some(line) = job.next_line(true) else { continue };
            let request = line::read(&line.text, self, |warning| job.warn_at(&line, warning));
            let output =
                request.and_then(|(request, _)| super::score(generator, request, self.args));
            job.write(&line, &line::result(&line.text, output))?;
        }
        Ok(())
    }
}
