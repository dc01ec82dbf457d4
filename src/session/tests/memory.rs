//! Nothing that a peer can enlarge, and then leave unread, escapes the memory limit.

use std::sync::Arc;

use kafka_protocol::messages::fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::produce_request::{PartitionProduceData, TopicProduceData};
use kafka_protocol::messages::produce_response::{PartitionProduceResponse, TopicProduceResponse};
use kafka_protocol::messages::{
    FetchRequest, FindCoordinatorResponse, ProduceRequest, ProduceResponse,
};
use kafka_protocol::protocol::Encodable;

use super::frames::{produces, reply, request};
use super::link::{Link, shared};
use crate::flow::Backlog;
use crate::session::Shared;
use crate::session::Side;
use crate::wire::Api;

const LIMIT: usize = 1024 * 1024;

pub fn weir(flags: &str) -> Arc<Shared> {
    shared(&format!("--buffer-memory {LIMIT} {flags}"), "weir")
}

/// As when other connections' peers have stopped reading.
pub fn crowd(weir: &Shared) -> Backlog {
    let mut backlog = weir.memory.backlog();
    backlog.set(LIMIT / 4);
    backlog
}

fn v12(api: Api, id: i32, body: &impl Encodable) -> Vec<u8> {
    let mut bytes = Vec::new();
    body.encode(&mut bytes, 12).unwrap();
    request(api, 12, id, &bytes)
}

pub fn produce_to(partitions: usize, id: i32) -> Vec<u8> {
    let partitions = vec![PartitionProduceData::default(); partitions];
    let topic = TopicProduceData::default().with_partition_data(partitions);
    v12(Api::PRODUCE, id, &ProduceRequest::default().with_acks(1).with_topic_data(vec![topic]))
}

#[test]
fn a_fetch_is_held_for_tuning_only_while_little_else_waits() {
    let topic = FetchTopic::default().with_partitions(vec![FetchPartition::default(); 500]);
    let fetch = v12(Api::FETCH, 0, &FetchRequest::default().with_topics(vec![topic]));
    let weir = weir("");
    let passed_of_a_part = || {
        let mut link = Link::to(&weir);
        link.client_sends(&fetch[..5000]);
        link.bytes_from(Side::Client).len()
    };
    assert_eq!(passed_of_a_part(), 0);
    let _crowd = crowd(&weir);
    assert_eq!(passed_of_a_part(), 5000);
}

#[test]
fn a_reply_is_held_for_its_hints_only_while_little_else_waits() {
    let partitions = vec![PartitionProduceResponse::default(); 500];
    let topic = TopicProduceResponse::default().with_partition_responses(partitions);
    let produced = reply(0, 12, &ProduceResponse::default().with_responses(vec![topic]));
    let weir = weir("");
    let passed_of_a_part = || {
        let mut link = Link::to(&weir);
        link.client_sends(produces(1));
        link.broker_sends(&produced[..5000]);
        let passed = link.bytes_from(Side::Broker).len();
        link.broker_sends(&produced[5000..]);
        assert_eq!(link.bytes_from(Side::Broker), produced);
        passed
    };
    assert_eq!(passed_of_a_part(), 0);
    let _crowd = crowd(&weir);
    assert!(passed_of_a_part() > 4900);
}

#[test]
fn a_long_reply_that_must_be_whole_waits_while_the_buffers_are_full() {
    let weir = weir("");
    let crowd = crowd(&weir);
    let mut link = Link::to(&weir);
    let unknown = Coordinator::default().with_key("group".repeat(20).into()).with_error_code(15);
    let found = |id, count| {
        reply(
            id,
            4,
            &FindCoordinatorResponse::default().with_coordinators(vec![unknown.clone(); count]),
        )
    };
    link.client_sends([0, 1].map(|id| request(Api::FIND_COORDINATOR, 4, id, &[])).concat());
    link.broker_sends([found(0, 1), found(1, 400)].concat());
    assert_eq!(link.bytes_from(Side::Broker), found(0, 1));

    drop(crowd);
    link.poll();
    assert_eq!(link.bytes_from(Side::Broker), [found(0, 1), found(1, 400)].concat());
}
