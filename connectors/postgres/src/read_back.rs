//! L1: what the rows that the SQL names show, once they are read back by their primary keys.

use crate::catalog::text;
use crate::findings::{Findings, rows};
use crate::footprint::Footprint;
use crate::goal::{Goal, unknown, with_goals};
use crate::reported_count::known_count;
use crate::schema_read_back;
use crate::settings::Bounds;
use crate::tokens;
use attestor_sdk::json::{self, Value};
use attestor_sdk::postgres::{Operation, Parameter, Statement};
use attestor_sdk::{Call, Change, Found, Gap, Host, Level, Observation, Outcome};
use std::collections::BTreeSet;

/// The SQL among the arguments, with `arguments.params`, as statements.
pub fn written_out(call: &Call) -> Option<Vec<Statement>> {
    let parameter = |value: &Value| match value {
        Value::Null => text(None),
        Value::String(string) => text(string.clone()),
        other => text(other.to_string()),
    };
    let parameters: Vec<_> = match call.unpacking(&["params"]).arguments.get("params") {
        Some(Value::Array(values)) => values.iter().map(parameter).collect(),
        _ => Vec::new(),
    };
    let sql =
        ["sql", "query", "statement"].iter().find_map(|key| call.arguments.get(key)?.as_str());
    Some(tokens::split(sql?)?.into_iter().map(|sql| as_given(sql, parameters.clone())).collect())
}

/// A statement of which only the text is known.
pub fn as_given(sql: String, parameters: Vec<Parameter>) -> Statement {
    Statement {
        sql: Some(sql),
        parameters,
        settings: Vec::new(),
        tag: None,
        stands: true,
        followed: true,
        xid: None,
        committed: false,
        changes: Vec::new(),
        watches: Vec::new(),
        watched: false,
    }
}

fn without_brackets(statements: &[Statement]) -> Vec<&Statement> {
    let is_bracket = |it: &Statement| matches!(Footprint::of(it), Footprint::Other(word) if ["BEGIN", "START", "COMMIT", "END"].contains(&word.as_str()));
    statements.iter().filter(|it| !is_bracket(it)).collect()
}

/// Before the tool runs: which of the rows that its SQL deletes are there, as a JSON list.
pub fn rows_to_delete(call: &Call, bounds: &Bounds, host: &mut dyn Host) -> Option<String> {
    let statements = written_out(call)?;
    let deletes = |it: &Statement| matches!(Footprint::of(it), Footprint::Write(it) if it.operations == [Operation::Delete]);
    statements.iter().find(|it| deletes(it))?;
    let present = with_goals(&without_brackets(&statements), None, bounds, host, |goals, host| {
        let mut present = Vec::new();
        for goal in goals.iter().filter(|it| it.values.is_none()) {
            present.extend(goal.read(host)?.xmin.map(|_| Value::String(goal.subject_in_full())));
        }
        Ok(present)
    });
    Some(Value::Array(present.ok()?).to_string())
}

/// `before` is what `rows_to_delete` found.
pub fn of_sql_that_ran_elsewhere(
    call: &Call,
    before: Option<&str>,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let statements = written_out(call)
        .ok_or_else(|| unknown("The action has no `sql` among its arguments that can be read"))?;
    let statements = without_brackets(&statements);
    let has_ddl = statements.iter().any(|it| matches!(Footprint::of(it), Footprint::Ddl(_)));
    if reported_count(call) == Some(0) && !has_ddl {
        return Err(unknown("The tool reported that no row changed"));
    }
    observe(call, &statements, before, bounds, host)
}

/// For SQL that ran elsewhere, and whose rows are all as it would leave them: whether it can have changed as
/// many as the tool reported. A row that is not there looks the same whether or not it ever was.
fn count_differs(call: &Call, goals: &[Goal], before: Option<&str>) -> Result<Option<String>, Gap> {
    let Some(reported) = reported_count(call).filter(|_| call.outcome() == Some(Outcome::Success))
    else {
        return Ok(None);
    };
    let before = before.and_then(|it| json::parse(it).ok());
    let was_there = |goal: &Goal| {
        let subject = Value::String(goal.subject_in_full());
        before.as_ref().and_then(Value::as_array).is_some_and(|it| it.contains(&subject))
    };
    let named: usize = goals.iter().map(|goal| goal.mentions).sum();
    let unseen: Vec<_> = goals.iter().filter(|it| it.values.is_none() && !was_there(it)).collect();
    let report = format!("The tool reported {}", rows(reported as u64));
    match unseen.first() {
        _ if goals.iter().any(|it| it.table.has_heirs()) && reported > named => {
            Err(unknown("A table that inherits from this one may have a row with the same key"))
        }
        _ if reported > named => Ok(Some(format!("{report}, and the SQL names {named}."))),
        Some(goal) if reported + unseen.len() > named => match before {
            Some(_) => Ok(Some(format!("{report}, and {} was not there before.", goal.subject()))),
            None => Err(Gap::new(
                "row_not_seen_before",
                format!("{} is not there, and nothing shows that it was before.", goal.subject()),
            )),
        },
        _ => Ok(None),
    }
}

fn reported_count(call: &Call) -> Option<usize> {
    let output = call.output.as_ref()?;
    known_count(output).map(|it| it.rows).or_else(|| output.get("count")?.as_u64())?.try_into().ok()
}

pub fn of_bound_statements(
    call: &Call,
    statements: &[Statement],
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    // Only the log can show that a failure left nothing, or what a claim declares.
    if call.has_failed() {
        return Ok(Observation::default());
    }
    let has_failed = |it: &&Statement| it.followed && it.xid.is_none() && it.tag.is_none();
    if statements.iter().any(|it| has_failed(&it) && !matches!(Footprint::of(it), Footprint::Read))
    {
        return Err(unknown("A write failed, or its answer was lost"));
    }
    let statements: Vec<_> = statements.iter().filter(|it| !has_failed(it)).collect();
    if statements.iter().any(|it| it.xid.is_none() || !it.followed) {
        return Err(unknown("A statement's transaction is not known"));
    }
    let wrote = |it: &&Statement| {
        it.tag.as_ref().is_none_or(|tag| !tag.ends_with(" 0") || tag == "SELECT 0")
            && !matches!(Footprint::of(it), Footprint::Read)
    };
    let xids_that_stand: BTreeSet<_> =
        statements.iter().filter(|it| it.stands).map(|it| it.xid).collect();
    let may_stand = |it: &&Statement| {
        it.stands || call.outcome() == Some(Outcome::Unknown) || xids_that_stand.contains(&it.xid)
    };
    let writes: Vec<_> = statements.into_iter().filter(wrote).filter(may_stand).collect();
    if writes.iter().any(|it| !it.stands) && call.outcome() == Some(Outcome::Success) {
        return Err(unknown("A savepoint was rolled back, and only the log tells what it undid"));
    }
    observe(call, &writes, None, bounds, host)
}

/// Looks for a row that a statement named by its key, and that is still older than the statement.
pub fn find_swallowed(
    statement: &Statement,
    bounds: &Bounds,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let result = with_goals(&[statement], None, bounds, host, |goals, host| {
        for goal in goals.iter().filter(|goal| !goal.is_conditional) {
            let sighting = goal.read(host)?;
            let message = format!(
                "The SQL named {}, and a trigger or rule left it as it was.",
                goal.subject()
            );
            // Skipping an update that changes nothing is no fault, and a computed value may be one.
            let is_all_compared = goal.computed.is_empty() && sighting.gap.is_none();
            match (sighting.is_older, sighting.complaint, is_all_compared) {
                (true, Some(_), _) => findings.violation("missing_change", message),
                (true, None, false) => findings.gap(Gap::new("not_comparable", message)),
                _ => {}
            }
        }
        Ok(())
    });
    match result {
        Err(gap) if gap.code == "not_comparable" => findings.gap(gap),
        Err(gap) if gap.code != "footprint_unknown" => return Err(gap),
        _ => {}
    }
    Ok(())
}

/// The catalog for any DDL, and then the rows for the rest.
fn observe(
    call: &Call,
    statements: &[&Statement],
    before: Option<&str>,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let footprints: Vec<_> = statements.iter().map(|it| Footprint::of(it)).collect();
    let both: Vec<_> = statements.iter().copied().zip(&footprints).collect();
    let Some(of_schema) = schema_read_back::observe(call, &both, host)? else {
        return observe_rows(call, statements, before, bounds, host);
    };
    let is_ddl = |(_, it): &&(_, &Footprint)| matches!(it, Footprint::Ddl(_));
    let rest: Vec<_> =
        both.iter().filter(|it| !is_ddl(it)).map(|(statement, _)| *statement).collect();
    let is_missing = of_schema.read_back.as_ref().is_some_and(|it| it.found == Found::Other);
    match call.outcome() {
        _ if rest.is_empty() => Ok(of_schema),
        Some(Outcome::Success) if is_missing => Ok(of_schema),
        Some(Outcome::Success) if !both.iter().skip_while(is_ddl).any(|it| is_ddl(&it)) => {
            observe_rows(call, &rest, before, bounds, host)
        }
        _ => Err(unknown("The SQL changes both rows and the schema")),
    }
}

fn observe_rows(
    call: &Call,
    statements: &[&Statement],
    before: Option<&str>,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    with_goals(statements, call.output.as_ref(), bounds, host, |goals, host| {
        let (mut sentence, mut gap) = (None, None);
        let (mut differences, mut matched) = (Vec::new(), 0);
        for goal in goals {
            let sighting = goal.read(host)?;
            let superseded =
                |why: &str| Err(Gap::new("row_superseded", format!("{} {why}.", goal.subject())));
            match (goal.xid, sighting.xmin, &goal.values) {
                (_, None, _) if goal.table.hides_rows => {
                    return superseded("was not found, but row security may hide it");
                }
                (Some(_), None, Some(_)) => return superseded("is gone"),
                (Some(xid), Some(xmin), values) if xmin != xid as u32 || values.is_none() => {
                    return superseded("was last written by another transaction");
                }
                (None, ..) if sighting.complaint.is_some() && goal.is_conditional => {
                    return Err(unknown("The WHERE clause may have matched no row"));
                }
                (None, None, Some(_))
                    if reported_count(call).is_some_and(|count| count < goals.len())
                        || goals.iter().any(|it| it.values.is_none()) =>
                {
                    return Err(unknown(
                        "A row is not there, but it may not have been matched, or a delete may have cascaded to it",
                    ));
                }
                (None, Some(_), Some(values)) if values.is_empty() => {
                    return Err(unknown("The SQL sets no value that is known beforehand"));
                }
                _ => {}
            }
            matched += usize::from(sighting.complaint.is_none());
            sentence = sentence.or(sighting.complaint);
            gap = gap.or(sighting.gap);
            differences.extend(sighting.differences);
        }
        if let (None, Some(gap)) = (&sentence, gap) {
            return Err(gap);
        }
        if sentence.is_none() && goals.iter().all(|goal| goal.xid.is_none()) {
            sentence = count_differs(call, goals, before)?;
        }
        let first = goals.first().ok_or_else(|| unknown("The SQL names no row"))?;
        let is_ours = goals.iter().any(|goal| goal.xid.is_some() && goal.values.is_some());
        let observation = match (sentence, goals.len() - 1) {
            (Some(_), _) if matched > 0 && call.outcome() != Some(Outcome::Success) => {
                return Err(unknown("Only some of the rows are as the SQL would leave them"));
            }
            (Some(sentence), _) => Observation::found(Found::Other, "row_differs", sentence),
            (None, 0) => Observation::found(
                Found::Intended,
                "row_matches",
                format!("{} is as the SQL left it.", first.subject()),
            ),
            (None, more) => Observation::found(
                Found::Intended,
                "row_matches",
                format!("{} and {more} more are as the SQL left them.", first.subject()),
            ),
        };
        let mut notes = Findings::default();
        notes.computed(goals.iter().flat_map(|goal| goal.computed.iter().copied()), Level::L1);
        Ok(Observation {
            reasons: notes.reasons,
            differences,
            change: if is_ours { Change::Changed } else { Change::NotObserved },
            ..observation
        })
    })
}
