use std::sync::Arc;

use bytes::Bytes;
use kafka_protocol::messages::describe_topic_partitions_request::Cursor;
use kafka_protocol::messages::describe_topic_partitions_response::Cursor as NextCursor;
use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{Decodable, HeaderVersion};

use super::ruling::{self, Ruling};
use crate::fuzz::check_access;
use crate::harness::{Flags, Link, split};
use crate::metrics::CloseReason;
use crate::session::{Shared, Side};
use crate::wire::tests::samples::{all_versions, sample};
use crate::wire::tests::{reply, request};
use crate::wire::{Api, Landmark, Message};

const MIB: usize = 1024 * 1024;

fn weir(flags: &str) -> Arc<Shared> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, "[[allow]]\nwho = '*'\nwrite = ['own']\nread = ['own']").unwrap();
    Flags::new(&format!("--access-rules {} {flags}", file.path().display())).shared("weir")
}

fn name(text: &'static str) -> TopicName {
    TopicName(text.into())
}

fn last<R: Decodable + HeaderVersion>(link: &Link, version: i16) -> R {
    let mut bytes =
        Bytes::copy_from_slice(&split(link.bytes_from(Side::Broker)).pop().unwrap()[4..]);
    ResponseHeader::decode(&mut bytes, R::header_version(version)).unwrap();
    R::decode(&mut bytes, version).unwrap()
}

fn forwarded<R: Decodable + HeaderVersion>(link: &Link, version: i16) -> R {
    let mut bytes =
        Bytes::copy_from_slice(&split(link.bytes_from(Side::Client)).pop().unwrap()[4..]);
    RequestHeader::decode(&mut bytes, R::header_version(version)).unwrap();
    R::decode(&mut bytes, version).unwrap()
}

fn produce(topics: &[&'static str], bytes: usize) -> Vec<u8> {
    let partition = PartitionProduceData::default().with_records(Some(vec![0; bytes].into()));
    let topic = |it| {
        TopicProduceData::default().with_name(name(it)).with_partition_data(vec![partition.clone()])
    };
    request(
        &ProduceRequest::default()
            .with_acks(1)
            .with_topic_data(topics.iter().copied().map(topic).collect()),
        9,
    )
}

fn fetch(topics: &[&'static str], epoch: i32) -> Vec<u8> {
    let topic = |it| {
        FetchTopic::default().with_topic(name(it)).with_partitions(vec![FetchPartition::default()])
    };
    let topics = topics.iter().copied().map(topic).collect();
    request(&FetchRequest::default().with_session_epoch(epoch).with_topics(topics), 12)
}

fn fetched(topic: &'static str, bytes: usize) -> Vec<u8> {
    let partition = PartitionData::default().with_records(Some(vec![0xab; bytes].into()));
    let topic =
        FetchableTopicResponse::default().with_topic(name(topic)).with_partitions(vec![partition]);
    reply(&FetchResponse::default().with_responses(vec![topic]), 12)
}

#[test]
fn every_api_in_kafkas_schemas_has_a_ruling_and_no_later_version_has() {
    for (api, version) in all_versions() {
        let ruling = ruling::of(api, version);
        assert!(ruling.is_some(), "{api} v{version} needs a ruling in ruling.rs");
        assert_eq!(ruling::of(api, api.last_laid_out().unwrap() + 1), None);
        if ruling == Some(Ruling::Open) {
            let frames = [true, false].map(|is_request| sample((api, version), is_request, 0));
            for message in [Message::request(&frames[0]), Message::reply(api, version, &frames[1])]
            {
                let check = |landmark, _| {
                    use Landmark::{Group, Topic, TopicId, Transaction};
                    assert!(
                        !matches!(landmark, Topic(_) | TopicId(_) | Group(_) | Transaction(_)),
                        "{api}"
                    );
                };
                message.unwrap().walk(check).unwrap();
            }
        }
    }
}

#[test]
fn no_denied_name_passes_in_any_api_or_version() {
    for kind @ (api, version) in all_versions() {
        let is_answered = |seed| {
            let piece = [1, 7, 4096][seed as usize % 3];
            check_access(&sample(kind, true, seed), &sample(kind, false, seed + 100), piece)
        };
        let answered = (0..16).filter(|&seed| is_answered(seed)).count();
        // Random replies of these have addresses or tokens that weir refuses for other reasons.
        let is_refused_anyway =
            matches!(api, Api::METADATA | Api::DESCRIBE_CLUSTER | Api::SASL_HANDSHAKE);
        assert!(answered > 0 || is_refused_anyway, "{api} v{version} is never answered");
    }
}

#[test]
fn an_unknown_api_or_version_never_reaches_the_broker() {
    for (api, version) in [(Api(999), 0), (Api::ENVELOPE, 0), (Api::DELETE_TOPICS, 7)] {
        let mut link = Link::to(&weir(""));
        link.client_sends(crate::session::tests::frames::request(api, version, 0, &[0; 8]));
        assert_eq!(link.closed.as_ref().map(|close| close.reason), Some(CloseReason::Refused));
        assert!(link.bytes_from(Side::Client).is_empty());
    }
}

#[test]
fn a_produce_far_over_the_memory_limit_streams_with_its_denied_partitions_masked() {
    let weir = weir("--buffer-memory 1MiB");
    for topics in [["own", "other"], ["other", "own"]] {
        let mut link = Link::to(&weir);
        for piece in produce(&topics, 4 * MIB).chunks(60_001) {
            link.client_sends(piece);
            assert!(weir.memory.used() <= MIB);
        }
        for topic in forwarded::<ProduceRequest>(&link, 9).topic_data {
            assert_eq!(topic.partition_data[0].index == 0, topic.name == name("own"));
        }
    }
}

#[test]
fn a_large_produce_that_weir_cannot_follow_is_never_finished() {
    // Kafka takes any negative length for null, and would go on to the next topic.
    let mut frame = request(&ProduceRequest::default().with_acks(1), 3);
    frame.truncate(frame.len() - 4);
    frame.extend(b"\0\0\0\x02\0\x03own\0\0\0\x01\0\0\0\0\xff\xff\xff\xfe\0\x05other");
    frame.extend(vec![0; 2 * MIB]);
    let length = frame.len() as u32 - 4;
    frame[..4].copy_from_slice(&length.to_be_bytes());
    let mut link = Link::to(&weir(""));
    frame.chunks(20).take(10).for_each(|piece| link.client_sends(piece));
    assert_eq!(link.closed.as_ref().map(|close| close.reason), Some(CloseReason::BadRequest));
    assert!(!link.bytes_from(Side::Client).windows(5).any(|it| it == b"other"));
}

#[test]
fn a_fetch_reply_streams_with_the_refusals_ahead_of_its_records() {
    for piece in [1, 5, 1000] {
        let mut link = Link::to(&weir("--buffer-memory 1MiB"));
        link.client_sends(fetch(&["other", "own"], 0));
        let sent = forwarded::<FetchRequest>(&link, 12);
        assert_eq!((sent.topics.len(), sent.session_epoch), (1, -1));

        let frame = fetched("own", 4 * MIB);
        let (start, rest) = frame.split_at(2000);
        start.chunks(piece).for_each(|it| link.broker_sends(it));
        assert!(link.bytes_from(Side::Broker).len() > start.len());
        link.broker_sends(rest);
        let topics = last::<FetchResponse>(&link, 12).responses;
        let outcomes = topics.iter().map(|it| (it.topic.as_str(), it.partitions[0].error_code));
        assert_eq!(Vec::from_iter(outcomes), [("other", 29), ("own", 0)]);
    }
}

#[test]
fn a_session_from_elsewhere_is_not_found_and_its_records_never_pass() {
    let mut link = Link::to(&weir("--fetch-tuning none"));
    link.client_sends(fetch(&[], 3));
    assert_eq!(last::<FetchResponse>(&link, 12).error_code, 70);

    link.client_sends(fetch(&["own"], 0));
    link.broker_sends(fetched("own", 0));
    link.client_sends(fetch(&[], 3));
    link.broker_sends(fetched("other", 100));
    assert_eq!(link.closed.as_ref().map(|close| close.reason), Some(CloseReason::Refused));
    assert!(!link.bytes_from(Side::Broker).contains(&0xab));
}

#[test]
fn metadata_creates_no_topic_at_any_version() {
    for version in 0..=13 {
        let topics =
            ["own", "other"].map(|it| MetadataRequestTopic::default().with_name(Some(name(it))));
        let mut link = Link::to(&weir(""));
        link.client_sends(request(
            &MetadataRequest::default().with_topics(Some(topics.into())),
            version,
        ));
        let sent = forwarded::<MetadataRequest>(&link, version.max(4));
        assert_eq!((sent.topics.unwrap().len(), sent.allow_auto_topic_creation), (1, false));

        link.broker_sends(reply(&MetadataResponse::default(), version.max(4)));
        let refused = &last::<MetadataResponse>(&link, version).topics[0];
        assert_eq!((refused.name.clone(), refused.error_code), (Some(name("other")), 29));
    }
}

#[test]
fn a_page_that_ends_at_a_hidden_topic_does_not_name_it() {
    let weir = weir("");
    let (mut first, mut second) = (Link::to(&weir), Link::to(&weir));
    first.client_sends(request(&DescribeTopicPartitionsRequest::default(), 0));
    let next = NextCursor::default().with_topic_name(name("other"));
    first.broker_sends(reply(
        &DescribeTopicPartitionsResponse::default().with_next_cursor(Some(next)),
        0,
    ));
    let given = last::<DescribeTopicPartitionsResponse>(&first, 0).next_cursor.unwrap().topic_name;
    assert!(!given.contains("other"));

    let cursor = Cursor::default().with_topic_name(given);
    second.client_sends(request(
        &DescribeTopicPartitionsRequest::default().with_cursor(Some(cursor)),
        0,
    ));
    let sent = forwarded::<DescribeTopicPartitionsRequest>(&second, 0);
    assert_eq!(sent.cursor.unwrap().topic_name, name("other"));
}

#[test]
fn report_mode_changes_no_byte() {
    let weir = weir("--access-mode report --fetch-tuning none");
    for frame in
        [produce(&["own", "other"], 10), produce(&["other", "own"], MIB), fetch(&["other"], 5)]
    {
        let mut link = Link::to(&weir);
        frame.chunks(50_000).for_each(|piece| link.client_sends(piece));
        assert!(link.bytes_from(Side::Client) == frame);
    }
}
