//! The three things that are asked of the Hub: a repository's listing, a file's size and hash, and its bytes.

use std::fmt::Display;
use std::io;
use std::path::Path;
use std::time::Duration;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use ureq::http::{Method, Request, Response, Uri};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, Body};

use super::is_plain_name;
use super::settings::Settings;
use crate::report::Problem;

const MAX_REDIRECTS: usize = 10;

/// The pauses between tries that fail in a row.
const PAUSES: [Duration; 3] =
    [Duration::from_millis(250), Duration::from_secs(1), Duration::from_secs(3)];

/// What is escaped when a file's name goes into an address.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.');

pub struct Client<'a> {
    agent: Agent,
    settings: &'a Settings,
    pub id: &'a str,
}

pub struct Listing {
    pub commit: String,
    pub names: Vec<String>,
}

/// What a file must be, once it is whole.
pub struct Expected {
    pub size: u64,
    /// Its ETag, which at the Hub is a hash of its contents.
    pub hash: String,
}

/// Why one try has failed.
pub struct Fault {
    cause: String,
    hint: Option<&'static str>,
    /// Whether another try may succeed.
    is_passing: bool,
}

impl<'a> Client<'a> {
    pub fn new(settings: &'a Settings, id: &'a str) -> Self {
        let timeout = Some(settings.timeout);
        let config = Agent::config_builder()
            .user_agent(concat!("tokenmask/", env!("CARGO_PKG_VERSION")))
            .tls_config(TlsConfig::builder().root_certs(root_certificates()).build())
            .http_status_as_error(false)
            .max_redirects(0)
            .timeout_resolve(timeout)
            .timeout_connect(timeout)
            .timeout_per_write(timeout)
            .timeout_per_read(timeout);
        Self { agent: config.build().into(), settings, id }
    }

    pub fn listing(&self) -> Result<Listing, Fault> {
        #[derive(Deserialize)]
        struct Repository {
            sha: String,
            siblings: Vec<Sibling>,
        }
        #[derive(Deserialize)]
        struct Sibling {
            rfilename: String,
        }

        let url = format!("{}/api/models/{}/revision/main", self.settings.endpoint, self.id);
        let body = self.follow(&Method::GET, url, 0)?.body_mut().read_to_vec()?;
        let Repository { sha, siblings } = serde_json::from_slice(&body)
            .map_err(|error| Fault::lasting(format!("its listing can't be read: {error}")))?;
        if !is_plain_name(&sha) {
            return Err(Fault::lasting(format!("its listing has {sha:?} for a commit")));
        }
        Ok(Listing { commit: sha, names: siblings.into_iter().map(|it| it.rfilename).collect() })
    }

    pub fn expected(&self, commit: &str, name: &str) -> Result<Expected, Fault> {
        let response = self.follow(&Method::HEAD, self.file_url(commit, name), 0)?;
        let own = |name| header(&response, name).filter(|_| response.status().is_success());
        let size = header(&response, "x-linked-size").or_else(|| own("content-length"));
        let hash = header(&response, "x-linked-etag").or_else(|| own("etag"));
        let hash = hash.map(|tag| tag.trim_start_matches("W/").trim_matches('"'));
        match (size.and_then(|size| size.parse().ok()), hash.filter(|hash| is_plain_name(hash))) {
            (Some(size), Some(hash)) => Ok(Expected { size, hash: hash.into() }),
            _ => Err(Fault::lasting(format!("the server gives no size or no hash for {name}"))),
        }
    }

    /// Asks for a file's bytes from `start` on. Gives where they really start, which may be at 0.
    pub fn read(&self, commit: &str, name: &str, start: u64) -> Result<(u64, Body), Fault> {
        let response = self.follow(&Method::GET, self.file_url(commit, name), start)?;
        let range = header(&response, "content-range").unwrap_or_default();
        match response.status().as_u16() {
            200 => Ok((0, response.into_body())),
            206 if range.starts_with(&format!("bytes {start}-")) => {
                Ok((start, response.into_body()))
            }
            _ => Err(Fault::lasting(format!("the server sends the wrong part of {name}"))),
        }
    }

    fn file_url(&self, commit: &str, name: &str) -> String {
        let name = utf8_percent_encode(name, ESCAPED);
        format!("{}/{}/resolve/{commit}/{name}", self.settings.endpoint, self.id)
    }

    /// Follows redirects, and sends the token only to the Hub's own scheme, host and port.
    ///
    /// The Hub redirects to where a large file is stored, and that redirect has the file's hash. So a
    /// `HEAD` ends there.
    fn follow(
        &self,
        method: &Method,
        mut url: String,
        start: u64,
    ) -> Result<Response<Body>, Fault> {
        let hub = origin(&self.settings.endpoint)?;
        for _ in 0..=MAX_REDIRECTS {
            let here = origin(&url)?;
            let mut request = Request::builder().method(method).uri(&url);
            if let Some(token) = self.settings.token.as_ref().filter(|_| here == hub) {
                request = request.header("authorization", format!("Bearer {token}"));
            }
            if start > 0 {
                request = request.header("range", format!("bytes={start}-"));
            }
            let response = self.agent.run(request.body(()).map_err(Fault::lasting)?)?;
            let status = response.status();
            let has_hash = method == Method::HEAD && header(&response, "x-linked-size").is_some();
            url = match header(&response, "location").filter(|_| status.is_redirection()) {
                Some(_) if has_hash => return Ok(response),
                Some(path) if path.starts_with('/') && !path.starts_with("//") => here + path,
                Some(url) => url.into(),
                None if status.is_success() => return Ok(response),
                None => return Err(Fault::of_status(status.as_u16())),
            };
        }
        Err(Fault::lasting("the server keeps redirecting"))
    }
}

/// The system's, which has those of a company's proxy. If it has none, Mozilla's.
fn root_certificates() -> RootCerts {
    let found = rustls_native_certs::load_native_certs().certs;
    match found.is_empty() {
        true => RootCerts::WebPki,
        false => found.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
    }
}

fn header<'a>(response: &'a Response<Body>, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// An address without its path.
fn origin(url: &str) -> Result<String, Fault> {
    let uri = url.parse::<Uri>().ok();
    let origin = uri.and_then(|uri| Some(format!("{}://{}", uri.scheme()?, uri.authority()?)));
    origin.ok_or_else(|| Fault::lasting(format!("{url:?} is not a whole address")))
}

/// Tries again after a fault that may pass, a few times.
pub fn with_retries<T>(mut work: impl FnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    for pause in PAUSES {
        match work() {
            Err(fault) if fault.is_passing => std::thread::sleep(pause),
            result => return result,
        }
    }
    work()
}

impl Fault {
    pub fn lasting(cause: impl Display) -> Self {
        Self { cause: cause.to_string(), hint: None, is_passing: false }
    }

    pub fn passing(cause: impl Display) -> Self {
        let hint = Some("run the command again to go on from here");
        Self { cause: cause.to_string(), hint, is_passing: true }
    }

    pub fn of_file(path: &Path, error: &io::Error) -> Self {
        Self::lasting(format!("{}: {error}", path.display()))
    }

    fn of_status(status: u16) -> Self {
        let cause = format!("the server answers with the status {status}");
        match status {
            408 | 429 | 500.. => Self::passing(cause),
            401 | 403 | 404 => Self {
                hint: Some("check the name; a private or gated model needs HF_TOKEN"),
                ..Self::lasting(cause)
            },
            _ => Self::lasting(cause),
        }
    }

    pub fn is_passing(&self) -> bool {
        self.is_passing
    }

    pub fn into_problem(self, id: &str) -> Problem {
        let problem = Problem::new(format!("can't download {id}: {}", self.cause));
        self.hint.into_iter().fold(problem, Problem::with_hint)
    }
}

impl From<ureq::Error> for Fault {
    fn from(error: ureq::Error) -> Self {
        if error.to_string().contains("certificate") {
            let hint = "if a proxy has its own certificate, name that in SSL_CERT_FILE";
            return Self { hint: Some(hint), ..Self::lasting(error) };
        }
        Self { hint: Some("check the network, and run the command again"), ..Self::passing(error) }
    }
}
