//! Each code, what it means, and what to do next.

const COMMITTED: &str = "These changes are committed. Do not retry before you have looked at them.";

pub const ALL: &[(&str, &str, &str)] = &[
    ("changes_match", "What committed is what the SQL or the claim said.", ""),
    ("nothing_committed", "The action committed no change.", ""),
    ("row_count_exceeded", "More rows changed than were reported.", COMMITTED),
    (
        "missing_change",
        "A change that was reported did not commit.",
        "Look for a trigger, a rule or a missing COMMIT.",
    ),
    ("unexpected_table", "A table changed that was not named.", COMMITTED),
    ("unexpected_operation", "A table changed in another way than was named.", COMMITTED),
    ("unexpected_key", "Another row changed than the one that was named.", COMMITTED),
    ("unexpected_column", "A column changed that was not set.", COMMITTED),
    ("value_mismatch", "A column holds another value than was set.", COMMITTED),
    (
        "unexpected_notification",
        "Notifications were delivered that nothing accounts for.",
        COMMITTED,
    ),
    ("unexpected_schema_change", "The catalog changed in a way that was not asked for.", COMMITTED),
    ("row_limit_exceeded", "More rows changed than `max_rows` allows.", COMMITTED),
    (
        "data_would_be_lost",
        "A table, a column or the database would lose its data, and no claim declares it.",
        "",
    ),
    (
        "every_row_hit",
        "An UPDATE or a DELETE would hit every row of a table, and no claim declares it.",
        "",
    ),
    ("cannot_be_held", "A statement would write where no rollback reaches.", ""),
    (
        "old_row_unknown",
        "A trigger could have set a column, and the row is not known as it was.",
        "Let the role read the table, or give it REPLICA IDENTITY FULL.",
    ),
    (
        "value_not_worked_out",
        "A trigger could have set a column whose value the SQL computes.",
        "If the trigger is meant to set it, add the column to `auto_columns`.",
    ),
    ("committed_despite_failure", "A failure was reported, and changes committed.", COMMITTED),
    (
        "footprint_unknown",
        "The SQL does not tell what it should change.",
        "Give the action a claim.",
    ),
    ("statement_not_checked", "A statement does something whose outcome is not looked for.", ""),
    (
        "count_not_confirmed",
        "The tool's count is not shown to be that of what it wrote.",
        "Look at the data before you retry.",
    ),
    ("statement_not_followed", "A statement may have committed outside the relay's sight.", ""),
    (
        "unexplained_attempt",
        "The counters show a change that may or may not have been undone.",
        "Look at the data. If the table has a key, run `attestor pg init --apply`.",
    ),
    ("write_out_of_sight", "The action could have written where Postgres keeps no record.", ""),
    ("side_effects_not_seen", "A transaction's counters and notifications were not read.", ""),
    ("notifications_not_counted", "It is not known how many notifications were delivered.", ""),
    (
        "schema_not_confirmed",
        "The catalog is not as the DDL left it, and may have changed since.",
        "",
    ),
    (
        "not_attributed",
        "The transactions of this call cannot be told from those of another.",
        "Look at the data before you retry. Keep each transaction within one call.",
    ),
    (
        "nothing_bound",
        "Nothing came through the relay.",
        "Have the program connect through DATABASE_URL or the PG* variables.",
    ),
    (
        "table_not_published",
        "The change log does not show this change to this table.",
        "Run `attestor pg init --apply` for the target.",
    ),
    ("too_many_rows", "A comparison needs more rows than are kept.", ""),
    ("log_unavailable", "The change log could not be opened.", "Run `attestor doctor`."),
    (
        "log_behind",
        "The change log had not caught up in time.",
        "Do not retry. If the target has a `slot`, run `attestor amend`.",
    ),
    (
        "log_lost",
        "The change log broke off, or no longer holds the action.",
        "Look at the data before you retry.",
    ),
    (
        "query_failed",
        "Postgres did not answer a query that the comparison needs.",
        "Run `attestor doctor`.",
    ),
    ("row_matches", "Each row was read back, and is as the SQL set it.", ""),
    ("row_differs", "A row was read back, and is not as the SQL left it.", ""),
    (
        "row_not_seen_before",
        "A deleted row is not there, and nothing shows that it ever was.",
        "Run the SQL behind the relay, or begin the attempt before it runs.",
    ),
    ("row_superseded", "The row is not shown to be as this action left it.", ""),
    ("schema_matches", "The catalog was read back, and is as the DDL left it.", ""),
    ("schema_differs", "The catalog was read back, and is not as the DDL left it.", ""),
    ("count_not_told", "The tool's answer has no count, or not that of all that committed.", ""),
    ("observed_changes", "Lists what committed.", ""),
    ("setting_would_settle", "Gives the line of configuration that would allow this.", ""),
    ("columns_not_compared", "Some columns could not be compared.", ""),
];
