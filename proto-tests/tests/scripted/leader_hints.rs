//! After a leader change, Produce, Fetch and share replies end with the new leaders' addresses.

use std::thread;

use bytes::Bytes;
use kafka_protocol::messages::{
    FetchResponse, ShareAcknowledgeRequest, ShareAcknowledgeResponse, ShareFetchRequest,
    ShareFetchResponse, fetch_response, produce_response, share_acknowledge_response,
    share_fetch_response,
};
use proto_tests::scripted::{Broker, Client, Topology};
use proto_tests::wire::samples::{self, KIB, MIB};
use proto_tests::wire::{Request, text};

use crate::stage::{Stage, edited};

const NOT_LEADER: i16 = 6;
const NEWCOMER: i32 = 7;

/// Each message has its own type for an endpoint, with the same fields.
macro_rules! endpoints {
    ($message:ident, $brokers:expr) => {
        Vec::from_iter($brokers.endpoints().map(|(id, host, port)| {
            let endpoint = $message::NodeEndpoint::default().with_rack(Some(text("rack-a")));
            endpoint.with_node_id(id).with_host(host).with_port(port)
        }))
    };
}

/// A link to broker 1, in a cluster that has since gained a broker that weir was not told of.
fn after_a_leader_change(host: &str) -> (Stage, Topology, Client, Broker) {
    let mut stage = Stage::with_brokers([1, 2], &format!("--advertise {host}"));
    let (client, broker) = stage.link();
    stage.cluster.add(NEWCOMER);
    let advertised = Topology { host: Some(host.to_owned()), ..stage.advertised() };
    (stage, advertised, client, broker)
}

/// Checks that the client gets the reply that a broker with weir's addresses would have sent.
#[track_caller]
fn expect_rewritten(
    versions: impl IntoIterator<Item = i16>,
    ask: impl Fn(&mut Client, i16) -> Request,
    reply: impl Fn(&Request, &Topology) -> Bytes,
) {
    let (stage, advertised, mut client, broker) = after_a_leader_change("weir.example.test");
    for version in versions {
        let request = ask(&mut client, version);
        broker.expect(&request);
        broker.write(&reply(&request, &stage.cluster.topology()));
        assert_eq!(client.read_frame(), reply(&request, &advertised), "{request:?}");
        stage.link_to(NEWCOMER);
    }
}

fn fetch_reply(bytes: usize) -> FetchResponse {
    let mut reply = samples::fetch_reply(3, bytes);
    let moved = &mut reply.responses[0].partitions[1];
    (moved.error_code, moved.records, moved.aborted_transactions) = (NOT_LEADER, None, None);
    moved.current_leader.leader_id = NEWCOMER.into();
    reply
}

fn share_fetch_reply(bytes: usize) -> ShareFetchResponse {
    use share_fetch_response::{AcquiredRecords, PartitionData, ShareFetchableTopicResponse};
    let partitions = fetch_reply(bytes).responses.remove(0).partitions.into_iter().map(|fetched| {
        PartitionData::default()
            .with_partition_index(fetched.partition_index)
            .with_error_code(fetched.error_code)
            .with_error_message(Some(text("a message")))
            .with_records(Some(fetched.records.unwrap_or_default()))
            .with_acquired_records(vec![AcquiredRecords::default(); 2])
    });
    let topic = ShareFetchableTopicResponse::default().with_partitions(partitions.collect());
    ShareFetchResponse::default().with_responses(vec![topic])
}

/// Sends a share request. kafka-protocol stops at v1; v2 adds `added` before the final arrays.
fn send_share(
    client: &mut Client,
    v1: Request,
    version: i16,
    arrays: usize,
    added: &[u8],
) -> Request {
    let mut frame = v1.frame.clone();
    if version == 2 {
        frame = edited(&edited(&frame, frame.len() - 1 - arrays, 0, added), 6, 2, &[0, 2]);
    }
    client.write(&frame);
    // Replies are encoded as v1.
    Request { frame, ..v1 }
}

fn send_share_fetch(client: &mut Client, version: i16) -> Request {
    let v1 = client.compose(1, &ShareFetchRequest::default());
    send_share(client, v1, version, 2, &[0, 0])
}

fn send_share_acknowledge(client: &mut Client, version: i16) -> Request {
    let v1 = client.compose(1, &ShareAcknowledgeRequest::default());
    send_share(client, v1, version, 1, &[0])
}

fn share_acknowledge_reply(request: &Request, brokers: &Topology) -> Bytes {
    use share_acknowledge_response::{PartitionData, ShareAcknowledgeTopicResponse};
    let moved = PartitionData::default().with_error_code(NOT_LEADER);
    let reply = ShareAcknowledgeResponse::default()
        .with_error_message(None)
        .with_responses(vec![ShareAcknowledgeTopicResponse::default().with_partitions(vec![moved])])
        .with_node_endpoints(endpoints!(share_acknowledge_response, brokers));
    request.reply(&reply)
}

#[test]
fn produce_replies_are_rewritten() {
    let ask = |client: &mut Client, version| client.send(version, &samples::produce(KIB));
    expect_rewritten(10..=13, ask, |request, brokers| {
        let mut reply =
            samples::produce_reply().with_node_endpoints(endpoints!(produce_response, brokers));
        let moved = &mut reply.responses[0].partition_responses[0];
        (moved.error_code, moved.current_leader.leader_id) = (NOT_LEADER, NEWCOMER.into());
        request.reply(&reply.with_unknown_tagged_field(9, "later".into()))
    });
}

#[test]
fn small_fetch_replies_are_rewritten() {
    let records = fetch_reply(KIB).with_unknown_tagged_field(9, "later".into());
    let ask = |client: &mut Client, version| client.send(version, &samples::fetch(3));
    expect_rewritten(16..=18, ask, |request, brokers| {
        request.reply(&records.clone().with_node_endpoints(endpoints!(fetch_response, brokers)))
    });
}

#[test]
fn small_share_fetch_replies_are_rewritten() {
    let records = share_fetch_reply(KIB);
    expect_rewritten(1..=2, send_share_fetch, |request, brokers| {
        request
            .reply(&records.clone().with_node_endpoints(endpoints!(share_fetch_response, brokers)))
    });
}

#[test]
fn share_acknowledge_replies_are_rewritten() {
    expect_rewritten([1], send_share_acknowledge, share_acknowledge_reply);
    expect_rewritten([2], send_share_acknowledge, |request, brokers| {
        // v2 puts a lock timeout after the header, the throttle, the error and its null message.
        edited(&share_acknowledge_reply(request, brokers), 16, 0, &30_000_i32.to_be_bytes())
    });
}

/// Shorter than the brokers' host by much and by little, as long, and longer.
const HOSTS: [&str; 4] = ["w", "weir.tes", "weir.test", "weir.example.test"];

/// Passes a large reply through, and checks that its length holds and no real address is left.
#[track_caller]
fn stream(stage: &Stage, client: &Client, broker: &Broker, reply: &[u8]) -> Bytes {
    let received = thread::scope(|scope| {
        scope.spawn(|| broker.write(reply));
        client.read_frame()
    });
    assert_eq!(received.len(), reply.len());
    let tail = &received[received.len() - KIB..];
    for (_, host, _) in stage.cluster.topology().endpoints() {
        assert!(!tail.windows(host.len()).any(|bytes| bytes == host.as_bytes()), "{host} leaked");
    }
    received
}

#[test]
fn streamed_fetch_replies_name_weir_or_nobody() {
    let records = fetch_reply(9 * MIB).with_unknown_tagged_field(9, "later".into());
    for host in HOSTS {
        let (stage, advertised, mut client, broker) = after_a_leader_change(host);
        for version in 16..=18 {
            let request = client.send(version, &samples::fetch(3));
            broker.expect(&request);
            let real = endpoints!(fetch_response, stage.cluster.topology());
            let reply = request.reply(&records.clone().with_node_endpoints(real));
            let received: FetchResponse =
                request.decode_reply(stream(&stage, &client, &broker, &reply));

            assert!(received.responses == records.responses, "the records changed");
            assert_eq!(received.unknown_tagged_fields[&9], "later");
            let fits = host.len() <= "127.0.0.1".len();
            if fits || !received.node_endpoints.is_empty() {
                assert_eq!(
                    received.node_endpoints,
                    endpoints!(fetch_response, advertised),
                    "{host}"
                );
                stage.link_to(NEWCOMER);
            }
        }
    }
}

#[test]
fn streamed_share_fetch_replies_name_weir_or_nobody() {
    let records = share_fetch_reply(9 * MIB);
    for host in HOSTS {
        let (stage, advertised, mut client, broker) = after_a_leader_change(host);
        for version in 1..=2 {
            let request = send_share_fetch(&mut client, version);
            broker.expect(&request);
            let real = endpoints!(share_fetch_response, stage.cluster.topology());
            let reply = request.reply(&records.clone().with_node_endpoints(real));
            let received: ShareFetchResponse =
                request.decode_reply(stream(&stage, &client, &broker, &reply));

            assert!(received.responses == records.responses, "the records changed");
            let fits = host.len() <= "127.0.0.1".len();
            if fits || !received.node_endpoints.is_empty() {
                assert_eq!(
                    received.node_endpoints,
                    endpoints!(share_fetch_response, advertised),
                    "{host}"
                );
                stage.link_to(NEWCOMER);
            }
        }
    }
}

#[test]
fn records_that_look_like_endpoints_are_left_alone() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    broker.expect(&fetch);
    let real = endpoints!(fetch_response, stage.cluster.topology());
    let lookalike = fetch.reply(&FetchResponse::default().with_node_endpoints(real));
    let mut reply = samples::fetch_reply(1, 0);
    reply.responses[0].partitions[0].records = Some(lookalike.repeat(20_000).into());

    let reply = fetch.reply(&reply);
    broker.write_in_background(reply.clone());
    client.expect_bytes(&reply);
}

#[test]
fn versions_without_endpoints_pass_unchanged() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    for version in 4..=15 {
        let fetch = client.send(version, &samples::fetch(2));
        broker.expect(&fetch);
        let reply = fetch.reply(&samples::fetch_reply(2, 100 * KIB));
        broker.write(&reply);
        client.expect_bytes(&reply);
    }
    for version in 3..=9 {
        let produce = client.send(version, &samples::produce(KIB));
        broker.expect(&produce);
        broker.acknowledge(&produce);
        client.expect_acknowledgement(&produce);
    }
}
