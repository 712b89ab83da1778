//! Gives what the relay holds to the guard of the call that it belongs to.

use attestor_common::lock;
use attestor_engine::postgres::guard::ActionGuard;
use attestor_engine::postgres::unreported::{Origin, Unreported};
use attestor_pg_relay::{Guard, Hold, Refusal, is_among};
use std::sync::{Arc, Mutex, Weak};

pub(crate) struct Guards {
    origin: Origin,
    running: Mutex<Vec<Weak<RunningCall>>>,
    /// For what is no one call's.
    between_calls: Mutex<Arc<Unreported>>,
}

/// It runs until this is dropped.
pub(crate) struct RunningCall {
    /// The strings among its arguments.
    texts: Vec<String>,
    pub guard: Option<Arc<ActionGuard>>,
}

impl Guards {
    pub fn new(origin: Origin) -> Self {
        let between_calls = Mutex::new(Arc::new(Unreported::new(origin.clone())));
        Self { origin, running: Mutex::default(), between_calls }
    }

    pub fn begin(&self, texts: Vec<String>, guard: Option<Arc<ActionGuard>>) -> Arc<RunningCall> {
        let (call, mut running) = (Arc::new(RunningCall { texts, guard }), lock(&self.running));
        running.retain(|call| call.strong_count() > 0);
        running.push(Arc::downgrade(&call));
        call
    }

    /// What comes from now on is another action's.
    pub fn take_between_calls(&self) -> Arc<Unreported> {
        std::mem::replace(
            &mut lock(&self.between_calls),
            Arc::new(Unreported::new(self.origin.clone())),
        )
    }

    pub fn has_refused_between_calls(&self) -> bool {
        let action = Arc::clone(&lock(&self.between_calls));
        action.has_refused()
    }

    fn running(&self) -> Vec<Arc<RunningCall>> {
        lock(&self.running).iter().filter_map(Weak::upgrade).collect()
    }
}

impl Guard for Guards {
    fn is_on(&self) -> bool {
        match self.running().as_slice() {
            [] => self.origin.engine.config.is_guarded(&self.origin.target, Some(self.origin.verb)),
            calls => calls.iter().any(|call| call.guard.is_some()),
        }
    }

    fn rule(&self, hold: &mut Hold) -> Result<(), Refusal> {
        let mut calls = self.running();
        if calls.len() > 1 {
            calls.retain(|call| hold.statements().iter().all(|it| is_among(it, &call.texts)));
        }
        match calls.as_slice() {
            [call] => call.guard.iter().try_for_each(|guard| guard.rule(hold)),
            _ => {
                let action = Arc::clone(&lock(&self.between_calls));
                action.rule(hold)
            }
        }
    }
}
