//! `--read-only`, as the broker and the client each see it.

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::{
    ApiKey, InitProducerIdRequest, InitProducerIdResponse, MetadataRequest, ProduceRequest,
    ProduceResponse,
};
use proto_tests::wire::samples::{self, FETCH_VERSION, KIB, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, text};
use uuid::Uuid;

use crate::stage::Stage;

const TOPIC_AUTHORIZATION_FAILED: i16 = 29;
const TRANSACTIONAL_ID_AUTHORIZATION_FAILED: i16 = 53;

fn produce_to_four_partitions(bytes_each: usize) -> ProduceRequest {
    let partition = |index| {
        let records = Some(vec![7; bytes_each].into());
        PartitionProduceData::default().with_index(index).with_records(records)
    };
    let topic = |(name, id, partitions): (&str, u128, [i32; 2])| {
        TopicProduceData::default()
            .with_name(text(name).into())
            .with_topic_id(Uuid::from_u128(id))
            .with_partition_data(partitions.map(partition).into())
    };
    let topics = [("orders", 1, [4, 0]), ("refunds", 2, [1, 9])];
    ProduceRequest::default().with_acks(1).with_topic_data(topics.map(topic).into())
}

#[test]
fn a_produce_of_any_version_and_size_is_refused_partition_by_partition() {
    let stage = Stage::new("--read-only --buffer-memory 64KiB");
    let mut link = stage.link("app");
    let cases = (3..=13).map(|version| (version, 10)).chain([(8, MIB), (13, 4 * MIB)]);
    for (version, bytes) in cases {
        let produce = link.send(version, &produce_to_four_partitions(bytes));
        let reply: ProduceResponse = link.client.receive(&produce);
        let mut refused = Vec::new();
        for topic in &reply.responses {
            let name = match topic.topic_id.as_u128() {
                0 => topic.name.as_str(),
                id => ["orders", "refunds"][id as usize - 1],
            };
            for partition in &topic.partition_responses {
                assert_eq!(partition.error_code, TOPIC_AUTHORIZATION_FAILED);
                assert_eq!(partition.base_offset, -1);
                refused.push((name, partition.index));
            }
        }
        assert_eq!(refused, [("orders", 4), ("orders", 0), ("refunds", 1), ("refunds", 9)]);
    }
    link.broker.expect_silence();
    assert_eq!(stage.weir.metric("weir_read_only_refusals_total", &[("api", "Produce")]), 13.0);
}

#[test]
fn refusals_are_logged_with_who_and_what_at_a_limited_rate() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("checkout");
    for _ in 0..100 {
        let produce = link.send(9, &produce_to_four_partitions(10));
        link.client.receive::<ProduceResponse>(&produce);
    }
    // The log keeps its order, so once this line is there, so are all before it.
    link.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    stage.weir.log().wait_for_line(&["does not allow"]);
    let lines =
        stage.weir.log().lines_with(&["--read-only refused a Produce", "checkout", "orders"]);
    assert!((1..10).contains(&lines.len()), "{lines:#?}");
}

#[test]
fn a_refusal_waits_its_turn_between_real_replies() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("app");
    let before = link.compose(FETCH_VERSION, &samples::fetch(1));
    let produce = link.compose(PRODUCE_VERSION, &samples::produce(KIB));
    let after = link.compose(FETCH_VERSION, &samples::fetch(1));
    link.client.write(&[&before.frame[..], &produce.frame, &after.frame].concat());
    link.broker.expect_only(&[before.clone(), after.clone()]);
    link.client.expect_silence();

    let [first, last] = [before, after].map(|fetch| fetch.reply(&samples::fetch_reply(1, KIB)));
    link.broker.write(&[&first[..], &last].concat());
    link.client.expect_bytes(&first);
    link.client.receive::<ProduceResponse>(&produce);
    link.client.expect_bytes(&last);
}

#[test]
fn a_produce_that_expects_no_reply_closes_the_connection() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("app");
    link.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    link.client.expect_closed();
    link.broker.expect_closed();
    stage.weir.log().wait_for_line(&["refused", "Produce", "--read-only"]);
}

#[test]
fn metadata_cannot_create_a_topic_at_any_version() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("app");
    // Enough names that the request arrives in several reads.
    let topic =
        |n| MetadataRequestTopic::default().with_name(Some(text(format!("{n:0200}")).into()));
    let named = MetadataRequest::default().with_topics(Some((0..2000).map(topic).collect()));
    for version in 0..=13 {
        let sent = link.send(version, &named.clone().with_allow_auto_topic_creation(true));
        // Versions before 4 have no flag that forbids it.
        let harmless = named.clone().with_allow_auto_topic_creation(false);
        link.broker.expect(&Request::new(version.max(4), sent.correlation_id, "app", &harmless));
    }
}

#[test]
fn a_transactional_producer_cannot_fence_the_real_one() {
    let stage = Stage::new("--read-only");
    let mut link = stage.link("app");
    let init = |id| InitProducerIdRequest::default().with_transactional_id(id);
    for version in 0..=5 {
        let request = link.send(version, &init(Some(text("payments").into())));
        let reply: InitProducerIdResponse = link.client.receive(&request);
        assert_eq!(reply.error_code, TRANSACTIONAL_ID_AUTHORIZATION_FAILED);
    }
    let idempotent = link.send(5, &init(None));
    link.broker.expect_only(&[idempotent]);
}

#[test]
fn an_api_that_is_not_offered_never_reaches_the_broker() {
    let stage = Stage::new("--read-only --advertise-unknown-apis");
    let offered = stage.link("app").offered.api_keys;
    let is_offered = |key: i16| offered.iter().any(|api| api.api_key == key);
    for key in ApiKey::iter() {
        let name = format!("{key:?}");
        let changes = ["Create", "Delete", "Alter", "Txn", "Update", "Elect", "Register", "Voter"];
        if changes.iter().any(|word| name.contains(word)) {
            assert!(!is_offered(key as i16), "{name} is offered");
        } else if name.contains("Describe") || name.starts_with("List") {
            assert!(is_offered(key as i16), "{name} is not offered");
        }
    }
    let newer_than_the_crate = [89];
    for key in (0..100).filter(|key| !is_offered(*key) && !newer_than_the_crate.contains(key)) {
        let mut link = stage.link("app");
        link.client.send_raw(key, 1, &[0; 8]);
        link.broker.expect_closed();
    }
}
