//! An action's rows, for people.

use crate::render::count;
use crate::terminal::{BAD, BOLD, DIM, GOOD, PLAIN, Terminal};
use attestor_engine::changes::{ChangedRow, Part, Sql, TableRows, Values};

/// Of each table, until all are asked for.
pub const ROWS_AT_FIRST: usize = 10;

/// Of a value. `--json` has it whole.
const MAX_CHARACTERS: usize = 80;

/// Up to `limit` rows of each table.
pub fn part(terminal: &mut Terminal, part: &Part, limit: usize) {
    terminal.line(&[(BOLD, if part.committed { "Committed" } else { "Rolled back" })]);
    for Sql { sql, parameters } in &part.statements {
        // Whoever approves must see all of it.
        sql.as_deref()
            .unwrap_or("(its text is not known)")
            .lines()
            .for_each(|line| terminal.line(&[(DIM, "  │ "), (PLAIN, &line.replace('\t', "    "))]));
        for (number, value) in (1..).zip(parameters) {
            terminal.line(&[(DIM, &format!("  │   ${number} = ")), (PLAIN, &shown(value))]);
        }
    }
    let verbs = match part.committed {
        true => ["inserted", "updated", "deleted", "truncated", "dropped"],
        false => [
            "would be inserted",
            "would be updated",
            "would be deleted",
            "would be truncated",
            "would be dropped",
        ],
    };
    part.tables.iter().for_each(|rows| table(terminal, rows, verbs, limit));
}

/// `verbs` are in the order of the operations.
pub fn table(terminal: &mut Terminal, table: &TableRows, verbs: [&str; 5], limit: usize) {
    let verb = verbs.get(table.operation as usize).copied().unwrap_or_default();
    let is_removal = table.is_removal();
    let what = match table.count {
        0 if is_removal => verb.to_owned(),
        rows if is_removal => format!("{verb}, with {}", count(rows, "row")),
        rows => format!("{} {verb}", count(rows, "row")),
    };
    let stray = if table.stray > 0 {
        format!(", {} of them not asked for (!)", table.stray)
    } else {
        String::new()
    };
    terminal.line(&[(BOLD, &format!("  {}: ", table.table)), (PLAIN, &what), (BAD, &stray)]);
    table.rows.iter().take(limit).for_each(|changed| row(terminal, &table.columns, changed));
    let shown = table.kept.min(limit);
    if (shown as u64) < table.count && !is_removal {
        let why =
            if shown == table.kept { " The evidence has only a count of the rest." } else { "" };
        terminal.line(&[(DIM, &format!("    {shown} of {} shown.{why}", table.count))]);
    }
}

fn row(
    terminal: &mut Terminal,
    columns: &[String],
    ChangedRow { stray, before, after }: &ChangedRow,
) {
    let mut parts = vec![(BAD, if *stray { "  ! " } else { "    " }.to_owned())];
    for column in columns {
        let value = |row: &Option<Values>| row.as_ref()?.get(column).cloned();
        match (value(before), value(after)) {
            (Some(old), Some(new)) if old != new => parts.extend([
                (DIM, format!("{column}=")),
                (BAD, shown(&old)),
                (PLAIN, " → ".to_owned()),
                (GOOD, shown(&new) + "  "),
            ]),
            (old, new) => parts.extend(
                new.or(old)
                    .into_iter()
                    .flat_map(|it| [(DIM, format!("{column}=")), (PLAIN, shown(&it) + "  ")]),
            ),
        }
    }
    parts.last_mut().into_iter().for_each(|(_, text)| text.truncate(text.trim_end().len()));
    terminal.line(&Vec::from_iter(parts.iter().map(|(style, text)| (*style, text.as_str()))));
}

/// Quoted unless it is one plain word, so that no value can pass for another column or for null.
fn shown(value: &Option<String>) -> String {
    let Some(text) = value else { return "NULL".to_owned() };
    let is_plain = !text.is_empty()
        && text != "NULL"
        && text.chars().all(|it| it.is_alphanumeric() || "-_.:@".contains(it));
    let start = format!("{text:.MAX_CHARACTERS$}");
    let more = if start.len() < text.len() { "…" } else { "" };
    if is_plain { start + more } else { format!("{}{more}", serde_json::Value::from(start)) }
}
