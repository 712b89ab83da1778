//! The scripted tools. Each does its work, or its fault, and tells the service only what a real tool would.

use super::corpus::{Fault, Stage, Step};
use super::database::connect;
use super::process::text;
use super::stack::Stack;
use anyhow::{Context, Result};
use attestor_engine::Level;
use attestor_pg_wire::{Connection, escape_literal};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// Keeps the ids of doubles and twins clear of the corpus's.
const STRAY: u32 = 1_000_000;

/// What the tools have really written.
#[derive(Default)]
pub struct Written {
    pub stored: BTreeSet<u32>,
    pub dispatches: usize,
}

pub struct Tools<'a> {
    stack: &'a Stack,
    connection: Option<Connection>,
    pub written: Written,
}

impl<'a> Tools<'a> {
    pub fn new(stack: &'a Stack) -> Self {
        Self { stack, connection: None, written: Written::default() }
    }

    /// Returns the service's result.
    pub fn run(&mut self, step: &Step) -> Result<Value> {
        let outcome = if step.fault == Some(Fault::TimeOut) { "unknown" } else { "success" };
        let action = |target: &str, arguments: &Value, key: &str, value: Value| json!({"id": step.id(), "verb": step.stage.verb(), "target": target, "arguments": arguments, key: value});
        let (api, report) = (&self.stack.api, json!({"outcome": outcome}));
        match step.stage {
            Stage::Ingest => {
                api.post("/v1/actions", &action("intake", &step.arguments, "report", report))
            }
            Stage::Store(Level::L2) => {
                let claim =
                    json!({"changes": {format!("{}.work_orders", self.schema()?): {"insert": 1}}});
                api.post("/v1/attempts", &action("db", &step.arguments, "claim", claim))?;
                self.store(step)?;
                api.post(&format!("/v1/attempts/{}/report", step.id()), &report)
            }
            Stage::Store(_) => {
                let arguments = json!({"sql": self.store(step)?});
                api.post("/v1/actions", &action("db", &arguments, "report", report))
            }
            Stage::Dispatch => {
                self.dispatch(step)?;
                api.post("/v1/actions", &action("dispatch", &step.arguments, "report", report))
            }
        }
    }

    fn schema(&self) -> Result<&'a str> {
        Ok(&self.stack.database.as_ref().context("there is no database")?.schema)
    }

    /// Returns the SQL that it declares.
    fn store(&mut self, step: &Step) -> Result<String> {
        let (schema, order) = (self.schema()?, step.order);
        let [location, task] =
            ["/location", "/task"].map(|path| escape_literal(text(&step.arguments, path)));
        let cost = step.arguments.get("cost_cents").unwrap_or(&Value::Null);
        let insert = |id| {
            format!(
                "INSERT INTO {schema}.work_orders (id, location, task, cost_cents) VALUES ({id}, {location}, {task}, {cost})"
            )
        };
        let (before, after, stored) = match step.fault {
            Some(Fault::Dropped) => ("", "ROLLBACK".to_owned(), vec![]),
            Some(Fault::Wrong) => {
                ("SET LOCAL drill.surcharge = on;", "COMMIT".to_owned(), vec![order])
            }
            Some(Fault::Doubled) => {
                ("", insert(order + STRAY) + "; COMMIT", vec![order, order + STRAY])
            }
            Some(Fault::Overreaching) => {
                ("", format!("INSERT INTO {schema}.sites VALUES ({order}, 1); COMMIT"), vec![order])
            }
            _ => ("", "COMMIT".to_owned(), vec![order]),
        };
        let connection =
            self.connection.take().map_or_else(|| connect(&self.stack.tools_address()?), Ok)?;
        let tag = format!("SET LOCAL attestor.action = {}", escape_literal(&step.id()));
        self.connection
            .insert(connection)
            .execute(&format!("BEGIN; {tag}; {before} {}; {after}", insert(order)))?;
        self.written.stored.extend(stored);
        Ok(insert(order))
    }

    fn dispatch(&mut self, step: &Step) -> Result<()> {
        let order = || step.arguments.clone();
        let sent = match step.fault {
            Some(Fault::Dropped | Fault::TimeOut) => vec![],
            Some(Fault::Wrong) => vec![step.with("location", "The yard")],
            Some(Fault::Doubled) => vec![order(), order()],
            // Someone had asked for the same already.
            Some(Fault::Duplicate) => vec![step.with("id", step.order + STRAY), order()],
            _ => vec![order()],
        };
        for (position, arguments) in sent.into_iter().enumerate() {
            let keyed = Step { arguments, ..step.clone() }
                .with("key", format!("{}-{position}", step.order));
            self.stack.dispatch.call("Create", Some(&keyed))?;
            self.written.dispatches += 1;
        }
        Ok(())
    }
}
