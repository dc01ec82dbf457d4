//! Fetch tuning, between peers that keep to the format and to nothing else.
//!
//! kafka-protocol writes what they send and reads what they get.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use bytes::Bytes;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic, ForgottenTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::{FetchRequest, FetchResponse, RequestHeader, TopicName};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion};

use super::choices::Choices;
use super::frames::request;
use crate::harness::{Flags, Link, framed};
use crate::session::Side;
use crate::wire::Api;
use crate::wire::fetch::{SESSIONS_SINCE, TOPIC_IDS_SINCE, is_flexible};

const TOPICS: [&str; 3] = ["a", "b", "c"];
const BYTE_LIMITS: [i32; 4] = [1 << 20, 200, 61, 0];
const SESSION: i32 = 77;

static FLAGS: LazyLock<[Flags; 3]> = LazyLock::new(|| {
    [
        "--fetch-tuning wait,order,sessions --fetch-session-partitions 2",
        "--fetch-tuning sessions --fetch-session-partitions 1 --buffer-memory 16KiB",
        "--fetch-order-turns 2",
    ]
    .map(Flags::new)
});

/// By topic and index.
type Partitions<T> = BTreeMap<(usize, i32), T>;

/// The broker must read just what the client asks for, and the client get just what was read.
pub fn fetches(input: &[u8]) {
    let mut choices = Choices(input);
    let shared = choices.among(&*FLAGS).shared("weir");
    let version = 4 + choices.below(15) as i16;
    let mut line = Line { link: Link::to(&shared), version, choices };
    let (mut sent, mut at_broker) = (line.any_request(), Partitions::new());
    while line.choices.are_left() {
        let arrived = line.send(&sent);
        assert!(arrived.max_wait_ms <= sent.max_wait_ms);
        assert_eq!(arrived.max_bytes, sent.max_bytes);
        let has_session = (sent.session_id, sent.session_epoch) != (0, -1);
        follow_session(&mut at_broker, &arrived);
        if has_session {
            assert_eq!(arrived.with_max_wait_ms(sent.max_wait_ms), sent);
        } else {
            assert_eq!(at_broker, asked(&sent));
        }

        let answer = line.any_reply(&at_broker);
        let received = line.reply(&answer);
        if has_session {
            assert_eq!(received, answer);
        } else {
            assert!(answered(&received).keys().all(|key| at_broker.contains_key(key)));
            assert_eq!(records(&received), records(&answer));
        }
        line.link.wait(u64::from(line.choices.byte()).pow(2));
        sent = line.next_request(sent);
    }
    drop(line);
    assert_eq!(shared.memory.used(), 0);
}

struct Line<'a> {
    link: Link,
    version: i16,
    choices: Choices<'a>,
}

impl Line<'_> {
    fn send(&mut self, sent: &FetchRequest) -> FetchRequest {
        let frame = request(Api::FETCH, self.version, 1, &self.encode(sent));
        let mut arrived = self.carry(Side::Client, &frame).slice(4..);
        let header =
            RequestHeader::decode(&mut arrived, FetchRequest::header_version(self.version));
        assert_eq!(header.expect("a header").correlation_id, 1);
        self.decode(arrived)
    }

    fn reply(&mut self, answer: &FetchResponse) -> FetchResponse {
        let header: &[u8] =
            if is_flexible(self.version) { &[0, 0, 0, 1, 0] } else { &[0, 0, 0, 1] };
        let frame = framed(&[header, &self.encode(answer)].concat());
        let received = self.carry(Side::Broker, &frame);
        self.decode(received.slice(4 + header.len()..))
    }

    fn carry(&mut self, from: Side, frame: &[u8]) -> Bytes {
        let (start, piece) = (self.link.bytes_from(from).len(), self.choices.byte());
        let piece = if piece == 0 { usize::MAX } else { piece.into() };
        frame.chunks(piece).for_each(|bytes| self.link.arrive(from, bytes));
        assert_eq!(self.link.closed, None);
        let carried = &self.link.bytes_from(from)[start..];
        assert_eq!(carried, framed(&carried[4..]));
        Bytes::copy_from_slice(carried)
    }

    fn encode(&self, message: &impl Encodable) -> Vec<u8> {
        let mut bytes = Vec::new();
        message.encode(&mut bytes, self.version).expect("the version has these fields");
        bytes
    }

    fn decode<M: Decodable>(&self, mut bytes: Bytes) -> M {
        let message = M::decode(&mut bytes, self.version).expect("a well-formed message");
        assert!(bytes.is_empty());
        message
    }

    /// Mostly what a client would ask next, since only that keeps a session going.
    fn next_request(&mut self, mut request: FetchRequest) -> FetchRequest {
        if self.choices.below(4) == 3 {
            return self.any_request();
        }
        for partition in request.topics.iter_mut().flat_map(|topic| &mut topic.partitions) {
            partition.fetch_offset += self.choices.below(3) as i64;
        }
        if request.session_epoch >= 0 {
            (request.session_id, request.session_epoch) = (SESSION, request.session_epoch + 1);
        }
        request
    }

    fn any_request(&mut self) -> FetchRequest {
        let mut request = FetchRequest::default()
            .with_max_wait_ms(500)
            .with_max_bytes(*self.choices.among(&BYTE_LIMITS))
            .with_isolation_level(self.choices.flag().into());
        for _ in 0..self.choices.below(5) {
            let topic = self.choices.below(TOPICS.len());
            let partitions = (0..self.choices.below(5)).map(|_| {
                FetchPartition::default()
                    .with_partition(self.choices.below(6) as i32)
                    .with_fetch_offset(self.choices.byte().into())
                    .with_partition_max_bytes(*self.choices.among(&BYTE_LIMITS))
            });
            let mut entry = FetchTopic::default().with_partitions(partitions.collect());
            self.name(topic, &mut entry.topic, |id| entry.topic_id = id.parse().expect("an id"));
            request.topics.push(entry);
        }
        if self.version >= SESSIONS_SINCE && self.choices.below(4) == 3 {
            let (topic, index) = (self.choices.below(TOPICS.len()), self.choices.below(6) as i32);
            let mut entry = ForgottenTopic::default().with_partitions(vec![index]);
            self.name(topic, &mut entry.topic, |id| entry.topic_id = id.parse().expect("an id"));
            request.forgotten_topics_data.push(entry);
            (request.session_id, request.session_epoch) = (SESSION, self.choices.below(6) as i32);
        }
        request
    }

    fn any_reply(&mut self, session: &Partitions<FetchPartition>) -> FetchResponse {
        let mut reply = FetchResponse::default();
        reply.throttle_time_ms = *self.choices.among(&[0, 0, 0, 100]);
        if self.version >= SESSIONS_SINCE {
            reply.error_code = *self.choices.among(&[0, 0, 0, 0, 0, 70, 71, 106, -1]);
            reply.session_id = *self.choices.among(&[SESSION, 0]);
        }
        for (&(topic, index), asked) in session.iter().filter(|_| reply.error_code == 0) {
            if self.choices.flag() {
                continue;
            }
            let data = PartitionData::default()
                .with_partition_index(index)
                .with_error_code(*self.choices.among(&[0, 0, 0, 6, 103]))
                .with_high_watermark(self.choices.byte().into())
                .with_last_stable_offset(i64::from(self.choices.byte()) - 1)
                .with_records(Some(self.any_records(asked.fetch_offset)));
            let mut entry = FetchableTopicResponse::default().with_partitions(vec![data]);
            self.name(topic, &mut entry.topic, |id| entry.topic_id = id.parse().expect("an id"));
            reply.responses.push(entry);
        }
        reply
    }

    /// Some batches of 150 bytes and one record each, and then anything.
    fn any_records(&mut self, first: i64) -> Bytes {
        let mut records = Vec::new();
        for offset in (first..).take(self.choices.below(4)) {
            let (length, leader_epoch, magic) = (138_i32.to_be_bytes(), [0; 4], [2]);
            let rest = [0; 133];
            records.extend(
                [&offset.to_be_bytes()[..], &length, &leader_epoch, &magic, &rest].concat(),
            );
        }
        records.extend(if self.choices.flag() { self.choices.bytes() } else { &[] });
        records.into()
    }

    fn name(&self, topic: usize, name: &mut TopicName, set_id: impl FnOnce(String)) {
        match self.version {
            TOPIC_IDS_SINCE.. => set_id(format!("{topic:032}")),
            _ => name.0 = TOPICS[topic].into(),
        }
    }
}

/// What a broker does with a request, so that `session` holds all that it will read.
fn follow_session(session: &mut Partitions<FetchPartition>, request: &FetchRequest) {
    if request.session_epoch <= 0 {
        session.clear();
    }
    session.extend(asked(request));
    for entry in request.forgotten_topics_data.iter().filter(|_| request.session_epoch > 0) {
        let topic = number(&entry.topic, entry.topic_id.as_u128());
        session.retain(|key, _| key.0 != topic || !entry.partitions.contains(&key.1));
    }
}

fn asked(request: &FetchRequest) -> Partitions<FetchPartition> {
    let entries = request.topics.iter().flat_map(|entry| {
        let topic = number(&entry.topic, entry.topic_id.as_u128());
        entry.partitions.iter().map(move |each| ((topic, each.partition), each.clone()))
    });
    entries.collect()
}

fn answered(reply: &FetchResponse) -> Partitions<Bytes> {
    let mut partitions = Partitions::new();
    for entry in &reply.responses {
        for data in &entry.partitions {
            let key = (number(&entry.topic, entry.topic_id.as_u128()), data.partition_index);
            let earlier = partitions.insert(key, data.records.clone().unwrap_or_default());
            assert_eq!(earlier, None, "{key:?} is answered twice");
        }
    }
    partitions
}

fn records(reply: &FetchResponse) -> Partitions<Bytes> {
    answered(reply).into_iter().filter(|(_, records)| !records.is_empty()).collect()
}

fn number(name: &TopicName, id: u128) -> usize {
    TOPICS.iter().position(|topic| name.as_str() == *topic).unwrap_or(id as usize)
}
