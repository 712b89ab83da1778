//! Calls into the core component.

mod export;

use crate::api::{
    Asking, Case, Checkpoint, Decision, Deed, Effect, EffectFacts, Event, GuardDecision, Judgement,
    Level, Reason, ReasonCode, Rejection, Ruling, Subject,
};
use crate::bindings::{deeds, judge, leaves, packages, proofs, rulings};
use crate::error::chain;
use crate::state::State;
use crate::{Error, Limits, Packages, Run, Wasm};
use std::sync::Mutex;
use wasmtime::Store;
use wasmtime::component::{Instance, InstancePre};

/// The core's functions keep no state, so instances are reused. One that traps is dropped.
pub struct Core {
    pre: InstancePre<State>,
    idle: Mutex<Vec<Worker>>,
    pub wasm: Wasm,
}

struct Worker {
    store: Store<State>,
    instance: Instance,
    judge: judge::Guest,
    deeds: deeds::Guest,
    /// Bound on first use. Replay needs only the two above from an earlier release's core.
    proofs: Option<proofs::Guest>,
    leaves: Option<leaves::Guest>,
    rulings: Option<rulings::Guest>,
}

impl Core {
    pub(crate) fn new(pre: InstancePre<State>, wasm: Wasm) -> Self {
        Self { pre, idle: Mutex::default(), wasm }
    }

    pub fn judge(&self, case: &Case) -> Result<Judgement, Error> {
        self.call(|it| it.judge.call_judge(&mut it.store, case))
    }

    pub fn rule(
        &self,
        subject: Subject,
        case: &Case,
        asking: Option<&Asking>,
    ) -> Result<Ruling, Error> {
        self.guard(|store, rulings| rulings.call_rule(store, subject, case, asking))
    }

    pub fn conclude(
        &self,
        case: &Case,
        rulings: &[Ruling],
        is_dry_run: bool,
    ) -> Result<(Judgement, GuardDecision), Error> {
        self.guard(|store, guest| guest.call_conclude(store, case, rulings, is_dry_run))
    }

    pub fn decide(&self, reasons: &[Reason], required: Level) -> Result<Decision, Error> {
        self.call(|it| it.judge.call_decide(&mut it.store, reasons, required))
    }

    pub fn effect_of(&self, facts: EffectFacts) -> Result<Effect, Error> {
        self.call(|it| it.judge.call_effect_of(&mut it.store, facts))
    }

    pub fn caveat(&self, effect: Effect) -> Result<String, Error> {
        self.call(|it| it.judge.call_caveat(&mut it.store, effect))
    }

    pub fn codes(&self) -> Result<Vec<ReasonCode>, Error> {
        self.call(|it| it.judge.call_codes(&mut it.store))
    }

    pub fn encode(&self, deed: &Deed) -> Result<String, Error> {
        self.call(|it| it.deeds.call_encode(&mut it.store, deed))?.map_err(Error::Core)
    }

    pub fn decode(&self, leaf: &str) -> Result<Result<Deed, String>, Error> {
        self.call(|it| it.deeds.call_decode(&mut it.store, leaf))
    }

    pub fn encode_event(&self, event: &Event) -> Result<String, Error> {
        self.call(|it| it.deeds.call_encode_event(&mut it.store, event))?.map_err(Error::Core)
    }

    pub fn decode_event(&self, leaf: &str) -> Result<Result<Event, String>, Error> {
        self.call(|it| it.deeds.call_decode_event(&mut it.store, leaf))
    }

    pub fn handover(&self, index: u64, new: &str) -> Result<String, Error> {
        self.call(|it| it.deeds.call_handover(&mut it.store, index, new))
    }

    /// On an instance of its own, whose memory goes with it.
    pub fn packages(&self) -> Result<Packages, Error> {
        let bind = |Worker { mut store, instance, .. }| {
            let guest = packages::GuestIndices::new(&self.pre)?.load(&mut store, &instance)?;
            Ok(Packages { store, guest })
        };
        self.worker().and_then(bind).map_err(|error| Error::Core(chain(&error)))
    }

    pub fn verify_proof(
        &self,
        proof: &str,
        leaf: &str,
        key: Option<&str>,
    ) -> Result<Result<Checkpoint, Rejection>, Error> {
        self.prove(|store, proofs| proofs.call_verify_proof(store, proof, leaf, key))
    }

    pub fn verify_inclusion(
        &self,
        index: u64,
        size: u64,
        leaf_hash: &[u8],
        proof: &[Vec<u8>],
        root: &[u8],
    ) -> Result<bool, Error> {
        self.prove(|store, proofs| {
            proofs.call_verify_inclusion(store, index, size, leaf_hash, proof, root)
        })
    }

    pub fn verify_consistency(
        &self,
        sizes: [u64; 2],
        roots: [&[u8]; 2],
        proof: &[Vec<u8>],
    ) -> Result<bool, Error> {
        let ([old_size, new_size], [old_root, new_root]) = (sizes, roots);
        self.prove(|store, proofs| {
            proofs.call_verify_consistency(store, old_size, new_size, old_root, new_root, proof)
        })
    }

    fn guard<T>(
        &self,
        call: impl FnOnce(&mut Store<State>, &rulings::Guest) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        self.call(|Worker { store, instance, rulings, .. }| {
            let load = || rulings::GuestIndices::new(&self.pre)?.load(&mut *store, instance);
            let rulings = bound(rulings, load)?;
            call(store, rulings)
        })
    }

    fn prove<T>(
        &self,
        call: impl FnOnce(&mut Store<State>, &proofs::Guest) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        self.call(|Worker { store, instance, proofs, .. }| {
            let load = || proofs::GuestIndices::new(&self.pre)?.load(&mut *store, instance);
            let proofs = bound(proofs, load)?;
            call(store, proofs)
        })
    }

    fn call<T>(&self, call: impl FnOnce(&mut Worker) -> wasmtime::Result<T>) -> Result<T, Error> {
        let idle = || attestor_common::lock(&self.idle);
        let attempt = || {
            let reused = idle().pop();
            let mut worker = reused.map_or_else(|| self.worker(), Ok)?;
            // This fails only where fuel is not counted.
            worker.store.set_fuel(Limits::default().fuel).ok();
            let answer = call(&mut worker)?;
            idle().push(worker);
            Ok(answer)
        };
        attempt().map_err(|error| Error::Core(chain(&error)))
    }

    fn worker(&self) -> wasmtime::Result<Worker> {
        // The instance outlives any one call, and must take in all that the guests were allowed to say.
        let limits = Limits { time_ms: u64::from(u32::MAX), memory_mib: 2048, ..Limits::default() };
        let mut store = State::store(self.pre.engine(), Run { limits, ..Run::default() });
        store.set_hostcall_fuel(1 << 30);
        let instance = self.pre.instantiate(&mut store)?;
        let judge = judge::GuestIndices::new(&self.pre)?.load(&mut store, &instance)?;
        let deeds = deeds::GuestIndices::new(&self.pre)?.load(&mut store, &instance)?;
        Ok(Worker { store, instance, judge, deeds, proofs: None, leaves: None, rulings: None })
    }
}

/// Loads an export on its first use.
fn bound<G>(
    kept: &mut Option<G>,
    load: impl FnOnce() -> wasmtime::Result<G>,
) -> wasmtime::Result<&G> {
    let guest = kept.take().map_or_else(load, Ok)?;
    Ok(kept.insert(guest))
}
