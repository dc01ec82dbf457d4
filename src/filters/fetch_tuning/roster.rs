//! Three queues that a partition moves between in constant time.

use super::table::Slot;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Queue {
    /// In the client's fetches, from the longest unmentioned.
    Fetched,
    /// Left out of them with records still to come, from the first to leave.
    Backlogged,
    /// Left out with none.
    Drained,
}

#[derive(Clone, Copy, Debug, Default)]
struct Links {
    queue: Option<Queue>,
    before: Option<Slot>,
    after: Option<Slot>,
}

#[derive(Clone, Copy, Debug, Default)]
struct Ends {
    first: Option<Slot>,
    last: Option<Slot>,
}

#[derive(Debug, Default)]
pub(super) struct Roster {
    links: Vec<Links>,
    ends: [Ends; 3],
}

impl Roster {
    pub const BYTES_PER_SLOT: usize = size_of::<Links>();

    /// Makes room for every slot below `count`.
    pub fn grow_to(&mut self, count: usize) {
        self.links.reserve_exact(count - self.links.len());
        self.links.resize(count, Links::default());
    }

    pub fn queue_of(&self, slot: Slot) -> Option<Queue> {
        self.links[slot as usize].queue
    }

    pub fn first(&self, queue: Queue) -> Option<Slot> {
        self.ends[queue as usize].first
    }

    pub fn last(&self, queue: Queue) -> Option<Slot> {
        self.ends[queue as usize].last
    }

    pub fn move_to_back(&mut self, slot: Slot, queue: Queue) {
        self.remove(slot);
        let ends = &mut self.ends[queue as usize];
        let before = ends.last.replace(slot);
        match before {
            Some(before) => self.links[before as usize].after = Some(slot),
            None => ends.first = Some(slot),
        }
        self.links[slot as usize] = Links { queue: Some(queue), before, after: None };
    }

    pub fn remove(&mut self, slot: Slot) {
        let Links { queue, before, after } = std::mem::take(&mut self.links[slot as usize]);
        let Some(ends) = queue.map(|queue| &mut self.ends[queue as usize]) else { return };
        match before {
            Some(before) => self.links[before as usize].after = after,
            None => ends.first = after,
        }
        match after {
            Some(after) => self.links[after as usize].before = before,
            None => ends.last = before,
        }
    }
}
