//! Clients log in through weir with their own credentials.

use kafka_protocol::messages::{
    MetadataRequest, MetadataResponse, SaslHandshakeRequest, SaslHandshakeResponse,
};
use proto_tests::clients::librdkafka::scenarios::Flow;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::scripted::Client;
use proto_tests::weir::Weir;
use proto_tests::wire::{frame, text};

use crate::stage::{EXPIRING, KAFKA, PASSWORD, SASL, USER, through_weir_to, with_findings};

fn java(weir: &Weir, mechanism: &str, password: &str) -> Java {
    let module = if mechanism == "PLAIN" { "plain.Plain" } else { "scram.Scram" };
    let login = format!(
        "org.apache.kafka.common.security.{module}LoginModule required \
         username=\"{USER}\" password=\"{password}\";"
    );
    Java::new(weir.addr())
        .set("security.protocol", "SASL_PLAINTEXT")
        .set("sasl.mechanism", mechanism)
        .set("sasl.jaas.config", login)
}

/// This build of librdkafka has no OpenSSL, and so no SCRAM.
fn librdkafka(weir: &Weir) -> Librdkafka {
    Librdkafka::new(weir.addr())
        .set("security.protocol", "SASL_PLAINTEXT")
        .set("sasl.mechanism", "PLAIN")
        .set("sasl.username", USER)
        .set("sasl.password", PASSWORD)
}

fn java_renews_its_login(mechanism: &str) {
    through_weir_to(EXPIRING, "--log-level trace", |weir| {
        java(weir, mechanism, PASSWORD).run("reauthentication", &format!("java-{mechanism}"));
        assert!(!weir.log().text().contains(PASSWORD));
    });
}

#[test]
fn java_renews_a_plain_login_under_load() {
    java_renews_its_login("PLAIN");
}

#[test]
fn java_renews_a_scram_sha_256_login_under_load() {
    java_renews_its_login("SCRAM-SHA-256");
}

#[test]
fn java_renews_a_scram_sha_512_login_under_load() {
    java_renews_its_login("SCRAM-SHA-512");
}

#[test]
fn java_is_told_that_its_password_is_wrong() {
    with_findings(&["login-failed"], SASL, "", |weir| {
        let client = java(weir, "PLAIN", "guess");
        let mut refused = client.spawn("round-trip", "java-wrong-password");
        refused.wait_for_exit();
        assert!(refused.log().contains("Invalid username or password"), "{}", refused.log());
    });
}

#[test]
fn librdkafka_renews_a_plain_login_under_load() {
    through_weir_to(EXPIRING, "", |weir| {
        // A connection's first handshake is its login, so any beyond those are renewals.
        Flow::start(&librdkafka(weir), "rd-PLAIN").run_until("six renewals", || {
            let metrics = weir.metrics();
            let handshakes = metrics.sum("weir_requests_total", &[("api", "SaslHandshake")]);
            handshakes - metrics.sum("weir_connections_accepted_total", &[]) >= 6.0
        });
    });
}

/// The new weir cannot log in to ask where the brokers are, and the clients dial their old ports.
#[test]
fn clients_that_alone_can_log_in_outlast_a_restart_of_weir() {
    let mut weir = Weir::upstream(KAFKA.bootstrap(SASL)).start();
    let mut flow = Flow::start(&librdkafka(&weir), "rd-restart");
    flow.interrupt(|| weir.restart());
    KAFKA.visits(SASL).assert_all_by_weir();
}

#[test]
fn addresses_are_rewritten_after_the_bare_tokens_of_handshake_v0() {
    through_weir_to(SASL, "", |weir| {
        let mut client = Client::connect(weir.addr());
        let handshake =
            client.send(0, &SaslHandshakeRequest::default().with_mechanism(text("PLAIN")));
        assert_eq!(client.receive::<SaslHandshakeResponse>(&handshake).error_code, 0);
        client.write(&frame(format!("\0{USER}\0{PASSWORD}").as_bytes()));
        client.expect_bytes(&frame(b""));

        let metadata = client.send(1, &MetadataRequest::default());
        let brokers = client.receive::<MetadataResponse>(&metadata).brokers;
        assert_eq!(brokers.len(), KAFKA.nodes().len());
        for broker in brokers {
            assert_eq!(broker.port, i32::from(weir.broker_addr(broker.node_id.0).port()));
        }
    });
}
