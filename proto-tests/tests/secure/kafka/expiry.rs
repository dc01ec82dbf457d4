//! Logins that last five seconds. Each test holds one socket, so a disconnect cannot be hidden.

use std::collections::VecDeque;
use std::thread;
use std::time::{Duration, Instant};

use kafka_protocol::messages::metadata_request::MetadataRequestTopic;
use kafka_protocol::messages::{
    FetchRequest, FetchResponse, MetadataRequest, ProduceRequest, ProduceResponse,
    SaslAuthenticateRequest, SaslHandshakeRequest,
};
use proto_tests::clients::Librdkafka;
use proto_tests::clients::librdkafka::scenarios::Flow;
use proto_tests::pki::Folder;
use proto_tests::scripted::Client;
use proto_tests::wait::{wait_for, wait_until};
use proto_tests::weir::{Launch, Weir};
use proto_tests::wire::samples::{self, KIB, PRODUCE_VERSION};
use proto_tests::wire::text;

use super::stage::*;
use crate::parts::client::Caller;
use crate::parts::issuer::Issuer;

const LIFETIME: Duration = Duration::from_secs(5);
const TRAFFIC: Duration = Duration::from_secs(30);
/// The last version that names its topics.
const FETCH_VERSION: i16 = 12;

/// Creates `topic`, and connects to the leader of its first partition.
fn connect(weir: &Weir, topic: &str) -> Client {
    STAGE.create_topic(topic);
    let wanted = MetadataRequestTopic::default().with_name(Some(text(topic).into()));
    let request = MetadataRequest::default().with_topics(Some(vec![wanted]));
    let first = wait_for("this broker to know the topic", || {
        let mut reply = Caller::plaintext(weir.addr()).call(12, &request).unwrap();
        reply.topics.remove(0).partitions.into_iter().find(|p| p.partition_index == 0)
    });
    Client::connect(weir.broker_addr(first.leader_id.0))
}

fn produce(topic: &str, acks: i16, bytes: usize) -> ProduceRequest {
    let mut request = samples::produce(bytes).with_acks(acks);
    request.topic_data[0].name = text(topic).into();
    request
}

fn long_poll(topic: &str, wait: Duration) -> FetchRequest {
    let mut request = samples::fetch(1).with_max_wait_ms(wait.as_millis() as i32);
    request.topics[0].topic = text(topic).into();
    request
}

/// Keeps 16 requests in flight, with an acks=0 one between each two. A record's offset is its
/// number only if none before it was lost, repeated or overtaken.
fn pipeline(weir: &Weir, topic: &str) {
    let mut client = connect(weir, topic);
    let (started, mut sent, mut in_flight) = (Instant::now(), 0, VecDeque::new());
    while started.elapsed() < TRAFFIC || !in_flight.is_empty() {
        while started.elapsed() < TRAFFIC && in_flight.len() < 16 {
            let bytes = if sent % 100 == 0 { 200 * KIB } else { 100 };
            client.send(PRODUCE_VERSION, &produce(topic, 0, bytes));
            in_flight.push_back((client.send(PRODUCE_VERSION, &produce(topic, 1, 100)), sent + 1));
            sent += 2;
        }
        let Some((request, number)) = in_flight.pop_front() else { break };
        let reply: ProduceResponse = client.receive(&request);
        let partition = &reply.responses[0].partition_responses[0];
        assert_eq!((partition.error_code, partition.base_offset), (0, number));
        thread::sleep(Duration::from_millis(10));
    }
    assert!(sent > 100, "only {sent} records were sent");
}

/// A real client works meanwhile, and must never have to reconnect.
fn survive(weir: Launch, topic: &str) {
    let weir = weir.start();
    let mut flow = Flow::start(&Librdkafka::new(weir.addr()), &format!("{topic}-flow"));
    thread::scope(|scope| {
        let pipeline = scope.spawn(|| pipeline(&weir, topic));
        flow.run_until("the pipeline to end", || {
            thread::sleep(Duration::from_millis(200));
            pipeline.is_finished()
        });
    });
    let closed = |labels| weir.metric("weir_connections_closed_total", labels);
    assert_eq!(closed(&[]), closed(&[("reason", "client_closed")]), "only clients hang up");
    // The pipeline does write to one partition alone, and on a fast machine that is enough to show.
    let mut warnings = weir.log().lines_with(&["WARN"]);
    warnings.retain(|line| !line.contains(r#"rule="hot-partition" client_id="scripted""#));
    assert_eq!(warnings, [""; 0]);
}

#[test]
fn pipelined_traffic_outlives_its_logins() {
    let issuer = Issuer::of_tokens_lasting(15);
    let weir = || STAGE.weir_with_tls(BRIEF);
    // Side by side, since they mostly wait.
    thread::scope(|scope| {
        scope.spawn(|| survive(logging_in(weir(), "plain", PASSWORD), "brief-plain"));
        scope.spawn(|| survive(logging_in(weir(), "scram-sha-512", PASSWORD), "brief-scram"));
        scope.spawn(|| survive(issuer.serving(weir()), "brief-oauth"));
    });
    assert!(issuer.requests().len() >= 3, "the traffic outlived several tokens too");
}

#[test]
fn an_unacknowledged_produce_survives_behind_a_long_poll() {
    let weir = logging_in(STAGE.weir_with_tls(BRIEF), "scram-sha-256", PASSWORD).start();
    let mut client = connect(&weir, "parked");
    let (started, record) = (Instant::now(), produce("parked", 0, KIB));
    let poll = client.send(FETCH_VERSION, &long_poll("parked", 2 * LIFETIME));
    client.send(PRODUCE_VERSION, &record);
    let next = client.send(FETCH_VERSION, &long_poll("parked", LIFETIME));

    let records = |reply: FetchResponse| reply.responses[0].partitions[0].records.clone().unwrap();
    assert_eq!(records(client.receive(&poll)).len(), 0);
    assert!(started.elapsed() > LIFETIME, "the poll outlasted the login");
    // The broker fills in the start of a batch, up to its checksum.
    let sent = record.topic_data[0].partition_data[0].records.clone().unwrap();
    assert_eq!(records(client.receive(&next)).slice(16..), sent.slice(16..));
}

#[test]
fn a_connection_survives_a_change_of_account() {
    let folder = Folder::default();
    let account = |user, password| {
        let login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanisms=PLAIN";
        folder.write("account", format!("{login}\nsasl.username={user}\nsasl.password={password}"))
    };
    let weir = STAGE.weir(BARE).args(["--upstream-properties", &account("app", PASSWORD)]).start();
    let mut client = connect(&weir, "successor");
    let mut write_two = || {
        client.send(PRODUCE_VERSION, &produce("successor", 0, 100));
        let request = client.send(PRODUCE_VERSION, &produce("successor", 1, 100));
        client.receive::<ProduceResponse>(&request).responses[0].partition_responses[0].base_offset
    };
    assert_eq!(write_two(), 1);

    account("successor", "hunter2");
    weir.log().wait_for_line(&["reloaded"]);
    thread::sleep(LIFETIME);
    assert_eq!(write_two(), 3);
    let log = || STAGE.kafka.nodes().iter().map(|node| node.jvm().log()).collect::<String>();
    wait_until("the broker to log its refusal", || log().contains("from User.app: User.successor"));
}

#[test]
fn an_idle_connection_outlives_a_login_that_would_end_the_clients_own() {
    let (holding, passing) = (logging_in(STAGE.weir(BARE), "plain", PASSWORD), STAGE.weir(BARE));
    let (holding, passing) = (holding.start(), passing.start());
    let (mut served, mut alone) =
        (Caller::plaintext(holding.addr()), Caller::plaintext(passing.addr()));
    alone.call(1, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN"))).unwrap();
    let message = format!("\0app\0{PASSWORD}").into();
    alone.call(1, &SaslAuthenticateRequest::default().with_auth_bytes(message)).unwrap();
    assert_eq!((served.brokers().unwrap().len(), alone.brokers().unwrap().len()), (3, 3));

    thread::sleep(LIFETIME + Duration::from_millis(500));
    assert_eq!(served.brokers().unwrap().len(), 3);
    alone.expect_refusal();
}
