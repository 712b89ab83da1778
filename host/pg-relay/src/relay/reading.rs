//! One look at a connection's counters and locks, and what changed between two.
//!
//! The server keeps no list of the tables that have counts, and asking for each table's costs time in a
//! large database. So a look reads the catalogs and the locked tables, and all tables only where others may
//! have counts. The scan counters of two small catalogs tell when that is: like the counts themselves, they
//! outlast a transaction's end and last until the server hands them in.

use crate::monitor::PG_CLASS;
use crate::relations::{Relation, Relations};
use attestor_pg_wire::FIRST_USER_OID;
use attestor_sandbox::api::{Operation, Touch};
use serde::Deserialize;
use serde::de::IgnoredAny;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// Each look adds one, so none means that no look has been made since the counters were handed in.
const LOOKS: &str = "@pg_stat_get_xact_numscans(3576)";
const NOTE_A_LOOK: &str = "(SELECT @count(trffromsql) FROM @pg_transform)";

/// Any means that code may run during COMMIT, where it can write to a table that was not locked before.
const DEFERRALS: &str = "@pg_stat_get_xact_numscans(3601)";
const NOTE_A_DEFERRAL: &str = "(SELECT @count(prsstart) FROM @pg_ts_parser)";

/// When a look is made, which decides whose counts it needs.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Scope {
    /// At the start, where any table may have counts that earlier statements left.
    Start {
        with_locks: bool,
    },
    /// After a statement. What it wrote and did not undo, it has locked.
    Locked,
    Committed,
}

/// `@` stands for `pg_catalog.`. It is in hexadecimal because a name may have no spelling in the client's encoding.
/// If the relay `sees_every_statement` of the session, each transaction's counters are handed in once it is idle.
pub(super) fn expression(scope: Scope, catalogs: &[u32], sees_every_statement: bool) -> String {
    let counts = |oid: &str| {
        let of = |verb| format!("@pg_stat_get_xact_tuples_{verb}({oid})");
        format!("ARRAY[{}]", ["inserted", "updated", "deleted"].map(of).join(", "))
    };
    let all = "ARRAY(SELECT oid FROM @pg_class WHERE relkind OPERATOR(@=) ANY ('{r,m}'))";
    let catalogs = Vec::from_iter(catalogs.iter().map(u32::to_string)).join(",");
    let catalogs = format!("'{{{catalogs}}}'::@oid[]");
    let all_if = |any| format!("CASE WHEN {any} OPERATOR(@>) 0 THEN {all} ELSE {catalogs} END");
    let tables = match scope {
        Scope::Start { .. } if !sees_every_statement => all.to_owned(),
        Scope::Start { .. } => all_if(LOOKS),
        Scope::Locked => catalogs.clone(),
        Scope::Committed => all_if(DEFERRALS),
    };
    // An older snapshot may not show a trigger that is there.
    let locks = match scope {
        Scope::Start { with_locks: false } | Scope::Committed => "'{}'::@json[], NULL".to_owned(),
        _ => format!(
            "ARRAY(SELECT @json_build_array(relation::@int8, mode, @pg_relation_filenode(relation)::@int8, @pg_identify_object_as_address(1259, relation, 0), {}, \
               (SELECT ARRAY[@count(*), CASE WHEN @current_setting('transaction_isolation') OPERATOR(@<>) 'read committed' OR @bool_or(tgdeferrable) \
             THEN {NOTE_A_DEFERRAL} END] FROM @pg_trigger WHERE tgrelid OPERATOR(@=) relation AND NOT tgisinternal)) \
             FROM @pg_locks WHERE pid OPERATOR(@=) @pg_backend_pid() AND relation OPERATOR(@>) '16383' \
               AND mode OPERATOR(@<>) ALL ('{{AccessShareLock,RowShareLock,SIReadLock}}')), \
             CASE WHEN EXISTS (SELECT FROM @pg_cursor() WHERE is_holdable) THEN {NOTE_A_DEFERRAL} END",
            counts("relation")
        ),
    };
    // `OFFSET 0` keeps the planner from calling each counter twice.
    format!(
        "@encode(@convert_to(@json_build_array(\
         @current_setting('client_min_messages'), @current_setting('trace_notify')::@bool, @current_setting('track_counts')::@bool, \
         @current_setting('transaction_isolation'), @pg_snapshot_xmax(@pg_current_snapshot()), \
         ARRAY(SELECT @json_build_array(oid::@int8, n, @pg_identify_object_as_address(1259, oid, 0)) \
           FROM (SELECT oid, {} n FROM @unnest({tables}) oid OFFSET 0) c WHERE n OPERATOR(@<>) '{{0,0,0}}'), \
         {locks}, {NOTE_A_LOOK}, {LOOKS}, {DEFERRALS})::@text, 'UTF8'), 'hex')",
        counts("oid")
    )
}

/// Inserts, updates and deletes.
type Counts = [u64; 3];

#[derive(Deserialize)]
struct Identity {
    r#type: String,
    object_names: Option<Vec<String>>,
}

impl Identity {
    /// `None` once it has been dropped.
    fn relation(self, file: Option<u32>) -> Option<Relation> {
        Some(Relation {
            name: self.object_names?.join("."),
            kind: self.r#type,
            file,
            ..Relation::default()
        })
    }
}

#[derive(Clone, Default, PartialEq)]
struct Lock {
    relation: Option<Relation>,
    is_for_schema: bool,
    is_exclusive: bool,
}

pub(super) struct Reading {
    /// `client_min_messages`, before the probe set it.
    pub level: String,
    pub was_tracing: bool,
    /// No transaction with this id or a later one had ended.
    pub next_xid: u64,
    /// Under a stricter isolation, `next_xid` dates from the transaction's start.
    pub is_current: bool,
    /// Whether it has the counts of every table.
    pub is_whole: bool,
    /// Whether a relation that it has locked for writing has a trigger of the user's.
    pub has_triggers: bool,
    is_counting: bool,
    looks: u64,
    counts: BTreeMap<u32, (Counts, Option<Relation>)>,
    locks: BTreeMap<u32, Lock>,
}

impl Reading {
    pub fn parse(hex: &str, scope: Scope) -> Option<Self> {
        /// The oid, the mode, the file, the name, the counts and the number of triggers.
        type Locked = (u32, String, Option<u32>, Identity, Counts, (u64, IgnoredAny));
        #[derive(Deserialize)]
        struct Answer {
            level: String,
            traces: bool,
            is_counting: bool,
            isolation: String,
            next_xid: String,
            counted: Vec<(u32, Counts, Identity)>,
            locked: Vec<Locked>,
            _noted_deferral: IgnoredAny,
            _noted_look: IgnoredAny,
            looks: u64,
            deferrals: u64,
        }
        let answer: Answer = serde_json::from_slice(&hex::decode(hex).ok()?).ok()?;
        let counted = answer.counted.into_iter();
        let mut counts: BTreeMap<_, _> = counted
            .map(|(oid, counts, identity)| (oid, (counts, identity.relation(None))))
            .collect();
        let mut locks: BTreeMap<u32, Lock> = BTreeMap::new();
        let has_triggers = answer.locked.iter().any(|(.., (triggers, _))| *triggers > 0);
        for (oid, mode, file, identity, rows, _) in answer.locked {
            let lock = locks.entry(oid).or_default();
            lock.relation = identity.relation(file);
            lock.is_for_schema |= mode != "RowExclusiveLock";
            lock.is_exclusive |= mode == "AccessExclusiveLock";
            let holds_rows =
                |relation: &&Relation| ["table", "materialized view"].contains(&&*relation.kind);
            if let Some(table) =
                lock.relation.as_ref().filter(holds_rows).filter(|_| rows != [0; 3])
            {
                counts.insert(oid, (rows, Some(Relation { file: None, ..table.clone() })));
            }
        }
        locks.retain(|_, lock| {
            lock.relation.as_ref().is_none_or(|relation| !relation.name.starts_with("pg_toast"))
        });
        Some(Self {
            was_tracing: answer.traces && answer.level.starts_with("debug"),
            level: answer.level,
            next_xid: answer.next_xid.parse().ok()?,
            is_current: matches!(answer.isolation.as_str(), "read committed" | "read uncommitted"),
            is_whole: match scope {
                Scope::Start { .. } => true,
                Scope::Locked => false,
                Scope::Committed => answer.deferrals > 0,
            },
            has_triggers,
            is_counting: answer.is_counting,
            looks: answer.looks,
            counts,
            locks,
        })
    }

    /// False if the server has handed in its counters between the two.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.is_counting && earlier.is_counting && self.looks > earlier.looks
    }

    /// Keeps the last known counts of the tables that it did not read.
    pub fn fill_from(&mut self, last: &Self) {
        for (oid, counts) in last.counts.iter().filter(|_| !self.is_whole) {
            if !self.locks.contains_key(oid) {
                self.counts.entry(*oid).or_insert_with(|| counts.clone());
            }
        }
    }

    pub fn file_of(&self, oid: u32) -> Option<u32> {
        self.locks.get(&oid)?.relation.as_ref()?.file
    }

    pub fn has_read(&self, oid: u32) -> bool {
        self.is_whole || oid < FIRST_USER_OID || self.locks.contains_key(&oid)
    }

    /// What happened since `last`, and whether the counts are plain differences. TRUNCATE takes a table's
    /// counters back to where they were in `first`, the transaction's first reading.
    pub fn since(
        &self,
        last: &Self,
        first: &Self,
        known: &HashMap<u32, Relation>,
    ) -> (Vec<Touch>, bool) {
        let [classes_made, classes_changed, _] =
            difference(self.counts_of(PG_CLASS), last.counts_of(PG_CLASS));
        let mut is_exact = true;
        let oids: BTreeSet<_> = self.counts.keys().chain(self.locks.keys()).copied().collect();
        let touch = |oid: u32| {
            let (lock, last_lock) = (self.locks.get(&oid), last.locks.get(&oid));
            let was = last_lock.map_or(known.get(&oid), |held| held.relation.as_ref());
            let is = lock
                .map_or_else(|| self.counts.get(&oid)?.1.as_ref(), |held| held.relation.as_ref());
            let is_exclusive = lock.is_some_and(|held| held.is_exclusive);
            let is_replaced = is_exclusive
                && classes_changed > 0
                && was.zip(is).is_some_and(|(was, is)| was.file != is.file);
            let (now, before) = (self.counts_of(oid), last.counts_of(oid));
            let was_reset =
                is_replaced || now.iter().zip(before).any(|(now, before)| *now < before);
            let rows = difference(now, if was_reset { first.counts_of(oid) } else { before });
            is_exact &= !was_reset || rows == [0; 3] || before == first.counts_of(oid);
            let fates = [
                (Operation::Truncate, is_replaced),
                (Operation::Drop, is_exclusive && was.is_some() && is.is_none()),
            ];
            let counts =
                [Operation::Insert, Operation::Update, Operation::Delete].into_iter().zip(rows);
            let counts =
                counts.chain(fates.map(|(operation, happened)| (operation, happened.into())));
            let (whole, rows_before) =
                known.get(&oid).map(|relation| (relation.whole, relation.rows)).unwrap_or_default();
            let touch = Touch {
                write_lock: lock.is_some(),
                schema_lock: lock.is_some_and(|held| held.is_for_schema) && lock != last_lock,
                created: is_exclusive && classes_made > 0 && was.is_none() && is.is_some(),
                counts: counts.filter(|(_, count)| *count > 0).collect(),
                whole,
                rows_before,
                ..is.or(was).cloned().unwrap_or_default().touch(oid)
            };
            // A write lock with no counts means no rows, except on tables that have no counters or no catalog entry elsewhere.
            let lock_tells = touch.schema_lock || touch.temporary || touch.kind == "foreign table";
            (!touch.counts.is_empty() || (lock_tells && lock.is_some() && lock != last_lock))
                .then_some(touch)
        };
        let touches = oids.into_iter().filter_map(touch).collect();
        (touches, is_exact)
    }

    /// The transaction has committed, and the relations that it had to itself are as this reading shows them.
    pub fn apply_to(&self, known: &mut Relations) {
        for (oid, lock) in self.locks.iter().filter(|(_, lock)| lock.is_exclusive) {
            let known = std::sync::Arc::make_mut(known);
            let was = known.remove(oid).unwrap_or_default();
            let carried = |is: &Relation| Relation {
                whole: was.whole,
                rows: was.rows.filter(|_| was.file == is.file),
                ..is.clone()
            };
            known.extend(lock.relation.as_ref().map(|is| (*oid, carried(is))));
        }
    }

    fn counts_of(&self, oid: u32) -> Counts {
        self.counts.get(&oid).map_or([0; 3], |(counts, _)| *counts)
    }
}

fn difference([a, b, c]: Counts, [x, y, z]: Counts) -> Counts {
    [a.saturating_sub(x), b.saturating_sub(y), c.saturating_sub(z)]
}
