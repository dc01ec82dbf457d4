//! What one budget's requests did during a short period, and what follows by Little's law: the
//! bytes in a place are their rate times the time that they spend there.

use std::time::Duration;

/// Sums over the requests that were answered.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::flow) struct Tally {
    pub requests: f64,
    pub bytes: f64,
    bytes_squared: f64,
    byte_seconds_in_flight: f64,
    byte_seconds_at_front: f64,
}

impl Tally {
    pub fn add(&mut self, bytes: usize, in_flight: Duration, at_front: Duration) {
        let bytes = bytes as f64;
        self.requests += 1.0;
        self.bytes += bytes;
        self.bytes_squared += bytes * bytes;
        self.byte_seconds_in_flight += bytes * in_flight.as_secs_f64();
        self.byte_seconds_at_front += bytes * at_front.as_secs_f64();
    }

    /// The mean time that a request spent as the oldest on its connection.
    pub(super) fn time_at_front(&self) -> Duration {
        Duration::from_secs_f64(self.byte_seconds_at_front / self.bytes.max(1.0))
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Round {
    pub seconds: f64,
    pub tally: Tally,
    /// In the broker's queue.
    pub delay: Duration,
    /// To the broker and back, with no queue.
    pub round_trip: Duration,
    /// The budget held some request back.
    pub had_waiters: bool,
    /// The broker stood still, as for garbage collection, so the rate says nothing of the window.
    pub had_stall: bool,
    /// Bytes of the budget in use when the round ended.
    pub leased: f64,
}

impl Round {
    pub fn is_empty(&self) -> bool {
        self.tally.requests == 0.0
    }

    /// The bytes that are answered in `time`.
    pub fn bytes_in(&self, time: Duration) -> f64 {
        self.tally.bytes / self.seconds * time.as_secs_f64()
    }

    /// The size of the request that a typical byte was in, which small ones do not drag down.
    pub fn request_size(&self) -> f64 {
        self.tally.bytes_squared / self.tally.bytes.max(1.0)
    }

    pub fn in_flight(&self) -> f64 {
        self.tally.byte_seconds_in_flight / self.seconds
    }

    /// This weir's bytes in the broker's queue. Only a connection's oldest request can be there.
    pub fn queued(&self) -> f64 {
        self.bytes_in(self.delay).min(self.at_front())
    }

    /// The window that would leave `queued` bytes in the broker's queue at the same rate. Requests
    /// behind a connection's oldest are of use only while they cross the network.
    pub fn window_for(&self, queued: f64) -> f64 {
        let on_the_wire = (self.in_flight() - self.at_front()).min(self.bytes_in(self.round_trip));
        self.at_front() - self.queued() + on_the_wire + queued
    }

    fn at_front(&self) -> f64 {
        self.tally.byte_seconds_at_front / self.seconds
    }
}
