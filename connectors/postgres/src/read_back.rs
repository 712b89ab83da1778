//! L1: the rows that the SQL names, read back by their primary keys.

use crate::catalog::{Catalog, Column, Table, select, text};
use crate::constant::{Constant, Stored};
use crate::effect::shown;
use crate::findings::Findings;
use crate::footprint::{self, Footprint, Write, quote};
use crate::rows::{assignments, differs, key_conditions};
use crate::settings::Bounds;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{Operation, Query, Statement};
use attestor_sdk::{
    Call, Change, Class, Difference, Found, Gap, Host, Level, Observation, Outcome, Reason, shorten,
};
use std::collections::BTreeSet;

/// One query each, so this stays within the host's cap on exchanges.
const MAX_ROWS: usize = 100;

/// One row as a statement should have left it.
#[derive(Clone)]
struct Goal<'a> {
    table: &'a Table,
    key: Vec<(&'a Column, String)>,
    /// `None` for a delete.
    values: Option<Vec<(&'a Column, Option<String>)>>,
    /// Columns that are set to something not known beforehand.
    computed: Vec<&'a str>,
    /// The WHERE clause says more than the key, so it may have matched no row.
    is_conditional: bool,
    xid: Option<u64>,
}

struct Sighting {
    xmin: Option<u32>,
    /// Whether it was last written before the statement's transaction began.
    is_older: bool,
    differences: Vec<Difference>,
    complaint: Option<String>,
}

/// `arguments.sql` and `arguments.params` as statements.
pub fn written_out(call: &Call) -> Option<Vec<Statement>> {
    let parameter = |value: &Value| match value {
        Value::Null => text(None),
        Value::String(string) => text(string.clone()),
        other => text(other.to_string()),
    };
    let parameters: Vec<_> = match call.arguments.get("params") {
        Some(Value::Array(values)) => values.iter().map(parameter).collect(),
        _ => Vec::new(),
    };
    let statement = |sql| Statement {
        sql: Some(sql),
        parameters: parameters.clone(),
        settings: Vec::new(),
        tag: None,
        stands: true,
        followed: true,
        xid: None,
        committed: false,
        changes: Vec::new(),
    };
    Some(
        footprint::split(call.arguments.get("sql")?.as_str()?)?
            .into_iter()
            .map(statement)
            .collect(),
    )
}

/// Which columns are the key is not known without the catalog, so this names the whole table: any
/// later write to it may have changed the row.
pub fn locator(statements: &[Statement]) -> Option<String> {
    let table = statements
        .iter()
        .find_map(|it| Footprint::of(it).writes().first().map(|write| write.table.clone()))?;
    table.rsplit("\".\"").next().map(|name| name.trim_matches('"').to_owned())
}

pub fn of_sql_that_ran_elsewhere(
    call: &Call,
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    let statements = written_out(call)
        .ok_or_else(|| unknown("The action has no `sql` among its arguments that can be read"))?;
    let is_bracket = |it: &Statement| matches!(Footprint::of(it), Footprint::Other(word) if ["BEGIN", "START", "COMMIT", "END"].contains(&word.as_str()));
    let statements: Vec<_> = statements.iter().filter(|it| !is_bracket(it)).collect();
    if reported_count(call) == Some(0) {
        return Err(unknown("The tool reported that no row changed"));
    }
    observe(call, &statements, bounds, host)
}

fn reported_count(call: &Call) -> Option<usize> {
    ["rowCount", "row_count", "rowcount", "count"]
        .iter()
        .find_map(|key| call.output.as_ref()?.get(key)?.to_string().parse().ok())
}

pub fn of_bound_statements(
    call: &Call,
    statements: &[Statement],
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    // Only the log can show that a failure left nothing, or what a claim owns up to.
    if matches!(call.outcome(), Some(Outcome::Failure | Outcome::Refused)) {
        return Ok(Observation::default());
    }
    if statements.iter().any(|it| it.xid.is_none() || !it.followed) {
        return Err(unknown("A statement's transaction is not known"));
    }
    let wrote = |it: &&Statement| {
        it.tag.as_ref().is_none_or(|tag| !tag.ends_with(" 0"))
            && !matches!(Footprint::of(it), Footprint::Read)
    };
    let xids_that_stand: BTreeSet<_> =
        statements.iter().filter(|it| it.stands).map(|it| it.xid).collect();
    let may_stand = |it: &&Statement| {
        it.stands || call.outcome() == Some(Outcome::Unknown) || xids_that_stand.contains(&it.xid)
    };
    let writes: Vec<_> = statements.iter().filter(wrote).filter(may_stand).collect();
    if writes.iter().any(|it| !it.stands) && call.outcome() == Some(Outcome::Success) {
        return Err(unknown("A savepoint was rolled back, and only the log tells what it undid"));
    }
    observe(call, &writes, bounds, host)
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
            match (sighting.is_older, sighting.complaint, goal.computed.is_empty()) {
                (true, Some(_), _) => findings.violation("missing_change", message),
                (true, None, false) => findings.gap(Gap::new("not_comparable", message)),
                _ => {}
            }
        }
        Ok(())
    });
    result.or_else(|gap| if gap.code == "footprint_unknown" { Ok(()) } else { Err(gap) })
}

fn observe(
    call: &Call,
    statements: &[&Statement],
    bounds: &Bounds,
    host: &mut dyn Host,
) -> Result<Observation, Gap> {
    with_goals(statements, call.output.as_ref(), bounds, host, |goals, host| {
        let mut sentence = None;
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
            differences.extend(sighting.differences);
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
        let computed: BTreeSet<_> =
            goals.iter().flat_map(|goal| goal.computed.iter().copied()).collect();
        let note = format!(
            "Not compared, since the SQL computes them: {}.",
            Vec::from_iter(computed.iter().copied()).join(", ")
        );
        let reasons = Vec::from_iter(
            (!computed.is_empty())
                .then(|| Reason::new(Level::L1, Class::Note, "columns_not_compared", note)),
        );
        Ok(Observation {
            reasons,
            differences,
            change: if is_ours { Change::Changed } else { Change::NotObserved },
            ..observation
        })
    })
}

/// Works out each row's last state, and hands them to `then`.
fn with_goals<T>(
    statements: &[&Statement],
    output: Option<&Value>,
    bounds: &Bounds,
    host: &mut dyn Host,
    then: impl FnOnce(&[Goal], &mut dyn Host) -> Result<T, Gap>,
) -> Result<T, Gap> {
    let mut catalog = Catalog::default();
    let mut writes = Vec::new();
    for &statement in statements {
        let Footprint::Write(write) = Footprint::of(statement) else {
            return Err(unknown("Not every statement is a plain INSERT, UPDATE or DELETE"));
        };
        catalog.want_named(&statement.settings, &write.table);
        writes.push((statement, write));
    }
    catalog.load(host)?;

    let mut stored = Stored::default();
    let mut drafts = Vec::new();
    for (statement, write) in &writes {
        let table = catalog
            .named(&statement.settings, &write.table)
            .ok_or_else(|| unknown(&format!("There is no table {}", write.table)))?;
        for key in
            keys(write, table, output.filter(|_| statement.xid.is_none() && writes.len() == 1))
                .ok_or_else(|| unknown("The SQL does not name its rows by their primary key"))?
        {
            let (key, values): (Vec<_>, &[_]) = key;
            let assigned = assignments(write, table, values)
                .filter(|(column, _)| !bounds.is_automatic(&table.name, &column.name));
            let assigned: Vec<_> =
                assigned.map(|(column, constant)| (column, constant.clone())).collect();
            key.iter()
                .chain(&assigned)
                .for_each(|(column, constant)| stored.want(&statement.settings, constant, column));
            drafts.push((statement, write, table, key, assigned));
        }
        if drafts.len() > MAX_ROWS {
            return Err(Gap::new(
                "too_many_rows",
                format!("The SQL names more than the {MAX_ROWS} rows that are read back."),
            ));
        }
    }
    stored.fetch(host)?;

    let (mut goals, mut inserted): (Vec<Goal>, BTreeSet<String>) = Default::default();
    for (statement, write, table, key, assigned) in drafts.into_iter().rev() {
        let known = |(column, constant)| {
            Some((column, stored.get(&statement.settings, &constant, column)?))
        };
        let key = key
            .into_iter()
            .map(|it| known(it).and_then(|(column, value)| Some((column, value?))))
            .collect::<Option<_>>();
        let values: Vec<_> = assigned.into_iter().filter_map(known).collect();
        let is_computed = |name: &&str| {
            values.iter().all(|(column, _)| column.name != *name)
                && !bounds.is_automatic(&table.name, name)
        };
        let goal = Goal {
            table,
            computed: write.columns.iter().map(String::as_str).filter(is_computed).collect(),
            key: key.ok_or_else(|| unknown("The SQL's key is null, or not known beforehand"))?,
            values: (write.operations != [Operation::Delete]).then_some(values),
            is_conditional: write.has_other_conditions
                || write.conditions.len() > table.key().count(),
            xid: statement.xid,
        };
        // Going back in time, an earlier statement speaks for the columns that no later one set.
        let is_insert = write.operations.contains(&Operation::Insert);
        match goals.iter_mut().find(|later| later.subject_in_full() == goal.subject_in_full()) {
            Some(later) if !inserted.contains(&goal.subject_in_full()) => later.add_earlier(&goal),
            Some(_) => {}
            None => goals.push(goal.clone()),
        }
        inserted.extend(is_insert.then(|| goal.subject_in_full()));
    }
    then(&goals, host)
}

type Key<'a> = Vec<(&'a Column, Constant)>;
type Values = [Option<Constant>];

/// The key of each row that a statement names, with the values for that row.
fn keys<'a>(
    write: &'a Write,
    table: &'a Table,
    output: Option<&Value>,
) -> Option<Vec<(Key<'a>, &'a Values)>> {
    table.key().next()?;
    if write.operations.contains(&Operation::Insert) {
        // A key that the server made can come only from the tool, and only says where to look.
        let returned = |column: &Column| {
            let output = output.filter(|_| write.values.len() == 1)?;
            let value =
                [Some(output), output.get("0"), output.get("rows").and_then(|it| it.get("0"))]
                    .into_iter()
                    .find_map(|it| it?.get(&column.name))?;
            Some(Constant::text(0, value.as_str().map_or_else(|| value.to_string(), str::to_owned)))
        };
        let row = |values: &'a Vec<_>| {
            let given = |column: &Column| {
                assignments(write, table, values)
                    .find(|(it, _)| it.name == column.name)
                    .map(|(_, it)| it.clone())
            };
            let key = table
                .key()
                .map(|column| Some((column, given(column).or_else(|| returned(column))?)));
            Some((key.collect::<Option<_>>()?, values.as_slice()))
        };
        return write
            .values
            .iter()
            .map(row)
            .collect::<Option<Vec<_>>>()
            .filter(|rows| !rows.is_empty());
    }
    let mut keys: Vec<Key> = vec![Vec::new()];
    for column in table.key() {
        let (_, choices) = key_conditions(write, table)
            .find(|(it, _)| it.name == column.name && !write.columns.contains(&it.name))?;
        let extend = |key: &Key<'a>| {
            choices
                .iter()
                .map(|choice| [key.clone(), vec![(column, choice.clone())]].concat())
                .collect::<Vec<_>>()
        };
        keys = keys.iter().flat_map(extend).take(MAX_ROWS + 1).collect();
    }
    let values = write.values.first().map_or([].as_slice(), Vec::as_slice);
    Some(keys.into_iter().map(|key| (key, values)).collect())
}

impl Goal<'_> {
    fn add_earlier(&mut self, earlier: &Self) {
        let (Some(values), Some(earlier_values)) = (&mut self.values, &earlier.values) else {
            return;
        };
        for (column, value) in earlier_values {
            if !self.computed.contains(&column.name.as_str())
                && values.iter().all(|(it, _)| it.name != column.name)
            {
                values.push((column, value.clone()));
            }
        }
        self.computed.extend(
            earlier.computed.iter().filter(|name| values.iter().all(|(it, _)| it.name != **name)),
        );
        self.is_conditional |= earlier.is_conditional;
    }
    fn subject_in_full(&self) -> String {
        self.table.name.clone()
            + &self
                .key
                .iter()
                .map(|(column, value)| format!(" {}={value}", column.name))
                .collect::<String>()
    }

    fn subject(&self) -> String {
        shorten(&self.subject_in_full(), 200)
    }

    fn read(&self, host: &mut dyn Host) -> Result<Sighting, Gap> {
        let wanted = self.values.as_deref().unwrap_or_default();
        let columns: String =
            wanted.iter().map(|(column, _)| format!(", {}", quote(&column.name))).collect();
        let matches: Vec<_> = self
            .key
            .iter()
            .zip(2..)
            .map(|((column, _), number)| format!("{} = ${number}", quote(&column.name)))
            .collect();
        let sql = format!(
            "SELECT xmin, age(xmin) > age($1::xid){columns} FROM {} WHERE {}",
            self.table.sql_name,
            matches.join(" AND ")
        );
        let xid = text(self.xid.map(|xid| (xid as u32).to_string()));
        let parameters = [xid]
            .into_iter()
            .chain(self.key.iter().map(|(_, value)| text(value.clone())))
            .collect();
        let row = select(host, Query { sql, parameters, settings: Vec::new() })?.into_iter().next();

        let subject = self.subject();
        let Some([xmin, is_older, observed @ ..]) = row.as_deref() else {
            let complaint = self.values.as_ref().map(|_| format!("{subject} does not exist."));
            return Ok(Sighting {
                xmin: None,
                is_older: false,
                differences: Vec::new(),
                complaint,
            });
        };
        let mut complaint = self.values.is_none().then(|| format!("{subject} is still there."));
        let mut differences = Vec::new();
        for ((column, expected), observed) in
            wanted.iter().zip(observed).filter(|((_, expected), observed)| expected != *observed)
        {
            let (expected, observed) = (Some(expected.as_deref()), Some(observed.as_deref()));
            complaint.get_or_insert_with(|| differs(&subject, &column.name, observed, expected));
            differences.push(Difference {
                subject: Some(subject.clone()),
                field: column.name.clone(),
                before: None,
                expected: shown(expected),
                observed: shown(observed),
            });
        }
        Ok(Sighting {
            xmin: xmin.as_ref().and_then(|it| it.parse().ok()),
            is_older: is_older.as_deref() == Some("t"),
            differences,
            complaint,
        })
    }
}

fn unknown(why: &str) -> Gap {
    Gap::new("footprint_unknown", format!("{why}, so a read-back cannot settle it."))
}
