//! Puts the laggiest partitions first, within a cycle that gives each partition with data a turn.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::table::{Slot, Table};

#[derive(Debug)]
pub(super) struct Cycle {
    /// Partitions start at 0, which is no cycle.
    pub number: u64,
    /// Turns beyond the first that the laggiest has had.
    extra_turns: u16,
}

impl Default for Cycle {
    fn default() -> Self {
        Self { number: 1, extra_turns: 0 }
    }
}

impl Cycle {
    /// The partitions of the latest request, in the order in which the broker should fill them.
    ///
    /// A broker always serves the first that has data. So each fetch uses up a turn, and a cycle
    /// ends within as many fetches as it has turns.
    pub fn arrange(&mut self, table: &Table, turns: u16, may_split_topics: bool) -> Vec<Slot> {
        let mut slots = table.changes.asked.clone();
        if slots.iter().all(|&slot| table[slot].lag == 0 || table[slot].served_in == self.number) {
            *self = Self { number: self.number + 1, extra_turns: 0 };
        }
        let was_served = |slot: Slot| table[slot].served_in == self.number;
        let laggiest = slots.iter().copied().max_by_key(|&slot| table[slot].lag);
        let goes_again = laggiest.filter(|&slot| was_served(slot) && self.extra_turns + 1 < turns);
        slots.sort_by_key(|&slot| {
            (was_served(slot) && Some(slot) != goes_again, Reverse(table[slot].lag))
        });
        self.extra_turns += u16::from(goes_again.is_some());

        if !may_split_topics {
            let mut ranks = HashMap::new();
            for (rank, &slot) in slots.iter().enumerate() {
                ranks.entry(table[slot].topic).or_insert(rank);
            }
            slots.sort_by_cached_key(|&slot| ranks.get(&table[slot].topic).copied());
        }
        slots
    }
}
