//! A modelled consumer and broker, with weir between them.

use std::ops::Deref;

use kafka_protocol::messages::{FetchRequest, FetchResponse, RequestHeader};
use kafka_protocol::protocol::{Decodable, HeaderVersion};
use proto_tests::scripted::{Broker, Client, Socket, stage};
use proto_tests::wire::Request;
use proto_tests::wire::samples::KIB;

use crate::broker::{Kafka, Key};
use crate::consumer::Consumer;

/// The newest that librdkafka sends.
pub const VERSION: i16 = 16;

/// The common stage, whose connections here have models at both ends.
pub struct Stage(stage::Stage);

impl Deref for Stage {
    type Target = stage::Stage;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Stage {
    #[track_caller]
    pub fn new(flags: &str) -> Self {
        Self(stage::Stage::with_brokers([1, 2], flags))
    }

    /// A new connection, whose consumer has `partitions` empty partitions in each of `topics`.
    #[track_caller]
    pub fn line(&self, version: i16, topics: u32, partitions: i32) -> Line {
        self.line_to(1, version, topics, partitions)
    }

    #[track_caller]
    pub fn line_to(&self, node_id: i32, version: i16, topics: u32, partitions: i32) -> Line {
        let (client, broker) = self.link_to(node_id);
        let (kafka, consumer) = peers(version, topics, partitions);
        Line { client, broker, kafka, consumer }
    }

    #[track_caller]
    pub fn count(&self, what: &str) -> usize {
        self.weir.metric(&format!("weir_fetch_{what}_total"), &[]) as usize
    }

    #[track_caller]
    pub fn sessions(&self, event: &str) -> usize {
        self.weir.metric("weir_fetch_sessions_total", &[("event", event)]) as usize
    }
}

pub fn peers(version: i16, topics: u32, partitions: i32) -> (Kafka, Consumer) {
    let keys = (1..=topics).flat_map(|topic| (0..partitions).map(move |index| (topic, index)));
    let keys: Vec<Key> = keys.collect();
    let mut kafka = Kafka::default();
    keys.iter().for_each(|&key| _ = kafka.log(key));
    (kafka, Consumer::new(version, keys))
}

pub struct Line {
    pub client: Client,
    pub broker: Broker,
    pub kafka: Kafka,
    pub consumer: Consumer,
}

/// One fetch, as each end saw it.
pub struct Exchange {
    pub sent: FetchRequest,
    pub arrived: FetchRequest,
    pub is_untouched: bool,
    pub answer: FetchResponse,
    pub received: FetchResponse,
}

impl Line {
    #[track_caller]
    pub fn fetch(&mut self) -> Exchange {
        let request = self.consumer.request();
        let exchange = self.exchange(request);
        self.consumer.take(&exchange.received);
        exchange
    }

    #[track_caller]
    pub fn exchange(&mut self, sent: FetchRequest) -> Exchange {
        let request = self.client.compose(self.consumer.version, &sent);
        write(&self.client, &request.frame);
        let forwarded = self.broker.receive();
        let arrived = decode(&forwarded);
        let answer = self.kafka.answer(&arrived);
        write(&self.broker, &forwarded.reply(&answer));
        let received = self.client.receive(&request);
        Exchange { sent, arrived, is_untouched: forwarded == request, answer, received }
    }
}

#[track_caller]
pub fn decode(request: &Request) -> FetchRequest {
    let mut rest = request.frame.slice(4..);
    RequestHeader::decode(&mut rest, FetchRequest::header_version(request.version)).unwrap();
    let body = FetchRequest::decode(&mut rest, request.version).expect("a well-formed Fetch");
    assert!(rest.is_empty(), "stray bytes end {request:?}");
    body
}

pub fn write(socket: &Socket, frame: &bytes::Bytes) {
    if frame.len() < 32 * KIB {
        socket.write(frame)
    } else {
        socket.write_in_background(frame.clone())
    }
}
