use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::fetch_response::{FetchableTopicResponse, PartitionData};
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::*;
use kafka_protocol::protocol::{self, Decodable, HeaderVersion};

use crate::flow::Pause;
use crate::harness::{Flags, Link, split};
use crate::metrics::CloseReason;
use crate::session::Side;
use crate::session::tests::frames::{produced, produces, reply, request};
use crate::wire::Api;

fn with(fault: &str) -> Link {
    Link::to(&Flags::of(["--fault", fault]).shared("weir"))
}

fn send<R: protocol::Request>(link: &mut Link, version: i16, body: &R) {
    let mut bytes = Vec::new();
    body.encode(&mut bytes, version).unwrap();
    let frame = request(Api(R::KEY), version, 0, &bytes);
    frame.chunks(3000).for_each(|piece| link.client_sends(piece));
}

fn at_broker<R: protocol::Request>(link: &Link, version: i16) -> R {
    let mut frame = &split(link.bytes_from(Side::Client)).pop().unwrap()[4..];
    let header = RequestHeader::decode(&mut frame, R::header_version(version)).unwrap();
    assert_eq!((header.request_api_key, header.request_api_version), (R::KEY, version));
    R::decode(&mut frame, version).unwrap()
}

fn at_client<R: Decodable + HeaderVersion>(link: &Link, version: i16) -> R {
    let mut frame = &split(link.bytes_from(Side::Broker)).pop().unwrap()[4..];
    ResponseHeader::decode(&mut frame, R::header_version(version)).unwrap();
    let reply = R::decode(&mut frame, version).unwrap();
    assert!(frame.is_empty());
    reply
}

fn client_received(link: &Link) -> usize {
    split(link.bytes_from(Side::Broker)).len()
}

fn produce_to(topics: &[&'static str], bytes: usize) -> ProduceRequest {
    let partition = PartitionProduceData::default().with_records(Some(vec![7; bytes].into()));
    let topic = TopicProduceData::default().with_partition_data(vec![partition]);
    let topics = topics.iter().map(|&name| topic.clone().with_name(TopicName(name.into())));
    ProduceRequest::default().with_acks(1).with_topic_data(topics.collect())
}

fn codes(reply: &ProduceResponse) -> Vec<(&str, i16)> {
    let topics = reply.responses.iter();
    topics.map(|topic| (topic.name.as_str(), topic.partition_responses[0].error_code)).collect()
}

#[test]
fn an_error_never_reaches_the_broker_however_large_its_request() {
    for bytes in [10, 3 << 20] {
        let mut link = with("error code=INVALID_RECORD");
        send(&mut link, 9, &produce_to(&["a", "b"], bytes));
        assert_eq!(codes(&at_client(&link, 9)), [("a", 87), ("b", 87)]);
        assert_eq!((link.broker_received(), link.session.shared().memory.used()), (0, 0));
    }
}

#[test]
fn the_other_topics_of_a_produce_still_go_to_the_broker() {
    for version in [7, 12] {
        let mut link = with("error code=INVALID_RECORD topic=bad*");
        send(&mut link, version, &produce_to(&["bad", "good", "bad-too"], 5000));
        assert_eq!(at_broker::<ProduceRequest>(&link, version), produce_to(&["good"], 5000));

        let good = TopicProduceResponse::default()
            .with_name(TopicName("good".into()))
            .with_partition_responses(vec![PartitionProduceResponse::default()]);
        link.broker_sends(reply(
            0,
            version,
            &ProduceResponse::default().with_responses(vec![good]),
        ));
        assert_eq!(codes(&at_client(&link, version)), [("bad", 87), ("bad-too", 87), ("good", 0)]);
    }
}

#[test]
fn a_fetch_that_loses_a_topic_opens_no_session() {
    let topic = |name: &'static str| {
        FetchTopic::default()
            .with_topic(TopicName(name.into()))
            .with_partitions(vec![FetchPartition::default()])
    };
    let fetch = FetchRequest::default().with_topics(vec![topic("good"), topic("bad")]);
    let mut link = with("error code=OFFSET_OUT_OF_RANGE topic=bad");
    send(&mut link, 12, &fetch.clone().with_session_epoch(0));
    let arrived: FetchRequest = at_broker(&link, 12);
    assert_eq!((arrived.session_epoch, arrived.topics), (-1, vec![topic("good")]));

    let good = FetchableTopicResponse::default()
        .with_topic(TopicName("good".into()))
        .with_partitions(vec![PartitionData::default().with_records(Some(vec![7; 99_000].into()))]);
    link.broker_sends(reply(0, 12, &FetchResponse::default().with_responses(vec![good.clone()])));
    let received: FetchResponse = at_client(&link, 12);
    assert_eq!(
        (received.responses[0].partitions[0].error_code, &received.responses[1]),
        (1, &good)
    );

    send(&mut link, 12, &fetch.with_session_id(9).with_session_epoch(4));
    let received: FetchResponse = at_client(&link, 12);
    assert_eq!((link.broker_received(), received.session_id, received.responses.len()), (1, 0, 1));
}

#[test]
fn traffic_that_is_not_selected_is_untouched() {
    for selector in ["api=Fetch", "topic=b", "group=a", "client=other", "broker=7", "after=1h"] {
        let mut link = with(&format!("error code=INVALID_RECORD {selector}"));
        send(&mut link, 9, &produce_to(&["a"], 10));
        assert_eq!(at_broker::<ProduceRequest>(&link, 9), produce_to(&["a"], 10), "{selector}");
    }
}

#[test]
fn the_replies_before_a_lost_one_arrive() {
    let mut link = with("lose-reply nth=3");
    link.client_sends(produces(4));
    link.broker_sends([0, 1, 2, 3].map(|id| produced(id, 0)).concat());
    assert_eq!((link.broker_received(), client_received(&link)), (4, 2));
    assert_eq!(link.closed.unwrap().reason, CloseReason::Fault);
}

#[test]
fn a_late_reply_keeps_its_place() {
    let mut link = with("delay by=90s nth=2");
    link.client_sends(produces(3));
    let replies = [0, 1, 2].map(|id| produced(id, 0)).concat();
    link.broker_sends(&replies);
    link.wait(89_999);
    assert_eq!(client_received(&link), 1);
    link.wait(1);
    assert_eq!((link.bytes_from(Side::Broker), &link.closed), (&replies[..], &None));
}

#[test]
fn a_throttle_is_announced_and_then_kept() {
    let mut link = with("throttle by=2s nth=1");
    link.client_sends(produces(1));
    link.broker_answers(1);
    assert_eq!(link.bytes_from(Side::Broker), produced(0, 2000));

    link.client_sends(produces(1));
    link.wait(1999);
    assert_eq!((link.broker_received(), link.paused_by()), (1, vec![Pause::Fault]));
    link.wait(1);
    assert_eq!(link.broker_received(), 2);
}

#[test]
fn a_freeze_holds_both_directions_and_loses_nothing() {
    let mut link = with("freeze for=5s nth=2");
    link.client_sends(produces(3));
    link.broker_sends(produced(0, 0));
    link.wait(4999);
    assert_eq!((link.broker_received(), client_received(&link)), (1, 0));
    link.wait(1);
    assert_eq!((link.bytes_from(Side::Client), client_received(&link)), (&produces(3)[..], 1));
}

#[test]
fn a_broker_that_is_down_closes_every_connection_until_it_is_back() {
    let weir = Flags::of(["--fault", "down for=5s"]).shared("weir");
    let closed_after = |millis| {
        let mut link = Link::to(&weir);
        link.wait(millis);
        link.client_sends(produces(1));
        (link.broker_received(), link.closed.is_some())
    };
    assert_eq!([0, 4000, 6000].map(closed_after), [(0, true), (0, true), (1, false)]);
}

#[test]
fn a_rebalance_makes_a_static_member_really_leave() {
    let mut link = with("rebalance group=billing");
    let heartbeat = HeartbeatRequest::default()
        .with_group_id(GroupId("billing".into()))
        .with_member_id("m-1".into())
        .with_group_instance_id(Some("pod-0".into()));
    send(&mut link, 4, &heartbeat);
    let leave: LeaveGroupRequest = at_broker(&link, 3);
    let member = (&leave.members[0].member_id, &leave.members[0].group_instance_id);
    assert_eq!(
        (&leave.group_id, member),
        (&heartbeat.group_id, (&heartbeat.member_id, &heartbeat.group_instance_id))
    );

    link.broker_sends(reply(0, 3, &LeaveGroupResponse::default()));
    assert_eq!(at_client::<HeartbeatResponse>(&link, 4).error_code, 25);
    send(&mut link, 4, &heartbeat);
    assert_eq!(at_broker::<HeartbeatRequest>(&link, 4), heartbeat);
}
