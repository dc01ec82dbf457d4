//! A number of bytes shared between connections, and handed out in turn when it runs short.

use std::collections::VecDeque;
use std::sync::atomic::Ordering::{AcqRel, Acquire};
use std::sync::{Arc, PoisonError};
use std::task::Waker;

use super::sync::{AtomicUsize, Mutex, MutexGuard};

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
    waiting: VecDeque<(Ticket, Waker)>,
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
            self.serve(&mut self.queue());
        }
    }

    /// Returns no ticket if the bytes were granted at once.
    fn enqueue(&self, amount: usize, waker: &Waker) -> Option<Ticket> {
        let mut queue = self.queue();
        let ticket = Ticket { number: queue.next_number, amount };
        queue.next_number += 1;
        queue.waiting.push_back((ticket, waker.clone()));
        self.state.fetch_or(QUEUED, AcqRel);
        self.serve(&mut queue);
        queue.position(ticket).map(|_| ticket)
    }

    fn is_granted(&self, ticket: Ticket) -> bool {
        self.queue().position(ticket).is_none()
    }

    fn cancel(&self, ticket: Ticket) {
        let mut queue = self.queue();
        match queue.position(ticket) {
            Some(index) => drop(queue.waiting.remove(index)),
            None => _ = self.state.fetch_add(ticket.amount * BYTE, AcqRel),
        }
        self.serve(&mut queue);
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Grants what is free to the front of the queue, and wakes only those who got it.
    fn serve(&self, queue: &mut Queue) {
        // With the flag set only the holder of the lock takes bytes, so they stay free.
        let fits = |next: &mut (Ticket, _)| next.0.amount <= self.state.load(Acquire) / BYTE;
        while let Some((ticket, waker)) = queue.waiting.pop_front_if(fits) {
            self.state.fetch_sub(ticket.amount * BYTE, AcqRel);
            waker.wake();
        }
        if queue.waiting.is_empty() {
            self.state.fetch_and(!QUEUED, AcqRel);
        }
    }
}

impl Queue {
    fn position(&self, ticket: Ticket) -> Option<usize> {
        self.waiting.binary_search_by_key(&ticket.number, |(waiting, _)| waiting.number).ok()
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

    /// An empty account on the same budget.
    pub fn sibling(&self) -> Self {
        Self::new(self.budget.clone())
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
        self.ticket = match self.ticket {
            None => self.budget.enqueue(amount, waker),
            Some(ticket) => Some(ticket).filter(|&ticket| !self.budget.is_granted(ticket)),
        };
        if self.ticket.is_none() {
            self.held += amount;
        }
        self.ticket.is_none()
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
