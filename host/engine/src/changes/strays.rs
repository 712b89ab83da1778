//! Tells the rows that a statement asked for from those that came with them. It only orders what people see, and moves no verdict.

use attestor_pg_relay::secrets::{Written, operands};
use attestor_pg_relay::{first_word, mentions};
use attestor_sandbox::api::{ChangeSet, Operation, RowChange, Statement};
use std::collections::{BTreeMap, BTreeSet};

/// For each row of each of its sets. A row is stray only where the SQL's words and its count show that.
pub(super) fn of(
    statement: &Statement,
    parameters: &[Option<String>],
    wholes: &BTreeMap<u32, String>,
) -> Vec<Vec<bool>> {
    let sql = statement.sql.as_deref().unwrap_or_default();
    let verb = first_word(sql).unwrap_or_default();
    let all = |set: &ChangeSet, is_stray| vec![is_stray; set.rows.len()];
    if !["INSERT", "UPDATE", "DELETE", "MERGE", "COPY", "WITH"].contains(&verb.as_str()) {
        return statement.changes.iter().map(|set| all(set, false)).collect();
    }
    let names = |table: &String| {
        let name = table.split_once('.').map_or(table.as_str(), |(_, name)| name);
        mentions(sql, name) || sql.contains(&format!("\"{name}\""))
    };
    let is_asked = |set: &ChangeSet| {
        let whole = wholes.get(&set.table_oid);
        let words: &[&str] = match set.operation {
            Operation::Insert => &["insert", "copy", "merge"],
            Operation::Update => &["update"],
            _ => &["delete"],
        };
        // An update moves a row between partitions as a delete and an insert.
        let may_move = whole.is_some() && mentions(sql, "update");
        (names(&set.table) || whole.is_some_and(names))
            && (may_move || words.iter().any(|word| mentions(sql, word)))
    };
    let asked = Vec::from_iter(statement.changes.iter().map(is_asked));
    let literal = |written| match written {
        Written::Literal(text) => Some(text),
        Written::Parameter(position) => parameters.get(position)?.clone(),
    };
    let literals = BTreeSet::from_iter(
        operands(sql, &|_| false).into_iter().filter_map(|it| literal(it.value)),
    );
    let scores = |set: &ChangeSet| {
        let is_named = Vec::from_iter(
            set.columns.iter().map(|it| set.operation == Operation::Insert || mentions(sql, it)),
        );
        let score = |change: &RowChange| {
            let values = change
                .old
                .iter()
                .chain(&change.new)
                .flat_map(|row| row.values.iter().zip(&is_named));
            values
                .filter(|(value, is_named)| {
                    **is_named && value.as_ref().is_some_and(|it| literals.contains(it))
                })
                .count()
        };
        Vec::from_iter(set.rows.iter().map(score))
    };
    let scores = Vec::from_iter(statement.changes.iter().map(scores));
    // Where there are more rows than the tag counts, the statement's own are those that have the most of its values.
    let own =
        || statement.changes.iter().zip(&scores).zip(&asked).filter(|it| *it.1).map(|it| it.0);
    let mut ranked = Vec::from_iter(own().flat_map(|(_, scores)| scores).copied());
    ranked.sort_unstable_by(|a, b| b.cmp(a));
    let is_single = verb != "WITH"
        && own().all(|(set, _)| verb != "UPDATE" || set.operation == Operation::Update);
    let reported = statement
        .tag
        .as_deref()
        .and_then(|tag| tag.rsplit(' ').next()?.parse::<usize>().ok())
        .filter(|_| is_single);
    let least = reported.map_or(0, |count| {
        count.checked_sub(1).map_or(usize::MAX, |last| ranked.get(last).copied().unwrap_or(0))
    });
    let flags = |(scores, is_asked): (Vec<usize>, bool)| {
        scores.into_iter().map(|score| !is_asked || score < least).collect()
    };
    scores.into_iter().zip(asked).map(flags).collect()
}
