//! The produce budget, which all of a broker's connections share.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::messages::{HeartbeatRequest, JoinGroupRequest, SyncGroupRequest};
use proto_tests::scripted::{Broker, Client, Socket};
use proto_tests::wait::wait_until;
use proto_tests::wire::Request;
use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};

use crate::stage::{Stage, acknowledge, begin_huge_fetch, round_trip};

/// No request is charged more than an eighth, so any eight of this size or more fill the budget.
const SHARE: usize = 10 * KIB;
const BUDGET: &str = "--broker-produce-bytes 80KiB";
const WAITING: &str = "produce_budget";

/// Sends `count` shares, which all reach the broker.
#[track_caller]
fn take_shares(client: &mut Client, broker: &Broker, count: usize) -> Vec<Request> {
    let sent = client.pipeline_produces(count, SHARE);
    sent.iter().for_each(|produce| broker.expect(produce));
    sent
}

#[track_caller]
fn expect_used(stage: &Stage, bytes: usize) {
    stage.weir.wait_for_metric("weir_produce_budget_used_bytes", &[("broker", "1")], bytes as f64);
}

/// Checks that a healthy producer gets all of the budget, and so that nobody else holds any.
#[track_caller]
fn expect_whole_budget(stage: &Stage) {
    let (mut healthy, broker) = stage.link();
    let sent = take_shares(&mut healthy, &broker, 8);
    acknowledge(&healthy, &broker, &sent);
}

#[test]
fn a_slow_broker_gets_no_more_than_its_budget_from_all_connections() {
    let stage = Stage::new(BUDGET);
    let ((mut ann, anns_broker), (mut bob, bobs_broker)) = (stage.link(), stage.link());
    let anns = take_shares(&mut ann, &anns_broker, 5);
    let bobs = bob.pipeline_produces(5, SHARE);
    bobs_broker.expect_only(&bobs[..3]);
    stage.expect_paused(WAITING, 1);

    // Longer than a lease survives a delay that is the client's doing.
    sleep(Duration::from_millis(1500));
    bobs_broker.expect_silence();
    expect_used(&stage, 8 * SHARE);

    acknowledge(&ann, &anns_broker, &anns[..1]);
    bobs_broker.expect_only(&bobs[3..4]);

    acknowledge(&ann, &anns_broker, &anns[1..]);
    bobs_broker.expect(&bobs[4]);
    acknowledge(&bob, &bobs_broker, &bobs);
    stage.expect_rest();
}

#[test]
fn waiting_connections_get_the_budget_in_turn() {
    let stage = Stage::new(BUDGET);
    let (mut greedy, greedys_broker) = stage.link();
    let greedys = greedy.pipeline_produces(20, SHARE);
    greedys_broker.expect_only(&greedys[..8]);
    stage.expect_paused(WAITING, 1);

    let queue = [2, 3, 4].map(|waiting| {
        let (mut client, broker) = stage.link();
        let produce = client.produce(SHARE);
        stage.expect_paused(WAITING, waiting);
        (client, broker, produce)
    });

    // The greedy one was first in the queue, and then goes to its end.
    acknowledge(&greedy, &greedys_broker, &greedys[..1]);
    greedys_broker.expect_only(&greedys[8..9]);
    for (turn, (_, broker, produce)) in queue.iter().enumerate() {
        acknowledge(&greedy, &greedys_broker, &greedys[1 + turn..][..1]);
        broker.expect(produce);
        Socket::expect_silence_on(
            queue.iter().map(|(_, broker, _)| &**broker).chain([&*greedys_broker]),
        );
    }
}

#[test]
fn a_waiter_that_leaves_gives_up_its_turn() {
    let stage = Stage::new(BUDGET);
    let (mut holder, holders_broker) = stage.link();
    let held = take_shares(&mut holder, &holders_broker, 8);
    let ((mut leaver, leavers_broker), (mut next, nexts_broker)) = (stage.link(), stage.link());
    leaver.produce(SHARE);
    stage.expect_paused(WAITING, 1);
    let produce = next.produce(SHARE);
    stage.expect_paused(WAITING, 2);

    leaver.reset();
    leavers_broker.expect_closed();
    acknowledge(&holder, &holders_broker, &held[..1]);
    nexts_broker.expect(&produce);
}

#[test]
fn reaching_the_low_mark_does_not_lift_the_budget() {
    let stage = Stage::new(&format!("{BUDGET} --in-flight-requests-high 1"));
    let (mut client, broker) = stage.link();
    let heartbeat = client.send(4, &HeartbeatRequest::default());
    client.produce(SHARE);
    broker.expect(&heartbeat);
    let _holders = [(); 8].map(|()| {
        let (mut holder, its_broker) = stage.link();
        take_shares(&mut holder, &its_broker, 1);
        (holder, its_broker)
    });

    broker.write(&heartbeat.raw_reply(&[0; 8]));
    client.read_frame();
    stage.expect_paused(WAITING, 1);
    broker.expect_silence();
}

#[test]
fn long_polls_joins_and_heartbeats_are_never_charged() {
    let stage = Stage::new(BUDGET);
    let send_group_traffic = || {
        let (mut member, broker) = stage.link();
        broker.expect(&member.fetch());
        broker.expect(&member.send(9, &JoinGroupRequest::default()));
        broker.expect(&member.send(5, &SyncGroupRequest::default()));
        broker.expect(&member.send(4, &HeartbeatRequest::default()));
        (member, broker)
    };
    let _parked = send_group_traffic();
    assert_eq!(stage.weir.metric("weir_produce_budget_used_bytes", &[]), 0.0);

    let (mut producer, broker) = stage.link();
    take_shares(&mut producer, &broker, 8);
    send_group_traffic();
}

#[test]
fn a_stuck_broker_stalls_only_its_own_traffic() {
    let stage = Stage::with_brokers([1, 2], &format!("{BUDGET} --buffer-memory 1MiB"));
    let _stuck = [(); 12].map(|()| {
        let (mut client, broker) = stage.link();
        client.pipeline_produces(1, 6 * MIB);
        (client, broker)
    });
    stage.expect_paused(WAITING, 4);

    let (mut client, broker) = stage.link_to(2);
    let sent = take_shares(&mut client, &broker, 8);
    acknowledge(&client, &broker, &sent);
}

#[test]
fn a_huge_request_takes_only_an_eighth() {
    let stage = Stage::new(BUDGET);
    let (mut client, broker) = stage.link();
    broker.expect(&client.pipeline_produces(1, MIB)[0]);
    expect_used(&stage, SHARE);
    stage.expect_service();
}

#[test]
fn acks_0_returns_its_share_once_written() {
    let stage = Stage::new(BUDGET);
    let (mut client, broker) = stage.link();
    for _ in 0..20 {
        broker.expect(&client.send(PRODUCE_VERSION, &samples::produce(SHARE).with_acks(0)));
    }
    stage.expect_rest();
}

#[test]
fn a_lost_connection_returns_its_shares() {
    let stage = Stage::new(BUDGET);
    let (mut client, broker) = stage.link();
    take_shares(&mut client, &broker, 8);
    drop(broker);
    expect_whole_budget(&stage);

    let (mut client, broker) = stage.link();
    take_shares(&mut client, &broker, 8);
    client.reset();
    expect_whole_budget(&stage);
}

#[test]
fn a_client_that_gives_up_on_a_silent_link_gets_the_budget_on_its_next() {
    let stage = Stage::new(&format!("{BUDGET} --request-deadline 1h"));
    let (mut client, silent_broker) = stage.link();
    take_shares(&mut client, &silent_broker, 8);
    drop(client);
    expect_whole_budget(&stage);
}

#[test]
fn clients_that_trickle_cannot_hold_the_budget() {
    let stage = Stage::new(BUDGET);
    let mut sent = 128 * KIB;
    let tricklers = [(); 8].map(|()| {
        let (mut client, broker) = stage.link();
        let produce = client.compose_produce(256 * KIB);
        client.write(&produce.frame[..sent]);
        broker.expect_bytes(&produce.frame[..KIB]);
        (client, broker, produce)
    });

    let (mut healthy, broker) = stage.link();
    for produce in healthy.pipeline_produces(8, SHARE) {
        wait_until("the healthy producer's turn", || {
            for (client, _, produce) in &tricklers {
                client.write(&produce.frame[sent..][..1]);
            }
            sent += 1;
            broker.is_readable()
        });
        broker.expect(&produce);
    }

    for (client, broker, produce) in tricklers {
        client.write_in_background(produce.frame.slice(sent..));
        broker.expect_bytes(&produce.frame[KIB..]);
        acknowledge(&client, &broker, &[produce]);
    }
}

#[test]
fn a_client_that_stops_reading_cannot_hold_the_budget() {
    let stage = Stage::new(BUDGET);
    let (mut deaf, broker) = stage.link();
    let unread = begin_huge_fetch(&mut deaf, &broker);
    let held = take_shares(&mut deaf, &broker, 8);
    expect_whole_budget(&stage);

    deaf.expect_bytes(&unread);
    acknowledge(&deaf, &broker, &held);
    stage.expect_rest();
}

#[test]
fn a_throttled_client_cannot_hold_the_budget() {
    let stage = Stage::new(BUDGET);
    let (mut throttled, broker) = stage.link();
    let held = take_shares(&mut throttled, &broker, 8);
    broker.answer(&held[0], &samples::produce_reply().with_throttle_time_ms(120_000));
    throttled.read_frame();
    expect_whole_budget(&stage);

    acknowledge(&throttled, &broker, &held[1..]);
    stage.expect_rest();
}

#[test]
fn a_client_that_keeps_sending_while_throttled_cannot_hold_the_budget() {
    let stage = Stage::new(BUDGET);
    let (mut throttled, broker) = stage.link();
    let first = take_shares(&mut throttled, &broker, 1);
    broker.answer(&first[0], &samples::produce_reply().with_throttle_time_ms(120_000));
    throttled.read_frame();

    // As librdkafka does, while the broker has muted the connection.
    take_shares(&mut throttled, &broker, 8);
    expect_whole_budget(&stage);
}

#[test]
fn requests_behind_a_parked_one_cannot_hold_the_budget() {
    let stage = Stage::new(BUDGET);
    let (mut member, broker) = stage.link();
    broker.expect(&member.send(9, &JoinGroupRequest::default()));
    take_shares(&mut member, &broker, 8);
    expect_whole_budget(&stage);
}

#[test]
fn a_budget_of_one_byte_still_lets_requests_through() {
    let stage = Stage::new("--broker-produce-bytes 1");
    let (mut client, broker) = stage.link();
    round_trip(&mut client, &broker);
    round_trip(&mut client, &broker);
}
