//! Decides which of the selected requests a fault strikes.

use std::num::NonZeroU64;
use std::time::Duration;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Trigger {
    /// The first request that may be struck, counted from 1.
    pub nth: Option<NonZeroU64>,
    pub every: Option<NonZeroU64>,
    /// The most hits.
    pub times: Option<NonZeroU64>,
    pub chance: Option<f64>,
    pub seed: u64,
    /// Requests count from this long after the fault was added, and for `window`.
    pub after: Duration,
    pub window: Option<Duration>,
}

/// What a fault has met so far.
#[derive(Debug)]
pub(super) struct Score {
    pub selected: u64,
    pub hits: u64,
    dice: fastrand::Rng,
}

impl Trigger {
    pub fn start(&self) -> Score {
        Score { selected: 0, hits: 0, dice: fastrand::Rng::with_seed(self.seed) }
    }

    pub fn repeats(&self) -> bool {
        self.every.is_some() || self.chance.is_some()
    }

    /// Whether it will never fire again.
    pub fn is_spent(&self, score: &Score, age: Duration) -> bool {
        let only_the_nth = (self.nth.is_some() && !self.repeats()).then_some(NonZeroU64::MIN);
        self.times.or(only_the_nth).is_some_and(|times| score.hits >= times.get())
            || self.window.is_some_and(|window| age >= self.after + window)
    }

    /// Counts a selected request, and returns whether to strike it.
    pub fn fires(&self, score: &mut Score, age: Duration) -> bool {
        if age < self.after || self.is_spent(score, age) {
            return false;
        }
        score.selected += 1;
        let first = self.nth.or(self.every).map_or(1, NonZeroU64::get);
        let since_first = score.selected.checked_sub(first);
        let fires = since_first
            .is_some_and(|since| self.every.is_none_or(|every| since % every == 0))
            && self.chance.is_none_or(|chance| score.dice.f64() < chance);
        score.hits += u64::from(fires);
        fires
    }
}

#[cfg(test)]
mod tests {
    use super::super::spec::Spec;
    use super::*;

    /// Which of twelve requests, one a second, are struck.
    fn struck(keys: &str) -> Vec<u64> {
        let trigger = format!("lose-reply {keys}").parse::<Spec>().unwrap().trigger;
        let mut score = trigger.start();
        (1..=12).filter(|&nth| trigger.fires(&mut score, Duration::from_secs(nth))).collect()
    }

    #[test]
    fn triggers_combine() {
        assert_eq!(struck("").len(), 12);
        assert_eq!(struck("nth=3"), [3]);
        assert_eq!(struck("nth=3 times=2"), [3, 4]);
        assert_eq!(struck("times=2"), [1, 2]);
        assert_eq!(struck("every=5"), [5, 10]);
        assert_eq!(struck("nth=2 every=5"), [2, 7, 12]);
        assert_eq!(struck("after=4s for=3s"), [4, 5, 6]);
        assert_eq!(struck("after=4s nth=2"), [5]);
    }

    #[test]
    fn the_same_seed_gives_the_same_faults() {
        let first = struck("chance=50% seed=1");
        assert!((2..11).contains(&first.len()));
        assert_eq!(struck("chance=0.5 seed=1"), first);
        assert_ne!(struck("chance=0.5 seed=2"), first);
    }
}
