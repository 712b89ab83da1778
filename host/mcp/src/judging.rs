//! Judges answers beside the traffic, and holds a result back no longer than its budget.

use crate::message::Parcel;
use crate::{Answer, Audit, Remark, lock};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A remark that may still be in the making.
pub(crate) struct Judgement {
    pending: Remark,
    made: Mutex<Option<Remark>>,
    is_made: Condvar,
}

#[derive(Default)]
pub(crate) struct Bench(Mutex<Vec<JoinHandle<()>>>);

impl Bench {
    pub fn judge(&self, audit: Box<dyn Audit>, answer: Answer) -> Arc<Judgement> {
        let judgement = Arc::new(Judgement {
            pending: audit.pending(),
            made: Mutex::default(),
            is_made: Condvar::new(),
        });
        let shared = Arc::clone(&judgement);
        let mut running = lock(&self.0);
        running.retain(|it| !it.is_finished());
        running.push(std::thread::spawn(move || {
            let remark = audit.finish(answer);
            *lock(&shared.made) = Some(remark);
            shared.is_made.notify_all();
        }));
        judgement
    }

    pub fn wait_for_all(&self) {
        std::mem::take(&mut *lock(&self.0)).into_iter().for_each(|it| drop(it.join()));
    }
}

/// What a server sent, with final results in it.
pub(crate) struct Held {
    pub parcel: Parcel,
    /// Each with its message's position, and whether that wraps it in a task.
    pub results: Vec<(usize, bool, Arc<Judgement>)>,
    pub budget: Duration,
}

impl Held {
    /// Blocks for up to the budget. `None` if it passes as it came.
    pub fn release(mut self) -> Option<String> {
        let (deadline, mut is_changed) = (Instant::now() + self.budget, false);
        for (position, is_task, judgement) in &self.results {
            let left = deadline.saturating_duration_since(Instant::now());
            let waited = judgement
                .is_made
                .wait_timeout_while(lock(&judgement.made), left, |it| it.is_none());
            let (made, _) = waited.unwrap_or_else(PoisonError::into_inner);
            if let Some((text, Some(response))) = self.parcel.messages.get_mut(*position)
                && let Some(remarked) =
                    response.remarked(made.as_ref().unwrap_or(&judgement.pending), *is_task)
            {
                (*text, is_changed) = (remarked.to_string(), true);
            }
        }
        is_changed.then(|| self.parcel.write())
    }
}
