//! Plaintext clients at work on listeners that they could not enter by themselves.

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Java, Librdkafka};
use proto_tests::pki::Folder;
use proto_tests::weir::{Launch, Weir};

use super::stage::*;
use crate::parts::checks::{assert_no_secret, assert_serves, talkative};
use crate::parts::issuer::{AUDIENCE, Issuer, token};

#[track_caller]
fn round_trip(weir: Launch, topic: &str) {
    let weir = talkative(weir).start();
    scenarios::round_trip(&Librdkafka::new(weir.addr()), topic, &[("enable.idempotence", "true")]);
    assert_no_secret(&weir);
}

#[test]
fn tls() {
    round_trip(STAGE.weir_with_tls(TLS), "tls");
}

#[test]
fn tls_with_the_systems_roots() {
    let weir = STAGE.weir(TLS).flags("--upstream-tls").env("SSL_CERT_FILE", &STAGE.ca.file);
    assert_serves(&weir.start());
}

#[test]
fn tls_without_the_name_check() {
    let weir = Weir::upstream(STAGE.kafka.bootstrap(TLS));
    let weir = weir.flags("--upstream-tls --upstream-skip-name-check --upstream-ca");
    assert_serves(&weir.args([&STAGE.ca.file]).start());
}

#[test]
fn mutual_tls_1_3_and_1_2() {
    let own = STAGE.ca.issue(&["app"]);
    for listener in [MUTUAL, OLDER] {
        let identity = ["--upstream-cert", &own.cert_file, "--upstream-key", &own.key_file];
        round_trip(STAGE.weir_with_tls(listener).args(identity), listener);
    }
}

#[test]
fn plain() {
    round_trip(logging_in(STAGE.weir_with_tls(SASL), "plain", PASSWORD), "plain");
}

#[test]
fn scram_sha_256() {
    round_trip(logging_in(STAGE.weir_with_tls(SASL), "scram-sha-256", PASSWORD), "scram-256");
}

#[test]
fn scram_sha_512() {
    round_trip(logging_in(STAGE.weir_with_tls(SASL), "SCRAM-SHA-512", PASSWORD), "scram-512");
}

#[test]
fn oauthbearer_with_one_token_for_all_connections() {
    let issuer = Issuer::of_tokens_lasting(3600);
    let weir = issuer.serving(STAGE.weir_with_tls(SASL));
    round_trip(weir.flags("--upstream-sasl-extension logicalCluster=lkc-1"), "oauth");
    assert_eq!(issuer.requests().len(), 1);
}

#[test]
fn oauthbearer_from_a_file() {
    let folder = Folder::default();
    let file = folder.write("token", token(AUDIENCE, 3600) + "\n");
    let weir = STAGE.weir_with_tls(SASL).flags("--upstream-sasl oauthbearer");
    round_trip(weir.args(["--upstream-oauth-token-file", &file]), "token-file");
}

#[test]
fn java_transactions_behind_a_properties_file_saved_on_windows() {
    let folder = Folder::default();
    let properties = [
        ("security.protocol", "SASL_SSL".to_owned()),
        ("ssl.truststore.type", "PEM".to_owned()),
        ("ssl.truststore.certificates", STAGE.ca.pem()),
        ("sasl.mechanism", "SCRAM-SHA-512".to_owned()),
        (
            "sasl.jaas.config",
            format!(
                "org.apache.kafka.common.security.scram.ScramLoginModule required\n\
                 username=\"app\"\npassword=\"{PASSWORD}\";"
            ),
        ),
    ];
    let mut file = format!("\u{feff}bootstrap.servers = {}\r\n", STAGE.seed(SASL));
    for (key, value) in &properties {
        file += &format!("{key}={}\r\n", value.trim().replace('\n', " \\\r\n  "));
    }
    let weir = Launch::default().args(["--upstream-properties", &folder.write("client", file)]);
    let weir = talkative(weir).start();

    Java::new(weir.addr()).run("transactions", "properties");
    assert_no_secret(&weir);
}
