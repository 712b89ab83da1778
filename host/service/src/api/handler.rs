//! One request, within its bounds.

use crate::gate::{Gate, header};
use crate::reply::{self, Reply};
use crate::route::{READS, Route, allow};
use crate::{Metrics, Office, Problem};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::{Body, Incoming};
use hyper::{HeaderMap, Method, Request};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;
use tokio::time::timeout;

const MAX_BODY_BYTES: usize = 4 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);

pub(crate) struct Reception {
    pub office: Arc<dyn Office>,
    pub gate: Gate,
    pub metrics: Arc<Metrics>,
    pub core: &'static [u8],
    pub timeout: Duration,
    /// Apart, so that a flood of one kind does not shut out the other.
    pub submissions: Arc<Semaphore>,
    pub reads: Arc<Semaphore>,
}

impl Reception {
    pub async fn serve(&self, request: Request<Incoming>) -> Reply {
        let (started, pattern) =
            (Instant::now(), Route::of(request.uri().path()).map_or("other", |it| it.pattern));
        let reply = self.attend(request).await.unwrap_or_else(Reply::from);
        self.metrics.count_request(pattern, reply.status().as_u16(), started.elapsed());
        reply
    }

    async fn attend(&self, request: Request<Incoming>) -> Result<Reply, Problem> {
        let (head, body) = request.into_parts();
        self.gate.screen(&head.headers)?;
        if let Some(file) = reply::file(head.uri.path(), self.core) {
            return allow(&head.method, READS).map(|()| file);
        }
        let route = Route::of(head.uri.path()).ok_or_else(|| {
            Problem::new(404, "There is no such route; /openapi.json lists them.")
        })?;
        let caller = self.gate.admit(&head.headers, route.right(&head.method)?)?;
        let is_submission = head.method == Method::POST;
        let places = if is_submission { &self.submissions } else { &self.reads };
        let place = Arc::clone(places)
            .try_acquire_owned()
            .map_err(|_| Problem::new(429, "The queue is full, and nothing was recorded."))?;
        let body = if is_submission { Some(read(&head.headers, body).await?) } else { None };
        let ask = route.ask(head.uri.query().unwrap_or_default(), body)?;
        let (office, in_flight) = (Arc::clone(&self.office), self.metrics.in_flight.clone());
        // It goes on even if the caller leaves.
        let work = tokio::task::spawn_blocking(move || {
            in_flight.inc_by(is_submission.into());
            let answer = office.answer(ask, &caller);
            in_flight.dec_by(is_submission.into());
            drop(place);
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

async fn read(headers: &HeaderMap, body: Incoming) -> Result<String, Problem> {
    let kind =
        header(headers, "content-type").and_then(|it| it.split(';').next()).unwrap_or_default();
    // A page of another origin cannot send this type without asking first.
    if !kind.trim().eq_ignore_ascii_case("application/json")
        || header(headers, "content-encoding").is_some_and(|it| it != "identity")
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
    let whole = timeout(BODY_TIME, Limited::new(body, MAX_BODY_BYTES).collect())
        .await
        .map_err(|_| Problem::new(408, "The body came too slowly."))?;
    let bytes = whole
        .map_err(|error| {
            if error.is::<LengthLimitError>() {
                too_large()
            } else {
                Problem::new(400, "The body broke off.")
            }
        })?
        .to_bytes();
    let text =
        std::str::from_utf8(&bytes).map_err(|_| Problem::new(400, "The body is not UTF-8."))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
