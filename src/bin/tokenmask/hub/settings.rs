//! The environment variables of Hugging Face's own tools.

use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use crate::report::Problem;

const DEFAULT_TIMEOUT_SECONDS: u32 = 10;

pub struct Settings {
    /// With no slash at its end.
    pub endpoint: String,
    pub cache: PathBuf,
    pub token: Option<String>,
    pub is_offline: bool,
    /// How long the Hub may stay silent.
    pub timeout: Duration,
}

impl Settings {
    pub fn from_environment() -> Result<Self, Problem> {
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(env::home_dir()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let in_home = |name| Some(home.as_ref()?.join(name));
        let cache = path("HF_HUB_CACHE").or_else(|| path("HUGGINGFACE_HUB_CACHE"));
        let cache = cache.or_else(|| in_home("hub")).ok_or_else(|| {
            Problem::new("there is no home folder to keep models in").with_hint("set HF_HOME")
        })?;
        let saved_token =
            || fs::read_to_string(path("HF_TOKEN_PATH").or_else(|| in_home("token"))?).ok();
        let token = text("HF_TOKEN").or_else(saved_token).map(|token| token.trim().to_owned());
        let endpoint = text("HF_ENDPOINT").unwrap_or_else(|| "https://huggingface.co".into());
        Ok(Self {
            endpoint: endpoint.trim_end_matches('/').into(),
            cache,
            token: token.filter(|it| !it.is_empty() && !is_on("HF_HUB_DISABLE_IMPLICIT_TOKEN")),
            is_offline: is_on("HF_HUB_OFFLINE"),
            timeout: timeout()?,
        })
    }
}

fn timeout() -> Result<Duration, Problem> {
    let name = "HF_HUB_DOWNLOAD_TIMEOUT";
    match text(name).map_or(Ok(DEFAULT_TIMEOUT_SECONDS), |seconds| seconds.parse()) {
        Ok(seconds @ 1..) => Ok(Duration::from_secs(seconds.into())),
        _ => Err(Problem::new(format!("{name} must be a whole number of seconds, 1 or more"))),
    }
}

fn text(name: &str) -> Option<String> {
    env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_on(name: &str) -> bool {
    text(name).is_some_and(|value| ["1", "on", "yes", "true"].contains(&&*value.to_lowercase()))
}

/// A leading `~` is the home folder, as it is for Python's library.
fn path(name: &str) -> Option<PathBuf> {
    let path = PathBuf::from(env::var_os(name).filter(|value| !value.is_empty())?);
    let in_home = path.strip_prefix("~").ok().and_then(|rest| Some(env::home_dir()?.join(rest)));
    in_home.or(Some(path))
}
