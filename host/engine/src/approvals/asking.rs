//! The guard's side: it gathers what the core needs to rule on an answer, and keeps the ledger's account of them.

use crate::evaluation::Evaluation;
use crate::evidence::{Evidence, Guarded, RulingRecord};
use crate::store::Store;
use crate::time::now_ms;
use crate::{Action, Error, alerts, log};
use attestor_ledger::View;
use attestor_pg_relay::without_comments;
use attestor_sandbox::api::{Answer, Asking, BoundActivity, RowChange, Statement};
use serde_json::json;
use std::collections::BTreeMap;

pub(crate) fn fingerprint(store: &Store, target: &str, statements: &[Statement]) -> String {
    let sent =
        statements.iter().map(|it| json!([it.sql.as_deref().map(without_comments), it.parameters]));
    store.known_signer().keyed_digest(json!([target, Vec::from_iter(sent)]).to_string().as_bytes())
}

pub(crate) fn of_call(store: &Store, action: &Action) -> Asking {
    let call = json!([action.call.target, action.intent()]).to_string();
    Asking {
        fingerprint: store.known_signer().keyed_digest(call.as_bytes()),
        sizes: Vec::new(),
        answer: None,
    }
}

pub(crate) fn of_transaction(fingerprint: &str, activity: &BoundActivity) -> Asking {
    let mut sizes = BTreeMap::<String, u64>::new();
    for statement in &activity.statements {
        let touches = || statement.watches.iter().flat_map(|watch| &watch.touches);
        for counted in touches().filter(|it| it.kind == "rows" || it.kind == "first rows") {
            // Only a table's first pages are counted, so past those the server's estimate must do.
            let of_table = touches().filter(|it| it.oid == counted.oid && counted.kind != "rows");
            let rows = of_table.chain([counted]).filter_map(|it| it.rows_before).max();
            *sizes.entry(format!("rows lost in {}", counted.name)).or_default() +=
                rows.unwrap_or(0);
        }
        for set in &statement.changes {
            let changed = (0..)
                .zip(&set.columns)
                .filter(|(at, _)| set.rows.iter().any(|row| changes(row, *at)));
            sizes.extend(
                changed.map(|(_, column)| (format!("column {column} of {}", set.table), 1)),
            );
        }
    }
    Asking { fingerprint: fingerprint.to_owned(), sizes: sizes.into_iter().collect(), answer: None }
}

fn changes(RowChange { old, new }: &RowChange, at: u32) -> bool {
    let [old, new] = [old, new]
        .map(|row| row.as_ref().filter(|row| !row.unsent.contains(&at))?.values.get(at as usize));
    old.zip(new).is_some_and(|(old, new)| old != new)
}

/// The answer in the deed at `position`, once that is proven.
pub(super) fn sealed_answer(
    store: &Store,
    view: &View,
    position: u64,
    fingerprint: &str,
) -> Result<Option<(Answer, i64)>, Error> {
    let proven = log::proven(view, &store.core, &store.key(view)?, position)?;
    let Some(evidence) = proven.evidence.as_deref().map(Evidence::parse).transpose()? else {
        return Ok(None);
    };
    let answer = evidence.answers.into_iter().find(|it| it.scope.fingerprint == fingerprint);
    Ok(answer.map(|answer| (answer, evidence.now)))
}

/// Has the core rule again on a request that a person has answered. If it `is_final`, an approval is used up, durably.
pub(crate) fn apply_answer(
    store: &Store,
    evaluation: &Evaluation,
    record: &mut RulingRecord,
    is_final: bool,
) -> Result<(), Error> {
    let Some(fingerprint) = record.request().map(|it| it.fingerprint.clone()) else {
        return Ok(());
    };
    let unused = store.read(|view| {
        let Some(stored) = view.answer(&fingerprint)?.filter(|it| it.used.is_none()) else {
            return Ok(None);
        };
        Ok(sealed_answer(store, view, stored.position, &fingerprint)?
            .map(|(answer, _)| (stored.position, answer)))
    })?;
    let Some((position, answer)) = unused else { return Ok(()) };
    let mut rule_with = |answer: Option<Answer>| {
        record.asking.iter_mut().for_each(|asking| asking.answer.clone_from(&answer));
        evaluation.rule(&store.core, record, None).map(|_| record.is_approved())
    };
    if rule_with(Some(answer))? && is_final {
        let id = evaluation.action.id();
        // Another action may have been quicker.
        if !store.commit(|sealer| {
            Ok(sealer.writer.use_answer(&fingerprint, position, id, now_ms())?)
        })? {
            rule_with(None)?;
        }
    }
    Ok(())
}

/// Puts the last ruling before a person, if it is a request. They can answer while the action is still open.
pub(crate) fn request(store: &Store, id: &str, guarded: &Guarded) -> Result<(), Error> {
    let Some(request) = guarded.rulings.last().and_then(RulingRecord::request) else {
        return Ok(());
    };
    store.commit(|sealer| {
        if let Some(json) = sealer.writer.attempt(id)? {
            let mut evidence = Evidence::parse(&json)?;
            evidence.guard.get_or_insert_default().replace_all_but_calls(guarded);
            sealer.writer.revise_attempt(id, &evidence.to_json()?)?;
        }
        if sealer.writer.request(&request.fingerprint, id, now_ms())? {
            sealer.alert(alerts::AWAITING_APPROVAL, id, None)?;
        }
        Ok(())
    })
}
