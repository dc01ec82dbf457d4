//! Finds the smallest produce window that keeps this weir's throughput.
//!
//! While the broker has no queue to speak of, the window grows freely. When it has one, its length
//! does not say whose it is, so weir tries: it changes the window and compares the throughput. If
//! the queue is weir's own, a cut costs nothing and stays. If clients that go direct cause it, a
//! cut only hands them the broker, so it is undone.

use std::time::Duration;

use super::round::Round;

/// The broker's queue may hold this long or [`HARMLESS_REQUESTS`], whichever is more.
pub(super) const HARMLESS_DELAY: Duration = Duration::from_millis(4);
const HARMLESS_REQUESTS: f64 = 1.25;
/// A cut that leaves more than this part of the bytes in flight is not worth trying.
const WORTHWHILE_CUT: f64 = 0.8;
/// The most throughput that a cut may seem to cost. Short measurements are this noisy.
const TOLERATED_LOSS: f64 = 0.2;
/// What a raise must multiply the throughput by to stay, and to be followed by a larger one.
const USEFUL_GAIN: f64 = 1.2;
const LARGE_GAIN: f64 = 1.6;
/// Throughput that moves by this factor means that something has changed, so weir tries at once.
const UPHEAVAL: f64 = 1.5;
/// Seconds between failed tries. They double from the first to the last.
const FIRST_BACKOFF: f64 = 1.0;
const LAST_BACKOFF: f64 = 8.0;
const LONGEST_SETTLING: f64 = 5.0;

#[derive(Debug)]
pub(super) struct ProduceSizer {
    ceiling: f64,
    window: f64,
    trial: Option<Trial>,
    /// At the present window.
    throughput: Throughput,
    /// The throughput when the last trial ended.
    settled_rate: Option<f64>,
    cut: Backoff,
    raise: Backoff,
    raise_by: f64,
    /// Others seem to share the broker, so the next cut takes only half of the queue.
    is_wary: bool,
}

#[derive(Debug)]
struct Trial {
    old_window: f64,
    old_rate: f64,
    /// For a cut, the part of the throughput that it may lose.
    tolerance: Option<f64>,
    /// Seconds left for the bytes in flight to follow the new window. `None` once they have.
    settling: Option<f64>,
}

impl ProduceSizer {
    pub fn new(ceiling: usize) -> Self {
        Self {
            ceiling: ceiling as f64,
            window: ceiling as f64,
            trial: None,
            throughput: Throughput::default(),
            settled_rate: None,
            cut: Backoff::default(),
            raise: Backoff::default(),
            raise_by: 2.0,
            is_wary: false,
        }
    }

    pub fn resize(&mut self, round: &Round) -> usize {
        self.cut.pass(round.seconds);
        self.raise.pass(round.seconds);
        match self.trial.take() {
            // Nothing was answered, so there is nothing to compare.
            Some(trial) if round.is_empty() => self.set(self.window.max(trial.old_window)),
            Some(trial) => self.continue_trial(trial, round),
            None => self.hold(round),
        }
        self.window as usize
    }

    fn set(&mut self, window: f64) {
        self.window = window.clamp(1.0, self.ceiling);
        self.throughput = Throughput::default();
    }

    fn hold(&mut self, round: &Round) {
        self.throughput.add(round);
        let (queued, size) = (round.queued(), round.request_size());
        let harmless = round.bytes_in(HARMLESS_DELAY).max(HARMLESS_REQUESTS * size);
        let is_limiting = round.had_waiters && self.window < self.ceiling;
        let is_idling =
            if round.is_empty() { round.delay < HARMLESS_DELAY } else { queued < harmless / 4.0 };
        if is_limiting && is_idling {
            return self.set(2.0 * self.window.max(round.leased));
        }
        if is_limiting && queued < harmless * WORTHWHILE_CUT {
            self.window = self.ceiling.min(self.window + harmless - queued);
            return;
        }
        let Some(rate) = self.throughput.rate().filter(|_| !round.is_empty()) else { return };
        self.notice_upheaval(rate);

        let in_flight = round.in_flight().min(self.window + size);
        let smaller =
            round.window_for(if self.is_wary { harmless.max(queued / 2.0) } else { harmless });
        let is_worth_cutting =
            queued > harmless && smaller < (in_flight * WORTHWHILE_CUT).min(in_flight - size);
        if is_worth_cutting && self.cut.is_due() {
            // Against outsiders alone it would lose as large a part as it cuts.
            let tolerance = TOLERATED_LOSS.min((1.0 - smaller / in_flight) / 4.0);
            self.begin_trial(smaller, rate, Some(tolerance));
        } else if is_limiting && self.raise.is_due() {
            self.begin_trial(self.raise_by * self.window.max(in_flight), rate, None);
        }
    }

    fn notice_upheaval(&mut self, rate: f64) {
        match self.settled_rate {
            Some(settled) if rate > settled * UPHEAVAL => {
                (self.cut, self.is_wary) = (Backoff::default(), false);
            }
            Some(settled) if rate < settled / UPHEAVAL => self.raise = Backoff::default(),
            _ => return,
        }
        self.settled_rate = Some(rate);
    }

    fn begin_trial(&mut self, window: f64, old_rate: f64, tolerance: Option<f64>) {
        let settling = Some(LONGEST_SETTLING);
        self.trial = Some(Trial { old_window: self.window, old_rate, tolerance, settling });
        self.set(window);
    }

    fn continue_trial(&mut self, mut trial: Trial, round: &Round) {
        if let Some(left) = trial.settling {
            let is_draining = round.leased > self.window + 2.0 * round.request_size();
            trial.settling = Some(left - round.seconds).filter(|&left| is_draining && left > 0.0);
        } else {
            self.throughput.add(round);
        }
        let Some(rate) = self.throughput.rate() else {
            self.trial = Some(trial);
            return;
        };
        let gain = rate / trial.old_rate;
        let stays = if let Some(tolerance) = trial.tolerance {
            let stays = gain >= 1.0 - tolerance || !round.had_waiters;
            self.is_wary = !stays;
            self.cut.record(stays);
            self.raise.postpone();
            stays
        } else {
            let stays = gain >= USEFUL_GAIN;
            self.raise_by = if gain >= LARGE_GAIN { 4.0 } else { 2.0 };
            self.is_wary |= gain >= LARGE_GAIN;
            self.raise.record(stays);
            if stays {
                self.cut.postpone();
            }
            stays
        };
        self.settled_rate = Some(if stays { rate } else { trial.old_rate });
        if !stays {
            self.set(trial.old_window);
        }
    }
}

/// Sums over recent rounds.
#[derive(Debug, Default)]
struct Throughput {
    seconds: f64,
    requests: f64,
    bytes: f64,
}

impl Throughput {
    const LEAST_SECONDS: f64 = 0.2;
    const LEAST_REQUESTS: f64 = 24.0;

    fn add(&mut self, round: &Round) {
        // Keeps about twice the least that makes a measurement, so that old rounds fade.
        let spare = (self.seconds / Self::LEAST_SECONDS).min(self.requests / Self::LEAST_REQUESTS);
        let kept = (2.0 / spare).min(1.0);
        self.seconds = self.seconds * kept + round.seconds;
        self.requests = self.requests * kept + round.tally.requests;
        self.bytes = self.bytes * kept + round.tally.bytes;
    }

    /// Bytes a second, once there are enough to go by.
    fn rate(&self) -> Option<f64> {
        (self.seconds >= Self::LEAST_SECONDS && self.requests >= Self::LEAST_REQUESTS)
            .then(|| self.bytes / self.seconds)
    }
}

/// Spaces out tries that keep failing. In seconds.
#[derive(Debug, Default)]
struct Backoff {
    left: f64,
    length: f64,
}

impl Backoff {
    fn pass(&mut self, seconds: f64) {
        self.left -= seconds;
    }

    fn is_due(&self) -> bool {
        self.left <= 0.0
    }

    fn record(&mut self, has_succeeded: bool) {
        self.length = if has_succeeded {
            0.0
        } else {
            (2.0 * self.length).clamp(FIRST_BACKOFF, LAST_BACKOFF)
        };
        self.left = self.length;
    }

    fn postpone(&mut self) {
        self.left = self.left.max(FIRST_BACKOFF);
    }
}
