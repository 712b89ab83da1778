//! What is at a request's paths, and whether that is what it asked for.

use crate::request::{Edit, Operation, Request};
use crate::tree::Tree;
use attestor_sdk::json::Value;
use attestor_sdk::{Difference, Entry, Gap, Host, REDACTED, shorten};
use sha2::{Digest, Sha256};
use std::fmt;

const NOTHING: &str = "nothing";

pub struct Look<'a> {
    request: &'a Request,
    pub paths: Vec<String>,
    entries: Vec<Option<Entry>>,
    /// For each path of a move that is a folder.
    trees: Vec<Option<Tree>>,
}

/// Only digests, since a file may be larger than what a before-look can hand on.
pub struct Before {
    /// What was at each path.
    was: Vec<String>,
    /// What an append or an edit should make of that. Empty if an edit has no exact match.
    wanted: Vec<String>,
}

impl Before {
    pub fn to_json(&self) -> Value {
        let list =
            |texts: &[String]| Value::Array(texts.iter().map(|it| it.as_str().into()).collect());
        Value::object([("was", list(&self.was)), ("wanted", list(&self.wanted))])
    }

    pub fn parse(value: &Value) -> Option<Self> {
        let list =
            |key| value.items(key).iter().filter_map(Value::as_str).map(str::to_owned).collect();
        value.as_object().map(|_| Self { was: list("was"), wanted: list("wanted") })
    }
}

fn of_file(bytes: impl AsRef<[u8]>) -> String {
    format!("file {}", hex::encode(Sha256::digest(bytes)))
}

fn not_comparable(why: &str) -> Gap {
    Gap::new("not_comparable", why)
}

pub fn no_before_look() -> Gap {
    Gap::new("no_before_look", "The file was not seen before the call.")
}

impl<'a> Look<'a> {
    pub fn at(request: &'a Request, paths: Vec<String>, host: &mut dyn Host) -> Result<Self, Gap> {
        let entries: Vec<_> = paths.iter().map(|path| host.read(path)).collect::<Result<_, _>>()?;
        let tree = |(path, entry): (&String, &Option<Entry>)| match (request.operation, entry) {
            (Operation::Move, Some(Entry::Folder(names))) => Some(Tree::read(path, names, host)),
            _ => None,
        };
        let trees = paths.iter().zip(&entries).map(tree).collect();
        Ok(Self { request, paths, entries, trees })
    }

    pub fn missing(&self) -> impl Iterator<Item = &String> {
        self.paths.iter().zip(&self.entries).filter(|(_, entry)| entry.is_none()).map(|it| it.0)
    }

    /// Of the last path, which is the one that is written.
    fn file(&self) -> Option<&[u8]> {
        match self.entries.last()? {
            Some(Entry::File(bytes)) => Some(bytes),
            _ => None,
        }
    }

    fn digests(&self) -> Vec<String> {
        let digest = |(entry, tree): (&Option<Entry>, &Option<Tree>)| match entry {
            None => NOTHING.to_owned(),
            Some(Entry::File(bytes)) => of_file(bytes),
            Some(Entry::Folder(names)) if self.paths.len() > 1 => {
                let inside = tree.as_ref().map(|it| it.digest.clone());
                format!("folder {}", inside.unwrap_or_else(|| of_file(names.join("/"))))
            }
            // Anyone may add a name to a folder.
            Some(Entry::Folder(_)) => "folder".to_owned(),
        };
        self.entries.iter().zip(&self.trees).map(digest).collect()
    }

    pub fn before(&self) -> Before {
        let Request { operation, content, edits, .. } = self.request;
        let wanted = match (operation, self.file().map(str::from_utf8)) {
            (Operation::Append, _) => {
                vec![of_file([self.file().unwrap_or_default(), content.as_bytes()].concat())]
            }
            (Operation::Edit, Some(Ok(text))) => {
                let is_of_line_ends = edits.iter().any(|it| {
                    it.old != it.new && it.old.replace('\r', "") == it.new.replace('\r', "")
                });
                let mut ways: Vec<fn(&str) -> String> = vec![str::to_owned];
                if !is_of_line_ends && self.request.is_official_edit {
                    ways.push(with_lf);
                }
                // A tool may write an edit with the line ends that the file has.
                if !is_of_line_ends && text.contains('\n') && with_crlf(text) == text {
                    ways.push(with_crlf);
                }
                ways.into_iter().filter_map(|way| edited(text, edits, way)).map(of_file).collect()
            }
            _ => Vec::new(),
        };
        Before { was: self.digests(), wanted }
    }

    pub fn differs_from(&self, before: &Before) -> bool {
        self.digests() != before.was
    }

    pub fn is_intended(&self, before: Option<&Before>, has_failed: bool) -> Result<bool, Gap> {
        let (now, content) = (self.digests(), self.request.content.as_bytes());
        let is_wanted = |before: &Before| now.iter().all(|it| before.wanted.contains(it));
        match (self.request.operation, self.entries.as_slice()) {
            (Operation::MakeFolder, entries) => Ok(matches!(entries, [Some(Entry::Folder(_))])),
            (Operation::Delete, entries) => Ok(entries == [None]),
            (_, [.., None]) | (_, [Some(Entry::Folder(_))]) => Ok(false),
            (Operation::Move, [Some(_), _]) if self.paths.first() != self.paths.last() => Ok(false),
            (Operation::Copy, [None, _]) => {
                Err(not_comparable("The source is not there to compare with."))
            }
            _ if self.is_scrubbed() => {
                Err(not_comparable(&format!("{REDACTED} may stand for any credential.")))
            }
            (Operation::Write, _) => Ok(self.file() == Some(content)),
            (Operation::Append, _) => match before {
                Some(before) if is_wanted(before) => Ok(true),
                _ if !self.file().is_some_and(|bytes| bytes.ends_with(content)) => Ok(false),
                Some(before) if !self.differs_from(before) => Ok(false),
                Some(_) => {
                    Err(not_comparable("The file ends as asked, and has other changes too."))
                }
                None => Err(no_before_look()),
            },
            (Operation::Edit, _) if before.is_some_and(is_wanted) => Ok(true),
            (Operation::Edit, _) => self.rule_out_loose_edit(before, has_failed).map(|()| false),
            (Operation::Move, _) => {
                self.arrived(before.ok_or_else(no_before_look)?.was.first(), &now, before)
            }
            (Operation::Copy, _) => self.arrived(now.first(), &now, before),
        }
    }

    fn arrived(
        &self,
        source: Option<&String>,
        now: &[String],
        before: Option<&Before>,
    ) -> Result<bool, Gap> {
        let has_arrived = source == now.last();
        let is_folder = |digest: Option<&String>| digest.is_some_and(|it| it.starts_with("folder"));
        let is_untouched = before.is_some_and(|before| !self.differs_from(before));
        if self.request.operation == Operation::Copy && has_arrived && is_folder(source) {
            return Err(not_comparable("The files in a copied folder are not compared."));
        }
        let was_missing = source.is_some_and(|it| it == NOTHING);
        if !has_arrived
            && !is_untouched
            && self.request.operation == Operation::Move
            && (was_missing || is_folder(source))
        {
            return Err(not_comparable(
                "The destination is not what the source was, which may have changed before the move.",
            ));
        }
        if !has_arrived && !is_untouched && is_folder(before.map_or(now, |it| &it.was).last()) {
            return Err(not_comparable(
                "The destination is a folder, and the tool may have put the source inside it.",
            ));
        }
        Ok(has_arrived)
    }

    /// Tools differ in how loosely they match, and edits can overlap.
    fn rule_out_loose_edit(&self, before: Option<&Before>, has_failed: bool) -> Result<(), Gap> {
        let squeezed = |text: &str| text.split_whitespace().collect::<String>();
        let text = squeezed(&String::from_utf8_lossy(self.file().unwrap_or_default()));
        let has_new_text =
            self.request.edits.last().is_none_or(|edit| text.contains(&squeezed(&edit.new)));
        match before {
            _ if !has_new_text => Ok(()),
            None => Err(no_before_look()),
            Some(before)
                if !self.differs_from(before) && (has_failed || !before.wanted.is_empty()) =>
            {
                Ok(())
            }
            Some(before) if before.wanted.is_empty() => Err(not_comparable(
                "An edit has no exact match, so the tool may have matched it loosely.",
            )),
            Some(_) => Err(not_comparable(
                "The file has the new text and other changes too, as when two edits overlap.",
            )),
        }
    }

    fn is_scrubbed(&self) -> bool {
        let of_edits = self.request.edits.iter().flat_map(|edit| [&edit.old, &edit.new]);
        let has_mark = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(REDACTED);
        of_edits.chain([&self.request.content]).any(|text| text.contains(REDACTED))
            || self
                .entries
                .iter()
                .any(|entry| matches!(entry, Some(Entry::File(bytes)) if has_mark(bytes)))
    }

    /// The first line of a written file that is not as given.
    pub fn difference(&self) -> Option<Difference> {
        let held = String::from_utf8_lossy(
            self.file().filter(|_| self.request.operation == Operation::Write)?,
        );
        let (mut wanted, mut held) =
            (self.request.content.split_inclusive('\n'), held.split_inclusive('\n'));
        let pairs = std::iter::from_fn(|| {
            Some((wanted.next(), held.next())).filter(|it| *it != (None, None))
        });
        let (index, (expected, observed)) =
            pairs.enumerate().find(|(_, (one, other))| one != other)?;
        let [expected, observed] = [expected, observed].map(|it| it.map(|line| quoted(line, 200)));
        Some(Difference {
            subject: None,
            field: format!("line {}", index + 1),
            before: None,
            expected,
            observed,
        })
    }
}

fn with_lf(text: &str) -> String {
    text.replace("\r\n", "\n")
}

fn with_crlf(text: &str) -> String {
    with_lf(text).replace('\n', "\r\n")
}

/// `None` if an edit has no exact match.
fn edited(text: &str, edits: &[Edit], spelled: fn(&str) -> String) -> Option<String> {
    edits.iter().try_fold(spelled(text), |text, Edit { old, new, is_of_all }| {
        let (old, times) = (spelled(old), if *is_of_all { usize::MAX } else { 1 });
        text.contains(&old).then(|| text.replacen(&old, &spelled(new), times))
    })
}

fn quoted(text: &str, limit: usize) -> String {
    Value::String(shorten(text, limit)).to_string()
}

impl fmt::Display for Look<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_cut = self.trees.iter().flatten().any(|it| !it.is_whole);
        let describe = |(path, entry): (&String, &Option<Entry>)| match entry {
            Some(Entry::Folder(_)) if is_cut => format!("a folder at {path} (read only in part)"),
            None => format!("nothing at {path}"),
            Some(Entry::Folder(_)) => format!("a folder at {path}"),
            Some(Entry::File(bytes)) => format!(
                "a file of {} bytes ({:.8}) at {path}",
                bytes.len(),
                hex::encode(Sha256::digest(bytes))
            ),
        };
        f.write_str(
            &Vec::from_iter(self.paths.iter().zip(&self.entries).map(describe)).join(", and "),
        )
    }
}
