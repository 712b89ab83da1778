//! A program may exit with 0 after an error, as psql does by default.

use crate::context::Step;
use crate::findings::Findings;
use crate::tokens::words_by_statement;
use attestor_sdk::postgres::BoundActivity;
use attestor_sdk::{Call, Gap};
use std::collections::BTreeSet;

/// The first words of the commands that are not run for a change to data or to the schema.
const LEAVING_NOTHING: &str = "ABORT ANALYSE ANALYZE BEGIN CHECKPOINT CLOSE CLUSTER COMMIT DEALLOCATE \
    DECLARE DISCARD END EXECUTE EXPLAIN FETCH LISTEN LOAD LOCK MOVE NOTIFY PREPARE REINDEX RELEASE \
    RESET ROLLBACK SAVEPOINT SELECT SET SHOW START TABLE UNLISTEN VACUUM VALUES";

/// Returns what the summary must add. `steps` are the statements that committed.
pub fn check(
    call: &Call,
    activity: &BoundActivity,
    steps: &[Step],
    findings: &mut Findings,
) -> &'static str {
    if call.action.claim.is_some() {
        return "";
    }
    let committed: BTreeSet<_> = steps.iter().flat_map(|it| &it.statement.sql).collect();
    let wrote: BTreeSet<_> = activity.statements.iter().flat_map(|it| &it.sql).collect();
    let loss_of = |sql: &String| {
        if wrote.contains(sql) {
            return Some(Loss::Certain);
        }
        words_by_statement(sql).iter().filter_map(|words| Loss::of(words)).max()
    };
    let loss = activity.other_sql.as_ref().map_or(Some(Loss::Possible), |texts| {
        texts.iter().filter(|sql| !committed.contains(sql)).filter_map(loss_of).max()
    });
    let (failed, caveat) = match loss {
        None => return "",
        Some(Loss::Possible) => ("may have failed", ""),
        Some(Loss::Certain) => ("failed", " Another write failed, and the program went on."),
    };
    if steps.iter().all(|step| step.effects.is_empty()) {
        findings.gap(Gap::new(
            "statement_not_checked",
            format!("The program exited with 0, but a write {failed} and nothing was committed."),
        ));
    }
    caveat
}

pub fn is_write(verb: &str) -> bool {
    ["INSERT", "UPDATE", "DELETE", "MERGE"].contains(&verb)
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Loss {
    /// The relay keeps the same of a statement that succeeded and changed nothing.
    Possible,
    Certain,
}

impl Loss {
    /// Of a statement that came through and did not commit. `None` for a read.
    fn of(words: &[String]) -> Option<Self> {
        // `FOR UPDATE` and `FOR NO KEY UPDATE` only lock.
        let writes =
            |[before, word]: &[String; 2]| is_write(word) && before != "FOR" && before != "KEY";
        match words.first()?.as_str() {
            "CREATE" | "ALTER" | "DROP" | "TRUNCATE" | "DO" | "CALL" => Some(Self::Certain),
            "COPY" => words.iter().all(|it| it != "TO").then_some(Self::Certain),
            "WITH" => words.array_windows().any(writes).then_some(Self::Possible),
            verb if is_write(verb) => Some(Self::Certain),
            // The rest are GRANT and its like, and what is misspelt.
            verb => (!LEAVING_NOTHING.split(' ').any(|it| it == verb)).then_some(Self::Possible),
        }
    }
}
