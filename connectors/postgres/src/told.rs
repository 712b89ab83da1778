//! A tool stands between the agent and the SQL, so what it told the agent is compared too.

use crate::findings::{Findings, rows};
use crate::footprint::Footprint;
use crate::proven::Step;
use crate::read_back::written_out;
use crate::settings::Bounds;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::Statement;
use attestor_sdk::template::Scope;
use attestor_sdk::{Call, Gap, Outcome};

const COUNT_KEYS: [&str; 8] = [
    "rowCount",
    "row_count",
    "rowcount",
    "rowsAffected",
    "rows_affected",
    "affectedRows",
    "affected_rows",
    "changes",
];

/// The number of rows in a tool's output, where its shape is a known one.
pub fn known_count(output: &Value) -> Option<u64> {
    if let Some(text) = output.as_str() {
        return count_in_text(text);
    }
    let by_key = |holder: &Value| COUNT_KEYS.iter().find_map(|key| holder.get(key)?.as_u64());
    by_key(output)
        .or_else(|| by_key(output.get("data")?))
        .or_else(|| output.at(&["data", "rows"]).and(output.at(&["data", "count"]))?.as_u64())
}

/// A command tag, or a sentence such as `3 rows affected` or `Rows affected: 3`.
fn count_in_text(text: &str) -> Option<u64> {
    let lower = text.to_lowercase().replace("(s)", "s");
    let words: Vec<_> =
        lower.split([' ', '\n', ':', '.', ',']).filter(|it| !it.is_empty()).collect();
    if let ["update" | "delete" | "merge", count] | ["insert", "0", count] = words.as_slice() {
        return count.parse().ok();
    }
    let mut counts = words.array_windows().filter_map(|window| match *window {
        [count, "row" | "rows", "affected" | "updated" | "inserted" | "deleted"]
        | ["rows", "affected", count]
        | ["affected", "rows", count] => count.parse().ok(),
        _ => None,
    });
    counts.next().filter(|_| counts.next().is_none())
}

/// Returns false if the action wrote, and what the tool said of that could not be compared.
pub fn check(
    call: &Call,
    statements: &[Statement],
    steps: &[Step],
    bounds: &Bounds,
    findings: &mut Findings,
) -> bool {
    let source = call.action.report.as_ref().and_then(|report| report.source.as_deref());
    if matches!(source, Some("attestor sql" | "exit status"))
        || call.outcome() != Some(Outcome::Success)
    {
        return true;
    }
    let told = match &bounds.count {
        Some(template) => match template
            .value(&Scope::of(call))
            .map(|it| it.map(|it| it.as_u64().or_else(|| it.as_str()?.trim().parse().ok())))
        {
            Ok(None) => None,
            Ok(Some(Some(count))) => Some(count),
            unread => {
                findings.gap(unread.err().unwrap_or_else(|| {
                    Gap::new("unresolved_template", "The rule's `count` is not a number of rows.")
                }));
                return true;
            }
        },
        None => call.output.as_ref().and_then(known_count),
    };
    let sent: Vec<_> = written_out(call).unwrap_or_default().iter().map(Footprint::of).collect();
    let is_write = |it: &Footprint| {
        matches!(it, Footprint::Write(_) | Footprint::Joined(_) | Footprint::Ddl(_))
    };
    let rolls_back = sent
        .iter()
        .any(|it| matches!(it, Footprint::Other(word) if word == "ROLLBACK" || word == "ABORT"));
    let tags: Vec<_> = steps.iter().filter_map(Step::reported).collect();
    let asked = sent.iter().filter(|it| is_write(it)).count();
    let committed = steps.iter().filter(|it| !matches!(it.footprint, Footprint::Read)).count();
    if committed < asked && !rolls_back {
        let what = if statements.iter().any(|it| !it.committed) {
            "did not commit"
        } else {
            "did not reach Postgres, or failed there"
        };
        match told {
            Some(count @ 1..) if tags.is_empty() && sent.len() == 1 => findings.violation(
                "missing_change",
                format!("The tool reported {}, and the SQL that it was given {what}.", rows(count)),
            ),
            _ => findings.gap(Gap::new(
                "statement_not_checked",
                format!("The tool reported success, and a write that it was given {what}."),
            )),
        }
        return true;
    }
    // A tool that runs several statements may report their sum, the last, or the rows that a read returned.

    let (sum, Some(told)) = (tags.iter().sum::<u64>(), told) else {
        return steps.iter().all(|step| step.effects.is_empty()) && tags.is_empty();
    };
    if told == sum || tags.last() == Some(&told) {
        return true;
    }
    if tags.len() == committed && (bounds.count.is_some() || (asked > 0 && sent.len() == asked)) {
        let code = if sum > told { "row_count_exceeded" } else { "missing_change" };
        findings.violation(
            code,
            format!("The SQL changed {}. The tool told the agent {told}.", rows(sum)),
        );
    }
    tags.is_empty() && committed == 0
}

#[cfg(test)]
mod tests {
    use super::known_count;
    use attestor_sdk::json::parse;

    #[test]
    fn a_count_is_read_only_from_a_shape_that_means_one() {
        for (output, count) in [
            (r#"{"rowCount": 3}"#, Some(3)),
            (r#"{"success": true, "data": {"rows": [], "count": 2}}"#, Some(2)),
            (r#""INSERT 0 4""#, Some(4)),
            (r#""Done. 1 row(s) affected.""#, Some(1)),
            (r#""Rows affected: 7""#, Some(7)),
            (r#""1 row updated, 2 rows deleted""#, None),
            (r#"{"count": 3}"#, None),
            (r#"[{"rowCount": 3}]"#, None),
        ] {
            assert_eq!(known_count(&parse(output).unwrap()), count, "{output}");
        }
    }
}
