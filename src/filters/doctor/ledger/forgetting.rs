//! Keeps the ledger within its memory. State about clients grows with the very leak that it reports.

use std::time::{Duration, Instant};

use super::{Ledger, Seen};
use crate::filters::doctor::Name;
use crate::filters::doctor::allowance::Allowance;
use crate::filters::doctor::recent::WINDOW;
use crate::filters::doctor::table::{Table, Weigh};

/// It is also the longest that a broker lets a transaction last, unless it is told otherwise.
const KEPT: Duration = Duration::from_secs(15 * 60);
/// A name that has been in use for this long outlasts a flood of new ones.
const ESTABLISHED: Duration = Duration::from_secs(10);

/// Entries are forgotten from the lowest up.
type Rank = (bool, Instant);

fn rank(seen: Seen) -> Rank {
    (seen.span() >= ESTABLISHED, seen.last)
}

impl Ledger {
    pub(super) fn expire(&mut self, now: Instant) {
        self.clients.retain(|_, client| {
            client.expire(KEPT, now);
            client.open_connections > 0 || client.seen.idle(now) < KEPT
        });
        self.topics.retain(|_, topic| {
            topic.written.retain(|_, written| written.bytes.sum(now) > 0);
            topic.seen.idle(now) < KEPT
        });
        self.families.retain(|_, family| family.seen.idle(now) < WINDOW);
        self.listings.retain(|_, listing| now - listing.at < KEPT);
        self.groups.retain(|_, group| group.seen.idle(now) < KEPT);
        self.transactions.retain(|_, transaction| transaction.seen.idle(now) < KEPT);
    }

    /// Thins out the tables that take the most, until there is room for the next second's names.
    pub fn make_room(&mut self, allowance: &mut Allowance, now: Instant) {
        const TABLES: usize = 6;
        let mut weights = [0; TABLES];
        for (table, weight) in weights.iter_mut().enumerate() {
            *weight = self.thin(table, false, now);
        }
        while weights.iter().sum::<usize>() > allowance.most() / 4 * 3 {
            let heaviest = (0..TABLES).max_by_key(|&table| weights[table]).unwrap_or(0);
            weights[heaviest] = self.thin(heaviest, true, now);
        }
        allowance.settle(weights.iter().sum());
    }

    /// Returns what the table then weighs.
    fn thin(&mut self, table: usize, must: bool, now: Instant) -> usize {
        match table {
            0 => thin(&mut self.clients, must, |client| match client.open_connections {
                0 => rank(client.seen),
                _ => rank(Seen { last: now, ..client.seen }),
            }),
            1 => thin(&mut self.families, must, |family| rank(family.seen)),
            2 => thin(&mut self.topics, must, |topic| rank(topic.seen)),
            3 => thin(&mut self.listings, must, |listing| (false, listing.at)),
            4 => thin(&mut self.groups, must, |group| rank(group.seen)),
            _ => thin(&mut self.transactions, must, |transaction| rank(transaction.seen)),
        }
    }
}

/// Forgets a quarter of the entries, if it must or if the table is nearly full.
fn thin<V: Weigh>(table: &mut Table<Name, V>, must: bool, rank: impl Fn(&V) -> Rank) -> usize {
    if (must || table.is_crowded()) && !table.is_empty() {
        let mut ranks: Vec<_> = table.values().map(&rank).zip(0..).collect();
        let (_, &mut last_to_go, _) = ranks.select_nth_unstable(table.len() / 4);
        let mut places = 0..;
        table.retain(|_, value| (rank(value), places.next().unwrap_or(0)) > last_to_go);
    }
    table.weight()
}
