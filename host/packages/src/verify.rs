//! `package verify`. It writes nothing, and needs nothing that it is not given.

use super::bundle::{Item, Reader};
use super::{DOCUMENTS, MAX_DOCUMENT_BYTES, SEAL, case, design};
use attestor_engine::bundled::is_released_core;
use attestor_engine::components::Components;
use attestor_engine::files::Folder;
use attestor_engine::log::Proven;
use attestor_engine::log::export::{Export, MAX_NOTE_BYTES, with_one_line_end};
use attestor_engine::log::replay::replay;
use attestor_engine::{Config, Error};
use attestor_sandbox::api::{Check, Documents, Replay};
use attestor_sandbox::{PackageVerifier, Wasm};
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// What a verifier has beside the folder. Each lets it make more of the checks.
#[derive(Default)]
pub struct Means {
    pub key: Option<String>,
    pub case: Option<PathBuf>,
    pub bundles: Vec<PathBuf>,
    /// A public export.
    pub log: Option<PathBuf>,
    pub config: Option<Config>,
}

pub struct Verified {
    pub checks: Vec<Check>,
    /// The very texts that were checked, if they were asked for.
    pub documents: Option<Documents>,
}

/// `progress` is given how many deeds have been replayed.
pub fn verify(
    path: &Path,
    means: &Means,
    keeps_documents: bool,
    mut progress: impl FnMut(u64),
) -> Result<Verified, Error> {
    let folder = Folder::open(path)?;
    if !DOCUMENTS.iter().any(|name| folder.has(name)) {
        return Err(Error::invalid(format!(
            "{} is not a package: that is a folder named by its snapshot id, with a manifest.json",
            path.display()
        )));
    }
    let [design, execution, coverage, manifest] =
        DOCUMENTS.map(|name| folder.text(name, MAX_DOCUMENT_BYTES));
    let documents = Documents {
        design: design?,
        execution: execution?,
        coverage: coverage?,
        manifest: manifest?,
    };
    let seal = folder
        .has(SEAL)
        .then(|| folder.text(SEAL, MAX_NOTE_BYTES).map(with_one_line_end))
        .transpose()?;
    let mut bundles =
        means.bundles.iter().map(|bundle| Reader::open(bundle)).collect::<Result<Vec<_>, _>>()?;
    let name = path
        .canonicalize()
        .map_err(Error::file(path))?
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned();

    let components = Components::leaving_no_trace()?;
    let mut verifier = components
        .core
        .packages()?
        .verifier(&name, &documents, seal.as_deref(), means.key.as_deref())?
        .map_err(Error::invalid)?;
    if let Some(path) = &means.case {
        verifier.give_case(&case::read(path)?)?.map_err(Error::invalid)?;
    }
    if let Some(config) = &means.config {
        verifier
            .give_design(&design::for_package(config, &documents.design)?)?
            .map_err(Error::invalid)?;
    }
    let documents = keeps_documents.then_some(documents);
    if let Some(path) = &means.log {
        let export = Export::open(path)?;
        verifier.give_log(&export.note)?;
        export.feed_deeds(|bytes| Ok(verifier.feed_log(bytes)?), |_, _| ())?;
    }
    let mut done = 0;
    for bundle in &mut bundles {
        if verifier.give_bundle(&bundle.digest()?)? {
            give_deeds(bundle, &mut verifier, &components, || {
                done += 1;
                progress(done);
            })?;
        }
    }
    Ok(Verified { checks: verifier.finish()?, documents })
}

fn give_deeds(
    bundle: &mut Reader,
    verifier: &mut PackageVerifier,
    components: &Components,
    mut count: impl FnMut(),
) -> Result<(), Error> {
    let mut store = HashMap::<String, Wasm>::new();
    while let Some(item) = bundle.next()? {
        match item {
            Item::Component(wasm) => drop(store.insert(wasm.digest().to_owned(), wasm)),
            Item::Deed { leaf, proof, evidence } => {
                let replayed = match components.core.decode(&leaf)? {
                    Err(why) => Replay::Differs(why),
                    Ok(deed) if !is_released_core(&deed.core_digest) => Replay::UnreleasedCore,
                    Ok(deed) => match replay(
                        &store,
                        components,
                        Proven { deed, leaf: String::new(), evidence, proof: None },
                    ) {
                        Ok(it) if it.pruned => Replay::Pruned,
                        Ok(it) => it.divergence.map_or(Replay::Same, Replay::Differs),
                        Err(error) => Replay::Differs(error.to_string()),
                    },
                };
                verifier.give_deed(&leaf, &proof, &replayed)?;
                count();
            }
        }
    }
    Ok(())
}
