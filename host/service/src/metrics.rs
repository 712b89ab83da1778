use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::time::Duration;

/// No label holds a caller's text.
type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    deeds: Family<Labels<2>, Counter>,
    pub(crate) in_flight: Gauge,
    pub log_size: Gauge,
    pub webhook_failures: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut it = Self {
            registry: Registry::with_prefix("attestor"),
            requests: Family::default(),
            durations: Family::new_with_constructor(|| {
                Histogram::new(exponential_buckets(0.001, 4.0, 9))
            }),
            deeds: Family::default(),
            in_flight: Gauge::default(),
            log_size: Gauge::default(),
            webhook_failures: Counter::default(),
        };
        it.registry.register("requests", "Requests that were answered", it.requests.clone());
        it.registry.register("request_seconds", "How long they took", it.durations.clone());
        it.registry.register("deeds", "Deeds that this instance sealed", it.deeds.clone());
        it.registry.register(
            "submissions_in_flight",
            "Submissions that are queued or being judged",
            it.in_flight.clone(),
        );
        it.registry.register("log_size", "Leaves in the log", it.log_size.clone());
        it.registry.register(
            "webhook_failures",
            "Mismatches that the webhook was not told of",
            it.webhook_failures.clone(),
        );
        it
    }
}

impl Metrics {
    pub(crate) fn count_request(&self, route: &str, status: u16, took: Duration) {
        self.requests
            .get_or_create(&[("route", route.to_owned()), ("status", status.to_string())])
            .inc();
        self.durations.get_or_create(&[("route", route.to_owned())]).observe(took.as_secs_f64());
    }

    pub fn count_deed(&self, verdict: &str, level: &str) {
        self.deeds
            .get_or_create(&[("verdict", verdict.to_owned()), ("level", level.to_owned())])
            .inc();
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }
}
