//! What the schemas alone do not say, in messages that kafka-protocol writes.

use bytes::Bytes;
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResult;
use kafka_protocol::messages::leave_group_request::MemberIdentity;
use kafka_protocol::messages::metadata_response::{MetadataResponseBroker, MetadataResponseTopic};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::StrBytes;
use kafka_protocol::records::{
    Compression, Record, RecordBatchEncoder, RecordEncodeOptions, TimestampType,
};

use super::samples::{all_versions, for_each_leaf, sample};
use super::{reply, request};
use crate::fuzz::check_message;
use crate::wire::Landmark::{Broker, Error, Group, LongName, Resource, Topic, Transaction};
use crate::wire::schema::Role;
use crate::wire::{Api, CODECS, FieldName, Landmark, Message, Subject};

fn found(message: Message<'_>) -> Vec<Landmark<'_>> {
    let mut found = Vec::new();
    message.walk(|landmark, _| found.push(landmark)).unwrap();
    found.retain(|it| {
        !matches!(it, Landmark::List { .. } | Landmark::Entry { .. } | Landmark::Throttle { .. })
    });
    found
}

fn asked(frame: &[u8]) -> Vec<Landmark<'_>> {
    found(Message::request(frame).unwrap())
}

fn topic(name: &'static str) -> TopicName {
    TopicName(name.into())
}

#[test]
fn a_type_field_says_what_a_name_is() {
    let configs = [2, 32, 4].map(|kind| {
        DescribeConfigsResource::default().with_resource_type(kind).with_resource_name("a".into())
    });
    let frame = request(&DescribeConfigsRequest::default().with_resources(configs.into()), 4);
    assert_eq!(asked(&frame), [Topic(b"a"), Group(b"a"), Resource(b"a")]);

    let acls = [2, 3, 4, 5]
        .map(|kind| AclCreation::default().with_resource_type(kind).with_resource_name("a".into()));
    let frame = request(&CreateAclsRequest::default().with_creations(acls.into()), 3);
    assert_eq!(asked(&frame), [Topic(b"a"), Group(b"a"), Resource(b"a"), Transaction(b"a")]);

    let one = FindCoordinatorRequest::default().with_key("a".into());
    assert_eq!(asked(&request(&one, 0)), [Group(b"a")]);
    assert_eq!(asked(&request(&one.with_key_type(1), 3)), [Transaction(b"a")]);
    let many =
        FindCoordinatorRequest::default().with_coordinator_keys(vec!["a".into(), "b".into()]);
    assert_eq!(asked(&request(&many, 4)), [Group(b"a"), Group(b"b")]);
    assert_eq!(asked(&request(&many.with_key_type(2), 6)), [Resource(b"a"), Resource(b"b")]);
}

#[test]
fn the_types_of_every_api_with_typed_names_are_known() {
    let mut typed = Vec::new();
    for (api, version) in all_versions() {
        let [asked, answer] = [true, false].map(|is_request| sample((api, version), is_request, 0));
        for message in [Message::request(&asked), Message::reply(api, version, &answer)] {
            for_each_leaf(message.unwrap().body, &mut |leaf| {
                typed.extend((leaf.field.role == Some(Role::TypedName)).then_some(api.0));
            });
        }
    }
    typed.dedup();
    assert_eq!(typed, [10, 29, 30, 31, 32, 33, 44, 74], "see Planner::typed_names");
}

#[test]
fn an_error_follows_the_name_that_it_is_about() {
    let missing = MetadataResponseTopic::default().with_name(Some(topic("a"))).with_error_code(3);
    let broker = MetadataResponseBroker::default().with_host("b".into()).with_port(9092);
    let metadata =
        MetadataResponse::default().with_brokers(vec![broker]).with_topics(vec![missing]);
    assert_eq!(
        found(Message::reply(Api::METADATA, 12, &reply(&metadata, 12)).unwrap()),
        [Broker { id: 0, host: b"b", port: 9092 }, Topic(b"a"), Error { code: 3 }]
    );

    let result = DescribeConfigsResult::default().with_error_code(29).with_resource_type(2);
    let configs = DescribeConfigsResponse::default()
        .with_results(vec![result.with_resource_name("a".into())]);
    assert_eq!(
        found(Message::reply(Api::DESCRIBE_CONFIGS, 4, &reply(&configs, 4)).unwrap()),
        [Topic(b"a"), Error { code: 29 }]
    );
}

#[test]
fn brokers_are_found_among_the_tagged_fields() {
    let endpoint = fetch_response::NodeEndpoint::default().with_host("b".into()).with_port(9092);
    let fetch = FetchResponse::default().with_node_endpoints(vec![endpoint; 2]);
    let frame = reply(&fetch.with_unknown_tagged_field(9, "x".into()), 16);
    let broker = Broker { id: 0, host: b"b", port: 9092 };
    assert_eq!(found(Message::reply(Api::FETCH, 16, &frame).unwrap())[2..], [broker; 2]);
    check_message((Api::FETCH, 16), false, &frame, 1);
}

#[test]
fn only_a_preferred_replica_is_a_redirect() {
    for (replica, is_redirect) in [(-1, false), (0, true), (7, true)] {
        let partition = fetch_response::PartitionData::default();
        let topic = fetch_response::FetchableTopicResponse::default()
            .with_partitions(vec![partition.with_preferred_read_replica(BrokerId(replica))]);
        let frame = reply(&FetchResponse::default().with_responses(vec![topic]), 16);
        let found = found(Message::reply(Api::FETCH, 16, &frame).unwrap());
        assert_eq!(found.contains(&Landmark::Redirect), is_redirect, "replica {replica}");
    }
}

#[test]
fn a_long_name_is_reported_without_being_held() {
    let name = StrBytes::from_string("g".repeat(513));
    let frame = request(&HeartbeatRequest::default().with_group_id(GroupId(name.clone())), 4);
    assert_eq!(asked(&frame), [LongName(Subject::Group)]);
    assert_eq!(
        Message::request(&frame).unwrap().get(FieldName::GroupId).bytes(),
        Some(name.as_bytes())
    );
    check_message((Api::HEARTBEAT, 4), true, &frame, 1);

    let frame = request(&FindCoordinatorRequest::default().with_key(name), 3);
    assert_eq!(asked(&frame), [LongName(Subject::Resource)]);
}

#[test]
fn only_whole_batches_are_reported() {
    let record = |offset| Record {
        transactional: true,
        control: false,
        delete_horizon: false,
        partition_leader_epoch: 0,
        producer_id: 77,
        producer_epoch: 0,
        timestamp_type: TimestampType::Creation,
        offset,
        sequence: offset as i32,
        timestamp: 0,
        key: None,
        value: Some("value".into()),
        headers: Default::default(),
    };
    let mut batch = bytes::BytesMut::new();
    let options = RecordEncodeOptions { version: 2, compression: Compression::None };
    RecordBatchEncoder::encode(&mut batch, &[10, 11, 12].map(record), &options).unwrap();
    let mut zstd = batch.to_vec();
    zstd[22] = 4;
    let records = Bytes::from([&batch[..], &zstd, &batch[..batch.len() - 1]].concat());
    let partition = PartitionProduceData::default().with_records(Some(records));
    let data = TopicProduceData::default().with_partition_data(vec![partition]);
    let frame = request(&ProduceRequest::default().with_topic_data(vec![data]), 9);

    let [_, _, Landmark::Records { .. }, Landmark::Batch(first), Landmark::Batch(second)] =
        asked(&frame)[..]
    else {
        panic!("{:?}", asked(&frame))
    };
    assert_eq!((first.size as usize, first.records), (batch.len(), 3));
    assert_eq!((first.base_offset, first.producer_id), (10, 77));
    assert_eq!((CODECS[first.codec()], first.is_control()), ("none", false));
    assert_eq!((CODECS[second.codec()], second.is_control()), ("zstd", false));
    check_message((Api::PRODUCE, 9), true, &frame, 1);
}

#[test]
fn a_field_that_a_version_lacks_is_absent() {
    let member = MemberIdentity::default().with_reason(Some("closing".into()));
    let leave = LeaveGroupRequest::default().with_members(vec![member]);
    for (version, reason) in [(5, Some(&b"closing"[..])), (4, None)] {
        let frame = request(&leave, version);
        let member = Message::request(&frame).unwrap().get(FieldName::Members).entries().next();
        let value = member.unwrap().get(FieldName::Reason);
        assert_eq!((value.bytes(), value.int(), value.is_null()), (reason, None, false));
        assert_eq!(value.get(FieldName::Topics).entries().count(), 0);
    }
}
