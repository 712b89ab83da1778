//! What a server commits that is no call's becomes an action of its own.

use crate::calls::Session;
use attestor_common::lock;
use attestor_engine::{Checked, Verdict, was_stopped};
use attestor_pg_relay::CallRelay;
use attestor_sandbox::api::BoundActivity;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

/// What commits within one interval is one action.
const INTERVAL: Duration = Duration::from_millis(250);

pub(crate) struct Watch {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Watch {
    pub fn start(session: Arc<Session>) -> Self {
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            let Some((relay, _)) = &session.relayed else { return };
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                seal_all(&session, relay);
            }
            relay.settle();
            seal_all(&session, relay);
            seal(&session, None);
        });
        Self { stop, thread }
    }

    /// Call it once the server has ended. It returns when the last of its work is sealed.
    pub fn finish(self) {
        drop(self.stop);
        self.thread.join().ok();
    }
}

fn seal_all(session: &Session, relay: &CallRelay) {
    let found = std::mem::take(&mut *lock(&session.between_calls));
    for work in found.into_iter().chain(relay.between_calls()) {
        seal(session, Some(relay.collect(work, &|text| session.engine.access.scrubber.text(text))));
    }
    // A statement that was stopped leaves no work.
    if session.guards.has_refused_between_calls() {
        seal(session, None);
    }
}

fn seal(session: &Session, activity: Option<BoundActivity>) {
    match session.guards.take_between_calls().seal(activity) {
        Ok(Some(checked)) if checked.verdict != Verdict::Verified || was_stopped(&checked) => {
            let Checked { id, verdict, summary, .. } = checked;
            tracing::warn!("the server wrote between calls, and {id} is {verdict}: {summary}");
        }
        Ok(_) => {}
        Err(error) => {
            tracing::warn!("the server wrote between calls, and that could not be sealed: {error}")
        }
    }
}
