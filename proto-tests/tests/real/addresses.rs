//! Draws each reply that names a broker out of real Kafka, directly and then through weir.
//!
//! Clients meet some of these only in the instant after a leader moves, so the requests are made by
//! hand and sent to the wrong broker on purpose.

use std::net::SocketAddr;

use kafka_protocol::messages::metadata_response::MetadataResponseTopic;
use kafka_protocol::messages::share_fetch_request::{FetchPartition, FetchTopic};
use kafka_protocol::messages::{
    BrokerId, DescribeClusterRequest, FetchRequest, FindCoordinatorRequest, MetadataRequest,
    ProduceRequest, ShareFetchRequest,
};
use kafka_protocol::protocol::{Message, Request};
use proto_tests::clients::librdkafka::PARTITIONS;
use proto_tests::clients::librdkafka::scenarios::RECORDS;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::kafka::Listener;
use proto_tests::scripted::Client;
use proto_tests::wait::wait_for;
use proto_tests::wire::samples::{self, MIB};
use proto_tests::wire::text;

use crate::stage::{KAFKA, through_weir};

type Named = Vec<(i32, SocketAddr)>;

/// Each message has a type of its own for the same three fields.
macro_rules! named {
    ($brokers:expr, $id:ident) => {
        $brokers.iter().map(|broker| address(broker.$id, &broker.host, broker.port)).collect()
    };
}

fn address(id: BrokerId, host: &str, port: i32) -> (i32, SocketAddr) {
    (id.0, format!("{host}:{port}").parse().expect("an IP address and a port"))
}

fn call<R: Request>(broker: SocketAddr, version: i16, body: &R) -> R::Response {
    let mut client = Client::connect(broker);
    let request = client.send(version, body);
    client.receive(&request)
}

/// Checks that `ask` gets the real addresses from broker `id`, and weir's through weir.
fn is_rewritten<R: Message>(id: i32, first_version: i16, ask: impl Fn(SocketAddr, i16) -> Named) {
    through_weir(|weir| {
        for version in first_version..=R::VERSIONS.max {
            let check = |addr_of: &dyn Fn(i32) -> SocketAddr| {
                let named = wait_for(&format!("a v{version} reply that names a broker"), || {
                    Some(ask(addr_of(id), version)).filter(|named| !named.is_empty())
                });
                for (id, addr) in named {
                    assert_eq!(addr, addr_of(id), "broker {id} at v{version}");
                }
            };
            check(&real_addr);
            check(&|id| weir.broker_addr(id));
        }
    });
}

fn real_addr(id: i32) -> SocketAddr {
    let node = KAFKA.nodes().iter().find(|node| node.id() == id);
    node.expect("a broker of the cluster").addr(Listener::DIRECT)
}

fn any_broker() -> i32 {
    KAFKA.nodes()[0].id()
}

fn topic_with(name: &str, records: usize) -> MetadataResponseTopic {
    let clients = Librdkafka::new(KAFKA.bootstrap(Listener::DIRECT));
    clients.admin().create_topic(name);
    clients.writer(name, &[("enable.idempotence", "true")]).write(records);
    let all = MetadataRequest::default().with_topics(None);
    wait_for("the topic in Metadata", || {
        let topics = call(real_addr(any_broker()), 12, &all).topics;
        topics.into_iter().find(|topic| topic.name == Some(text(name).into()))
    })
}

/// A broker that holds a copy of partition 0 and does not lead it.
fn follower(topic: &MetadataResponseTopic) -> i32 {
    let first = topic.partitions.iter().find(|p| p.partition_index == 0).expect("partition 0");
    first.replica_nodes.iter().find(|&&id| id != first.leader_id).expect("a follower").0
}

/// Moves every leader, so that a request for leader epoch 0 is out of date.
fn outdate_epoch_zero(name: &str) {
    Java::new(KAFKA.bootstrap(Listener::DIRECT)).run("move-leaders", name);
}

#[test]
fn in_metadata() {
    is_rewritten::<MetadataRequest>(any_broker(), 0, |broker, version| {
        named!(call(broker, version, &MetadataRequest::default()).brokers, node_id)
    });
}

#[test]
fn in_describe_cluster() {
    is_rewritten::<DescribeClusterRequest>(any_broker(), 0, |broker, version| {
        named!(call(broker, version, &DescribeClusterRequest::default()).brokers, broker_id)
    });
}

#[test]
fn in_find_coordinator() {
    is_rewritten::<FindCoordinatorRequest>(any_broker(), 0, |broker, version| {
        let find = FindCoordinatorRequest::default();
        if version < 4 {
            let reply = call(broker, version, &find.with_key(text("a")));
            named!(Vec::from_iter((reply.error_code == 0).then_some(reply)), node_id)
        } else {
            let find = find.with_coordinator_keys(["a", "b", "c"].map(text).into());
            let mut found = call(broker, version, &find).coordinators;
            found.retain(|coordinator| coordinator.error_code == 0);
            named!(found, node_id)
        }
    });
}

#[test]
fn in_produce() {
    let topic = topic_with("addresses-produce", 0);
    let mut produce = samples::produce(100);
    produce.topic_data[0].name = topic.name.clone().expect("a name");
    produce.topic_data[0].topic_id = topic.topic_id;
    is_rewritten::<ProduceRequest>(follower(&topic), 10, |broker, version| {
        named!(call(broker, version, &produce).node_endpoints, node_id)
    });
}

#[test]
fn in_fetch() {
    let topic = topic_with("addresses-fetch", 2 * RECORDS);
    outdate_epoch_zero("addresses-fetch");
    let fetch = |partitions| {
        let mut fetch = samples::fetch(partitions);
        fetch.topics[0].topic_id = topic.topic_id;
        fetch.topics[0].partitions[0].current_leader_epoch = 0;
        fetch
    };
    is_rewritten::<FetchRequest>(follower(&topic), 16, |broker, version| {
        named!(call(broker, version, &fetch(1)).node_endpoints, node_id)
    });

    // Behind megabytes of records the length has already gone out, so weir may drop the hint.
    let large = |broker| -> Named {
        let reply = call(broker, 16, &fetch(PARTITIONS as usize));
        let records = reply.responses[0].partitions.iter().flat_map(|p| &p.records);
        assert!(records.map(|records| records.len()).sum::<usize>() > MIB);
        named!(reply.node_endpoints, node_id)
    };
    assert_ne!(large(real_addr(follower(&topic))), []);
    through_weir(|weir| {
        for (id, addr) in large(weir.broker_addr(follower(&topic))) {
            assert_eq!(addr, weir.broker_addr(id));
        }
    });
}

#[test]
fn in_share_fetch() {
    let topic = topic_with("addresses-share", 0);
    let wanted = FetchTopic::default()
        .with_topic_id(topic.topic_id)
        .with_partitions(vec![FetchPartition::default()]);
    let fetch = ShareFetchRequest::default()
        .with_group_id(Some(text("addresses").into()))
        .with_member_id(Some(text("AAAAAAAAAAAAAAAAAAAAAg")))
        .with_max_records(10)
        .with_batch_size(10)
        .with_topics(vec![wanted]);
    is_rewritten::<ShareFetchRequest>(follower(&topic), 1, |broker, version| {
        named!(call(broker, version, &fetch).node_endpoints, node_id)
    });
}
