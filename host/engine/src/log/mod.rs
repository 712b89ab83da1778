//! Reads a ledger. It needs no key, target or network, and returns no deed that it has not verified.

mod dry_run;
mod events;
pub mod export;
mod listing;
mod recording;
pub mod replay;
mod shown;
mod summary;
mod trust;

pub use dry_run::{DryRun, DryRunResult};
pub use export::verify_export;
pub use listing::{Entry, Listed, Reader, Selection, VERDICTS, is_stop, listing_of};
pub use recording::judge_recording;
pub use replay::Replayed;
pub use shown::{Shown, ShownReplay};
pub use summary::{CommonGap, Summary};
pub use trust::{Trust, read_checkpoint, read_key};

use crate::components::Components;
use crate::evidence::{Evidence, Finding};
use crate::store::Store;
use crate::{Checked, Config, Engine, Error};
use attestor_ledger::{Filter, Ledger, Sealed, Signer, View};
use attestor_sandbox::api::{Checkpoint, CodedReason, Deed, Reason};
use attestor_sandbox::{Core, sha256_hex};
use events::Events;
use std::sync::Arc;

/// Leaves go to the core in pieces of about this size.
pub const CHUNK_BYTES: usize = 256 << 10;

pub struct Log {
    pub ledger: Ledger,
    pub components: Arc<Components>,
}

/// A log whose deeds hash to its checkpoint.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct VerifiedLog {
    /// The log's name, from its checkpoint.
    pub origin: String,
    /// With the leaves that record a prune or a new key.
    pub deeds: u64,
    /// Without a key from the caller, anyone could have made this log.
    pub signer_checked: bool,
}

/// One deed with all that is kept of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Record {
    /// The judgement.
    pub checked: Checked,
    /// What the effect state does not show.
    pub caveat: String,
    /// The public deed: the bytes of its leaf.
    pub leaf: String,
    /// The private evidence, as JSON. Absent once it has been pruned.
    pub evidence: Option<String>,
}

/// A deed that is in the signed log, and the evidence that it names.
pub struct Proven {
    pub deed: Deed,
    pub leaf: String,
    /// Absent only if a prune in the log accounts for that.
    pub evidence: Option<String>,
    /// The proof that was checked. Absent where the whole log was.
    pub proof: Option<String>,
}

/// An action's latest deed may have been settled without another. One that was amended stays as it was sealed.
pub fn is_pending(view: &View, deed: &Deed) -> Result<bool, Error> {
    Ok(deed.pending && (view.is_pending(&deed.id)? || !is_latest(view, deed)?))
}

fn is_latest(view: &View, deed: &Deed) -> Result<bool, Error> {
    Ok(view.deeds_of(&deed.id)?.last() == Some(&deed.index))
}

/// A call that is on record as begun, and has no deed yet.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct OpenAttempt {
    /// The action's id.
    pub id: String,
    /// The tool's name.
    pub verb: String,
    /// The target's name.
    pub target: String,
    /// Whether the tool's answer is on record.
    pub reported: bool,
}

impl OpenAttempt {
    pub(crate) fn of(evidence: &str) -> Result<Self, Error> {
        let call = Evidence::parse(evidence)?.action()?.call;
        Ok(Self {
            id: call.id,
            verb: call.verb,
            target: call.target,
            reported: call.report.is_some(),
        })
    }
}

impl Proven {
    pub fn as_it_stands(&self, view: &View) -> Result<Checked, Error> {
        Ok(Checked { pending: is_pending(view, &self.deed)?, ..self.checked()? })
    }

    pub fn checked(&self) -> Result<Checked, Error> {
        let summary = "Its evidence has been pruned.";
        let reason = |CodedReason { level, class, code }| Reason {
            level,
            class,
            code,
            message: summary.to_owned(),
        };
        let pruned = || Finding {
            summary: summary.to_owned(),
            reasons: self.deed.reasons.iter().cloned().map(reason).collect(),
            ..Finding::default()
        };
        Ok(Checked::new(
            self.deed.clone(),
            self.evidence
                .as_deref()
                .map(Finding::from_evidence)
                .transpose()?
                .unwrap_or_else(pruned),
        ))
    }
}

impl Log {
    pub fn open(config: &Config) -> Result<Self, Error> {
        Ok(Self { ledger: Self::ledger(config)?, components: Arc::new(Components::new()?) })
    }

    /// With the components that the engine has loaded.
    pub fn of(engine: &Engine) -> Result<Self, Error> {
        Ok(Self {
            ledger: Self::ledger(&engine.config)?,
            components: Arc::clone(&engine.components),
        })
    }

    fn ledger(config: &Config) -> Result<Ledger, Error> {
        let place = config.ledger_place()?;
        let name = place.shared.as_ref().map_or_else(
            || place.folder.display().to_string(),
            |shared| format!("the schema {}", shared.schema),
        );
        let missing = || {
            Error::not_found(format!("there is no ledger in {name}; `attestor check` makes one"))
        };
        Ledger::open(&place)?.ok_or_else(missing)
    }

    /// The public key that the ledger names.
    pub fn verifier_key(&mut self) -> Result<String, Error> {
        Ok(self.ledger.read(|view| view.verifier_key())?)
    }

    /// The number of deeds.
    pub fn size(&mut self) -> Result<u64, Error> {
        Ok(self.ledger.read(|view| view.size())?)
    }

    /// Calls `each` on every deed that `filter` lets through, oldest first, for as long as it returns true. Its second
    /// argument says whether the deed is its action's latest.
    pub fn list(
        &mut self,
        filter: &Filter,
        mut each: impl FnMut(Checked, bool) -> bool,
    ) -> Result<(), Error> {
        let core = &self.components.core;
        self.ledger.read(|view| {
            verify_leaves(view, core, Trust::any_signer(), |_| Ok(()))?;
            each_deed(view, core, |proven| {
                if !listing::fits(&proven.deed, filter) {
                    return Ok(true);
                }
                Ok(each(proven.as_it_stands(view)?, is_latest(view, &proven.deed)?))
            })
        })
    }

    pub fn alerts_waiting(&mut self) -> Result<u64, Error> {
        self.ledger.read(|view| Ok(view.alerts_waiting()?))
    }

    pub fn summary(&mut self, filter: &Filter) -> Result<Summary, Error> {
        let components = &self.components;
        self.ledger.read(|view| {
            let reader = Reader {
                view,
                core: &components.core,
                key: &view.verifier_key()?,
                sees_evidence: true,
            };
            reader.summary(components, filter)
        })
    }

    pub fn show(&mut self, id: &str) -> Result<Vec<Record>, Error> {
        let core = &self.components.core;
        self.ledger.read(|view| {
            let record = |proven: Proven| {
                Ok(Record {
                    checked: proven.as_it_stands(view)?,
                    caveat: core.caveat(proven.deed.effect)?,
                    leaf: proven.leaf,
                    evidence: proven.evidence,
                })
            };
            find(view, core, id)?.into_iter().map(record).collect()
        })
    }

    pub fn open_attempt(&mut self, id: &str) -> Result<Option<OpenAttempt>, Error> {
        let Some(evidence) = self.ledger.read(|view| view.unsigned_attempt(id))? else {
            return Ok(None);
        };
        OpenAttempt::of(&evidence).map(Some)
    }

    /// The ledger's public key, if its private key is the one that `config` leads to. A forger lacks that.
    pub fn own_key(&mut self, config: &Config) -> Option<String> {
        let named = self.verifier_key().ok()?;
        Signer::load(&config.key_source().ok()?, &named).ok().map(|_| named)
    }

    pub fn prove(&mut self, id: &str) -> Result<String, Error> {
        self.ledger.read(|view| {
            let latest = find(view, &self.components.core, id)?.pop();
            latest.and_then(|latest| latest.proof).ok_or_else(|| no_such(id))
        })
    }

    /// `progress` is given how many are done.
    pub fn verify(
        &mut self,
        trust: Trust,
        mut progress: impl FnMut(u64),
    ) -> Result<VerifiedLog, Error> {
        let core = &self.components.core;
        self.ledger.read(|view| verify_all(view, core, trust, &mut progress))
    }

    /// Moves the folder's ledger to the Postgres that `[ledger] url_env` names, with the same root, and retires it.
    pub fn migrate(config: &Config) -> Result<VerifiedLog, Error> {
        let core = Components::new()?.core;
        Ledger::migrate(&config.ledger_place()?, |view| {
            verify_all(view, &core, Trust::any_signer(), |_| ())
        })
    }
}

fn verify_all(
    view: &View,
    core: &Core,
    trust: Trust,
    mut progress: impl FnMut(u64),
) -> Result<VerifiedLog, Error> {
    let verified = verify_leaves(view, core, trust, |_| Ok(()))?;
    let mut deeds = 0;
    each_deed(view, core, |Proven { deed, .. }| {
        progress(deed.index + 1);
        deeds += 1;
        match view.is_indexed(deed.index, &deed.id, &listing_of(&deed))? {
            true => Ok(true),
            false => Err(Error::altered(format!(
                "deed {} is whole, but the index that lists and counts rest on says otherwise of it",
                deed.index
            ))),
        }
    })?;
    if view.listed()? != deeds {
        return Err(Error::altered(
            "the index that lists and counts rest on has an entry with no deed",
        ));
    }
    Ok(verified)
}

impl VerifiedLog {
    fn under(checkpoint: Checkpoint) -> Self {
        Self {
            origin: checkpoint.origin,
            deeds: checkpoint.size,
            signer_checked: checkpoint.signature_checked,
        }
    }
}

/// Has the core check the whole log, and shows `copy` the same bytes, as lines.
///
/// With no `key`, the one that the ledger names still catches an edit, but not a forged ledger.
pub fn verify_leaves(
    view: &View,
    core: &Core,
    Trust { key, since }: Trust,
    mut copy: impl FnMut(&[u8]) -> Result<(), Error>,
) -> Result<VerifiedLog, Error> {
    let own_key = view.verifier_key()?;
    let checkpoint =
        core.verify_export(&view.checkpoint()?, Some(key.unwrap_or(&own_key)), since, |feed| {
            let mut chunk = Vec::new();
            let mut flush = |chunk: &mut Vec<u8>| {
                let chunk = std::mem::take(chunk);
                copy(&chunk).map(|()| feed(&chunk))
            };
            view.each_leaf(|leaf| {
                if leaf.contains(['\n', '\r']) {
                    return Err(Error::altered("a deed in the ledger holds a line break"));
                }
                chunk.extend_from_slice(leaf.as_bytes());
                chunk.push(b'\n');
                if chunk.len() < CHUNK_BYTES { Ok(true) } else { flush(&mut chunk) }
            })?;
            flush(&mut chunk).map(drop)
        })??;
    Ok(VerifiedLog { signer_checked: key.is_some(), ..VerifiedLog::under(checkpoint) })
}

/// Visits each deed for as long as `visit` returns true. Call it only once the leaves are verified.
pub fn each_deed(
    view: &View,
    core: &Core,
    mut visit: impl FnMut(Proven) -> Result<bool, Error>,
) -> Result<(), Error> {
    let events = Events::of(view, core)?;
    for index in (0..view.size()?).filter(|index| !events.is_event(*index)) {
        if !visit(open(stored(view, index)?, core, &events, index)?)? {
            break;
        }
    }
    Ok(())
}

pub fn stored(view: &View, index: u64) -> Result<Sealed, Error> {
    view.deed(index)?.ok_or_else(|| Error::altered(format!("deed {index} is missing")))
}

/// Holds the evidence against its deed, whose place in the log must have been checked.
fn open(sealed: Sealed, core: &Core, events: &Events, index: u64) -> Result<Proven, Error> {
    let Sealed { leaf, evidence } = sealed;
    let deed = core.decode(&leaf)?.map_err(|why| Error::unreadable_leaf(index, &why))?;
    if evidence
        .as_ref()
        .map_or_else(|| !events.has_pruned(&deed), |json| sha256_hex(json) != deed.evidence_digest)
    {
        return Err(Error::altered(format!(
            "deed {index} has evidence that is missing or was changed"
        )));
    }
    Ok(Proven { deed, leaf, evidence, proof: None })
}

pub fn proven(view: &View, core: &Core, key: &str, index: u64) -> Result<Proven, Error> {
    let events = Events::of(view, core)?;
    if events.is_event(index) {
        return Err(Error::not_found(format!(
            "deed {index} records a prune or a new key, and is no action's"
        )));
    }
    let (sealed, proof) = (stored(view, index)?, view.proof(index)?);
    core.verify_proof(&proof, &sealed.leaf, Some(key))??;
    Ok(Proven { proof: Some(proof), ..open(sealed, core, &events, index)? })
}

/// An action's, first to latest.
pub fn deeds_of(view: &View, core: &Core, key: &str, id: &str) -> Result<Vec<Proven>, Error> {
    let deeds: Vec<_> = view
        .deeds_of(id)?
        .into_iter()
        .map(|index| proven(view, core, key, index))
        .collect::<Result<_, _>>()?;
    if deeds.iter().any(|proven| proven.deed.id != id) {
        return Err(Error::altered(format!("the ledger files another action's deed under `{id}`")));
    }
    Ok(deeds)
}

/// The leaves that hand the log over to a new key, the first first.
pub fn rotations(view: &View, core: &Core) -> Result<Vec<String>, Error> {
    let events = Events::of(view, core)?;
    events.rotations().map(|index| Ok(view.leaf(index)?.unwrap_or_default())).collect()
}

/// Of the action's latest deed, or of its attempt while that is open.
pub fn latest_evidence(store: &Store, view: &View, id: &str) -> Result<Evidence, Error> {
    let signer = store.signer(view)?;
    if let Some(open) = view.attempt(id, &signer)? {
        return Evidence::parse(&open);
    }
    let latest = deeds_of(view, &store.core, &signer.verifier_key(), id)?.pop();
    let latest = latest.ok_or_else(|| Error::no_action(id))?;
    Evidence::parse(&latest.evidence.ok_or_else(|| Error::pruned(id))?)
}

fn find(view: &View, core: &Core, id: &str) -> Result<Vec<Proven>, Error> {
    let key = view.verifier_key()?;
    let deeds = deeds_of(view, core, &key, id)?;
    if !deeds.is_empty() {
        return Ok(deeds);
    }
    match id.strip_prefix('#').unwrap_or(id).parse::<u64>() {
        Ok(index) if index < view.size()? => Ok(vec![proven(view, core, &key, index)?]),
        _ => Err(no_such(id)),
    }
}

fn no_such(id: &str) -> Error {
    Error::not_found(format!("the ledger has no action or deed `{id}`"))
}
