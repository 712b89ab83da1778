//! One look at a connection's counters and locks, and what changed between two.

use crate::relations::{Relation, Relations};
use crate::witness::PG_CLASS;
use attestor_sandbox::api::{Operation, Touch};
use serde::Deserialize;
use std::collections::{BTreeMap, BTreeSet, HashMap};

/// `@` stands for `pg_catalog.`. It is in hexadecimal because a name may have no spelling in the client's encoding.
/// `OFFSET 0` keeps the planner from calling each counter twice.
const READING: &str = "@encode(@convert_to(@json_build_array(\
    @current_setting('client_min_messages'), @current_setting('trace_notify')::@bool, @current_setting('track_counts')::@bool, \
    @current_setting('transaction_isolation'), @pg_snapshot_xmax(@pg_current_snapshot()), \
    ARRAY(SELECT @json_build_array(oid::@int8, n, @pg_identify_object_as_address(1259, oid, 0)) FROM (SELECT oid, \
      ARRAY[@pg_stat_get_xact_tuples_inserted(oid), @pg_stat_get_xact_tuples_updated(oid), @pg_stat_get_xact_tuples_deleted(oid)] n \
      FROM @pg_class WHERE relkind OPERATOR(@=) ANY ('{r,m}') OFFSET 0) c WHERE n OPERATOR(@<>) '{0,0,0}'), \
    LOCKS, \
    @pg_stat_get_xact_numscans(1259))::@text, 'UTF8'), 'hex')";

const LOCKS: &str = "ARRAY(SELECT @json_build_array(relation::@int8, mode, @pg_relation_filenode(relation)::@int8, @pg_identify_object_as_address(1259, relation, 0)) \
      FROM @pg_locks WHERE pid OPERATOR(@=) @pg_backend_pid() AND relation OPERATOR(@>) '16383' \
      AND mode OPERATOR(@<>) ALL ('{AccessShareLock,RowShareLock,SIReadLock}'))";

/// Gathering the locks takes the server a while, and between transactions there are none.
pub(super) fn expression(with_locks: bool) -> String {
    READING.replace("LOCKS", if with_locks { LOCKS } else { "'{}'::@json[]" })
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
    is_counting: bool,
    scans: u64,
    counts: BTreeMap<u32, (Counts, Option<Relation>)>,
    locks: BTreeMap<u32, Lock>,
}

impl Reading {
    pub fn parse(hex: &str) -> Option<Self> {
        type Counted = Vec<(u32, Counts, Identity)>;
        type Locked = Vec<(u32, String, Option<u32>, Identity)>;
        let (level, traces, is_counting, isolation, next_xid, counted, locked, scans): (
            String,
            bool,
            bool,
            String,
            String,
            Counted,
            Locked,
            u64,
        ) = serde_json::from_slice(&hex::decode(hex).ok()?).ok()?;
        let mut locks: BTreeMap<u32, Lock> = BTreeMap::new();
        for (oid, mode, file, identity) in locked {
            let lock = locks.entry(oid).or_default();
            lock.relation = identity.relation(file);
            lock.is_for_schema |= mode != "RowExclusiveLock";
            lock.is_exclusive |= mode == "AccessExclusiveLock";
        }
        locks.retain(|_, lock| {
            lock.relation.as_ref().is_none_or(|it| !it.name.starts_with("pg_toast"))
        });
        Some(Self {
            was_tracing: traces && level.starts_with("debug"),
            level,
            next_xid: next_xid.parse().ok()?,
            is_current: matches!(isolation.as_str(), "read committed" | "read uncommitted"),
            is_counting,
            scans,
            counts: counted
                .into_iter()
                .map(|(oid, counts, identity)| (oid, (counts, identity.relation(None))))
                .collect(),
            locks,
        })
    }

    /// Each reading scans `pg_class` once more, unless the server has handed in its counters meanwhile.
    pub fn follows(&self, earlier: &Self) -> bool {
        self.is_counting && earlier.is_counting && self.scans > earlier.scans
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
            let was = last_lock.map_or(known.get(&oid), |it| it.relation.as_ref());
            let is =
                lock.map_or_else(|| self.counts.get(&oid)?.1.as_ref(), |it| it.relation.as_ref());
            let is_exclusive = lock.is_some_and(|it| it.is_exclusive);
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
                known.get(&oid).map(|it| (it.whole, it.rows)).unwrap_or_default();
            let touch = Touch {
                write_lock: lock.is_some(),
                schema_lock: lock.is_some_and(|it| it.is_for_schema) && lock != last_lock,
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
