use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponseBroker, MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{MetadataRequest, MetadataResponse, TopicName};
use kafka_protocol::protocol::Encodable;

use crate::harness::{Link, split};
use crate::metrics::CloseReason;
use crate::session::Side;
use crate::session::tests::frames::{reply, request};
use crate::session::tests::memory::{crowd, produce_to, weir};
use crate::wire::Api;

#[test]
fn unread_refusals_are_charged_until_they_go_out() {
    let weir = weir("--read-only");
    let mut link = Link::to(&weir);
    link.stall(Side::Client, Some(0));
    link.client_sends(produce_to(1000, 0));
    let charged = weir.memory.used();

    link.stall(Side::Client, None);
    assert!(charged >= link.bytes_from(Side::Broker).len());
    assert_eq!((split(link.bytes_from(Side::Broker)).len(), weir.memory.used()), (1, 0));
}

#[test]
fn a_client_that_piles_up_refusals_is_closed() {
    let mut link = Link::to(&weir("--read-only"));
    link.stall(Side::Client, Some(0));
    (0..60).for_each(|id| link.client_sends(produce_to(1000, id)));
    assert_eq!(link.closed.as_ref().map(|close| close.reason), Some(CloseReason::Refused));
    assert!(link.bytes_from(Side::Client).is_empty());
}

#[test]
fn one_small_refusal_needs_no_spare_memory() {
    let weir = weir("--read-only");
    let _crowd = crowd(&weir);
    let mut link = Link::to(&weir);
    link.client_sends(produce_to(6, 0));
    assert_eq!((split(link.bytes_from(Side::Broker)).len(), &link.closed), (1, &None));
}

#[test]
fn an_old_metadata_request_is_answered_as_the_broker_would_have() {
    let name = |name: &'static str| Some(TopicName(name.into()));
    let asked = ["there", "missing"].map(|it| MetadataRequestTopic::default().with_name(name(it)));
    let asked = MetadataRequest::default().with_topics(Some(asked.into()));
    let partition = MetadataResponsePartition::default().with_replica_nodes(vec![1.into(); 2]);
    let topics = vec![
        MetadataResponseTopic::default()
            .with_name(name("there"))
            .with_partitions(vec![partition; 90]),
        MetadataResponseTopic::default().with_name(name("missing")).with_error_code(3),
    ];
    let broker = MetadataResponseBroker::default().with_node_id(1.into()).with_port(9092);
    let broker = broker.with_host("kafka".into()).with_rack(Some("a".into()));
    let answer = MetadataResponse::default().with_brokers(vec![broker]).with_topics(topics);
    let answer = answer.with_cluster_id(Some("id".into()));

    for version in 0..4 {
        let received = |flags, broker_version| {
            let (mut link, mut body) = (Link::new(flags), Vec::new());
            asked.encode(&mut body, version).unwrap();
            link.client_sends(request(Api::METADATA, version, 0, &body));
            assert_eq!(i16::from(link.bytes_from(Side::Client)[7]), broker_version);
            reply(0, broker_version, &answer).chunks(700).for_each(|it| link.broker_sends(it));
            assert!(link.session.is_idle());
            link.bytes_from(Side::Broker).to_vec()
        };
        assert_eq!(received("--read-only", 4), received("", version), "v{version}");
    }
}
