//! Seals whatever has been judged while the last commit was being made, under one signature and one sync.

use crate::engine::seal::Draft;
use crate::{Attestor, Checked, Error, ErrorKind};
use attestor_sandbox::lock;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

const MAX_GROUP: usize = 256;

type Sealed = Result<Option<Checked>, Error>;

struct Job {
    draft: Draft,
    earlier: Option<Vec<u64>>,
    reply: Sender<Turn>,
}

enum Turn {
    Done(Box<Sealed>),
    /// It falls to this job's thread to make the next commit.
    Lead(Box<Attestor>),
}

/// There is no thread for it. Whoever holds the engine seals a group of those that wait, and passes it on.
pub(super) struct Sealing(Mutex<(Vec<Job>, Option<Box<Attestor>>)>);

impl Sealing {
    pub fn new(engine: Attestor) -> Self {
        Self(Mutex::new((Vec::new(), Some(Box::new(engine)))))
    }

    /// `earlier` are the deeds of an action that was opened. `None` comes back if another has been sealed for it meanwhile.
    pub fn seal(&self, draft: Draft, earlier: Option<Vec<u64>>) -> Sealed {
        let (reply, turns) = channel();
        let mut state = lock(&self.0);
        state.1.take().map(|engine| reply.send(Turn::Lead(engine)));
        state.0.push(Job { draft, earlier, reply });
        drop(state);
        for turn in turns {
            match turn {
                Turn::Done(sealed) => return *sealed,
                Turn::Lead(engine) => Lead { sealing: self, engine: Some(engine) }.commit(),
            }
        }
        Err(Error::new(ErrorKind::Runtime, "sealing failed"))
    }
}

/// Passes the engine on even if the commit panics.
struct Lead<'a> {
    sealing: &'a Sealing,
    engine: Option<Box<Attestor>>,
}

impl Lead<'_> {
    fn commit(mut self) {
        // The leader's own job is the first that waits.
        let mut state = lock(&self.sealing.0);
        let size = state.0.len().min(MAX_GROUP);
        let group: Vec<_> = state.0.drain(..size).collect();
        drop(state);
        let Some(engine) = &mut self.engine else { return };
        let sealed: Result<Vec<_>, _> = engine.commit(|sealer| {
            let push = |Job { draft, earlier, .. }: &Job| match earlier {
                Some(earlier) => sealer.push_after(draft, earlier),
                None => sealer.push_first(draft),
            };
            group.iter().map(push).collect()
        });
        drop(self);
        let mut sealed = sealed.map(Vec::into_iter);
        for job in group {
            let own = sealed.as_mut().map(|it| it.next().flatten()).map_err(|error| error.clone());
            job.reply.send(Turn::Done(Box::new(own))).ok();
        }
    }
}

impl Drop for Lead<'_> {
    fn drop(&mut self) {
        let (waiting, idle) = &mut *lock(&self.sealing.0);
        match (waiting.first(), self.engine.take()) {
            (Some(next), Some(engine)) => drop(next.reply.send(Turn::Lead(engine))),
            (_, engine) => *idle = engine,
        }
    }
}
