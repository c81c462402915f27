//! The flags of `serve`.

use axum::http::HeaderValue;
use clap::builder::{NonEmptyStringValueParser, RangedU64ValueParser};
use tokenmask::llama::Draft;

use super::cors::parse_origin;
use crate::load::CompileArgs;
use crate::load::runtime::RuntimeArgs;

#[derive(clap::Args)]
pub struct Args {
    /// The address to listen on; 0.0.0.0 lets other machines connect
    #[arg(long, default_value = "127.0.0.1")]
    pub host: String,
    /// 0 takes any free port
    #[arg(short, long, default_value_t = 8080)]
    pub port: u16,
    /// Demand this key of every request but those for /health
    #[arg(long, value_name = "KEY", env = "TOKENMASK_API_KEY", hide_env_values = true, value_parser = NonEmptyStringValueParser::new())]
    pub api_key: Option<String>,
    /// Let web pages of this origin use the server, or with * all of them; may be repeated
    #[arg(long, value_name = "ORIGIN", value_parser = parse_origin)]
    pub allow_origin: Vec<HeaderValue>,
    /// What responses call the model [default: its file's name]
    #[arg(long, value_name = "NAME")]
    pub alias: Option<String>,
    /// How many requests decode together
    #[arg(long, value_name = "N", default_value_t = 4)]
    pub parallel: usize,
    /// How many more may wait; any further one gets 429
    #[arg(long, value_name = "N", default_value_t = 64)]
    pub max_queue: u16,
    /// The largest body of a request; a larger one gets 413
    #[arg(long, value_name = "BYTES", default_value_t = 4 << 20)]
    pub max_body: usize,
    /// The memory for recent responses, which later requests can name; 0 stores none
    #[arg(long, value_name = "BYTES", default_value_t = 64 << 20)]
    pub max_stored: usize,
    /// How long a client may take to send a request, or may leave a response unread
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = RangedU64ValueParser::<u64>::new().range(1..=86_400))]
    pub client_timeout: u64,

    /// The most tokens of output, for a request that doesn't say [default: the room in the context]
    #[arg(short = 'n', long, value_name = "N")]
    pub max_tokens: Option<usize>,
    /// Think before the answer, for a request that doesn't say
    #[arg(long)]
    pub reasoning: bool,
    /// Show a request's schema to the model even if its messages seem to have it
    #[arg(long)]
    pub show_schema: bool,
    /// Don't show a request's schema to the model, unless the request asks for that
    #[arg(long, conflicts_with = "show_schema")]
    pub no_show_schema: bool,
    /// Don't go back to repair a bent value or a loop, unless a request asks for that
    #[arg(long)]
    pub no_repair: bool,
    /// Guess up to N tokens, and check them in one decode; `auto` does so where it saves time
    #[arg(long, value_name = "auto|off|N", default_value = "auto")]
    pub draft: Draft,
    /// A built-in format's name, or a JSON file with one [default: the chat template's]
    #[arg(long, value_name = "FORMAT")]
    pub tool_format: Option<String>,

    #[command(flatten)]
    pub runtime: RuntimeArgs,
    #[command(flatten)]
    pub compile: CompileArgs,
}
