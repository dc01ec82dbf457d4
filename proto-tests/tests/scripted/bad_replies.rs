//! Bad input from a broker closes that connection alone, with one log line.

use std::io::Write;
use std::net::TcpListener;

use bytes::Bytes;
use kafka_protocol::messages::{
    ApiVersionsRequest, DescribeClusterRequest, FindCoordinatorRequest, MetadataRequest,
    ShareAcknowledgeRequest, ShareFetchRequest,
};
use proto_tests::ports::Ports;
use proto_tests::scripted::{Client, api_versions};
use proto_tests::weir::Weir;
use proto_tests::wire::samples::{self, KIB, MIB};
use proto_tests::wire::{Request, frame};

use crate::stage::{Stage, acknowledge, ask_for_metadata, edited, round_trip};

const TLS_ALERT: &[u8] = b"\x15\x03\x03\0\x02\x02\x50";
const HUGE_COUNT: &[u8] = b"\xff\xff\xff\xff\x07";

/// Answers a request with `lie`. The client may hear part of it, but never a whole frame.
#[track_caller]
fn expect_refusal(
    ask: impl Fn(&mut Client) -> Request,
    lie: impl Fn(&Request) -> Bytes,
    words: &[&str],
) {
    let stage = Stage::capped([1], "");
    let baseline = stage.warm_resident_bytes();
    let (mut bystander, its_broker) = stage.link();
    let (mut client, broker) = stage.link();
    let request = ask(&mut client);
    broker.expect(&request);
    let lie = lie(&request);
    broker.write_in_background(lie.clone());

    let heard = client.read_until_closed();
    assert!(
        heard.len() < lie.len() && lie.starts_with(&heard),
        "{} bytes got through",
        heard.len()
    );
    broker.expect_closed();
    stage.expect_close("bad_reply", words);
    round_trip(&mut bystander, &its_broker);
    stage.expect_rest();
    assert!(stage.peak_growth_since(baseline) < 4 * MIB);
}

fn produce(client: &mut Client) -> Request {
    client.produce(KIB)
}

#[test]
fn a_wrong_correlation_id() {
    let lie = |request: &Request| {
        Request { correlation_id: 999, ..request.clone() }.reply(&samples::produce_reply())
    };
    expect_refusal(produce, lie, &["correlation id", "999"]);
}

#[test]
fn a_negative_length() {
    expect_refusal(produce, |_| Bytes::from_static(b"\x80\0\0\0\0\0\0\x02"), &["length"]);
}

#[test]
fn a_frame_too_short_for_a_header() {
    expect_refusal(produce, |_| frame(b"\0\0"), &[]);
}

#[test]
fn http() {
    expect_refusal(produce, |_| "HTTP/1.1 400 Bad Request\r\n\r\n".into(), &["HTTP"]);
}

#[test]
fn a_tls_alert() {
    expect_refusal(produce, |_| TLS_ALERT.into(), &["TLS"]);
}

#[test]
fn a_false_count_in_any_reply_that_weir_edits() {
    fn check(version: i16, body: &impl kafka_protocol::protocol::Request, before_count: &[u8]) {
        let lie =
            |request: &Request| request.raw_reply(&[before_count, HUGE_COUNT, &[1; 40]].concat());
        expect_refusal(|client| client.send(version, body), lie, &[]);
    }
    check(3, &ApiVersionsRequest::default(), &[0; 2]);
    check(12, &MetadataRequest::default(), &[0; 5]);
    check(4, &FindCoordinatorRequest::default(), &[0; 5]);
    check(0, &DescribeClusterRequest::default(), b"\0\0\0\0\0\0\0\0\x01\0\0\0\0");
    check(10, &samples::produce(KIB), &[0; 1]);
    check(16, &samples::fetch(1), &[0; 11]);
    check(1, &ShareFetchRequest::default(), &[0; 12]);
    check(1, &ShareAcknowledgeRequest::default(), &[0; 8]);
}

#[test]
fn a_false_count_or_host_length_in_old_metadata() {
    let ask = |client: &mut Client| client.send(1, &MetadataRequest::default());
    expect_refusal(ask, |request| request.raw_reply(&i32::MAX.to_be_bytes()), &["Metadata"]);
    expect_refusal(
        ask,
        |request| request.raw_reply(b"\0\0\0\x01\0\0\0\x01\x7f\xffshort"),
        &["Metadata"],
    );
}

#[test]
fn records_that_run_past_the_end_of_a_streamed_fetch() {
    let lie = |fetch: &Request| {
        let reply = fetch.reply(&samples::fetch_reply(4, 4 * MIB));
        edited(&reply, reply.len() - KIB, KIB, &[])
    };
    expect_refusal(Client::fetch, lie, &["Fetch"]);
}

#[test]
fn a_reply_that_nobody_asked_for() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let request = client.produce(KIB);
    broker.expect(&request);
    acknowledge(&client, &broker, std::slice::from_ref(&request));

    broker.acknowledge(&request);
    client.expect_closed();
    stage.expect_close("bad_reply", &[]);
}

#[test]
fn a_good_reply_in_the_same_packet_as_a_bad_one_is_delivered() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let sent = client.pipeline_produces(2, KIB);
    broker.expect_only(&sent);
    broker.write(&[sent[0].reply(&samples::produce_reply()), frame(&[0x55; 20])].concat());

    client.expect_acknowledgement(&sent[0]);
    client.expect_closed();
}

#[test]
fn a_frame_cut_short() {
    for sent in [2, 12, 100 * KIB] {
        let stage = Stage::new("");
        let (mut client, broker) = stage.link();
        let fetch = client.fetch();
        broker.expect(&fetch);
        let cut = fetch.reply(&samples::fetch_reply(1, MIB)).slice(..sent);
        broker.write(&cut);
        broker.finish_writing();

        assert!(cut.starts_with(&client.read_until_closed()));
        stage.expect_close("bad_reply", &[]);
        stage.expect_rest();
    }
}

#[test]
fn a_length_of_a_gibibyte_is_not_allocated_or_waited_for() {
    let stage = Stage::capped([1], "--request-deadline 500ms");
    let baseline = stage.warm_resident_bytes();
    let (mut client, broker) = stage.link();
    let request = ask_for_metadata(&mut client, &broker);
    let reply = request.reply(&stage.cluster.metadata());
    broker.write(&[&(1_u32 << 30).to_be_bytes(), &reply[4..]].concat());

    client.read_until_closed();
    stage.expect_service();
    assert!(stage.peak_growth_since(baseline) < 4 * MIB);
}

#[test]
fn a_seed_that_is_not_kafka_is_named_and_survived() {
    let false_count = frame(&[&[0; 6][..], &i32::MAX.to_be_bytes()].concat());
    for (answer, word) in
        [(TLS_ALERT, "TLS"), (b"HTTP/1.1 400 Bad Request\r\n\r\n", "HTTP"), (&false_count, "")]
    {
        let ports = Ports::claim();
        let seed = TcpListener::bind(ports.addr(0)).unwrap();
        let weir = Weir::upstream(ports.addr(0)).start_unready();
        let (mut stream, _) = seed.accept().unwrap();
        stream.write_all(answer).unwrap();

        weir.log().wait_for_line(&[&ports.addr(0).to_string(), "WARN", word]);
        assert_eq!((weir.get("/livez").0, weir.get("/readyz").0), (200, 503));
    }
}

#[test]
fn damaged_replies_never_hurt_another_connection() {
    let stage = Stage::new("");
    let (mut bystander, its_broker) = stage.link();
    let mut random = fastrand::Rng::with_seed(3);
    // None of these holds an address, so no damage can make weir dial a stranger.
    for round in 0..300 {
        let (mut client, broker) = stage.link();
        let mut reply = match round % 3 {
            0 => client.produce(80).reply(&samples::produce_reply()),
            1 => client.fetch().reply(&samples::fetch_reply(3, 0)),
            _ => client.send(3, &ApiVersionsRequest::default()).reply(&api_versions()),
        }
        .to_vec();
        broker.receive();
        for _ in 0..3 {
            let at = random.usize(..reply.len());
            reply[at] = random.choice([0, 1, 3, 0x7f, 0x80, 0xff]).unwrap();
        }
        broker.write(&reply);
        drop(broker);
        client.read_until_closed();
    }
    round_trip(&mut bystander, &its_broker);
    stage.weir.wait_for_metric("weir_connections_open", &[], 1.0);
}
