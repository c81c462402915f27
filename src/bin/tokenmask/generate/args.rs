//! The flags of `generate`.

use std::path::PathBuf;

use serde_json::Value;
use tokenmask::llama::{Draft, Generator, Model, Sampling};

use crate::load::runtime::RuntimeArgs;
use crate::load::tools::ToolArgs;
use crate::load::{GrammarArgs, set};
use crate::report::Failure;

#[derive(clap::Args)]
pub struct Args {
    /// The user's message [default: stdin]
    #[arg(short, long, allow_hyphen_values = true, group = "input")]
    pub prompt: Option<String>,
    /// A JSON list of OpenAI-style messages, or a whole request, in place of a prompt
    #[arg(long, value_name = "FILE", group = "input", conflicts_with = "raw")]
    pub messages: Option<PathBuf>,
    /// Run one JSON request a line, ours or OpenAI's, and print each result as it ends
    #[arg(long, value_name = "FILE", group = "input")]
    pub batch: Option<PathBuf>,
    /// Add the results of --batch to this file, and skip the requests that it answers
    #[arg(short = 'o', long = "output", value_name = "FILE", requires = "batch", conflicts_with_all = ["prompt", "messages"])]
    pub results: Option<PathBuf>,
    /// A system message
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, conflicts_with = "raw")]
    pub system: Option<String>,
    /// Continue the last message, which is the assistant's; or start the answer with TEXT
    #[arg(long, value_name = "TEXT", conflicts_with = "raw")]
    pub prefill: Option<Option<String>>,
    /// Set a variable of the chat template, to JSON or else to text; may be repeated
    #[arg(long = "template-var", value_name = "NAME=VALUE", value_parser = parse_variable, conflicts_with = "raw")]
    pub variables: Vec<(String, Value)>,
    /// Continue the prompt as it is, with no chat template
    #[arg(long, conflicts_with = "show_schema")]
    pub raw: bool,
    /// Print one JSON object at the end, in place of the stream
    #[arg(long)]
    pub json: bool,
    /// Print the prompt as the model would read it, and generate nothing
    #[arg(long, conflicts_with = "results")]
    pub print_prompt: bool,
    /// Show for each token what the model wanted, and how much probability the mask removed
    #[arg(long, conflicts_with = "backend_sampling")]
    pub explain: bool,
    /// Print the probability of each --choice as JSON, in place of sampling one
    #[arg(long, conflicts_with_all = [
        "grammar", "SamplingArgs", "max_tokens", "explain", "trigger", "backend_sampling", "show_schema",
    ])]
    pub probabilities: bool,
    /// The same for only the K likeliest choices, which a search finds
    #[arg(long, value_name = "K", conflicts_with_all = [
        "grammar", "SamplingArgs", "max_tokens", "explain", "trigger", "backend_sampling", "show_schema",
    ])]
    pub top: Option<usize>,

    #[command(flatten)]
    pub output: OutputArgs,
    #[command(flatten)]
    pub calls: ToolArgs,
    #[command(flatten)]
    pub sampling: SamplingArgs,
    #[command(flatten)]
    pub runtime: RuntimeArgs,
    #[command(flatten)]
    pub decoding: DecodingArgs,
    #[command(flatten)]
    pub grammar_options: GrammarArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "What to write")]
pub struct OutputArgs {
    /// The grammar's file, or - for stdin
    #[arg(short, long, group = "constraint")]
    pub grammar: Option<PathBuf>,
    /// Write exactly one of these texts; repeat it for each
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true, group = "constraint")]
    pub choice: Vec<String>,
    /// Write exactly one of this file's lines, or of the strings in a .json list; there may be millions
    #[arg(long, value_name = "FILE", group = "constraint")]
    pub choices: Option<PathBuf>,
    /// Show the JSON Schema to the model even if the prompt seems to have it, or has little room
    #[arg(long)]
    pub show_schema: bool,
    /// Don't show the JSON Schema to the model
    #[arg(long, conflicts_with = "show_schema")]
    pub no_show_schema: bool,
    /// Give the model's own probability of each JSON value; implies --json
    #[arg(long)]
    pub confidence: bool,
    /// Don't go back to repair a value that the mask has bent, or a loop
    #[arg(long)]
    pub no_repair: bool,
    /// End the text where it first holds this; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub stop: Vec<String>,
    /// Write free text, and start the grammar only after this marker
    #[arg(long, value_name = "MARKER", allow_hyphen_values = true, conflicts_with = "tools")]
    pub trigger: Option<String>,
    /// Think before the answer, between the chat template's markers, or else by answering freely first
    #[arg(long, group = "thinking")]
    pub reasoning: bool,
    /// Think between these markers before the answer
    #[arg(long, num_args = 2, value_names = ["OPEN", "CLOSE"], group = "thinking")]
    pub reasoning_markers: Vec<String>,
    /// The most tokens of reasoning; implies --reasoning [default: half of what is spare]
    #[arg(long, value_name = "N")]
    pub reasoning_budget: Option<usize>,
    /// The most tokens of output [default: the room in the context]
    #[arg(short = 'n', long, value_name = "N")]
    pub max_tokens: Option<usize>,
    /// Cut the output off when tokens run out, in place of closing it in time
    #[arg(long)]
    pub no_steer: bool,
    /// Don't let the first token start with a space, or join the end of the prompt to the output
    #[arg(long)]
    pub no_heal: bool,
    /// Sample even the tokens that the grammar forces
    #[arg(long)]
    pub no_fast_forward: bool,
    /// Guess up to N tokens, and check them in one decode; `auto` does so where it saves time
    #[arg(long, value_name = "auto|off|N", default_value = "auto")]
    pub draft: Draft,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Sampling")]
pub struct SamplingArgs {
    /// Makes the output repeatable [default: random]
    #[arg(short, long)]
    pub seed: Option<u32>,
    /// 0 always takes the likeliest token [default: the model's, or 0.8]
    #[arg(long, visible_alias = "temp", value_name = "T", allow_negative_numbers = true)]
    pub temperature: Option<f32>,
    /// 0 keeps every token [default: the model's, or 40]
    #[arg(long, value_name = "K")]
    pub top_k: Option<u32>,
    /// 1 keeps every token [default: the model's, or 0.95]
    #[arg(long, value_name = "P")]
    pub top_p: Option<f32>,
    /// 0 keeps every token [default: the model's, or 0.05]
    #[arg(long, value_name = "P")]
    pub min_p: Option<f32>,
    /// Scales down recent tokens' logits [default: the model's, or 1]
    #[arg(long, value_name = "X")]
    pub repeat_penalty: Option<f32>,
    /// Subtracted for each recent use of a token [default: 0]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub frequency_penalty: Option<f32>,
    /// Subtracted if a token was used recently [default: 0]
    #[arg(long, value_name = "X", allow_negative_numbers = true)]
    pub presence_penalty: Option<f32>,
    /// Add to the logit of a token, given by its id or its text; -inf bans it; may be repeated
    #[arg(long, value_name = "TOKEN=BIAS", value_parser = parse_bias, allow_hyphen_values = true)]
    pub logit_bias: Vec<(String, f32)>,
    /// How many tokens count as recent [default: the model's, or 64]
    #[arg(long, value_name = "N")]
    repeat_last_n: Option<u16>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "The model")]
pub struct DecodingArgs {
    /// How many requests of --batch decode together
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub parallel: usize,
    /// Mask and sample inside llama.cpp's graph
    #[arg(long, conflicts_with = "confidence")]
    pub backend_sampling: bool,
}

pub fn parse_variable(setting: &str) -> Result<(String, Value), String> {
    let (name, value) = setting.split_once('=').ok_or("expected NAME=VALUE")?;
    if ["", "messages", "tools"].contains(&name) {
        return Err(format!("{name:?} is no variable that can be set"));
    }
    Ok((name.into(), value.parse().unwrap_or_else(|_| value.into())))
}

/// llama.cpp's forms, `15043+1` and `15043-1`, are read too.
fn parse_bias(setting: &str) -> Result<(String, f32), String> {
    let signed = || setting.find(['+', '-']).map(|at| setting.split_at(at));
    let (token, bias) = setting.rsplit_once('=').or_else(signed).ok_or("expected TOKEN=BIAS")?;
    Ok((token.into(), bias.parse().map_err(|error| format!("BIAS must be a number: {error}"))?))
}

impl SamplingArgs {
    pub fn settings(&self) -> Sampling {
        let mut sampling = set(Sampling::default(), self.seed, Sampling::seed);
        sampling = set(sampling, self.temperature, Sampling::temperature);
        sampling = set(sampling, self.top_k, Sampling::top_k);
        sampling = set(sampling, self.top_p, Sampling::top_p);
        sampling = set(sampling, self.min_p, Sampling::min_p);
        sampling = set(sampling, self.repeat_penalty, Sampling::repeat_penalty);
        sampling = set(sampling, self.frequency_penalty, Sampling::frequency_penalty);
        sampling = set(sampling, self.presence_penalty, Sampling::presence_penalty);
        set(sampling, self.repeat_last_n, Sampling::penalty_window)
    }
}

impl Args {
    pub fn generator(&self, model: &Model, parallel: usize) -> Result<Generator, Failure> {
        let in_graph = self.decoding.backend_sampling.then(|| self.sampling.settings());
        let builder = self.runtime.generator_builder(model).parallel(parallel);
        Ok(set(builder, in_graph, |b, sampling| b.backend_sampling(sampling)).build()?)
    }
}
