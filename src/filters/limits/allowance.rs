//! What one client has used of its limits, over all its connections.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::rate::{Meter, cost};
use super::settings::{Metered, Quota};
use crate::lock::lock;

/// A client with no connection is remembered while it owes time, so that reconnecting gains it
/// nothing. Ids are a stranger's choice, so only this many are.
const MOST_ABSENT: usize = 1024;
const LONGEST_CREDITED_WAIT: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(super) struct Allowances(Mutex<Table>);

#[derive(Debug, Default)]
struct Table {
    by_client: HashMap<Box<str>, Arc<Mutex<Allowance>>>,
    sweep_at: usize,
}

#[derive(Debug, Default)]
struct Allowance {
    quota: Quota,
    /// By [`Metered`].
    meters: [Meter; Metered::ALL.len()],
    connections: u64,
    fetching_connections: u64,
}

/// One connection's part in its client's allowance.
#[derive(Debug)]
pub(super) struct Member {
    allowance: Arc<Mutex<Allowance>>,
    quota: Quota,
    has_left: bool,
    has_fetched: bool,
    /// By [`Metered`]: when the request at the gate may go, and what it was charged.
    bookings: [Option<(Instant, Duration)>; Metered::ALL.len()],
}

impl Allowances {
    /// `None` if the client has all the connections that it may. One that `is_open` already is
    /// never turned away.
    pub fn join(&self, id: &str, quota: Quota, is_open: bool, now: Instant) -> Option<Member> {
        let mut table = lock(&self.0);
        table.sweep(now);
        let shared = table.by_client.entry(id.into()).or_default();
        let mut allowance = lock(shared);
        allowance.change_quota(quota);
        if !is_open && quota.connections.is_some_and(|most| allowance.connections >= most.get()) {
            return None;
        }
        allowance.connections += 1;
        let allowance = shared.clone();
        Some(Member {
            allowance,
            quota,
            has_left: false,
            has_fetched: false,
            bookings: Default::default(),
        })
    }
}

impl Table {
    /// Runs only when the table has doubled, so its cost is spread over the joins.
    fn sweep(&mut self, now: Instant) {
        if self.by_client.len() < self.sweep_at {
            return;
        }
        let mut absent = 0;
        self.by_client.retain(|_, allowance| {
            let Allowance { connections, meters, .. } = &*lock(allowance);
            let owes = *connections == 0 && meters.iter().any(|meter| meter.next_due(now) > now);
            absent += usize::from(owes);
            *connections > 0 || (owes && absent <= MOST_ABSENT)
        });
        self.sweep_at = self.by_client.len() * 2;
    }
}

impl Allowance {
    /// Time owed at an old rate is forgiven, so that raising a limit helps at once.
    fn change_quota(&mut self, quota: Quota) {
        for what in Metered::ALL {
            if quota.rate(what) != self.quota.rate(what) {
                self.meters[what as usize] = Meter::default();
            }
        }
        self.quota = quota;
    }
}

impl Member {
    pub fn quota(&self) -> Quota {
        self.quota
    }

    /// Frees this connection's place for another, though its last requests are still paid for.
    pub fn leave(&mut self) {
        if !std::mem::replace(&mut self.has_left, true) {
            lock(&self.allowance).connections -= 1;
        }
    }

    /// When a request that uses `amount` may go. The answer stands until [`Member::use_bookings`].
    pub fn book(&mut self, what: Metered, amount: usize, now: Instant) -> Option<Instant> {
        let cost = cost(amount, self.quota.rate(what)?);
        let take = || (lock(&self.allowance).meters[what as usize].charge(cost, now), cost);
        Some(self.bookings[what as usize].get_or_insert_with(take).0)
    }

    /// When a fetch may go: once the replies so far are paid for.
    pub fn book_fetch(&mut self, now: Instant) -> Option<Instant> {
        self.quota.rate(Metered::FetchedBytes)?;
        let take = || {
            let mut allowance = lock(&self.allowance);
            let is_first = !std::mem::replace(&mut self.has_fetched, true);
            allowance.fetching_connections += u64::from(is_first);
            (allowance.meters[Metered::FetchedBytes as usize].next_due(now), Duration::ZERO)
        };
        Some(self.bookings[Metered::FetchedBytes as usize].get_or_insert_with(take).0)
    }

    pub fn use_bookings(&mut self) {
        self.bookings = Default::default();
    }

    /// This connection's part of a second's allowance. If each took the whole, a client of thirty
    /// brokers would wait thirty seconds between fetches, and time out.
    pub fn fetch_bytes(&self) -> Option<u64> {
        let rate = self.quota.rate(Metered::FetchedBytes)?.get();
        Some(rate.div_ceil(lock(&self.allowance).fetching_connections.max(1)))
    }

    /// The wait for a reply counts towards it, or a distant broker would lower the rate.
    pub fn charge_fetched(&self, size: usize, sent: Instant, now: Instant) {
        if let Some(rate) = self.quota.rate(Metered::FetchedBytes) {
            let since = now - (now - sent).min(LONGEST_CREDITED_WAIT);
            lock(&self.allowance).meters[Metered::FetchedBytes as usize]
                .charge(cost(size, rate), since);
        }
    }
}

impl Drop for Member {
    fn drop(&mut self) {
        self.leave();
        let mut allowance = lock(&self.allowance);
        allowance.fetching_connections -= u64::from(self.has_fetched);
        // Otherwise a client that times out and tries again would owe ever more.
        for what in Metered::ALL {
            if let Some((_, cost)) = self.bookings[what as usize]
                && allowance.quota.rate(what) == self.quota.rate(what)
            {
                allowance.meters[what as usize].refund(cost);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use super::*;

    const SECOND: Duration = Duration::from_secs(1);
    const RATE: Option<NonZeroU64> = NonZeroU64::new(1000);
    const QUOTA: Quota = Quota { rates: [RATE, RATE, None, None], connections: None };

    fn send(member: &mut Member, size: usize, now: Instant) -> Instant {
        let due = member.book(Metered::ProducedBytes, size, now).unwrap();
        member.use_bookings();
        due
    }

    #[test]
    fn a_clients_connections_share_its_rate_and_other_clients_do_not() {
        let (table, now) = (Allowances::default(), Instant::now());
        let [mut first, mut second, mut other] =
            ["a", "a", "b"].map(|id| table.join(id, QUOTA, false, now).unwrap());
        let start = send(&mut first, 2000, now);
        assert_eq!(send(&mut second, 1, now), start + 2 * SECOND);
        assert_eq!(send(&mut other, 1, now), start);
    }

    #[test]
    fn reconnecting_keeps_the_debt_but_not_an_unused_booking() {
        let (table, now) = (Allowances::default(), Instant::now());
        let join = || table.join("a", QUOTA, false, now).unwrap();
        let start = send(&mut join(), 2000, now);
        join().book(Metered::ProducedBytes, 50_000, now);
        assert_eq!(send(&mut join(), 1, now), start + 2 * SECOND);
    }

    #[test]
    fn fetching_connections_split_a_seconds_allowance() {
        let (table, now) = (Allowances::default(), Instant::now());
        let [mut first, mut second, _heartbeats] =
            ["a"; 3].map(|id| table.join(id, QUOTA, false, now).unwrap());
        first.book_fetch(now);
        second.book_fetch(now);
        assert_eq!(first.fetch_bytes(), Some(500));
        drop(second);
        assert_eq!(first.fetch_bytes(), Some(1000));
    }

    #[test]
    fn a_slow_round_trip_does_not_lower_the_fetch_rate() {
        let (table, start) = (Allowances::default(), Instant::now());
        let (mut member, mut now) = (table.join("a", QUOTA, false, start).unwrap(), start);
        for _ in 0..101 {
            let sent = member.book_fetch(now).unwrap().max(now);
            member.use_bookings();
            now = sent + SECOND * 4 / 5;
            member.charge_fetched(1000, sent, now);
        }
        assert_eq!((now - start).as_secs(), 100);
    }

    #[test]
    fn ever_new_ids_do_not_grow_the_table() {
        let (table, now) = (Allowances::default(), Instant::now());
        for id in 0..10 * MOST_ABSENT {
            send(&mut table.join(&id.to_string(), QUOTA, false, now).unwrap(), 1 << 20, now);
        }
        assert!(lock(&table.0).by_client.len() <= 2 * MOST_ABSENT);
    }
}
