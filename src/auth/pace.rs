//! Slows down guessing.
//!
//! Tries are paced for each name from each address. Many clients can share an address, and one
//! with a wrong password must not keep the others out.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::lock::lock;

const FIRST_GAP: Duration = Duration::from_millis(250);
const LONGEST_GAP: Duration = Duration::from_secs(4);
/// A try that would have to wait longer is refused unheard.
const LONGEST_WAIT: Duration = Duration::from_secs(8);
const FORGET_AFTER: Duration = Duration::from_secs(300);
const MOST_RECORDS: usize = 4096;

#[derive(Debug, Default)]
pub(super) struct Pace {
    records: Mutex<HashMap<u64, Record>>,
    hasher: RandomState,
}

#[derive(Clone, Copy, Debug)]
struct Record {
    gap: Duration,
    next_try: Instant,
}

impl Pace {
    /// When a try may be heard. Tries on parallel connections take turns.
    pub fn book(&self, who: (IpAddr, &str), now: Instant) -> Option<Instant> {
        let mut records = lock(&self.records);
        let Some(record) = records.get_mut(&self.hasher.hash_one(who)) else { return Some(now) };
        let turn = Some(record.next_try.max(now)).filter(|&turn| turn <= now + LONGEST_WAIT)?;
        record.next_try = turn + record.gap;
        Some(turn)
    }

    pub fn succeed(&self, who: (IpAddr, &str)) {
        lock(&self.records).remove(&self.hasher.hash_one(who));
    }

    pub fn fail(&self, who: (IpAddr, &str), now: Instant) {
        let (mut records, key) = (lock(&self.records), self.hasher.hash_one(who));
        if records.len() >= MOST_RECORDS {
            // The longest gaps stay, so that a spray of other names frees nobody who is guessing.
            let least = records.values().map(|record| record.gap).min();
            records.retain(|_, it| Some(it.gap) > least && now < it.next_try + FORGET_AFTER);
        }
        let earlier = records.get(&key).filter(|it| now < it.next_try + FORGET_AFTER);
        let gap = earlier.map_or(FIRST_GAP, |it| LONGEST_GAP.min(it.gap * 2));
        let next_try = earlier.map_or(now, |it| it.next_try).max(now + gap);
        records.insert(key, Record { gap, next_try });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn failures_slow_one_name_from_one_address_until_it_succeeds() {
        let (pace, now, here) = (Pace::default(), Instant::now(), IpAddr::from([192, 0, 2, 1]));
        let wait = |who| pace.book(who, now).map(|turn| (turn - now).as_secs());
        (0..5).for_each(|_| pace.fail((here, "admin"), now));
        (0..3 * MOST_RECORDS).for_each(|n| pace.fail((here, &n.to_string()), now));
        assert!(lock(&pace.records).len() <= MOST_RECORDS);

        assert_eq!([(); 3].map(|()| wait((here, "admin"))), [Some(4), Some(8), None]);
        assert_eq!(
            (wait((here, "shop")), wait(([192, 0, 2, 2].into(), "admin"))),
            (Some(0), Some(0))
        );
        pace.succeed((here, "admin"));
        assert_eq!(wait((here, "admin")), Some(0));
    }
}
