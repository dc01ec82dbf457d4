//! A consumer that fetches as real clients do, and is as strict as the strictest of them.

use std::collections::{BTreeMap, BTreeSet};

use bytes::{Buf, Bytes};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::fetch_response::PartitionData;
use kafka_protocol::messages::{FetchRequest, FetchResponse};
use proto_tests::wire::samples::MIB;

use crate::broker::{
    Key, NOT_LEADER, OFFSET_OUT_OF_RANGE, UNKNOWN_TOPIC_ID, answered, name_and_id, records,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Event {
    Batch(Bytes),
    End(i64),
}

#[derive(Default)]
pub struct Reading {
    pub position: i64,
    pub end: Option<i64>,
    /// The offset of the last end-of-partition event, as librdkafka keeps it.
    pub ended_at: Option<i64>,
    pub is_out_of_range: bool,
}

pub struct Consumer {
    pub version: i16,
    pub assigned: BTreeMap<Key, Reading>,
    pub left_out: BTreeSet<Key>,
    pub events: BTreeMap<Key, Vec<Event>>,
    pub max_bytes: usize,
    pub partition_bytes: usize,
    pub reads_committed: bool,
    /// Starts one partition further on in each fetch, as librdkafka does.
    pub rotates: bool,
    pub uses_sessions: bool,
    /// The id and the next epoch.
    session: (i32, i32),
    last_asked: BTreeMap<Key, i64>,
    fetches: usize,
}

impl Consumer {
    pub fn new(version: i16, keys: impl IntoIterator<Item = Key>) -> Self {
        Self {
            version,
            assigned: keys.into_iter().map(|key| (key, Reading::default())).collect(),
            left_out: BTreeSet::new(),
            events: BTreeMap::new(),
            max_bytes: 50 * MIB,
            partition_bytes: MIB,
            reads_committed: false,
            rotates: false,
            uses_sessions: false,
            session: (0, 0),
            last_asked: BTreeMap::new(),
            fetches: 0,
        }
    }

    pub fn seek(&mut self, key: Key, position: i64) {
        let end = self.assigned.get(&key).and_then(|reading| reading.end);
        self.assigned.insert(key, Reading { position, end, ..Reading::default() });
    }

    pub fn request(&mut self) -> FetchRequest {
        let wanted = self.assigned.iter().filter(|(key, _)| !self.left_out.contains(key));
        let wanted: BTreeMap<_, _> =
            wanted.map(|(&key, reading)| (key, reading.position)).collect();
        let (id, epoch) = if self.uses_sessions { self.session } else { (0, -1) };
        let mut known = std::mem::replace(&mut self.last_asked, wanted.clone());
        if epoch <= 0 {
            known.clear();
        }
        let mut asked: Vec<_> =
            wanted.into_iter().filter(|(key, at)| known.remove(key) != Some(*at)).collect();
        if self.rotates && !asked.is_empty() {
            let first = self.fetches % asked.len();
            asked.rotate_left(first);
        }
        self.fetches += 1;

        let topics = asked.chunk_by(|a, b| a.0.0 == b.0.0).map(|run| {
            let partitions = run.iter().map(|&((_, index), offset)| {
                FetchPartition::default()
                    .with_partition(index)
                    .with_fetch_offset(offset)
                    .with_partition_max_bytes(self.partition_bytes as i32)
            });
            let (name, id) = name_and_id(run[0].0.0);
            FetchTopic::default()
                .with_topic(name)
                .with_topic_id(id)
                .with_partitions(partitions.collect())
        });
        let forgotten = known.into_keys().map(|(topic, index)| {
            let (name, id) = name_and_id(topic);
            ForgottenTopic::default()
                .with_topic(name)
                .with_topic_id(id)
                .with_partitions(vec![index])
        });
        FetchRequest::default()
            .with_max_wait_ms(500)
            .with_min_bytes(1)
            .with_max_bytes(self.max_bytes as i32)
            .with_isolation_level(self.reads_committed.into())
            .with_session_id(id)
            .with_session_epoch(epoch)
            .with_topics(topics.collect())
            .with_forgotten_topics_data(forgotten.collect())
    }

    #[track_caller]
    pub fn take(&mut self, reply: &FetchResponse) {
        if self.uses_sessions {
            let epoch = if reply.session_id == 0 { 0 } else { self.session.1 + 1 };
            self.session = (reply.session_id, epoch);
        } else {
            assert_eq!((reply.error_code, reply.session_id), (0, 0), "a session shows");
        }
        let mut seen = BTreeSet::new();
        for (key, data) in answered(reply) {
            assert!(self.last_asked.contains_key(&key), "{key:?} was not asked for");
            assert!(seen.insert(key), "{key:?} is answered twice");
            self.take_partition(key, &data);
        }
        // In a session of the client's own, silence means that nothing has changed.
        if self.uses_sessions && reply.error_code == 0 && reply.throttle_time_ms == 0 {
            let silent: Vec<_> =
                self.last_asked.keys().filter(|key| !seen.contains(key)).copied().collect();
            silent.into_iter().for_each(|key| self.note_end(key));
        }
    }

    fn take_partition(&mut self, key: Key, data: &PartitionData) {
        let reading = self.assigned.get_mut(&key).unwrap();
        let end = if self.reads_committed { data.last_stable_offset } else { data.high_watermark };
        reading.end = (data.error_code == 0).then_some(end);
        match data.error_code {
            0 => self.note_end(key),
            OFFSET_OUT_OF_RANGE => reading.is_out_of_range = true,
            NOT_LEADER | UNKNOWN_TOPIC_ID => {}
            code => assert!(self.uses_sessions, "librdkafka would pass error {code} on"),
        }
        let mut rest = records(data);
        while rest.len() >= 12 && rest.len() >= 12 + (&rest[8..]).get_u32() as usize {
            let batch = rest.split_to(12 + (&rest[8..]).get_u32() as usize);
            let next = (&batch[..]).get_i64() + i64::from((&batch[23..]).get_i32()) + 1;
            self.assigned.get_mut(&key).unwrap().position = next;
            self.events.entry(key).or_default().push(Event::Batch(batch));
        }
    }

    fn note_end(&mut self, key: Key) {
        let reading = self.assigned.get_mut(&key).unwrap();
        if reading.end == Some(reading.position) && reading.ended_at != reading.end {
            reading.ended_at = reading.end;
            self.events.entry(key).or_default().push(Event::End(reading.position));
        }
    }
}
