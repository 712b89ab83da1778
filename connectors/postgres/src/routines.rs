//! Whether anything may have committed out of the relay's sight.

use crate::catalog::{over_list, select};
use crate::findings::Findings;
use crate::footprint::Footprint;
use crate::tokens::{raw_words, words};
use attestor_sdk::postgres::Statement;
use attestor_sdk::{Gap, Host};

/// The bodies of the procedures with these names. One in another language could do anything.
const PROCEDURES: &str = "SELECT CASE WHEN lanname IN ('plpgsql', 'sql') THEN prosrc ELSE 'commit' END
    FROM pg_proc JOIN pg_language l ON l.oid = prolang
    WHERE prokind = 'p' AND upper(proname) IN (SELECT upper(translate(it, '\"', '')) FROM json_array_elements_text($1) it)";

/// A routine's inner COMMIT ends a transaction that bears no marker.
pub fn unseen_commits(
    statements: &[Statement],
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    let may_commit = |body: &str, allowed: usize| {
        raw_words(body)
            .filter(|word| {
                ["commit", "rollback", "call", "do"].iter().any(|it| word.eq_ignore_ascii_case(it))
            })
            .count()
            > allowed + conflict_clauses(body)
    };
    let is_read_back = |it: &Statement| it.stands && Footprint::of(it).is_concurrent();
    let mut is_unseen = statements.iter().any(|it| !it.followed && !is_read_back(it));
    let mut procedures = Vec::new();
    for Statement { sql, tag, .. } in statements {
        let words = words(sql.as_deref().unwrap_or_default());
        match (words.first().map(String::as_str), sql) {
            (Some("DO"), Some(sql)) => is_unseen |= may_commit(sql, 1),
            (Some("CALL"), _) => procedures.extend(words),
            (None, _) => is_unseen |= matches!(tag.as_deref(), Some("DO" | "CALL")),
            _ => {}
        }
    }
    if !procedures.is_empty() {
        is_unseen |= select(host, over_list(PROCEDURES, procedures, "pg_catalog"))?
            .iter()
            .flatten()
            .flatten()
            .any(|body| may_commit(body, 0));
    }
    if is_unseen {
        findings.unseen(Gap::new(
            "statement_not_followed",
            "A statement may have committed in a transaction that the relay could not mark.",
        ));
    }
    Ok(())
}

/// `DO NOTHING` and `DO UPDATE` start no block.
fn conflict_clauses(body: &str) -> usize {
    let words: Vec<_> = raw_words(body).map(str::to_ascii_lowercase).collect();
    words
        .array_windows()
        .filter(|[first, second]| first == "do" && (second == "nothing" || second == "update"))
        .count()
}
