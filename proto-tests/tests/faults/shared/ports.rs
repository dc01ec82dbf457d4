//! The ports that stand for brokers.

use std::net::{Ipv4Addr, SocketAddr, TcpListener};

use kafka_protocol::messages::{MetadataRequest, MetadataResponse};

use super::brokers::Brokers;
use super::{expect_service, greet};

/// The node ids, hosts and ports that a new client is told.
fn bootstrap(addr: SocketAddr) -> Vec<(i32, String, i32)> {
    let mut client = greet(addr);
    let request = client.send(12, &MetadataRequest::default());
    let brokers = client.receive::<MetadataResponse>(&request).brokers;
    brokers.iter().map(|it| (it.node_id.0, it.host.to_string(), it.port)).collect()
}

#[test]
fn a_broker_too_many_for_the_ports_is_the_only_one_out_of_reach() {
    let brokers = Brokers::start(11);
    let weir = brokers.weir().flags("--advertise weir.test").start_unready();
    let port = |id| if id == 11 { 0 } else { weir.broker_addr(id).port().into() };
    let expected = Vec::from_iter((1..=11).map(|id| (id, "weir.test".to_owned(), port(id))));
    assert_eq!(bootstrap(weir.addr()), expected);

    for id in 1..=10 {
        expect_service(&weir, id);
        assert_eq!(brokers.tally(id).produces, 1);
    }
    weir.log().wait_for_line(&["not ready", "broker 11", "widen --broker-ports"]);
}

#[test]
fn a_port_of_the_default_range_that_is_in_use_is_left_out() {
    // A loopback address that nothing else uses, since the range lies outside the tests' pool.
    let ip = Ipv4Addr::new(127, fastrand::u8(1..), fastrand::u8(..), fastrand::u8(1..255));
    let (brokers, listen) = (Brokers::start(2), SocketAddr::from((ip, 19_700)));
    let _squatter = TcpListener::bind((ip, 19_702)).unwrap();
    let launch = brokers.weir().without("--broker-ports");
    let admin = launch.admin_addr();
    let weir = launch.flags(format!("--listen {listen} --admin-listen {admin}")).start();
    weir.log().wait_for_line(&["WARN", "in use (19702)", "--broker-ports"]);

    assert_eq!(bootstrap(listen), [(1, ip.to_string(), 19_704), (2, ip.to_string(), 19_703)]);
    let mut client = greet((ip, 19_704).into());
    let produce = client.produce(1);
    client.expect_acknowledgement(&produce);
    assert_eq!(brokers.tally(1).produces, 1);
}
