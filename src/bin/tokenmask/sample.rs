//! `tokenmask sample`

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;
use tokenmask::testing::TextSampler;

use crate::input;
use crate::load::tools::SubjectArgs;
use crate::report::{Answer, Failure, Problem, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    #[arg(required_unless_present = "tools")]
    grammar: Option<PathBuf>,
    /// How many texts to make
    #[arg(short = 'n', long, value_name = "N", default_value_t = 10)]
    count: u64,
    /// The same seed gives the same texts [default: a random one]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// The most bytes in a text, unless the grammar has none so short
    #[arg(long, value_name = "BYTES", default_value_t = 2048)]
    max_len: usize,
    /// Print each text exactly, as {"text": …} on a line of its own
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    subject: SubjectArgs,
}

pub fn run(args: &Args) -> Result<Answer, Failure> {
    input::check_one_stdin(
        args.grammar.iter().chain(&args.subject.calls.tools).map(|path| &**path),
    )?;
    args.subject.check_model_is_used()?;
    let loaded = args.subject.load(args.grammar.as_deref())?.loaded;
    let problem = |error| Problem::from_error(&loaded.source, &error);
    let sampler = TextSampler::with_engine(&loaded.grammar, args.subject.options.compile.engine());
    let mut sampler = sampler.map_err(problem)?.max_len(args.max_len);
    let mut seeds = args.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
    let is_terminal = io::IsTerminal::is_terminal(&io::stdout());
    for _ in 0..args.count {
        let text = sampler.sample(seeds.u64(..)).map_err(problem)?;
        let line = match text {
            _ if args.json => json!({ "text": text }).to_string(),
            _ if is_terminal => printable(&text),
            _ => text,
        };
        writeln!(io::stdout(), "{line}")?;
    }
    Ok(Answer::Yes)
}
