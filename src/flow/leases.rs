//! One connection's leases on its broker's produce budget.

use std::sync::Arc;
use std::task::Waker;
use std::time::{Duration, Instant};

use super::{Account, Budget, Stopwatch};

/// No frame is charged more than this part of the budget, so a huge one cannot shut others out.
const LARGEST_SHARE: usize = 8;
/// How long leases may be held for a delay that is not the broker's slowness.
const PATIENCE: Duration = Duration::from_secs(1);
/// Otherwise a client that trickles every frame would hold its share nearly all the time.
const PATIENCE_AFTER_LAPSE: Duration = Duration::from_millis(20);

/// Budget taken for one request. It is worth nothing once its connection's leases have lapsed.
#[derive(Debug, Default)]
pub(crate) struct Lease {
    bytes: u32,
    lapses_before: u32,
}

#[derive(Debug)]
pub(crate) struct ProduceLeases {
    account: Account,
    idle: Stopwatch,
    patience: Duration,
    lapses: u32,
}

impl ProduceLeases {
    pub fn new(budget: Arc<Budget>) -> Self {
        Self {
            account: Account::new(budget),
            idle: Stopwatch::default(),
            patience: PATIENCE,
            lapses: 0,
        }
    }

    /// Takes a lease for a frame of `size` bytes. With a waker, queues if there is no room.
    pub fn take(&mut self, size: usize, waker: Option<&Waker>) -> Option<Lease> {
        let bytes = size.min(self.account.budget().capacity().div_ceil(LARGEST_SHARE));
        let taken = match waker {
            Some(waker) => self.account.poll_take(bytes, waker),
            None => self.account.try_take(bytes),
        };
        taken.then_some(Lease { bytes: bytes as u32, lapses_before: self.lapses })
    }

    pub fn stop_waiting(&mut self) {
        self.account.stop_waiting();
    }

    /// Adds `lease` to `total`, so that both can be returned as one.
    pub fn merge(&self, total: &mut Lease, lease: Lease) {
        let bytes = self.worth(total).saturating_add(self.worth(&lease));
        *total = Lease { bytes, lapses_before: self.lapses };
    }

    pub fn give_back(&mut self, lease: Lease) {
        let bytes = self.worth(&lease);
        if bytes > 0 {
            self.account.give(bytes as usize);
            self.idle.reset();
            self.patience = PATIENCE;
        }
    }

    fn worth(&self, lease: &Lease) -> u32 {
        if lease.lapses_before == self.lapses { lease.bytes } else { 0 }
    }

    /// Returns every lease now, though its request stays in flight.
    pub fn lapse(&mut self) {
        self.account.give_all();
        self.idle.reset();
        self.patience = PATIENCE_AFTER_LAPSE;
        self.lapses = self.lapses.wrapping_add(1);
    }

    /// Notes whether the leases are held up by something other than a slow broker.
    /// Returns when they will lapse if that goes on.
    pub fn watch(&mut self, held_up: bool, now: Instant) -> Option<Instant> {
        self.idle.run_if(held_up && self.account.held() > 0, now);
        if self.idle.elapsed(now) >= self.patience {
            self.lapse();
        }
        self.idle.reaches(self.patience)
    }
}
