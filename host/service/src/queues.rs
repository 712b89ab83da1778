//! Each target's queue, and the bound on how many bytes of actions are worked on at once.

use crate::api::Problem;
use attestor_common::Semaphore;
use attestor_engine::Config;
use std::collections::HashMap;
use tokio::runtime::{Builder, Runtime};

/// Of the actions that one target's queue holds.
const MAX_QUEUED_BYTES: usize = 64 << 20;

/// Parsed and judged, an action takes up to a hundred times its size. A larger one is worked on alone.
const MAX_ACTIVE_BYTES: usize = 1 << 20;

/// It takes this many targets that hang on large actions to hold up another's.
const MAX_TARGETS_WITH_LARGE_ACTIONS: usize = 3;

/// Up to this size an action never waits for room, since the places bound those.
const SMALL_ACTION_BYTES: usize = 8 << 10;

struct Queue {
    places: Semaphore,
    queued_bytes: Semaphore,
    active_bytes: Semaphore,
}

pub struct Queues {
    /// `None` is for every target that is not configured.
    by_target: HashMap<Option<String>, Queue>,
    active_bytes: Semaphore,
    length: usize,
    /// The allocator keeps freed memory for each thread, so large actions all run on the same few.
    large_action_threads: Runtime,
}

impl Queues {
    pub fn new(config: &Config) -> std::io::Result<Self> {
        let length = config.service.queue;
        let queue = || {
            let limits = [length, MAX_QUEUED_BYTES, MAX_ACTIVE_BYTES];
            let [places, queued_bytes, active_bytes] = limits.map(Semaphore::new);
            Queue { places, queued_bytes, active_bytes }
        };
        let names = config.targets.keys().cloned().map(Some).chain([None]);
        let active_bytes = Semaphore::new(MAX_TARGETS_WITH_LARGE_ACTIONS * MAX_ACTIVE_BYTES);
        let by_target = names.map(|name| (name, queue())).collect();
        let large_action_threads = Builder::new_current_thread().build()?;
        Ok(Self { by_target, active_bytes, length, large_action_threads })
    }

    /// In all queues together.
    pub fn places(&self) -> usize {
        self.length * self.by_target.len()
    }

    /// Runs `work` once an action of this size may be parsed.
    pub fn run<T: Send + 'static>(
        &self,
        target: Option<String>,
        bytes: usize,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Problem> {
        let bytes = if bytes > SMALL_ACTION_BYTES { bytes } else { 0 };
        let enter = || {
            let queue = self.by_target.get(&target).or(self.by_target.get(&None))?;
            Some([
                queue.places.try_acquire(1)?,
                queue.queued_bytes.try_acquire(bytes.min(MAX_QUEUED_BYTES))?,
                queue.active_bytes.acquire(bytes),
                self.active_bytes.acquire(bytes.min(MAX_ACTIVE_BYTES)),
            ])
        };
        let _permits = enter().ok_or_else(Problem::queue_is_full)?;
        if bytes == 0 {
            return Ok(work());
        }
        let threads = self.large_action_threads.handle();
        let done = threads.block_on(threads.spawn_blocking(work));
        done.map_err(|error| Problem::new(500, error.to_string()))
    }
}
