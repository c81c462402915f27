//! Keys, bounds, clients that go away or dawdle, and signals.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::server::{self, Answer, CHAT, Server, joined, wait_until};
use crate::{ask, content, merged, regex, start, support};

const LARGE_CONTEXT: [&str; 2] = ["--ctx-size", "200000"];

/// A stream of this many tokens.
fn long(tokens: usize) -> Value {
    ask(json!({"structured_outputs": regex(&format!("[d-z]{{{tokens}}}")), "stream": true}))
}

/// It takes far longer than any test.
fn endless() -> Value {
    long(190_000)
}

/// Its 20 MB or so are more than the sockets can hold.
fn bulky() -> Value {
    merged(long(1500), json!({"n": 8, "logprobs": true, "top_logprobs": 20}))
}

fn quick() -> Value {
    ask(json!({"structured_outputs": regex("ok[.!]")}))
}

fn read_rest(mut socket: TcpStream) -> Answer {
    let mut text = String::new();
    socket.read_to_string(&mut text).unwrap();
    Answer {
        status: text[9..12].parse().unwrap(),
        headers: Default::default(),
        text: text.split_once("\r\n\r\n").unwrap().1.into(),
    }
}

/// Waits for the first byte of the response, and leaves it unread.
fn wait_for_start(socket: &TcpStream) {
    assert_eq!(socket.peek(&mut [0]).unwrap(), 1);
}

#[test]
fn a_key_guards_all_but_the_health_check() {
    let mut from_environment = server::command(&support::tiny_model_path("full"), &[]);
    from_environment.env("TOKENMASK_API_KEY", "secret");
    for server in [start(&["--api-key", "secret"]), Server::start(&mut from_environment)] {
        assert!(server.address.starts_with("127.0.0.1:"));
        let body = quick().to_string();
        for route in [("POST", CHAT), ("GET", "/v1/models"), ("GET", "/v1/models/full")] {
            for key in [None, Some("secre"), Some("secrets")] {
                server.try_send(route, key, body.as_bytes()).unwrap().error(401);
            }
            let answer = server.try_send(route, Some("secret"), body.as_bytes()).unwrap();
            assert!(answer.json().to_string().contains("\"full\""));
        }
        server.get("/metrics").error(401);
        assert_eq!(server.try_send(("GET", "/metrics"), Some("secret"), b"").unwrap().status, 200);
        assert_eq!(server.get("/health").json()["status"], "ok");
    }
}

#[test]
fn a_large_body_gets_413() {
    let server = start(&["--max-body", "1000"]);
    let padded =
        |bytes: usize| quick().to_string() + &" ".repeat(bytes - quick().to_string().len());
    assert_eq!(server.post(CHAT, &padded(1000)).status, 200);
    server.post(CHAT, &padded(1001)).error(413);
    server.post(CHAT, &padded(30 << 20)).error(413);
}

#[test]
fn a_full_queue_gives_429_and_a_client_that_leaves_frees_its_place() {
    let server = start(&[&["--parallel", "1", "--max-queue", "1"], &LARGE_CONTEXT[..]].concat());
    let running = server.begin(CHAT, &endless());
    wait_for_start(&running);
    server.post(CHAT, &merged(quick(), json!({"n": 2}))).error(429);
    let waiting = server.begin(CHAT, &merged(endless(), json!({"stream": false})));
    server.wait_for_load(2);
    assert_eq!(server.post(CHAT, &quick()).error(429)["type"], "rate_limit_error");

    drop(waiting);
    server.wait_for_load(1);
    drop(running);
    assert!(content(&server.post(CHAT, &quick()).json()).starts_with("ok"));
    // Waiting would never help this one.
    server.post(CHAT, &merged(quick(), json!({"n": 3}))).error(400);
}

#[test]
fn a_client_that_does_not_read_holds_up_nobody_and_loses_nothing() {
    let server = start(&["--parallel", "1"]);
    let stalled = server.begin(CHAT, &bulky());
    wait_for_start(&stalled);
    assert!(content(&server.post(CHAT, &quick()).json()).starts_with("ok"));
    server.wait_for_load(0);
    assert_eq!(joined(&read_rest(stalled).events(), "/choices/0/delta/content").len(), 8 * 1500);
}

#[test]
fn a_client_that_stalls_is_dropped_in_the_end() {
    let server = start(&["--client-timeout", "1"]);
    let _unread = server.begin(CHAT, &bulky());
    let [mut half_head, mut half_body] = [server.connect(), server.connect()];
    write!(half_head, "POST {CHAT} HTTP/1.0\r\n").unwrap();
    write!(half_body, "POST {CHAT} HTTP/1.0\r\ncontent-length: 9\r\n\r\n{{").unwrap();
    read_rest(half_body).error(408);
    assert_eq!(half_head.read(&mut [0]).unwrap(), 0);
    wait_until("the reader is dropped", || server.log().contains("499 disconnected"));
}

#[test]
fn costly_grammars_hold_up_nobody_and_end_with_their_clients() {
    let limits = [
        "--limit=compile-work=1000000000000",
        "--limit=mask-work=1000000000000",
        "--limit=regex-size=1000000000",
    ];
    let server = start(&[&["--parallel", "1"], &limits[..], &LARGE_CONTEXT[..]].concat());
    // Each forced `a` has more parses than the one before it.
    let ambiguous = "s \"a\"{20000} \"!\"\ns ::= \"a\" s \"a\" | s s \"a\"{30000} \"b\" | \"a\"";
    let in_a_step = ask(json!({"grammar": format!("root ::= [xy] {ambiguous}"), "stream": true}));
    let at_the_start = ask(json!({"grammar": format!("root ::= {ambiguous}")}));
    let schema =
        json!({"type": "string", "pattern": "a[ab]{40}$", "not": {"pattern": "a[a-c]{40}$"}});
    let to_compile = ask(json!({"json_schema": schema}));
    let costly = [in_a_step, at_the_start, to_compile].map(|request| server.begin(CHAT, &request));
    wait_for_start(&costly[0]);
    server.wait_for_load(3);
    for _ in 0..3 {
        let events = server.post(CHAT, &long(50)).events();
        assert_eq!(joined(&events, "/choices/0/delta/content").len(), 50);
    }
    assert_eq!(server.load(), 3);
    drop(costly);
    server.wait_for_load(0);
}

/// It takes 280 MiB before the default limits refuse it.
fn costly() -> Value {
    let one_of = |index| {
        let choices = ["a", "b", "c"].map(|name| json!({"required": [format!("{name}{index}")]}));
        json!({"oneOf": choices})
    };
    ask(json!({"json_schema": {"type": "object", "allOf": Vec::from_iter((0..22).map(one_of))}}))
}

#[cfg(target_os = "linux")]
#[test]
fn costly_compiles_take_turns_and_let_cheap_ones_pass() {
    let server = start(&[]);
    let mut waiting = Vec::from_iter((0..24).map(|_| server.begin(CHAT, &costly())));
    let refused = || server.log().matches("400 limit_exceeded").count();
    wait_until("all have come", || server.load() as usize + refused() >= 24);
    assert!(content(&server.post(CHAT, &quick()).json()).starts_with("ok"));
    assert!(server.load() > 12, "the cheap request has waited for most of the costly ones");

    wait_until("some are refused", || refused() >= 3);
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id())).unwrap();
    let peak = status.split_once("VmHWM:").unwrap().1.split_whitespace().next().unwrap();
    assert!(peak.parse::<u64>().unwrap() < 900 << 10, "the server has taken {peak} KiB");
    waiting.clear();
    server.wait_for_load(0);
    assert!(refused() < 12);
}

#[test]
fn a_request_that_is_too_much_for_a_quick_try_is_still_answered() {
    let server = start(&["--parallel", "1"]);
    // There are more of them than may be in memory together.
    let requests = (0..5).map(|round| {
        let words = Vec::from_iter((0..15_000).map(|word| format!("{round}w{word}")));
        server.begin(CHAT, &ask(json!({"json_schema": {"enum": words}, "show_schema": false})))
    });
    for (round, socket) in Vec::from_iter(requests).into_iter().enumerate() {
        assert!(content(&read_rest(socket).json()).starts_with(&format!("\"{round}w")));
    }
    let padded = quick().to_string() + &" ".repeat(1 << 20);
    assert!(content(&server.post(CHAT, &padded).json()).starts_with("ok"));
}

#[cfg(unix)]
fn terminate(server: &Server) {
    let id = server.process.id().to_string();
    let status = std::process::Command::new("sh").args(["-c", "kill -TERM $0", &id]).status();
    assert!(status.unwrap().success());
    wait_until("the server has the signal", || server.log().contains("stopping"));
}

#[cfg(unix)]
#[test]
fn sigterm_lets_running_and_waiting_requests_end() {
    let mut server = start(&["--parallel", "1"]);
    let _idle = server.connect();
    let running = server.begin(CHAT, &bulky());
    wait_for_start(&running);
    terminate(&server);
    assert!(TcpStream::connect(&server.address).is_err());
    let answer = read_rest(running);
    assert_eq!(joined(&answer.events(), "/choices/0/finish_reason"), "stop".repeat(8));
    assert!(answer.text.ends_with("data: [DONE]\n\n"));
    assert_eq!(server.process.wait().unwrap().code(), Some(0));
}

#[cfg(unix)]
#[test]
fn a_second_signal_stops_at_once() {
    let mut server = start(&LARGE_CONTEXT);
    let running = server.begin(CHAT, &endless());
    wait_for_start(&running);
    terminate(&server);
    terminate(&server);
    assert_eq!(server.process.wait().unwrap().code(), Some(130));
}

#[test]
fn a_port_that_is_taken_is_a_clear_error() {
    let server = start(&[]);
    let port = server.address.rsplit(':').next().unwrap();
    let mut second = server::command(&support::tiny_model_path("full"), &["--port", port]);
    let output = second.output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    assert!(String::from_utf8_lossy(&output.stderr).contains("can't listen on 127.0.0.1"));
}
