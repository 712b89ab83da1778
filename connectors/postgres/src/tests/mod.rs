//! The connector against a stand-in for the host. `tests/e2e/postgres` has it against real servers.

mod requested_sql;
mod scrubbed;

use crate::Postgres;
use attestor_sdk::json::Value;
use attestor_sdk::postgres::{
    BoundActivity, ChangeSet, Operation, Problem, Query, Row, RowChange, Statement,
};
use attestor_sdk::testing::{call, gist};
use attestor_sdk::{Call, Failure, Host, Outcome, Request, Response};
use std::time::Duration;

const COLUMNS: &str = r#"[["id", "text", false, true], ["token", "text", false, false], ["short", "character varying(5)", false, false]]"#;

/// A database with one table, `t (id, token, short)`.
#[derive(Default)]
struct Db {
    /// What a read-back finds in the columns that it asks for.
    row: Option<Vec<&'static str>>,
    activity: Option<BoundActivity>,
}

fn cells(values: &[&str]) -> Vec<Option<String>> {
    values.iter().map(|it| Some((*it).to_owned())).collect()
}

impl Host for Db {
    fn send(&mut self, _: &Request) -> Result<Response, Failure> {
        unreachable!()
    }

    fn pause(&mut self, _: Duration) -> bool {
        false
    }

    fn select(
        &mut self,
        Query { sql, parameters, .. }: &Query,
    ) -> Result<Vec<Vec<Option<String>>>, Problem> {
        let row = if sql.contains("to_regclass(name)") {
            Some(cells(&["20000"]))
        } else if sql.contains("spelling.text") {
            Some(vec![
                (parameters[0].text.as_deref() == Some(r#"["t"]"#)).then(|| "20000".to_owned()),
            ])
        } else if sql.contains("relrowsecurity") {
            let table = ["20000", "public", "t", "r", "20000", "f", "t", r#"["20000"]"#, COLUMNS];
            Some([cells(&table), cells(&["f", "t", "t", "f", "1", "0", "f", "f", ""])].concat())
        } else if sql.starts_with("SELECT CAST") {
            Some(
                parameters
                    .iter()
                    .map(|it| Some(it.text.as_ref()?.chars().take(5).collect()))
                    .collect(),
            )
        } else if sql.starts_with("SELECT xmin") {
            self.row.as_ref().map(|row| [cells(&["7", "f"]), cells(row)].concat())
        } else if sql.contains("to_regnamespace(owner)") {
            Some(vec![None; 5])
        } else {
            None
        };
        Ok(Vec::from_iter(row))
    }

    fn activity(&mut self) -> Option<BoundActivity> {
        self.activity.clone()
    }
}

/// A statement that committed one change to `t`, from `old` to `new`. An empty one is no row.
fn committed(sql: &str, old: &[&str], new: &[&str]) -> Statement {
    let row = |it: &[&str]| (!it.is_empty()).then(|| Row { values: cells(it), unsent: Vec::new() });
    let (operation, tag) = match (old, new) {
        ([], _) => (Operation::Insert, "INSERT 0 1"),
        (_, []) => (Operation::Delete, "DELETE 1"),
        _ => (Operation::Update, "UPDATE 1"),
    };
    let changes = ChangeSet {
        table_oid: 20000,
        table: "public.t".to_owned(),
        columns: ["id", "token", "short"].map(str::to_owned).into(),
        full_identity: true,
        operation,
        count: 1,
        rows: vec![RowChange { old: row(old), new: row(new) }],
    };
    Statement {
        sql: Some(sql.to_owned()),
        parameters: Vec::new(),
        settings: Vec::new(),
        tag: Some(tag.to_owned()),
        stands: true,
        followed: true,
        xid: Some(7),
        committed: true,
        changes: vec![changes],
        watches: Vec::new(),
        watched: true,
    }
}

fn success(arguments: &str) -> Call {
    call(arguments, Some((Outcome::Success, "null")), None)
}

fn with_sql(sql: &str, params: &str) -> Call {
    success(&format!(r#"{{"sql": {}, "params": {params}}}"#, Value::from(sql)))
}

/// Empty if there is no gap and no violation.
fn through_the_relay(call: &Call, statement: Statement) -> String {
    let delivered = statement.watches.iter().flat_map(|it| it.notify_calls.clone()).collect();
    let activity = BoundActivity {
        connected: true,
        statements: vec![statement],
        other_sql: Some(Vec::new()),
        delivered: Ok(delivered),
        unnamed_channel: false,
        log_problem: None,
        may_arrive: false,
    };
    gist::<Postgres>(call, None, &mut Db { row: None, activity: Some(activity) })
}
