//! A producer and the consumers of one topic, which keep going and note all that they are told.

mod group;
mod java;
mod member;

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;
use proto_tests::clients::librdkafka::{Complaints, Consumer, PARTITIONS};
use proto_tests::wait::{PATIENCE, wait_for_count, wait_until};
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use self::group::{Group, MEMBERS};
use self::java::Java;
use crate::checker::{Fate, Sighting, Violation, check, partition_of, without_resends};
use crate::controller::Controller;
use crate::security::CA;

const BETWEEN_BURSTS: Duration = Duration::from_millis(100);
const ROUND: usize = PARTITIONS as usize;

/// The clients give up on a silent broker, and try again, sooner than by default.
const TIMEOUTS: [(&str, &str); 4] = [
    ("socket.timeout.ms", "5000"),
    ("socket.connection.setup.timeout.ms", "5000"),
    ("reconnect.backoff.max.ms", "1000"),
    ("topic.metadata.refresh.interval.ms", "3000"),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Idempotent,
    /// A quarter of the transactions are written and then aborted.
    Transactional,
}

/// In a group, one member stays and the other keeps leaving and joining. The idempotent producer's
/// group speaks the classic protocol, and the transactional one's speaks that of KIP-848.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Clients {
    /// With one consumer, which joins no group.
    Librdkafka,
    LibrdkafkaGroup,
    /// With a group.
    JavaOverTls,
}

pub struct Load {
    journal: Arc<Journal>,
    producing: Option<JoinHandle<()>>,
    consuming: Vec<JoinHandle<()>>,
}

/// What one topic's clients share.
struct Journal {
    topic: String,
    kind: Kind,
    clients: Clients,
    seed: u64,
    pages: Mutex<Pages>,
    stop_producing: AtomicBool,
    stop_consuming: AtomicBool,
}

#[derive(Default)]
struct Pages {
    /// These two are indexed by number.
    fates: Vec<Fate>,
    sent_at: Vec<Instant>,
    reading: Reading,
    group: Group,
    longest_delay: Duration,
}

impl Pages {
    fn note(&mut self, sighting: Sighting) {
        let delay = self.sent_at.get(sighting.number).map(Instant::elapsed);
        self.longest_delay = self.longest_delay.max(delay.unwrap_or_default());
        self.reading.note(sighting);
    }

    fn note_for_member(&mut self, member: usize, sighting: Sighting) {
        if let Some(sighting) = self.group.read(member, sighting) {
            self.note(sighting);
        }
    }
}

#[derive(Default)]
struct Reading {
    sightings: Vec<Sighting>,
    /// By partition, one more than the highest number read.
    reached: [usize; ROUND],
}

impl Reading {
    fn note(&mut self, sighting: Sighting) {
        let reached = &mut self.reached[sighting.partition as usize];
        *reached = (*reached).max(sighting.number + 1);
        self.sightings.push(sighting);
    }

    /// How far the partition that is furthest behind has got.
    fn progress(&self) -> usize {
        self.reached.into_iter().min().unwrap_or(0)
    }
}

impl Load {
    pub fn start(bootstrap: &str, topic: String, kind: Kind, seed: u64) -> Self {
        Self::of(Clients::Librdkafka, bootstrap, topic, kind, seed)
    }

    pub fn of(clients: Clients, bootstrap: &str, topic: String, kind: Kind, seed: u64) -> Self {
        let (stop_producing, stop_consuming) = Default::default();
        let pages = Mutex::default();
        let journal =
            Arc::new(Journal { topic, kind, clients, seed, pages, stop_producing, stop_consuming });
        let spawn = |work: fn(usize, &str, &Arc<Journal>), index| {
            let (bootstrap, journal) = (bootstrap.to_owned(), Arc::clone(&journal));
            thread::spawn(move || work(index, &bootstrap, &journal))
        };
        let write = || spawn(|_, to, journal| journal.produce(&Writer::new(to, journal)), 0);
        let (producing, consuming) = match clients {
            Clients::Librdkafka => (write(), vec![spawn(|_, to, journal| journal.follow(to), 0)]),
            Clients::LibrdkafkaGroup => {
                (write(), (0..MEMBERS).map(|index| spawn(member::run, index)).collect())
            }
            Clients::JavaOverTls => {
                let (java, following) = Java::start(bootstrap, &CA.file, &journal);
                let journal = Arc::clone(&journal);
                (thread::spawn(move || journal.produce(&java)), vec![following])
            }
        };
        Self { journal, producing: Some(producing), consuming }
    }

    pub fn topic(&self) -> &str {
        &self.journal.topic
    }

    pub fn sent(&self) -> usize {
        self.journal.pages().fates.len()
    }

    pub fn count(&self, fate: Fate) -> usize {
        self.journal.pages().fates.iter().filter(|&&each| each == fate).count()
    }

    /// Waits until every partition has given the consumer record `number` or a later one.
    #[track_caller]
    pub fn wait_for(&self, number: usize) {
        wait_for_count(self.topic(), number + 1, || self.journal.pages().reading.progress());
    }

    /// The longest that a record took from producer to consumer, since this was last asked.
    pub fn take_longest_delay(&self) -> Duration {
        std::mem::take(&mut self.journal.pages().longest_delay)
    }

    /// Stops the clients, and checks what the consumer read while they ran.
    pub fn finish(&mut self, direct: &str) -> Result<(), Violation> {
        if self.journal.clients != Clients::Librdkafka {
            wait_until("the group to share and commit", || self.journal.pages().group.has_worked());
        }
        self.journal.stop_producing.store(true, Relaxed);
        self.producing.take().expect("it runs").join().expect("the producer finishes");
        self.wait_for(self.sent() - ROUND);
        self.journal.stop_consuming.store(true, Relaxed);
        self.consuming.drain(..).for_each(|each| each.join().expect("the consumer finishes"));
        let sightings = self.journal.pages().reading.sightings.clone();
        self.journal.judge(&sightings, direct)
    }

    /// After [`Load::finish`], checks what a new consumer finds in the topic.
    pub fn audit(&self, direct: &str) -> Result<(), Violation> {
        let (consumer, mut reading) = (self.journal.consumer(direct), Reading::default());
        wait_for_count("records to audit", self.sent() - ROUND + 1, || {
            while let Some(sighting) = self.journal.poll(&consumer, Duration::from_millis(5)) {
                reading.note(sighting);
            }
            reading.progress()
        });
        self.journal.judge(&reading.sightings, direct)
    }
}

impl Drop for Load {
    fn drop(&mut self) {
        self.journal.stop_producing.store(true, Relaxed);
        self.journal.stop_consuming.store(true, Relaxed);
    }
}

impl Journal {
    fn pages(&self) -> MutexGuard<'_, Pages> {
        self.pages.lock().unwrap()
    }

    fn judge(&self, sightings: &[Sighting], direct: &str) -> Result<(), Violation> {
        let (verdict, kafka) = (check(&self.pages().fates, sightings), Controller::at(direct));
        let has_copy = matches!(verdict, Err(Violation::StoredTwice(_)));
        let may_resend = self.kind == Kind::Idempotent && self.clients != Clients::JavaOverTls;
        if !(has_copy && may_resend && kafka.leaders_can_move()) {
            return verdict;
        }
        let epochs = Vec::from_iter((0..PARTITIONS).map(|index| kafka.epochs(&self.topic, index)));
        let kept = without_resends(sightings, |each| epochs[each.partition as usize][&each.offset]);
        let resent = sightings.len() - kept.len();
        println!("{}: the client stored {resent} records again under a new epoch", self.topic);
        check(&self.pages().fates, &kept)
    }

    /// One in a hundred is large enough for weir to splice, and larger than each tiny limit.
    fn value(&self, number: usize) -> Vec<u8> {
        let mut rng = Rng::with_seed(self.seed << 32 | number as u64);
        let length =
            if rng.u8(..100) == 0 { rng.usize(200_000..300_000) } else { rng.usize(..2000) };
        let mut value = vec![0; length];
        rng.fill(&mut value);
        value
    }

    fn next_number(&self) -> usize {
        let mut pages = self.pages();
        pages.fates.push(Fate::Unanswered);
        pages.sent_at.push(Instant::now());
        pages.fates.len() - 1
    }

    /// Ends with an acknowledged record in every partition, so that readers know where to stop.
    fn produce(&self, producer: &impl Producer) {
        let burst = |count, is_to_commit| {
            let first = self.pages().fates.len();
            let is_committed = producer.burst(count, is_to_commit);
            if self.kind == Kind::Transactional {
                let fate = if is_committed { Fate::Acknowledged } else { Fate::Aborted };
                self.pages().fates[first..].fill(fate);
            }
        };
        let mut rng = Rng::with_seed(self.seed);
        if self.kind == Kind::Transactional {
            // However short the run, every partition has an aborted record to hide.
            burst(ROUND, false);
        }
        while !self.stop_producing.load(Relaxed) {
            burst(rng.usize(1..20), rng.u8(..4) > 0);
            thread::sleep(BETWEEN_BURSTS);
        }
        burst(ROUND, true);
        producer.flush();
    }

    fn consumer_config(&self, bootstrap: &str) -> ClientConfig {
        let own = [
            ("group.id", &*self.topic),
            ("enable.auto.commit", "false"),
            ("isolation.level", "read_committed"),
            ("auto.offset.reset", "error"),
            ("fetch.wait.max.ms", "100"),
            ("check.crcs", "true"),
        ];
        config(bootstrap, &own)
    }

    fn consumer(&self, bootstrap: &str) -> Consumer {
        let consumer: Consumer =
            self.consumer_config(bootstrap).create_with_context(Complaints).unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.topic, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        consumer
    }

    /// An error is no verdict: one that the consumer does not get over stops its progress.
    fn poll(
        &self,
        consumer: &BaseConsumer<impl ConsumerContext>,
        wait: Duration,
    ) -> Option<Sighting> {
        let record =
            consumer.poll(wait)?.inspect_err(|error| eprintln!("consumer: {error}")).ok()?;
        let (key, value) = (record.key().unwrap(), record.payload().unwrap_or_default());
        Some(self.sighting(record.partition(), record.offset(), key, value))
    }

    fn sighting(&self, partition: i32, offset: i64, key: &[u8], value: &[u8]) -> Sighting {
        let number = usize::from_be_bytes(key.try_into().expect("a whole key"));
        Sighting { partition, offset, number, is_intact: value == self.value(number) }
    }

    fn follow(&self, bootstrap: &str) {
        let consumer = self.consumer(bootstrap);
        while !self.stop_consuming.load(Relaxed) {
            if let Some(sighting) = self.poll(&consumer, BETWEEN_BURSTS) {
                self.pages().note(sighting);
            }
        }
    }
}

trait Producer {
    /// Sends the next `count` records. Returns whether they were a transaction that was committed.
    fn burst(&self, count: usize, is_to_commit: bool) -> bool;
    fn flush(&self);
}

struct Writer {
    producer: ThreadedProducer<Receipts>,
    journal: Arc<Journal>,
}

impl Writer {
    fn new(bootstrap: &str, journal: &Arc<Journal>) -> Self {
        let mut config = config(bootstrap, &[("enable.idempotence", "true")]);
        if journal.kind == Kind::Transactional {
            config.set("transactional.id", &journal.topic).set("transaction.timeout.ms", "120000");
        }
        let producer: ThreadedProducer<_> =
            config.create_with_context(Receipts(Arc::clone(journal))).unwrap();
        if journal.kind == Kind::Transactional {
            retry(|| producer.init_transactions(PATIENCE)).expect("find the coordinator");
        }
        Self { producer, journal: Arc::clone(journal) }
    }

    fn send(&self) -> KafkaResult<()> {
        let number = self.journal.next_number();
        let (key, value) = (number.to_be_bytes(), self.journal.value(number));
        let record = BaseRecord::with_opaque_to(&self.journal.topic, number);
        let record = record.key(&key).payload(&value).partition(partition_of(number));
        self.producer.send(record).map_err(|(error, _)| error)
    }
}

impl Producer for Writer {
    fn burst(&self, count: usize, is_to_commit: bool) -> bool {
        if self.journal.kind == Kind::Idempotent {
            (0..count).for_each(|_| self.send().expect("queue a record"));
            return false;
        }
        self.producer.begin_transaction().expect("begin a transaction");
        // Records that are aborted unsent would prove nothing.
        let is_committed = (0..count).all(|_| self.send().is_ok())
            && retry(|| self.producer.flush(PATIENCE)).is_ok()
            && is_to_commit
            && retry(|| self.producer.commit_transaction(PATIENCE)).is_ok();
        if !is_committed {
            retry(|| self.producer.abort_transaction(PATIENCE)).expect("abort a transaction");
        }
        is_committed
    }

    fn flush(&self) {
        self.producer.flush(PATIENCE).expect("deliver the last records");
    }
}

struct Receipts(Arc<Journal>);

impl ClientContext for Receipts {
    fn error(&self, error: KafkaError, reason: &str) {
        Complaints.error(error, reason);
    }
}

impl ProducerContext for Receipts {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, number: usize) {
        if result.is_ok() && self.0.kind == Kind::Idempotent {
            self.0.pages().fates[number] = Fate::Acknowledged;
        }
    }
}

/// Fails only if the transaction must be aborted. Any other outcome would leave it in doubt.
fn retry(call: impl Fn() -> KafkaResult<()>) -> KafkaResult<()> {
    for _ in 0..4 {
        match call() {
            Ok(()) => return Ok(()),
            Err(KafkaError::Transaction(error)) if error.txn_requires_abort() => {
                return Err(KafkaError::Transaction(error));
            }
            Err(error) => eprintln!("producer: {error}"),
        }
    }
    panic!("a step of a transaction keeps failing");
}

fn config(bootstrap: &str, own: &[(&str, &str)]) -> ClientConfig {
    let common = [("bootstrap.servers", bootstrap)];
    let all = [&common[..], &TIMEOUTS, own].concat();
    all.into_iter().map(|(key, value)| (key.to_owned(), value.to_owned())).collect()
}
