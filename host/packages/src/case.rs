//! The case folder.

use super::design;
use attestor_engine::components::Components;
use attestor_engine::files::Folder;
use attestor_engine::time::{self, Day};
use attestor_engine::{Config, Error};
use attestor_sandbox::api::{EdgeStatus, File, Waiver};
use std::path::{Path, PathBuf};

const MAX_FILE_BYTES: u64 = 1 << 20;

/// A waiver as a person gives it. Times are dates, or times with an offset.
pub struct Waiving {
    pub by: String,
    pub reason: String,
    /// May also be a length of time.
    pub expires: String,
    pub rule: Option<String>,
    pub action: Option<String>,
    pub codes: Vec<String>,
    pub since: Option<String>,
    pub until: Option<String>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<File>, Error> {
    let (folder, mut files) = (Folder::open(path)?, Vec::new());
    for below in ["reviews", "waivers"] {
        // Editors and file managers leave files of their own.
        for name in folder
            .list(below)?
            .iter()
            .filter(|name| name.ends_with(".json") && !name.starts_with('.'))
        {
            let name = format!("{below}/{name}");
            files.push(File { text: folder.text(&name, MAX_FILE_BYTES)?, name });
        }
    }
    Ok(files)
}

/// The configuration's own, which may not be there yet.
pub(crate) fn of(config: &Config) -> Result<Vec<File>, Error> {
    let path = config.source.beside("case");
    if path.symlink_metadata().is_ok() { read(&path) } else { Ok(Vec::new()) }
}

pub fn edge_statuses(config: &Config) -> Result<Vec<EdgeStatus>, Error> {
    Components::new()?
        .core
        .packages()?
        .edge_statuses(&design::of(config)?, &of(config)?)?
        .map_err(Error::invalid)
}

/// Records a review of each edge as it is now.
pub fn affirm(config: &Config, edges: &[&str], by: &str) -> Result<Vec<PathBuf>, Error> {
    let (mut packages, design, time) =
        (Components::new()?.core.packages()?, design::of(config)?, time::now());
    let files = edges
        .iter()
        .map(|edge| packages.review(&design, edge, by.trim(), &time)?.map_err(Error::invalid));
    files.collect::<Result<Vec<_>, _>>()?.iter().map(|file| write(config, file)).collect()
}

pub fn waive(config: &Config, waiving: Waiving) -> Result<PathBuf, Error> {
    let Waiving { by, reason, expires, rule, action, codes, since, until } = waiving;
    if !config.approvers.contains(&by) {
        let all = attestor_json::Value::Array(
            config.approvers.iter().chain([&by]).map(|name| name.as_str().into()).collect(),
        );
        let why = format!(
            "`{by}` is not an approver. If that name should be one, put this at the top of {}:",
            config.source.file.display()
        );
        return Err(Error::invalid(why).with_lines(format!("approvers = {all}")));
    }
    let bound = |text: Option<String>, day| text.map(|text| time::parse(&text, day)).transpose();
    let (since, until) = (bound(since, Day::Start)?, bound(until, Day::End)?);
    let waiver = Waiver {
        by,
        reason,
        time: time::now(),
        expires: time::parse_deadline(&expires)?,
        rule,
        action,
        codes,
        since,
        until,
    };
    write(
        config,
        &Components::new()?
            .core
            .packages()?
            .waive(&design::of(config)?, &waiver)?
            .map_err(Error::invalid)?,
    )
}

fn write(config: &Config, File { name, text }: &File) -> Result<PathBuf, Error> {
    let path = config.source.beside("case").join(name);
    let folder = path.parent().unwrap_or(&path);
    std::fs::create_dir_all(folder).map_err(Error::file(folder))?;
    attestor_engine::files::replace(&path, text.as_bytes())?;
    Ok(path)
}
