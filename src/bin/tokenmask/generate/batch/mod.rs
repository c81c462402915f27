//! `tokenmask generate --batch`

mod envelope;
pub mod feed;
pub mod fingerprint;
pub mod journal;
pub mod progress;

use std::collections::HashMap;
use std::path::Path;

use clap::ArgMatches;
use tokenmask::Json;
use tokenmask::api::{Reader, Reply};
use tokenmask::llama::{Event, Generator, Request};

use self::envelope::Envelope;
use self::feed::Line;
use self::journal::Journal;
use self::progress::Progress;
use super::ending::Ending;
use super::flags::Early;
use super::{Args, Interrupt};
use crate::report::{Answer, Failure, Problem};

struct Run<'a> {
    args: &'a Args,
    reader: Reader,
    progress: Progress,
    interrupt: Interrupt,
}

/// A line that has been read, and has yet to get its result.
struct OpenLine {
    line: Line,
    envelope: Envelope,
    reply: Reply,
}

pub fn run(
    args: &Args,
    matches: &ArgMatches,
    early: Early,
    input: &Path,
) -> Result<Answer, Failure> {
    let journal = |path| Journal::open(path, fingerprint::of_run(args, matches, &early.files)?);
    let progress = Progress::open(input, || args.results.as_deref().map(journal).transpose())?;
    let model = args.runtime.load_model(args.print_prompt)?;
    let (reader, interrupt) = (early.into_reader(args, &model)?, Interrupt::watch()?);
    let left = progress.counts.map_or(usize::MAX, |(_, left)| left.max(1));
    let mut run = Run { args, reader, progress, interrupt };
    if args.print_prompt {
        run.answer_in_turn(|request| super::show_prompt(&request, &model))?;
    } else {
        run.generate(&mut args.generator(&model, args.decoding.parallel.min(left))?)?;
    }
    run.progress.finish(&run.interrupt)
}

impl Run<'_> {
    fn generate(&mut self, generator: &mut Generator) -> Result<(), Failure> {
        let mut batch = generator.batch([]);
        // Each running request's line number and choice, and each open line by its number.
        let (mut running, mut lines) = (HashMap::new(), HashMap::new());
        while !running.is_empty() || self.has_more() {
            if self.interrupt.is_set() {
                running.keys().for_each(|&index| batch.cancel(index));
            }
            // Lines are compiled as slots come free.
            while running.len() < self.args.decoding.parallel
                && let Some((open, requests)) = self.next(running.is_empty())?
            {
                for (choice, request) in requests.into_iter().enumerate() {
                    running.insert(batch.push(request), (open.line.number, choice));
                }
                lines.insert(open.line.number, open);
            }
            if let Some((index, Event::Done(result))) = batch.next()
                && let Some((number, choice)) = running.remove(&index)
                && let Some(OpenLine { line, envelope, reply }) = lines.get_mut(&number)
                && let Some((result, ending)) = match reply.end_choice(choice, result) {
                    Ok(()) => envelope.close(reply),
                    Err(error) => Some((envelope.failure(error), Ending::Failed)),
                }
            {
                self.progress.write(line, result, ending)?;
                lines.remove(&number);
            }
        }
        Ok(())
    }

    /// Answers one line at a time, by its first request.
    fn answer_in_turn(
        &mut self,
        mut answer: impl FnMut(Request) -> Result<Json, Problem>,
    ) -> Result<(), Failure> {
        while self.has_more() {
            let Some((open, mut requests)) = self.next(true)? else { continue };
            let fields = answer(requests.swap_remove(0));
            let ending = if fields.is_ok() { Ending::Complete } else { Ending::Failed };
            self.progress.write(&open.line, open.envelope.outcome(fields), ending)?;
        }
        Ok(())
    }

    fn has_more(&self) -> bool {
        !self.progress.feed.has_ended() && !self.interrupt.is_set()
    }

    /// The next line that can run, if it has come. Each line that can't gets its result here.
    fn next(&mut self, is_idle: bool) -> Result<Option<(OpenLine, Vec<Request>)>, Failure> {
        let open = |line: &Line| Envelope::open(&line.text, &self.reader, self.args);
        let is_free_text = |line: &Line| open(line).is_ok_and(|(.., reply)| reply.is_free_text());
        while !self.interrupt.is_set()
            && let Some(line) = self.progress.next_line(is_idle, is_free_text)
        {
            match open(&line) {
                Ok((envelope, requests, reply)) => {
                    reply.warnings.iter().for_each(|warning| self.progress.warn(&line, warning));
                    return Ok(Some((OpenLine { line, envelope, reply }, requests)));
                }
                Err(result) => self.progress.write(&line, result, Ending::Failed)?,
            }
        }
        Ok(None)
    }
}

/// An object with these fields, and then those of `rest`.
fn joined<const N: usize>(first: [(&str, Json); N], mut rest: Json) -> Json {
    let rest = rest.as_object_mut().into_iter().flat_map(|fields| fields.drain(..));
    first.into_iter().map(|(name, value)| (name.to_owned(), value)).chain(rest).collect()
}
