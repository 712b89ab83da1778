//! The fuzz target of MCP's messages, and of the stream that carries them.

use crate::answer::{Answer, Outcome, Secret, ToolCall};
use crate::events::Events;
use crate::message::Parcel;

pub fn messages(input: &[u8]) {
    let (parcel, secret) = (Parcel::read(input), Secret(vec!["s3/cret".to_owned()]));
    // Only a parcel that holds a message is ever written.
    if let count @ 1.. = parcel.objects().count() {
        assert_eq!(Parcel::read(parcel.write().as_bytes()).objects().count(), count);
    }
    for message in parcel.objects() {
        if let Ok(call) = ToolCall::read(message, &secret) {
            assert!(!call.arguments.to_string().contains("s3/cret"));
            assert_eq!(message.readings("params").count(), 1, "a server may read another call");
        }
        let answer = Answer::read(message, &secret);
        assert!(answer.outcome != Outcome::Success || message.object("error").is_none());
    }

    let data_when_cut = |size| {
        let (mut events, mut bytes, mut data) = (Events::default(), Vec::new(), Vec::new());
        for chunk in input.chunks(size) {
            events.push(chunk);
            while let Some(event) = events.pop() {
                data.extend(event.field("data"));
                bytes.extend(event.0);
            }
        }
        assert_eq!([bytes, events.into_rest()].concat(), input);
        data
    };
    assert_eq!(data_when_cut(input.len() % 7 + 1), data_when_cut(usize::MAX));
}
