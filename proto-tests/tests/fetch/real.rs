//! What the model takes for granted, checked against Apache Kafka and librdkafka.

use std::collections::BTreeSet;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use kafka_protocol::messages::{FetchResponse, MetadataRequest, MetadataResponse};
use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::{self, PARTITIONS};
use proto_tests::kafka::{Cluster, Listener, Spec};
use proto_tests::process::Signal;
use proto_tests::scripted::Client;
use proto_tests::wait::{PATIENCE, wait_until};
use proto_tests::weir::Weir;
use proto_tests::wire::samples::KIB;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaError;
use rdkafka::{Message, Offset, TopicPartitionList};

use crate::broker::{INCONSISTENT_TOPIC_ID, UNKNOWN_TOPIC_ID};
use crate::consumer::Consumer;

const NODE: i32 = 1;
const SLOTS: usize = 16;

/// The tests take turns, since they share the broker's session slots.
static KAFKA: LazyLock<Mutex<Cluster>> = LazyLock::new(|| {
    let properties = vec![format!("max.incremental.fetch.session.cache.slots={SLOTS}")];
    Cluster::start(Spec { node_ids: vec![NODE], properties, ..Spec::default() }).into()
});

struct Stage {
    weir: Weir,
    direct: Librdkafka,
    kafka: MutexGuard<'static, Cluster>,
}

impl Stage {
    fn new() -> Self {
        let kafka = KAFKA.lock().unwrap_or_else(PoisonError::into_inner);
        let brokers = kafka.bootstrap(Listener::DIRECT);
        let flags = "--fetch-tuning wait,order,sessions --fetch-session-partitions 4";
        let weir = Weir::upstream(&brokers).flags(flags).start();
        Self { weir, direct: Librdkafka::new(brokers), kafka }
    }

    /// `topic-N`, with `records` records.
    fn topic(&self, number: u32, records: usize) -> String {
        let topic = format!("topic-{number}");
        self.direct.admin().create_topic(&topic);
        self.direct.writer(&topic, &[("batch.num.messages", "10")]).write(records);
        topic
    }

    fn client(&self) -> Client {
        Client::connect(self.weir.broker_addr(NODE))
    }

    fn sessions(&self, event: &str) -> usize {
        self.weir.metric("weir_fetch_sessions_total", &[("event", event)]) as usize
    }
}

impl Drop for Stage {
    /// A weir that is killed would leave its sessions in the next test's slots.
    fn drop(&mut self) {
        self.weir.process().signal(Signal::INT);
        self.weir.wait_for_exit();
    }
}

fn consumer(version: i16, topic: u32) -> Consumer {
    Consumer::new(version, (0..PARTITIONS).map(|index| (topic, index)))
}

fn fetch(client: &mut Client, consumer: &mut Consumer) -> FetchResponse {
    let request = client.send(consumer.version, &consumer.request().with_max_wait_ms(0));
    client.receive(&request)
}

#[test]
fn a_filled_reply_is_kafkas_own_full_reply_byte_for_byte() {
    let stage = Stage::new();
    stage.topic(1, 3);
    for (version, reads_committed) in [(7, false), (11, true), (12, false), (12, true)] {
        let direct = Client::connect(stage.kafka.nodes()[0].addr(Listener::DIRECT));
        let (mut client, mut consumer) = (stage.client(), consumer(version, 1));
        consumer.reads_committed = reads_committed;
        for _ in 0..3 {
            let request = client.send(version, &consumer.request().with_max_wait_ms(0));
            direct.write(&request.frame);
            let reply = client.read_frame();
            assert_eq!(reply, direct.read_frame(), "v{version}");
            consumer.take(&request.decode_reply(reply));
        }
        direct.finish_writing();
    }
    assert_eq!(stage.weir.metric("weir_fetch_filled_total", &[]), 8.0);
    stage.weir.wait_for_metric("weir_fetch_sessions_total", &[("event", "closed")], 4.0);
}

#[test]
fn clients_that_leave_free_their_slots_and_those_beyond_the_slots_are_served() {
    let stage = Stage::new();
    stage.topic(2, 0);
    let connect = || {
        let (mut client, mut consumer) = (stage.client(), consumer(12, 2));
        for _ in 0..2 {
            let reply = fetch(&mut client, &mut consumer);
            consumer.take(&reply);
            assert_eq!(reply.responses[0].partitions.len(), PARTITIONS as usize);
        }
        client
    };
    let leave = |client: Client| {
        drop(client);
        stage.weir.wait_for_metric("weir_connections_open", &[], 0.0);
    };
    (0..3 * SLOTS).for_each(|_| leave(connect()));
    assert_eq!([stage.sessions("opened"), stage.sessions("refused")], [3 * SLOTS, 0]);

    let crowd: Vec<_> = (0..SLOTS + 4).map(|_| connect()).collect();
    assert!(stage.sessions("refused") >= 4);
    drop(crowd);
    let opened = stage.sessions("opened") as f64;
    stage.weir.wait_for_metric("weir_fetch_sessions_total", &[("event", "closed")], opened);
}

#[test]
fn a_recreated_topic_is_unknown_by_its_old_id() {
    let stage = Stage::new();
    let topic = stage.topic(3, 0);
    let mut client = stage.client();
    let request = client.send(12, &MetadataRequest::default().with_topics(None));
    let topics = client.receive::<MetadataResponse>(&request).topics;
    let listed = topics.iter().find(|listed| listed.name.as_ref().unwrap().as_str() == topic);
    let mut sent = consumer(16, 3).request().with_max_wait_ms(0);
    sent.topics[0].topic_id = listed.unwrap().topic_id;
    let mut errors = || {
        let request = client.send(16, &sent);
        let reply: FetchResponse = client.receive(&request);
        assert_eq!((reply.error_code, reply.session_id), (0, 0));
        reply.responses[0].partitions.iter().map(|data| data.error_code).collect::<BTreeSet<_>>()
    };
    assert_eq!(errors(), [0].into());

    let admin = stage.direct.admin();
    admin.delete_topic(&topic);
    wait_until("the topic to go", || admin.partition_count(&topic).is_none());
    admin.create_topic(&topic);
    assert_eq!([errors(), errors(), errors()], [(); 3].map(|()| [UNKNOWN_TOPIC_ID].into()));
    let in_session = [("code", &*INCONSISTENT_TOPIC_ID.to_string())];
    assert!(stage.weir.metric("weir_reply_errors_total", &in_session) > 0.0);
}

#[test]
fn kafkas_own_replies_show_when_backlog_remains() {
    let stage = Stage::new();
    stage.topic(4, 600);
    let (mut client, mut consumer) = (stage.client(), consumer(12, 4));
    consumer.partition_bytes = 16 * KIB;
    consumer.uses_sessions = true;
    consumer.assigned.retain(|key, _| key.1 < 2);
    consumer.seek((4, 1), 100);
    let mut shortened = 0.0;
    while consumer.assigned[&(4, 0)].position < 100 {
        let before = consumer.assigned[&(4, 0)].position;
        consumer.left_out.clear();
        let reply = fetch(&mut client, &mut consumer);
        consumer.take(&reply);
        assert!(consumer.assigned[&(4, 0)].position > before);

        consumer.left_out.insert((4, 0));
        let request = client.send(12, &consumer.request().with_max_wait_ms(100));
        consumer.take(&client.receive(&request));
        shortened += f64::from(consumer.assigned[&(4, 0)].position < 100);
        assert_eq!(stage.weir.metric("weir_fetch_shortened_total", &[]), shortened);
    }
    assert!(shortened > 0.0);
    client.send(12, &consumer.request().with_session_epoch(-1).with_max_wait_ms(0));
    client.read_frame();
}

/// Polls until each of `partitions` has ended, and returns how many records came.
fn read_to_ends(consumer: &librdkafka::Consumer, partitions: impl Iterator<Item = i32>) -> usize {
    let (mut open, mut records) = (partitions.collect::<BTreeSet<_>>(), 0);
    while !open.is_empty() {
        match consumer.poll(PATIENCE).expect("a record or an end comes") {
            Ok(record) => {
                assert!(open.contains(&record.partition()), "a record follows the end");
                records += 1;
            }
            Err(KafkaError::PartitionEOF(partition)) => assert!(open.remove(&partition)),
            Err(error) => panic!("the application saw {error}"),
        }
    }
    records
}

#[test]
fn librdkafka_sees_every_end_through_seeks_and_pauses() {
    let stage = Stage::new();
    let topic = stage.topic(5, 600);
    stage.direct.admin().grow_topic(&topic, 40);
    let properties = [("enable.partition.eof", "true"), ("max.partition.fetch.bytes", "20000")];
    let consumer = Librdkafka::new(stage.weir.addr()).consumer("ends", &properties);
    let range = |first, last| {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&topic, first, last);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        partitions
    };
    consumer.assign(&range(0, 39)).unwrap();
    assert_eq!(read_to_ends(&consumer, 0..40), 600);

    consumer.pause(&range(0, 1)).unwrap();
    stage.direct.writer(&topic, &[]).write(PARTITIONS as usize);
    assert_eq!(read_to_ends(&consumer, 2..PARTITIONS), 4);
    consumer.seek(&topic, 3, Offset::Offset(91), PATIENCE).unwrap();
    assert_eq!(read_to_ends(&consumer, 3..4), 10);
    consumer.resume(&range(0, 1)).unwrap();
    assert_eq!(read_to_ends(&consumer, 0..2), 2);

    assert!(stage.weir.metric("weir_fetch_filled_total", &[]) > 0.0);
    let named = format!(r#"weir_consumer_lag_records{{client_id="rdkafka",topic="{topic}"}} 0"#);
    assert!(stage.weir.metrics().0.contains(&named));
    drop(consumer);
    let opened = stage.sessions("opened") as f64;
    stage.weir.wait_for_metric("weir_fetch_sessions_total", &[("event", "closed")], opened);
}
