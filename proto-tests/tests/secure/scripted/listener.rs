//! TLS from the clients.

use std::net::TcpStream;

use proto_tests::pki::{Authority, Certificate};
use proto_tests::scripted::Client;
use proto_tests::weir::{Launch, Weir};
use proto_tests::wire::samples::{self, FETCH_VERSION, MIB, PRODUCE_VERSION};
use proto_tests::wire::{Request, read_frame};

use crate::parts::broker::Broker;
use crate::parts::client::Caller;

fn listening(broker: &Broker, own: &Certificate) -> Launch {
    let pair = ["--listen-cert", &own.cert_file, "--listen-key", &own.key_file];
    Weir::upstream(broker.addr).args(pair)
}

/// Brokers 1, 2 and 3, which go by `kafka-N.test`, and a weir that can reach them.
fn three_brokers(ca: Option<&Authority>) -> ([Broker; 3], Launch) {
    let name = |id| format!("kafka-{id}.test");
    let mut weir = Weir::upstream("kafka-1.test:9093");
    let brokers = [(); 3].map(|()| Broker::plaintext());
    for (id, broker) in (1..).zip(&brokers) {
        broker.script().tls = ca.map(|ca| ca.issue(&[&name(id)]).server(None));
        broker.script().cluster = (1..=3).map(|id| (id, name(id), 9093)).collect();
        weir = weir.flags(format!("--upstream-map {}:9093={}", name(id), broker.addr));
    }
    if let Some(ca) = ca {
        weir = weir.args(["--upstream-tls", "--upstream-ca", &ca.file]);
    }
    (brokers, weir)
}

/// Sends and receives several MiB, and checks every byte of both.
fn exchange_bulk(mut client: Caller, broker: &Broker) {
    broker.script().fetch_reply_size = 3 * MIB;
    let produce = Request::new(PRODUCE_VERSION, 1, "bulk", &samples::produce(3 * MIB));
    let fetch = Request::new(FETCH_VERSION, 2, "bulk", &samples::fetch(1));
    client.0.write_all(&[&produce.frame[..], &fetch.frame].concat()).unwrap();
    client.0.flush().unwrap();

    assert_eq!(read_frame(&mut client.0).unwrap(), produce.reply(&samples::produce_reply()));
    fastrand::seed(0);
    let expected = fetch.reply(&samples::fetch_reply(1, 3 * MIB));
    assert!(read_frame(&mut client.0).unwrap() == expected, "the reply is intact");
    assert!(broker.script().forwarded.ends_with(&[produce, fetch]), "the requests are intact");
}

#[test]
fn addresses_names_and_bytes_are_right_with_tls_on_either_side_or_both() {
    let ca = Authority::new("CA");
    let own = ca.issue(&["127.0.0.1"]);
    for (to_brokers, from_clients) in [(true, false), (false, true), (true, true)] {
        let (brokers, weir) = three_brokers(to_brokers.then_some(&ca));
        let weir = weir.args(from_clients.then(|| format!("--listen-cert={}", own.file))).start();
        let connect = |addr| match from_clients {
            true => Caller::tls(addr, "127.0.0.1", ca.client(None)),
            false => Caller::plaintext(addr),
        };
        let expected = [1, 2, 3].map(|id| format!("{id}@{}", weir.broker_addr(id)));
        assert_eq!(connect(weir.addr()).brokers().unwrap(), expected);

        for (id, broker) in (1..).zip(&brokers) {
            exchange_bulk(connect(weir.broker_addr(id)), broker);
            let mut names = broker.script().names_asked_for.clone();
            names.dedup();
            assert_eq!(names, Vec::from_iter(to_brokers.then(|| format!("kafka-{id}.test"))));
        }
    }
}

#[test]
fn sni_leads_to_the_named_broker_and_binds_no_other_port() {
    let ca = Authority::new("CA");
    let (own, (brokers, weir)) = (ca.issue(&["*.weir.test", "127.0.0.1"]), three_brokers(None));
    let weir = weir.args(["--listen-cert", &own.file, "--listen-sni", "b{id}.weir.test"]).start();
    let connect = |name: &str| Caller::tls(weir.addr(), name, ca.client(None));

    let expected = [1, 2, 3].map(|id| format!("{id}@b{id}.weir.test:{}", weir.addr().port()));
    for bootstrap in ["kafka.weir.test", "127.0.0.1"] {
        assert_eq!(connect(bootstrap).brokers().unwrap(), expected);
    }
    for (id, broker) in (1..).zip(&brokers) {
        exchange_bulk(connect(&format!("B{id}.weir.test")), broker);
    }
    assert!(TcpStream::connect(weir.broker_addr(1)).is_err());
}

#[test]
fn a_name_that_another_copy_gave_out_leads_to_a_broker_that_this_one_had_not_heard_of() {
    let ca = Authority::new("CA");
    let (own, (brokers, weir)) = (ca.issue(&["*.weir.test"]), three_brokers(None));
    let everyone = brokers[0].script().cluster.clone();
    brokers[0].script().cluster.truncate(1);
    let weir = weir.args(["--listen-cert", &own.file, "--listen-sni", "b{id}.weir.test"]).start();

    brokers[0].script().cluster = everyone;
    exchange_bulk(Caller::tls(weir.addr(), "b3.weir.test", ca.client(None)), &brokers[2]);
}

#[test]
fn only_a_current_certificate_from_the_right_ca_gets_in() {
    let (ca, broker) = (Authority::new("CA"), Broker::plaintext());
    let own = ca.issue(&["localhost"]);
    let weir = listening(&broker, &own).args(["--listen-client-ca", &ca.file]).start();
    for (identity, words) in [
        (None, ["sent no certificate", "--listen-client-ca"]),
        (Some(Authority::new("Other").issue(&["app"])), ["does not trust", "--listen-client-ca"]),
        (Some(ca.issue_expired(&["app"])), ["expired at 2021", "renew it"]),
    ] {
        for addr in [weir.addr(), weir.broker_addr(1)] {
            Caller::tls(addr, "localhost", ca.client(identity.as_ref())).expect_refusal();
        }
        weir.log().wait_for_line(&words);
    }
    assert_eq!(broker.script().forwarded, []);

    let trusted = ca.client(Some(&ca.issue(&["app"])));
    assert_eq!(Caller::tls(weir.addr(), "localhost", trusted).brokers().unwrap().len(), 1);
}

#[test]
fn a_proxy_header_or_http_before_the_handshake_is_named() {
    let (ca, broker) = (Authority::new("CA"), Broker::plaintext());
    let own = ca.issue(&["localhost"]);
    for (start, words) in [
        (&b"PROXY TCP4 127.0.0.1 127.0.0.1 40000 9092\r\n"[..], "PROXY protocol"),
        (b"\r\n\r\n\0\r\nQUIT\n\x20\0\0\0", "PROXY protocol"),
        (b"GET /livez HTTP/1.1\r\n\r\n", "--admin-listen"),
    ] {
        let weir = listening(&broker, &own).start();
        let client = Client::connect(weir.addr());
        client.write(start);
        weir.log().wait_for_line(&["client_handshake", words]);
    }
}

#[test]
fn a_health_check_that_only_shakes_hands_costs_no_login() {
    let (ca, broker) = (Authority::new("CA"), Broker::admitting_anyone());
    let own = ca.issue(&["localhost"]);
    let launch = listening(&broker, &own).flags("--upstream-sasl plain --upstream-username app");
    let weir = launch.env("WEIR_UPSTREAM_PASSWORD", "secret").start();
    let logins = broker.script().sasl_messages.len();
    for _ in 0..10 {
        Caller::tls(weir.addr(), "localhost", ca.client(None)).0.flush().unwrap();
    }
    weir.wait_for_metric("weir_connections_closed_total", &[("reason", "client_closed")], 10.0);
    assert_eq!(broker.script().sasl_messages.len(), logins);
}

#[test]
fn a_clients_mistake_is_named() {
    let (ca, broker) = (Authority::new("CA"), Broker::plaintext());
    let own = ca.issue(&["localhost"]);
    let weir = listening(&broker, &own).start();

    // A load balancer's health check is no mistake.
    drop(TcpStream::connect(weir.addr()));
    let plaintext = Client::connect(weir.addr());
    plaintext.write(&Request::new(FETCH_VERSION, 1, "plain", &samples::fetch(1)).frame);
    plaintext.read_until_closed();
    let line = weir.log().wait_for_line(&["does not speak TLS", "security.protocol=SSL"]);
    assert_eq!(weir.log().lines_with(&["WARN"]), [line]);

    Caller::tls(weir.addr(), "localhost", Authority::new("Other").client(None)).expect_refusal();
    weir.log().wait_for_line(&["refused weir's certificate", "must trust the CA of --listen-cert"]);

    let weir = Weir::upstream(broker.addr).start();
    Caller::tls(weir.addr(), "localhost", ca.client(None)).expect_refusal();
    weir.log().wait_for_line(&["began a TLS handshake", "--listen-cert"]);
}
