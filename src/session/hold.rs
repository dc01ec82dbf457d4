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
pub(super) struct Hold(Account);

impl Hold {
    pub fn new(share: &Arc<Budget>) -> Self {
        Self(Account::new(share.clone()))
    }

    pub fn bytes(&self) -> usize {
        self.0.held()
    }

    /// Gets ready for the rest of a piece of at most `size` bytes, waiting for room if need be.
    pub fn reserve(&mut self, size: usize, pass: &Pass<'_>, waker: &Waker) -> Step {
        let size = size.min(self.0.budget().capacity());
        if !self.0.is_waiting() && self.try_reserve(size, pass) {
            Step::Hungry
        } else if !pass.output().is_empty() {
            Step::Again
        } else if self.0.poll_take(size, waker) {
            Step::Hungry
        } else {
            Step::Wait(Pause::Memory)
        }
    }

    /// The same without waiting. Output that may get stuck must not pin the memory.
    pub fn try_reserve(&mut self, size: usize, pass: &Pass<'_>) -> bool {
        pass.rest().len() < FREE_BYTES
            || self.0.held() > 0
            || (pass.output().is_empty() && self.0.try_take(size))
    }

    pub fn release(&mut self) {
        self.0.stop_waiting();
        self.0.give_all();
    }
}
