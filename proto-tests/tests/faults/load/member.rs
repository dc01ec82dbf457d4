//! A member of a consumer group, on librdkafka. `LoadMember.java` does the same.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use proto_tests::clients::librdkafka::Complaints;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer, ConsumerContext, Rebalance};
use rdkafka::error::KafkaError;
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use super::{BETWEEN_BURSTS, Journal, Kind};

const BETWEEN_COMMITS: Duration = Duration::from_millis(500);
/// The second member stays this long after its first record, leaves, and joins again.
const STAY: Duration = Duration::from_secs(2);

struct Member {
    index: usize,
    journal: Arc<Journal>,
    /// The next offset of each partition that has been read since the last commit.
    uncommitted: Mutex<BTreeMap<i32, i64>>,
}

pub fn run(index: usize, bootstrap: &str, journal: &Arc<Journal>) {
    let mut config = journal.consumer_config(bootstrap);
    config.set("auto.offset.reset", "earliest");
    match journal.kind {
        Kind::Idempotent => config
            .set("session.timeout.ms", "6000")
            .set("heartbeat.interval.ms", "200")
            .set("max.poll.interval.ms", "10000"),
        Kind::Transactional => config.set("group.protocol", "consumer"),
    };
    let member = Member { index, journal: Arc::clone(journal), uncommitted: Mutex::default() };
    let consumer: BaseConsumer<Member> = config.create_with_context(member).unwrap();
    consumer.subscribe(&[&journal.topic]).unwrap();

    let (mut last_commit, mut first_record) = (Instant::now(), None);
    while !journal.stop_consuming.load(Relaxed) {
        if let Some(sighting) = journal.poll(&consumer, BETWEEN_BURSTS) {
            journal.pages().note_for_member(index, sighting);
            let mut uncommitted = consumer.context().uncommitted.lock().unwrap();
            uncommitted.insert(sighting.partition, sighting.offset + 1);
            first_record.get_or_insert_with(Instant::now);
        }
        if last_commit.elapsed() > BETWEEN_COMMITS {
            commit(&consumer);
            last_commit = Instant::now();
        }
        if first_record.take_if(|first| index > 0 && first.elapsed() > STAY).is_some() {
            consumer.unsubscribe();
            while consumer.assignment().unwrap().count() > 0 {
                let sighting = journal.poll(&consumer, BETWEEN_BURSTS);
                sighting.into_iter().for_each(|each| journal.pages().note_for_member(index, each));
            }
            consumer.subscribe(&[&journal.topic]).unwrap();
        }
    }
}

fn commit(consumer: &BaseConsumer<Member>) {
    let Member { journal, uncommitted, .. } = &**consumer.context();
    let offsets = std::mem::take(&mut *uncommitted.lock().unwrap());
    let mut list = TopicPartitionList::new();
    for (&partition, &offset) in &offsets {
        list.add_partition_offset(&journal.topic, partition, Offset::Offset(offset)).unwrap();
    }
    if !offsets.is_empty() && consumer.commit(&list, CommitMode::Sync).is_ok() {
        let group = &mut journal.pages().group;
        offsets
            .into_iter()
            .for_each(|(partition, offset)| group.commit(partition as usize, offset));
    }
}

impl ClientContext for Member {
    fn error(&self, error: KafkaError, reason: &str) {
        Complaints.error(error, reason);
    }
}

impl ConsumerContext for Member {
    fn pre_rebalance(&self, _: &BaseConsumer<Self>, rebalance: &Rebalance<'_>) {
        self.uncommitted.lock().unwrap().clear();
        if let Rebalance::Assign(partitions) = rebalance {
            for each in partitions.elements() {
                self.journal.pages().group.assign(self.index, each.partition() as usize);
            }
        }
    }
}
