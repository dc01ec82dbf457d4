//! A number of bytes shared between connections, with a queue for when it runs short.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::{Arc, PoisonError};
use std::task::Waker;

use super::fair::{Claimant, FairOrder, Overtakes};
use super::sync::{AtomicUsize, Mutex, MutexGuard};

/// Set in `Budget::state` while anyone waits. Sharing a word with the free bytes is what makes
/// wake-ups safe: a release either sees the flag and serves the queue, or comes before the flag
/// is set, and then the waiter that sets it sees the released bytes.
const QUEUED: usize = 1;
const BYTE: usize = 2;
/// A waiter this many times smaller than the one that it passes need not wait for the window. It
/// adds next to nothing to the broker's queue, and fair order limits how many can follow it.
const MUCH_SMALLER: usize = 16;

#[derive(Debug)]
pub(crate) struct Budget {
    /// Never exceeded.
    capacity: usize,
    /// Nothing is granted once this much is in use. The last grant may reach past it, so that a
    /// window smaller than a request still lets one through. Zero lets none through.
    window: AtomicUsize,
    /// Free bytes times [`BYTE`], plus [`QUEUED`].
    state: AtomicUsize,
    queue: Mutex<Queue>,
}

/// Waiters that name a [`Claimant`] are served by fair shares, and others in order of arrival.
#[derive(Debug, Default)]
struct Queue {
    next_number: u64,
    /// By ticket number. A ticket that is no longer here has been granted.
    waiting: BTreeMap<u64, (usize, Waker)>,
    fair: FairOrder,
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
            window: AtomicUsize::new(usize::MAX),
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

    pub fn window(&self) -> usize {
        self.window.load(Relaxed).min(self.capacity)
    }

    pub fn set_window(&self, bytes: usize) {
        // Under the lock, so that a waiter either sees the new window or is served here.
        let mut queue = self.queue();
        self.window.store(bytes, Relaxed);
        self.serve(&mut queue);
    }

    pub fn has_waiters(&self) -> bool {
        self.state.load(Acquire) & QUEUED != 0
    }

    pub fn waiters(&self) -> usize {
        self.queue().waiting.len()
    }

    /// How many have ever had to queue.
    pub fn waits(&self) -> u64 {
        self.queue().next_number
    }

    pub fn overtakes(&self) -> Overtakes {
        self.queue().fair.overtakes.clone()
    }

    fn fits(&self, amount: usize, state: usize, skips_window: bool) -> bool {
        let free = state / BYTE;
        amount <= free && (skips_window || self.capacity - free < self.window.load(Relaxed))
    }

    /// Fails while anyone waits, so that a newcomer cannot jump the queue.
    fn try_take(&self, amount: usize) -> bool {
        let take = |state: usize| {
            (state & QUEUED == 0 && self.fits(amount, state, false)).then(|| state - amount * BYTE)
        };
        self.state.fetch_update(AcqRel, Acquire, take).is_ok()
    }

    fn give(&self, amount: usize) {
        if self.state.fetch_add(amount * BYTE, AcqRel) & QUEUED != 0 {
            self.serve(&mut self.queue());
        }
    }

    fn enqueue(&self, amount: usize, claimant: Option<Claimant<'_>>, waker: &Waker) -> Ticket {
        let mut queue = self.queue();
        let number = queue.next_number;
        queue.next_number += 1;
        queue.waiting.insert(number, (amount, waker.clone()));
        if let Some(claimant) = claimant {
            queue.fair.add(number, amount, claimant);
        }
        self.state.fetch_or(QUEUED, AcqRel);
        self.serve(&mut queue);
        Ticket { number, amount }
    }

    fn is_granted(&self, ticket: Ticket) -> bool {
        !self.queue().waiting.contains_key(&ticket.number)
    }

    /// Grants a ticket out of order and past the window, if the capacity has room for it.
    fn expedite(&self, ticket: Ticket) {
        let mut queue = self.queue();
        if ticket.amount <= self.state.load(Acquire) / BYTE && queue.remove(ticket) {
            self.state.fetch_sub(ticket.amount * BYTE, AcqRel);
            self.serve(&mut queue);
        }
    }

    fn cancel(&self, ticket: Ticket) {
        let mut queue = self.queue();
        if !queue.remove(ticket) {
            self.state.fetch_add(ticket.amount * BYTE, AcqRel);
        }
        self.serve(&mut queue);
    }

    fn queue(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Grants what is free to the front of the queue, and wakes only those who got it.
    fn serve(&self, queue: &mut Queue) {
        // With the flag set only the holder of the lock takes bytes, so they stay free.
        let fits = |amount, skips_window| self.fits(amount, self.state.load(Acquire), skips_window);
        while let Some((amount, waker)) = queue.pop_if(fits) {
            self.state.fetch_sub(amount * BYTE, AcqRel);
            waker.wake();
        }
        if queue.waiting.is_empty() {
            self.state.fetch_and(!QUEUED, AcqRel);
        }
    }
}

impl Queue {
    fn pop_if(&mut self, fits: impl Fn(usize, bool) -> bool) -> Option<(usize, Waker)> {
        let (&oldest, &(passed, _)) = self.waiting.first_key_value()?;
        let number = self.fair.first().unwrap_or(oldest);
        let first = self.waiting.get(&number);
        first.filter(|&&(amount, _)| fits(amount, amount <= passed / MUCH_SMALLER))?;
        self.fair.grant(number);
        self.waiting.remove(&number)
    }

    /// Returns whether the ticket was still waiting.
    fn remove(&mut self, ticket: Ticket) -> bool {
        self.fair.cancel(ticket.number);
        self.waiting.remove(&ticket.number).is_some()
    }
}

/// One task's share of a [`Budget`]. Dropping it returns the share and leaves the queue.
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
        self.poll_take_as(None, amount, waker)
    }

    /// The same, in the place that fair shares give to `claimant`.
    pub fn poll_take_as(
        &mut self,
        claimant: Option<Claimant<'_>>,
        amount: usize,
        waker: &Waker,
    ) -> bool {
        if self.ticket.is_some_and(|ticket| ticket.amount != amount) {
            self.stop_waiting();
        }
        if self.ticket.is_none() && self.try_take(amount) {
            return true;
        }
        let ticket = self.ticket.unwrap_or_else(|| self.budget.enqueue(amount, claimant, waker));
        self.ticket = Some(ticket);
        self.collect(ticket)
    }

    /// Takes what it is queueing for ahead of the others and past the window, if capacity is left.
    pub fn jump_queue(&mut self) -> bool {
        self.ticket.is_some_and(|ticket| {
            self.budget.expedite(ticket);
            self.collect(ticket)
        })
    }

    fn collect(&mut self, ticket: Ticket) -> bool {
        let is_granted = self.budget.is_granted(ticket);
        if is_granted {
            self.held += ticket.amount;
            self.ticket = None;
        }
        is_granted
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
