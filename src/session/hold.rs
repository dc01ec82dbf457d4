//! Memory for a frame, or a piece of one, that must be seen whole.

use std::sync::Arc;
use std::task::Waker;

use super::pass::{Pass, Progress};
use crate::flow::{Account, Budget, Memory, Pause};

/// Nearly every head is shorter than this, and waits for its end without being charged.
const FREE_BYTES: usize = 1024;

/// The bytes stay unconsumed in the relay, and this pays for them until it is dropped.
///
/// The whole piece is charged at once: two that each held a part could wait for ever. It is
/// charged only once earlier output is written, or a peer that does not read would pin it.
#[derive(Debug, Default)]
pub(super) struct Hold {
    required: Box<[Account]>,
    optional: Option<Box<Account>>,
}

impl Hold {
    pub fn bytes(&self) -> usize {
        self.required.last().into_iter().chain(self.optional.as_deref()).map(Account::held).sum()
    }

    pub fn release(&mut self) {
        *self = Self::default();
    }

    /// Awaits the rest of a piece of at most `size` bytes that weir cannot do without. It queues
    /// for room in each of `budgets`, in their order.
    pub fn require(
        &mut self,
        size: usize,
        budgets: &[&Arc<Budget>],
        pass: &Pass<'_>,
        waker: &Waker,
    ) -> Progress {
        if self.required.is_empty() {
            if pass.rest().len() < FREE_BYTES {
                return Progress::Hungry;
            } else if pass.has_output() {
                return Progress::Again;
            }
            self.required = budgets.iter().map(|&budget| Account::new(budget.clone())).collect();
        }
        let size = budgets.iter().map(|budget| budget.capacity()).fold(size, usize::min);
        if self.required.iter_mut().all(|each| each.held() > 0 || each.poll_take(size, waker)) {
            Progress::Hungry
        } else {
            Progress::Wait(Pause::Memory)
        }
    }

    /// Awaits a frame of `size` bytes that could also stream, if memory can be spared for it and
    /// for `extra` bytes of work on it. Returns whether it is here and paid for.
    pub fn prefer(
        &mut self,
        (size, extra): (usize, usize),
        memory: &Memory,
        pass: &Pass<'_>,
    ) -> Result<bool, Progress> {
        let is_whole = pass.rest().len() >= size;
        let owed = (size + extra).saturating_sub(self.optional.as_ref().map_or(0, |it| it.held()));
        if owed > 0 && (extra > 0 || !is_whole) {
            if !is_whole && pass.rest().len() < FREE_BYTES {
                return Err(Progress::Hungry);
            } else if !is_whole && pass.has_output() {
                return Err(Progress::Again);
            }
            let account = || Box::new(Account::new(memory.optional.clone()));
            let may_hold = memory.may_hold_frames();
            if !(may_hold && self.optional.get_or_insert_with(account).try_take(owed)) {
                return Ok(false);
            }
        }
        if is_whole { Ok(true) } else { Err(Progress::Hungry) }
    }
}
