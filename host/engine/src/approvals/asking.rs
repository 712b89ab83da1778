//! The guard's side: it gathers what the core needs to rule on an answer, and keeps the ledger's account of them.

use crate::evaluation::Evaluation;
use crate::evidence::{Evidence, RulingRecord};
use crate::store::Store;
use crate::time::now_ms;
use crate::{Action, Error, log};
use attestor_ledger::View;
use attestor_pg_relay::{Hold, first_word, mentions, without_comments};
use attestor_sandbox::api::{Answer, Asking, BoundActivity, Operation, RowChange, Touch};
use serde_json::json;
use std::collections::BTreeMap;

/// `None` if the transaction's text does not say what it ran, so that other SQL could pass for it.
pub(crate) fn fingerprint(store: &Store, target: &str, hold: &Hold) -> Option<String> {
    let runs_earlier_text = |sql: &str| match first_word(sql).as_deref() {
        Some("EXECUTE" | "FETCH" | "MOVE") => true,
        word => word == Some("EXPLAIN") && mentions(sql, "execute"),
    };
    let sent = hold.statements().iter().map(|it| {
        let sql = it.sql.as_deref().filter(|sql| !runs_earlier_text(sql))?;
        Some(json!([without_comments(sql), it.parameters]))
    });
    let all = json!([target, sent.collect::<Option<Vec<_>>>()?, hold.copied_digest()]);
    Some(store.known_signer().keyed_digest(all.to_string().as_bytes()))
}

pub(crate) fn of_call(store: &Store, action: &Action) -> Asking {
    let call = json!([action.call.target, action.intent_as_sent()]).to_string();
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
        let is_count = |it: &Touch| it.kind == "rows" || it.kind == "first rows";
        // What a function or a block removes is not counted first.
        let is_uncounted = |it: &Touch| {
            it.counts.iter().any(|(did, _)| matches!(did, Operation::Truncate | Operation::Drop))
                && it.kind.ends_with("table")
                && !touches().any(|other| other.oid == it.oid && is_count(other))
        };
        for counted in touches().filter(|it| is_count(it) || is_uncounted(it)) {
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
