//! Seals all that was judged while the last commit was being made, under one signature and one sync.
//!
//! There is no thread for it: the first caller that waits commits for the others.

use super::{Draft, Store};
use crate::{Checked, Error};
use attestor_common::lock;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};

type Sealed = Result<Vec<Option<Checked>>, Error>;

/// A caller gets its result, or `None` when the next commit falls to it.
type Reply = Sender<Option<Sealed>>;

#[derive(Default)]
pub(super) struct Queue {
    waiting: Vec<(Vec<Arc<Draft>>, Reply)>,
    has_leader: bool,
}

impl Store {
    /// `None` if the draft's precondition no longer holds.
    pub(crate) fn seal(&self, draft: Draft) -> Result<Option<Checked>, Error> {
        Ok(self.seal_all(vec![Arc::new(draft)])?.pop().flatten())
    }

    pub(crate) fn seal_all(&self, drafts: Vec<Arc<Draft>>) -> Sealed {
        let ((reply, replies), mut queue) = (channel(), lock(&self.queue));
        if !std::mem::replace(&mut queue.has_leader, true) {
            reply.send(None).ok();
        }
        queue.waiting.push((drafts, reply));
        drop(queue);
        for reply in replies {
            match reply {
                Some(sealed) => return sealed,
                None => Leader(self).commit(),
            }
        }
        Err(Error::runtime("sealing failed"))
    }
}

/// Passes the lead on even if the commit panics.
struct Leader<'a>(&'a Store);

impl Leader<'_> {
    fn commit(self) {
        let group = std::mem::take(&mut lock(&self.0.queue).waiting);
        let drafts = group.iter().flat_map(|(drafts, _)| drafts);
        let sealed: Sealed =
            self.0.commit(|sealer| drafts.map(|draft| sealer.push(draft)).collect());
        drop(self);
        let mut sealed = sealed.map(Vec::into_iter);
        for (drafts, reply) in group {
            let own = sealed.as_mut().map(|rest| rest.take(drafts.len()).collect());
            reply.send(Some(own.map_err(|error| error.clone()))).ok();
        }
    }
}

impl Drop for Leader<'_> {
    fn drop(&mut self) {
        let queue = &mut *lock(&self.0.queue);
        queue.has_leader = queue.waiting.first().is_some_and(|(_, next)| next.send(None).is_ok());
    }
}
