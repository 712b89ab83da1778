use super::{Db, committed, success, through_the_relay, with_sql};
use crate::Postgres;
use attestor_sdk::postgres::{Statement, Watch};
use attestor_sdk::testing::gist;
use attestor_sdk::{Account, REDACTED, TableChanges};

const GAP: &str = "?not_comparable";

#[test]
fn a_read_back_proves_nothing_of_a_secret() {
    let set = "UPDATE t SET token = '[redacted]' WHERE id = 'a'";
    let cases = [
        ("UPDATE t SET token = 'x' WHERE id = 'a'", Some(vec!["x"]), "intended row_matches"),
        ("UPDATE t SET token = 'x' WHERE id = 'a'", Some(vec![REDACTED]), GAP),
        (set, Some(vec!["secret"]), GAP),
        (set, Some(vec![REDACTED]), GAP),
        (set, None, "other row_differs"),
        ("UPDATE t SET short = '[redacted]' WHERE id = 'a'", Some(vec!["secre"]), GAP),
        ("UPDATE t SET token = 'x', short = [redacted] WHERE id = 'a'", Some(vec!["x", "1"]), GAP),
        (
            "UPDATE t SET token = '[redacted]', short = 'x' WHERE id = 'a'",
            Some(vec![REDACTED, "y"]),
            "other row_differs",
        ),
        ("UPDATE t SET token = 'x' WHERE id = '[redacted]'", None, GAP),
        ("DELETE FROM t WHERE id = '[redacted]'", None, GAP),
        (r#"DROP TABLE "[redacted]""#, None, "?footprint_unknown"),
    ];
    let found = cases.clone().map(|(sql, row, _)| {
        (sql, gist::<Postgres>(&with_sql(sql, "[]"), None, &mut Db { row, activity: None }))
    });
    assert_eq!(found, cases.map(|(sql, _, expected)| (sql, expected.to_owned())));
}

#[test]
fn the_change_log_proves_nothing_of_a_secret() {
    let (plain, secret, secret_key) = (["a", "x", "y"], ["a", REDACTED, "y"], [REDACTED, "x", "y"]);
    let cases: [(&str, &[&str], &[&str], &str); 9] = [
        ("UPDATE t SET token = 'x' WHERE id = 'a'", &secret, &plain, ""),
        ("UPDATE t SET token = '[redacted]' WHERE id = 'a'", &plain, &secret, GAP),
        ("UPDATE t SET token = 'z' WHERE id = 'a'", &plain, &secret, GAP),
        ("UPDATE t SET short = '[redacted]' WHERE id = 'a'", &plain, &plain, GAP),
        ("UPDATE t SET short = 'y' WHERE id = 'a'", &secret, &secret, GAP),
        ("INSERT INTO t VALUES ('a', '[redacted]', 'y')", &[], &secret, GAP),
        (
            "INSERT INTO t VALUES ('a', '[redacted]', 'z')",
            &[],
            &secret,
            "?not_comparable !value_mismatch",
        ),
        ("DELETE FROM t WHERE id = '[redacted]'", &secret_key, &[], GAP),
        ("DELETE FROM t WHERE token = 'x'", &secret_key, &[], ""),
    ];
    let found = cases.map(|(sql, old, new, _)| {
        (sql, through_the_relay(&success("{}"), committed(sql, old, new)))
    });
    assert_eq!(found, cases.map(|(sql, .., expected)| (sql, expected.to_owned())));
}

#[test]
fn sql_with_a_secret_is_not_shown_to_be_the_sql_that_was_given() {
    let sql = "DELETE FROM t WHERE token = '[redacted]'";
    let statement = committed(sql, &["a", REDACTED, "y"], &[]);
    assert_eq!(through_the_relay(&with_sql(sql, "[]"), statement), GAP);
}

#[test]
fn a_claim_with_a_scrubbed_name_is_not_contradicted() {
    let deleted = |table: &str| TableChanges {
        table: table.to_owned(),
        inserted: 0,
        updated: 0,
        deleted: 1,
        truncated: false,
        dropped: false,
    };
    for (table, notifications) in [(REDACTED, vec![]), ("t", vec![(REDACTED.to_owned(), 1)])] {
        let mut call = success("{}");
        call.action.claim = Some(Account { changes: vec![deleted(table)], notifications });
        let statement = committed("DELETE FROM t WHERE id = 'a'", &["a", "x", "y"], &[]);
        assert_eq!(through_the_relay(&call, statement), GAP, "{table}");
    }
}

#[test]
fn a_scrubbed_channel_may_be_any() {
    let watch = Watch {
        touches: Vec::new(),
        locks_known: true,
        may_have_undone: false,
        notify_calls: vec![("secret".to_owned(), 1)],
    };
    let sql = "DELETE FROM t WHERE id = 'a' RETURNING pg_notify('[redacted]', '')";
    let statement = Statement { watches: vec![watch], ..committed(sql, &["a", "x", "y"], &[]) };
    assert_eq!(through_the_relay(&success("{}"), statement), "?footprint_unknown");
}
