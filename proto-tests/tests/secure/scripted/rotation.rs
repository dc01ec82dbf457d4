//! Files that change while weir runs.

use std::fs;
use std::os::unix::fs::symlink;

use kafka_protocol::messages::ApiVersionsRequest;
use proto_tests::pki::{Authority, Certificate, Folder};
use proto_tests::scripted::Client;
use proto_tests::wait::wait_until;
use proto_tests::weir::Weir;

use crate::parts::broker::Broker;
use crate::parts::checks::{assert_no_secret, assert_serves};
use crate::parts::client::Caller;

/// A Kubernetes volume: each file is a symlink through `..data`, and only that is ever replaced.
#[derive(Default)]
struct Volume(Folder);

impl Volume {
    fn publish(&self, files: &[(&str, &str)]) {
        let version = format!("..{}", fastrand::u64(..));
        fs::create_dir(self.0.path(&version)).unwrap();
        for (name, contents) in files {
            self.0.write(&format!("{version}/{name}"), contents);
            if fs::read_link(self.0.path(name)).is_err() {
                symlink(format!("..data/{name}"), self.0.path(name)).unwrap();
            }
        }
        symlink(version, self.0.path("..data_tmp")).unwrap();
        fs::rename(self.0.path("..data_tmp"), self.0.path("..data")).unwrap();
    }

    fn publish_tls(&self, ca: &Authority, own: &Certificate) {
        let [cert, key] =
            [&own.cert_file, &own.key_file].map(|path| fs::read_to_string(path).unwrap());
        self.publish(&[("ca.crt", &ca.pem()), ("tls.crt", &cert), ("tls.key", &key)]);
    }

    /// Gives each flag the path of a file.
    fn flags(&self, files: &[(&str, &str)]) -> String {
        files.iter().map(|(flag, name)| format!("{flag} {} ", self.0.path(name))).collect()
    }
}

const BROKEN: &[(&str, &str)] =
    &[("ca.crt", "-----BEGIN CERTIFICATE-----\nMII"), ("tls.crt", ""), ("tls.key", "")];

#[test]
fn the_upstream_certificate_and_ca_are_swapped_and_a_broken_pair_is_ignored() {
    let (volume, old_ca, new_ca) =
        (Volume::default(), Authority::new("Old"), Authority::new("New"));
    let server = |ca: &Authority| ca.issue(&["127.0.0.1"]).server(Some(ca));
    let broker = Broker::with_tls(server(&old_ca));
    volume.publish_tls(&old_ca, &old_ca.issue(&["app"]));
    let files = [
        ("--upstream-ca", "ca.crt"),
        ("--upstream-cert", "tls.crt"),
        ("--upstream-key", "tls.key"),
    ];
    let weir =
        Weir::upstream(broker.addr).flags("--upstream-tls").flags(volume.flags(&files)).start();
    let expiry = || {
        weir.metric("weir_certificate_expiry_timestamp_seconds", &[("setting", "upstream-cert")])
    };
    assert_eq!(expiry(), 4_102_444_800.0, "the start of 2100");
    let mut old_client = Caller::plaintext(weir.addr());
    old_client.brokers().unwrap();

    let renewed = new_ca.issue_for(rcgen::KeyPair::generate().unwrap(), &["app"], 2101);
    volume.publish_tls(&new_ca, &renewed);
    weir.log().wait_for_line(&["reloaded the upstream certificates"]);
    broker.script().tls = Some(server(&new_ca));
    wait_until("a new connection", || Caller::plaintext(weir.addr()).brokers().is_ok());
    assert_eq!(broker.script().certificates_shown.last(), Some(&renewed.der));
    assert_eq!(expiry(), 4_133_980_800.0);

    volume.publish(BROKEN);
    weir.log().wait_for_line(&["WARN", "keeps what it had", "ca.crt"]);
    assert_serves(&weir);
    old_client.brokers().unwrap();
}

#[test]
fn the_listeners_certificate_and_ca_are_swapped_and_a_broken_pair_is_ignored() {
    let (volume, old_ca, new_ca) =
        (Volume::default(), Authority::new("Old"), Authority::new("New"));
    volume.publish_tls(&old_ca, &old_ca.issue(&["localhost"]));
    let files = [
        ("--listen-client-ca", "ca.crt"),
        ("--listen-cert", "tls.crt"),
        ("--listen-key", "tls.key"),
    ];
    let weir = Weir::upstream(Broker::plaintext().addr).flags(volume.flags(&files)).start();
    let connect = |trusting: &Authority, from: &Authority| {
        Caller::tls(weir.addr(), "localhost", trusting.client(Some(&from.issue(&["app"]))))
    };
    let mut old_client = connect(&old_ca, &old_ca);
    old_client.brokers().unwrap();

    volume.publish_tls(&new_ca, &new_ca.issue(&["localhost"]));
    weir.log().wait_for_line(&["reloaded the listener's certificates"]);
    connect(&new_ca, &new_ca).brokers().unwrap();
    connect(&new_ca, &old_ca).expect_refusal();

    volume.publish(BROKEN);
    weir.log().wait_for_line(&["WARN", "keeps what it had", "tls.crt"]);
    connect(&new_ca, &new_ca).brokers().unwrap();
    old_client.brokers().unwrap();
}

#[test]
fn a_new_password_token_or_account_is_used_for_the_next_login() {
    let jaas = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n\
        sasl.jaas.config=PlainLoginModule required username='key-N' password='hunter2-N';";
    for (flags, contents, sent) in [
        (
            "--upstream-sasl plain --upstream-username app --upstream-password-file",
            "hunter2-N\n",
            "\0app\0hunter2-2",
        ),
        (
            "--upstream-sasl oauthbearer --upstream-oauth-token-file",
            "hunter2-N",
            "n,,\x01auth=Bearer hunter2-2\x01\x01",
        ),
        ("--upstream-properties", jaas, "\0key-2\0hunter2-2"),
    ] {
        let (volume, broker) = (Volume::default(), Broker::admitting_anyone());
        let publish = |number| volume.publish(&[("secret", &contents.replace("-N", number))]);
        publish("-1");
        let weir = Weir::upstream(broker.addr).flags(volume.flags(&[(flags, "secret")])).start();

        publish("-2");
        weir.log().wait_for_line(&["reloaded"]);
        volume.publish(&[("secret", "")]);
        weir.log().wait_for_line(&["WARN", "keeps what it had"]);
        assert_serves(&weir);
        assert_eq!(broker.script().sasl_messages.last().unwrap(), sent);
        assert_no_secret(&weir);
    }
}

#[test]
fn a_session_is_resumed_but_never_past_a_change_of_ca() {
    let (volume, ca) = (Volume::default(), Authority::new("Old"));
    let broker = Broker::with_tls(ca.issue(&["127.0.0.1"]).server(None));
    volume.publish(&[("ca.crt", &ca.pem())]);
    let trust = volume.flags(&[("--upstream-ca", "ca.crt")]);
    let weir = Weir::upstream(broker.addr).flags("--upstream-tls").flags(trust).start();
    assert_serves(&weir);
    assert!(broker.script().resumed_sessions > 0);

    volume.publish(&[("ca.crt", &Authority::new("New").pem())]);
    wait_until("the broker to be distrusted", || {
        let mut client = Client::connect(weir.broker_addr(1));
        client.send(0, &ApiVersionsRequest::default());
        weir.metric("weir_connections_closed_total", &[("reason", "broker_unreachable")]) > 0.0
    });
}
