//! Statements that must not even run, since no rollback would take back what they write.

use crate::catalog::{over_list, plain, select};
use crate::failed_writes::writing_functions;
use crate::findings::Findings;
use crate::reach;
use crate::sequences::calls_in;
use crate::tokens::{called_names, is_word, name, on_one_line, tokens, words};
use attestor_sdk::postgres::{BoundActivity, Statement};
use attestor_sdk::{Gap, Host, shorten};
use sqlparser::tokenizer::Token;
use std::collections::BTreeSet;

const CODE: &str = "cannot_be_held";

/// These run no code of the user's, whatever they name.
const ONLY_DEFINING: &str = "FUNCTION PROCEDURE TRIGGER EXTENSION RULE POLICY SERVER";

const PROCEDURES: &str = "SELECT prosrc FROM pg_proc JOIN pg_language l ON l.oid = prolang
  WHERE prokind = 'p' AND lanname = 'plpgsql' AND proname IN (SELECT it::name FROM json_array_elements_text($1) it)";

pub fn check(
    activity: &BoundActivity,
    is_dry_run: bool,
    host: &mut dyn Host,
    findings: &mut Findings,
) -> Result<(), Gap> {
    for statement in &activity.statements {
        let unknown = || {
            Gap::new("statement_not_followed", "Its text cannot be read in this client's encoding.")
        };
        let sql = statement.sql.as_deref().ok_or_else(unknown)?;
        let quoted = shorten(&on_one_line(sql), 60);
        if let Some(database) = removed_database(sql, host)? {
            let message =
                format!("It would have removed the database {database} itself (`{quoted}`).");
            findings.violation("data_would_be_lost", message);
        } else if let Some(what) = lasting_effect(activity, statement, sql, is_dry_run, host)? {
            findings.violation(
                CODE,
                format!("It would have {what}, which no rollback takes back (`{quoted}`)."),
            );
        }
    }
    Ok(())
}

/// The target's own, if the statement drops it or gives its name away.
fn removed_database(sql: &str, host: &mut dyn Host) -> Result<Option<String>, Gap> {
    let tokens = tokens(sql);
    let named = match tokens.as_slice() {
        [_, kind, ..] if !is_word(kind, "database") => return Ok(None),
        [verb, _, first, second, named, ..]
            if is_word(verb, "drop") && is_word(first, "if") && is_word(second, "exists") =>
        {
            named
        }
        [verb, _, named, ..] if is_word(verb, "drop") => named,
        [verb, _, named, rest @ ..]
            if is_word(verb, "alter") && rest.iter().any(|it| is_word(it, "rename")) =>
        {
            named
        }
        _ => return Ok(None),
    };
    let query = plain("SELECT current_database()", "pg_catalog");
    let own = select(host, query)?.concat().pop().flatten();
    // A name with Unicode escapes may be any.
    let is_escaped = tokens.contains(&Token::Ampersand);
    Ok(own.filter(|own| is_escaped || name(named).is_none_or(|name| name == *own)))
}

/// Completes "It would have".
fn lasting_effect(
    activity: &BoundActivity,
    statement: &Statement,
    sql: &str,
    is_dry_run: bool,
    host: &mut dyn Host,
) -> Result<Option<String>, Gap> {
    let words = words(sql);
    let words = Vec::from_iter(words.iter().map(String::as_str));
    let defines = |word: &&str| ONLY_DEFINING.split(' ').any(|it| it == *word);
    let what = match words.as_slice() {
        ["PREPARE", "TRANSACTION", ..] => "left the transaction for any client to commit",
        ["COMMIT", "PREPARED", ..] => "committed a transaction that was never judged",
        ["CREATE", "INDEX", "CONCURRENTLY", ..]
        | ["CREATE", "UNIQUE", "INDEX", "CONCURRENTLY", ..]
        | ["DROP", "INDEX", "CONCURRENTLY", ..]
        | ["ALTER", "TABLE", .., "CONCURRENTLY"]
        | [_, "DATABASE" | "TABLESPACE", ..]
            if !statement.followed =>
        {
            return Ok(None);
        }
        _ if !statement.followed => "changed the server outside any transaction",
        ["DROP" | "GRANT" | "REVOKE" | "COMMENT", ..] => return Ok(None),
        ["CREATE" | "ALTER", rest @ ..]
            if rest.iter().take(3).any(defines) && !rest.starts_with(&["TABLE"]) =>
        {
            return Ok(None);
        }
        ["DO" | "CALL", ..] if commits(sql, host)? => "committed inside a block or a procedure",
        ["DECLARE", rest @ ..]
            if rest.contains(&"HOLD")
                && !writing_functions(called_names(sql), host)?.is_empty() =>
        {
            "called a function during COMMIT"
        }
        _ if is_dry_run && !calls_in(sql).is_empty() => "set a sequence",
        _ => return reach::lasting_effect(activity, is_dry_run, host),
    };
    Ok(Some(what.to_owned()))
}

/// Whether a block, or a procedure that it leads to, has a COMMIT or a ROLLBACK. Postgres stops any that this misses.
fn commits(sql: &str, host: &mut dyn Host) -> Result<bool, Gap> {
    let body = |token| match token {
        Token::DollarQuotedString(quoted) => Some(quoted.value),
        Token::SingleQuotedString(text) | Token::EscapedStringLiteral(text) => Some(text),
        _ => None,
    };
    let is_block = words(sql).first().is_some_and(|word| word == "DO");
    let mut bodies = if is_block {
        tokens(sql).into_iter().filter_map(body).collect()
    } else {
        vec![sql.to_owned()]
    };
    let mut seen = BTreeSet::new();
    loop {
        let mut called = Vec::new();
        for body in bodies {
            let tokens = tokens(&body);
            let ends = |[word, next]: &[Token; 2]| {
                (is_word(word, "commit") || is_word(word, "rollback"))
                    && (*next == Token::SemiColon || is_word(next, "and"))
            };
            if tokens.array_windows().any(ends) {
                return Ok(true);
            }
            let has_call = tokens.iter().any(|token| is_word(token, "call"));
            called.extend(
                called_names(&body)
                    .into_iter()
                    .filter(|name| has_call && seen.insert(name.clone())),
            );
        }
        if called.is_empty() {
            return Ok(false);
        }
        bodies = select(host, over_list(PROCEDURES, called, "pg_catalog"))?
            .into_iter()
            .flatten()
            .flatten()
            .collect();
    }
}
