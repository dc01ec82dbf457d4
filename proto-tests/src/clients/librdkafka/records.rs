//! Numbered records. A record's number decides its partition and every byte of it.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use rdkafka::consumer::Consumer as _;
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::producer::{
    BaseRecord, DeliveryResult, Producer as _, ProducerContext, ThreadedProducer,
};
use rdkafka::{ClientConfig, ClientContext, Message};

use super::{Complaints, Consumer};
use crate::wait::{PATIENCE, wait_for_count};

pub const PARTITIONS: i32 = 6;
const STRIDE: usize = PARTITIONS as usize;

/// Mostly small, and now and then too large for one read, so that weir has to stream.
pub fn value(number: usize) -> String {
    let repeats = if number % 199 == 100 { 50_000 } else { number % 150 };
    format!("{number},").repeat(repeats)
}

/// Writes records 0, 1, 2 and so on to a topic.
pub struct Writer {
    producer: ThreadedProducer<Deliveries>,
    topic: String,
    sent: usize,
}

impl Writer {
    pub(super) fn new(config: &ClientConfig, topic: &str) -> Self {
        let producer = config.create_with_context(Deliveries::default()).expect("make a producer");
        Self { producer, topic: topic.to_owned(), sent: 0 }
    }

    /// Queues the next `count` records.
    pub fn send(&mut self, count: usize) {
        for number in self.sent..self.sent + count {
            let (key, value) = (number.to_string(), value(number));
            let record = BaseRecord::to(&self.topic).key(&key).payload(&value);
            let record = record.partition((number % STRIDE) as i32);
            self.producer.send(record).map_err(|(error, _)| error).expect("queue a record");
        }
        self.sent += count;
    }

    /// Sends the next `count` records, and waits until all so far have been delivered.
    #[track_caller]
    pub fn write(&mut self, count: usize) {
        self.send(count);
        self.flush();
    }

    #[track_caller]
    pub fn flush(&self) {
        wait_for_count("deliveries", self.sent, || self.delivered());
    }

    /// Makes the numbers of the last `count` records available again, as after an abort.
    pub fn rewind(&mut self, count: usize) {
        self.sent -= count;
        self.producer.context().succeeded.fetch_sub(count, Ordering::Relaxed);
    }

    pub fn sent(&self) -> usize {
        self.sent
    }

    /// Panics if any delivery has failed.
    #[track_caller]
    pub fn delivered(&self) -> usize {
        let deliveries = self.producer.context();
        assert_eq!(deliveries.first_failure.get(), None, "a record was not delivered");
        deliveries.succeeded.load(Ordering::Relaxed)
    }

    pub fn first_failure(&self) -> Option<KafkaError> {
        self.producer.context().first_failure.get().cloned()
    }

    pub fn producer(&self) -> &ThreadedProducer<Deliveries> {
        &self.producer
    }
}

#[derive(Default)]
pub struct Deliveries {
    succeeded: AtomicUsize,
    first_failure: OnceLock<KafkaError>,
}

impl ClientContext for Deliveries {
    fn error(&self, error: KafkaError, reason: &str) {
        Complaints.error(error, reason);
    }
}

impl ProducerContext for Deliveries {
    type DeliveryOpaque = ();

    fn delivery(&self, result: &DeliveryResult<'_>, (): ()) {
        match result {
            Ok(_) => _ = self.succeeded.fetch_add(1, Ordering::Relaxed),
            Err((error, _)) => _ = self.first_failure.set(error.clone()),
        }
    }
}

/// Checks that numbered records arrive once each, intact and in order.
#[derive(Default)]
pub struct Ledger {
    read_by_partition: [usize; STRIDE],
}

impl Ledger {
    pub fn count(&self) -> usize {
        self.read_by_partition.iter().sum()
    }

    /// Checks whatever the consumer has ready.
    #[track_caller]
    pub fn poll(&mut self, consumer: &Consumer) {
        use RDKafkaErrorCode::{AllBrokersDown, Authentication, BrokerTransportFailure};
        while let Some(polled) = consumer.poll(Duration::from_millis(1)) {
            match polled {
                Ok(record) => self.accept(&record),
                // The consumer reconnects by itself. It blames a close during a login on the login.
                Err(KafkaError::MessageConsumption(
                    AllBrokersDown | Authentication | BrokerTransportFailure,
                )) => {}
                Err(error) => panic!("the consumer failed: {error}"),
            }
        }
    }

    #[track_caller]
    pub fn read_until(&mut self, total: usize, consumers: &[&Consumer]) {
        wait_for_count("records", total, || {
            consumers.iter().for_each(|consumer| self.poll(consumer));
            self.count()
        });
        assert_eq!(self.count(), total, "the number of records read");
    }

    /// Also checks that no duplicate follows. Not for topics with transactions, whose markers
    /// take up offsets too.
    #[track_caller]
    pub fn read_to_end(&mut self, total: usize, topic: &str, consumer: &Consumer) {
        self.read_until(total, &[consumer]);
        for (partition, &read) in (0..).zip(&self.read_by_partition) {
            let watermarks = consumer.fetch_watermarks(topic, partition, PATIENCE);
            assert_eq!(watermarks, Ok((0, read as i64)), "the extent of {topic}-{partition}");
        }
    }

    #[track_caller]
    fn accept(&mut self, record: &impl Message) {
        let partition = record.partition() as usize;
        let number = self.read_by_partition[partition] * STRIDE + partition;
        let place = format!("{}-{partition} offset {}", record.topic(), record.offset());
        assert_eq!(record.key_view(), Some(Ok(&*number.to_string())), "the key at {place}");
        let is_intact = record.payload().unwrap_or_default() == value(number).as_bytes();
        assert!(is_intact, "the value at {place} is damaged");
        self.read_by_partition[partition] += 1;
    }
}

#[cfg(test)]
mod tests {
    use rdkafka::Timestamp;
    use rdkafka::message::OwnedMessage;

    use super::*;

    fn read(records: &[(usize, String)]) {
        let mut ledger = Ledger::default();
        for (number, value) in records {
            let (key, value) = (Some(number.to_string().into()), Some(value.clone().into()));
            let time = Timestamp::NotAvailable;
            ledger.accept(&OwnedMessage::new(value, key, "t".into(), time, 1, 0, None));
        }
    }

    #[test]
    #[should_panic(expected = "the key at")]
    fn a_lost_record_is_caught() {
        read(&[(1, value(1)), (13, value(13))]);
    }

    #[test]
    #[should_panic(expected = "the key at")]
    fn a_repeated_record_is_caught() {
        read(&[(1, value(1)), (1, value(1))]);
    }

    #[test]
    #[should_panic(expected = "is damaged")]
    fn a_damaged_record_is_caught() {
        read(&[(1, value(1)), (7, value(7).replacen('7', "8", 1))]);
    }
}
