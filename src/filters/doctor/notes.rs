//! What one connection has done since the doctor last looked.
//!
//! A connection's notes have a lock of their own, which the doctor takes once a second to take them
//! away. So a busy connection allocates once a second, and an idle one holds no notes at all.

use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::allowance::Allowance;
use super::table::{BLOCK, Table, Weigh};
use super::{Doctor, Name};
use crate::lock::lock;
use crate::metrics::Figure;
use crate::registry::ConnectionMetrics;
use crate::session::Shared;
use crate::wire::fetch::Bounds;
use crate::wire::{Api, BatchHead, CODECS, ErrorCode};

type Page = Arc<Mutex<Option<Box<Notes>>>>;

/// The notes that have been begun. They outlive their connections.
#[derive(Debug, Default)]
pub(super) struct Inbox {
    pages: Mutex<Vec<Page>>,
    pub dropped: Figure,
}

impl Inbox {
    pub fn take(&self) -> impl Iterator<Item = Box<Notes>> + use<> {
        let pages = std::mem::take(&mut *lock(&self.pages));
        pages.into_iter().filter_map(|page| lock(&page).take())
    }
}

#[derive(Debug)]
pub(super) struct Notebook {
    page: Page,
    doctor: Arc<Doctor>,
    shared: Arc<Shared>,
    pub connection: Arc<ConnectionMetrics>,
}

impl Notebook {
    pub fn new(
        doctor: Arc<Doctor>,
        shared: Arc<Shared>,
        connection: Arc<ConnectionMetrics>,
    ) -> Self {
        Self { page: Page::default(), doctor, shared, connection }
    }

    pub fn write(&self, now: Instant, write: impl FnOnce(&mut Notes)) {
        let mut page = lock(&self.page);
        if page.is_none() {
            *page = self.begin(now);
        }
        if let Some(notes) = &mut *page {
            write(notes);
        }
    }

    #[cold]
    fn begin(&self, now: Instant) -> Option<Box<Notes>> {
        let (mut allowance, client, inbox) = (self.allowance(), self.client(), &self.doctor.inbox);
        if !allowance.spend(size_of::<Notes>() + client.len() + 8 * BLOCK) {
            inbox.dropped.add(1);
            return None;
        }
        lock(&inbox.pages).push(self.page.clone());
        Some(Box::new(Notes::new(client.into(), allowance, now)))
    }

    pub fn client(&self) -> &str {
        self.connection.client_id.get().map_or("", |id| id)
    }

    pub fn allowance(&self) -> Allowance {
        Allowance::for_notes(&self.shared.memory)
    }
}

#[derive(Debug)]
pub(super) struct Notes {
    pub allowance: Allowance,
    pub began: Instant,
    pub client: Name,
    pub conduct: Conduct,
    pub requests: Table<Api, u64>,
    pub errors: Table<Fault, u64>,
    pub topics: Table<TopicKey, TopicNotes>,
    /// Topics that Metadata listed, with their number of partitions. It is 0 for one that was just
    /// created or deleted.
    pub listed: Table<TopicKey, u64>,
    /// By group and member.
    pub seats: Table<(Name, MemberKey), Box<Seat>>,
    /// By transactional id.
    pub transactions: Table<Name, TransactionNotes>,
}

impl Notes {
    pub fn new(client: Name, allowance: Allowance, began: Instant) -> Self {
        Self {
            allowance,
            began,
            client,
            conduct: Conduct::default(),
            requests: Table::default(),
            errors: Table::default(),
            topics: Table::default(),
            listed: Table::default(),
            seats: Table::default(),
            transactions: Table::default(),
        }
    }

    pub fn count(&mut self, api: Api, requests: u64) {
        // All APIs that weir does not know share one entry.
        self.requests.add(&Api::in_slot(api.slot()), requests, &mut self.allowance);
    }

    pub fn produce(&mut self, topic: &TopicKey, partition: i32, volume: &Volume) -> Option<()> {
        let topic = self.topics.entry(topic, &mut self.allowance)?;
        topic.produced.add(volume);
        topic.written.add(&partition, volume.bytes, &mut self.allowance);
        Some(())
    }

    pub fn transaction(&mut self, id: &Name) -> Option<&mut TransactionNotes> {
        self.transactions.entry(id, &mut self.allowance)
    }
}

/// What concerns no topic or group.
#[derive(Debug, Default)]
pub(super) struct Conduct {
    pub software: Option<Name>,
    pub user: Option<Name>,
    pub is_new: bool,
    pub new_producer_ids: u64,
    /// The connection has closed, having produced next to nothing in this time.
    pub short_life: Option<Range<Instant>>,
    pub failed_login: Option<FailedLogin>,
    pub throttled_millis: u64,
    /// Fetches that asked for hardly any wait and got no records, and the wait of the last.
    pub hasty_fetches: u64,
    pub hasty_wait_millis: i32,
    /// A commit went by that could not be read, so the offsets that are known may be old.
    pub has_unread_commit: bool,
}

#[derive(Clone, Debug)]
pub(super) struct FailedLogin {
    pub code: ErrorCode,
    pub mechanism: Option<Name>,
    pub user: Option<Name>,
}

/// A topic as the wire names it. It is empty for none.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct TopicKey {
    pub is_id: bool,
    pub bytes: Vec<u8>,
}

impl TopicKey {
    pub fn new(bytes: &[u8], is_id: bool) -> Self {
        Self { is_id, bytes: bytes.into() }
    }

    /// Reuses its memory.
    pub fn set(&mut self, bytes: &[u8], is_id: bool) {
        self.is_id = is_id;
        bytes.clone_into(&mut self.bytes);
    }
}

impl Weigh for TopicKey {
    fn weight(&self) -> usize {
        BLOCK + self.bytes.len()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Fault {
    pub api: Api,
    pub code: ErrorCode,
    pub topic: TopicKey,
    pub group: Option<Name>,
}

impl Weigh for Fault {
    fn weight(&self) -> usize {
        self.topic.weight() + self.group.weight()
    }
}

#[derive(Debug, Default)]
pub(super) struct TopicNotes {
    pub produced: Volume,
    pub fetched: Volume,
    /// Bytes by partition.
    pub written: Table<i32, u64>,
    pub read: Table<i32, Reading>,
}

impl Weigh for TopicNotes {}

#[derive(Clone, Debug, Default)]
pub(super) struct Volume {
    pub bytes: u64,
    pub records: u64,
    pub batches: u64,
    /// In the order of [`CODECS`].
    pub batch_bytes: [u64; CODECS.len()],
}

impl Volume {
    pub fn count(&mut self, batch: &BatchHead) {
        self.batch_bytes[batch.codec()] += u64::from(batch.size);
        if !batch.is_control() {
            self.batches += 1;
            self.records += batch.records.max(0) as u64;
        }
    }

    /// Multiplies what came from batches' headers by `whole` ÷ `seen`.
    pub fn scale(&mut self, whole: u64, seen: u64) {
        let scale =
            |count: &mut u64| *count = count.saturating_mul(whole).saturating_add(seen / 2) / seen;
        self.batch_bytes.iter_mut().filter(|bytes| **bytes > 0).for_each(scale);
        scale(&mut self.records);
        scale(&mut self.batches);
    }

    /// A peer can claim any number of records, so no sum may overflow.
    pub fn add(&mut self, other: &Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.records = self.records.saturating_add(other.records);
        self.batches = self.batches.saturating_add(other.batches);
        for (bytes, more) in self.batch_bytes.iter_mut().zip(other.batch_bytes) {
            *bytes = bytes.saturating_add(more);
        }
    }
}

/// The first and the latest of a partition's offsets.
#[derive(Clone, Copy, Debug)]
pub(super) struct Offsets {
    pub first: i64,
    pub last: i64,
}

impl Weigh for Offsets {}

impl Offsets {
    pub fn at(offset: i64) -> Self {
        Self { first: offset, last: offset }
    }
}

/// Where a client reads a partition.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Reading {
    pub fetched: Option<Offsets>,
    /// The offsets between which it may read.
    pub log: Option<(i64, i64)>,
}

impl Weigh for Reading {}

impl Reading {
    pub fn fetch_at(&mut self, offset: i64) {
        self.fetched.get_or_insert(Offsets::at(offset)).last = offset;
    }

    pub fn bound(&mut self, bounds: &Bounds, reads_committed: bool) {
        if bounds.high_watermark >= 0 {
            self.log = Some((bounds.log_start.max(0), bounds.end(reads_committed)));
        }
    }
}

/// A hash of a member's id, or of the client id of a consumer that commits without joining.
pub(super) type MemberKey = u64;
/// For what is said of a group by none of its members.
pub(super) const NOBODY: MemberKey = 0;

pub(super) type ByPartition<T> = Table<TopicKey, Table<i32, T>>;

/// What one member did in one group.
#[derive(Debug, Default)]
pub(super) struct Seat {
    pub has_heartbeat: bool,
    pub joins: u64,
    pub leaves: u64,
    pub reasons: Table<Name, u64>,
    pub lapse: Option<Lapse>,
    pub assignment: Option<ByPartition<()>>,
    pub commits: u64,
    /// Those among them that were part of a transaction.
    pub transactional_commits: u64,
    pub offsets: ByPartition<Offsets>,
}

impl Weigh for Seat {}

/// A member has come back after losing its place in a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Lapse {
    /// How often in a row.
    pub streak: u32,
    /// The coordinator dropped it. Otherwise it left, because its application did not poll.
    pub was_evicted: bool,
    /// From its previous join to this one.
    pub cycle: Duration,
    pub poll_interval: Duration,
}

#[derive(Debug, Default)]
pub(super) struct TransactionNotes {
    /// Given when its producer starts.
    pub timeout: Option<Duration>,
    /// From its first write to its last.
    pub written: Option<Range<Instant>>,
    pub topic: TopicKey,
    pub ended: Option<Instant>,
}

impl Weigh for TransactionNotes {
    /// With room for its topic's name.
    fn weight(&self) -> usize {
        4 * BLOCK
    }
}

impl TransactionNotes {
    pub fn write(&mut self, now: Instant) {
        self.written.get_or_insert(now..now).end = now;
    }
}
