//! A server in a process of its own, and a client for it. The benchmark uses these too.
#![allow(dead_code, reason = "the tests and the benchmark each use their own part")]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpStream;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::HeaderMap;

pub const CHAT: &str = "/v1/chat/completions";
pub const COMPLETIONS: &str = "/v1/completions";
pub const RESPONSES: &str = "/v1/responses";
pub const MESSAGES: &str = "/v1/messages";

/// Only a hang takes this long.
const PATIENCE: Duration = Duration::from_secs(600);

pub struct Server {
    pub process: Child,
    /// Such as `127.0.0.1:4321`.
    pub address: String,
    log: Arc<Mutex<String>>,
    agent: ureq::Agent,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

/// `tokenmask serve` on a free port of the loopback address.
pub fn command(model: &Path, flags: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_tokenmask"));
    command.args(["serve", "--port", "0", "--threads", "1", "--model"]).arg(model).args(flags);
    command.env_remove("TOKENMASK_API_KEY");
    command
}

pub fn wait_until(what: &str, mut has_happened: impl FnMut() -> bool) {
    let start = Instant::now();
    while !has_happened() {
        assert!(start.elapsed() < PATIENCE, "gave up waiting until {what}");
        thread::sleep(Duration::from_millis(10));
    }
}

impl Server {
    /// Runs a [`command`], and waits until it says where it listens.
    pub fn start(command: &mut Command) -> Self {
        let mut process = command.stderr(Stdio::piped()).spawn().expect("the server starts");
        let stderr = BufReader::new(process.stderr.take().expect("it is piped"));
        let mut lines = stderr.lines().map_while(Result::ok);
        let line = lines.next().unwrap_or_default();
        let address = line.split_once("http://").and_then(|(_, url)| url.strip_suffix("/v1"));
        let server = Self::of(process, address.unwrap_or_default());
        assert!(address.is_some(), "the server said: {line}");
        let log = Arc::clone(&server.log);
        thread::spawn(move || lines.for_each(|line| log.lock().unwrap().push_str(&(line + "\n"))));
        server
    }

    pub fn of(process: Child, address: &str) -> Self {
        let config = ureq::Agent::config_builder().proxy(None).http_status_as_error(false);
        let agent = config.timeout_global(Some(PATIENCE)).build().into();
        Self { process, address: address.into(), log: Arc::default(), agent }
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn try_send(
        &self,
        route: (&str, &str),
        key: Option<&str>,
        body: &[u8],
    ) -> Result<Answer, ureq::Error> {
        let bearer = key.map(|key| format!("Bearer {key}"));
        self.send(route, bearer.as_deref().map(|it| ("authorization", it)).as_slice(), body)
    }

    pub fn send(
        &self,
        (method, path): (&str, &str),
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Result<Answer, ureq::Error> {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("http://{}{path}", self.address))
            .header("content-type", "application/json")
            .header("connection", "close");
        for &(name, value) in headers {
            request = request.header(name, value);
        }
        let mut response = match method {
            "GET" | "OPTIONS" => self.agent.run(request.body(())?)?,
            _ => self.agent.run(request.body(body)?)?,
        };
        let text = response.body_mut().with_config().limit(u64::MAX).read_to_string()?;
        Ok(Answer { status: response.status().as_u16(), headers: response.headers().clone(), text })
    }

    pub fn get(&self, path: &str) -> Answer {
        self.try_send(("GET", path), None, b"").expect("the server answers")
    }

    pub fn post(&self, path: &str, body: &(impl ToString + ?Sized)) -> Answer {
        self.try_send(("POST", path), None, body.to_string().as_bytes())
            .expect("the server answers")
    }

    /// Sends a request, and reads nothing. HTTP/1.0 keeps a stream free of chunk headers.
    pub fn begin(&self, path: &str, body: &Value) -> TcpStream {
        let (mut socket, body) = (self.connect(), body.to_string());
        let head = format!("POST {path} HTTP/1.0\r\ncontent-length: {}\r\n\r\n", body.len());
        socket.write_all((head + &body).as_bytes()).expect("the server reads");
        socket
    }

    pub fn connect(&self) -> TcpStream {
        let socket = TcpStream::connect(&self.address).expect("the server listens");
        socket.set_read_timeout(Some(PATIENCE)).expect("the time is not zero");
        socket
    }

    /// How many requests are being compiled, wait or run.
    pub fn load(&self) -> u64 {
        self.get("/health").json()["requests"].as_u64().expect("a count")
    }

    pub fn wait_for_load(&self, requests: u64) {
        wait_until(&format!("the server has {requests} requests"), || self.load() == requests);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

impl Answer {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.text.parse().expect("the body is JSON")
    }

    /// The data of each of a stream's events but `[DONE]`.
    #[track_caller]
    pub fn events(&self) -> Vec<Value> {
        assert_eq!(self.status, 200, "{}", self.text);
        let data = self.text.lines().filter_map(|line| line.strip_prefix("data: "));
        data.filter(|data| *data != "[DONE]").map(|data| data.parse().expect("JSON")).collect()
    }

    /// The object under `error`, once its form has been checked.
    #[track_caller]
    pub fn error(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        let error = self.text.parse::<Value>().expect("the body is JSON")["error"].take();
        let has_form = ["message", "type", "code"].iter().all(|name| error[name].is_string());
        assert!(has_form && error.get("param").is_some(), "{error}");
        error
    }
}

/// The strings at one place in a stream's events, joined.
pub fn joined(events: &[Value], pointer: &str) -> String {
    events.iter().filter_map(|event| event.pointer(pointer)?.as_str()).collect()
}
