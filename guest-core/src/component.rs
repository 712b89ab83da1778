//! The `core` world's exports, each a call into the module that does the work.
#![cfg_attr(
    target_arch = "wasm32",
    expect(unsafe_code, reason = "the generated exports speak the canonical ABI")
)]

use crate::api::{
    Asking, Case, Checkpoint, Decision, Deed, Effect, EffectFacts, Event, GuardDecision, Judgement,
    Level, Reason, ReasonCode, Rejection, Ruling, Subject,
};
use crate::{
    codes, deed, effect, event, export, judgement, keys, merkle, note, package, proof, ruling,
    verdict,
};
use exports::attestor::api::packages::{
    self, Check, Design, Documents, Draft, File, Gate, Replay, Scope, Standing, Waiver,
};
use exports::attestor::api::{deeds, judge, leaves, proofs, rotations, rulings};
use std::cell::RefCell;

wit_bindgen::generate!({
    path: "../wit",
    world: "core",
    additional_derives: [PartialEq],
    generate_unused_types: true,
});

pub struct Core;

#[cfg(target_arch = "wasm32")]
export!(Core);

impl judge::Guest for Core {
    fn decide(reasons: Vec<Reason>, required: Level) -> Decision {
        verdict::decide(&reasons, required)
    }

    fn effect_of(facts: EffectFacts) -> Effect {
        effect::effect_of(facts)
    }

    fn caveat(state: Effect) -> String {
        effect::caveat(state).to_owned()
    }

    fn judge(case: Case) -> Judgement {
        judgement::judge(&case)
    }

    fn codes() -> Vec<ReasonCode> {
        codes::ALL.iter().map(codes::Code::describe).collect()
    }
}

impl rulings::Guest for Core {
    fn rule(subject: Subject, case: Case, asking: Option<Asking>) -> Ruling {
        ruling::rule(subject, &case, asking)
    }

    fn conclude(case: Case, rulings: Vec<Ruling>, dry_run: bool) -> (Judgement, GuardDecision) {
        ruling::conclude(&case, &rulings, dry_run)
    }
}

impl deeds::Guest for Core {
    fn encode(deed: Deed) -> Result<String, String> {
        deed::encode(deed)
    }

    fn decode(leaf: String) -> Result<Deed, String> {
        deed::decode(&leaf)
    }

    fn encode_event(event: Event) -> Result<String, String> {
        event::encode(event)
    }

    fn decode_event(leaf: String) -> Result<Event, String> {
        event::decode(&leaf)
    }

    fn handover(index: u64, new: String) -> String {
        event::handover(index, &new)
    }
}

impl proofs::Guest for Core {
    type ExportVerifier = RefCell<export::ExportVerifier>;

    fn open_checkpoint(note: String, key: Option<String>) -> Result<Checkpoint, Rejection> {
        note::open_checkpoint(&note, key.as_deref())
    }

    fn verify_proof(
        proof: String,
        leaf: String,
        key: Option<String>,
    ) -> Result<Checkpoint, Rejection> {
        proof::verify(&proof, &leaf, key.as_deref())
    }

    fn verify_inclusion(
        index: u64,
        size: u64,
        leaf_hash: Vec<u8>,
        proof: Vec<Vec<u8>>,
        root: Vec<u8>,
    ) -> bool {
        merkle::verify_inclusion(index, size, &leaf_hash, &proof, &root)
    }

    fn verify_consistency(
        old_size: u64,
        new_size: u64,
        old_root: Vec<u8>,
        new_root: Vec<u8>,
        proof: Vec<Vec<u8>>,
    ) -> bool {
        merkle::verify_consistency(old_size, new_size, &old_root, &new_root, &proof)
    }
}

impl leaves::Guest for Core {
    fn hash_lines(bytes: Vec<u8>) -> Vec<u8> {
        export::hash_lines(&bytes).into_flattened()
    }

    fn feed_hashed(
        verifier: leaves::ExportVerifierBorrow<'_>,
        bytes: Vec<u8>,
        hashes: Vec<u8>,
    ) -> bool {
        let verifier: &RefCell<export::ExportVerifier> = verifier.get();
        verifier.borrow_mut().feed_hashed(&bytes, hashes.as_chunks().0)
    }
}

impl rotations::Guest for Core {
    fn latest_key(trusted: String, leaves: String) -> String {
        keys::latest(&trusted, &leaves)
    }
}

impl proofs::GuestExportVerifier for RefCell<export::ExportVerifier> {
    fn new(note: String, key: Option<String>, since: Option<String>) -> Self {
        RefCell::new(export::ExportVerifier::new(&note, key.as_deref(), since.as_deref()))
    }

    fn feed(&self, bytes: Vec<u8>) -> bool {
        self.borrow_mut().feed(&bytes)
    }

    fn finish(&self) -> Result<Checkpoint, Rejection> {
        self.borrow_mut().finish()
    }
}

impl packages::Guest for Core {
    type Builder = RefCell<package::Builder>;
    type Verifier = RefCell<package::Verifier>;

    fn standings(design: Design, case: Vec<File>) -> Result<Vec<Standing>, String> {
        package::standings(&design, &case)
    }

    fn review(design: Design, edge: String, by: String, time: String) -> Result<File, String> {
        package::review(&design, &edge, &by, &time)
    }

    fn waive(design: Design, waiver: Waiver) -> Result<File, String> {
        package::waive(&design, waiver)
    }
}

impl packages::GuestBuilder for RefCell<package::Builder> {
    fn open(design: Design, case: Vec<File>, scope: Scope) -> Result<packages::Builder, String> {
        package::Builder::open(design, &case, scope)
            .map(|it| packages::Builder::new(RefCell::new(it)))
    }

    fn take(&self, leaf: String) -> Result<bool, String> {
        self.borrow_mut().take(&leaf)
    }

    fn gate(&self) -> Gate {
        self.borrow_mut().gate()
    }

    fn draft(&self, checkpoint: String, bundles: Vec<String>) -> Result<Draft, String> {
        self.borrow_mut().draft(checkpoint, bundles)
    }
}

impl packages::GuestVerifier for RefCell<package::Verifier> {
    fn open(
        folder: String,
        documents: Documents,
        seal: Option<String>,
        key: Option<String>,
    ) -> Result<packages::Verifier, String> {
        package::Verifier::open(folder, documents, seal, key)
            .map(|it| packages::Verifier::new(RefCell::new(it)))
    }

    fn give_case(&self, case: Vec<File>) -> Result<(), String> {
        self.borrow_mut().give_case(&case)
    }

    fn give_design(&self, design: Design) -> Result<(), String> {
        self.borrow_mut().give_design(design)
    }

    fn give_log(&self, note: String) {
        self.borrow_mut().give_log(&note);
    }

    fn feed_log(&self, bytes: Vec<u8>) -> bool {
        self.borrow_mut().feed_log(&bytes)
    }

    fn give_bundle(&self, digest: String) -> bool {
        self.borrow_mut().give_bundle(digest)
    }

    fn give_deed(&self, leaf: String, proof: Vec<Vec<u8>>, replay: Replay) {
        self.borrow_mut().give_deed(&leaf, &proof, replay);
    }

    fn finish(&self) -> Vec<Check> {
        self.borrow_mut().finish()
    }
}
