//! Finds the smallest produce window that keeps this weir's throughput.
//!
//! While the broker has no queue to speak of, the window grows freely. When it has one, its length
//! does not say whose it is, so weir tries: it changes the window and compares the throughput. If
//! the queue is weir's own, a cut costs nothing and stays. If clients that go direct cause it, a
//! cut only hands them the broker, so it is taken back.

use std::time::Duration;

use super::round::Round;

/// A queue this short is not worth moving to weir.
pub(super) const HARMLESS_DELAY: Duration = Duration::from_millis(4);
/// A cut that leaves more than this part of the bytes in flight is too small to measure.
const WORTHWHILE_CUT: f64 = 0.6;
/// The part of its throughput that a cut must keep to stay.
const KEPT_BY_CUT: f64 = 0.92;
/// What a raise must multiply the throughput by to stay. Short measurements are this noisy.
const USEFUL_GAIN: f64 = 1.2;
/// A raise that gains this much shows that the window is far too small.
const LARGE_GAIN: f64 = 1.6;
/// Throughput that moves by this factor means that something has changed, so weir tries at once.
const UPHEAVAL: f64 = 1.5;
/// Seconds between failed tries. They double from the first to the last.
const FIRST_CUT_BACKOFF: f64 = 0.5;
const FIRST_RAISE_BACKOFF: f64 = 4.0;
const LAST_BACKOFF: f64 = 16.0;
/// After a failed cut weir waits at least this many times the broker time that it gave away.
const BACKOFF_PER_LOSS: f64 = 32.0;
const LONGEST_SETTLING: f64 = 5.0;

#[derive(Debug)]
pub(super) struct ProduceSizer {
    ceiling: f64,
    window: f64,
    trial: Option<Trial>,
    /// At the present window.
    throughput: Throughput,
    cut: Backoff,
    raise: Backoff,
    /// The last raise had a [`LARGE_GAIN`], so the next is bolder.
    is_starved: bool,
    /// The trial is the way back from a cut that lost throughput.
    is_undoing: bool,
}

#[derive(Debug)]
struct Trial {
    old_window: f64,
    /// The part of the old window that was of use to the broker.
    old_useful: f64,
    /// At the old window.
    before: Throughput,
    /// What the throughput must be multiplied by for the new window to stay.
    needed: f64,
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
            cut: Backoff::default(),
            raise: Backoff::default(),
            is_starved: false,
            is_undoing: false,
        }
    }

    pub fn resize(&mut self, round: &Round) -> usize {
        self.cut.pass(round.seconds);
        self.raise.pass(round.seconds);
        match self.trial.take() {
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
        if self.throughput.is_outdated_by(round) {
            self.throughput = Throughput::default();
        }
        self.throughput.add(round);
        let (queued, size) = (round.queued(), round.request_size());
        let harmless = harmless_queue(round);
        let is_limiting = round.had_waiters && self.window < self.ceiling;
        if is_limiting && round.delay < HARMLESS_DELAY && queued <= harmless / 4.0 {
            return self.set(2.0 * self.window.max(round.leased));
        }
        if is_limiting && queued < harmless * 0.75 {
            self.window = self.ceiling.min(self.window + (harmless - queued) / 2.0);
            return;
        }
        if round.is_empty() || !self.throughput.is_enough(self.throughput.requests) {
            return;
        }
        let rate = self.throughput.rate();
        // Either the broker has slowed down or outsiders have arrived. Only a raise can tell.
        let has_collapsed = is_limiting && rate < self.raise.rate / UPHEAVAL;
        let in_flight = round.in_flight().min(self.window + size);
        let smaller = round.window_for(harmless);
        let is_worth_cutting = queued > harmless
            && smaller < (in_flight * WORTHWHILE_CUT).min(in_flight - size).min(self.window);
        let may_cut = self.cut.is_due() || rate > self.cut.rate * UPHEAVAL;

        if is_worth_cutting && may_cut && !has_collapsed {
            self.begin_trial(smaller, KEPT_BY_CUT, round);
        } else if has_collapsed || (is_limiting && self.raise.is_due()) {
            let fall = (self.raise.rate / rate).clamp(2.0, 8.0);
            let (factor, needed) = if self.is_starved { (4.0, 1.05) } else { (fall, USEFUL_GAIN) };
            self.begin_trial(factor * self.window.max(size), needed, round);
        }
    }

    fn begin_trial(&mut self, window: f64, needed: f64, round: &Round) {
        self.trial = Some(Trial {
            old_window: self.window,
            old_useful: round.window_for(round.queued()),
            before: std::mem::take(&mut self.throughput),
            needed,
            settling: Some(LONGEST_SETTLING),
        });
        self.set(window);
    }

    fn continue_trial(&mut self, mut trial: Trial, round: &Round) {
        let size = trial.before.request_size;
        if let Some(left) = trial.settling {
            let is_draining = round.leased > self.window + 2.0 * size;
            if is_draining && round.leased > trial.old_useful {
                // The broker has not felt the cut yet, and the latest rate is the best to compare.
                trial.before.add(round);
            }
            trial.settling = Some(left - round.seconds).filter(|&left| is_draining && left > 0.0);
        } else {
            self.throughput.add(round);
        }
        // Requests that the old rate would have brought count too, so a collapse is soon ended.
        let expected = trial.before.rate() * self.throughput.seconds / size;
        if !self.throughput.is_enough(self.throughput.requests.max(expected)) {
            self.trial = Some(trial);
        } else if self.window < trial.old_window {
            self.judge_cut(&trial, round);
        } else {
            self.judge_raise(&trial);
        }
    }

    fn judge_cut(&mut self, trial: &Trial, round: &Round) {
        let kept = self.throughput.rate() / trial.before.rate();
        self.is_starved = false;
        self.raise.postpone(FIRST_RAISE_BACKOFF, trial.before.rate());
        if kept >= trial.needed || !round.had_waiters {
            self.cut = Backoff::default();
            return;
        }
        let loss = (1.0 - kept) * self.throughput.seconds;
        self.cut.lengthen(FIRST_CUT_BACKOFF.max(BACKOFF_PER_LOSS * loss), trial.before.rate());
        let restored =
            (self.window.max(round.in_flight()) * kept.powi(-2).max(2.0)).min(trial.old_window);
        if kept == 0.0 || restored <= self.window {
            return self.set(trial.old_window);
        }
        // The broker may have slowed down by itself, so the way back is a trial too. It has to win
        // back about half of what was lost.
        self.is_undoing = true;
        self.begin_trial(restored, kept.powf(-0.5), round);
    }

    fn judge_raise(&mut self, trial: &Trial) {
        let (rate, was_undoing) = (self.throughput.rate(), std::mem::take(&mut self.is_undoing));
        let gain = rate / trial.before.rate();
        self.is_starved = gain >= LARGE_GAIN && gain >= trial.needed;
        if gain >= trial.needed {
            if gain >= USEFUL_GAIN {
                self.raise = Backoff::default();
            } else {
                self.raise.postpone(FIRST_RAISE_BACKOFF, rate);
            }
            // Chance does not double a rate, so the queue is shared and a cut would fail.
            self.cut
                .postpone(if gain > 2.0 { LAST_BACKOFF / 2.0 } else { FIRST_CUT_BACKOFF }, rate);
        } else {
            if was_undoing {
                self.cut = Backoff::default();
            }
            self.raise.lengthen(FIRST_RAISE_BACKOFF, trial.before.rate());
            self.set(trial.old_window);
        }
    }
}

/// The bytes to leave in the broker's queue, so that it always has its next request at hand.
fn harmless_queue(round: &Round) -> f64 {
    // Small requests come and go in bursts, and a broker needs a longer line of them to stay busy.
    let of_small_requests = round.bytes_in(4 * HARMLESS_DELAY).min(352.0 * 1024.0);
    // The more is on the wire or waits for replicas, the less evenly it comes back.
    let of_long_trips = round.window_for(0.0) / 2.0;
    let least = round.bytes_in(HARMLESS_DELAY).max(1.75 * round.request_size());
    least.max(of_small_requests).max(of_long_trips)
}

/// Sums over recent rounds.
#[derive(Debug, Default)]
struct Throughput {
    seconds: f64,
    requests: f64,
    bytes: f64,
    /// In the last round that had any.
    request_size: f64,
}

impl Throughput {
    const LEAST_SECONDS: f64 = 0.25;
    const LEAST_REQUESTS: f64 = 16.0;

    fn add(&mut self, round: &Round) {
        if round.had_stall {
            return;
        }
        // Keeps about three times the least that makes a measurement, so that old rounds fade.
        let spare = (self.seconds / Self::LEAST_SECONDS).min(self.requests / Self::LEAST_REQUESTS);
        let kept = (3.0 / spare).min(1.0);
        self.seconds = self.seconds * kept + round.seconds;
        self.requests = self.requests * kept + round.tally.requests;
        self.bytes = self.bytes * kept + round.tally.bytes;
        if !round.is_empty() {
            self.request_size = round.request_size();
        }
    }

    /// Whether the round brought far fewer requests than chance could explain.
    fn is_outdated_by(&self, round: &Round) -> bool {
        let expected = self.requests / self.seconds * round.seconds;
        !round.had_stall && expected >= 8.0 && round.tally.requests < expected / 3.0
    }

    fn is_enough(&self, requests: f64) -> bool {
        self.seconds >= Self::LEAST_SECONDS && requests >= Self::LEAST_REQUESTS
    }

    /// Bytes a second.
    fn rate(&self) -> f64 {
        self.bytes / self.seconds
    }
}

/// Spaces out tries that keep failing. In seconds.
#[derive(Debug, Default)]
struct Backoff {
    left: f64,
    length: f64,
    /// The throughput when the wait began.
    rate: f64,
}

impl Backoff {
    fn pass(&mut self, seconds: f64) {
        self.left -= seconds;
    }

    fn is_due(&self) -> bool {
        self.left <= 0.0
    }

    fn lengthen(&mut self, least: f64, rate: f64) {
        self.length = least.max(2.0 * self.length).min(LAST_BACKOFF);
        (self.left, self.rate) = (self.length, rate);
    }

    fn postpone(&mut self, least: f64, rate: f64) {
        (self.left, self.rate) = (self.left.max(least), rate);
    }
}
