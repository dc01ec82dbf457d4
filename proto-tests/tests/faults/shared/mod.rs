//! What connections share: a sick broker or a crowd must leave enough of each for everyone else.

mod admin_port;
mod brokers;
mod kafka;
mod ports;
mod quotas;
mod slots;

use std::net::SocketAddr;

use kafka_protocol::messages::{ApiVersionsRequest, ApiVersionsResponse};
use proto_tests::scripted::Client;
use proto_tests::weir::Weir;
use proto_tests::wire::samples::KIB;

/// A new client that has sent its first request.
fn knock(addr: SocketAddr) -> Client {
    let mut client = Client::connect(addr);
    client.send(3, &ApiVersionsRequest::default());
    client
}

/// A new client whose first request has been answered.
#[track_caller]
fn greet(addr: SocketAddr) -> Client {
    let mut client = Client::connect(addr);
    let request = client.send(3, &ApiVersionsRequest::default());
    client.receive::<ApiVersionsResponse>(&request);
    client
}

/// Checks that weir is live, and that a new client of a broker is served at its first try.
#[track_caller]
fn expect_service(weir: &Weir, node_id: i32) -> Client {
    assert_eq!(weir.get("/livez").0, 200);
    let mut client = greet(weir.broker_addr(node_id));
    let produce = client.produce(KIB);
    client.expect_acknowledgement(&produce);
    client
}
