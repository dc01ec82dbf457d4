//! How Kafka fills a Fetch reply and keeps fetch sessions, without the waiting.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{BufMut, Bytes};
use kafka_protocol::messages::fetch_request::FetchPartition;
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse, TopicName};
use proto_tests::wire::text;
use uuid::Uuid;

pub const OFFSET_OUT_OF_RANGE: i16 = 1;
pub const NOT_LEADER: i16 = 6;
pub const SESSION_NOT_FOUND: i16 = 70;
pub const WRONG_EPOCH: i16 = 71;
pub const UNKNOWN_TOPIC_ID: i16 = 100;
pub const INCONSISTENT_TOPIC_ID: i16 = 103;

/// A topic's number, which gives both its name and its id, and a partition.
pub type Key = (u32, i32);

pub fn name_and_id(topic: u32) -> (TopicName, Uuid) {
    (text(format!("topic-{topic}")).into(), Uuid::from_u128(topic.into()))
}

pub fn topic_number(name: &TopicName, id: Uuid) -> u32 {
    name.strip_prefix("topic-").map_or(id.as_u128() as u32, |number| number.parse().unwrap())
}

pub fn asked(request: &FetchRequest) -> Vec<(Key, FetchPartition)> {
    let topics = request.topics.iter().map(|t| (topic_number(&t.topic, t.topic_id), &t.partitions));
    topics.flat_map(|(t, all)| all.iter().map(move |p| ((t, p.partition), p.clone()))).collect()
}

pub fn forgotten(request: &FetchRequest) -> Vec<Key> {
    let topics = request.forgotten_topics_data.iter();
    topics
        .flat_map(|t| t.partitions.iter().map(|&p| (topic_number(&t.topic, t.topic_id), p)))
        .collect()
}

pub fn answered(reply: &FetchResponse) -> Vec<(Key, PartitionData)> {
    let topics =
        reply.responses.iter().map(|t| (topic_number(&t.topic, t.topic_id), &t.partitions));
    let entries = topics.flat_map(|(t, all)| all.iter().map(move |p| ((t, p.partition_index), p)));
    entries.map(|(key, data)| (key, data.clone())).collect()
}

pub fn keys<T>(entries: Vec<(Key, T)>) -> Vec<Key> {
    entries.into_iter().map(|(key, _)| key).collect()
}

pub fn records(data: &PartitionData) -> Bytes {
    data.records.clone().unwrap_or_default()
}

#[derive(Default)]
pub struct Log {
    /// The offset after each batch, and its bytes.
    batches: Vec<(i64, Bytes)>,
    pub start: i64,
    /// Where the oldest open transaction starts.
    pub unstable_from: Option<i64>,
    pub error: i16,
    /// The follower that consumers are sent to, with no records.
    pub preferred_replica: Option<i32>,
    /// It is in tiered storage, as on Kafka 3.6: a fetch that waits under 100 ms gets nothing.
    pub is_remote: bool,
}

impl Log {
    pub fn end(&self, reads_committed: bool) -> i64 {
        let high_watermark = self.batches.last().map_or(0, |(next, _)| *next);
        self.unstable_from.filter(|_| reads_committed).unwrap_or(high_watermark)
    }

    /// Only the header is Kafka's format: nothing here or in weir reads further.
    pub fn append(&mut self, batches: usize, records: i32, bytes: usize) {
        for _ in 0..batches {
            let (base, mut batch) = (self.end(false), Vec::new());
            batch.put_i64(base);
            batch.put_i32(bytes as i32 - 12);
            batch.put_slice(&[0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0]);
            batch.put_i32(records - 1);
            batch.extend(vec![base as u8; bytes - batch.len()]);
            self.batches.push((base + i64::from(records), batch.into()));
        }
    }

    fn read(&self, from: i64, to: i64, limit: usize, is_first: bool) -> Bytes {
        let mut batches = self.batches.iter().filter(|(next, _)| from < *next && *next <= to);
        let Some((_, first)) = batches.next().filter(|(_, batch)| is_first || batch.len() <= limit)
        else {
            return Bytes::new();
        };
        let mut bytes = first.to_vec();
        for (_, batch) in batches {
            bytes.extend_from_slice(&batch[..batch.len().min(limit.saturating_sub(bytes.len()))]);
        }
        bytes.into()
    }
}

struct Cached {
    key: Key,
    asked: FetchPartition,
    /// The high watermark and the log's start, as last sent.
    told: Option<(i64, i64)>,
    /// The topic existed while this was in the session.
    was_resolved: bool,
}

#[derive(Default)]
pub struct Session {
    pub epoch: i32,
    partitions: Vec<Cached>,
}

#[derive(Default)]
pub struct Kafka {
    pub logs: BTreeMap<Key, Log>,
    pub sessions: BTreeMap<i32, Session>,
    pub refuses_sessions: bool,
    pub throttles: bool,
    last_id: i32,
}

impl Kafka {
    pub fn log(&mut self, key: Key) -> &mut Log {
        self.logs.entry(key).or_default()
    }

    pub fn answer(&mut self, request: &FetchRequest) -> FetchResponse {
        let (mut id, epoch) = (request.session_id, request.session_epoch);
        let mut session = match (self.sessions.remove(&id), epoch) {
            (_, ..=0) => Session::default(),
            (None, _) => return FetchResponse::default().with_error_code(SESSION_NOT_FOUND),
            (Some(session), _) if session.epoch == epoch => session,
            (Some(session), _) => {
                self.sessions.insert(id, session);
                return FetchResponse::default().with_error_code(WRONG_EPOCH);
            }
        };
        session.update(request);
        let entries = if self.throttles { vec![] } else { self.read(&mut session, request) };

        let opens = epoch == 0 && !self.refuses_sessions && !self.throttles;
        if opens {
            self.last_id += 1;
            id = self.last_id;
        }
        if (opens || epoch > 0) && !session.partitions.is_empty() {
            self.sessions.insert(id, Session { epoch: epoch + 1, ..session });
        } else {
            id = 0;
        }
        let topics = entries.chunk_by(|a, b| a.0.0 == b.0.0).map(|run| {
            let (name, id) = name_and_id(run[0].0.0);
            let partitions = run.iter().map(|(_, data)| data.clone()).collect();
            FetchableTopicResponse::default()
                .with_topic(name)
                .with_topic_id(id)
                .with_partitions(partitions)
        });
        FetchResponse::default()
            .with_session_id(id)
            .with_throttle_time_ms(self.throttles.into())
            .with_responses(topics.collect())
    }

    fn read(&self, session: &mut Session, request: &FetchRequest) -> Vec<(Key, PartitionData)> {
        let (mut entries, mut served, mut sent) = (Vec::new(), BTreeSet::new(), 0);
        for cached in &mut session.partitions {
            let data = self.read_partition(cached, request, sent);
            let bounds =
                (data.error_code == 0).then_some((data.high_watermark, data.log_start_offset));
            let length = records(&data).len();
            sent += length;
            if length > 0 && request.session_epoch > 0 {
                served.insert(cached.key);
            }
            if std::mem::replace(&mut cached.told, bounds) != bounds
                || bounds.is_none()
                || length > 0
                || data.preferred_read_replica.0 >= 0
            {
                entries.push((cached.key, data));
            }
        }
        session.partitions.sort_by_key(|cached| served.contains(&cached.key));
        entries
    }

    fn read_partition(
        &self,
        cached: &mut Cached,
        request: &FetchRequest,
        sent: usize,
    ) -> PartitionData {
        let (offset, reads_committed) = (cached.asked.fetch_offset, request.isolation_level == 1);
        let data = PartitionData::default()
            .with_partition_index(cached.key.1)
            .with_aborted_transactions(reads_committed.then(Vec::new));
        let failure = |code| data.clone().with_error_code(code).with_high_watermark(-1);
        let log = match self.logs.get(&cached.key) {
            None if cached.was_resolved => return failure(INCONSISTENT_TOPIC_ID),
            None => return failure(UNKNOWN_TOPIC_ID),
            Some(log) => log,
        };
        cached.was_resolved = true;
        if log.error != 0 {
            return failure(log.error);
        } else if !(log.start..=log.end(false)).contains(&offset) {
            return failure(OFFSET_OUT_OF_RANGE);
        }
        let room = (request.max_bytes as usize).saturating_sub(sent);
        let limit = room.min(cached.asked.partition_max_bytes as usize);
        let is_cancelled = log.is_remote && request.max_wait_ms < 100;
        let records = match log.preferred_replica {
            None if !is_cancelled => log.read(offset, log.end(reads_committed), limit, sent == 0),
            _ => Bytes::new(),
        };
        data.with_high_watermark(log.end(false))
            .with_preferred_read_replica(log.preferred_replica.unwrap_or(-1).into())
            .with_last_stable_offset(log.end(true))
            .with_log_start_offset(log.start)
            .with_records(Some(records))
    }
}

impl Session {
    fn update(&mut self, request: &FetchRequest) {
        let places: BTreeMap<_, _> = self.partitions.iter().map(|c| c.key).zip(0..).collect();
        for (key, asked) in asked(request) {
            match places.get(&key) {
                Some(&place) => self.partitions[place as usize].asked = asked,
                None => {
                    self.partitions.push(Cached { key, asked, told: None, was_resolved: false })
                }
            }
        }
        let forgotten = forgotten(request);
        self.partitions.retain(|cached| !forgotten.contains(&cached.key));
    }
}
