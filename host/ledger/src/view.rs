//! Reads from one snapshot. No deed here is verified: the core does that.

use crate::store::{Column, Row, Store};
use crate::tree::{self, Hash, Subtrees};
use crate::{Error, Signer, schema};
use attestor_pg_wire::Argument;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use std::collections::BTreeSet;

/// How many leaves are fetched at once.
const PAGE: u64 = 256;

pub struct View<'a>(pub(crate) &'a Store);

/// A deed as it is stored.
#[derive(Clone)]
pub struct Sealed {
    pub leaf: String,
    pub evidence: Option<String>,
}

/// An action that tried to write to a record.
pub struct Toucher {
    pub action_id: String,
    /// Its first deed. Absent while it is open.
    pub position: Option<u64>,
    pub intent: String,
    /// As in [`Touch`](crate::Touch).
    pub at: i64,
    pub dated: bool,
}

impl View<'_> {
    pub fn verifier_key(&self) -> Result<String, Error> {
        self.one("SELECT verifier_key FROM log", &[])?
            .ok_or_else(|| Error::Damaged("it names no key".to_owned()))
    }

    pub fn checkpoint(&self) -> Result<String, Error> {
        self.one("SELECT checkpoint FROM log", &[])?
            .ok_or_else(|| Error::Damaged("it has no checkpoint".to_owned()))
    }

    pub(crate) fn is_retired(&self) -> Result<bool, Error> {
        Ok(self.one::<u64>("SELECT retired FROM log", &[])? > Some(0))
    }

    pub fn size(&self) -> Result<u64, Error> {
        Ok(self.one("SELECT max(position) + 1 FROM deeds", &[])?.unwrap_or(0))
    }

    /// Calls `visit` on each leaf in order, for as long as it returns true.
    pub fn each_leaf<E: From<Error>>(
        &self,
        mut visit: impl FnMut(&str) -> Result<bool, E>,
    ) -> Result<(), E> {
        let query =
            "SELECT position, leaf FROM deeds WHERE position >= ?1 ORDER BY position LIMIT ?2";
        let mut next = Some(0);
        while let Some(from) = next.take() {
            for mut row in self.0.rows(query, &[from.into(), PAGE.into()])? {
                next = row.take::<u64>()?.checked_add(1).filter(|it| i64::try_from(*it).is_ok());
                if !visit(&row.take::<String>()?)? {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn deed(&self, index: u64) -> Result<Option<Sealed>, Error> {
        let query =
            "SELECT leaf, json FROM deeds LEFT JOIN evidence USING (position) WHERE position = ?1";
        let row = self.0.rows(query, &[index.into()])?.pop();
        row.map(|mut row| Ok(Sealed { leaf: row.take()?, evidence: row.optional()? })).transpose()
    }

    pub fn leaf(&self, index: u64) -> Result<Option<String>, Error> {
        self.one("SELECT leaf FROM deeds WHERE position = ?1", &[index.into()])
    }

    /// The index of an action's first deed, then those of its amendments.
    pub fn deeds_of(&self, action_id: &str) -> Result<Vec<u64>, Error> {
        self.all(
            "SELECT position FROM deeds WHERE action_id = ?1 ORDER BY position",
            &[action_id.into()],
        )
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

    /// In base64. `old` must not be above `new`, nor that above the log's size.
    pub fn consistency_proof(&self, old: u64, new: u64) -> Result<Vec<String>, Error> {
        Ok(tree::consistency_proof(self, old, new)?
            .iter()
            .map(|hash| BASE64.encode(hash))
            .collect())
    }

    pub fn component(&self, digest: &str) -> Result<Option<Vec<u8>>, Error> {
        self.one("SELECT wasm FROM components WHERE digest = ?1", &[digest.into()])
    }

    /// The ids of the actions that are worth another look by `time`, the one that is due first at the front.
    pub fn pending(&self, time: i64) -> Result<Vec<String>, Error> {
        self.all("SELECT action_id FROM pending WHERE look_again_at <= ?1 ORDER BY look_again_at, action_id", &[time.into()])
    }

    /// The sealed actions on `record` that are dated from `since` on, or were sealed after the deed `after`. The latest is first.
    pub fn touchers(
        &self,
        record: &str,
        since: i64,
        after: Option<u64>,
        limit: u32,
    ) -> Result<Vec<Toucher>, Error> {
        let query = "SELECT action_id, position, intent, at, dated FROM touches JOIN deeds USING (position)
                     WHERE record = ?1 AND (at >= ?2 OR position > ?3) ORDER BY position DESC LIMIT ?4";
        let after = after.map_or(Argument::Number(None), Argument::from);
        let rows =
            self.0.rows(query, &[record.into(), since.into(), after, u64::from(limit).into()])?;
        let toucher = |mut row: Row| {
            Ok(Toucher {
                action_id: row.take()?,
                position: Some(row.take()?),
                intent: row.take()?,
                at: row.take()?,
                dated: row.take::<u64>()? != 0,
            })
        };
        rows.into_iter().map(toucher).collect()
    }

    pub fn has_touched(&self, position: u64, record: &str) -> Result<bool, Error> {
        let query = "SELECT position FROM touches WHERE record = ?1 AND position = ?2";
        Ok(self.one::<u64>(query, &[record.into(), position.into()])?.is_some())
    }

    /// The attempts without a deed that are to write, each with its records.
    pub fn open_touchers(&self) -> Result<Vec<(Toucher, BTreeSet<String>)>, Error> {
        let query = "SELECT action_id, intent, lease_until, records FROM attempts WHERE records IS NOT NULL";
        let toucher = |mut row: Row| {
            let (action_id, intent, at) = (row.take()?, row.take()?, row.take()?);
            let records = row.take::<String>()?.split(' ').map(str::to_owned).collect();
            Ok((Toucher { action_id, position: None, intent, at, dated: true }, records))
        };
        self.0.rows(query, &[])?.into_iter().map(toucher).collect()
    }

    /// The evidence of an open attempt, which nothing here vouches for.
    pub fn unsigned_attempt(&self, action_id: &str) -> Result<Option<String>, Error> {
        self.one("SELECT evidence FROM attempts WHERE action_id = ?1", &[action_id.into()])
    }

    pub fn is_pending(&self, action_id: &str) -> Result<bool, Error> {
        let query = "SELECT action_id FROM pending WHERE action_id = ?1";
        Ok(self.one::<String>(query, &[action_id.into()])?.is_some())
    }

    /// The latest time at which a deed was sealed.
    pub fn latest_time(&self) -> Result<Option<String>, Error> {
        self.one("SELECT max(time) FROM listings", &[])
    }

    /// The earliest place in a replication slot that an action still needs.
    pub fn held_from(&self, slot: &str) -> Result<Option<u64>, Error> {
        self.one("SELECT min(lsn) FROM holds WHERE slot = ?1", &[slot.into()])
    }

    pub fn has_attempt(&self, action_id: &str) -> Result<bool, Error> {
        Ok(self
            .one::<String>(
                "SELECT action_id FROM attempts WHERE action_id = ?1",
                &[action_id.into()],
            )?
            .is_some())
    }

    /// The evidence of an attempt that is open, as `signer` recorded it.
    pub fn attempt(&self, action_id: &str, signer: &Signer) -> Result<Option<String>, Error> {
        let query = "SELECT evidence, signature FROM attempts WHERE action_id = ?1";
        let Some(mut row) = self.0.rows(query, &[action_id.into()])?.pop() else {
            return Ok(None);
        };
        let (evidence, signature): (String, String) = (row.take()?, row.take()?);
        if signature == signer.vouch_for_attempt(action_id, &evidence) {
            Ok(Some(evidence))
        } else if self.verifier_key()? != signer.verifier_key() {
            Err(Error::Database("its key has just been changed; try again".to_owned()))
        } else {
            Err(Error::Damaged(format!(
                "its key did not record the attempt `{action_id}`; to go on without it, delete its row from `attempts`"
            )))
        }
    }

    /// The ids of the open attempts, each with the end of its lease.
    pub fn open_attempts(&self, limit: u64) -> Result<Vec<(String, i64)>, Error> {
        let query =
            "SELECT action_id, lease_until FROM attempts ORDER BY lease_until, action_id LIMIT ?1";
        let rows = self.0.rows(query, &[limit.into()])?.into_iter();
        rows.map(|mut row| Ok((row.take()?, row.take()?))).collect()
    }

    /// Their actions' ids.
    pub fn lapsed_attempts(&self, now: i64) -> Result<Vec<String>, Error> {
        self.all(
            "SELECT action_id FROM attempts WHERE lease_until < ?1 ORDER BY lease_until",
            &[now.into()],
        )
    }

    pub(crate) fn one<T: Column>(
        &self,
        query: &str,
        arguments: &[Argument],
    ) -> Result<Option<T>, Error> {
        self.0.rows(query, arguments)?.first_mut().map_or(Ok(None), |row| row.optional())
    }

    pub(crate) fn all<T: Column>(
        &self,
        query: &str,
        arguments: &[Argument],
    ) -> Result<Vec<T>, Error> {
        self.0.rows(query, arguments)?.iter_mut().map(|row| row.take()).collect()
    }
}

impl Subtrees for View<'_> {
    fn subtree(&self, last: u64, height: u32) -> Result<Hash, Error> {
        let (query, key, place) = match height {
            ..schema::TALL => {
                ("SELECT subtrees FROM deeds WHERE position = ?1", last, height as usize)
            }
            _ => (
                "SELECT root FROM tall_subtrees WHERE place = ?1",
                schema::tall_subtree_key(last, height),
                0,
            ),
        };
        let stored = self.one::<Vec<u8>>(query, &[key.into()])?;
        let hash = stored.and_then(|bytes| bytes.as_chunks().0.get(place).copied());
        hash.ok_or_else(|| Error::Damaged(format!("deed {last} is missing, or its hashes are")))
    }
}
