//! A count over the last half minute.

use std::time::{Duration, Instant};

use super::table::Weigh;

const STEP_SECONDS: u64 = 5;
const STEPS: usize = 6;
pub(super) const WINDOW: Duration = Duration::from_secs(STEP_SECONDS * STEPS as u64);
/// A rate is steady once it has held for this many whole steps in a row.
const STEADY_STEPS: usize = 3;

#[derive(Clone, Debug, Default)]
pub(super) struct Recent {
    /// The first count since a whole window with none. Steps are numbered from here.
    since: Option<Instant>,
    /// The number of the step that `counts[0]` is for. Older ones follow it.
    newest: u64,
    counts: [u64; STEPS],
}

impl Weigh for Recent {}

impl Recent {
    pub fn add(&mut self, amount: u64, at: Instant) {
        if amount == 0 {
            return;
        }
        let step = self.step(at);
        (self.counts, self.newest) = (self.counts_from(step), step);
        if self.counts == [0; STEPS] {
            (self.since, self.newest) = (Some(at), 0);
        }
        self.counts[0] = self.counts[0].saturating_add(amount);
    }

    pub fn sum(&self, now: Instant) -> u64 {
        self.counts_from(self.step(now)).into_iter().fold(0, u64::saturating_add)
    }

    /// The time that [`Recent::sum`] covers, and at least a second.
    pub fn seconds(&self, now: Instant) -> f64 {
        let oldest_step = self.step(now).saturating_sub(STEPS as u64 - 1);
        (self.age(now).as_secs_f64() - (oldest_step * STEP_SECONDS) as f64).max(1.0)
    }

    /// The mean for each second.
    pub fn rate(&self, now: Instant) -> f64 {
        self.sum(now) as f64 / self.seconds(now)
    }

    /// The lowest rate in the last 15 s, so that a burst counts for nothing.
    pub fn steady_rate(&self, now: Instant) -> f64 {
        let least = self.counts_from(self.step(now)).into_iter().skip(1).take(STEADY_STEPS).min();
        least.unwrap_or(0) as f64 / STEP_SECONDS as f64
    }

    fn age(&self, now: Instant) -> Duration {
        self.since.map_or(Duration::ZERO, |since| now.saturating_duration_since(since))
    }

    fn step(&self, now: Instant) -> u64 {
        (self.age(now).as_secs() / STEP_SECONDS).max(self.newest)
    }

    /// The counts for `step` and earlier steps, newest first.
    fn counts_from(&self, step: u64) -> [u64; STEPS] {
        let passed = (step - self.newest) as usize;
        std::array::from_fn(|age| age.checked_sub(passed).map_or(0, |place| self.counts[place]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_burst_has_a_rate_that_is_never_steady_and_then_is_forgotten() {
        let (mut recent, start) = (Recent::default(), Instant::now());
        let at = |seconds| start + Duration::from_secs(seconds);
        recent.add(100, start);
        assert_eq!(recent.rate(at(2)), 50.0);
        assert!((0..40).all(|seconds| recent.steady_rate(at(seconds)) == 0.0));
        assert_eq!((recent.sum(at(29)), recent.sum(at(30))), (100, 0));

        recent.add(10, at(100));
        assert_eq!(recent.rate(at(101)), 10.0);
    }

    #[test]
    fn an_even_rate_is_steady_after_15_seconds() {
        let (mut recent, start) = (Recent::default(), Instant::now());
        for second in 0..100 {
            let now = start + Duration::from_secs(second);
            assert_eq!(recent.steady_rate(now), if second < 15 { 0.0 } else { 7.0 });
            assert_eq!(recent.rate(now), if second == 0 { 0.0 } else { 7.0 });
            recent.add(7, now);
        }
    }
}
