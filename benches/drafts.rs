//! What drafts gain on the labelled cases: tokens a decode, and speed beside `off`.
//!
//! The arguments are a model, how many cases of each task to run, and how many at a time. Each group of cases runs
//! with each setting in turn, with its prompts already decoded. The time is that of the thread, which does all the work.

#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::read_to_string;

use flate2::read::GzDecoder;
use tokenmask::Json;
use tokenmask::api::{Flags, Form, Reader};
use tokenmask::llama::{Draft, Event, Generator, Model, Request};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Only a fixed size learns from other requests at temperature 0, so no setting has seen a case before it runs it.
const SETTINGS: [Draft; 3] = [Draft::Off, Draft::Auto, Draft::Tokens(10)];

#[derive(Clone, Copy, Default)]
struct Tally {
    tokens: f64,
    decodes: f64,
    seconds: f64,
}

fn thread_seconds() -> Result<f64> {
    let stats = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(stats.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

impl Tally {
    fn run(&mut self, generator: &mut Generator, requests: &[Request], draft: Draft) -> Result<()> {
        let start = thread_seconds()?;
        for (_, event) in generator.batch(requests.iter().map(|it| it.clone().draft(draft))) {
            if let Event::Done(result) = event {
                let generation = result?;
                self.tokens += generation.tokens.len() as f64;
                self.decodes += generation.decodes as f64;
            }
        }
        self.seconds += thread_seconds()? - start;
        Ok(())
    }
}

fn main() -> Result<()> {
    let mut arguments = std::env::args().skip(1).filter(|it| it != "--bench");
    let model = Model::load(
        arguments.next().map_or_else(|| support::model_path().into(), std::path::PathBuf::from),
    )?;
    let mut number = |default| arguments.next().map_or(Ok(default), |it| it.parse::<usize>());
    let (count, parallel) = (number(8)?, number(1)?);

    let reader = Reader::new(model.tokenizer(), "model", Flags::default());
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    let cases = GzDecoder::new(File::open(support::shared_cases("labelled.jsonl.gz"))?);
    for line in read_to_string(cases)?.lines() {
        let case: Json = line.parse()?;
        let requests =
            tasks.entry(case["task"].as_str().unwrap_or_default().to_owned()).or_default();
        if requests.len() < count {
            let (read, _) = reader.read(Form::Chat, &case["body"])?;
            requests.extend(read.into_iter().map(|request| request.stream(false)));
        }
    }

    println!("{:10} tokens   tokens a decode: off  auto    10   speed: auto    10", "");
    for (task, requests) in tasks {
        let builder = Generator::builder(&model).threads(1).overlap(false).context_size(1536);
        let (mut generator, mut tallies) =
            (builder.parallel(parallel).build()?, [Tally::default(); 3]);
        for group in requests.chunks(parallel) {
            let prompts = group.iter().map(|it| it.clone().constrain(false).max_tokens(1));
            Tally::default().run(&mut generator, &Vec::from_iter(prompts), Draft::Off)?;
            for (tally, draft) in tallies.iter_mut().zip(SETTINGS) {
                tally.run(&mut generator, group, draft)?;
            }
        }
        let [off, auto, ten] = tallies.map(|it| it.tokens / it.decodes);
        let speeds = tallies.map(|it| it.tokens / it.seconds);
        let [_, auto_speed, ten_speed] = speeds.map(|it| it / speeds[0]);
        let tokens = tallies[0].tokens;
        println!(
            "{task:10}{tokens:7}{off:23.2}{auto:6.2}{ten:6.2}{auto_speed:14.2}{ten_speed:6.2}"
        );
    }
    Ok(())
}
