//! What each side sees when the other one leaves, or never finishes.

use std::thread::sleep;
use std::time::Duration;

use proto_tests::process::Signal;
use proto_tests::wait::wait_until;
use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};

use crate::stage::{Stage, acknowledge, round_trip};

#[test]
fn a_client_sees_eof_when_the_broker_closes_an_idle_connection() {
    let stage = Stage::new("");
    let (client, broker) = stage.link();
    drop(broker);
    client.expect_closed();
    stage.weir.wait_for_metric(
        "weir_connections_closed_total",
        &[("reason", "broker_closed")],
        1.0,
    );
}

#[test]
fn a_broker_sees_eof_when_the_client_closes_an_idle_connection() {
    let stage = Stage::new("");
    let (client, broker) = stage.link();
    drop(client);
    broker.expect_closed();
    stage.weir.wait_for_metric(
        "weir_connections_closed_total",
        &[("reason", "client_closed")],
        1.0,
    );
}

#[test]
fn requests_sent_before_the_clients_eof_are_forwarded_and_answered() {
    let stage = Stage::new("--in-flight-requests-high 1");
    let (mut client, broker) = stage.link();
    let sent = [(); 3].map(|()| client.produce(KIB));
    client.finish_writing();

    for produce in sent {
        broker.expect(&produce);
        acknowledge(&client, &broker, &[produce]);
    }
    client.expect_closed();
    broker.expect_closed();
}

#[test]
fn acks_0_sent_just_before_a_close_all_arrives() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let sent =
        [(); 10].map(|()| client.send(PRODUCE_VERSION, &samples::produce(10 * KIB).with_acks(0)));
    drop(client);

    sent.iter().for_each(|produce| broker.expect(produce));
    broker.expect_closed();
}

#[test]
fn a_first_acks_0_that_waits_at_the_gate_outlives_a_reset() {
    let stage = Stage::new("--limit-produce-rate 10KiB");
    let (mut client, broker) = stage.link();
    let paid_for_slowly = client.produce(20 * KIB);
    broker.expect(&paid_for_slowly);
    let held = client.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    stage.expect_paused("rate_limit", 1);
    client.reset();
    broker.acknowledge(&paid_for_slowly);
    broker.expect(&held);
}

#[test]
fn a_service_that_answers_acks_0_anyway_is_tolerated() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let produce = client.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    broker.expect(&produce);
    acknowledge(&client, &broker, &[produce]);
    round_trip(&mut client, &broker);
}

#[test]
fn replies_sent_before_the_brokers_eof_are_delivered() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    broker.expect(&fetch);
    let reply = fetch.reply(&samples::fetch_reply(1, 512 * KIB));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            broker.write(&reply);
            broker.finish_writing();
        });
        // The client is slower than the close.
        sleep(Duration::from_millis(200));
        client.expect_bytes(&reply);
    });
    client.expect_closed();
}

#[test]
fn a_request_lost_with_its_broker_is_neither_acknowledged_nor_replayed() {
    let stage = Stage::with_brokers([1, 2], "");
    let (mut client, broker) = stage.link();
    broker.expect(&client.produce(KIB));
    broker.reset();

    client.expect_closed();
    stage.expect_rest();
    stage.expect_service();
    assert!(stage.cluster.try_accept().is_none(), "the request was sent again");
}

#[test]
fn a_reset_is_noticed_while_the_client_is_paused() {
    let stage = Stage::new("--in-flight-requests-high 1");
    let (mut client, broker) = stage.link();
    broker.expect_only(&client.pipeline_produces(3, KIB)[..1]);

    client.reset();
    broker.expect_closed();
    stage.expect_rest();
}

#[test]
fn a_reset_inside_a_large_frame_closes_the_other_side() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let produce = client.compose_produce(MIB);
    client.write(&produce.frame[..128 * KIB]);
    broker.expect_bytes(&produce.frame[..KIB]);
    client.reset();
    assert!(produce.frame[KIB..128 * KIB].starts_with(&broker.read_until_closed()));

    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    broker.expect(&fetch);
    let reply = fetch.reply(&samples::fetch_reply(1, 4 * MIB));
    broker.write(&reply[..128 * KIB]);
    client.expect_bytes(&reply[..KIB]);
    broker.reset();
    assert!(reply[KIB..128 * KIB].starts_with(&client.read_until_closed()));
    stage.expect_rest();
}

#[test]
fn a_fault_after_an_orderly_close_is_the_cause_that_is_logged() {
    let stage = Stage::new("");
    let (mut client, broker) = stage.link();
    let fetch = client.fetch();
    client.finish_writing();
    broker.expect(&fetch);
    let reply = fetch.reply(&samples::fetch_reply(1, MIB));
    broker.write(&reply[..2 * KIB]);
    client.expect_bytes(&reply[..KIB]);
    broker.finish_writing();

    assert!(reply[KIB..2 * KIB].starts_with(&client.read_until_closed()));
    stage.expect_close("bad_reply", &["inside a reply"]);
}

#[test]
fn the_wait_for_replies_after_a_clients_eof_has_a_deadline() {
    let stage = Stage::new("--request-deadline 300ms");
    let (mut client, broker) = stage.link();
    broker.expect(&client.produce(KIB));
    client.finish_writing();

    client.expect_closed();
    stage.expect_rest();
}

#[test]
fn an_unfinished_request_has_a_deadline() {
    for sent in [2, 12, 100 * KIB] {
        let stage = Stage::new("--request-deadline 300ms");
        let (mut client, broker) = stage.link();
        let produce = client.compose_produce(MIB);
        client.write(&produce.frame[..sent]);

        client.expect_closed();
        assert!(produce.frame[..sent].starts_with(&broker.read_until_closed()));
        stage.expect_close("request_deadline", &["--request-deadline"]);
        stage.expect_rest();
    }
}

#[test]
fn trickling_does_not_put_the_deadline_off() {
    let stage = Stage::new("--request-deadline 500ms");
    let (mut client, _broker) = stage.link();
    let produce = client.compose_produce(64 * KIB);
    let mut pieces = produce.frame.chunks(20);
    wait_until("weir to give up on the request", || {
        client.offer(pieces.next().expect("the frame outlasts the test"));
        client.is_readable()
    });
    stage.expect_close("request_deadline", &[]);
}

#[test]
fn idle_parked_and_paused_connections_have_no_deadline() {
    let stage = Stage::new("--request-deadline 3s --in-flight-requests-high 1");
    let (mut idle, idles_broker) = stage.link();
    let (mut paused, pauseds_broker) = stage.link();
    let behind_the_gate = paused.pipeline_produces(2, 256 * KIB);
    pauseds_broker.expect(&behind_the_gate[0]);
    let (mut blocked, blockeds_broker) = stage.link();
    let half_sent = blocked.pipeline_produces(1, 12 * MIB);
    stage.expect_paused("broker_not_reading", 1);

    sleep(Duration::from_secs(4));
    round_trip(&mut idle, &idles_broker);
    acknowledge(&paused, &pauseds_broker, &behind_the_gate[..1]);
    pauseds_broker.expect(&behind_the_gate[1]);
    blockeds_broker.expect(&half_sent[0]);
}

#[test]
fn sigint_stops_weir() {
    let mut stage = Stage::new("");
    let (client, _broker) = stage.link();
    stage.weir.process().signal(Signal::INT);
    assert_eq!(stage.weir.wait_for_exit().code(), Some(0));
    client.expect_closed();
}
