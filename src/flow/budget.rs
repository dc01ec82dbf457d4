//! A number of bytes shared between connections, and handed out in turn when it runs short.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, PoisonError};
use std::task::Waker;

use super::sync::{AtomicUsize, Mutex};

/// Set in `Budget::state` while anyone waits. Sharing a word with the free bytes is what makes
/// wake-ups safe: a release either sees the flag and serves the queue, or comes before the flag
/// is set, and then the waiter that sets it sees the released bytes.
const QUEUED: usize = 1;
const BYTE: usize = 2;

#[derive(Debug)]
pub(crate) struct Budget {
    capacity: usize,
    /// Free bytes times [`BYTE`], plus [`QUEUED`].
    state: AtomicUsize,
    queue: Mutex<Queue>,
}

#[derive(Debug, Default)]
struct Queue {
    next_number: u64,
    /// A ticket that is no longer here has been granted.
    waiting: BTreeMap<u64, (usize, Waker)>,
}

#[derive(Clone, Copy, Debug)]
struct Ticket {
    number: u64,
    amount: usize,
}

impl Budget {
    pub fn new(capacity: usize) -> Arc<Self> {
        let capacity = capacity.min(usize::MAX / BYTE);
        Arc::new(Self {
            capacity,
            state: AtomicUsize::new(capacity * BYTE),
            queue: Mutex::default(),
        })
    }

    pub fn capacity(&self) -> usize {
        self.capacity
    }

    pub fn used(&self) -> usize {
        self.capacity - self.state.load(Acquire) / BYTE
    }

    /// Fails while anyone waits, so that a newcomer cannot jump the queue.
    fn try_take(&self, amount: usize) -> bool {
        let take = |state: usize| {
            (state & QUEUED == 0 && state / BYTE >= amount).then(|| state - amount * BYTE)
        };
        self.state.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    fn give(&self, amount: usize) {
        if self.state.fetch_add(amount * BYTE, AcqRel) & QUEUED != 0 {
            self.with_queue(|_| ());
        }
    }

    fn enqueue(&self, amount: usize, waker: &Waker) -> Ticket {
        self.with_queue(|queue| {
            let number = queue.next_number;
            queue.next_number += 1;
            queue.waiting.insert(number, (amount, waker.clone()));
            self.state.fetch_or(QUEUED, AcqRel);
            Ticket { number, amount }
        })
    }

    fn is_granted(&self, ticket: Ticket) -> bool {
        self.with_queue(|queue| !queue.waiting.contains_key(&ticket.number))
    }

    fn cancel(&self, ticket: Ticket) {
        if self.with_queue(|queue| queue.waiting.remove(&ticket.number).is_none()) {
            self.give(ticket.amount);
        }
    }

    /// Applies `change`, then grants what is free to the front of the queue.
    fn with_queue<T>(&self, change: impl FnOnce(&mut Queue) -> T) -> T {
        let mut queue = self.queue.lock().unwrap_or_else(PoisonError::into_inner);
        let result = change(&mut queue);
        while let Some(first) = queue.waiting.first_entry() {
            // With the flag set only the holder of this lock takes bytes, so they stay free.
            if self.state.load(Acquire) / BYTE < first.get().0 {
                return result;
            }
            let (amount, waker) = first.remove();
            self.state.fetch_sub(amount * BYTE, AcqRel);
            waker.wake();
        }
        self.state.fetch_and(!QUEUED, AcqRel);
        result
    }
}

/// One task's share of a [`Budget`]. Dropping it returns the share and gives up its turn.
#[derive(Debug)]
pub(crate) struct Account {
    budget: Arc<Budget>,
    held: usize,
    ticket: Option<Ticket>,
}

impl Account {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self { budget, held: 0, ticket: None }
    }

    pub fn budget(&self) -> &Budget {
        &self.budget
    }

    pub fn held(&self) -> usize {
        self.held
    }

    /// Takes `amount` if it is free at once.
    pub fn try_take(&mut self, amount: usize) -> bool {
        let taken = self.budget.try_take(amount);
        if taken {
            self.held += amount;
        }
        taken
    }

    /// Takes `amount`, which the budget must be able to hold, or queues for it.
    /// Once `waker` is woken, a call with the same amount succeeds.
    pub fn poll_take(&mut self, amount: usize, waker: &Waker) -> bool {
        if self.ticket.is_some_and(|ticket| ticket.amount != amount) {
            self.stop_waiting();
        }
        if self.ticket.is_none() && self.try_take(amount) {
            return true;
        }
        let ticket = *self.ticket.get_or_insert_with(|| self.budget.enqueue(amount, waker));
        let granted = self.budget.is_granted(ticket);
        if granted {
            self.ticket = None;
            self.held += amount;
        }
        granted
    }

    pub fn is_waiting(&self) -> bool {
        self.ticket.is_some()
    }

    pub fn stop_waiting(&mut self) {
        if let Some(ticket) = self.ticket.take() {
            self.budget.cancel(ticket);
        }
    }

    /// Returns `amount`, or all that is held if that is less.
    pub fn give(&mut self, amount: usize) {
        let amount = amount.min(self.held);
        if amount > 0 {
            self.held -= amount;
            self.budget.give(amount);
        }
    }

    pub fn give_all(&mut self) {
        self.give(self.held);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.stop_waiting();
        self.give_all();
    }
}
