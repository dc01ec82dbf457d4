//! What brokers ration: connections and logins.

use std::net::TcpStream;
use std::thread::{self, sleep};
use std::time::{Duration, Instant};

use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;

use super::brokers::{Brokers, Health};
use super::{expect_service, greet, knock};

#[test]
fn health_checks_cost_the_brokers_no_connection_and_no_login() {
    for launch in [Brokers::weir, Brokers::weir_that_logs_in] {
        let brokers = Brokers::start(1);
        let weir = launch(&brokers).start();
        let before = brokers.tally(1);
        for door in [weir.addr(), weir.broker_addr(1)].repeat(50) {
            drop(TcpStream::connect(door).unwrap());
        }
        let http = Client::connect(weir.addr());
        http.write(b"GET /healthz HTTP/1.1\r\n\r\n");
        http.expect_closed();

        weir.wait_for_metric("weir_connections_closed_total", &[], 101.0);
        let after = brokers.tally(1);
        assert_eq!((after.connections, after.logins), (before.connections, before.logins));
    }
}

#[test]
fn a_crowd_at_a_frozen_broker_shares_one_connection_and_is_served_when_it_thaws() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir().flags("--connect-timeout 10m").start();
    brokers.set(2, Health::Frozen);
    // weir lets go of a client that has given up once it has found the broker silent.
    drop(knock(weir.broker_addr(2)));
    weir.wait_for_metric("weir_connections_closed_total", &[], 1.0);
    let before = brokers.tally(2).connections;

    (0..200).for_each(|_| drop(knock(weir.broker_addr(2))));
    let patient = knock(weir.broker_addr(2));
    expect_service(&weir, 1);
    weir.wait_for_metric("weir_connections_closed_total", &[], 202.0);
    assert_eq!(brokers.tally(2).connections, before);

    brokers.set(2, Health::Well);
    patient.read_frame();
    assert_eq!(brokers.tally(2).connections, before + 1);
}

#[test]
fn a_crowd_that_bootstraps_while_every_broker_is_frozen_costs_each_one_connection() {
    let brokers = Brokers::start(3);
    let weir = brokers.weir().flags("--connect-timeout 10m").start();
    let connections = || [1, 2, 3].map(|id| brokers.tally(id).connections);
    let before = connections();
    (1..=3).for_each(|id| brokers.set(id, Health::Frozen));

    (0..200).for_each(|_| drop(knock(weir.addr())));
    weir.wait_for_metric("weir_connections_closed_total", &[], 200.0);
    assert_eq!(connections(), before.map(|count| count + 1));
    assert_eq!(weir.get("/livez").0, 200);

    brokers.set(3, Health::Well);
    greet(weir.addr());
}

#[test]
fn only_so_many_logins_begin_at_a_broker_that_has_just_frozen() {
    let brokers = Brokers::start(2);
    let weir = brokers.weir_that_logs_in().flags("--connect-timeout 10m").start();
    let before = brokers.tally(2).connections;
    brokers.set(2, Health::Frozen);
    let crowd = [(); 200].map(|()| knock(weir.broker_addr(2)));
    // 64 for clients, and one of weir's own.
    wait_until("the first dials", || brokers.tally(2).connections >= before + 65);
    expect_service(&weir, 1);
    assert_eq!(brokers.tally(2).connections, before + 65);

    brokers.set(2, Health::Well);
    crowd.iter().for_each(|client| drop(client.read_frame()));
}

#[test]
fn clients_that_retry_a_refused_login_do_not_multiply_it() {
    let brokers = Brokers::start(1);
    let weir = brokers.weir_that_logs_in().start();
    brokers.set(1, Health::RefusingLogins);
    knock(weir.addr()).expect_closed();
    let (before, began) = (brokers.tally(1).logins, Instant::now());

    thread::scope(|scope| {
        for door in [weir.addr(), weir.broker_addr(1)].repeat(20) {
            scope.spawn(move || (0..4).for_each(|_| knock(door).expect_closed()));
        }
    });
    weir.wait_for_metric("weir_connections_closed_total", &[("reason", "login_failed")], 161.0);
    // Five while the pause between them grows, and then one a second.
    let (logins, allowed) = (brokers.tally(1).logins - before, 5 + began.elapsed().as_secs());
    assert!(logins as u64 <= allowed, "{logins} logins");

    brokers.set(1, Health::Well);
    expect_service(&weir, 1);
}

/// The connections and requests that an idle weir has sent a broker after `time`.
fn cost_of_idling(health: Health, time: Duration) -> (usize, usize) {
    let brokers = Brokers::start(1);
    brokers.set(1, health);
    let (began, weir) = (Instant::now(), brokers.weir().start());
    sleep(time.saturating_sub(began.elapsed()));
    let tally = brokers.tally(1);
    assert!(weir.is_ready());
    (tally.connections, tally.requests)
}

#[test]
fn an_idle_weir_where_only_clients_can_log_in_soon_stops_connecting() {
    // One to be refused, one to make sure of that, and one that is held open.
    let (connections, _) = cost_of_idling(Health::WantingClientLogins, Duration::from_secs(10));
    assert!(connections <= 3, "{connections} connections");
}

#[test]
#[ignore = "idles for a minute"]
fn an_idle_weir_is_nearly_silent() {
    let minute = Duration::from_secs(60);
    let locked_out = thread::spawn(move || cost_of_idling(Health::WantingClientLogins, minute));
    let (connections, requests) = cost_of_idling(Health::Well, minute);
    assert!(connections == 1 && requests <= 7, "{connections} connections, {requests} requests");
    let (connections, _) = locked_out.join().unwrap();
    assert!(connections <= 5, "{connections} connections");
}
