//! What applications do with librdkafka. Each scenario creates its topic and panics on any fault.

use std::time::{Duration, Instant};

use rdkafka::Offset;
use rdkafka::admin::ResourceSpecifier;
use rdkafka::consumer::{CommitMode, Consumer as _};
use rdkafka::producer::Producer as _;

use super::{Consumer, Ledger, Librdkafka, PARTITIONS, Properties, Writer};
use crate::wait::{PATIENCE, wait_until};

/// How many records a scenario writes at a time.
pub const RECORDS: usize = 1200;

const IDEMPOTENT: Properties = &[("enable.idempotence", "true")];

pub fn round_trip(clients: &Librdkafka, topic: &str, producer: Properties) {
    clients.admin().create_topic(topic);
    let mut writer = clients.writer(topic, producer);
    writer.write(RECORDS);
    Ledger::default().read_to_end(RECORDS, topic, &clients.reader(topic));
}

pub fn every_acks(clients: &Librdkafka, topic: &str) {
    for acks in ["0", "1", "all"] {
        // Small batches make many pipelined requests.
        let producer = [("acks", acks), ("batch.num.messages", "10")];
        round_trip(clients, &format!("{topic}-{acks}"), &producer);
    }
    round_trip(clients, &format!("{topic}-idempotent"), IDEMPOTENT);
}

/// A reader sees committed records and offsets, and nothing aborted.
pub fn transactions(clients: &Librdkafka, topic: &str) {
    clients.admin().create_topic(topic);
    let mut writer = clients.writer(topic, &[("transactional.id", topic)]);
    let producer = writer.producer().clone();
    let reader = clients.reader(topic);
    let mut ledger = Ledger::default();
    producer.init_transactions(PATIENCE).expect("find the coordinator");

    producer.begin_transaction().expect("begin");
    writer.write(RECORDS);
    producer.commit_transaction(PATIENCE).expect("commit");
    ledger.read_until(RECORDS, &[&reader]);

    // The next transaction reuses these numbers, so an aborted record would show as a repeat.
    producer.begin_transaction().expect("begin");
    writer.write(RECORDS / 2);
    producer.abort_transaction(PATIENCE).expect("abort");
    writer.rewind(RECORDS / 2);

    let offsets = reader.position().expect("the reader's position");
    let group = reader.group_metadata().expect("the reader's group");
    producer.begin_transaction().expect("begin");
    writer.write(RECORDS);
    producer.send_offsets_to_transaction(&offsets, &group, PATIENCE).expect("add the offsets");
    producer.commit_transaction(PATIENCE).expect("commit");

    ledger.read_until(2 * RECORDS, &[&reader]);
    let committed = reader.committed(PATIENCE).expect("fetch the offsets");
    assert_eq!(committed.to_topic_map(), offsets.to_topic_map());
}

/// A second member joins a group and carries on from the first member's commits.
pub fn rebalance(clients: &Librdkafka, topic: &str, member: Properties) {
    clients.admin().create_topic(topic);
    let mut writer = clients.writer(topic, IDEMPOTENT);
    let mut ledger = Ledger::default();
    let join = || {
        let consumer = clients.consumer(topic, member);
        consumer.subscribe(&[topic]).expect("subscribe");
        consumer
    };

    writer.write(RECORDS);
    let first = join();
    ledger.read_until(RECORDS, &[&first]);
    assert_eq!(commit(&first), RECORDS);

    let members = [&first, &join()];
    for (member, change) in members.into_iter().zip(["give up", "take over"]) {
        wait_until(&format!("a member to {change} half of the partitions"), || {
            members.iter().for_each(|member| ledger.poll(member));
            member.assignment().expect("the assignment").count() == PARTITIONS as usize / 2
        });
    }

    writer.write(RECORDS);
    ledger.read_until(2 * RECORDS, &members);
    assert_eq!(members.into_iter().map(commit).sum::<usize>(), 2 * RECORDS);
}

/// Commits, and returns the sum of the offsets that the broker then holds for this member.
fn commit(member: &Consumer) -> usize {
    member.commit_consumer_state(CommitMode::Sync).expect("commit");
    let committed = member.committed(PATIENCE).expect("fetch the offsets").to_topic_map();
    committed.values().map(|offset| offset.to_raw().unwrap_or(0).max(0) as usize).sum()
}

pub fn administration(clients: &Librdkafka, topic: &str) {
    let admin = clients.admin();
    admin.create_topic(topic);

    // Only a broker itself can describe its settings, so this shows where each address leads.
    for id in admin.metadata().brokers().iter().map(|broker| broker.id()) {
        assert_eq!(admin.setting(ResourceSpecifier::Broker(id), "node.id"), Some(id.to_string()));
    }

    admin.set(ResourceSpecifier::Topic(topic), "retention.ms", "7200000");
    wait_until("the retention to change", || {
        admin.setting(ResourceSpecifier::Topic(topic), "retention.ms") == Some("7200000".into())
    });

    clients.writer(topic, IDEMPOTENT).write(RECORDS);
    assert_eq!(admin.delete_records(topic, 0, 4), Offset::Offset(4));

    admin.grow_topic(topic, 8);
    wait_until("the topic to grow", || admin.partition_count(topic) == Some(8));

    admin.delete_topic(topic);
    wait_until("the topic to go", || admin.partition_count(topic).is_none());
}

/// A producer and a consumer that keep a topic busy while a test changes something underneath.
pub struct Flow {
    topic: String,
    writer: Writer,
    reader: Consumer,
    ledger: Ledger,
}

impl Flow {
    const BURST: usize = 30;
    /// Long enough for a JVM to start and do its work meanwhile.
    const LONGEST: Duration = Duration::from_secs(180);

    /// Returns once both clients are connected to every leader.
    pub fn start(clients: &Librdkafka, topic: &str) -> Self {
        clients.admin().create_topic(topic);
        let producer = [("enable.idempotence", "true"), ("batch.num.messages", "2")];
        let (writer, reader) = (clients.writer(topic, &producer), clients.reader(topic));
        let mut flow = Self { topic: topic.to_owned(), writer, reader, ledger: Ledger::default() };
        flow.settle();
        flow
    }

    /// Keeps records flowing until `is_done`, then checks that all of them arrived.
    #[track_caller]
    pub fn run_until(&mut self, what: &str, mut is_done: impl FnMut() -> bool) {
        let deadline = Instant::now() + Self::LONGEST;
        while !is_done() {
            assert!(Instant::now() < deadline, "waited {:?} for {what}", Self::LONGEST);
            self.writer.write(Self::BURST);
            self.ledger.poll(&self.reader);
        }
        self.settle();
    }

    /// Causes `fault` with records on their way, then checks that all of them arrived.
    #[track_caller]
    pub fn interrupt(&mut self, fault: impl FnOnce()) {
        self.writer.send(10 * Self::BURST);
        fault();
        self.settle();
    }

    #[track_caller]
    fn settle(&mut self) {
        self.writer.write(Self::BURST);
        self.ledger.read_to_end(self.writer.sent(), &self.topic, &self.reader);
    }
}
