//! Adds up the time during which a condition held.

use std::time::{Duration, Instant};

#[derive(Debug, Default)]
pub(crate) struct Stopwatch {
    before: Duration,
    running_since: Option<Instant>,
}

impl Stopwatch {
    pub fn run_if(&mut self, condition: bool, now: Instant) {
        if condition != self.running_since.is_some() {
            *self = Self { before: self.elapsed(now), running_since: condition.then_some(now) };
        }
    }

    #[inline(always)]
    pub fn elapsed(&self, now: Instant) -> Duration {
        self.before + self.running_since.map_or(Duration::ZERO, |since| now - since)
    }

    /// When it will read `limit`, if it is running and goes on.
    pub fn reaches(&self, limit: Duration) -> Option<Instant> {
        self.running_since?.checked_add(limit.saturating_sub(self.before))
    }

    /// Stops at zero.
    pub fn reset(&mut self) {
        *self = Self::default();
    }
}
