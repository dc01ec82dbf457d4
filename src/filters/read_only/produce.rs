//! Refuses a Produce of any size. Its reply must name every partition, so the request is walked
//! as it streams, and thrown away.

use std::time::Instant;

use crate::cluster::{TopicLabel, TopicNames};
use crate::flow::{Account, Memory};
use crate::metrics::CloseReason;
use crate::session::Close;
use crate::session::filter::{LocalReply, Objection, Request};
use crate::wire::{Api, ErrorCode, Landmark, Malformed, Message, Subject, Writer};

const TRANSACTIONS_SINCE: i16 = 3;
const TOPIC_IDS_SINCE: i16 = 13;
/// Bounds the memory that a refusal takes. No client puts as many in one request.
const MOST_ENTRIES: usize = 4096;
/// Covers a topic or a partition, but for its name, both here and in the reply.
const ENTRY_BYTES: usize = 64;
/// A connection's only refusal may take this much without asking.
const FREE_BYTES: usize = 1024;
const MESSAGE: &str = "weir is --read-only";

#[derive(Debug)]
pub(super) struct Refusal {
    pub began: Instant,
    version: i16,
    correlation_id: i32,
    /// Each topic's name or id, with its partitions.
    topics: Vec<(Box<[u8]>, Vec<i32>)>,
    entries: usize,
    /// What is left of [`FREE_BYTES`].
    free: usize,
    memory: Account,
}

impl Refusal {
    pub fn begin(request: &Request<'_>, memory: &Memory) -> Self {
        Self {
            began: request.now,
            version: request.head.version,
            correlation_id: request.head.correlation_id,
            topics: Vec::new(),
            entries: 0,
            free: if request.is_alone { FREE_BYTES } else { 0 },
            memory: Account::new(memory.optional.clone()),
        }
    }

    pub fn see(&mut self, landmark: Landmark<'_>, memory: &Memory) -> Result<(), Objection> {
        let name_bytes = match (landmark, self.topics.last_mut()) {
            (Landmark::Topic(name), _) => self.add_topic(name),
            (Landmark::TopicId(id), _) => self.add_topic(&id),
            (Landmark::LongName(Subject::Topic), _) => {
                return Err(Malformed("a topic name is too long").into());
            }
            (Landmark::Partition { index, .. }, Some((_, partitions))) => {
                partitions.push(index);
                0
            }
            _ => return Ok(()),
        };
        self.entries += 1;
        if self.entries > MOST_ENTRIES {
            return Err(
                Malformed("it has too many partitions for --read-only to refuse each").into()
            );
        }
        Ok(self.charge(ENTRY_BYTES + name_bytes, memory)?)
    }

    pub fn first_topic(&self, names: &TopicNames) -> Option<String> {
        let label = match &*self.topics.first()?.0 {
            id if self.version >= TOPIC_IDS_SINCE => names.label(id.try_into().ok()?),
            name => TopicLabel::named(name),
        };
        Some(label.text())
    }

    pub fn into_reply(self) -> Option<LocalReply> {
        Some(LocalReply { frame: self.reply()?, _memory: Some(self.memory) })
    }

    fn add_topic(&mut self, key: &[u8]) -> usize {
        self.topics.push((key.into(), Vec::new()));
        key.len()
    }

    /// The client chooses how long the reply is, and need never read it.
    fn charge(&mut self, cost: usize, memory: &Memory) -> Result<(), Close> {
        let owed = cost.saturating_sub(self.free);
        self.free -= cost - owed;
        if owed == 0 || (memory.may_hold_frames() && self.memory.try_take(owed)) {
            return Ok(());
        }
        let cause = "the client sent Produce, which --read-only does not allow, \
                     and weir has no memory to spare for a reply that says so";
        Err(Close::new(CloseReason::Refused, cause))
    }

    fn reply(&self) -> Option<Vec<u8>> {
        let (request, code) = (self.without_records(), ErrorCode::TOPIC_AUTHORIZATION_FAILED);
        // The reply's entries have been counted and charged already.
        Message::request(&request).ok()?.error_reply(code, Some(MESSAGE), usize::MAX)
    }

    /// A request for the same partitions, which stands for the one that was thrown away.
    fn without_records(&self) -> Vec<u8> {
        let version = self.version;
        let mut writer = Writer::frame(Api::PRODUCE.is_flexible(version));
        let (no_client_id, acks, timeout) = (-1, 1, 0);
        writer
            .i16(Api::PRODUCE.0)
            .i16(version)
            .i32(self.correlation_id)
            .i16(no_client_id)
            .no_tags();
        if version >= TRANSACTIONS_SINCE {
            writer.string(b"");
        }
        writer.i16(acks).i32(timeout).count(self.topics.len());
        for (topic, partitions) in &self.topics {
            if version >= TOPIC_IDS_SINCE {
                writer.raw(topic)
            } else {
                writer.string(topic)
            };
            writer.count(partitions.len());
            for &index in partitions {
                writer.i32(index).count(0).no_tags();
            }
            writer.no_tags();
        }
        writer.no_tags();
        writer.into_frame(0)
    }
}
