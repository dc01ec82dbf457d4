//! Asks the cluster about its partitions, and moves them. None of it goes through weir.

use std::collections::BTreeMap;
use std::net::SocketAddr;

use kafka_protocol::messages::alter_partition_reassignments_request::{
    ReassignablePartition, ReassignableTopic,
};
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::metadata_response::MetadataResponsePartition;
use kafka_protocol::messages::{
    AlterPartitionReassignmentsRequest, ElectLeadersRequest, FetchRequest, MetadataRequest,
    TopicName,
};
use kafka_protocol::protocol::Request;
use kafka_protocol::records::RecordBatchDecoder;
use proto_tests::kafka::{Listener, Node};
use proto_tests::ports::loopback;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::wire::text;

pub struct Controller {
    /// Of a broker, which forwards what is for the controller.
    addr: SocketAddr,
}

impl Controller {
    pub fn through(node: &Node) -> Self {
        Self { addr: node.addr(Listener::DIRECT) }
    }

    pub fn at(bootstrap: &str) -> Self {
        Self { addr: bootstrap.split(',').next().unwrap().parse().unwrap() }
    }

    pub fn leaders_can_move(&self) -> bool {
        self.call(12, &MetadataRequest::default()).brokers.len() > 1
    }

    pub fn wait_until_in_sync(&self) {
        wait_until("every replica to be in sync", || {
            self.partitions()
                .iter()
                .all(|(_, each)| each.isr_nodes.len() == each.replica_nodes.len())
        });
    }

    /// How many of the load's partitions a node leads.
    pub fn led_by(&self, node: i32) -> usize {
        let partitions = self.partitions().into_iter().filter(|(topic, _)| !is_internal(topic));
        partitions.filter(|(_, partition)| partition.leader_id == node).count()
    }

    /// Gives each of the load's partitions the replicas that `choose` makes of its present ones.
    /// In both lists the leader comes first.
    pub fn reassign(&self, mut choose: impl FnMut(&mut Vec<i32>)) {
        let mut request = AlterPartitionReassignmentsRequest::default();
        let mut leaders = Vec::new();
        for (topic, partition) in self.partitions().into_iter().filter(|(t, _)| !is_internal(t)) {
            let mut replicas = Vec::from_iter(partition.replica_nodes.iter().map(|id| id.0));
            replicas.sort_by_key(|&id| partition.leader_id != id);
            choose(&mut replicas);
            leaders.push((topic.clone(), partition.partition_index, replicas[0]));
            let moved = ReassignablePartition::default()
                .with_partition_index(partition.partition_index)
                .with_replicas(Some(replicas.into_iter().map(Into::into).collect()));
            request
                .topics
                .push(ReassignableTopic::default().with_name(topic).with_partitions(vec![moved]));
        }
        assert_eq!(self.call(0, &request).error_code, 0);
        wait_until("the new leaders to take over", || {
            self.call(2, &ElectLeadersRequest::default().with_topic_partitions(None));
            let now = self.partitions().into_iter();
            let now = Vec::from_iter(
                now.map(|(topic, each)| (topic, each.partition_index, each.leader_id.0)),
            );
            leaders.iter().all(|leader| now.contains(leader))
        });
    }

    /// The producer epoch of each record that a partition holds, by offset.
    pub fn epochs(&self, topic: &str, partition: i32) -> BTreeMap<i64, i16> {
        let name = TopicName(text(topic));
        let mut all = self.partitions().into_iter();
        let (_, found) =
            all.find(|(t, each)| (t, each.partition_index) == (&name, partition)).unwrap();
        let brokers = self.call(12, &MetadataRequest::default()).brokers;
        let leader = brokers.iter().find(|broker| broker.node_id == found.leader_id).unwrap();

        let whole =
            FetchPartition::default().with_partition(partition).with_partition_max_bytes(i32::MAX);
        let topic = FetchTopic::default().with_topic(name).with_partitions(vec![whole]);
        let fetch = FetchRequest::default().with_topics(vec![topic]);
        let mut reply = Self { addr: loopback(leader.port as u16) }.call(12, &fetch);
        let mut records = reply.responses[0].partitions[0].records.take().unwrap();
        let batches = RecordBatchDecoder::decode_all(&mut records).unwrap().into_iter();
        batches
            .flat_map(|batch| batch.records)
            .map(|each| (each.offset, each.producer_epoch))
            .collect()
    }

    fn partitions(&self) -> Vec<(TopicName, MetadataResponsePartition)> {
        let topics = self.call(12, &MetadataRequest::default().with_topics(None)).topics;
        let mut all = Vec::new();
        for topic in topics {
            all.extend(
                topic.partitions.into_iter().map(|each| (topic.name.clone().unwrap(), each)),
            );
        }
        all.sort_by_key(|(topic, partition)| (topic.clone(), partition.partition_index));
        all
    }

    fn call<R: Request>(&self, version: i16, request: &R) -> R::Response {
        let mut client = Client::connect(self.addr);
        let sent = client.send(version, request);
        client.receive(&sent)
    }
}

fn is_internal(topic: &TopicName) -> bool {
    topic.starts_with("__")
}
