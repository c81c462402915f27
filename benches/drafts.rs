//! What drafts gain on the labelled cases: tokens a decode, and speed beside `off`.
//!
//! The arguments are a model, how many cases of each task to run, and how many at a time. Then come the flags:
//! `--tasks A,B` chooses tasks, `--draft N` measures that setting in place of `auto`, and `--tokens N` cuts the
//! answers there (default 96).
//!
//! Each setting has a generator of its own, with the prompts already decoded. The two take turns, a decode at a time,
//! so a change in the machine's load slows both alike. The time is that of the thread, which does all the work.
//!
//! Logits depend slightly on a decode's size, so the settings may write different texts. The cut keeps a loop in one
//! of them from deciding the result, and the table says how many answers were the same.

#[path = "../tests/support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::error::Error;
use std::fs::{self, File};
use std::io::read_to_string;
use std::path::PathBuf;

use flate2::read::GzDecoder;
use serde_json::json;
use tokenmask::Json;
use tokenmask::api::{Flags, Form, Reader};
use tokenmask::llama::{Batch, Draft, Event, Generation, Generator, Model, Request};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Healing and the logits for the first token make a request decode the very end of its prompt again.
const MOST_DECODED_AGAIN: usize = 4;

/// All that one setting has done on one task.
#[derive(Default)]
struct Tally {
    /// By the number of the case.
    answers: BTreeMap<usize, Generation>,
    seconds: f64,
}

impl Tally {
    /// Times a batch up to its next event. `first` is the number of its first case. Gives `false` at its end.
    fn step(&mut self, batch: &mut Batch, first: usize) -> Result<bool> {
        let start = thread_seconds()?;
        let Some((index, event)) = batch.next() else { return Ok(false) };
        self.seconds += thread_seconds()? - start;
        if let Event::Done(result) = event {
            let answer = result?;
            if answer.reused_tokens + MOST_DECODED_AGAIN < answer.prompt_tokens {
                return Err("a prompt was decoded again, so the times can't be compared".into());
            }
            self.answers.insert(first + index, answer);
        }
        Ok(true)
    }

    fn tokens(&self) -> f64 {
        self.answers.values().map(|it| it.tokens.len() as f64).sum()
    }

    fn tokens_a_decode(&self) -> f64 {
        self.tokens() / self.answers.values().map(|it| it.decodes as f64).sum::<f64>()
    }

    fn speed(&self) -> f64 {
        self.tokens() / self.seconds
    }
}

fn thread_seconds() -> Result<f64> {
    let stats = fs::read_to_string("/proc/thread-self/schedstat")?;
    Ok(stats.split(' ').next().unwrap_or_default().parse::<f64>()? / 1e9)
}

/// The first `count` requests of each task.
fn tasks(model: &Model, count: usize) -> Result<BTreeMap<String, Vec<Request>>> {
    let reader = Reader::new(model.tokenizer(), "model", Flags::default());
    let mut tasks = BTreeMap::<_, Vec<_>>::new();
    let cases = GzDecoder::new(File::open(support::shared_cases("labelled.jsonl.gz"))?);
    for line in read_to_string(cases)?.lines() {
        let case: Json = line.parse()?;
        let requests =
            tasks.entry(case["task"].as_str().unwrap_or_default().to_owned()).or_default();
        if requests.len() < count {
            requests.extend(reader.read(Form::Chat, &case["body"])?.0);
        }
    }
    Ok(tasks)
}

/// A generator that has each request's prompt in a slot of its own.
fn with_prompts(model: &Model, requests: &[Request]) -> Result<Generator> {
    let builder = Generator::builder(model).threads(1).overlap(false).context_size(1536);
    let mut generator = builder.parallel(requests.len()).build()?;
    let prompts = requests.iter().map(|it| it.clone().draft(Draft::Off).max_tokens(1));
    for (_, event) in generator.batch(prompts) {
        if let Event::Done(result) = event {
            result?;
        }
    }
    Ok(generator)
}

/// Runs the requests with `off` and with `draft`. Whichever has had less time takes the next turn.
fn race(model: &Model, requests: &[Request], draft: Draft, tallies: &mut [Tally; 2]) -> Result<()> {
    let (mut plain, mut drafting) =
        (with_prompts(model, requests)?, with_prompts(model, requests)?);
    let mut batches =
        [(&mut plain, Draft::Off), (&mut drafting, draft)].map(|(generator, draft)| {
            generator.batch(requests.iter().map(|it| it.clone().draft(draft)))
        });
    let (first, before) = (tallies[0].answers.len(), tallies.each_ref().map(|it| it.seconds));
    let mut running = vec![0, 1];
    loop {
        let spent = |side: usize| tallies[side].seconds - before[side];
        running.sort_by(|&a, &b| spent(a).total_cmp(&spent(b)));
        let Some(&side) = running.first() else { return Ok(()) };
        if !tallies[side].step(&mut batches[side], first)? {
            running.remove(0);
        }
    }
}

fn main() -> Result<()> {
    let value_of = |flag| std::env::args().skip_while(|argument| argument != flag).nth(1);
    let mut arguments = std::env::args().skip(1).take_while(|it| !it.starts_with("--"));
    let model =
        Model::load(arguments.next().map_or_else(|| support::model_path().into(), PathBuf::from))?;
    let mut number = |default| arguments.next().map_or(Ok(default), |it| it.parse::<usize>());
    let (count, parallel) = (number(8)?, number(1)?.max(1));
    let draft = value_of("--draft").map_or(Ok(Draft::Auto), |it| it.parse())?;
    let most_tokens = value_of("--tokens").map_or(Ok(96), |it| it.parse())?;
    let mut tasks = tasks(&model, count)?;
    if let Some(names) = value_of("--tasks") {
        tasks.retain(|task, _| names.split(',').any(|name| name == task));
    }

    println!("{:10}   tokens: off  drafts   a decode: off  drafts   same answers   speed", "");
    let mut ratios = json!({});
    for (task, requests) in tasks {
        let cut = |request: Request| request.stream(false).steer(false).max_tokens(most_tokens);
        let (requests, mut tallies) =
            (Vec::from_iter(requests.into_iter().map(cut)), <_>::default());
        for group in requests.chunks(parallel) {
            race(&model, group, draft, &mut tallies)?;
        }
        let [off, on] = &tallies;
        let pairs = off.answers.values().zip(on.answers.values());
        let same = format!(
            "{} of {}",
            pairs.filter(|(a, b)| a.tokens == b.tokens).count(),
            requests.len()
        );
        let speed = on.speed() / off.speed();
        print!("{task:10}{:14}{:8}", off.tokens(), on.tokens());
        println!("{:16.2}{:8.2}{same:>15}{speed:8.2}", off.tokens_a_decode(), on.tokens_a_decode());
        ratios[task] = json!(speed);
    }
    if std::env::args().any(|argument| argument == "--json") {
        println!("{ratios}");
    }
    Ok(())
}
