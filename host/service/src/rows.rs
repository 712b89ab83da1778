//! An action's rows, and those that an undo would change, a page at a time.

use crate::api::{Answer, Page};
use crate::backend::json;
use attestor_engine::changes::{self, TableRows};
use attestor_engine::store::Store;
use attestor_engine::{Engine, Error, log, undo};
use serde_json::json;

/// Tables are numbered from 0 through all parts.
fn cut<'a>(tables: impl Iterator<Item = &'a mut TableRows>, Page { table, offset, limit }: Page) {
    for (number, rows) in tables.enumerate() {
        rows.cut(offset, if table.is_none_or(|table| table == number) { limit } else { 0 });
    }
}

pub fn of_action(store: &Store, id: &str, page: Page, only_asked: bool) -> Result<Answer, Error> {
    let mut parts = changes::of(store.read(|view| log::latest_evidence(store, view, id))?);
    parts.retain(|part| part.asked || !only_asked);
    cut(parts.iter_mut().flat_map(|part| &mut part.tables), page);
    json(&json!({ "parts": parts })).map(Answer::Json)
}

pub fn of_undo(engine: &Engine, id: &str, page: Page) -> Result<Answer, Error> {
    let plan = undo::plan(engine, id)?;
    let mut tables = plan.tables();
    cut(tables.iter_mut(), page);
    json(&json!({"plan": plan, "tables": tables})).map(Answer::Json)
}
