//! Seals whatever has been judged while the last commit was being made, under one signature and one sync.

use crate::engine::seal::Draft;
use crate::{Attestor, Checked, Error, ErrorKind};
use std::sync::mpsc::{Sender, channel};

const MAX_GROUP: usize = 256;

type Sealed = Result<Option<Checked>, Error>;

struct Job {
    draft: Draft,
    earlier: Option<Vec<u64>>,
    reply: Sender<Sealed>,
}

pub(super) struct Sealing(Sender<Job>);

impl Sealing {
    pub fn start(mut engine: Attestor) -> Self {
        let (sender, jobs) = channel::<Job>();
        std::thread::spawn(move || {
            while let Ok(first) = jobs.recv() {
                let group: Vec<_> =
                    [first].into_iter().chain(jobs.try_iter().take(MAX_GROUP)).collect();
                let sealed: Result<Vec<_>, _> = engine.commit(|sealer| {
                    let push = |Job { draft, earlier, .. }: &Job| match earlier {
                        Some(earlier) => sealer.push_after(draft, earlier),
                        None => sealer.push_first(draft),
                    };
                    group.iter().map(push).collect()
                });
                let mut sealed = sealed.map(Vec::into_iter);
                for job in group {
                    job.reply
                        .send(
                            sealed
                                .as_mut()
                                .map(|it| it.next().flatten())
                                .map_err(|error| error.clone()),
                        )
                        .ok();
                }
            }
        });
        Self(sender)
    }

    /// `earlier` are the deeds of an action that was opened. `None` comes back if another has been sealed for it meanwhile.
    pub fn seal(&self, draft: Draft, earlier: Option<Vec<u64>>) -> Sealed {
        let (reply, sealed) = channel();
        self.0.send(Job { draft, earlier, reply }).ok();
        sealed.recv().unwrap_or_else(|_| Err(Error::new(ErrorKind::Runtime, "sealing has stopped")))
    }
}
