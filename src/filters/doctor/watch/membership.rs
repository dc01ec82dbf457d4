//! Tells a member that keeps losing its place from members that come and go.
//!
//! It follows one connection, and so one consumer: others with the same client id do not add up.

use std::time::{Duration, Instant};

use crate::filters::doctor::Name;
use crate::filters::doctor::notes::Lapse;

/// A membership that lasts three poll intervals and this much more ends a streak.
const SETTLING: Duration = Duration::from_secs(30);

#[derive(Debug)]
pub(super) struct Membership {
    pub group: Name,
    /// Clients send `max.poll.interval.ms` as their rebalance timeout.
    poll_interval: Duration,
    /// When it last came in from outside the group.
    joined: Instant,
    exit: Option<Exit>,
    streak: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Chosen,
    Lapsed { at: Instant, was_evicted: bool },
}

impl Membership {
    pub fn new(group: Name, poll_interval: Duration, now: Instant) -> Self {
        Self { group, poll_interval, joined: now, exit: None, streak: 0 }
    }

    /// Only Java gives a reason. Without one, a member that leaves before its poll interval has
    /// passed does so by choice.
    pub fn leave(&mut self, reason: Option<&str>, now: Instant) {
        let is_overdue = now.saturating_duration_since(self.joined) >= self.poll_interval * 9 / 10;
        let has_lapsed = reason.map_or(is_overdue, |reason| reason.contains("poll timeout"));
        let lapse = Exit::Lapsed { at: now, was_evicted: false };
        self.exit.get_or_insert(if has_lapsed { lapse } else { Exit::Chosen });
    }

    pub fn evict(&mut self, now: Instant) {
        self.exit.get_or_insert(Exit::Lapsed { at: now, was_evicted: true });
    }

    pub fn join(&mut self, now: Instant) -> Option<Lapse> {
        let exit = self.exit.take()?;
        let joined = std::mem::replace(&mut self.joined, now);
        let Exit::Lapsed { at, was_evicted } = exit else {
            self.streak = 0;
            return None;
        };
        let had_settled = at.saturating_duration_since(joined) > self.poll_interval * 3 + SETTLING;
        self.streak = if had_settled { 1 } else { self.streak.saturating_add(1) };
        let cycle = now.saturating_duration_since(joined);
        Some(Lapse { streak: self.streak, was_evicted, cycle, poll_interval: self.poll_interval })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The streak after each stay of so many seconds, with a poll interval of 6 s.
    fn streaks(reason: Option<&str>, stays: &[u64]) -> Vec<u32> {
        let mut now = Instant::now();
        let mut member = Membership::new("group".into(), Duration::from_secs(6), now);
        let stay = |&seconds: &u64| {
            now += Duration::from_secs(seconds);
            member.leave(reason, now);
            member.join(now).map_or(0, |lapse| lapse.streak)
        };
        stays.iter().map(stay).collect()
    }

    #[test]
    fn only_lapses_in_quick_succession_are_a_streak() {
        assert_eq!(streaks(None, &[6, 7, 6, 600, 6]), [1, 2, 3, 1, 2]);
        assert_eq!(streaks(None, &[6, 1, 6]), [1, 0, 1]);
    }

    #[test]
    fn a_reason_outweighs_the_time() {
        assert_eq!(streaks(Some("the consumer unsubscribed from all topics"), &[7, 7]), [0, 0]);
        assert_eq!(streaks(Some("consumer poll timeout has expired."), &[5, 5]), [1, 2]);
    }
}
