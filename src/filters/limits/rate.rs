//! Paces bytes or events by keeping one instant: when all that has been let through is paid for.

use std::num::NonZeroU64;
use std::time::{Duration, Instant};

/// How much unused time is kept, so that a round trip or a late wake-up costs no throughput.
const BURST: Duration = Duration::from_millis(250);

#[derive(Debug, Default)]
pub(super) struct Meter {
    paid_until: Option<Instant>,
}

impl Meter {
    /// When the next bytes may go.
    pub fn next_due(&self, now: Instant) -> Instant {
        let earliest = now.checked_sub(BURST).unwrap_or(now);
        self.paid_until.map_or(earliest, |paid_until| paid_until.max(earliest))
    }

    /// Books `cost`, and returns when the bytes may go. Bookings come due in their order.
    pub fn charge(&mut self, cost: Duration, now: Instant) -> Instant {
        let due = self.next_due(now);
        self.paid_until = Some(due + cost);
        due
    }

    /// Gives back a booking that was never used.
    pub fn refund(&mut self, cost: Duration) {
        self.paid_until = self.paid_until.and_then(|paid_until| paid_until.checked_sub(cost));
    }
}

/// The time that `amount` takes at `rate`.
pub(super) fn cost(amount: usize, rate: NonZeroU64) -> Duration {
    Duration::from_secs_f64(amount as f64 / rate.get() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn bookings_are_spaced_by_their_cost() {
        let (mut meter, now) = (Meter::default(), Instant::now() + SECOND);
        let due = [1, 3, 1].map(|seconds| meter.charge(SECOND * seconds, now) + BURST - now);
        assert_eq!(due, [0, 1, 4].map(Duration::from_secs));
    }

    #[test]
    fn an_idle_hour_earns_only_the_burst() {
        let (mut meter, start) = (Meter::default(), Instant::now());
        meter.charge(SECOND, start);
        let later = start + SECOND * 3600;
        meter.charge(SECOND, later);
        assert_eq!(meter.next_due(later), later + SECOND - BURST);
    }
}
