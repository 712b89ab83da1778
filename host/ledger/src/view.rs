//! Reads from one snapshot. Nothing here is verified: the core does that.

use crate::Error;
use crate::tree::{self, Hash, Subtrees};
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use rusqlite::types::FromSql;
use rusqlite::{Connection, OptionalExtension, Params};

pub struct View<'a>(pub(crate) &'a Connection);

/// A deed as it is stored.
pub struct Sealed {
    pub leaf: String,
    pub evidence: Option<String>,
}

/// A call that began, and has no deed yet.
pub struct Attempt {
    pub action_id: String,
    pub evidence: String,
}

/// When an action happened, as far as that is known.
pub struct After {
    /// The action's own time.
    pub at: Option<i64>,
    /// Its first deed, if it has one.
    pub deed: Option<u64>,
    /// An action dated after this is later only than one that is dated so too.
    pub now: i64,
}

impl View<'_> {
    pub fn verifier_key(&self) -> Result<String, Error> {
        self.one("SELECT verifier_key FROM log", [])?
            .ok_or_else(|| Error::Damaged("it names no key".to_owned()))
    }

    pub fn checkpoint(&self) -> Result<String, Error> {
        self.one("SELECT checkpoint FROM log", [])?
            .ok_or_else(|| Error::Damaged("it has no checkpoint".to_owned()))
    }

    pub fn size(&self) -> Result<u64, Error> {
        Ok(self.one("SELECT max(position) + 1 FROM deeds", [])?.flatten().map_or(0, from_sql))
    }

    /// Calls `visit` on each leaf in order, for as long as it returns true.
    pub fn each_leaf<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&str) -> Result<bool, E>,
    ) -> Result<(), E> {
        let mut statement =
            self.0.prepare("SELECT leaf FROM deeds ORDER BY position").map_err(Error::from)?;
        let mut rows = statement.query([]).map_err(Error::from)?;
        while let Some(row) = rows.next().map_err(Error::from)? {
            let leaf = row.get_ref(0).ok().and_then(|value| value.as_str().ok());
            if !visit(leaf.ok_or_else(|| Error::Damaged("a deed is not text".to_owned()))?)? {
                break;
            }
        }
        Ok(())
    }

    pub fn deed(&self, index: u64) -> Result<Option<Sealed>, Error> {
        let query =
            "SELECT leaf, json FROM deeds LEFT JOIN evidence USING (position) WHERE position = ?";
        let read = |row: &rusqlite::Row| Ok(Sealed { leaf: row.get(0)?, evidence: row.get(1)? });
        Ok(self.0.prepare_cached(query)?.query_row([to_sql(index)], read).optional()?)
    }

    /// The index of an action's first deed, then those of its amendments.
    pub fn deeds_of(&self, action_id: &str) -> Result<Vec<u64>, Error> {
        let positions = self
            .all("SELECT position FROM deeds WHERE action_id = ? ORDER BY position", [action_id])?;
        Ok(positions.into_iter().map(from_sql).collect())
    }

    /// The indexes of the leaves that are about the log, and no action.
    pub fn events(&self) -> Result<Vec<u64>, Error> {
        self.deeds_of("")
    }

    pub fn audit_path(&self, index: u64) -> Result<Vec<Hash>, Error> {
        tree::inclusion_proof(self, index, self.size()?)
    }

    /// A C2SP tlog-proof of a deed, under the latest checkpoint.
    pub fn proof(&self, index: u64) -> Result<String, Error> {
        let path: String =
            self.audit_path(index)?.iter().map(|hash| BASE64.encode(hash) + "\n").collect();
        Ok(format!("c2sp.org/tlog-proof@v1\nindex {index}\n{path}\n{}", self.checkpoint()?))
    }

    pub fn component(&self, digest: &str) -> Result<Option<Vec<u8>>, Error> {
        self.one("SELECT wasm FROM components WHERE digest = ?", [digest])
    }

    /// The ids of the actions that await late evidence, the one that is due first at the front.
    pub fn pending(&self) -> Result<Vec<String>, Error> {
        self.all("SELECT action_id FROM pending ORDER BY look_again_at, rowid", [])
    }

    /// The id of an action that wrote to `record` after this one, with another intent.
    pub fn later_action(
        &self,
        record: &str,
        intent: &str,
        after: &After,
    ) -> Result<Option<String>, Error> {
        let query = "SELECT action_id FROM touches JOIN deeds USING (position)
                     WHERE record = ?1 AND intent != ?2
                       AND ((at > ?3 AND (at <= ?5 OR ?3 > ?5))
                            OR (position > ?4 AND (?3 IS NULL OR NOT dated OR at = ?3)))
                     ORDER BY position DESC LIMIT 1";
        self.one(query, (record, intent, after.at, after.deed.map(to_sql), after.now))
    }

    /// The earliest place in a replication slot that an action still needs.
    pub fn held_from(&self, slot: &str) -> Result<Option<u64>, Error> {
        Ok(self.one("SELECT min(lsn) FROM holds WHERE slot = ?", [slot])?.flatten().map(from_sql))
    }

    pub fn has_attempt(&self, action_id: &str) -> Result<bool, Error> {
        Ok(self.one::<bool>("SELECT 1 FROM attempts WHERE action_id = ?", [action_id])?.is_some())
    }

    pub fn lapsed_attempts(&self, now: i64) -> Result<Vec<Attempt>, Error> {
        let mut statement = self
            .0
            .prepare_cached("SELECT action_id, evidence FROM attempts WHERE lease_until < ?")?;
        let attempts = statement.query_map([now], |row| {
            Ok(Attempt { action_id: row.get(0)?, evidence: row.get(1)? })
        })?;
        Ok(attempts.collect::<Result<_, _>>()?)
    }

    pub(crate) fn one<T: FromSql>(
        &self,
        query: &str,
        parameters: impl Params,
    ) -> Result<Option<T>, Error> {
        Ok(self.0.prepare_cached(query)?.query_row(parameters, |row| row.get(0)).optional()?)
    }

    fn all<T: FromSql>(&self, query: &str, parameters: impl Params) -> Result<Vec<T>, Error> {
        let mut statement = self.0.prepare_cached(query)?;
        Ok(statement.query_map(parameters, |row| row.get(0))?.collect::<Result<_, _>>()?)
    }
}

impl Subtrees for View<'_> {
    fn subtree(&self, last: u64, height: u32) -> Result<Hash, Error> {
        let query = "SELECT substr(subtrees, ? * 32 + 1, 32) FROM deeds WHERE position = ?";
        let stored = self
            .one::<Vec<u8>>(query, (height, to_sql(last)))?
            .and_then(|bytes| bytes.try_into().ok());
        stored.ok_or_else(|| Error::Damaged(format!("deed {last} is missing, or its hashes are")))
    }
}

/// SQLite's integers are signed. No deed has an index that high, so saturating finds nothing.
pub(crate) fn to_sql(index: u64) -> i64 {
    index.try_into().unwrap_or(i64::MAX)
}

fn from_sql(position: i64) -> u64 {
    position.try_into().unwrap_or(0)
}
