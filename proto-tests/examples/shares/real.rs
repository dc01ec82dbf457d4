//! librdkafka producers with acks=all, whose every record is read back.

use std::collections::HashMap;
use std::sync::LazyLock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bytes::Buf;
use proto_tests::clients::librdkafka::{Librdkafka, PARTITIONS};
use proto_tests::wait::PATIENCE;
use proto_tests::wire::samples::KIB;
use rdkafka::consumer::Consumer as _;
use rdkafka::error::KafkaResult;
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use crate::load::{Exchange, Job, POLITE_BYTES, POLITE_PARTITION};
use crate::raw::flood_partitions;

/// Each has one connection to a broker.
const FLOOD_PRODUCERS: usize = 32;
const FLOOD_RECORD_BYTES: usize = 16 * KIB;
/// A flooding application keeps this many records undelivered: 2 MiB.
const FLOOD_BACKLOG: usize = 128;
const POLITE_PAUSE: Duration = Duration::from_millis(5);
const POLITE_WRITER: u32 = u32::MAX;

pub fn flood(job: &Job) -> Result<Vec<Exchange>> {
    thread::scope(|scope| {
        let partitions = flood_partitions().cycle().take(FLOOD_PRODUCERS);
        let producers = (0..).zip(partitions).map(|(id, partition)| {
            scope.spawn(move || {
                let mut writer = Writer::new(job, id, partition)?;
                while Instant::now() < job.until {
                    writer.send()?;
                    writer.wait_until_undelivered(FLOOD_BACKLOG)?;
                }
                writer.finish()
            })
        });
        let producers: Vec<_> = producers.collect();
        let results = producers.into_iter().map(|thread| thread.join().expect("no panic"));
        Ok(results.collect::<Result<Vec<_>>>()?.concat())
    })
}

pub fn polite(job: &Job) -> Result<Vec<Exchange>> {
    let mut writer = Writer::new(job, POLITE_WRITER, POLITE_PARTITION)?;
    while Instant::now() < job.until {
        writer.send()?;
        writer.wait_until_undelivered(0)?;
        thread::sleep(POLITE_PAUSE);
    }
    writer.finish()
}

/// Checks that the topic holds `delivered` records: each once, intact, and in its writer's order.
pub fn check(bootstrap: &str, topic: &str, delivered: usize) -> Result<()> {
    let settings = [("fetch.queue.backoff.ms", "1"), ("fetch.wait.max.ms", "5")];
    let reader = Librdkafka::new(bootstrap).consumer(topic, &settings);
    let (mut partitions, mut stored) = (TopicPartitionList::new(), 0);
    for partition in 0..PARTITIONS {
        partitions.add_partition_offset(topic, partition, Offset::Offset(0))?;
        stored += reader.fetch_watermarks(topic, partition, PATIENCE)?.1 as usize;
    }
    ensure!(stored == delivered, "{delivered} records were delivered, and {stored} are stored");
    reader.assign(&partitions)?;

    let mut next_numbers = HashMap::new();
    for _ in 0..delivered {
        let record = reader.poll(PATIENCE).context("a record is missing")??;
        let mut key = record.key().context("a record has no key")?;
        let (writer, number) = (key.try_get_u32()?, key.try_get_u32()?);
        let next = next_numbers.entry(writer).or_insert(0);
        ensure!(number == *next, "writer {writer}'s record {number} came in place of {next}");
        let is_intact = record.payload() == Some(value(writer, number));
        ensure!(is_intact, "writer {writer}'s record {number} is damaged");
        *next += 1;
    }
    Ok(())
}

/// A stretch of random bytes that differs from one record to the next.
fn value(writer: u32, number: u32) -> &'static [u8] {
    const STARTS: usize = 65_521;
    static NOISE: LazyLock<Vec<u8>> =
        LazyLock::new(|| (0..STARTS + FLOOD_RECORD_BYTES).map(|_| fastrand::u8(..)).collect());
    let bytes = if writer == POLITE_WRITER { POLITE_BYTES } else { FLOOD_RECORD_BYTES };
    &NOISE[(writer as usize * 4099 + number as usize) % STARTS..][..bytes]
}

/// Writes numbered records to one partition.
struct Writer<'a> {
    producer: ThreadedProducer<Reports>,
    reports: Receiver<KafkaResult<Exchange>>,
    topic: &'a str,
    partition: i32,
    id: u32,
    sent: u32,
    delivered: Vec<Exchange>,
}

impl<'a> Writer<'a> {
    fn new(job: &'a Job, id: u32, partition: i32) -> Result<Self> {
        let (sender, reports) = channel();
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", job.bootstrap.to_string()).set("client.id", &job.client_id);
        // The flood keeps librdkafka's defaults. With idempotence, each producer's thread would spin
        // while it awaits a reply, and starve the broker of CPU.
        if id == POLITE_WRITER {
            config.set("enable.idempotence", "true").set("linger.ms", "0");
        }
        let producer: ThreadedProducer<_> = config.create_with_context(Reports(sender))?;
        // Without metadata, the first request for a producer id waits for a timer.
        producer.client().fetch_metadata(Some(&job.topic), PATIENCE)?;
        Ok(Self { producer, reports, topic: &job.topic, partition, id, sent: 0, delivered: vec![] })
    }

    fn send(&mut self) -> Result<()> {
        let key = [self.id.to_be_bytes(), self.sent.to_be_bytes()].concat();
        let record = BaseRecord::with_opaque_to(self.topic, Box::new(Instant::now()));
        let record = record.partition(self.partition).key(&key).payload(value(self.id, self.sent));
        self.producer.send(record).map_err(|(error, _)| error)?;
        self.sent += 1;
        Ok(())
    }

    fn wait_until_undelivered(&mut self, most: usize) -> Result<()> {
        while self.sent as usize - self.delivered.len() > most {
            let report = self.reports.recv_timeout(PATIENCE).context("no delivery came")?;
            self.delivered.push(report?);
        }
        Ok(())
    }

    fn finish(mut self) -> Result<Vec<Exchange>> {
        self.wait_until_undelivered(0)?;
        Ok(self.delivered)
    }
}

struct Reports(Sender<KafkaResult<Exchange>>);

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = Box<Instant>;

    fn delivery(&self, result: &DeliveryResult<'_>, sent: Box<Instant>) {
        // Nobody receives once the writer has failed.
        let _ = self.0.send(match result {
            Ok(record) => Ok(Exchange::ending_now(*sent, record.payload_len())),
            Err((error, _)) => Err(error.clone()),
        });
    }
}
