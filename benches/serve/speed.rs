//! Requests a second, here and at llama-server.
//!
//! Both get the same model, requests, threads, slots and context, and keep their other defaults. They take
//! turns, so that other load on the machine falls on both.

use std::net::TcpListener;
use std::process::{Command, Stdio};
use std::time::Instant;

use serde_json::{Value, json};

use crate::order::schema;
use crate::server::{self, CHAT, Server, wait_until};
use crate::{from_clients, is_valid, support};

const SLOTS: usize = 4;
const CONTEXT: usize = 512;
const CLIENTS: usize = 8;
const REQUESTS: usize = 16;
const ROUNDS: usize = 3;

const NAMES: [&str; 7] =
    ["Ann Lee", "Raj Patel", "Eva Novak", "Tom Berg", "Mia Rossi", "Li Wei", "Sam Cole"];
const CITIES: [&str; 5] = ["Oslo", "Pune", "Brno", "Lima", "Perth"];

fn request(number: usize, has_schema: bool) -> Value {
    let order =
        format!("{} from {} bought {} lamps.", NAMES[number % 7], CITIES[number % 5], number + 2);
    let task =
        if has_schema { "Describe this order as JSON" } else { "Write a long story about this" };
    let messages = json!([{"role": "user", "content": format!("{task}: {order}")}]);
    let mut request = json!({"messages": messages, "temperature": 0, "max_tokens": 32});
    if has_schema {
        request["max_tokens"] = 400.into();
        request["response_format"] =
            json!({"type": "json_schema", "json_schema": {"name": "order", "schema": schema()}});
    }
    request
}

fn llama_server() -> Option<Server> {
    let address = TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?;
    let program = std::env::var_os("LLAMA_SERVER").unwrap_or("llama-server".into());
    let mut command = Command::new(program);
    command.arg("--model").arg(support::model_path());
    command.args(["--host", "127.0.0.1", "--port", &address.port().to_string(), "--threads", "1"]);
    command.args(["--parallel", &SLOTS.to_string(), "--ctx-size", &(SLOTS * CONTEXT).to_string()]);
    let process = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().ok()?;
    let mut server = Server::of(process, &address.to_string());
    wait_until("llama-server is ready", || {
        assert!(matches!(server.process.try_wait(), Ok(None)), "llama-server has ended");
        server.try_send(("GET", "/health"), None, b"").is_ok_and(|answer| answer.status == 200)
    });
    Some(server)
}

/// The CPU time that a server has used. Off Linux it is NaN.
fn cpu_seconds(server: &Server) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{}/stat", server.process.id()));
    let Some((_, fields)) = stat.as_deref().unwrap_or_default().rsplit_once(") ") else {
        return f64::NAN;
    };
    // These are the user's and the system's time, in hundredths of a second.
    fields.split(' ').skip(11).take(2).filter_map(|it| it.parse::<f64>().ok()).sum::<f64>() / 100.0
}

#[derive(Clone, Copy, Default)]
struct Totals {
    seconds: f64,
    cpu_seconds: f64,
    tokens: f64,
    valid: usize,
}

impl Totals {
    fn add_round(&mut self, server: &Server, round: usize, has_schema: bool) {
        let (start, cpu_before) = (Instant::now(), cpu_seconds(server));
        let send =
            |number| server.post(CHAT, &request(round * REQUESTS + number, has_schema)).json();
        let responses = from_clients(CLIENTS, REQUESTS, send);
        self.seconds += start.elapsed().as_secs_f64();
        self.cpu_seconds += cpu_seconds(server) - cpu_before;
        for response in responses {
            let choice = &response["choices"][0];
            let text = choice["message"]["content"].as_str().unwrap_or_default();
            self.valid +=
                usize::from(choice["finish_reason"] == "stop" && is_valid(&schema(), text));
            self.tokens += response["usage"]["completion_tokens"].as_f64().expect("a count");
        }
    }
}

pub fn run(ratios: &mut Value) {
    let Some(peer) = llama_server() else {
        return println!("skipped the comparison: there is no llama-server; set LLAMA_SERVER\n");
    };
    let flags = ["--parallel", &SLOTS.to_string(), "--ctx-size", &CONTEXT.to_string()];
    let ours = Server::start(&mut server::command(support::model_path(), &flags));
    let servers = [("tokenmask", ours), ("llama-server", peer)];
    for (_, server) in &servers {
        server.post(CHAT, &request(ROUNDS * REQUESTS, true)).json();
    }

    let count = (ROUNDS * REQUESTS) as f64;
    println!(
        "{:30}{:>12}{:>10}{:>16}{:>16}{:>8}",
        "", "requests/s", "tokens/s", "tokens/request", "CPU s/request", "valid"
    );
    for (work, has_schema) in [("schema", true), ("unconstrained", false)] {
        let mut totals = [Totals::default(); 2];
        for round in 0..ROUNDS {
            for side in [round % 2, 1 - round % 2] {
                totals[side].add_round(&servers[side].1, round, has_schema);
            }
        }
        for ((name, _), Totals { seconds, cpu_seconds, tokens, valid }) in
            servers.iter().zip(totals)
        {
            println!(
                "{work:16}{name:14}{:12.2}{:10.1}{:16.1}{:16.2}{:>8}",
                count / seconds,
                tokens / seconds,
                tokens / count,
                cpu_seconds / count,
                if has_schema { format!("{valid}/{count}") } else { String::new() },
            );
        }
        let [ours, peer] = totals;
        assert!(!has_schema || ours.valid == ROUNDS * REQUESTS, "an answer is not valid");
        ratios[format!("{work}_requests")] = json!(peer.seconds / ours.seconds);
        ratios[format!("{work}_tokens")] =
            json!(ours.tokens / ours.seconds * peer.seconds / peer.tokens);
    }
    println!();
}
