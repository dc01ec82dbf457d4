//! Finding a live broker, at start and after trouble.

use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::time::Duration;

use proto_tests::ports::Ports;
use proto_tests::scripted::{Client, Cluster};
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::KIB;
use socket2::SockRef;

use crate::stage::{Stage, acknowledge, ask_for_metadata, round_trip};

/// A listener whose queue is full, so that a connection to it is neither made nor refused.
fn black_hole(addr: SocketAddr) -> (TcpListener, Option<TcpStream>) {
    let listener = TcpListener::bind(addr).unwrap();
    SockRef::from(&listener).listen(0).unwrap();
    // weir may have taken the one place already.
    (listener, TcpStream::connect_timeout(&addr, Duration::from_secs(1)).ok())
}

#[test]
fn dead_and_silent_seeds_do_not_delay_bootstrap() {
    let (cluster, ports) = (Cluster::start([1]), Ports::claim());
    let [dead, silent, unreachable] = [0, 1, 2].map(|index| ports.addr(index));
    let _listeners = (TcpListener::bind(silent).unwrap(), black_hole(unreachable));

    // Waiting for any of them to time out would outlast the test's patience.
    let seeds = format!("{silent},{unreachable},{dead},{},{silent}", cluster.seeds());
    let stage =
        Stage { weir: Weir::upstream(seeds).flags("--connect-timeout 10m").start(), cluster };
    for _ in 0..20 {
        assert_eq!(stage.broker_behind(stage.weir.addr()), 1);
    }
}

#[test]
fn bootstrap_moves_on_when_its_broker_dies_or_vanishes() {
    let mut stage = Stage::with_brokers([1, 2, 3], "--connect-timeout 10m");
    let first = stage.broker_behind(stage.weir.addr());
    stage.cluster.stop(first);
    let second = stage.broker_behind(stage.weir.addr());
    stage.cluster.stop(second);
    let _vanished = black_hole(stage.cluster.addr(second));

    assert_eq!(stage.broker_behind(stage.weir.addr()), 1 + 2 + 3 - first - second);
}

#[test]
fn bootstrap_moves_on_when_its_broker_freezes() {
    let mut stage = Stage::with_brokers([1, 2], "--connect-timeout 10m");
    let first = stage.broker_behind(stage.weir.addr());
    stage.cluster.stop(first);
    let _frozen = TcpListener::bind(stage.cluster.addr(first)).unwrap();

    assert_eq!(stage.broker_behind(stage.weir.addr()), 1 + 2 - first);
}

#[test]
fn a_broker_that_never_accepts_is_given_up_on() {
    let mut stage = Stage::with_brokers([1, 2], "--connect-timeout 1s");
    stage.cluster.stop(2);
    let _vanished = black_hole(stage.cluster.addr(2));
    let mut client = Client::connect(stage.weir.broker_addr(2));
    client.pipeline_produces(1, KIB);

    stage.expect_service();
    client.expect_closed();
    stage.expect_close("broker_unreachable", &[&stage.cluster.addr(2).to_string()]);
}

#[test]
fn weir_starts_while_kafka_is_down_and_recovers() {
    let mut cluster = Cluster::start([1, 2]);
    cluster.stop(1);
    cluster.stop(2);
    let weir = Weir::upstream(cluster.seeds()).flags("--connect-timeout 1s").start_unready();
    let mut stage = Stage { weir, cluster };
    assert_eq!(stage.weir.get("/readyz").0, 503);

    let mut early = Client::connect(stage.weir.addr());
    early.pipeline_produces(1, KIB);
    early.expect_closed();
    stage.expect_close("broker_unreachable", &[]);

    stage.cluster.resume(2);
    wait_until("readiness", || stage.weir.is_ready());
    assert_eq!(stage.bootstrap(), stage.advertised().metadata());
}

#[test]
fn a_port_with_no_broker_acts_as_bootstrap() {
    let stage = Stage::new("");
    for port in stage.weir.broker_ports() {
        let (mut client, broker) = stage.cluster.link((Ipv4Addr::LOCALHOST, port).into());
        assert_eq!(stage.metadata_over(&mut client, &broker), stage.advertised().metadata());
    }
}

#[test]
fn clients_recover_from_a_restart_where_only_they_can_log_in() {
    let cluster = Cluster::start([1, 2]);
    cluster.require_login();
    let stage = Stage { weir: Weir::upstream(cluster.addr(1)).start(), cluster };

    // The client remembers broker 2's port, but weir knows only its seed.
    let (mut client, broker) = stage.cluster.link(stage.weir.broker_addr(2));
    assert_eq!(broker.node_id, 1);
    let request = ask_for_metadata(&mut client, &broker);
    broker.answer(&request, &stage.cluster.metadata());

    // Were it left open, the client would take broker 1 for broker 2 for ever.
    let told = client.read_until_closed();
    assert!(told.is_empty() || told == request.reply(&stage.advertised().metadata()));
    let (mut client, broker) = stage.link_to(2);
    round_trip(&mut client, &broker);
}

#[test]
fn stray_connections_are_closed_between_requests_once_their_broker_is_known() {
    let cluster = Cluster::start([1, 2]);
    cluster.require_login();
    let stage = Stage { weir: Weir::upstream(cluster.addr(1)).start(), cluster };
    let (idle, _idles_broker) = stage.cluster.link(stage.weir.broker_addr(2));
    let (mut busy, wrong_broker) = stage.cluster.link(stage.weir.broker_addr(2));
    let (mut lucky, right_broker) = stage.cluster.link(stage.weir.broker_addr(1));
    let produce = busy.produce(KIB);
    wrong_broker.expect(&produce);

    stage.bootstrap();
    idle.expect_closed();
    acknowledge(&busy, &wrong_broker, &[produce]);
    busy.expect_closed();
    round_trip(&mut lucky, &right_broker);
    stage.link_to(2);
}

#[test]
fn an_idle_stray_connection_is_closed_when_its_broker_comes_back() {
    let mut stage = Stage::with_brokers([1, 2], "");
    stage.cluster.remove(2);
    stage.bootstrap();
    let (stray, wrong_broker) = stage.cluster.link(stage.weir.broker_addr(2));
    assert_eq!(wrong_broker.node_id, 1);

    stage.cluster.add(2);
    stray.expect_closed();
    stage.link_to(2);
}

#[test]
fn every_address_of_a_name_is_tried_and_the_name_is_resolved_again() {
    let directory = tempfile::tempdir().unwrap();
    let write = |name, text| std::fs::write(directory.path().join(name), text).unwrap();
    write("nsswitch.conf", "hosts: files\n");
    write("hosts", "::1 kafka.test\n127.0.0.1 kafka.test\n");
    let mut cluster = Cluster::start([1]);
    cluster.announce_as("kafka.test");
    let port = cluster.addr(1).port();

    // In a mount namespace of its own, weir resolves names from these files alone.
    let mount =
        r#"for f in hosts nsswitch.conf; do mount --bind "$0/$f" /etc/$f || exit; done; exec "$@""#;
    let weir = Weir::upstream(format!("kafka.test:{port}"))
        .through(["unshare", "--map-root-user", "--mount", "sh", "-c", mount])
        .through([directory.path().display()])
        .env("RESOLV_MULTI", "on")
        .start();
    cluster.link(weir.broker_addr(1));

    cluster.add_at(1, (Ipv4Addr::new(127, 0, 0, 2), port).into());
    write("hosts", "::1 kafka.test\n127.0.0.2 kafka.test\n");
    cluster.link(weir.broker_addr(1));
    cluster.link(weir.addr());
}
