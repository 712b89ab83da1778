use attestor_common::lock;
use attestor_engine::log::Selection;
use attestor_engine::{Engine, Error};
use attestor_ledger::Filter;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;
use std::sync::Mutex;
use std::time::Duration;

/// No label holds a caller's text.
type Labels<const N: usize> = [(&'static str, String); N];

pub struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    durations: Family<Labels<1>, Histogram>,
    deeds: Family<Labels<2>, Counter>,
    pub(crate) in_flight: Gauge,
    log_size: Gauge,
    stopped: Counter,
    approvals_waiting: Gauge,
    alerts_waiting: Gauge,
    webhook_failures: Counter,
    /// The size of the log up to which its deeds have been counted.
    counted: Mutex<u64>,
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
            stopped: Counter::default(),
            approvals_waiting: Gauge::default(),
            alerts_waiting: Gauge::default(),
            webhook_failures: Counter::default(),
            counted: Mutex::default(),
        };
        it.registry.register("requests", "Requests that were answered", it.requests.clone());
        it.registry.register("request_seconds", "How long they took", it.durations.clone());
        it.registry.register("deeds", "Deeds in the ledger", it.deeds.clone());
        it.registry.register(
            "stopped",
            "Deeds of which the guard stopped something",
            it.stopped.clone(),
        );
        it.registry.register(
            "approvals_waiting",
            "Actions that await approval",
            it.approvals_waiting.clone(),
        );
        it.registry.register(
            "alerts_waiting",
            "Alerts that the webhook has yet to take",
            it.alerts_waiting.clone(),
        );
        it.registry.register(
            "submissions_in_flight",
            "Submissions that are queued or being judged",
            it.in_flight.clone(),
        );
        it.registry.register("log_size", "Leaves in the log", it.log_size.clone());
        it.registry.register(
            "webhook_failures",
            "Tries of this instance that the webhook did not take",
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

    /// Counts what any process has sealed since the last time.
    pub fn catch_up(&self, engine: &Engine) -> Result<(), Error> {
        let mut counted = lock(&self.counted);
        let failures = engine.alerts.as_ref().map_or(0, |alerts| alerts.failures());
        self.webhook_failures.inc_by(failures.saturating_sub(self.webhook_failures.get()));
        let stops = Selection {
            filter: Filter { verdict: Some("STOPPED".to_owned()), ..Filter::default() },
            code: None,
        };
        let (size, deeds, stopped) = engine.store.read(|view| {
            self.approvals_waiting.set(view.requests(u64::MAX)?.len() as i64);
            self.alerts_waiting.set(view.alerts_waiting()?.cast_signed());
            Ok((
                view.size()?,
                view.count_from(*counted, &Filter::default())?,
                view.count_from(*counted, &stops.into())?,
            ))
        })?;
        for (verdict, level, count) in deeds {
            self.deeds.get_or_create(&[("verdict", verdict), ("level", level)]).inc_by(count);
        }
        self.stopped.inc_by(stopped.iter().map(|(.., count)| count).sum());
        self.log_size.set(size.cast_signed());
        *counted = size;
        Ok(())
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        // Writing to a string cannot fail.
        prometheus_client::encoding::text::encode(&mut text, &self.registry).ok();
        text
    }
}
