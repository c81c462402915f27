//! One line on stderr for each request, and its share of the metrics. Neither holds text that a client has sent.

use std::sync::Arc;
use std::time::Instant;

use tokenmask::api::ApiError;
use tokenmask::llama::Generation;

use super::metrics::Metrics;
use crate::report::note;

/// The line is written when this is dropped, so a request whose client goes away has one too.
pub struct LogLine {
    /// The client gets this in a header. It is not the id of the response, which is a secret.
    pub id: String,
    route: &'static str,
    started: Instant,
    status: u16,
    /// Empty for a success.
    code: &'static str,
    /// What a success has to tell, each word after a space.
    counts: String,
    metrics: Arc<Metrics>,
}

impl LogLine {
    pub fn new(route: &'static str, metrics: &Arc<Metrics>) -> Self {
        Self {
            id: format!("req_{:016x}", fastrand::u64(..)),
            route,
            started: Instant::now(),
            status: 499,
            code: "disconnected",
            counts: String::new(),
            metrics: Arc::clone(metrics),
        }
    }

    /// An error's message may quote the request, so only its code is written. It gives the error back.
    pub fn failed(&mut self, error: ApiError) -> ApiError {
        (self.status, self.code) = (error.status, error.code);
        error
    }

    pub fn succeeded(&mut self, generations: &[Generation]) {
        (self.status, self.code) = (200, "");
        let sum = |count: fn(&Generation) -> usize| generations.iter().map(count).sum::<usize>();
        let tokens = [
            ("prompt", sum(|one| one.prompt_tokens)),
            ("reused", sum(|one| one.reused_tokens)),
            ("output", sum(|one| one.tokens.len())),
            ("forced", sum(|one| one.forced_tokens)),
        ];
        for (kind, count) in tokens.into_iter().filter(|_| !generations.is_empty()) {
            self.metrics.count_tokens(kind, count);
            self.counts += &format!(" {kind}={count}");
        }
        generations.iter().for_each(|one| self.metrics.count_output(one));
        if generations.iter().any(|one| one.overruled_at.is_some()) {
            self.counts += " overruled";
        }
    }
}

impl Drop for LogLine {
    fn drop(&mut self) {
        let Self { id, route, status, code, counts, .. } = &*self;
        let (now, time) = (jiff::Timestamp::now(), self.started.elapsed());
        self.metrics.count_request(route, *status, code, time);
        let detail = if code.is_empty() { counts.clone() } else { format!(" {code}") };
        note(format!("{now:.3} {id} {route} {status}{detail} {}ms", time.as_millis()));
    }
}
