//! librdkafka, through the rdkafka crate.

mod admin;
mod records;
pub mod scenarios;

use std::fmt::Display;

use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::KafkaError;
use rdkafka::{ClientConfig, ClientContext, Offset, TopicPartitionList};

pub use self::admin::Admin;
pub use self::records::{Ledger, PARTITIONS, Writer, value};

pub type Consumer = BaseConsumer<Complaints>;
pub type Properties<'a> = &'a [(&'a str, &'a str)];

/// Makes clients that share a bootstrap address and other properties.
pub struct Librdkafka {
    common: ClientConfig,
}

impl Librdkafka {
    pub fn new(bootstrap: impl Display) -> Self {
        Self { common: ClientConfig::new() }.set("bootstrap.servers", bootstrap)
    }

    pub fn set(mut self, key: &str, value: impl Display) -> Self {
        self.common.set(key, value.to_string());
        self
    }

    pub fn admin(&self) -> Admin {
        Admin::new(&self.common)
    }

    pub fn writer(&self, topic: &str, extra: Properties) -> Writer {
        Writer::new(&self.config(&[extra]), topic)
    }

    pub fn consumer(&self, group: &str, extra: Properties) -> Consumer {
        let defaults = [
            ("group.id", group),
            ("auto.offset.reset", "earliest"),
            ("enable.auto.commit", "false"),
            ("fetch.wait.max.ms", "100"),
            ("check.crcs", "true"),
        ];
        self.config(&[&defaults, extra]).create_with_context(Complaints).expect("make a consumer")
    }

    /// A consumer of the whole topic. It joins no group, and sees only committed records.
    pub fn reader(&self, topic: &str) -> Consumer {
        let reader = self.consumer(topic, &[("isolation.level", "read_committed")]);
        let mut partitions = TopicPartitionList::new();
        partitions.add_partition_range(topic, 0, PARTITIONS - 1);
        partitions.set_all_offsets(Offset::Beginning).expect("a valid offset");
        reader.assign(&partitions).expect("assign partitions");
        reader
    }

    fn config(&self, layers: &[Properties]) -> ClientConfig {
        let mut config = self.common.clone();
        for &(key, value) in layers.iter().copied().flatten() {
            config.set(key, value);
        }
        config
    }
}

/// Prints the errors that a client recovers from by itself. They explain a test that fails later.
pub struct Complaints;

impl ClientContext for Complaints {
    fn error(&self, _: KafkaError, reason: &str) {
        eprintln!("librdkafka: {reason}");
    }
}

impl ConsumerContext for Complaints {}
