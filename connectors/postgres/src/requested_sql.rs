//! The SQL that the agent gave a tool, held against the SQL that the tool ran.

use crate::context::Step;
use crate::effect::Effect;
use crate::findings::Findings;
use crate::footprint::{Footprint, Write};
use crate::names::{may_mean, unqualified};
use crate::read_back::written_out;
use crate::scrubbed::{is_ambiguous, not_comparable};
use crate::settings::{Allowance, Bounds};
use crate::spelling::Spelling;
use crate::tokens::on_one_line;
use attestor_sdk::postgres::{Operation, Statement};
use attestor_sdk::{Call, Gap, shorten};

pub struct RequestedSql(Vec<(Statement, Footprint)>);

impl RequestedSql {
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
            .filter(|requested| requested.any(|it| !matches!(it, Footprint::Other(_))))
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
        has_claim: bool,
        findings: &mut Findings,
    ) {
        let mut unasked: Vec<_> = ran.iter().map(|it| Some((Spelling::of(it), it))).collect();
        let mut missed = None;
        for (requested, footprint) in &self.0 {
            let spelled = Spelling::of(requested);
            let is_it = |(ran, _): &mut (Option<Spelling>, &Statement)| {
                spelled
                    .as_ref()
                    .zip(ran.as_ref())
                    .is_some_and(|(requested, ran)| requested.may_run_as(ran))
            };
            // An attempt that failed may have been followed by one that did not.
            let found =
                (unasked.iter_mut().find_map(|it| it.take_if(|it| it.1.committed && is_it(it))))
                    .or_else(|| unasked.iter_mut().find_map(|it| it.take_if(is_it)));
            let writes = !footprint.writes().is_empty() || matches!(footprint, Footprint::Ddl(_));
            if let (Some(given), Some((Some(sent), ran))) = (&spelled, &found)
                && (writes || ran.committed)
                && !given.surely_runs_as(sent)
            {
                let message = "The tool sent a parameter in binary that is not shown to be the value that it was given.";
                findings.about(ran).gap(Gap::new("statement_not_checked", message));
            }
            let what = match found {
                _ if !writes => continue,
                Some((_, ran)) if ran.committed || (ran.tag.is_some() && self.rolls_back()) => {
                    let parameters = requested.parameters.iter().flat_map(|it| &it.text);
                    if requested.sql.iter().chain(parameters).any(|it| is_ambiguous(it)) {
                        findings.gap(not_comparable("The SQL that the tool was given"));
                    }
                    continue;
                }
                Some((_, ran)) if ran.tag.as_ref().is_some_and(|it| it.ends_with(" 0")) => continue,
                // After an error, the answer may tell of it in words.
                Some((_, undone))
                    if !has_claim && ran.iter().all(|it| it.tag.is_some() && it.followed) =>
                {
                    let sql = shorten(&on_one_line(undone.sql.as_deref().unwrap_or_default()), 160);
                    let message = format!(
                        "The tool reported success, and the write that it was given was rolled back: {sql}"
                    );
                    return findings.violation("missing_change", message);
                }
                Some(_) => "did not commit",
                None => "did not reach Postgres as it was",
            };
            missed.get_or_insert(what);
        }
        let is_stray = |step: &&Step| unasked.get(step.position).is_some_and(Option::is_some);
        let meant: u64 = steps.iter().filter(|it| !is_stray(it)).filter_map(Step::reported).sum();
        // A tool may keep a log of its own, in a table that it was not asked to write to.
        let is_allowed = |effect: &Effect| {
            let is_requested =
                |it: &Footprint| it.writes().iter().any(|it| may_mean(&it.table, effect.name));
            let alike = steps.iter().flat_map(|it| &it.effects).filter(|it| it.name == effect.name);
            let rows: u64 = alike.map(|it| it.count).sum();
            let allows = |line: &Allowance| {
                (line.operation, &line.cause) == (Some(Operation::Insert), &None)
                    && format!(".{}", effect.name).ends_with(&format!(".{}", line.name))
                    && rows <= line.count.saturating_mul(meant.max(1))
            };
            effect.operation == Operation::Insert
                && !self.any(is_requested)
                && bounds.also.iter().any(allows)
        };
        let strays = steps.iter().filter(is_stray).filter(|it| !it.effects.iter().all(is_allowed));
        let mut other_sql = None;
        for step in strays {
            let sql =
                shorten(step.statement.sql.as_deref().unwrap_or("its text is not known"), 160);
            let is_asked_for = |write: &Write| {
                self.any(|it| {
                    matches!(it, Footprint::Opaque)
                        || it.writes().iter().any(|requested| {
                            unqualified(&requested.table) == unqualified(&write.table)
                        })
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
