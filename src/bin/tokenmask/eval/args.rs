//! The flags of `eval`.

use std::path::{Path, PathBuf};

use clap::builder::RangedU64ValueParser;
use clap::parser::ValueSource;
use clap::{ArgMatches, Args as _, Command};
use serde_json::Value;

use crate::generate;
use crate::generate::args::{DecodingArgs, OutputArgs, SamplingArgs, parse_variable};
use crate::load::GrammarArgs;
use crate::load::runtime::RuntimeArgs;
use crate::load::tools::ToolArgs;
use crate::report::Problem;

#[derive(clap::Args)]
#[command(
    mut_arg("model", |flag| flag.required(false)),
    mut_arg("confidence", |flag| flag.help("Report how well confidence tells right values from wrong ones")),
)]
pub struct Args {
    /// One case a line, with `body` and `expected`; or, without --model, the results of an earlier run
    pub file: PathBuf,
    #[command(flatten)]
    pub subset: Subset,
    #[command(flatten)]
    pub report: ReportArgs,
    #[command(flatten)]
    pub running: RunArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Which cases")]
pub struct Subset {
    /// Only the cases of this task; may be repeated
    #[arg(long = "task", value_name = "NAME")]
    pub tasks: Vec<String>,
    /// Leave out the first N cases of each task
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip: usize,
    /// At most N cases of each task
    #[arg(long, value_name = "N", value_parser = RangedU64ValueParser::<usize>::new().range(1..))]
    pub take: Option<usize>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The report")]
pub struct ReportArgs {
    /// Also compare with the results of another run, on the cases that both have
    #[arg(long, value_name = "RESULTS")]
    pub compare: Option<PathBuf>,
    /// How many of each task's worst mistakes to show, and of the cases that got better or worse
    #[arg(long, value_name = "N", default_value_t = 3)]
    pub mistakes: usize,
    /// Print one JSON object, in place of the tables
    #[arg(long)]
    pub json: bool,
}

/// The flags that need a model.
#[derive(clap::Args)]
#[command(next_help_heading = "The run")]
pub struct RunArgs {
    /// Add the results to this file, and skip the cases that it answers
    #[arg(short = 'o', long = "output", value_name = "RESULTS")]
    results: Option<PathBuf>,
    #[command(flatten)]
    pub way: Way,
    /// A system message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    system: Option<String>,
    /// Set a variable of the chat template, to JSON or else to text; may be repeated
    #[arg(long = "template-var", value_name = "NAME=VALUE", value_parser = parse_variable)]
    variables: Vec<(String, Value)>,
    /// How many requests decode together
    #[arg(long, value_name = "N", default_value_t = 4)]
    parallel: usize,

    #[command(flatten)]
    runtime: Option<RuntimeArgs>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    calls: ToolArgs,
    #[command(flatten)]
    sampling: SamplingArgs,
    #[command(flatten)]
    grammar_options: GrammarArgs,
}

/// How the cases are asked, if not as they are.
#[derive(clap::Args, Clone, Copy)]
pub struct Way {
    /// Use the same prompts with no mask, and look for the answer in the text
    #[arg(long)]
    pub unconstrained: bool,
    /// Give each free string in the schemas `x-quote`, with the case's `source` as its source
    #[arg(long)]
    pub quote: bool,
    /// Ask for an enum's member as a typed question, as /v1/systemone does
    #[arg(long, conflicts_with_all = ["unconstrained", "quote"])]
    pub decide: bool,
}

impl RunArgs {
    /// The inputs that may be stdin.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        [&self.output.grammar, &self.output.choices, &self.calls.tools]
            .map(Option::as_deref)
            .into_iter()
            .flatten()
    }

    /// The same flags as those of `generate --batch`, if there is a model.
    pub fn into_batch(mut self) -> Option<generate::Args> {
        self.grammar_options.compile.schema.is_for_generating = true;
        Some(generate::Args {
            runtime: self.runtime?,
            results: self.results,
            system: self.system,
            variables: self.variables,
            output: self.output,
            calls: self.calls,
            sampling: self.sampling,
            grammar_options: self.grammar_options,
            decoding: DecodingArgs { parallel: self.parallel, backend_sampling: false },
            prompt: None,
            messages: None,
            batch: None,
            prefill: None,
            raw: false,
            json: false,
            print_prompt: false,
            explain: false,
            probabilities: false,
            top: None,
        })
    }
}

/// Refuses a flag of [`RunArgs`], which a report on saved results would ignore.
pub fn check_nothing_needs_a_model(matches: &ArgMatches) -> Result<(), Problem> {
    let (_, matches) = matches.subcommand().expect("clap requires one");
    let is_given = |id: &str| matches.value_source(id) == Some(ValueSource::CommandLine);
    let flags = RunArgs::augment_args(Command::new("eval"));
    let given = flags.get_arguments().find(|flag| is_given(flag.get_id().as_str()));
    match given.and_then(|flag| flag.get_long()) {
        Some(name) => Err(Problem::new(format!("--{name} needs --model"))),
        None => Ok(()),
    }
}
