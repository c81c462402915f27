//! What `/metrics` tells Prometheus. No label holds text that a client has sent.

use std::sync::atomic::AtomicU64;
use std::time::Duration;

use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use tokenmask::llama::Generation;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<3>, Counter>,
    request_seconds: Histogram,
    load: Gauge,
    tokens: Family<Labels<1>, Counter>,
    seconds: Family<Labels<1>, Counter<f64, AtomicU64>>,
    overruled: Counter,
    repaired: Counter,
}

impl Metrics {
    pub fn new() -> Self {
        fn add<M: Metric + Clone>(registry: &mut Registry, name: &str, help: &str, metric: M) -> M {
            registry.register(name, help, metric.clone());
            metric
        }
        let mut registry = Registry::with_prefix("tokenmask");
        let all = &mut registry;
        // From 10 ms to five minutes.
        let times = Histogram::new(exponential_buckets(0.01, 2.0, 16));
        Self {
            requests: add(all, "requests", "Requests that have ended", Family::default()),
            request_seconds: add(
                all,
                "request_seconds",
                "The time of each successful request",
                times,
            ),
            load: add(
                all,
                "load",
                "Choices that are being compiled, wait or run",
                Gauge::default(),
            ),
            tokens: add(all, "tokens", "Tokens of successful requests", Family::default()),
            seconds: add(all, "phase_seconds", "Where their time went", Family::default()),
            overruled: add(
                all,
                "overruled",
                "Outputs that are not the model's own",
                Counter::default(),
            ),
            repaired: add(all, "repaired", "Values that were repaired", Counter::default()),
            registry,
        }
    }

    pub fn count_request(&self, path: &str, status: u16, code: &str, time: Duration) {
        let labels = [("path", path.into()), ("status", status.to_string()), ("code", code.into())];
        self.requests.get_or_create(&labels).inc();
        if status == 200 {
            self.request_seconds.observe(time.as_secs_f64());
        }
    }

    pub fn count_tokens(&self, kind: &str, tokens: usize) {
        self.tokens.get_or_create(&[("kind", kind.into())]).inc_by(tokens as u64);
    }

    pub fn count_output(&self, Generation { timings, overruled_at, repaired, .. }: &Generation) {
        let phases = [
            ("prompt", timings.prompt),
            ("generation", timings.generation),
            ("constraint", timings.constraint),
            ("decode", timings.decode),
        ];
        for (phase, time) in phases {
            self.seconds.get_or_create(&[("phase", phase.into())]).inc_by(time.as_secs_f64());
        }
        self.overruled.inc_by(overruled_at.is_some().into());
        self.repaired.inc_by(repaired.len() as u64);
    }

    pub fn text(&self, load: usize) -> String {
        self.load.set(load as i64);
        let mut text = String::new();
        encode(&mut text, &self.registry).expect("writing to a string can't fail");
        text
    }
}
