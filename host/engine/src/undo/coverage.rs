//! Whether the evidence has all that an action changed, and whether rows are all that it changed.

use super::catalog::Table;
use crate::evidence::Finding;
use attestor_pg_relay::{RowLimits, first_word};
use attestor_pg_wire::FIRST_USER_OID;
use attestor_sandbox::api::{Account, Class, Operation, Statement, Touch};
use std::collections::BTreeMap;

/// With one of these, something may have committed that the evidence does not show.
const BLIND_GAPS: &str =
    "unexplained_attempt write_out_of_sight side_effects_not_seen statement_not_followed";
const DDL: &str =
    "CREATE ALTER DROP TRUNCATE GRANT REVOKE COMMENT REFRESH SECURITY IMPORT REASSIGN";

fn touches(statement: &Statement) -> impl Iterator<Item = &Touch> {
    statement.watches.iter().flat_map(|watch| &watch.touches)
}

/// What stands in the way, whatever the database is like now. `statements` are those that committed.
pub fn obstacles(statements: &[Statement], finding: &Finding) -> Vec<String> {
    let gaps = finding
        .reasons
        .iter()
        .filter(|it| it.class == Class::Gap && BLIND_GAPS.split(' ').any(|code| code == it.code));
    let mut found = Vec::from_iter(
        gaps.take(1).map(|gap| format!("Not all that it changed is known. {}", gap.message)),
    );
    let removed =
        finding.observed.iter().flat_map(|it| &it.changes).filter(|it| it.truncated || it.dropped);
    found.extend(removed.map(|it| {
        let did = if it.dropped { "dropped" } else { "truncated" };
        format!("It {did} {}. That is DDL, and the change log does not have those rows. Only a backup does.", it.table)
    }));
    // A temporary table writes to the catalog too.
    let has_temporary = statements.iter().flat_map(touches).any(|it| it.temporary);
    let is_ddl = |statement: &&Statement| {
        let word = statement.tag.as_deref().and_then(first_word).unwrap_or_default();
        let alters = |it: &Touch| match it.oid < FIRST_USER_OID {
            true => !has_temporary && !it.counts.is_empty(),
            false => {
                !it.temporary
                    && !it.name.is_empty()
                    && (it.created || (has_temporary && it.schema_lock))
            }
        };
        (DDL.split(' ').any(|it| it == word) && !touches(statement).any(|it| it.temporary))
            || (word != "ANALYZE" && touches(statement).any(alters))
    };
    if let Some(statement) = statements.iter().find(is_ddl).filter(|_| found.is_empty()) {
        found.push(format!(
            "It changed the schema or a large object, with {}. DDL cannot be restored, and its rows alone would leave it half undone.",
            statement.tag.as_deref().unwrap_or("a statement")
        ));
    }
    if statements
        .iter()
        .flat_map(|it| &it.changes)
        .any(|set| set.operation != Operation::Truncate && (set.rows.len() as u64) < set.count)
    {
        let [guarded, unguarded] = [RowLimits::GUARDED, RowLimits::COMPARED]
            .map(|it| format!("{} rows and {} MiB", it.rows, it.bytes >> 20));
        found.push(format!("It changed more than is kept: {guarded} of a guarded action, and {unguarded} of any other."));
    }
    found
}

/// The tables that the server counted other changes in than the change log has.
pub fn unlogged(statements: &[Statement], observed: &Account, tables: &[Table]) -> Vec<String> {
    let mut logged = BTreeMap::<&str, [u64; 3]>::new();
    for set in statements.iter().flat_map(|it| &it.changes) {
        let whole =
            tables.iter().find(|it| it.oid == set.table_oid).map_or(&set.table, |it| &it.whole);
        let counts = logged.entry(whole).or_default().iter_mut();
        let operations = counts.zip([Operation::Insert, Operation::Update, Operation::Delete]);
        operations
            .filter(|(_, it)| *it == set.operation)
            .for_each(|(count, _)| *count += set.count);
    }
    let lacking = observed.changes.iter().filter(|counted| {
        let [inserted, updated, deleted] =
            logged.get(counted.table.as_str()).copied().unwrap_or_default();
        // A row that moved between partitions is one update, and in the log a delete and an insert.
        let moved = counted.updated.saturating_sub(updated);
        inserted < counted.inserted + moved || deleted < counted.deleted + moved
    });
    lacking
        .map(|it| format!("The change log does not have all that changed in {}. `attestor pg init` lists the tables that it leaves out, and why.", it.table))
        .collect()
}
