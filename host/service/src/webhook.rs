//! Tells a URL of each MISMATCH, from a thread of its own.

use crate::metrics::Metrics;
use attestor_common::lock;
use attestor_engine::{Config, Error};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const MAX_WAITING: usize = 1000;
const TIMEOUT: Duration = Duration::from_secs(10);

/// Before each try.
const PAUSES: [u64; 4] = [0, 1, 4, 15];

pub struct Webhook {
    /// Absent once it has been finished.
    line: Mutex<Option<(SyncSender<String>, JoinHandle<()>)>>,
    give_up: Arc<dyn Fn(&str) + Send + Sync>,
}

impl Webhook {
    pub fn start(config: &Config, metrics: &Metrics) -> Result<Option<Self>, Error> {
        let Some(setting) = &config.service.webhook else {
            return Ok(None);
        };
        let url = setting
            .resolve(&config.variables, "")
            .map_err(|error| config.source.refuse(&["serve", "webhook_url_env"], error.message))?;
        let agent = attestor_capabilities::http::agent(&url, TIMEOUT)
            .map_err(|error| config.source.refuse(&["serve", "webhook_url"], error))?;
        let failures = metrics.webhook_failures.clone();
        let give_up = Arc::new(move |why: &str| {
            failures.inc();
            tracing::warn!("the webhook was not told of a MISMATCH: {why}");
        });
        let ((sender, notices), failed) =
            (sync_channel::<String>(MAX_WAITING), Arc::clone(&give_up));
        let caller = std::thread::spawn(move || {
            for notice in notices {
                let is_taken = |pause| {
                    std::thread::sleep(Duration::from_secs(pause));
                    agent
                        .post(&url)
                        .content_type("application/json")
                        .send(&notice)
                        .is_ok_and(|reply| reply.status().is_success())
                };
                if !PAUSES.into_iter().any(is_taken) {
                    failed("it did not answer with a 2xx");
                }
            }
        });
        Ok(Some(Self { line: Mutex::new(Some((sender, caller))), give_up }))
    }

    pub fn tell(&self, notice: Result<String, Error>) {
        match notice.map(|notice| {
            lock(&self.line).as_ref().is_some_and(|(sender, _)| sender.try_send(notice).is_ok())
        }) {
            Ok(true) => {}
            Ok(false) => (self.give_up)("too many are waiting"),
            Err(error) => (self.give_up)(&error.to_string()),
        }
    }

    /// Gives those that are waiting a little time.
    pub fn finish(&self) {
        let (caller, started) = (lock(&self.line).take().map(|(_, caller)| caller), Instant::now());
        while caller.as_ref().is_some_and(|thread| !thread.is_finished()) {
            if started.elapsed() > TIMEOUT {
                return (self.give_up)("the service is stopping");
            }
            std::thread::sleep(Duration::from_millis(10));
        }
    }
}
