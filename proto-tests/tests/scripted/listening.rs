//! Where weir listens, and where it tells clients to connect.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use proto_tests::ports::{Ports, loopback};
use proto_tests::scripted::{Cluster, Topology};
use proto_tests::weir::Weir;

use crate::stage::{Stage, ports_in};

/// A loopback address that nothing else uses, for ports outside the tests' pool.
fn private_ip() -> Ipv4Addr {
    Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255))
}

#[test]
fn the_listen_address_is_advertised_by_default() {
    let ip = private_ip();
    let stage = Stage::launch(Cluster::start([1]), |weir| {
        let listen = SocketAddr::from((ip, weir.addr().port()));
        weir.flags(format!("--listen {listen}"))
    });
    let broker_port = SocketAddr::from((ip, stage.weir.broker_addr(1).port()));
    let (mut client, broker) = stage.cluster.link(broker_port);

    let expected = Topology::new(Cluster::ID, [(1, broker_port)]).metadata();
    assert_eq!(stage.metadata_over(&mut client, &broker), expected);
}

#[test]
fn broker_ports_default_to_the_hundred_after_the_listen_port() {
    let listen = SocketAddr::from((private_ip(), 19_500));
    let stage = Stage::launch(Cluster::start([0, 99, 142]), |weir| {
        let admin = weir.admin_addr();
        weir.without("--broker-ports").flags(format!("--listen {listen} --admin-listen {admin}"))
    });
    let (mut client, broker) = stage.cluster.link(listen);
    let ports = ports_in(&stage.metadata_over(&mut client, &broker));
    assert_eq!(ports, [(0, 19_501), (99, 19_600), (142, 19_543)]);
    assert_eq!(stage.broker_behind((listen.ip(), 19_600).into()), 99);
}

#[test]
fn a_wildcard_listen_advertises_the_given_host_for_every_broker() {
    let stage = Stage::launch(Cluster::start([1, 2, 3]), |weir| {
        let port = weir.addr().port();
        weir.flags(format!("--listen 0.0.0.0:{port} --advertise weir.test"))
    });
    let expected = Topology { host: Some("weir.test".to_owned()), ..stage.advertised() };
    assert_eq!(stage.bootstrap(), expected.metadata());

    // The admin port stays on 127.0.0.1.
    assert!(TcpListener::bind((private_ip(), stage.weir.admin_addr().port())).is_ok());
}

#[test]
fn an_advertised_port_shifts_the_broker_ports_equally() {
    let stage = Stage::with_brokers([0, 7], "--advertise weir.test:9092");
    assert_eq!(ports_in(&stage.bootstrap()), [(0, 9093), (7, 9100)]);
    stage.link_to(7);
}

#[test]
fn an_advertised_ipv6_address_has_no_brackets() {
    let stage = Stage::new("--advertise [::1]:9092");
    assert_eq!(stage.bootstrap().brokers[0].host.as_str(), "::1");
}

#[test]
fn upstream_takes_what_people_paste() {
    let (cluster, unused) = (Cluster::start([1]), Ports::claim());
    let (port, dead) = (cluster.addr(1).port(), unused.addr(0));
    for pasted in [
        format!(" {dead} , 127.0.0.1:{port}, "),
        format!("PLAINTEXT://{dead},PLAINTEXT://127.0.0.1:{port}"),
        format!("localhost:{port}"),
        format!("[::ffff:127.0.0.1]:{port}"),
    ] {
        cluster.link(Weir::upstream(pasted).start().addr());
    }
}

#[test]
fn a_seed_without_a_port_means_9092() {
    let (mut cluster, ip) = (Cluster::start([]), private_ip());
    cluster.add_at(1, (ip, 9092).into());
    cluster.link(Weir::upstream(ip).start().addr());
}

#[test]
fn a_port_in_use_stops_weir_and_names_the_flag() {
    let cluster = Cluster::start([1]);
    for flag in ["--listen", "--admin-listen", "--broker-ports"] {
        let launch = Weir::upstream(cluster.seeds());
        let taken = match flag {
            "--listen" => launch.addr(),
            "--admin-listen" => launch.admin_addr(),
            _ => loopback(*launch.broker_ports().end()),
        };
        let _squatter = TcpListener::bind(taken).unwrap();
        let mut weir = launch.spawn();
        assert_eq!(weir.wait_for_exit().code(), Some(1));
        weir.log().wait_for_line(&[&taken.port().to_string(), flag]);
    }
}
