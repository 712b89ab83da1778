//! Judges answers beside the traffic, and holds a result back no longer than its budget.

use crate::annotation::Reader;
use crate::message::Parcel;
use crate::{Annotation, Answer, Audit, Postponement};
use attestor_common::lock;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// An annotation that may still be in the making.
pub(crate) struct Judgement {
    reader: Reader,
    /// Both are let go once they are no longer needed, since an answer may be large.
    unjudged: Mutex<Option<(Postponement, Arc<Answer>)>>,
    pending: Mutex<Option<Annotation>>,
    made: Mutex<Option<Annotation>>,
    is_made: Condvar,
}

impl Judgement {
    fn annotation_by(&self, deadline: Instant) -> Option<Annotation> {
        let left = deadline.saturating_duration_since(Instant::now());
        let waited = self.is_made.wait_timeout_while(lock(&self.made), left, |it| it.is_none());
        let made = waited.unwrap_or_else(PoisonError::into_inner).0.clone();
        made.or_else(|| {
            let (mut pending, unjudged) = (lock(&self.pending), lock(&self.unjudged).take());
            unjudged.into_iter().for_each(|(postpone, answer)| *pending = Some(postpone(&answer)));
            lock(&self.made).clone().or(pending.clone())
        })
    }
}

#[derive(Default)]
pub(crate) struct Judgements(Mutex<Vec<JoinHandle<()>>>);

impl Judgements {
    pub fn judge(&self, audit: Box<dyn Audit>, answer: Answer, reader: Reader) -> Arc<Judgement> {
        let answer = Arc::new(answer);
        let judgement = Arc::new(Judgement {
            reader,
            unjudged: Mutex::new(Some((audit.postponement(), Arc::clone(&answer)))),
            pending: Mutex::default(),
            made: Mutex::default(),
            is_made: Condvar::new(),
        });
        let shared = Arc::clone(&judgement);
        let mut running = lock(&self.0);
        running.retain(|it| !it.is_finished());
        running.push(std::thread::spawn(move || {
            let annotation = audit.finish(&answer);
            *lock(&shared.made) = Some(annotation);
            lock(&shared.unjudged).take();
            shared.is_made.notify_all();
        }));
        judgement
    }

    pub fn wait_for_all(&self) {
        std::mem::take(&mut *lock(&self.0)).into_iter().for_each(|it| drop(it.join()));
    }
}

/// What a server sent, with final results in it, or something else that is not passed on as it came.
pub(crate) struct Held {
    pub parcel: Parcel,
    /// Each with its message's position, and whether that wraps it in a task.
    pub results: Vec<(usize, bool, Arc<Judgement>)>,
    pub budget: Duration,
    /// Whether the parcel differs already from what the server sent.
    pub is_changed: bool,
}

impl Held {
    /// Blocks for up to the budget. `None` if it passes as it came.
    pub fn release(mut self) -> Option<String> {
        let (deadline, mut is_changed) = (Instant::now() + self.budget, self.is_changed);
        for (position, is_task, judgement) in &self.results {
            if let Some((text, Some(response))) = self.parcel.messages.get_mut(*position)
                && let Some(annotation) = judgement.annotation_by(deadline)
                && let Some(annotated) = annotation.added_to(response, *is_task, &judgement.reader)
            {
                (*text, is_changed) = (annotated.to_string(), true);
            }
        }
        is_changed.then(|| self.parcel.write())
    }
}
