//! Records each exchange of a live guest, and plays them back on replay.

use crate::limits::{Cap, MAX_RECORDED_BYTES};
use crate::{Exchange, Grants, Transcript};
use std::time::{Duration, Instant};

/// Where a run's answers come from.
pub enum Source {
    Live(Grants),
    Recorded(Transcript),
}

/// Ends a replayed guest that asks for something other than what was recorded.
#[derive(Debug, thiserror::Error)]
#[error("the guest asked for something that was not recorded")]
pub(crate) struct Diverged;

pub(crate) struct Tape {
    grants: Grants,
    playback: Option<std::vec::IntoIter<Exchange>>,
    pub recorded: Vec<Exchange>,
    recorded_bytes: usize,
    max_exchanges: u64,
    deadline: Instant,
}

impl Tape {
    pub fn new(source: Source, max_exchanges: u64, deadline: Instant) -> Self {
        let (grants, playback) = match source {
            Source::Live(grants) => (grants, None),
            Source::Recorded(transcript) => {
                (Grants::default(), Some(transcript.exchanges.into_iter()))
            }
        };
        Self { grants, playback, recorded: Vec::new(), recorded_bytes: 0, max_exchanges, deadline }
    }

    /// The next exchange: made by `live`, or else the recorded one.
    pub fn exchange(
        &mut self,
        live: impl FnOnce(&Grants, Duration) -> Exchange,
    ) -> wasmtime::Result<&Exchange> {
        if self.recorded.len() as u64 >= self.max_exchanges {
            return Err(Cap::Exchanges.into());
        }
        if self.recorded_bytes > MAX_RECORDED_BYTES {
            return Err(Cap::Recording.into());
        }
        let exchange = match &mut self.playback {
            Some(playback) => playback.next().ok_or(Diverged)?,
            None => live(
                &self.grants,
                self.deadline.checked_duration_since(Instant::now()).ok_or(Cap::Time)?,
            ),
        };
        self.recorded_bytes += exchange.size();
        Ok(self.recorded.push_mut(exchange))
    }
}
