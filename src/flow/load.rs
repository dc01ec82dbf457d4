//! What all connections to one broker share: its budgets, and the measurements that size them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::sync::Notify;

use super::Budget;
use super::sizing::Tally;
use crate::lock::lock;

/// Background traffic starts with one large request in flight, and grows while it finds no queue.
const FIRST_BACKGROUND_WINDOW: usize = 512 * 1024;
const UNKNOWN: u64 = u64::MAX;

#[derive(Clone, Copy, Debug)]
pub(crate) struct BudgetSize {
    pub ceiling: usize,
    pub is_adaptive: bool,
}

#[derive(Debug)]
pub(crate) struct Load {
    /// Every Produce takes from this.
    pub produce: Metered,
    /// A background client's Produce and catch-up Fetch take from this first.
    pub background: Metered,
    pub(super) is_adaptive: bool,
    /// The quickest answer to any request, which is taken for the round trip with no queue.
    pub(super) fastest_reply: Micros,
    pub(super) queue_delay: Micros,
    /// Since the pacer last looked, there has been traffic that it could do something about.
    pub(super) is_pressed: AtomicBool,
    /// A [`Pacer`](super::Pacer) is running.
    pub(super) is_paced: AtomicBool,
    /// Tells the server that some broker needs a pacer.
    alarm: Arc<Notify>,
}

/// A budget, and what its leases have done since the pacer last looked.
#[derive(Debug)]
pub(crate) struct Metered {
    pub budget: Arc<Budget>,
    pub(super) tally: Mutex<Tally>,
    /// The shortest lease. It stands in for the round trip where weir cannot probe.
    pub(super) fastest: Micros,
}

/// A duration that may be unknown.
#[derive(Debug)]
pub(super) struct Micros(AtomicU64);

impl Load {
    pub fn new(size: BudgetSize, alarm: Arc<Notify>) -> Arc<Self> {
        let metered = || Metered {
            budget: Budget::new(size.ceiling),
            tally: Mutex::default(),
            fastest: Micros::default(),
        };
        let load = Self {
            produce: metered(),
            background: metered(),
            is_adaptive: size.is_adaptive,
            fastest_reply: Micros::default(),
            queue_delay: Micros::default(),
            is_pressed: AtomicBool::new(false),
            is_paced: AtomicBool::new(false),
            alarm,
        };
        load.rest();
        Arc::new(load)
    }

    /// Forgets what was measured.
    pub(super) fn rest(&self) {
        self.produce.budget.set_window(self.produce.budget.capacity());
        self.background.budget.set_window(FIRST_BACKGROUND_WINDOW);
        self.queue_delay.set(None);
    }

    /// How long requests wait in the broker's own queue. It is measured only under pressure.
    pub fn queue_delay(&self) -> Option<Duration> {
        self.queue_delay.get()
    }

    pub fn note_reply(&self, round_trip: Duration) {
        self.fastest_reply.lower_to(round_trip);
    }

    pub(super) fn note_pressure(&self) {
        if !self.is_pressed.load(Relaxed) {
            self.is_pressed.store(true, Relaxed);
        }
        if !self.is_paced.load(Relaxed) {
            self.alarm.notify_one();
        }
    }

    /// `at_front` is the part of `in_flight` for which no earlier request of its connection was.
    pub(super) fn note_return(
        &self,
        metered: &Metered,
        bytes: usize,
        in_flight: Duration,
        at_front: Duration,
    ) {
        metered.fastest.lower_to(in_flight);
        if self.is_paced.load(Relaxed) {
            lock(&metered.tally).add(bytes, in_flight, at_front);
        }
    }
}

impl Default for Micros {
    fn default() -> Self {
        Self(AtomicU64::new(UNKNOWN))
    }
}

impl Micros {
    fn get(&self) -> Option<Duration> {
        known(self.0.load(Relaxed))
    }

    pub fn set(&self, time: Option<Duration>) {
        self.0.store(time.map_or(UNKNOWN, |time| time.as_micros() as u64), Relaxed);
    }

    pub fn take(&self) -> Option<Duration> {
        known(self.0.swap(UNKNOWN, Relaxed))
    }

    /// Reads first: a new minimum is rare, and a write would bounce the line between cores.
    fn lower_to(&self, time: Duration) {
        let micros = time.as_micros() as u64;
        if micros < self.0.load(Relaxed) {
            self.0.fetch_min(micros, Relaxed);
        }
    }
}

fn known(micros: u64) -> Option<Duration> {
    (micros != UNKNOWN).then(|| Duration::from_micros(micros))
}
