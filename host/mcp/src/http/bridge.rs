//! A client on this process's standard input and output, and a server at a URL.

use super::mirror::Mirror;
use super::{Shared, TICK, Upstream, forward, text};
use crate::Conversation;
use crate::events::Events;
use crate::message::{Members, Parcel};
use crate::stdio::{lines, tell_client};
use attestor_common::lock;
use http_body_util::BodyExt;
use hyper::body::Bytes;
use hyper::{Method, Request, StatusCode};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use std::collections::{HashMap, HashSet};
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use tokio::task::JoinHandle;

const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// For the reply to a notification, or to the end of the session.
const ACKNOWLEDGEMENT_TIMEOUT: Duration = Duration::from_secs(2);

/// How often a stream that brought nothing new is resumed.
const RESUMPTIONS: usize = 5;

struct Bridge {
    shared: Arc<Shared>,
    mirror: Mutex<Mirror>,
}

/// What a request's streams have brought so far.
#[derive(Default)]
struct Progress {
    unanswered: HashSet<String>,
    last_event: Option<String>,
}

/// Returns once the client has left and every call is sealed, or after a signal to stop.
pub fn serve_bridge(conversation: Conversation, upstream: Upstream) -> io::Result<()> {
    let mut signals = signal_hook::iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
    let bridge = Arc::new(Bridge {
        shared: Shared::new(conversation, upstream, true),
        mirror: Mutex::default(),
    });
    let (sender, mut said) = tokio::sync::mpsc::channel(1);
    std::thread::spawn(move || {
        lines(io::stdin().lock()).try_for_each(|line| sender.blocking_send(line))
    });
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let (mut ticks, mut is_open) = (tokio::time::interval(TICK), true);
        let mut running = HashMap::<String, (JoinHandle<()>, bool)>::new();
        // A call that is under way still tells what was done. A subscription never ends.
        while signals.pending().next().is_none() && (is_open || running.values().any(|it| it.1)) {
            tokio::select! {
                _ = ticks.tick() => bridge.shared.conversation.give_up_expired(),
                line = said.recv(), if is_open => match line {
                    Some(line) => bridge.take(line, &mut running).await,
                    None => is_open = false,
                },
            }
            running.retain(|_, (task, _)| !task.is_finished());
        }
        if lock(&bridge.mirror).session.is_some() {
            let mut nothing = Progress::default();
            tokio::time::timeout(
                ACKNOWLEDGEMENT_TIMEOUT,
                bridge.exchange(Method::DELETE, Bytes::new(), &mut nothing),
            )
            .await
            .ok();
        }
    });
    drop(runtime);
    bridge.shared.conversation.end("The proxy was stopped before the server answered.");
    Ok(())
}

impl Bridge {
    async fn take(
        self: &Arc<Self>,
        line: Vec<u8>,
        running: &mut HashMap<String, (JoinHandle<()>, bool)>,
    ) {
        if line.trim_ascii().is_empty() {
            return;
        }
        let parcel = Parcel::read(&line);
        let first = parcel.objects().next().cloned().unwrap_or_default();
        let requests = parcel.objects().filter(|it| it.get("method").is_some());
        let progress = Progress {
            unanswered: requests.filter_map(|it| it.id("id")).collect(),
            last_event: None,
        };
        let (method, id) =
            (first.text("method").unwrap_or_default(), progress.unanswered.iter().next().cloned());
        if method == "notifications/cancelled" && !lock(&self.mirror).has_handshake() {
            // In the newest revision, closing its stream is what cancels a request.
            let cancelled =
                first.object("params").and_then(|it| running.remove(&it.id("requestId")?));
            return cancelled.iter().for_each(|(task, _)| task.abort());
        }
        let task = tokio::spawn(Arc::clone(self).post(line, parcel, progress));
        match id {
            Some(id) => drop(running.insert(
                id,
                (task, !method.starts_with("subscriptions/") && method != "events/stream"),
            )),
            // What follows a notification must not overtake it.
            None => drop(tokio::time::timeout(ACKNOWLEDGEMENT_TIMEOUT, task).await),
        }
        if method == "notifications/initialized" {
            tokio::spawn(Arc::clone(self).listen());
        }
    }

    async fn post(self: Arc<Self>, line: Vec<u8>, mut parcel: Parcel, mut progress: Progress) {
        let (mut ending, mut idle) =
            (self.exchange(Method::POST, line.into(), &mut progress).await, 0);
        while !progress.unanswered.is_empty() && progress.last_event.is_some() && idle < RESUMPTIONS
        {
            tokio::time::sleep(RECONNECT_AFTER).await;
            let before = progress.last_event.clone();
            ending = self.exchange(Method::GET, Bytes::new(), &mut progress).await;
            idle = if progress.last_event == before { idle + 1 } else { 0 };
        }
        if !progress.unanswered.is_empty() {
            parcel.messages.retain(|(_, it)| {
                it.as_ref()
                    .and_then(|it| it.id("id"))
                    .is_some_and(|id| progress.unanswered.contains(&id))
            });
            let why = ending.err().unwrap_or(
                "The stream ended before the server answered. The call may have run.".to_owned(),
            );
            tell_client((parcel.refusal(&why) + "\n").as_bytes());
        }
    }

    /// For what the server says unasked.
    async fn listen(self: Arc<Self>) {
        let mut progress = Progress::default();
        while self.exchange(Method::GET, Bytes::new(), &mut progress).await == Ok(true) {
            tokio::time::sleep(RECONNECT_AFTER).await;
        }
    }

    /// True if the reply was a stream.
    async fn exchange(
        &self,
        method: Method,
        body: Bytes,
        progress: &mut Progress,
    ) -> Result<bool, String> {
        let message = Members::parse(&String::from_utf8_lossy(&body)).unwrap_or_default();
        let mut headers = lock(&self.mirror).headers(&message);
        headers.extend(progress.last_event.clone().map(|id| ("last-event-id".to_owned(), id)));
        let request = Request::builder()
            .method(method)
            .uri("/")
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        let request =
            headers.into_iter().fold(request, |request, (name, value)| request.header(name, value));
        let request = request
            .body(body)
            .map_err(|error| format!("The message cannot be sent over HTTP: {error}."))?;
        let (head, mut body) = forward(Arc::clone(&self.shared), request, true)
            .await
            .map_err(|(_, why)| why)?
            .into_parts();
        if let Some(session) = text(&head.headers, "mcp-session-id") {
            lock(&self.mirror).session = Some(session.to_owned());
        }
        if !text(&head.headers, "content-type")
            .is_some_and(|it| it.starts_with("text/event-stream"))
        {
            self.pass_on(
                &body.collect().await.map_err(|error| error.to_string())?.to_bytes(),
                progress,
            );
            let advice = match head.status {
                StatusCode::UNAUTHORIZED => {
                    " It wants a login; see `attestor login`, or give --token-env."
                }
                status if status.is_redirection() => {
                    " Give --url as the place that it redirects to."
                }
                _ => "",
            };
            return head
                .status
                .is_success()
                .then_some(false)
                .ok_or(format!("The server answered {}.{advice}", head.status));
        }
        let mut events = Events::default();
        while let Some(Ok(frame)) = body.frame().await {
            events.push(&frame.into_data().unwrap_or_default());
            while let Some(event) = events.pop() {
                progress.last_event = event
                    .field("id")
                    .and_then(|it| String::from_utf8(it).ok())
                    .or(progress.last_event.take());
                self.pass_on(&event.field("data").unwrap_or_default(), progress);
            }
        }
        Ok(true)
    }

    fn pass_on(&self, bytes: &[u8], progress: &mut Progress) {
        let parcel = Parcel::read(bytes);
        if !parcel
            .objects()
            .any(|it| it.get("jsonrpc").is_some() && it.get("id").or(it.get("method")).is_some())
        {
            return;
        }
        for response in parcel.objects().filter(|it| it.get("method").is_none()) {
            lock(&self.mirror).hear(response);
            progress.unanswered.remove(&response.id("id").unwrap_or_default());
        }
        // In JSON, a line break can only be white space.
        tell_client((parcel.write().replace(['\r', '\n'], " ") + "\n").as_bytes());
    }
}
