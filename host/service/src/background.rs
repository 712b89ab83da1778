//! What the service does unasked: sealing abandoned attempts, and collecting late evidence.

use crate::Backend;
use attestor_engine::postgres::guard::ActionGuard;
use attestor_engine::time::{ms_after, now_ms};
use attestor_engine::{amend, attempt};
use attestor_sandbox::api::BoundActivity;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, channel};
use std::time::Duration;
use tracing::warn;

const ROUND: Duration = Duration::from_secs(1);

/// For a pending action that could not be looked at.
const AFTER_AN_ERROR: Duration = Duration::from_secs(300);

fn each_round(stopped: &Receiver<()>, mut work: impl FnMut()) {
    while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
        work();
    }
}

/// A slow target holds up neither abandoned attempts nor late commits.
pub fn run_until(backend: &Backend, stopped: &Receiver<()>) {
    let (running, also_stopped) = channel();
    std::thread::scope(|scope| {
        scope.spawn(move || each_round(&also_stopped, || amend_due(backend, &also_stopped)));
        let mut last_error = None;
        each_round(stopped, || {
            let sealed = attempt::seal_lapsed(&backend.engine);
            sealed.iter().flatten().for_each(|checked| backend.announce(checked));
            // An outage is logged once.
            let error = sealed.err().map(|error| error.to_string());
            error.iter().filter(|_| error != last_error).for_each(|error| warn!("{error}"));
            last_error = error;
            collect_late_commits(backend);
        });
        drop(running);
    });
}

pub fn collect_late_commits(backend: &Backend) {
    let scrubber = &backend.engine.access.scrubber;
    backend.watches.follow_up(scrubber, |id, activity, guard| {
        look_again(backend, id, Some((activity.into(), guard)))
    });
}

fn amend_due(backend: &Backend, stopped: &Receiver<()>) {
    let store = &backend.engine.store;
    let due = store.read(|view| Ok(view.pending(now_ms())?));
    for id in due.iter().flatten().take_while(|_| stopped.try_recv() == Err(TryRecvError::Empty)) {
        if !look_again(backend, id, None) {
            let later = Some(ms_after(AFTER_AN_ERROR));
            store.commit(|sealer| Ok(sealer.writer.set_pending(id, later)?)).ok();
        }
    }
}

/// False if it could not.
fn look_again(
    backend: &Backend,
    id: &str,
    late: Option<(Arc<BoundActivity>, Option<&ActionGuard>)>,
) -> bool {
    let amended = amend::amend(&backend.engine, id, late);
    amended.iter().filter(|amended| amended.sealed).for_each(|new| backend.announce(&new.checked));
    amended.inspect_err(|error| warn!("{id} could not be looked at again: {error}")).is_ok()
}
