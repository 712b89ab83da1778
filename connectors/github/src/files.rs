//! A commit that writes or deletes files. The record is the branch, and files are compared by hash.

use crate::fields::{Fields, argument, not_comparable, only, tidy};
use crate::modes;
use crate::output;
use crate::repo::{Repo, encode_path, unreadable};
use attestor_sdk::intent::{Comparison, Intent, Kind, Record};
use attestor_sdk::json::Value;
use attestor_sdk::read::encode;
use attestor_sdk::{Call, Gap, Host, REDACTED, shorten};
use sha1::{Digest, Sha1};
use std::collections::BTreeMap;

/// More files are looked up in the whole tree, which is one exchange but may be megabytes.
const MAX_SINGLE_READS: usize = 16;

const ABSENT: &str = "absent";

pub struct Files<'a> {
    repo: Repo<'a>,
    call: &'a Call,
    branch: &'a str,
    /// `None` for a file to delete.
    contents: BTreeMap<&'a str, Option<&'a str>>,
    known: &'static [&'static str],
}

impl<'a> Files<'a> {
    pub fn write_one(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        // `sha` is only a precondition.
        Self::new(repo, call, [written(&call.arguments)], &["branch", "path", "content", "sha"])
    }

    pub fn push(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        let files = call.arguments.get("files")?.as_array()?;
        Self::new(repo, call, files.iter().map(written), &["branch", "files"])
    }

    pub fn delete_one(repo: Repo<'a>, call: &'a Call) -> Option<Self> {
        Self::new(repo, call, [Some((path(&call.arguments)?, None))], &["branch", "path"])
    }

    fn new(
        repo: Repo<'a>,
        call: &'a Call,
        files: impl IntoIterator<Item = Option<(&'a str, Option<&'a str>)>>,
        known: &'static [&'static str],
    ) -> Option<Self> {
        let contents = files.into_iter().collect::<Option<_>>()?;
        Some(Self { repo, call, branch: argument(&call.arguments, "branch")?, contents, known })
    }

    /// What each path holds at a commit, in the form of [`blob`].
    fn stored(&self, commit: &str, host: &mut dyn Host) -> Result<Vec<String>, Gap> {
        let commit = encode(commit);
        if self.contents.len() <= MAX_SINGLE_READS {
            let read = |path: &&str| {
                let path = format!("/contents/{}?ref={commit}", encode_path(path));
                describe(self.repo.get(host, &path)?.as_ref())
            };
            return self.contents.keys().map(read).collect();
        }
        let tree = self.repo.get(host, &format!("/git/trees/{commit}?recursive=1"))?;
        let tree = tree.ok_or_else(|| self.repo.unseen())?;
        let entries: BTreeMap<_, _> =
            tree.items("tree").iter().filter_map(|it| Some((it.text("path")?, it))).collect();
        let look_up = |path| match entries.get(path).copied() {
            None if tree.get("truncated") != Some(&Value::Bool(false)) => {
                Err(Gap::new("list_too_long", format!("The tree of {} was cut off.", self.repo)))
            }
            entry => describe(entry),
        };
        self.contents.keys().map(look_up).collect()
    }

    fn compare_commit(
        &self,
        named: Option<&str>,
        tip: &str,
        sent: Option<&str>,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let sha = named.unwrap_or(tip);
        let commit = self.repo.commit(host, sha)?;
        if let Some(sent) = sent {
            let is_same = commit.text("message").is_some_and(|it| tidy(it) == tidy(sent));
            if !is_same && named.is_none() {
                comparison.gap(not_comparable(
                    "The files are as the call gave them, but its commit was not found on the branch.",
                ));
                return Ok(());
            }
            comparison.field("message", &sent.into(), commit.get("message"), is_same);
        }
        // The other tools leave a file's mode to GitHub, which keeps it.
        let parent = commit.at(&["parents", "0", "sha"]).and_then(Value::as_str);
        match parent.filter(|_| self.call.action.verb == "push_files") {
            Some(parent) => {
                let paths = Vec::from_iter(self.contents.keys().copied());
                modes::compare(&self.repo, &paths, [parent, sha], comparison, host)
            }
            None => Ok(()),
        }
    }
}

impl Intent for Files<'_> {
    fn kind(&self) -> Kind {
        Kind::Update
    }

    fn subject(&self) -> String {
        format!("Branch {:?} of {}", shorten(self.branch, 100), self.repo)
    }

    fn locator(&self) -> Option<String> {
        Some(self.repo.locator(format_args!("heads/{}", self.branch)))
    }

    /// Not the branch itself, which every commit writes to.
    fn locators(&self) -> Vec<String> {
        let of_file = |path| self.repo.locator(format_args!("heads/{}:{path}", self.branch));
        self.contents.keys().map(of_file).collect()
    }

    fn read(&self, host: &mut dyn Host) -> Result<Option<Record>, Gap> {
        match (self.repo.branch(host, self.branch)?, self.branch.strip_prefix("refs/heads/")) {
            (None, Some(short)) => self.repo.branch(host, short),
            (found, _) => Ok(found),
        }
    }

    fn compare(
        &self,
        record: &Record,
        comparison: &mut Comparison,
        host: &mut dyn Host,
    ) -> Result<(), Gap> {
        let (arguments, tip) = (&self.call.arguments, record.id.as_str());
        if arguments.get("allow_symlink_write") == Some(&Value::Bool(true)) {
            return Err(not_comparable(
                "A read of a symbolic link may show the file it points to.",
            ));
        }
        if self.contents.values().flatten().any(|it| it.contains(REDACTED)) {
            return Err(not_comparable("A file holds a credential, which was scrubbed."));
        }
        let named = match output::commit(self.call) {
            Some(commit) if self.repo.reaches(host, tip, commit)? => Some(commit),
            _ => None,
        };
        let sent: Vec<_> =
            self.contents.values().map(|it| it.map_or(ABSENT.into(), blob)).collect();
        let stored = self.stored(tip, host)?;
        if let Some(commit) = named.filter(|it| *it != tip && stored != sent)
            && self.stored(commit, host)? == sent
        {
            let message =
                format!("Commit {commit} has what the call gave, but a later one changed it.");
            return Err(Gap::new("changed_since", message));
        }
        for ((path, sent), stored) in self.contents.keys().zip(&sent).zip(&stored) {
            let name = format!("content of {:?}", shorten(path, 200));
            comparison.exact(&name, &sent.as_str().into(), Some(&stored.as_str().into()));
        }
        for file in arguments.items("files") {
            only(comparison, file, &["path", "content"]);
        }
        let mut fields = Fields::new(arguments, &record.value, comparison, self.known);
        fields.take("allow_symlink_write", Value::as_bool);
        let message = fields.take_text("message");
        // A commit that wrote the wrong thing is still a change, which its message shows.
        if stored == sent || named.is_some() {
            self.compare_commit(named, tip, message, fields.comparison, host)?;
        }
        fields.finish();
        Ok(())
    }

    fn sees_container(&self, host: &mut dyn Host) -> Result<bool, Gap> {
        self.repo.shows_no_branch(host, self.branch, self.call)
    }
}

fn path(file: &Value) -> Option<&str> {
    Some(argument(file, "path")?.trim_start_matches('/'))
}

fn written(file: &Value) -> Option<(&str, Option<&str>)> {
    Some((path(file)?, Some(file.text("content")?)))
}

/// Git's name for a file with this content.
pub fn blob(content: &str) -> String {
    let hash = Sha1::new().chain_update(format!("blob {}\0", content.len())).chain_update(content);
    format!("blob {}", hex::encode(hash.finalize()))
}

/// Takes an answer of the contents API, or an entry of a tree.
fn describe(entry: Option<&Value>) -> Result<String, Gap> {
    let Some(entry) = entry else {
        return Ok(ABSENT.to_owned());
    };
    match (entry.text("type"), entry.text("sha")) {
        (Some("file" | "blob"), Some(sha)) if sha.len() == 40 => Ok(format!("blob {sha}")),
        (Some(kind @ ("tree" | "commit" | "symlink" | "submodule")), _) => Ok(format!("a {kind}")),
        _ if entry.as_array().is_some() => Ok("a tree".to_owned()),
        _ => Err(unreadable("a file with a SHA-1 hash")),
    }
}
