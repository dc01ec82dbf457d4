//! Takes note of a reply as it streams, and hides weir's own session from the client.

use super::batches::Batches;
use super::counters::Counters;
use super::fill;
use super::table::Slot;
use super::tuner::Tuner;
use crate::wire::fetch::{Bounds, SessionMark, TOPIC_IDS_SINCE};
use crate::wire::{ErrorCode, Landmark, Malformed, ReadError, Writer};

/// With this much of its byte limit unused, a reply had room for a batch of Kafka's default maximum.
const AMPLE_ROOM: usize = 1024 * 1024;

const NO_ERROR: &[u8] = &[0; 2];
const NO_SESSION: &[u8] = &[0; 4];
const UNKNOWN_TOPIC_ID: &[u8] = &ErrorCode::UNKNOWN_TOPIC_ID.0.to_be_bytes();

/// Where the reply to the latest followed request has got to.
#[derive(Debug, Default)]
pub(super) struct Reply {
    /// Set if weir sent the request in a session of its own.
    mark: Option<SessionMark>,
    /// What the fetch's byte limit leaves for the partitions to come.
    room: usize,
    /// Whether the next fetch's wait may depend on exactly how far these records reach.
    must_be_exact: bool,
    /// A partition with backlog got less than it would have at the front.
    pub was_cut_short: bool,
    /// weir shortened the fetch's wait.
    pub was_hurried: bool,
    /// How many partitions with lag have had records.
    served: usize,
    has_records: bool,
    /// It is whole in memory, to be filled out.
    is_held: bool,
    /// Throttled or failed: what it leaves out is not thereby unchanged.
    pub is_void: bool,
    has_stray_partition: bool,
    topic: Option<Slot>,
    partition: Option<Slot>,
    records: Option<Batches>,
}

impl Reply {
    pub fn new(max_bytes: i32, mark: Option<SessionMark>, must_be_exact: bool) -> Self {
        Self { mark, room: bytes(max_bytes), must_be_exact, ..Self::default() }
    }

    /// Whether a shortened wait ended before the broker had read one of `with_lag` partitions.
    pub fn came_too_soon(&self, with_lag: usize) -> bool {
        let had_room = !self.has_records || self.room >= AMPLE_ROOM;
        self.was_hurried && !self.is_void && had_room && self.served < with_lag
    }
}

impl Tuner {
    /// Returns new bytes for the end of the landmark, if the client must not see it as it is.
    pub fn see(&mut self, landmark: &Landmark<'_>, counters: &Counters) -> Option<&'static [u8]> {
        match *landmark {
            Landmark::Throttle { millis } => self.reply.is_void = millis > 0,
            Landmark::Error { code } if code != 0 && self.reply.mark.is_some() => {
                self.reply.is_void = true;
                if !self.is_incremental() {
                    self.upstream.rest();
                }
                // The client takes it for an empty reply, and its next fetch goes out in full.
                return self.upstream.failed(code, counters).then_some(NO_ERROR);
            }
            Landmark::Error { code } if code != 0 => self.reply.is_void = true,
            Landmark::Session { id } if self.reply.mark.is_some() => {
                if !self.is_incremental() {
                    self.upstream.opened(id, self.reply.is_void, counters);
                }
                return Some(NO_SESSION);
            }
            Landmark::Topic(key) => self.see_topic(key),
            Landmark::Partition { index, error } => return self.see_partition(index, error),
            Landmark::Bounds(bounds) => self.see_bounds(bounds),
            Landmark::Redirect => self.see_redirect(),
            Landmark::Records { length } => {
                self.reply.records = Some(Batches::new(length));
                self.advance(|_| ());
            }
            Landmark::RecordBytes(bytes) => self.advance(|records| records.see(bytes)),
            _ => {}
        }
        None
    }

    /// How many of the coming record bytes may go by unseen, if not all of them.
    pub fn opaque(&self) -> Option<usize> {
        let (records, slot) = (self.reply.records.as_ref()?, self.reply.partition?);
        let is_in_doubt = records.length < self.limit(slot);
        records.before_next_header().filter(|_| is_in_doubt && self.reply.must_be_exact)
    }

    pub fn bypass(&mut self, length: usize) {
        self.advance(|records| records.skip(length));
    }

    pub fn is_in_own_session(&self) -> bool {
        self.reply.mark.is_some()
    }

    /// Some clients abort on a partition that they did not ask for.
    pub fn check_reply(&self) -> Result<(), Malformed> {
        if self.reply.has_stray_partition {
            return Err(Malformed("it has a partition that is not in the fetch session"));
        }
        Ok(())
    }

    /// The memory that it takes to fill out the reply, beyond its size, if it needs that.
    pub fn cost_of_filling(&self) -> Option<usize> {
        self.is_incremental().then(|| fill::cost(&self.table))
    }

    /// Notes, before the reply is seen, that [`Tuner::fill`] will follow.
    pub fn hold_reply(&mut self) {
        self.reply.is_held = true;
    }

    /// Fills out a reply that has been seen to the end of its topics.
    pub fn fill(&mut self, reply: &[u8], counters: &Counters) -> Result<Writer, ReadError> {
        if self.reply.is_void {
            let mut writer = Writer::new(false);
            writer.raw(reply);
            return Ok(writer);
        }
        self.upstream.filled();
        counters.replies_filled.add(1);
        fill::fill(&self.table, reply)
    }

    fn is_incremental(&self) -> bool {
        self.reply.mark.is_some_and(SessionMark::is_incremental)
    }

    fn see_topic(&mut self, key: &[u8]) {
        self.reply.topic = self.table.find_topic(key);
        let is_split = self.reply.topic.is_some_and(|topic| self.table.note_entry(topic));
        // sarama keeps only a topic's last entry, and would fetch the others again and again.
        if is_split && self.is_incremental() && !self.reply.is_held && !self.takes_split_topics {
            self.upstream.rest();
        }
    }

    fn see_partition(&mut self, index: i32, error: i16) -> Option<&'static [u8]> {
        let slot = self.table.find_fetched(self.reply.topic, index);
        self.reply.has_stray_partition |= slot.is_none() && self.is_incremental();
        self.reply.partition = slot.filter(|_| error == 0);
        if let Some(slot) = slot.filter(|_| error != 0) {
            self.table.set_bounds(slot, None);
        }
        // A session remembers the name behind an id, and so takes a re-created topic for a clash.
        // A full fetch would not know the old id, which clients take in their stride.
        let is_recreated = ErrorCode(error) == ErrorCode::INCONSISTENT_TOPIC_ID
            && self.is_incremental()
            && self.table.version >= TOPIC_IDS_SINCE;
        is_recreated.then(|| {
            self.upstream.fall_out_of_step();
            UNKNOWN_TOPIC_ID
        })
    }

    fn see_bounds(&mut self, bounds: Bounds) {
        if let Some(slot) = self.reply.partition {
            self.table.set_bounds(slot, Some(bounds));
        }
    }

    /// The client will read from another broker, so this connection learns no more of its lag.
    fn see_redirect(&mut self) {
        if let Some(slot) = self.reply.partition.take() {
            self.table.set_bounds(slot, None);
        }
    }

    fn advance(&mut self, step: impl FnOnce(&mut Batches)) {
        let Some(records) = &mut self.reply.records else { return };
        step(records);
        if records.has_passed() {
            let length = records.length;
            self.judge_records();
            self.reply.records = None;
            self.reply.room = self.reply.room.saturating_sub(length);
            self.reply.has_records |= length > 0;
        }
    }

    fn judge_records(&mut self) {
        let (Some(slot), Some(records)) = (self.reply.partition, &self.reply.records) else {
            return;
        };
        let (limit, reads_committed) = (self.limit(slot), self.table.reads_committed);
        let Some(bounds) = self.table[slot].bounds else { return };
        let stops_short = records.leaves_backlog(bounds.end(reads_committed), limit);
        let has_backlog = self.table.note_reach(slot, stops_short);
        let (length, has_whole_batch) = (records.length, records.has_whole_batch());
        let (reply, partition) = (&mut self.reply, &mut self.table[slot]);
        reply.served += usize::from(partition.lag > 0 && length > 0);

        // Only the first partition with data is sure of a whole batch.
        let had_turn = has_whole_batch || !reply.has_records;
        if had_turn && partition.lag > 0 {
            partition.served_in = self.cycle.number;
        }
        let ran_out = reply.has_records && length >= reply.room;
        let is_short = !had_turn || (ran_out && reply.room < bytes(partition.max_bytes));
        reply.was_cut_short |= has_backlog && is_short;
    }

    /// The most that the broker would send of the partition that has been reached.
    fn limit(&self, slot: Slot) -> usize {
        self.reply.room.min(bytes(self.table[slot].max_bytes))
    }
}

fn bytes(limit: i32) -> usize {
    usize::try_from(limit).unwrap_or(0)
}
