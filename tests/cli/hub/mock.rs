//! A mock of the Hub on loopback. Like the real one, it redirects to a second server for a file's bytes.

use std::collections::VecDeque;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex, MutexGuard};

use aws_lc_rs::digest::{SHA256, digest};
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::support;

/// What goes wrong with one request for a file's bytes.
#[derive(Clone, Copy)]
pub enum Fault {
    Status(u16),
    /// The connection ends after this many bytes.
    Cut(usize),
    /// It stays open after this many bytes.
    Stall(usize),
    IgnoredRange,
    WrongByte,
    ExtraBytes,
}

pub struct State {
    pub commit: &'static str,
    pub files: Vec<&'static str>,
    /// Each file has these.
    pub bytes: Vec<u8>,
    pub hash: String,
    pub faults: VecDeque<Fault>,
    /// The head of each request so far, in lower case.
    pub to_hub: Vec<String>,
    pub to_storage: Vec<String>,
}

pub struct Hub {
    pub url: String,
    state: Arc<Mutex<State>>,
}

struct Response {
    status: u16,
    headers: String,
    body: Vec<u8>,
    fault: Option<Fault>,
}

impl Hub {
    pub fn start() -> Self {
        Self::start_with(None)
    }

    /// Also gives its certificate, which nobody has signed, as PEM.
    pub fn start_with_tls() -> (Self, String) {
        let own = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = own.signing_key.serialize_der().try_into().unwrap();
        let provider = rustls::crypto::aws_lc_rs::default_provider().into();
        let config = ServerConfig::builder_with_provider(provider);
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![own.cert.der().clone()], key).unwrap();
        (Self::start_with(Some(config.into())), own.cert.pem())
    }

    fn start_with(tls: Option<Arc<ServerConfig>>) -> Self {
        let bytes = std::fs::read(support::tiny_model_path("full")).unwrap();
        let hash = digest(&SHA256, &bytes).as_ref().iter().map(|it| format!("{it:02x}")).collect();
        let state = Arc::new(Mutex::new(State {
            commit: "c0ffee",
            files: vec!["README.md", "tiny-F16.gguf", "tiny-Q4_K_M.gguf", "mmproj-F16.gguf"],
            bytes,
            hash,
            faults: VecDeque::new(),
            to_hub: Vec::new(),
            to_storage: Vec::new(),
        }));
        let (for_hub, for_storage) = (Arc::clone(&state), Arc::clone(&state));
        let storage = listen(tls.clone(), move |head| for_storage.lock().unwrap().storage(head));
        Self { url: listen(tls, move |head| for_hub.lock().unwrap().hub(head, &storage)), state }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }
}

impl State {
    fn hub(&mut self, head: &str, storage: &str) -> Response {
        self.to_hub.push(head.into());
        let path = head.split(' ').nth(1).unwrap_or_default();
        let (status, headers, body) = if path.contains("/owner/renamed/") {
            (307, format!("location: {}\r\n", path.replace("renamed", "tiny")), String::new())
        } else if path == "/api/models/owner/tiny/revision/main" {
            let siblings = Vec::from_iter(self.files.iter().map(|it| json!({"rfilename": it})));
            (200, String::new(), json!({"sha": self.commit, "siblings": siblings}).to_string())
        } else if path.starts_with(&format!("/owner/tiny/resolve/{}/", self.commit)) {
            let (size, hash) = (self.bytes.len(), &self.hash);
            let headers = format!(
                "location: {storage}/file\r\nx-linked-size: {size}\r\nx-linked-etag: \"{hash}\"\r\n"
            );
            (302, headers, String::new())
        } else {
            (404, String::new(), String::new())
        };
        Response { status, headers, body: body.into(), fault: None }
    }

    fn storage(&mut self, head: &str) -> Response {
        self.to_storage.push(head.into());
        let fault = self.faults.pop_front();
        let start = range_start(head).filter(|_| !matches!(fault, Some(Fault::IgnoredRange)));
        let (size, mut body) = (self.bytes.len(), self.bytes[start.unwrap_or(0)..].to_vec());
        let mut status = if start.is_some() { 206 } else { 200 };
        match fault {
            Some(Fault::Status(other)) => (status, body) = (other, b"Not now.".into()),
            Some(Fault::WrongByte) => *body.last_mut().unwrap() ^= 1,
            Some(Fault::ExtraBytes) => body.extend(b"more"),
            _ => {}
        }
        let range = |start| format!("content-range: bytes {start}-{}/{size}\r\n", size - 1);
        Response { status, headers: start.map(range).unwrap_or_default(), body, fault }
    }
}

pub fn range_start(head: &str) -> Option<usize> {
    head.split_once("range: bytes=")?.1.split('-').next()?.parse().ok()
}

/// Gives the server's address.
fn listen(
    tls: Option<Arc<ServerConfig>>,
    respond: impl Fn(&str) -> Response + Send + Sync + 'static,
) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let scheme = if tls.is_some() { "https" } else { "http" };
    let (url, respond) =
        (format!("{scheme}://{}", listener.local_addr().unwrap()), Arc::new(respond));
    std::thread::spawn(move || {
        for socket in listener.incoming().flatten() {
            let session = tls.clone().map(|config| ServerConnection::new(config).unwrap());
            let respond = Arc::clone(&respond);
            std::thread::spawn(move || match session {
                Some(session) => serve(StreamOwned::new(session, socket), &*respond),
                None => serve(socket, &*respond),
            });
        }
    });
    url
}

fn serve(mut socket: impl Read + Write, respond: &impl Fn(&str) -> Response) {
    let lines = BufReader::new(&mut socket).lines().map_while(Result::ok);
    let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
    if head.is_empty() {
        return;
    }
    let Response { status, headers, mut body, fault } = respond(&head.to_lowercase());
    let length = body.len();
    if let Some(Fault::Cut(bytes) | Fault::Stall(bytes)) = fault {
        body.truncate(bytes);
    }
    let head = format!(
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {length}\r\n{headers}\r\n"
    );
    // The client may have seen all that it needs.
    let _ = socket.write_all(&[head.as_bytes(), &body].concat()).and_then(|()| socket.flush());
    if let Some(Fault::Stall(_)) = fault {
        let _ = socket.read(&mut [0]);
    }
}
