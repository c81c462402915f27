//! `tokenmask sample`

use std::io::{self, Write};
use std::path::PathBuf;

use serde_json::json;
use tokenmask::testing::{NearMiss, Reason, TextSampler};

use crate::input;
use crate::load::tools::SubjectArgs;
use crate::report::{Answer, Failure, Problem, note, printable};

#[derive(clap::Args)]
pub struct Args {
    /// The grammar's file, or - for stdin
    #[arg(required_unless_present = "tools")]
    grammar: Option<PathBuf>,
    /// How many texts to make [default: 10, and with --near-misses one for each constraint]
    #[arg(short = 'n', long, value_name = "N")]
    count: Option<u64>,
    /// The same seed gives the same texts. --cover and --near-misses are the same with every seed
    /// [default: a random one]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Print a few texts that together take every alternative, optional part, enum member and bound
    #[arg(long, conflicts_with_all = ["count", "near_misses"])]
    cover: bool,
    /// Print texts that don't match, each with the one constraint that it breaks
    #[arg(long)]
    near_misses: bool,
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
    if args.near_misses {
        let misses = sampler.violations().map_err(problem)?;
        let count = args.count.map_or(misses.len(), |count| count as usize);
        for NearMiss { text, reason, .. } in misses.iter().take(count) {
            print(args, text, Some(reason))?;
        }
        if misses.is_empty() {
            note("no small change to a text of this grammar breaks one constraint alone");
        }
    } else if args.cover {
        for text in sampler.cover().map_err(problem)? {
            print(args, &text, None)?;
        }
    } else {
        let mut seeds = args.seed.map_or_else(fastrand::Rng::new, fastrand::Rng::with_seed);
        for _ in 0..args.count.unwrap_or(10) {
            print(args, &sampler.sample(seeds.u64(..)).map_err(problem)?, None)?;
        }
    }
    Ok(Answer::Yes)
}

/// Without `--json`, a reason goes to stderr, so that stdout has only the texts.
fn print(args: &Args, text: &str, reason: Option<&Reason>) -> io::Result<()> {
    if args.json {
        let mut line = json!({ "text": text });
        if let Some(reason @ Reason { pointer, keyword, rule, .. }) = reason {
            line["reason"] = reason.to_string().into();
            for (name, value) in [("pointer", pointer), ("keyword", keyword), ("rule", rule)] {
                line[name] = json!(value);
            }
        }
        return writeln!(io::stdout(), "{line}");
    }
    let is_terminal = io::IsTerminal::is_terminal(&io::stdout());
    writeln!(io::stdout(), "{}", if is_terminal { printable(text) } else { text.into() })?;
    reason.into_iter().for_each(|reason| note(format!("  {}", printable(&reason.to_string()))));
    Ok(())
}
