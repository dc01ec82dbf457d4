//! What one connection fetches, and how far behind it is. No operation scans the table.

use std::cell::Cell;
use std::collections::HashMap;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use slab::Slab;

use super::lag::{Consumer, PartitionLag};
use super::roster::{Queue, Roster};
use crate::cluster::{TopicLabel, TopicNames};
use crate::flow::Account;
use crate::lock::lock;
use crate::wire::Writer;
use crate::wire::fetch::{
    self, Asked, Bounds, FetchRequest, LONGEST_ENTRY, Partitions, TOPIC_IDS_SINCE,
};

pub(super) const MOST_PARTITIONS: usize = 32 * 1024;
/// A partition that is left out for this long is taken to be paused or revoked.
const REMEMBERED_FOR: Duration = Duration::from_secs(30);

/// Its row and links, its gauge, and its places in the index and the lists, with their slack.
const BYTES_PER_PARTITION: usize = size_of::<Partition>() + Roster::BYTES_PER_SLOT + 128;
/// The same for a topic, apart from the three copies of its name.
const BYTES_PER_TOPIC: usize = 384;

/// Where a partition or a topic stands in the table.
pub(super) type Slot = u32;

#[derive(Debug)]
pub(super) struct Partition {
    pub topic: Slot,
    pub index: i32,
    pub offset: i64,
    pub max_bytes: i32,
    entry: [u8; LONGEST_ENTRY],
    /// Unknown before the first reply, and after an error.
    pub bounds: Option<Bounds>,
    pub lag: u64,
    /// Records remain beyond those that the last reply carried.
    has_backlog: bool,
    /// What it adds to the table's [`Behind`].
    counted: (bool, bool),
    /// The number of the last round-robin cycle in which it had its turn.
    pub served_in: u64,
    /// The number of the last fetch that named it.
    asked_in: u64,
    left_at: Instant,
    gauge: Arc<PartitionLag>,
}

#[derive(Debug)]
struct Topic {
    key: Box<[u8]>,
    label: Arc<TopicLabel>,
    partitions: usize,
    /// The number of the last request or reply that named it.
    named_in: u64,
}

/// Counts of the partitions that the client is fetching.
#[derive(Debug, Default)]
struct Behind {
    with_lag: usize,
    with_backlog: usize,
}

/// What a request said, as slots.
#[derive(Debug, Default)]
pub(super) struct Changes {
    /// Every partition that it named, in its order.
    pub asked: Vec<Slot>,
    /// Those of them that are new, or differ from the request before.
    pub changed: Vec<Slot>,
    pub dropped: Vec<Slot>,
    /// It had several entries for one topic.
    pub splits_topics: bool,
}

#[derive(Debug)]
pub(super) struct Table {
    pub version: i16,
    pub reads_committed: bool,
    pub changes: Changes,
    partitions: Slab<Partition>,
    by_index: HashMap<(Slot, i32), Slot>,
    last_found: Cell<Slot>,
    topics: Slab<Topic>,
    by_key: HashMap<Box<[u8]>, Slot>,
    roster: Roster,
    /// How many partitions, and how many bytes of topics, are paid for.
    room: usize,
    topic_room: usize,
    topic_bytes: usize,
    /// Counts requests and replies alike.
    message: u64,
    behind: Behind,
    last_left_at: Option<Instant>,
    account: Account,
    consumer: Arc<Consumer>,
}

impl Table {
    pub fn new(account: Account, consumer: Arc<Consumer>) -> Self {
        Self {
            version: 0,
            reads_committed: false,
            changes: Changes::default(),
            partitions: Slab::new(),
            by_index: HashMap::new(),
            last_found: Cell::new(0),
            topics: Slab::new(),
            by_key: HashMap::new(),
            roster: Roster::default(),
            room: 0,
            topic_room: 0,
            topic_bytes: 0,
            message: 0,
            behind: Behind::default(),
            last_left_at: None,
            account,
            consumer,
        }
    }

    /// Forgets everything, and gives the memory back.
    pub fn clear(&mut self) {
        if self.account.held() > 0 {
            *lock(&self.consumer.partitions) = Slab::new();
            self.consumer.connection.is_catching_up.store(false, Relaxed);
            *self = Self::new(self.account.sibling(), self.consumer.clone());
        }
    }

    pub fn is_mostly_empty(&self) -> bool {
        self.room > 64 && self.partitions.len() < self.room / 4
    }

    /// Takes in a request. Fails, with the table half changed, if it names a partition twice or
    /// does not fit.
    pub fn apply(
        &mut self,
        request: &FetchRequest<'_>,
        names: &TopicNames,
        now: Instant,
    ) -> Option<()> {
        (self.version, self.reads_committed) = (request.version, request.terms.reads_committed());
        self.message += 1;
        self.consumer.note_fetch(request.terms.max_wait_millis, now);
        let Changes { asked, changed, dropped, splits_topics } = &mut self.changes;
        [asked, changed, dropped].into_iter().for_each(Vec::clear);
        *splits_topics = false;
        self.expire(now);
        self.make_room(request.partition_count)?;

        let mut outcome = Some(());
        request.for_each_topic(|key, partitions| {
            outcome = outcome.and_then(|()| self.ask_topic(key, partitions, names, now));
        });
        outcome?;
        if request.terms.session.is_incremental() {
            request.for_each_forgotten(|topic, index| {
                if let Some(slot) = self.find_fetched(self.find_topic(topic), index) {
                    self.leave_out(slot, now);
                }
            });
        } else {
            // Those that were named have moved to the back.
            while let Some(slot) = self.roster.first(Queue::Fetched)
                && self[slot].asked_in != self.message
            {
                self.leave_out(slot, now);
            }
        }
        Some(())
    }

    /// When a partition with backlog was last left out, if one still is.
    pub fn backlog_left_at(&self) -> Option<Instant> {
        self.roster.last(Queue::Backlogged).map(|slot| self[slot].left_at)
    }

    /// Whether this client has lately been leaving partitions out.
    pub fn leaves_out(&self, now: Instant) -> bool {
        self.last_left_at.is_some_and(|then| now - then < REMEMBERED_FOR)
    }

    /// How many of the partitions being fetched have records beyond their fetch offsets.
    pub fn fetched_with_lag(&self) -> usize {
        self.behind.with_lag
    }

    pub fn begin_reply(&mut self) {
        self.message += 1;
    }

    pub fn find_topic(&self, key: &[u8]) -> Option<Slot> {
        self.by_key.get(key).copied()
    }

    pub fn find_fetched(&self, topic: Option<Slot>, index: i32) -> Option<Slot> {
        let slot = self.find(topic?, index)?;
        (self.roster.queue_of(slot) == Some(Queue::Fetched)).then_some(slot)
    }

    /// Partitions mostly come in the order in which they were added, which saves hashing each.
    fn find(&self, topic: Slot, index: i32) -> Option<Slot> {
        let next = self.last_found.get() + 1;
        let slot = match self.partitions.get(next as usize) {
            Some(it) if (it.topic, it.index) == (topic, index) => next,
            _ => *self.by_index.get(&(topic, index))?,
        };
        self.last_found.set(slot);
        Some(slot)
    }

    /// Notes an entry for `topic`, and returns whether this request or reply has had one before.
    pub fn note_entry(&mut self, topic: Slot) -> bool {
        std::mem::replace(&mut self.topics[topic as usize].named_in, self.message) == self.message
    }

    pub fn set_bounds(&mut self, slot: Slot, bounds: Option<Bounds>) {
        self[slot].bounds = bounds;
        self[slot].gauge.is_known.store(bounds.is_some(), Relaxed);
        self.measure(slot);
    }

    /// Notes whether the records in a reply stop short of the partition's end. Returns whether
    /// it has backlog.
    pub fn note_reach(&mut self, slot: Slot, stops_short: bool) -> bool {
        self[slot].has_backlog &= stops_short;
        self.recount(slot);
        self[slot].has_backlog
    }

    /// Writes an array of topics, each with an array of what `write` makes of its partitions.
    pub fn write_by_topic(
        &self,
        writer: &mut Writer,
        slots: &[Slot],
        mut write: impl FnMut(&mut Writer, Slot),
    ) {
        let runs = slots.chunk_by(|&a, &b| self[a].topic == self[b].topic);
        writer.count(runs.clone().count());
        for run in runs {
            fetch::write_topic(writer, self.version, &self.topics[self[run[0]].topic as usize].key);
            writer.count(run.len());
            run.iter().for_each(|&slot| write(writer, slot));
            writer.no_tags();
        }
    }

    /// A request's two lists of partitions.
    pub fn write_lists(&self, asked: &[Slot], forgotten: &[Slot]) -> Vec<u8> {
        let mut writer = Writer::new(fetch::is_flexible(self.version));
        self.write_by_topic(&mut writer, asked, |writer, slot| {
            writer.raw(&self[slot].entry[..fetch::entry_length(self.version)]).no_tags();
        });
        if self.version >= fetch::SESSIONS_SINCE {
            self.write_by_topic(&mut writer, forgotten, |writer, slot| {
                writer.i32(self[slot].index);
            });
        }
        writer.into_bytes()
    }

    fn ask_topic(
        &mut self,
        key: &[u8],
        partitions: &mut Partitions<'_>,
        names: &TopicNames,
        now: Instant,
    ) -> Option<()> {
        let Some(first) = partitions.next() else { return Some(()) };
        let topic = self.find_topic(key).or_else(|| self.add_topic(key, names))?;
        // Two entries in a row are as good as one.
        if self.changes.asked.last().is_none_or(|&last| self[last].topic != topic) {
            self.changes.splits_topics |= self.note_entry(topic);
        }
        self.ask(topic, &first, now)?;
        partitions.try_for_each(|asked| self.ask(topic, &asked, now))
    }

    fn ask(&mut self, topic: Slot, asked: &Asked<'_>, now: Instant) -> Option<()> {
        let known = self.find(topic, asked.index);
        let slot = known.or_else(|| self.add_partition(topic, asked.index, now))?;
        let was_fetched = self.roster.queue_of(slot) == Some(Queue::Fetched);
        let partition = &mut self.partitions[slot as usize];
        if std::mem::replace(&mut partition.asked_in, self.message) == self.message {
            return None;
        }
        let entry = partition.entry.get_mut(..asked.entry.len())?;
        if !was_fetched || entry != asked.entry {
            entry.copy_from_slice(asked.entry);
            (partition.offset, partition.max_bytes) = (asked.offset, asked.max_bytes);
            partition.gauge.is_left_out.store(false, Relaxed);
            self.measure(slot);
            self.changes.changed.push(slot);
        }
        self.roster.move_to_back(slot, Queue::Fetched);
        self.recount(slot);
        self.changes.asked.push(slot);
        Some(())
    }

    fn measure(&mut self, slot: Slot) {
        let partition = &mut self.partitions[slot as usize];
        let end = partition.bounds.map_or(i64::MIN, |bounds| bounds.end(self.reads_committed));
        let lag = end.saturating_sub(partition.offset).max(0) as u64;
        partition.has_backlog = lag > 0;
        if lag != partition.lag {
            partition.lag = lag;
            partition.gauge.records.set(lag);
        }
        self.recount(slot);
    }

    fn recount(&mut self, slot: Slot) {
        let is_fetched = self.roster.queue_of(slot) == Some(Queue::Fetched);
        let (partition, behind) = (&mut self.partitions[slot as usize], &mut self.behind);
        let now = (is_fetched && partition.lag > 0, is_fetched && partition.has_backlog);
        let before = std::mem::replace(&mut partition.counted, now);
        if now != before {
            behind.with_lag = behind.with_lag + usize::from(now.0) - usize::from(before.0);
            behind.with_backlog = behind.with_backlog + usize::from(now.1) - usize::from(before.1);
            self.consumer.connection.is_catching_up.store(behind.with_backlog > 0, Relaxed);
        }
    }

    fn leave_out(&mut self, slot: Slot, now: Instant) {
        let partition = &mut self[slot];
        partition.left_at = now;
        partition.gauge.is_left_out.store(true, Relaxed);
        let queue = if partition.has_backlog { Queue::Backlogged } else { Queue::Drained };
        self.roster.move_to_back(slot, queue);
        self.recount(slot);
        self.changes.dropped.push(slot);
        self.last_left_at = Some(now);
    }

    fn expire(&mut self, now: Instant) {
        for queue in [Queue::Backlogged, Queue::Drained] {
            while let Some(slot) = self.roster.first(queue)
                && now - self[slot].left_at >= REMEMBERED_FOR
            {
                self.remove(slot);
            }
        }
    }

    fn add_topic(&mut self, key: &[u8], names: &TopicNames) -> Option<Slot> {
        self.topic_bytes += topic_bytes(key);
        if self.topic_bytes > self.topic_room {
            self.account.try_take(self.topic_bytes - self.topic_room).then_some(())?;
            self.topic_room = self.topic_bytes;
        }
        let label = match self.version {
            TOPIC_IDS_SINCE.. => names.label(key.try_into().ok()?),
            _ => TopicLabel::named(key),
        };
        let slot = self.topics.insert(Topic { key: key.into(), label, partitions: 0, named_in: 0 });
        self.by_key.insert(key.into(), slot as Slot);
        Some(slot as Slot)
    }

    fn add_partition(&mut self, topic: Slot, index: i32, now: Instant) -> Option<Slot> {
        self.make_room(self.partitions.len() + 1)?;
        let owner = &mut self.topics[topic as usize];
        owner.partitions += 1;
        let gauge = Arc::new(PartitionLag {
            topic: owner.label.clone(),
            index,
            records: Default::default(),
            is_known: false.into(),
            is_left_out: false.into(),
        });
        // The two slabs see the same insertions and removals, so they give the same slots.
        lock(&self.consumer.partitions).insert(gauge.clone());
        let slot = self.partitions.insert(Partition {
            topic,
            index,
            offset: 0,
            max_bytes: 0,
            entry: [0; LONGEST_ENTRY],
            bounds: None,
            lag: 0,
            has_backlog: false,
            counted: (false, false),
            served_in: 0,
            asked_in: 0,
            left_at: now,
            gauge,
        }) as Slot;
        self.by_index.insert((topic, index), slot);
        Some(slot)
    }

    fn remove(&mut self, slot: Slot) {
        self.set_bounds(slot, None);
        self.roster.remove(slot);
        lock(&self.consumer.partitions).try_remove(slot as usize);
        let Partition { topic, index, .. } = self.partitions.remove(slot as usize);
        self.by_index.remove(&(topic, index));
        self.topics[topic as usize].partitions -= 1;
        if self.topics[topic as usize].partitions == 0 {
            let Topic { key, .. } = self.topics.remove(topic as usize);
            self.by_key.remove(&key);
            self.topic_bytes -= topic_bytes(&key);
        }
    }

    fn make_room(&mut self, partitions: usize) -> Option<()> {
        if partitions > self.room {
            let room = partitions.max(self.room + self.room / 4).min(MOST_PARTITIONS);
            let cost = (room - self.room) * BYTES_PER_PARTITION;
            (partitions <= room && self.account.try_take(cost)).then_some(())?;
            self.room = room;
            self.partitions.reserve_exact(room - self.partitions.len());
            self.roster.grow_to(room);
        }
        Some(())
    }
}

fn topic_bytes(key: &[u8]) -> usize {
    BYTES_PER_TOPIC + 3 * key.len()
}

impl Index<Slot> for Table {
    type Output = Partition;

    fn index(&self, slot: Slot) -> &Partition {
        &self.partitions[slot as usize]
    }
}

impl IndexMut<Slot> for Table {
    fn index_mut(&mut self, slot: Slot) -> &mut Partition {
        &mut self.partitions[slot as usize]
    }
}
