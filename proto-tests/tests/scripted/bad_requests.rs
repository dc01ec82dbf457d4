//! Bad input from a client closes that connection alone, with one log line.

use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::wire::frame;
use proto_tests::wire::samples::{KIB, MIB};

use crate::stage::{Stage, round_trip};

/// Sends `bytes` on a new connection and on a used one. None of them may reach a broker.
#[track_caller]
fn expect_refusal(bytes: &[u8], reason: &str, words: &[&str]) {
    let stage = Stage::capped([1], "");
    let (mut bystander, its_broker) = stage.link();
    let client = Client::connect(stage.weir.addr());
    client.write(bytes);
    client.expect_closed();
    stage.expect_close(reason, words);
    assert!(stage.cluster.try_accept().is_none());

    let (client, broker) = stage.link();
    client.write(bytes);
    client.expect_closed();
    broker.expect_closed();

    round_trip(&mut bystander, &its_broker);
    stage.expect_rest();
}

#[test]
fn a_negative_length() {
    expect_refusal(b"\xff\xff\xff\xfe\0\x12\0\0\0\0\0\x01\0\0", "bad_request", &["length"]);
}

#[test]
fn a_frame_too_short_for_a_header() {
    expect_refusal(&frame(b""), "bad_request", &[]);
    expect_refusal(&frame(b"\0\x12\0\0\0"), "bad_request", &[]);
}

#[test]
fn a_length_of_two_gibibytes() {
    expect_refusal(
        b"\x7f\xff\xff\xff\0\0\0\x09\0\0\0\x01\0\0",
        "request_too_large",
        &["--max-request-size"],
    );
}

#[test]
fn a_client_id_longer_than_its_frame() {
    expect_refusal(&frame(b"\0\x12\0\0\0\0\0\x01\x7f\xffme"), "bad_request", &[]);
}

#[test]
fn a_false_count_of_header_tags() {
    expect_refusal(&frame(b"\0\0\0\x09\0\0\0\x01\0\0\xff\xff\xff\xff\x07\0\0"), "bad_request", &[]);
}

#[test]
fn a_produce_that_ends_before_its_acks() {
    expect_refusal(&frame(b"\0\0\0\x07\0\0\0\x01\0\0\xff\xff"), "bad_request", &[]);
}

#[test]
fn http() {
    expect_refusal(b"GET /metrics HTTP/1.1\r\nHost: weir\r\n\r\n", "bad_request", &["HTTP"]);
    expect_refusal(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "bad_request", &["HTTP"]);
}

#[test]
fn a_load_balancers_proxy_header() {
    let v2 = b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\x7f\0\0\x01\x7f\0\0\x01\x9c\x40\x23\x84";
    for header in [&b"PROXY TCP4 127.0.0.1 127.0.0.1 40000 9092\r\n"[..], v2] {
        expect_refusal(header, "bad_request", &["PROXY protocol", "load balancer"]);
    }
}

#[test]
fn other_protocols_are_not_taken_for_large_requests() {
    for (start, name) in [
        (&b"SSH-2.0-OpenSSH_9.2\r\n"[..], "speaks SSH"),
        (b"AMQP\0\0\x09\x01", "speaks AMQP"),
        (b"JRMI\0\x02K", "speaks JMX"),
        (b"*1\r\n$4\r\nPING\r\n", "speaks Redis"),
        (b"ruok", "speaks ZooKeeper"),
        (b"hi\r\n", "sent text"),
    ] {
        expect_refusal(start, "bad_request", &[name, "check the port"]);
    }
}

#[test]
fn tls_to_a_plain_port() {
    let start_of_a_client_hello = b"\x16\x03\x01\x02\0\x01\0\x01\xfc\x03\x03";
    expect_refusal(start_of_a_client_hello, "bad_request", &["TLS"]);
}

#[test]
fn a_frame_cut_short() {
    for sent in [2, 12, 100 * KIB] {
        let stage = Stage::new("");
        let (mut client, broker) = stage.link();
        let cut = client.compose_produce(MIB).frame.slice(..sent);
        client.write(&cut);
        client.finish_writing();

        client.expect_closed();
        assert!(cut.starts_with(&broker.read_until_closed()));
        stage.expect_close("bad_request", &[]);
        stage.expect_rest();
    }
}

#[test]
fn a_false_count_in_a_body_is_left_for_the_broker_to_judge() {
    let stage = Stage::new("");
    let baseline = stage.warm_resident_bytes();
    let (mut client, broker) = stage.link();
    broker.expect(&client.send_raw(3, 1, &i32::MAX.to_be_bytes()));
    broker.expect(&client.send_raw(3, 12, b"\0\xff\xff\xff\xff\x0f"));
    assert!(stage.peak_growth_since(baseline) < 4 * MIB);
}

#[test]
fn damaged_requests_never_hurt_another_connection() {
    let stage = Stage::new("");
    let (mut bystander, its_broker) = stage.link();
    let mut random = fastrand::Rng::with_seed(2);
    let valid = [bystander.fetch(), bystander.produce(80)];
    for _ in 0..300 {
        let mut bytes = random.choice(&valid).unwrap().frame.to_vec();
        for _ in 0..3 {
            let at = random.usize(..bytes.len());
            bytes[at] = random.choice([0, 1, 3, 0x7f, 0x80, 0xff]).unwrap();
        }
        let (client, broker) = stage.link();
        client.write(&bytes);
        client.finish_writing();
        wait_until("weir's verdict", || broker.is_readable());
    }
    valid.iter().for_each(|request| its_broker.expect(request));
    stage.weir.wait_for_metric("weir_connections_open", &[], 1.0);
}
