//! The `core` world's exports, each a call into the module that does the work.
#![cfg_attr(
    target_arch = "wasm32",
    expect(unsafe_code, reason = "the generated exports speak the canonical ABI")
)]
#![cfg_attr(
    not(target_arch = "wasm32"),
    allow(dead_code, reason = "only the component calls the exports")
)]

use crate::api::{
    Case, Checkpoint, Decision, Deed, Effect, EffectFacts, Judgement, Level, Reason, ReasonCode,
    Rejection,
};
use crate::{codes, deed, effect, export, judgement, merkle, note, proof, verdict};
use exports::attestor::api::{deeds, judge, proofs};
use std::cell::RefCell;

wit_bindgen::generate!({
    path: "../wit",
    world: "core",
    additional_derives: [PartialEq],
    generate_unused_types: true,
});

struct Core;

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

impl deeds::Guest for Core {
    fn encode(deed: Deed) -> Result<String, String> {
        deed::encode(deed)
    }

    fn decode(leaf: String) -> Result<Deed, String> {
        deed::decode(&leaf)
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

impl proofs::GuestExportVerifier for RefCell<export::ExportVerifier> {
    fn new(note: String, key: Option<String>) -> Self {
        RefCell::new(export::ExportVerifier::new(&note, key.as_deref()))
    }

    fn feed(&self, bytes: Vec<u8>) -> bool {
        self.borrow_mut().feed(&bytes)
    }

    fn finish(&self) -> Result<Checkpoint, Rejection> {
        self.borrow_mut().finish()
    }
}
