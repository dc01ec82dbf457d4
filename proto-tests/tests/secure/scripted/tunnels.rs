//! Brokers that this machine can neither resolve nor reach.

use std::io::{self, Read, Write};
use std::net::{SocketAddr, TcpStream};

use proto_tests::pki::Authority;
use proto_tests::ports::Ports;
use proto_tests::weir::Weir;

use crate::parts::broker::Broker;
use crate::parts::checks::{SECRET, assert_no_secret, assert_not_ready, assert_serves};
use crate::parts::client::Caller;
use crate::parts::issuer::{CLIENT_SECRET, Issuer};
use crate::parts::proxy::http_proxy;
use crate::parts::server::{relay, serve};

/// A SOCKS5 proxy that takes only names, and knows only those in `hosts`.
fn socks(hosts: Vec<(&'static str, SocketAddr)>, password: Option<&'static str>) -> SocketAddr {
    serve(move |mut client| {
        let method = if password.is_some() { 2 } else { 0 };
        take(&mut client, 1)?;
        if !counted(&mut client)?.contains(&method) {
            return client.write_all(&[5, 0xff]);
        }
        client.write_all(&[5, method])?;
        if let Some(password) = password {
            take(&mut client, 1)?;
            let given = (counted(&mut client)?, counted(&mut client)?);
            let is_wrong = given != (b"me".into(), password.into());
            client.write_all(&[1, is_wrong.into()])?;
        }
        assert_eq!(take(&mut client, 4)?, [5, 1, 0, 3], "a CONNECT to a name");
        let name = String::from_utf8(counted(&mut client)?).unwrap();
        let target =
            format!("{name}:{}", u16::from_be_bytes(take(&mut client, 2)?.try_into().unwrap()));
        let found = hosts.iter().find(|(known, _)| *known == target);
        client.write_all(&[5, if found.is_some() { 0 } else { 4 }, 0, 1, 0, 0, 0, 0, 0, 0])?;
        found.map_or(Ok(()), |&(_, addr)| relay(&client, addr))
    })
}

fn take(stream: &mut TcpStream, count: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    stream.read_exact(&mut bytes).map(|()| bytes)
}

fn counted(stream: &mut TcpStream) -> io::Result<Vec<u8>> {
    let count = take(stream, 1)?[0];
    take(stream, count.into())
}

fn hidden_broker() -> Broker {
    let broker = Broker::admitting_anyone();
    broker.script().cluster = vec![(1, "kafka-1.test".to_owned(), 9093)];
    broker
}

#[test]
fn the_proxy_resolves_the_seed_the_brokers_and_the_token_endpoint() {
    let (ca, broker, mut issuer) =
        (Authority::new("CA"), hidden_broker(), Issuer::of_tokens_lasting(3600));
    broker.script().tls = Some(ca.issue(&["kafka.test", "kafka-1.test"]).server(None));
    issuer.url = "http://issuer.test/token".to_owned();
    let hosts = [
        ("kafka.test:9093", broker.addr),
        ("kafka-1.test:9093", broker.addr),
        ("issuer.test:80", issuer.addr),
    ];
    let weir = issuer
        .serving(Weir::upstream("kafka.test:9093"))
        .args(["--upstream-tls", "--upstream-ca", &ca.file])
        .flags(format!("--upstream-proxy socks5://{}", socks(hosts.into(), None)))
        .start();

    Caller::plaintext(weir.broker_addr(1)).brokers().unwrap();
    assert!(broker.script().names_asked_for.contains(&"kafka-1.test".to_owned()));
}

#[test]
fn a_proxys_login_is_sent_and_its_refusals_are_explained() {
    let proxy = socks(vec![("kafka-1.test:9093", hidden_broker().addr)], Some(SECRET));
    let weir = |seed, user: &str, password| {
        let weir = Weir::upstream(seed).flags(format!("--upstream-proxy socks5://{user}{proxy}"));
        weir.env("WEIR_UPSTREAM_PROXY_PASSWORD", password)
    };
    let admitted = weir("kafka-1.test:9093", "me@", SECRET).start();
    assert_serves(&admitted);
    assert_no_secret(&admitted);

    assert_not_ready(weir("kafka-1.test:9093", "", ""), &["wants a login"]);
    assert_not_ready(
        weir("kafka-1.test:9093", "me@", "hunter2-wrong"),
        &["check its user and password"],
    );
    assert_not_ready(
        weir("kafka-9.test:9093", "me@", SECRET),
        &["kafka-9.test", "host unreachable"],
    );
}

#[test]
fn an_http_proxys_refusals_are_explained() {
    let proxy = http_proxy(Vec::new());
    for (user, password, words) in [
        ("", "", "wants a login"),
        ("me@", "hunter2-wrong", "check its user and password"),
        ("me@", SECRET, "have it allow CONNECT to port 9093"),
    ] {
        let weir = Weir::upstream("kafka-1.test:9093")
            .flags(format!("--upstream-proxy http://{user}{proxy}"));
        assert_not_ready(weir.env("WEIR_UPSTREAM_PROXY_PASSWORD", password), &[words]);
    }
}

#[test]
fn the_token_endpoint_is_reached_by_https_proxy_unless_no_proxy_lists_it() {
    let (ca, broker) = (Authority::new("CA"), Broker::admitting_anyone());
    let mut issuer =
        Issuer::start(Some(ca.issue(&["issuer.invalid"]).server(None)), 3600, CLIENT_SECRET);
    issuer.url = "https://issuer.invalid/token".to_owned();
    let proxy = http_proxy(vec![("issuer.invalid:443".to_owned(), issuer.addr)]);
    let weir = |password: &str, exempt| {
        (issuer.serving(Weir::upstream(broker.addr)).args(["--upstream-oauth-ca", &ca.file]))
            .env("HTTPS_PROXY", format!("http://me:{password}@{proxy}"))
            .env("NO_PROXY", exempt)
    };
    assert_serves(&weir(SECRET, "other.invalid").start());
    assert_not_ready(weir("hunter2-wrong", ""), &["HTTPS_PROXY", "check its user and password"]);
    assert_not_ready(weir(SECRET, "localhost,.invalid"), &["issuer.invalid:443/token"]);
    assert_eq!(issuer.requests().len(), 1);
}

#[test]
fn a_tunnel_that_is_not_running_is_named() {
    let ports = Ports::claim();
    let (closed, weir) = (ports.addr(0), || Weir::upstream("kafka-1.test:9093"));
    let proxy = weir().flags(format!("--upstream-proxy socks5://{closed}"));
    assert_not_ready(proxy, &["start it, or correct --upstream-proxy"]);
    let map = weir().flags(format!("--upstream-map kafka-1.test:9093={closed}"));
    assert_not_ready(map, &["start the tunnel, or correct --upstream-map"]);
}

#[test]
fn a_mapped_broker_must_show_its_own_name_and_not_the_tunnels() {
    let (ca, broker) = (Authority::new("CA"), hidden_broker());
    broker.script().tls = Some(ca.issue(&["127.0.0.1"]).server(None));
    let weir = Weir::upstream("kafka-1.test:9093")
        .args(["--upstream-tls", "--upstream-ca", &ca.file])
        .flags(format!("--upstream-map kafka-1.test:9093={}", broker.addr));
    assert_not_ready(weir, &["for 127.0.0.1, not for kafka-1.test"]);
}
