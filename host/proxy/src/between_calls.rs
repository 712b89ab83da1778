//! What a server commits that is no call's becomes an action of its own.

use crate::calls::{Session, object};
use attestor_common::lock;
use attestor_engine::evidence::Relayed;
use attestor_engine::postgres::relay;
use attestor_engine::store::Lease;
use attestor_engine::{Action, Checked, Error, Verdict};
use attestor_json::Value;
use attestor_pg_relay::{CallRelay, Work};
use attestor_sandbox::api::Statement;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const VERB: &str = "between_calls";
const REPORT: &str = r#"{"outcome": "unknown", "source": "between calls"}"#;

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
        match seal(session, relay, work) {
            Ok(Some(Checked { id, verdict, summary, .. })) if verdict != Verdict::Verified => {
                tracing::warn!("the server wrote between calls, and {id} is {verdict}: {summary}");
            }
            Ok(_) => {}
            Err(error) => tracing::warn!(
                "the server wrote between calls, and that could not be sealed: {error}"
            ),
        }
    }
}

/// `None` if nothing of it committed.
fn seal(session: &Session, relay: &CallRelay, work: Work) -> Result<Option<Checked>, Error> {
    let mut activity = relay.collect(work, &|text| session.engine.access.scrubber.text(text));
    let has_log = activity.log_problem.is_none();
    // Nobody was told of the rest, so it is no fault that they did not commit.
    activity.statements.retain(|statement| {
        statement.committed || !statement.followed || (!has_log && statement.tag.is_some())
    });
    let may_have_changed = |statement: &Statement| {
        !statement.committed
            || !statement.watched
            || !statement.changes.is_empty()
            || !statement.watches.is_empty()
    };
    if !activity.statements.iter().any(may_have_changed) {
        return Ok(None);
    }
    let action = Action::parse(&object([
        ("verb", Some(VERB.into())),
        ("target", Some(session.target.as_str().into())),
        ("trace", Some(session.trace.as_str().into())),
        ("at", Some(Value::String(attestor_engine::time::now()))),
    ]))?;
    let attempt = session.engine.begin(action, Lease::LENGTH, Some(Relayed::default()))?;
    relay::finish(&session.engine, attempt, None, (activity, None), REPORT).map(Some)
}
