//! Random schemas, triggers, settings, statements, claims and concurrent writers: no verdict may be false.
//!
//! `ATTESTOR_PROPERTY_CASES` is the number of cases on each version. Their seeds count up from
//! `ATTESTOR_PROPERTY_SEED`, so a failure's seed and one case run it again.

mod case;
mod claim;
mod guarded;
mod listener;
mod oracle;
mod schema;
mod script;
mod settings;
mod snapshot;
mod tally;
mod truth;
mod writers;

use super::{Db, on_each_version_with};
use crate::support::setting;
use case::Case;
use claim::Claim;
use guarded::Rulings;
use oracle::{Oracle, Triggers};
use serde_json::Value;
use settings::{Excuse, Settings};
use std::cell::RefCell;
use std::io::{Write, stderr};
use tally::Tally;
use truth::Facts;
use writers::Writers;

const DEFAULT_CASES: u64 = 40;
const CASES_FOR_A_SHARE: u64 = 500;
/// Its cases include hidden writes and notifications that the change log alone would miss.
const DEFAULT_SEED: u64 = 250;

#[test]
fn no_verdict_on_a_random_case_is_false() {
    run_cases(false);
}

#[test]
fn the_guard_stops_each_random_mismatch_and_few_sound_cases() {
    run_cases(true);
}

fn run_cases(is_guarded: bool) {
    let chosen_cases = setting("ATTESTOR_PROPERTY_CASES");
    let cases = chosen_cases.unwrap_or(DEFAULT_CASES);
    let first_seed = setting("ATTESTOR_PROPERTY_SEED").unwrap_or(DEFAULT_SEED);
    let (failures, vacuous) = (RefCell::new(Vec::new()), RefCell::new(Vec::new()));
    on_each_version_with("", |db| {
        // The harness would keep what `eprintln!` writes until a long run ends.
        let mut terminal = stderr();
        let version = format!("Postgres {}", db.execute("SHOW server_version"));
        let mut run = Run {
            oracle: Oracle::connect(db),
            writers: Writers::connect(db),
            tally: Tally::default(),
            rulings: is_guarded.then(Rulings::default),
            db,
        };
        for seed in (0..cases).map(|number| first_seed.wrapping_add(number)) {
            if let Err(Failure { fault, details }) = run.check(&Case::draw(seed)) {
                let heading = format!("{fault}: seed {seed} on {version}");
                writeln!(terminal, "\n==== {heading}\n{details}").unwrap();
                failures.borrow_mut().push(heading);
            }
        }
        let counts = format!("{cases} cases on {version}:\n{}{:?}", run.tally, run.rulings);
        if chosen_cases.is_some() {
            writeln!(terminal, "\n{counts}").unwrap();
        }
        if let Some(Rulings { refused, sound, sound_refused, .. }) = run.rulings {
            let is_vacuous = cases >= DEFAULT_CASES && (refused * 10 < cases || sound * 4 < cases);
            // One case is over 2% of a short run.
            let is_too_strict = sound_refused > 1 && sound_refused * 50 >= sound;
            if is_vacuous || is_too_strict {
                vacuous.borrow_mut().push(format!("too few or too many refused among {counts}"));
            }
            return;
        }
        if cases >= CASES_FOR_A_SHARE && run.tally.has_too_many_gaps() {
            vacuous.borrow_mut().push(format!("over a tenth UNVERIFIABLE among {counts}"));
        }
        // Shares of a handful of cases say nothing.
        if cases >= DEFAULT_CASES && run.tally.is_vacuous() {
            vacuous.borrow_mut().push(format!("too few VERIFIED or MISMATCH among {counts}"));
        }
    });
    let problems = [failures.take(), vacuous.take()].concat();
    assert!(problems.is_empty(), "{}", problems.join("\n"));
}

struct Run<'a> {
    db: &'a Db,
    oracle: Oracle,
    writers: Writers,
    tally: Tally,
    /// Present under the guard.
    rulings: Option<Rulings>,
}

struct Failure {
    fault: &'static str,
    details: String,
}

impl Run<'_> {
    fn check(&mut self, case: &Case) -> Result<(), Failure> {
        // A true claim must be known before the action.
        let rehearsal = self.oracle.rehearse(case, &case.script.statements, Triggers::Fire);
        let (project, proposed) =
            (&self.db.project, || Settings { lines: self.db.accept_proposals() });
        let settings =
            case.settings.as_ref().map_or_else(proposed, |it| Settings { lines: it.lines.clone() });
        self.db.configure(&settings.lines.join("\n"));
        let facts = Facts { case, settings: &settings, claim: None, rehearsal: &rehearsal };
        let claim = case.claim(
            &rehearsal.effects,
            &facts.unexcused(&rehearsal.effects, &[Excuse::Must, Excuse::May]),
        );
        let claim_json = claim.as_ref().map(Claim::json);

        let mut command = self.db.command(if case.script.goes_on { "run" } else { "sql" }, "");
        command.args(self.rulings.as_ref().map(|_| "--guard=refuse"));
        if let Some(claim) = &claim_json {
            project.write("claim.json", claim.to_string());
            command.args(["--claim", "claim.json"]);
        }
        if case.script.goes_on {
            project.write("script.sql", case.script.sql());
            command.arg("--").arg(self.db.programs.join("psql")).args(["-Xf", "script.sql"]);
        } else {
            command.arg(case.script.sql());
        }
        let init = || {
            project.run("pg init --target db --apply").expect(0, "");
        };
        let (effects, output) = self.oracle.observe(case, init, |_| {
            self.writers.during(&case.writer_seeds, &case.schema, || command.output().unwrap())
        });

        let [stdout, stderr] =
            [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        let result =
            stdout.lines().last().and_then(|line| serde_json::from_str::<Value>(line).ok());
        let verdict = result.as_ref().and_then(|result| {
            let verdict = result["verdict"].as_str()?;
            self.tally.count(result);
            Some(verdict)
        });
        let facts = Facts { claim: claim.as_ref(), ..facts };
        let truth = facts.truth(&mut self.oracle);
        let was_refused =
            result.as_ref().is_some_and(|result| result["guard"]["decision"] == "refused");
        let ruled = self.rulings.as_mut().zip(result.as_ref());
        let of_guard = ruled
            .and_then(|(it, result)| it.check(&facts, truth, result, &effects, &mut self.oracle));
        let fault = match verdict {
            None => "no verdict",
            _ if let Some(fault) = of_guard => fault,
            _ if was_refused => return Ok(()),
            Some(_) if effects != rehearsal.effects => "other effects behind the relay",
            Some("VERIFIED") if !truth.may_verify => "false VERIFIED",
            Some("MISMATCH") if !truth.may_mismatch => "false MISMATCH",
            Some(_) => return Ok(()),
        };
        let details = format!(
            "-- settings\n{}\n-- schema\n{}-- pg init\n{}{}-- SQL, beside {} writers\n{}\n-- claim\n{}\n\
             -- difference, with {truth:?}\n{effects}-- in rehearsal\n{}-- result\n{stdout}{stderr}",
            settings.lines.join("\n"),
            case.schema.sql_before_init(),
            case.schema.sql_after_init(),
            case.script.functions,
            case.writer_seeds.len(),
            case.script.sql(),
            claim_json.map_or("none".to_owned(), |claim| claim.to_string()),
            if effects == rehearsal.effects {
                "the same\n".to_owned()
            } else {
                rehearsal.effects.to_string()
            },
        );
        Err(Failure { fault, details })
    }
}
