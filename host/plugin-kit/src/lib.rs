//! For authors of connectors and checks: what a component says of itself, and its tests.

mod case;
mod conformance;
mod exchanges;
mod script;
mod trial;

pub use trial::{Outcome, Status, Trial};

use attestor_capabilities::Capabilities;
use attestor_common::text::saved_like;
use attestor_engine::bundled::BUNDLED_CONNECTORS;
use attestor_engine::components::Components;
use attestor_engine::config::Plugin;
use attestor_engine::files::replace;
use attestor_engine::plugins::read_component;
use attestor_engine::{Config, Error};
use attestor_sandbox::api::Description;
use attestor_sandbox::{Error as SandboxError, Wasm};
use std::path::{Path, PathBuf};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Connector,
    Check,
}

impl Kind {
    /// Also the name of its WIT world.
    pub fn name(self) -> &'static str {
        match self {
            Self::Connector => "connector",
            Self::Check => "check",
        }
    }
}

pub struct Inspection {
    pub kind: Kind,
    pub digest: String,
    pub description: Description,
    /// Each capability that it wants, with the line that grants it if one is needed.
    pub grants: Vec<(String, Option<String>)>,
}

/// `file` may also be the name of a bundled connector.
pub fn inspect(file: &Path) -> Result<Inspection, Error> {
    let refuse = |why: String| Error::invalid(format!("{}: {why}", file.display()));
    let wasm = match BUNDLED_CONNECTORS.iter().find(|(name, _)| file == Path::new(name)) {
        Some((_, bytes)) => Wasm::new(*bytes),
        None => read_component(file).map_err(|error| refuse(error.to_string()))?,
    };
    let components = Components::new()?;
    let described = match components.connector(&wasm) {
        Err(SandboxError::WrongKind { .. }) => {
            components.check(&wasm).map(|check| (Kind::Check, check.description.clone()))
        }
        loaded => loaded.map(|connector| (Kind::Connector, connector.description.clone())),
    };
    let (kind, description) = described.map_err(|error| match error {
        SandboxError::WrongKind { .. } => {
            refuse("it is neither a connector nor a check".to_owned())
        }
        other => refuse(other.to_string()),
    })?;
    let all = Capabilities::default();
    let grants = description
        .capabilities
        .iter()
        .map(|name| (name.clone(), all.named(name).map(|unit| unit.granting_line(&description))))
        .collect();
    Ok(Inspection { kind, digest: wasm.digest().to_owned(), description, grants })
}

/// The component that a project builds, as its configuration names it.
pub struct Product {
    pub kind: Kind,
    pub file: PathBuf,
    /// The keys that lead to its table.
    table: [String; 2],
}

impl Product {
    /// The same as [`of`](Self::of), once its file is there.
    pub fn built(config: &Config) -> Result<Self, Error> {
        let product = Self::of(config)?;
        if !product.file.exists() {
            let message =
                format!("there is no {} yet; run `attestor plugin build`", product.file.display());
            return Err(Error::invalid(message));
        }
        Ok(product)
    }

    /// The only component file in the configuration, or else the one that is named after the folder.
    pub fn of(config: &Config) -> Result<Self, Error> {
        let targets = config.targets.iter().filter_map(|(name, target)| {
            Some((Kind::Connector, "targets", name, target.connector.as_ref()?))
        });
        let checks =
            config.checks.iter().map(|(name, check)| (Kind::Check, "checks", name, &check.plugin));
        let mut all: Vec<_> = targets
            .chain(checks)
            .filter_map(|(kind, table, name, plugin)| match plugin {
                Plugin::File { path, .. } => Some(Self {
                    kind,
                    file: config.source.beside(path),
                    table: [table.to_owned(), name.clone()],
                }),
                Plugin::Bundled { .. } => None,
            })
            .collect();
        let folder = config.source.beside(".").canonicalize().unwrap_or_default();
        if all.len() > 1 {
            all.retain(|product| product.file.file_stem() == folder.file_name());
        }
        all.into_iter().next().ok_or_else(|| Error::config("this is no plugin's folder: attestor.toml should name its .wasm file; `attestor plugin new` makes one"))
    }

    /// Writes `digest` into the configuration's file, and leaves the rest as it was saved.
    pub fn pin(&self, config: &Config, digest: &str) -> Result<(), Error> {
        let [table, name] = &self.table;
        let (path, mut text) =
            ([table, name, "sha256"].map(str::to_owned), config.source.text.clone());
        let span = config.source.span_of(&path).filter(|_| config.source.has(&path));
        let span = span.ok_or_else(|| {
            config.source.refuse(&[table, name], "add `sha256 = \"\"`, which the build fills in")
        })?;
        text.replace_range(span, &format!("\"{digest}\""));
        let file = &config.source.file;
        let saved = std::fs::read(file).and_then(|old| saved_like(&old, &text));
        replace(file, &saved.map_err(Error::file(file))?)
    }
}
