use crate::lock;
use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};

/// A counting semaphore for threads, which serves them in order.
pub struct Semaphore {
    capacity: usize,
    /// How much is taken, and who waits for how much.
    state: Mutex<(usize, VecDeque<Waiter>)>,
}

type Waiter = (usize, Sender<()>);

pub struct Permit<'a>(&'a Semaphore, usize);

impl Semaphore {
    pub const fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::new((0, VecDeque::new())) }
    }

    /// An amount above the capacity takes all of it, and zero never waits.
    pub fn acquire(&self, amount: usize) -> Permit<'_> {
        let amount = amount.min(self.capacity);
        self.try_acquire(amount).unwrap_or_else(|| {
            let (wake, woken) = channel();
            lock(&self.state).1.push_back((amount, wake));
            self.release(0);
            woken.recv().ok();
            Permit(self, amount)
        })
    }

    pub fn try_acquire(&self, amount: usize) -> Option<Permit<'_>> {
        let (taken, waiting) = &mut *lock(&self.state);
        (amount == 0 || (waiting.is_empty() && *taken + amount <= self.capacity)).then(|| {
            *taken += amount;
            Permit(self, amount)
        })
    }

    fn release(&self, amount: usize) {
        let (taken, waiting) = &mut *lock(&self.state);
        *taken -= amount;
        while let Some((wanted, wake)) =
            waiting.pop_front_if(|(wanted, _)| *taken + *wanted <= self.capacity)
        {
            *taken += wanted;
            wake.send(()).ok();
        }
    }
}

impl Drop for Permit<'_> {
    fn drop(&mut self) {
        self.0.release(self.1);
    }
}
