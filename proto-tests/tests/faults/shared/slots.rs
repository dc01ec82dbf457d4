//! Connection slots, descriptors and memory.

use std::thread::sleep;
use std::time::Duration;

use kafka_protocol::messages::JoinGroupRequest;
use proto_tests::scripted::{Client, Socket};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::{self, KIB, MIB, PRODUCE_VERSION};

use super::brokers::{Brokers, Health};
use super::{expect_service, greet, knock};

fn wait_for_open(weir: &Weir, connections: usize) {
    weir.wait_for_metric("weir_connections_open", &[], connections as f64);
}

#[test]
fn clients_that_give_up_on_a_frozen_broker_leave_slots_for_a_healthy_one() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir().flags("--max-connections 100").start();
    let mut bystander = expect_service(&weir, 1);
    brokers.set(2, Health::Frozen);
    for _ in 0..12 {
        let crowd = [(); 10].map(|()| knock(weir.broker_addr(2)));
        sleep(Duration::from_millis(30));
        drop(crowd);
    }

    let newcomers = [(); 20].map(|()| expect_service(&weir, 1));
    greet(weir.addr());
    let produce = bystander.produce(KIB);
    bystander.expect_acknowledgement(&produce);
    // Those that have left go long before the request deadline, with no newcomer to push them.
    wait_for_open(&weir, 1 + newcomers.len());
}

#[test]
fn clients_that_wait_for_a_frozen_broker_yield_only_as_many_slots_as_are_needed() {
    // With a login they wait to be connected, and without one they wait for a reply.
    for launch in [Brokers::weir, Brokers::weir_that_logs_in] {
        let brokers = Brokers::start(2);
        let weir = launch(&brokers).flags("--max-connections 10 --connect-timeout 10m").start();
        let idle = expect_service(&weir, 2);
        brokers.set(2, Health::Frozen);
        let waiting = [(); 9].map(|()| knock(weir.broker_addr(2)));
        wait_for_open(&weir, 10);

        let _newcomer = expect_service(&weir, 1);
        weir.log().wait_for_line(&["too_many_connections", "does not answer"]);
        idle.expect_silence();
        assert!(waiting.iter().filter(|client| !client.is_readable()).count() >= 7);
    }
}

#[test]
fn clients_that_never_speak_yield_their_slots() {
    let brokers = Brokers::start(1);
    let weir = brokers.weir().flags("--max-connections 10").start();
    let _mute = [(); 10].map(|()| Client::connect(weir.addr()));
    wait_for_open(&weir, 10);
    sleep(Duration::from_secs(2));

    expect_service(&weir, 1);
    weir.log().wait_for_line(&["too_many_connections", "has sent no request"]);
}

#[test]
fn a_slow_but_healthy_broker_keeps_its_clients_and_gets_every_acks_0_record() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir().flags("--max-connections 2 --in-flight-requests-high 1").start();
    let [mut staying, mut leaving] = [(); 2].map(|()| greet(weir.broker_addr(2)));
    brokers.set(2, Health::Throttling);
    let awaited = staying.produce(KIB);
    // The records wait unread behind a request in flight, so weir has not seen their acks.
    leaving.produce(KIB);
    for _ in 0..20 {
        leaving.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    }
    leaving.finish_writing();

    for _ in 0..8 {
        sleep(Duration::from_millis(500));
        knock(weir.broker_addr(1)).expect_closed();
    }
    brokers.set(2, Health::Well);
    staying.expect_acknowledgement(&awaited);
    wait_until("every record to arrive", || brokers.tally(2).produces == 22);
}

#[test]
fn a_broker_that_refuses_only_new_connections_keeps_the_clients_that_it_has() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir().flags("--max-connections 2").start();
    let [mut busy, mut joining] = [(); 2].map(|()| greet(weir.broker_addr(2)));
    joining.send(5, &JoinGroupRequest::default());
    brokers.set(2, Health::Full);

    let newcomers = [(); 40].map(|()| {
        let produce = busy.produce(KIB);
        busy.expect_acknowledgement(&produce);
        sleep(Duration::from_millis(100));
        knock(weir.broker_addr(1))
    });
    newcomers[0].expect_closed();
    joining.expect_silence();
}

#[test]
fn acks_0_records_of_a_client_that_has_left_outlast_a_pause_of_their_broker() {
    let brokers = Brokers::start(2);
    let weir =
        brokers.weir_that_logs_in().flags("--max-connections 2 --connect-timeout 10m").start();
    brokers.set(2, Health::Frozen);
    let mut producer = Client::connect(weir.broker_addr(2));
    producer.send(PRODUCE_VERSION, &samples::produce(KIB).with_acks(0));
    drop(producer);
    let waiting = knock(weir.broker_addr(2));
    wait_for_open(&weir, 2);

    let _newcomer = expect_service(&weir, 1);
    waiting.expect_closed();
    knock(weir.broker_addr(1)).expect_closed();
    brokers.set(2, Health::Well);
    wait_until("the record to arrive", || brokers.tally(2).produces == 1);
}

#[test]
fn descriptors_last_when_every_broker_freezes_under_a_crowd() {
    let brokers = Brokers::start(3);
    let launch = brokers.weir().through(["prlimit", "--nofile=256"]);
    let weir = launch.flags("--max-connections 1000").start();
    weir.log().wait_for_line(&["WARN", "--max-connections 1000", "ulimit"]);
    (1..=3).for_each(|id| brokers.set(id, Health::Frozen));

    let doors = [weir.addr(), weir.broker_addr(1), weir.broker_addr(2), weir.broker_addr(3)];
    let mut crowd = Vec::new();
    for door in doors.into_iter().cycle().take(300) {
        crowd.push(knock(door));
        assert_eq!(weir.get("/livez").0, 200);
    }
    let refused = [("reason", "too_many_connections")];
    wait_until("a refusal", || weir.metric("weir_connections_closed_total", &refused) > 0.0);
    assert_eq!(weir.log().lines_with(&["descriptors ran out"]), [""; 0]);

    drop(crowd);
    brokers.set(1, Health::Well);
    wait_until("room", || weir.metric("weir_connections_open", &[]) < 10.0);
    expect_service(&weir, 1);
}

#[test]
fn a_crowd_that_floods_a_frozen_broker_leaves_memory_for_a_healthy_one() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir().flags("--buffer-memory 1MiB --socket-buffer 256KiB").start();
    let mut crowd = [(); 30].map(|()| greet(weir.broker_addr(2)));
    brokers.set(2, Health::Frozen);
    crowd.iter_mut().for_each(|client| drop(client.pipeline_produces(3, 512 * KIB)));
    wait_until("the crowd to stall", || weir.metric("weir_paused_connections", &[]) >= 30.0);

    let mut healthy = expect_service(&weir, 1);
    for produce in healthy.pipeline_produces(3, MIB) {
        healthy.expect_acknowledgement(&produce);
    }
    assert!(weir.metric("weir_buffer_memory_used_bytes", &[]) <= MIB as f64);
    Socket::expect_silence_on(crowd.iter().map(|client| &**client));
}
