//! One request, within its bounds.

use super::gate::{Gate, header};
use super::reply::{self, Reply};
use super::route::{READS, Route, allow};
use super::{Operation, Problem};
use crate::Backend;
use attestor_common::lock;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::{HeaderMap, Method, Request};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);

/// Of all bodies that are being read or wait for their turn.
const MAX_BUFFERED_BYTES: usize = 160 << 20;

/// A body up to this size is always read, whatever large ones have stalled.
const SMALL_BODY_BYTES: usize = 32 << 10;

pub(super) const MAX_READS: usize = 64;
pub(super) const MAX_HEALTH_CHECKS: usize = 4;

/// Since when a connection has had no request with the backend. `None` while it has one.
pub(super) type IdleSince = Mutex<Option<Instant>>;

pub(super) struct Handler {
    backend: Arc<Backend>,
    gate: Gate,
    pub timeout: Duration,
    /// Apart, so that a flood of one kind does not shut out another.
    submissions: Arc<Semaphore>,
    reads: Arc<Semaphore>,
    health_checks: Arc<Semaphore>,
    buffered_bytes: Arc<Semaphore>,
}

impl Handler {
    pub fn new(backend: Arc<Backend>, gate: Gate, timeout: Duration) -> Self {
        let limits = [backend.queues.places(), MAX_READS, MAX_HEALTH_CHECKS, MAX_BUFFERED_BYTES];
        let [submissions, reads, health_checks, buffered_bytes] =
            limits.map(|limit| Arc::new(Semaphore::new(limit)));
        Self { backend, gate, timeout, submissions, reads, health_checks, buffered_bytes }
    }

    pub async fn serve(&self, request: Request<Incoming>, idle: &IdleSince) -> Reply {
        let (started, pattern) = (
            Instant::now(),
            Route::of(request.uri().path()).map_or("other", |route| route.pattern),
        );
        let reply = self.handle(request, idle).await.unwrap_or_else(Reply::from);
        *lock(idle) = Some(Instant::now());
        self.backend.metrics.count_request(pattern, reply.status().as_u16(), started.elapsed());
        reply
    }

    async fn handle(&self, request: Request<Incoming>, idle: &IdleSince) -> Result<Reply, Problem> {
        let (head, body) = request.into_parts();
        self.gate.screen(&head.headers)?;
        if let Some(file) = reply::file(head.uri.path()) {
            return allow(&head.method, READS).map(|()| file);
        }
        let route = Route::of(head.uri.path()).ok_or_else(|| {
            Problem::new(404, "There is no such route; /openapi.json lists them.")
        })?;
        let caller = self.gate.admit(&head.headers, route.rights(&head.method)?)?;
        let is_submission = head.method == Method::POST;
        let (body, buffered) = match is_submission {
            true => read(&head.headers, body, &self.buffered_bytes)
                .await
                .map(|(text, held)| (Some(text), held))?,
            false => (None, Vec::new()),
        };
        let operation = route.operation(head.uri.query().unwrap_or_default(), body)?;
        // Taken only now, so that a body that stalls holds no place.
        let place = match operation {
            Operation::Health => self.health_checks.clone().acquire_owned().await.ok(),
            _ if is_submission => self.submissions.clone().try_acquire_owned().ok(),
            _ => self.reads.clone().try_acquire_owned().ok(),
        };
        let (place, backend) =
            (place.ok_or_else(Problem::queue_is_full)?, Arc::clone(&self.backend));
        *lock(idle) = None;
        // It goes on even if the caller leaves.
        let work = tokio::task::spawn_blocking(move || {
            backend.metrics.in_flight.inc_by(is_submission.into());
            let answer = backend.answer(operation, caller);
            backend.metrics.in_flight.dec_by(is_submission.into());
            drop((place, buffered));
            answer
        });
        let late = |_| {
            Problem::new(
                503,
                "This is taking longer than `[serve] timeout`, and goes on. Send the same again, with the same id.",
            )
        };
        let answer = timeout(self.timeout, work).await.map_err(late)?;
        answer.map_err(|error| Problem::new(500, error.to_string()))?.map(Reply::from)
    }
}

/// Returns the text, and its share of `budget`.
async fn read(
    headers: &HeaderMap,
    mut body: Incoming,
    budget: &Arc<Semaphore>,
) -> Result<(String, Vec<OwnedSemaphorePermit>), Problem> {
    let kind = header(headers, "content-type")
        .and_then(|value| value.split(';').next())
        .unwrap_or_default();
    // A page of another origin cannot send this type without asking first.
    if !kind.trim().eq_ignore_ascii_case("application/json")
        || header(headers, "content-encoding").is_some_and(|encoding| encoding != "identity")
    {
        return Err(Problem::new(
            415,
            "Send the body uncompressed, with `Content-Type: application/json`.",
        ));
    }
    let too_large = || {
        Problem::new(413, format!("The body is past the limit of {} MiB.", MAX_BODY_BYTES >> 20))
    };
    if body.size_hint().lower() > MAX_BODY_BYTES as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut held) = (Vec::new(), Vec::new());
    let collect = async {
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|_| Problem::new(400, "The body broke off."))?;
            let data = frame.into_data().unwrap_or_default();
            if bytes.len() + data.len() > MAX_BODY_BYTES {
                return Err(too_large());
            }
            if bytes.len() + data.len() > SMALL_BODY_BYTES {
                let share = Arc::clone(budget).try_acquire_many_owned(data.len() as u32);
                held.push(share.map_err(|_| Problem::queue_is_full())?);
            }
            bytes.extend_from_slice(&data);
        }
        Ok(())
    };
    timeout(BODY_TIME, collect)
        .await
        .map_err(|_| Problem::new(408, "The body came too slowly."))??;
    let text =
        std::str::from_utf8(&bytes).map_err(|_| Problem::new(400, "The body is not UTF-8."))?;
    Ok((text.trim_start_matches('\u{feff}').to_owned(), held))
}
