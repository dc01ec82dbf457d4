//! Charges the doctor's state to the memory limit. Nothing waits: what does not fit is left out.

use crate::flow::{Account, Memory};

/// Taken at a time, so that few entries touch the budgets that all threads share.
const STEP: usize = 256;

#[derive(Debug)]
pub(super) struct Allowance {
    history: Account,
    optional: Account,
    spent: usize,
    most: usize,
    refusals: u64,
}

impl Allowance {
    /// Half of the share, so that a full ledger leaves room for connections' notes.
    pub fn for_ledger(memory: &Memory) -> Self {
        Self::up_to(memory.history.capacity() / 2, memory)
    }

    /// An eighth of the share, so that one connection cannot silence the others.
    pub fn for_notes(memory: &Memory) -> Self {
        Self::up_to(memory.history.capacity() / 8, memory)
    }

    fn up_to(most: usize, memory: &Memory) -> Self {
        let [history, optional] = [&memory.history, &memory.optional].map(|it| it.clone());
        let (history, optional) = (Account::new(history), Account::new(optional));
        Self { history, optional, spent: 0, most, refusals: 0 }
    }

    pub fn spend(&mut self, bytes: usize) -> bool {
        let total = self.spent + bytes;
        let is_paid = total <= self.most && self.cover(total);
        if is_paid {
            self.spent = total;
        } else {
            self.refusals += 1;
        }
        is_paid
    }

    fn cover(&mut self, total: usize) -> bool {
        let owed = total.saturating_sub(self.history.held()).next_multiple_of(STEP);
        if owed == 0 {
            return true;
        } else if !self.history.try_take(owed) {
            return false;
        }
        let is_paid = self.optional.try_take(owed);
        if !is_paid {
            self.history.give(owed);
        }
        is_paid
    }

    /// Gives back all but `bytes`, once entries have been removed.
    pub fn settle(&mut self, bytes: usize) {
        self.spent = bytes;
        self.cover(bytes);
        let spare = self.history.held().saturating_sub(bytes);
        self.optional.give(spare);
        self.history.give(spare);
    }

    pub fn most(&self) -> usize {
        self.most
    }

    /// How often something did not fit.
    pub fn refusals(&self) -> u64 {
        self.refusals
    }

    pub fn refuse(&mut self) {
        self.refusals += 1;
    }

    pub fn used_by_all(&self) -> usize {
        self.history.budget().used()
    }
}
