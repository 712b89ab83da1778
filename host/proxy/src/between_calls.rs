//! What a server commits that is no call's becomes an action of its own.

use super::desk::{Desk, object};
use crate::engine::relay::LEASE;
use crate::evidence::Relayed;
use crate::{Action, Checked, Error, Verdict};
use attestor_json::Value;
use attestor_postgres::{CallRelay, Work};
use attestor_sandbox::api::Statement;
use attestor_sandbox::lock;
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

const VERB: &str = "between_calls";
const REPORT: &str = r#"{"outcome": "unknown", "source": "between calls"}"#;

/// What commits within one interval is one action.
const INTERVAL: Duration = Duration::from_millis(250);

pub(super) struct Watch {
    stop: Sender<()>,
    thread: JoinHandle<()>,
}

impl Watch {
    pub fn start(desk: Arc<Desk>) -> Self {
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            let Some((relay, _)) = &desk.relayed else { return };
            while stopped.recv_timeout(INTERVAL) == Err(RecvTimeoutError::Timeout) {
                seal_all(&desk, relay);
            }
            relay.settle();
            seal_all(&desk, relay);
        });
        Self { stop, thread }
    }

    /// Call it once the server has ended. It returns when the last of its work is sealed.
    pub fn finish(self) {
        drop(self.stop);
        self.thread.join().ok();
    }
}

fn seal_all(desk: &Desk, relay: &CallRelay) {
    let found = std::mem::take(&mut *lock(&desk.between_calls));
    for work in found.into_iter().chain(relay.between_calls()) {
        match seal(desk, relay, work) {
            Ok(Some(Checked { id, verdict, summary, .. })) if verdict != Verdict::Verified => {
                (desk.options.warn)(&format!(
                    "the server wrote between calls, and {id} is {verdict}: {summary}"
                ));
            }
            Ok(_) => {}
            Err(error) => (desk.options.warn)(&format!(
                "the server wrote between calls, and that could not be sealed: {error}"
            )),
        }
    }
}

/// `None` if nothing of it committed.
fn seal(desk: &Desk, relay: &CallRelay, work: Work) -> Result<Option<Checked>, Error> {
    let mut activity = relay.collect(work, &|text| desk.scrubber.text(text));
    let has_log = activity.log_problem.is_none();
    // Nobody was told of the rest, so it is no fault that they did not commit.
    activity.statements.retain(|it| it.committed || !it.followed || (!has_log && it.tag.is_some()));
    let may_have_changed = |it: &Statement| {
        !it.committed || !it.watched || !it.changes.is_empty() || !it.watches.is_empty()
    };
    if !activity.statements.iter().any(may_have_changed) {
        return Ok(None);
    }
    let action = Action::parse(&object([
        ("verb", Some(VERB.into())),
        ("target", Some(desk.target.as_str().into())),
        ("trace", Some(desk.trace.as_str().into())),
        ("at", Some(Value::String(crate::time::now()))),
    ]))?;
    desk.engines.with(|engine| {
        let attempt = engine.begin_as(action, LEASE, Some(Relayed::default()))?;
        engine.finish_relayed(attempt, None, (activity, None), REPORT).map(Some)
    })
}
