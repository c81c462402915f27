//! `--model hf:…`, against a mock of the Hub on loopback.

use std::io::{BufRead, BufReader, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::{Folder, Outcome, support};

const FILES: [&str; 4] = ["README.md", "tiny-F16.gguf", "tiny-Q4_K_M.gguf", "mmproj-F16.gguf"];

struct Hub {
    url: String,
    /// The head of each request so far, in lower case.
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let requests = Arc::<Mutex<Vec<String>>>::default();
        let seen = Arc::clone(&requests);
        std::thread::spawn(move || {
            for socket in listener.incoming().flatten() {
                let lines = BufReader::new(&socket).lines().map_while(Result::ok);
                let head = Vec::from_iter(lines.take_while(|line| !line.is_empty())).join("\n");
                seen.lock().unwrap().push(head.to_lowercase());
                respond(&socket, &head.to_lowercase());
            }
        });
        Self { url, requests }
    }

    fn run(&self, folder: &Folder, model: &str, variables: &[(&str, &str)]) -> Outcome {
        let args = ["--raw", "-p", "a", "--choice", "b", "--threads", "1", "--ctx-size", "64"];
        let mut command = folder.command(&[&["generate", "--model", model], &args[..]].concat());
        // No proxy, token or cache of the user's comes into it.
        command.env_clear().env("HF_ENDPOINT", &self.url).env("HF_HOME", folder.0.path());
        Outcome::of(command.envs(variables.iter().copied()).spawn().unwrap())
    }

    fn take_requests(&self) -> Vec<String> {
        std::mem::take(&mut self.requests.lock().unwrap())
    }
}

fn respond(mut socket: &TcpStream, head: &str) {
    let path = head.split(' ').nth(1).unwrap_or_default();
    let (status, body) = if path.starts_with("/api/models/owner/tiny/") {
        let siblings = FILES.map(|name| json!({"rfilename": name}));
        (200, json!({"sha": "c0ffee", "siblings": siblings}).to_string().into_bytes())
    } else if path.starts_with("/owner/tiny/resolve/main/") {
        (200, std::fs::read(support::tiny_model_path("full")).unwrap())
    } else {
        (404, Vec::new())
    };
    let (size, name) = (body.len(), path.rsplit('/').next().unwrap_or_default());
    let body = if head.contains("range: bytes=0-0") { &body[..size.min(1)] } else { &body };
    let head = format!(
        "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\
         content-range: bytes 0-0/{size}\r\nx-repo-commit: c0ffee\r\netag: \"{name}\"\r\n\r\n",
        body.len()
    );
    // The client may have seen all that it needs.
    let _ = socket.write_all(&[head.as_bytes(), body].concat());
}

#[test]
fn a_model_is_downloaded_once_into_the_usual_cache() {
    let (hub, folder) = (Hub::start(), Folder::new());
    let first = hub.run(&folder, "hf:owner/tiny", &[("HF_TOKEN", "secret")]).expect(0);
    assert!(first.stdout == "b" && first.stderr.contains("downloading"), "{first:?}");
    let requests = hub.take_requests();
    assert!(requests.len() > 1 && requests.iter().all(|head| head.contains("bearer secret")));
    let snapshot = folder.0.path().join("hub/models--owner--tiny/snapshots/c0ffee");
    let files = || FILES.map(|name| snapshot.join(name).exists());
    assert_eq!(files(), [false, false, true, false]);

    assert_eq!(hub.run(&folder, "hf:owner/tiny", &[]).expect(0).stderr, "");
    let offline = [("HF_HUB_OFFLINE", "1")];
    hub.run(&folder, "hf:owner/tiny:f16", &offline).expect_refusal("HF_HUB_OFFLINE");
    assert_eq!(hub.take_requests(), [""; 0]);

    hub.run(&folder, "hf:owner/tiny:f16", &[]).expect(0);
    assert_eq!(files(), [false, true, true, false]);
}

#[test]
fn a_wrong_name_is_refused_with_its_cause() {
    let (hub, folder) = (Hub::start(), Folder::new());
    hub.run(&folder, "hf:owner/tiny:Q2_K", &[]).expect_refusal("tiny-F16");
    hub.run(&folder, "hf:owner/other", &[]).expect_refusal("can't download owner/other");
    for name in ["hf:tiny", "hf:../tiny", "hf:owner/tiny:", "hf:owner/tiny/file.gguf"] {
        hub.run(&folder, name, &[]).expect_refusal("not of the form");
    }
}
