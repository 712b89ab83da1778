//! The leaves that are about the log itself, version 1.

use crate::api::{Event, Happening, Pruning, Rotation};
use crate::canonical;
use crate::leaf::Header;
use serde::{Deserialize, Serialize};

const VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Leaf {
    Prune { version: u64, index: u64, time: String, before: String, erased: u64 },
    Rotation { version: u64, index: u64, time: String, old: String, new: String, handover: String },
}

/// A deed's first key is `actor`, and no event has one.
pub(crate) fn is_event(leaf: &[u8]) -> bool {
    !leaf.starts_with(br#"{"actor":"#)
}

pub fn handover(index: u64, new: &str) -> String {
    format!("attestor key handover v1\n{index}\n{new}\n")
}

pub fn encode(Event { index, time, what }: Event) -> Result<String, String> {
    canonical::to_string(&match what {
        Happening::Prune(Pruning { before, erased }) => {
            Leaf::Prune { version: VERSION, index, time, before, erased }
        }
        Happening::Rotation(Rotation { old, new, handover }) => {
            Leaf::Rotation { version: VERSION, index, time, old, new, handover }
        }
    })
}

pub fn decode(text: &str) -> Result<Event, String> {
    if let Some(news) = Header::of(text.as_bytes()).and_then(|it| it.news()) {
        return Err(format!("it {news}; upgrade Attestor"));
    }
    let event =
        match serde_json::from_str(text).map_err(|error| format!("not an event: {error}"))? {
            Leaf::Prune { index, time, before, erased, .. } => {
                Event { index, time, what: Happening::Prune(Pruning { before, erased }) }
            }
            Leaf::Rotation { index, time, old, new, handover, .. } => {
                Event { index, time, what: Happening::Rotation(Rotation { old, new, handover }) }
            }
        };
    if encode(event.clone())? != text {
        return Err(format!("the event is not in the canonical form of version {VERSION}"));
    }
    Ok(event)
}
