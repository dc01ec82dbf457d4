//! The reasons for not reading a socket, and how often and how long each has held.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock::lock;
use crate::metrics::labels;

labels! {
    /// Why weir is not reading a socket.
    Pause {
        RequestsInFlight = "requests_in_flight",
        BytesInFlight = "bytes_in_flight",
        ProduceBudget = "produce_budget",
        /// The client is `background`, and its broker has no capacity to spare.
        Background = "background",
        Memory = "memory",
        BrokerNotReading = "broker_not_reading",
        ClientNotReading = "client_not_reading",
        RateLimit = "rate_limit",
        ConnectionLimit = "connection_limit",
        /// The client starts producers or connections faster than it may.
        ChurnLimit = "churn_limit",
        /// An injected fault holds its traffic.
        Fault = "fault",
        Login = "login",
        /// weir is asking the cluster which topic has an id.
        TopicLookup = "topic_lookup",
        /// weir is finishing the requests in flight, and will then close the connection.
        Closing = "closing",
    }
}

#[derive(Debug, Default)]
pub(crate) struct Pauses([PauseMetrics; Pause::ALL.len()]);

impl Pauses {
    pub fn of(&self, reason: Pause) -> &PauseMetrics {
        &self.0[reason as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct PauseTotals {
    pub pauses: u64,
    pub paused_now: u32,
    pub time: Duration,
}

/// Integrates the number of paused sockets over time, so that a pause that never ends still shows.
#[derive(Debug, Default)]
pub(crate) struct PauseMetrics(Mutex<(PauseTotals, Option<Instant>)>);

impl PauseMetrics {
    pub fn begin(&self, now: Instant) {
        self.update(now, |totals| {
            totals.pauses += 1;
            totals.paused_now += 1;
        });
    }

    pub fn end(&self, now: Instant) {
        self.update(now, |totals| totals.paused_now -= 1);
    }

    pub fn totals(&self, now: Instant) -> PauseTotals {
        self.update(now, |_| ())
    }

    fn update(&self, now: Instant, change: impl FnOnce(&mut PauseTotals)) -> PauseTotals {
        let (totals, counted_until) = &mut *lock(&self.0);
        let since = counted_until.unwrap_or(now);
        totals.time += now.saturating_duration_since(since) * totals.paused_now;
        *counted_until = Some(now.max(since));
        change(totals);
        *totals
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unfinished_pauses_count_towards_the_time() {
        let (metrics, start) = (PauseMetrics::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        metrics.begin(at(0));
        metrics.begin(at(1));
        metrics.end(at(2));
        let expected = PauseTotals { pauses: 2, paused_now: 1, time: Duration::from_secs(6) };
        assert_eq!(metrics.totals(at(5)), expected);
    }
}
