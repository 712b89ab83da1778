//! Changes to the ledger, inside one transaction.

use crate::tree::Frontier;
use crate::{Error, Listing, Signer, View, schema};
use attestor_pg_wire::Argument;
use std::collections::BTreeSet;
use std::ops::Deref;

/// One deed, with what is kept beside it.
pub struct Entry<'a> {
    pub action_id: &'a str,
    pub leaf: &'a str,
    pub evidence: &'a str,
    pub touch: Option<&'a Touch>,
    pub listing: Listing<'a>,
}

/// An action's attempt to write to records.
#[derive(Clone, Debug)]
pub struct Touch {
    /// Digests, of each record's name and of what the action meant to do.
    pub records: BTreeSet<String>,
    pub intent: String,
    /// When an attempt's report came, else the action's own time. If it is not `dated`, when it was judged.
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
        if view.is_retired()? {
            return Err(Error::Retired);
        }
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
        let id = entry.action_id.into();
        if let Some(earlier) = self.deeds_of(entry.action_id)?.pop() {
            self.execute("UPDATE listings SET amended = 1 WHERE position = ?1", &[earlier.into()])?;
        }
        let position = self.push_leaf(entry.action_id, entry.leaf)?.into();
        self.execute("INSERT INTO evidence VALUES (?1, ?2)", &[position, entry.evidence.into()])?;
        let Listing { time, verdict, level, target, verb, actor } = entry.listing;
        let [time, verdict, level, target, verb] =
            [time, verdict, level, target, verb].map(Argument::from);
        self.execute(
            "INSERT INTO listings VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, 0)",
            &[position, time, verdict, level, target, verb, Argument::Text(actor)],
        )?;
        if let Some(Touch { records, intent, at, dated }) = entry.touch {
            let (at, dated, intent) =
                ((*at).into(), i64::from(*dated).into(), intent.as_str().into());
            for record in records {
                self.execute(
                    "INSERT INTO touches VALUES (?1, ?2, ?3, ?4, ?5)",
                    &[record.as_str().into(), position, at, dated, intent],
                )?;
            }
        }
        self.execute("DELETE FROM attempts WHERE action_id = ?1", &[id]).map(drop)
    }

    pub fn push_event(&mut self, leaf: &str) -> Result<(), Error> {
        self.push_leaf("", leaf).map(drop)
    }

    fn push_leaf(&mut self, action_id: &str, leaf: &str) -> Result<u64, Error> {
        let position = self.frontier.size;
        let mut roots = self.frontier.push(leaf.as_bytes()).into_iter();
        let subtrees: Vec<u8> = roots.by_ref().take(schema::TALL as usize).flatten().collect();
        for (height, root) in (schema::TALL..).zip(roots) {
            let place = schema::tall_subtree_key(position, height).into();
            self.execute(
                "INSERT INTO tall_subtrees VALUES (?1, ?2)",
                &[place, Argument::Bytes(&root)],
            )?;
        }
        self.execute(
            "INSERT INTO deeds VALUES (?1, ?2, ?3, ?4)",
            &[position.into(), action_id.into(), leaf.into(), Argument::Bytes(&subtrees)],
        )
        .map(|_| position)
    }

    /// This commit's checkpoint, and every later one, is signed by `successor`.
    pub fn hand_over(&mut self, successor: &Signer) -> Result<(), Error> {
        for id in self.all::<String>("SELECT action_id FROM attempts", &[])? {
            let signature =
                successor.vouch_for_attempt(&id, &self.attempt(&id)?.unwrap_or_default());
            let statement = "UPDATE attempts SET signature = ?1 WHERE action_id = ?2";
            self.execute(statement, &[signature.as_str().into(), id.as_str().into()])?;
        }
        self.successor = Some(successor.clone());
        self.execute(
            "UPDATE log SET verifier_key = ?1",
            &[successor.verifier_key().as_str().into()],
        )
        .map(drop)
    }

    /// Erases the evidence of deeds sealed before `time`, unless a later look still needs it. Returns how many.
    pub fn erase_evidence(&mut self, time: &str) -> Result<u64, Error> {
        let old = "SELECT position FROM listings JOIN deeds USING (position) WHERE time < ?1 AND action_id NOT IN (SELECT action_id FROM pending)";
        self.execute(&format!("DELETE FROM touches WHERE position IN ({old})"), &[time.into()])?;
        self.view
            .0
            .execute(&format!("DELETE FROM evidence WHERE position IN ({old})"), &[time.into()])
    }

    /// Says when an action is worth another look, or that it no longer is.
    pub fn set_pending(
        &mut self,
        action_id: &str,
        look_again_at: Option<i64>,
    ) -> Result<(), Error> {
        let id = action_id.into();
        match look_again_at {
            Some(at) => self.execute("INSERT INTO pending VALUES (?1, ?2) ON CONFLICT (action_id) DO UPDATE SET look_again_at = ?2", &[id, at.into()]),
            None => self.execute("DELETE FROM pending WHERE action_id = ?1", &[id]).and_then(|_| self.execute("DELETE FROM holds WHERE action_id = ?1", &[id])),
        }.map(drop)
    }

    /// Holds a replication slot from `lsn` on, until the action is no longer pending.
    pub fn hold(&mut self, action_id: &str, slot: &str, lsn: u64) -> Result<(), Error> {
        let statement = "INSERT INTO holds VALUES (?1, ?2, ?3) ON CONFLICT (action_id) DO UPDATE SET slot = ?2, lsn = ?3";
        self.execute(statement, &[action_id.into(), slot.into(), lsn.into()]).map(drop)
    }

    /// Keeps a component, so that the deeds which name it replay after an upgrade.
    pub fn keep_component(&mut self, digest: &str, wasm: &[u8]) -> Result<(), Error> {
        if self
            .one::<String>("SELECT digest FROM components WHERE digest = ?1", &[digest.into()])?
            .is_none()
        {
            self.execute(
                "INSERT INTO components VALUES (?1, ?2)",
                &[digest.into(), Argument::Bytes(wasm)],
            )?;
        }
        Ok(())
    }

    /// False if the action already has an attempt or a deed.
    pub fn begin_attempt(
        &mut self,
        action_id: &str,
        evidence: &str,
        lease_until: i64,
        touch: Option<&Touch>,
    ) -> Result<bool, Error> {
        let insert = "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT DO NOTHING";
        let records =
            touch.map(|it| Vec::from_iter(it.records.iter().map(String::as_str)).join(" "));
        let signature = self.signer.vouch_for_attempt(action_id, evidence);
        let values = [
            action_id.into(),
            lease_until.into(),
            evidence.into(),
            signature.as_str().into(),
            Argument::Text(records.as_deref()),
            Argument::Text(touch.map(|it| it.intent.as_str())),
        ];
        Ok(self.deeds_of(action_id)?.is_empty() && self.execute(insert, &values)?)
    }

    pub fn attempt(&self, action_id: &str) -> Result<Option<String>, Error> {
        self.view.attempt(action_id, self.signer)
    }

    /// Replaces the evidence of an attempt, if it is still open.
    pub fn revise_attempt(&mut self, action_id: &str, evidence: &str) -> Result<(), Error> {
        let signature = self.signer.vouch_for_attempt(action_id, evidence);
        let statement = "UPDATE attempts SET evidence = ?1, signature = ?2 WHERE action_id = ?3";
        self.execute(statement, &[evidence.into(), signature.as_str().into(), action_id.into()])
            .map(drop)
    }

    /// False if the attempt has been sealed meanwhile.
    pub fn renew_attempt(&mut self, action_id: &str, lease_until: i64) -> Result<bool, Error> {
        self.execute(
            "UPDATE attempts SET lease_until = ?1 WHERE action_id = ?2",
            &[lease_until.into(), action_id.into()],
        )
    }

    pub(crate) fn sign(self) -> Result<(), Error> {
        if self.frontier.size > self.signed_size {
            let checkpoint = self
                .successor
                .as_ref()
                .unwrap_or(self.signer)
                .checkpoint(self.frontier.size, &self.frontier.root());
            self.execute("UPDATE log SET checkpoint = ?1", &[checkpoint.as_str().into()])?;
        }
        Ok(())
    }

    /// True if a row changed.
    pub(crate) fn execute(&self, statement: &str, arguments: &[Argument]) -> Result<bool, Error> {
        Ok(self.view.0.execute(statement, arguments)? > 0)
    }
}
