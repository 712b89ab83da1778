//! How a configuration names a component.

use super::target::limits;
use super::{no_such, settings};
use crate::bundled::BUNDLED_CONNECTORS;
use attestor_json::{FieldError, Fields};
use attestor_sandbox::Limits;
use std::path::PathBuf;

#[derive(Clone)]
pub enum Plugin {
    Bundled { name: &'static str, wasm: &'static [u8] },
    File { path: PathBuf, sha256: Option<String> },
}

impl Plugin {
    /// A bundled connector's name, or a file.
    pub(super) fn connector(fields: &Fields) -> Result<Option<Self>, FieldError> {
        let Some(name) = fields.text("connector")? else {
            return Ok(None);
        };
        if name.contains(['.', '/', '\\']) {
            return Self::file(fields, name).map(Some);
        }
        if fields.get("sha256").is_some() {
            return Err(fields.error("sha256", "only a connector that is a file takes `sha256`"));
        }
        let names = || BUNDLED_CONNECTORS.iter().map(|(name, _)| *name);
        match BUNDLED_CONNECTORS
            .iter()
            .find(|(bundled, _)| bundled.eq_ignore_ascii_case(name.trim()))
        {
            Some((name, wasm)) => Ok(Some(Self::Bundled { name, wasm })),
            None => {
                let (missing, names) =
                    (no_such("connector", name, names()), names().collect::<Vec<_>>().join(", "));
                Err(fields.error(
                    "connector",
                    format!("{missing} (give a path to a .wasm file, or one of: {names})"),
                ))
            }
        }
    }

    fn file(fields: &Fields, path: &str) -> Result<Self, FieldError> {
        let sha256 = fields
            .text("sha256")?
            .map(|pin| pin.trim().trim_start_matches("sha256:").to_ascii_lowercase());
        Ok(Self::File { path: path.into(), sha256 })
    }
}

/// `[checks.NAME]`.
#[derive(Clone)]
pub struct CheckConfig {
    pub plugin: Plugin,
    pub with: Option<String>,
    /// In place of the target's.
    pub limits: Option<Limits>,
}

impl CheckConfig {
    pub(super) fn read(fields: Fields) -> Result<Self, FieldError> {
        let fields = fields.only(&["path", "sha256", "with", "limits"])?;
        let plugin = Plugin::file(&fields, fields.required("path", fields.text("path")?)?)?;
        let limits = fields.object("limits")?.map(limits).transpose()?;
        Ok(Self { plugin, with: settings(&fields)?, limits })
    }
}
