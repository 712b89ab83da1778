//! L2: stands between a tool and Postgres, and gathers what its transactions committed.

use super::Attestor;
use super::attempt::Attempt;
use super::database::Database;
use crate::evidence::Relayed;
use crate::hearing::Hearing;
use crate::{Action, Checked, Error, ErrorKind, Gateway};
use attestor_http::Scrubber;
use attestor_postgres::{Binding, ChangeLog, Relay};
use attestor_sandbox::api::{BoundActivity, Problem};
use std::sync::Arc;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

pub(super) const LEASE: Duration = Duration::from_secs(30);
pub(super) const RENEWAL: Duration = Duration::from_secs(5);

/// What the action did, and what a later look needs if the log was not complete.
pub(super) type Gathered = (BoundActivity, Option<Binding>);

pub(super) fn gather(
    log: &mut ChangeLog,
    mut binding: Binding,
    database: &Database,
    scrubber: &Scrubber,
) -> Gathered {
    binding.scrub(|text| scrubber.text(text));
    let activity =
        log.collect(&binding, Instant::now() + database.l2_timeout, &|text| scrubber.text(text));
    let binding = activity.log_problem.is_some().then_some(binding);
    (activity, binding)
}

/// For an action whose transactions are not known.
pub(super) fn unknown_activity(why: Problem) -> BoundActivity {
    BoundActivity { connected: true, ..Binding::default().activity(Err(why)) }
}

pub(super) fn relay_failed(error: attestor_postgres::Error) -> Error {
    Error::new(ErrorKind::Runtime, format!("the relay failed: {error}"))
}

impl Attestor {
    /// Runs `tool` behind the relay of the action's Postgres target, and judges all that it commits
    /// as one action. `tool` returns its report as JSON text. The attempt is durable before it runs.
    pub fn relay(
        &mut self,
        action: Action,
        tool: impl FnOnce(&Gateway) -> String + Send,
    ) -> Result<Checked, Error> {
        self.relay_sql(action, None, tool)
    }

    /// `sql` is all that the tool will run, where that is known.
    pub(super) fn relay_sql(
        &mut self,
        action: Action,
        sql: Option<&str>,
        tool: impl FnOnce(&Gateway) -> String + Send,
    ) -> Result<Checked, Error> {
        let database = self.access.database(&self.config, &action.call.target)?;
        let relay =
            Relay::start(database.address.clone(), database.timeout).map_err(relay_failed)?;
        let gateway = Gateway::to(&relay, &database, &self.config);
        let attempt = self.begin_as(action, LEASE, Some(Relayed::default()))?;
        let mut log = self.open_log(&attempt, &database, sql)?;
        let scrubber = self.access.scrubber.clone();
        let (report, gathered) = self.keeping_lease(&attempt, || {
            relay.watch(&database.replication);
            let report = tool(&gateway);
            let binding = relay.close(Instant::now() + database.l2_timeout);
            (report, binding.map(|binding| gather(&mut log, binding, &database, &scrubber)))
        })?;
        self.finish_relayed(attempt, Some(&log), gathered.map_err(relay_failed)?, &report)
    }

    pub(super) fn open_log(
        &mut self,
        attempt: &Attempt,
        database: &Database,
        sql: Option<&str>,
    ) -> Result<ChangeLog, Error> {
        // Held from the very start, so that no other process acknowledges what this one has yet to read.
        let hold = |this: &mut Self, lsn| {
            database.slot.as_ref().map_or(Ok(()), |slot| {
                this.commit(|it| Ok(it.writer.hold(attempt.id(), slot, lsn)?))
            })
        };
        hold(self, 0)?;
        let open = || ChangeLog::open(database.log_source(), database.slot.as_deref(), sql);
        let log = self.keeping_lease(attempt, open)?;
        hold(self, log.position().map_or(0, |position| position.lsn))?;
        Ok(log)
    }

    pub(super) fn finish_relayed(
        &mut self,
        mut attempt: Attempt,
        log: Option<&ChangeLog>,
        (activity, binding): Gathered,
        report: &str,
    ) -> Result<Checked, Error> {
        attempt.0.evidence.relay = Some(Relayed {
            binding,
            position: log.and_then(ChangeLog::position).cloned(),
            tagged: false,
        });
        attempt.0.activity = Some(Arc::new(activity));
        let checked = self.finish(attempt, report)?;
        log.map_or(Ok(()), |log| self.acknowledge(log))?;
        Ok(checked)
    }

    /// For a later look: gives the hearing the action's change log, from the evidence or from the slot.
    pub(super) fn reopen_log(&mut self, hearing: &mut Hearing) -> Result<Option<ChangeLog>, Error> {
        let Some(Relayed { binding, position, .. }) = &hearing.evidence.relay else {
            return Ok(None);
        };
        let recorded = hearing.evidence.activity().cloned();
        let (Some(binding), Some(position)) = (binding, position) else {
            let lost = Problem {
                code: "log_lost".to_owned(),
                message: "the relay stopped before the action ended, or is another instance's"
                    .to_owned(),
            };
            hearing.activity = Some(Arc::new(recorded.unwrap_or_else(|| unknown_activity(lost))));
            return Ok(None);
        };
        let database = self.access.database(&self.config, &hearing.action.call.target)?;
        let mut log = ChangeLog::resume(database.log_source(), position.clone());
        let activity = log.collect(binding, Instant::now() + database.l2_timeout, &|text| {
            self.access.scrubber.text(text)
        });
        hearing.activity = Some(Arc::new(activity));
        Ok(Some(log))
    }

    /// Call it only once what was read is sealed. It stops short of any action that still needs the log.
    pub(super) fn acknowledge(&mut self, log: &ChangeLog) -> Result<(), Error> {
        if let (Some(position), Some(read_to)) = (log.position(), log.read_to) {
            let held = self.ledger.read(|view| view.held_from(&position.slot))?;
            log.acknowledge(held.map_or(read_to, |held| held.min(read_to)));
        }
        Ok(())
    }

    /// Runs `work` on another thread, while this one renews the attempt's lease.
    fn keeping_lease<T: Send>(
        &mut self,
        attempt: &Attempt,
        work: impl FnOnce() -> T + Send,
    ) -> Result<T, Error> {
        let (sender, done) = channel();
        std::thread::scope(|scope| {
            let worker = scope.spawn(move || sender.send(work()).ok());
            loop {
                match done.recv_timeout(RENEWAL) {
                    Ok(result) => return Ok(result),
                    // If this fails the attempt lapses, and its report then comes as an amendment.
                    Err(RecvTimeoutError::Timeout) => drop(self.renew(attempt, LEASE)),
                    Err(RecvTimeoutError::Disconnected) => {
                        worker.join().ok();
                        return Err(Error::new(ErrorKind::Runtime, "the tool panicked"));
                    }
                }
            }
        })
    }
}
