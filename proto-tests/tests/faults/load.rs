//! A producer and a consumer of one topic, which keep going and note all that they are told.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use fastrand::Rng;
use proto_tests::clients::librdkafka::{Complaints, Consumer, PARTITIONS};
use proto_tests::wait::{PATIENCE, wait_for_count};
use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, KafkaResult};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use crate::checker::{Fate, Sighting, Violation, check, partition_of, without_resends};
use crate::controller::Controller;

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

pub struct Load {
    journal: Arc<Journal>,
    producing: Option<JoinHandle<()>>,
    consuming: Option<JoinHandle<()>>,
}

/// What one topic's clients share.
struct Journal {
    topic: String,
    kind: Kind,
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
    longest_delay: Duration,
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
        let (stop_producing, stop_consuming) = Default::default();
        let pages = Mutex::default();
        let journal =
            Arc::new(Journal { topic, kind, seed, pages, stop_producing, stop_consuming });
        let (writer, consumer) = (Writer::new(bootstrap, &journal), journal.consumer(bootstrap));
        let read = Arc::clone(&journal);
        Self {
            journal,
            producing: Some(thread::spawn(move || writer.run())),
            consuming: Some(thread::spawn(move || read.follow(&consumer))),
        }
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
        self.journal.stop_producing.store(true, Relaxed);
        self.producing.take().expect("it runs").join().expect("the producer finishes");
        self.wait_for(self.sent() - ROUND);
        self.journal.stop_consuming.store(true, Relaxed);
        self.consuming.take().expect("it runs").join().expect("the consumer finishes");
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
        if !(has_copy && self.kind == Kind::Idempotent && kafka.leaders_can_move()) {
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

    fn consumer(&self, bootstrap: &str) -> Consumer {
        let own = [
            ("group.id", &*self.topic),
            ("enable.auto.commit", "false"),
            ("isolation.level", "read_committed"),
            ("auto.offset.reset", "error"),
            ("fetch.wait.max.ms", "100"),
            ("check.crcs", "true"),
        ];
        let consumer: Consumer = config(bootstrap, &own).create_with_context(Complaints).unwrap();
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(&self.topic, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning).unwrap();
        consumer.assign(&partitions).unwrap();
        consumer
    }

    /// An error is no verdict: one that the consumer does not get over stops its progress.
    fn poll(&self, consumer: &Consumer, wait: Duration) -> Option<Sighting> {
        let record =
            consumer.poll(wait)?.inspect_err(|error| eprintln!("consumer: {error}")).ok()?;
        let number = usize::from_be_bytes(record.key().unwrap().try_into().expect("a whole key"));
        let is_intact = record.payload().unwrap_or_default() == self.value(number);
        Some(Sighting { partition: record.partition(), offset: record.offset(), number, is_intact })
    }

    fn follow(&self, consumer: &Consumer) {
        while !self.stop_consuming.load(Relaxed) {
            let Some(sighting) = self.poll(consumer, BETWEEN_BURSTS) else { continue };
            let mut pages = self.pages();
            let delay = pages.sent_at.get(sighting.number).map(Instant::elapsed);
            pages.longest_delay = pages.longest_delay.max(delay.unwrap_or_default());
            pages.reading.note(sighting);
        }
    }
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
        let producer = config.create_with_context(Receipts(Arc::clone(journal))).unwrap();
        Self { producer, journal: Arc::clone(journal) }
    }

    /// Ends with an acknowledged record in every partition, so that readers know where to stop.
    fn run(self) {
        let mut rng = Rng::with_seed(self.journal.seed);
        if self.journal.kind == Kind::Transactional {
            retry(|| self.producer.init_transactions(PATIENCE)).expect("find the coordinator");
            // However short the run, every partition has an aborted record to hide.
            self.burst(ROUND, false);
        }
        while !self.journal.stop_producing.load(Relaxed) {
            self.burst(rng.usize(1..20), rng.u8(..4) > 0);
            thread::sleep(BETWEEN_BURSTS);
        }
        self.burst(ROUND, true);
        self.producer.flush(PATIENCE).expect("deliver the last records");
    }

    fn burst(&self, count: usize, is_to_commit: bool) {
        if self.journal.kind == Kind::Idempotent {
            return (0..count).for_each(|_| self.send().expect("queue a record"));
        }
        let first = self.journal.pages().fates.len();
        self.producer.begin_transaction().expect("begin a transaction");
        // Records that are aborted unsent would prove nothing.
        let is_committed = (0..count).all(|_| self.send().is_ok())
            && retry(|| self.producer.flush(PATIENCE)).is_ok()
            && is_to_commit
            && retry(|| self.producer.commit_transaction(PATIENCE)).is_ok();
        if !is_committed {
            retry(|| self.producer.abort_transaction(PATIENCE)).expect("abort a transaction");
        }
        let fate = if is_committed { Fate::Acknowledged } else { Fate::Aborted };
        self.journal.pages().fates[first..].fill(fate);
    }

    fn send(&self) -> KafkaResult<()> {
        let mut pages = self.journal.pages();
        let number = pages.fates.len();
        pages.fates.push(Fate::Unanswered);
        pages.sent_at.push(Instant::now());
        drop(pages);
        let (key, value) = (number.to_be_bytes(), self.journal.value(number));
        let record = BaseRecord::with_opaque_to(&self.journal.topic, number);
        let record = record.key(&key).payload(&value).partition(partition_of(number));
        self.producer.send(record).map_err(|(error, _)| error)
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
