//! Many clients with requests of every kind. The `jsonschema` crate judges each answer.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Mutex;
use std::time::Instant;

use serde_json::{Value, json};

use crate::requests::{Case, Expected, MAX_BODY, case};
use crate::server::{self, Server, joined};
use crate::{from_clients, is_valid, support};

const CLIENTS: usize = 32;
const SAMPLES: usize = 10;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    AsExpected,
    /// Valid, and marked as closed by the budget.
    Overruled,
    Invalid,
    ServerError,
    OtherStatus,
}

fn send(server: &Server, Case { path, body, expected, .. }: &Case) -> Outcome {
    if let Expected::Nothing { waits } = expected {
        let (mut socket, mut start) = (server.begin(path, body), *b"HTTP/1.0 200");
        let has_failed =
            *waits && (socket.read_exact(&mut start).is_err() || !start.ends_with(b"200"));
        return if has_failed { Outcome::OtherStatus } else { Outcome::AsExpected };
    }
    let answer = server.post(path, body);
    let parts = match (expected, answer.status) {
        (_, 500..) => return Outcome::ServerError,
        (Expected::Status(wanted), status) if *wanted == status => return Outcome::AsExpected,
        (Expected::Json(..) | Expected::Text(..), 200) if body["stream"] == true => answer.events(),
        (Expected::Json(..) | Expected::Text(..), 200) => vec![answer.json()],
        _ => {
            eprintln!("{body} got {answer:?}");
            return Outcome::OtherStatus;
        }
    };
    let is_right = match expected {
        Expected::Json(schema, at) => is_valid(schema, &joined(&parts, at)),
        Expected::Text(pattern, at) => {
            let schema = json!({"pattern": format!("^({pattern})$")});
            parts[0]
                .pointer(at)
                .is_some_and(|it| it.is_string() && jsonschema::is_valid(&schema, it))
        }
        _ => false,
    };
    if !is_right {
        eprintln!("{body} got {answer:?}");
        Outcome::Invalid
    } else if parts.iter().any(|part| part["choices"][0]["overruled_at"].is_u64()) {
        Outcome::Overruled
    } else {
        Outcome::AsExpected
    }
}

/// In MiB. Off Linux it is NaN.
fn resident_memory(server: &Server) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{}/status", server.process.id()));
    let read = |line: &str| line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse().ok();
    status.unwrap_or_default().lines().find_map(read).unwrap_or(f64::NAN) / 1024.0
}

/// The requests repeat after `distinct` of them, with other seeds.
pub fn run(count: usize, distinct: usize, ratios: &mut Value) {
    let flags = ["--parallel", "8", "--ctx-size", "256", "--max-body", &MAX_BODY.to_string()];
    let server = Server::start(&mut server::command(support::model_path(), &flags));
    let (start, memory) = (Instant::now(), Mutex::new(BTreeMap::new()));
    let outcomes = from_clients(CLIENTS, count, |number| {
        let mut case = case(number % distinct);
        if case.body.is_object() {
            case.body["seed"] = number.into();
        }
        let outcome = send(&server, &case);
        if (number + 1) % count.div_ceil(SAMPLES) == 0 {
            memory.lock().expect("no client fails").insert(number + 1, resident_memory(&server));
        }
        (case.kind, outcome)
    });
    server.wait_for_load(0);
    println!("{count} requests from {CLIENTS} clients in {:.0?}", start.elapsed());

    let mut table = BTreeMap::<_, [usize; 5]>::new();
    for &(kind, outcome) in &outcomes {
        table.entry(kind).or_default()[outcome as usize] += 1;
    }
    let row = |name: &str, cells: [String; 5]| {
        println!("{name:22}{}", cells.map(|cell| format!("{cell:>14}")).concat());
    };
    row("", ["as expected", "overruled", "invalid", "5xx", "other status"].map(String::from));
    table.iter().for_each(|(kind, counts)| row(kind, counts.map(|count| count.to_string())));
    let memory = memory.into_inner().expect("no client fails");
    println!("\n{:>8}{:>14}", "requests", "resident MiB");
    memory.iter().for_each(|(number, size)| println!("{number:8}{size:14.1}"));

    let is_good = |outcome| [Outcome::AsExpected, Outcome::Overruled].contains(outcome);
    let good = outcomes.iter().filter(|(_, outcome)| is_good(outcome)).count();
    let sizes = Vec::from_iter(memory.into_values());
    ratios["mixed_correct"] = json!(good as f64 / count as f64);
    ratios["memory_halfway_to_end"] = json!(sizes[(sizes.len() - 1) / 2] / sizes[sizes.len() - 1]);
    assert_eq!(good, count, "some requests went wrong");
    // This also covers the clients that left, and errors in the middle of a stream.
    assert!(!server.log().contains(" 500 "), "the server has logged a failure");
}
