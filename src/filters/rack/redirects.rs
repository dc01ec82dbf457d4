//! Notices a client that is sent to another replica and comes straight back, as aiokafka does.
//! A redirect has no records, so such a client would read nothing.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::time::{Duration, Instant};

use crate::wire::Landmark;

/// A client that follows a redirect stays away for five minutes by default.
const STRAIGHT_BACK: Duration = Duration::from_secs(120);
/// More than one that follows needs while its replica starts or its metadata catches up.
const MOST_IN_A_ROW: u8 = 8;
/// A client ignores all redirects or none, so a sample tells.
const MOST_PARTITIONS: usize = 64;

#[derive(Debug, Default)]
pub(super) struct Redirects {
    hasher: RandomState,
    /// The partition whose fields are passing, by its topic's hash and its index.
    passing: (u64, i32),
    /// How many redirects in a row each has had, and when the last was.
    seen: HashMap<(u64, i32), (u8, Instant)>,
}

impl Redirects {
    pub fn shows_ignoring(&mut self, landmark: Landmark<'_>, now: Instant) -> bool {
        match landmark {
            Landmark::Topic(key) => self.passing.0 = self.hasher.hash_one(key),
            Landmark::TopicId(id) => self.passing.0 = self.hasher.hash_one(id),
            Landmark::Partition { index, .. } => self.passing.1 = index,
            Landmark::Redirect => return self.count(now) >= MOST_IN_A_ROW,
            _ => {}
        }
        false
    }

    fn count(&mut self, now: Instant) -> u8 {
        self.seen.retain(|_, &mut (_, last)| now - last < STRAIGHT_BACK);
        let count = self.seen.get(&self.passing).map_or(1, |(count, _)| count.saturating_add(1));
        if count > 1 || self.seen.len() < MOST_PARTITIONS {
            self.seen.insert(self.passing, (count, now));
        }
        count
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many replies it takes, if each redirects that many partitions.
    fn noticed_after(partitions: i32, pause: Duration) -> Option<u32> {
        let (mut redirects, start) = (Redirects::default(), Instant::now());
        (1..100).find(|&reply| {
            let of = |index| [Landmark::Partition { index, error: 0 }, Landmark::Redirect];
            let mut landmarks =
                [Landmark::Topic(b"t")].into_iter().chain((0..partitions).flat_map(of));
            let is_noticed =
                landmarks.any(|it| redirects.shows_ignoring(it, start + pause * reply));
            assert!(redirects.seen.len() <= MOST_PARTITIONS);
            is_noticed
        })
    }

    #[test]
    fn only_a_client_that_comes_straight_back_is_noticed() {
        for partitions in [1, 200] {
            assert_eq!(noticed_after(partitions, Duration::ZERO), Some(8));
            assert_eq!(noticed_after(partitions, Duration::from_secs(60)), Some(8));
            assert_eq!(noticed_after(partitions, Duration::from_secs(300)), None);
        }
    }
}
