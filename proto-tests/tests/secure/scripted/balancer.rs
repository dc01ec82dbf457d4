//! Clients behind a load balancer that speaks the PROXY protocol.

use std::io::Write;
use std::net::TcpStream;

use proto_tests::pki::Authority;
use proto_tests::weir::Weir;
use rustls::{ClientConnection, StreamOwned};

use crate::parts::broker::Broker;
use crate::parts::checks::assert_serves;
use crate::parts::client::Caller;

const LINE: &[u8] = b"PROXY TCP4 192.0.2.7 127.0.0.1 7000 9092\r\n";
const BINARY: &[u8] =
    b"\r\n\r\n\0\r\nQUIT\n\x21\x11\0\x0c\xc0\0\x02\x07\x7f\0\0\x01\x1b\x58\x23\x84";

fn announced(weir: &Weir, header: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(weir.addr()).unwrap();
    socket.write_all(header).unwrap();
    socket
}

#[test]
fn the_header_names_the_client_with_tls_and_without() {
    let (broker, ca) = (Broker::plaintext(), Authority::new("CA"));
    let weir =
        || Weir::upstream(broker.addr).flags("--listen-proxy-protocol 192.0.2.1,127.0.0.0/8");
    let own = ca.issue(&["weir.test"]);
    let (plain, secured) = (weir().start(), weir().args(["--listen-cert", &own.file]).start());
    let tls = ClientConnection::new(ca.client(None), "weir.test".try_into().unwrap()).unwrap();
    for (weir, mut client) in [
        (&plain, Caller(Box::new(announced(&plain, LINE)))),
        (&secured, Caller(Box::new(StreamOwned::new(tls, announced(&secured, BINARY))))),
    ] {
        client.brokers().unwrap();
        assert_eq!(weir.status()["connections"][0]["peer"], "192.0.2.7:7000");
    }

    Caller::plaintext(plain.addr()).expect_refusal();
    plain.log().wait_for_line(&["sent no valid PROXY header"]);
}

#[test]
fn nobody_else_can_claim_an_address() {
    let weir = Weir::upstream(Broker::plaintext().addr)
        .flags("--listen-proxy-protocol 192.0.2.0/24")
        .start();
    assert_serves(&weir);
    Caller(Box::new(announced(&weir, LINE))).expect_refusal();
    weir.log().wait_for_line(&["--listen-proxy-protocol", "peer=127.0.0.1"]);
}
