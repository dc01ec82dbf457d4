//! Frames, as kafka-protocol encodes them.

use std::collections::BTreeMap;

use bytes::Bytes;
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Encodable, HeaderVersion, StrBytes};
use proptest::prelude::*;

pub use crate::harness::{framed, split};
use crate::wire::Api;

/// A real header, and a body of which weir reads no more than is given here.
pub fn request(api: Api, version: i16, id: i32, body: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    RequestHeader::default()
        .with_request_api_key(api.0)
        .with_request_api_version(version)
        .with_correlation_id(id)
        .with_client_id(Some("test".into()))
        .encode(&mut bytes, if api.is_flexible(version) { 2 } else { 1 })
        .unwrap();
    framed(&[&bytes, body].concat())
}

pub fn produce(id: i32, acks: i16, size: usize) -> Vec<u8> {
    let body = [&[0][..], &acks.to_be_bytes(), &vec![7; size - 22]].concat();
    request(Api::PRODUCE, 12, id, &body)
}

/// Of 100 bytes each.
pub fn produces(count: i32) -> Vec<u8> {
    (0..count).flat_map(|id| produce(id, 1, 100)).collect()
}

pub fn produced(id: i32, throttle_millis: i32) -> Vec<u8> {
    reply(id, 12, &ProduceResponse::default().with_throttle_time_ms(throttle_millis))
}

pub fn reply<R: Encodable + HeaderVersion>(id: i32, version: i16, body: &R) -> Vec<u8> {
    let mut bytes = Vec::new();
    let header = ResponseHeader::default().with_correlation_id(id);
    header.encode(&mut bytes, R::header_version(version)).unwrap();
    body.encode(&mut bytes, version).unwrap();
    framed(&bytes)
}

/// What a reply that names brokers says, whatever its API.
#[derive(Clone, Debug, Default)]
pub struct Contents {
    /// Id, host and port.
    pub nodes: Vec<(i32, String, i32)>,
    pub rack: Option<String>,
    /// The length of each partition's records, which may be null.
    pub records: Vec<Option<usize>>,
    pub tags: BTreeMap<i32, Bytes>,
}

pub fn contents(longest_records: usize) -> impl Strategy<Value = Contents> {
    use proptest::collection::{btree_map, vec};
    let nodes = btree_map(0..100, ("[a-z]{1,140}\\.real", 1..65536), 0..4);
    let records = vec(proptest::option::of(0..longest_records), 0..4);
    let tags = btree_map(prop_oneof![20..200, Just(127)], vec(any::<u8>(), 0..9), 0..3);
    (nodes, proptest::option::of("[a-z]{0,5}"), records, tags).prop_map(
        |(nodes, rack, records, tags)| Contents {
            nodes: nodes.into_iter().map(|(id, (host, port))| (id, host, port)).collect(),
            tags: tags.into_iter().map(|(tag, value)| (tag, value.into())).collect(),
            rack,
            records,
        },
    )
}

/// Every API whose reply can name a broker, at each version that kafka-protocol knows.
pub fn kinds() -> Vec<(Api, i16)> {
    let keys = [0, 1, 3, 10, 60, 78, 79].map(|key| ApiKey::try_from(key).unwrap());
    let versions = |key: ApiKey| key.valid_versions().min..=key.valid_versions().max;
    keys.into_iter().flat_map(|key| versions(key).map(move |v| (Api(key as i16), v))).collect()
}

/// A request to which [`Contents::reply`] is the answer.
pub fn asking(api: Api, version: i16, id: i32) -> Vec<u8> {
    let no_transaction_then_acks: &[u8] = if version >= 9 { &[0, 0, 1] } else { &[0, 0, 0, 1] };
    request(api, version, id, no_transaction_then_acks)
}

macro_rules! nodes {
    ($contents:expr, $flexible:expr, $node:ty, $with_id:ident) => {
        Vec::from_iter($contents.nodes.iter().map(|(id, host, port)| {
            <$node>::default()
                .$with_id((*id).into())
                .with_host(StrBytes::from_string(host.clone()))
                .with_port(*port)
                .with_unknown_tagged_fields($contents.tags($flexible))
        }))
    };
}

impl Contents {
    /// The same, as clients of a weir at `host` should see it.
    pub fn advertised_at(&self, host: &str) -> Self {
        let nodes = self.nodes.iter().map(|(id, ..)| (*id, host.to_owned(), 20000 + id));
        Self { nodes: nodes.collect(), ..self.clone() }
    }

    fn tags(&self, flexible: bool) -> BTreeMap<i32, Bytes> {
        if flexible { self.tags.clone() } else { BTreeMap::new() }
    }

    fn records(&self) -> impl Iterator<Item = Option<Bytes>> {
        self.records
            .iter()
            .map(|length| length.map(|length| (0..length).map(|n| n as u8).collect()))
    }

    pub fn reply(&self, api: Api, version: i16, id: i32) -> Vec<u8> {
        let rack = self.rack.clone().map(StrBytes::from_string);
        let flexible = api.is_flexible(version);
        let tags = self.tags(flexible);
        match api {
            Api::PRODUCE => {
                reply(id, version, &self.produce(version).with_unknown_tagged_fields(tags))
            }
            Api::FETCH => reply(id, version, &self.fetch(version).with_unknown_tagged_fields(tags)),
            Api::FIND_COORDINATOR => reply(id, version, &self.coordinators(version)),
            Api::METADATA => {
                use metadata_response::*;
                let mut brokers = nodes!(self, flexible, MetadataResponseBroker, with_node_id);
                brokers.iter_mut().for_each(|broker| broker.rack = rack.clone());
                let topics = vec![MetadataResponseTopic::default(); self.records.len()];
                let body = MetadataResponse::default().with_brokers(brokers).with_topics(topics);
                reply(id, version, &body.with_unknown_tagged_fields(tags))
            }
            Api::DESCRIBE_CLUSTER => {
                use describe_cluster_response::*;
                let mut brokers = nodes!(self, true, DescribeClusterBroker, with_broker_id);
                brokers.iter_mut().for_each(|broker| broker.rack = rack.clone());
                let body = DescribeClusterResponse::default().with_brokers(brokers);
                reply(id, version, &body.with_error_message(rack).with_unknown_tagged_fields(tags))
            }
            Api::SHARE_FETCH => {
                use share_fetch_response::*;
                let partitions = self.records().map(|records| {
                    PartitionData::default()
                        .with_records(records.or(Some(Bytes::new())))
                        .with_error_message(rack.clone())
                        .with_acquired_records(vec![AcquiredRecords::default()])
                });
                let topic =
                    ShareFetchableTopicResponse::default().with_partitions(partitions.collect());
                let body = ShareFetchResponse::default()
                    .with_responses(vec![topic])
                    .with_node_endpoints(nodes!(self, true, NodeEndpoint, with_node_id));
                reply(id, version, &body.with_unknown_tagged_fields(tags))
            }
            _ => {
                use share_acknowledge_response::*;
                let partitions =
                    vec![PartitionData::default().with_error_message(rack); self.records.len()];
                let body = ShareAcknowledgeResponse::default()
                    .with_responses(vec![
                        ShareAcknowledgeTopicResponse::default().with_partitions(partitions),
                    ])
                    .with_node_endpoints(nodes!(self, true, NodeEndpoint, with_node_id));
                reply(id, version, &body.with_unknown_tagged_fields(tags))
            }
        }
    }

    fn produce(&self, version: i16) -> ProduceResponse {
        use produce_response::*;
        let partition = PartitionProduceResponse::default()
            .with_error_code(6)
            .with_record_errors(vec![BatchIndexAndErrorMessage::default()])
            .with_unknown_tagged_fields(self.tags(version >= 9));
        let topic =
            TopicProduceResponse::default()
                .with_partition_responses(vec![partition; self.records.len()]);
        let endpoints = nodes!(self, true, NodeEndpoint, with_node_id);
        ProduceResponse::default()
            .with_responses(vec![topic; 2])
            .with_node_endpoints(if version >= 10 { endpoints } else { vec![] })
    }

    pub fn fetch(&self, version: i16) -> FetchResponse {
        use fetch_response::*;
        let partitions = self.records().map(|records| {
            PartitionData::default()
                .with_aborted_transactions(
                    records.as_ref().map(|_| vec![AbortedTransaction::default()]),
                )
                .with_records(records)
                .with_unknown_tagged_fields(self.tags(version >= 12))
        });
        let topic = FetchableTopicResponse::default().with_partitions(partitions.collect());
        let endpoints = nodes!(self, true, NodeEndpoint, with_node_id);
        FetchResponse::default()
            .with_responses(vec![topic; 2])
            .with_node_endpoints(if version >= 16 { endpoints } else { vec![] })
    }

    fn coordinators(&self, version: i16) -> FindCoordinatorResponse {
        use find_coordinator_response::Coordinator;
        let mut found = nodes!(self, version >= 3, Coordinator, with_node_id);
        found.push(
            Coordinator::default().with_error_code(15).with_node_id((-1).into()).with_port(-1),
        );
        let body = FindCoordinatorResponse::default();
        if version >= 4 {
            return body.with_coordinators(found);
        }
        let Coordinator { error_code, node_id, host, port, .. } = found.remove(0);
        body.with_error_code(error_code).with_node_id(node_id).with_host(host).with_port(port)
    }
}
