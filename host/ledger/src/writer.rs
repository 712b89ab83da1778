//! Changes to the ledger, inside one transaction.

use crate::tree::Frontier;
use crate::view::to_sql;
use crate::{Error, Signer, View};
use rusqlite::Params;
use std::ops::Deref;

/// One deed, with what is kept beside it.
pub struct Entry<'a> {
    pub action_id: &'a str,
    pub leaf: &'a str,
    pub evidence: &'a str,
    pub touch: Option<&'a Touch>,
}

/// An action's attempt to write to a record.
#[derive(Clone, Debug)]
pub struct Touch {
    /// Digests, of the record's name and of what the action meant to do to it.
    pub record: String,
    pub intent: String,
    /// The action's own time if it is `dated`, else when it was judged.
    pub at: i64,
    pub dated: bool,
}

pub struct Writer<'a> {
    view: View<'a>,
    signer: &'a Signer,
    successor: Option<Signer>,
    frontier: Frontier,
    signed_size: u64,
}

impl<'a> Deref for Writer<'a> {
    type Target = View<'a>;

    fn deref(&self) -> &View<'a> {
        &self.view
    }
}

impl<'a> Writer<'a> {
    /// Refuses a tree that the last checkpoint does not sign: the next one would bless the change.
    pub(crate) fn begin(view: View<'a>, signer: &'a Signer) -> Result<Self, Error> {
        let frontier = Frontier::load(&view, view.size()?)?;
        if view.checkpoint()? != signer.checkpoint(frontier.size, &frontier.root()) {
            return Err(Error::Damaged(
                "its deeds are not the ones that its checkpoint signs".to_owned(),
            ));
        }
        Ok(Self { signed_size: frontier.size, view, signer, successor: None, frontier })
    }

    pub fn next_index(&self) -> u64 {
        self.frontier.size
    }

    /// Appends a deed, which ends the action's attempt if it had one.
    pub fn push(&mut self, entry: &Entry) -> Result<(), Error> {
        let position = self.push_leaf(entry.action_id, entry.leaf)?;
        self.execute("INSERT INTO evidence VALUES (?, ?)", (position, entry.evidence))?;
        if let Some(Touch { record, intent, at, dated }) = entry.touch {
            self.execute(
                "INSERT INTO touches VALUES (?, ?, ?, ?, ?)",
                (record, position, at, dated, intent),
            )?;
        }
        self.execute("DELETE FROM attempts WHERE action_id = ?", [entry.action_id]).map(drop)
    }

    pub fn push_event(&mut self, leaf: &str) -> Result<(), Error> {
        self.push_leaf("", leaf).map(drop)
    }

    fn push_leaf(&mut self, action_id: &str, leaf: &str) -> Result<i64, Error> {
        let position = to_sql(self.frontier.size);
        let subtrees = self.frontier.push(leaf.as_bytes()).concat();
        self.execute("INSERT INTO deeds VALUES (?, ?, ?, ?)", (position, action_id, leaf, subtrees))
            .map(|_| position)
    }

    /// This commit's checkpoint, and every later one, is signed by `successor`.
    pub fn hand_over(&mut self, successor: &Signer) -> Result<(), Error> {
        self.successor = Some(successor.clone());
        self.execute("UPDATE log SET verifier_key = ?", [successor.verifier_key()]).map(drop)
    }

    /// Erases the evidence of deeds sealed before `time`, unless a later look still needs it. Returns how many.
    pub fn erase_evidence(&mut self, time: &str) -> Result<u64, Error> {
        let old = "SELECT position FROM deeds WHERE leaf ->> 'time' < ? AND action_id NOT IN (SELECT action_id FROM pending)";
        self.execute(&format!("DELETE FROM touches WHERE position IN ({old})"), [time])?;
        self.execute(&format!("DELETE FROM evidence WHERE position IN ({old})"), [time])?;
        Ok(self.view.0.changes())
    }

    /// Says when an action is worth another look, or that it no longer is.
    pub fn set_pending(
        &mut self,
        action_id: &str,
        look_again_at: Option<i64>,
    ) -> Result<(), Error> {
        match look_again_at {
            Some(at) => {
                self.execute("INSERT OR REPLACE INTO pending VALUES (?, ?)", (action_id, at))
            }
            None => self
                .execute("DELETE FROM pending WHERE action_id = ?", [action_id])
                .and_then(|_| self.execute("DELETE FROM holds WHERE action_id = ?", [action_id])),
        }
        .map(drop)
    }

    /// Holds a replication slot from `lsn` on, until the action is no longer pending.
    pub fn hold(&mut self, action_id: &str, slot: &str, lsn: u64) -> Result<(), Error> {
        self.execute(
            "INSERT OR REPLACE INTO holds VALUES (?, ?, ?)",
            (action_id, slot, to_sql(lsn)),
        )
        .map(drop)
    }

    /// Keeps a component, so that the deeds which name it replay after an upgrade.
    pub fn keep_component(&mut self, digest: &str, wasm: &[u8]) -> Result<(), Error> {
        if self.one::<bool>("SELECT 1 FROM components WHERE digest = ?", [digest])?.is_none() {
            self.execute("INSERT INTO components VALUES (?, ?)", (digest, wasm))?;
        }
        Ok(())
    }

    /// False if the action already has an attempt or a deed.
    pub fn begin_attempt(
        &mut self,
        action_id: &str,
        evidence: &str,
        lease_until: i64,
    ) -> Result<bool, Error> {
        let insert = "INSERT OR IGNORE INTO attempts VALUES (?, ?, ?)";
        Ok(self.deeds_of(action_id)?.is_empty()
            && self.execute(insert, (action_id, lease_until, evidence))?)
    }

    /// False if the attempt has been sealed meanwhile.
    pub fn renew_attempt(&mut self, action_id: &str, lease_until: i64) -> Result<bool, Error> {
        self.execute(
            "UPDATE attempts SET lease_until = ? WHERE action_id = ?",
            (lease_until, action_id),
        )
    }

    pub(crate) fn sign(self) -> Result<(), Error> {
        if self.frontier.size > self.signed_size {
            let checkpoint = self
                .successor
                .as_ref()
                .unwrap_or(self.signer)
                .checkpoint(self.frontier.size, &self.frontier.root());
            self.execute("UPDATE log SET checkpoint = ?", [checkpoint])?;
        }
        Ok(())
    }

    /// True if a row changed.
    fn execute(&self, statement: &str, parameters: impl Params) -> Result<bool, Error> {
        Ok(self.view.0.prepare_cached(statement)?.execute(parameters)? > 0)
    }
}
