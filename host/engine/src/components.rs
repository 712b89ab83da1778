//! The bundled components, and every component that this process has loaded, by digest.

use crate::evidence::Evidence;
use crate::{Error, user_folders};
use attestor_ledger::View;
use attestor_sandbox::{Check, Connector, Core, Sandbox, Wasm};
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, LazyLock, Mutex};

pub(crate) const BUNDLED_CONNECTORS: &[(&str, &[u8])] = &[
    ("github", include_bytes!("../components/github.wasm")),
    ("notion", include_bytes!("../components/notion.wasm")),
    ("postgres", include_bytes!("../components/postgres.wasm")),
    ("rest", include_bytes!("../components/rest.wasm")),
    ("slack", include_bytes!("../components/slack.wasm")),
    ("stripe", include_bytes!("../components/stripe.wasm")),
];

pub(crate) const CORE_BYTES: &[u8] = include_bytes!("../components/core.wasm");

static CORE: LazyLock<Wasm> = LazyLock::new(|| Wasm::new(CORE_BYTES));
pub(crate) static SCHEMA: LazyLock<Wasm> =
    LazyLock::new(|| Wasm::new(include_bytes!("../components/schema.wasm").as_slice()));

/// The components of every release, as `sha256sum` lists them.
const RELEASED: &str = include_str!("../components/released");

/// Where recorded components are kept, by digest.
pub(crate) trait Shelf {
    fn take_down(&self, digest: &str) -> Result<Option<Wasm>, Error>;
}

impl Shelf for View<'_> {
    fn take_down(&self, digest: &str) -> Result<Option<Wasm>, Error> {
        Ok(self.component(digest)?.map(Wasm::new))
    }
}

impl Shelf for HashMap<String, Wasm> {
    fn take_down(&self, digest: &str) -> Result<Option<Wasm>, Error> {
        Ok(self.get(digest).cloned())
    }
}

/// Whether a release shipped the component `name` with this digest.
pub(crate) fn was_released(name: &str, digest: &str) -> bool {
    let file = format!("{name}.wasm");
    RELEASED.lines().any(|line| line.split_whitespace().eq([digest, &file]))
}

pub(crate) fn is_released_core(digest: &str) -> bool {
    digest == CORE.digest() || was_released("core", digest)
}

type Loaded<T> = HashMap<String, Arc<T>>;

#[derive(Clone)]
pub(crate) struct Components {
    sandbox: Arc<Sandbox>,
    /// This release's.
    pub core: Arc<Core>,
    cores: Loaded<Core>,
    connectors: Loaded<Connector>,
    checks: Loaded<Check>,
    /// Shared by all copies, so that it is compiled once.
    validator: Arc<Mutex<Option<Arc<Connector>>>>,
}

/// The components that one piece of evidence names, in its order.
#[derive(Clone, Default)]
pub(crate) struct Panel {
    pub connector: Option<Arc<Connector>>,
    pub observer: Option<Arc<Connector>>,
    pub schema: Option<Arc<Connector>>,
    pub checks: Vec<Arc<Check>>,
}

impl Panel {
    pub fn wasm(&self) -> impl Iterator<Item = &Wasm> {
        let connectors =
            self.connector.iter().chain(&self.observer).chain(&self.schema).map(|it| &it.wasm);
        connectors.chain(self.checks.iter().map(|it| &it.wasm))
    }
}

impl Components {
    pub fn new() -> Result<Self, Error> {
        Self::in_sandbox(Sandbox::new(user_folders::compiled_components())?)
    }

    /// For a command that must write nothing, not even to the compile cache.
    pub fn leaving_no_trace() -> Result<Self, Error> {
        Self::in_sandbox(Sandbox::new(user_folders::compiled_components())?.writing_nothing())
    }

    fn in_sandbox(sandbox: Sandbox) -> Result<Self, Error> {
        let core = Arc::new(sandbox.core(CORE.clone())?);
        let cores = HashMap::from([(CORE.digest().to_owned(), Arc::clone(&core))]);
        Ok(Self {
            sandbox: Arc::new(sandbox),
            core,
            cores,
            connectors: HashMap::new(),
            checks: HashMap::new(),
            validator: Arc::default(),
        })
    }

    pub fn connector(&mut self, wasm: &Wasm) -> Result<Arc<Connector>, attestor_sandbox::Error> {
        once(&mut self.connectors, wasm.digest(), || self.sandbox.connector(wasm.clone()))
    }

    /// The schema validator is large, so it is loaded only once it is needed.
    pub fn validator(&self) -> Result<Arc<Connector>, attestor_sandbox::Error> {
        let mut loaded = attestor_sandbox::lock(&self.validator);
        let load = || self.sandbox.connector(SCHEMA.clone()).map(Arc::new);
        let validator = loaded.take().map_or_else(load, Ok)?;
        Ok(Arc::clone(loaded.insert(validator)))
    }

    pub fn check(&mut self, wasm: &Wasm) -> Result<Arc<Check>, attestor_sandbox::Error> {
        once(&mut self.checks, wasm.digest(), || self.sandbox.check(wasm.clone()))
    }

    pub fn recorded_core(&mut self, shelf: &impl Shelf, digest: &str) -> Result<Arc<Core>, Error> {
        once(&mut self.cores, digest, || Ok(self.sandbox.recorded_core(kept(shelf, digest)?)?))
    }

    pub fn recorded_panel(
        &mut self,
        shelf: &impl Shelf,
        evidence: &Evidence,
    ) -> Result<Panel, Error> {
        let Self { sandbox, connectors, checks, .. } = self;
        let mut connector = |digest: &str| {
            once(connectors, digest, || Ok::<_, Error>(sandbox.connector(kept(shelf, digest)?)?))
        };
        let mut check = |digest: &str| {
            once(checks, digest, || Ok::<_, Error>(sandbox.check(kept(shelf, digest)?)?))
        };
        Ok(Panel {
            connector: evidence.connector.as_ref().map(|it| connector(&it.digest)).transpose()?,
            observer: evidence.observer.as_ref().map(|it| connector(&it.digest)).transpose()?,
            schema: evidence.schema.as_ref().map(|it| connector(&it.digest)).transpose()?,
            checks: evidence.checks.iter().map(|it| check(&it.digest)).collect::<Result<_, _>>()?,
        })
    }
}

fn once<T, E>(
    loaded: &mut Loaded<T>,
    digest: &str,
    load: impl FnOnce() -> Result<T, E>,
) -> Result<Arc<T>, E> {
    Ok(Arc::clone(match loaded.entry(digest.to_owned()) {
        Entry::Occupied(entry) => entry.into_mut(),
        Entry::Vacant(entry) => entry.insert(Arc::new(load()?)),
    }))
}

pub(crate) fn kept(shelf: &impl Shelf, digest: &str) -> Result<Wasm, Error> {
    let wasm = shelf.take_down(digest)?.filter(|wasm| wasm.digest() == digest);
    wasm.ok_or_else(|| {
        Error::altered(format!(
            "the recorded copy of the component {digest} is missing or was changed"
        ))
    })
}
