//! Takes a connection through the stops of a request.

use super::Hold;
use super::held::{about_to_run, held_transaction};
use crate::relay::Shared;
use crate::relay::link::Link;
use crate::relay::state::{Flow, Peers};
use crate::relay::stop::{Clearance, Rest, Stop};
use crate::relay::tracker::Tracker;
use attestor_common::lock;
use attestor_pg_wire::ROUTINE;
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::Instant;

/// Takes the connection through each stop of its last request. `None` ends the connection.
pub(in crate::relay) fn see_through(
    link: &Arc<Link>,
    shared: &Shared,
    reading: &mut Option<JoinHandle<()>>,
    out: &mut Vec<u8>,
) -> Option<()> {
    while lock(&link.tracker).must_wait() {
        let mut tracker = link.wait(out, Tracker::is_settled);
        let Some(paused) =
            tracker.pipeline.paused.as_ref().filter(|_| !tracker.pipeline.is_taking_copy)
        else {
            break;
        };
        let has_failed = tracker.transaction.failed || tracker.pipeline.flow == Flow::Skipping;
        let (binding, is_transaction) = match &paused.stop {
            Stop::Syntax => {
                drop(tracker);
                check_syntax(link, out)?;
                continue;
            }
            Stop::Answer => (None, false),
            Stop::Flush => {
                (tracker.pipeline.held.as_ref().and_then(|_| held_transaction(&tracker)), true)
            }
            Stop::Statement(statement) => {
                ((!has_failed).then(|| about_to_run(&tracker, statement)), false)
            }
            Stop::Commit => (held_transaction(&tracker).filter(|_| !has_failed), true),
        };
        let Some(binding) = binding else {
            let clearance = (!matches!(paused.stop, Stop::Answer)).then_some(Clearance::Go);
            tracker.resume(clearance, out)?;
            tracker.announce();
            continue;
        };
        let is_at_commit = matches!(paused.stop, Stop::Commit);
        let is_guarded = tracker.guarding.is_on || !is_transaction;
        let mut hold = Hold {
            link,
            shared,
            reading,
            recording: Arc::clone(&tracker.recording),
            binding,
            deadline: Instant::now() + shared.source.hold_timeout,
            is_transaction,
            is_at_commit,
            obstacle: None,
            has_triggers: tracker
                .transaction
                .readings
                .as_ref()
                .is_some_and(|it| it.last.has_triggers),
            has_old_rows: false,
            early_snapshot: None,
            has_gone_on: false,
        };
        drop(tracker);
        match is_guarded.then(|| hold.ask_guard()).and_then(Result::err) {
            Some(error) if !hold.has_gone_on => hold.fail(error),
            _ => drop(hold.commit()),
        }
    }
    (lock(&link.tracker).peers != Peers::ServerLeft).then_some(())
}

/// The server will not prepare several statements at once, but says so only once it has read them all.
fn check_syntax(link: &Link, out: &mut Vec<u8>) -> Option<()> {
    let mut tracker = lock(&link.tracker);
    let Rest::Query(query) = &tracker.pipeline.paused.as_ref()?.rest else { return None };
    let (sql, block) = (String::from_utf8(query.sql.clone()).ok(), tracker.plan.wrap());
    tracker.send_probes(block, out);
    drop(tracker);
    let tracker = link.wait(out, Tracker::is_settled);
    let is_in_block = tracker.plan.is_in_transaction() && !tracker.transaction.failed;
    let sql = sql.filter(|_| tracker.pipeline.flow == Flow::Normal);
    drop(tracker);
    let error = sql.map(|sql| link.error_of(&sql, is_in_block)).transpose().ok()?.flatten();
    let mut tracker = lock(&link.tracker);
    let clearance =
        error.filter(|error| error.report_field(ROUTINE) != "exec_parse_message").map(|_| {
            Clearance::Fail {
                error: tracker.unreadable("this text", "Send its statements one at a time."),
                ends_transaction: false,
            }
        });
    tracker.resume(clearance, out)?;
    tracker.announce();
    Some(())
}
