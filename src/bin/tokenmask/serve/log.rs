//! One line on stderr for each request. It holds no text that a client has sent.

use std::time::Instant;

use tokenmask::api::ApiError;
use tokenmask::llama::Generation;

use crate::report::note;

/// The line is written when this is dropped, so a request whose client goes away has one too.
pub struct LogLine {
    route: &'static str,
    started: Instant,
    outcome: String,
}

impl LogLine {
    pub fn new(route: &'static str) -> Self {
        Self { route, started: Instant::now(), outcome: "499 disconnected".into() }
    }

    /// An error's message may quote the request, so only its code is written.
    pub fn failed(&mut self, error: &ApiError) {
        self.outcome = format!("{} {}", error.status, error.code);
    }

    pub fn succeeded(&mut self, generations: &[Generation]) {
        let sum = |count: fn(&Generation) -> usize| generations.iter().map(count).sum::<usize>();
        self.outcome = format!(
            "200 prompt={} reused={} output={} forced={}",
            sum(|one| one.prompt_tokens),
            sum(|one| one.reused_tokens),
            sum(|one| one.tokens.len()),
            sum(|one| one.forced_tokens),
        );
        if generations.iter().any(|one| one.overruled_at.is_some()) {
            self.outcome += " overruled";
        }
    }
}

impl Drop for LogLine {
    fn drop(&mut self) {
        note(format!("{} {} {}ms", self.route, self.outcome, self.started.elapsed().as_millis()));
    }
}
