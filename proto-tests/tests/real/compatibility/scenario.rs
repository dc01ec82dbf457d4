//! The scenario that every client goes through. librdkafka, as the referee, checks the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

use bytes::Buf;
use kafka_protocol::messages::ConsumerProtocolAssignment;
use kafka_protocol::protocol::Decodable;
use proto_tests::clients::librdkafka::{Consumer, PARTITIONS, value};
use proto_tests::clients::{Driver, Librdkafka, Run, Step};
use rdkafka::TopicPartitionList;
use rdkafka::consumer::Consumer as _;

use super::route::Route;

const BATCH: usize = 600;
const PATIENCE: Duration = Duration::from_secs(120);
const PROMPTLY: Duration = Duration::from_secs(2);

pub fn run(driver: Driver, route: &Route) {
    let topic = &route.name;
    let spawn = |step, input: &str| driver.spawn(step, &route.bootstrap, topic, input);
    let send = |step, batch| spawn(step, &lines(numbers(batch))).finish();
    let librdkafka = Librdkafka::new(&route.bootstrap);
    let admin = librdkafka.admin();

    if driver.can(Step::Create) {
        spawn(Step::Create, "").finish();
        let mut brokers = spawn(Step::Brokers, "").finish();
        brokers.sort();
        assert_eq!(brokers, route.brokers);
    } else {
        admin.create_topic(topic);
    }
    admin.wait_for_leaders(topic, PARTITIONS);
    let referee = Referee { consumer: librdkafka.consumer(topic, &[]), topic };

    let mut group = Group::default();
    send(Step::Produce, 0);
    group.members.push(spawn(Step::Consume, ""));
    group.expect(numbers(0));
    wait_until("the first member's commit", || referee.committed() == Some(BATCH));

    group.members.push(spawn(Step::Consume, ""));
    wait_until("each member to have half of the partitions", || {
        group.read();
        referee.assignments() == Some(vec![PARTITIONS as usize / 2; 2])
    });
    send(Step::Produce, 1);
    assert_eq!(group.expect(numbers(1)).len(), 2, "both members read");
    wait_until("both members' commits", || referee.committed() == Some(2 * BATCH));

    if driver.can(Step::Abort) {
        send(Step::Abort, 2);
        wait_until("the aborted records to be in the log", || referee.written() >= Some(3 * BATCH));
    }
    if driver.can(Step::Commit) {
        send(Step::Commit, 3);
        group.expect(numbers(3));
    }

    drop(group);
    if driver.can(Step::Delete) {
        spawn(Step::Delete, "").finish();
        wait_until("the topic to go", || admin.partition_count(topic).is_none());
    }
}

/// More patient than the usual wait: a member's JVM can take 30 s to start on a busy machine.
#[track_caller]
pub fn wait_until(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + PATIENCE;
    while !holds() {
        assert!(Instant::now() < deadline, "waited {PATIENCE:?} for {what}");
        thread::sleep(Duration::from_millis(100));
    }
}

fn numbers(batch: usize) -> Range<usize> {
    batch * BATCH..(batch + 1) * BATCH
}

fn lines(numbers: Range<usize>) -> String {
    numbers.map(|number| format!("{number} {}\n", payload(number))).collect()
}

/// Never empty, since some clients would send that as null.
fn payload(number: usize) -> String {
    value(number) + "."
}

/// Checks that the members read just the records that are due, once each, intact and in order.
#[derive(Default)]
struct Group {
    members: Vec<Run>,
    due: BTreeSet<usize>,
    last_by_partition: BTreeMap<String, usize>,
    readers: BTreeSet<usize>,
}

impl Group {
    /// Returns the members that read any of these records.
    fn expect(&mut self, numbers: Range<usize>) -> BTreeSet<usize> {
        self.due.extend(numbers.clone());
        wait_until(&format!("records {numbers:?}"), || {
            self.read();
            self.due.is_empty()
        });
        std::mem::take(&mut self.readers)
    }

    fn read(&mut self) {
        for (index, member) in self.members.iter_mut().enumerate() {
            for line in member.new_lines() {
                let [partition, key, value] = line.split(' ').collect::<Vec<_>>()[..] else {
                    panic!("not a record: {line:.200}");
                };
                let number = key.parse().expect("a numbered record");
                assert!(self.due.remove(&number), "record {number} is repeated or was aborted");
                assert!(value == payload(number), "record {number} is damaged");
                let last = self.last_by_partition.insert(partition.to_owned(), number);
                assert!(last < Some(number), "record {number} came after {last:?}");
                self.readers.insert(index);
            }
        }
    }
}

/// Each answer is `None` while the cluster cannot give it.
struct Referee<'a> {
    consumer: Consumer,
    topic: &'a str,
}

impl Referee<'_> {
    /// The offsets that the topic has used, which count aborted records too.
    fn written(&self) -> Option<usize> {
        let ends =
            (0..PARTITIONS).map(|at| self.consumer.fetch_watermarks(self.topic, at, PROMPTLY));
        ends.map(|ends| Some(ends.ok()?.1 as usize)).sum()
    }

    fn committed(&self) -> Option<usize> {
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(self.topic, 0, PARTITIONS - 1);
        let committed = self.consumer.committed_offsets(partitions, PROMPTLY).ok()?;
        committed.elements().iter().map(|it| usize::try_from(it.offset().to_raw()?).ok()).sum()
    }

    /// How many partitions each member has, once the group is stable.
    fn assignments(&self) -> Option<Vec<usize>> {
        let list = self.consumer.fetch_group_list(Some(self.topic), PROMPTLY).ok()?;
        let group = list.groups().iter().find(|group| group.state() == "Stable")?;
        let count = |mut bytes: &[u8]| {
            let version = bytes.try_get_i16().ok()?;
            let topics = ConsumerProtocolAssignment::decode(&mut bytes, version).ok()?;
            Some(
                topics
                    .assigned_partitions
                    .iter()
                    .map(|topic| topic.partitions.len())
                    .sum::<usize>(),
            )
        };
        group.members().iter().map(|member| count(member.assignment()?)).collect()
    }
}
