//! What the service does unasked: sealing abandoned attempts, and collecting late evidence.

use super::Desk;
use crate::engine::attempt::lease_end;
use crate::engine::now;
use crate::{Attestor, Error};
use attestor_sandbox::api::BoundActivity;
use std::sync::mpsc::{Receiver, RecvTimeoutError, TryRecvError, channel};
use std::time::Duration;

const ROUND: Duration = Duration::from_secs(1);

/// For a pending action that could not be looked at.
const AFTER_AN_ERROR: Duration = Duration::from_secs(300);

fn each_round(stopped: &Receiver<()>, mut chore: impl FnMut()) {
    while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
        chore();
    }
}

impl Desk {
    /// A slow target holds up neither abandoned attempts nor late commits.
    pub(super) fn do_chores_until(&self, stopped: &Receiver<()>) {
        let (running, also_stopped) = channel();
        std::thread::scope(|scope| {
            scope
                .spawn(move || each_round(&also_stopped, || self.amend_what_is_due(&also_stopped)));
            let mut last_complaint = None;
            each_round(stopped, || {
                let sealed = self.judges.with(Attestor::seal_lapsed_attempts);
                sealed.iter().flatten().for_each(|it| self.announce(it));
                // An outage is told of once.
                let complaint = sealed.err().map(|it| it.to_string());
                complaint
                    .iter()
                    .filter(|_| complaint != last_complaint)
                    .for_each(|it| (self.warn)(it));
                last_complaint = complaint;
                self.collect_late_commits();
            });
            drop(running);
        });
    }

    pub(super) fn collect_late_commits(&self) {
        self.watches.follow_up(&self.scrubber, |id, activity| self.amend(id, Some(activity)));
    }

    fn amend_what_is_due(&self, stopped: &Receiver<()>) {
        let due = self.judges.with(|engine| Ok(engine.ledger.read(|view| view.pending(now()))?));
        for id in
            due.iter().flatten().take_while(|_| stopped.try_recv() == Err(TryRecvError::Empty))
        {
            if !self.amend(id, None) {
                let put_off = |engine: &mut Attestor| {
                    engine.commit(|it| {
                        Ok(it.writer.set_pending(id, Some(lease_end(AFTER_AN_ERROR)))?)
                    })
                };
                self.judges.with(put_off).ok();
            }
        }
    }

    fn amend(&self, id: &str, late: Option<BoundActivity>) -> bool {
        let amended = self.judges.with(|engine| engine.amend_with(id, late.map(Into::into)));
        let complain =
            |error: &Error| (self.warn)(&format!("{id} could not be looked at again: {error}"));
        amended.iter().filter(|it| it.sealed).for_each(|it| self.announce(&it.checked));
        amended.inspect_err(complain).is_ok()
    }
}
