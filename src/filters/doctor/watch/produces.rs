//! Counts what Produce requests carry, and notes where transactions begin and end.

use std::time::{Duration, Instant};

use super::name;
use crate::filters::doctor::Name;
use crate::filters::doctor::notes::{Notebook, Notes, TopicKey, Volume};
use crate::session::filter::Request;
use crate::wire::{Api, BatchHead, FieldName, Landmark, Message, Subject, Walker};

/// Following a request from header to header keeps its smaller batches from being spliced. So
/// beyond this many bytes a second only one in [`SAMPLE`] is followed, and its later batches stand
/// for those of the others.
const FOLLOWED_A_SECOND: usize = 8 << 20;
const SAMPLE: u32 = 32;

#[derive(Debug, Default)]
pub(super) struct Produces {
    /// Since its watch began.
    pub records: u64,
    /// Where the request has got to.
    topic: TopicKey,
    partition: i32,
    transaction: Option<Name>,
    is_transactional: bool,
    is_sample: bool,
    /// Batches that were counted as the request began. Following it shows them again.
    counted: u32,
    /// When this second began, and the bytes that have been followed in it.
    followed: Option<(Instant, usize)>,
}

impl Produces {
    pub fn follows(&self) -> bool {
        self.followed.is_some()
    }

    /// Returns whether the request's further landmarks are needed.
    pub fn admit(&mut self, request: &Request<'_>, notebook: &Notebook) -> bool {
        let (version, now) = (request.head.version, request.now);
        let Some(mut walker) = Walker::request(Api::PRODUCE, version, request.size) else {
            return false;
        };
        (self.is_transactional, self.is_sample, self.counted) = (false, false, 0);
        notebook.write(now, |notes| {
            notes.count(Api::PRODUCE, 1);
            let _ = walker.walk_spans(request.arrived, |landmark, _| {
                self.counted += u32::from(matches!(landmark, Landmark::Batch(_)));
                self.see(&landmark, notes, now);
            });
        });
        // After the last batch come only a few closing bytes.
        request.arrived.len() < request.size
            && request.size - walker.position() - walker.opaque() >= BatchHead::BYTES
            && self.can_follow(request)
    }

    fn can_follow(&mut self, request: &Request<'_>) -> bool {
        self.followed.take_if(|(since, _)| request.now >= *since + Duration::from_secs(1));
        let (_, bytes) = self.followed.get_or_insert((request.now, 0));
        self.is_sample = *bytes >= FOLLOWED_A_SECOND;
        *bytes = bytes.saturating_add(request.size);
        !self.is_sample || fastrand::u32(..SAMPLE) == 0
    }

    /// Takes the landmarks of a followed request, which begin again at its start.
    pub fn follow(&mut self, landmark: &Landmark<'_>, notebook: &Notebook, now: Instant) {
        match landmark {
            Landmark::Batch(_) if self.counted > 0 => self.counted -= 1,
            _ => notebook.write(now, |notes| self.see(landmark, notes, now)),
        }
    }

    #[inline]
    fn see(&mut self, landmark: &Landmark<'_>, notes: &mut Notes, now: Instant) {
        match *landmark {
            Landmark::Transaction(id) => {
                self.transaction.take_if(|known| known.as_bytes() != id);
                self.transaction.get_or_insert_with(|| name(id));
                self.is_transactional = true;
            }
            Landmark::Topic(topic) => self.topic.set(topic, false),
            Landmark::TopicId(id) => self.topic.set(&id, true),
            Landmark::LongName(Subject::Topic) => self.topic.set(&[], false),
            Landmark::Partition { index, .. } => self.partition = index,
            Landmark::Batch(batch) => self.count(&batch, notes, now),
            _ => {}
        }
    }

    fn count(&mut self, batch: &BatchHead, notes: &mut Notes, now: Instant) {
        let mut volume = Volume { bytes: batch.size.into(), ..Volume::default() };
        volume.count(batch);
        if self.is_sample {
            volume.bytes *= u64::from(SAMPLE);
            volume.scale(SAMPLE.into(), 1);
        }
        self.records = self.records.saturating_add(volume.records);
        notes.produce(&self.topic, self.partition, &volume);
        if self.is_transactional
            && let Some(transaction) =
                self.transaction.as_ref().and_then(|id| notes.transaction(id))
        {
            transaction.write(now);
            transaction.topic.set(&self.topic.bytes, self.topic.is_id);
        }
    }
}

/// Takes any request but Produce.
pub(super) fn note_transaction(message: &Message<'_>, notes: &mut Notes, now: Instant) {
    let fields = [FieldName::TransactionalId, FieldName::V3AndBelowTransactionalId];
    let id = fields.into_iter().find_map(|field| message.get(field).bytes());
    let Some(transaction) = id.and_then(|id| notes.transaction(&name(id))) else { return };
    match message.api {
        Api::INIT_PRODUCER_ID => {
            let millis = message.get(FieldName::TransactionTimeoutMs).int().unwrap_or(0);
            transaction.timeout = Some(Duration::from_millis(millis.max(0) as u64));
            transaction.ended = Some(now);
        }
        Api::END_TXN => transaction.ended = Some(now),
        _ => transaction.write(now),
    }
}
