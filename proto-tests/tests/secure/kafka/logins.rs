//! Real clients log in at weir, which is in front of brokers that want no login.

use std::process::Command;

use proto_tests::clients::librdkafka::scenarios;
use proto_tests::clients::{Java, Librdkafka, Run};
use proto_tests::kafka::Listener;
use proto_tests::weir::{Launch, Weir};

use super::stage::STAGE;
use crate::parts::checks::{assert_no_secret, talkative};
use crate::parts::http::serve_http;
use crate::parts::issuer::{CLIENT_SECRET, Issuer, jwks};
use crate::parts::users::{APP_PASSWORD, with_tokens, with_users};

const MODULES: &str = "org.apache.kafka.common.security";

fn weir() -> Launch {
    Weir::upstream(STAGE.kafka.bootstrap(Listener::DIRECT))
}

fn logins(weir: &Weir, mechanism: &str, outcome: &str) -> f64 {
    weir.metric("weir_logins_total", &[("mechanism", mechanism), ("outcome", outcome)])
}

fn java(weir: &Weir, mechanism: &str, login: &str) -> Java {
    Java::new(weir.addr())
        .jvm_flag("-Dsun.jnu.encoding=UTF-8")
        .set("security.protocol", "SASL_PLAINTEXT")
        .set("sasl.mechanism", mechanism)
        .set("sasl.jaas.config", format!("{MODULES}.{login};"))
}

#[test]
fn java_logs_in_with_a_password_and_is_told_of_a_wrong_one() {
    let weir = talkative(with_users(weir())).start();
    // In a JAAS string, since a command line's encoding depends on the locale.
    let right = APP_PASSWORD.replace('½', "\\275");
    for (mechanism, module) in [
        ("PLAIN", "plain.Plain"),
        ("SCRAM-SHA-256", "scram.Scram"),
        ("SCRAM-SHA-512", "scram.Scram"),
    ] {
        let login =
            |password| format!("{module}LoginModule required username=app password=\"{password}\"");
        java(&weir, mechanism, &login(&*right)).run("round-trip", &format!("login-{mechanism}"));
        assert_eq!(logins(&weir, mechanism, "refused"), 0.0);

        let guesser = java(&weir, mechanism, &login("hunter2-wrong"));
        let mut wrong = guesser.spawn("round-trip", "unused");
        wrong.wait_for_exit();
        assert!(wrong.log().contains("SaslAuthenticationException: Authentication failed at weir"));
    }
    assert_no_secret(&weir);
}

#[test]
fn librdkafka_logs_in_by_each_password_mechanism() {
    let weir = with_users(weir()).start();
    let login = [
        ("security.protocol", "SASL_PLAINTEXT"),
        ("sasl.username", "app"),
        ("sasl.password", APP_PASSWORD),
    ];
    let clients =
        login.iter().fold(Librdkafka::new(weir.addr()), |it, (key, value)| it.set(key, value));
    scenarios::transactions(&clients.set("sasl.mechanism", "PLAIN"), "login-librdkafka");

    // The crate's build has no SCRAM, and kcat's has.
    for mechanism in ["SCRAM-SHA-256", "SCRAM-SHA-512"] {
        let mut kcat = Command::new("kcat");
        kcat.args(login.map(|(key, value)| format!("-X{key}={value}")));
        kcat.arg(format!("-Xsasl.mechanism={mechanism}")).args([
            "-L",
            "-b",
            &weir.addr().to_string(),
        ]);
        assert!(Run::spawn(&mut kcat, "").finish().concat().contains("login-librdkafka"));
        assert!(logins(&weir, mechanism, "accepted") > 0.0);
    }
}

#[test]
fn java_renews_its_token_on_open_connections() {
    let (issuer, keys) = (Issuer::of_tokens_lasting(6), serve_http(None, |_| (200, jwks())));
    let weir = talkative(with_tokens(weir(), keys)).start();
    let login = format!(
        "oauthbearer.OAuthBearerLoginModule required clientId=app clientSecret=\"{CLIENT_SECRET}\""
    );
    java(&weir, "OAUTHBEARER", &login)
        .jvm_flag(format!("-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls={}", issuer.url))
        .set("sasl.oauthbearer.token.endpoint.url", &issuer.url)
        .set(
            "sasl.login.callback.handler.class",
            format!("{MODULES}.oauthbearer.OAuthBearerLoginCallbackHandler"),
        )
        .set("sasl.login.refresh.min.period.seconds", 1)
        .set("sasl.login.refresh.buffer.seconds", 0)
        .run("reauthentication", "login-token");
    assert_eq!(logins(&weir, "OAUTHBEARER", "refused"), 0.0);
    assert_no_secret(&weir);
}
