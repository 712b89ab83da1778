//! The stored format.

/// `Atst`, in SQLite's `application_id`.
pub(crate) const APPLICATION_ID: u32 = 0x4174_7374;

/// The SQL that takes each format version to the next, from version 1 on. A new ledger goes through
/// them too, so neither `TABLES` nor a released step ever changes.
pub(crate) const UPGRADES: &[&str] = &[APPROVALS_AND_ALERTS];

/// Version 2. Times are milliseconds since the Unix epoch.
const APPROVALS_AND_ALERTS: &str = "
    -- What awaits an answer, under the action that asked last.
    CREATE TABLE requests (fingerprint TEXT PRIMARY KEY, action_id TEXT NOT NULL, at INTEGER NOT NULL) STRICT;

    -- The deed of the latest answer. `used_at` is 0 until an action has used it.
    CREATE TABLE answers (fingerprint TEXT PRIMARY KEY, position INTEGER NOT NULL, used_at INTEGER NOT NULL, used_by TEXT) STRICT;

    -- One row, once any process has had a webhook. From then on every process queues its alerts.
    CREATE TABLE subscription (since INTEGER PRIMARY KEY) STRICT;

    -- Alerts that no receiver has taken yet. `position` is -1 while the action has no deed.
    CREATE TABLE outbox (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL,
        kind TEXT NOT NULL,
        action_id TEXT NOT NULL,
        position INTEGER NOT NULL,
        at INTEGER NOT NULL,
        claimed_until INTEGER NOT NULL
    ) STRICT;
    CREATE INDEX outbox_by_action ON outbox (action_id);
";

/// Version 1. The version is in SQLite's `user_version`, or in Postgres's table `attestor_format`.
pub(crate) const TABLES: &str = "
    -- One row. `retired` is 1 once the ledger is being moved, and 2 once it has been.
    CREATE TABLE log (verifier_key TEXT PRIMARY KEY, checkpoint TEXT NOT NULL, retired INTEGER NOT NULL) STRICT;

    CREATE TABLE deeds (
        position INTEGER PRIMARY KEY,
        action_id TEXT NOT NULL,
        leaf TEXT NOT NULL,
        -- The roots of the low subtrees that this leaf completes, 32 bytes each, lowest first.
        subtrees BLOB NOT NULL
    ) STRICT;
    CREATE INDEX deeds_by_action ON deeds (action_id);

    -- The roots of the other subtrees, by `tall_subtree_key`.
    CREATE TABLE tall_subtrees (place INTEGER PRIMARY KEY, root BLOB NOT NULL) STRICT;

    -- Apart from the deeds, so that reading the log does not page through it.
    CREATE TABLE evidence (position INTEGER PRIMARY KEY, json TEXT NOT NULL) STRICT;

    CREATE TABLE listings (
        position INTEGER PRIMARY KEY,
        time TEXT NOT NULL,
        verdict TEXT NOT NULL,
        level TEXT NOT NULL,
        target TEXT NOT NULL,
        verb TEXT NOT NULL,
        actor TEXT,
        amended INTEGER NOT NULL
    ) STRICT;

    CREATE TABLE components (digest TEXT PRIMARY KEY, wasm BLOB NOT NULL) STRICT;

    -- Actions that late evidence may amend. Times are milliseconds since the Unix epoch.
    CREATE TABLE pending (action_id TEXT PRIMARY KEY, look_again_at INTEGER NOT NULL) STRICT;

    -- Which action wrote to which record, to tell when one supersedes another.
    CREATE TABLE touches (
        record TEXT NOT NULL,
        position INTEGER NOT NULL,
        at INTEGER NOT NULL,
        dated INTEGER NOT NULL,
        intent TEXT NOT NULL,
        PRIMARY KEY (record, position)
    ) STRICT, WITHOUT ROWID;

    -- Where in a durable replication slot each unsettled action begins. Nothing past that is acknowledged.
    CREATE TABLE holds (action_id TEXT PRIMARY KEY, slot TEXT NOT NULL, lsn INTEGER NOT NULL) STRICT;

    -- Calls that began, and have no deed yet.
    CREATE TABLE attempts (
        action_id TEXT PRIMARY KEY,
        lease_until INTEGER NOT NULL,
        evidence TEXT NOT NULL,
        -- The evidence names code that will run with the targets' credentials, and whose word will be signed.
        signature TEXT NOT NULL,
        -- As in `touches`, where the arguments name the records. Spaces stand between them.
        records TEXT,
        intent TEXT
    ) STRICT;
";

/// Subtrees from this height on have a table of their own, and so cost a write for one deed in eight.
pub(crate) const TALL: u32 = 3;

/// Six heights make a band, and within a band the nodes stand from left to right. The hashes of one
/// proof then share a page for each band, where beside their deeds each would take its own.
pub(crate) fn tall_subtree_key(last: u64, height: u32) -> u64 {
    u64::from((height - TALL) / 6) << 56 | (2 * (last + 1) - (1 << height))
}

pub(crate) fn table_names() -> impl Iterator<Item = &'static str> {
    let scripts = [TABLES].into_iter().chain(UPGRADES.iter().copied());
    scripts
        .flat_map(|sql| sql.split("CREATE TABLE ").skip(1))
        .filter_map(|rest| rest.split(' ').next())
}
