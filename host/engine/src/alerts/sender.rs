//! Empties the outbox in order, from a thread of its own. An alert leaves it only once the receiver has taken it.

use super::{Webhook, message};
use crate::config::WebhookConfig;
use crate::store::Store;
use crate::time::{ms_after, now_ms};
use crate::{Config, Error};
use attestor_common::lock;
use attestor_ledger::Alert;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

const DEFAULT_PAGE: &str = "http://127.0.0.1:8780";

/// For what other processes queue.
const POLL: Duration = Duration::from_secs(1);
/// While another process sends the first alert, or its deed is awaited.
const SHORT_POLL: Duration = Duration::from_millis(50);
const MAX_PAUSE: Duration = Duration::from_secs(15);

/// Other processes leave an alert alone for so long. That only spares the receiver a duplicate, and order does not rest on it.
const CLAIM: Duration = Duration::from_secs(2);
/// An action that was stopped is usually sealed within this, and its alert then has the deed.
const DEED_WAIT: Duration = Duration::from_secs(4);

/// A process that is ending waits so long for each alert, and so long for all.
const LAST_WAIT: Duration = Duration::from_secs(5);
const LAST_WAIT_IN_ALL: Duration = Duration::from_secs(30);

pub struct Sender(Arc<Shared>);

struct Shared {
    store: Arc<Store>,
    settings: WebhookConfig,
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    page: String,
    /// A service logs an outage. A command says only what is left when it ends.
    is_service: bool,
    has_news: bool,
    is_ending: bool,
    has_ended: bool,
    sent: u64,
    failures: u64,
    last_error: Option<String>,
}

enum Step {
    Sent,
    Empty,
    NotYet,
}

impl Sender {
    /// A process that cannot use the webhook's settings still queues alerts, for one that can.
    pub(crate) fn start(config: &Config, store: &Arc<Store>) -> Result<Option<Self>, Error> {
        let Some(settings) = config.service.webhook.clone() else { return Ok(None) };
        if !store.read(|view| Ok(view.is_subscribed()?))? {
            store.commit(|sealer| Ok(sealer.writer.subscribe(now_ms())?))?;
        }
        let page = config.service.public_url.as_deref().unwrap_or(DEFAULT_PAGE).to_owned();
        let state = Mutex::new(State { page, ..State::default() });
        let webhook = Webhook::open(config, &settings);
        let shared =
            Arc::new(Shared { store: Arc::clone(store), settings, state, changed: Condvar::new() });
        match webhook {
            Ok(webhook) => {
                let (weak, own) = (Arc::downgrade(&shared), Arc::clone(&shared));
                let wake = move || {
                    weak.upgrade()
                        .into_iter()
                        .for_each(|it| it.change(|state| state.has_news = true))
                };
                store.on_alert.get_or_init(|| Box::new(wake));
                std::thread::spawn(move || own.run(&webhook));
            }
            Err(error) => shared.change(|state| {
                (state.has_ended, state.last_error) = (true, Some(error.to_string()))
            }),
        }
        Ok(Some(Self(shared)))
    }

    /// `page` is for the links.
    pub fn serve(&self, page: String) {
        self.0.change(|state| (state.page, state.is_service) = (page, true));
    }

    /// How many tries have failed in this process.
    pub fn failures(&self) -> u64 {
        lock(&self.0.state).failures
    }

    /// Tries once more to send what waits, and warns of what is left.
    pub fn finish(&self) {
        let (Shared { store, changed, .. }, started) = (&*self.0, Instant::now());
        let mut state = lock(&self.0.state);
        if std::mem::replace(&mut state.is_ending, true) {
            return;
        }
        changed.notify_all();
        let mut sent = None;
        while !state.has_ended
            && sent.replace(state.sent) != Some(state.sent)
            && started.elapsed() < LAST_WAIT_IN_ALL
        {
            let is_busy = |state: &mut State| !state.has_ended && sent == Some(state.sent);
            state = changed
                .wait_timeout_while(state, LAST_WAIT, is_busy)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        state.has_ended = true;
        let why = state.last_error.take().unwrap_or_else(|| "there was not time".to_owned());
        drop(state);
        if let Ok(waiting @ 1..) = store.read(|view| Ok(view.alerts_waiting()?)) {
            tracing::warn!(
                "the webhook has yet to take {waiting} of the ledger's alerts: {why}. The service sends them, and so does the next command that can seal, such as `attestor amend`"
            );
        }
    }
}

impl Drop for Sender {
    fn drop(&mut self) {
        self.finish();
    }
}

impl Shared {
    fn change(&self, change: impl FnOnce(&mut State)) {
        change(&mut lock(&self.state));
        self.changed.notify_all();
    }

    fn run(&self, webhook: &Webhook) {
        let mut pause = POLL;
        while !lock(&self.state).has_ended {
            let mut state = lock(&self.state);
            let (is_last, page) = (state.is_ending, state.page.clone());
            state.has_news = false;
            drop(state);
            let step = self.send_first(webhook, &page, is_last);
            let mut state = lock(&self.state);
            let wait = match &step {
                Ok(Step::Sent) => {
                    (state.sent, state.last_error, pause) = (state.sent + 1, None, POLL);
                    Duration::ZERO
                }
                Ok(Step::Empty) => POLL,
                Ok(Step::NotYet) => SHORT_POLL,
                Err(error) => {
                    if state.last_error.replace(error.to_string()).is_none() && state.is_service {
                        tracing::warn!("the webhook did not take an alert, which is kept: {error}");
                    }
                    state.failures += 1;
                    let longer = (pause * 2).min(MAX_PAUSE);
                    std::mem::replace(&mut pause, longer)
                }
            };
            state.has_ended |= is_last && matches!(step, Ok(Step::Empty) | Err(_));
            self.changed.notify_all();
            let is_idle = |state: &mut State| {
                !state.has_ended && state.is_ending == is_last && !(state.has_news && step.is_ok())
            };
            drop(self.changed.wait_timeout_while(state, wait, is_idle));
        }
    }

    fn send_first(&self, webhook: &Webhook, page: &str, is_last: bool) -> Result<Step, Error> {
        let Some(alert) = self.store.read(|view| Ok(view.first_alert()?))? else {
            return Ok(Step::Empty);
        };
        // A time that is far ahead comes from a clock that has been set back.
        let is_within = |time: i64, length| (now_ms()..=ms_after(length)).contains(&time);
        let deed_is_due = alert.at.saturating_add(DEED_WAIT.as_millis() as i64);
        let awaits_deed = alert.position.is_none() && !is_last && is_within(deed_is_due, DEED_WAIT);
        let (claim, until) = (
            |alert: &Alert, until| {
                self.store.commit(|sealer| Ok(sealer.writer.claim_alert(alert, until)?))
            },
            ms_after(CLAIM),
        );
        if awaits_deed || is_within(alert.claimed_until, CLAIM) || !claim(&alert, until)? {
            return Ok(Step::NotYet);
        }
        let alert = Alert { claimed_until: until, ..alert };
        let sent = message::body(&self.store, &alert, &self.settings, page)
            .and_then(|body| webhook.post(&alert.id, &body));
        match sent {
            Ok(()) => self
                .store
                .commit(|sealer| Ok(sealer.writer.remove_alert(&alert)?))
                .map(|()| Step::Sent),
            Err(error) => claim(&alert, 0).and(Err(error)),
        }
    }
}
