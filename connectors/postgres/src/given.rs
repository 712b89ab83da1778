//! The SQL that the agent gave a tool, held against the SQL that the tool ran.

use crate::context::Step;
use crate::findings::Findings;
use crate::footprint::{Footprint, Write};
use crate::names::unqualified;
use crate::read_back::written_out;
use crate::scrubbed::{is_scrubbed, not_comparable};
use crate::settings::Bounds;
use crate::spelling::Spelling;
use attestor_sdk::postgres::Statement;
use attestor_sdk::{Call, Gap, shorten};

pub struct Given(Vec<(Statement, Footprint)>);

impl Given {
    /// `None` for a tool that takes no SQL. A `query` may well be words to search for.
    pub fn of(call: &Call) -> Option<Self> {
        let statements = written_out(call)?.into_iter().map(|mut it| {
            // Python's drivers number these themselves.
            it.sql = it
                .sql
                .map(|sql| if it.parameters.is_empty() { sql } else { sql.replace("%s", "$0") });
            let footprint = Footprint::of(&it);
            (it, footprint)
        });
        Some(Self(statements.collect()))
            .filter(|given| given.any(|it| !matches!(it, Footprint::Other(_))))
    }

    fn any(&self, test: impl Fn(&Footprint) -> bool) -> bool {
        self.0.iter().any(|(_, footprint)| test(footprint))
    }

    pub fn writes_rows(&self) -> bool {
        self.any(|it| !it.writes().is_empty())
    }

    pub fn reads(&self) -> bool {
        self.any(|it| matches!(it, Footprint::Read | Footprint::Opaque | Footprint::Joined(_)))
    }

    pub fn rolls_back(&self) -> bool {
        self.any(|it| matches!(it, Footprint::Other(word) if word == "ROLLBACK" || word == "ABORT"))
    }

    /// `steps` are those among `ran` that committed.
    pub fn compare(
        &self,
        ran: &[Statement],
        steps: &[Step],
        bounds: &Bounds,
        findings: &mut Findings,
    ) {
        let mut unasked: Vec<_> = ran.iter().map(|it| Some((Spelling::of(it), it))).collect();
        let mut missed = None;
        for (given, footprint) in &self.0 {
            let spelled = Spelling::of(given);
            let is_it = |(ran, _): &mut (Option<Spelling>, &Statement)| {
                spelled.as_ref().zip(ran.as_ref()).is_some_and(|(given, ran)| given.may_run_as(ran))
            };
            let found = unasked.iter_mut().find_map(|it| it.take_if(is_it));
            let what = match found {
                _ if footprint.writes().is_empty() && !matches!(footprint, Footprint::Ddl(_)) => {
                    continue;
                }
                Some((_, ran)) if ran.committed || (ran.tag.is_some() && self.rolls_back()) => {
                    let parameters = given.parameters.iter().flat_map(|it| &it.text);
                    if given.sql.iter().chain(parameters).any(|it| is_scrubbed(it)) {
                        findings.gap(not_comparable("The SQL that the tool was given"));
                    }
                    continue;
                }
                Some(_) => "did not commit",
                None => "did not reach Postgres as it was, or failed there",
            };
            missed.get_or_insert(what);
        }
        let is_allowed = |name: &str, operation| {
            bounds.also.iter().any(|(table, allowed, _)| {
                *allowed == operation && format!(".{name}").ends_with(&format!(".{table}"))
            })
        };
        let strays = steps.iter().filter(|step| {
            unasked.get(step.position).is_some_and(Option::is_some)
                && step.effects.iter().any(|it| !is_allowed(it.name, it.operation))
        });
        let mut other_sql = None;
        for step in strays {
            let sql =
                shorten(step.statement.sql.as_deref().unwrap_or("its text is not known"), 160);
            let is_asked_for = |write: &Write| {
                self.any(|it| {
                    matches!(it, Footprint::Opaque)
                        || it
                            .writes()
                            .iter()
                            .any(|given| unqualified(&given.table) == unqualified(&write.table))
                })
            };
            if !step.footprint.writes().iter().all(is_asked_for) {
                return findings.violation(
                    "unexpected_table",
                    format!("The tool wrote to a table that its SQL does not name: {sql}"),
                );
            }
            other_sql.get_or_insert(sql);
        }
        let message = match (other_sql, missed) {
            (Some(sql), _) => format!("The tool ran other SQL than it was given: {sql}"),
            (None, Some(what)) => {
                format!("The tool reported success, and a write that it was given {what}.")
            }
            (None, None) => return,
        };
        findings.gap(Gap::new("statement_not_checked", message));
    }
}
