//! `tokenmask generate --batch`

mod feed;
mod job;
mod journal;
mod line;
mod openai_line;
mod tally;

use std::collections::HashMap;
use std::path::Path;

use tokenmask::llama::{Event, Generation, Generator, Model, Request};

use self::feed::Line;
use self::job::Job;
use self::openai_line::Exchange;
use super::Interrupt;
use super::args::Args;
use super::show::{Output, Shape};
use super::task::Task;
use crate::openai::Setup;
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
    let setup = openai_line::setup(args, &model)?;
    let run = Run { args, task, model: &model, setup, interrupt: &interrupt };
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
    /// For lines in OpenAI's form.
    setup: Setup,
    interrupt: &'a Interrupt,
}

/// What it takes to write the result of a running line.
enum Pending {
    Own(Shape),
    OpenAi(Box<Exchange>),
}

impl Run<'_> {
    fn generate(&self, generator: &mut Generator, job: &mut Job) -> Result<(), Failure> {
        let mut batch = generator.batch([]);
        // Each running request's line number and choice, and each running line by its number.
        let (mut running, mut lines) = (HashMap::new(), HashMap::new());
        while !running.is_empty() || !job.has_ended() && !self.interrupt.is_set() {
            if self.interrupt.is_set() {
                running.keys().for_each(|&index| batch.cancel(index));
            }
            // Lines are compiled as slots come free.
            while running.len() < self.args.decoding.parallel
                && !self.interrupt.is_set()
                && let Some(line) = job.next_line(running.is_empty())
            {
                match self.begin(&line, job) {
                    Ok((pending, requests)) => {
                        for (choice, request) in requests.into_iter().enumerate() {
                            running.insert(batch.push(request), (line.number, choice));
                        }
                        lines.insert(line.number, (line, pending));
                    }
                    Err(refusal) => job.write(&line, &refusal)?,
                }
            }
            if let Some((index, Event::Done(result))) = batch.next()
                && let Some((number, choice)) = running.remove(&index)
                && let Some((line, pending)) = lines.get_mut(&number)
                && let Some(output) = self.end(line, pending, (choice, result), job)
            {
                job.write(line, &output)?;
                lines.remove(&number);
            }
        }
        Ok(())
    }

    /// Gives a line's requests, or else its result.
    fn begin(&self, line: &Line, job: &mut Job) -> Result<(Pending, Vec<Request>), Output> {
        if openai_line::is_one(&line.text) {
            let (exchange, requests) = openai_line::read(&line.text, self.args, &self.setup)?;
            exchange.warnings().iter().for_each(|warning| job.warn_at(line, warning));
            return Ok((Pending::OpenAi(exchange.into()), requests));
        }
        match line::read(&line.text, self, |warning| job.warn_at(line, warning)) {
            Ok((request, shape)) => Ok((Pending::Own(shape), vec![request])),
            Err(problem) => Err(line::result(&line.text, Err(problem))),
        }
    }

    /// Takes the result of one of a line's requests. After the last, it gives the line's.
    fn end(
        &self,
        line: &Line,
        pending: &mut Pending,
        (choice, result): (usize, tokenmask::Result<Generation>),
        job: &mut Job,
    ) -> Option<Output> {
        match pending {
            Pending::OpenAi(exchange) => exchange.add(choice, result, &line.text),
            Pending::Own(shape) => {
                let output = result.map_err(Problem::from).map(|generation| {
                    generation.warnings.iter().for_each(|warning| job.warn_once(warning));
                    Output::of(&generation, self.model.vocabulary(), *shape)
                });
                Some(line::result(&line.text, output))
            }
        }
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
