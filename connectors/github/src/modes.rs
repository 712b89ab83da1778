//! Whether a commit kept the mode of each file that it wrote. `push_files` makes every file a plain one.

use crate::repo::Repo;
use attestor_sdk::intent::Comparison;
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Gap, Host, shorten};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

const PLAIN: &str = "100644";

/// For more files, one read of the whole tree costs less than one for each folder.
const MAX_WALKED: usize = 16;

pub fn compare(
    repo: &Repo,
    paths: &[&str],
    [parent, commit]: [&str; 2],
    comparison: &mut Comparison,
    host: &mut dyn Host,
) -> Result<(), Gap> {
    let query = if paths.len() > MAX_WALKED { "?recursive=1" } else { "" };
    let mut trees = Trees { repo, query, read: BTreeMap::new() };
    for path in paths {
        let Some(old) = trees.mode(parent, path, host)?.filter(|it| it != PLAIN) else { continue };
        if let Some(new) = trees.mode(commit, path, host)?.filter(|it| *it != old) {
            let name = format!("mode of {:?}", shorten(path, 200));
            comparison.exact(&name, &Value::String(old), Some(&Value::String(new)));
        }
    }
    Ok(())
}

struct Trees<'a> {
    repo: &'a Repo<'a>,
    query: &'static str,
    read: BTreeMap<String, Value>,
}

impl Trees<'_> {
    /// `None` if nothing is at `path` below the commit or tree `sha`.
    fn mode(&mut self, sha: &str, path: &str, host: &mut dyn Host) -> Result<Option<String>, Gap> {
        let tree = match self.read.entry(sha.to_owned()) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                let address = format!("/git/trees/{}{}", encode(sha), self.query);
                place.insert(self.repo.get(host, &address)?.ok_or_else(|| self.repo.unseen())?)
            }
        };
        let entry = |name| tree.items("tree").iter().find(|it| it.text("path") == Some(name));
        let is_cut = tree.get("truncated") == Some(&Value::Bool(true));
        if let Some(file) = entry(path) {
            return Ok(file.text("mode").map(str::to_owned));
        }
        let below = path.split_once('/').filter(|_| is_cut || self.query.is_empty()).and_then(
            |(name, rest)| {
                let folder = entry(name).filter(|it| it.text("type") == Some("tree"))?;
                Some((folder.text("sha")?.to_owned(), rest))
            },
        );
        match below {
            Some((folder, rest)) => self.mode(&folder, rest, host),
            None if is_cut => {
                Err(Gap::new("list_too_long", format!("The tree of {} was cut off.", self.repo)))
            }
            None => Ok(None),
        }
    }
}
