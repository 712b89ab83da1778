//! The run bundle, version 1: JSON Lines, with each component ahead of the first deed that needs it.

use attestor_engine::Error;
use attestor_sandbox::Wasm;
use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Write};
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

const VERSION: u32 = 1;

/// A builder starts another bundle past the first, which leaves room below the second for any one deed.
const FULL_BYTES: u64 = 256 << 20;
const MAX_BYTES: u64 = 1 << 30;

/// A component of the largest size, in base64.
const MAX_LINE_BYTES: u64 = 192 << 20;

#[derive(Serialize, Deserialize)]
struct Header {
    format: String,
    version: u32,
}

const FORMAT: &str = "attestor-bundle";

/// Binary values are in base64.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase", deny_unknown_fields)]
enum Line {
    Component(String),
    Deed { leaf: String, proof: Vec<String>, evidence: Option<String> },
}

pub(crate) enum Item {
    Component(Wasm),
    Deed { leaf: String, proof: Vec<Vec<u8>>, evidence: Option<String> },
}

pub(crate) struct Writer {
    file: BufWriter<NamedTempFile>,
    hash: Sha256,
    bytes: u64,
    pub components: BTreeSet<String>,
}

impl Writer {
    /// Only its owner can read it.
    pub fn new(folder: &Path) -> io::Result<Self> {
        let mut writer = Self {
            file: BufWriter::new(NamedTempFile::new_in(folder)?),
            hash: Sha256::new(),
            bytes: 0,
            components: BTreeSet::new(),
        };
        writer.line(&Header { format: FORMAT.to_owned(), version: VERSION }).map(|()| writer)
    }

    pub fn add(&mut self, item: Item) -> io::Result<()> {
        self.line(&match item {
            Item::Component(wasm) => Line::Component(BASE64.encode(wasm.bytes())),
            Item::Deed { leaf, proof, evidence } => Line::Deed {
                leaf,
                proof: proof.iter().map(|hash| BASE64.encode(hash)).collect(),
                evidence,
            },
        })
    }

    pub fn is_full(&self) -> bool {
        self.bytes >= FULL_BYTES
    }

    /// Returns the bundle's digest and its file.
    pub fn finish(self) -> io::Result<(String, NamedTempFile)> {
        let file = self.file.into_inner()?;
        file.as_file().sync_all().map(|()| (hex::encode(self.hash.finalize()), file))
    }

    fn line(&mut self, line: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(line)? + "\n";
        self.hash.update(&text);
        self.bytes += text.len() as u64;
        if text.len() as u64 > MAX_LINE_BYTES || self.bytes > MAX_BYTES {
            return Err(io::Error::other("one deed's evidence is too large for a bundle"));
        }
        self.file.write_all(text.as_bytes())
    }
}

pub(crate) struct Reader<Source = File> {
    path: PathBuf,
    lines: BufReader<io::Take<Source>>,
    number: u64,
}

impl Reader {
    /// Refuses an oversized or a newer bundle before it reads any more.
    pub fn open(path: &Path) -> Result<Self, Error> {
        let failed = Error::file(path);
        let metadata = path.metadata().map_err(&failed)?;
        let refuse = |why: String| Err(Error::invalid(format!("{}: {why}", path.display())));
        if !metadata.is_file() {
            return refuse("a bundle is a plain file, named DIGEST.bundle".to_owned());
        }
        if metadata.len() > MAX_BYTES {
            return refuse(format!("the bundle is past the limit of {} MiB", MAX_BYTES >> 20));
        }
        Self::over(File::open(path).map_err(&failed)?, path)
    }

    pub fn digest(&self) -> Result<String, Error> {
        let hash = || {
            let (mut file, mut hash, mut chunk) =
                (File::open(&self.path)?.take(MAX_BYTES), Sha256::new(), vec![0; 1 << 16]);
            while let Some(bytes @ [_, ..]) =
                file.read(&mut chunk).map(|length| chunk.get(..length))?
            {
                hash.update(bytes);
            }
            Ok(hex::encode(hash.finalize()))
        };
        hash().map_err(Error::file(&self.path))
    }
}

impl<Source: Read> Reader<Source> {
    fn over(source: Source, path: &Path) -> Result<Self, Error> {
        let mut reader = Self {
            path: path.to_owned(),
            lines: BufReader::new(source.take(MAX_BYTES)),
            number: 0,
        };
        let header = reader
            .line(1024)
            .ok()
            .and_then(|line| serde_json::from_slice::<Header>(&line).ok())
            .filter(|header| header.format == FORMAT);
        match header.map(|header| header.version) {
            Some(VERSION) => Ok(reader),
            Some(version) => Err(reader.refuse(&format!("it has format version {version}, and this release reads {VERSION}; upgrade Attestor"))),
            None => Err(reader.refuse("it is not a run bundle")),
        }
    }

    pub fn next(&mut self) -> Result<Option<Item>, Error> {
        let line = self.line(MAX_LINE_BYTES)?;
        if line.is_empty() {
            return Ok(None);
        }
        let decode =
            |text: &String| BASE64.decode(text).map_err(|error| self.refuse(&error.to_string()));
        Ok(Some(
            match serde_json::from_slice(&line).map_err(|error| self.refuse(&error.to_string()))? {
                Line::Component(wasm) => Item::Component(Wasm::new(decode(&wasm)?)),
                Line::Deed { leaf, proof, evidence } => Item::Deed {
                    leaf,
                    proof: proof.iter().map(decode).collect::<Result<_, _>>()?,
                    evidence,
                },
            },
        ))
    }

    fn line(&mut self, limit: u64) -> Result<Vec<u8>, Error> {
        let mut line = Vec::new();
        self.number += 1;
        if self
            .lines
            .by_ref()
            .take(limit + 1)
            .read_until(b'\n', &mut line)
            .map_err(Error::file(&self.path))? as u64
            > limit
        {
            return Err(self.refuse(&format!("the line is past the limit of {} MiB", limit >> 20)));
        }
        Ok(line)
    }

    fn refuse(&self, why: &str) -> Error {
        Error::invalid(format!("{}:{}: {why}", self.path.display(), self.number))
    }
}

/// Reads as much of a bundle and of its evidence as can be read.
#[cfg(feature = "fuzzing")]
pub fn leaves_of_bundle(bytes: &[u8]) -> Vec<String> {
    let (mut reader, mut leaves) = (Reader::over(bytes, Path::new("")).ok(), Vec::new());
    while let Some(item) = reader.as_mut().and_then(|reader| reader.next().ok()?) {
        if let Item::Deed { leaf, evidence, .. } = item {
            let evidence = evidence
                .and_then(|evidence| attestor_engine::evidence::Evidence::parse(&evidence).ok());
            evidence.map(|evidence| {
                attestor_engine::evaluation::Evaluation::from_evidence(evidence, Default::default())
            });
            leaves.push(leaf);
        }
    }
    leaves
}
