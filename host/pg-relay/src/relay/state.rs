//! The states of one connection.

use super::probe::Probe;
use super::row_count::RowCounts;
use super::splice::Splice;
use super::stop::Paused;
use super::watching::{Readings, Sighting};
use crate::lexer::{Control, Kind};
use crate::tag::Tag;
use attestor_pg_wire::Message;
use attestor_sandbox::api::{Parameter, Statement};
use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Peers {
    Connected,
    /// What it left running goes on, and the answers still tell what that did.
    ClientLeft,
    ServerLeft,
}

/// What lasts from one transaction to the next.
#[derive(Default)]
pub(super) struct Session {
    /// As the server last announced them.
    pub settings: HashMap<String, String>,
    pub prepared: HashMap<Vec<u8>, Arc<Prepared>>,
    pub portals: HashMap<Vec<u8>, Running>,
}

/// What has been asked and not yet answered.
#[derive(Default)]
pub(super) struct Pipeline {
    /// In the order that the server will answer.
    pub awaited: VecDeque<Awaited>,
    pub flow: Flow,
    /// The statement that has been answered, while its probe has not.
    pub probed: Option<Running>,
    /// A command tag that an error at commit would have replaced.
    pub held: Option<Message>,
    /// Of the simple query that is being answered.
    pub splice: Option<Splice>,
    /// A request that has not been passed on, or not all of it.
    pub paused: Option<Paused>,
    /// The error that the client gets in place of `Probe::Fail`'s.
    pub substitute: Option<Message>,
    /// The server waits for the client's COPY data.
    pub is_taking_copy: bool,
    /// How many times the client has ended its data before the server asked for it.
    pub early_copy_ends: usize,
    /// What the relay must send because of an answer.
    pub follow_up: Vec<u8>,
}

/// How the server takes the client's next message.
#[derive(Default, PartialEq)]
pub(super) enum Flow {
    #[default]
    Normal,
    /// After an error in the extended protocol, it ignores everything up to a Sync.
    Skipping,
    /// A COPY has been sent, whose probe must wait until its data has ended.
    CopyRequested(Probe),
    /// It is taking COPY data, and ignores any Sync among that.
    Copying(Option<Probe>),
}

#[derive(Default)]
pub(super) struct Transaction {
    /// Its statements so far, by their position in the recording.
    pub open: Vec<usize>,
    /// Each with the number of statements that were open when it was set, and the client's level of messages.
    pub savepoints: Vec<(Vec<u8>, usize, Option<String>)>,
    pub readings: Option<Readings>,
    pub failed: bool,
    /// Their markers, each with the number of statements that were open before it.
    pub nonces: Vec<(usize, String)>,
    /// It is a block only by `Probe::Wrap`.
    pub is_wrapped: bool,
    /// It is not known which of its statements a savepoint undid.
    pub is_lost: bool,
    /// Of all that a guarded client has sent to COPY.
    pub copied: sha2::Sha256,
}

pub(super) struct Prepared {
    pub sql: Option<String>,
    pub kind: Kind,
    pub control: Control,
    pub types: Vec<u32>,
    pub tags: Vec<Tag>,
}

/// A statement on its way.
#[derive(Clone)]
pub(super) struct Running {
    pub statement: Statement,
    pub kind: Kind,
    pub control: Control,
    /// Of its probe, if it has one.
    pub nonce: Option<String>,
    /// Whether its tag is held back until its transaction has ended.
    pub holds_tag: bool,
    /// What its probe answered: its transaction, and the marker's place in the log.
    pub marked_at: Option<(u64, u64)>,
    pub sighting: Option<Sighting>,
    /// Present if it removes data.
    pub row_counts: Option<RowCounts>,
    /// It has run, and the client took only some of its rows, so it has no tag.
    pub is_suspended: bool,
}

pub(super) enum Awaited {
    /// The statement that this replaced comes back if it fails.
    Parse {
        name: Vec<u8>,
        replaced: Option<Arc<Prepared>>,
    },
    /// A Bind, Close or Describe, or a Parse of the relay's own.
    Acknowledgement {
        hidden: bool,
    },
    Statement(Box<Running>),
    Probe(Probe),
    /// The start of a simple query, with the way back from its probes.
    Query(Splice),
    /// A Close of the relay's own, whose answer lets the tag go that is held back.
    Release,
    /// The end of a part of a simple query, which goes on unless that failed.
    PartEnd,
    /// The end of a simple query, or a Sync.
    Ready {
        sync: bool,
    },
}

pub(super) fn unfollowed(tag: Option<String>) -> Statement {
    Statement { tag, followed: false, ..Running::new(None, Kind::Unmarkable, Vec::new()).statement }
}

impl Running {
    pub fn new(sql: Option<String>, kind: Kind, parameters: Vec<Parameter>) -> Self {
        let statement = Statement {
            sql,
            parameters,
            settings: Vec::new(),
            tag: None,
            stands: false,
            followed: true,
            xid: None,
            committed: false,
            changes: Vec::new(),
            watches: Vec::new(),
            watched: false,
        };
        Self {
            statement,
            kind,
            control: Control::Nothing,
            nonce: None,
            holds_tag: false,
            marked_at: None,
            sighting: None,
            row_counts: None,
            is_suspended: false,
        }
    }

    pub fn unknown() -> Self {
        Self { control: Control::Unknown, ..Self::new(None, Kind::Other, Vec::new()) }
    }
}
