//! The way from bytes to a component that is ready to instantiate.

use crate::bindings;
use crate::compile_cache::Cache;
use crate::error::chain;
use crate::state::State;
use crate::{Check, Connector, Core, Error, compile_cache, engine, wasi};
use sha2::{Digest, Sha256};
use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::Arc;
use wasmtime::Engine;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};

pub fn sha256_hex(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// A component's bytes, and the digest that deeds know it by.
#[derive(Clone)]
pub struct Wasm(Arc<(Cow<'static, [u8]>, String)>);

impl Wasm {
    pub fn new(bytes: impl Into<Cow<'static, [u8]>>) -> Self {
        let bytes = bytes.into();
        let digest = sha256_hex(&bytes);
        Self(Arc::new((bytes, digest)))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0.0
    }

    pub fn digest(&self) -> &str {
        &self.0.1
    }
}

/// Loads components.
pub struct Sandbox {
    metered: Engine,
    unmetered: Engine,
    cache: Option<Cache>,
}

impl Sandbox {
    /// Compiled code is kept in the folder `cache`, if one is given.
    pub fn new(cache: Option<PathBuf>) -> Result<Self, Error> {
        Ok(Self {
            metered: engine::metered()?,
            unmetered: engine::unmetered()?,
            cache: cache.map(|folder| Cache { folder, is_writable: true }),
        })
    }

    /// Uses what the cache holds, and adds nothing to it.
    pub fn writing_nothing(mut self) -> Self {
        self.cache.iter_mut().for_each(|cache| cache.is_writable = false);
        self
    }

    /// Loads a core that the caller vouches for.
    pub fn core(&self, wasm: Wasm) -> Result<Core, Error> {
        self.core_in(&self.unmetered, wasm)
    }

    /// Loads a core that came out of a ledger, under the caps of any other guest.
    pub fn recorded_core(&self, wasm: Wasm) -> Result<Core, Error> {
        self.core_in(&self.metered, wasm)
    }

    pub fn connector(&self, wasm: Wasm) -> Result<Connector, Error> {
        Connector::new(self.plugin(&wasm, "connector", "observer")?, wasm)
    }

    pub fn check(&self, wasm: Wasm) -> Result<Check, Error> {
        Check::new(self.plugin(&wasm, "check", "reviewer")?, wasm)
    }

    /// The linker is empty, so a core that imports anything does not load.
    fn core_in(&self, engine: &Engine, wasm: Wasm) -> Result<Core, Error> {
        let component = self.compile(engine, &wasm, "core", "judge")?;
        Ok(Core::new(Linker::new(engine).instantiate_pre(&component).map_err(link_error)?, wasm))
    }

    fn plugin(
        &self,
        wasm: &Wasm,
        kind: &'static str,
        interface: &'static str,
    ) -> Result<InstancePre<State>, Error> {
        let component = self.compile(&self.metered, wasm, kind, interface)?;
        let link = || {
            let mut linker = Linker::new(&self.metered);
            bindings::All::add_to_linker::<_, HasSelf<_>>(&mut linker, |state| state)?;
            if component
                .component_type()
                .imports(&self.metered)
                .any(|(name, _)| name.starts_with("wasi:"))
            {
                wasi::add_to_linker(&mut linker)?;
            }
            linker.instantiate_pre(&component)
        };
        link().map_err(link_error)
    }

    fn compile(
        &self,
        engine: &Engine,
        wasm: &Wasm,
        wanted: &'static str,
        interface: &'static str,
    ) -> Result<Component, Error> {
        let component = compile_cache::compile(engine, wasm, self.cache.as_ref())
            .map_err(|error| Error::NotAComponent(chain(&error)))?;
        let prefix = format!("attestor:api/{interface}@");
        let exported = component.component_type();
        let version = exported.exports(engine).find_map(|(name, _)| name.strip_prefix(&prefix));
        let found = version.ok_or(Error::WrongKind { wanted, interface })?;
        let series = |version: &str| version.rsplit_once('.').map(|(series, _)| series.to_owned());
        if series(found) != series(bindings::VERSION) {
            return Err(Error::WrongVersion { found: found.to_owned() });
        }
        Ok(component)
    }
}

pub(crate) fn link_error(error: wasmtime::Error) -> Error {
    Error::Link(chain(&error))
}
