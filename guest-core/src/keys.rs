//! The keys that a log has had, as its rotations tell.

use crate::api::{Checkpoint, Event, Happening, Rejection, Rotation};
use crate::{event, note};

/// Each with the size of the log when it was retired.
#[derive(Default)]
pub(crate) struct Keys {
    retired: Vec<(String, u64)>,
    latest: Option<String>,
}

/// It goes only as far as the handovers hold.
pub(crate) fn latest(trusted: &str, leaves: &str) -> String {
    let mut keys = Keys::default();
    for leaf in leaves.lines() {
        let Ok(Event { index, what: Happening::Rotation(rotation), .. }) = event::decode(leaf)
        else {
            break;
        };
        if keys.rotate(index, rotation).is_err() {
            break;
        }
    }
    keys.at(u64::MAX, trusted).to_owned()
}

impl Keys {
    pub fn rotate(
        &mut self,
        index: u64,
        Rotation { old, new, handover }: Rotation,
    ) -> Result<(), Rejection> {
        let is_signed = note::open(&handover, Some(&old), "handover")
            .is_ok_and(|text| text == event::handover(index, &new));
        if !is_signed || self.latest.as_ref().is_some_and(|it| *it != old) {
            return Err(Rejection::altered(format!(
                "the handover in deed {index} was not signed by the key of its time"
            )));
        }
        self.retired.push((old, index));
        self.latest = Some(new);
        Ok(())
    }

    /// The key that signs the log at `size`, given one that is trusted. A trusted key vouches for the later ones
    /// through the handovers, and for the earlier ones through the log.
    pub fn at<'a>(&'a self, size: u64, trusted: &'a str) -> &'a str {
        let in_force = self
            .retired
            .iter()
            .find(|(_, retired_at)| size <= *retired_at)
            .map(|(key, _)| key)
            .or(self.latest.as_ref());
        let is_known =
            self.retired.iter().map(|(key, _)| key).chain(&self.latest).any(|it| it == trusted);
        in_force.filter(|_| is_known).map_or(trusted, String::as_str)
    }

    pub fn open(&self, checkpoint: &str, trusted: Option<&str>) -> Result<Checkpoint, Rejection> {
        let size = note::open_checkpoint(checkpoint, None)?.size;
        note::open_checkpoint(checkpoint, trusted.map(|it| self.at(size, it)))
    }
}
