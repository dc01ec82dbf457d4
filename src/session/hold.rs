//! Memory for a piece of a frame that weir must see whole.

use std::sync::Arc;
use std::task::Waker;

use super::pass::{Pass, Step};
use crate::flow::{Account, Budget};
use crate::metrics::Pause;

/// Nearly every head is shorter than this, and waits for its end without asking.
const FREE_BYTES: usize = 1024;

/// The whole piece is reserved at once: two that each held a part could wait for ever.
#[derive(Debug)]
pub(super) struct Hold {
    memory: Account,
    /// The part of the share that the sender may use. It is always taken first.
    quota: Option<Account>,
}

impl Hold {
    pub fn new(share: &Arc<Budget>, quota: Option<Arc<Budget>>) -> Self {
        Self { memory: Account::new(share.clone()), quota: quota.map(Account::new) }
    }

    pub fn bytes(&self) -> usize {
        self.memory.held()
    }

    /// The most that can be reserved.
    pub fn capacity(&self) -> usize {
        self.quota.as_ref().unwrap_or(&self.memory).budget().capacity()
    }

    /// Gets ready for the rest of a piece of at most `size` bytes, waiting for room if need be.
    pub fn reserve(&mut self, size: usize, pass: &Pass<'_>, waker: &Waker) -> Step {
        let size = size.min(self.capacity());
        let is_waiting = self.accounts().any(|account| account.is_waiting());
        if !is_waiting && self.try_reserve(size, pass) {
            Step::Hungry
        } else if !pass.output().is_empty() {
            Step::Again
        } else if self.accounts().all(|each| each.held() > 0 || each.poll_take(size, waker)) {
            Step::Hungry
        } else {
            Step::Wait(Pause::Memory)
        }
    }

    /// The same without waiting. Output that may get stuck must not pin the memory.
    pub fn try_reserve(&mut self, size: usize, pass: &Pass<'_>) -> bool {
        let is_reserved = pass.rest().len() < FREE_BYTES
            || self.bytes() > 0
            || (pass.output().is_empty() && self.accounts().all(|each| each.try_take(size)));
        if !is_reserved {
            self.release();
        }
        is_reserved
    }

    pub fn release(&mut self) {
        for account in self.accounts() {
            account.stop_waiting();
            account.give_all();
        }
    }

    fn accounts(&mut self) -> impl Iterator<Item = &mut Account> {
        self.quota.iter_mut().chain([&mut self.memory])
    }
}
