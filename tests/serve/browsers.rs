//! `--allow-origin`

use serde_json::json;

use crate::server::{self, Answer, CHAT, Server};
use crate::{ask, start, support};

const ALLOWED: &str = "access-control-allow-origin";

fn preflight(server: &Server, origin: &str) -> Answer {
    let headers = [
        ("origin", origin),
        ("access-control-request-method", "POST"),
        ("access-control-request-headers", "authorization,x-stainless-os"),
    ];
    server.send(("OPTIONS", CHAT), &headers, b"").unwrap()
}

#[test]
fn only_named_origins_are_allowed() {
    let flags = ["--allow-origin=http://localhost:3000", "--allow-origin=HTTPS://App.test:443/"];
    let server = start(&[&flags[..], &["--api-key", "secret"]].concat());
    for origin in ["http://localhost:3000", "https://app.test"] {
        let answer = preflight(&server, origin);
        assert_eq!((answer.status, answer.header(ALLOWED)), (200, Some(origin)));
        let headers = answer.header("access-control-allow-headers");
        assert_eq!(headers, Some("authorization,x-stainless-os"));
        // A page must be able to read an error too.
        for (key, status) in [("secret", 200), ("wrong", 401)] {
            let body = ask(json!({"max_tokens": 1, "stream": true})).to_string();
            let headers = [("origin", origin), ("x-api-key", key)];
            let answer = server.send(("POST", CHAT), &headers, body.as_bytes()).unwrap();
            assert_eq!((answer.status, answer.header(ALLOWED)), (status, Some(origin)));
        }
    }
    for origin in ["http://localhost:3001", "http://app.test", "null"] {
        assert_eq!(preflight(&server, origin).header(ALLOWED), None);
    }
    assert_eq!(preflight(&start(&[]), "http://localhost:3000").header(ALLOWED), None);
    let open = start(&["--allow-origin", "*", "--api-key", "secret"]);
    assert_eq!(preflight(&open, "https://app.test").header(ALLOWED), Some("*"));
}

#[test]
fn an_origin_that_could_never_match_is_refused() {
    for origin in ["localhost:3000", "https://app.test/page", "https://*.app.test", ""] {
        let flags = ["--allow-origin", origin];
        let output = server::command(&support::tiny_model_path("full"), &flags).output().unwrap();
        assert_eq!(output.status.code(), Some(2));
        assert!(String::from_utf8_lossy(&output.stderr).contains("a scheme and a host"));
    }
}
