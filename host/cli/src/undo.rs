//! `undo`.

use crate::render::{self, count};
use crate::rows::{self, ROWS_AT_FIRST};
use crate::status::Status;
use crate::terminal::{BOLD, DIM, PLAIN, Terminal};
use anyhow::Result;
use attestor_engine::undo::{self, Conflict, Plan};
use attestor_engine::{Checked, Config, Engine, Log, Outcome, Verdict, was_stopped};
use serde_json::json;

const CONFLICTS_AT_FIRST: usize = 20;

pub fn run(
    config: Config,
    id: &str,
    apply: bool,
    all_rows: bool,
    actor: Option<&str>,
    terminal: &mut Terminal,
) -> Result<Status> {
    Log::open(&config)?;
    let engine = Engine::open(config, None)?;
    let mut plan = undo::plan(&engine, id)?;
    let limit = if all_rows { usize::MAX } else { ROWS_AT_FIRST };
    let mut tables = plan.tables();
    tables.iter_mut().for_each(|table| table.cut(0, limit));
    if !terminal.wants_json && !tables.is_empty() {
        terminal.line(&[(BOLD, &format!("To undo {id} on {}", plan.target))]);
        let verbs = ["to insert again", "to set back", "to delete", "", ""];
        tables.iter().for_each(|table| rows::table(terminal, table, verbs, limit));
        notes(&plan, terminal);
    }
    let checked =
        (apply && plan.can_apply()).then(|| undo::apply(&engine, &mut plan, actor)).transpose()?;
    if terminal.wants_json {
        let mut result = checked.as_ref().map_or_else(|| json!({}), |checked| json!(checked));
        result.as_object_mut().into_iter().for_each(|it| {
            it.extend([("plan".to_owned(), json!(plan)), ("tables".to_owned(), json!(tables))])
        });
        terminal.json(&result);
    } else {
        outcome(&plan, checked.as_ref(), all_rows, terminal);
    }
    Ok(match &checked {
        Some(checked) if was_stopped(checked) => Status::Stopped,
        Some(checked) if checked.outcome != Some(Outcome::Failure) => checked.verdict.into(),
        None if plan.can_apply() => Status::Passed,
        _ => Status::Failed,
    })
}

fn notes(plan: &Plan, terminal: &mut Terminal) {
    let triggers = match plan.switches_triggers_off {
        true => "Triggers and rules are switched off for it. Foreign keys are still checked.",
        false => {
            "Triggers stay on, so the undo is stopped if one does more than this. `GRANT SET ON PARAMETER session_replication_role` lets a role switch them off, unless a table has a deferrable unique index."
        }
    };
    let notes = plan
        .has_triggers
        .then_some(triggers)
        .into_iter()
        .chain(plan.not_restored.iter().map(String::as_str));
    notes.for_each(|note| terminal.line(&[(DIM, "  Note: "), (PLAIN, note)]));
}

fn outcome(plan: &Plan, checked: Option<&Checked>, all_rows: bool, terminal: &mut Terminal) {
    let mut refuse = |why: &str| {
        render::outcome(
            terminal,
            Verdict::Mismatch,
            &format!("{} cannot be undone, and nothing was changed. {why}", plan.id),
        )
    };
    match checked {
        _ if !plan.obstacles.is_empty() => refuse(&plan.obstacles.join(" ")),
        _ if plan.conflict_count > 0 => {
            refuse(&format!("Others have since written to {}:", count(plan.conflict_count, "row")));
            let shown = Vec::from_iter(plan.conflicts.iter().take(if all_rows {
                usize::MAX
            } else {
                CONFLICTS_AT_FIRST
            }));
            shown.iter().for_each(|Conflict { row, why }| terminal.say(&format!("  {row} {why}.")));
            if (shown.len() as u64) < plan.conflict_count {
                terminal.line(&[(
                    DIM,
                    &format!("  and {} more", plan.conflict_count - shown.len() as u64),
                )]);
            }
        }
        Some(checked) if checked.outcome == Some(Outcome::Failure) && !was_stopped(checked) => {
            refuse(&format!("It was rolled back: {}", plan.failure.as_deref().unwrap_or_default()));
            terminal.line(&[(DIM, &format!("  {}", render::footer(checked)))]);
        }
        Some(checked) => {
            // The guard's advice is for an agent, and the undo has compared the values itself.
            let mut checked = checked.clone();
            checked.reasons.retain(|it| it.code != "columns_not_compared");
            checked.advice.take_if(|_| plan.failure.is_some());
            render::result(terminal, &checked)
        }
        None => terminal.say("Nothing has been run. Add --apply to run it."),
    }
}
