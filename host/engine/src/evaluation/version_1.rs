//! The decisions that 0.1.0 made and did not record. Its deeds replay through this, so it is frozen.

use super::Evaluation;
use crate::evidence::{Decisions, GuestRecord, Reading};
use attestor_sandbox::api::ChangeLog;
use attestor_sandbox::{Exchange, Source};

pub(super) fn decisions(evaluation: &Evaluation) -> Decisions {
    let (evidence, rule) = (&evaluation.evidence, evaluation.rule.as_ref());
    let is_due = evaluation.action.call.report.is_some() && evidence.obstacles.is_empty();
    let is_tagged = evidence.relay.as_ref().is_some_and(|relay| relay.tagged);
    let of_connector =
        |record| reading(record, is_due && has_work(evaluation, record) == Some(true));
    Decisions {
        verify: rule.and_then(|rule| rule.verify).or_else(|| evidence.target.as_ref()?.verify),
        writes: rule.and_then(|rule| rule.writes).or(is_tagged.then_some(true)),
        obstacles: Vec::new(),
        connector: evidence.connector.as_ref().map(of_connector),
        observer: evidence.observer.as_ref().map(|record| reading(record, is_due)),
    }
}

fn has_work(evaluation: &Evaluation, record: &GuestRecord) -> Option<bool> {
    let Evaluation { action, rule, evidence, guests, .. } = evaluation;
    let connector = guests.connector.as_ref()?;
    let run = evaluation.run(evidence.now, Source::Recorded(record.transcript.clone()));
    let interpreted = connector.interpret(&evaluation.call(), run).answer.ok()?.writes;
    let verb = connector.description.verbs.iter().find(|verb| verb.name == action.call.verb);
    let (declared, ruled) =
        (verb.map(|verb| verb.writes), rule.as_ref().and_then(|rule| rule.writes));
    let has_work = match guests.observer {
        Some(_) => declared.or(interpreted) == Some(true),
        None => ruled.or(interpreted).or(declared) != Some(false) || evidence.relay.is_some(),
    };
    Some(has_work || rule.as_ref().is_some_and(|rule| rule.with.is_some()))
}

fn reading(record: &GuestRecord, observed: bool) -> Reading {
    let mut reading = Reading { observed, reads: 0, change_log: ChangeLog::Unread };
    for exchange in &record.transcript.exchanges {
        match exchange {
            Exchange::Http { response, .. } => {
                reading.reads += u32::from(matches!(response.status, 200..=299 | 404 | 410))
            }
            Exchange::Select { .. }
            | Exchange::File { .. }
            | Exchange::Folder { .. }
            | Exchange::NoFile { .. } => reading.reads += 1,
            Exchange::Activity { activity: Some(log) }
                if log.connected && log.log_problem.is_none() =>
            {
                reading.change_log = ChangeLog::Complete
            }
            _ => {}
        }
    }
    reading
}
