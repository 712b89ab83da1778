//! The fuzz target of the wire protocol, as the relay follows it.

use super::backend::Backend;
use super::tracker::Tracker;
use crate::fuzzing::pieces;
use crate::recording::Recording;
use attestor_common::lock;
use attestor_pg_wire::{Message, Request};
use std::sync::{Arc, Mutex};

/// Each piece is a message: `>` if it is the client's, then its tag and its body.
pub fn wire(input: &[u8]) {
    if let Ok(message) = Message::read(&mut &*input) {
        let mut written = Vec::new();
        message.append_to(&mut written);
        assert!(input.starts_with(&written));
    }
    let greeting = [b"client_encoding\0UTF8\0".as_slice(), b"standard_conforming_strings\0on\0"]
        .map(|setting| Message::new(b'S', &[setting]));
    let recording = Arc::<Mutex<Recording>>::default();
    let open = Mutex::new([("open".to_owned(), Arc::default())].into());
    for whole in [Some(Arc::clone(&recording)), None] {
        let (mut is_bound, takes_tags) = (whole.is_some(), whole.is_none());
        let process = input.len().is_multiple_of(2).then_some(1);
        let backend =
            Backend { process, catalogs: vec![1259], runs_blocks: true, may_escape: false };
        let mut tracker = Tracker::new(whole, &greeting, backend);
        for piece in pieces(input) {
            let [direction, tag, body @ ..] = piece else { continue };
            let (message, mut out, mut original) =
                (Message::new(*tag, &[body]), Vec::new(), Vec::new());
            message.append_to(&mut original);
            if *direction == b'>' {
                let Some(request) = Request::decode(&message) else { break };
                if let Some(claimants) = tracker.claimants(&request, &open).filter(|_| takes_tags) {
                    is_bound = true;
                    tracker.hand_to(claimants);
                }
                // The server would refuse a query with more behind its text.
                let is_sound = *tag != b'Q'
                    || message.fields().text().map(<[u8]>::len) == body.len().checked_sub(1);
                if tracker.request(request, &message, &mut out).is_none() {
                    break;
                }
                assert!(is_bound || !is_sound || out == original, "untagged traffic was changed");
            } else {
                tracker.reply(message, &mut out);
            }
            let mut rest = out.as_slice();
            while Message::read(&mut rest).is_ok() {}
            assert!(rest.is_empty(), "what was passed on is not whole messages");
            tracker.announce();
        }
        tracker.server_left();
    }
    let recording = lock(&recording);
    assert!(
        recording
            .binding
            .markers
            .values()
            .all(|marker| marker.statement < recording.binding.statements.len())
    );
    assert!(recording.traffic.tickets.is_empty() && recording.traffic.open.is_empty());
}

pub(crate) fn removals(sql: &[u8]) {
    super::removal::removals(&attestor_pg_wire::lossy(sql));
}

pub(crate) fn blank_statement() -> attestor_sandbox::api::Statement {
    super::state::unfollowed(None)
}
