//! Calls into the core's `packages` interface. The inner errors are its sentences.

use crate::Error;
use crate::api::{Check, Design, Documents, Draft, EdgeStatus, File, Gate, Replay, Scope, Waiver};
use crate::bindings::packages::Guest;
use crate::error::chain;
use crate::state::State;
use wasmtime::Store;
use wasmtime::component::ResourceAny;

type Answer<T> = Result<Result<T, String>, Error>;

pub struct Packages {
    pub(crate) store: Store<State>,
    pub(crate) guest: Guest,
}

pub struct PackageBuilder(Packages, ResourceAny);

pub struct PackageVerifier(Packages, ResourceAny);

impl Packages {
    pub fn edge_statuses(&mut self, design: &Design, case: &[File]) -> Answer<Vec<EdgeStatus>> {
        self.call(|store, guest| guest.call_standings(store, design, case))
    }

    pub fn review(&mut self, design: &Design, edge: &str, by: &str, time: &str) -> Answer<File> {
        self.call(|store, guest| guest.call_review(store, design, edge, by, time))
    }

    pub fn waive(&mut self, design: &Design, waiver: &Waiver) -> Answer<File> {
        self.call(|store, guest| guest.call_waive(store, design, waiver))
    }

    pub fn builder(
        mut self,
        design: &Design,
        case: &[File],
        scope: &Scope,
    ) -> Answer<PackageBuilder> {
        let opened =
            self.call(|store, guest| guest.builder().call_open(store, design, case, scope))?;
        Ok(opened.map(|handle| PackageBuilder(self, handle)))
    }

    pub fn verifier(
        mut self,
        folder: &str,
        documents: &Documents,
        seal: Option<&str>,
        key: Option<&str>,
    ) -> Answer<PackageVerifier> {
        let opened = self
            .call(|store, guest| guest.verifier().call_open(store, folder, documents, seal, key))?;
        Ok(opened.map(|handle| PackageVerifier(self, handle)))
    }

    fn call<T>(
        &mut self,
        call: impl FnOnce(&mut Store<State>, &Guest) -> wasmtime::Result<T>,
    ) -> Result<T, Error> {
        // The work grows with the documents, whose size is bounded. This fails only where fuel is not counted.
        self.store.set_fuel(u64::MAX).ok();
        call(&mut self.store, &self.guest).map_err(|error| Error::Core(chain(&error)))
    }
}

impl PackageBuilder {
    pub fn take(&mut self, leaf: &str) -> Answer<bool> {
        self.0.call(|store, guest| guest.builder().call_take(store, self.1, leaf))
    }

    pub fn gate(&mut self) -> Result<Gate, Error> {
        self.0.call(|store, guest| guest.builder().call_gate(store, self.1))
    }

    pub fn draft(mut self, checkpoint: &str, bundles: &[String]) -> Answer<Draft> {
        self.0.call(|store, guest| guest.builder().call_draft(store, self.1, checkpoint, bundles))
    }
}

impl PackageVerifier {
    pub fn give_case(&mut self, case: &[File]) -> Answer<()> {
        self.0.call(|store, guest| guest.verifier().call_give_case(store, self.1, case))
    }

    pub fn give_design(&mut self, design: &Design) -> Answer<()> {
        self.0.call(|store, guest| guest.verifier().call_give_design(store, self.1, design))
    }

    pub fn give_log(&mut self, note: &str) -> Result<(), Error> {
        self.0.call(|store, guest| guest.verifier().call_give_log(store, self.1, note))
    }

    pub fn feed_log(&mut self, bytes: &[u8]) -> Result<bool, Error> {
        self.0.call(|store, guest| guest.verifier().call_feed_log(store, self.1, bytes))
    }

    pub fn give_bundle(&mut self, digest: &str) -> Result<bool, Error> {
        self.0.call(|store, guest| {
            guest.verifier().call_give_bundle(store, self.1, &digest.to_owned())
        })
    }

    pub fn give_deed(
        &mut self,
        leaf: &str,
        proof: &[Vec<u8>],
        replay: &Replay,
    ) -> Result<(), Error> {
        self.0.call(|store, guest| {
            guest.verifier().call_give_deed(store, self.1, leaf, proof, replay)
        })
    }

    pub fn finish(mut self) -> Result<Vec<Check>, Error> {
        self.0.call(|store, guest| guest.verifier().call_finish(store, self.1))
    }
}
