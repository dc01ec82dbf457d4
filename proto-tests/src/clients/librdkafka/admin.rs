//! librdkafka's admin client, made blocking.

use std::fmt::Debug;
use std::time::Duration;

use rdkafka::admin::{
    AdminClient, AdminOptions, AlterConfig, NewPartitions, NewTopic, ResourceSpecifier,
    TopicReplication,
};
use rdkafka::error::KafkaResult;
use rdkafka::metadata::Metadata;
use rdkafka::{ClientConfig, Offset, TopicPartitionList};

use super::{Complaints, PARTITIONS};
use crate::wait::{PATIENCE, wait_until};

pub struct Admin {
    client: AdminClient<Complaints>,
    options: AdminOptions,
}

impl Admin {
    pub(super) fn new(config: &ClientConfig) -> Self {
        Self {
            client: config.create_with_context(Complaints).expect("make an admin client"),
            options: AdminOptions::new().operation_timeout(Some(PATIENCE)),
        }
    }

    /// Returns once every leader serves: acks=0 records that arrive sooner are dropped.
    pub fn create_topic(&self, topic: &str) {
        let replicas = self.metadata().brokers().len().min(3) as i32;
        let new = NewTopic::new(topic, PARTITIONS, TopicReplication::Fixed(replicas));
        only(self.client.create_topics([&new], &self.options));
        self.wait_for_leaders(topic, PARTITIONS);
    }

    /// Brokers learn of a change one by one, and librdkafka may cache a late broker's denial for
    /// minutes. So each try begins with fresh metadata.
    pub fn wait_for_leaders(&self, topic: &str, partitions: i32) {
        let (client, limit) = (self.client.inner(), Duration::from_secs(2));
        for partition in 0..partitions {
            wait_until("the partition's leader to serve", || {
                client.fetch_metadata(Some(topic), limit).is_ok()
                    && client.fetch_watermarks(topic, partition, limit).is_ok()
            });
        }
    }

    pub fn delete_topic(&self, topic: &str) {
        only(self.client.delete_topics(&[topic], &self.options));
    }

    pub fn grow_topic(&self, topic: &str, partitions: i32) {
        let more = NewPartitions::new(topic, partitions as usize);
        only(self.client.create_partitions([&more], &self.options));
        self.wait_for_leaders(topic, partitions);
    }

    /// Deletes the records before `offset`, and returns where the partition now starts.
    pub fn delete_records(&self, topic: &str, partition: i32, offset: i64) -> Offset {
        let mut request = TopicPartitionList::new();
        request.add_partition_offset(topic, partition, Offset::Offset(offset)).expect("an offset");
        let reply = block_on(self.client.delete_records(&request, &self.options));
        reply.find_partition(topic, partition).expect("the partition is in the reply").offset()
    }

    pub fn set(&self, resource: ResourceSpecifier, key: &str, value: &str) {
        let change = AlterConfig::new(resource).set(key, value);
        only(self.client.alter_configs([&change], &self.options));
    }

    pub fn setting(&self, resource: ResourceSpecifier, key: &str) -> Option<String> {
        only(self.client.describe_configs([&resource], &self.options)).get(key)?.value.clone()
    }

    pub fn metadata(&self) -> Metadata {
        self.client.inner().fetch_metadata(None, PATIENCE).expect("fetch metadata")
    }

    pub fn partition_count(&self, topic: &str) -> Option<usize> {
        let metadata = self.metadata();
        Some(metadata.topics().iter().find(|listed| listed.name() == topic)?.partitions().len())
    }
}

/// The result of a request about a single thing.
#[track_caller]
fn only<T, E: Debug>(request: impl Future<Output = KafkaResult<Vec<Result<T, E>>>>) -> T {
    block_on(request).pop().expect("one result").expect("the broker agrees")
}

#[track_caller]
fn block_on<T>(request: impl Future<Output = KafkaResult<T>>) -> T {
    let runtime = tokio::runtime::Builder::new_current_thread().build().expect("start a runtime");
    runtime.block_on(request).expect("the request is answered")
}
