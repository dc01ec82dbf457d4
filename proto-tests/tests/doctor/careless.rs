//! Applications on librdkafka, each with one fault. A topic and a group are named as its client is.

use std::thread::sleep;
use std::time::Duration;

use proto_tests::wait::PATIENCE;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer as _};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer as _};
use rdkafka::{Offset, TopicPartitionList};

use crate::clinic::{PASSWORD, Patient, USER, WRONG_PASSWORD};

/// Whether its topic has a backlog, and what it does.
pub type Habit = (&'static str, bool, fn(&Patient));

pub const ALL: [Habit; 19] = [
    ("churner", false, makes_a_producer_for_every_record),
    ("committer", true, commits_after_every_record),
    ("slow", true, |patient| works_too_long_between_polls(patient, "classic")),
    ("slow-848", true, |patient| works_too_long_between_polls(patient, "consumer")),
    ("sleeper", true, |patient| polls_once(patient, "classic")),
    ("sleeper-848", true, |patient| polls_once(patient, "consumer")),
    ("bad-writer", false, |patient| trickle(patient, "odrers", &[])),
    ("bad-reader", false, |patient| consume(patient, "odrers", &[])),
    ("outsider", false, |patient| trickle(patient, patient.name, &login(PASSWORD))),
    ("outside-reader", false, |patient| consume(patient, patient.name, &login(PASSWORD))),
    ("forgetful", false, |patient| trickle(patient, patient.name, &login(WRONG_PASSWORD))),
    ("dripper", false, sends_each_record_alone),
    ("bulky", false, sends_much_uncompressed),
    ("curious", false, refreshes_metadata_all_the_time),
    ("impatient", false, fetches_with_no_wait),
    ("greedy", false, exceeds_its_quota),
    ("one-key", false, gives_every_record_one_key),
    ("dawdler", false, leaves_a_transaction_open),
    ("healthy", true, does_nothing_wrong),
];

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

fn login(password: &str) -> [(&str, &str); 4] {
    [
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.mechanism", "PLAIN"),
        ("sasl.username", USER),
        ("sasl.password", password),
    ]
}

fn producer(patient: &Patient, extra: &[(&str, &str)]) -> BaseProducer {
    patient.config(extra).create().unwrap()
}

fn subscriber(patient: &Patient, topic: &str, extra: &[(&str, &str)]) -> BaseConsumer {
    let mut config = patient.config(extra);
    config.set("group.id", patient.name).set("auto.offset.reset", "earliest");
    let consumer: BaseConsumer = config.create().unwrap();
    consumer.subscribe(&[topic]).unwrap();
    consumer
}

/// A record that is refused is the point of some of these, so no outcome is checked.
fn send(producer: &BaseProducer, topic: &str, key: usize, bytes: usize) {
    let (key, value) = (key.to_string(), vec![b'x'; bytes]);
    let _ = producer.send(BaseRecord::to(topic).key(&key).payload(&value));
    producer.poll(Duration::ZERO);
}

fn trickle(patient: &Patient, topic: &str, extra: &[(&str, &str)]) {
    let producer = producer(patient, extra);
    patient.repeat(millis(500), |round| send(&producer, topic, round, 10));
}

fn consume(patient: &Patient, topic: &str, extra: &[(&str, &str)]) {
    let consumer = subscriber(patient, topic, extra);
    patient.repeat(millis(100), |_| while consumer.poll(Duration::ZERO).is_some() {});
}

fn makes_a_producer_for_every_record(patient: &Patient) {
    patient.begin_harm();
    for round in 0..20 {
        let producer = producer(patient, &[("linger.ms", "0")]);
        send(&producer, patient.name, round, 10);
        producer.flush(PATIENCE).unwrap();
    }
}

fn commits_after_every_record(patient: &Patient) {
    let consumer = subscriber(patient, patient.name, &[("enable.auto.commit", "false")]);
    patient.repeat(millis(20), |_| {
        if let Some(record) = consumer.poll(millis(100)) {
            consumer.commit_message(&record.unwrap(), CommitMode::Sync).unwrap();
        }
    });
}

fn works_too_long_between_polls(patient: &Patient, protocol: &str) {
    let mut settings = vec![("group.protocol", protocol), ("max.poll.interval.ms", "6000")];
    settings.extend((protocol == "classic").then_some(("session.timeout.ms", "6000")));
    let consumer = subscriber(patient, patient.name, &settings);
    while patient.goes_on() {
        if let Some(Ok(_)) = consumer.poll(millis(100)) {
            patient.begin_harm();
            patient.rest(millis(8000));
        }
    }
}

fn polls_once(patient: &Patient, protocol: &str) {
    let consumer = subscriber(patient, patient.name, &[("group.protocol", protocol)]);
    while patient.goes_on() && consumer.poll(millis(100)).is_none() {}
    patient.repeat(millis(100), |_| ());
}

/// It has several connections, as does the next, so that a busy broker does not set its pace.
fn sends_each_record_alone(patient: &Patient) {
    let settings = [("linger.ms", "0"), ("batch.num.messages", "1")];
    let producers = [(); 8].map(|()| producer(patient, &settings));
    patient.repeat(millis(50), |round| {
        producers.iter().for_each(|producer| send(producer, patient.name, round, 10));
    });
}

fn fetches_with_no_wait(patient: &Patient) {
    let _consumers = [(); 8].map(|()| {
        let settings = [("fetch.wait.max.ms", "40"), ("group.id", patient.name)];
        let consumer: BaseConsumer = patient.config(&settings).create().unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_offset(patient.name, 0, Offset::Offset(0)).unwrap();
        consumer.assign(&partitions).unwrap();
        consumer
    });
    patient.repeat(millis(100), |_| ());
}

fn sends_much_uncompressed(patient: &Patient) {
    let producer = producer(patient, &[]);
    patient.repeat(millis(100), |round| send(&producer, patient.name, round, 200_000));
}

fn refreshes_metadata_all_the_time(patient: &Patient) {
    trickle(patient, patient.name, &[("topic.metadata.refresh.interval.ms", "50")]);
}

fn exceeds_its_quota(patient: &Patient) {
    let producer = producer(patient, &[]);
    patient.repeat(millis(500), |round| send(&producer, patient.name, round, 10_000));
}

fn gives_every_record_one_key(patient: &Patient) {
    let producer = producer(patient, &[]);
    patient.repeat(millis(100), |_| (0..50).for_each(|_| send(&producer, patient.name, 7, 100)));
}

fn leaves_a_transaction_open(patient: &Patient) {
    let producer = producer(patient, &[("transactional.id", patient.name)]);
    producer.init_transactions(PATIENCE).unwrap();
    producer.begin_transaction().unwrap();
    send(&producer, patient.name, 0, 10);
    producer.flush(PATIENCE).unwrap();
    patient.repeat(millis(100), |_| ());
}

/// It is busy, its transactions are short, and its consumer commits by itself.
fn does_nothing_wrong(patient: &Patient) {
    let settings = [("transactional.id", patient.name), ("compression.type", "lz4")];
    let (producer, consumer) =
        (producer(patient, &settings), subscriber(patient, patient.name, &[]));
    producer.init_transactions(PATIENCE).unwrap();
    while patient.goes_on() {
        producer.begin_transaction().unwrap();
        (0..200).for_each(|key| send(&producer, patient.name, key, 1000));
        producer.commit_transaction(PATIENCE).unwrap();
        while consumer.poll(Duration::ZERO).is_some() {}
        sleep(millis(300));
    }
}
