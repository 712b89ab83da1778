//! Has the connector and the core rule on what the relay holds of one action.

use crate::evaluation::{Evaluation, LiveRuling};
use crate::evidence::RulingRecord;
use crate::{Action, Engine, Error};
use attestor_capabilities::Scrubber;
use attestor_capabilities::postgres::Database;
use attestor_common::lock;
use attestor_pg_relay::{Guard, Hold, Refusal};
use attestor_sandbox::api::{Account, Moment, Obstacle, Question, Ruling, Subject};
use attestor_sandbox::{Core, Exchange, Grants};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// Of refusals, and of transactions that went ahead. The evidence has each with all that it was shown.
const MAX_KEPT: usize = 8;
/// A transaction that went ahead is kept only up to this many rows, since the log has them again.
const MAX_KEPT_ROWS: usize = 1000;

pub struct ActionGuard {
    core: Arc<Core>,
    database: Arc<Database>,
    scrubber: Scrubber,
    is_dry_run: bool,
    /// No transaction will follow the next.
    is_last: AtomicBool,
    /// Held until a transaction has committed, so that no two spend the same part of a claim.
    state: Mutex<State>,
}

struct State {
    evaluation: Evaluation,
    /// What the connector handed on from the last transaction that committed.
    earlier: Option<String>,
    kept: Vec<RulingRecord>,
    allowed: Option<Account>,
}

impl ActionGuard {
    /// `None` unless the configuration guards the action.
    pub fn if_due(engine: &Engine, action: &Action) -> Result<Option<Arc<Self>>, Error> {
        let is_due = engine.config.is_guarded(&action.call.target, Some(&action.call.verb));
        is_due.then(|| Self::new(engine, action, false)).transpose()
    }

    pub fn new(engine: &Engine, action: &Action, is_dry_run: bool) -> Result<Arc<Self>, Error> {
        let evaluation = engine.plan(action.clone())?;
        let observed = evaluation.rule.as_ref().and_then(|rule| rule.observe.as_ref());
        Ok(Arc::new(Self {
            core: Arc::clone(&engine.components.core),
            database: engine.access.database(observed.unwrap_or(&action.call.target))?,
            scrubber: engine.access.scrubber.clone(),
            is_dry_run,
            is_last: AtomicBool::new(false),
            state: Mutex::new(State { evaluation, earlier: None, kept: Vec::new(), allowed: None }),
        }))
    }

    pub fn expect_last(&self) {
        self.is_last.store(true, Ordering::SeqCst);
    }

    pub fn has_refused(&self) -> bool {
        lock(&self.state).kept.iter().any(RulingRecord::is_refusal)
    }

    /// Puts its rulings so far in the action's evidence.
    pub fn add_to(&self, evaluation: &mut Evaluation) {
        let (state, guarded) =
            (lock(&self.state), evaluation.evidence.guard.get_or_insert_default());
        guarded.rulings.retain(|record| record.subject == Subject::Call);
        guarded.rulings.extend(state.kept.iter().cloned());
        (guarded.is_dry_run, guarded.allowed) = (self.is_dry_run, state.allowed.clone());
    }

    fn look(
        &self,
        state: &mut State,
        hold: &mut Hold,
        with_rows: bool,
    ) -> Result<(RulingRecord, Ruling, Option<String>), Error> {
        let (subject, moment) = match (hold.is_transaction, self.is_last.load(Ordering::SeqCst)) {
            (false, _) => (Subject::Statement, Moment::Statement),
            (true, false) => (Subject::Transaction, Moment::Commit),
            (true, true) => (Subject::Transaction, Moment::LastCommit),
        };
        let action = &mut state.evaluation.action;
        let activity = hold
            .obstacle
            .clone()
            .map_or_else(|| hold.activity(with_rows, &|text| self.scrubber.text(text)), Err);
        let mut record = RulingRecord::new(subject);
        let connector = match activity {
            Ok(mut activity) => {
                let mut mask = lock(&action.mask);
                mask.statements(
                    &mut activity.statements,
                    activity.other_sql.as_deref_mut().unwrap_or_default(),
                );
                let names = mask.has_secrets().then(|| mask.names.clone());
                drop(mask);
                // The rows may show which of the action's own values are secret.
                if let Some(names) = names {
                    *action = action.clone().masked(&names)?;
                }
                let (database, mask) = (Arc::clone(&self.database), Arc::clone(&action.mask));
                Some(Grants {
                    postgres: Some(database.for_connector(
                        self.scrubber.clone(),
                        mask,
                        hold.connection(),
                    )),
                    activity: Some(Arc::new(activity)),
                    question: Some(Question {
                        moment,
                        earlier: state.earlier.clone(),
                        dry_run: self.is_dry_run,
                    }),
                    ..Grants::default()
                })
            }
            Err(why) => {
                record.obstacles.push(failure(&self.scrubber.text(&why)));
                None
            }
        };
        let time = hold.deadline.saturating_duration_since(Instant::now());
        let (mut ruling, next) =
            state.evaluation.rule(&self.core, &mut record, Some(LiveRuling { connector, time }))?;
        if ruling.objections.is_empty() && Instant::now() > hold.deadline {
            record = RulingRecord {
                obstacles: vec![failure("`hold_timeout` passed")],
                ..RulingRecord::new(subject)
            };
            (ruling, _) = state.evaluation.rule(&self.core, &mut record, None)?;
        }
        Ok((record, ruling, next))
    }

    /// The counters come first where they are enough. The rows then only explain a refusal.
    fn decide(
        &self,
        state: &mut State,
        hold: &mut Hold,
    ) -> Result<(RulingRecord, Ruling, Option<String>), Error> {
        let with_rows = hold.needs_rows() || (self.is_dry_run && hold.has_rows());
        let first = self.look(state, hold, with_rows)?;
        if with_rows || !first.0.is_refusal() || !hold.has_rows() {
            return Ok(first);
        }
        let second = self.look(state, hold, true)?;
        Ok(if second.0.obstacles.is_empty() { second } else { first })
    }
}

fn failure(why: &str) -> Obstacle {
    Obstacle { code: "guard_failed".to_owned(), message: format!("It could not be judged: {why}.") }
}

/// For when not even the core can be asked.
pub fn refusal_for(error: &Error) -> Refusal {
    Refusal {
        message: format!(
            "Attestor stopped this, so nothing changed. It could not be judged: {error}."
        ),
        hint: "Tell the person in charge.".to_owned(),
    }
}

impl Guard for ActionGuard {
    fn screens_everything(&self) -> bool {
        self.is_dry_run
    }

    fn rule(&self, hold: &mut Hold) -> Result<(), Refusal> {
        let mut state = lock(&self.state);
        let (record, ruling, next) =
            self.decide(&mut state, hold).map_err(|error| refusal_for(&error))?;
        let is_refused = record.is_refusal() || (self.is_dry_run && hold.is_transaction);
        let has_room =
            state.kept.iter().filter(|kept| kept.is_refusal() == is_refused).count() < MAX_KEPT;
        if is_refused {
            state.kept.extend(has_room.then_some(record));
            return Err(Refusal { message: ruling.message, hint: ruling.hint });
        }
        if hold.is_transaction && hold.commit() {
            state.kept.extend((has_room && rows_in(&record) <= MAX_KEPT_ROWS).then_some(record));
            state.earlier = next;
            ruling.would.into_iter().for_each(|would| add(&mut state.allowed, would));
        }
        Ok(())
    }
}

fn rows_in(record: &RulingRecord) -> usize {
    let exchanges = record.connector.iter().flat_map(|(transcript, _)| &transcript.exchanges);
    let statements = exchanges.flat_map(|exchange| match exchange {
        Exchange::Activity { activity: Some(activity) } => activity.statements.as_slice(),
        _ => &[],
    });
    statements
        .map(|statement| 1 + statement.changes.iter().map(|set| set.rows.len()).sum::<usize>())
        .sum()
}

fn add(sum: &mut Option<Account>, more: Account) {
    let Some(sum) = sum else { return *sum = Some(more) };
    for change in more.changes {
        let Some(known) = sum.changes.iter_mut().find(|known| known.table == change.table) else {
            sum.changes.push(change);
            continue;
        };
        known.inserted = known.inserted.saturating_add(change.inserted);
        known.updated = known.updated.saturating_add(change.updated);
        known.deleted = known.deleted.saturating_add(change.deleted);
        (known.truncated, known.dropped) =
            (known.truncated || change.truncated, known.dropped || change.dropped);
    }
    for (channel, count) in more.notifications {
        match sum.notifications.iter_mut().find(|(known, _)| *known == channel) {
            Some((_, known)) => *known = known.saturating_add(count),
            None => sum.notifications.push((channel, count)),
        }
    }
}
