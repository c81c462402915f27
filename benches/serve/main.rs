//! `tokenmask serve` on loopback: its speed beside llama-server's, and a long run of mixed requests.
//!
//! The argument `speed` or `mixed` runs only that part, and a number says how many mixed requests there are.
//! With `distinct` they never repeat, so that the caches fill and have to evict.
//! llama-server is `$LLAMA_SERVER`, or else on the `PATH`. `scripts/environments/llama-server` builds one.

mod mixed;
#[path = "../../tests/support/order.rs"]
mod order;
mod requests;
#[path = "../../tests/serve/server.rs"]
mod server;
mod speed;
#[path = "../../tests/support/mod.rs"]
mod support;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

use serde_json::{Value, json};

/// Calls `send` with each number below `count`, from `clients` threads.
fn from_clients<T: Send>(clients: usize, count: usize, send: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let take = || Some(next.fetch_add(1, Ordering::Relaxed)).filter(|&number| number < count);
    thread::scope(|scope| {
        let client = || Vec::from_iter(std::iter::from_fn(take).map(&send));
        let clients: Vec<_> = (0..clients).map(|_| scope.spawn(client)).collect();
        clients.into_iter().flat_map(|client| client.join().expect("no client fails")).collect()
    })
}

fn is_valid(schema: &Value, text: &str) -> bool {
    text.parse().is_ok_and(|value| jsonschema::is_valid(schema, &value))
}

fn main() {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let has = |word: &str| arguments.iter().any(|argument| argument == word);
    let mut ratios = json!({});
    if has("speed") || !has("mixed") {
        speed::run(&mut ratios);
    }
    if has("mixed") || !has("speed") {
        let count = arguments.iter().find_map(|it| it.parse().ok()).unwrap_or(5000);
        mixed::run(count, if has("distinct") { count } else { 500 }, &mut ratios);
    }
    if has("--json") {
        println!("{ratios}");
    }
}
