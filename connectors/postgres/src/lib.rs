//! Holds what Postgres committed against what the SQL and the claim said, and reads rows back where
//! the change log cannot be had.

mod allowances;
mod binary;
mod catalog;
mod claim;
mod codes;
mod comparison;
mod computed;
mod constant;
mod context;
mod counters;
mod ddl;
mod definition;
mod effect;
mod failed_writes;
mod findings;
mod footprint;
mod formula;
#[cfg(feature = "fuzzing")]
pub mod fuzzing;
mod goal;
mod guard;
mod listing;
mod locators;
mod made;
mod matching;
mod names;
mod notifications;
mod origin;
mod proven;
mod reach;
mod read_back;
mod reported_count;
mod requested_sql;
mod routines;
mod row_limit;
mod rows;
mod schema_changes;
mod schema_listing;
mod schema_objects;
mod schema_read_back;
mod scrubbed;
mod sequences;
mod settings;
mod spelling;
mod statement;
mod steps;
#[cfg(test)]
mod tests;
mod tokens;
mod unlogged_rows;
mod without_log;
mod writes;

use attestor_sdk::json::FieldError;
use attestor_sdk::postgres::{Moment, Question};
use attestor_sdk::{
    Call, Connector, Description, Found, Gap, Host, Interpretation, Level, Observation, Outcome,
    Settings,
};
use footprint::Footprint;
use guard::Spent;
use locators::Role;
use settings::Bounds;

pub struct Postgres;

#[cfg(target_arch = "wasm32")]
attestor_sdk::export_connector!(Postgres);

impl Connector for Postgres {
    fn describe() -> Description {
        let description = Description::new("postgres", env!("CARGO_PKG_VERSION"), Level::L2)
            .wanting(&["postgres"]);
        description.with_verb("sql", true).with_verb("run", true).with_codes(codes::ALL)
    }

    fn check_settings(settings: &Settings) -> Result<(), FieldError> {
        Bounds::read(settings).map(drop)
    }

    /// A SELECT may call a function that writes, so no SQL is ever known to be read-only.
    fn interpret(call: &Call) -> Interpretation {
        let statements = read_back::written_out(call).unwrap_or_default();
        let writes = statements.iter().any(|it| {
            matches!(
                Footprint::of(it),
                Footprint::Write(_) | Footprint::Joined(_) | Footprint::Ddl(_)
            )
        });
        Interpretation {
            outcome: (call.outcome() == Some(Outcome::Success)
                && reported_count::tells_of_error(call))
            .then_some(Outcome::Failure),
            writes: writes.then_some(true),
            locators: locators::of(&statements, Role::Writer),
        }
    }

    fn look_before(call: &Call, host: &mut dyn Host) -> Option<String> {
        read_back::rows_to_delete(call, &Bounds::read(&call.settings).ok()?, host)
    }

    fn observe(call: &Call, before: Option<&str>, host: &mut dyn Host) -> Result<Observation, Gap> {
        let mut bounds = Bounds::read(&call.settings)?;
        match host.activity() {
            Some(activity) => {
                let question = host.asked();
                question.iter().for_each(|question| bounds.adapt_to(question));
                let held = |question: Option<Question>| {
                    Some(Spent::parse(&question?.earlier?).ok()?.catalog)
                };
                match question {
                    Some(question) if question.moment != Moment::End => {
                        guard::observe(call, &question, &activity, &bounds, host)
                    }
                    // The claim was of what was rolled back, and nobody says that it came true.
                    Some(question)
                        if question.dry_run
                            || ((question.stopped || question.undo)
                                && call.has_failed()
                                && !activity.statements.iter().any(|it| it.committed)) =>
                    {
                        let mut call = call.clone();
                        call.action.claim = None;
                        Ok(proven::observe(&call, &activity, &bounds, Default::default(), host))
                    }
                    _ => Ok(proven::observe(
                        call,
                        &activity,
                        &bounds,
                        held(question).unwrap_or_default(),
                        host,
                    )),
                }
            }
            None => read_back::of_sql_that_ran_elsewhere(call, before, &bounds, host),
        }
        .map(|mut observation| {
            if observation.read_back.as_ref().is_some_and(|it| it.found == Found::Other) {
                let statements = read_back::written_out(call).unwrap_or_default();
                observation.locators = locators::of(&statements, Role::Reader);
            }
            observation
        })
    }
}
