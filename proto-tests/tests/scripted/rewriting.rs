//! Metadata, FindCoordinator and DescribeCluster name weir's addresses, and are otherwise intact.

use bytes::Bytes;
use kafka_protocol::messages::describe_cluster_response::DescribeClusterBroker;
use kafka_protocol::messages::find_coordinator_response::Coordinator;
use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::metadata_response::{
    MetadataResponsePartition, MetadataResponseTopic,
};
use kafka_protocol::messages::{
    DescribeClusterRequest, DescribeClusterResponse, FindCoordinatorRequest,
    FindCoordinatorResponse, MetadataRequest, MetadataResponse,
};
use proto_tests::scripted::{Client, Cluster, Topology};
use proto_tests::wire::{Request, text};

use crate::stage::{METADATA_VERSION, Stage, edited};

/// Shorter than the brokers' host, longer, and long enough for a second byte of length.
fn stages() -> impl Iterator<Item = (Stage, Topology)> {
    let long = format!("{}test", "a-long-label.".repeat(12));
    ["w".to_owned(), "weir.example.test".to_owned(), long].into_iter().map(|host| {
        let stage = Stage::with_brokers([1, 2, 1003], &format!("--advertise {host}"));
        let advertised = Topology { host: Some(host), ..stage.advertised() };
        (stage, advertised)
    })
}

/// Checks that the client gets the reply that a broker with weir's addresses would have sent.
#[track_caller]
fn expect_rewritten<R: kafka_protocol::protocol::Request>(
    versions: impl IntoIterator<Item = i16> + Clone,
    ask: R,
    reply: impl Fn(&Request, &Topology) -> Bytes,
) {
    for (stage, advertised) in stages() {
        let (mut client, broker) = stage.link();
        for version in versions.clone() {
            let request = client.send(version, &ask);
            broker.expect(&request);
            broker.write(&reply(&request, &stage.cluster.topology()));
            assert_eq!(client.read_frame(), reply(&request, &advertised), "{request:?}");
        }
    }
}

fn topic(name: &str) -> MetadataResponseTopic {
    let partition = MetadataResponsePartition::default()
        .with_leader_id(1.into())
        .with_replica_nodes(vec![1.into(), 2.into()]);
    MetadataResponseTopic::default()
        .with_name(Some(text(name).into()))
        .with_partitions(vec![partition])
}

#[test]
fn metadata_is_rewritten_at_every_version() {
    expect_rewritten(0..=13, MetadataRequest::default(), |request, brokers| {
        request.reply(&brokers.metadata().with_topics(vec![topic("orders")]))
    });
}

#[test]
fn nulls_empty_arrays_and_unknown_tags_survive() {
    let tag = || Bytes::from_static(b"from a later Kafka");
    expect_rewritten(9..=13, MetadataRequest::default().with_topics(None), |request, brokers| {
        let mut metadata =
            brokers.metadata().with_cluster_id(None).with_unknown_tagged_field(77, tag());
        metadata.brokers[0].rack = Some(text(""));
        metadata.brokers[1].rack = Some(text("rack-b"));
        metadata.brokers[1].unknown_tagged_fields.extend([(5, tag()), (300, Bytes::new())]);
        metadata.topics =
            vec![topic("empty").with_partitions(vec![]).with_unknown_tagged_field(9, tag())];
        request.reply(&metadata)
    });
}

#[test]
fn metadata_without_brokers_passes() {
    expect_rewritten([0, 13], MetadataRequest::default(), |request, brokers| {
        request.reply(&brokers.metadata().with_brokers(vec![]))
    });
}

#[test]
fn a_tag_in_the_reply_header_and_a_stray_byte_at_the_end_survive() {
    expect_rewritten([12, 13], MetadataRequest::default(), |request, brokers| {
        let tagged = edited(&request.reply(&brokers.metadata()), 8, 1, b"\x01\x07\x02hi");
        edited(&tagged, tagged.len(), 0, &[0])
    });
}

#[test]
fn the_first_metadata_request_may_name_a_topic() {
    let stage = Stage::new("");
    let mut client = Client::connect(stage.weir.addr());
    let orders = MetadataRequestTopic::default().with_name(Some(text("orders").into()));
    let request =
        client.send(METADATA_VERSION, &MetadataRequest::default().with_topics(Some(vec![orders])));
    let broker = stage.cluster.accept();
    broker.expect(&request);
    broker.answer(&request, &stage.cluster.metadata().with_topics(vec![topic("orders")]));

    let expected = stage.advertised().metadata().with_topics(vec![topic("orders")]);
    assert_eq!(client.receive::<MetadataResponse>(&request), expected);
}

#[test]
fn a_single_coordinator_is_rewritten() {
    expect_rewritten(0..=3, FindCoordinatorRequest::default(), |request, brokers| {
        let (id, host, port) = brokers.endpoints().last().unwrap();
        request.reply(
            &FindCoordinatorResponse::default().with_node_id(id).with_host(host).with_port(port),
        )
    });
}

#[test]
fn a_missing_coordinator_is_left_alone() {
    expect_rewritten(0..=3, FindCoordinatorRequest::default(), |request, _| {
        let missing = FindCoordinatorResponse::default().with_node_id((-1).into()).with_port(-1);
        request.reply(&missing.with_error_code(15))
    });
}

#[test]
fn a_batch_of_coordinators_is_rewritten_but_for_its_errors() {
    expect_rewritten(4..=6, FindCoordinatorRequest::default(), |request, brokers| {
        let missing =
            Coordinator::default().with_node_id((-1).into()).with_port(-1).with_error_code(15);
        let found = brokers.endpoints().map(|(id, host, port)| {
            Coordinator::default()
                .with_key(text(id.0))
                .with_node_id(id)
                .with_host(host)
                .with_port(port)
        });
        let coordinators = [missing].into_iter().chain(found).collect();
        request.reply(&FindCoordinatorResponse::default().with_coordinators(coordinators))
    });
}

fn description(brokers: &Topology) -> DescribeClusterResponse {
    let brokers = brokers.endpoints().map(|(id, host, port)| {
        DescribeClusterBroker::default().with_broker_id(id).with_host(host).with_port(port)
    });
    DescribeClusterResponse::default()
        .with_cluster_id(text(Cluster::ID))
        .with_brokers(brokers.collect())
}

#[test]
fn describe_cluster_is_rewritten_at_every_version() {
    expect_rewritten(0..=2, DescribeClusterRequest::default(), |request, brokers| {
        request.reply(&description(brokers))
    });
}

#[test]
fn controllers_are_not_taken_for_brokers() {
    const CONTROLLERS: i8 = 2;
    let (stage, controllers) = (Stage::new(""), Cluster::start([1]));
    let (mut client, broker) = stage.link();
    let request =
        client.send(1, &DescribeClusterRequest::default().with_endpoint_type(CONTROLLERS));
    broker.expect(&request);
    let reply =
        request.reply(&description(&controllers.topology()).with_endpoint_type(CONTROLLERS));
    broker.write(&reply);

    client.expect_bytes(&reply);
    stage.expect_service();
}
