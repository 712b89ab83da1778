//! A program may report success after an error, as psql does by default.

use crate::catalog::{over_list, select};
use crate::findings::Findings;
use crate::tokens::{called_names, tokens, words_by_statement};
use attestor_sdk::postgres::{BoundActivity, Statement};
use attestor_sdk::{Gap, Host};
use std::collections::BTreeMap;

/// The first words of the commands that are not run for a change to data or to the schema.
const LEAVING_NOTHING: &str = "ABORT ANALYSE ANALYZE BEGIN CHECKPOINT CLOSE CLUSTER COMMIT DEALLOCATE \
    DECLARE DISCARD END EXPLAIN FETCH LISTEN LOAD LOCK MOVE NOTIFY PREPARE REINDEX RELEASE \
    RESET ROLLBACK SAVEPOINT SELECT SET SHOW START TABLE UNLISTEN VACUUM VALUES";

/// Which of these names are those of a user's function that may write, or of nothing at all, as a misspelt one is.
const MAY_WRITE: &str = "
    SELECT name FROM json_array_elements_text($1) name WHERE coalesce(
      (SELECT bool_or(provolatile = 'v' AND (oid >= 16384 OR proname = 'setval')) FROM pg_proc WHERE proname = name::name),
      name NOT IN (SELECT word FROM pg_get_keywords()) AND NOT EXISTS (SELECT FROM pg_type WHERE typname = name::name))";

/// For an action that was reported to succeed, and has no claim to say what it should have done.
pub fn check(
    activity: &BoundActivity,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let (writes, reads): (Vec<_>, Vec<_>) = never_made_good(activity).partition(|it| {
        it.tag.is_some()
            || it.sql.as_ref().is_none_or(|sql| words_by_statement(sql).iter().any(|it| writes(it)))
    });
    let calls = |it: &Statement| called_names(it.sql.as_deref().unwrap_or_default());
    let names: Vec<_> = reads.iter().flat_map(|it| calls(it)).collect();
    let writing = if writes.is_empty() { writing_functions(names, host)? } else { Vec::new() };
    let calls_one = |it: &&Statement| calls(it).into_iter().any(|name| writing.contains(&name));
    if let Some(lost) = writes.into_iter().chain(reads.into_iter().filter(calls_one)).next() {
        let message = "Success was reported, but a write failed or an error undid it";
        let message = format!("{message}, and it did not succeed later.");
        findings.about(lost).gap(Gap::new("statement_not_checked", message));
    }
    Ok(())
}

pub fn writing_functions(names: Vec<String>, host: &mut dyn Host) -> Result<Vec<String>, Gap> {
    if names.is_empty() {
        return Ok(names);
    }
    Ok(select(host, over_list(MAY_WRITE, names, "pg_catalog"))?
        .into_iter()
        .flatten()
        .flatten()
        .collect())
}

/// The statements that failed, or that an error undid, and whose like did not commit later.
fn never_made_good(activity: &BoundActivity) -> impl Iterator<Item = &Statement> {
    let text = |it: &Statement| {
        let tokens = tokens(it.sql.as_deref()?);
        let tokens = Vec::from_iter(tokens.iter().map(ToString::to_string)).join(" ");
        Some(tokens.trim_end_matches([';', ' ']).to_owned())
    };
    let was_undone = |it: &Statement| {
        activity
            .other_sql
            .as_ref()
            .is_none_or(|texts| texts.iter().any(|sql| it.sql.as_ref() == Some(sql)))
    };
    let has_failed =
        |it: &Statement| !it.committed && !it.stands && (it.tag.is_none() || was_undone(it));
    let (mut later, mut lost): (BTreeMap<_, Vec<_>>, _) = (BTreeMap::new(), Vec::new());
    let from_first_failure =
        Vec::from_iter(activity.statements.iter().skip_while(|it| !has_failed(it)));
    for statement in from_first_failure.into_iter().rev() {
        let (text, parameters) = (text(statement), &statement.parameters);
        if statement.committed {
            later.entry(text).or_default().push(parameters);
            continue;
        }
        // One that failed at its Parse has no parameters yet.
        let is_same = |it: &&Vec<_>| parameters.is_empty() || *it == parameters;
        let was_made_good =
            text.is_some() && later.get(&text).is_some_and(|it| it.iter().any(is_same));
        lost.extend((has_failed(statement) && !was_made_good).then_some(statement));
    }
    lost.into_iter().rev()
}

pub fn is_write(verb: &str) -> bool {
    ["INSERT", "UPDATE", "DELETE", "MERGE"].contains(&verb)
}

fn writes(words: &[String]) -> bool {
    // `FOR UPDATE` and `FOR NO KEY UPDATE` only lock.
    let writes =
        |[before, word]: &[String; 2]| is_write(word) && before != "FOR" && before != "KEY";
    match words.first().map(String::as_str) {
        None => false,
        Some("COPY") => words.iter().all(|it| it != "TO"),
        Some("WITH") => words.array_windows().any(writes),
        Some("SELECT") => words.iter().any(|it| it == "INTO"),
        // The rest are writes, DDL, and what is misspelt.
        Some(verb) => !LEAVING_NOTHING.split(' ').any(|it| it == verb),
    }
}
